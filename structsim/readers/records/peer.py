"""PEER's AT2 files, in the header styles of its three databases."""

import re

from structsim import units
from structsim.readers.records.channel import NUMBER, Channel, free_format, not_acceleration, stated_peak

_COUNT_LINE = re.compile(
    rf"NPTS\s*=\s*(\d+)[\s,;]*DT\s*=\s*({NUMBER})|^\s*(\d+)[\s,]+({NUMBER})[\s,]+NPTS[\s,]+DT", re.IGNORECASE
)


def read(lines: list[str]) -> list[Channel] | None:
    found = next(((k, match) for k, line in enumerate(lines[:60]) if (match := _COUNT_LINE.search(line[:200]))), None)
    if not found:
        return None
    end, match = found
    count, dt = filter(None, match.groups())
    header = "\n".join(lines[: end + 1])
    if quantity := re.search(r"(velocity|displacement)\s+time\s+(series|history)", header, re.IGNORECASE):
        raise not_acceleration(quantity[1])
    unit = units.stated_in(header)
    peak = (
        re.search(rf"PGA\s*=\s*({NUMBER})\s*G\b", header, re.IGNORECASE) if units.spelled(unit or "") == "g" else None
    )
    # The second line is "earthquake, date, station, component". One that we wrote may instead name its parent.
    second = " ".join(lines[1].split()) if end == 3 else ""
    site = (
        second.rpartition(",")[0]
        if second.count(",") >= 2
        else "".join(re.findall(r"^artificial motion \d+ from (.+)", second))
    )
    values = free_format(lines[end + 1 :], int(count))
    return [Channel(values, float(dt), unit, "", *stated_peak(peak and peak[1]), site=site)]
