"""The rows above a table's samples: its title, its headings and its row of units."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from structsim import units
from structsim.readers import titles
from structsim.readers.columns import Label, names_time

_UNITS_KEY = re.compile(r"\W*(y[\s_]?)?(units?|einheit(en)?)\W*", re.IGNORECASE)
_RULE = re.compile(r"[-=_# ]*")  # a line drawn under the headings


class TableHeader(NamedTuple):
    title: str  # the text that is neither headings nor units
    labels: list[Label]  # one for each column, empty where the file says nothing


def table_header(above: list[list[str]], numeric: Sequence[int], width: int) -> TableHeader:
    """Read the rows above the samples. The units may stand below the headings or above them.

    numeric: the places of the columns of numbers.  width: the cells in a row of samples.
    """
    if len(above) >= 3 and above[0][0] == "TOA5":  # Campbell's: the logger, names, units, and how each was sampled
        return TableHeader("", _labels(above[1], above[2], width))
    rows = [[cell for cell in row if cell not in ("#", "%")] for row in above if not _RULE.fullmatch("".join(row))]
    rows = [row for row in rows if row]
    if width == 1:
        rows = [[" ".join(row)] for row in rows]

    unit_row: list[str] = []
    if len(rows) > 1 and names_columns(rows[-2], numeric, width) and _is_under_names(rows[-1], rows[-2], width):
        unit_row = rows.pop()
    headings: list[str] = []
    if rows and names_columns(rows[-1], numeric, width):
        headings = rows.pop()
    if not unit_row and width > 1:
        candidates = [row for row in rows if len(row) > numeric[-1] and not any(row[width:]) and is_unit_row(row)]
        if candidates:
            unit_row = candidates[-1]
            rows.remove(unit_row)
    if not unit_row and is_unit_row(headings) and any(units.kind(cell) == units.ACCELERATION for cell in headings):
        unit_row = headings
        headings = []

    title = "\n".join(" ".join(row).strip() for row in rows)
    everything = "\n".join([title, " ".join(headings)])
    listed = titles.listed_headings(everything, width)
    if listed or (width == 1 and headings and _is_statement(headings[0])):
        return TableHeader(everything, _labels(listed or [], unit_row, width))
    return TableHeader(title, _labels(headings, unit_row, width))


def names_columns(row: list[str], numeric: Sequence[int], width: int) -> bool:
    """Whether a row has a cell over each column of numbers. The first may lack one, as pandas' index does."""
    fits = len(row) > numeric[-1] and not any(row[width:])
    return fits and all(row[place] for place in numeric[1:] or numeric)


def is_unit_row(row: list[str]) -> bool:
    """Whether a row holds nothing but units, or says that it is the row of units."""
    filled = [cell for cell in row if cell.strip("-")]
    if len(filled) > 1 and any(map(_UNITS_KEY.fullmatch, filled)) and any(map(units.kind, filled)):
        return True
    return bool(filled) and all(units.kind(cell) for cell in filled)


def _is_under_names(row: list[str], names: list[str], width: int) -> bool:
    """Whether the last row above the samples holds the units of the headings before it."""
    if any(row[width:]) or (is_unit_row(names) and not is_unit_row(row)):
        return False
    for cell, name in zip(row, names, strict=False):
        quantity = units.kind(cell)
        if cell.startswith(("(", "[")) or quantity == units.ACCELERATION:
            return True
        if quantity == units.TIME and names_time(name):
            return True
    return is_unit_row(row)


def _is_statement(line: str) -> bool:
    """Whether the line above a lone column states its unit or rate, and so is no heading."""
    return bool(units.stated_in(line) or titles.stated_rate(line) or re.match(r"\W*units?\b", line, re.IGNORECASE))


def _labels(headings: list[str], unit_row: list[str], width: int) -> list[Label]:
    blank = [""] * width
    pairs = zip([*headings, *blank][:width], [*unit_row, *blank][:width], strict=True)
    return [Label(heading.lstrip("#% "), unit.lstrip("# ")) for heading, unit in pairs]
