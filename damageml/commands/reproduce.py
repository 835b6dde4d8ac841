"""One command a table."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from damageml.papers.tables.results import Results, Table
from structsim.errors import unknown
from structsim.settings import Count, OneOrMore, checked

NAMES = (*(f"conformer-{n}" for n in (2, 3, 4, 5, 7)), *(f"stacking-{n}" for n in (4, 5, 6, 8, 9, "noise")))


@checked
def reproduce(
    table: str,
    folder: Path,
    *,
    data: Path | None = None,
    preset: Literal["default", "paper"] = "default",
    trials: Annotated[Count, Field(le=100)] = 10,
    channels: OneOrMore[str] | None = None,
) -> Table:
    """A table of one of the papers, as rows of text with the paper's figures in brackets.

    folder: keeps the dataset and each finished experiment. Tables share them, and a repeated call goes on from them.
    data: a dataset to use in place of the bundled study's.
    trials: of the stacking tables.  channels: some of the rows of the Conformer paper's Tables 5 and 7.
    """
    if table not in NAMES:
        raise unknown("table", table, NAMES)
    paper, number = table.split("-")
    tables: Any
    if paper == "stacking":
        from damageml.papers.tables import stacking

        tables = stacking.Tables(Results(folder, data, "tower", "--set", "runs=500"), preset, trials)
    else:
        from damageml.papers.tables import conformer

        for channel in set(channels or ()) - set(conformer.CHANNELS):
            raise unknown("channel", channel, conformer.CHANNELS)
        tables = conformer.Tables(
            Results(folder, data, "lab" if number == "7" else "asce"), preset, channels or conformer.CHANNELS
        )
    rows = list(getattr(tables, f"table_{number}")())
    if tables.results.one_load:
        rows[0] = (f"{rows[0][0]} (for one load alone)", *rows[0][1:])
    return rows
