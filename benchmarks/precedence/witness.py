"""Proofs that a scene can be solved (a plan that the judge accepts) or cannot (a bound on where the car can be)."""

from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray

from benchmarks.precedence.case import DT, HORIZON, MARGIN, MOVE_OFF, STEPS, Case
from benchmarks.precedence.driving import Drive
from benchmarks.precedence.geometry import Array, agent_poses, as_complex, corners, separation
from benchmarks.precedence.judge import TICK, judge

EFFORT = 0.95
"""The share of the vehicle's limits that a witness may use."""
ROOM = 0.1
"""What a witness must have to spare, in metres, beyond each margin."""
_TIMES = np.arange(1, STEPS + 1) * DT
_TRIES = 4


@dataclass(frozen=True)
class Intent:
    """What N drivers mean to do in each step. `accel` and `offset` are (N, STEPS), and `urgency` is (N,), in 1/s."""

    accel: Array
    offset: Array
    urgency: Array

    @classmethod
    def in_lane(cls, case: Case, accel: ArrayLike) -> "Intent":
        rows = np.atleast_2d(accel) * np.ones(STEPS)
        return cls(rows, np.full_like(rows, case.start[1]), np.ones(len(rows)))

    @classmethod
    def at_random(cls, case: Case, rng: np.random.Generator, count: int) -> "Intent":
        """Two accelerations and two offsets from the route each, with a switch between them at any time."""

        def two_phases(values: Array) -> Array:
            switch = rng.uniform(0.5, 1.5 * HORIZON, (count, 1))
            return np.asarray(np.where(switch >= _TIMES, values[0], values[1]))

        offsets = rng.uniform(-4.5, 4.5, (2, count, 1)) * (rng.random((2, count, 1)) < 0.6)
        accel = two_phases(rng.uniform(-10, 5, (2, count, 1)))
        return cls(accel, case.start[1] + two_phases(offsets), rng.uniform(1, 3.5, count))


def roll_out(case: Case, intent: Intent, effort: float = EFFORT) -> Array:
    """(N, STEPS, 6): x, y, heading, speed, and distance along and left of the route. Each step is a circular arc."""
    ego, limits, ones = case.scene.ego, case.scene.ego.limits, np.ones_like(intent.urgency)
    point, heading, speed = (ego.x + 1j * ego.y) * ones, ego.heading * ones, ego.speed * ones
    s, offset = (value * ones for value in case.start)
    rows = []
    for accel, aim in zip(intent.accel.T, intent.offset.T, strict=True):
        accel = accel.clip(-effort * limits.braking, effort * limits.acceleration)
        after = (speed + accel * DT).clip(0)
        pace = np.maximum(speed, after).clip(0.1)
        sideways = speed * np.sin(heading - case.route.heading(s))
        pull = intent.urgency * (intent.urgency * (aim - offset) - 2 * sideways)
        bend = (case.route.heading(s + 3) - case.route.heading(s - 1)) / 4
        grip = np.sqrt((effort * limits.grip) ** 2 - accel**2)
        most = np.minimum(grip / pace**2, effort / limits.turning_radius)
        distance = (speed + after) / 2 * DT
        turn = (bend + pull / pace**2).clip(-most, most) * distance
        point = point + distance * np.exp(1j * (heading + turn / 2))
        heading, speed = heading + turn, after
        foot = case.route.pose(s + distance)
        local = (point - as_complex(foot)) * np.exp(-1j * foot[:, 2])
        s, offset = s + distance + local.real, local.imag
        rows.append([point.real, point.imag, heading, speed, s, offset])
    return np.array(rows).transpose(2, 0, 1)


def in_lane(case: Case, accels: list[float]) -> Array:
    """(N, STEPS, 4): plans that hold the lane, each at one acceleration, which the vehicle's full limits cut."""
    return roll_out(case, Intent.in_lane(case, np.reshape(accels, (-1, 1))), effort=1)[..., :4]


def find_witness(case: Case, rng: np.random.Generator, count: int = 300) -> Array | None:
    return _accepted(case, roll_out(case, Intent.at_random(case, rng, count)))


