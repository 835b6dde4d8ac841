"""Columns of time: their unit, the moment at which they start, and the sampling rate that they show."""

import math
import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np

from structsim import units
from structsim.arrays import Array
from structsim.errors import InputError

CLOCK = re.compile(r"(?<![\d:])(?:(\d{1,2}):)?(\d{1,2}):(\d\d(?:[.,]\d+|:\d{3}\b)?)\s*([ap]m)?", re.IGNORECASE)
DATE = re.compile(r"\d{1,4}([-./])\d{1,2}\1\d{2,4}")
_LOWEST_RATE = 5.0  # Hz. Structures are not recorded more slowly, so times that show less are not seconds
_HIGHEST_RATE = 1e6  # Hz; likewise
_EPOCH_SECONDS = 946_684_800, 4_102_444_800  # since 1970: the years 2000 to 2100
_SPREADSHEET_DAYS = 3e4, 8e4  # since 1900: the years 1982 to 2119
_DECIMAL_UNITS = "s", "ms", "us", "ns"
_JITTER = 0.6  # of a step; a missing sample shifts the times by a whole one
_VAGUE = 0.002  # a rate that the times give no better than this must be stated
_HOUR = 3600.0  # s
_DAY = 86400.0  # s


def _epoch_unit(first: float) -> str | None:
    """The unit in which a time is a date of this century, counted from 1970."""
    earliest, latest = _EPOCH_SECONDS
    return next((unit for unit in _DECIMAL_UNITS if earliest <= first * units.TIMES[unit] <= latest), None)


def time_scale(times: Array, unit: str | None, rate: float | None, option: str = "--rate") -> float:
    """The seconds in one unit of a column of times.

    Where the file states no unit, a given rate settles it. Otherwise it is the unit of an epoch stamp, or else seconds,
    provided that the rate is then one at which structures are recorded. `option` is how a user gives the rate.
    """
    if unit:
        return units.TIMES[units.spelled(unit)]
    if len(times) < 2 or times[-1] <= times[0]:
        return 1.0  # the check of its steps says what is wrong
    mean_step = float(times[-1] - times[0]) / (len(times) - 1)
    step = max(float(np.median(np.diff(times))), 0.0) or mean_step
    if rate:
        for name in (*_DECIMAL_UNITS, "min", "d"):
            if 1 / 3 < step * units.TIMES[name] * rate < 3:  # rounded times give only a rough step
                return units.TIMES[name]
    scale = units.TIMES[_epoch_unit(times[0]) or "s"]
    shown = 1 / (step * scale)
    in_days = _SPREADSHEET_DAYS[0] < times[0] < _SPREADSHEET_DAYS[1] and np.ptp(times) < 1
    if _LOWEST_RATE <= shown <= _HIGHEST_RATE and not in_days:
        return scale
    if rate:
        return 1 / (rate * mean_step)  # the ticks of the logger's own clock
    if in_days or shown > _HIGHEST_RATE:
        raise InputError(
            f"its times may be a spreadsheet's days, not seconds; head them 'time (days)', or give {option}"
        )
    raise InputError(
        f"its times state no unit, and as seconds their step of {step:.6g} is absurd; "
        f"head them with their unit, as in 'time (ms)', or give {option}"
    )


def epoch_moment(seconds: float) -> datetime | None:
    """The moment that a time stands for, if it counts from 1970."""
    earliest, latest = _EPOCH_SECONDS
    return datetime.fromtimestamp(seconds, UTC) if earliest <= seconds <= latest else None


def first_epoch_moment(times: Array) -> datetime | None:
    """The moment at which epoch stamps of any unit start. A phone's time since booting has other steps."""
    unit = _epoch_unit(times[0]) if len(times) > 1 else None
    if unit is None:
        return None
    mean_step = np.ptp(times) / (len(times) - 1) * units.TIMES[unit]
    return epoch_moment(times[0] * units.TIMES[unit]) if 1 / _HIGHEST_RATE <= mean_step <= 1 / _LOWEST_RATE else None


def written_moment(text: str) -> datetime | None:
    """The moment in text such as "2025/03/04 10:00:00.5". A date that does not start with its year is ambiguous."""
    match = re.search(r"(\d{4})[-/.](\d\d)[-/.](\d\d)[T\s_]+(\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[-+]\d\d:?\d\d)?)", text)
    if match and not re.search(r"\d\s*[ap]m\b", text, re.IGNORECASE):
        with suppress(ValueError):
            return datetime.fromisoformat("{}-{}-{}T{}".format(*match.groups()))
    return None


def utc_moment(year: float, month: float, day: float, hour: float, minute: float, second: float) -> datetime | None:
    """The moment that a header's numbers give, or None where they are blank or out of range."""
    try:
        whole_minute = datetime(int(year), int(month), int(day), int(hour), int(minute), tzinfo=UTC)
        return datetime.fromtimestamp(whole_minute.timestamp() + second, UTC) if 0 <= second <= 61 else None
    except (ValueError, OverflowError, OSError):
        return None


