"""A linear discriminant on each window's autoregression."""

from typing import NamedTuple

import numpy as np
from scipy.special import log_softmax

from damageml.data.folds import folds
from damageml.data.windows import Windows
from damageml.detectors.arrays import Arrays, inside, under
from damageml.detectors.base import Cutter, whole_runs
from damageml.detectors.classifier import Classifier, Validation
from damageml.detectors.features import STRETCH, Features, OrderParameter, choose_order, extract
from damageml.detectors.ridge import Linear, ridge
from structsim.arrays import Array

_NOISE_FLOORS = (0.3, 0.03, 0.003)  # a higher one bears more sensor noise, and a lower one hears fainter modes
# The fit's time grows with the cube of the windows, so there are limits.
_TRIAL_WINDOWS = 900  # that choose the floor
_MOST_WINDOWS = 8000  # that it learns from
_FEWEST_GROUPS = 3  # in each class; with fewer, holding one out changes the class too much, and blocks stand in
_STAND_IN_FOLDS = 5
_WORST_MISFIT = 5  # of one window, so that a few wild ones do not decide
# The outputs sum to one, so their covariance is singular without these.
_RELATIVE_JITTER = 1e-6
_ABSOLUTE_JITTER = 1e-12


class _DiscriminantFit(NamedTuple):
    misfit: float
    features: Features
    linear: Linear  # from features to scores
    centres: Array  # (class, class): the mean scores of each class
    held_out_scores: Array


class Discriminant(Classifier):
    """For long windows, where the structure or its load changes from run to run. It learns what to ignore.

    order: how many past samples predict the next. By default it follows from the window and the channels.
    """

    name = "discriminant"
    Checks = OrderParameter

    def __init__(self, order: int | None = None, rate: float | None = None) -> None:
        self.order = order
        self.rate = rate

    def choose_window(self, cut: Cutter, longest: int) -> int:
        return whole_runs(cut, longest)

    def classify(self, windows: Windows) -> Validation:
        order = choose_order(windows, STRETCH, self.order)
        rows = windows.sample(windows.y, _TRIAL_WINDOWS)
        fit = self._best_fit(windows[rows], order, _NOISE_FLOORS)
        if len(rows) < len(windows):
            rows = windows.sample(windows.y, _MOST_WINDOWS)
            fit = self._best_fit(windows[rows], order, (float(fit.features.floor),))
        self.features_ = fit.features
        self.linear_ = fit.linear
        self.centres_ = fit.centres
        return Validation(rows, fit.held_out_scores)

    def _best_fit(self, windows: Windows, order: int, floors: tuple[float, ...]) -> _DiscriminantFit:
        fits = [_fit(windows, len(self.classes_), features, X) for features, X in extract(windows, order, floors)]
        return min(fits, key=lambda fit: fit.misfit)

    def scores(self, windows: Array) -> Array:
        return self.linear_(self.features_(windows))

    def shift(self, healthy_scores: Array, place: int) -> None:
        self.linear_ = self.linear_.shifted(self.centres_[place] - healthy_scores.mean(axis=0))

    def model_arrays(self) -> Arrays:
        parts = under("features", self.features_._asdict()) | under("linear", self.linear_._asdict())
        return parts | {"centres": self.centres_}

    def restore_model(self, arrays: Arrays) -> None:
        self.features_ = Features(**inside("features", arrays))
        self.linear_ = Linear(**inside("linear", arrays))
        self.centres_ = arrays["centres"]


def _fit(windows: Windows, classes: int, features: Features, X: Array) -> _DiscriminantFit:
    """Ridge regression on the labels finds the directions. Its held-out outputs then place the classes in them."""
    truth = windows.y
    one_hot = np.eye(classes)[truth]
    weights = 1 / one_hot.sum(axis=0)[truth]
    class_mean = (one_hot * weights[:, None]).T

    def placed(outputs: Array) -> Linear:
        return _linear_discriminant(outputs, class_mean @ outputs, truth, weights)

    def misfit(outputs: Array) -> float:
        of_truth = log_softmax(placed(outputs)(outputs), axis=1)[np.arange(len(truth)), truth]
        return float(np.minimum(-of_truth, _WORST_MISFIT) @ weights)

    regression, outputs = ridge(X, one_hot, weights, _validation_units(windows, classes), misfit)
    discriminant = placed(outputs)
    scores = discriminant(outputs)
    linear = Linear(regression.weights @ discriminant.weights, discriminant(regression.offset))
    return _DiscriminantFit(misfit(outputs), features, linear, class_mean @ scores, scores)


def _validation_units(windows: Windows, classes: int) -> Array:
    truth = windows.y
    units = windows.units(truth)
    if min(len(np.unique(units[truth == label])) for label in range(classes)) < _FEWEST_GROUPS:
        return folds(truth, None, _STAND_IN_FOLDS) + 1  # so that TRAINING_ONLY is a unit too
    return units


def _linear_discriminant(outputs: Array, means: Array, truth: Array, weights: Array) -> Linear:
    """Fisher's rule, for held-out outputs whose classes have these means."""
    # A held-out window's own class is a little rarer in its fit, which would give the label away in reverse.
    # So only the directions in which a class raises its own output are kept.
    centred = means - means.mean(axis=0)
    gains, axes = np.linalg.eigh(centred + centred.T)
    kept = axes[:, gains > 0]
    means = means.mean(axis=0) + centred @ kept @ kept.T

    deviations = outputs - means[truth]
    covariance = deviations.T * weights @ deviations / len(means)
    jitter = _RELATIVE_JITTER * np.trace(covariance) + _ABSOLUTE_JITTER
    slopes = np.linalg.solve(covariance + jitter * np.eye(len(means)), means.T)
    return Linear(slopes, -np.einsum("kj,jk->k", means, slopes) / 2)
