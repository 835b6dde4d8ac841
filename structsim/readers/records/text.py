"""Records and force histories as plain columns of text."""

import numpy as np

from structsim import units
from structsim.arrays import Array
from structsim.errors import InputError
from structsim.readers import titles
from structsim.readers.clocks import even_step, time_scale
from structsim.readers.columns import Column, find_column, time_column
from structsim.readers.directions import VERTICAL
from structsim.readers.records.channel import RecordChannel, not_acceleration
from structsim.readers.tables import NumberTable

ACROSS = "across"  # in place of a column: one series, written row after row
_FEWEST_COUNTED = 20  # a smaller first value could well be a sample
_HEADER_VALUES = 3  # at most, such as a count and a time step


def read(table: NumberTable, wanted: int | str | None, dt: float | None) -> RecordChannel:
    """One column, by default the first horizontal acceleration. `dt` settles the unit of times that state none."""
    if wanted == ACROSS:
        header = "\n".join([table.title, " ".join(label.heading for label in table.labels)])
        return RecordChannel(table.across(), None, titles.stated_unit(header))
    columns = table.described()
    own_dt = time_step(table, columns, dt)
    signals = [column for column in columns if column.is_signal]
    if wanted is None:
        _refuse_wrapped(table, signals)
        column = _first_horizontal(signals)
    else:
        column = chosen_column(signals, wanted)
    quantity = column.quantity or titles.other_motion(table.title)
    if quantity not in (None, units.ACCELERATION):
        raise not_acceleration(column.content if column.quantity else str(quantity))
    values = table.column(column.index)
    if len(table.numeric) == 1 and _starts_with_count(values):
        raise InputError("its first lines look like a count of samples, not like samples; remove them, and give dt")
    return RecordChannel(values, own_dt, column.unit, column.heading, direction=column.direction)


def time_step(table: NumberTable, columns: list[Column], dt: float | None) -> float | None:
    """The step in seconds that a table's times or its title give. `dt` settles the unit of times that state none."""
    clock = time_column(columns, table.leading)
    if clock is None:
        rate = titles.stated_rate(table.title)
        return 1 / rate if rate else None
    times = table.column(clock.index)
    step = even_step(times, table.rows.lines)
    return step * time_scale(times, clock.unit, 1 / dt if dt else None, "dt")


def chosen_column(signals: list[Column], wanted: object) -> Column:
    try:
        return find_column(signals, wanted)
    except InputError as error:
        raise InputError(f"{error}. Columns count from 1, and a time column counts") from None


def _first_horizontal(signals: list[Column]) -> Column:
    """The first acceleration that is not vertical, or else the nearest to that."""
    return min(signals, key=lambda column: (not column.may_be(units.ACCELERATION), column.direction == VERTICAL))


def _starts_with_count(values: Array) -> bool:
    return any(value >= _FEWEST_COUNTED and 0 <= len(values) - value <= _HEADER_VALUES for value in values[:2])


def _refuse_wrapped(table: NumberTable, signals: list[Column]) -> None:
    """Without times or headings, several columns may be one series. Then it runs on more smoothly across than down."""
    count = len(signals)
    if count < 2 or count < len(table.numeric) or any(label.heading for label in table.labels):
        return
    values = table.across()
    steps_down = values[count:] - values[:-count]
    # Across separate channels the steps are much larger, so a small margin errs on the side of asking.
    runs_across = len(steps_down) and np.abs(np.diff(values)).mean() < 1.1 * np.abs(steps_down).mean()
    if len(values) % count or runs_across:
        raise InputError(
            f"its {count} columns may be channels, or one series written across the rows; "
            f'choose a column, or column "{ACROSS}"'
        )
