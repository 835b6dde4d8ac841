"""A dataset's runs, cut into windows."""

from collections import OrderedDict
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from damageml.data.channels import Channels, choose, mix, mixing
from damageml.data.runs import opened_runs
from damageml.data.windows import Windows
from damageml.detectors.base import WINDOW
from structsim.arrays import Array
from structsim.dataset.format import OK
from structsim.dataset.reader import Dataset
from structsim.errors import InputError, within
from structsim.sensors.noise import SensorNoise, add_noise
from structsim.settings import Count, OneOrMore, Whole, checked

Window = Annotated[Count, Field(ge=8)]
_KEPT_BYTES = 1 << 26


@dataclass(frozen=True)
class Examples:
    """Reads a run at a time, and keeps only the latest ones, so that a dataset of any size takes little memory."""

    data: Dataset
    channels: Channels
    window: int
    added: SensorNoise
    seed: int
    kept: OrderedDict[int, Array] = field(default_factory=OrderedDict)

    def __post_init__(self) -> None:
        _ = self._mixing, self.usable

    @cached_property
    def usable(self) -> Array:
        """The rows of the runs that succeeded and hold a whole window."""
        data = self.data
        if "acceleration" not in data:
            raise InputError(f"{data.path} stores no accelerations; add them to recording.store in its study")
        if not len(data.ok):
            raise InputError(f"{data.path} has no run that succeeded")
        if (longest := data.length[data.ok].max()) < self.window:
            raise InputError(f"{data.path}: a window of {self.window} samples is longer than any run ({longest})")
        return data.ok[data.length[data.ok] >= self.window]

    @cached_property
    def _mixing(self) -> list[list[int]]:
        with within(self.data.path):
            return mixing(self.data.channels, self.channels)

    def chosen(self, runs: Any) -> Array:
        """Rows, given by number or as a mask. By default, all that are usable."""
        rows = self.usable if runs is None else np.atleast_1d(runs)
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        if rows.dtype.kind not in "iu" or rows.ndim > 1 or not len(rows):
            raise InputError("runs should be some row numbers, or a mask")
        if len(unusable := np.setdiff1d(rows, self.usable)):
            failed = 0 <= unusable[0] < len(self.data) and self.data.status[unusable[0]] != OK
            raise InputError(f"run {unusable[0]} " + ("did not succeed" if failed else "is missing, or too short"))
        return rows

    def signal(self, run: int) -> Array:
        """A run's channels. Noise goes on the sensors before they are fused, and is the same at every reading."""
        if run not in self.kept:
            signal = np.ascontiguousarray(self.data.signal(run))
            if self.added.noise or self.added.snr is not None:
                rng = np.random.Generator(np.random.SFC64([self.seed, int(self.data.group[run]), int(run)]))
                add_noise(signal, rng, share=self.added.noise, snr=self.added.snr)
            self.kept[run] = signal = mix(signal, self._mixing)
            while len(self.kept) > max(_KEPT_BYTES // signal.nbytes, 1):
                self.kept.popitem(last=False)
        return self.kept[run]

    def of_run(self, run: int) -> Array:
        return cut(self.signal(run), self.window)

    def index(self, rows: Array) -> tuple[Array, Array]:
        """Each window's run, and its number in that run."""
        counts = self.data.length[rows] // self.window
        return np.repeat(rows, counts), np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)

    def fetch(self, runs: Array, numbers: Array) -> Array:
        X = np.empty((len(runs), len(self.channels), self.window), np.float32)
        starts = np.flatnonzero(np.diff(runs, prepend=-1, append=-1))
        for first, last in pairwise(starts):
            X[first:last] = self.of_run(int(runs[first]))[numbers[first:last]]
        return X

    def windows(self, rows: Array, targets: Array) -> Windows:
        """The windows of some runs. `targets` has a label or a loss for every row of the dataset."""
        runs, numbers = self.index(rows)
        return Windows(
            lambda places: self.fetch(runs[places], numbers[places]),
            np.arange(len(runs)),
            targets[runs],
            self.data.group[runs],
            runs,
            len(self.channels),
            self.window,
        )


def cut(signal: Array, window: int) -> Array:
    """(channel, time) as (example, channel, time), without its remainder."""
    count = signal.shape[1] // window
    return signal[:, : count * window].reshape(len(signal), count, window).transpose(1, 0, 2)


@checked
def examples_of(
    data: Any,
    window: Window,
    *,
    channels: OneOrMore[str] | None = None,
    fuse: bool = False,
    noise: float = 0.0,
    snr: float | None = None,
    seed: Whole = 0,
) -> Examples:
    return Examples(data, choose(data, channels, fuse=fuse), window, SensorNoise(noise=noise, snr=snr), seed)


def windows(data: Any, window: int = WINDOW, *, runs: Any = None, **options: Any) -> tuple[Array, Array, Array]:
    """Cut a dataset into windows that do not overlap: X (example, channel, time), the labels y, and the groups.

    Windows of one group must stay on one side of any split. Runs that failed are left out.
    channels: sensor names, patterns such as "floor-4/*", or "floor-1/x" for the mean of that floor's x sensors.
    fuse: take that mean on every floor.
    noise, snr, seed: add sensor noise, as a share of the run's largest channel RMS or in dB.
    runs: the rows to use, by number or as a mask, such as one side of `damageml.split`.
    """
    with opened_runs(data) as dataset:
        examples = examples_of(dataset, window, **options)
        found = examples.windows(examples.chosen(runs), dataset.scenario.astype(str))
        return found.read(), found.y, np.asarray(found.groups)
