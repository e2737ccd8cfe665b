from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner
from PIL import Image

from normlang.cli import main
from normlang_runtime import WorldModel
from tests.runtime.small import MODEL, run_settings

EXAMPLES = Path(__file__).parents[3] / "examples"
DATA = {
    "train": {"kind": "generated"},
    "validation": {"kind": "generated", "seed": 1},
    "validation_clips": 2,
    "codec_clips": 4,
}


def train(tmp_path, *options, text="", **changes):
    settings = {
        name: value
        for name, value in run_settings(tmp_path / "run", **{"data": DATA} | changes).items()
        if value is not None
    }
    (tmp_path / "run.yaml").write_text(yaml.safe_dump(settings) + text)
    return CliRunner().invoke(main, ["train", str(tmp_path / "run.yaml"), *options])


def test_training_reports_its_losses_and_resumes(tmp_path):
    assert "step 2: video" in train(tmp_path, "--steps", "2").output
    result = train(tmp_path, "--steps", "3", text="optimizer: {lr: 3e-4}")
    assert result.exit_code == 0
    assert "found 2 of 3 steps done" in result.output and "step 3: video" in result.output
    rows = [line.split(",")[:2] for line in (tmp_path / "run" / "loss.csv").read_text().splitlines()[1:]]
    assert rows == [["train", "1"], ["train", "2"], ["train", "3"], ["validation", "2"], ["validation", "3"]]
    assert Image.open(tmp_path / "run" / "loss.png").width > 500
    assert WorldModel.from_pretrained(tmp_path / "run" / "best").horizon == 40

    tuned = train(
        tmp_path,
        "--out",
        str(tmp_path / "tuned"),
        model=None,
        start_from=str(tmp_path / "run" / "best"),
        lora={},
        steps=1,
    )
    assert tuned.exit_code == 0
    assert (tmp_path / "tuned" / "best" / "adapter_model.safetensors").exists()


@pytest.mark.parametrize(("example", "line"), [("tiny", "trainable"), ("opensora-nuscenes", "46,694,400")])
def test_describing_needs_no_weights_or_data_and_writes_nothing(tmp_path, monkeypatch, example, line):
    monkeypatch.chdir(tmp_path)
    result = CliRunner().invoke(main, ["train", str(EXAMPLES / f"{example}.yaml"), "--describe"])
    assert result.exit_code == 0 and line in result.output and "activations" in result.output
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"step": 5}, "unknown setting 'step'"),
        ({"steps": None}, "steps is missing"),
        ({"batch": 0}, "batch must be above 0"),
        ({"batch": 2.5}, "batch: expected a whole number"),
        ({"optimizer": {"lr": "fast"}}, "optimizer: lr: expected a number"),
        ({"optimizer": {"betas": [0.9]}}, "expected 2 values"),
        ({"loss": {"drop_past": 15}}, "between 0 and 1"),
        ({"text": "batch: 9"}, "batch"),
        ({"text": "loss: ["}, "run.yaml:"),
        ({"lora": {}}, "lora needs trained weights"),
        ({"start_from": "packaged"}, "either model or start_from"),
        ({"model": MODEL | {"order": "video-first"}}, "one of plan-first, joint"),
        ({"model": MODEL | {"codec": {"kind": "dcae"}}}, "needs its weights"),
        ({"model": MODEL | {"codec": MODEL["codec"] | {"channels": 4}}}, "in_channels must be 4"),
        ({"model": MODEL | {"backbone": {"num_heads": 5}}}, "axes_dim"),
        ({"data": {"train": {"kind": "kitti"}}}, "kind must be one of generated, nuscenes, footage"),
        ({"data": {"train": {"kind": "generated"}}}, "validation is missing"),
        ({"data": {"train": {"kind": "footage", "root": "nowhere"}}}, "nowhere: no such folder"),
    ],
)
def test_a_mistake_in_the_settings_gets_one_message(tmp_path, changes, message):
    result = train(tmp_path, **changes)
    assert result.exit_code == 2
    assert message in result.stderr and result.stderr.count("\n") == 1
    assert not (tmp_path / "run").exists()
