"""The most probable parameters, by Gauss-Newton steps from several starts, and their posterior covariance."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import scipy.linalg
from scipy.special import softmax

from structsim.arrays import Array
from structsim.calibration.comparison import UNPAIRED_COST, Comparison, ModelError, Pairs, paired, pairing_costs
from structsim.calibration.measured import MeasuredModes
from structsim.calibration.prediction import Prediction, Predictor
from structsim.errors import InputError
from structsim.identification.matching import pair

# Each stage pairs the modes within a narrower spread of frequency, and then trusts the model more.
_STAGES = (0.2, ModelError(0.04, 0.2)), (0.1, ModelError(0.015, 0.1)), (0.05, ModelError(0.005, 0.05))
_FINAL_SPREAD = 0.05
_ROUNDS = 3  # of estimating the model's error and fitting again; the last changes little
_STEPS = 30  # at most, in one descent
_HALVINGS = 6  # of a step that does not lower the cost
_LONGEST_STEP = 0.7  # of any parameter's logarithm; the slopes do not hold further
_SETTLED = 0.01  # the fall in squared standard deviations, under which a descent ends
_SHIFTS = np.linspace(-1.2, 1.2, 49)  # logarithms of a common factor on the frequencies: up to 3.3 times off
_SHIFTED_STARTS = 3
_RANDOM_STARTS = 8  # tried while no start has explained every measured mode
_JUDGING_SPREAD = 0.02  # of frequency, in the comparison of the starts' results
_EXPLAINED = 2.0  # in `distances`: a pair that costs less leaves no reason to try further starts
_SKIPPED_COST = 1.0  # of a model's mode that the sensors would feel, but that is missing between the measured ones
# The model's error is integrated out over these sizes, with a lognormal prior. That of the frequencies is kept small
# on purpose. A model that is too simple can match the shapes or the frequencies, and its use needs the frequencies.
_FREQUENCY_ERRORS = 0.0005, 0.001, 0.002
_SHAPE_ERRORS = np.geomspace(0.004, 0.5, 22)
_TYPICAL_ERROR = ModelError(0.002, 0.03)
_ERROR_SPREAD = 1.0  # of its logarithm


@dataclass(frozen=True, eq=False)
class Posterior:
    """The fitted model, with the covariance of its parameters' logarithms."""

    comparison: Comparison
    covariance: Array
    error: ModelError


class Linearised:
    """The fit's cost near one point, for one size of the model's error. Costs are in squared standard deviations."""

    def __init__(self, comparison: Comparison, slopes: Array, prior: Array, error: ModelError) -> None:
        self._root = scipy.linalg.cholesky(comparison.covariance(error), lower=True)
        self._prior_precision = np.linalg.inv(prior)
        white_slopes = self.whitened(slopes)
        self.precision = white_slopes.T @ white_slopes + self._prior_precision
        pull = self._prior_precision @ comparison.prediction.change
        downhill = white_slopes.T @ self.whitened(comparison.residuals) - pull
        self.step = np.linalg.solve(self.precision, downhill)
        self.gain = float(self.step @ downhill)  # what the step should take off the cost
        self.cost_here = self.cost(comparison)

    def whitened(self, values: Array) -> Array:
        return scipy.linalg.solve_triangular(self._root, values, lower=True, check_finite=False)

    def cost(self, comparison: Comparison) -> float:
        change = comparison.prediction.change
        return float(np.sum(self.whitened(comparison.residuals) ** 2) + change @ self._prior_precision @ change)

    @property
    def log_evidence(self) -> float:
        """Laplace's approximation, up to a constant."""
        log_volume = 2 * np.log(np.diagonal(self._root)).sum() + np.linalg.slogdet(self.precision)[1]
        return -(self.cost_here - self.gain + log_volume) / 2


def fit(predictor: Predictor, measured: MeasuredModes) -> Posterior:
    """Pair the modes, and fit the parameters together with the size of the model's error."""
    comparison = _best_rough_fit(predictor, measured)
    for _ in range(_ROUNDS):
        comparison = _paired_anew(comparison, _FINAL_SPREAD)
        comparison = _descended(predictor, comparison, _posterior(predictor, comparison).error)
    return _posterior(predictor, comparison)


def _best_rough_fit(predictor: Predictor, measured: MeasuredModes) -> Comparison:
    """A wrong pairing is a local optimum, so the fit starts from several."""
    start = predictor(np.zeros(len(predictor.family)))
    found = [_rough_fit(predictor, comparison) for comparison in _shifted_starts(measured, start)]
    for comparison in _random_starts(predictor, measured):
        if any(_explains_all(candidate) for candidate in found):
            break
        found.append(_rough_fit(predictor, comparison))
    if not found:
        raise InputError(
            "no measured mode is like any of the model's, whose frequencies start at "
            f"{start.frequencies[0]:.4g} Hz where the measured ones start at {measured.frequencies[0]:.4g} Hz; "
            "check the model's units, the recordings' rate, and which sensor each channel is"
        )
    return min(found, key=lambda candidate: _implausibility(predictor, candidate))


def _shifted_starts(measured: MeasuredModes, start: Prediction) -> Iterator[Comparison]:
    """The best few pairings that a common factor on the model's frequencies gives."""
    spread, _ = _STAGES[0]
    scored = []
    for shift in _SHIFTS:
        costs = pairing_costs(measured, start.frequencies * np.exp(shift), start.shapes, spread)
        pairs = Pairs(*pair(costs, UNPAIRED_COST))
        if len(pairs.measured):
            scored.append((_pairing_cost(costs, pairs, start) + shift**2, pairs))
    distinct = {np.array(pairs).tobytes(): pairs for _, pairs in sorted(scored, key=lambda item: item[0])}
    for pairs in list(distinct.values())[:_SHIFTED_STARTS]:
        yield Comparison(measured, start, pairs)


