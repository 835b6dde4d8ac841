"""A dataset's runs, cut into windows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import BeforeValidator, Field

from damageml.channels import Channels, choose, mix, mixing
from structsim.arrays import Array
from structsim.dataset.format import OK
from structsim.dataset.reader import Dataset, opened
from structsim.errors import InputError, within
from structsim.sensors.noise import SensorNoise
from structsim.settings import Count, OneOrMore, Whole, checked

WINDOW = 128  # samples
Window = Annotated[Count, Field(ge=8)]
_BATCH = 1 << 21  # values


class Batch(NamedTuple):
    windows: Array  # (example, channel, time)
    runs: Array  # the dataset's row that each came from


@dataclass(frozen=True)
class Examples:
    """Reads a few runs at a time, so that a dataset of any size takes little memory."""

    data: Dataset
    channels: Channels
    window: int
    added: SensorNoise
    seed: int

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
            return mixing(self.data, self.channels)

    def signal(self, run: int) -> Array:
        """A run's channels. Noise goes on the sensors before they are fused, and is the same at every reading."""
        signal = self.data.signal(run)
        if self.added.noise or self.added.snr is not None:
            from structsim.sensors.noise import add_noise  # it loads numba

            signal = np.ascontiguousarray(signal)
            rng = np.random.Generator(np.random.SFC64([self.seed, int(self.data.group[run]), int(run)]))
            add_noise(signal, rng, share=self.added.noise, snr=self.added.snr)
        return mix(signal, self._mixing)

    def batches(self, runs: Iterable[int]) -> Iterator[Batch]:
        parts: list[Batch] = []
        for run in runs:
            signal = self.signal(run)
            count = signal.shape[1] // self.window
            cut = signal[:, : count * self.window].reshape(len(signal), count, self.window).transpose(1, 0, 2)
            parts.append(Batch(cut, np.full(count, run)))
            if len(parts) * cut.size >= _BATCH:
                yield _joined(parts)
                parts = []
        if parts:
            yield _joined(parts)


def _joined(parts: list[Batch]) -> Batch:
    return Batch(*map(np.concatenate, zip(*parts, strict=True)))


def _rows(runs: Any) -> Any:
    return np.flatnonzero(runs).tolist() if np.asarray(runs).dtype == bool else np.asarray(runs).tolist()


@checked
def windows(
    data: Any,
    window: Window = WINDOW,
    *,
    channels: OneOrMore[str] | None = None,
    fuse: bool = False,
    noise: float = 0.0,
    snr: float | None = None,
    runs: Annotated[OneOrMore[Whole], BeforeValidator(_rows)] | None = None,
    seed: Whole = 0,
) -> tuple[Array, Array, Array]:
    """Cut a dataset into windows that do not overlap: X (example, channel, time), the labels y, and the groups.

    Windows of one group must stay on one side of any split. Runs that failed are left out.
    channels: sensor names, patterns such as "floor-4/*", or "floor-1/x" for the mean of that floor's x sensors.
    fuse: take that mean on every floor.
    noise, snr: add sensor noise, as a share of the run's largest channel RMS or in dB.
    runs: the rows to use, by number or as a mask, such as one side of `damageml.split`.
    """
    with opened(data) as dataset:
        examples = Examples(
            dataset, choose(dataset, channels, fuse=fuse), window, SensorNoise(noise=noise, snr=snr), seed
        )
        rows = examples.usable if runs is None else np.array(runs)
        if len(unusable := np.setdiff1d(rows, examples.usable)):
            failed = unusable[0] < len(dataset) and dataset.status[unusable[0]] != OK
            raise InputError(f"run {unusable[0]} " + ("did not succeed" if failed else "is missing, or too short"))
        origin = np.repeat(rows, dataset.length[rows] // window)
        X, filled = np.empty((len(origin), len(examples.channels), window), np.float32), 0
        for batch in examples.batches(rows):
            X[filled : filled + len(batch.runs)] = batch.windows
            filled += len(batch.runs)
        return X, dataset.scenario.astype(str)[origin], dataset.group[origin]
