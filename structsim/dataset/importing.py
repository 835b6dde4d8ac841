"""A folder of measured files, as a dataset."""

import hashlib
import json
import logging
import math
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import IO, Any

import numpy as np

from structsim import __version__
from structsim.arrays import Array
from structsim.dataset.format import OK, TEXT, VARIABLES, Variable
from structsim.dataset.writer import Layout, Writer, create
from structsim.errors import InputError, within
from structsim.output import terminal
from structsim.output.files import check_output, replacing
from structsim.readers.clocks import seconds_since_1970
from structsim.readers.columns import Column
from structsim.readers.directions import VERTICAL
from structsim.readers.measured.events import UNREAD, LeftOut
from structsim.readers.measured.folders import find_runs, printable
from structsim.readers.measured.mapping import MissingChannelError
from structsim.readers.measured.options import Rate
from structsim.readers.measured.reading import Measurement, Options, input_files, is_event
from structsim.readers.measured.sampling import at_lower_rate, lowered_length, same_rate
from structsim.readers.records.channel import NotAccelerationError
from structsim.settings import checked

_RUN_LIMIT = 1 << 27  # values: 512 MB, since a run is held whole while it is written
_PLACED_CHANNEL = re.compile(r"(?:floor-(\d{1,6})|.*)/(-?[xyz])(?:-.*)?", re.IGNORECASE)
_START_TIME = Variable(("run",), TEXT, "", "date and time of a measured run's first sample, in ISO 8601")
_CHANNEL_NOTE = Variable(("channel",), TEXT, "", "what the files say of the sensor")

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _SpooledRun:
    """A run whose samples wait in the spool, at its own rate and with all of its own channels."""

    scenario: str
    path: Path
    source: str
    columns: dict[str, Column]  # by channel
    rate: float
    units: str
    start: datetime | None
    is_event: bool
    offset: int  # bytes into the spool
    length: int
    group: int  # a hash of its samples

    @property
    def keys(self) -> list[str]:
        """Its channels as they are compared between runs."""
        return [name.lower() for name in self.columns]


@dataclass
class _Account:
    """What the import took each column for, and what it left out."""

    sentences: Counter[str] = field(default_factory=Counter)  # each with the number of runs that it holds for
    left_out: list[LeftOut] = field(default_factory=list)
    changes: list[str] = field(default_factory=list)

    def text(self, runs: int) -> str:
        lines = [
            sentence if count == runs else f"{sentence} [in {count} of {runs} runs]"
            for sentence, count in self.sentences.items()
        ]
        names_by_reason: dict[str, dict[str, str]] = {}
        for name, reason in self.left_out:
            names_by_reason.setdefault(reason, {}).setdefault(name.lower(), name)
        lines += [f"left out ({reason}): {', '.join(names.values())}" for reason, names in names_by_reason.items()]
        return printable("\n".join([*lines, *self.changes]))


@checked
def import_measured(
    folder: Path,
    output: Path,
    *,
    resample: Rate | None = None,
    force: bool = False,
    progress: bool = False,
    **options: Any,
) -> Path:
    """A subfolder is a scenario, and each file, zip file or folder in it is a run. Otherwise all is one scenario.

    Loggers' files keep the natural order of their names, and must agree in channels and rate. Events are put in the
    order of time, with the channels that all of them have, at the lowest of their rates.
    resample: the dataset's rate in Hz, no higher than any file's.
    The options are rate, units, map, variable, channels, start, end and inventory.
    The dataset's attribute "import_account" says what each column was taken for, and what was left out.
    """
    settings = Options(**options)
    found = find_runs(folder)
    recordings = [path for paths in found.scenarios.values() for path in paths]
    check_output(output, force=force, inputs=input_files(recordings, settings))
    output.parent.mkdir(parents=True, exist_ok=True)
    account = _Account(left_out=list(found.left_out))
    with tempfile.TemporaryFile(dir=output.parent) as file:
        spool = _Spool(file, settings, account, resampled=resample is not None)
        with terminal.progress("files", len(recordings), shown=progress) as advance:
            for scenario, paths in found.scenarios.items():
                spool.add_scenario(scenario, {_source(path, folder): path for path in paths}, advance)
        runs = _in_order_of_time(spool.runs)
        channels = _shared_channels(runs, account)
        rate = _shared_rate(runs, resample, account)
        layout = _layout(runs, channels, rate, account)
        with replacing(output) as scratch:
            create(scratch, layout)
            with Writer(scratch, layout) as writer:
                for row, run in enumerate(runs):
                    writer.write([layout.row(row, OK, {"acceleration": spool.signal(run, channels, rate)})])
    unread = [file.name for file in account.left_out if file.reason == UNREAD]
    if unread and not progress:
        _log.warning("%s: left out (%s): %s", folder, UNREAD, ", ".join(unread))
    return output


