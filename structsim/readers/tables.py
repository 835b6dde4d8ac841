"""Columns of samples in text as people save it, among titles, blank rows, comments and footers."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from pathlib import Path

import numpy as np

from structsim.arrays import Array
from structsim.errors import InputError
from structsim.readers import titles
from structsim.readers.cells import (
    NUMBER,
    Rows,
    decimal_mark,
    is_number,
    is_summary,
    split_rows,
    spread_sample,
    to_numbers,
)
from structsim.readers.clocks import CLOCK
from structsim.readers.columns import LEADING, Column, Label, describe
from structsim.readers.decoding import read_text
from structsim.readers.header_rows import is_unit_row, names_columns, table_header
from structsim.readers.signatures import UnreadFormatError
from structsim.units import ACCELERATION

# Also "(0.5)", "0.5-" and "0.5 g". Such a column is refused by its cells, and never passed over for the next one.
_LIKE_NUMBER = re.compile(rf"\(?{NUMBER.pattern}(\)|-| ?(g|s|ms|gal|[cm]?m/s\S*))?", re.IGNORECASE)
_SAMPLE_VALUE = re.compile(r"[-+]?\d*[.,]\d|0$|nan$", re.IGNORECASE)  # as data would hold, and a title seldom
_MISSING = re.compile(r"|-+|[-+]?inf|#?n/?a|nan|null|none|#[\w/]+[!?]", re.IGNORECASE)
_COMMENTS = ("#", "# ", "%", "% ")
_COMPARED_ROWS = 50  # under a row of whole numbers, that show whether it is headings or samples
_STANDS_OUT = 100  # times the samples that follow; no recording starts with such a jump in every channel


@dataclass(frozen=True)
class NumberTable:
    """Columns of samples, under any title and header."""

    title: str  # all the text above the headings
    labels: list[Label]  # one for each column
    numeric: list[int]  # the places of the columns that hold numbers
    rows: Rows
    mark: str  # the decimal mark

    def column(self, index: int) -> Array:
        return to_numbers(self.rows.column(index), self.rows.lines, self.mark, f"column {index + 1}")

    def leading(self, index: int) -> Array:
        """A column's first values, or none if one of them is no number."""
        try:
            return to_numbers(self.rows.column(index, LEADING), self.rows.lines, self.mark, "")
        except InputError:
            return np.zeros(0)

    def described(self, expected: str = ACCELERATION, *, has_clock: bool = False) -> list[Column]:
        """What each column of numbers is."""
        labels = {place: self.labels[place] for place in self.numeric}
        shared_unit = titles.stated_unit(self.title)
        return describe(labels, self.leading, shared_unit=shared_unit, expected=expected, has_clock=has_clock)

    def across(self) -> Array:
        """Every number, row after row."""
        for line, row in zip(self.rows.lines[:-1], self.rows.cells[:-1], strict=True):
            if len(row) <= self.numeric[-1]:
                raise InputError(f"line {line} has fewer values than the others")
        cells = [cell for row in self.rows.cells for cell in row if cell]
        lines = [line for row, line in zip(self.rows.cells, self.rows.lines, strict=True) for cell in row if cell]
        return to_numbers(cells, lines, self.mark, "it")


def read_table(path: Path) -> NumberTable:
    return number_table(read_text(path))


def number_table(text: str, *, gap_after: int = 0, gap: int = 0) -> NumberTable:
    """Find the samples in a text. Where it leaves out `gap` lines of its file, they come after its line `gap_after`."""
    rows = split_rows(text)
    if gap:
        rows = replace(rows, lines=[line + gap if line > gap_after else line for line in rows.lines])
    sample = spread_sample(rows.cells)
    counts = Counter(place for row in sample for place, cell in enumerate(row) if _LIKE_NUMBER.fullmatch(cell))
    numeric = sorted(place for place, count in counts.items() if count >= len(sample) / 2)
    if not numeric:
        raise UnreadFormatError("it has no column of numbers")
    width = Counter(map(len, sample)).most_common(1)[0][0]
    shape = _RowShape(numeric, width)
    first = shape.first_row(rows.cells)
    above = rows.cells[:first]
    body = _without_remarks(rows, range(first, shape.last_row(rows.cells) + 1), above)
    for line, row in zip(body.lines, body.cells, strict=True):
        if any(row[width:]):
            raise InputError(f"line {line} has {len(row)} values, where the others have {width}")
    with_commas = [row[place] for row in body.cells for place in numeric if place < len(row) and "," in row[place]]
    header = table_header(above, numeric, width)
    return NumberTable(header.title, header.labels, numeric, body, decimal_mark([*with_commas, *chain(*sample)]))


