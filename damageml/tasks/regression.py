"""How much is it?"""

from typing import Any

import numpy as np

from damageml.data.examples import Examples
from damageml.data.runs import Runs
from damageml.tasks.base import Metrics, Task, TextTable
from structsim.arrays import Array
from structsim.errors import InputError


class Regression(Task):
    """The targets are an array that the dataset stores for each run, such as "severity" or "temperature".

    It needs only a detector's `predict`, which gives as many numbers for each window as the array has for each run.
    """

    summary_keys: tuple[str, ...] = ("mean_error", "r2")

    def __init__(self, array: str) -> None:
        self.array = array
        self.name = f"regression of {array}"

    def targets(self, runs: Runs) -> Array:
        values = runs[self.array]
        if runs.dataset.axes(self.array)[0] != "run" or values.dtype.kind not in "fiu":
            raise InputError(f"{runs.path}: {self.array} does not hold numbers for each run")
        return values

    def labelled(self, examples: Examples) -> Array:
        values = self.targets(examples.runs)[examples.usable]
        rows = examples.usable[np.isfinite(values).reshape(len(values), -1).all(axis=1)]
        if not len(rows):
            raise InputError(f"{examples.runs.path} {self._without_targets()}")
        return rows

    def _without_targets(self) -> str:
        return f"has no run with a finite {self.array}"

    def score(self, detector: Any, examples: Examples, rows: Array, healthy: str | None) -> Metrics:
        windows = examples.windows(rows, self.targets(examples.runs))
        found = np.concatenate([detector.predict(chunk) for _, chunk in windows.chunks()])
        errors = np.abs(found.reshape(windows.y.shape) - windows.y)
        spread = ((windows.y - windows.y.mean(axis=0)) ** 2).sum()
        scenarios = examples.runs.scenario[windows.runs]
        return {
            "mean_error": float(errors.mean()),
            "r2": float(1 - (errors**2).sum() / spread) if spread else None,
            "windows": len(windows),
            "runs": len(rows),
            "scenarios": {
                name: {"mean_error": float(errors[scenarios == name].mean()), "windows": int(np.sum(scenarios == name))}
                for name in dict.fromkeys(scenarios)
            },
        }

    def headlines(self, metrics: Metrics) -> list[str]:
        cells = self.summary(metrics)
        return [
            f"Mean error in {self.array} on {metrics['windows']:,} windows: {cells['mean error']} (R2 {cells['R2']})"
        ]

    def table(self, metrics: Metrics) -> TextTable:
        rows = [(name, f"{own['mean_error']:.3g}", f"{own['windows']:,}") for name, own in metrics["scenarios"].items()]
        return [("scenario", "mean error", "windows"), *rows]

    def summary(self, metrics: Metrics) -> dict[str, str]:
        explained = "-" if metrics["r2"] is None else f"{metrics['r2']:.3f}"
        return {"mean error": f"{metrics['mean_error']:.3g}", "R2": explained}
