"""How generated drivers use the pedals and the wheel. They follow the road's bends, and heed nothing on it."""

import numpy as np
from numpy.random import Generator

from normlang.motion.limits import Limits
from normlang_runtime.world.lens import Floats

DT = 0.1
TIMES = np.arange(-15, 41) * DT
NOW = 15
"""The index of t = 0 in `TIMES`."""
METRES = np.arange(-60.0, 240.0)
"""Distances along a path, at which its curvature is given."""
HERE = 60
LIMITS = Limits()


def present_speed(rng: Generator) -> float:
    low, high = rng.choice([(0, 0), (0, 18), (12, 36)], p=[0.08, 0.6, 0.32])
    return float(rng.uniform(low, high))


def everyday_accel(rng: Generator, speed: float) -> Floats:
    """Acceleration at `TIMES`: a drift that lasts some seconds, and at times a stop or a start on top of it."""
    knots = np.arange(-2.0, 5.0)
    covariance = np.exp(-np.abs(knots[:, None] - knots) / 3)
    drift = np.interp(TIMES, knots, np.linalg.cholesky(covariance) @ rng.normal(size=len(knots)))
    accel = drift * rng.uniform(0.2, 1.1)
    onset = np.clip(TIMES - rng.uniform(-2.5, 2.5), 0, 1)
    manoeuvre = rng.random()
    if speed == 0:
        accel = onset * (rng.uniform(0.7, 2.5) + accel / 3) * (TIMES > 0) * (manoeuvre < 0.5)
    elif manoeuvre < 0.13:
        accel = accel / 2 - onset * rng.uniform(0.8, 3.2)
    elif manoeuvre < 0.33 and speed < 10:
        accel = accel / 2 + onset * rng.uniform(0.6, 2.2)
    return np.asarray(np.clip(accel, -LIMITS.braking, LIMITS.acceleration))


def abrupt_accel(rng: Generator, everyday: Floats) -> Floats:
    """The same past, and then anything that the vehicle can do, changing its mind up to twice."""
    changes = np.sort(rng.uniform(0, 5, size=2))
    levels = np.clip(rng.uniform(-9, 5, size=3), -LIMITS.braking, LIMITS.acceleration)
    return np.where(TIMES > 0, levels[np.searchsorted(changes, TIMES)], everyday)


def travel(speed: float, accel: Floats) -> tuple[Floats, Floats]:
    """Distance from the present position, and speed, at `TIMES`. The vehicle stops rather than reverses."""
    free = np.cumsum(accel) * DT
    free += speed - free[NOW]
    ahead = free[NOW:] - np.minimum(np.minimum.accumulate(free[NOW:]), 0)
    speeds = np.concatenate([np.maximum(free[:NOW], 0), ahead])
    return _integral(speeds, NOW) * DT, speeds


def bends(rng: Generator, distance: Floats, speeds: Floats) -> Floats:
    """A road's curvature at `METRES`: straight, curved, or a right-angled turn that suits the driver's speed."""
    kind, side, fastest = rng.random(), rng.choice([-1, 1]), max(speeds.max(), 4.0)
    if kind < 0.2 and fastest < 11:
        radius = max(fastest**2 / 3.5, rng.uniform(8, 20))
        start = rng.uniform(-radius, distance[-1] + 5)
        return np.asarray(
            side / radius * np.clip(np.minimum(METRES - start, start + radius * np.pi / 2 - METRES) / 3 + 0.5, 0, 1)
        )
    if kind < 0.6:
        return np.zeros_like(METRES)
    sharpest = min(2.5 / fastest**2, 1 / 70)
    start = rng.uniform(-80, 40)
    ends = side * sharpest * rng.random() ** 1.5 * np.array([rng.uniform(-0.5, 0.5), 1])
    return np.asarray(np.interp(METRES, [start, start + 30], ends))


def sidestep(start: float, length: float, offset: float) -> Floats:
    """The curvature at `METRES` that moves a path `offset` to the left over `length`, and leaves its heading alone."""
    phase = np.clip((METRES - start) / length, 0, 1)
    return np.asarray(2 * np.pi * offset / length**2 * np.sin(2 * np.pi * phase))


def everyday_steering(rng: Generator, speed: float, lane_changes: list[float]) -> Floats:
    """Curvature on top of the road's: a wander within the lane, and at times one of `lane_changes` (offsets)."""
    pace = max(speed, 5.0)
    steering = sidestep(pace * rng.uniform(-2, 1), pace * rng.uniform(4, 7), rng.normal(0, 0.3))
    if lane_changes and rng.random() < 0.2:
        steering += sidestep(pace * rng.uniform(-1, 2), pace * rng.uniform(4, 6), rng.choice(lane_changes))
    return steering


def swerve(rng: Generator, distance: Floats, speeds: Floats) -> Floats:
    """Curvature on top of the road's: a sudden sidestep, or a pull to one side, up to the tyres' grip."""
    start = NOW + int(rng.random() ** 2 * 18)
    pace = max(speeds[start : start + 10].mean(), 3.0)
    sharpest = min(LIMITS.grip / pace**2, 1 / LIMITS.turning_radius)
    length = pace * rng.uniform(1.5, 4)
    offset = np.clip(rng.uniform(-6, 6), *np.array([-1, 1]) * sharpest * length**2 / (2 * np.pi))
    pull = sharpest * rng.normal(0, 0.25) * (rng.random() < 0.2) * (distance[start] < METRES)
    return np.asarray(np.clip(sidestep(distance[start], length, offset) + pull, -sharpest, sharpest))


def trace(curvature: Floats) -> Floats:
    """The path (len(METRES), 3) of x, y, heading that has this curvature and passes the origin along +x."""
    heading = _integral(curvature, HERE)
    return np.column_stack([_integral(np.cos(heading), HERE), _integral(np.sin(heading), HERE), heading])


def _integral(values: Floats, zero_at: int) -> Floats:
    total = np.cumsum(values) - values / 2
    return np.asarray(total - total[zero_at])
