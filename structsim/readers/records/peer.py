"""PEER's AT2 files, in the header styles of its three databases."""

import re

from structsim import units
from structsim.readers.directions import VERTICAL, direction_of
from structsim.readers.records.channel import (
    NUMBER,
    RecordChannel,
    first_match,
    free_format,
    not_acceleration,
    stated_peak,
)

_COUNT_LINE = re.compile(
    rf"NPTS\s*=\s*(\d+)[\s,;]*DT\s*=\s*({NUMBER})|^\s*(\d+)[\s,]+({NUMBER})[\s,]+NPTS[\s,]+DT", re.IGNORECASE
)
_LONGEST_HEADER = 60  # lines. PEER writes four, and users add their own
_LONGEST_LINE = 200  # characters that are searched


def _count_line(lines: list[str]) -> tuple[int, re.Match[str]] | None:
    """The place of the header's last line, and its count and time step."""
    for place, line in enumerate(lines[:_LONGEST_HEADER]):
        match = _COUNT_LINE.search(line[:_LONGEST_LINE])
        if match:
            return place, match
    return None


def recognises(lines: list[str]) -> bool:
    return _count_line(lines) is not None


def read(lines: list[str]) -> list[RecordChannel]:
    found = _count_line(lines)
    assert found
    end, match = found
    count, dt = filter(None, match.groups())
    header = "\n".join(lines[: end + 1])
    quantity = first_match(r"(velocity|displacement)\s+time\s+(?:series|history)", header)
    if quantity:
        raise not_acceleration(quantity.lower())
    unit = units.stated_in(header)
    peak = first_match(rf"PGA\s*=\s*({NUMBER})\s*G\b", header) if units.spelled(unit or "") == "g" else None
    site, component = _site_and_component(lines[1] if end == 3 else "")
    channel = RecordChannel(
        free_format(lines[end + 1 :], int(count)),
        float(dt),
        unit,
        peak=stated_peak(peak),
        site=site,
        direction=VERTICAL if direction_of(component) == VERTICAL else "",
        sensor=component,
    )
    return [channel]


def _site_and_component(line: str) -> tuple[str, str]:
    """From "earthquake, date, station, component (owner)". A file that we wrote may instead name its parent."""
    line = " ".join(line.split())
    if line.count(",") < 2:
        return first_match(r"^artificial motion \d+ from (.+)", line), ""
    site, _, component = line.rpartition(",")
    return site, component.partition("(")[0].strip()
