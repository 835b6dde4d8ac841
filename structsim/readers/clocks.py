"""Columns of time: which column it is, and the sampling rate that it shows."""

import math
import re
from collections.abc import Callable, Sequence

import numpy as np

from structsim import units
from structsim.arrays import Array
from structsim.errors import InputError

CLOCK = re.compile(r"(?<![\d:])(?:(\d{1,2}):)?(\d{1,2}):(\d\d(?:[.,]\d+)?)\s*([ap]m)?", re.IGNORECASE)
DATE = re.compile(r"\d{1,4}([-./])\d{1,2}\1\d{2,4}")
_TIME = re.compile(r"(t|time|sec(ond)?s?|timestamp|elapsed|x_value)(\b|_)", re.IGNORECASE)
_COUNTER = re.compile(r"(index|sample|row|no|n|#|record|scan)s?\b", re.IGNORECASE)
_JITTER = 0.6  # of a step
_VAGUE = 0.002  # a rate that the times give no better than this must be stated


def is_time(heading: str) -> bool:
    return bool(_TIME.match(heading)) and units.kind(units.heading_unit(heading)) != "acceleration"


def sort_columns(
    headings: Sequence[str], numeric: Sequence[int], column: Callable[[int], Array]
) -> tuple[int | None, list[int]]:
    """The column of times, if there is one, and the columns that are neither times nor row numbers."""
    time, signals = None, list[int]()
    for index in numeric:
        heading = headings[index]
        named = is_time(heading)
        if (named and time is None) or not signals or _COUNTER.match(heading):
            steps = np.diff(column(index))
            if not named and len(steps) and (steps == 1).all():
                continue
            rising = len(numeric) > 1 and len(steps) and np.mean(steps >= 0) > 0.9 and np.mean(steps > 0) > 0.4
            if time is None and (named or rising):
                time = index
                continue
        signals.append(index)
    if not signals:
        raise InputError("it has times or row numbers, but no column of values")
    return time, signals


def seconds_in(heading: str) -> float:
    """What a unit of a time column is worth."""
    if long := re.search(r"[\s_(\[](?:(min(?:ute)?s?)|(h(?:ou)?r?s?)|d(?:ays?)?)[)\]]?$", heading, re.IGNORECASE):
        return 60.0 if long[1] else 3600.0 if long[2] else 86400.0
    return units.TIMES.get(units.spelled(units.heading_unit(heading) or "s"), 1.0)


def check_step(own: float | None, given: float | None) -> None:
    if own and given and not math.isclose(own, given, rel_tol=1e-3):
        raise InputError(f"its own time step is {own:g} s, not {given:g} s; leave out dt")


def clock_seconds(cells: Sequence[str], lines: Sequence[int] | Array) -> tuple[Array, float]:
    """From clock times to seconds, and the period after which such a clock starts again."""
    seconds, period = np.empty(len(cells)), 86400.0
    for k, cell in enumerate(cells):
        if not (found := CLOCK.search(cell)):
            raise InputError(f"line {lines[k]}: {cell[:40]!r} is not a time")
        hours, minutes, rest, half = found.groups()
        period = period if hours else 3600.0
        hour = int(hours or 0) % 12 + 12 * (half.lower() == "pm") if half else int(hours or 0)
        seconds[k] = 3600 * hour + 60 * int(minutes) + float(rest.replace(",", "."))
    return seconds, period


def even_rate(times: Array, lines: Array | None, stated: float | None) -> float:
    """The rate of a logger's times, which may jitter or be rounded, but may not skip. A stated rate must agree."""
    in_days = (
        3e4 < times[0] < 8e4 and np.ptp(times) < 1
    )  # a date as a spreadsheet's number, or a time of day in seconds
    times, count = times - times[0], np.arange(len(times))
    if len(times) < 3 or times[-1] <= 0:
        raise InputError("its times do not advance")
    steps, step = np.diff(times).round(6), np.polyfit(count, times, 1)[0]
    tick = next((10.0**-k for k in range(6) if np.abs(times - times.round(k)).max() < 2e-6), 0.0)
    rounded = np.count_nonzero(steps != np.median(steps)) >= max(0.005 * len(steps), 3) or not np.median(steps)
    stray = float(np.ptp(times - step * count))
    if step <= 0 or stray > max(_JITTER * step, (1.05 * tick + 0.1 * step) * rounded + step * (tick > 2 * step)):
        worst = int(np.abs(steps - step).argmax())
        where = f"line {lines[worst + 1]}" if lines is not None else f"sample {worst + 2}"
        usual = np.median(steps) or step
        raise InputError(
            f"there is a gap in its times: a step of {steps[worst]:.6g} s at {where}, where {usual:.6g} s is usual; "
            "split the file there"
        )
    rate, doubt = 1 / step, max(stray / times[-1], 1e-7)
    if not stated and (in_days or rate > 1e6):
        raise InputError("its times may be a spreadsheet's days, not seconds; head them 'time (days)', or give --rate")
    if stated and abs(stated / rate - 1) > max(2 * doubt, _VAGUE):
        raise InputError(f"its times show {rate:.6g} Hz, not {stated:g} Hz")
    if not stated and doubt > 5 * _VAGUE and tick > step:
        raise InputError(f"its times are too coarse to show the rate, which is about {rate:.3g} Hz; give --rate")
    return stated or next((round(rate, k) for k in range(4) if abs(round(rate, k) / rate - 1) <= doubt), float(rate))
