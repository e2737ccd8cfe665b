"""The network that a run starts from: untrained, Open-Sora's, or an earlier normlang model."""

from dataclasses import replace

import torch
from torch import nn

from normlang_runtime.model import store
from normlang_runtime.model.adapter import Adapter
from normlang_runtime.model.blocks import FinalLayer, Modulation
from normlang_runtime.model.config import ModelConfig
from normlang_runtime.model.mmdit import MMDiT
from normlang_runtime.model.network import Network, empty_network, new_codec, seeded
from normlang_runtime.training.config import TrainConfig


def starting_network(config: TrainConfig) -> Network:
    if config.start_from:
        network = store.load_network(config.start_from)
        if store.read_config(config.start_from)[1]:  # merged weights are no longer the released ones
            network.config = replace(network.config, opensora=None)
        return network
    if config.model.opensora:
        return on_opensora(config.model, config.model.opensora, config.seed)
    return untrained(config.model, config.seed)


def choose_trainable(network: Network, config: TrainConfig) -> Adapter | None:
    """Freeze what the run must leave as it is, and add the LoRA adapter if it has one."""
    backbone = network.denoiser.backbone
    network.get_submodule("codec").requires_grad_(False)
    backbone.recompute = config.checkpoint_activations
    if config.lora or config.model.opensora:
        backbone.requires_grad_(False)
    else:
        backbone.float()  # bfloat16 would round the updates away
    with seeded(config.seed):
        return Adapter(backbone, config.lora) if config.lora else None


def untrained(config: ModelConfig, seed: int = 0) -> Network:
    """A new network, whose blocks start as the identity."""
    with seeded(seed):
        network = Network(config, MMDiT(config.backbone), new_codec(config))
    video_out = "painter.cell_out" if config.frame_tokens else "final_layer.linear"
    for name, module in network.denoiser.named_modules():
        if isinstance(module, Modulation):
            _zero(module.lin)
            module.lin.bias.detach().view(-1, 3, config.backbone.hidden_size)[:, 2] = 1  # the gates are open
        elif isinstance(module, FinalLayer):
            _zero(module.adaLN_modulation[1])
        elif name.endswith(("_attn.proj", "_mlp.2", ".linear2", ".axes_in", "ego_head.linear", video_out)):
            _zero(module)
    return network


def on_opensora(config: ModelConfig, source: str, seed: int = 0) -> Network:
    """The released weights, and new modules that add nothing to them yet.

    Only the last layer of each new branch is zero: with every layer zero, as in the paper, none but biases could learn.
    """
    network = empty_network(config, seed)
    store.load_released(network, source)
    new = network.denoiser
    _zero(new.ego_time_in.out_layer, new.ego_head, new.past_vector_in.out_layer, new.past_token_in)
    _zero(new.pooler, new.speed_in, new.positions, *([new.pose_in.out_layer] if new.pose_in else []))
    return network


@torch.no_grad()
def _zero(*modules: nn.Module) -> None:
    for module in modules:
        for parameter in module.parameters():
            parameter.zero_()
