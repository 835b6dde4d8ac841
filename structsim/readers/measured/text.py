"""Delimited text of any length, and spreadsheets. The first lines set the layout, and the rest stream past."""

import datetime
import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from structsim import units
from structsim.arrays import Array
from structsim.errors import InputError, unknown
from structsim.readers import clocks
from structsim.readers.measured.columns import Block, Columns
from structsim.readers.tables import NumberTable, Rows, cleaned, number_table

_HEAD, _BLOCK = 1 << 16, 1 << 22  # characters
_SHEET_ROWS = 4096  # in a block
_FEWEST = 16  # rows of a sheet that holds data, rather than notes
_NAN = re.compile(r"nan|#?n/a|null|[-+]?inf", re.IGNORECASE)
_REMARKS = re.compile(r"comment|note|remark|event|mark|flag|status", re.IGNORECASE)

Chunks = Callable[[], Iterator[str]]  # a file's text from its start, in whole lines


def text_columns(path: Path, _: str | None) -> Columns:
    def chunks() -> Iterator[str]:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            size = _HEAD
            while text := file.read(size):
                if len(rest := file.readline(_BLOCK)) == _BLOCK:
                    raise InputError("a line is too long to be a row of samples; save one sample a line")
                yield cleaned(text + rest)
                size = _BLOCK

    return _Text(chunks).columns()


def excel_columns(path: Path, sheet: str | None) -> Columns:
    import openpyxl

    def chunks() -> Iterator[str]:
        with path.open("rb") as file:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            names = [one.title for one in book.worksheets if len(list(islice(one.values, _FEWEST))) == _FEWEST]
            if sheet and sheet not in book.sheetnames:
                raise unknown("sheet", sheet, book.sheetnames)
            if len(names) > 1 and not sheet:
                raise InputError(f"several sheets hold data ({', '.join(names)}); choose one with --variable")
            rows = book[sheet or (names or book.sheetnames)[0]].values
            while some := list(islice(rows, _SHEET_ROWS)):
                yield "".join("\t".join(map(_cell, row)) + "\n" for row in some)

    return _Text(chunks).columns()


def _cell(value: object) -> str:
    if isinstance(value, datetime.datetime | datetime.time):
        return value.isoformat(timespec="microseconds")
    return "" if value is None else " ".join(str(value).split())


class _Text:
    def __init__(self, chunks: Chunks) -> None:
        self._chunks, self._head = chunks, next(chunks(), "")
        table = number_table(self._head)
        first, sample = table.rows.cells[0], table.rows.cells[:: len(table.rows.cells) // 50 + 1]
        self._clock = next((k for k, cell in enumerate(first) if clocks.CLOCK.search(cell)), None)
        dates = {k for k, cell in enumerate(first) if clocks.DATE.fullmatch(cell)}
        # A column that is empty or mostly NaN is still a channel, so that reading it fails aloud.
        spoilt = {k for row in sample for k, cell in enumerate(row) if _NAN.fullmatch(cell)}
        filled = {k for row in table.rows.cells for k, cell in enumerate(row) if cell}
        spoilt |= {k for k, name in enumerate(table.headings) if name and k not in filled and not _REMARKS.match(name)}
        self._table = table = replace(table, numeric=sorted((set(table.numeric) | spoilt) - dates))
        self._time, self._signals = clocks.sort_columns(table.headings, table.numeric, self._sound_part)
        self._clock = self._clock if self._time is None else None
        self._width = max(map(len, sample))

    def _sound_part(self, column: int) -> Array:
        try:
            return self._table.column(column)
        except InputError:
            return np.zeros(0)

    def columns(self) -> Columns:
        table = self._table
        stated = units.stated_in("\n".join([table.title, " ".join(table.headings)]))
        return Columns(
            [table.headings[k] for k in self._signals], [k + 1 for k in self._signals], stated, None, self._blocks
        )

    def _blocks(self, places: Sequence[int]) -> Iterator[Block]:
        wanted = [self._signals[place] for place in places] + ([] if self._time is None else [self._time])
        before, turns, last = 0, 0.0, None
        for text in self._chunks():
            quick = self._quickly(text, wanted) if before else None
            values, stamps, lines = quick or self._carefully(text, wanted, before)
            lines, before, times = lines + before, before + text.count("\n"), None
            if not len(lines):
                continue
            if self._time is not None:
                values, times = values[:-1], values[-1] * clocks.seconds_in(self._table.headings[self._time])
            elif self._clock is not None:
                seconds, period = clocks.clock_seconds(stamps, lines)
                wraps = turns + np.cumsum(np.diff(seconds, prepend=seconds[0] if last is None else last) < -period / 2)
                times, turns, last = seconds + period * wraps, wraps[-1], seconds[-1]
            yield Block(values, times, lines)

    def _quickly(self, text: str, wanted: list[int]) -> tuple[Array, list[str], Array] | None:
        """A block in which every line is a plain row, or None."""
        separator, count = self._table.rows.separator, text.count("\n") + (not text.endswith("\n"))
        if self._table.mark == ",":
            if separator == "," or (self._clock is None and "." in text):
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
            values, stamps = read(wanted, float), [] if self._clock is None else read([self._clock], object)[0].tolist()
        except ValueError:
            return None
        whole = values.shape[1] == count and np.isfinite(values).all()
        return (values, stamps, np.arange(1, count + 1)) if whole else None

    def _carefully(self, text: str, wanted: list[int], before: int) -> tuple[Array, list[str], Array]:
        """Any block. A later one is read under the first, whose header explains it, and at its own line numbers."""
        table: NumberTable = self._table
        if before:
            whole = number_table(self._head + text, skipped=(self._head.count("\n"), before))
            rows = [
                (cells, line) for cells, line in zip(whole.rows.cells, whole.rows.lines, strict=True) if line > before
            ]
            table = replace(whole, rows=Rows([cells for cells, _ in rows], [line for _, line in rows]))
        stamps = [] if self._clock is None else [(cells[self._clock :] or [""])[0] for cells in table.rows.cells]
        return np.array([table.column(k) for k in wanted]), stamps, np.array(table.rows.lines, int) - before
