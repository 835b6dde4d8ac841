"""What each column of a file is: a time, an acceleration or something else, with its name, unit and direction.

Records, measured files, force histories and tables all ask here, so that a heading means the same in each of them.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from structsim import units
from structsim.arrays import Array
from structsim.errors import InputError, unknown
from structsim.readers.directions import direction_of
from structsim.units import ACCELERATION, TIME

ROW_NUMBER = "row numbers"
TEXT = "text"
OTHER = "another quantity"  # one whose unit is stated, but is none that we know
LEADING = 4096  # samples from a column's start: enough to tell times from a signal, and quick to read

# These are matched against a name's words, in lower case with single spaces.
_TIME_WORDS = re.compile(
    r"\b((date|up)?time(stamp)?s?|elapsed|epoch|unix|millis|micros|nanos|tout|x value|zeit|temps|tiempo|tempo)\b"
    r"|^(t|ts|[mun]?s|[mun]?secs?|(milli|micro|nano)?seconds?)\b"
)
_CERTAIN_TIME = re.compile(r"t|(?i:time|timestamp|x_value)")  # a capital T may be the transverse direction
_COUNTER = re.compile(r"(index|sample|row|no|n|#|record|scan)s?\b", re.IGNORECASE)
_QUANTITY_WORDS = {
    quantity: re.compile(rf"\b({words})\b")
    for quantity, words in {
        ACCELERATION: r"acc\w*",
        "velocity": r"vel|veloc|velocity|speed",
        "displacement": r"dis|disp|displ|displacement|lvdt",
        "force": r"force",
        "temperature": r"p?temp|temperature?",
        "humidity": r"humidity|rh",
        "voltage": r"volts?|voltage|batt|battery",
        "angular velocity": r"gyro?[xyz]?|gyroscope",
        "angle": r"roll|pitch|yaw|azimuth|tilt|orientation",
        "magnetic field": r"mag[xyz]?|magnetometer|magnetic",
        "pressure": r"pressure|stress|barometer",
        "strain": r"strain",
        "position": r"latitude|longitude|altitude",
    }.items()
}
_BRACKETED = re.compile(r"[\s_/]*[(\[]([^)\]]*)[)\]]")
_HORIZONTAL_SUFFIX = re.compile(r"[\s_,/]([LTNE]|H\d?|NS|EW)$|[(\[][LTE][)\]]$")
_COMPOUND_UNIT = re.compile(r"[^\W\d]+/[^\W\d]+\^?\d?")  # such as "W/m2" or "mV/g"
# "(g x 1000)" may mean thousands of g or thousandths, so it is a unit that we do not know.
_TIMES_TEN = r"\s*[x*\N{MULTIPLICATION SIGN}]\s*10[-\d^]*"
_MULTIPLIED_UNIT = re.compile(rf"(.+?){_TIMES_TEN}")
_FACTOR_AFTER_BRACKET = re.compile(rf"([)\]])({_TIMES_TEN})$")
_NO_UNIT = re.compile(r"[-?]*|none|n/?a|units?:?|unknown|eu|a\.?u\.?", re.IGNORECASE)  # as a cell in a row of units


class Label(NamedTuple):
    """What a file writes about one column."""

    heading: str = ""
    unit: str = ""  # from a row of units or from the file's header, apart from the heading


@dataclass(frozen=True)
class Column:
    """One column, as we understand it."""

    number: int | None  # in its file, counted from 1
    heading: str  # as written
    name: str  # the heading without its unit
    unit: str | None = None  # as the file states it
    quantity: str | None = None  # TIME, ROW_NUMBER, ACCELERATION, "voltage", ...; None where nothing says
    direction: str = ""  # HORIZONTAL, VERTICAL, or empty where nothing says
    remark: str = ""  # what else the file says of it, such as where its sensor is

    @property
    def index(self) -> int:
        """Its place in its file, counted from 0."""
        assert self.number is not None
        return self.number - 1

    @property
    def is_signal(self) -> bool:
        return self.quantity not in (TIME, ROW_NUMBER, TEXT)

    def may_be(self, quantity: str) -> bool:
        """Whether it holds that quantity, or does not say what it holds."""
        return self.quantity in (None, quantity)

    @property
    def content(self) -> str:
        """What it holds, in words."""
        quantity = self.quantity or "values"
        return f"{quantity} in {self.unit}" if self.unit else quantity

    def __str__(self) -> str:
        label = self.heading if self.name in self.heading else self.name
        if self.number and label:
            return f"{self.number} ({label})"
        return label or str(self.number)


class Heading(NamedTuple):
    name: str
    unit: str | None


def heading_readings(heading: str) -> Iterator[Heading]:
    """Each way to take a heading as a name and then a unit: "a (g)", "t/ms", "accel_g", "acceleration in g"."""
    for match in reversed(list(_BRACKETED.finditer(heading))):
        name = heading[: match.start()] + heading[match.end() :]
        yield Heading(name.strip(), match[1].strip())
    for match in re.finditer(r"\s+in\s+|[\s_,/]+", heading):
        unit = re.sub(r"(?<=m)_s(?=_?2?$)", "/s", heading[match.end() :]).replace("/s_2", "/s2")
        if match.start() and unit and not _BRACKETED.search(unit):
            yield Heading(heading[: match.start()], unit)


def _words(name: str) -> str:
    """ "Data1_timeStamp" as "data time stamp"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W\d_]+", spaced)).lower()


