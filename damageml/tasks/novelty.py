"""Has it changed?"""

from typing import TYPE_CHECKING, Any

import numpy as np

from damageml.data.examples import Examples
from damageml.data.healthy import find_healthy_class, healthy_class
from damageml.data.runs import Runs
from damageml.data.splits import Split, SplitRule, split_rows
from damageml.data.windows import Windows
from damageml.formatting import percent
from damageml.tasks.affordable import affordable
from damageml.tasks.alarms import AlarmTask, alarm_roc, detection_scores
from damageml.tasks.base import Metrics, TextTable, Verdict
from damageml.tasks.covariates import under_covariates
from damageml.tasks.intervals import share_of
from structsim.arrays import Array
from structsim.errors import InputError

if TYPE_CHECKING:
    from structsim.output.page import Page

_NAMED = 4  # modes or features, beside a verdict


class NoveltyDetection(AlarmTask):
    """The detector learns from healthy runs alone. It needs an `alarm`, which is true for each damaged window."""

    name = "novelty"
    supervised = False

    def targets(self, runs: Runs) -> Array:
        return runs.scenario.astype(str)

    def split(self, examples: Examples, rule: SplitRule, healthy: str | None) -> Split:
        """The test has the healthy runs that are held out, and damaged runs that share nothing with training."""
        runs = examples.runs
        rows = examples.usable
        is_healthy = runs.scenario[rows] == healthy_class(runs, healthy)
        healthy_rows = rows[is_healthy]
        if rule.is_by_origin:
            train, held_out = split_rows(runs, healthy_rows, rule)
            keys = runs[rule.hold_out]
            test = np.concatenate([held_out, rows[~is_healthy & ~np.isin(keys[rows], keys[train])]])
        else:
            train, test = split_rows(runs, rows, rule)
            train = np.intersect1d(train, healthy_rows)
            if not len(train):
                raise InputError(f"{runs.path}: the split leaves no healthy run to learn from")
        return Split(train, affordable(test, np.isin(test, healthy_rows), len(examples.channels)))

    def score(self, detector: Any, examples: Examples, rows: Array, healthy: str | None) -> Metrics:
        runs = examples.runs
        windows = examples.windows(rows, self.targets(runs))
        alarms, scores = _alarms_and_scores(detector, windows)
        groups = runs.group[windows.runs]
        scenarios = runs.scenario[windows.runs]
        if "loss" in runs:  # a simulated test set may hold nothing but damage
            is_healthy = scenarios == find_healthy_class(runs, healthy)
            severity = np.nan_to_num(runs["loss"].max(axis=1))[windows.runs]
        else:
            is_healthy = scenarios == healthy_class(runs, healthy)
            severity = np.zeros(len(windows))
        by_scenario = {
            name: share_of(alarms[scenarios == name], groups[scenarios == name]) for name in dict.fromkeys(scenarios)
        }
        metrics = detection_scores(alarms != is_healthy, is_healthy, severity, groups)
        metrics["roc"] = alarm_roc(scores, alarms, is_healthy)
        return metrics | {"alarms": by_scenario, "runs": len(rows), "asked": detector.false_alarms}

    def table(self, metrics: Metrics) -> TextTable:
        rows = [(name, percent(own["share"]), f"{own['windows']:,}") for name, own in metrics["alarms"].items()]
        return [("scenario", "alarms", "windows"), *rows]

    def detail(self, verdict: Verdict) -> str:
        """It knows only that something has changed, and says no more."""
        watched = verdict.get("modes") or verdict.get("features") or []
        moved = [_described(own) for own in watched if own["moved"]]
        if not moved:
            return super().detail(verdict)
        named = [*moved[:_NAMED], "..."] if len(moved) > _NAMED else moved
        return f"the structure has changed: {', '.join(named)}"

    def explain(self, page: "Page", detector: Any, verdict: Verdict) -> None:
        super().explain(page, detector, verdict)
        if verdict["prediction"] == "damaged":
            page.text(
                "The structure has changed. The detector knows only the healthy state, so it cannot say whether the "
                "cause is damage, added mass, or weather that training did not have."
            )
        if "modes" in verdict:
            rows = [(f"{own['frequency']:.4g}", _shift(own), "yes" if own["moved"] else "") for own in verdict["modes"]]
            page.table(rows, ("healthy frequency, Hz", "shift", "moved in frequency or shape"))


def _alarms_and_scores(detector: Any, windows: Windows) -> tuple[Array, Array | None]:
    """Each window is judged once, so there are scores only from a detector whose `verdicts` give both."""
    parts = under_covariates(detector, windows)
    if not hasattr(detector, "verdicts"):
        return np.concatenate([informed.alarm(chunk) for informed, chunk in parts]), None
    verdicts = [verdict for informed, chunk in parts for verdict in informed.verdicts(chunk)]
    return np.array([own["alarm"] for own in verdicts]), np.array([own["score"] for own in verdicts])


def _shift(mode: Verdict) -> str:
    return "not seen" if mode["shift"] is None else f"{mode['shift']:+.1%}"


def _described(moved: Verdict) -> str:
    if "name" in moved:
        return f"{moved['name']} ({moved['shift']:+.3g})"
    return f"the mode at {moved['frequency']:.3g} Hz ({_shift(moved)})"
