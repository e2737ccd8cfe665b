import json
import subprocess
import sys
from dataclasses import replace

import pytest
import torch
from PIL import Image

from normlang.errors import InputError
from normlang.scene.scene import Ego, Scene
from normlang_runtime.model import flow
from normlang_runtime.model.world_model import WorldModel
from tests.runtime.small import SHORTCUTS, random_model, start


@pytest.fixture(params=[{}, SHORTCUTS], ids=["plain", "shortcuts"])
def model(request):
    return random_model(**request.param)


def test_flow_conversions_invert_the_path():
    clean, noise = torch.randn(2, 5, 3, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    t = torch.tensor([0, 0.01, 0.5, 0.9, 1], dtype=torch.float64)
    noisy, velocity = flow.interpolate(clean, noise, t), flow.target_velocity(clean, noise)
    torch.testing.assert_close(noisy[0], clean[0] + 1e-5 * noise[0], atol=1e-12, rtol=0)
    torch.testing.assert_close((flow.interpolate(clean, noise, t + 0.1) - noisy) / 0.1, velocity)
    torch.testing.assert_close(flow.clean_from_velocity(noisy, velocity, t), clean)
    torch.testing.assert_close(flow.velocity_from_clean(noisy, clean, t), velocity)


def test_a_plan_first_plan_is_the_same_with_or_without_video(model):
    past, noise = start(model)
    assert torch.equal(model.roll_plan(past, noise, cfg=2), model.roll_jointly(past, noise, cfg=2)[0])


def test_a_joint_plan_attends_to_the_video():
    model = random_model(order="joint")
    past, noise = start(model)
    plans, video = model.roll_jointly(past, noise, decode=False)
    assert video is None
    assert not torch.allclose(plans, model.roll_jointly(past, replace(noise, video=-noise.video))[0], atol=1e-3)
    with pytest.raises(InputError, match="order must be joint"):
        model.roll_plan(past, noise)


def test_the_video_depends_on_the_plan(model):
    past, noise = start(model)
    plans = model.roll_plan(past, noise)
    video = model.roll_video(past, noise, plans)
    assert (video.shape, video.dtype) == ((3, 3, 8, 12, 3), torch.uint8)
    assert not torch.equal(video, model.roll_video(past, noise, plans / 2))


def test_chosen_cells_get_the_velocity_that_they_have_in_the_whole_video(model):
    (past, noise), denoiser, t = start(model), model.network.denoiser, torch.full((3,), 0.6)
    inputs = denoiser.read(past.latents, past.speed, t > 0), noise.plan, t, noise.video, t
    whole, chosen = denoiser(*inputs)[1], denoiser(*inputs, torch.tensor([[0, 5], [1, 1], [4, 2]]))[1]
    torch.testing.assert_close(chosen[2], torch.stack([whole[2, :, :, 1, 1], whole[2, :, :, 0, 2]], dim=-1))


def test_samples_share_nothing(model):
    (past, noise), (first, its_noise) = start(model), start(model, batch=1)
    assert torch.equal(noise.plan[:1], its_noise.plan) and torch.equal(noise.video[:1], its_noise.video)
    rows = torch.tensor([0, 0])
    alone = model.roll_plan(first[rows], its_noise[rows])
    torch.testing.assert_close(alone, model.roll_plan(past, noise)[rows], atol=1e-3, rtol=0)


def test_the_videos_temperature_scales_its_noise_alone():
    (_, usual), (_, cool) = start(random_model()), start(random_model(video_temperature=0.5))
    assert torch.equal(cool.plan, usual.plan) and torch.equal(cool.video, usual.video / 2)


def test_steering_that_changes_nothing_changes_nothing(model):
    past, noise = start(model)
    times = []
    plans = model.roll_plan(past, noise, steps=5, steer=lambda clean, _, t: times.append(t) or clean)
    assert torch.equal(plans, model.roll_plan(past, noise, steps=5))
    assert times == model.times(5)[:-1] and times[0] == 1


@pytest.mark.parametrize("accel", [0.1, 20.0])
def test_steering_is_in_metres_whatever_the_scaling(accel):
    model = random_model(plan={"accel": accel})
    past, noise = start(model)
    step = torch.tensor([-3.0, 1.0, 0.1, -2.0])
    moved = model.roll_plan(past, noise, steps=1, steer=lambda clean, *_: clean.add_(step))
    torch.testing.assert_close(moved - model.roll_plan(past, noise, steps=1), step.expand(3, 40, 4), atol=1e-3, rtol=0)


def test_steering_gets_the_velocity_in_the_plans_units(model):
    past, noise = start(model)
    seen = []
    model.roll_plan(past, noise, steer=lambda clean, velocity, t: seen.append((clean, velocity)) or clean)
    clean, velocity = seen[0]
    start_in_metres = model.network.denoiser.scaling.to_metres(noise.plan, past.speed)
    torch.testing.assert_close(clean + velocity, start_in_metres, atol=2e-3, rtol=0)
    assert not clean.requires_grad


@pytest.mark.parametrize("order", ["plan-first", "joint"])
def test_classifier_free_guidance_extrapolates_both_streams_from_no_past(order):
    model = random_model(order=order)
    model.network.decode_future = lambda past, future: future
    past, noise = start(model)
    without, given, guided = (model.roll_jointly(past, noise, steps=1, cfg=cfg) for cfg in (0, 1, 3))
    for stream in 0, 1:
        assert (given[stream] - without[stream]).abs().max() > 0.01
        expected = without[stream] + 3 * (given[stream] - without[stream])
        torch.testing.assert_close(guided[stream], expected, atol=1e-3, rtol=0)
    other = replace(past, latents=past.latents + 1)
    torch.testing.assert_close(model.roll_jointly(other, noise, steps=1, cfg=0), without)


def test_plans_start_from_the_ego(model):
    past, noise = start(model)
    first = model.roll_plan(past, noise)[:, 0]
    torch.testing.assert_close(first[:, 0], 0.1 * past.speed, atol=0.2, rtol=0)


def test_a_scenes_own_frames_are_its_past(tmp_path):
    model, frames = random_model(), []
    for shade, t in enumerate([-0.43, -0.33, -0.23, -0.13, -0.03, 0.07]):
        Image.new("RGB", (24, 16), (40 * shade,) * 3).save(file := tmp_path / f"{shade}.png")
        frames.append((t, file))
    expected = torch.tensor([40, 160], dtype=torch.uint8).view(1, 2, 1, 1, 1).expand(1, 2, 8, 12, 3)
    past = model.observe([Scene(Ego(speed=7.0), frames=tuple(frames))])
    assert torch.equal(past.latents, model.observe_frames(expected, past.speed).latents)
    assert past.speed.tolist() == [7]
    with pytest.warns(UserWarning, match="the past is rendered"):
        sparse = model.observe([Scene(Ego(speed=7.0), frames=tuple(frames[3:]))])
    assert torch.equal(sparse.latents, model.observe([Scene(Ego(speed=7.0))]).latents)


@pytest.mark.parametrize(("dtype", "error"), [(None, 0), (torch.float16, 0.1)])
def test_a_saved_model_samples_as_before(model, tmp_path, dtype, error):
    model.save_pretrained(tmp_path, dtype=dtype)
    state = torch.get_rng_state()
    loaded = WorldModel.from_pretrained(tmp_path)
    assert torch.equal(state, torch.get_rng_state())
    torch.testing.assert_close(loaded.roll_plan(*start(loaded)), model.roll_plan(*start(model)), atol=error, rtol=0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "format 2, but this release reads format 1"),
        ({"format": None}, "no format version"),
        ({"plan": {"patch": 2}}, r"does not match .* ego_\S+ has shape"),
        ({"pose_shortcut": True}, "pose_in.in_layer.weight is missing"),
        ({"adapter": True}, "adapter_config.json"),
    ],
)
def test_a_mismatched_folder_is_refused(tmp_path, change, message):
    random_model().save_pretrained(tmp_path)
    config = tmp_path / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(InputError, match=message.replace("ego_", r"\S+ego_")):
        WorldModel.from_pretrained(tmp_path)


@pytest.mark.parametrize("kept", [0, 5, 100, -1])
def test_truncated_weights_are_refused(tmp_path, kept):
    random_model().save_pretrained(tmp_path)
    weights = tmp_path / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:kept])
    with pytest.raises(InputError, match="truncated"):
        WorldModel.from_pretrained(tmp_path)


def test_whoever_can_read_the_configuration_can_read_the_weights(tmp_path):
    random_model().save_pretrained(tmp_path)
    assert (tmp_path / "model.safetensors").stat().st_mode == (tmp_path / "config.json").stat().st_mode


def test_loading_imports_no_training_library(tmp_path):
    random_model().save_pretrained(tmp_path)
    script = (
        "import sys; from normlang_runtime import WorldModel; WorldModel.from_pretrained(sys.argv[1]); "
        "print({'peft', 'accelerate', 'transformers', 'torch._dynamo', 'sympy'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True).strip() == "set()"


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_samples_what_the_cpu_does(model):
    expected = model.roll_plan(*start(model))
    torch.testing.assert_close(model.to("cuda").roll_plan(*start(model)).cpu(), expected, atol=0.02, rtol=0)
