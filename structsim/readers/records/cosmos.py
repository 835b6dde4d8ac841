"""COSMOS files, format 1.20: volumes 0 (counts), 1 and 2. The specification counts header values from 1."""

import math
import re
from datetime import datetime
from itertools import pairwise

from structsim.arrays import Array
from structsim.errors import InputError
from structsim.readers.clocks import utc_moment
from structsim.readers.directions import HORIZONTAL, VERTICAL
from structsim.readers.records.channel import RecordChannel, StatedPeak, first_match, fixed_width, not_acceleration

_START = re.compile(r"\(format v\s*[\d.]+ with\s*(\d+) text lines\)", re.IGNORECASE)
_ARRAY = re.compile(r"\s*(\d+)\s.*format\s*=\s*\(\s*(\d*)[ifeg](\d+)", re.IGNORECASE)
_UNDEFINED = -999
# Of the integer header:
_START_TIME = 40, 42, 43, 44, 45  # year, month, day, hour and minute, in UTC
_AZIMUTH = 54  # degrees, or a code
_VERTICAL_CODES = 400, 401, 402  # up, down, and either
# Of the real header:
_MICROVOLTS_A_COUNT = 22
_START_SECOND = 30
_STEP_IN_S = 34
_VOLTS_A_G = 42
_GAIN = 47
_STEP_IN_MS = 62
_PEAK = 64


def recognises(lines: list[str]) -> bool:
    return bool(_START.search(lines[0]))


def read(lines: list[str]) -> list[RecordChannel]:
    starts = [place for place, line in enumerate(lines) if "ext lines" in line.lower() and _START.search(line)]
    blocks = pairwise([*starts, len(lines)])
    channels = [_channel(lines[:end], start) for start, end in blocks if not _other_quantity(lines[start])]
    if not channels:
        raise not_acceleration(_other_quantity(lines[0]))
    return channels


def _other_quantity(line: str) -> str:
    """What a block holds, unless it is acceleration."""
    return first_match("(velocity|displacement|spectra)", line).lower()


def _array(lines: list[str], at: int) -> tuple[Array, int]:
    """The values that line `at` announces, and the line after them."""
    match = _ARRAY.match(lines[at]) if at < len(lines) else None
    if not match:
        raise InputError(f"it is cut short or damaged: line {at + 1} should give a count and a format")
    count = int(match[1])
    per_line = max(int(match[2] or 1), 1)
    return fixed_width(lines, at + 1, count, int(match[3])), at + 1 + math.ceil(count / per_line)


def _defined(header: Array) -> dict[int, float]:
    return {number: float(value) for number, value in enumerate(header, 1) if value != _UNDEFINED}


def _channel(lines: list[str], start: int) -> RecordChannel:
    text_end = start + int(_START.findall(lines[start])[0])
    header, at = _array(lines, text_end)
    integers = _defined(header)
    header, at = _array(lines, at)
    reals = _defined(header)
    after_comments = (place for place in range(at + 1, len(lines)) if not lines[place].lstrip().startswith("|"))
    at = next(after_comments, len(lines))
    values, _ = _array(lines, at)
    unit = first_match(r"units\s*=\s*([^(,]+)", lines[at])
    dt = reals[_STEP_IN_MS] / 1000 if reals.get(_STEP_IN_MS) else reals.get(_STEP_IN_S)
    if unit.lower() == "counts":
        channel = RecordChannel(_in_g(values, reals), dt, "g")
    else:
        peak = StatedPeak(abs(reals[_PEAK]), 1e-6) if _PEAK in reals else None
        channel = RecordChannel(values, dt, unit or None, peak=peak)
    channel = channel._replace(start=_start(integers, reals))
    return _identified(channel, "\n".join(lines[start:text_end]), integers.get(_AZIMUTH))


def _start(integers: dict[int, float], reals: dict[int, float]) -> datetime | None:
    year, month, day, hour, minute = (integers.get(number, -1.0) for number in _START_TIME)
    return utc_moment(year, month, day, hour, minute, reals.get(_START_SECOND, 0.0))


def _in_g(counts: Array, reals: dict[int, float]) -> Array:
    if not (reals.get(_MICROVOLTS_A_COUNT) and reals.get(_VOLTS_A_G)):
        raise InputError(
            "it holds raw counts, without the recorder's step or the sensor's sensitivity; use volume 1 or 2"
        )
    gain = reals.get(_GAIN) or 1.0
    return (counts - counts.mean()) * reals[_MICROVOLTS_A_COUNT] * 1e-6 / (reals[_VOLTS_A_G] * gain)


def _identified(channel: RecordChannel, text: str, azimuth: float | None) -> RecordChannel:
    """The channel with what the text header says of its sensor."""
    name = first_match(r"^\s*(?:sta )?chan?(?::? *\d+|[^:\n]*): *(\S+(?: deg)?)", text)
    number = first_match(r"^\s*(?:sta )?chan?:? *(\d+):", text)
    direction = ""
    if azimuth in _VERTICAL_CODES:
        direction = VERTICAL
    elif azimuth is not None and 1 <= azimuth <= 360:
        direction = HORIZONTAL
    return channel._replace(
        name=name,
        direction=direction,
        sensor=f"chan-{int(number)}" if number else "",
        number=int(number) if number else None,
        location=first_match(r"location:(.*)", text),
        corrected=text.lstrip().lower().startswith("corrected"),
    )
