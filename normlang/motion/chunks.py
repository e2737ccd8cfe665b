"""Long chains of elementwise torch run about three times faster on pieces that fit the processor's cache."""

from collections.abc import Callable

import torch
from torch import Tensor

_ELEMENTS = 1 << 14


def in_chunks(work: Callable[..., Tensor], weight: int, *tensors: Tensor) -> Tensor:
    """`work(*tensors)`, done on a CPU for a few entries of their first axis at a time, each of `weight` elements."""
    size = max(_ELEMENTS // weight, 1)
    if tensors[0].shape[0] <= size or not tensors[0].is_cpu:
        return work(*tensors)
    return torch.cat([work(*parts) for parts in zip(*(tensor.split(size) for tensor in tensors), strict=True)])
