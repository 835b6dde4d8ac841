"""The USGS's SMC files: 11 lines of text, 48 integers, 50 reals, comments, and then values in cm/s2."""

import re
from datetime import datetime, timedelta

from structsim.arrays import Array
from structsim.readers.clocks import even_step, utc_moment
from structsim.readers.directions import HORIZONTAL, VERTICAL
from structsim.readers.records.channel import RecordChannel, StatedPeak, first_match, fixed_width, not_acceleration

_FIRST_LINE = re.compile(
    r"\s*\d (?:(UN)?CORRECTED ACCELEROGRAM|(VELOCITY|DISPLACEMENT|RESPONSE SPECTRA|FOURIER.*|UNKNOWN))\s*",
    re.IGNORECASE,
)
_TEXT_LINES = 11
_REALS_LINE = 17
_HEADER_LINES = 27
_UNDEFINED = 1e38  # and any real above it
# Places among the integers, and then among the reals, counted from 0:
_TILT = 12  # degrees from straight up
_COMMENT_LINES = 15
_COUNT = 16
_RATE = 1
_EXTREMES = [29, 31]
_TILTS = {0: VERTICAL, 90: HORIZONTAL, 180: VERTICAL}


def recognises(lines: list[str]) -> bool:
    return bool(_FIRST_LINE.fullmatch(lines[0]))


def read(lines: list[str]) -> list[RecordChannel]:
    uncorrected, quantity = _FIRST_LINE.findall(lines[0])[0]
    if quantity:
        raise not_acceleration("an unknown quantity" if quantity.upper() == "UNKNOWN" else quantity.strip().lower())
    integers = fixed_width(lines, _TEXT_LINES, 48, 10).astype(int)
    reals = fixed_width(lines, _REALS_LINE, 50, 15)
    values = fixed_width(lines, _HEADER_LINES + max(integers[_COMMENT_LINES], 0), integers[_COUNT])
    if 0 < reals[_RATE] < _UNDEFINED:
        extremes = [abs(value) for value in reals[_EXTREMES] if value < _UNDEFINED]
        peak = StatedPeak(max(extremes), 0.1) if extremes else None
        channel = RecordChannel(values, 1 / reals[_RATE], "cm/s2", peak=peak)
    else:  # without a rate, times and values alternate
        channel = RecordChannel(values[1::2], even_step(values[::2]), "cm/s2")
    component = first_match(r"component\s*=\s*(\S+)", lines[5])
    channel = channel._replace(
        name=component,
        direction=_TILTS.get(integers[_TILT], ""),
        sensor=f"{lines[2].strip('* ')}.{component}".strip("."),
        start=_start(integers),
        corrected=not uncorrected,
    )
    return [channel]


def _start(integers: Array) -> datetime | None:
    year, day_of_year, hour, minute, second, milliseconds = integers[1:7].tolist()
    on_new_year = utc_moment(year, 1, 1, hour, minute, max(second, 0) + max(milliseconds, 0) / 1000)
    if on_new_year is None or not 1 <= day_of_year <= 366:
        return None
    return on_new_year + timedelta(days=day_of_year - 1)
