import os
import pty
import subprocess
import sys
from pathlib import Path

import av
import numpy as np
import pytest
import torch

import normlang
from normlang_runtime import WorldModel, sample
from tests.cli.running import PATIENCE, Lines, by_name, refusal, run, run_json, strict_json, watching

PLAN_FILES = {"plan.csv", "unguided.csv", "plan.svg", "report.json", "report.html"}
SLOW = "safety slow: always[2 s, 4 s] ego.speed <= 5 m/s\n"
QUICK = "sample", "rules.norm", "--scene", "stopped-car", "--no-video"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("rules.norm").write_text(SLOW)


def table(path):
    return np.genfromtxt(path, delimiter=",", names=True)


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def reigns(report):
    return [(r["first_step"], r["last_step"], [rule["name"] for rule in r["rules"]]) for r in report["governed"]]


def scenes(**speeds):
    Path("many").mkdir()
    for name, speed in speeds.items():
        Path(f"many/{name}.yaml").write_text(f"ego: {{speed: {speed}}}")


def test_the_demo_avoids_the_crash_and_check_agrees():
    demo = "rules/urban.norm", "--scene", "stopped-car"
    report = run_json("sample", *demo, "--out", "a")
    assert set(contents("a")) == PLAN_FILES | {"video.mp4", "unguided.mp4"}
    assert strict_json(Path("a/report.json").read_text()) == report
    assert table("a/plan.csv")["t"] == pytest.approx(np.arange(1, 41) / 10)
    for file, key, holds in ("plan.csv", "rules", True), ("unguided.csv", "unguided", False):
        again = strict_json(run("check", *demo, "--plan", f"a/{file}", "--output-format", "json").stdout)
        reported = report["plans"][0][key]
        assert by_name(reported)["avoid_collisions"]["holds"] is holds
        assert [rule["margin"] for rule in again["plans"][0]["rules"]] == pytest.approx([r["margin"] for r in reported])
    assert any("avoid_collisions" in step["pushed"] for step in report["plans"][0]["steps"])


def test_the_files_hold_the_plans_and_frames_of_the_python_call():
    run_json(*QUICK[:-1], "--seed", 3, "--samples", 2, "--steps", 4)
    guide = normlang.Guide(normlang.load("rules.norm"), normlang.Scene.load("stopped-car"))
    result = sample(WorldModel.from_pretrained(), guide, samples=2, steps=4, generator=torch.Generator().manual_seed(3))
    assert table("out/plan.csv")["x"].tolist() == result.plans[..., 0].flatten().tolist()
    for name, video in ("video.mp4", result.video), ("unguided.mp4", result.unguided_video):
        with av.open(f"out/{name}") as file:
            frames = np.stack([frame.to_ndarray(format="rgb24") for frame in file.decode(video=0)])
        assert frames.shape == video[0].shape
        assert np.abs(frames - video[0].double().numpy()).mean() < 2.5


def test_a_seed_gives_the_same_files_and_no_stale_video_is_left():
    for folder in "ab":
        run_json(*QUICK[:-1], "--steps", 4, "--out", folder)
    assert contents("a") == contents("b")
    run_json(*QUICK, "--steps", 4, "--out", "b", "--seed", 1)
    assert set(contents("b")) == PLAN_FILES
    assert contents("a")["unguided.csv"] != contents("b")["unguided.csv"]


def test_only_the_top_level_decides_the_status():
    Path("rules.norm").write_text(SLOW + "comfort fast: always ego.speed >= 14 m/s")
    result = run(*QUICK)
    assert result.exit_code == 0
    assert "blocked by slow" in result.stdout
    run_json(*QUICK, "--method", "none", status=1)
    assert contents("out")["plan.csv"] == contents("out")["unguided.csv"]


def test_the_papers_method_takes_its_options_and_says_when_it_mirrors():
    paper = "sample", "brake", *QUICK[2:], "--method", "paper", "--window", "0.2:0.9"
    report = run_json(*paper, "--lambda", 40, "--clip", "inf")
    assert "mirrors" in report["notes"][0]
    assert all(bool(step["pushed"]) == (0.2 <= step["t"] <= 0.9) for step in report["plans"][0]["steps"])
    assert run_json(*paper, "--lambda", 20, "--clip", "inf")["notes"] == []


