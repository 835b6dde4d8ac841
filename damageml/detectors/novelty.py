"""An alarm for modes that are unlike those of the healthy recordings."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from damageml.data.inputs import Inputs
from damageml.data.windows import Windows, evenly, most_fitted
from damageml.detectors.arrays import Arrays, inside, under
from damageml.detectors.modal.baseline import ModalBaseline, learn_baseline
from damageml.detectors.modal.change import ChangeLevels, Departure
from damageml.detectors.modal.detector import Finding, ModalDetector, check_count, healthy_windows
from damageml.detectors.modal.equations import ModalEquations
from damageml.detectors.modal.gains import gain_scatter, with_gains
from damageml.detectors.modal.reference import check_length
from damageml.detectors.modal.samples import (
    FEWEST_WINDOWS,
    MOST_TRUE,
    Lessons,
    complete,
    from_recordings,
    from_true_modes,
)
from damageml.detectors.modal.table import FeatureModel, as_frame, columns, feature_names, is_table
from damageml.formatting import percent
from damageml.tasks.base import UNKNOWN, Task, Verdict
from damageml.tasks.novelty import NoveltyDetection
from structsim.arrays import Array
from structsim.errors import InputError
from structsim.linalg.threads import one_thread

_GREAT_FALL = 1 - 0.5**0.5  # of the frequencies, where half of the stiffness is lost
_TOO_UNSTEADY = (
    "its modes are too unsteady to rule out even the loss of half the stiffness; train on more or longer recordings, "
    "and for earthquakes name every sensor on the ground with --inputs"
)


class Novelty(ModalDetector):
    """Learns the healthy modes, and how they scatter, from healthy recordings alone.

    So a change of temperature or mass like those in training raises no alarm. The parameters are `ModalDetector`'s.
    It also learns from a table of features, (row, feature), in which a covariate is a column.
    """

    name = "novelty"
    task: ClassVar[Task] = NoveltyDetection()
    learns_tables = True

    levels_: ChangeLevels
    table_: FeatureModel | None = None  # in place of all else, if it learnt from a table

    # Learning

    def fit(
        self,
        X: Any,
        y: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        covariates: Mapping[str, ArrayLike] | None = None,
    ) -> Self:
        if not is_table(X):
            return super().fit(X, y, groups, covariates)
        self.check_parameters()
        if self.inputs is not None:
            raise InputError("a table of features has no inputs; name a column that is not a feature as a covariate")
        frame = as_frame(X).assign(**(covariates or {}))
        names = [name for name in feature_names(frame) if name not in self.covariates]
        table = FeatureModel.learn(columns(frame, names), columns(frame, self.covariates), self.false_alarms)
        self.begin(Windows.of_array(np.zeros((0, len(names), 1)), np.zeros(0)))
        self.inputs_ = Inputs(window=1, width=len(names), channels={name: [name] for name in names})
        self.table_ = table
        self.groups_ = np.zeros(0, np.int64)
        return self

    def _learn(self, windows: Windows) -> None:
        """Whatever may refuse the data comes before any change."""
        check_count(self.name, len(windows))
        check_length(windows.length)
        self.observer_, _, sample, fits = self._lessons(windows)
        gains = gain_scatter(self.observer_.chart, sample.values.mean(axis=0))
        self.baseline_, held_out = learn_baseline(sample, gains)
        departures = [
            self._departure(baseline, fits[row], sample.covariates[row])
            for rows, baseline in held_out
            for row in rows.tolist()
            if row in fits
        ]
        self.levels_ = ChangeLevels.of(departures, self.false_alarms, frequencies=True)

    def _lessons(self, windows: Windows) -> Lessons:
        """A dataset's true modes serve where its signals bear them out. Otherwise the signals are fitted."""
        windows = windows[evenly(len(windows), MOST_TRUE)]
        setup = self._setup()
        covariates = self._training_covariates(windows, setup)
        simulated = from_true_modes(windows, np.arange(len(windows)), setup, covariates)
        if simulated and len(simulated.fits) >= FEWEST_WINDOWS:
            return complete(simulated)
        rows = evenly(len(windows), most_fitted(windows.width))
        return from_recordings(windows[rows], np.arange(len(rows)), setup, covariates[rows])

    def align(self, X: ArrayLike, label: Any = "healthy") -> Self:
        """It knows nothing but healthy recordings, so it learns afresh from those of the real structure."""
        if self.table_ or self.covariates_to_give:
            raise InputError("aligning has no table or covariates to give this detector; train it on the new data")
        windows = healthy_windows(self, X)
        with one_thread():
            self._learn(windows)
        self.note_alignment(len(windows))
        return self

    # Judging

    @property
    def judges_tables(self) -> bool:
        return self.table_ is not None

    def verdicts(self, X: Any) -> list[Verdict]:
        """A verdict on each window alone, or on each row of a table."""
        self.check_fitted()
        if self.table_ is None:
            return super().verdicts(X)
        frame = as_frame(X)
        names = self.channel_names
        if not hasattr(X, "columns") and frame.shape[1] == len(names):
            frame.columns = names
        absent = {name: self.given_.get(name, np.nan) for name in self.covariates if name not in frame}
        rows = zip(columns(frame, names), columns(frame.assign(**absent), self.covariates), strict=True)
        return [self.table_.verdict(features, covariates, names) for features, covariates in rows]

    def verdict(self, X: ArrayLike, **options: Any) -> Verdict:
        """That on a table is the one on its latest row."""
        return self.verdicts(X)[-1] if self.table_ else super().verdict(X, **options)

    def predict(self, X: ArrayLike) -> Array:
        return self.alarm(X)

    def score(self, X: ArrayLike, y: ArrayLike = False) -> float:
        """The share of windows whose alarm is right. `y` is true where they are damaged, which by default none is."""
        return float(np.mean(self.alarm(X) == y))

    def _departure(self, baseline: ModalBaseline, equations: ModalEquations, covariates: Array) -> Departure:
        chart = self.observer_.chart
        expected = with_gains(chart, baseline.at(covariates), equations)
        return Departure.of(equations, expected, chart.frequency_coordinates, chart.ranges)

    def _find(self, equations: ModalEquations, covariates: Array) -> Finding:
        """It lists each mode's healthy frequency, its shift as a share of that, and whether it has "moved"."""
        chart = self.observer_.chart
        departure = self._departure(self.baseline_, equations, covariates)
        healthy = chart.frequencies * np.exp(self.baseline_.mean[chart.frequency_coordinates])
        is_seen = equations.observes(chart.frequency_coordinates)
        has_moved = self.levels_.moved(departure, np.arange(chart.size).reshape(len(chart), -1))
        modes = [
            {
                "frequency": float(healthy[mode]),
                "shift": float(np.expm1(departure.shifts[mode])) if is_seen[mode] else None,
                "moved": bool(has_moved[mode]),
            }
            for mode in range(len(chart))
        ]
        score = self.levels_.score(departure)
        state = {"prediction": "damaged"} if score > 1 else self._without_alarm(departure)
        return Finding(score, state | {"modes": modes})

    def _without_alarm(self, departure: Departure) -> Verdict:
        """Healthy, unless the recording would have missed even the loss of half the stiffness."""
        if np.isinf(self.levels_.fall):  # it was saved by a release that did not test the common fall
            return {"prediction": "healthy"}
        fall = -np.expm1(-self.levels_.fall_ruled_out(departure))
        if fall > _GREAT_FALL:
            return {"prediction": UNKNOWN, "reason": _TOO_UNSTEADY}
        return {"prediction": "healthy", "rules_out": f"a fall of {percent(fall)} or more in all its frequencies"}

    # Saving

    def arrays(self) -> Arrays:
        if self.table_:
            return under("table", self.table_.arrays())
        return super().arrays() | under("levels", self.levels_._asdict())

    def restore(self, arrays: Arrays) -> None:
        if inside("table", arrays):
            self.table_ = FeatureModel.restored(inside("table", arrays))
            return
        super().restore(arrays)
        self.levels_ = ChangeLevels(**inside("levels", arrays))
