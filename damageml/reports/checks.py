"""In words and tables: how a detector fared in its own tests, after training and after aligning."""

from typing import Any

from damageml.data.alignment import ENOUGH_RECORDINGS, AlignmentCheck
from damageml.detectors.robustness import SHIFTS
from damageml.formatting import between
from damageml.tasks.base import Metrics, Task, TextTable
from structsim.output.words import counted

Robustness = dict[str, Any]  # as in metrics.json

_BLIND = f"This detector is blind: its verdict stays the same when all frequencies fall by {SHIFTS[-1]:.0%}"
_NOT_TESTED = "Robustness was not tested, since no test run is known to be healthy"


def robustness_table(test: Robustness) -> TextTable:
    rows: TextTable = [("everyday change", "size", f"still {test['state']}", "unknown", "false alarm")]
    for name, own in test["changes"].items():
        rows.append((name, own["size"], *(str(own[key]) for key in ("right", "unknown", "wrong"))))
    return rows


def robustness_warnings(test: Robustness | None) -> list[str]:
    """Sentences, without their full stops."""
    if test is None:
        return [_NOT_TESTED]
    unchanged = test["changes"]["none"]
    if not unchanged["right"]:
        return [f"This detector called none of {test['recordings']} {test['state']} test recordings {test['state']}"]
    lines = [_BLIND] if test["blind"] else []
    misleading = [name for name, own in test["changes"].items() if own["wrong"] > unchanged["wrong"]]
    if misleading:
        lines.append(f"Everyday changes raised false alarms: {', '.join(misleading)}")
    baffling = [name for name, own in test["changes"].items() if own["unknown"] > unchanged["unknown"]]
    if baffling:
        lines.append(f"Everyday changes made the verdict unknown: {', '.join(baffling)}")
    return lines


def sensitivity(test: Robustness | None) -> list[str]:
    """A sentence, if the detector notices any shift."""
    if test is None or test["noticed_shift"] is None:
        return []
    return [f"It notices a fall of {_shift(test['noticed_shift'])} in all frequencies, in {test['seconds']:.3g} s"]


def detector_cells(task: Task, metrics: Metrics) -> dict[str, str]:
    """A detector's cells in a table of several, by heading."""
    cells = task.summary(metrics)
    if "robustness" not in metrics:
        return cells
    return cells | _robustness_cells(metrics["robustness"])


def _robustness_cells(test: Robustness | None) -> dict[str, str]:
    if test is None:
        return {"changes borne": "-", "notices": "-"}
    unchanged, *changes = test["changes"].values()
    least = max(unchanged["right"], test["recordings"] // 2 + 1)  # one that errs anyway has borne nothing
    borne = sum(own["right"] >= least for own in changes)
    notices = "blind" if test["blind"] else _shift(test["noticed_shift"])
    return {"changes borne": f"{borne} of {len(changes)}", "notices": notices}


def alignment_lines(check: AlignmentCheck) -> list[str]:
    """Sentences, without their full stops."""
    if check.held_out:
        units = "pieces of the recordings" if check.in_pieces else "recordings"
        lines = [
            f"False alarms in {check.held_out} held-out {units}: {check.false_alarms} "
            f"(95% interval {between(list(check.interval))}), and {check.unknown} unknown"
        ]
    else:
        lines = ["False alarms could not be measured, since there is too little data to hold any out"]
    if check.too_few:
        lines.append(
            f"Too few to show how often it errs: {counted(check.recordings, 'recording')}. "
            f"Give {ENOUGH_RECORDINGS} or more, from different days"
        )
    if check.condemned:
        lines.append(f"It calls {check.condemned} of the recordings that it was aligned on damaged")
    if check.failed:
        lines.append("That is too many false alarms, so on measured data it will say unknown in place of any damage")
    elif check.noticed_shift is None:
        lines.append(_BLIND)
    else:
        lines.append(f"It notices a fall of {_shift(check.noticed_shift)} in all frequencies")
    return lines


def _shift(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:g}%"
