"""All the weights of a world model: the denoiser, and the codec that it works through."""

from typing import Any

import torch
from torch import Tensor, nn

from normlang_runtime.model import flow
from normlang_runtime.model.blocks import FinalLayer, Modulation
from normlang_runtime.model.codec import Codec, to_frames, to_pixels
from normlang_runtime.model.config import ModelConfig
from normlang_runtime.model.denoiser import Denoiser
from normlang_runtime.model.mmdit import MMDiT
from normlang_runtime.settings import build, require
from normlang_runtime.world.codec import StripCodec


class Network(nn.Module):
    def __init__(self, config: ModelConfig, backbone: MMDiT, codec: Codec) -> None:
        super().__init__()
        require(codec.channels == config.backbone.in_channels, f"backbone.in_channels must be {codec.channels}")
        self.config, self.codec = config, codec
        self.denoiser = Denoiser(config, backbone, codec)

    @property
    def device(self) -> torch.device:
        return self.denoiser.null.device

    def shift(self, *, training: bool) -> float:
        return self.config.shift or flow.resolution_shift(*self.denoiser.grid.size, training=training)

    @torch.no_grad()
    def encode_past(self, past: Tensor) -> Tensor:
        """uint8 frames (B, P, H, W, 3) -> latents. They are encoded alone, so no future frame can reach them."""
        return self.codec.encode(to_pixels(past.to(self.device))).float()

    @torch.no_grad()
    def encode_future(self, past: Tensor, future: Tensor) -> Tensor:
        """The future's share of the whole clip's latents."""
        clip = torch.cat([past, future], dim=1).to(self.device)
        return self.codec.encode(to_pixels(clip))[:, :, len(self.denoiser.grid.past_times) :].float()

    @torch.no_grad()
    def decode_future(self, past: Tensor, future: Tensor) -> Tensor:
        """Past and future latents -> the future's uint8 frames (B, F, H, W, 3)."""
        pixels = self.codec.decode(torch.cat([past, future], dim=2))
        return to_frames(pixels[:, :, len(self.config.layout.past_times) :])


def new_network(config: ModelConfig, seed: int = 0) -> Network:
    """An untrained network, whose blocks start as the identity. The global random state is left as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        network = Network(config, MMDiT(config.backbone), _new_codec(config))
    for name, module in network.denoiser.named_modules():
        if isinstance(module, Modulation):
            _zero(module.lin)
            module.lin.bias.detach().view(-1, 3, config.backbone.hidden_size)[:, 2] = 1  # the gates are open
        elif isinstance(module, FinalLayer):
            _zero(module.adaLN_modulation[1], module.linear)
        elif name.endswith(("_attn.proj", "_mlp.2", ".linear2")):
            _zero(module)
    return network


def _new_codec(config: ModelConfig) -> Any:
    options = dict(config.codec)
    require(options.pop("kind", None) == "strips", "codec: kind must be strips")
    return build(StripCodec, options, "codec")


def _zero(*layers: nn.Module) -> None:
    for layer in layers:
        for parameter in layer.parameters():
            nn.init.zeros_(parameter)
