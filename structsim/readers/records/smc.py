"""The USGS's SMC files: 11 lines of text, 48 integers, 50 reals, comments, and then values in cm/s2."""

import re

from structsim.readers.records.channel import Channel, even_step, fixed_width, not_acceleration

_FIRST_LINE = re.compile(
    r"\s*\d (?:(?:UN)?CORRECTED ACCELEROGRAM|(VELOCITY|DISPLACEMENT|RESPONSE SPECTRA|FOURIER.*|UNKNOWN))\s*",
    re.IGNORECASE,
)
_UNDEFINED = 1e38


def read(lines: list[str]) -> list[Channel] | None:
    if not (match := _FIRST_LINE.fullmatch(lines[0])):
        return None
    if match[1]:
        raise not_acceleration("an unknown quantity" if match[1].upper() == "UNKNOWN" else match[1])
    integers, reals = fixed_width(lines, 11, 48, 10).astype(int), fixed_width(lines, 17, 50, 15)
    start, count, rate = 27 + max(integers[15], 0), integers[16], reals[1]
    peak = max((abs(value) for value in reals[[29, 31]] if value < _UNDEFINED), default=None)
    values = fixed_width(lines, start, count)
    if 0 < rate < _UNDEFINED:
        return [Channel(values, 1 / rate, "cm/s2", peak=peak, rounding=0.1)]
    return [Channel(values[1::2], even_step(values[::2]), "cm/s2")]  # without a rate, times and values alternate
