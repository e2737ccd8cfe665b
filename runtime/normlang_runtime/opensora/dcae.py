"""The video DC-AE of Open-Sora 2.0 (dc-ae-f32t4c128), at any size."""

from dataclasses import dataclass
from typing import Literal

from torch import Tensor, nn

from normlang_runtime.opensora import layers
from normlang_runtime.opensora.layers import conv, named
from normlang_runtime.opensora.tiling import Process, Tile, tiled
from normlang_runtime.settings import require, require_positive


@dataclass(frozen=True)
class DCAEConfig:
    """The defaults are the released autoencoder's. Each tuple has one entry for each stage."""

    latent_channels: int = 128
    widths: tuple[int, ...] = (128, 256, 512, 512, 1024, 1024)
    encoder_depths: tuple[int, ...] = (2, 2, 2, 3, 3, 3)
    decoder_depths: tuple[int, ...] = (3, 3, 3, 3, 3, 3)
    block_types: tuple[Literal["res", "attention"], ...] = ("res",) * 3 + ("attention",) * 3
    temporal_resample: tuple[bool, ...] = (False, False, False, True, True, False)
    attention_head_dim: int = 32
    scaling_factor: float = 0.493
    """Latents are the encoder's output divided by this."""
    tiled: bool = True
    spatial_tile_size: int = 256
    temporal_tile_size: int = 32
    tile_overlap_factor: float = 0.25

    def __post_init__(self) -> None:
        require_positive(self, "latent_channels", "attention_head_dim", "scaling_factor")
        require_positive(self, "spatial_tile_size", "temporal_tile_size", "tile_overlap_factor")
        require(self.tile_overlap_factor <= 0.5, "tile_overlap_factor must not exceed 0.5")
        stages = self.widths, self.encoder_depths, self.decoder_depths, self.block_types, self.temporal_resample
        require(len(set(map(len, stages))) == 1, "each list needs one entry for each of the widths")


class DCAE(nn.Module):
    """Between pixels (B, 3, T, H, W) in [-1, 1] and latents (B, C, T / 4, H / 32, W / 32); an image stays one frame."""

    def __init__(self, config: DCAEConfig, clip: tuple[int, int, int] = (12, 256, 448)) -> None:
        """`clip` is the frames, height and width that `grid` is for. The networks take other sizes too."""
        super().__init__()
        self.config, self.channels = config, config.latent_channels
        self.time_factor: int = 2 ** sum(config.temporal_resample[:-1])
        self.space_factor: int = 2 ** (len(config.widths) - 1)
        frames, height, width = clip
        require(
            height % self.space_factor == width % self.space_factor == 0,
            f"the autoencoder needs a height and width that are multiples of {self.space_factor}",
        )
        time, _ = self._tiles(encoding=True)
        require(
            not config.tiled or frames <= time.before or frames % time.step != self.time_factor,
            f"with tiling, the last tile of {frames} frames would decode as a single image; use more frames or fewer",
        )
        self.grid = height // self.space_factor, width // self.space_factor
        self.encoder, self.decoder = _Encoder(config), _Decoder(config)

    def encode(self, pixels: Tensor) -> Tensor:
        return self._run(self.encoder, pixels, encoding=True) / self.config.scaling_factor

    def decode(self, latents: Tensor) -> Tensor:
        return self._run(self.decoder, latents * self.config.scaling_factor, encoding=False)

    def _run(self, network: Process, x: Tensor, *, encoding: bool) -> Tensor:
        x = x.to(next(self.parameters()).dtype)
        return (tiled(network, x, *self._tiles(encoding=encoding)) if self.config.tiled else network(x)).float()

    def _tiles(self, *, encoding: bool) -> tuple[Tile, Tile]:
        """In time, and in space."""

        def tile(pixels: int, factor: int) -> Tile:
            lengths = (pixels, pixels // factor) if encoding else (pixels // factor, pixels)
            return Tile(*lengths, config.tile_overlap_factor)

        config = self.config
        return tile(config.temporal_tile_size, self.time_factor), tile(config.spatial_tile_size, self.space_factor)


class _Encoder(nn.Module):
    def __init__(self, config: DCAEConfig) -> None:
        super().__init__()
        widths, self.channels = config.widths, config.latent_channels
        self.project_in = named(conv=conv(3, widths[0]))
        self.stages = nn.Sequential()
        for stage, depth in enumerate(config.encoder_depths):
            blocks = _blocks(config, stage, depth)
            if stage + 1 < len(widths):
                blocks.append(layers.Downsample(widths[stage], widths[stage + 1], config.temporal_resample[stage]))
            self.stages.append(_op_list(*blocks))
        self.project_out = named(main=_op_list(named(conv=conv(widths[-1], self.channels))))

    def forward(self, pixels: Tensor) -> Tensor:
        x = self.stages(self.project_in(pixels))
        latents: Tensor = self.project_out(x) + layers.average_channels(x, self.channels)
        return latents


class _Decoder(nn.Module):
    def __init__(self, config: DCAEConfig) -> None:
        super().__init__()
        widths, self.width = config.widths, config.widths[-1]
        self.project_in = named(main=named(conv=conv(config.latent_channels, self.width)))
        self.stages = nn.ModuleList()
        for stage, depth in enumerate(config.decoder_depths):
            blocks = _blocks(config, stage, depth)
            if stage + 1 < len(widths):
                blocks.insert(0, layers.Upsample(widths[stage + 1], widths[stage], config.temporal_resample[stage]))
            self.stages.append(_op_list(*blocks))
        self.project_out = _op_list(layers.ChannelNorm(widths[0]), nn.ReLU(), named(conv=conv(widths[0], 3)))

    def forward(self, latents: Tensor) -> Tensor:
        x = self.project_in(latents) + layers.repeat_channels(latents, self.width)
        for stage in self.stages[::-1]:
            x = stage(x)
        pixels: Tensor = self.project_out(x)
        return pixels


def _blocks(config: DCAEConfig, stage: int, depth: int) -> list[nn.Module]:
    width = config.widths[stage]
    if config.block_types[stage] == "res":
        return [layers.res_block(width) for _ in range(depth)]
    return [layers.attention_block(width, config.attention_head_dim) for _ in range(depth)]


def _op_list(*modules: nn.Module) -> nn.Module:
    return named(op_list=nn.Sequential(*modules))
