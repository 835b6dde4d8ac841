"""Windows of signals, shaped (example, channel, time), that need not fit in memory."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from damageml.data.folds import blocks
from structsim.arrays import Array
from structsim.errors import InputError

WINDOW = 128  # samples, as in the Conformer paper
SHORTEST = 8  # samples
MODE_SHAPES = "mode_shapes"  # a dataset's true ones, by run, channel and mode
_CHUNK = 1 << 18  # values handled at a time: enough to hide Python's overhead, and few enough to stay in the cache
_STAND_IN_GROUPS = 10  # blocks of each label, where the groups are not known
_STAND_IN_RUN = 16  # neighbouring windows that are sampled together, where the runs are not known
_FITTED_CHANNELS = 1600  # windows times channels, which keeps a whole training near a minute or two
_FITTED_WINDOWS = (100, 400)
_LEAST_SAMPLE = 4  # windows of each label, so that each of four folds has one


@dataclass(frozen=True, eq=False)
class Windows:
    """A selection of windows with their targets. Indexing selects further, and only `read` and `chunks` fetch."""

    fetch: Callable[[Array], Array]  # from rising places to (example, channel, time)
    places: Array
    y: Array
    groups: Array | None
    runs: Array | None  # the recording that each comes from, where that is known
    width: int  # channels
    length: int  # samples
    look_up: Callable[[str, Array], Array | None] | None = None  # from a name and places to what `stored` gives

    @classmethod
    def of_array(cls, X: Array, y: Array, groups: Array | None = None, runs: Array | None = None) -> Self:
        count, width, length = X.shape
        return cls(X.__getitem__, np.arange(count), y, groups, runs, width, length)

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, rows: Array | slice) -> Self:
        groups = None if self.groups is None else self.groups[rows]
        runs = None if self.runs is None else self.runs[rows]
        return replace(self, places=self.places[rows], y=self.y[rows], groups=groups, runs=runs)

    @property
    def values_each(self) -> int:
        return self.width * self.length

    def channels(self, chosen: Sequence[int]) -> Self:
        def look_up(name: str, places: Array) -> Array | None:
            values = self.look_up(name, places) if self.look_up else None
            return values[:, chosen] if values is not None and name == MODE_SHAPES else values

        return replace(self, fetch=lambda places: self.fetch(places)[:, chosen], width=len(chosen), look_up=look_up)

    def stored(self, name: str) -> Array | None:
        """For each window, what its dataset stores for its run, or None. `MODE_SHAPES` are at the windows' channels."""
        return self.look_up(name, self.places) if self.look_up else None

    def storing(self, arrays: Mapping[str, Array]) -> Self:
        """With arrays that have a row for each place, as if a dataset stored them."""
        return replace(self, look_up=lambda name, places: arrays[name][places] if name in arrays else None)

    def evenly_spaced(self, most: int) -> Self:
        return self[:: math.ceil(len(self) / most)]

    def read(self) -> Array:
        """All of them at once."""
        return self.fetch(self.places)

    def chunks(self) -> Iterator[tuple[slice, Array]]:
        """A few at a time, each with the rows that it holds."""
        for rows in _chunk_rows(len(self), self.values_each):
            yield rows, self.fetch(self.places[rows])

    def one_by_one(self) -> Iterator[Array]:
        for _, chunk in self.chunks():
            yield from chunk

    def units(self, labels: Array, *, finest: bool = False) -> Array:
        """A number for each group, or for each run if `finest`. Without them, blocks of neighbours stand in."""
        known = self.runs if finest and self.runs is not None else self.groups
        if known is None:
            return blocks(labels, _STAND_IN_GROUPS)
        return np.unique(known, return_inverse=True)[1]

    def sample(self, labels: Array, most: int) -> Array:
        """The rows of at most about `most` windows, in whole runs, with an even share for each label."""
        kinds, counts = np.unique(labels, return_counts=True)
        share = max(most // max(len(kinds), 1), _LEAST_SAMPLE)
        if (counts <= share).all():
            return np.arange(len(self))
        runs = np.arange(len(self)) // _STAND_IN_RUN if self.runs is None else self.runs
        rank = np.random.default_rng(0).permutation(runs.max() + 1)[runs]
        chosen = []
        for label in kinds:
            rows = np.flatnonzero(labels == label)
            chosen.append(rows[np.argsort(rank[rows], kind="stable")[:share]])
        return np.sort(np.concatenate(chosen))


def most_fitted(channels: int) -> int:
    """How many windows' modes one step of a training can afford to fit. Fewer channels are quicker."""
    return int(np.clip(_FITTED_CHANNELS // channels, *_FITTED_WINDOWS))


def evenly(count: int, most: int) -> Array:
    """At most `most` of so many rows, spread over all of them."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def _chunk_rows(count: int, values_each: int) -> Iterator[slice]:
    step = max(_CHUNK // values_each, 1)
    return (slice(first, first + step) for first in range(0, count, step))


def cut(signal: Array, window: int) -> Array:
    """(channel, time) as (example, channel, time), without its remainder."""
    count = signal.shape[1] // window
    return signal[:, : count * window].reshape(len(signal), count, window).transpose(1, 0, 2)


def shaped(X: ArrayLike) -> Array:
    """A user's array as (example, channel, time). One of two axes has a single channel."""
    try:
        windows = np.asarray(X)
    except ValueError:
        raise InputError("X should be shaped (example, channel, time), but its rows differ in length") from None
    if windows.ndim == 2:
        windows = windows[:, None]
    if windows.ndim != 3 or windows.dtype.kind not in "fiu" or not windows.size or windows.shape[2] < SHORTEST:
        raise InputError(
            f"X should be numbers shaped (example, channel, time), with at least {SHORTEST} samples in time; "
            f"it is {windows.dtype}, {windows.shape}"
        )
    return windows


def finite_chunks(windows: Array) -> Iterator[Array]:
    """A few windows at a time, each checked for NaN and infinity."""
    for rows in _chunk_rows(len(windows), windows[0].size):
        finite = np.isfinite(windows[rows]).all(axis=(1, 2))
        if not finite.all():
            raise InputError(f"example {rows.start + finite.argmin()} holds NaN or infinity")
        yield windows[rows]


def standardised(windows: Array, dtype: type = np.float64) -> Array:
    """(example, time, channel), without the channels' means, and with a mean square of 1 over all channels."""
    scaled = np.array(windows.transpose(0, 2, 1), np.float64, order="C")
    scaled -= windows.mean(axis=2, dtype=np.float64)[:, None]
    rms = np.sqrt(np.einsum("etc,etc->e", scaled, scaled) / scaled[0].size)
    scaled /= np.where(rms > 0, rms, 1.0)[:, None, None]
    return scaled.astype(dtype, copy=False)
