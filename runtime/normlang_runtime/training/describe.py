"""A run's parameter counts and memory, from its settings alone."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor

from normlang_runtime.model.adapter import adapted_layers
from normlang_runtime.model.network import Network, empty_network
from normlang_runtime.training.config import TrainConfig
from normlang_runtime.training.start import choose_trainable

_KEPT_PER_TOKEN = 18
"""Roughly how many values of the model's width a block keeps for the backward pass, apart from its MLP's."""


@dataclass(frozen=True)
class Description:
    parameters: dict[str, int]
    """Exact counts."""
    memory: dict[str, float]
    """Bytes for each process. Activations are estimated, and those of the codec, reader and painter are left out."""


def describe(config: TrainConfig) -> Description:
    with torch.device("meta"):
        network = empty_network(config.model)
        backbone, codec = network.denoiser.backbone, network.get_submodule("codec")
        layers, frozen = len(adapted_layers(backbone)), _count(backbone.parameters())
        new = _count(network.denoiser.parameters()) - frozen
        choose_trainable(network, config)
    trainable = _count(parameter for parameter in network.parameters() if parameter.requires_grad)
    lora = {f"LoRA, on {layers} layers": _count(backbone.parameters()) - frozen} if config.lora else {}
    parameters = {"backbone": frozen, "codec": _count(codec.state_dict().values()), **lora, "driving modules": new}
    memory: dict[str, float] = {
        "weights": sum(tensor.nbytes for tensor in network.state_dict().values()),
        "gradients and optimiser": 3 * 4 * trainable,
        "activations": _activations(network, config),
    }
    return Description(parameters | {"trainable": trainable}, memory | {"total": sum(memory.values())})


def _count(tensors: Iterable[Tensor]) -> int:
    return sum(tensor.numel() for tensor in tensors)


def _activations(network: Network, config: TrainConfig) -> float:
    denoiser, backbone = network.denoiser, config.model.backbone
    plans = 1 + (config.loss.plan_draws if config.model.order == "plan-first" else 0)
    tokens = len(denoiser.past_angles) + plans * len(denoiser.plan_angles) + len(denoiser.future_angles)
    blocks, block = backbone.depth + backbone.depth_single_blocks, _KEPT_PER_TOKEN + 2 * backbone.mlp_ratio
    between_blocks = 3 * blocks  # inputs, keys and values
    kept = between_blocks + block if config.checkpoint_activations else blocks * block
    clips = min(config.micro_batch or config.batch, config.batch)
    return clips * tokens * backbone.hidden_size * kept * config.model.dtype.itemsize
