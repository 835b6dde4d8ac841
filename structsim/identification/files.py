"""Identifying the modes of every recording in some datasets or measured files."""

import fnmatch
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from structsim.arrays import Array
from structsim.dataset.reader import Dataset, open_dataset
from structsim.errors import InputError, unknown, within
from structsim.identification.search import identify
from structsim.identification.tracking import IdentifiedRecording
from structsim.output import terminal
from structsim.output.files import PathLike
from structsim.readers.clocks import seconds_since_1970
from structsim.readers.measured.folders import find_runs, printable
from structsim.readers.measured.options import Options
from structsim.readers.measured.reading import Measurement, is_measured

_FOR_DATASETS_TOO = {"channels", "start", "end"}  # the other options say how to read measured files


class _Signals(NamedTuple):
    name: str
    values: Array  # (channel, time)
    rate: float
    channels: tuple[str, ...]
    time: datetime | None


def identify_files(
    paths: PathLike | Iterable[PathLike],
    inputs: str | Sequence[str] | None = None,
    *,
    runs: int | None = None,
    progress: bool = False,
    **options: Any,
) -> list[IdentifiedRecording]:
    """Find the modes of each recording in datasets, measured files, or folders of them.

    Args:
        paths: One path, or several.
        inputs: The channels that measure the load, by name or pattern. A recording may lack some, but not all.
        runs: Take only this many recordings, from the first.
        progress: Whether to show a progress bar.
        **options: As for `import_measured`: rate, units, map, variable, channels, start, end and inventory.

    Returns:
        A result for each recording. They are in order of time where all state theirs, and otherwise in the order given.

    Example:
        ```python
        recordings = ss.identify_files("events", inputs="base*", units="g")
        print(ss.track_modes(recordings).table())
        ```
    """
    reading = Options(**options)
    patterns = Options.model_validate({"channels": inputs}).channels or ()
    if runs is not None and runs < 1:
        raise InputError(f"runs must be at least 1, not {runs}")
    listed = [paths] if isinstance(paths, str) or not isinstance(paths, Iterable) else paths
    recordings = []
    with ExitStack() as stack:
        readers = [reader for path in listed for reader in recording_readers(Path(path), reading, stack)][:runs]
        if not readers:
            raise InputError("there is no recording to identify: name files, or a dataset with runs that succeeded")
        with terminal.progress("recordings", len(readers), shown=progress and len(readers) > 1) as advance:
            for read in readers:
                recordings.append(identified_recording(read(), patterns))
                advance(1)
    # This catches a mistyped name that stands among right ones.
    _rows_of(patterns, list(dict.fromkeys(itertools.chain(*(recording.channels for recording in recordings)))))
    if all(recording.time for recording in recordings):
        recordings.sort(key=lambda recording: seconds_since_1970(recording.time or datetime.min))
    return recordings


def recording_readers(path: Path, options: Options, stack: ExitStack) -> Iterator[Callable[[], _Signals]]:
    """For each recording under a path, a function that reads it. Only one is in memory at a time."""
    if path.is_dir():
        for file in itertools.chain(*find_runs(path).scenarios.values()):
            yield partial(_measured, file, options)
    elif is_measured(path):
        yield partial(_measured, path, options)
    else:
        data = stack.enter_context(open_dataset(path))
        unused = sorted(options.model_dump(exclude_none=True).keys() - _FOR_DATASETS_TOO)
        if unused:
            raise InputError(f"{path} is a dataset, so --{unused[0]} does not apply; it is for measured files")
        for run in data.ok:
            yield partial(_stored, data, run, options)


def _measured(path: Path, options: Options) -> _Signals:
    measurement = Measurement(path, options)
    values = np.hstack(list(measurement.blocks()))
    return _Signals(printable(path.name), values, measurement.rate, measurement.channels, measurement.start)


def _stored(data: Dataset, run: int, options: Options) -> _Signals:
    with within(data.path):
        rows = _rows_of(options.channels or ["*"], data.channels)
    first = round((options.start or 0) * data.rate)
    end = round(options.end * data.rate) if options.end else None
    began = data.read("start_time", run).item() if "start_time" in data else ""
    return _Signals(
        f"{data.path.name}[{run}]",
        data.signal(run)[rows, first:end],
        data.rate,
        tuple(data.channels[row] for row in rows),
        datetime.fromisoformat(began) if began else None,
    )


def _matching_rows(pattern: str, channels: Sequence[str]) -> list[int]:
    wanted = pattern.lower()
    names = [name.lower() for name in channels]
    return [row for row, name in enumerate(names) if name == wanted or fnmatch.fnmatchcase(name, wanted)]


def _rows_of(patterns: Iterable[str], channels: Sequence[str]) -> list[int]:
    """The rows that names or patterns choose. Each must choose some."""
    rows = set()
    for pattern in patterns:
        chosen = _matching_rows(pattern, channels)
        if not chosen:
            raise unknown("channel", pattern, channels)
        rows.update(chosen)
    return sorted(rows)


def identified_recording(signals: _Signals, patterns: Sequence[str]) -> IdentifiedRecording:
    with within(signals.name):
        present = [pattern for pattern in patterns if _matching_rows(pattern, signals.channels)]
        inputs = _rows_of(present or patterns, signals.channels)
        modes = identify(signals.values, signals.rate, inputs)
    shaken = signals.values[inputs] if inputs else signals.values
    shaking = float(np.abs(shaken - shaken.mean(axis=1, keepdims=True)).max())
    return IdentifiedRecording(signals.name, modes, signals.channels, signals.time, shaking)
