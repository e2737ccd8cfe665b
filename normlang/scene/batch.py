"""Scenes as padded tensors, each in the frame of its own ego at t = 0."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar, cast

import torch
from torch import Tensor

from normlang.errors import InputError
from normlang.motion.frames import coast, to_local, unwrap
from normlang.scene.atlas import Atlas
from normlang.scene.scene import Kind, Scene
from normlang.scene.traffic import KINDS, Predictions, Tracks, Traffic

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class SceneBatch:
    """S scenes, for plans of `horizon` rows that are `dt` seconds apart.

    Work that depends on the scenes alone is done on first use and kept here, so it survives a swap of rules.
    """

    scenes: tuple[Scene, ...]
    dt: float
    horizon: int
    origin: Tensor
    """(S, 3) float64 x, y and heading of each ego, in its scene's frame."""
    speed: Tensor
    """(S,) of each ego. It has the batch's device and dtype."""
    atlas: Atlas
    traffic: Traffic
    _kept: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    @torch.inference_mode(False)
    def of(
        cls,
        scenes: Sequence[Scene],
        *,
        dt: float = 0.1,
        horizon: int = 40,
        device: torch.device | str = "cpu",
        dtype: torch.dtype = torch.float64,
    ) -> "SceneBatch":
        scenes = tuple(scenes)
        egos = [scene.ego.state.tolist() for scene in scenes]
        states = torch.tensor(egos, dtype=torch.float64, device=device)
        speed = states[:, 3].to(dtype)
        return cls(scenes, dt, horizon, states[:, :3], speed, Atlas(scenes, speed), Tracks(scenes))

    @property
    def device(self) -> torch.device:
        return self.speed.device

    @property
    def dtype(self) -> torch.dtype:
        return self.speed.dtype

    @torch.inference_mode(False)
    def with_agents(
        self,
        states: Tensor,
        sizes: Tensor,
        kinds: Sequence[Kind] | Sequence[Sequence[Kind]] | None = None,
        present: Tensor | None = None,
    ) -> "SceneBatch":
        """The same maps, with predicted agents in place of the scenes' own.

        `states` is (S, A, T, 4) in the scenes' frames, or (S, A, T + 1, 4) from t = 0. `sizes` is (S, A, 2) length and
        width; `kinds` has A names, or S lists of them (default: cars); `present` is (S, A) or (S, A, rows). Absent
        slots may hold anything.
        """
        count, rows = len(self.scenes), self.horizon
        if states.ndim != 4 or len(states) != count or states.shape[2:] not in ((rows, 4), (rows + 1, 4)):
            raise InputError(f"agents must be ({count}, agents, {rows} or {rows + 1}, 4), not {tuple(states.shape)}")
        states, sizes = (given.detach().to(self.origin, copy=True) for given in (states, sizes))
        present = torch.ones(states.shape[:2]) if present is None else present
        present = (present[..., None] if present.ndim == 2 else present).to(self.device, torch.bool, copy=True)
        try:
            present, sizes = present.expand(states.shape[:3]), sizes.expand(*states.shape[:2], 2)
            codes = torch.tensor(_codes(kinds or "car"), device=self.device).expand(states.shape[:2])
        except (RuntimeError, ValueError) as error:
            raise InputError(f"sizes, kinds and presence must fit agents of {tuple(states.shape)}: {error}") from None
        if states.shape[2] == rows:
            states = torch.cat([coast(states[:, :, :1], -self.dt), states], 2)
            present = torch.cat([present[..., :1], present], 2)
        sizes = sizes.where(present.any(-1, keepdim=True), 1)
        return replace(self, traffic=Predictions(states, present, sizes, codes, self.dt))

    def localise(self, states: Tensor) -> Tensor:
        """(S, ..., T, 4) float64 states of the scenes' frames, in the egos' frames, with headings unwrapped in time."""
        origin = self.origin.view(-1, *[1] * (states.ndim - 2), 3)
        x, y, heading, speed = to_local(states.to(self.device), origin).unbind(-1)
        return torch.stack([x, y, unwrap(heading), speed], -1).to(self.dtype)

    def keep(self, key: Hashable, work: Callable[[], T]) -> T:
        """The result of scene-only work, which is done the first time that its key is seen."""
        if key not in self._kept:
            self._kept[key] = work()
        return cast(T, self._kept[key])


def _codes(kinds: str | Sequence[Any]) -> Any:
    if not isinstance(kinds, str):
        return [_codes(kind) for kind in kinds]
    if kinds not in KINDS:
        raise ValueError(f"{kinds!r} is not one of {', '.join(KINDS)}")
    return KINDS.index(kinds)
