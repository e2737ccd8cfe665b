import json

import numpy as np
import pytest
import torch
from click.testing import CliRunner

from normlang.errors import InputError
from normlang.scene.route import path_of
from normlang_runtime.commands.probe import command
from normlang_runtime.model.clip import ClipLayout
from normlang_runtime.probe.experiment import Experiment, watch
from normlang_runtime.probe.scores import scores
from normlang_runtime.probe.trials import TRIALS, unseen_scenes
from normlang_runtime.world.camera import render_along

pytest.importorskip("cv2")
LAYOUT = ClipLayout(64, 120, (0.0,), (0.4, 0.8, 1.2, 1.6, 2.0))


@pytest.mark.parametrize("follows", [True, False])
def test_follow_is_one_for_true_videos_and_zero_for_videos_that_ignore_the_plan(follows):
    scenes = unseen_scenes(2, seed=1)
    recorded = np.stack([scene.recorded[:, 1:] for scene in scenes])

    def rollouts(plans):
        shown = zip(scenes, plans if follows else recorded, strict=True)
        return watch(scenes, torch.tensor(plans), torch.stack([render_along(*pair, LAYOUT) for pair in shown]), LAYOUT)

    targets = {name: np.stack([path_of(s, name, np.arange(1, 41) / 10) for s in scenes]) for name in TRIALS}
    found = scores(Experiment(LAYOUT, scenes, rollouts(recorded), {n: rollouts(p) for n, p in targets.items()}))
    for name in TRIALS:
        assert found[name]["follow"] == pytest.approx(float(follows), abs=0.1)
        assert (found[name]["psnr_db"] > 50) == follows


@pytest.mark.slow
def test_the_packaged_models_video_follows(tmp_path):
    result = CliRunner().invoke(command, ["--out", str(tmp_path), "--clips", "8", "--output-format", "json"])
    found = json.loads(result.stdout)
    assert found == json.loads((tmp_path / "probe.json").read_text())
    assert {file.stem for file in tmp_path.glob("*.png")} == {"figure3", "figure4", "figure5", "figure6", "frames"}
    for name in TRIALS:
        assert found[name]["follow"] == pytest.approx(1, abs=0.1)
        assert found[name]["psnr_db"] > found[name]["still_psnr_db"] + 6


def test_a_folder_gives_the_scenes_that_have_room_for_every_manoeuvre(tmp_path):
    for speed in (0, 10):
        (tmp_path / f"at{speed}.yaml").write_text(f"ego: {{x: 500, y: 20, heading: 1, speed: {speed}}}")
    with pytest.raises(InputError, match="needs two scenes"):
        unseen_scenes(35, source=tmp_path)
    (tmp_path / "at20.yaml").write_text("ego: {speed: 20}")
    assert [scene.name for scene in unseen_scenes(35, source=tmp_path)] == ["at10", "at20"]
