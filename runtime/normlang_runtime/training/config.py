"""The settings of a training run, as its YAML file gives them. The defaults are the paper's."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import yaml

from normlang.errors import InputError
from normlang.files import read_text
from normlang.scene.readers.document import read_yaml
from normlang_runtime.model.adapter import LoraConfig
from normlang_runtime.model.config import ModelConfig
from normlang_runtime.model.store import PACKAGED, read_config
from normlang_runtime.settings import build, require, require_positive, require_shares


@dataclass(frozen=True)
class DataConfig:
    train: dict[str, Any] | None = None
    """`kind`, and that source's own settings."""
    validation: dict[str, Any] | None = None
    """Likewise. By default, the last clips of recorded training data are held out."""
    validation_clips: int = 64
    codec_clips: int = 512
    """How many clips a new codec is fitted to."""
    reuse: int = 1
    """Use each clip this many times while its latents are in memory."""
    reuse_until: int | None = None
    """If set, later steps use each clip once. A model that learns slowly starts to learn reused clips by heart."""
    cache: bool = False
    """Keep each clip's latents in the run's folder, so that it is encoded only once."""

    def __post_init__(self) -> None:
        require_positive(self, "validation_clips", "codec_clips", "reuse", "reuse_until")


@dataclass(frozen=True)
class LossConfig:
    plan_weight: float = 1.0
    drop_past: float = 0.15
    times: Literal["logit-normal", "uniform"] = "logit-normal"
    video_shift: float | None = None
    """Replaces the model's shift in drawing the video's times."""
    floor: float = 0.0
    """Below this time, the error is the clean sample's and not the velocity's, which grows as 1 / t."""
    cells: int | None = None
    """If set, the video's error is estimated from this many cells of each frame, which spares a painter the others."""
    robust: float | None = None
    """If set, a frame's error is sqrt(its mean square + this), so that unpredictable frames weigh less."""
    clean_plan: float = 0.57
    """Plan-first: the share of videos that are given their clean plan..."""
    independent: float = 0.14
    """...and a plan with a time of its own. The rest share one time with their plan."""
    plan_draws: int = 1
    """Plan-first: how many noisy plans, with no video, each clip trains as well."""

    def __post_init__(self) -> None:
        require_positive(self, "video_shift", "cells", "robust", "plan_draws")
        require_shares(self, "drop_past", "floor", "clean_plan", "independent")
        require(self.plan_weight >= 0, "plan_weight must not be negative")
        require(self.clean_plan + self.independent <= 1, "clean_plan and independent must not add up to more than 1")


@dataclass(frozen=True)
class OptimizerConfig:
    lr: float = 3e-4
    """AdamW's rate for everything but LoRA."""
    muon_lr: float | None = None
    """If set, Muon trains the matrices of attention, MLPs and the video's input and output. On AdamW's scale."""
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
    steps: int
    data: DataConfig = field(default_factory=DataConfig)
    start_from: Path | None = None
    """The folder of a trained model to fine-tune. In a file it replaces `model`, and may be the word `packaged`."""
    lora: LoraConfig | None = None
    """If set, the backbone is frozen, and an adapter is trained in its place."""
    batch: int = 8
    """Clips per step, over all processes."""
    micro_batch: int | None = None
    """How many clips a process takes at once. It changes the memory needed, and not the gradient."""
    checkpoint_activations: bool = False
    mixed_precision: bool = False
    """Train a float32 model with bfloat16 arithmetic. It is slower on a processor that has none of its own."""
    seed: int = 0
    validate_every: int = 500
    save_every: int = 100
    loss: LossConfig = field(default_factory=LossConfig)
    optimizer: OptimizerConfig = field(default_factory=OptimizerConfig)

    def __post_init__(self) -> None:
        require_positive(self, "steps", "batch", "micro_batch", "validate_every", "save_every")
        require(self.seed >= 0, "seed must not be negative")
        if not (self.start_from or self.model.opensora):
            require(self.lora is None, "lora needs trained weights; set start_from or model.opensora")
            require(self.model.codec.get("kind") != "dcae", "the dcae codec needs its weights; set model.opensora")


def read_train_config(path: Path, **overrides: Any) -> TrainConfig:
    """The settings in a YAML file, and then those of `overrides` that are not None."""
    read_yaml(path)  # refuses repeated keys and runaway aliases, but leaves every value as text
    try:
        values = yaml.safe_load(read_text(path, 1 << 20))
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path}: {' '.join(str(error).split())}") from None
    if isinstance(values, dict) and isinstance(start := values.get("start_from"), str):
        require("model" not in values, f"{path}: give either model or start_from, which brings its own")
        folder = PACKAGED if start == "packaged" else Path(start).expanduser()
        values |= {"start_from": str(folder), "model": asdict(read_config(folder)[0])}
    config = build(TrainConfig, values, str(path))
    if (source := config.model.opensora) and (folder := Path(source).expanduser()).is_dir():
        config = replace(config, model=replace(config.model, opensora=str(folder.absolute())))  # usable from anywhere
    return replace(config, **{name: value for name, value in overrides.items() if value is not None})
