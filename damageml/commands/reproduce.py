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
_STACKING_TRIALS = 10  # as in that paper
_CONFORMER_TRIALS = 3  # the fewest that show a spread; that paper has one
NAMES = (*(f"conformer-{n}" for n in (2, 3, 4, 5, 7)), *(f"stacking-{n}" for n in (4, 5, 6, 8, 9, "noise")))


@checked
def reproduce(
    table: str,
    folder: Path,
    *,
    data: Path | None = None,
    preset: Literal["default", "paper"] = "default",
    trials: Annotated[Count, Field(le=100)] | None = None,
    channels: OneOrMore[str] | None = None,
) -> TextTable:
    """Reproduce a table of one of the two papers, as rows of text with the paper's figures in brackets.

    Args:
        table: "conformer-2", 3, 4, 5 or 7; or "stacking-4", 5, 6, 8, 9 or "stacking-noise".
        folder: Keeps the dataset and each finished experiment. Tables share them, and a stopped call resumes.
        data: A dataset to use in place of the bundled study's.
        preset: "paper" takes the networks' sizes and schedules from the papers, and needs a GPU or days.
        trials: How many seeds to try. By default there are 3 for "conformer-3", and 10 for the stacking tables.
        channels: Some of the rows of the Conformer paper's Tables 5 and 7, such as "floor-1/x".
    """
    if table not in NAMES:
        raise unknown("table", table, NAMES)
    paper, number = table.split("-")
    tables: Any
    if paper == "stacking":
        tables = StackingTables(ExperimentFolder(folder, data, *_TOWER), preset, trials or _STACKING_TRIALS)
    else:
        for channel in channels or ():
            if channel not in CHANNELS:
                raise unknown("channel", channel, CHANNELS)
        study = "lab" if number == "7" else "asce"
        tables = ConformerTables(
            ExperimentFolder(folder, data, study), preset, channels or CHANNELS, trials or _CONFORMER_TRIALS
        )
    header, *rows = getattr(tables, f"table_{number}")()
    if tables.results.one_load:
        header = (f"{header[0]} (for one load alone)", *header[1:])
    return [header, *rows]
