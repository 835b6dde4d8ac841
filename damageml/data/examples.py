"""A dataset's runs, cut into windows."""

import copy
from collections import OrderedDict
from itertools import pairwise
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from damageml.data.channels import ChannelSensors, choose, fused, sensor_rows
from damageml.data.runs import Runs, opened_runs
from damageml.data.windows import MODE_SHAPES, SHORTEST, WINDOW, Windows, cut
from structsim.arrays import Array
from structsim.dataset.format import OK
from structsim.dataset.reader import Dataset
from structsim.errors import InputError, within
from structsim.sensors.noise import SensorNoise, add_noise
from structsim.settings import Count, OneOrMore, Whole, checked

Window = Annotated[Count, Field(ge=SHORTEST)]
_KEPT_BYTES = 1 << 26  # of the latest runs, so that a small dataset is read from disk only once


class Examples:
    """Reads a run at a time, and keeps only the latest ones, so that a dataset of any size takes little memory."""

    def __init__(self, runs: Runs, channels: ChannelSensors, window: int, added: SensorNoise, seed: int) -> None:
        self.runs = runs
        self.channels = channels
        self.window = window
        self.added = added
        self._seed = seed
        with within(runs.path):
            self._sensor_rows = sensor_rows(runs.channels, channels)
        self.usable = _usable_rows(runs, window)  # they succeeded, and hold a whole window
        self._kept: OrderedDict[int, Array] = OrderedDict()

    def with_window(self, window: int) -> Self:
        """The same signals, cut otherwise. The runs that are kept in memory serve both."""
        other = copy.copy(self)
        other.window = window
        other.usable = _usable_rows(self.runs, window)
        return other

    def with_channels(self, names: list[str]) -> "Examples":
        channels = {name: self.channels[name] for name in names}
        return Examples(self.runs, channels, self.window, self.added, self._seed)

    def chosen(self, selection: Any) -> Array:
        """Rows, given by number or as a mask. By default, all that are usable."""
        rows = self.usable if selection is None else np.atleast_1d(selection)
        if rows.dtype == bool:
            rows = np.flatnonzero(rows)
        if rows.dtype.kind not in "iu" or rows.ndim > 1 or not len(rows):
            raise InputError("runs should be some row numbers, or a mask")
        unusable = np.setdiff1d(rows, self.usable)
        if len(unusable):
            row = unusable[0]
            failed = 0 <= row < len(self.runs) and self.runs.status[row] != OK
            raise InputError(f"run {row} did not succeed" if failed else f"run {row} is missing, or too short")
        return rows

    def signal(self, row: int) -> Array:
        """A run's channels. Noise goes on the sensors before they are fused, and is the same at every reading."""
        if row not in self._kept:
            sensors = np.ascontiguousarray(self.runs.signal(row))
            if self.added.noise or self.added.snr is not None:
                rng = np.random.Generator(np.random.SFC64([self._seed, int(self.runs.group[row]), int(row)]))
                add_noise(sensors, rng, share=self.added.noise, snr=self.added.snr)
            self._kept[row] = fused(sensors, self._sensor_rows)
            room = max(_KEPT_BYTES // self._kept[row].nbytes, 1)
            while len(self._kept) > room:
                self._kept.popitem(last=False)
        return self._kept[row]

    def index(self, rows: Array) -> tuple[Array, Array]:
        """Each window's run, and its number in that run."""
        counts = self.runs.length[rows] // self.window
        firsts = np.cumsum(counts) - counts
        return np.repeat(rows, counts), np.arange(counts.sum()) - np.repeat(firsts, counts)

    def fetch(self, rows: Array, numbers: Array) -> Array:
        """Windows by their `index`. Neighbours of one run share one reading of it."""
        X = np.empty((len(rows), len(self.channels), self.window), np.float32)
        boundaries = np.flatnonzero(np.diff(rows, prepend=-1, append=-1))
        for first, last in pairwise(boundaries):
            X[first:last] = cut(self.signal(int(rows[first])), self.window)[numbers[first:last]]
        return X

    def windows(self, rows: Array, targets: Array) -> Windows:
        """The windows of some runs. `targets` has a label or a loss for every row of the dataset."""
        run, number = self.index(rows)
        return Windows(
            fetch=lambda places: self.fetch(run[places], number[places]),
            places=np.arange(len(run)),
            y=targets[run],
            groups=self.runs.group[run],
            runs=run,
            width=len(self.channels),
            length=self.window,
            look_up=lambda name, places: self._stored(name, run[places]),
        )

    def _stored(self, name: str, rows: Array) -> Array | None:
        if name not in self.runs or self.runs.dataset.axes(name)[0] != "run":
            return None
        values = self.runs[name][rows]
        if name == MODE_SHAPES:
            return fused(values.swapaxes(0, 1), self._sensor_rows).swapaxes(0, 1)
        return values


def check_accelerations(dataset: Dataset) -> None:
    if "acceleration" not in dataset:
        raise InputError(f"{dataset.path} stores no accelerations; add them to recording.store in its study")


def _usable_rows(runs: Runs, window: int) -> Array:
    check_accelerations(runs.dataset)
    succeeded = runs.ok
    if not len(succeeded):
        raise InputError(f"{runs.path} has no run that succeeded")
    lengths = runs.length[succeeded]
    if lengths.max() < window:
        raise InputError(f"{runs.path}: a window of {window} samples is longer than any run ({lengths.max()})")
    return succeeded[lengths >= window]


@checked
def examples_of(
    data: Runs,
    window: Window,
    *,
    channels: OneOrMore[str] | None = None,
    fuse: bool = False,
    noise: float = 0.0,
    snr: float | None = None,
    seed: Whole = 0,
) -> Examples:
    return Examples(data, choose(data.dataset, channels, fuse=fuse), window, SensorNoise(noise=noise, snr=snr), seed)


def windows(data: Any, window: int = WINDOW, *, runs: Any = None, **options: Any) -> tuple[Array, Array, Array]:
    """Cut a dataset into windows that do not overlap: X (example, channel, time), the labels y, and the groups.

    Windows of one group must stay on one side of any split. Runs that failed are left out.
    channels: sensor names, patterns such as "floor-4/*", or "floor-1/x" for the mean of that floor's x sensors.
    fuse: take that mean on every floor.
    noise, snr, seed: add sensor noise, as a share of the run's largest channel RMS or in dB.
    runs: the rows to use, by number or as a mask, such as one side of `damageml.split`.
    """
    with opened_runs(data) as every_run:
        examples = examples_of(every_run, window, **options)
        found = examples.windows(examples.chosen(runs), every_run.scenario.astype(str))
        return found.read(), found.y, np.asarray(found.groups)
