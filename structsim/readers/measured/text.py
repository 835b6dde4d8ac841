"""Delimited text of any length, and spreadsheets. The first lines set the layout, and the rest stream past."""

import datetime
import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from structsim.arrays import Array
from structsim.errors import InputError, unknown
from structsim.readers import clocks, titles
from structsim.readers.columns import TEXT, Column, time_column
from structsim.readers.measured.contents import Contents, SampleBlock
from structsim.readers.measured.options import Options
from structsim.readers.tables import NumberTable, number_table
from structsim.readers.text_stream import text_chunks
from structsim.units import TIME

_HEAD = 1 << 16  # characters that are read cell by cell, which is slow, to find the layout
_BLOCK = 1 << 22  # characters that NumPy then reads at a time
_SHEET_ROWS = 4096  # in a block
_FEWEST = 16  # rows of a sheet that holds data, rather than notes
_SAMPLE = 50  # rows of the head that are searched for NaN
_NAN = re.compile(r"nan|#?n/a|null|[-+]?inf", re.IGNORECASE)
_REMARKS = re.compile(r"comment|note|remark|event|mark|flag|status", re.IGNORECASE)

Chunks = Callable[[], Iterator[str]]  # a file's text from its start, in whole lines


def read_delimited(path: Path, options: Options) -> list[Contents]:
    return [_StreamedTable(lambda: text_chunks(path, _HEAD, _BLOCK)).contents()]


def read_excel(path: Path, options: Options) -> list[Contents]:
    import openpyxl

    def chunks() -> Iterator[str]:
        with path.open("rb") as file:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            rows = _data_sheet(book, options.variable).values
            while some := list(islice(rows, _SHEET_ROWS)):
                yield "".join("\t".join(map(_cell_text, row)) + "\n" for row in some)

    return [_StreamedTable(chunks).contents()]


def _data_sheet(book: Any, wanted: str | None) -> Any:
    for sheet in book.worksheets:
        sheet.reset_dimensions()  # many programs state a wrong size, and openpyxl would stop there
    if wanted:
        if wanted not in book.sheetnames:
            raise unknown("sheet", wanted, book.sheetnames)
        return book[wanted]
    names = [sheet.title for sheet in book.worksheets if len(list(islice(sheet.values, _FEWEST))) == _FEWEST]
    if len(names) > 1:
        raise InputError(f"several sheets hold data ({', '.join(names)}); choose one with --variable")
    return book[(names or book.sheetnames)[0]]


def _cell_text(value: object) -> str:
    if isinstance(value, datetime.datetime | datetime.time):
        return value.isoformat(timespec="microseconds")
    return "" if value is None else " ".join(str(value).split())


class _ParsedChunk(NamedTuple):
    values: Array  # (column, row)
    stamps: list[str]  # the rows' clock times, if they are needed
    lines: Array  # in the file


