"""What can be judged or aligned on: a dataset, or a measured file or event. Only this module tells them apart."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from damageml.data.channels import sensor_rows
from damageml.data.examples import check_accelerations
from damageml.data.inputs import Inputs
from structsim.arrays import Array
from structsim.dataset.format import OK
from structsim.dataset.reader import Dataset, opened
from structsim.errors import InputError
from structsim.readers.measured.folders import find_runs
from structsim.readers.measured.reading import Measurement, Options, input_files, is_event, is_measured

_TRIED = 3  # of a folder's files, so that a broken one does not decide what the folder is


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

    @property
    def is_measured(self) -> bool:
        return self.dataset is None or not is_simulated(self.dataset)


def is_simulated(dataset: Dataset) -> bool:
    """A simulated dataset stores its study, and an imported one has none."""
    return bool(dataset.study)


def each_source(data: Iterable[Any], inputs: Inputs, options: Options) -> list[Any]:
    """The sources that some paths and open datasets stand for. A folder of recordings stands for each of them."""
    sources: list[Any] = []
    for item in data:
        is_folder = isinstance(item, str | Path) and Path(item).is_dir()
        sources += _recordings_in(Path(item), inputs, options) if is_folder else [item]
    return sources


def _recordings_in(folder: Path, inputs: Inputs, options: Options) -> list[Path]:
    """A folder whose files are neither events nor whole recordings is itself one, with a file for each sensor."""
    paths, *other_scenarios = find_runs(folder).scenarios.values()
    if other_scenarios:
        return [folder]
    are_whole = all(map(is_event, paths)) or any(_is_whole(path, inputs, options) for path in paths[:_TRIED])
    return paths if are_whole else [folder]


def _is_whole(path: Path, inputs: Inputs, options: Options) -> bool:
    """Whether one file has all the channels that a detector needs."""
    try:
        sensors = Measurement(path, options).channels
        sensor_rows(sensors, inputs.channels or {})
    except InputError:
        return False
    return bool(inputs.channels) or len(sensors) == inputs.width


def files_read(sources: Iterable[Any], options: Options) -> tuple[Path, ...]:
    """Every file that reading some paths and open datasets may open, with any channel map."""
    places = [source.path if isinstance(source, Dataset) else source for source in sources]
    return input_files([Path(place) for place in places if isinstance(place, str | Path)], options)


@contextmanager
def opened_source(data: Any, options: Options) -> Iterator[SignalSource]:
    """A path or an open dataset. Of the options, a dataset heeds only `start` and `end`."""
    if not isinstance(data, Dataset | str | Path):
        raise InputError(
            f"data should be a dataset or a file, not {type(data).__name__}; for arrays, use the detector's verdict"
        )
    if not isinstance(data, Dataset) and is_measured(Path(data)):
        yield _measured_source(Path(data), options)
    else:
        with opened(data) as dataset:
            yield _dataset_source(dataset, options)


def _measured_source(path: Path, options: Options) -> SignalSource:
    measurement = Measurement(path, options)
    streams = iter([SignalStream(0, OK, measurement.rate, measurement.blocks())])
    return SignalSource(path, tuple(measurement.channels), measurement.units, measurement.rate, streams, None)


def _dataset_source(dataset: Dataset, options: Options) -> SignalSource:
    check_accelerations(dataset)
    first = round((options.start or 0) * dataset.rate)
    end = None if options.end is None else round(options.end * dataset.rate)

    def blocks(run: int) -> Iterator[Array]:
        """A run is one block, which is read when it is asked for."""
        signal = dataset.signal(run)[:, first:end]
        if signal.size:
            yield signal

    streams = (SignalStream(run, status, dataset.rate, blocks(run)) for run, status in enumerate(dataset.status))
    return SignalSource(dataset.path, dataset.channels, dataset.units("acceleration"), dataset.rate, streams, dataset)
