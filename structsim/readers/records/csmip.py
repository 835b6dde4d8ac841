"""The California Strong Motion Instrumentation Program's volumes 1 (uncorrected) and 2 (corrected)."""

import re
from datetime import datetime
from itertools import pairwise

from structsim import units
from structsim.errors import InputError
from structsim.readers.clocks import even_step, utc_moment
from structsim.readers.records.channel import (
    NUMBER,
    RecordChannel,
    first_match,
    fixed_width,
    not_acceleration,
    stated_peak,
)
from structsim.readers.signatures import UnreadFormatError

_START = re.compile(r"\s*(un)?corrected accelerogram", re.IGNORECASE)
_SPECTRA = re.compile(r"\s*response and fourier amplitude spectra", re.IGNORECASE)  # volume 3
_DATA = re.compile(
    rf"\s*(?P<count>\d+)\s+(?:points of accel\w* data equally spaced at\s*(?P<dt>{NUMBER})"
    rf"|accelerogram points at\s*(?P<rate>{NUMBER}))",
    re.IGNORECASE,
)
_PEAK = re.compile(rf"(?:peak acceleration|(?<!uncor )max)\s*=\s*({NUMBER})\s*([a-z/2]+)", re.IGNORECASE)
_TIME = re.compile(
    r"(?:start|trigger) time:\s*(\d+)/ ?(\d+)/(\d+),\s*(\d+): ?(\d+)(?:: ?(\d*\.?\d+))?\s*(?:utc|gmt)", re.IGNORECASE
)
_TEXT_HEADER = 25  # lines, in volume 2
_V1_HEADER = 27  # lines of text, integers and reals
_FIRST_YEAR = 1970  # of the program's records, near enough; headers give two digits of the year


def recognises(lines: list[str]) -> bool:
    return bool(_START.match(lines[0]) or _SPECTRA.match(lines[0]))


def read(lines: list[str]) -> list[RecordChannel]:
    if _SPECTRA.match(lines[0]):
        raise not_acceleration("response spectra")
    # The opening words come again within a channel's header, as in volume 2's second line.
    openings = [place for place, line in enumerate(lines) if _START.match(line)]
    starts = [place for before, place in pairwise([-_V1_HEADER, *openings]) if place - before >= _V1_HEADER]
    return [_channel(lines[:end], start) for start, end in pairwise([*starts, len(lines)])]


def _channel(lines: list[str], start: int) -> RecordChannel:
    header = "\n".join(lines[start : start + _TEXT_HEADER])
    peak = next((match for match in _PEAK.finditer(header) if units.kind(match[2]) == units.ACCELERATION), None)
    channel = _samples(lines, start, header)
    unit = channel.units or (peak[2] if peak else None)
    if peak and unit:
        scale = units.acceleration_scale(peak[2]) / units.acceleration_scale(unit)
        channel = channel._replace(peak=stated_peak(peak[1], scale))
    # A station with several recorders has a "Chan 1" on each. The station's own number is then in brackets.
    number = first_match(r"\(sta chn:\s*(\d+)\)", header) or first_match(r"^\s*chan\s+(\d+):", header)
    return channel._replace(
        units=unit,
        name=first_match(r"^\s*chan\s+\d+:\s*(\S+(?: deg)?)", header),
        sensor=f"chan-{int(number)}" if number else "",
        number=int(number) if number else None,
        location=first_match(r"location:(.*)", header),
        start=_start(header),
        corrected=header.lstrip().lower().startswith("corrected"),
    )


def _samples(lines: list[str], start: int, header: str) -> RecordChannel:
    """A channel's values, step and unit."""
    for at in range(start, len(lines)):
        data = _DATA.match(lines[at])
        if data:
            width = first_match(r"\(\d+[fe](\d+)\.\d+\)", lines[at])
            values = fixed_width(lines, at + 1, int(data["count"]), int(width) if width else None)
            dt = float(data["dt"]) if data["dt"] else 1 / (float(data["rate"]) or float("nan"))
            unit = units.stated_in(lines[at].replace(", in ", " units ")) or units.stated_in(header)
            return RecordChannel(values, dt, unit)
    count = first_match(r"no\. of points\s*=\s*(\d+)", header)
    if count:  # digitised film, in which times and values alternate
        pairs = fixed_width(lines, start + _V1_HEADER, 2 * int(count))
        return RecordChannel(pairs[1::2], even_step(pairs[::2]), units.stated_in(header))
    if not re.search(r"\bchan\s+\d+:", header, re.IGNORECASE):
        raise UnreadFormatError(
            "it is an agency's accelerogram, but neither CSMIP's nor GeoNet's; its format is not read"
        )
    raise InputError(f"the channel at line {start + 1} is cut short: no acceleration follows its header")


def _start(header: str) -> datetime | None:
    match = _TIME.search(header)
    if not match:
        return None
    month, day, year, hour, minute, second = (float(part or 0) for part in match.groups())
    if year < 100:
        year = _FIRST_YEAR + (year - _FIRST_YEAR) % 100
    return utc_moment(year, month, day, hour, minute, second)
