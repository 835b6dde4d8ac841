"""Any number that a dataset stores for each run, such as a peak drift, from the run's vibration."""

from typing import NamedTuple

import numpy as np

from damageml.data.windows import Windows
from damageml.detectors.arrays import Arrays, inside, under
from damageml.detectors.base import Cutter, whole_runs
from damageml.detectors.bounded import BoundedRegressor, held_out_units
from damageml.detectors.features import STRETCH, Features, OrderParameter, choose_order, extract
from damageml.detectors.ridge import Linear, ridge
from structsim.arrays import Array

_NOISE_FLOORS = (0.3, 0.03, 0.003)  # a higher one bears more sensor noise, and a lower one hears fainter modes
_MOST_WINDOWS = 4000  # that it learns from; the fit's time grows with their cube
_WIDE_RANGE = 10  # largest over smallest. From here a positive label's errors grow with its size, so its log is learnt


class _RegressorFit(NamedTuple):
    features: Features
    linear: Linear
    errors: Array  # (window, output), each from a fit that had not seen the window's group


class Regressor(BoundedRegressor):
    """Ridge regression on each window's autoregression. `train` chooses it for a label that holds numbers.

    label: the dataset's array that it learns.
    order: how many past samples predict the next. By default it follows from the window and the channels.
    """

    name = "regressor"
    Checks = OrderParameter

    features_: Features
    linear_: Linear
    logarithmic_: Array  # one flag: whether the outputs are the logarithms of the values
    lowest_: Array  # one number, under which no value is given: 0 if training had none that was negative

    def __init__(self, label: str = "severity", order: int | None = None, rate: float | None = None) -> None:
        self.label = label
        self.order = order
        self.rate = rate

    def choose_window(self, cut: Cutter, longest: int) -> int:
        return whole_runs(cut, longest)

    def _outputs_for(self, values: Array) -> Array:
        self.lowest_ = np.array(0.0 if values.min() >= 0 else -np.inf)
        is_wide = (values.max(axis=0) > _WIDE_RANGE * values.min(axis=0)).any()
        self.logarithmic_ = np.array(values.min() > 0 and is_wide)
        return np.log(values) if self.logarithmic_ else values

    def _values(self, outputs: Array) -> Array:
        return np.asarray(np.exp(outputs) if self.logarithmic_ else np.maximum(outputs, self.lowest_))

    def regress(self, windows: Windows) -> Array:
        best = self._best_fit(windows[windows.sample(np.zeros(len(windows)), _MOST_WINDOWS)])
        self.features_ = best.features
        self.linear_ = best.linear
        return best.errors

    def _best_fit(self, windows: Windows) -> _RegressorFit:
        """Each output counts by its own spread."""
        targets = windows.y
        spread = np.where(np.ptp(targets, axis=0) > 0, targets.std(axis=0), 1.0)
        units = held_out_units(windows)

        def misfit(errors: Array) -> float:
            return float(np.mean((errors / spread) ** 2))

        fits = []
        for features, X in extract(windows, choose_order(windows, STRETCH, self.order), _NOISE_FLOORS):
            linear, held_out = ridge(X, targets, np.ones(len(X)), units, lambda found: misfit(found - targets))
            fits.append(_RegressorFit(features, linear, held_out - targets))
        return min(fits, key=lambda fit: misfit(fit.errors))

    def outputs(self, windows: Array) -> Array:
        return self.linear_(self.features_(windows))

    def model_arrays(self) -> Arrays:
        parts = under("features", self.features_._asdict()) | under("linear", self.linear_._asdict())
        return parts | {"logarithmic": self.logarithmic_, "lowest": self.lowest_}

    def restore_model(self, arrays: Arrays) -> None:
        self.features_ = Features(**inside("features", arrays))
        self.linear_ = Linear(**inside("linear", arrays))
        self.logarithmic_ = arrays["logarithmic"]
        self.lowest_ = arrays["lowest"]
