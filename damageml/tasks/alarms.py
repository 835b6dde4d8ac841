"""What the tasks that raise alarms share: false alarms, damage found, and the probability of detection."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from damageml.formatting import between, percent
from damageml.tasks.base import HEALTHY, Metrics, Task, Verdict, agreement
from damageml.tasks.curves import binned_shares, roc_curve
from damageml.tasks.intervals import by_group, interval_of_mask, share_of
from structsim.arrays import Array

if TYPE_CHECKING:
    from structsim.output.page import Page

RELIABLY = 0.9  # the probability of detection from which a loss counts as found
_CONFIDENCE = 0.95
_HOPED_FOR = 0.98  # the rate that the test weighs against RELIABLY. It then needs 36 hits, and 19 more for each miss
_CURVE_POINTS = 12
_CURVE_RANGE = (0.02, 0.75)  # of the largest severity: the bins are geometric, since small losses decide the curve


class AlarmTask(Task):
    """It needs a detector's `false_alarms`, and verdicts with an "alarm", a "score" and an "agreement"."""

    summary_keys: tuple[str, ...] = ("accuracy", "interval", "false_alarms", "found")
    main_score = "accuracy"
    follows_label = False
    names_states = True
    found_title = "Damage found"

    def headlines(self, metrics: Metrics) -> list[str]:
        lines = []
        if metrics["false_alarms"]["windows"]:
            asked = f"; {100 * metrics['asked']:g}% was asked for"
            lines.append(_share_line("False alarms", "healthy", metrics["false_alarms"], asked))
        if metrics["found"]["windows"]:
            lines.append(_share_line(self.found_title, "damaged", metrics["found"]))
        if metrics["smallest_found"]:
            bound = percent(metrics["smallest_found"])
            lines.append(f"With 95% confidence, losses from {bound} up are found nine times in ten or more")
        elif metrics["detection_curve"]["severity"]:
            lines.append("Too few test runs were found to show, with 95% confidence, any loss found nine times in ten")
        return lines

    def summary(self, metrics: Metrics) -> dict[str, str]:
        return Task.summary(self, metrics) | {
            "false alarms": percent(metrics["false_alarms"]["share"]),
            "found": percent(metrics["found"]["share"]),
        }

    def healthy_label(self, detector: Any) -> Any:
        return HEALTHY

    def rules_out(self, detector: Any, verdict: Verdict) -> str:
        return "only a change that passes the alarm level; its training report says how large that must be"

    def contradicts(self, verdict: Verdict, predictions: Sequence[Any]) -> bool:
        """Parts without an alarm exclude only large damage, so together they may show a small one."""
        return verdict["prediction"] == HEALTHY and HEALTHY not in predictions

    def detail(self, verdict: Verdict) -> str:
        return f"{verdict['score']:.2f} times the alarm level"

    def explain(self, page: "Page", detector: Any, verdict: Verdict) -> None:
        page.text(
            f"Its score is {verdict['score']:.2f} times the level that raises an alarm, and {agreement(verdict)} "
            f"agree. About {100 * detector.false_alarms:g}% of healthy windows pass that level."
        )


def _share_line(title: str, state: str, share: dict[str, Any], remark: str = "") -> str:
    figures = f"{percent(share['share'])} (95% interval {between(share['interval'])}{remark})"
    return f"{title} in {share['windows']:,} {state} windows: {figures}"


def detection_scores(right: Array, healthy: Array, severity: Array, groups: Array) -> Metrics:
    """Each argument has a value a window. `right` is no alarm where it is healthy, and a hit elsewhere."""
    sized = np.flatnonzero(~healthy & (severity > 0))
    sized = sized[np.argsort(severity[sized], kind="stable")]
    return {
        "accuracy": float(right.mean()),
        "interval": interval_of_mask(right, groups),
        "by_group": by_group(right, np.ones(len(right)), groups),
        "windows": len(right),
        "false_alarms": share_of(~right[healthy], groups[healthy]),
        "found": share_of(right[~healthy], groups[~healthy]),
        "detection_curve": _detection_curve(severity[sized], right[sized], groups[sized]),
        "smallest_found": smallest_found(severity[sized], right[sized], groups[sized]),
    }


def _detection_curve(severity: Array, hits: Array, groups: Array) -> Metrics:
    """The share found in bins of severity, which must be in rising order."""
    lower_edges = np.unique(severity)
    if len(lower_edges) > _CURVE_POINTS:
        lower_edges = severity[-1] * np.append(0, np.geomspace(*_CURVE_RANGE, _CURVE_POINTS - 1))
    bin_of_window = np.searchsorted(lower_edges, severity, "right")
    return binned_shares(bin_of_window, severity, hits, groups, ("severity", "found"))


def alarm_roc(scores: Array | None, alarms: Array, healthy: Array) -> Metrics:
    """The key "roc", from scores that are 1 at the alarm level. It is empty without scores, or with one kind of window.

    An unknown window raises an alarm whatever its score, so it ranks just above that level.
    """
    if scores is None:
        return {}
    curve = roc_curve(~healthy, np.where(alarms, np.fmax(scores, np.nextafter(1, 2)), np.fmin(scores, 1)))
    if curve is None:
        return {}
    return {"damaged": curve | {"alarm": [float(alarms[healthy].mean()), float(alarms[~healthy].mean())]}}


def smallest_found(severity: Array, hits: Array, groups: Array) -> float | None:
    """A loss from which nine in ten are found, with 95% confidence. It assumes only that larger ones are found no less.

    Damages up to a size are found no more often than that size is, so a good record just below it vouches for it. That
    record is a likelihood ratio, which by Ville's inequality passes 20 by chance at most once in 20, however far down
    it is taken. The sizes are tested from the largest to the first that fails, so that their number costs nothing.
    """
    if not len(hits):
        return None
    _, one_each = np.unique(np.column_stack([groups, severity]), axis=0, return_index=True)  # a run's windows are alike
    shuffled = np.random.default_rng(0).permutation(one_each)  # so that equal losses are in no order of place
    rows = shuffled[np.argsort(severity[shuffled], kind="stable")]
    steps = np.log(np.where(hits[rows], _HOPED_FOR / RELIABLY, (1 - _HOPED_FOR) / (1 - RELIABLY)))
    sums = np.cumsum(steps)
    best_record = sums - np.minimum.accumulate(np.minimum(sums, 0))
    sizes, counts = np.unique(severity[rows], return_counts=True)
    is_shown = best_record[np.cumsum(counts) - 1] >= -np.log(1 - _CONFIDENCE)
    shown_from_here_up = np.logical_and.accumulate(is_shown[::-1])[::-1]
    return float(sizes[shown_from_here_up][0]) if shown_from_here_up.any() else None
