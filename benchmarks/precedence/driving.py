"""What positions alone say about a drive: its poses between samples, its drivability and its comfort."""

from functools import cache

import numpy as np
from scipy.signal import savgol_filter  # type: ignore[import-untyped]

from benchmarks.precedence.case import DT
from benchmarks.precedence.geometry import Array, as_complex
from normlang.scene.scene import Ego

SLACK = 1.05
"""Limits and comfort bounds are widened by this factor, because differences of positions only estimate the motion."""
_STILL = 0.01
"""A step shorter than this many metres shows no direction, so its heading comes from the steps around it."""
_SPEED_MISMATCH = 0.15
_HEADING_MISMATCH = 0.03


class Drive:
    """The motion that leads from the ego's state through `positions` (T, 2). Signals have one value per step."""

    def __init__(self, ego: Ego, positions: Array) -> None:
        self.ego = ego
        self.points = np.r_[ego.x + 1j * ego.y, as_complex(positions)]
        self.times = np.arange(len(self.points)) * DT
        chords = np.diff(self.points)
        self.speed = abs(chords) / DT
        way = np.r_[0, abs(chords).cumsum() - abs(chords) / 2]
        shown = np.r_[True, abs(chords) > _STILL]
        headings = np.interp(way, way[shown], np.unwrap(np.r_[ego.heading, np.angle(chords)][shown]))
        self._crept = (way[1:] - way[shown][-1]).clip(0)
        self.heading = headings[1:]
        self._middles = np.r_[0, self.times[1:] - DT / 2]
        self.accel = np.diff(np.r_[ego.speed, self.speed]) / np.diff(self._middles)
        self.yaw_rate = np.diff(headings) / np.diff(self._middles)
        self._pace = (self.speed + np.r_[ego.speed, self.speed[:-1]]) / 2
        self.lat_accel = self.yaw_rate * self._pace

    def _between(self, start: float, signal: Array, times: Array) -> Array:
        """A signal that is known in the middle of each step, continued in a straight line over the last half step."""
        end = 1.5 * signal[-1] - 0.5 * signal[-2]
        return np.interp(times, np.r_[self._middles, self.times[-1]], np.r_[start, signal, end])

    def poses(self, times: Array) -> Array:
        point = np.interp(times, self.times, self.points)
        return np.stack([point.real, point.imag, self._between(self.ego.heading, self.heading, times)], -1)

    def speeds(self, times: Array) -> Array:
        return self._between(self.ego.speed, self.speed, times).clip(0)

    def faults(self, plan: Array) -> list[str]:
        """Why the car cannot drive `plan` (T, 4), whose positions these are. Reversing shows as too tight a turn."""
        limits, ego = self.ego.limits, self.ego
        speed, heading = np.r_[ego.speed, plan[:, 3]], np.unwrap(np.r_[ego.heading, plan[:, 2]])
        askew = np.angle(np.exp(1j * ((heading[1:] + heading[:-1]) / 2 - self.heading)))
        broken = {
            "braking": -self.accel > SLACK * limits.braking,
            "acceleration": self.accel > SLACK * limits.acceleration,
            "turning": abs(self.yaw_rate) * limits.turning_radius > SLACK * self._pace + 2 * _STILL / DT,
            "grip": np.hypot(self.accel, self.lat_accel) > SLACK * limits.grip,
            "speed channel": abs((speed[1:] + speed[:-1]) / 2 - self.speed) > _SPEED_MISMATCH,
            "heading channel": abs(askew) > _HEADING_MISMATCH + self._crept / limits.turning_radius,
        }
        return [name for name, steps in broken.items() if steps.any()]

    def discomfort(self) -> float:
        """The worst of nuPlan's comfort measures, as a share of its bound."""
        along, across = _within_steps(self.accel), _within_steps(self.lat_accel)
        accel, lateral, size = (_filter(signal, 8, 2) for signal in (along, across, np.hypot(along, across)))
        shares = (
            accel / 2.40,
            accel / -4.05,
            abs(lateral) / 4.89,
            abs(_filter(accel, 15, 2, deriv=1)) / 4.13,
            abs(_filter(size, 15, 2, deriv=1)) / 8.37,
            abs(_filter(self.heading, 5, 2, deriv=1)) / 0.95,
            abs(_filter(self.heading, 5, 3, deriv=2)) / 1.93,
        )
        return float(np.max(shares))


def _within_steps(signal: Array) -> Array:
    """A second difference straddles two steps, save the first. Filters need evenly spaced values, one in each step."""
    return np.hstack([signal[0], (signal[1:-1] + signal[2:]) / 2, signal[-1]])


def _filter(signal: Array, window: int, order: int, deriv: int = 0) -> Array:
    return signal @ _filter_matrix(len(signal), window, order, deriv)


@cache
def _filter_matrix(length: int, window: int, order: int, deriv: int) -> Array:
    return np.asarray(savgol_filter(np.eye(length), window, order, deriv=deriv, delta=DT))
