"""The paper's recipe, from the checkpoint files to guided samples."""

import json
import math
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

import normlang
from normlang.errors import InputError
from normlang_runtime import WorldModel, sample
from normlang_runtime.footage.drive import read_drive
from normlang_runtime.model.clip import Clip
from normlang_runtime.model.codec import to_pixels
from normlang_runtime.model.config import ModelConfig
from normlang_runtime.model.mmdit import MMDiT, MMDiTConfig
from normlang_runtime.model.network import seeded
from normlang_runtime.opensora.dcae import DCAE, DCAEConfig
from normlang_runtime.opensora.release import AUTOENCODER_FILE, BACKBONE_FILE
from normlang_runtime.settings import build
from normlang_runtime.training.config import TrainConfig, read_train_config
from normlang_runtime.training.data import EncodedClips
from normlang_runtime.training.describe import describe
from normlang_runtime.training.start import on_opensora
from normlang_runtime.training.trainer import Trainer

PAPER = Path(__file__).parents[3] / "examples" / "opensora-nuscenes.yaml"
LAYOUT = {
    "height": 32,
    "width": 64,
    "past_times": [0.1035 * k for k in range(-3, 1)],
    "frame_times": [0.1035 * k for k in range(1, 9)],
}


@pytest.fixture
def release(reference, tmp_path):
    folder = tmp_path / "release"
    folder.mkdir()
    shutil.copyfile(reference / "mmdit_tiny_weights.safetensors", folder / BACKBONE_FILE)
    shutil.copyfile(reference / "dcae_tiny_weights.safetensors", folder / AUTOENCODER_FILE)
    return folder


@pytest.fixture
def settings(miniature, release):
    return {
        "layout": LAYOUT,
        "backbone": miniature["backbone"] | {"depth_single_blocks": 0},
        "codec": miniature["codec"] | {"kind": "dcae"},
        "opensora": str(release),
        "order": "joint",
        "steps": 4,
        "cfg": 3,
    }


def load(settings):
    return on_opensora(build(ModelConfig, settings, "model"), settings["opensora"])


def kitti_run(shared, out, model, held_out=4, **changes):
    footage = {"kind": "footage", "root": str(shared / "data" / "kitti_raw_0001"), "stride": 4}
    run = {
        "out": str(out),
        "model": model,
        "lora": {"rank": 4, "alpha": 8, "lr": 3e-3},
        "optimizer": {"lr": 3e-3},
        "data": {"train": footage, "validation_clips": held_out, "cache": True},
        "checkpoint_activations": True,
    }
    return Trainer(build(TrainConfig, run | changes, "run"))


def assert_steers(model, shared):
    scene = read_drive(shared / "data" / "kitti_raw_0001").scene(2.0)
    guide = normlang.Guide(normlang.parse("safety stop: always[3 s, 4 s] ego.speed <= 1 m/s"), scene)
    result = sample(model, guide, generator=torch.Generator().manual_seed(0))
    assert result.plans[0, 29:, 3].max() <= 1.01 < result.unguided[0, 29:, 3].max()
    assert result.video.shape == (1, 8, 32, model.config.layout.width, 3)


def test_opensora_lora_has_the_papers_size():
    counts = describe(read_train_config(PAPER)).parameters
    assert counts["LoRA, on 266 layers"] == 46_694_400
    assert counts["backbone"] == 11_891_971_200 - 5_380_488_704
    assert counts["codec"] == 459_462_147
    assert counts["trainable"] == counts["LoRA, on 266 layers"] + counts["driving modules"]
    assert counts["trainable"] == pytest.approx(88.1e6, abs=0.1e6)


