"""Derivatives and smoothing along the last axis."""

import math
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from normlang.motion.polyline import Array


def backward(changes: Tensor, known: Tensor | None = None) -> Tensor:
    """Give each of L samples the change that led to it, out of the L - 1 changes between them.

    The first sample has none, and neither has one that follows a sample that is not `known`. Such a sample takes the
    change after it, so that the next derivative starts at 0 and not with a jolt that nobody made.
    """
    before = torch.cat([changes[..., :1], changes], -1)
    if known is None:
        return before
    return before.where(known.roll(1, -1), torch.cat([changes, changes[..., -1:]], -1))


@lru_cache(maxsize=64)
def savgol_matrix(length: int, window: int, order: int, deriv: int, dt: float) -> Array:
    """The (length, length) matrix of `scipy.signal.savgol_filter`, whose ends come from the first and last fits.

    The window grows to the `order + 1` samples that a fit needs, and both shrink to fit the signal.
    """
    window = min(max(window, order + 1), length)
    powers = np.arange(min(order, window - 1) + 1)
    half, centre = window // 2, (window - 1) / 2
    scale = max(centre, 1.0)
    fit = np.linalg.pinv(((np.arange(window)[:, None] - centre) / scale) ** powers)

    rows = np.arange(length)
    first = np.clip(rows - (window - 1) // 2, 0, length - window)
    place = np.where((rows < half) | (rows >= length - half), rows - first - centre, 0.0)
    factors = np.array([math.perm(power, deriv) for power in powers], dtype=float)
    basis = factors * (place[:, None] / scale) ** np.maximum(powers - deriv, 0)
    matrix = np.zeros((length, length))
    np.put_along_axis(matrix, first[:, None] + np.arange(window), basis @ fit / (scale * dt) ** deriv, 1)
    return matrix
