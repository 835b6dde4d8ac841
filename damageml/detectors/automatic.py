"""The default detector: it chooses its method and its window by validation on whole groups."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from damageml.data.windows import Windows
from damageml.detectors.base import LONGEST, WINDOW, Arrays, Cutter, one_thread
from damageml.detectors.classifier import Classifier, Validation
from damageml.detectors.discriminant import Discriminant
from damageml.detectors.features import Order
from damageml.detectors.likelihood import Likelihood
from structsim.arrays import Array
from structsim.errors import InputError

_GOOD = 0.002  # an error that nothing more is tried for, and a gain that a longer window must bring
_TRIAL_VALUES, _TRIAL_WINDOWS = 100_000_000, 20_000  # that decide the window and the method
_LONG = 4 * WINDOW  # samples, from which a window's own autoregression is worth trying
_FEWEST = 12  # windows of each class, for a longer window to be tried


class Automatic(Classifier):
    """The likelihood suits short windows of an unchanging structure; the discriminant, long ones of a changing one.

    order: how many past samples predict the next. By default it follows from the window, channels and data at hand.
    rate: the sampling rate in Hz, kept so that data of another rate can be refused.
    """

    name, Checks = "default", Order
    method_: Classifier

    def __init__(self, order: int | None = None, rate: float | None = None) -> None:
        self.order = order
        self.rate = rate

    def choose_window(self, cut: Cutter, longest: int) -> int:
        """The shortest that does about as well as any."""
        whole, errors = min(longest, LONGEST), dict[int, tuple[float, float]]()
        trials = {}
        for window in (*(short for short in (WINDOW, 8 * WINDOW) if 2 * short <= whole), whole):
            windows = cut(window)
            self.classes_, truth, counts = np.unique(windows.y, return_inverse=True, return_counts=True)
            if errors and (counts.min() < _FEWEST or min(errors.values())[0] <= _GOOD):
                break
            if len(counts) < 2 or (self.order or 0) >= window:
                continue
            with one_thread():
                trials[window] = self._trial(replace(windows, y=truth))
            error, judged = trials[window][0], min(len(windows) / 4, 1000)
            errors[window] = error, error + max(2 * (error * (1 - error) / judged) ** 0.5, _GOOD)  # and its upper bound
        bar = min((bound for _, bound in errors.values()), default=0)
        chosen = next((window for window, (error, _) in errors.items() if error <= bar), whole)
        self._ready = trials.get(chosen)  # the fit that follows need not repeat it
        return chosen

    def classify(self, windows: Windows) -> Validation:
        _, self.method_, validation = self.__dict__.pop("_ready", None) or self._trial(windows)
        if validation is None:  # the trial saw only a sample
            self.method_ = self._method(type(self.method_), windows)
            validation = self.method_.classify(windows)
        return validation

    def _trial(self, windows: Windows) -> tuple[float, Classifier, Validation | None]:
        """The best method's error on a sample, itself, and its validation if the sample was all there is."""
        some = windows[
            windows.sample(windows.y, min(_TRIAL_VALUES // (windows.width * windows.length), _TRIAL_WINDOWS))
        ]
        trials: list[tuple[float, Classifier, Validation | None]] = []
        for kind in (Likelihood, Discriminant)[: 1 + (windows.length >= _LONG and np.bincount(some.y).min() >= 5)]:
            validation = (method := self._method(kind, some)).classify(some)
            trials.append((validation.error(some.y), method, validation if len(some) == len(windows) else None))
            if not trials[-1][0]:
                break
        return min(trials, key=lambda trial: trial[0])

    def _method(self, kind: Any, windows: Windows) -> Classifier:
        method: Classifier = kind(self.order, self.rate)
        method.begin(windows)
        method.classes_ = self.classes_
        return method

    def scores(self, windows: Array) -> Array:
        return self.method_.scores(windows)

    def align(self, X: ArrayLike, label: Any = "healthy") -> Self:
        self.check_fitted()
        if isinstance(self.method_, Likelihood):
            raise InputError(
                "this detector chose the likelihood, which cannot be aligned; train a discriminant instead"
            )
        self.method_.groups_, self.method_.familiarity_ = self.groups_, self.familiarity_
        self.method_.align(X, label)
        return self

    def model_arrays(self) -> Arrays:
        return self.method_.model_arrays()

    def restore_model(self, arrays: Arrays) -> None:
        self.method_ = (Likelihood if "covariances" in arrays else Discriminant)(self.order, self.rate)
        self.method_.classes_, self.method_.inputs_ = self.classes_, self.inputs_
        self.method_.restore_model(arrays)