@pytest.mark.parametrize("single_blocks", [0, 3])
def test_opensora_files_load_exactly_and_without_bypassed_blocks(settings, release, single_blocks):
    settings["backbone"]["depth_single_blocks"] = single_blocks
    network = load(settings | {"precision": "bfloat16"})
    backbone = load_file(release / BACKBONE_FILE)
    wanted = {name: x for name, x in backbone.items() if single_blocks or not name.startswith("single_blocks")}
    torch.testing.assert_close(network.denoiser.backbone.state_dict(), wanted, rtol=0, atol=0)
    torch.testing.assert_close(network.codec.state_dict(), load_file(release / AUTOENCODER_FILE), rtol=0, atol=0)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda tensors: tensors.pop("cond_in.bias"), "cond_in.bias is missing"),
        (lambda tensors: tensors.update(guidance_in=torch.ones(1)), "guidance_in is unexpected"),
        (lambda tensors: tensors.update({"img_in.weight": torch.ones(72, 4)}), r"shape \[72, 4\], not \[72, 8\]"),
    ],
)
def test_opensora_files_of_another_model_are_refused(reference, settings, release, change, message):
    tensors = load_file(reference / "mmdit_tiny_weights.safetensors")
    change(tensors)
    save_file(tensors, release / BACKBONE_FILE)
    with pytest.raises(InputError, match=message):
        load(settings)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_opensora_files_at_their_real_width_load_without_a_copy(reference, tmp_path):
    def resident():
        return 1024 * int(re.search(r"RssAnon:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    for name, file in {"mmdit": BACKBONE_FILE, "dcae": AUTOENCODER_FILE}.items():
        header, end = {}, 0
        for key, shape in json.loads((reference / f"{name}_keys.json").read_text()).items():
            if not re.match(r"\w+_blocks\.[1-9]", key):
                header[key] = {
                    "dtype": "BF16",
                    "shape": shape,
                    "data_offsets": [end, end := end + 2 * math.prod(shape)],
                }
        text = json.dumps(header).encode().ljust(1 << 16)
        (tmp_path / file).write_bytes(len(text).to_bytes(8, "little") + text)
        os.truncate(tmp_path / file, 8 + len(text) + end)  # a sparse file of zeros
    config = read_train_config(PAPER).model
    before = resident()
    network = on_opensora(replace(config, backbone=replace(config.backbone, depth=1)), str(tmp_path))
    assert sum(tensor.nbytes for tensor in network.state_dict().values()) > 1.8e9
    assert resident() - before < 0.3e9  # the new modules take 0.17 GB


def test_opensora_files_are_found_by_their_hugging_face_name(tmp_path):
    repository, commit = tmp_path / "models--someone--release", "0" * 40
    (repository / "refs").mkdir(parents=True)
    (repository / "refs" / "main").write_text(commit)
    file = repository / "snapshots" / commit / BACKBONE_FILE
    file.parent.mkdir(parents=True)
    file.touch()
    script = (
        "from normlang_runtime.opensora.release import *\n"
        "print(locate('someone/release', BACKBONE_FILE))\n"
        "locate('someone/release', AUTOENCODER_FILE)"
    )
    environment = os.environ | {"HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert done.stdout.strip() == str(file)
    assert f"InputError: someone/release: not a folder, and Hugging Face gave no {AUTOENCODER_FILE}" in done.stderr


def test_opensora_condition_holds_nothing_of_the_future(settings):
    network = load(settings)
    videos = (
        torch.randint(256, (12, 32, 64, 3), generator=torch.Generator().manual_seed(0)).byte().repeat(9, 1, 1, 1, 1)
    )
    for changed in range(1, 9):
        videos[changed, 3 + changed] = 0
    clips = [Clip(video[:4], video[4:], torch.zeros(40, 4), 0.0) for video in videos]
    batch = EncodedClips(clips, network, kept=0).batch(range(9))
    assert (batch.past == batch.past[0]).all()
    papers_way = network.codec.encode(to_pixels(videos))[:, :, 0]
    assert ((papers_way[1:] - papers_way[0]).flatten(1).abs().amax(1) > 0.01).all()


@pytest.mark.parametrize(("order", "single_blocks"), [("joint", 0), ("plan-first", 3)])
def test_opensora_recipe_from_kitti_frames_to_a_guided_sample(
    shared, settings, release, tmp_path, order, single_blocks
):
    settings["backbone"]["depth_single_blocks"] = single_blocks
    trainer = kitti_run(shared, tmp_path / "run", settings | {"order": order}, steps=12, batch=4, validate_every=4)
    before = {name: parameter.clone() for name, parameter in trainer.parameters.items()}
    list(trainer.run())

    (_, *first), *_, (_, *last) = trainer.history.validation
    assert last[0] < first[0] and last[1] < first[1]
    unchanged = {name for name, parameter in trainer.parameters.items() if torch.equal(parameter, before[name])}
    assert all(".lora_" in name for name in unchanged)
    assert len(unchanged) < len(before) / 4  # a plan-first model never reads the plan's tokens after its last block
    released = load_file(release / BACKBONE_FILE) | load_file(release / AUTOENCODER_FILE)
    for name, parameter in trainer.network.named_parameters():
        if name not in trainer.parameters:
            key = name.removeprefix("denoiser.backbone.").removeprefix("codec.").replace(".base_layer", "")
            assert torch.equal(parameter, released[key].float())

    assert not any("backbone" in name for name in load_file(tmp_path / "run" / "last" / "model.safetensors"))
    model = WorldModel.from_pretrained(tmp_path / "run" / "last")
    assert_steers(model, shared)
    model.save_pretrained(tmp_path / "whole")
    shutil.rmtree(release)
    whole = WorldModel.from_pretrained(tmp_path / "whole")
    torch.testing.assert_close(whole.network.state_dict(), model.network.state_dict(), rtol=0, atol=0)


@pytest.mark.slow
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_opensora_recipe_in_bfloat16(shared, settings, tmp_path, device):
    if (device == "cuda") != torch.cuda.is_available():
        pytest.skip(f"the trainer does not choose {device} here")
    losses = {}
    for precision in "float32", "bfloat16":
        model = settings | {"precision": precision, "layout": LAYOUT | {"width": 32}}
        trainer = kitti_run(shared, tmp_path / precision, model, held_out=1, steps=1, batch=1)
        list(trainer.run())
        losses[precision] = trainer.history.train[0]
    assert trainer.network.denoiser.backbone.img_in.weight.dtype == torch.bfloat16
    assert {parameter.dtype for parameter in trainer.parameters.values()} == {torch.float32}
    assert losses["bfloat16"] == pytest.approx(losses["float32"], rel=0.05)
    assert_steers(WorldModel.from_pretrained(tmp_path / "bfloat16" / "last").to(device), shared)


@pytest.mark.slow
def test_opensora_at_full_width_trains_and_samples(shared, settings, release, tmp_path):
    backbone = {"depth": 1, "depth_single_blocks": 1}
    codec = {"latent_channels": 128, "widths": (8, 16, 32, 32, 64, 128)}
    with seeded(0):
        save_file(MMDiT(MMDiTConfig(**backbone)).bfloat16().state_dict(), release / BACKBONE_FILE)
        save_file(DCAE(DCAEConfig(**codec)).bfloat16().state_dict(), release / AUTOENCODER_FILE)
    model = settings | {"backbone": backbone, "codec": codec | {"kind": "dcae"}, "steps": 2, "cfg": 1}
    trainer = kitti_run(shared, tmp_path / "run", model, held_out=1, steps=1, batch=1, lora={}, optimizer={})
    list(trainer.run())
    adapter = load_file(tmp_path / "run" / "last" / "adapter_model.safetensors")
    assert adapter["base_model.model.single_blocks.0.linear2.lora_B.weight"].shape == (3072, 16)
    assert adapter["base_model.model.double_blocks.0.img_mlp.0.lora_B.weight"].any()
    del trainer
    assert_steers(WorldModel.from_pretrained(tmp_path / "run" / "last"), shared)
    shutil.rmtree(tmp_path)  # 2 GB
