"""Checking 64 recorded drives against temporal rules, against rtamt's offline monitor.

Both sides have parsed their rules and hold their signals in their own form before the clock starts.
"""

from collections.abc import Iterator
from itertools import islice, product
from typing import Any

import numpy as np
import rtamt
import torch

from benchmarks.speed.timing import Comparison, race
from benchmarks.speed.workloads import recordings
from normlang import Guide, Scene, parse
from normlang.scene.sources import find, read_recording

_RULES = {
    "always ego.speed <= 50 km/h": f"always (v <= {50 / 3.6})",
    "always -4 m/s^2 <= ego.accel <= 2.4 m/s^2": "always ((0 - a <= 4) and (a <= 2.4))",
    "always eventually[0 s, 2 s] ego.speed >= 1 m/s": "always (eventually[0,20] (v >= 1))",
    "always ego.speed >= 12 m/s implies eventually[0 s, 1 s] ego.accel <= 0": (
        "always ((v >= 12) implies (eventually[0,10] (a <= 0)))"
    ),
    "ego.speed >= 2 m/s until[0 s, 3 s] ego.accel <= -1 m/s^2": "(v >= 2) until[0,29] (0 - a >= 1)",
}
"""In our syntax and in rtamt's, whose time starts at the plan's first row."""
_BATCH = 64


def compare() -> Iterator[Comparison]:
    scenes = list(islice(_drives(), _BATCH))
    plans = np.stack([scene.recorded[:, 1:] for scene in scenes if scene.recorded is not None])
    guide = Guide(parse("\n".join(f"traffic: {text}" for text in _RULES)), scenes)
    specs, tensor = [_spec(text) for text in _RULES.values()], torch.from_numpy(plans)
    signals = [
        {"time": list(range(40)), "v": speed.tolist(), "a": (np.diff(speed, prepend=scene.ego.speed) / 0.1).tolist()}
        for scene, speed in zip(scenes, plans[..., 3], strict=True)
    ]

    def ours() -> list[list[float | None]]:
        return [[verdict.margin for verdict in verdicts.values()] for verdicts in guide.check(tensor)]

    def theirs() -> list[list[float]]:
        return [[spec.evaluate(signal)[0][1] for spec in specs] for signal in signals]

    assert len(plans) == _BATCH
    np.testing.assert_allclose(np.array(ours(), dtype=float), theirs(), atol=1e-9)
    mine, other = race(ours, theirs)
    yield Comparison(f"`check` of {len(_RULES)} temporal rules, batch {_BATCH}", "rtamt", mine, other, 10)


def _drives() -> Iterator[Scene]:
    """Every car that is seen for the 4 s after the 1st second of its recording, or after the 6th."""
    for recording, at in product(map(read_recording, find(recordings())), (1.0, 6.0)):
        for agent in recording.agents:
            if agent.kind == "car" and agent.track[0, 0] <= at and min(agent.track[-1, 0], recording.duration) > at + 4:
                yield recording.scene(at=at, ego=agent.id)


def _spec(text: str) -> Any:
    spec = rtamt.StlDiscreteTimeOfflineSpecification()
    spec.declare_var("v", "float")
    spec.declare_var("a", "float")
    spec.spec = text
    spec.parse()
    return spec
