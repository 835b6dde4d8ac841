"""From a file's columns to named channels in m/s2."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

from structsim import units
from structsim.errors import InputError, unknown, within
from structsim.readers.measured.columns import Columns
from structsim.readers.tables import read_text
from structsim.settings import Number, Settings

UNKNOWN = "unknown"
_OTHER = re.compile(
    r"[(\[]\s*(m?v(olts?)?|counts?|°\s?[cf]|deg\w*|%|[µμu]\w*|[km]?pa|m?a|velocity|displacement|force|temperature|stress|strain)\s*[)\]]",
    re.IGNORECASE,
)


class Tie(Settings):
    """A column's place on the structure. Its values, times `scale` and `sign`, are in `units`."""

    channel: str
    scale: Number | None = None
    sign: Literal[1, -1] = 1
    units: str | None = None


ChannelMap = Mapping[str, Tie]  # by a column's heading, or its number from 1


class Wiring(NamedTuple):
    places: list[int]
    names: tuple[str, ...]
    scales: list[float]
    units: str  # "m/s2", or UNKNOWN


def channel_map(source: Path | Mapping[str, Any]) -> ChannelMap:
    """From a TOML file or its content: each column with a channel's name, or with a table of a Tie."""
    with within(source if isinstance(source, Path) else "map"):
        try:
            table = tomllib.loads(read_text(source)) if isinstance(source, Path) else source
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise InputError(f"it is not valid TOML: {error}") from None
        ties = {}
        for column, tie in table.items():
            with within(column):
                if not isinstance(tie, str | dict):
                    raise InputError(
                        'should be a channel, or a table such as { channel = "floor-1/x", scale = 2.0, units = "g" }'
                    )
                ties[str(column)] = Tie(channel=tie) if isinstance(tie, str) else Tie(**tie)
                if ties[str(column)].scale == 0:
                    raise InputError("a scale of zero would leave nothing")
        if not ties:
            raise InputError("it names no column")
        return ties


def bare(heading: str) -> str:
    """A heading without its unit."""
    unit = units.heading_unit(heading)
    if units.kind(unit) == "acceleration":
        name = re.sub(rf"([\s_,]+(in\s+)?|\s*[(\[]){re.escape(unit or '')}[)\]]?$", "", heading).strip()
        return bare(name) if name not in ("", heading) else heading  # a row of units may repeat the heading's own
    return _OTHER.sub("", heading).strip()


def wiring(columns: Columns, ties: ChannelMap | None, given: str | None) -> Wiring:
    if ties is None:
        names = [bare(heading) or f"channel-{place + 1}" for place, heading in enumerate(columns.headings)]
        chosen = [(place, Tie(channel=name)) for place, name in enumerate(names)]
    else:
        chosen = [(_find(columns, column), tie) for column, tie in ties.items()]
    names = [tie.channel for _, tie in chosen]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise InputError(f"two columns are called {twice!r}; give them names by their numbers, with --map")
    found = []
    for place, tie in chosen:
        with within(f"column {columns.headings[place] or columns.numbers[place]}"):
            found.append(_unit(columns.headings[place], columns.units, tie, given))
    if UNKNOWN in found and set(found) != {UNKNOWN}:
        raise InputError("the units of some columns are known, and of others not; state them all, with --map")
    scales = [
        tie.sign * (tie.scale or 1) * (1 if unit == UNKNOWN else units.acceleration_scale(unit))
        for (_, tie), unit in zip(chosen, found, strict=True)
    ]
    return Wiring([place for place, _ in chosen], tuple(names), scales, UNKNOWN if UNKNOWN in found else "m/s2")


def _find(columns: Columns, name: str) -> int:
    for spellings in ([(h.lower(), bare(h).lower()) for h in columns.headings], [(str(n),) for n in columns.numbers]):
        if matches := [place for place, own in enumerate(spellings) if name.lower() in own]:
            if len(matches) > 1:
                raise InputError(f"two columns are called {name!r}; choose them by their numbers")
            return matches[0]
    raise unknown(
        "column", name, (heading or number for heading, number in zip(columns.headings, columns.numbers, strict=True))
    )


def _unit(heading: str, of_file: str | None, tie: Tie, given: str | None) -> str:
    """The unit of a column after its scale."""
    if "\N{REPLACEMENT CHARACTER}" in heading and not tie.scale:
        raise InputError("its heading is not UTF-8 text; save the file as CSV UTF-8")
    other = _OTHER.search(heading)
    stated = None if tie.scale else units.heading_unit(heading) or (other[1] if other else of_file)
    asked = tie.units or given
    asked = UNKNOWN if asked and asked.lower() == UNKNOWN else asked
    if (
        stated
        and units.kind(stated) != "acceleration"
        and not (asked == UNKNOWN and re.match("m?v$|volt|count", stated, re.IGNORECASE))
    ):
        raise InputError(f"it is in {stated}, which is not an acceleration; scale it or leave it out, with --map")
    if units.kind(stated) == "acceleration":
        if asked not in (None, UNKNOWN) and units.acceleration_scale(asked or "") != units.acceleration_scale(
            stated or ""
        ):
            raise InputError(f"it states {stated}, not {asked}")
        return stated or ""
    if not asked:
        raise InputError(f"its units are not stated; give --units, such as g, m/s2 or {UNKNOWN}")
    return asked
