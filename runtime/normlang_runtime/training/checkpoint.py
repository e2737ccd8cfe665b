"""A run's whole state in one safetensors file, so that a kill at any moment leaves a consistent one."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from normlang.errors import InputError
from normlang_runtime.model.store import FORMAT, check_format
from normlang_runtime.model.tensors import check_shapes, open_tensors, read_tensors, shapes, write_tensors
from normlang_runtime.training.config import TrainConfig

_FREE = {"out", "steps", "validate_every", "save_every", "model.steps", "model.cfg"}
"""Settings that may change when a run resumes."""


@dataclass
class History:
    """Rows of step, video loss and plan loss."""

    train: list[list[float]] = field(default_factory=list)
    validation: list[list[float]] = field(default_factory=list)


def save_checkpoint(path: Path, tensors: Mapping[str, Tensor], history: History, config: TrainConfig) -> None:
    record = {"format": FORMAT, "settings": _settings(config), "history": vars(history)}
    write_tensors(path, tensors, {"normlang": json.dumps(record)})


def restore_checkpoint(path: Path, tensors: Mapping[str, Tensor], config: TrainConfig) -> History:
    """Copy the file's values into `tensors`."""
    with open_tensors(path) as file:
        record = json.loads((file.metadata() or {}).get("normlang", "{}"))
    check_format(path, record.get("format"))
    settings = _settings(config)
    for name, value in record["settings"].items():
        if name not in _FREE and settings.get(name) != value:
            raise InputError(
                f"{path}: that run has {name} = {value}, not {settings.get(name)}; "
                "restore the setting to resume it, or choose another folder with --out"
            )
    stored = read_tensors(path)
    check_shapes(path, shapes(stored), shapes(tensors))
    with torch.no_grad():
        for name, tensor in tensors.items():
            tensor.copy_(stored[name])
    return History(**record["history"])


def _settings(config: TrainConfig) -> dict[str, Any]:
    return dict(_flattened(json.loads(json.dumps(asdict(config), default=str))))


def _flattened(values: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value
