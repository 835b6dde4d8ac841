"""What the detectors that estimate a number share: an interval, and the answer "unknown"."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from damageml.data.folds import folds
from damageml.data.windows import Windows
from damageml.detectors.arrays import Arrays
from damageml.detectors.base import Detector
from damageml.detectors.open_set import OpenSetTest
from damageml.tasks.base import UNKNOWN, Verdict
from damageml.tasks.regression import COVERAGE, BoundedRegression, Regression
from structsim.arrays import Array, finite_array
from structsim.errors import InputError

_FEWEST_WINDOWS = 20  # fewer leave too little to set a 95% interval from
_RANGES = 4  # of the label, each of which has its own idea of a usual recording
_FOLDS = 5  # of which one sets the interval


class BoundedRegressor(RegressorMixin, Detector):
    """y is (example,) or (example, value). A subclass has the parameter `label`, the dataset's array that it learns."""

    label: str | None
    margins_: Array  # half the width of each output's interval. Its shape is that of one example's y
    open_set_: OpenSetTest

    @abstractmethod
    def regress(self, windows: Windows) -> Array:
        """Fit on windows whose targets are (example, output). Return the errors of some that were held out."""

    @abstractmethod
    def outputs(self, windows: Array) -> Array:
        """(example, output)."""

    @abstractmethod
    def model_arrays(self) -> Arrays:
        """All that `regress` learnt."""

    @abstractmethod
    def restore_model(self, arrays: Arrays) -> None:
        """Take back what `model_arrays` gave."""

    def _outputs_for(self, values: Array) -> Array:
        """What is learnt in the place of the training values. `_values` undoes it."""
        return values

    def _values(self, outputs: Array) -> Array:
        return outputs

    @property
    def task(self) -> Regression:  # type: ignore[override]
        return BoundedRegression(self.label or "y")

    def regressing(self, label: str) -> Detector:
        return self.set_params(label=label)  # type: ignore[no-any-return, unused-ignore]

    def _learn(self, windows: Windows) -> None:
        values = finite_array("y", windows.y)
        if values.ndim > 2 or len(values) < _FEWEST_WINDOWS or not np.ptp(values, axis=0).any():
            raise InputError(
                f"{self.task.array} should be one or more numbers that differ, for each of {_FEWEST_WINDOWS} windows "
                "or more"
            )
        windows = replace(windows, y=self._outputs_for(values).reshape(len(values), -1))
        errors = self.regress(windows)
        self.margins_ = np.quantile(np.abs(errors), COVERAGE, axis=0).reshape(values.shape[1:])
        self.open_set_ = _open_set_test(windows, windows.y[:, windows.y.std(axis=0).argmax()])

    def predict(self, X: ArrayLike) -> Array:
        return self._values(self._all_outputs(X))

    def interval(self, X: ArrayLike) -> tuple[Array, Array]:
        """The low and high ends of a 95% interval around each prediction."""
        return self._bounds(self._all_outputs(X))

    def _bounds(self, outputs: Array) -> tuple[Array, Array]:
        return self._values(outputs - self.margins_), self._values(outputs + self.margins_)

    def _all_outputs(self, X: ArrayLike) -> Array:
        return np.concatenate([self._shaped_outputs(windows) for windows in self.chunks(X)])

    def _shaped_outputs(self, windows: Array) -> Array:
        return self.outputs(windows).reshape(len(windows), *self.margins_.shape)

    def _evidence(self, windows: Array) -> Arrays:
        return {"outputs": self._shaped_outputs(windows).sum(axis=0), "products": self.open_set_.products(windows)}

    def conclude(self, evidence: Arrays) -> Verdict:
        """The mean over the windows. Its interval is that of one window, since their errors have much in common."""
        count = int(evidence["windows"])
        outputs = evidence["outputs"] / count
        value = self._values(outputs)
        strangeness = self.open_set_.strangeness(evidence["products"], count, self.inputs_.window)
        largest = value.flat[np.abs(value).argmax()]
        said = f"{self.task.array} up to {largest:.3g}" if value.size > 1 else f"{self.task.array} {largest:.3g}"
        return {
            "prediction": UNKNOWN if strangeness > 1 else said,
            "value": value,
            "interval": np.stack(self._bounds(outputs), axis=-1),
            "strangeness": strangeness,
        }

    def arrays(self) -> Arrays:
        return self.model_arrays() | {"margins": self.margins_} | self.open_set_.arrays()

    def restore(self, arrays: Arrays) -> None:
        self.margins_ = arrays["margins"]
        self.open_set_ = OpenSetTest.restored(self.inputs_.width, arrays)
        self.restore_model(arrays)


def held_out_units(windows: Windows) -> Array:
    """What is held out whole: the groups, or under a single load, the runs."""
    one_class = np.zeros(len(windows))
    units = windows.units(one_class)
    return units if units.any() else windows.units(one_class, finest=True)


def validation_mask(windows: Windows, seed: int) -> Array:
    """A fifth of those units."""
    return np.asarray(folds(np.zeros(len(windows)), held_out_units(windows), _FOLDS, seed) == 0)


def _open_set_test(windows: Windows, values: Array) -> OpenSetTest:
    """One class for all runs would be so wide that nothing looked strange."""
    borders = np.quantile(values, np.linspace(0, 1, _RANGES + 1)[1:-1])
    _, ranges = np.unique(np.searchsorted(borders, values), return_inverse=True)
    names: list[Any] = [f"range {number + 1} of the label" for number in range(ranges.max() + 1)]
    return OpenSetTest.fit(replace(windows, y=ranges), names)
