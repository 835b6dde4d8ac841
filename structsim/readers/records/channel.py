"""What a format's reader returns, and the pieces that the readers share."""

import re
from typing import NamedTuple

import numpy as np

from structsim.arrays import Array
from structsim.errors import InputError

NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[Ee][-+]?\d+)?"


class Channel(NamedTuple):
    values: Array
    dt: float | None
    units: str | None
    name: str = ""
    peak: float | None = None  # as the header states it, in the same units
    rounding: float = 0.0  # of that peak
    site: str = ""  # the earthquake and the station, without the component


def not_acceleration(quantity: str) -> InputError:
    return InputError(f"it holds {quantity.lower()}, not acceleration; use the record's acceleration file")


def stated_peak(text: str | None, scale: float = 1.0) -> tuple[float | None, float]:
    """A header's peak, and the worth of its last printed digit."""
    if not text or not re.fullmatch(NUMBER, text):
        return None, 0.0
    digits, _, exponent = text.lower().partition("e")
    return abs(float(text)) * scale, float(f"1e{int(exponent or 0) - len(digits.partition('.')[2])}") * scale


def truncated(found: int, count: int) -> InputError:
    return InputError(f"it is cut short: the header promises {count} values, and {found} follow; download it again")


def fixed_width(lines: list[str], start: int, count: int, width: int | None = None) -> Array:
    """`count` right-aligned fields from lines[start] on. Without a width, the first line's decimal points give it."""
    fields: list[str] = []
    for number, line in enumerate(map(str.rstrip, lines[start:]), start + 1):
        if len(fields) >= count or re.match(r"\s*(/&|[A-Za-z]|\d+ +[A-Za-z]{2})", line):
            break
        if line:
            width = width or len(line) // max(line.count("."), 1)
            if len(line) % width:
                raise InputError(f"line {number} is cut short, or its values are not {width} characters wide")
            fields += [line[k : k + width] for k in range(0, len(line), width)]
    return numbers(fields, count)


def numbers(fields: list[str], count: int) -> Array:
    if len(fields) < count:
        raise truncated(len(fields), count)
    try:
        return np.array(fields[:count], float)
    except ValueError as error:
        raise InputError(f"a value is not a number: {error}") from None


def free_format(lines: list[str], count: int) -> Array:
    """`count` values between spaces or commas. A minus sign may touch the value before it, and text may follow."""
    body = "\n".join(lines)
    if trailer := re.search(r"^[ \t]*(?!nan|inf)[^\s\d.+-]", body, re.MULTILINE | re.IGNORECASE):
        body = body[: trailer.start()]
    fields = body.upper().replace("D", "E").replace(",", " ").replace("-", " -").replace("E -", "E-").split()
    values = numbers(fields, count)
    if any(field.strip("-+0.E") for field in fields[count:]):
        raise InputError(f"the header promises {count} values, but {len(fields)} follow")
    # All values have one printed form, so a last one that differs was cut in the middle.
    forms = [re.sub(r"\d", "0", field.partition(".")[2]).replace("-", "+") for field in fields[:count][-20:]]
    if len(forms) == 20 and len(set(forms[:-1])) == 1 and len(forms[-1]) < len(forms[0]) and values[-1]:
        raise InputError(f"it is cut short in its last value, {fields[count - 1]}; download it again")
    return values


def even_step(times: Array, lines: list[int] | None = None) -> float:
    """The step of evenly spaced times. They may be off by 1% of a step, or by the rounding of their printed digits."""
    if len(times) < 2:
        raise InputError("it has fewer than two samples")
    step = (times[-1] - times[0]) / (len(times) - 1)
    digits = next((k for k in range(7) if np.abs(times - times.round(k)).max() < 1e-9), 12)
    slack = max(0.01 * step, min(1.01 * 10.0**-digits, 0.3 * step))
    if step <= 0 or np.abs(times - np.linspace(times[0], times[-1], len(times))).max() > slack:
        steps = np.diff(times)
        worst = int(np.abs(steps - np.median(steps)).argmax())
        where = f"line {lines[worst + 1]}" if lines else f"sample {worst + 2}"
        raise InputError(
            f"its time steps are uneven: {steps[worst]:.6g} at {where}, where most are {np.median(steps):.6g}; "
            "resample it to one step"
        )
    return float(f"{step:.7g}")
