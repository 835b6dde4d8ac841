"""A linear discriminant on each window's autoregression."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax

from damageml.data.windows import Windows, folds
from damageml.detectors.base import Arrays, Cutter, inside, under, whole_runs
from damageml.detectors.classifier import Classifier, Validation
from damageml.detectors.features import Features, Order, choose_order, extract
from damageml.detectors.ridge import Linear, ridge
from structsim.arrays import Array
from structsim.errors import unknown

_SIZE, _FLOORS = 208, (0.3, 0.03, 0.003)
_TRIAL, _MOST = 900, 8000  # windows that choose the floor, and that it learns from


class Discriminant(Classifier):
    """For long windows, where the structure or its load changes from run to run. It learns what to ignore.

    order: how many past samples predict the next. By default it follows from the window and the channels.
    """

    name, Checks = "discriminant", Order

    def __init__(self, order: int | None = None, rate: float | None = None) -> None:
        self.order = order
        self.rate = rate

    def choose_window(self, cut: Cutter, longest: int) -> int:
        return whole_runs(cut, longest)

    def classify(self, windows: Windows) -> Validation:
        order, rows = choose_order(windows, _SIZE, self.order), windows.sample(windows.y, _TRIAL)
        trials = [self._fitted(windows[rows], *found) for found in extract(windows[rows], order, _FLOORS)]
        _, self.features_, self.linear_, self.centres_, scores = min(trials, key=lambda trial: trial[0])
        if len(rows) < len(windows):
            rows = windows.sample(windows.y, _MOST)
            (found,) = extract(windows[rows], order, [float(self.features_.floor)])
            _, self.features_, self.linear_, self.centres_, scores = self._fitted(windows[rows], *found)
        return Validation(rows, scores)

    def _fitted(self, windows: Windows, features: Features, X: Array) -> tuple[float, Features, Linear, Array, Array]:
        """Ridge regression on the labels finds the directions. Its held-out outputs then place the classes in them."""
        truth, marks = windows.y, np.eye(len(self.classes_))[windows.y]
        weights = 1 / marks.sum(axis=0)[truth]
        units = windows.units(truth)
        if min(len(np.unique(units[truth == label])) for label in range(marks.shape[1])) < 3:
            units = folds(truth, None, 5) + 1

        def placed(outputs: Array) -> Linear:
            means = (marks * weights[:, None]).T @ outputs
            # A held-out window's own class is a little rarer in its fit, which would give the label away in reverse.
            centred = means - means.mean(axis=0)
            gains, axes = np.linalg.eigh(centred + centred.T)
            means = means.mean(axis=0) + centred @ axes[:, gains > 0] @ axes[:, gains > 0].T
            spread = (outputs - means[truth]).T * weights @ (outputs - means[truth]) / len(means)
            slopes = np.linalg.solve(spread + (1e-6 * np.trace(spread) + 1e-12) * np.eye(len(means)), means.T)
            return Linear(slopes, -np.einsum("kj,jk->k", means, slopes) / 2)

        def misfit(outputs: Array) -> float:
            logs = log_softmax(placed(outputs)(outputs), axis=1)[np.arange(len(truth)), truth]
            return float(np.minimum(-logs, 5) @ weights)  # a few wild windows should not decide

        first, outputs = ridge(X, marks, weights, units, misfit)
        second = placed(outputs)
        scores = second(outputs)
        linear = Linear(first.weights @ second.weights, second(first.offset))
        return misfit(outputs), features, linear, (marks * weights[:, None]).T @ scores, scores

    def scores(self, windows: Array) -> Array:
        return self.linear_(self.features_(windows))

    def align(self, X: ArrayLike, label: Any = "healthy") -> Self:
        if label not in (labels := self.classes_.tolist()):
            raise unknown("healthy scenario", label, labels)
        scores = np.concatenate([self.scores(windows) for windows in self.chunks(X)])
        shift = self.centres_[labels.index(label)] - scores.mean(axis=0)
        if self.familiarity_:
            self.familiarity_.widen(np.concatenate(list(self.chunks(X))), labels.index(label))
        self.linear_ = Linear(self.linear_.weights, self.linear_.offset + shift)
        return self

    def model_arrays(self) -> Arrays:
        return (
            under("features", self.features_._asdict())
            | under("linear", self.linear_._asdict())
            | {"centres": self.centres_}
        )

    def restore_model(self, arrays: Arrays) -> None:
        self.features_, self.linear_ = Features(**inside("features", arrays)), Linear(**inside("linear", arrays))
        self.centres_ = arrays["centres"]
