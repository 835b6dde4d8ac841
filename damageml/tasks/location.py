"""Where has it lost stiffness, and how much?"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from damageml.data.examples import Examples
from damageml.data.runs import Runs
from damageml.data.splits import Split, SplitRule
from damageml.data.windows import Windows
from damageml.formatting import between, percent
from damageml.tasks.affordable import affordable
from damageml.tasks.alarms import AlarmTask, alarm_roc, detection_scores
from damageml.tasks.base import Merit, Metrics, TextTable, Verdict, explain_strangeness
from damageml.tasks.covariates import under_covariates
from damageml.tasks.curves import some_pairs
from damageml.tasks.intervals import mean_or_none
from damageml.tasks.regression import Regression
from structsim.arrays import Array
from structsim.errors import InputError

if TYPE_CHECKING:
    from structsim.output.page import Page

_EXAMPLE_RANKS = (0.1, 0.4, 0.9)  # by severity: a report shows a slight, a middling and a severe damage
_NAMED = 8  # locations in a sentence
_LISTED = 5  # locations in a verdict's table


class LossEstimates(NamedTuple):
    """A locator's answers for some windows. The losses and their ends are shaped (example, location)."""

    loss: Array
    low: Array  # the ends of a 95% interval
    high: Array
    alarm: Array
    score: Array | None = None  # over the level that raises an alarm. Without it there is no ROC curve


class DamageLocation(AlarmTask, Regression):
    """A regression of every location's loss, with an alarm. It needs the methods and properties of `Locator`."""

    ranks_sensors = True
    found_title = "Damage found and placed"

    def __init__(self) -> None:
        super().__init__("loss")
        self.name = "location"

    def targets(self, runs: Runs) -> Array:
        if "loss" not in runs:
            raise InputError(
                f"{runs.path} stores no losses, so a locator cannot use it; simulate one such as asce-braces"
            )
        return super().targets(runs)

    def _without_targets(self) -> str:
        return "has only swaps and releases, which have no loss to learn"

    def split(self, examples: Examples, rule: SplitRule, healthy: str | None) -> Split:
        train, test = super().split(examples, rule, healthy)
        return Split(train, affordable(test, examples.runs["loss"][test].max(axis=1) == 0, len(examples.channels)))

    def locations(self, runs: Runs) -> tuple[str, ...]:
        return tuple(runs["location"])

    def score(self, detector: Any, examples: Examples, rows: Array, healthy: str | None) -> Metrics:
        """Damage is found if it raises an alarm, and the largest loss is put where there is one."""
        windows = examples.windows(rows, self.targets(examples.runs))
        answers = [informed.estimates(chunk) for informed, chunk in under_covariates(detector, windows)]
        *columns, scores = zip(*answers, strict=True)
        found, low, high, alarms = map(np.concatenate, columns)

        loss = windows.y
        severity = loss.max(axis=1)
        is_healthy = severity == 0
        damaged = loss > 0
        placed = _is_placed(loss, found)
        right = np.where(is_healthy, ~alarms, alarms & placed)
        errors = np.abs(found - loss)
        names = detector.locations
        return detection_scores(right, is_healthy, severity, examples.runs.group[windows.runs]) | {
            "asked": detector.false_alarms,
            "placed": mean_or_none(placed[~is_healthy]),
            "size_error": mean_or_none(errors[damaged]),
            "coverage": mean_or_none(((low <= loss) & (loss <= high))[damaged]),
            "indistinguishable": detector.indistinguishable,
            "never_damaged": detector.never_damaged,
            "locations": _by_location(names, damaged, right, errors),
            "examples": _examples(names, loss, found),
            "true_and_predicted": _sizes(loss, found),
            "roc": alarm_roc(None if scores[0] is None else np.concatenate(scores), alarms, is_healthy),
            "runs": len(rows),
        }

    def merit(self, detector: Any, windows: Windows) -> Merit:
        loss = windows.y
        found = detector.predict(windows.read())
        placed = _is_placed(loss, found)[loss.max(axis=1) > 0]
        return Merit(float(placed.mean()), -float(np.abs(found - loss).mean()))

    def headlines(self, metrics: Metrics) -> list[str]:
        lines = super().headlines(metrics)
        if metrics["size_error"] is not None:
            lines.append(
                f"Sizes are off by {100 * metrics['size_error']:.1f} points, and {percent(metrics['coverage'])} lie "
                "within their 95% interval"
            )
        lines += [f"These sensors cannot tell apart {', '.join(names)}" for names in metrics["indistinguishable"]]
        never = metrics["never_damaged"]
        if never:
            named = [*never[:_NAMED], "..."] if len(never) > _NAMED else never
            lines.append(f"Training never damaged {', '.join(named)}, so nothing is found there")
        return lines

    def table(self, metrics: Metrics) -> TextTable:
        rows: TextTable = [("location", "found and placed", "error in size", "windows")]
        for name, own in metrics["locations"].items():
            rows.append((name, percent(own["found"]), percent(own["size_error"]), f"{own['windows']:,}"))
        return rows

    def detail(self, verdict: Verdict) -> str:
        if verdict["strangeness"] > 1:
            return "unlike every simulated run"
        if verdict["alarm"]:
            worst = max(verdict["loss"].values(), key=lambda own: own["loss"])
            return f"loss {percent(worst['loss'])} ({between(worst['interval'])})"
        return super().detail(verdict)

    def explain(self, page: "Page", detector: Any, verdict: Verdict) -> None:
        explain_strangeness(page, verdict)
        super().explain(page, detector, verdict)
        losses = {name: own["loss"] for name, own in verdict["loss"].items()}
        worst = sorted(losses, key=losses.__getitem__, reverse=True)[:_LISTED]
        rows = ((name, percent(losses[name]), between(verdict["loss"][name]["interval"])) for name in worst)
        page.table(rows, ("location", "loss", "95% interval"))


def _is_placed(loss: Array, found: Array) -> Array:
    """For each window, whether its largest found loss is at a damaged location."""
    return np.asarray(loss[np.arange(len(loss)), found.argmax(axis=1)] > 0)


def _by_location(names: Sequence[str], damaged: Array, right: Array, errors: Array) -> dict[str, Any]:
    scores = {}
    for place, name in enumerate(names):
        own = damaged[:, place]
        scores[name] = {
            "found": mean_or_none(right[own]),
            "size_error": mean_or_none(errors[own, place]),
            "windows": int(own.sum()),
        }
    return scores


def _sizes(loss: Array, found: Array) -> list[list[float]]:
    """The true and the found loss at each damaged location, and at each window's worst intact one."""
    damaged = loss > 0
    worst_intact = np.where(damaged, -np.inf, found).max(axis=1)[~damaged.all(axis=1)]
    return some_pairs(np.append(loss[damaged], np.zeros(len(worst_intact))), np.append(found[damaged], worst_intact))


def _examples(names: Sequence[str], loss: Array, found: Array) -> list[dict[str, Any]]:
    """The true and the found losses of a few damaged windows."""
    severity = loss.max(axis=1)
    damaged = np.flatnonzero(severity > 0)
    if not len(damaged):
        return []
    ranked = damaged[np.argsort(severity[damaged], kind="stable")]
    return [
        {
            "true": {names[place]: float(loss[row, place]) for place in np.flatnonzero(loss[row]).tolist()},
            "found": dict(zip(names, found[row].tolist(), strict=True)),
        }
        for row in (ranked[int(len(ranked) * rank)] for rank in _EXAMPLE_RANKS)
    ]
