"""The papers' networks. Each takes (batch, channel, time) of any length, and gives a score for each class."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from damageml.papers.networks.conformer import Block, sinusoids

_TOKENS = 32  # that the sequence models see by default, for windows up to 16 times as long
_BANDS = 256


class Shape(NamedTuple):
    channels: int
    window: int
    classes: int
    paper: bool  # the paper's sizes, rather than those for a CPU

    @property
    def stride(self) -> int:
        """Samples a token."""
        return 1 if self.paper else max(min(self.window // _TOKENS, 16), self.window // (8 * _TOKENS), 1)


class _Mean(nn.Module):
    def __init__(self, axis: int) -> None:
        super().__init__()
        self.axis = axis

    def forward(self, x: Tensor) -> Tensor:
        return x.mean(dim=self.axis)


class _Swap(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.mT.contiguous()


class _Positions(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x + sinusoids(torch.arange(x.shape[1], device=x.device, dtype=x.dtype), x.shape[2])


class _Recurrent(nn.LSTM):
    def forward(self, x: Tensor) -> Tensor:  # type: ignore[override, unused-ignore]
        return super().forward(x)[0]


class _Heads(nn.ModuleList):
    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([head(x) for head in self], dim=1)


def _convolution(before: int, after: int, kernel: int, stride: int = 1) -> nn.Module:
    layer = nn.Conv1d(before, after, kernel, stride, padding=kernel // 2, bias=False)
    return nn.Sequential(layer, nn.BatchNorm1d(after), nn.ReLU())


def _tokens(shape: Shape, width: int) -> nn.Module:
    """To (batch, token, width). The papers take a token a sample; a strided convolution makes far fewer."""
    kernel = 1 if shape.paper else 8 * shape.stride + 1
    return nn.Sequential(nn.Conv1d(shape.channels, width, kernel, shape.stride, padding=kernel // 2), _Swap())


def _two_convolutions(channels: int, width: int, kernel: int) -> nn.Module:
    return nn.Sequential(
        _convolution(channels, width, kernel), nn.MaxPool1d(2), _convolution(width, 2 * width, kernel), _Mean(2)
    )


def cnn(shape: Shape) -> nn.Module:
    return nn.Sequential(_two_convolutions(shape.channels, 32, 5), nn.Linear(64, shape.classes))


def multihead_cnn(shape: Shape) -> nn.Module:
    width = 32 if shape.paper else 12
    heads = _Heads(_two_convolutions(shape.channels, width, kernel) for kernel in (5, 11, 21))
    return nn.Sequential(heads, nn.Linear(6 * width, shape.classes))


def lstm(shape: Shape) -> nn.Module:
    width, inputs = (128, shape.channels) if shape.paper else (32, 32)
    memory = _Recurrent(inputs, width, 2, batch_first=True, bidirectional=True)
    return nn.Sequential(
        _Swap() if shape.paper else _tokens(shape, inputs), memory, _Mean(1), nn.Linear(2 * width, shape.classes)
    )


def cnn_lstm(shape: Shape) -> nn.Module:
    width, filters = (256, 64) if shape.paper else (48, 32)
    front = _convolution(shape.channels, filters, max(15, 2 * shape.stride + 1), shape.stride)
    return nn.Sequential(
        front, _Swap(), _Recurrent(filters, width, 2, batch_first=True), _Mean(1), nn.Linear(width, shape.classes)
    )


def transformer(shape: Shape) -> nn.Module:
    width, heads, depth, dropout = (512, 8, 4, 0.1) if shape.paper else (32, 2, 2, 0.0)
    layers = (
        nn.TransformerEncoderLayer(width, heads, 4 * width, dropout, batch_first=True, norm_first=True)
        for _ in range(depth)
    )
    return nn.Sequential(
        _tokens(shape, width), _Positions(), *layers, nn.LayerNorm(width), _Mean(1), nn.Linear(width, shape.classes)
    )


def conformer(shape: Shape) -> nn.Module:
    width, depth, sizes = (64, 4, (4, 15, 0.1, 0.4)) if shape.paper else (32, 2, (2, 7, 0.0, 0.0))
    blocks = (Block(width, 2, *sizes) for _ in range(depth))
    return nn.Sequential(_tokens(shape, width), *blocks, _Mean(1), nn.Linear(width, shape.classes))


class _Spectrum(nn.Module):
    """The log of the power in bands that widen with frequency, less its mean.

    It comes twice: untapered, which counts the window's ends in full, and with three sine tapers, which leak less.
    """

    edges: Tensor
    tapers: Tensor

    def __init__(self, window: int) -> None:
        super().__init__()
        top = max(int(0.42 * window), 3)  # past it, an anti-alias filter has cut in
        edges = np.unique((np.geomspace(1, 16, min(_BANDS, top) + 1) - 1) / 15 * (top - 1) // 1).astype(int) + 1
        self.register_buffer("edges", torch.from_numpy(edges), persistent=False)
        sines = torch.sin(torch.pi * torch.arange(1, 4)[:, None] * torch.arange(1, window + 1) / (window + 1))
        self.register_buffer("tapers", torch.cat([torch.ones(1, window), sines]), persistent=False)
        self.bands = len(edges) - 1

    def forward(self, x: Tensor) -> Tensor:
        waves = torch.fft.rfft(x * self.tapers)[..., : int(self.edges[-1])]
        each = waves.real.square() + waves.imag.square()
        power = torch.stack([each[:, 0], each[:, 1:].sum(dim=1)], dim=1)
        above = (
            nn.functional.pad(power, (0, 1)).flip(-1).cumsum(dim=-1).flip(-1)
        )  # from the weak end, to keep its digits
        logs = ((above[..., self.edges[:-1]] - above[..., self.edges[1:]]).clamp(min=1e-6) / self.edges.diff()).log()
        return (logs - logs.mean(dim=-1, keepdim=True)).flatten(1)


FEATURES = 16


def channel_cnn(shape: Shape) -> nn.Sequential:
    """The stacking paper's CNN for one channel. All but its last layer give the FEATURES."""
    if shape.paper:
        layers = [_convolution(1, 16, 63, 2), *(_convolution(a, b, 15, 2) for a, b in ((16, 32), (32, 64), (64, 64)))]
        body, size = nn.Sequential(*layers, _Mean(2)), 64
    else:
        spectrum = _Spectrum(shape.window)
        layers = [
            nn.BatchNorm1d(2 * spectrum.bands),
            nn.Unflatten(1, (2, -1)),
            nn.Conv1d(2, 8, 5, 2, padding=2),
            nn.GELU(),
        ]
        body, size = nn.Sequential(spectrum, *layers, nn.Flatten(), nn.Dropout(0.3)), 8 * -(-spectrum.bands // 2)
    return nn.Sequential(body, nn.Linear(size, FEATURES), nn.BatchNorm1d(FEATURES), nn.Linear(FEATURES, shape.classes))


ARCHITECTURES: dict[str, Callable[[Shape], nn.Module]] = {
    "cnn": cnn,
    "lstm": lstm,
    "multihead-cnn": multihead_cnn,
    "cnn-lstm": cnn_lstm,
    "transformer": transformer,
    "conformer": conformer,
}
