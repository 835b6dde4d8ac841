"""LabVIEW's text files (.lvm): a file header, and then segments, each with its own header and its rows of samples."""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np

from structsim.arrays import Array
from structsim.errors import InputError
from structsim.readers import clocks
from structsim.readers.cells import to_numbers
from structsim.readers.columns import Column, Label, describe, time_column
from structsim.readers.measured.contents import Contents, SampleBlock
from structsim.readers.measured.options import Options
from structsim.readers.measured.text import read_delimited
from structsim.readers.text_stream import text_chunks

_CHUNK = 1 << 20  # characters
_TIMES = "X_Value"  # the heading of a column of times, which also starts the row of headings
_SEGMENT_SLACK = 0.1  # of a segment's duration. Its start comes from the computer's clock, which jitters

Header = dict[str, list[str]]  # each line's cells by the first of them, so that a cell stands over its column


class _RowsUnder(NamedTuple):
    """Consecutive rows of samples, and all that the headers above them have said."""

    header: Header
    opens_segment: bool
    rows: list[str]
    lines: list[int]


def read_lvm(path: Path, options: Options) -> list[Contents]:
    head = next(text_chunks(path, _CHUNK, _CHUNK), "")
    opening = re.match(r"\s*LabVIEW Measurement", head)
    if not opening:  # LabVIEW can also save the rows alone
        return read_delimited(path, options)
    separator = re.search(r"^Separator(\W)", head, re.MULTILINE)
    return [_LvmFile(path, separator[1] if separator else "\t").contents()]


