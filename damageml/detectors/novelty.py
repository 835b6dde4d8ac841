"""An alarm for modes that are unlike those of the healthy recordings."""

from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from damageml.data.windows import Windows, evenly, most_fitted
from damageml.detectors.arrays import Arrays, inside, under
from damageml.detectors.modal.baseline import Baseline, learn_baseline
from damageml.detectors.modal.change import ChangeLevels, Departure
from damageml.detectors.modal.detector import Finding, ModalDetector, check_count, gain_scatter
from damageml.detectors.modal.equations import Equations, surprise
from damageml.detectors.modal.reference import check_length, observer_of_recordings
from damageml.tasks.base import Task, Verdict
from damageml.tasks.novelty import NoveltyDetection
from structsim.arrays import Array

_NO_INFORMATION = 1e-6  # of the best-measured direction
_OUT_OF_LINE = 3.0  # standard deviations, by which a mode must be out of line with the others to be named


class Novelty(ModalDetector):
    """Learns the healthy modes, and how they scatter, from healthy recordings alone.

    So a change of temperature or mass like those in training raises no alarm. The parameters are `ModalDetector`'s.
    """

    name = "novelty"
    task: ClassVar[Task] = NoveltyDetection()

    levels_: ChangeLevels

    def _learn(self, windows: Windows) -> None:
        check_count(self.name, len(windows))
        check_length(windows.length)
        windows = windows[evenly(len(windows), most_fitted(windows.width))]
        wiring = self._wiring()
        covariates = self._training_covariates(windows, wiring)
        self.observer_ = observer_of_recordings(windows, wiring)
        chart = self.observer_.chart
        _, fits, sample = self._fitted_sample(self.observer_, windows, covariates)
        self.baseline_, held_out = learn_baseline(sample, gain_scatter(chart, sample.values.mean(axis=0)))
        departures = [
            self._departure(baseline, fits[row], sample.covariates[row]) for rows, baseline in held_out for row in rows
        ]
        self.levels_ = ChangeLevels.of(departures, self.false_alarms)

    def _departure(self, baseline: Baseline, equations: Equations, covariates: Array) -> Departure:
        chart = self.observer_.chart
        expected = self._expected(baseline, equations, covariates)
        return Departure.of(equations, expected, chart.frequency_coordinates, chart.ranges)

    def _find(self, equations: Equations, covariates: Array) -> Finding:
        departure = self._departure(self.baseline_, equations, covariates)
        score = self.levels_.score(departure)
        details = {"prediction": "damaged" if score > 1 else "healthy"}
        return Finding(score, details | {"modes": self._modes(equations, departure, alarm=score > 1)})

    def _modes(self, equations: Equations, departure: Departure, *, alarm: bool) -> list[Verdict]:
        """Each mode's healthy frequency, its shift as a share of that, and whether it has "moved".

        A mode has moved if its frequency is outside the healthy range, or it is out of line with the other modes.
        """
        chart = self.observer_.chart
        healthy = chart.modes_at(self.baseline_.mean).frequencies
        is_seen = equations.matrix[:, chart.frequency_coordinates].any(axis=0)
        blocks = np.split(departure.unexplained.matrix, len(chart), axis=1)
        out_of_line = np.array([_surprise_within(block, departure.unexplained.values) for block in blocks])
        has_moved = np.abs(departure.sizes) > self.levels_.sizes
        if not has_moved.any():
            has_moved = out_of_line >= min(_OUT_OF_LINE, out_of_line.max())
        return [
            {
                "frequency": float(healthy[mode]),
                "shift": float(np.expm1(departure.shifts[mode])) if is_seen[mode] else None,
                "moved": bool(alarm and is_seen[mode] and has_moved[mode]),
            }
            for mode in np.argsort(healthy)
        ]

    def predict(self, X: ArrayLike) -> Array:
        return self.alarm(X)

    def score(self, X: ArrayLike, y: ArrayLike = False) -> float:
        """The share of windows whose alarm is right. `y` is true where they are damaged, which by default none is."""
        return float(np.mean(self.alarm(X) == y))

    def arrays(self) -> Arrays:
        return super().arrays() | under("levels", self.levels_._asdict())

    def restore(self, arrays: Arrays) -> None:
        super().restore(arrays)
        self.levels_ = ChangeLevels(**inside("levels", arrays))


def _surprise_within(columns: Array, values: Array) -> float:
    """How much of some values a change of a few coordinates would explain, as a standard normal value."""
    solution, _, rank, _ = np.linalg.lstsq(columns, values, rcond=_NO_INFORMATION)
    return surprise(float(np.sum((columns @ solution) ** 2)), int(rank))
