"""Shuffled batches of windows, from memory or from disk."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from damageml.data.windows import Windows, standardised
from structsim.arrays import Array

BUFFER = 1 << 26  # values held at a time: 256 MB
_STRETCH = 1 << 18  # values that are read together


def prepared(windows: Array) -> Tensor:
    """Each window without its channels' means, and at unit RMS. For one channel that is the papers' normalisation."""
    return torch.from_numpy(np.ascontiguousarray(standardised(windows, np.float32).transpose(0, 2, 1)))


class Batches:
    """What does not fit the buffer is read afresh each epoch, in shuffled stretches that are then mixed."""

    def __init__(self, windows: Windows, size: int, *, augment: bool) -> None:
        self._windows, self._size, self._augment = windows, size, augment
        values = windows.width * windows.length
        self._stretch, self._loads = max(_STRETCH // values, 1), -(-len(windows) * values // BUFFER)
        self._units = windows.units(windows.y, finest=True) * (windows.y.max() + 1) + windows.y
        self._held = self._read(np.arange(len(windows))) if self._loads == 1 else None

    def _read(self, rows: Array) -> Tensor:
        held = torch.empty(len(rows), self._windows.width, self._windows.length)
        for part, chunk in self._windows[rows].chunks():
            held[part] = prepared(chunk)
        return held

    def epoch(self, rng: np.random.Generator) -> Iterator[tuple[Tensor, Tensor]]:
        stretch = np.arange(len(self._windows)) // self._stretch
        load = (rng.permutation(stretch[-1] + 1) % self._loads)[stretch]
        for rows in (np.flatnonzero(load == number) for number in np.unique(load)):
            held = self._read(rows) if self._held is None else self._held
            labels, partners = torch.from_numpy(self._windows.y[rows]), _partners(self._units[rows], rng)
            for batch in np.array_split(rng.permutation(len(rows)), max(round(len(rows) / self._size), 1)):
                x = held[batch]
                yield (
                    _mixed(x, held[partners[batch]], partners[batch] != batch, rng) if self._augment else x,
                    labels[batch],
                )


def _partners(units: Array, rng: np.random.Generator) -> Array:
    """For each window, one of the same run and class."""
    partners = np.empty(len(units), int)
    partners[np.argsort(units, kind="stable")] = np.lexsort((rng.random(len(units)), units))
    return partners


def _mixed(x: Tensor, other: Tensor, distinct: Array, rng: np.random.Generator) -> Tensor:
    """A linear structure's response to the sum of two loads is the sum of its responses, so a blend is a new window."""
    angles = np.where(distinct, rng.uniform(0, 2 * np.pi, len(x)), np.pi * rng.integers(0, 2, len(x)))
    turn = torch.from_numpy(angles).float()[:, None, None]
    blend = turn.cos() * x + turn.sin() * other
    return blend / blend.square().mean(dim=(1, 2), keepdim=True).sqrt().clamp(min=1e-12)
