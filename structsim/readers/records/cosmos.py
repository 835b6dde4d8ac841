"""COSMOS files, format 1.20: volumes 0 (counts), 1 and 2. The specification counts header values from 1."""

import re
from itertools import pairwise

from structsim.arrays import Array
from structsim.errors import InputError
from structsim.readers.records.channel import Channel, fixed_width, not_acceleration

_START = re.compile(r"\(format v\s*[\d.]+ with\s*(\d+) text lines\)", re.IGNORECASE)
_ARRAY = re.compile(r"\s*(\d+)\s.*format\s*=\s*\(\s*(\d*)[ifeg](\d+)", re.IGNORECASE)
_UNDEFINED = -999


def read(lines: list[str]) -> list[Channel] | None:
    if not _START.search(lines[0]):
        return None
    starts = [k for k, line in enumerate(lines) if "ext lines" in line.lower() and _START.search(line)]
    blocks = [(start, end, _quantity(lines[start])) for start, end in pairwise([*starts, len(lines)])]
    channels = [_channel(lines[:end], start) for start, end, quantity in blocks if not quantity]
    if not channels:
        raise not_acceleration(blocks[0][2])
    return channels


def _quantity(line: str) -> str:
    """What a block holds, unless it is acceleration."""
    other = re.search("velocity|displacement|spectra", line, re.IGNORECASE)
    return other[0] if other else ""


def _array(lines: list[str], at: int) -> tuple[Array, int]:
    """The values that line `at` announces, and the line after them."""
    if at >= len(lines) or not (match := _ARRAY.match(lines[at])):
        raise InputError(f"it is cut short or damaged: line {at + 1} should give a count and a format")
    count, across, width = int(match[1]), max(int(match[2] or 1), 1), int(match[3])
    return fixed_width(lines, at + 1, count, width), at + 1 + -(-count // across)


def _channel(lines: list[str], start: int) -> Channel:
    _, at = _array(lines, start + int(_START.findall(lines[start])[0]))
    header, at = _array(lines, at)
    reals = {number: float(value) for number, value in enumerate(header, 1) if value != _UNDEFINED}
    at = next((k for k in range(at + 1, len(lines)) if not lines[k].startswith("|")), len(lines))
    values, _ = _array(lines, at)
    unit = "".join(re.findall(r"units\s*=\s*([^(,]+)", lines[at], re.IGNORECASE)).strip()
    name = "".join(re.findall(r"chan[^:]*:\s*(\S+(?: deg)?)", lines[start + 8], re.IGNORECASE)[:1])
    dt = reals[62] / 1000 if reals.get(62) else reals.get(34)
    if unit.lower() != "counts":
        return Channel(values, dt, unit or None, name, abs(reals[64]) if 64 in reals else None, 1e-6)
    if not (reals.get(22) and reals.get(42)):
        raise InputError(
            "it holds raw counts, without the recorder's step or the sensor's sensitivity; use volume 1 or 2"
        )
    microvolts_a_count, volts_a_g, gain = reals[22], reals[42], reals.get(47) or 1.0
    return Channel((values - values.mean()) * microvolts_a_count * 1e-6 / (volts_a_g * gain), dt, "g", name)
