"""Which clips a step trains on, and their latents. Both depend only on the seed and the step, so a run can resume."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from normlang.errors import InputError
from normlang_runtime.footage.clips import RecordedClips, footage_clips, nuscenes_clips
from normlang_runtime.model.clip import ClipLayout, Clips
from normlang_runtime.model.network import Network
from normlang_runtime.model.tensors import read_tensors, write_tensors
from normlang_runtime.settings import build_kind, require
from normlang_runtime.training.config import DataConfig
from normlang_runtime.world.clips import GeneratedClips

POOL = 2048
"""How many clips are reused together."""
SOURCES: dict[str, Callable[..., Clips]] = {
    "generated": GeneratedClips,
    "nuscenes": nuscenes_clips,
    "footage": footage_clips,
}


class Batch(NamedTuple):
    """Encoded clips, with the fields of `Clip` and a leading batch axis."""

    past: Tensor
    plan: Tensor
    speed: Tensor
    natural: Tensor
    future: Tensor | None = None


def open_data(config: DataConfig, layout: ClipLayout) -> tuple[Clips, Clips]:
    """The clips for training, and those for validation."""
    train = build_kind(SOURCES, config.train or {}, "data: train", layout)
    if config.validation:
        return train, build_kind(SOURCES, config.validation, "data: validation", layout)
    if not isinstance(train, RecordedClips):
        raise InputError("data: validation is missing; give generated clips with another seed")
    return train.hold_out(config.validation_clips)


def clip_index(position: int, size: int, reuse: int, seed: int) -> int:
    """The clip at this position of a run. Each pool of clips is gone through `reuse` times, in changing order."""
    pool = min(POOL, size)
    sweep, place = divmod(position, pool)
    epoch, place = divmod(sweep // reuse * pool + _shuffled(place, pool, (seed, 0, sweep)), size)
    return _shuffled(place, size, (seed, 1, epoch))


def _shuffled(place: int, size: int, key: tuple[int, ...]) -> int:
    """A permutation of range(size) that needs no table."""
    stride, offset = map(int, np.random.default_rng(key).integers(size, size=2))
    while math.gcd(stride, size) != 1:
        stride += 1
    return (stride * place + offset) % size


class EncodedClips:
    """Clips as latents. The last `kept` stay in memory, and all stay in `folder` if there is one."""

    def __init__(self, clips: Clips, network: Network, kept: int, folder: Path | None = None) -> None:
        self.clips, self.network, self.folder = clips, network, folder
        self._remembered = lru_cache(kept)(self._stored)

    def batch(self, indices: Sequence[int]) -> Batch:
        rows = [self._remembered(index) for index in indices]
        require(len({len(row) for row in rows}) == 1, "either every clip must have future frames, or none")
        return Batch(**{name: torch.cat([row[name] for row in rows]).to(self.network.device) for name in rows[0]})

    def forget(self) -> None:
        """Delete the stored latents."""
        for file in list(self.folder.glob("[0-9]*.safetensors")) if self.folder else []:
            file.unlink()

    def _stored(self, index: int) -> dict[str, Tensor]:
        if self.folder is None:
            return self._encode(index)
        file = self.folder / f"{index}.safetensors"
        if not file.exists():
            write_tensors(file, self._encode(index))
        return read_tensors(file)

    def _encode(self, index: int) -> dict[str, Tensor]:
        clip = self.clips[index]
        row = {
            "past": self.network.encode_past(clip.past[None]).cpu(),
            "plan": clip.plan[None].float(),
            "speed": torch.tensor([float(clip.speed)]),
            "natural": torch.tensor([bool(clip.natural)]),
        }
        if clip.future is not None:
            row["future"] = self.network.encode_future(clip.past[None], clip.future[None]).cpu()
        return row
