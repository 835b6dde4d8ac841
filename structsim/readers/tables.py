"""Delimited text as people save it: any separator, decimal commas, titles, blank rows and footers."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np

from structsim import units
from structsim.arrays import Array
from structsim.errors import InputError

SIZE_LIMIT = 100_000_000  # bytes
_SAMPLE = 200  # lines that decide the layout
_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)([ed][-+]?\d+)?", re.IGNORECASE)
# Also "(0.5)", "0.5-" and "0.5 g". Such a column is refused by its cells, and never passed over for the next one.
_LIKE_NUMBER = re.compile(rf"\(?{_NUMBER.pattern}(\)|-| ?(g|s|ms|gal|[cm]?m/s\S*))?", re.IGNORECASE)
_SAMPLE_VALUE = re.compile(r"[-+]?\d*[.,]\d|0$|nan$", re.IGNORECASE)  # as data would hold, and a title seldom
_COMMENTS = ("#", "# ", "%", "% ")
_COMMA_NUMBER = re.compile(r"[-+]?\d*(,\d+)?(e[-+]?\d+)?", re.IGNORECASE)
_MISSING = re.compile(r"|-+|[-+]?inf|#?n/?a|nan|null|none|#[\w/]+[!?]", re.IGNORECASE)
_WORDS = re.compile(r'"[^"]*"|[^\s(\[]*\s*[(\[][^)\]]*[)\]]|\S+')  # "time (s)" is one heading


def read_text(path: Path) -> str:
    if path.stat().st_size > SIZE_LIMIT:
        raise InputError(f"it is past the limit of {SIZE_LIMIT // 10**6} MB for a text file")
    return cleaned(path.read_text(encoding="utf-8-sig", errors="replace"))


def cleaned(text: str) -> str:
    if "\0" in text.rstrip("\0"):
        raise InputError("it is not UTF-8 text; save it as CSV UTF-8, not as Unicode text or as a workbook")
    return text.rstrip("\0\x1a").replace("\N{MINUS SIGN}", "-").replace("\N{NO-BREAK SPACE}", " ")


@dataclass(frozen=True)
class Rows:
    """The cells of the lines that hold any."""

    cells: list[list[str]]
    lines: list[int]  # counted from 1
    separator: str = ","


def split_rows(text: str) -> Rows:
    numbered = [(number, line) for number, line in enumerate(text.splitlines(), 1) if line.strip(' \t,;|"')]
    if not numbered:
        raise InputError("it is empty")
    numbers, lines = map(list, zip(*numbered, strict=True))
    separator = _separator(_sample(lines), lines)
    if separator == " ":
        cells = [
            line.replace('"', "").split() if _is_number(line.split()[0]) else _WORDS.findall(line) for line in lines
        ]
    else:
        try:
            cells = [
                next(csv.reader([line], delimiter=separator, skipinitialspace=True))
                if '"' in line
                else line.split(separator)
                for line in lines
            ]
        except csv.Error as error:
            raise InputError(f"it is not a table: {error}") from None
    return Rows([[cell.strip(" \t\"'") for cell in row] for row in cells], numbers, separator)


def _sample(items: Sequence) -> list:
    """Items from all over, but not from the start, where a title would be."""
    return list(items[len(items) // 3 :: len(items) // _SAMPLE + 1])


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def _separator(sample: list[str], lines: list[str]) -> str:
    unquoted = [re.sub(r'"[^"]*"', "0", line) for line in sample]
    separator = next((mark for mark in ";\t|," if sum(mark in line for line in unquoted) > len(sample) / 2), " ")
    numeric = [line for line in unquoted if not re.search("[a-df-z]", line, re.IGNORECASE)]
    if separator != "," or not numeric or not all(map(_COMMA_NUMBER.fullmatch, " ".join(numeric).split())):
        return separator
    # Each line is like "0,25": a decimal comma, or two whole numbers.
    if any(re.search(r"(^|\s)-0,|,0\d|\d\s+[-\d]|e", line.strip(), re.IGNORECASE) for line in numeric):
        return " "
    if any(re.fullmatch(r"\D[^,]*,\D[^,]*", line) for line in lines[:_SAMPLE]):
        return ","
    raise InputError(f"{numeric[0].strip()!r} may be one number or two; add a header row, or use decimal points")


def decimal_mark(cells: Sequence[str]) -> str:
    """The mark that these numbers use, or an error where "1,234" could be read in two ways."""
    commas = [cell for cell in cells if "," in cell and _is_number(cell)]
    if not commas:
        return "."
    if both := next((cell for cell in commas if "." in cell), None):
        return "," if both.rfind(",") > both.rfind(".") else "."
    if not all(_grouped(",").fullmatch(cell) for cell in commas):
        return ","
    if any("." in cell and _is_number(cell) and not _grouped(".").fullmatch(cell) for cell in cells):
        return "."
    raise InputError(f"the comma in {commas[0]!r} may mark decimals or thousands; save the numbers without grouping")


def _grouped(mark: str) -> re.Pattern[str]:
    return re.compile(rf"[-+]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+([^{mark}\d]\d*)?")


def to_numbers(cells: Sequence[str], lines: Sequence[int], mark: str, what: str) -> Array:
    """Finite numbers, or an error that names the line."""
    grouping = "," if mark == "." else "."
    if mark == "." and "_" not in "".join(cells):
        try:
            if np.isfinite(values := np.array(cells, float)).all():
                return values
        except ValueError:
            pass  # the loop below reads what it can, and names what it cannot
    values, grouped = np.empty(len(cells)), _grouped(grouping)
    for k, cell in enumerate(cells):
        plain = cell.replace(grouping, "") if grouping in cell and grouped.fullmatch(cell) else cell
        valid = _is_number(plain) and grouping not in plain and plain.count(mark) < 2
        values[k] = float(plain.replace(mark, ".").lower().replace("d", "e")) if valid else np.nan
        if not np.isfinite(values[k]):
            problem = "has no value" if not cell else f"holds {cell[:40]!r}, which is not a finite number"
            raise InputError(f"line {lines[k]}: {what} {problem}")
    return values


@dataclass(frozen=True)
class NumberTable:
    """Columns of samples, under any title and header."""

    title: str  # all the text above the header
    headings: list[str]  # empty strings where there is no header
    numeric: list[int]  # the columns that hold numbers
    rows: Rows
    mark: str

    def column(self, index: int) -> Array:
        cells = [row[index] if index < len(row) else "" for row in self.rows.cells]
        return to_numbers(cells, self.rows.lines, self.mark, f"column {index + 1}")

    def across(self) -> Array:
        """Every number, row after row."""
        if short := [
            line
            for line, row in zip(self.rows.lines, self.rows.cells[:-1], strict=False)
            if len(row) <= self.numeric[-1]
        ]:
            raise InputError(f"line {short[0]} has fewer values than the others")
        cells = [
            (cell, line) for row, line in zip(self.rows.cells, self.rows.lines, strict=True) for cell in row if cell
        ]
        return to_numbers([cell for cell, _ in cells], [line for _, line in cells], self.mark, "it")


def number_table(text: str, skipped: tuple[int, int] = (0, 0)) -> NumberTable:
    """Where the text leaves out a part of its file, `skipped` gives a line of the text and its number in the file."""
    rows = split_rows(text)
    rows = replace(rows, lines=[line + (skipped[1] - skipped[0]) * (line > skipped[0]) for line in rows.lines])
    sample = _sample(rows.cells)
    counts = Counter(k for row in sample for k, cell in enumerate(row) if _LIKE_NUMBER.fullmatch(cell))
    numeric = sorted(k for k, count in counts.items() if count >= len(sample) / 2)
    if not numeric:
        raise InputError("it has no column of numbers")
    width = Counter(map(len, sample)).most_common(1)[0][0]
    first, last = _extent(rows.cells, numeric, width)
    above = rows.cells[:first]
    repeats = set(map(tuple, above))
    kept = [
        k for k in range(first, last + 1) if not (rows.cells[k][0][:2] in _COMMENTS or tuple(rows.cells[k]) in repeats)
    ]
    body = Rows([rows.cells[k] for k in kept], [rows.lines[k] for k in kept], rows.separator)
    for line, row in zip(body.lines, body.cells, strict=True):
        if any(row[width:]):
            raise InputError(f"line {line} has {len(row)} values, where the others have {width}")
    with_commas = [row[k] for row in body.cells for k in numeric if k < len(row) and "," in row[k]]
    return NumberTable(*_header(above, numeric, width), numeric, body, decimal_mark([*with_commas, *chain(*sample)]))


def _extent(rows: list[list[str]], numeric: list[int], width: int) -> tuple[int, int]:
    """The first and last rows of data. A spoilt row at either end counts, so that reading it fails aloud."""

    def is_data(row: list[str]) -> bool:
        cells = [row[k] for k in numeric if k < len(row)]
        fits = not any(row[width:]) and any(map(_LIKE_NUMBER.fullmatch, cells))
        return fits and all(_LIKE_NUMBER.fullmatch(cell) or _MISSING.fullmatch(cell) for cell in cells)

    def starts_as_data(row: list[str]) -> bool:
        return len(row) > numeric[0] and bool(_SAMPLE_VALUE.match(row[numeric[0]]))

    def spoilt(k: int) -> bool:
        under_header = k > 0 and len(rows[k - 1]) == width and not any(map(_is_number, rows[k - 1]))
        has_sample = any(map(_SAMPLE_VALUE.match, rows[k]))
        return len(rows[k]) == width and (starts_as_data(rows[k]) or (under_header and has_sample))

    first = next((k for k, row in enumerate(rows) if len(row) > numeric[-1] and is_data(row)), None)
    if first is None:
        raise InputError("it has no full row of numbers")
    while first and spoilt(first - 1):
        first -= 1
    return first, next(k for k in reversed(range(len(rows))) if is_data(rows[k]) or starts_as_data(rows[k]))


def _header(above: list[list[str]], numeric: list[int], width: int) -> tuple[str, list[str]]:
    """The title, and each column's heading. A row of units under the names joins them, in brackets."""
    rows = [
        [cell for cell in row if cell not in ("#", "%")] for row in above if not re.fullmatch(r"[-=_# ]*", "".join(row))
    ]
    if width == 1:
        rows = [[" ".join(row)] for row in rows]

    def names_columns(row: list[str]) -> bool:
        return len(row) > numeric[-1] and not any(row[width:]) and all(row[k] for k in numeric[1:] or numeric)

    headings = [""] * width
    if rows and names_columns(rows[-1]):
        headings = [cell.lstrip("#% ") for cell in (rows.pop() + headings)[:width]]
        if (
            rows
            and names_columns(rows[-1])
            and any(units.kind(headings[k]) or headings[k][:1] in "([" for k in numeric if headings[k])
        ):
            headings = [
                f"{name} ({unit.strip('()[]')})" for name, unit in zip(rows.pop() + headings, headings, strict=False)
            ]
    return "\n".join(" ".join(row) for row in rows), headings
