"""Datasets and measured files, as streams of a detector's own channels at its own rate."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from damageml.commands.evaluate import expected_channels
from damageml.data.channels import mix, mixing
from damageml.data.examples import cut
from damageml.data.resampling import resampled
from damageml.detectors.base import Detector
from structsim.arrays import Array
from structsim.dataset.format import OK
from structsim.dataset.reader import Dataset, opened
from structsim.errors import InputError, within
from structsim.readers.measured.reading import READERS, Measurement, Options


class Recording(NamedTuple):
    run: int
    status: str
    rate: float
    blocks: Iterator[Array]  # of the detector's channels, at its rate


def recordings(detector: Detector, data: Any, options: Options) -> Iterator[Recording]:
    """Each must be read before the next is asked for."""
    if not isinstance(data, Dataset | str | Path):
        raise InputError(
            f"data should be a dataset or a file, not {type(data).__name__}; for arrays, use the detector's verdict"
        )
    with ExitStack() as stack:
        if not isinstance(data, Dataset) and Path(data).suffix.lower() in (*READERS, ".xls"):
            measurement = Measurement(Path(data), options)
            name, names, units, rate = Path(data), measurement.channels, measurement.units, measurement.rate
            sources = iter([(0, OK, measurement.blocks())])
        else:
            dataset = stack.enter_context(opened(data))
            if "acceleration" not in dataset:
                raise InputError(f"{dataset.path} stores no accelerations; add them to recording.store in its study")
            name, names, units, rate = dataset.path, dataset.channels, dataset.units("acceleration"), dataset.rate
            sources = ((run, status, map(dataset.signal, [run])) for run, status in enumerate(dataset.status))
        channels, wanted = (
            expected_channels(detector, {one: [one] for one in names}, units, name),
            detector.inputs_.rate or rate,
        )
        with within(name):
            try:
                rows = mixing(names, channels)
            except InputError as error:
                raise InputError(f"{error}. Tie the file's columns to the detector's channels with --map") from None
            resampled(iter(()), rate, wanted)
        for run, status, blocks in sources:
            yield Recording(run, status, wanted, resampled((mix(block, rows) for block in blocks), rate, wanted))


def spans(recording: Recording, window: int, count: int) -> Iterator[Array]:
    """A recording's windows, `count` at a time. The last span takes any that are left, so that none is short."""
    held, size = None, window * count
    for block in recording.blocks:
        held = block if held is None else np.hstack([held, block])
        while held.shape[1] >= 2 * size:
            yield cut(held[:, :size], window)
            held = held[:, size:]
    if held is not None and held.shape[1] >= window:
        yield cut(held, window)
