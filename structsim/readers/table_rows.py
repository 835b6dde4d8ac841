"""Rows of named columns, from a CSV file, a DataFrame or a list, each checked and with its place for messages."""

import os
import re
from pathlib import Path
from typing import Any, TypeVar

from structsim import units
from structsim.errors import InputError, unknown, within
from structsim.readers.cells import Rows, decimal_mark, is_summary, split_rows, to_numbers
from structsim.readers.columns import Heading, heading_readings
from structsim.readers.decoding import read_text
from structsim.settings import Settings, in_folder

Row = TypeVar("Row", bound=Settings)


def _length_units(power: int) -> dict[str, float]:
    """Such as mm2, with its worth in SI."""
    exponent = "" if power == 1 else str(power)
    return {name + exponent: scale**power for name, scale in units.LENGTHS.items()}


_NOTES = ("", "note", "notes", "comment", "comments", "description", "remark", "remarks")
_LENGTH_POWERS = {"x": 1, "y": 1, "z": 1, "area": 2, "strong": 4, "weak": 4, "torsion": 4}
# The columns that hold numbers, each with the units that it may state.
_UNITS: dict[str, dict[str, float]] = {
    **{column: _length_units(power) for column, power in _LENGTH_POWERS.items()},
    "mass": {"kg": 1.0, "t": 1e3},
    "modulus": {"pa": 1.0, "kpa": 1e3, "mpa": 1e6, "gpa": 1e9, "n/mm2": 1e6},
    "density": {"kg/m3": 1.0},
    "load": {"n": 1.0, "kn": 1e3, "n/m": 1.0, "kn/m": 1e3},
    "floor": {},
}


def rows_of(key: str, source: Any, kind: type[Row], aliases: dict[str, str]) -> list[tuple[str, Row]]:
    """Each row of the setting `key` as a `kind`, in SI units, after its place. `aliases` are other names of columns."""
    names = {name: name for name in kind.model_fields} | aliases
    if isinstance(source, str | os.PathLike):
        path = in_folder(Path(source))
        with within(path):
            raw = {f"{path}: line {line}": row for line, row in _read(path, names).items()}
    else:
        records = source.to_dict("records") if hasattr(source, "to_dict") else source
        if not isinstance(records, list | tuple) or not all(isinstance(row, dict) for row in records):
            raise InputError(f"{key} should be a file, a DataFrame or a list of tables")
        count = _count_above_summaries([_filled_cells(row) for row in records])
        raw = {f"{key}[{number}]": row for number, row in enumerate(records[:count])}
    if not raw:
        raise InputError(f"{key} has no rows")
    rows = []
    for place, row in raw.items():
        with within(place):
            rows.append((place, kind(**_values(row, names))))
    return rows


def _is_blank(value: Any) -> bool:
    return value is None or str(value) in ("", "nan", "<NA>")


def _filled_cells(row: dict[Any, Any]) -> list[str]:
    return [str(value) for value in row.values() if not _is_blank(value)]


def _count_above_summaries(rows: list[list[str]]) -> int:
    """How many rows a table has without the totals at its end."""
    count = len(rows)
    while count and is_summary(rows[count - 1]):
        count -= 1
    return count


def _heading(text: object, names: dict[str, str]) -> Heading:
    """ "X (mm)", "x/mm" or "x_mm" as x in mm."""
    heading = str(text).strip("# ").lower()
    if heading not in names:
        for name, unit in heading_readings(heading):
            if name in _NOTES or names.get(name) in _UNITS or (name in names and heading.endswith((")", "]"))):
                return Heading(name, units.spelled(unit or ""))
    return Heading(heading, None)


def _values(row: dict[Any, Any], names: dict[str, str]) -> dict[str, Any]:
    """A row's values under their fields' own names, in SI units."""
    values = {}
    for heading, value in row.items():
        name, unit = _heading(heading, names)
        if name in _NOTES or _is_blank(value):
            continue
        if name not in names:
            raise unknown("column", heading, dict.fromkeys([*names.values(), "note"]))
        field = names[name]
        if field in values:
            raise InputError(f"two columns give {field}")
        values[field] = _in_si(field, value, unit) if unit else value
    return values


def _in_si(field: str, value: Any, unit: str) -> float:
    scales = _UNITS.get(field, {})
    if unit not in scales:
        raise unknown(f"unit of {field}", unit, scales)
    if not isinstance(value, int | float):
        raise InputError(f"{field} should be a number, not {value!r}")
    return value * scales[unit]


def _read(path: Path, names: dict[str, str]) -> dict[int, dict[str, Any]]:
    """A file's rows by their line numbers, each as its cells by heading."""
    rows = split_rows(read_text(path))
    top = _header_place(rows, names)
    header = rows.cells[top]
    numeric = [place for place, cell in enumerate(header) if names.get(_heading(cell, names).name) in _UNITS]
    below = range(top + 1, len(rows.cells))
    body = rows.taken([k for k in below if rows.cells[k] != header and not _is_remark(rows.cells[k])])
    body = body.taken(range(_count_above_summaries(body.cells)))
    if body.cells and _holds_units(body.cells[0], numeric):
        header = _with_units(header, body.cells[0], numeric)
        body = body.taken(range(1, len(body.cells)))
    mark = _mark([cell for place in numeric for cell in body.column(place)], rows.separator)
    records = {}
    for line, row in zip(body.lines, body.cells, strict=True):
        if any(cell for place, cell in enumerate(row) if place >= len(header) or not header[place]):
            raise InputError(f"line {line} has a value under no heading")
        record: dict[str, Any] = dict(zip(header, row, strict=False))
        for place in numeric:
            if place < len(row) and row[place]:
                record[header[place]] = float(to_numbers([row[place]], [line], mark, header[place])[0])
        records[line] = record
    return records


def _is_remark(row: list[str]) -> bool:
    """A comment, or a row of dashes: a rule, or a row of units that states none."""
    return row[0][:2] in ("#", "# ") or not "".join(row).strip("-")


def _header_place(rows: Rows, names: dict[str, str]) -> int:
    """The first row that names two known columns."""
    for place, row in enumerate(rows.cells):
        known = {names.get(_heading(cell, names).name) for cell in row} - {None}
        if len(known) >= 2:
            headings = [cell for cell in row if cell]
            if len(set(headings)) < len(headings):
                raise InputError(f"line {rows.lines[place]}: a column is named twice")
            return place
    raise InputError(f"it has no header row; name its columns from {', '.join(dict.fromkeys(names.values()))}")


def _holds_units(row: list[str], numeric: list[int]) -> bool:
    cells = [row[place] for place in numeric if place < len(row) and row[place].strip("-")]
    known = {unit for scales in _UNITS.values() for unit in scales}
    return bool(cells) and all(units.spelled(cell) in known for cell in cells)


def _with_units(header: list[str], unit_row: list[str], numeric: list[int]) -> list[str]:
    joined = list(header)
    for place in numeric:
        unit = unit_row[place].strip("()[]-") if place < len(unit_row) else ""
        if unit and f"({unit})" not in header[place]:
            joined[place] += f" ({unit})"
    return joined


def _mark(cells: list[str], separator: str) -> str:
    """The decimal mark. Where semicolons separate, a point before three digits may as well set thousands apart."""
    mark = decimal_mark(cells)
    dotted = [cell for cell in cells if "." in cell]
    may_be_grouped = dotted and all(re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", cell) for cell in dotted)
    if separator == ";" and mark == "." and may_be_grouped:
        raise InputError(
            f"the point in {dotted[0]!r} may mark decimals or thousands; save the numbers without grouping"
        )
    return mark