def find_gentle_stop(case: Case) -> float | None:
    """When the earliest comfortable stop in the lane ends, if it meets every rule; infinite if after the horizon."""
    ramp, rate, speed = 2.5, 3.5, case.scene.ego.speed
    rate = min(rate, np.sqrt(speed * ramp))
    end = speed / rate + rate / ramp
    braking = np.minimum(ramp * (_TIMES - DT / 2), ramp * (end - _TIMES + DT / 2)).clip(0, rate)
    plan = _accepted(case, roll_out(case, Intent.in_lane(case, -braking)))
    if plan is None or Drive(case.scene.ego, plan[:, :2]).discomfort() > EFFORT:
        return None
    return float(end)


def _accepted(case: Case, drives: Array) -> Array | None:
    """The first of the promising drives that the judge accepts, with room to spare."""
    for plan in _promising(case, drives)[:_TRIES, :, :4]:
        verdict = judge(case, plan)
        if verdict.success and not verdict.faults and min(verdict.clearance, verdict.tail_clearance) >= MARGIN + ROOM:
            return np.asarray(plan)
    return None


def _promising(case: Case, drives: Array) -> Array:
    """The drives that meet every constraint at their samples with room to spare, those with most clearance first."""
    ego = case.scene.ego
    drives = drives[_lawful(case, drives)]
    if case.norms.road:
        points = corners(drives, ego.length + 2 * ROOM, ego.width + 2 * ROOM)
        drives = drives[shapely.contains_xy(case.road, points[..., 0], points[..., 1]).all((1, 2))]
    s, offset, speed = (drives[:, -1, column, None] for column in (4, 5, 3))
    left = (speed - ego.limits.braking * _TIMES).clip(0)
    tail = case.route.pose(s + (speed**2 - left**2) / (2 * ego.limits.braking), offset)
    poses, room = np.concatenate([drives[..., :3], tail], 1), np.full(len(drives), np.inf)
    for agent in case.scene.agents:
        other, present = agent_poses(agent, np.r_[_TIMES, HORIZON + _TIMES])
        threat = (case.route.locate(other[STEPS - 1])[0] > s) & (speed / ego.limits.braking + DT > _TIMES)
        counts = present & np.c_[np.ones_like(threat), threat]
        gaps = separation(poses, (ego.length, ego.width), other, (agent.length, agent.width))
        room = np.minimum(room, gaps.min(1, where=counts, initial=np.inf))
        keep = room >= MARGIN + ROOM
        drives, poses, room, s, speed = (values[keep] for values in (drives, poses, room, s, speed))
    return drives[np.argsort(-room)]


def _lawful(case: Case, drives: Array) -> NDArray[np.bool_]:
    s, speed = drives[..., 4], drives[..., 3]
    fine = np.ones(len(drives), bool)
    if case.norms.move_off:
        fine &= s[:, -1] - case.start[0] >= MOVE_OFF + ROOM
    if case.norms.traffic:
        fine &= speed.max(1) <= (case.speed_limit or np.inf)
        s = np.c_[s[:, :-1], s[:, -1] + speed[:, -1] ** 2 / (2 * case.scene.ego.limits.braking)]
        for stop, red in case.stop_lines:
            for start, end in red:
                fine &= ~((s + ROOM > stop) & (start <= _TIMES) & (end + 2 * DT >= _TIMES)).any(1)
    return fine


def contact_is_certain(case: Case) -> bool:
    """Whether no drivable plan can miss the first agent, which stands still.

    Grip keeps the ego's centre within grip * t^2 / 2 of where coasting would take it. If at some time all of that disc
    is within half the ego's width of the obstacle, they touch.
    """
    ego, obstacle = case.scene.ego, case.scene.agents[0]
    times = np.arange(0, HORIZON, TICK)
    x, y = ego.x + ego.speed * times * np.cos(ego.heading), ego.y + ego.speed * times * np.sin(ego.heading)
    box = shapely.Polygon(corners(obstacle.track[0, 1:4], obstacle.length, obstacle.width))
    reach = box.buffer(ego.width / 2)
    depth = shapely.distance(reach.exterior, shapely.points(x, y)) * shapely.contains_xy(reach, x, y)
    return bool((depth > ego.limits.grip * times**2 / 2).any())
