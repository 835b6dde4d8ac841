"""A table with a row for each time and a column for each feature, such as frequencies. Cells may be empty."""

from collections import Counter
from itertools import dropwhile
from pathlib import Path

import numpy as np

from structsim.arrays import Array
from structsim.errors import InputError
from structsim.readers.cells import Rows, decimal_mark, is_number, is_summary, split_rows, to_numbers
from structsim.readers.decoding import read_text

_MISSING = {"", "-", "na", "n/a", "nan", "null", "none", "#n/a"}  # as spreadsheets, R and pandas write a gap


def read_features(path: Path) -> dict[str, Array]:
    """The columns of numbers, by heading, with NaN in their gaps. Text, dates and unnamed columns are left out."""
    rows = split_rows(read_text(path))
    top = _header_place(rows)
    header = rows.cells[top]
    twice = [name for name, count in Counter(header).items() if name and count > 1]
    if twice:
        raise InputError(f"two columns are called {twice[0]!r}; rename one")
    body = _body(rows, top)
    for line, row in zip(body.lines, body.cells, strict=True):
        if any(row[len(header) :]):
            raise InputError(f"line {line} has a value under no heading")
    columns = {name: body.column(place) for place, name in enumerate(header) if name}
    numeric = {name: cells for name, cells in columns.items() if _holds_numbers(cells)}
    mark = decimal_mark([cell for cells in numeric.values() for cell in cells])
    return {name: _with_gaps(cells, body.lines, mark, name) for name, cells in numeric.items()}


def _header_place(rows: Rows) -> int:
    """The fullest row above the first row of numbers. Any others there are titles, or units."""
    usual_length = len(rows.cells[len(rows.cells) // 2])  # which a title such as "Year, 2024" falls short of
    first = next((place for place, row in enumerate(rows.cells) if len(row) >= usual_length and _has_value(row)), 0)
    if not first:
        raise InputError("a table of features needs a row of headings that are not numbers, and rows of numbers below")
    return max(range(first), key=lambda place: sum(map(bool, rows.cells[place])))


def _body(rows: Rows, top: int) -> Rows:
    """From the first row of numbers on, without repeated headings, sums and remarks."""
    header = rows.cells[top]
    places = dropwhile(lambda place: not _has_value(rows.cells[place]), range(top + 1, len(rows.cells)))
    return rows.taken([place for place in places if _is_data(rows.cells[place], header)])


def _is_data(row: list[str], header: list[str]) -> bool:
    is_comment = row[0][:2] in ("#", "# ")
    is_remark = len(row) < len(header) and not _has_value(row)
    return not (row == header or is_comment or is_remark or is_summary(row))


def _has_value(row: list[str]) -> bool:
    return any(map(_is_value, row))


def _is_value(cell: str) -> bool:
    """A date such as 01.02.2024 is none."""
    return is_number(cell) and (cell.count(".") < 2 or all(len(part) >= 3 for part in cell.split(".")[1:]))


def _holds_numbers(cells: list[str]) -> bool:
    """If most of its values are numbers, the rest are mistakes, and not a reason to pass over the column."""
    filled = [cell for cell in cells if cell.lower() not in _MISSING]
    return 2 * sum(map(_is_value, filled)) >= len(filled)


def _with_gaps(cells: list[str], lines: list[int], mark: str, name: str) -> Array:
    filled = [row for row, cell in enumerate(cells) if cell.lower() not in _MISSING]
    values = np.full(len(cells), np.nan)
    values[filled] = to_numbers([cells[row] for row in filled], [lines[row] for row in filled], mark, name)
    return values
