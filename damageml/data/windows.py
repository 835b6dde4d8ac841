"""Training windows that need not fit in memory, and the folds that validate on them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from structsim.arrays import Array

CHUNK = 1 << 18  # values handled at a time
TRAINING_ONLY = -1  # in place of a fold


@dataclass(frozen=True, eq=False)
class Windows:
    fetch: Callable[[Array], Array]  # from rising places to (example, channel, time)
    places: Array
    y: Array
    groups: Array | None
    runs: Array | None  # the recording that each comes from, where that is known
    width: int
    length: int

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, rows: Array | slice) -> Self:
        groups, runs = (None if values is None else values[rows] for values in (self.groups, self.runs))
        return replace(self, places=self.places[rows], y=self.y[rows], groups=groups, runs=runs)

    def channels(self, chosen: Sequence[int]) -> Self:
        return replace(self, fetch=lambda places: self.fetch(places)[:, chosen], width=len(chosen))

    def read(self) -> Array:
        return self.fetch(self.places)

    def chunks(self) -> Iterator[tuple[slice, Array]]:
        step = max(CHUNK // (self.width * self.length), 1)
        for rows in (slice(first, first + step) for first in range(0, len(self), step)):
            yield rows, self.fetch(self.places[rows])

    def units(self, labels: Array, *, finest: bool = False) -> Array:
        """A number for each group, or for each run if `finest`. Without them, blocks of neighbours stand in."""
        known = self.runs if finest and self.runs is not None else self.groups
        return blocks(labels, 10) if known is None else np.unique(known, return_inverse=True)[1]

    def sample(self, labels: Array, most: int) -> Array:
        """The rows of at most about `most` windows, in whole runs, with an even share for each label."""
        kinds, counts = np.unique(labels, return_counts=True)
        share = max(most // max(len(kinds), 1), 4)
        if (counts <= share).all():
            return np.arange(len(self))
        runs = np.arange(len(self)) // 16 if self.runs is None else self.runs
        rank = np.random.default_rng(0).permutation(runs.max() + 1)[runs]
        own = (np.flatnonzero(labels == label) for label in kinds)
        return np.sort(np.concatenate([rows[np.argsort(rank[rows], kind="stable")[:share]] for rows in own]))


def blocks(labels: Array, count: int) -> Array:
    """Each label's examples, cut into `count` contiguous blocks. Every block has its own number."""
    numbers = np.empty(len(labels), int)
    for place, label in enumerate(np.unique(labels)):
        rows = np.flatnonzero(labels == label)
        numbers[rows] = place * count + np.arange(len(rows)) * min(count, len(rows)) // len(rows)
    return numbers


def folds(labels: Array, groups: Array | None, count: int, seed: int = 0) -> Array:
    """A fold for each example. No group is divided, but for a class that lies in one, and no fold takes a whole class.

    Without groups, the folds are contiguous blocks within each class.
    """
    contiguous = blocks(labels, count) % count
    if groups is None:
        numbers = contiguous
    else:
        _, first, group = np.unique(groups, return_index=True, return_inverse=True)
        order = np.lexsort((np.random.default_rng(seed).random(len(first)), labels[first]))
        numbers = (np.argsort(order) % count)[group]
    for rows in (labels == label for label in np.unique(labels)):
        if len(np.unique(numbers[rows])) == 1:
            numbers[rows] = contiguous[rows] if rows.sum() > 1 else TRAINING_ONLY
    return numbers


def standardised(windows: Array, dtype: type = np.float64) -> Array:
    """(example, time, channel), without the channels' means, and with a mean square of 1 over all channels."""
    scaled = np.array(windows.transpose(0, 2, 1), np.float64, order="C")
    scaled -= windows.mean(axis=2, dtype=np.float64)[:, None]
    rms = np.sqrt(np.einsum("etc,etc->e", scaled, scaled) / scaled[0].size)
    scaled /= np.where(rms > 0, rms, 1.0)[:, None, None]
    return scaled.astype(dtype, copy=False)