def _without_remarks(rows: Rows, places: range, above: list[list[str]]) -> Rows:
    """The rows at some places, without comments and without repeats of the header."""
    header = {tuple(row) for row in above if not all(map(is_number, row))}
    cells = rows.cells
    return rows.taken([k for k in places if cells[k][0][:2] not in _COMMENTS and tuple(cells[k]) not in header])


@dataclass(frozen=True)
class _RowShape:
    """What a row of samples looks like. A spoilt row at either end counts as one, so that reading it fails aloud."""

    numeric: list[int]
    width: int

    def first_row(self, rows: list[list[str]]) -> int:
        first = self._first_full_row(rows, 0)
        if first is None:
            raise UnreadFormatError("it has no full row of numbers")
        top = 0  # the highest row that could hold samples
        if self._holds_headings(rows, first):
            top = first + 1
            first = self._first_full_row(rows, top) or top
        while first > top and self._is_spoilt(rows, first - 1):
            first -= 1
        return first

    def last_row(self, rows: list[list[str]]) -> int:
        candidates = (k for k in reversed(range(len(rows))) if not is_summary(rows[k]))
        return next((k for k in candidates if self._is_data(rows[k]) or self._starts_as_data(rows[k])), 0)

    def _first_full_row(self, rows: list[list[str]], start: int) -> int | None:
        full = (k for k in range(start, len(rows)) if len(rows[k]) > self.numeric[-1] and self._is_data(rows[k]))
        return next(full, None)

    def _cells(self, row: list[str]) -> list[str]:
        return [row[place] for place in self.numeric if place < len(row)]

    def _is_data(self, row: list[str]) -> bool:
        cells = self._cells(row)
        fits = not any(row[self.width :]) and any(map(_LIKE_NUMBER.fullmatch, cells))
        return fits and all(_LIKE_NUMBER.fullmatch(cell) or _MISSING.fullmatch(cell) for cell in cells)

    def _starts_as_data(self, row: list[str]) -> bool:
        return len(row) > self.numeric[0] and bool(_SAMPLE_VALUE.match(row[self.numeric[0]]))

    def _is_spoilt(self, rows: list[list[str]], place: int) -> bool:
        row = rows[place]
        before = rows[place - 1] if place else []
        under_header = len(before) == self.width and not any(map(is_number, before))
        has_sample = any(map(_SAMPLE_VALUE.match, row))
        return len(row) == self.width and (self._starts_as_data(row) or (under_header and has_sample))

    def _holds_headings(self, rows: list[list[str]], place: int) -> bool:
        """Whether the first row of numbers names the columns, as "101,102,103" and pandas' "0,1,2" do."""
        cells = self._cells(rows[place])
        names = cells if cells[0] else cells[1:]  # pandas leaves the heading of its index empty
        below = rows[place + 1 : place + 1 + _COMPARED_ROWS]
        numbers = [_rough_value(name) for name in names]
        if not below or not names or not all(map(float.is_integer, numbers)) or len(set(numbers)) < len(numbers):
            return False
        if is_unit_row(below[0]):
            return True
        if any(map(CLOCK.search, below[0])):
            return not any(map(CLOCK.search, rows[place]))
        before = rows[place - 1] if place else []
        if self.width > 1 and names_columns(before, self.numeric, self.width) and not is_unit_row(before):
            return False
        samples = [self._cells(row) for row in below if len(row) > self.numeric[-1]]
        if len(samples) < 3 or (cells[0] and _starts_even_times(cells[0], [row[0] for row in samples])):
            return False
        values = [cell for row in samples for cell in row[-len(names) :]]
        # A lone number may also be a count of the samples, which a record's reader refuses.
        is_count = len(cells) == 1 and 0 <= len(rows) - place - numbers[0] <= 3
        return not is_count and _differs_from_samples(names, values)


def _differs_from_samples(names: list[str], values: list[str]) -> bool:
    """Whether some whole numbers are far larger than the values under them, or count up, or alone lack decimals."""
    numbers = [_rough_value(name) for name in names]
    if min(numbers) > _STANDS_OUT * max(abs(_rough_value(cell)) for cell in values) > 0:
        return True
    if len(names) < 2 or not all(map(str.isdecimal, names)):
        return False
    counts_up = len(names) > 2 and all(second == first + 1 for first, second in pairwise(numbers))
    with_decimals = sum(not cell.lstrip("+-").isdecimal() for cell in values)
    return counts_up or with_decimals > 0.9 * len(values)


def _rough_value(cell: str) -> float:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return np.nan


def _starts_even_times(first: str, following: list[str]) -> bool:
    """Whether a cell is one step before the times under it."""
    steps = np.diff([_rough_value(cell) for cell in (first, *following)])
    return bool((steps > 0).all() and steps[0] < 2 * steps[1:].max())
