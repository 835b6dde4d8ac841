"""The Conformer block, with relative position attention (equations 13 to 19 of the Conformer paper)."""

import math

import torch
from torch import Tensor, nn

_LONGEST_WAVE = 1e4  # positions a radian, as in the Transformer


def sinusoids(positions: Tensor, width: int) -> Tensor:
    """(position, width): sines and cosines of the positions, at geometrically spaced frequencies."""
    frequencies = torch.exp(torch.arange(0, width, 2, device=positions.device) * (-math.log(_LONGEST_WAVE) / width))
    angles = positions[:, None] * frequencies
    return torch.stack([angles.sin(), angles.cos()], dim=2).flatten(1)


class RelativeAttention(nn.Module):
    """A_ij = (Q_i + u) . K_j + (Q_i + v) . W_R R_(i - j), over the root of a head's width."""

    def __init__(self, width: int, heads: int, dropout: float) -> None:
        super().__init__()
        self.heads = heads
        self.dropout = nn.Dropout(dropout)
        self.project = nn.Linear(width, 3 * width, bias=False)
        self.out = nn.Linear(width, width)
        self.position = nn.Linear(width, width, bias=False)
        self.u = nn.Parameter(torch.zeros(heads, 1, width // heads))
        self.v = nn.Parameter(torch.zeros(heads, 1, width // heads))

    def forward(self, x: Tensor) -> Tensor:
        batch, length, width = x.shape
        q, k, values = self.project(x).view(batch, length, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        distances = torch.arange(length - 1, -length - 1, -1, device=x.device, dtype=torch.float32)
        r = self.position(sinusoids(distances, width).to(x.dtype)).view(2 * length, self.heads, -1).permute(1, 2, 0)
        # Row i needs the distances i - j. They lie in a band, which a change of row length straightens.
        band = ((q + self.v) @ r).flatten(2)[..., length - 1 : length - 1 + length * (2 * length - 1)]
        scores = (q + self.u) @ k.mT + band.view(batch, self.heads, length, -1)[..., :length]
        weights = self.dropout((scores / math.sqrt(q.shape[-1])).softmax(dim=-1))
        return self.out((weights @ values).transpose(1, 2).reshape(x.shape))  # type: ignore[no-any-return, unused-ignore]


class ConvolutionModule(nn.Module):
    """A gate, a convolution of each feature along time, and a linear layer."""

    def __init__(self, width: int, kernel: int, dropout: float) -> None:
        super().__init__()
        self.gate = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GLU())
        # As a 2D convolution, it takes (batch, time, width) as channels-last without a copy.
        self.along = nn.Conv2d(width, width, (1, kernel), padding=(0, kernel // 2), groups=width, bias=False)
        self.norm = nn.BatchNorm2d(width)
        self.out = nn.Sequential(nn.SiLU(), nn.Linear(width, width), nn.Dropout(dropout))

    def forward(self, x: Tensor) -> Tensor:
        mixed = self.norm(self.along(self.gate(x)[:, None].permute(0, 3, 1, 2)))
        return self.out(mixed.permute(0, 2, 3, 1)[:, 0])


def _feed_forward(width: int, expansion: int, dropout: float) -> nn.Module:
    return nn.Sequential(
        nn.LayerNorm(width),
        nn.Linear(width, expansion * width),
        nn.SiLU(),
        nn.Dropout(dropout),
        nn.Linear(expansion * width, width),
    )


class ConformerBlock(nn.Module):
    """Attention and a convolution, between two half steps of a feed-forward network."""

    def __init__(
        self, width: int, heads: int, expansion: int, kernel: int, dropout: float = 0.0, attention_dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.before = _feed_forward(width, expansion, dropout)
        self.after = _feed_forward(width, expansion, dropout)
        self.attention = nn.Sequential(nn.LayerNorm(width), RelativeAttention(width, heads, attention_dropout))
        self.convolution = ConvolutionModule(width, kernel, dropout)
        self.norm = nn.LayerNorm(width)

    def forward(self, x: Tensor) -> Tensor:
        x = x.add(self.before(x), alpha=0.5)
        x = x + self.attention(x)
        x = x + self.convolution(x)
        return self.norm(x.add(self.after(x), alpha=0.5))
