"""Rows of named columns, from a CSV file, a DataFrame or a list, each checked and with its place for messages."""

import os
import re
from pathlib import Path
from typing import Any, TypeVar

from structsim import units
from structsim.errors import InputError, unknown, within
from structsim.readers.tables import decimal_mark, read_text, split_rows, to_numbers
from structsim.settings import Settings, in_folder

Row = TypeVar("Row", bound=Settings)

_NOTES = ("", "note", "notes", "comment", "comments", "description", "remark", "remarks")
_LENGTH_POWERS = {"x": 1, "y": 1, "z": 1, "area": 2, "strong": 4, "weak": 4, "torsion": 4}
_UNITS: dict[str, dict[str, float]] = {
    **{
        column: {name + str(power).strip("1"): scale**power for name, scale in units.LENGTHS.items()}
        for column, power in _LENGTH_POWERS.items()
    },
    "mass": {"kg": 1.0, "t": 1e3},
    "modulus": {"pa": 1.0, "kpa": 1e3, "mpa": 1e6, "gpa": 1e9, "n/mm2": 1e6},
    "density": {"kg/m3": 1.0},
    "floor": {},
}


def rows_of(key: str, source: Any, kind: type[Row], aliases: dict[str, str]) -> list[tuple[str, Row]]:
    names = {name: name for name in kind.model_fields} | aliases
    if isinstance(source, str | os.PathLike):
        with within(path := in_folder(Path(source))):
            raw = [(f"{path}: line {line}", row) for line, row in _read(path, names)]
    else:
        records = source.to_dict("records") if hasattr(source, "to_dict") else source
        if not isinstance(records, list | tuple) or not all(isinstance(row, dict) for row in records):
            raise InputError(f"{key} should be a file, a DataFrame or a list of tables")
        raw = [(f"{key}[{number}]", row) for number, row in enumerate(records)]
    if not raw:
        raise InputError(f"{key} has no rows")
    rows = []
    for place, row in raw:
        with within(place):
            rows.append((place, kind(**_values(row, names))))
    return rows


def _heading(text: object) -> tuple[str, str]:
    """ "X (mm)" as ("x", "mm")."""
    name, *unit = re.split(r"[(\[]", str(text), maxsplit=1)
    return name.strip("# ").lower(), units.spelled("".join(unit))


def _values(row: dict[Any, Any], names: dict[str, str]) -> dict[str, Any]:
    values = {}
    for heading, value in row.items():
        name, unit = _heading(heading)
        if name in _NOTES or value is None or str(value) in ("", "nan", "<NA>"):
            continue
        if name not in names:
            raise unknown("column", heading, dict.fromkeys([*names.values(), "note"]))
        if (name := names[name]) in values:
            raise InputError(f"two columns give {name}")
        if "\N{REPLACEMENT CHARACTER}" in str(heading):
            raise InputError(f"the heading {heading!r} is not UTF-8 text; save the file as CSV UTF-8")
        if unit and unit not in _UNITS.get(name, {}):
            raise unknown(f"unit of {name}", unit, _UNITS.get(name, {}))
        values[name] = value * _UNITS[name][unit] if unit and isinstance(value, int | float) else value
        if unit and not isinstance(value, int | float):
            raise InputError(f"{name} should be a number, not {value!r}")
    return values


def _read(path: Path, names: dict[str, str]) -> list[tuple[int, dict[str, Any]]]:
    rows = split_rows(read_text(path))
    headers = (
        k for k, row in enumerate(rows.cells) if len({names.get(_heading(cell)[0]) for cell in row} - {None}) >= 2
    )
    if (top := next(headers, None)) is None:
        raise InputError(f"it has no header row; name its columns from {', '.join(dict.fromkeys(names.values()))}")
    header = rows.cells[top]
    if len(set(filter(None, header))) < len(list(filter(None, header))):
        raise InputError(f"line {rows.lines[top]}: a column is named twice")
    body = [
        (line, row)
        for line, row in list(zip(rows.lines, rows.cells, strict=True))[top + 1 :]
        if row != header and row[0][:2] not in ("#", "# ")
    ]
    numeric = [k for k, cell in enumerate(header) if names.get(_heading(cell)[0]) in _UNITS]
    mark = decimal_mark([row[k] for _, row in body for k in numeric if k < len(row)])
    dotted = [row[k] for _, row in body for k in numeric if k < len(row) and "." in row[k]]
    if (
        rows.separator == ";"
        and mark == "."
        and dotted
        and all(re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", cell) for cell in dotted)
    ):
        raise InputError(
            f"the point in {dotted[0]!r} may mark decimals or thousands; save the numbers without grouping"
        )
    records = []
    for line, row in body:
        if any(cell for k, cell in enumerate(row) if k >= len(header) or not header[k]):
            raise InputError(f"line {line} has a value under no heading")
        record: dict[str, Any] = dict(zip(header, row, strict=False))
        for k in (k for k in numeric if k < len(row) and row[k]):
            record[header[k]] = float(to_numbers([row[k]], [line], mark, header[k])[0])
        records.append((line, record))
    return records
