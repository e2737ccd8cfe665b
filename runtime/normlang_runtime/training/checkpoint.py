"""A run's whole state in one safetensors file, so that a kill at any moment leaves a consistent one."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

import torch
from torch import Tensor

from normlang.errors import InputError
from normlang_runtime.model.store import FORMAT, check_format
from normlang_runtime.model.tensors import check_shapes, read_metadata, read_tensors, shapes, write_tensors
from normlang_runtime.training.config import TrainConfig

_FREE = {"out", "steps", "validate_every", "save_every", "micro_batch", "checkpoint_activations"}
_FREE |= {"data.cache", "model.steps", "model.cfg", "model.video_temperature"}
"""Settings that may change when a run resumes."""
_OPEN = "data.train.", "data.validation.", "model.codec."
"""Mappings with no fixed keys. Elsewhere, a setting that the checkpoint lacks is one that a later release added."""


@dataclass
class History:
    """Rows of step, video loss and plan loss."""

    train: list[list[float]] = field(default_factory=list)
    validation: list[list[float]] = field(default_factory=list)


class Checkpoint:
    """Saves and restores `tensors`, the live ones of a run over this many training `clips`."""

    def __init__(self, config: TrainConfig, clips: int, tensors: Mapping[str, Tensor]) -> None:
        self.path, self.tensors = config.out / "checkpoint.safetensors", tensors
        self.settings = dict(_flattened(json.loads(json.dumps(asdict(config), default=str)))) | {"clips": clips}

    def save(self, history: History) -> None:
        record = {"format": FORMAT, "settings": self.settings, "history": vars(history)}
        write_tensors(self.path, self.tensors, {"normlang": json.dumps(record)})

    @torch.no_grad()
    def restore(self) -> History:
        record = json.loads(read_metadata(self.path).get("normlang", "{}"))
        check_format(self.path, record.get("format"))
        self._check_settings(record["settings"])
        stored = read_tensors(self.path)
        check_shapes(self.path, shapes(stored), shapes(self.tensors))
        for name, tensor in self.tensors.items():
            tensor.copy_(stored[name])
        return History(**record["history"])

    def _check_settings(self, stored: dict[str, Any]) -> None:
        for name in [*stored, *(name for name in self.settings if name.startswith(_OPEN))]:
            if name not in _FREE and (then := stored.get(name)) != (now := self.settings.get(name)):
                raise InputError(
                    f"{self.path}: that run has {name} = {then}, not {now}; "
                    "change it back to resume the run, or choose another folder with --out"
                )


def _flattened(values: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
