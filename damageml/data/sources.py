"""What can be judged or aligned on: a dataset, or a measured file. Only this module tells the two apart."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from damageml.data.examples import check_accelerations
from structsim.arrays import Array
from structsim.dataset.format import OK
from structsim.dataset.reader import Dataset, opened
from structsim.errors import InputError
from structsim.readers.measured.reading import READERS, Measurement, Options, input_files


class SignalStream(NamedTuple):
    """One recording, read as it is needed."""

    run: int
    status: str
    rate: float  # Hz
    blocks: Iterator[Array]  # (channel, time)


class SignalSource(NamedTuple):
    path: Path
    sensors: tuple[str, ...]
    units: str
    rate: float  # Hz
    streams: Iterator[SignalStream]
    dataset: Dataset | None  # None for a measured file


def is_measured(data: Dataset | str | Path) -> bool:
    """An .xls file counts, so that its reader can say how to convert it."""
    return not isinstance(data, Dataset) and Path(data).suffix.lower() in (*READERS, ".xls")


def files_read(sources: Iterable[Any], options: Options) -> tuple[Path, ...]:
    """Every file that reading some paths and open datasets may open, with any channel map."""
    places = [source.path if isinstance(source, Dataset) else source for source in sources]
    return input_files([Path(place) for place in places if isinstance(place, str | Path)], options)


@contextmanager
def opened_source(data: Any, options: Options) -> Iterator[SignalSource]:
    """A path or an open dataset. The options are for measured files."""
    if not isinstance(data, Dataset | str | Path):
        raise InputError(
            f"data should be a dataset or a file, not {type(data).__name__}; for arrays, use the detector's verdict"
        )
    if is_measured(data):
        yield _measured_source(data, options)
    else:
        with opened(data) as dataset:
            yield _dataset_source(dataset)


def _measured_source(path: Any, options: Options) -> SignalSource:
    measurement = Measurement(Path(path), options)
    streams = iter([SignalStream(0, OK, measurement.rate, measurement.blocks())])
    return SignalSource(Path(path), tuple(measurement.channels), measurement.units, measurement.rate, streams, None)


def _dataset_source(dataset: Dataset) -> SignalSource:
    check_accelerations(dataset)
    streams = (
        SignalStream(run, status, dataset.rate, map(dataset.signal, [run]))  # a run is one block, read when asked for
        for run, status in enumerate(dataset.status)
    )
    return SignalSource(dataset.path, dataset.channels, dataset.units("acceleration"), dataset.rate, streams, dataset)
