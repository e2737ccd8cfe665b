"""The layers of the video DC-AE, on tensors (B, C, T, H, W). Attribute names are the keys of its checkpoint."""

from collections import OrderedDict

import torch
from torch import Tensor, nn
from torch.nn import functional as F


def named(**layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(layers))


def conv(inputs: int, outputs: int, kernel: int = 3, *, groups: int = 1, bias: bool = True) -> nn.Conv3d:
    """Padded with zeros on both sides, in time too: the autoencoder is not causal."""
    return nn.Conv3d(inputs, outputs, kernel, padding=kernel // 2, groups=groups, bias=bias)


def average_channels(x: Tensor, channels: int) -> Tensor:
    return torch.unflatten(x, 1, (channels, -1)).mean(2)


def repeat_channels(x: Tensor, channels: int) -> Tensor:
    return x.repeat_interleave(channels // x.shape[1], dim=1)


class ChannelNorm(nn.Module):
    """RMS normalisation over channels, with a bias."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.ones(width)), nn.Parameter(torch.zeros(width))

    def forward(self, x: Tensor) -> Tensor:
        unit = (x * torch.rsqrt(x.float().square().mean(1, keepdim=True) + 1e-5)).to(x.dtype)
        return unit * self.weight.view(-1, 1, 1, 1) + self.bias.view(-1, 1, 1, 1)


def _normed(inputs: int, outputs: int, kernel: int) -> nn.Module:
    return named(conv=conv(inputs, outputs, kernel, bias=False), norm=ChannelNorm(outputs))


class Residual(nn.Module):
    def __init__(self, main: nn.Module) -> None:
        super().__init__()
        self.main = main

    def forward(self, x: Tensor) -> Tensor:
        update: Tensor = self.main(x)
        return x + update


class LinearAttention(nn.Module):
    """ReLU attention over the whole clip. Half the heads see each position alone, and half its 5x5x5 surroundings."""

    def __init__(self, width: int, head_width: int) -> None:
        super().__init__()
        self.head_width, packed = head_width, 3 * width
        self.qkv = named(conv=conv(width, packed, 1, bias=False))
        spread = conv(packed, packed, 5, groups=packed, bias=False)
        mix = conv(packed, packed, 1, groups=packed // head_width, bias=False)
        self.aggreg = nn.Sequential(nn.Sequential(spread, mix))
        self.proj = _normed(2 * width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        packed = self.qkv(x)
        heads = torch.cat([packed, self.aggreg(packed)], dim=1).flatten(2).float()
        query, key, value = heads.unflatten(1, (-1, 3, self.head_width)).unbind(2)
        query, key = query.relu(), key.relu()
        attended = (value @ key.mT @ query) / (key.sum(-1)[:, :, None] @ query + 1e-15)
        output: Tensor = self.proj(attended.reshape(len(x), -1, *x.shape[2:]).to(x.dtype))
        return output


class _Gate(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        value, gate = x.chunk(2, dim=1)
        return value * F.silu(gate)


def res_block(width: int) -> nn.Module:
    return Residual(named(conv1=named(conv=conv(width, width), act=nn.SiLU()), conv2=_normed(width, width, 3)))


def attention_block(width: int, head_width: int) -> nn.Module:
    local = named(
        inverted_conv=named(conv=conv(width, 8 * width, 1), act=nn.SiLU()),
        depth_conv=named(conv=conv(8 * width, 8 * width, groups=8 * width), gate=_Gate()),
        point_conv=_normed(4 * width, width, 1),
    )
    return named(context_module=Residual(LinearAttention(width, head_width)), local_module=Residual(local))


class Downsample(nn.Module):
    """Halves rows and columns, and if `temporal` the frames of anything longer than an image."""

    def __init__(self, inputs: int, outputs: int, temporal: bool) -> None:
        super().__init__()
        self.temporal, self.main = temporal, nn.ModuleDict({"conv": conv(inputs, outputs)})

    def forward(self, x: Tensor) -> Tensor:
        r = 2 if self.temporal and x.shape[2] > 1 else 1
        weight, bias = self.main["conv"].parameters()
        cells = x.unflatten(4, (-1, 2)).unflatten(3, (-1, 2)).unflatten(2, (-1, r))
        folded = cells.permute(0, 1, 3, 5, 7, 2, 4, 6).flatten(1, 4)
        return F.conv3d(x, weight, bias, stride=(r, 2, 2), padding=1) + average_channels(folded, len(bias))


class Upsample(nn.Module):
    """The reverse of `Downsample`."""

    def __init__(self, inputs: int, outputs: int, temporal: bool) -> None:
        super().__init__()
        self.temporal, self.outputs, self.main = temporal, outputs, named(conv=named(conv=conv(inputs, outputs)))

    def forward(self, x: Tensor) -> Tensor:
        r = 2 if self.temporal and x.shape[2] > 1 else 1
        larger: Tensor = self.main(x.repeat_interleave(r, 2).repeat_interleave(2, 3).repeat_interleave(2, 4))
        cells = torch.unflatten(repeat_channels(x, 4 * r * self.outputs), 1, (-1, r, 2, 2))
        return larger + cells.permute(0, 1, 5, 2, 6, 3, 7, 4).reshape_as(larger)
