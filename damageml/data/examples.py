"""A dataset's runs, cut into windows."""

import copy
from collections import OrderedDict
from collections.abc import Callable
from itertools import pairwise
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from damageml.data.channels import ChannelSensors, choose, fused, sensor_rows
from damageml.data.labels import SCENARIO, label_values, labelled_rows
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
        rows = self.usable if selection is None else self.runs.rows_named(selection)
        unusable = np.setdiff1d(rows, self.usable)
        if len(unusable):
            row = unusable[0]
            raise InputError(f"run {row} is too short" if self.runs.status[row] == OK else f"run {row} did not succeed")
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
        """Windows by their `index`."""
        return _gathered(self.signal, self.window, rows, numbers).reshape(len(rows), len(self.channels), self.window)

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


class Targets:
    """Any array of a dataset, by window."""

    def __init__(self, examples: Examples, label: str) -> None:
        self._examples = examples
        self._label = label
        is_signal = label in examples.runs.dataset.signals
        self.by_run = None if is_signal else label_values(examples.runs, label)

    def rows(self, selection: Any) -> Array:
        """Those of the chosen rows that have a target."""
        rows = self._examples.chosen(selection)
        return rows if self.by_run is None else labelled_rows(self._examples.runs, self._label, rows)

    def fetch(self, rows: Array, numbers: Array) -> Array:
        """Targets by their windows' `index`."""
        if self.by_run is not None:
            return self.by_run[rows]
        runs = self._examples.runs
        return _gathered(lambda row: runs.signal(row, self._label), self._examples.window, rows, numbers)


def _gathered(signal: Callable[[int], Array], window: int, rows: Array, numbers: Array) -> Array:
    """(example, channel, time). Neighbours of one run share one reading of it."""
    found = np.empty((0, 0, window), np.float32)
    for first, last in pairwise(np.flatnonzero(np.diff(rows, prepend=-1, append=-1))):
        own = cut(signal(int(rows[first])), window)
        if not first:
            found = np.empty((len(rows), *own.shape[1:]), np.float32)
        found[first:last] = own[numbers[first:last]]
    return found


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


def windows(
    data: Any, window: int = WINDOW, *, label: str = SCENARIO, runs: Any = None, **options: Any
) -> tuple[Array, Array, Array]:
    """Cut a dataset's accelerations into windows that do not overlap, and hold them in memory.

    Runs that failed are left out, and so are those whose label is empty or NaN.

    Args:
        data: A dataset, or the path of one.
        window: The samples in a window.
        label: The array that gives the targets. A signal, such as "displacement", is cut into the same windows.
        runs: The rows to use, by number or as a mask, such as one side of `damageml.split`.
        **options: `channels` takes sensor names, patterns such as "floor-4/*", or "floor-1/x" for the mean of that
            floor's x sensors. `fuse=True` takes that mean on every floor. `noise` adds sensor noise as a share of the
            run's largest channel RMS, `snr` adds it in dB, and `seed` seeds it.

    Returns:
        X, shaped (example, channel, time) and in the dataset's units; each window's target; and each window's group.
            Windows of one group must stay on one side of any split.

    Example:
        ```python
        X, temperature, groups = damageml.windows("data.h5", 1024, label="temperature")
        ```
    """
    with opened_runs(data) as every_run:
        examples = examples_of(every_run, window, **options)
        targets = Targets(examples, label)
        run, number = examples.index(targets.rows(runs))
        return examples.fetch(run, number), targets.fetch(run, number), every_run.group[run]
