"""Against the tensors that Open-Sora's own code computed."""

import json
from dataclasses import replace
from itertools import pairwise

import pytest
import torch
from safetensors.torch import load_file

from normlang_runtime.model import flow
from normlang_runtime.model.blocks import time_features
from normlang_runtime.model.mmdit import Group, MMDiT, MMDiTConfig, grid_ids, pack
from normlang_runtime.opensora.dcae import DCAE, DCAEConfig
from normlang_runtime.settings import build


def assert_all_match(ours, theirs):
    """Every reference tensor is either an input, which `ours` repeats, or is reproduced."""
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0)


def case(reference, file, name):
    tensors = load_file(reference / f"{file}.safetensors")
    return {key.removeprefix(f"{name}."): x for key, x in tensors.items() if key.startswith(f"{name}.")}


@pytest.fixture(scope="module")
def mmdit(reference, miniature):
    model = MMDiT(build(MMDiTConfig, miniature["backbone"], "backbone")).requires_grad_(False)
    model.load_state_dict(load_file(reference / "mmdit_tiny_weights.safetensors"))
    return model


@pytest.fixture
def dcae(reference, miniature):
    model = DCAE(build(DCAEConfig, miniature["codec"], "codec")).requires_grad_(False)
    model.load_state_dict(load_file(reference / "dcae_tiny_weights.safetensors"))
    return model


@pytest.mark.parametrize("name", ["a", "b"])
def test_opensora_mmdit(reference, mmdit, name):
    theirs = case(reference, "mmdit_tiny_io", name)
    ours = {key: theirs[key] for key in ("latent", "cond_mask", "cond_latent", "txt", "txt_ids", "y_vec", "timesteps")}
    batch, _, frames, rows, columns = ours["latent"].shape
    ours["img"] = pack(ours["latent"])
    ours["cond"] = pack(torch.cat([ours["cond_mask"], ours["cond_mask"] * ours["cond_latent"]], dim=1))
    ours["img_ids"] = grid_ids(torch.arange(frames).float(), rows, columns).expand(batch, -1, -1)
    ours["time_features"] = time_features(ours["timesteps"])
    ours["vec"] = vec = mmdit.time_in(ours["time_features"]) + mmdit.vector_in(ours["y_vec"])
    ours["txt_embedded"] = mmdit.txt_in(ours["txt"])
    ours["img_embedded"] = mmdit.img_in(ours["img"]) + mmdit.cond_in(ours["cond"])
    groups = [Group(ours[f"{s}_embedded"], vec, mmdit.angles(ours[f"{s}_ids"]), s == "txt") for s in ("txt", "img")]
    angles = torch.cat([group.angles[0] for group in groups])
    ours["rope_cos"], ours["rope_sin"] = angles.cos(), angles.sin()
    for stage, stop in {"first_double": 1, "double": mmdit.config.depth, "single": None}.items():
        (ours[f"txt_after_{stage}"], ours[f"img_after_{stage}"]), _ = mmdit.attend(groups, stop=stop)

    fixed = [ours[key] for key in ("cond", "img_ids", "txt", "txt_ids", "y_vec")]
    ours["out"] = mmdit(ours["img"], *fixed, ours["timesteps"])
    bypassed = MMDiT(replace(mmdit.config, depth_single_blocks=0))
    bypassed.load_state_dict(mmdit.state_dict(), strict=False)
    ours["out_bypass"] = bypassed(ours["img"], *fixed, ours["timesteps"])
    if "euler_out" in theirs:
        times, x = flow.sampling_times(4, flow.resolution_shift(frames, rows, columns, training=False)), ours["img"]
        for t, after in pairwise(times):
            x = x + (after - t) * mmdit(x, *fixed, torch.full((batch,), t))
        ours["euler_times"], ours["euler_out"] = torch.tensor(times), x
    assert_all_match(ours, theirs)


@pytest.mark.parametrize("name", ["video", "image", "four"])
def test_opensora_encoder(reference, dcae, name):
    theirs = case(reference, "dcae_tiny_encode", name)
    ours = {"pixels": theirs["pixels"]}
    for index, stage in enumerate(dcae.encoder.stages):
        if (key := f"after_stage_{index}") in theirs:
            stage.register_forward_hook(lambda _, __, output, key=key: ours.update({key: output}))
    ours["latent"] = dcae.encode(ours["pixels"])
    assert_all_match(ours, theirs)


@pytest.mark.parametrize("name", ["video", "image", "two"])
def test_opensora_decoder(reference, dcae, name):
    theirs = case(reference, "dcae_tiny_decode", name)
    ours = {"latent": theirs["latent"]}
    for index, stage in enumerate(dcae.decoder.stages):
        if (key := f"after_stage_{index}") in theirs:
            stage.register_forward_hook(lambda _, __, output, key=key: ours.update({key: output}))
    ours["pixels"] = dcae.decode(ours["latent"])
    assert_all_match(ours, theirs)


@pytest.mark.parametrize("name", [pytest.param("paper", marks=pytest.mark.slow), "long"])
def test_opensora_tiling(reference, dcae, name):
    theirs = case(reference, "dcae_tiny_tiled", name)
    ours = {key: theirs[key] for key in ("coarse_pixels", "latent")}
    pixels = ours["coarse_pixels"].repeat_interleave(8, dim=3).repeat_interleave(8, dim=4)
    ours["encoded"] = dcae.encode(pixels)
    ours["decoded_every_7th"] = dcae.decode(ours["latent"])[..., ::7, ::7]
    if "encoded_untiled" in theirs:
        dcae.config = replace(dcae.config, tiled=False)
        ours["encoded_untiled"] = dcae.encode(pixels)
    assert_all_match(ours, theirs)


def test_opensora_schedules(reference):
    schedules = json.loads((reference / "schedules.json").read_text())
    assert schedules
    for theirs in schedules:
        sampling, training = (flow.resolution_shift(*theirs["latent_thw"], training=flag) for flag in (False, True))
        assert (sampling, training) == pytest.approx((theirs["alpha_sampling"], theirs["alpha_training"]))
        assert flow.sampling_times(theirs["num_steps"], sampling) == pytest.approx(theirs["times"], abs=1e-6)
        times = flow.logit_normal(torch.tensor(theirs["normal_draws"]), training)
        assert times.tolist() == pytest.approx(theirs["training_times"], abs=1e-6)


@pytest.mark.parametrize(("name", "model", "config"), [("mmdit", MMDiT, MMDiTConfig), ("dcae", DCAE, DCAEConfig)])
def test_opensora_keys_and_shapes_at_full_size(reference, name, model, config):
    with torch.device("meta"):
        ours = {key: list(tensor.shape) for key, tensor in model(config()).state_dict().items()}
    assert ours == json.loads((reference / f"{name}_keys.json").read_text())