class _Spool:
    """Holds the runs' samples on the disk, since the dataset's shape is known only when all are read."""

    def __init__(self, file: IO[bytes], options: Options, account: _Account, *, resampled: bool) -> None:
        self.runs: list[_SpooledRun] = []
        self._file = file
        self._options = options
        self._account = account
        self._resampled = resampled
        self._source_of_group: dict[int, str] = {}

    def add_scenario(self, scenario: str, sources: dict[str, Path], advance: Callable[[int], None]) -> None:
        """Read a scenario's recordings, given by their names. At least one of them must be of use."""
        refusals: list[InputError] = []
        for source, path in sources.items():
            try:
                measurement = Measurement(path, self._options)
            except (MissingChannelError, NotAccelerationError) as error:
                self._account.left_out.append(LeftOut(source, _why_left_out(error, path)))
                refusals.append(error)
            else:
                self._add(measurement, scenario, source)
            advance(1)
        if len(refusals) == len(sources):
            raise refusals[0]

    def _add(self, measurement: Measurement, scenario: str, source: str) -> None:
        run = _spooled(measurement, scenario, source, self._file, self.runs[0].keys if self.runs else None)
        self.runs.append(run)
        _check_agreement(run, self.runs[0], resampled=self._resampled)
        original = self._source_of_group.setdefault(run.group, source)
        if original != source:
            raise InputError(f"{run.path} holds the same samples as {original}; remove one of them")
        self._account.sentences.update(measurement.account)
        self._account.left_out += measurement.left_out

    def signal(self, run: _SpooledRun, channels: Iterable[str], rate: float) -> Array:
        """A run's samples, as (channel, time) of the dataset."""
        self._file.seek(run.offset)
        shape = run.length, len(run.columns)
        content = self._file.read(np.dtype(np.float32).itemsize * math.prod(shape))
        signal = np.frombuffer(content, np.float32).reshape(shape).T
        wanted = [name.lower() for name in channels]
        if run.keys != wanted:
            signal = signal[[run.keys.index(key) for key in wanted]]
        return at_lower_rate(signal, run.rate, rate)


def _source(path: Path, folder: Path) -> str:
    return printable(path.resolve().name if path == folder else path.relative_to(folder).as_posix())


def _why_left_out(error: InputError, path: Path) -> str:
    """An event may lack a sensor, and a download holds velocities too. A logger's file may lack nothing."""
    if isinstance(error, NotAccelerationError):
        return f"{error.quantity}, not acceleration"
    if not is_event(path):
        raise error
    return "it lacks a chosen channel"


def _spooled(
    measurement: Measurement, scenario: str, source: str, spool: IO[bytes], order: list[str] | None
) -> _SpooledRun:
    """Write a recording's samples to the end of the spool, with its channels in the given order where it has them."""
    keys = [name.lower() for name in measurement.channels]
    is_shuffled = order is not None and order != keys and sorted(order) == sorted(keys)
    rows = [keys.index(key) for key in order] if order and is_shuffled else list(range(len(keys)))
    offset = spool.tell()
    count = len(measurement.channels)
    content = hashlib.blake2b(digest_size=6)
    length = 0
    for block in measurement.blocks():
        samples = (block[rows] if is_shuffled else block).T.astype(np.float32, order="C")
        spool.write(samples.data)
        content.update(samples.data)
        length += block.shape[1]
        if length * count > _RUN_LIMIT:
            raise InputError(
                f"{measurement.path} is past the limit of {_RUN_LIMIT // count:,} samples in a run; split it, "
                "or choose --channels, --start and --end. `damageml predict` takes a file of any length"
            )
    return _SpooledRun(
        scenario=scenario,
        path=measurement.path,
        source=source,
        columns={measurement.channels[row]: measurement.columns[row] for row in rows},
        rate=measurement.rate,
        units=measurement.units,
        start=measurement.start,
        is_event=is_event(measurement.path),
        offset=offset,
        length=length,
        group=int.from_bytes(content.digest()),
    )


def _differ(run: _SpooledRun, ours: str, first: _SpooledRun, theirs: str, fix: str = "") -> InputError:
    return InputError(f"{run.path} has {ours}, and {first.path} has {theirs}{fix}")


