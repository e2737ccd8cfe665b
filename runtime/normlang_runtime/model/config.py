"""Everything that defines a world model, apart from its weights."""

from dataclasses import dataclass, field
from typing import Any, Literal

import torch

from normlang_runtime.model.clip import ClipLayout
from normlang_runtime.model.mmdit import MMDiTConfig
from normlang_runtime.settings import require, require_positive

Order = Literal["plan-first", "joint"]


@dataclass(frozen=True)
class PlanConfig:
    """How a plan is scaled and cut into tokens."""

    accel: float = 1.5
    """A plan that keeps up this acceleration (m/s²) has a size of about 1; likewise the next two."""
    lat_accel: float = 1.0
    yaw_rate: float = 0.12
    patch: int = 1
    """Steps per token."""
    basis: int | None = None
    """If set, the predicted clean plan is a sum of this many polynomials in time, and so is smooth."""
    depth: int | None = None
    """Plan-first: if set, the plan is read out after this many blocks, and the others work for the video alone."""

    def __post_init__(self) -> None:
        require_positive(self, "accel", "lat_accel", "yaw_rate", "patch", "basis", "depth")


@dataclass(frozen=True)
class FrameConfig:
    """The sizes of the layers between a frame's latents and its one token."""

    reader_width: int = 64
    painter_width: int = 256
    painter_depth: int = 3

    def __post_init__(self) -> None:
        require_positive(self, "reader_width", "painter_width", "painter_depth")


@dataclass(frozen=True)
class ModelConfig:
    layout: ClipLayout
    codec: dict[str, Any]
    """`kind`, and that codec's own settings."""
    backbone: MMDiTConfig = field(default_factory=MMDiTConfig)
    plan: PlanConfig = field(default_factory=PlanConfig)
    frame_tokens: FrameConfig | None = None
    """If set, each frame is one token. Otherwise each latent cell is, as in Open-Sora."""
    order: Order = "plan-first"
    """`joint` is the paper's model: one time for both streams, and every token attends to every other."""
    predict: Literal["velocity", "clean"] = "velocity"
    learned_positions: bool = False
    """Add a learned vector for each token's place, to RoPE's relative positions."""
    pose_shortcut: bool = False
    """Tell each future frame's tokens where the plan is at that frame, and move the painter's camera there."""
    shift: float | None = None
    """α of the time schedule. By default, Open-Sora's values for the latent's size."""
    steps: int = 50
    cfg: float = 1.0
    video_temperature: float = 1.0
    """Scales the video's starting noise in sampling. Below 1, videos are steadier and less varied."""
    opensora: str | None = None
    """The folder or Hugging Face name of the Open-Sora 2.0 checkpoints that hold the backbone and the codec."""
    precision: Literal["float32", "bfloat16"] = "float32"
    """Of the frozen weights, and of the arithmetic. Weights that are trained are always float32."""

    @property
    def dtype(self) -> torch.dtype:
        return torch.bfloat16 if self.precision == "bfloat16" else torch.float32

    def __post_init__(self) -> None:
        require_positive(self, "shift", "steps", "video_temperature")
        require(self.codec.get("kind") == "dcae" or not self.opensora, "opensora needs codec: {kind: dcae}")
        if self.frame_tokens:
            require(self.codec.get("kind") == "patches", "frame_tokens needs codec: {kind: patches}")
            require(self.predict == "clean", "frame_tokens needs predict: clean")
        require(self.layout.horizon % self.plan.patch == 0, "plan.patch must divide layout.horizon")
        require(self.plan.basis is None or self.predict == "clean", "plan.basis needs predict: clean")
        require(self.plan.depth is None or self.order == "plan-first", "plan.depth needs order: plan-first")
        require((self.plan.basis or 0) <= self.layout.horizon, "plan.basis must not exceed layout.horizon")
