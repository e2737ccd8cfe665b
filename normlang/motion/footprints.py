"""Boxes over time, laid out so that the few moments that matter are cheap to find and to pick out."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from normlang.motion.boxes import Box


@dataclass(frozen=True)
class Footprints:
    """The boxes of R road users, in N plans each, at K samples."""

    box: Box
    """Poses are (R, N, K) and sizes (R, 1, 1)."""
    alike: bool = False
    """The N plans differ only by tiny nudges."""

    @cached_property
    def poses(self) -> Tensor:
        """(3, R, K, N)."""
        return torch.stack(self.box[:3]).mT.contiguous()

    @cached_property
    def sizes(self) -> Tensor:
        """(2, R, 1) half lengths and widths."""
        return torch.stack(self.box[3:]).squeeze(-1)

    @cached_property
    def discs(self) -> Tensor:
        """(3, R, K) x, y and radius of discs that hold the boxes of all plans, and would have one sample earlier."""
        centres, radius = self.poses.detach()[:2], torch.hypot(*self.sizes.unbind())
        if self.alike or centres.shape[-1] == 1:
            return torch.cat([centres[..., 0], radius.expand(1, *centres.shape[1:3])])
        low, high = centres.amin(-1), centres.amax(-1)
        spread = torch.hypot(*(high - low).unbind())
        spread = spread.maximum(torch.nn.functional.pad(spread, (1, -1)))
        return torch.cat([low.lerp(high, 0.5), radius.add(spread, alpha=0.5)[None]])

    def at(self, which: Tensor, samples: Tensor) -> Tensor:
        """(3, ..., Q, N) poses of (Q,) road users, each at its (..., Q) samples."""
        places = samples.add(which, alpha=self.poses.shape[2])
        return self.poses.flatten(1, 2).index_select(1, places.flatten()).view(3, *places.shape, self.poses.shape[3])