def _random_starts(predictor: Predictor, measured: MeasuredModes) -> Iterator[Comparison]:
    """Draws from the prior, which change the shapes too."""
    family = predictor.family
    if not len(family):
        return
    draws = np.random.default_rng(0).multivariate_normal(np.zeros(len(family)), family.prior, _RANDOM_STARTS)
    for change in draws:
        with suppress(InputError, StopIteration):  # the draw gave no structure, or no pairs
            yield next(_shifted_starts(measured, predictor(change)))


def _rough_fit(predictor: Predictor, comparison: Comparison) -> Comparison:
    """The start's own pairs bring the model near, and then the stages pair afresh."""
    comparison = _descended(predictor, comparison, _STAGES[0][1])
    for spread, error in _STAGES:
        comparison = _descended(predictor, _paired_anew(comparison, spread), error)
    return comparison


def _paired_anew(comparison: Comparison, spread: float) -> Comparison:
    """The old pairs stay if no new one is found, so that a model that cannot fit is still reported."""
    pairs = paired(comparison.measured, comparison.prediction, spread)
    return Comparison(comparison.measured, comparison.prediction, pairs) if len(pairs.measured) else comparison


def _judging_costs(comparison: Comparison) -> Array:
    prediction = comparison.prediction
    return pairing_costs(comparison.measured, prediction.frequencies, prediction.shapes, _JUDGING_SPREAD)


def _explains_all(comparison: Comparison) -> bool:
    costs = _judging_costs(comparison)[comparison.pairs]
    return np.count_nonzero(costs < _EXPLAINED) == len(comparison.measured)


def _implausibility(predictor: Predictor, comparison: Comparison) -> float:
    """About the negative logarithm of a fit's probability. It compares fits that pair different modes."""
    change = comparison.prediction.change
    prior_cost = change @ np.linalg.solve(predictor.family.prior, change) / 2
    return _pairing_cost(_judging_costs(comparison), comparison.pairs, comparison.prediction) + prior_cost


def _pairing_cost(costs: Array, pairs: Pairs, prediction: Prediction) -> float:
    """That of the pairs, of the measured modes that have none, and of the model's lower modes that were not found."""
    unpaired = len(costs) - len(pairs.measured)
    felt: Any = prediction.shapes.any(axis=0) | (len(prediction.shapes) == 0)
    skipped = np.count_nonzero(felt[: pairs.model.max() + 1]) - len(pairs.model)
    return float(np.minimum(costs[pairs], UNPAIRED_COST).sum() + UNPAIRED_COST * unpaired + _SKIPPED_COST * skipped)


def _descended(predictor: Predictor, comparison: Comparison, error: ModelError) -> Comparison:
    """Gauss-Newton steps with fixed pairs."""
    for _ in range(_STEPS):
        local = Linearised(comparison, comparison.slopes(predictor), predictor.family.prior, error)
        if local.gain < _SETTLED:
            break
        lower = _lower_point(predictor, comparison, local)
        if lower is None:
            break
        comparison = lower
    return comparison


def _lower_point(predictor: Predictor, comparison: Comparison, local: Linearised) -> Comparison | None:
    step = local.step * min(1, _LONGEST_STEP / np.abs(local.step).max())
    for _ in range(_HALVINGS):
        with suppress(InputError):  # the step left no usable structure, such as one that buckles
            trial = comparison.at(predictor(comparison.prediction.change + step))
            if local.cost(trial) < local.cost_here:
                return trial
        step = step / 2
    return None


def _posterior(predictor: Predictor, comparison: Comparison) -> Posterior:
    """A mixture over the sizes of the model's error, each weighed by its evidence.

    Where there are no more data than parameters, a perfect fit says nothing about that error, and its prior stays.
    """
    slopes = comparison.slopes(predictor)
    errors = np.array(list(product(_FREQUENCY_ERRORS, _SHAPE_ERRORS)))
    log_weights = -((np.log(errors / _TYPICAL_ERROR) / _ERROR_SPREAD) ** 2).sum(axis=1) / 2
    steps = []
    covariances = []
    costs = []
    for number, error in enumerate(errors):
        local = Linearised(comparison, slopes, predictor.family.prior, ModelError(*error))
        log_weights[number] += local.log_evidence
        steps.append(local.step)
        costs.append(local.cost_here - local.gain)
        covariances.append(np.linalg.inv(local.precision))
    weights = softmax(log_weights)

    offsets = steps - weights @ np.array(steps)
    covariance = np.tensordot(weights, covariances, 1) + (weights * offsets.T) @ offsets
    widening = max(1, weights @ costs / comparison.data_count)
    covariance = _widened(covariance, predictor.family.prior, widening)
    return Posterior(comparison, covariance, ModelError(*np.exp(weights @ np.log(errors)).tolist()))


def _widened(covariance: Array, prior: Array, widening: float) -> Array:
    """The posterior if the data's variances were so many times larger. It never gets wider than the prior."""
    prior_precision = np.linalg.inv(prior)
    return np.linalg.inv(prior_precision + (np.linalg.inv(covariance) - prior_precision) / widening)
