"""How much is it?"""

from typing import TYPE_CHECKING, Any

import numpy as np

from damageml.data.examples import Examples
from damageml.data.labels import rows_with_values
from damageml.data.runs import Runs
from damageml.data.windows import Windows
from damageml.formatting import percent
from damageml.tasks.base import Metrics, Task, TextTable, Verdict, explain_strangeness
from damageml.tasks.curves import some_pairs
from damageml.tasks.intervals import by_group, interval_of_mean
from structsim.arrays import Array
from structsim.errors import InputError
from structsim.labels import quantity_of

if TYPE_CHECKING:
    from structsim.output.page import Page

COVERAGE = 0.95  # of a regression's intervals


class Regression(Task):
    """The targets are an array that the dataset stores for each run, such as "severity" or "temperature".

    It needs only a detector's `predict`, which gives as many numbers for each window as the array has for each run.
    """

    summary_keys: tuple[str, ...] = ("mean_error", "interval", "r2")
    main_score = "mean_error"
    follows_label = True

    def __init__(self, array: str) -> None:
        self.array = array
        self.name = f"regression of {array}"

    def targets(self, runs: Runs) -> Array:
        values = runs[self.array]
        if runs.dataset.axes(self.array)[0] != "run" or values.dtype.kind not in "fiu":
            raise InputError(f"{runs.path}: {self.array} does not hold numbers for each run")
        return values

    def labelled(self, examples: Examples) -> Array:
        rows = rows_with_values(self.targets(examples.runs), examples.usable)
        if not len(rows):
            raise InputError(f"{examples.runs.path} {self._without_targets()}")
        return rows

    def _without_targets(self) -> str:
        return f"has no run with a finite {self.array}"

    def score(self, detector: Any, examples: Examples, rows: Array, healthy: str | None) -> Metrics:
        windows = examples.windows(rows, self.targets(examples.runs))
        found = np.concatenate([detector.predict(chunk) for _, chunk in windows.chunks()])
        if found.size != windows.y.size:
            raise InputError(
                f"the model gives {found[0].size} values a window, and {self.array} has {windows.y[0].size}"
            )
        errors = np.abs(found.reshape(windows.y.shape) - windows.y)
        spread = ((windows.y - windows.y.mean(axis=0)) ** 2).sum()
        scenarios = examples.runs.scenario[windows.runs]
        groups = examples.runs.group[windows.runs]
        window_errors = errors.reshape(len(errors), -1).mean(axis=1)
        return {
            "mean_error": float(errors.mean()),
            "interval": interval_of_mean(window_errors, groups),
            "by_group": by_group(window_errors, np.ones(len(errors)), groups),
            "r2": float(1 - (errors**2).sum() / spread) if spread else None,
            "windows": len(windows),
            "runs": len(rows),
            "true_and_predicted": some_pairs(windows.y, found),
            "learnt": quantity_of(examples.runs.dataset, self.array).label,
            **self._more_scores(detector, windows),
            "scenarios": {
                name: {"mean_error": float(errors[scenarios == name].mean()), "windows": int(np.sum(scenarios == name))}
                for name in dict.fromkeys(scenarios)
            },
        }

    def _more_scores(self, detector: Any, windows: Windows) -> Metrics:
        return {}

    def headlines(self, metrics: Metrics) -> list[str]:
        cells = self.summary(metrics)
        figures = f"{cells['mean error']} (95% interval {cells['95% interval']}; R2 {cells['R2']})"
        return [f"Mean error in {self.array} on {metrics['windows']:,} windows: {figures}"]

    def table(self, metrics: Metrics) -> TextTable:
        rows = [(name, f"{own['mean_error']:.3g}", f"{own['windows']:,}") for name, own in metrics["scenarios"].items()]
        return [("scenario", "mean error", "windows"), *rows]

    def summary(self, metrics: Metrics) -> dict[str, str]:
        explained = "-" if metrics["r2"] is None else f"{metrics['r2']:.3f}"
        interval = _interval_text(metrics["interval"]) if metrics["interval"] else "-"
        return {"mean error": f"{metrics['mean_error']:.3g}", "95% interval": interval, "R2": explained}


class BoundedRegression(Regression):
    """For a `Regressor`, which also gives intervals and a strangeness."""

    def _more_scores(self, detector: Any, windows: Windows) -> Metrics:
        truth = windows.y
        low, high = np.concatenate([detector.interval(chunk) for _, chunk in windows.chunks()], axis=1)
        return {"coverage": float(np.mean((low <= truth) & (truth <= high)))}

    def headlines(self, metrics: Metrics) -> list[str]:
        held = f"Its {COVERAGE:.0%} intervals hold {percent(metrics['coverage'])} of the true values"
        return [*super().headlines(metrics), held]

    def detail(self, verdict: Verdict) -> str:
        if np.ndim(verdict["value"]):
            return ""
        return _interval_text(verdict["interval"])

    def explain(self, page: "Page", detector: Any, verdict: Verdict) -> None:
        explain_strangeness(page, verdict)
        super().explain(page, detector, verdict)
        values = np.ravel(verdict["value"])
        intervals = np.reshape(verdict["interval"], (-1, 2))
        names = [f"{self.array}[{place}]" for place in range(len(values))] if len(values) > 1 else [self.array]
        rows = zip(names, (f"{value:.3g}" for value in values), map(_interval_text, intervals), strict=True)
        page.table(rows, ("label", "estimate", f"{COVERAGE:.0%} interval"))


def _interval_text(interval: Any) -> str:
    low, high = interval
    return f"{low:.3g} to {high:.3g}"