def names_time(name: str) -> bool:
    """Whether a name suggests times. The column's values have the last word."""
    return named_quantity(name) == TIME


def named_quantity(name: str) -> str | None:
    """The quantity that a name such as "Temp1" or "Gyroscope" speaks of."""
    words = _words(name)
    if _TIME_WORDS.search(words) and not _QUANTITY_WORDS[ACCELERATION].search(words):
        return TIME
    return next((quantity for quantity, pattern in _QUANTITY_WORDS.items() if pattern.search(words)), None)


def _is_unit(reading: Heading, *, bracketed: bool, expected: Sequence[str]) -> bool:
    """Whether a heading's end is a unit. "acc_N" points north and "90 deg" east, while "force_N" is in newtons."""
    unit = reading.unit or ""
    quantity = units.kind(unit)
    named = named_quantity(reading.name)
    if quantity is None:
        multiplied = _MULTIPLIED_UNIT.fullmatch(unit)
        if bracketed and multiplied and units.kind(multiplied[1]) == ACCELERATION:
            return True
        return bracketed and bool(_COMPOUND_UNIT.fullmatch(unit)) and not direction_of(unit)
    if quantity == ACCELERATION:
        return True
    if quantity == "angle" and re.search(r"(^|[\s_])\d+$", reading.name):
        return False
    if named == ACCELERATION and quantity in ("force", TIME):
        return False
    if bracketed or quantity == named:
        return True
    if quantity == TIME:
        return False
    is_short = unit.isalpha() and (len(unit) == 1 or unit.lower() in ("in", "ma", "pa", "ut", "nt"))
    return not is_short or quantity in expected


def split_heading(heading: str, expected: Sequence[str] = ()) -> Heading:
    """A heading's name and unit. A lone letter at its end is a unit only of the `expected` quantities."""
    heading = _FACTOR_AFTER_BRACKET.sub(r"\2\1", heading)
    for reading in heading_readings(heading):
        bracketed = any(part.strip() == reading.unit for part in _BRACKETED.findall(heading))
        if _is_unit(reading, bracketed=bracketed, expected=expected):
            return reading
    return Heading(heading.strip(), None)


def _time_unit_in(name: str) -> str | None:
    """The unit that a name of times holds, as "millis" and "seconds_elapsed" do."""
    return next((word for word in _words(name).split() if units.kind(word) == TIME), None)


def _from_label(number: int, label: Label, expected: str, *, among_directions: bool) -> Column:
    """What a column's label alone says of it."""
    name, unit = split_heading(label.heading, [expected, "voltage"])
    if among_directions and unit in ("N", "V") and units.kind(unit) != expected and not named_quantity(name):
        name = label.heading.strip()
        unit = None
    stated = label.unit.strip("()[] ")
    if not _NO_UNIT.fullmatch(stated):
        if unit and units.kind(stated) and units.spelled(unit) != units.spelled(stated):
            raise InputError(f"column {number} is headed {label.heading!r}, but its unit is given as {stated}")
        unit = unit if unit and not units.kind(stated) else stated
    quantity = units.kind(unit) or named_quantity(name)
    if unit and not units.kind(unit) and quantity != TIME:
        quantity = OTHER
    if quantity == TIME and units.kind(unit) != TIME:
        unit = _time_unit_in(name)
    return Column(number, label.heading, name, unit, quantity, direction_of(name))


def _rises(values: Array, *, share: float) -> bool:
    """Whether values seldom fall, and grow at more than a share of their steps."""
    steps = np.diff(values)
    return bool(len(steps) and np.mean(steps >= 0) > 0.9 and np.mean(steps > 0) > share)


def _checked_time(column: Column, values: Array) -> Column:
    """A column whose label suggests times, as a signal if its values deny it."""
    if _CERTAIN_TIME.fullmatch(column.name) or not len(values) or _rises(values, share=0.0):
        return column
    name = column.heading.strip()
    return Column(column.number, column.heading, name, direction=direction_of(name))


