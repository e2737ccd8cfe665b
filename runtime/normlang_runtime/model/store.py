"""A model's folder: config.json and model.safetensors."""

import json
from dataclasses import asdict
from pathlib import Path

import torch

from normlang.errors import InputError
from normlang.files import read_text, write_text
from normlang_runtime.model.config import ModelConfig
from normlang_runtime.model.network import Network, new_network
from normlang_runtime.model.tensors import check_shapes, read_tensors, shapes, write_tensors
from normlang_runtime.settings import build

FORMAT = 1
PACKAGED = Path(__file__).parents[1] / "weights"


def read_config(directory: Path) -> ModelConfig:
    path = directory / "config.json"
    try:
        values = json.loads(read_text(path, 1 << 20))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}: not JSON ({error})") from None
    check_format(path, values.pop("format", None) if isinstance(values, dict) else None)
    return build(ModelConfig, values, str(path))


def check_format(path: Path, version: object) -> None:
    if version is None:
        raise InputError(f"{path}: not written by normlang; it has no format version")
    if version != FORMAT:
        raise InputError(f"{path}: format {version!r}, but this release reads format {FORMAT}; upgrade normlang")


def load_network(directory: Path) -> Network:
    network = new_network(read_config(directory))
    path = directory / "model.safetensors"
    tensors = read_tensors(path)
    check_shapes(path, shapes(tensors), shapes(network.state_dict()))
    network.load_state_dict(tensors)
    return network


def save_network(network: Network, directory: Path, dtype: torch.dtype = torch.float32) -> None:
    tensors = {name: x.to(dtype) if x.is_floating_point() else x for name, x in network.state_dict().items()}
    write_tensors(directory / "model.safetensors", tensors)
    write_text(directory / "config.json", json.dumps({"format": FORMAT, **asdict(network.config)}, indent=2) + "\n")
