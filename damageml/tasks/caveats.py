"""What a score does not show. These sentences go wherever the score goes."""

from typing import Any

from damageml.data.runs import Runs
from structsim.arrays import Array

ONE_LOAD = (
    "These test runs all have one prescribed load, so the score holds for that load alone. To learn how it fares "
    "under others, simulate several loads"
)
SAME_DAY = (
    "The test data is the end of each scenario's recording, after a gap. It shares that recording's day and "
    "conditions, so expect less on another day"
)
NO_BASELINE = (
    "This detector learnt from a simulation and has no measured baseline. These scores are for what it suspects; "
    "`predict` says unknown in place of any damage until it is aligned"
)


def limits(runs: Runs, scored: Array, *, after_split: bool) -> dict[str, Any]:
    """The keys "one_load" and "caveats" of a score on some rows.

    after_split: whether the detector was trained on the earlier part of the same runs.
    """
    one_load = runs.share_one_load(scored)
    caveats = []
    if one_load:
        caveats.append(ONE_LOAD)
    if runs.split_in_time and after_split:
        caveats.append(SAME_DAY)
    warnings = [text for text in runs["warning"][scored] if text] if "warning" in runs else []
    if warnings:
        caveats.append(f"The simulation warns about {len(warnings):,} of these test runs, such as: {warnings[0]}")
    return {"one_load": one_load, "caveats": caveats}
