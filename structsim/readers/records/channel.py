"""What a format's reader returns, and the pieces that the readers share."""

import re
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np

from structsim.arrays import Array
from structsim.errors import InputError

NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[Ee][-+]?\d+)?"
_PEAK_TOLERANCE = 0.05  # some headers give the peak from before the last filter
_END_OF_VALUES = re.compile(r"\s*(/&|[A-Za-z]|\d+ +[A-Za-z]{2})")  # an end mark, text, or the next array's count
_COMPARED_VALUES = 20  # at a file's end, whose printed form shows whether the last one is whole


class StatedPeak(NamedTuple):
    """The largest value as a header gives it, in the units of the samples."""

    value: float
    rounding: float  # the worth of its last printed digit


class RecordChannel(NamedTuple):
    """One component, as its file stores it."""

    values: Array
    dt: float | None
    units: str | None
    name: str = ""  # of the component, such as "90 Deg" or "HNE"
    peak: StatedPeak | None = None
    site: str = ""  # the earthquake and the station, without the component
    direction: str = ""  # where the file says more than the name does
    sensor: str = ""  # what tells it from the other sensors of an event, and stays the same in the next event
    number: int | None = None  # of the sensor at its station
    location: str = ""  # of the sensor on its structure
    start: datetime | None = None  # of the first sample
    corrected: bool = True  # False for an agency's raw volume
    inventory: Path | None = None  # the file that scaled its counts

    def check_peak(self, unit: str) -> None:
        """Refuse samples whose peak is not the one in their header."""
        found = np.abs(self.values).max(initial=0.0)
        if not self.peak or not self.peak.value:
            return
        if abs(found - self.peak.value) > _PEAK_TOLERANCE * self.peak.value + self.peak.rounding:
            raise InputError(
                f"its header gives a peak of {self.peak.value:.5g} {unit}, but its values reach {found:.5g}"
            )


class NotAccelerationError(InputError):
    """A sound file of another quantity, such as comes with the accelerations in an agency's download."""

    quantity = ""


def not_acceleration(quantity: str) -> NotAccelerationError:
    error = NotAccelerationError(f"it holds {quantity}, not acceleration; use the record's acceleration file")
    error.quantity = quantity
    return error


def stated_peak(text: str | None, scale: float = 1.0) -> StatedPeak | None:
    if not text or not re.fullmatch(NUMBER, text):
        return None
    digits, _, exponent = text.lower().partition("e")
    decimals = len(digits.partition(".")[2])
    return StatedPeak(abs(float(text)) * scale, float(f"1e{int(exponent or 0) - decimals}") * scale)


def first_match(pattern: str, text: str) -> str:
    """The pattern's group at its first match in any line and any letter case, or an empty string."""
    match = re.search(pattern, text, re.IGNORECASE | re.MULTILINE)
    return match[1].strip() if match else ""


def truncated(found: int, count: int) -> InputError:
    return InputError(f"it is cut short: the header promises {count} values, and {found} follow; download it again")


def fixed_width(lines: list[str], start: int, count: int, width: int | None = None) -> Array:
    """`count` right-aligned fields from lines[start] on. Without a width, the first line's decimal points give it."""
    fields: list[str] = []
    for number, line in enumerate(map(str.rstrip, lines[start:]), start + 1):
        if len(fields) >= count or _END_OF_VALUES.match(line):
            break
        if not line:
            continue
        width = width or len(line) // max(line.count("."), 1)
        if len(line) % width:
            raise InputError(f"line {number} is cut short, or its values are not {width} characters wide")
        fields += [line[place : place + width] for place in range(0, len(line), width)]
    return _numbers(fields, count)


def _numbers(fields: list[str], count: int) -> Array:
    if len(fields) < count:
        raise truncated(len(fields), count)
    try:
        return np.array(fields[:count], float)
    except ValueError as error:
        raise InputError(f"a value is not a number: {error}") from None


def free_format(lines: list[str], count: int) -> Array:
    """`count` values between spaces or commas. A minus sign may touch the value before it, and text may follow."""
    body = "\n".join(lines).replace("\N{MINUS SIGN}", "-")
    trailer = re.search(r"^[ \t]*(?!nan|inf)[^\s\d.+-]", body, re.MULTILINE | re.IGNORECASE)
    if trailer:
        body = body[: trailer.start()]
    fields = body.upper().replace("D", "E").replace(",", " ").replace("-", " -").replace("E -", "E-").split()
    values = _numbers(fields, count)
    if any(field.strip("-+0.E") for field in fields[count:]):  # zeros may fill the last line
        raise InputError(f"the header promises {count} values, but {len(fields)} follow")
    if count >= _COMPARED_VALUES and values[-1] and _last_is_cut(fields[count - _COMPARED_VALUES : count]):
        raise InputError(f"it is cut short in its last value, {fields[count - 1]}; download it again")
    return values


def _last_is_cut(fields: list[str]) -> bool:
    """Whether all values have one printed form, except for a shorter last one."""
    *forms, last = (re.sub(r"\d", "0", field.partition(".")[2]).replace("-", "+") for field in fields)
    return len(set(forms)) == 1 and len(last) < len(forms[0])
