"""A table of one of the two papers."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from damageml.papers.tables.conformer import CHANNELS, ConformerTables
from damageml.papers.tables.results import ExperimentFolder
from damageml.papers.tables.stacking import StackingTables
from damageml.tasks.base import TextTable
from structsim.errors import unknown
from structsim.settings import Count, OneOrMore, checked

_TOWER = ("tower", "--set", "runs=500")  # the stacking paper's 500 runs of each state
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
) -> TextTable:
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
        tables = StackingTables(ExperimentFolder(folder, data, *_TOWER), preset, trials)
    else:
        for channel in channels or ():
            if channel not in CHANNELS:
                raise unknown("channel", channel, CHANNELS)
        study = "lab" if number == "7" else "asce"
        tables = ConformerTables(ExperimentFolder(folder, data, study), preset, channels or CHANNELS)
    header, *rows = getattr(tables, f"table_{number}")()
    if tables.results.one_load:
        header = (f"{header[0]} (for one load alone)", *header[1:])
    return [header, *rows]
