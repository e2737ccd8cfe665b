import numpy as np
import pytest
import torch

from normlang_runtime.model.clip import ClipLayout
from normlang_runtime.model.codec import to_pixels
from normlang_runtime.world.clips import GeneratedClips
from normlang_runtime.world.codec import PatchCodec
from normlang_runtime.world.driving import generate_scene

LAYOUT = ClipLayout(16, 30, (-0.3, 0.0), (0.3, 0.6))


def tracks(abrupt):
    scenes = [generate_scene(np.random.default_rng(seed), abrupt=abrupt) for seed in range(300)]
    return np.stack([np.vstack([[0, 0, 0, 0, scene.ego.speed], scene.recorded]) for scene in scenes])


@pytest.mark.parametrize("abrupt", [False, True])
def test_positions_headings_and_speeds_agree(abrupt):
    _, x, y, heading, speed = np.moveaxis(tracks(abrupt), -1, 0)
    middle = (heading[:, 1:] + heading[:, :-1]) / 2
    step = (speed[:, 1:] + speed[:, :-1]) / 2 * 0.1
    assert np.abs(np.diff(x) - step * np.cos(middle)).max() < 0.08
    assert np.abs(np.diff(y) - step * np.sin(middle)).max() < 0.08
    assert speed.min() >= 0


def test_everyday_driving_is_gentle_and_varied():
    _, _, _, heading, speed = np.moveaxis(tracks(abrupt=False), -1, 0)
    assert np.quantile(np.abs(np.diff(speed)) * 10, 0.99) < 3.5
    assert speed[:, 0].max() > 34
    assert np.abs(heading).max() > 1
    assert ((speed[:, 0] > 2) & (speed[:, -1] == 0)).any()
    assert ((speed[:, 0] == 0) & (speed[:, -1] > 2)).any()


def test_abrupt_driving_reaches_the_vehicles_limits():
    accel = np.diff(tracks(abrupt=True)[..., 4]) * 10
    assert (accel.min(), accel.max()) == pytest.approx((-8, 4))


def test_a_clip_depends_on_its_seed_and_index_alone():
    first, again, other = GeneratedClips(LAYOUT)[3], GeneratedClips(LAYOUT)[3], GeneratedClips(LAYOUT, seed=1)[3]
    assert first.future.equal(again.future)
    assert not first.plan.equal(other.plan)


def test_the_codec_is_the_best_linear_one():
    clips = GeneratedClips(LAYOUT)
    pixels = to_pixels(torch.stack([clips[index].future for index in range(60)]))
    codec = PatchCodec(LAYOUT, patch=2, channels=5, spread=0.5)
    codec.fit(pixels)
    latents = codec.encode(pixels)
    assert latents.shape == (60, 5, 2, 8, 15)
    assert latents.square().mean().sqrt().item() == pytest.approx(0.5, rel=0.01)
    patches = torch.nn.functional.unfold(pixels.transpose(1, 2).flatten(0, 1), 2, stride=2).mT.flatten(0, 1).numpy()
    least = (np.linalg.svd(patches - patches.mean(0), compute_uv=False)[5:] ** 2).sum()
    assert (codec.decode(latents) - pixels).square().sum().item() == pytest.approx(least, rel=0.01)
