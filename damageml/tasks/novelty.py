"""Has it changed?"""

from typing import Any

import numpy as np

from damageml.data.examples import Examples
from damageml.data.healthy import find_healthy_class, healthy_class
from damageml.data.runs import Runs
from damageml.data.splits import Split, SplitRule, split_rows
from damageml.formatting import percent
from damageml.tasks.affordable import affordable
from damageml.tasks.alarms import AlarmTask, detection_scores
from damageml.tasks.base import Metrics, TextTable
from damageml.tasks.covariates import under_covariates
from damageml.tasks.intervals import share_of
from structsim.arrays import Array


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
        train, held_out = split_rows(runs, rows[is_healthy], rule)
        keys = runs[rule.hold_out]
        damaged = rows[~is_healthy & ~np.isin(keys[rows], keys[train])]
        test = np.concatenate([held_out, damaged])
        return Split(train, affordable(test, np.isin(test, held_out), len(examples.channels)))

    def score(self, detector: Any, examples: Examples, rows: Array, healthy: str | None) -> Metrics:
        runs = examples.runs
        windows = examples.windows(rows, self.targets(runs))
        alarms = np.concatenate([informed.alarm(chunk) for informed, chunk in under_covariates(detector, windows)])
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
        return metrics | {"alarms": by_scenario, "runs": len(rows), "asked": detector.false_alarms}

    def table(self, metrics: Metrics) -> TextTable:
        rows = [(name, percent(own["share"]), f"{own['windows']:,}") for name, own in metrics["alarms"].items()]
        return [("scenario", "alarms", "windows"), *rows]
