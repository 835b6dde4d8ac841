"""The papers' networks. Each takes (batch, channel, time) of any length, and gives a score for each class."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from damageml.papers.networks.conformer import ConformerBlock, sinusoids

# By default, the sequence models see a fixed number of tokens, since their time grows with it. A longer window has a
# longer stride, up to a limit past which detail would be lost, and only then more tokens.
_TOKENS = 32
_USUAL_STRIDE = 16
_MOST_TOKENS = 256

FEATURES = 16  # that the stacking paper's CNN hands to its learners
_BANDS = 256  # of its spectrum, at most
_BAND_GROWTH = 16  # the widest band over the narrowest
_TOP_FREQUENCY = 0.42  # cycles a sample; past it, an anti-alias filter has cut in
_SINE_TAPERS = 3


class Shape(NamedTuple):
    """What decides a network's sizes."""

    channels: int
    window: int
    outputs: int  # classes, or values
    paper: bool  # the paper's sizes, rather than those for a CPU

    @property
    def stride(self) -> int:
        """Samples a token."""
        if self.paper:
            return 1
        return max(min(self.window // _TOKENS, _USUAL_STRIDE), self.window // _MOST_TOKENS, 1)


class _Mean(nn.Module):
    """The mean along one axis."""

    def __init__(self, axis: int) -> None:
        super().__init__()
        self.axis = axis

    def forward(self, x: Tensor) -> Tensor:
        return x.mean(dim=self.axis)


class _Swap(nn.Module):
    """From (batch, channel, time) to (batch, time, channel)."""

    def forward(self, x: Tensor) -> Tensor:
        return x.mT.contiguous()


class _Positions(nn.Module):
    """Adds each token's position to it."""

    def forward(self, x: Tensor) -> Tensor:
        return x + sinusoids(torch.arange(x.shape[1], device=x.device, dtype=x.dtype), x.shape[2])


class _Recurrent(nn.LSTM):
    """An LSTM that gives its outputs alone, and so fits in a Sequential."""

    def forward(self, x: Tensor) -> Tensor:  # type: ignore[override, unused-ignore]
        return super().forward(x)[0]


class _Heads(nn.ModuleList):
    """Branches that read the same input, with their features side by side."""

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
    return nn.Sequential(_two_convolutions(shape.channels, 32, 5), nn.Linear(64, shape.outputs))


def multihead_cnn(shape: Shape) -> nn.Module:
    width = 32 if shape.paper else 12
    heads = _Heads(_two_convolutions(shape.channels, width, kernel) for kernel in (5, 11, 21))
    return nn.Sequential(heads, nn.Linear(6 * width, shape.outputs))


def lstm(shape: Shape) -> nn.Module:
    width = 128 if shape.paper else 32
    inputs = shape.channels if shape.paper else 32
    memory = _Recurrent(inputs, width, num_layers=2, batch_first=True, bidirectional=True)
    front = _Swap() if shape.paper else _tokens(shape, inputs)
    return nn.Sequential(front, memory, _Mean(1), nn.Linear(2 * width, shape.outputs))


def cnn_lstm(shape: Shape) -> nn.Module:
    width = 256 if shape.paper else 48
    filters = 64 if shape.paper else 32
    front = _convolution(shape.channels, filters, max(15, 2 * shape.stride + 1), shape.stride)
    memory = _Recurrent(filters, width, num_layers=2, batch_first=True)
    return nn.Sequential(front, _Swap(), memory, _Mean(1), nn.Linear(width, shape.outputs))


def transformer(shape: Shape) -> nn.Module:
    width = 512 if shape.paper else 32
    heads = 8 if shape.paper else 2
    depth = 4 if shape.paper else 2
    dropout = 0.1 if shape.paper else 0.0
    front = _tokens(shape, width)
    layers = [
        nn.TransformerEncoderLayer(width, heads, 4 * width, dropout, batch_first=True, norm_first=True)
        for _ in range(depth)
    ]
    return nn.Sequential(front, _Positions(), *layers, nn.LayerNorm(width), _Mean(1), nn.Linear(width, shape.outputs))


def conformer(shape: Shape) -> nn.Module:
    width = 64 if shape.paper else 32
    front = _tokens(shape, width)
    if shape.paper:
        blocks = [
            ConformerBlock(width, heads=2, expansion=4, kernel=15, dropout=0.1, attention_dropout=0.4) for _ in range(4)
        ]
    else:
        blocks = [ConformerBlock(width, heads=2, expansion=2, kernel=7) for _ in range(2)]
    return nn.Sequential(front, *blocks, _Mean(1), nn.Linear(width, shape.outputs))


class _Spectrum(nn.Module):
    """The log of the power in bands that widen with frequency, less its mean.

    It comes twice: untapered, which counts the window's ends in full, and with three sine tapers, which leak less.
    """

    edges: Tensor
    tapers: Tensor

    def __init__(self, window: int) -> None:
        super().__init__()
        top = max(int(_TOP_FREQUENCY * window), 3)
        shares = (np.geomspace(1, _BAND_GROWTH, min(_BANDS, top) + 1) - 1) / (_BAND_GROWTH - 1)
        edges = np.unique(np.floor(shares * (top - 1))).astype(int) + 1
        self.register_buffer("edges", torch.from_numpy(edges), persistent=False)
        half_waves = torch.arange(1, _SINE_TAPERS + 1)[:, None]
        sines = torch.sin(torch.pi * half_waves * torch.arange(1, window + 1) / (window + 1))
        self.register_buffer("tapers", torch.cat([torch.ones(1, window), sines]), persistent=False)
        self.bands = len(edges) - 1

    def forward(self, x: Tensor) -> Tensor:
        waves = torch.fft.rfft(x * self.tapers)[..., : int(self.edges[-1])]
        by_taper = waves.real.square() + waves.imag.square()
        power = torch.stack([by_taper[:, 0], by_taper[:, 1:].sum(dim=1)], dim=1)
        # The power above each line is summed from the weak end, to keep its digits.
        above = nn.functional.pad(power, (0, 1)).flip(-1).cumsum(dim=-1).flip(-1)
        in_bands = (above[..., self.edges[:-1]] - above[..., self.edges[1:]]).clamp(min=1e-6)
        logs = (in_bands / self.edges.diff()).log()
        return (logs - logs.mean(dim=-1, keepdim=True)).flatten(1)


def channel_cnn(shape: Shape) -> nn.Sequential:
    """The stacking paper's CNN for one channel. All but its last layer give the FEATURES."""
    body, size = _waveform_body() if shape.paper else _spectrum_body(shape.window)
    return nn.Sequential(body, nn.Linear(size, FEATURES), nn.BatchNorm1d(FEATURES), nn.Linear(FEATURES, shape.outputs))


def _waveform_body() -> tuple[nn.Module, int]:
    """The layers, and the size of their output."""
    body = nn.Sequential(
        _convolution(1, 16, kernel=63, stride=2),
        _convolution(16, 32, kernel=15, stride=2),
        _convolution(32, 64, kernel=15, stride=2),
        _convolution(64, 64, kernel=15, stride=2),
        _Mean(2),
    )
    return body, 64


def _spectrum_body(window: int) -> tuple[nn.Module, int]:
    """The layers, and the size of their output."""
    spectrum = _Spectrum(window)
    filters = 8
    body = nn.Sequential(
        spectrum,
        nn.BatchNorm1d(2 * spectrum.bands),
        nn.Unflatten(1, (2, -1)),
        nn.Conv1d(2, filters, kernel_size=5, stride=2, padding=2),
        nn.GELU(),
        nn.Flatten(),
        nn.Dropout(0.3),
    )
    return body, filters * math.ceil(spectrum.bands / 2)


ARCHITECTURES: dict[str, Callable[[Shape], nn.Module]] = {
    "cnn": cnn,
    "lstm": lstm,
    "multihead-cnn": multihead_cnn,
    "cnn-lstm": cnn_lstm,
    "transformer": transformer,
    "conformer": conformer,
}
