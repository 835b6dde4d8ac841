"""One measured recording: a file, or an event's folder or zip file. It is checked as it streams past."""

import shutil
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import numpy as np

from structsim.arrays import Array
from structsim.errors import InputError, within
from structsim.readers.clocks import seconds_since_1970
from structsim.readers.columns import Column
from structsim.readers.measured import events
from structsim.readers.measured.events import FilePart, LeftOut
from structsim.readers.measured.formats import READERS, is_record, library_errors, read_file
from structsim.readers.measured.mapping import UNKNOWN, Wire, wiring
from structsim.readers.measured.options import Options
from structsim.readers.measured.sampling import RATE_TOLERANCE, SampleStream, at_lower_rate, between, same_rate
from structsim.units import ACCELERATION, TIME

__all__ = ["RATE_TOLERANCE", "READERS", "Measurement", "Options", "input_files", "is_event", "is_measured"]

_CHANNEL_LIMIT = 4096
_HDF5_SUFFIXES = ".h5", ".hdf5", ".nc"
_HDF5_SIGNATURE = b"\x89HDF"
_LEAST_SHARED = 0.5  # of an event's longest channel. With less in common, its files are hardly of one event


def is_measured(path: Path) -> bool:
    """Whether a path is for `Measurement` to read or to refuse, and not a dataset."""
    if path.is_dir() or path.suffix.lower() in READERS:
        return True
    if path.suffix.lower() in _HDF5_SUFFIXES or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_HDF5_SIGNATURE)) != _HDF5_SIGNATURE


def is_event(path: Path) -> bool:
    """Whether a recording stands alone, as an earthquake's does, and is no slice of a longer one."""
    return path.is_dir() or events.is_zip(path) or is_record(path)


def input_files(paths: Iterable[Path], options: Options) -> tuple[Path, ...]:
    """Every file that reading some recordings may open, and that no output may therefore replace."""
    files = list(options.files)
    folders = set()
    for path in paths:
        files += filter(is_measured, path.rglob("*")) if path.is_dir() else [path]
        folders.add(path.parent)
    inventories = [file for folder in folders for file in folder.glob("*.xml")]
    return (*files, *inventories)


class _Offer(NamedTuple):
    """A column of signals, and the place of the part that it is in."""

    part: int
    column: Column


class _Feed(NamedTuple):
    """A part that gives channels."""

    part: int
    stream: SampleStream


