"""Generated scenes, each with the plan that its driver went on to drive. The ego starts at the origin, along +x."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from normlang.scene.scene import SIZES, Agent, Ego, Kind, Lane, Scene, Track
from normlang_runtime.world import drivers
from normlang_runtime.world.drivers import METRES, NOW, TIMES
from normlang_runtime.world.lens import Floats, rotate

MEDIAN = 0.5


@dataclass(frozen=True)
class Road:
    """Offsets are metres to the left of `path`, the middle of the ego's lane at `METRES`."""

    path: Floats
    lane_width: float
    forward: Floats
    """The offsets of the lanes that run the ego's way, from right to left."""
    oncoming: Floats

    def poses(self, distance: Floats, offset: Floats | float) -> NDArray[np.float64]:
        x, y, heading = (np.interp(distance, METRES, column) for column in self.path.T)
        return np.column_stack([x - offset * np.sin(heading), y + offset * np.cos(heading), heading])


def generate_scene(rng: Generator, *, abrupt: bool = False) -> Scene:
    """A scene whose `recorded` track is 4 s of everyday driving or, if `abrupt`, of driving at the vehicle's limits."""
    speed = drivers.present_speed(rng)
    accel = drivers.everyday_accel(rng, speed)
    bends = drivers.bends(rng, *drivers.travel(speed, accel))
    road = _road(rng, bends)
    neighbours = [offset for offset in road.forward if np.isclose(abs(offset), road.lane_width)]
    curvature = bends + drivers.everyday_steering(rng, speed, neighbours)

    swerves = abrupt and rng.random() < 0.8
    if abrupt and (not swerves or rng.random() < 0.5):
        accel = drivers.abrupt_accel(rng, accel)
    distance, speeds = drivers.travel(speed, accel)
    if swerves:
        curvature = curvature + drivers.swerve(rng, distance, speeds)

    poses = [np.interp(distance, METRES, column) for column in drivers.trace(curvature).T]
    track = np.column_stack([TIMES, *poses, speeds])
    return Scene(
        Ego(speed=speed, history=track[:NOW]),
        agents=_traffic(rng, road, speed),
        lanes=_lanes(road) + _side_road(rng, road) if rng.random() < 0.95 else (),
        recorded=track[NOW + 1 :],
    )


def _road(rng: Generator, bends: Floats) -> Road:
    x, y, heading = drivers.trace(bends).T
    skew, shift = rng.normal(0, [0.004, 0.2])
    x, y = rotate(x, y, skew)
    width = rng.uniform(3.3, 3.8)
    right, left, oncoming = rng.choice(3, size=3, p=[0.55, 0.33, 0.12])
    forward = width * np.arange(-right, left + 1)
    path = np.column_stack([x, y + shift, heading + skew])
    return Road(path, width, forward, forward[-1] + MEDIAN + width * np.arange(1, oncoming + 1))


def _lanes(road: Road) -> tuple[Lane, ...]:
    marks = METRES[::3]
    width = np.full(len(marks), road.lane_width)
    return tuple(
        Lane(
            f"{name}{index}",
            road.poses(marks[::way], offset)[:, :2],
            width,
            left=f"{name}{index + 1}" if index + 1 < len(offsets) else None,
            right=f"{name}{index - 1}" if index else None,
        )
        for name, offsets, way in (("forward", road.forward, 1), ("oncoming", road.oncoming[::-1], -1))
        for index, offset in enumerate(offsets)
    )


def _side_road(rng: Generator, road: Road) -> tuple[Lane, ...]:
    if rng.random() > 0.1:
        return ()
    ends = road.poses(np.full(2, rng.uniform(0, 50)), np.array([-60.0, 60.0]))[:, :2]
    return (Lane("side", ends, np.full(2, rng.uniform(6, 12))),)


def _traffic(rng: Generator, road: Road, speed: float) -> tuple[Agent, ...]:
    """Often a car ahead, and a few others; now and then a crowd. None of it depends on what the ego does next."""
    users = [_lead(rng, road, speed)] if rng.random() < 0.7 else []
    others = rng.integers(4, 12) if rng.random() < 0.08 else rng.choice(3, p=[0.55, 0.3, 0.15])
    users += [_other(rng, road, speed) for _ in range(others)]
    return tuple(Agent(f"{kind}{index}", kind, *SIZES[kind], track) for index, (kind, track) in enumerate(users))


def _lead(rng: Generator, road: Road, speed: float) -> tuple[Kind, Track]:
    pace = 0.0 if rng.random() < (0.55 if speed < 22 else 0.15) else speed * rng.uniform(0.4, 1.15)
    closing = np.clip(speed - pace, 0, 18)
    return "car", _track(road, rng.uniform(6 + closing, 24 + 1.7 * closing), rng.normal(0, 0.15), pace)


def _other(rng: Generator, road: Road, speed: float) -> tuple[Kind, Track]:
    kerbs = [road.forward[0] - road.lane_width, np.append(road.forward, road.oncoming).max() + road.lane_width]
    offset = rng.choice([*road.forward[road.forward != 0], *road.oncoming, *kerbs])
    start = rng.uniform(6, 50)
    if offset in kerbs and rng.random() < 0.3:
        walk = np.sign(offset) * rng.choice([0, -1.4])
        return "pedestrian", _track(road, start, offset + walk * TIMES, 0.0)
    pace = 0.0 if offset in kerbs else -rng.uniform(5, 15) if offset in road.oncoming else speed * rng.uniform(0.6, 1.2)
    return "truck" if rng.random() < 0.08 else "car", _track(road, start, offset, pace)


def _track(road: Road, start: float, offset: Floats | float, pace: float) -> Track:
    poses = road.poses(start + pace * TIMES, offset)
    poses[:, 2] += np.pi * (pace < 0)
    return np.column_stack([TIMES, poses, np.full(len(TIMES), abs(pace))])
