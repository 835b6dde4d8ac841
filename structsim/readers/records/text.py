"""Records as plain columns of text."""

import re

import numpy as np

from structsim import units
from structsim.errors import InputError, unknown
from structsim.readers.clocks import seconds_in, sort_columns
from structsim.readers.records.channel import Channel, even_step, not_acceleration
from structsim.readers.tables import NumberTable, number_table
from structsim.units import heading_unit

ACROSS = "across"  # in place of a column: one series, written row after row
_OTHER = re.compile(r"(?<![a-z])(?:(vel)(?:ocity)?|dis(?:p|pl|placement)?)(?![a-z])", re.IGNORECASE)


def read(text: str, column: int | str | None) -> Channel:
    """`column` counts all the file's columns from 1, or gives a heading."""
    table = number_table(text)
    if column == ACROSS:
        return Channel(table.across(), None, units.stated_in("\n".join([table.title, *table.headings])))
    dt, signals = clock(table)
    if column is None:
        _refuse_wrapped(table, signals)
        index = next((k for k in signals if not _other_quantity(table.headings[k])), signals[0])
    else:
        index = find_column(table, column, signals)
    heading = table.headings[index]
    labelled = heading if heading_unit(heading) or "acc" in heading.lower() else f"{table.title}\n{heading}"
    if quantity := _other_quantity(labelled):
        raise not_acceleration(quantity)
    values = table.column(index)
    if len(table.numeric) == 1 and any(
        values[k] >= 20 and 0 <= len(values) - values[k] <= 3 for k in range(min(2, len(values)))
    ):
        raise InputError("its first lines look like a count of samples, not like samples; remove them, and give dt")
    return Channel(
        values,
        dt,
        heading_unit(heading) or units.stated_in("\n".join([table.title, " ".join(table.headings)])),
        heading,
    )


def _other_quantity(label: str) -> str | None:
    """ "velocity" or "displacement", if a label says so."""
    if (kind := units.kind(heading_unit(label))) in ("velocity", "displacement"):
        return kind
    if kind != "acceleration" and "acc" not in label.lower() and (match := _OTHER.search(label)):
        return "velocity" if match[1] else "displacement"
    return None


def clock(table: NumberTable) -> tuple[float | None, list[int]]:
    """The time step, if a column gives it, and the columns that are neither times nor row numbers."""
    time, signals = sort_columns(table.headings, table.numeric, table.column)
    if time is None:
        return None, signals
    return even_step(table.column(time), table.rows.lines) * seconds_in(table.headings[time]), signals


def find_column(table: NumberTable, column: int | str, signals: list[int]) -> int:
    for index in signals:
        heading = table.headings[index].lower()
        if str(column).lower() in (str(index + 1), heading, re.sub(r"\s*[(\[].*", "", heading)):
            return index
    choices = (f"{k + 1} ({table.headings[k]})" if table.headings[k] else k + 1 for k in signals)
    raise InputError(f"{unknown('column', column, choices)}. Columns count from 1, and a time column counts")


def _refuse_wrapped(table: NumberTable, signals: list[int]) -> None:
    """Without times or headings, several columns may be one series. Then it runs on more smoothly across than down."""
    if len(signals) < 2 or signals != table.numeric or any(table.headings):
        return
    values = table.across()
    down = values[len(signals) :] - values[: -len(signals)]
    if len(values) % len(signals) or (len(down) and np.abs(np.diff(values)).mean() < 1.1 * np.abs(down).mean()):
        raise InputError(
            f"its {len(signals)} columns may be channels, or one series written across the rows; "
            f'choose a column, or column "{ACROSS}"'
        )
