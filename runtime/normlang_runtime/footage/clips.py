"""Training clips, cut from recorded drives."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from normlang.motion.frames import to_local, unwrap
from normlang.scene.readers.nuscenes import NuScenes
from normlang.scene.scene import Track
from normlang.scene.tracks import TIME_SLACK, track_at
from normlang_runtime.footage.drive import Drive, find_drives
from normlang_runtime.footage.frames import load_frames, nearest_frames
from normlang_runtime.model.clip import Clip, ClipLayout
from normlang_runtime.settings import require

_LONGEST_GAP = 1.0
"""Seconds between two poses, beyond which the path between them counts as unknown."""


class _Window(NamedTuple):
    drive: Drive
    now: float
    frames: Sequence[int]


@dataclass(frozen=True)
class RecordedClips:
    layout: ClipLayout
    windows: Sequence[_Window]

    def __len__(self) -> int:
        return len(self.windows)

    def __getitem__(self, index: int) -> Clip:
        drive, now, chosen = self.windows[index]
        frames = load_frames([drive.frames[i][1] for i in chosen], self.layout)
        past, future = frames.tensor_split([len(self.layout.past_times)])
        states = _states_from(drive.track, now + self.layout.dt * np.arange(self.layout.horizon + 1))
        return Clip(past, future, states[1:].float(), float(states[0, 3]))

    def hold_out(self, count: int) -> tuple["RecordedClips", "RecordedClips"]:
        """The clips to train on, and the last `count`. A clip that shares any moment with those is in neither."""
        tail, layout = self.windows[-count:], self.layout
        span = max(layout.dt * layout.horizon, layout.frame_times[-1]) - layout.past_times[0]
        head = [one for one in self.windows[:-count] if one.drive is not tail[0].drive or one.now < tail[0].now - span]
        require(head, f"holding out {count} of the {len(self)} clips leaves none to train on; lower validation_clips")
        return RecordedClips(layout, head), RecordedClips(layout, tail)


def nuscenes_clips(layout: ClipLayout, root: Path, scenes: tuple[str, ...] = (), stride: int = 12) -> RecordedClips:
    """The front camera of the named scenes, or of all. A clip starts every `stride` frames."""
    data = NuScenes(root)
    drives = [Drive(name, data.ego_track(name), data.frames(name)) for name in scenes or data.names]
    require(any(drive.frames for drive in drives), f"{data.root}: no CAM_FRONT image that the tables name is there")
    return _cut(drives, layout, stride)


def footage_clips(layout: ClipLayout, root: Path, stride: int = 12) -> RecordedClips:
    """A folder of frames with a CSV of poses, or a folder of such folders. A clip starts every `stride` frames."""
    return _cut(find_drives(root), layout, stride)


def _cut(drives: Sequence[Drive], layout: ClipLayout, stride: int) -> RecordedClips:
    require(stride > 0, "stride must be above 0")
    windows = [window for drive in drives if drive.frames for window in _windows(drive, layout, stride)]
    require(windows, "no stretch of the footage has frames at the layout's past_times and frame_times")
    return RecordedClips(layout, windows)


def _windows(drive: Drive, layout: ClipLayout, stride: int) -> Iterator[_Window]:
    times = np.array([t for t, _ in drive.frames])
    chosen = nearest_frames(times, times[:, None] + (layout.past_times + layout.frame_times), layout)
    usable = (chosen >= 0).all(1) & _known(drive.track, times) & _known(drive.track, times + layout.dt)
    following = 0
    for index in np.flatnonzero(usable).tolist():
        if index >= following:
            following = index + stride
            yield _Window(drive, float(times[index]), chosen[index].tolist())


def _known(track: Track, times: np.ndarray) -> np.ndarray:
    """Whether each time is at a pose, or between two that are close together."""
    edges = np.concatenate([[-np.inf], track[:, 0], [np.inf]])
    before = edges[np.searchsorted(edges, times + TIME_SLACK) - 1]
    return np.asarray(edges[np.searchsorted(edges, times - TIME_SLACK)] - before <= _LONGEST_GAP)


def _states_from(track: Track, times: np.ndarray) -> Tensor:
    """The ego's states at `times`, in its frame at the first of them; NaN where they are not known."""
    world = torch.from_numpy(track_at(track, times))
    states = to_local(world, world[0, :3])
    states[:, 2] = unwrap(states[:, 2])
    states[~_known(track, times)] = torch.nan
    return states
