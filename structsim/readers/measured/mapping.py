"""From a recording's columns to named channels in m/s2."""

import fnmatch
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple

from structsim import units
from structsim.errors import InputError, unknown, within
from structsim.readers.columns import Column, find_column, matching_columns
from structsim.readers.decoding import read_text
from structsim.settings import Number, Settings
from structsim.units import ACCELERATION

UNKNOWN = "unknown"
_RAW_OUTPUTS = "voltage", "counts"  # what an accelerometer gives before it is calibrated


class ColumnTie(Settings):
    """A column's place on the structure. Its values, times `scale` and `sign`, are in `units`."""

    channel: str
    scale: Number | None = None
    sign: Literal[1, -1] = 1
    units: str | None = None


ChannelMap = Mapping[str, ColumnTie]  # by a column's heading, or its number from 1


class Wire(NamedTuple):
    """A column that becomes a channel."""

    place: int  # among the columns that were offered
    channel: str
    unit: str  # of the column after the tie's scale, or UNKNOWN
    scale: float  # to m/s2, unless the unit is unknown


class MissingChannelError(InputError):
    """A recording lacks a channel that the user named."""


def channel_map(source: Path | Mapping[str, Any]) -> ChannelMap:
    """From a TOML file or its content: each column with a channel's name, or with a table of a ColumnTie."""
    with within(source if isinstance(source, Path) else "map"):
        try:
            table = tomllib.loads(read_text(source)) if isinstance(source, Path) else source
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise InputError(f"it is not valid TOML: {error}") from None
        if not table:
            raise InputError("it names no column")
        ties = {}
        for column, entry in table.items():
            with within(column):
                ties[str(column)] = _tie(entry)
        return ties


def _tie(entry: object) -> ColumnTie:
    if not isinstance(entry, str | dict):
        raise InputError('should be a channel, or a table such as { channel = "floor-1/x", scale = 2.0, units = "g" }')
    tie = ColumnTie(channel=entry) if isinstance(entry, str) else ColumnTie(**entry)
    if tie.scale == 0:
        raise InputError("a scale of zero would leave nothing")
    return tie


def wiring(
    columns: Sequence[Column], ties: ChannelMap | None, wanted: Sequence[str] | None, given: str | None
) -> list[Wire]:
    """The channels of some columns of signals, under the options map, channels and units."""
    given = UNKNOWN if given and given.lower() == UNKNOWN else given
    chosen = _unmapped(columns, wanted, given) if ties is None else _mapped(columns, ties, wanted)
    names = [tie.channel for _, tie in chosen]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise InputError(f"two columns are called {twice!r}; give them names by their numbers, with --map")
    wires = []
    for place, tie in chosen:
        with within(f"column {columns[place].heading or columns[place].number or columns[place].name}"):
            unit = _unit(columns[place], tie, given)
            to_si = 1.0 if unit == UNKNOWN else units.acceleration_scale(unit)
        calibration = tie.scale or 1.0
        wires.append(Wire(place, tie.channel, unit, tie.sign * calibration * to_si))
    if len({wire.unit == UNKNOWN for wire in wires}) > 1:
        raise InputError(
            "the units of some columns are known, and of others not; state them all with --map, or choose --channels"
        )
    return wires


def _place_of(columns: Sequence[Column], name: str) -> int:
    if not matching_columns(columns, name):
        raise MissingChannelError(str(unknown("column", name, columns)))
    return columns.index(find_column(columns, name))


def _matches(name: str, pattern: str) -> bool:
    return name.lower() == pattern.lower() or fnmatch.fnmatchcase(name.lower(), pattern.lower())


def _mapped(columns: Sequence[Column], ties: ChannelMap, wanted: Sequence[str] | None) -> list[tuple[int, ColumnTie]]:
    """Each of a map's columns with its tie. `wanted` then chooses among the map's channels."""
    if wanted:
        names = [tie.channel for tie in ties.values()]
        for pattern in wanted:
            if not any(_matches(name, pattern) for name in names):
                raise unknown("channel of the map", pattern, names)
        ties = {key: tie for key, tie in ties.items() if any(_matches(tie.channel, pattern) for pattern in wanted)}
    return [(_place_of(columns, key), tie) for key, tie in ties.items()]


def _unmapped(
    columns: Sequence[Column], wanted: Sequence[str] | None, given: str | None
) -> list[tuple[int, ColumnTie]]:
    """The columns that are wanted, or else all the accelerations, each under its own name."""
    usable = _usable(columns, given)
    places: list[int] = []
    for pattern in wanted or ():
        by_pattern = [place for place in usable if _matches(columns[place].name, pattern)]
        places += by_pattern or [_place_of(columns, pattern)]
    # With nothing usable, the first column's unit gives the refusal its cause.
    return [(place, ColumnTie(channel=columns[place].name)) for place in dict.fromkeys(places or usable or [0])]


def _usable(columns: Sequence[Column], given: str | None) -> list[int]:
    """The places of the accelerations. Where units are to stay unknown, uncalibrated outputs may stand in for them."""
    takes_raw = given == UNKNOWN and not any(column.quantity == ACCELERATION and column.unit for column in columns)
    return [
        place
        for place, column in enumerate(columns)
        if column.may_be(ACCELERATION) or (takes_raw and column.quantity in _RAW_OUTPUTS)
    ]


def _unit(column: Column, tie: ColumnTie, given: str | None) -> str:
    """The unit of a column after its tie's scale."""
    asked = tie.units or given
    if asked and asked.lower() == UNKNOWN:
        asked = UNKNOWN
    if not tie.scale:
        stays_raw = asked == UNKNOWN and column.quantity in _RAW_OUTPUTS
        if not column.may_be(ACCELERATION) and not stays_raw:
            content = f"is in {column.unit}" if column.unit else f"holds {column.quantity}"
            raise InputError(f"it {content}, which is not an acceleration; scale it or leave it out, with --map")
        if column.unit and column.quantity == ACCELERATION:
            if asked and asked != UNKNOWN and units.acceleration_scale(asked) != units.acceleration_scale(column.unit):
                raise InputError(f"it states {column.unit}, not {asked}")
            return column.unit
    if not asked:
        raise InputError(f"its units are not stated; give --units, such as g, m/s2 or {UNKNOWN}")
    return asked