class _StreamedTable:
    """A table whose first chunk shows what its columns are."""

    def __init__(self, chunks: Chunks) -> None:
        self._chunks = chunks
        self._head = next(chunks(), "")
        table = number_table(self._head)
        first_row = table.rows.cells[0]
        sample = table.rows.cells[:: len(table.rows.cells) // _SAMPLE + 1]
        dates = {place for place, cell in enumerate(first_row) if clocks.DATE.fullmatch(cell)}
        numeric = (set(table.numeric) | _spoilt_columns(table, sample)) - dates
        self._table = replace(table, numeric=sorted(numeric))
        self._width = max(map(len, sample))

        stamped = next((place for place, cell in enumerate(first_row) if clocks.CLOCK.search(cell)), None)
        self._columns = self._table.described(has_clock=stamped is not None)
        self._times = time_column(self._columns, self._table.leading)
        self._stamped = stamped if self._times is None else None  # the place of the clock times, if they are needed

    def contents(self) -> Contents:
        first_row = self._table.rows.cells[0]
        texts = [
            self._text_column(place, cell)
            for place, cell in enumerate(first_row[: len(self._table.labels)])
            if cell and place not in self._table.numeric
        ]
        columns = sorted([*self._columns, *texts], key=lambda column: column.index)
        clock = self._times or next((column for column in texts if column.index == self._stamped), None)
        return Contents(
            columns,
            self._blocks,
            clock,
            rate=None if clock else titles.stated_rate(self._table.title),
            start=self._start(),
        )

    def _start(self) -> datetime.datetime | None:
        """From a date in the first row, or from any column of epoch stamps."""
        moments = [clocks.written_moment(" ".join(self._table.rows.cells[0]))]
        for column in self._columns:
            if column.quantity == TIME:
                moments.append(clocks.first_epoch_moment(self._table.leading(column.index)))
        return next(filter(None, moments), None)

    def _text_column(self, place: int, cell: str) -> Column:
        heading = self._table.labels[place].heading
        if clocks.CLOCK.search(cell) or clocks.DATE.fullmatch(cell):
            return Column(place + 1, heading, heading, "s" if place == self._stamped else None, TIME)
        return Column(place + 1, heading, heading, None, TEXT)

    def _blocks(self, columns: Sequence[Column]) -> Iterator[SampleBlock]:
        places = [column.index for column in columns]
        if self._times:
            places.append(self._times.index)
        wall_clock = clocks.WallClock()
        lines_before = 0
        for text in self._chunks():
            quick = self._quickly(text, places, lines_before) if lines_before else None
            values, stamps, lines = quick or self._carefully(text, places, lines_before)
            lines_before += text.count("\n")
            if not len(lines):
                continue
            if self._times:
                yield SampleBlock(values[:-1], values[-1], lines)
            elif stamps:
                yield SampleBlock(values, wall_clock.seconds(stamps, lines), lines)
            else:
                yield SampleBlock(values, None, lines)

    def _quickly(self, text: str, places: list[int], lines_before: int) -> _ParsedChunk | None:
        """A chunk in which every line is a plain row, or None."""
        separator = self._table.rows.separator
        count = text.count("\n") if text.endswith("\n") else text.count("\n") + 1
        if self._table.mark == ",":
            if separator == "," or (self._stamped is None and "." in text):
                return None
            text = text.replace(",", ".")
        cells = len(text.split()) if separator == " " else text.count(separator) + count
        if cells != count * self._width:
            return None

        def read(columns: list[int], kind: type) -> Array:
            delimiter = None if separator == " " else separator
            return np.loadtxt(
                io.StringIO(text), kind, comments=None, delimiter=delimiter, usecols=columns, ndmin=2, quotechar='"'
            ).T

        try:
            values = read(places, float)
            stamps = [] if self._stamped is None else read([self._stamped], object)[0].tolist()
        except ValueError:
            return None
        if values.shape[1] != count or not np.isfinite(values).all():
            return None
        return _ParsedChunk(values, stamps, np.arange(1, count + 1) + lines_before)

    def _carefully(self, text: str, places: list[int], lines_before: int) -> _ParsedChunk:
        """Any chunk. A later one is read under the first, whose header explains it, and at its own line numbers."""
        table = self._table
        if lines_before:
            head_lines = self._head.count("\n")
            whole = number_table(self._head + text, gap_after=head_lines, gap=lines_before - head_lines)
            own = [place for place, line in enumerate(whole.rows.lines) if line > lines_before]
            table = replace(whole, rows=whole.rows.taken(own))
        stamps = [] if self._stamped is None else table.rows.column(self._stamped)
        return _ParsedChunk(
            np.array([table.column(place) for place in places]), stamps, np.array(table.rows.lines, int)
        )


def _spoilt_columns(table: NumberTable, sample: list[list[str]]) -> set[int]:
    """Columns that are empty or mostly NaN. They still count as channels, so that reading them fails aloud."""
    with_nan = {place for row in sample for place, cell in enumerate(row) if _NAN.fullmatch(cell)}
    filled = {place for row in table.rows.cells for place, cell in enumerate(row) if cell}
    named = {place for place, label in enumerate(table.labels) if label.heading and not _REMARKS.match(label.heading)}
    return with_nan | (named - filled)