def test_swap_at_changes_the_rules_and_passes_on_the_lets_that_they_have():
    Path("rules.norm").write_text("let only_here = 1\nlet v = 5 m/s\nsafety slow: always[2 s, 4 s] ego.speed <= v")
    Path("next.norm").write_text("let v = 5 m/s\nsafety fast: always[2 s, 4 s] ego.speed >= v")
    report = run_json(*QUICK, "--steps", 6, "--swap-at", "3:next.norm", "--set", "v=19 m/s", "--set", "only_here=2")
    assert reigns(report) == [(0, 2, ["slow"]), (3, 5, ["fast"])]
    assert table("out/plan.csv")["speed"][19:].min() >= 18.99


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (["--swap-at", "rules.norm"], "STEP:RULES"),
        (["--swap-at", "1:absent.norm"], "absent.norm"),
        (["--swap-at", "4:rules.norm", "--steps", 4], "0 to 3"),
        (["--window", "0.5"], "LOW:HIGH"),
        (["--window", "0.0001:0.0002"], "no step"),
        (["--method", "sum", "--lambda", "nan"], "λ"),
        (["--cfg", "nan"], "finite"),
        (["--samples", 0], "--samples"),
        (["--model", "absent"], "absent"),
        (["--out", "rules.norm"], "rules.norm"),
    ],
)
def test_unusable_input_leaves_no_files(extra, message):
    assert message in refusal(*QUICK, *extra)
    assert set(contents(".")) == {"rules.norm"}


def test_a_folder_gives_each_scene_the_files_that_it_would_get_alone():
    scenes(a=10, b="fast", c=12)
    Path("many/more").mkdir()
    Path("many/more/A.yaml").write_text("ego: {speed: 3}")
    result = run(*QUICK, "--scene", "many")
    a, b, c, twin = map(strict_json, result.stdout.splitlines())
    assert result.exit_code == 2
    assert a["plans"][0]["rules"][0]["holds"]
    assert "b.yaml" in b["error"]
    assert "would replace" in twin["error"]
    assert sorted(path.name for path in Path("out").iterdir()) == ["a", "c"]
    assert run_json(*QUICK, "--scene", "many/c.yaml", "--out", "alone")["plans"] == c["plans"]
    assert contents("alone") == contents("out/c")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_processes_give_the_lines_and_files_of_one():
    scenes(a=10, b=11, c=12)
    meet = f"init_process_group('gloo', 'file://{Path.cwd()}/store', rank=int(os.environ['RANK']), world_size=2)"
    program = f"import os, torch, normlang.cli; torch.distributed.{meet}; normlang.cli.main()"
    env = os.environ | {"WORLD_SIZE": "2", "GLOO_SOCKET_IFNAME": "lo", "MASTER_ADDR": "127.0.0.1"}
    command = [sys.executable, "-c", program, *QUICK, "--scene", "many", "--out", "two"]
    pair = [
        subprocess.Popen(command, env=env | {"RANK": i, "LOCAL_RANK": i}, stdout=subprocess.PIPE, text=True)
        for i in "01"
    ]
    try:
        outputs = [process.communicate(timeout=PATIENCE)[0] for process in pair]
    finally:
        for process in pair:
            process.kill()
    assert outputs == [run(*QUICK, "--scene", "many", "--out", "one").stdout, ""]
    assert contents("two") == contents("one")


@pytest.mark.slow
def test_watch_applies_a_save_in_mid_sampling_and_survives_a_broken_one():
    ours, theirs = pty.openpty()  # on a terminal, the progress bar tells when the guided run has begun
    args = *QUICK, "--watch", "--steps", 200, "--window", "0:1", "--output-format", "json"
    with (
        os.fdopen(ours, errors="replace") as screen,
        watching(*args, stderr=theirs, env=os.environ | {"TERM": "xterm"}) as process,
    ):
        os.close(theirs)
        out, err = Lines(process.stdout), Lines(screen)
        err.until("\x1b[2Kguided")
        Path("rules.norm").write_text("safety fast: always[2 s, 4 s] ego.speed >= 19 m/s")
        report = strict_json(out.until())
        (_, last, old), (first, _, new) = reigns(report)
        assert (old, new, first) == (["slow"], ["fast"], last + 1)
        assert {name for step in report["plans"][0]["steps"][first:] for name in step["pushed"]} == {"fast"}
        assert by_name(report["plans"][0]["rules"])["fast"]["holds"]

        err.until("Watching")  # the save also starts a whole run under the new rules
        Path("rules.norm").write_text("safety half: always ego.speed <=")
        err.until("The old rules stay in force")
        assert reigns(strict_json(out.until())) == [(0, 199, ["fast"])]
