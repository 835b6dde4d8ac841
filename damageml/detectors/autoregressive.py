"""The better of the two autoregressive classifiers and its window, chosen by validation on whole groups."""

from dataclasses import replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from damageml.data.inputs import TrainingOrigin
from damageml.data.windows import WINDOW, Windows
from damageml.detectors.arrays import Arrays
from damageml.detectors.base import LONGEST, Cutter
from damageml.detectors.classifier import Classifier, Validation
from damageml.detectors.discriminant import Discriminant
from damageml.detectors.features import OrderParameter
from damageml.detectors.likelihood import Likelihood
from structsim.arrays import Array
from structsim.linalg.threads import one_thread

_SHORT_WINDOWS = (WINDOW, 8 * WINDOW)  # that are tried before the whole run
_GOOD_ERROR = 0.002  # nothing more is tried for less, and a longer window must gain this much
_FEWEST_FOR_LONGER = 12  # windows of each class; with fewer, validation cannot show that a longer window is better

# The window and the method are decided on a sample, which bounds the time that choosing takes.
_TRIAL_VALUES = 100_000_000
_TRIAL_WINDOWS = 20_000
_VALIDATED_SHARE = 1 / 4  # of the windows, as the likelihood holds out
_MOST_VALIDATED = 1000  # windows that count as independent, in the uncertainty of an error

# The discriminant is tried where a window is long enough for its own autoregression, and each of five folds has one.
_DISCRIMINANT_WINDOW = 4 * WINDOW
_DISCRIMINANT_EXAMPLES = 5

Method = Likelihood | Discriminant


class MethodTrial(NamedTuple):
    """A method that was fitted on a sample of the windows."""

    error: float
    method: Method
    validation: Validation | None  # if the sample was all there is, so that the fit can stand


class AutoregressiveChoice(Classifier):
    """The likelihood suits short windows of an unchanging structure; the discriminant, long ones of a changing one.

    order: how many past samples predict the next. By default it follows from the window, channels and data at hand.
    rate: the sampling rate in Hz, kept so that data of another rate can be refused.
    """

    Checks: ClassVar[type[OrderParameter]] = OrderParameter
    method_: Method
    _trials: dict[int, MethodTrial] | None = None  # by window. They exist only within `fit_runs`, for its own runs

    def __init__(self, order: int | None = None, rate: float | None = None) -> None:
        self.order = order
        self.rate = rate

    @property
    def method_name(self) -> str:
        return self.method_.name

    @property
    def is_choosing_window(self) -> bool:
        return self._trials is not None

    def fit_runs(self, cut: Cutter, longest: int, origin: TrainingOrigin | None = None) -> Self:
        """The fit goes on from the trial that chose its window."""
        self._trials = {}
        try:
            return super().fit_runs(cut, longest, origin)
        finally:
            del self._trials

    def choose_window(self, cut: Cutter, longest: int) -> int:
        """The shortest that does about as well as any."""
        whole = min(longest, LONGEST)
        candidates = [window for window in _SHORT_WINDOWS if 2 * window <= whole] + [whole]
        errors: dict[int, float] = {}
        good_enough = np.inf  # the least upper bound of any error
        for window in candidates:
            windows = cut(window)
            classes, truth, counts = np.unique(windows.y, return_inverse=True, return_counts=True)
            if errors and (counts.min() < _FEWEST_FOR_LONGER or min(errors.values()) <= _GOOD_ERROR):
                break
            if len(classes) < 2 or (self.order or 0) >= window:
                continue
            with one_thread():
                trial = self._best_trial(replace(windows, y=truth), classes)
            if self._trials is not None:
                self._trials[window] = trial
            errors[window] = trial.error
            good_enough = min(good_enough, _upper_bound(trial.error, len(windows)))
        return next((window for window, error in errors.items() if error <= good_enough), whole)

    def classify(self, windows: Windows) -> Validation:
        earlier = self._trials or {}
        trial = earlier.get(windows.length) or self._best_trial(windows, self.classes_)
        earlier.clear()  # the other windows' fits take memory
        if trial.validation is not None:
            self.method_ = trial.method
            return trial.validation
        self.method_ = self._new_method(type(trial.method), windows, self.classes_)
        return self.method_.classify(windows)

    def _best_trial(self, windows: Windows, classes: Array) -> MethodTrial:
        most = min(_TRIAL_VALUES // windows.values_each, _TRIAL_WINDOWS)
        sample = windows[windows.sample(windows.y, most)]

        def tried(kind: type[Method]) -> MethodTrial:
            method = self._new_method(kind, sample, classes)
            validation = method.classify(sample)
            return MethodTrial(validation.error(sample.y), method, validation if len(sample) == len(windows) else None)

        likelihood = tried(Likelihood)
        suits_discriminant = (
            windows.length >= _DISCRIMINANT_WINDOW and np.bincount(sample.y).min() >= _DISCRIMINANT_EXAMPLES
        )
        if likelihood.error == 0 or not suits_discriminant:
            return likelihood
        discriminant = tried(Discriminant)
        return discriminant if discriminant.error < likelihood.error else likelihood

    def _new_method(self, kind: type[Method], windows: Windows, classes: Array) -> Method:
        method = kind(self.order, self.rate)
        method.begin(windows)
        method.classes_ = classes
        return method

    def scores(self, windows: Array) -> Array:
        return self.method_.scores(windows)

    def contrast(self, windows: Array) -> Array:
        return self.method_.contrast(windows)

    def shift(self, healthy_scores: Array, place: int) -> None:
        self.method_.shift(healthy_scores, place)

    def model_arrays(self) -> Arrays:
        return self.method_.model_arrays()

    def restore_model(self, arrays: Arrays) -> None:
        """The saved format does not name the method. Only the likelihood has covariances."""
        kind = Likelihood if "covariances" in arrays else Discriminant
        self.method_ = kind(self.order, self.rate)
        self.method_.classes_ = self.classes_
        self.method_.inputs_ = self.inputs_
        self.method_.restore_model(arrays)


def _upper_bound(error: float, windows: int) -> float:
    """Two standard errors above an error that was measured by validation."""
    validated = min(windows * _VALIDATED_SHARE, _MOST_VALIDATED)
    standard_error = (error * (1 - error) / validated) ** 0.5
    return error + max(2 * standard_error, _GOOD_ERROR)