class Measurement:
    """A recording's channels, rate and units. `blocks` then gives its samples, once.

    columns: the column behind each channel.
    start: the moment of the first sample, if the files state it.
    account: a sentence on each column, and on anything that was done to the samples.
    left_out: the files of an event that were not read.
    """

    def __init__(self, path: Path, options: Options) -> None:
        self.path = path
        self._options = options
        ties = options.ties
        self._has_files = path.is_dir() or events.is_zip(path)
        if not path.is_dir():
            path.open("rb").close()  # for the system's own words
        try:
            self._parts, self.left_out = self._read_parts()
            offers = self._offers()
            wires = wiring([offer.column for offer in offers], ties, options.channels, options.units)
        except InputError as error:
            error.args = (f"{path}: {error}",)  # as `within` does, but callers need the error's kind
            raise
        self.channels = tuple(wire.channel for wire in wires)
        self.columns = tuple(offers[wire.place].column for wire in wires)
        self.units = UNKNOWN if wires[0].unit == UNKNOWN else "m/s2"
        with within(path):
            self._feeds = self._open_feeds(offers, wires)
            self.rate: float = min(feed.stream.rate for feed in self._feeds)
            self._skips = self._skipped_samples()
        self.start = self._start()
        self.account = self._account(offers, wires)

    def _read_parts(self) -> tuple[list[FilePart], list[LeftOut]]:
        if self.path.is_dir():
            return events.read_event(self.path, self._options)
        if events.is_zip(self.path):
            folder = Path(tempfile.mkdtemp(prefix="structsim-"))
            weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
            events.unpack(self.path, folder)
            return events.read_event(folder, self._options)
        with library_errors(self.path.suffix):
            return [FilePart(Path(self.path.name), contents) for contents in read_file(self.path, self._options)], []

    def _offers(self) -> list[_Offer]:
        """Every column of signals, each with a name."""
        offers: list[_Offer] = []
        for place, part in enumerate(self._parts):
            for column in part.contents.columns:
                if column.is_signal:
                    offers.append(_Offer(place, replace(column, name=column.name or f"channel-{len(offers) + 1}")))
        if len(offers) > _CHANNEL_LIMIT:
            raise InputError(
                f"{len(offers):,} columns are past the limit of {_CHANNEL_LIMIT:,}; save one sample a line"
            )
        return offers

    @contextmanager
    def _reading(self, part: int) -> Iterator[None]:
        file = self._parts[part].file
        with ExitStack() as stack:
            if self._has_files:
                stack.enter_context(within(file))
            stack.enter_context(library_errors(file.suffix))
            yield

    def _open_feeds(self, offers: list[_Offer], wires: list[Wire]) -> list[_Feed]:
        by_part: dict[int, list[Wire]] = {}
        for wire in wires:
            by_part.setdefault(offers[wire.place].part, []).append(wire)
        feeds = []
        for part, own in by_part.items():
            columns = [offers[wire.place].column for wire in own]
            with self._reading(part):
                feeds.append(_Feed(part, SampleStream(self._parts[part].contents, columns, own, self._options.rate)))
        return feeds

    def _skipped_samples(self) -> list[int]:
        """How many of each feed's samples come before the last feed starts."""
        streams = [feed.stream for feed in self._feeds]
        origins = [seconds_since_1970(stream.start) for stream in streams if stream.start]
        if len(origins) < len(streams):
            origins = [stream.first_time for stream in streams if stream.first_time is not None]
        if len(origins) < len(streams):
            return [0 for _ in streams]
        return [round((max(origins) - origin) * self.rate) for origin in origins]

    def _start(self) -> datetime | None:
        for feed, skipped in zip(self._feeds, self._skips, strict=True):
            if feed.stream.start:
                return feed.stream.start + timedelta(
                    seconds=(skipped + self._sample_at(self._options.start)) / self.rate
                )
        return None

    def _sample_at(self, seconds: float | None) -> int:
        return round(seconds * self.rate) if seconds else 0

    def blocks(self) -> Iterator[Array]:
        """(channel, time), in `units`."""
        first = self._sample_at(self._options.start)
        end = None if self._options.end is None else self._sample_at(self._options.end)
        with within(self.path):
            whole = self._feed_blocks(self._feeds[0]) if len(self._feeds) == 1 else self._side_by_side()
            count = 0
            for block in between(whole, first, end):
                count += block.shape[1]
                yield block
            if not count:
                raise InputError(f"it has no samples from {first / self.rate:g} s on; choose another --start or --end")

    def _feed_blocks(self, feed: _Feed) -> Iterator[Array]:
        with self._reading(feed.part):
            if same_rate(feed.stream.rate, self.rate):
                yield from feed.stream.blocks()
            else:
                yield at_lower_rate(np.hstack(list(feed.stream.blocks())), feed.stream.rate, self.rate)

    def _side_by_side(self) -> Iterator[Array]:
        """The feeds' channels together, over the time that all of them cover."""
        sources = [
            between(self._feed_blocks(feed), skip, None) for feed, skip in zip(self._feeds, self._skips, strict=True)
        ]
        names = [name for feed in self._feeds for name in feed.stream.channels]
        order = [names.index(name) for name in self.channels]
        nothing = np.zeros((0, 0))
        held = [nothing for _ in sources]
        shared = 0
        while True:
            held = [block if block.size else next(source, nothing) for block, source in zip(held, sources, strict=True)]
            count = min(block.shape[1] for block in held)
            if not count:
                break
            yield np.vstack([block[:, :count] for block in held])[order]
            held = [block[:, count:] for block in held]
            shared += count
        unread = [
            block.shape[1] + sum(rest.shape[1] for rest in source) for block, source in zip(held, sources, strict=True)
        ]
        self._check_shared(shared, shared + max(np.add(unread, self._skips)))

    def _check_shared(self, shared: int, longest: int) -> None:
        if shared < _LEAST_SHARED * longest:
            raise InputError(
                f"its channels have only {shared / self.rate:g} s in common, so they are not all of one event; "
                "give each event a folder of its own, or choose --channels"
            )
        if shared < longest:
            self.account.append("channels cut to the time that all of them cover")

    def _account(self, offers: list[_Offer], wires: list[Wire]) -> list[str]:
        wire_of = {(offers[wire.place].part, offers[wire.place].column.number): wire for wire in wires}
        stream_of = dict(self._feeds)
        lines = []
        for place, part in enumerate(self._parts):
            for column in part.contents.columns:
                wire = wire_of.get((place, column.number))
                if wire:
                    use = _as_channel(column, wire)
                elif column == part.contents.clock and place in stream_of:
                    use = f"time, in {stream_of[place].time_unit}"
                else:
                    use = f"left out ({_why_left_out(column)})"
                lines.append(f"column {column}: {use}")
        for _, stream in self._feeds:
            if not same_rate(stream.rate, self.rate):
                lines.append(f"{', '.join(stream.channels)}: resampled from {stream.rate:g} Hz to {self.rate:g} Hz")
        return list(dict.fromkeys(lines))


def _as_channel(column: Column, wire: Wire) -> str:
    content = "values of unknown units" if wire.unit == UNKNOWN else f"acceleration in {wire.unit}"
    details = [f"channel {wire.channel}", content, column.direction, column.remark]
    return ", ".join(filter(None, details))


def _why_left_out(column: Column) -> str:
    if column.quantity == TIME:
        return "times that are not needed"
    return "not chosen" if column.may_be(ACCELERATION) else column.content
