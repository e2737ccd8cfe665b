"""The settings of a training run, as its YAML file gives them. The defaults are the paper's."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import yaml

from normlang.errors import InputError
from normlang.files import read_text
from normlang_runtime.model.config import ModelConfig
from normlang_runtime.settings import build, require, require_positive, require_shares


@dataclass(frozen=True)
class DataConfig:
    train: dict[str, Any]
    """`kind`, and that source's own settings; so is `validation`."""
    validation: dict[str, Any]
    validation_clips: int = 64
    codec_clips: int = 512
    """How many clips a new codec is fitted to."""
    reuse: int = 1
    """Use each clip this many times while its latents are in memory."""

    def __post_init__(self) -> None:
        require_positive(self, "validation_clips", "codec_clips", "reuse")


@dataclass(frozen=True)
class LossConfig:
    plan_weight: float = 1.0
    drop_past: float = 0.15
    times: Literal["logit-normal", "uniform"] = "logit-normal"
    video_shift: float | None = None
    """Replaces the model's shift in drawing the video's times."""
    floor: float = 0.0
    """Below this time, the error is the clean sample's and not the velocity's, which grows as 1 / t."""
    clean_plan: float = 0.57
    """Plan-first: the share of videos that are given their clean plan..."""
    independent: float = 0.14
    """...and a plan with a time of its own. The rest share one time with their plan."""
    plan_draws: int = 1
    """Plan-first: how many noisy plans, with no video, each clip trains as well."""

    def __post_init__(self) -> None:
        require_positive(self, "video_shift", "plan_draws")
        require_shares(self, "drop_past", "floor", "clean_plan", "independent")
        require(self.plan_weight >= 0, "plan_weight must not be negative")
        require(self.clean_plan + self.independent <= 1, "clean_plan and independent must not add up to more than 1")


@dataclass(frozen=True)
class OptimizerConfig:
    lr: float = 3e-4
    """AdamW's rate for everything but LoRA."""
    muon_lr: float | None = None
    """If set, Muon trains the blocks' attention and MLP matrices, at a rate on AdamW's scale."""
    betas: tuple[float, float] = (0.9, 0.98)
    weight_decay: float = 0.0
    clip: float = 1.0
    warmup: int = 0
    """Steps over which the rates rise from 0."""
    decay: float = 0.0
    """The closing share of the run over which they fall to 0."""

    def __post_init__(self) -> None:
        require_positive(self, "lr", "muon_lr", "clip")
        require_shares(self, "decay", "weight_decay")
        require(all(0 <= beta < 1 for beta in self.betas), "betas must be at least 0 and below 1")


@dataclass(frozen=True)
class TrainConfig:
    out: Path
    model: ModelConfig
    data: DataConfig
    steps: int
    batch: int = 8
    """Clips per step, over all processes."""
    seed: int = 0
    validate_every: int = 500
    save_every: int = 100
    loss: LossConfig = field(default_factory=LossConfig)
    optimizer: OptimizerConfig = field(default_factory=OptimizerConfig)

    def __post_init__(self) -> None:
        require_positive(self, "steps", "batch", "validate_every", "save_every")
        require(self.seed >= 0, "seed must not be negative")


def read_train_config(path: Path, **overrides: Any) -> TrainConfig:
    try:
        values = yaml.safe_load(read_text(path, 1 << 20))
    except yaml.YAMLError as error:
        raise InputError(f"{path}: not YAML: {error}") from None
    config = build(TrainConfig, values, str(path))
    return replace(config, **{name: value for name, value in overrides.items() if value is not None})
