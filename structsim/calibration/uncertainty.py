"""What the data leave open: the combinations that they cannot determine, and the draws that stand for it."""

from typing import NamedTuple

import numpy as np

from structsim.arrays import Array
from structsim.calibration.fitting import Linearised, Posterior
from structsim.calibration.parameters import Family
from structsim.calibration.prediction import Predictor
from structsim.errors import InputError

UNDETERMINED = 0.5  # of the prior's deviation: what the data leave wider than this, they do not determine
_NOTABLE = 0.3  # of a combination's largest weight; smaller ones are not named
_NAMED = 4  # parameters on each side of a sentence
_TRIAL_DRAWS = 12
_CAPS = 0.5 * 0.7 ** np.arange(12)  # the deviations that wide combinations are cut to, one after another
_TOLERATED = 2.0  # times the cost that draws would have if the model were linear


class Combination(NamedTuple):
    """Parameters that can change together, each logarithm by its weight, with little effect on the measured modes."""

    weights: dict[str, float]
    spread: float  # the deviation of the one that takes most part, whose weight is 1

    def __str__(self) -> str:
        rising = _some_of([name for name, weight in self.weights.items() if weight > 0])
        falling = _some_of([name for name, weight in self.weights.items() if weight < 0])
        if falling:
            return f"{rising} against {falling}"
        return f"{rising} together" if len(self.weights) > 1 else rising


def _some_of(names: list[str]) -> str:
    if len(names) <= _NAMED + 1:
        return ", ".join(names)
    return f"{', '.join(names[:_NAMED])} and {len(names) - _NAMED} more"


def undetermined(family: Family, covariance: Array) -> list[Combination]:
    """The posterior's wide principal axes, the widest first. Each parameter is measured against its own prior."""
    labels = [parameter.label for parameter in family.parameters]
    variances, axes = np.linalg.eigh(covariance / np.outer(family.spreads, family.spreads))
    combinations = []
    for variance, axis in zip(variances[::-1], axes.T[::-1], strict=True):
        if variance > UNDETERMINED**2:
            changes = np.sqrt(variance) * axis * family.spreads
            largest = changes[np.abs(axis).argmax()]
            weights = changes / largest
            named = np.flatnonzero(np.abs(axis) >= _NOTABLE * np.abs(axis).max())
            notable = {labels[number]: float(weights[number]) for number in named}
            combinations.append(Combination(notable, abs(float(largest))))
    return combinations


def drawn_covariance(predictor: Predictor, posterior: Posterior) -> Array:
    """The posterior's covariance, narrowed where draws from it would no longer give the measured modes.

    The values that fit lie along a curve, as when two springs keep their sum, and draws follow its tangent. Far along
    that, a draw would look like damage. So the widest axes are cut until the draws fit.
    """
    comparison = posterior.comparison
    count = len(predictor.family)
    variances, axes = np.linalg.eigh(posterior.covariance)
    local = Linearised(comparison, comparison.slopes(predictor), predictor.family.prior, posterior.error)
    scores = np.random.default_rng(0).standard_normal((_TRIAL_DRAWS, count))

    def added_cost(offset: Array) -> float:
        try:
            return local.cost(comparison.at(predictor(comparison.prediction.change + offset))) - local.cost_here
        except InputError:  # the draw leaves no usable structure
            return np.inf

    for cap in _CAPS:
        root = axes * np.minimum(np.sqrt(variances), cap)
        offsets = scores @ root.T
        if_linear = np.einsum("dp,pq,dq->d", offsets, local.precision, offsets)
        if sum(map(added_cost, offsets)) <= _TOLERATED * if_linear.sum():
            break
    return root @ root.T
