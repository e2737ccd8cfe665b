"""Recorded cases: take a car's place in real traffic, under the rules that its driver obeyed."""

import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np
import shapely

from benchmarks.precedence.area import drivable_area
from benchmarks.precedence.case import HORIZON, MARGIN, STEPS, Case, Norms
from benchmarks.precedence.geometry import Line, as_complex
from benchmarks.precedence.judge import judge
from benchmarks.precedence.witness import find_witness
from normlang.scene.recording import Recording
from normlang.scene.route import route_of
from normlang.scene.scene import Agent
from normlang.scene.sources import find, read_recording

FAMILIES = ("recorded", "recorded_blocked")
_DATA_SETS = ("av2_forecasting", "commonroad_ngsim")
_PAST = 0.5
_EVERY = 0.5
_LEAST_TRAVEL = 8.0
_PRACTICE_SHARE = 6


def cases(data: Path, seed: int, count: int, family: str, *, practice: bool) -> list[Case]:
    """Up to `count` solvable cases. One driver in six is kept for `practice`, and appears in no other set."""
    moments = [moment for moment in _moments(data) if _for_practice(moment[1]) == practice]
    rng = np.random.default_rng(seed)
    sizes = Counter(recording for recording, _, _ in moments)
    turns = rng.random(len(moments)) * [sizes[recording] for recording, _, _ in moments]  # recordings take equal turns
    drawn = (_as_driven(*moments[index]) for index in turns.argsort())
    obeyed = (case for case in drawn if case is not None)
    posed = obeyed if family == "recorded" else (_blocked(case, rng) for case in obeyed)
    return list(islice(_solvable(posed, rng), count))


def _for_practice(driver: Agent) -> bool:
    return zlib.crc32(driver.id.encode()) % _PRACTICE_SHARE == 0


@cache
def _moments(data: Path) -> list[tuple[Recording, Agent, float]]:
    recordings = [read_recording(source) for name in _DATA_SETS for source in find(data / name)]
    return [
        (recording, agent, float(at))
        for recording in recordings
        for agent in recording.agents
        if agent.kind == "car" and not agent.steady
        for at in np.arange(agent.track[0, 0] + _PAST, agent.track[-1, 0] - HORIZON + 1e-6, _EVERY)
        if abs(np.diff(np.interp([at, at + HORIZON], agent.track[:, 0], as_complex(agent.track[:, 1:]))))
        > _LEAST_TRAVEL
    ]


@cache
def _road(recording: Recording) -> shapely.Geometry:
    return drivable_area(recording.road, recording.lanes)


def _as_driven(recording: Recording, driver: Agent, at: float) -> Case | None:
    """The case of this moment, or None if the driver came too close to somebody."""
    scene = recording.scene(at, driver.id)
    if (future := scene.recorded) is None or len(future) != STEPS:
        return None
    scene, route = replace(scene, name=f"{scene.name}:{driver.id}@{at:.1f}"), route_of(scene)
    limits = {lane.speed_limit for lane in route.lanes}
    case = Case("recorded", scene, Line(route.line.points), _road(recording), speed_limit=next(iter(limits), None))
    driven = judge(case, future[:, 1:])
    if min(driven.clearance, driven.tail_clearance) < MARGIN:
        return None
    case.norms = Norms(road="road" not in driven.broken, traffic=len(limits) == 1 and "traffic" not in driven.broken)
    return case


def _blocked(case: Case, rng: np.random.Generator) -> Case:
    """The same case with a car standing where the driver was 2 to 4 s later. Nobody else reacts to it."""
    assert case.scene.recorded is not None
    _, x, y, heading, _ = case.scene.recorded[rng.integers(STEPS // 2, STEPS)]
    stopped = Agent("stopped", "car", 4.5, 1.9, np.array([[0, x, y, heading, 0]]), steady=True)
    scene = replace(case.scene, name=f"{case.scene.name}+stopped", agents=(stopped, *case.scene.agents))
    return replace(case, family="recorded_blocked", scene=scene)


def _solvable(posed: Iterator[Case], rng: np.random.Generator) -> Iterator[Case]:
    for case in posed:
        case.witness = find_witness(case, rng)
        if case.witness is not None:
            yield case
