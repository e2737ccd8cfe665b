"""A stretch of real traffic, read once, from which any vehicle's scene at any moment can be cut."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from normlang.errors import InputError
from normlang.scene.readers.entry import LARGEST, suggestion
from normlang.scene.scene import MAX_AGENTS, Agent, Crosswalk, Ego, Lane, Light, Points, Scene, StopSign, Track
from normlang.scene.tracks import TIME_SLACK, resample, steps

HISTORY = 5.0
"""Seconds of the past that a scene keeps."""
COAST = 60.0
"""Seconds for which agents keep their last velocity when the recording stops while they are still in it."""
_ACCEL_SPAN = 0.3
"""Seconds over which the ego's acceleration is read. Recorded speeds are too noisy for a single step."""


@dataclass(frozen=True, eq=False)
class Recording:
    """Like a `Scene`, but with times in seconds from the recording's start and no vehicle singled out."""

    name: str
    dt: float
    agents: tuple[Agent, ...]
    """Everyone, the recording vehicle included."""
    ego: Agent | None
    """The default ego: one of `agents`, or a start that the format poses and nobody drove."""
    now: float
    """The default present moment."""
    lanes: tuple[Lane, ...] = ()
    road: tuple[Points, ...] = ()
    lights: tuple[Light, ...] = ()
    stop_signs: tuple[StopSign, ...] = ()
    crosswalks: tuple[Crosswalk, ...] = ()
    frames: tuple[tuple[float, Path], ...] = ()
    """The default ego's front camera."""

    def __post_init__(self) -> None:
        if len(self.agents) > MAX_AGENTS:
            raise ValueError(f"more than the limit of {MAX_AGENTS:,} agents")
        if not 0.001 <= self.dt <= 10:
            raise ValueError(f"a time step of {self.dt} s")
        for agent in (*self.agents, *filter(None, [self.ego])):
            _require_numbers(f"agent {agent.id}", agent.track, np.array([agent.length, agent.width]))
            if min(agent.length, agent.width) <= 0 or (np.diff(agent.track[:, 0]) <= 0).any():
                raise ValueError(f"agent {agent.id} has no size, or two states for one time")
        for lane in self.lanes:
            _require_numbers(f"lane {lane.id}", lane.centerline, lane.width)
        _require_numbers("the map", *self.road, *(crosswalk.polygon for crosswalk in self.crosswalks))

    @cached_property
    def duration(self) -> float:
        return max((float(agent.track[-1, 0]) for agent in self.agents), default=0.0)

    def scene(self, at: float | None = None, ego: str | int | None = None, *, horizon: float = 4.0) -> Scene:
        """The scene of vehicle `ego`, at its sample nearest to `at`, with `horizon` seconds of what it then did.

        The route is left empty, and the ego's state and history use no later sample, so its future cannot leak.
        """
        driver = self._driver(ego)
        now = self._moment(driver, at)
        track = _shifted(driver.track, now)
        future = steps(min(horizon, track[-1, 0]), self.dt)
        others = (self._seen_from(agent, now) for agent in self.agents if agent is not driver)
        return Scene(
            name=self.name,
            ego=self._ego(driver, track[track[:, 0] <= 0]),
            agents=tuple(agent for agent in others if agent.steady or (len(agent.track) and agent.track[-1, 0] >= 0)),
            lanes=self.lanes,
            road=self.road,
            lights=tuple(replace(one, red=tuple((a - now, b - now) for a, b in one.red)) for one in self.lights),
            stop_signs=self.stop_signs,
            crosswalks=self.crosswalks,
            recorded=resample(track, future) if future.size else None,
            frames=tuple((t - now, file) for t, file in self.frames if t <= now + TIME_SLACK and driver is self.ego),
        )

    def _driver(self, id: str | int | None) -> Agent:
        if self.ego is not None and (id is None or str(id) == self.ego.id):
            return self.ego
        movers = {agent.id: agent for agent in self.agents if not agent.steady}
        if id is None and not movers:
            raise InputError(f"{self.name}: is a map with no vehicle and no planning problem, so it has no ego")
        if id is None:
            raise InputError(f"{self.name}: has no ego of its own; with --ego, {suggestion('', movers)}")
        if str(id) not in movers:
            raise InputError(f"{self.name}: no vehicle has the id {str(id)!r}; {suggestion(str(id), movers)}")
        return movers[str(id)]

    def _moment(self, driver: Agent, at: float | None) -> float:
        times = driver.track[:, 0]
        if at is None:
            at = self.now if times[0] <= self.now <= times[-1] else times[0]
        if not times[0] - self.dt / 2 <= at <= times[-1] + self.dt / 2:
            span = f"from {times[0]:.1f} s to {times[-1]:.1f} s" if len(times) > 1 else f"only at {times[0]:.1f} s"
            raise InputError(f"{self.name}: the ego ({driver.id}) is known {span}; for --at {at:g}, pick another --ego")
        return float(times[np.abs(times - at).argmin()])

    def _ego(self, driver: Agent, past: Track) -> Ego:
        _, x, y, heading, speed = past[-1].tolist()
        history = resample(past, -steps(min(HISTORY, -past[0, 0]), self.dt)[::-1])
        history[:, 3] += heading - np.unwrap(past[:, 3])[-1]
        accel = None
        if len(history):
            t, *_, earlier = history[np.abs(history[:, 0] + _ACCEL_SPAN).argmin()].tolist()
            accel = (speed - earlier) / -t
        return Ego(x, y, heading, max(speed, 0.0), accel, driver.length, driver.width, driver.kind, history)

    def _seen_from(self, agent: Agent, now: float) -> Agent:
        track = agent.track
        if not agent.steady and track[-1, 0] >= self.duration - self.dt:
            track = np.vstack([track, resample(track[-1:], track[-1:, 0] + COAST)])
        track = _shifted(track, now)
        return replace(agent, track=track if agent.steady else track[track[:, 0] >= -HISTORY - TIME_SLACK])


@contextmanager
def malformed(path: Path, format: str) -> Iterator[None]:
    """Blame the file for whatever goes wrong in reading it: other people's parsers raise errors of every type."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error) or type(error).__name__
        raise InputError(f"{path}: cannot be read as {format}: {cause.splitlines()[0]}") from error


def _shifted(track: Track, now: float) -> Track:
    return np.column_stack([np.round(track[:, 0] - now, 9), track[:, 1:]])


def _require_numbers(owner: str, *arrays: Track) -> None:
    if not all(array.size and (np.abs(array) <= LARGEST).all() for array in arrays):
        raise ValueError(f"{owner} has a number that is missing or out of range")