class _LvmFile:
    """A file whose first segment shows what its columns are."""

    def __init__(self, path: Path, separator: str) -> None:
        self._path = path
        self._separator = separator
        first = next(self._stretches(), None)
        if first is None or _TIMES not in first.header:
            raise InputError("it has no samples under a row of headings")
        self._first = first
        self._header = first.header
        self._has_times = bool(first.rows[0].split(separator)[0].strip())
        dimensions = set(self._header.get("X_Dimension", [])[1:]) - {"", "Time"}
        if dimensions:
            raise InputError(f"its rows run along {dimensions.pop()}, not along time")
        self._columns = describe(self._labels(), self._leading, has_clock=True)
        self._clock = time_column(self._columns, self._leading)
        self._signals = [column for column in self._columns if column.is_signal]
        self._place = self._signals[0].index  # of the channel whose header gives the segments' times

    def contents(self) -> Contents:
        rate = None if self._clock else self._stated_rate()
        return Contents(self._columns, self._blocks, self._clock, rate, self._start(self._header))

    def _labels(self) -> dict[int, Label]:
        """Of the columns that hold numbers, by their places."""
        labels = {}
        for place, heading in enumerate(self._header[_TIMES]):
            if heading == _TIMES and self._has_times:
                labels[place] = Label(heading, "s")
            elif heading and not heading.startswith((_TIMES, "Comment")) and self._is_filled(place):
                labels[place] = Label(heading, self._field(self._header, "Y_Unit_Label", place))
        return labels

    def _stretches(self) -> Iterator[_RowsUnder]:
        """The file's rows of samples, broken at every header and at the end of every chunk."""
        header: Header = {}
        opens_segment = False
        in_special = False  # a block of some other program's own data
        before = 0
        for text in text_chunks(self._path, _CHUNK, _CHUNK):
            rows: list[str] = []
            lines: list[int] = []
            for number, line in enumerate(text.split("\n"), before + 1):
                if line.startswith("***"):
                    in_special = line.startswith("***Start_Special")
                elif in_special or not line.strip(" \t,;"):
                    continue
                elif not line[0].isalpha() or line.startswith(("NaN", "Inf")):
                    rows.append(line)
                    lines.append(number)
                else:
                    if rows:
                        yield _RowsUnder(header, opens_segment, rows, lines)
                        rows = []
                        lines = []
                    cells = [cell.strip() for cell in line.split(self._separator)]
                    header = header | {cells[0]: cells}
                    opens_segment = True
            if rows:
                yield _RowsUnder(header, opens_segment, rows, lines)
                opens_segment = False
            before += text.count("\n")

    def _field(self, header: Header, key: str, place: int) -> str:
        """What a segment's header says of the channel in a column."""
        cells = header.get(key, [])
        return cells[place] if 0 < place < len(cells) else ""

    def _number(self, header: Header, key: str, place: int) -> float:
        return float(self._field(header, key, place).replace(",", ".") or "nan")

    def _start(self, header: Header) -> datetime | None:
        day = self._field(header, "Date", self._place)
        return clocks.written_moment(f"{day} {self._field(header, 'Time', self._place)}")

    def _is_filled(self, place: int) -> bool:
        return self._field(self._header, "Samples", place) != "0"

    def _leading(self, place: int) -> Array:
        try:
            return self._values(self._first, [place])[0]
        except InputError:
            return np.zeros(0)

    def _stated_rate(self) -> float | None:
        steps = {self._field(self._header, "Delta_X", column.index) for column in self._signals} - {""}
        if len(steps) > 1:
            raise InputError(f"its channels have different time steps ({', '.join(sorted(steps))} s); save them apart")
        return _rate_of_step(steps.pop().replace(",", ".")) if steps else None

    def _values(self, stretch: _RowsUnder, places: list[int]) -> Array:
        rows = stretch.rows if self._separator == "," else [row.replace(",", ".") for row in stretch.rows]
        try:
            values = np.loadtxt(rows, comments=None, delimiter=self._separator, usecols=places, ndmin=2).T
            if np.isfinite(values).all():
                return values
        except ValueError:
            pass  # the cell at fault is named below
        blank = [""] * max(places)
        cells = [[*row.split(self._separator), *blank] for row in rows]
        columns = [([row[place].strip() for row in cells], f"column {place + 1}") for place in places]
        return np.array([to_numbers(column, stretch.lines, ".", name) for column, name in columns])

    def _blocks(self, columns: Sequence[Column]) -> Iterator[SampleBlock]:
        places = [column.index for column in chain(columns, [self._clock] if self._clock else [])]
        segment = self._header
        count = 0  # of the segment's rows
        for stretch in self._stretches():
            if stretch.opens_segment and count:
                self._check_follows(stretch, segment, count)
                segment = stretch.header
                count = 0
            count += len(stretch.rows)
            values = self._values(stretch, places)
            if self._clock:
                yield SampleBlock(values[:-1], values[-1], np.array(stretch.lines))
            else:
                yield SampleBlock(values, None, np.array(stretch.lines))

    def _check_follows(self, stretch: _RowsUnder, before: Header, count: int) -> None:
        """Refuse a segment that does not go on from the one before, which had `count` rows."""
        header = stretch.header
        for key in (_TIMES, "Y_Unit_Label", "Delta_X"):
            if header.get(key) != before.get(key):
                raise InputError(f"the segment at line {stretch.lines[0]} has another {key}; split the file there")
        if self._clock:
            return  # its times show any gap
        duration = count * self._number(before, "Delta_X", self._place)
        advances = [self._number(header, "X0", self._place) - self._number(before, "X0", self._place)]
        start = self._start(header)
        start_before = self._start(before)
        if start and start_before:
            advances.append((start - start_before).total_seconds())
        stated = [advance for advance in advances if abs(advance) > 0]
        if stated and not any(abs(advance - duration) <= _SEGMENT_SLACK * duration for advance in stated):
            raise InputError(
                f"there is a gap in its times: the segment at line {stretch.lines[0]} starts {stated[-1]:.6g} s after "
                f"one of {duration:.6g} s; split the file there"
            )


def _rate_of_step(step: str) -> float | None:
    """LabVIEW prints 1/1024 s as 0.000977. So the rate is the usual one, if any, whose step would be printed so."""
    value = float(step)
    if not value > 0:
        return None
    digits, _, exponent = step.lower().partition("e")
    rounding = 0.5001 * 10.0 ** (int(exponent or 0) - len(digits.partition(".")[2]))
    usual = [2.0**twos * 5.0**fives for twos in range(-3, 21) for fives in range(-2, 9)]
    nearest = min(usual, key=lambda rate: abs(1 / rate - value))
    return round(nearest, 6) if abs(1 / nearest - value) <= min(rounding, 0.02 * value) else 1 / value
