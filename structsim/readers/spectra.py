"""A response spectrum as columns of text: the periods, and then one spectrum or several."""

import re
from pathlib import Path

import numpy as np

from structsim import units
from structsim.arrays import Array
from structsim.errors import InputError
from structsim.readers import titles
from structsim.readers.columns import ROW_NUMBER, Column, find_column
from structsim.readers.tables import read_table

_CIRCULAR = re.compile(r"circular|angular|omega|\N{GREEK SMALL LETTER OMEGA}|rad/s", re.IGNORECASE)
_FREQUENCY = re.compile(rf"freq|hz|^f\b|{_CIRCULAR.pattern}", re.IGNORECASE)
_PERIOD = re.compile(r"(?<!return[ _-])period|^t[n1]?\b", re.IGNORECASE)
_NO_ACCELERATION = re.compile(r"^p?s_?[dv]\b", re.IGNORECASE)  # spectral displacement and velocity


def read_spectrum(path: Path, wanted: int | str | None, given_unit: str | None) -> tuple[Array, Array, str]:
    """The periods in s, shortest first, the accelerations, and their unit. `wanted` names or numbers a column."""
    table = read_table(path)
    columns = table.described(has_clock=True)
    across = _across(columns)
    column = _spectrum([column for column in columns if column is not across], wanted)
    points = np.column_stack([_periods(across, table.column(across.index)), table.column(column.index)])
    is_new = np.diff(points, axis=0, prepend=np.nan).any(axis=1)  # a corner may be listed with both its branches
    periods, accelerations = points[is_new].T
    order = slice(None, None, -1 if periods[0] > periods[-1] else 1)
    unit = _unit(column.unit or titles.stated_unit(table.title), given_unit)
    return periods[order], accelerations[order], unit


def _holds_periods(column: Column) -> bool:
    return bool(_PERIOD.search(column.heading)) or units.kind(column.unit) == units.TIME


def _holds_frequencies(column: Column) -> bool:
    return bool(_FREQUENCY.search(column.heading)) or units.kind(column.unit) == "frequency"


def _across(columns: list[Column]) -> Column:
    """The column that is headed as periods or frequencies, or else the first."""
    others = [column for column in columns if column.quantity != units.ACCELERATION]
    if named := [*filter(_holds_periods, others), *filter(_holds_frequencies, others)]:
        return named[0]
    if not others:
        raise InputError("it has no column of periods or frequencies that holds plain numbers")
    if others[0].quantity == ROW_NUMBER and len(columns) > 2:
        raise InputError(f'column {others[0]} seems to count the rows; head the column of periods "Period (s)"')
    return others[0]


def _periods(column: Column, values: Array) -> Array:
    if _holds_frequencies(column):
        is_circular = bool(_CIRCULAR.search(f"{column.heading} {column.unit}"))
        unit = units.spelled(column.unit or ("rad/s" if is_circular else "hz"))
        if unit not in ("hz", "rad/s") or values.min() <= 0:
            raise InputError("its frequencies should be in Hz or rad/s, and above zero")
        return (1 if unit == "hz" else 2 * np.pi) / values
    scale = units.TIMES.get(units.spelled(column.unit or "s"))
    if scale is None:
        raise InputError(f"column {column} should hold the periods, and it holds {column.content}")
    return values * scale


def _may_be_spectrum(column: Column) -> bool:
    if column.quantity is None and (_holds_frequencies(column) or _NO_ACCELERATION.search(column.name)):
        return False
    return column.may_be(units.ACCELERATION)


def _spectrum(columns: list[Column], wanted: int | str | None) -> Column:
    if wanted is not None:
        return find_column(columns, wanted)
    spectra = list(filter(_may_be_spectrum, columns))
    if not spectra:
        raise InputError("it needs a column of periods, and one of spectral accelerations")
    if len(spectra) > 1:
        raise InputError(f"it has several spectra; choose a column from {', '.join(map(str, spectra))}")
    return spectra[0]


def _unit(stated: str | None, given: str | None) -> str:
    if stated and given and units.acceleration_scale(stated) != units.acceleration_scale(given):
        raise InputError(f"it is in {stated}, and units says {given}; leave out units")
    unit = stated or given
    if not unit:
        raise InputError('it does not state the unit of its accelerations; give units, such as "g" or "m/s2"')
    return unit
