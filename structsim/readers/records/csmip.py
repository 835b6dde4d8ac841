"""The California Strong Motion Instrumentation Program's volumes 1 (uncorrected) and 2 (corrected)."""

import re
from itertools import pairwise

from structsim import units
from structsim.errors import InputError
from structsim.readers.records.channel import NUMBER, Channel, even_step, fixed_width, stated_peak

_START = re.compile(r"\s*(un)?corrected accelerogram", re.IGNORECASE)
_DATA = re.compile(
    rf"\s*(?P<count>\d+)\s+(?:points of accel\w* data equally spaced at\s*(?P<dt>{NUMBER})"
    rf"|accelerogram points at\s*(?P<rate>{NUMBER}))",
    re.IGNORECASE,
)
_PEAK = re.compile(rf"(?:peak acceleration|(?<!uncor )max)\s*=\s*({NUMBER})\s*([a-z/2]+)", re.IGNORECASE)
_V1_HEADER = 27  # lines


def read(lines: list[str]) -> list[Channel] | None:
    if not _START.match(lines[0]):
        return None
    # Volume 2's second line also starts with "Uncorrected accelerogram".
    starts = [k for k, line in enumerate(lines) if _START.match(line) and not (k and _START.match(lines[k - 1]))]
    starts = [k for before, k in pairwise([-_V1_HEADER, *starts]) if k - before >= _V1_HEADER]
    return [_channel(lines[:end], start) for start, end in pairwise([*starts, len(lines)])]


def _channel(lines: list[str], start: int) -> Channel:
    header = "\n".join(lines[start : start + 25])
    label = re.search(r"^\s*chan\s+\d+:\s*(\S+(?: deg)?)", header, re.IGNORECASE | re.MULTILINE)
    peak = next((match for match in _PEAK.finditer(header) if units.kind(match[2]) == "acceleration"), None)
    found = next(((k, match) for k in range(start, len(lines)) if (match := _DATA.match(lines[k]))), None)
    if found:
        at, data = found
        width = re.search(r"\(\d+[fe](\d+)\.\d+\)", lines[at], re.IGNORECASE)
        values = fixed_width(lines, at + 1, int(data["count"]), int(width[1]) if width else None)
        dt = float(data["dt"]) if data["dt"] else 1 / (float(data["rate"]) or float("nan"))
        unit = units.stated_in(lines[at].replace(", in ", " units ")) or units.stated_in(header) or (peak and peak[2])
    elif count := re.search(r"no\. of points\s*=\s*(\d+)", header, re.IGNORECASE):
        pairs = fixed_width(lines, start + _V1_HEADER, 2 * int(count[1]))  # digitised film: times and values alternate
        values, dt, unit = pairs[1::2], even_step(pairs[::2]), units.stated_in(header)
    else:
        raise InputError(f"the channel at line {start + 1} is cut short: no acceleration follows its header")
    scale = units.acceleration_scale(peak[2]) / units.acceleration_scale(unit) if peak and unit else 1.0
    return Channel(values, dt, unit, label[1] if label else "", *stated_peak(peak and peak[1], scale))
