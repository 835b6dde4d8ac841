"""Delimited text as cells, and cells as numbers: any separator, decimal commas and grouped digits."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from structsim.arrays import Array
from structsim.errors import InputError

Item = TypeVar("Item")

NUMBER = re.compile(r"[-+]?(\d[\d.,]*|[.,]\d+)([ed][-+]?\d+)?", re.IGNORECASE)
_SAMPLE = 200  # lines that decide the layout
_SEPARATORS = ";\t|,"  # the comma comes last, since it may also mark decimals
_COMMA_NUMBER = re.compile(r"[-+]?\d*(,\d+)?(e[-+]?\d+)?", re.IGNORECASE)
_DECIMAL_COMMA_SIGNS = re.compile(r"(^|\s)-0,|,0\d|\d\s+[-\d]|e", re.IGNORECASE)  # no two whole numbers look so
_SPACE_BETWEEN_DIGITS = re.compile(r"\d \d{3}")
_GROUPED_BY_SPACES = re.compile(r"[-+]?[1-9]\d{0,2}( \d{3})+([.,]\d*)?")  # as French Excel writes "1 200,5"
_SUMMARY = re.compile(r"((grand |sub-?)?totals?|sum|summe|gesamt|mean|average)\s*:?", re.IGNORECASE)
_WORDS = re.compile(r'"[^"]*"|[^\s(\[]*\s*[(\[][^)\]]*[)\]]|\S+')  # "time (s)" is one heading


@dataclass(frozen=True)
class Rows:
    """The cells of the lines that hold any."""

    cells: list[list[str]]
    lines: list[int]  # counted from 1
    separator: str = ","

    def taken(self, places: Sequence[int]) -> "Rows":
        return Rows([self.cells[place] for place in places], [self.lines[place] for place in places], self.separator)

    def column(self, index: int, count: int | None = None) -> list[str]:
        """The cells at one place in the first `count` rows. A short row gives an empty one."""
        return [row[index] if index < len(row) else "" for row in self.cells[:count]]


def split_rows(text: str) -> Rows:
    text = text.replace("\N{MINUS SIGN}", "-").replace("\N{NO-BREAK SPACE}", " ")  # as typesetting writes numbers
    text = text.replace("\N{NARROW NO-BREAK SPACE}", " ")
    numbered = {number: line for number, line in enumerate(text.splitlines(), 1) if line.strip(' \t,;|"')}
    if not numbered:
        raise InputError("it is empty")
    lines = list(numbered.values())
    separator = _separator(lines)
    try:
        rows = [_split(line, separator) for line in lines]
    except csv.Error as error:
        raise InputError(f"it is not a table: {error}") from None
    cells = [[cell.strip(" \t\"'") for cell in row] for row in rows]
    if separator != " " and _SPACE_BETWEEN_DIGITS.search(text):
        cells = [[_without_grouping_spaces(cell) for cell in row] for row in cells]
    return Rows(cells, list(numbered), separator)


def _without_grouping_spaces(cell: str) -> str:
    return cell.replace(" ", "") if _GROUPED_BY_SPACES.fullmatch(cell) else cell


def is_summary(row: Sequence[str]) -> bool:
    """Whether a row is one that a spreadsheet puts under a table: a word such as "Total", and then only numbers."""
    filled = [cell for cell in row if cell]
    return bool(filled) and bool(_SUMMARY.fullmatch(filled[0])) and all(map(is_number, filled[1:]))


def _split(line: str, separator: str) -> list[str]:
    if separator == " ":
        words = line.replace('"', "").split()
        return words if words and is_number(words[0]) else _WORDS.findall(line) or [""]
    if '"' in line:
        return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return line.split(separator)


def spread_sample(items: Sequence[Item]) -> list[Item]:
    """Items from all over, but not from the start, where a title would be."""
    return list(items[len(items) // 3 :: len(items) // _SAMPLE + 1])


def is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell))


def _separator(lines: list[str]) -> str:
    """The mark between cells. A space stands for any run of white space."""
    sample = [re.sub(r'"[^"]*"', "0", line) for line in spread_sample(lines)]
    common = (mark for mark in _SEPARATORS if sum(mark in line for line in sample) > len(sample) / 2)
    separator = next(common, " ")
    numeric = [line for line in sample if not re.search("[a-df-z]", line, re.IGNORECASE)]
    if separator != "," or not numeric or not all(map(_COMMA_NUMBER.fullmatch, " ".join(numeric).split())):
        return separator
    # Each line is like "0,25": a decimal comma, or two whole numbers.
    if any(_DECIMAL_COMMA_SIGNS.search(line.strip()) for line in numeric):
        return " "
    has_two_headings = any(re.fullmatch(r"\D[^,]*,\D[^,]*", line) for line in lines[:_SAMPLE])
    if has_two_headings:
        return ","
    raise InputError(f"{numeric[0].strip()!r} may be one number or two; add a header row, or use decimal points")


def decimal_mark(cells: Sequence[str]) -> str:
    """The mark that these numbers use, or an error where "1,234" could be read in two ways."""
    with_comma = [cell for cell in cells if "," in cell and is_number(cell)]
    if not with_comma:
        return "."
    with_both = next((cell for cell in with_comma if "." in cell), None)
    if with_both:
        return "," if with_both.rfind(",") > with_both.rfind(".") else "."
    if not all(_grouped(",").fullmatch(cell) for cell in with_comma):
        return ","
    if any("." in cell and is_number(cell) and not _grouped(".").fullmatch(cell) for cell in cells):
        return "."
    raise InputError(
        f"the comma in {with_comma[0]!r} may mark decimals or thousands; save the numbers without grouping"
    )


def _grouped(mark: str) -> re.Pattern[str]:
    """A number whose thousands are set apart by `mark`."""
    return re.compile(rf"[-+]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+([^{mark}\d]\d*)?")


def to_numbers(cells: Sequence[str], lines: Sequence[int], mark: str, what: str) -> Array:
    """Finite numbers, or an error that names the line. `mark` is the decimal mark."""
    if mark == "." and "_" not in "".join(cells):  # NumPy would read "1_0" as 10
        try:
            values = np.array(cells, float)
            if np.isfinite(values).all():
                return values
        except ValueError:
            pass  # the loop below reads what it can, and names what it cannot
    grouping = "," if mark == "." else "."
    grouped = _grouped(grouping)
    values = np.empty(len(cells))
    for row, cell in enumerate(cells):
        plain = cell.replace(grouping, "") if grouping in cell and grouped.fullmatch(cell) else cell
        is_valid = is_number(plain) and grouping not in plain and plain.count(mark) < 2
        values[row] = float(plain.replace(mark, ".").lower().replace("d", "e")) if is_valid else np.nan
        if not np.isfinite(values[row]):
            problem = f"holds {cell[:40]!r}, which is not a finite number" if cell else "has no value"
            raise InputError(f"line {lines[row]}: {what} {problem}")
    return values
