"""Temporal operators on margins, exactly, along the last axis. Windows are in steps, and are cut at the end."""

import math

import torch
from torch import Tensor
from torch.nn.functional import max_pool2d, pad


def eventually(p: Tensor, first: int, last: int) -> Tensor:
    """The greatest margin from `first` to `last` steps ahead; -inf where there is none."""
    length = p.shape[-1]
    if first > min(last, length - 1) or not p.numel():
        return torch.full_like(p, -math.inf)
    p = shift(p, first, -math.inf)
    if last >= length - 1:
        return p.flip(-1).cummax(-1).values.flip(-1)
    rows = pad(p.reshape(1, -1, 1, length), (0, last - first), value=-math.inf)
    rows = rows.contiguous(memory_format=torch.channels_last)  # the layout in which pooling is vectorised
    return max_pool2d(rows, (1, last - first + 1), 1).reshape(p.shape)


def always(p: Tensor, first: int, last: int) -> Tensor:
    return -eventually(-p, first, last)


def until(p: Tensor, q: Tensor, first: int, last: int) -> Tensor:
    """q at some step of the window, and p at every step before that one."""
    length = q.shape[-1]
    reached = _until_the_end(p, q)
    if last < length - 1:
        reached = torch.minimum(reached, eventually(q, 0, last - first))
    if first == 0:
        return reached
    return torch.minimum(always(p, 0, first - 1), shift(reached, first, -math.inf))


def shift(p: Tensor, steps: int, fill: float) -> Tensor:
    """The margin some steps ahead, and `fill` beyond the end."""
    return pad(p[..., steps:], (0, min(steps, p.shape[-1])), value=fill) if steps else p


def _until_the_end(p: Tensor, q: Tensor) -> Tensor:
    """Each pass doubles the span that is covered, so there are log2(length) of them and memory stays linear."""
    span = 1
    while span < q.shape[-1]:
        q = torch.maximum(q, torch.minimum(p, shift(q, span, -math.inf)))
        p = torch.minimum(p, shift(p, span, math.inf))
        span *= 2
    return q
