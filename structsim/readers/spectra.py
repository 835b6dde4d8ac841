"""A response spectrum as columns of text: the periods, and then one spectrum or several."""

import re
from pathlib import Path

from structsim import units
from structsim.arrays import Array
from structsim.errors import InputError
from structsim.readers import titles
from structsim.readers.columns import Column, find_column
from structsim.readers.tables import read_table

_FREQUENCY = re.compile(r"freq|hz|^f\b", re.IGNORECASE)
_PERIOD = re.compile(r"period|^t[n1]?\b", re.IGNORECASE)


def read_spectrum(path: Path, wanted: int | str | None, given_unit: str | None) -> tuple[Array, Array, str]:
    """The periods in s, shortest first, the accelerations, and their unit. `wanted` names or numbers a column."""
    table = read_table(path)
    columns = table.described(has_clock=True)
    across = _across(columns)
    column = _spectrum([column for column in columns if column is not across], wanted)
    periods = _periods(across, table.column(across.index))
    order = slice(None, None, -1 if periods[0] > periods[-1] else 1)
    unit = _unit(column.unit or titles.stated_unit(table.title), given_unit)
    return periods[order], table.column(column.index)[order], unit


def _across(columns: list[Column]) -> Column:
    """The column that is headed as periods or frequencies, or else the first."""
    named = (column for pattern in (_PERIOD, _FREQUENCY) for column in columns if pattern.search(column.heading))
    return next(named, columns[0])


def _periods(column: Column, values: Array) -> Array:
    if units.kind(column.unit) == "frequency" or _FREQUENCY.search(column.heading):
        if units.spelled(column.unit or "hz") != "hz" or values.min() <= 0:
            raise InputError("its frequencies should be in Hz, and above zero")
        return 1 / values
    scale = units.TIMES.get(units.spelled(column.unit or "s"))
    if scale is None:
        raise InputError(f"column {column} should hold the periods, and it holds {column.content}")
    return values * scale


def _spectrum(columns: list[Column], wanted: int | str | None) -> Column:
    if wanted is not None:
        return find_column(columns, wanted)
    spectra = [column for column in columns if column.may_be(units.ACCELERATION)]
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
