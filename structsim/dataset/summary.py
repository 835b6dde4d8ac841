"""A dataset's answers as tables for people."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from structsim.dataset.format import OK

if TYPE_CHECKING:
    pass

_DIFFERENCES = {"acceleration": ".4%", "roof_displacement": ".4%", "peak_drift": ".4%", "residual_drift": ".1e"}


def verification_table(checks: Sequence[dict[str, Any]]) -> list[Sequence[str]]:
    """The differences from OpenSees, under a row of headings."""
    headings = "against OpenSees", *(name.replace("_", " ") for name in _DIFFERENCES), "yielded"
    return [headings, *map(_verification_row, checks)]


def _verification_row(check: dict[str, Any]) -> Sequence[str]:
    who = ", ".join([check["scenario"], *map(str, check["swept"].values()), f"run {check['number']}"])
    if "stage" in check:
        who += f", stage {check['stage']}"
    if check["status"] != OK:
        who += f": in OpenSees, {check['status']}"
    differences = [format(check[name], style) if name in check else "" for name, style in _DIFFERENCES.items()]
    yielded = f"{check['yielded']} / {check['yielded_in_opensees']}" if "yielded" in check else ""
    return (who, *differences, yielded)