def _by_values(column: Column, values: Array, *, is_first: bool, clock: Array | None, may_tell_time: bool) -> Column:
    """A column whose label does not say what it holds, as row numbers or times if its values show that."""
    named_counter = bool(_COUNTER.match(column.heading))
    if len(values) < 2:
        return column
    if clock is not None and np.array_equal(values, clock):
        return replace(column, quantity=TIME, direction="")
    if not (is_first or named_counter):
        return column
    # A logger's rounded times stand still at some steps. A signal rises at about half of them, but falls at the rest.
    rising = _rises(values, share=0.4)
    if (np.diff(values) == 1).all() or (rising and named_counter and not may_tell_time):
        return replace(column, unit=None, quantity=ROW_NUMBER, direction="")
    if rising and may_tell_time:
        return replace(column, quantity=TIME, direction="")
    return column


def describe(
    labels: Mapping[int, Label],
    leading: Callable[[int], Array],
    *,
    shared_unit: str | None = None,
    expected: str = ACCELERATION,
    has_clock: bool = False,
) -> list[Column]:
    """Work out what a file's columns of numbers are.

    labels: by each column's place, counted from 0.
    leading: gives the first values at a place, or none if they cannot be read.
    shared_unit: what the file's header states. It serves the columns that do not speak for themselves.
    expected: the quantity that the caller looks for.
    has_clock: whether the file has clock times too, so that no unnamed column need be the time.
    """
    # "AI0_V" is in volts and "Roof (N)" in newtons, unless they stand beside "AI0_L" or "Roof (E)".
    among_directions = any(_HORIZONTAL_SUFFIX.search(label.heading) for label in labels.values())
    columns = [
        _from_label(place + 1, label, expected, among_directions=among_directions) for place, label in labels.items()
    ]
    columns = [_checked_time(one, leading(one.index)) if one.quantity == TIME else one for one in columns]

    times = [column for column in columns if column.quantity == TIME]
    clock = leading(times[0].index) if times else None
    described: list[Column] = []
    is_first = True  # among the signals
    for column in columns:
        if column.quantity is None or (column.quantity == OTHER and _COUNTER.match(column.heading)):
            may_tell_time = clock is None and not has_clock and len(columns) > 1
            values = leading(column.index)
            column = _by_values(column, values, is_first=is_first, clock=clock, may_tell_time=may_tell_time)
            if column.quantity == TIME and clock is None:
                clock = values
        if shared_unit and not column.unit and column.quantity in (None, ACCELERATION, units.kind(shared_unit)):
            column = replace(column, unit=shared_unit, quantity=units.kind(shared_unit))
        is_first = is_first and not column.is_signal
        described.append(column)
    if is_first:
        raise InputError("it has times or row numbers, but no column of values")
    return described


def time_column(columns: Sequence[Column], leading: Callable[[int], Array]) -> Column | None:
    """The best of a file's columns of times: one that advances, and if possible one that states its unit."""
    times = [column for column in columns if column.quantity == TIME]
    if not times:
        return None
    _check_one_clock(columns, leading)
    return max(times, key=lambda column: (_rises(leading(column.index), share=0.4), column.unit is not None))


def _check_one_clock(columns: Sequence[Column], leading: Callable[[int], Array]) -> None:
    """Where each signal has its own column of times beside it, they must all be the same times."""
    runs = re.sub(r"s+", "s", "".join("t" if column.quantity == TIME else "s" for column in columns))
    if not re.fullmatch(r"(ts){2,}|(st){2,}", runs):
        return
    first, *others = (column for column in columns if column.quantity == TIME)
    reference = leading(first.index)
    for other in others:
        values = leading(other.index)
        if other.unit != first.unit or len(values) != len(reference) or len(values) < 2:
            continue
        mean_step = np.ptp(reference) / (len(reference) - 1)
        if np.abs(values - reference).max() > mean_step:
            raise InputError(
                f"its columns {first} and {other} hold different times; save each channel in a file of its own, "
                "and give their folder as one event"
            )


def matching_columns(columns: Sequence[Column], wanted: object) -> list[Column]:
    """The columns that a user may mean by a heading, a name, or a number from 1. A heading comes before a number."""
    key = str(wanted).strip().lower()
    named = [column for column in columns if key and key in (column.heading.lower(), column.name.lower())]
    return named or [column for column in columns if key == str(column.number)]


def find_column(columns: Sequence[Column], wanted: object) -> Column:
    """The one column that a user means."""
    matches = matching_columns(columns, wanted)
    if len(matches) > 1:
        names = ", ".join(column.name for column in matches)
        raise InputError(f"several columns are called {wanted!r} ({names}); choose one by its number or its full name")
    if not matches:
        raise unknown("column", wanted, columns)
    return matches[0]
