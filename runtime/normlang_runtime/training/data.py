"""Which clips a step trains on, and their latents. Both depend only on the seed and the step, so a run can resume."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from normlang_runtime.model.clip import Clips, Layout
from normlang_runtime.model.network import Network
from normlang_runtime.settings import build, require
from normlang_runtime.world.clips import GeneratedClips

POOL = 2048
"""How many clips are reused together."""
SOURCES = {"generated": GeneratedClips}


class Batch(NamedTuple):
    """Encoded clips, with the fields of `Clip` and a leading batch axis."""

    past: Tensor
    future: Tensor | None
    plan: Tensor
    speed: Tensor
    natural: Tensor


def open_clips(settings: dict[str, Any], layout: Layout, where: str) -> Clips:
    options = dict(settings)
    kind = options.pop("kind", None)
    require(kind in list(SOURCES), f"{where}: kind must be one of {', '.join(SOURCES)}")
    clips: Clips = build(SOURCES[kind], options, where, layout)
    require(len(clips), f"{where}: there are no clips")
    return clips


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
    """Clips as latents, of which the last `kept` stay in memory."""

    def __init__(self, clips: Clips, network: Network, kept: int) -> None:
        self.clips, self.network = clips, network
        self._remembered = lru_cache(kept)(self._encode)

    def batch(self, indices: Sequence[int]) -> Batch:
        columns = zip(*map(self._remembered, indices), strict=True)
        fields: list[Any] = [None if rows[0] is None else torch.cat(rows).to(self.network.device) for rows in columns]
        return Batch(*fields)

    def _encode(self, index: int) -> Batch:
        clip = self.clips[index]
        past = clip.past[None]
        future = None if clip.future is None else self.network.encode_future(past, clip.future[None]).cpu()
        facts = clip.plan[None].float(), torch.tensor([float(clip.speed)]), torch.tensor([bool(clip.natural)])
        return Batch(self.network.encode_past(past).cpu(), future, *facts)
