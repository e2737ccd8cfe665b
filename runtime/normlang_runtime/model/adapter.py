"""LoRA on the backbone, in peft's file layout. Only training imports peft: sampling merges the files itself."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn

from normlang.files import write_text
from normlang_runtime.model.mmdit import MMDiT
from normlang_runtime.model.tensors import check_shapes, read_tensors, shapes, write_tensors
from normlang_runtime.settings import read_json, require, require_positive

CONFIG_FILE, WEIGHTS_FILE = "adapter_config.json", "adapter_model.safetensors"
_PREFIX = "base_model.model."
_VARIANTS = "use_dora", "use_rslora", "rank_pattern", "alpha_pattern"


@dataclass(frozen=True)
class LoraConfig:
    rank: int = 16
    alpha: int = 32
    lr: float = 1e-4

    def __post_init__(self) -> None:
        require_positive(self, "rank", "alpha", "lr")


def adapted_layers(backbone: MMDiT) -> dict[str, nn.Linear]:
    """Every linear layer of every block in use: modulation, attention and MLP."""
    return {name: one for name, one in backbone.named_modules() if "_blocks." in name and isinstance(one, nn.Linear)}


class Adapter:
    """Puts trainable LoRA layers into `backbone`, and freezes the rest of it."""

    def __init__(self, backbone: MMDiT, config: LoraConfig) -> None:
        import peft

        settings = peft.LoraConfig(
            r=config.rank, lora_alpha=config.alpha, target_modules=list(adapted_layers(backbone))
        )
        self._model: Any = peft.get_peft_model(backbone, settings)

    def save(self, directory: Path) -> None:
        import peft

        write_tensors(
            directory / WEIGHTS_FILE, peft.get_peft_model_state_dict(self._model, save_embedding_layers=False)
        )
        settings = self._model.active_peft_config.to_dict() | {"inference_mode": True}
        write_text(directory / CONFIG_FILE, json.dumps(settings, indent=2, default=sorted) + "\n")


@torch.no_grad()
def merge_adapter(backbone: MMDiT, directory: Path) -> None:
    """Add the adapter in `directory` to the backbone's weights, in place."""
    settings = read_json(directory / CONFIG_FILE)
    rank, alpha = settings.get("r"), settings.get("lora_alpha")
    plain = isinstance(rank, int) and isinstance(alpha, int | float) and not any(map(settings.get, _VARIANTS))
    require(plain, f"{directory / CONFIG_FILE}: not a plain LoRA adapter with one r and one lora_alpha")
    layers, tensors = adapted_layers(backbone), read_tensors(directory / WEIGHTS_FILE)
    expected = {}
    for name, layer in layers.items():
        expected[f"{_PREFIX}{name}.lora_A.weight"] = settings["r"], layer.in_features
        expected[f"{_PREFIX}{name}.lora_B.weight"] = layer.out_features, settings["r"]
    check_shapes(directory / WEIGHTS_FILE, shapes(tensors), expected)
    for name, layer in layers.items():
        down, up = (tensors[f"{_PREFIX}{name}.lora_{half}.weight"].float() for half in "AB")
        layer.weight.copy_(layer.weight.float().addmm(up, down, alpha=settings["lora_alpha"] / settings["r"]))