def seconds_since_1970(moment: datetime) -> float:
    """For comparing moments. One without a time zone counts as UTC, so that the computer's own zone plays no part."""
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def check_step(own: float | None, given: float | None) -> None:
    if own and given and not math.isclose(own, given, rel_tol=1e-3):
        raise InputError(f"its own time step is {own:g} s, not {given:g} s; leave out dt")


class WallClock:
    """Turns clock times into seconds, block after block. They go on counting past midnight."""

    def __init__(self) -> None:
        self._turns = 0
        self._last: float | None = None

    def seconds(self, cells: Sequence[str], lines: Sequence[int] | Array) -> Array:
        seconds = np.empty(len(cells))
        period = _DAY
        for row, cell in enumerate(cells):
            found = CLOCK.search(cell)
            if not found:
                raise InputError(f"line {lines[row]}: {cell[:40]!r} is not a time")
            hours, minutes, rest, half_of_day = found.groups()
            if not hours:
                period = _HOUR
            hour = int(hours or 0)
            if half_of_day:
                hour = hour % 12 + (12 if half_of_day.lower() == "pm" else 0)
            seconds[row] = 3600 * hour + 60 * int(minutes) + float(rest.replace(",", ".").replace(":", "."))
        before = seconds[0] if self._last is None else self._last
        turns = self._turns + np.cumsum(np.diff(seconds, prepend=before) < -period / 2)
        self._turns = turns[-1]
        self._last = seconds[-1]
        return seconds + period * turns


def _step_at(index: int, lines: Sequence[int] | Array | None) -> str:
    """Where a step ends, for a message."""
    return f"sample {index + 2}" if lines is None else f"line {lines[index + 1]}"


def even_step(times: Array, lines: Sequence[int] | None = None) -> float:
    """The step of a record's times. They may be off by 1% of a step, or by the rounding of their printed digits."""
    if len(times) < 2:
        raise InputError("it has fewer than two samples")
    step = (times[-1] - times[0]) / (len(times) - 1)
    digits = next((digits for digits in range(7) if np.abs(times - times.round(digits)).max() < 1e-9), 12)
    rounding = min(1.01 * 10.0**-digits, 0.3 * step)  # any more could hide a missing sample
    stray = np.abs(times - np.linspace(times[0], times[-1], len(times))).max()
    if step <= 0 or stray > max(0.01 * step, rounding):
        steps = np.diff(times)
        worst = int(np.abs(steps - np.median(steps)).argmax())
        raise InputError(
            f"its time steps are uneven: {steps[worst]:.6g} at {_step_at(worst, lines)}, "
            f"where most are {np.median(steps):.6g}; resample it to one step"
        )
    return float(f"{step:.7g}")


def even_rate(times: Array, lines: Array | None, stated: float | None) -> float:
    """The rate of a logger's times, which may jitter or be rounded, but may not skip. A stated rate must agree."""
    times = times - times[0]
    if len(times) < 3 or times[-1] <= 0:
        raise InputError("its times do not advance")
    counts = np.arange(len(times))
    step = np.polyfit(counts, times, 1)[0]
    steps = np.diff(times).round(6)
    tick = _tick(times)
    stray = float(np.ptp(times - step * counts))
    if step <= 0 or stray > _allowed_stray(steps, step, tick):
        worst = int(np.abs(steps - step).argmax())
        usual = np.median(steps) or step
        raise InputError(
            f"there is a gap in its times: a step of {steps[worst]:.6g} s at {_step_at(worst, lines)}, "
            f"where {usual:.6g} s is usual; split the file there"
        )
    rate = 1 / step
    doubt = max(stray / times[-1], 1e-7)  # relative
    if stated:
        if abs(stated / rate - 1) > max(2 * doubt, _VAGUE):
            raise InputError(f"its times show {rate:.6g} Hz, not {stated:g} Hz")
        return stated
    if doubt > 5 * _VAGUE and tick > step:
        raise InputError(f"its times are too coarse to show the rate, which is about {rate:.3g} Hz; give --rate")
    roundings = (float(round(rate, digits)) for digits in range(4))
    return next((rounded for rounded in roundings if abs(rounded / rate - 1) <= doubt), float(rate))


def _tick(times: Array) -> float:
    """The last decimal place to which times are printed, in seconds; 0 where it is a microsecond or less."""
    return next((10.0**-digits for digits in range(6) if np.abs(times - times.round(digits)).max() < 2e-6), 0.0)


def _allowed_stray(steps: Array, step: float, tick: float) -> float:
    """How widely times may scatter about a straight line without a sample being missing."""
    usual = np.median(steps)
    # Rounding makes many steps unusual, where a gap makes only one so.
    is_rounded = usual == 0 or np.count_nonzero(steps != usual) >= max(0.005 * len(steps), 3)
    from_rounding = 1.05 * tick + 0.1 * step if is_rounded else 0.0
    if tick > 2 * step:  # several samples share each time
        from_rounding += step
    return max(_JITTER * step, from_rounding)