def _check_agreement(run: _SpooledRun, first: _SpooledRun, *, resampled: bool) -> None:
    """A station changes its sensors and its rate over the years. Among a logger's files, that is likely a slip."""
    if run.units != first.units:
        raise _differ(run, f"units of {run.units}", first, first.units)
    if run.is_event and first.is_event:
        return
    if sorted(run.keys) != sorted(first.keys):
        ours = f"the channels {', '.join(run.columns)}"
        raise _differ(run, ours, first, ", ".join(first.columns), "; choose those that all have, with --channels")
    if not resampled and not same_rate(run.rate, first.rate):
        fix = "; to bring them to one rate, give --resample"
        raise _differ(run, f"a rate of {run.rate:g} Hz", first, f"{first.rate:g} Hz", fix)


def _in_order_of_time(runs: list[_SpooledRun]) -> list[_SpooledRun]:
    """Sort each scenario whose runs are all events with a date."""
    ordered: list[_SpooledRun] = []
    for scenario in dict.fromkeys(run.scenario for run in runs):
        own = [run for run in runs if run.scenario == scenario]
        if all(run.is_event and run.start for run in own):
            own.sort(key=lambda run: seconds_since_1970(run.start) if run.start else 0.0)
        ordered += own
    return ordered


def _shared_channels(runs: list[_SpooledRun], account: _Account) -> dict[str, Column]:
    """The channels that every run has, under the first run's names."""
    uses = Counter(key for run in runs for key in set(run.keys))
    shared = {name: column for name, column in runs[0].columns.items() if uses[name.lower()] == len(runs)}
    if not shared:
        other = next(run for run in runs if set(run.keys) != set(runs[0].keys))
        fix = "; no channel is in every run, so choose some with --channels"
        raise _differ(other, f"the channels {', '.join(other.columns)}", runs[0], ", ".join(runs[0].columns), fix)
    for key, count in uses.items():
        if count < len(runs):
            account.changes.append(
                f"left out: channel {key}, which {len(runs) - count} of {len(runs)} runs lack; "
                "name it in --channels to take only the runs that have it"
            )
    return shared


def _shared_rate(runs: list[_SpooledRun], chosen: float | None, account: _Account) -> float:
    lowest = min(run.rate for run in runs)
    rate = chosen or (runs[0].rate if same_rate(lowest, runs[0].rate) else lowest)
    for own, count in Counter(run.rate for run in runs if not same_rate(run.rate, rate)).items():
        account.changes.append(f"resampled from {own:g} Hz to {rate:g} Hz: {count} of {len(runs)} runs")
    return rate


def _layout(runs: list[_SpooledRun], channels: dict[str, Column], rate: float, account: _Account) -> Layout:
    lengths = []
    numbers = []
    runs_so_far: Counter[str] = Counter()
    for run in runs:
        with within(run.path):
            lengths.append(lowered_length(run.length, run.rate, rate))
        numbers.append(runs_so_far[run.scenario])
        runs_so_far[run.scenario] += 1
    known: dict[str, Any] = {
        "scenario": [run.scenario for run in runs],
        "number": numbers,
        "source": [run.source for run in runs],
        "length": lengths,
        "group": [run.group for run in runs],
        "run": np.arange(len(runs)),
        "point": np.zeros(len(runs), int),
        "parent": ["" for _ in runs],
        "time": np.arange(max(lengths)) / rate,
        **_channel_arrays(channels),
    }
    if not all(run.is_event for run in runs):
        known["order"] = numbers  # marks the runs as slices of one recording, which a split must not shuffle
    if any(run.start for run in runs):
        known["start_time"] = [run.start.isoformat() if run.start else "" for run in runs]
    attributes = {
        "sampling_rate": rate,
        "versions": json.dumps({"structsim": __version__}),
        "import_account": account.text(len(runs)),
    }
    custom = {
        "acceleration": VARIABLES["acceleration"]._replace(units=runs[0].units),
        "start_time": _START_TIME,
        "channel_note": _CHANNEL_NOTE,
    }
    return Layout(known, ("acceleration",), attributes, custom)


def _channel_arrays(channels: dict[str, Column]) -> dict[str, list[Any]]:
    """Each channel's name, and its floor and direction as far as a name such as "floor-2/x" or its file tells them."""
    floors = []
    directions = []
    for name, column in channels.items():
        place = _PLACED_CHANNEL.fullmatch(name)
        floors.append(int(place[1]) if place and place[1] else -1)
        if place:
            directions.append(place[2].lower())
        else:
            directions.append("z" if column.direction == VERTICAL else "")
    arrays: dict[str, list[Any]] = {"channel": list(map(printable, channels)), "floor": floors, "direction": directions}
    if any(column.remark for column in channels.values()):
        arrays["channel_note"] = [column.remark for column in channels.values()]
    return arrays
