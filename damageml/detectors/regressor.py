"""Any number that a dataset stores for each run, such as a peak drift, from the run's vibration."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from damageml.data.windows import Windows
from damageml.detectors.arrays import Arrays, inside, under
from damageml.detectors.base import Cutter, Detector, whole_runs
from damageml.detectors.features import STRETCH, Features, OrderParameter, choose_order, extract
from damageml.detectors.open_set import OpenSetTest
from damageml.detectors.ridge import Linear, ridge
from damageml.tasks.base import UNKNOWN, Verdict
from damageml.tasks.regression import COVERAGE, BoundedRegression
from structsim.arrays import Array, finite_array
from structsim.errors import InputError

_NOISE_FLOORS = (0.3, 0.03, 0.003)  # a higher one bears more sensor noise, and a lower one hears fainter modes
_FEWEST_WINDOWS = 20  # fewer leave too little to set a 95% interval from
_MOST_WINDOWS = 4000  # that it learns from; the fit's time grows with their cube
_RANGES = 4  # of the label, each of which has its own idea of a usual recording
_WIDE_RANGE = 10  # largest over smallest. From here a positive label's errors grow with its size, so its log is learnt
_SAVED = "margins", "logarithmic", "lowest"


class _RegressorFit(NamedTuple):
    features: Features
    linear: Linear
    errors: Array  # (window, output), each from a fit that had not seen the window's group


class Regressor(RegressorMixin, Detector):
    """Ridge regression on each window's autoregression. `train` chooses it for a label that holds numbers.

    y is (example,) or (example, value).
    label: the dataset's array that it learns.
    order: how many past samples predict the next. By default it follows from the window and the channels.
    """

    name = "regressor"
    Checks = OrderParameter

    features_: Features
    linear_: Linear
    margins_: Array  # half the width of each output's interval. Its shape is that of one example's y
    logarithmic_: Array  # one flag: whether the outputs are the logarithms of the values
    lowest_: Array  # one number, under which no value is given: 0 if training had none that was negative
    open_set_: OpenSetTest

    def __init__(self, label: str = "severity", order: int | None = None, rate: float | None = None) -> None:
        self.label = label
        self.order = order
        self.rate = rate

    @property
    def task(self) -> BoundedRegression:  # type: ignore[override]
        return BoundedRegression(self.label)

    def choose_window(self, cut: Cutter, longest: int) -> int:
        return whole_runs(cut, longest)

    def _learn(self, windows: Windows) -> None:
        values = finite_array("y", windows.y)
        if values.ndim > 2 or len(values) < _FEWEST_WINDOWS or not np.ptp(values, axis=0).any():
            raise InputError(
                f"{self.label} should be one or more numbers that differ, for each of {_FEWEST_WINDOWS} windows or more"
            )
        rows = windows.sample(np.zeros(len(values)), _MOST_WINDOWS)
        windows = windows[rows]
        self.lowest_ = np.array(0.0 if values.min() >= 0 else -np.inf)
        is_wide = (values.max(axis=0) > _WIDE_RANGE * values.min(axis=0)).any()
        self.logarithmic_ = np.array(values.min() > 0 and is_wide)
        targets = (np.log(values) if self.logarithmic_ else values)[rows].reshape(len(rows), -1)
        best = self._best_fit(windows, targets)
        self.features_ = best.features
        self.linear_ = best.linear
        self.margins_ = np.quantile(np.abs(best.errors), COVERAGE, axis=0).reshape(values.shape[1:])
        self.open_set_ = _open_set_test(windows, targets[:, targets.std(axis=0).argmax()])

    def _best_fit(self, windows: Windows, targets: Array) -> _RegressorFit:
        """Each output counts by its own spread."""
        spread = np.where(np.ptp(targets, axis=0) > 0, targets.std(axis=0), 1.0)
        one_class = np.zeros(len(targets))
        units = windows.units(one_class)
        if not units.any():  # under a single load, each run is held out alone
            units = windows.units(one_class, finest=True)

        def misfit(errors: Array) -> float:
            return float(np.mean((errors / spread) ** 2))

        fits = []
        for features, X in extract(windows, choose_order(windows, STRETCH, self.order), _NOISE_FLOORS):
            linear, held_out = ridge(X, targets, np.ones(len(X)), units, lambda found: misfit(found - targets))
            fits.append(_RegressorFit(features, linear, held_out - targets))
        return min(fits, key=lambda fit: misfit(fit.errors))

    def predict(self, X: ArrayLike) -> Array:
        return self._values(self._all_outputs(X))

    def interval(self, X: ArrayLike) -> tuple[Array, Array]:
        """The low and high ends of a 95% interval around each prediction."""
        return self._bounds(self._all_outputs(X))

    def _bounds(self, outputs: Array) -> tuple[Array, Array]:
        return self._values(outputs - self.margins_), self._values(outputs + self.margins_)

    def _values(self, outputs: Array) -> Array:
        return np.asarray(np.exp(outputs) if self.logarithmic_ else np.maximum(outputs, self.lowest_))

    def _all_outputs(self, X: ArrayLike) -> Array:
        return np.concatenate([self._outputs(windows) for windows in self.chunks(X)])

    def _outputs(self, windows: Array) -> Array:
        return self.linear_(self.features_(windows)).reshape(len(windows), *self.margins_.shape)

    def _evidence(self, windows: Array) -> Arrays:
        return {"outputs": self._outputs(windows).sum(axis=0), "products": self.open_set_.products(windows)}

    def conclude(self, evidence: Arrays) -> Verdict:
        """The mean over the windows. Its interval is that of one window, since their errors have much in common."""
        count = int(evidence["windows"])
        outputs = evidence["outputs"] / count
        value = self._values(outputs)
        strangeness = self.open_set_.strangeness(evidence["products"], count, self.inputs_.window)
        largest = value.flat[np.abs(value).argmax()]
        said = f"{self.label} up to {largest:.3g}" if value.size > 1 else f"{self.label} {largest:.3g}"
        return {
            "prediction": UNKNOWN if strangeness > 1 else said,
            "value": value,
            "interval": np.stack(self._bounds(outputs), axis=-1),
            "strangeness": strangeness,
        }

    def arrays(self) -> Arrays:
        parts = under("features", self.features_._asdict()) | under("linear", self.linear_._asdict())
        return parts | {name: getattr(self, f"{name}_") for name in _SAVED} | self.open_set_.arrays()

    def restore(self, arrays: Arrays) -> None:
        self.features_ = Features(**inside("features", arrays))
        self.linear_ = Linear(**inside("linear", arrays))
        for name in _SAVED:
            setattr(self, f"{name}_", arrays[name])
        self.open_set_ = OpenSetTest.restored(self.inputs_.width, arrays)


def _open_set_test(windows: Windows, values: Array) -> OpenSetTest:
    """One class for all runs would be so wide that nothing looked strange."""
    borders = np.quantile(values, np.linspace(0, 1, _RANGES + 1)[1:-1])
    _, ranges = np.unique(np.searchsorted(borders, values), return_inverse=True)
    names: list[Any] = [f"range {number + 1} of the label" for number in range(ranges.max() + 1)]
    return OpenSetTest.fit(replace(windows, y=ranges), names)
