"""Shuffled batches of windows, from memory or from disk."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from damageml.data.windows import Windows, standardised
from structsim.arrays import Array

BUFFER = 1 << 26  # values held at a time: 256 MB
_STRETCH = 1 << 18  # values that are read together: longer stretches read faster, and shorter ones mix better


def prepared(windows: Array) -> Tensor:
    """Each window without its channels' means, and at unit RMS. For one channel that is the papers' normalisation."""
    return torch.from_numpy(np.ascontiguousarray(standardised(windows, np.float32).transpose(0, 2, 1)))


class Batches:
    """What does not fit the buffer is read afresh each epoch, in shuffled stretches that are then mixed."""

    def __init__(self, windows: Windows, size: int, *, augment: bool) -> None:
        self._windows = windows
        self._size = size
        self._augment = augment
        self._stretch = max(_STRETCH // windows.values_each, 1)  # windows
        self._fillings = math.ceil(len(windows) * windows.values_each / BUFFER)  # of the buffer, in an epoch
        target = np.unique(windows.y, axis=0, return_inverse=True)[1].ravel()  # a class, or a row of values
        self._run_and_target = windows.units(target, finest=True) * (target.max() + 1) + target
        self._held = self._read(np.arange(len(windows))) if self._fillings == 1 else None

    def _read(self, rows: Array) -> Tensor:
        held = torch.empty(len(rows), self._windows.width, self._windows.length)
        for part, chunk in self._windows[rows].chunks():
            held[part] = prepared(chunk)
        return held

    def epoch(self, rng: np.random.Generator) -> Iterator[tuple[Tensor, Tensor]]:
        """Every window once, in batches with their labels."""
        stretch = np.arange(len(self._windows)) // self._stretch
        filling = (rng.permutation(stretch[-1] + 1) % self._fillings)[stretch]
        for number in np.unique(filling):
            yield from self._batches(np.flatnonzero(filling == number), rng)

    def _batches(self, rows: Array, rng: np.random.Generator) -> Iterator[tuple[Tensor, Tensor]]:
        held = self._read(rows) if self._held is None else self._held
        labels = torch.from_numpy(self._windows.y[rows])
        partners = _partners(self._run_and_target[rows], rng)
        count = max(round(len(rows) / self._size), 1)
        for batch in np.array_split(rng.permutation(len(rows)), count):
            x = held[batch]
            if self._augment:
                x = _mixed(x, held[partners[batch]], partners[batch] != batch, rng)
            yield x, labels[batch]


def _partners(units: Array, rng: np.random.Generator) -> Array:
    """For each window, one of the same run and target."""
    partners = np.empty(len(units), int)
    partners[np.argsort(units, kind="stable")] = np.lexsort((rng.random(len(units)), units))
    return partners


def _mixed(x: Tensor, other: Tensor, distinct: Array, rng: np.random.Generator) -> Tensor:
    """A linear structure's response to the sum of two loads is the sum of its responses, so a blend is a new window."""
    any_angle = rng.uniform(0, 2 * np.pi, len(x))
    sign_only = np.pi * rng.integers(0, 2, len(x))  # for a window that is its own partner
    angles = np.where(distinct, any_angle, sign_only)
    turn = torch.from_numpy(angles).float()[:, None, None]
    blend = turn.cos() * x + turn.sin() * other
    return blend / blend.square().mean(dim=(1, 2), keepdim=True).sqrt().clamp(min=1e-12)
