"""A model's folder: config.json, model.safetensors and, after a fine-tune, a LoRA adapter.

A model that is built on Open-Sora names the released checkpoints in its configuration, and does not repeat them.
"""

import json
from dataclasses import asdict, replace
from pathlib import Path

import torch
from torch import Tensor, nn

from normlang.errors import InputError
from normlang.files import write_text
from normlang_runtime.model.adapter import Adapter, merge_adapter
from normlang_runtime.model.config import ModelConfig
from normlang_runtime.model.network import Network, empty_network
from normlang_runtime.model.tensors import check_shapes, read_tensors, shapes, write_tensors
from normlang_runtime.opensora.release import AUTOENCODER_FILE, BACKBONE_FILE, locate
from normlang_runtime.settings import build, read_json

FORMAT = 1
PACKAGED = Path(__file__).parents[1] / "weights"
_RELEASED = "denoiser.backbone.", "codec."


def read_config(directory: Path) -> tuple[ModelConfig, bool]:
    """The model's configuration, and whether it has an adapter."""
    path = directory / "config.json"
    values = read_json(path)
    check_format(path, values.pop("format", None))
    adapted = bool(values.pop("adapter", False))
    return build(ModelConfig, values, str(path)), adapted


def check_format(path: Path, version: object) -> None:
    if version is None:
        raise InputError(f"{path}: not written by normlang; it has no format version")
    if version != FORMAT:
        raise InputError(f"{path}: format {version!r}, but this release reads format {FORMAT}; upgrade normlang")


def load_network(directory: Path) -> Network:
    """The network in `directory`, with its adapter merged."""
    config, adapted = read_config(directory)
    network = empty_network(config)
    _fill(network, own_tensors(network), directory / "model.safetensors")
    if config.opensora:
        load_released(network, config.opensora)
    if adapted:
        merge_adapter(network.denoiser.backbone, directory)
    return network


def load_released(network: Network, source: str) -> None:
    """Fill the backbone and the codec from Open-Sora's files, and freeze them."""
    backbone, codec = network.denoiser.backbone, network.get_submodule("codec")
    bypassed = () if backbone.config.depth_single_blocks else ("single_blocks.",)
    _fill(codec, codec.state_dict(), locate(source, AUTOENCODER_FILE))
    _fill(backbone, backbone.state_dict(), locate(source, BACKBONE_FILE), bypassed)
    backbone.requires_grad_(False)


def own_tensors(network: Network) -> dict[str, Tensor]:
    """What belongs in model.safetensors: neither an adapter's tensors, nor those that Open-Sora's files hold."""
    released = _RELEASED if network.config.opensora else ()
    tensors = network.state_dict().items()
    return {
        name.replace(".base_layer", ""): x
        for name, x in tensors
        if "lora_" not in name and not name.startswith(released)
    }


def save_network(network: Network, directory: Path, adapter: Adapter | None = None) -> None:
    """Write a network in training, whose adapter is not merged."""
    if adapter:
        adapter.save(directory)
    write_tensors(directory / "model.safetensors", own_tensors(network))
    _write_config(directory, network.config, adapted=adapter is not None)


def export_network(network: Network, directory: Path, dtype: torch.dtype | None) -> None:
    """Write a loaded network whole, so that the folder needs no other files."""
    tensors = {name: x.to(dtype or x.dtype) if x.is_floating_point() else x for name, x in network.state_dict().items()}
    write_tensors(directory / "model.safetensors", tensors)
    _write_config(directory, replace(network.config, opensora=None), adapted=False)


def _write_config(directory: Path, config: ModelConfig, *, adapted: bool) -> None:
    values = {"format": FORMAT, **asdict(config), "adapter": adapted}
    write_text(directory / "config.json", json.dumps(values, indent=2) + "\n")


def _fill(module: nn.Module, wanted: dict[str, Tensor], path: Path, skipped: tuple[str, ...] = ()) -> None:
    """Replace the `wanted` tensors of `module` by the file's, which must be exactly those and the `skipped` ones.

    The file is mapped into memory, so a tensor that has the right type already is never copied.
    """
    found = read_tensors(path, skipped)
    check_shapes(path, shapes(found), shapes(wanted))
    module.load_state_dict({name: found[name].to(x.dtype) for name, x in wanted.items()}, strict=False, assign=True)
