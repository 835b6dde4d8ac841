"""GeoNet's volumes 1 (V1A) and 2 (V2A) from New Zealand.

Each component has 16 lines of text, 4 of integers and 6 of reals. Its accelerations follow in mm/s2, ten to a line.
"""

import re
from datetime import timedelta
from itertools import pairwise

from structsim.errors import InputError
from structsim.readers.clocks import utc_moment
from structsim.readers.records.channel import NUMBER, RecordChannel, first_match, fixed_width, stated_peak

_START = re.compile(r"\s*(un)?corrected accelerogram", re.IGNORECASE)
_COUNT = r"^number of points\s+(\d+)"
_TEXT_LINES = 16
_HEADER_LINES = 26
_WIDTH = 8  # characters in a number


def recognises(lines: list[str]) -> bool:
    text = "\n".join(lines[:_TEXT_LINES])
    return bool(_START.match(lines[0]) and first_match(_COUNT, text) and first_match(r"^(component) ", text))


def read(lines: list[str]) -> list[RecordChannel]:
    starts = [place for place, line in enumerate(lines) if _START.match(line)]
    return [_channel(lines[:end], start) for start, end in pairwise([*starts, len(lines)])]


def _channel(lines: list[str], start: int) -> RecordChannel:
    text = "\n".join(lines[start : start + _TEXT_LINES])
    count = first_match(_COUNT, text)
    dt = first_match(rf"\bat ({NUMBER}) sec intervals", text) or first_match(rf"intervals of ({NUMBER}) s", text)
    if not count or not dt:
        raise InputError(f"the component at line {start + 1} is cut short, or lacks its count or its time step")
    integers = fixed_width(lines, start + _TEXT_LINES, 40, _WIDTH).reshape(4, 10)
    year, month = integers[0, 8:]
    day, hour = integers[1, 8:]
    minute, milliseconds = integers[3, 8:]
    recorded_from = utc_moment(year, month, day, hour, minute, milliseconds / 1000)
    padding = timedelta(seconds=integers[3, 1] * float(dt))  # volume 2 puts quiet samples before the recorded ones
    scale = float(first_match(rf"in units of ({NUMBER}) mm/s/s", text) or 1)
    component = first_match(r"^component\s+(\S+)", text)
    station = first_match(r"^site\s+(\S+)", text)
    return RecordChannel(
        fixed_width(lines, start + _HEADER_LINES, int(count), _WIDTH) * scale,
        float(dt),
        "mm/s2",
        component,
        stated_peak(first_match(rf"^acceleration:\s*peak\s*({NUMBER})", text)),
        sensor=f"{station}.{component}".strip("."),
        start=recorded_from - padding if recorded_from else None,
        corrected=text.lstrip().lower().startswith("corrected"),
    )
