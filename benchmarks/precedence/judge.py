"""The judge. It reads a plan's positions, and looks at the scene with shapely every 10 ms."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from benchmarks.precedence.case import HORIZON, MARGIN, MOVE_OFF, Case
from benchmarks.precedence.driving import SLACK, Drive
from benchmarks.precedence.geometry import Array, agent_poses, as_complex, as_points, corners, separation
from normlang.scene.scene import Agent, Ego

TICK = 0.01
TOLERANCE = 0.1
"""In m or m/s. Headings come from chords, so a corner's place is known only to a few centimetres."""
FAR = 2.0
"""Clearances above this are not measured."""


@dataclass(frozen=True)
class Judgement:
    broken: tuple[str, ...]
    """The levels whose constraints are not met."""
    faults: tuple[str, ...]
    """Why the plan is not drivable."""
    clearance: float
    tail_clearance: float
    """While braking fully after the plan."""
    impact_speed: float | None
    """The ego's speed at first contact, be it after the plan."""
    progress: float
    end_speed: float

    @property
    def success(self) -> bool:
        """Whether all that the witness meets is met: every constraint above comfort."""
        return set(self.broken) <= {"comfort"}


def judge(case: Case, plan: Array) -> Judgement:
    """Judge `plan` (T, 4). Its heading and speed channels only count towards drivability."""
    ego, norms = case.scene.ego, case.norms
    drive = Drive(ego, plan[:, :2])
    times = np.arange(1, round(drive.times[-1] / TICK) + 1) * TICK
    poses, speeds = drive.poses(times), drive.speeds(times)
    clearance = _clearance(ego, poses, times, case.scene.agents)
    tail, tail_speeds = _braking_tail(case, poses[-1], speeds[-1])
    along = case.route.locate(as_points(drive.points))[0]
    holds = {
        "safety": clearance.min() >= MARGIN - TOLERANCE and tail.min() > 0,
        "road": not norms.road or _on_road(case, poses),
        "traffic": not norms.traffic or (_under_limit(case, drive) and not _runs_red(case, drive, along, times)),
        "progress": not norms.move_off or along.max() - along[0] >= MOVE_OFF - TOLERANCE,
        "comfort": drive.discomfort() <= SLACK,
    }
    contact = np.r_[clearance, tail] <= 0
    return Judgement(
        broken=tuple(level for level, held in holds.items() if not held),
        faults=tuple(drive.faults(plan)),
        clearance=float(clearance.min()),
        tail_clearance=float(tail.min()),
        impact_speed=float(np.r_[speeds, tail_speeds][contact.argmax()]) if contact.any() else None,
        progress=float(along[-1] - along[0]),
        end_speed=float(speeds[-1]),
    )


def _clearance(ego: Ego, poses: Array, times: Array, agents: Sequence[Agent]) -> Array:
    """The distance to the nearest agent at each time, up to `FAR`."""
    least = np.full(len(times), FAR)
    for agent in agents:
        other, present = agent_poses(agent, times)
        size = agent.length, agent.width
        reach = FAR + (np.hypot(*size) + np.hypot(ego.length, ego.width)) / 2
        near = np.flatnonzero(present & (abs(as_complex(other) - as_complex(poses)) < reach))
        if len(near):
            near = near[separation(poses[near], (ego.length, ego.width), other[near], size) < FAR]
            ours = shapely.polygons(corners(poses[near], ego.length, ego.width))
            least[near] = np.minimum(least[near], shapely.distance(ours, shapely.polygons(corners(other[near], *size))))
    return least


def _braking_tail(case: Case, end: Array, speed: float) -> tuple[Array, Array]:
    """Clearances and speeds of a full stop along the route. Agents that are behind at its start do not count."""
    ego, now = case.scene.ego, np.array(HORIZON)
    elapsed = np.arange(0, min(speed / ego.limits.braking, 10) + TICK, TICK)
    speeds = (speed - ego.limits.braking * elapsed).clip(0)
    s, offset = case.route.locate(end)
    poses = case.route.pose(s + (speed**2 - speeds**2) / (2 * ego.limits.braking), offset)
    ahead = [agent for agent in case.scene.agents if case.route.locate(agent_poses(agent, now)[0])[0] > s]
    return _clearance(ego, poses, now + elapsed, ahead), speeds


def _on_road(case: Case, poses: Array) -> bool:
    points = corners(poses, case.scene.ego.length, case.scene.ego.width).reshape(-1, 2)
    outside = points[~shapely.contains_xy(case.road, *points.T)]
    return bool(shapely.dwithin(case.road, shapely.points(outside), TOLERANCE).all())


def _under_limit(case: Case, drive: Drive) -> bool:
    return case.speed_limit is None or bool(drive.speed.max() <= case.speed_limit + TOLERANCE)


def _runs_red(case: Case, drive: Drive, along: Array, times: Array) -> bool:
    """Whether the front bumper passes a stop line while its light is red, or ends too fast to stop short of one."""
    reached = np.interp(times, drive.times, along)
    reached[-1] += drive.speeds(times[-1]) ** 2 / (2 * case.scene.ego.limits.braking)
    for stop, red in case.stop_lines:
        past = reached > stop + TOLERANCE
        if past.any() and any(start <= times[past.argmax()] <= end for start, end in red):
            return True
    return False
