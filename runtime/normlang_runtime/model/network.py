"""All the weights of a world model: the denoiser, and the codec that it works through."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from normlang_runtime.model import flow
from normlang_runtime.model.codec import Codec, to_frames, to_pixels
from normlang_runtime.model.config import ModelConfig
from normlang_runtime.model.denoiser import Denoiser
from normlang_runtime.model.mmdit import MMDiT
from normlang_runtime.opensora.dcae import DCAE, DCAEConfig
from normlang_runtime.settings import build_kind, require
from normlang_runtime.world.codec import PatchCodec


class Network(nn.Module):
    def __init__(self, config: ModelConfig, backbone: MMDiT, codec: Codec) -> None:
        super().__init__()
        fits = config.frame_tokens or codec.channels == config.backbone.in_channels
        require(fits, f"backbone.in_channels must be {codec.channels}")
        self.config, self.codec = config, codec
        self.denoiser = Denoiser(config, backbone, codec)

    @property
    def device(self) -> torch.device:
        return self.denoiser.null.device

    def autocast(self, mixed: bool = False) -> torch.autocast:
        """The context in which to call the denoiser. `mixed` gives a float32 model bfloat16 arithmetic too."""
        return torch.autocast(self.device.type, torch.bfloat16, enabled=mixed or self.config.precision == "bfloat16")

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


def empty_network(config: ModelConfig, seed: int = 0) -> Network:
    """A network to be filled from files. Until then, its backbone and codec have shapes but take no memory."""
    with torch.device("meta"):
        backbone, codec = MMDiT(config.backbone).to(config.dtype), new_codec(config)
    with seeded(seed):
        return Network(config, backbone, codec)


def new_codec(config: ModelConfig) -> Codec:
    layout = config.layout

    def patches(patch: int, channels: int, spread: float = 1.0) -> PatchCodec:
        return PatchCodec(layout, patch, channels, spread)

    makers: dict[str, Callable[..., PatchCodec | DCAEConfig]] = {"patches": patches, "dcae": DCAEConfig}
    codec = build_kind(makers, config.codec, "codec")
    if isinstance(codec, DCAEConfig):
        frames = len(layout.past_times) + len(layout.frame_times)
        return DCAE(codec, (frames, layout.height, layout.width)).to(config.dtype)
    return codec


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seed the generator that torch initialises layers from, and leave it as it was afterwards."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield
