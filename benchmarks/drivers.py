"""How often recorded drivers break each rule of the standard library.

    python -m benchmarks.drivers [RULE...]

Prints a Markdown table. For each RULE, it also lists the drives that break it, to look into with `normlang check`.
"""

import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

import normlang
from normlang.analysis.rules import RuleSet
from normlang.energy.verdicts import Verdict
from normlang.scene.plans import recorded_plan
from normlang.scene.recording import Recording
from normlang.scene.sources import find, read_recording

DATA = Path(os.environ.get("NORMLANG_SHARED", "../shared")) / "data"
RULES = Path(__file__).with_suffix(".norm")
HORIZON = 4.0
STRIDE = 2.0
GROUPS = {
    "Argoverse 2": "av2_forecasting/*/",
    "nuScenes": "nuscenes",
    "Lankershim": "commonroad_ngsim/*/*Lanker*",
    "US-101": "commonroad_ngsim/*/*US101*",
}

Drives = dict[str, dict[str, Verdict]]
"""Verdicts by rule, under the options that make `normlang check` judge the same drive."""


def starts(recording: Recording) -> Iterator[tuple[str, float]]:
    """The recording car where there is one, since its own record is by far the best; else every car."""
    for driver in [recording.ego] if recording.ego in recording.agents else recording.agents:
        first, last = driver.track[[0, -1], 0]
        yield from ((driver.id, at) for at in np.arange(first, last - HORIZON + 1e-6, STRIDE).tolist())


def judge(pattern: str, rules: RuleSet) -> Drives:
    drives: Drives = {}
    for source in (source for path in sorted(DATA.glob(pattern)) for source in find(path)):
        recording = read_recording(source)
        usable = replace(rules, rules=tuple(one for one in rules.rules if recording.lanes or one.level != "map"))
        if not (cases := list(starts(recording))):
            continue
        scenes = [recording.scene(at, ego, horizon=HORIZON) for ego, at in cases]
        plans = torch.from_numpy(np.concatenate([recorded_plan(scene)[0] for scene in scenes]))
        verdicts = normlang.Guide(usable, scenes, normlang.Layout(dt=recording.dt)).check(plans)
        drives |= zip((f"--scene {source} --ego {ego} --at {at:.1f}" for ego, at in cases), verdicts, strict=True)
    return drives


def share_broken(drives: Drives, rule: str) -> str:
    """Of the drives that the rule has something to say about."""
    judged = [verdicts[rule] for verdicts in drives.values() if rule in verdicts and not verdicts[rule].vacuous]
    return f"{np.mean([not verdict.holds for verdict in judged]):.0%} of {len(judged)}" if judged else "-"


def main(listed: list[str]) -> None:
    if not DATA.is_dir():
        sys.exit(f"no recorded data at {DATA}; set NORMLANG_SHARED")
    rules = normlang.load(RULES)
    groups = {name: judge(pattern, rules) for name, pattern in GROUPS.items()}
    print("| Rule |", " | ".join(groups), "|")
    print("|---" * (len(groups) + 1) + "|")
    for rule in rules.rules:
        print(f"| `{rule.name}` |", " | ".join(share_broken(drives, rule.name) for drives in groups.values()), "|")
    for name in listed:
        for options, verdicts in (drive for drives in groups.values() for drive in drives.items()):
            if (worst := verdicts.get(name)) and not worst.holds:
                print(f"{name}: {worst.margin:.2f} {worst.unit} at t = {worst.time} against {worst.against}: {options}")


if __name__ == "__main__":
    main(sys.argv[1:])
