"""Where a healthy structure's coordinates lie, and how they scatter with its conditions."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
import scipy.linalg

from damageml.data.folds import blocks
from damageml.detectors.modal.equations import ModalEquations
from structsim.arrays import Array

_FILLING_PASSES = 3
_FILLING_WIDTH = 4.0  # times the sample's covariance: wide, so that what a window does show is hardly pulled
_FOLDS = 10
_FEWEST_GROUPS = 4  # with fewer, blocks of neighbours are held out instead
# A few windows show only a few directions of scatter. One of these shares of it is also put in every other direction.
_SHRINKAGES = (0.0, 1e-4, 1e-3, 0.01, 0.1, 0.3, 1.0)
# Scatter that is smaller than the training windows' own errors cannot be learnt. This share of them stands in for it.
_UNLEARNT = 0.07


class Sample(NamedTuple):
    """The coordinates of some windows."""

    values: Array  # (window, coordinate)
    noise: Array  # the mean covariance of the values' errors, which is zero for a simulation's true modes
    typical: Array  # the covariance of a typical fit's errors. A few poor fits hardly raise it
    covariates: Array  # (window, covariate)
    units: Array  # equal for windows that are held out together

    @classmethod
    def of_fits(cls, fits: Sequence[ModalEquations], ranges: Array, covariates: Array, units: Array) -> Self:
        """What a window does not show is filled in from the other windows, and counts as an error of measurement."""
        mean = np.zeros(len(ranges))
        bound = np.diag(ranges**-2.0)  # without it, what no window shows would grow in every pass
        prior_precision = bound
        typical = typical_noise(fits, ranges)
        for _ in range(_FILLING_PASSES):
            values = np.empty((len(fits), len(ranges)))
            noise = np.zeros_like(typical)
            for row, equations in enumerate(fits):
                values[row], covariance = equations.solved(mean, prior_precision)
                noise += covariance / len(fits)
            mean = values.mean(axis=0)
            spread = (values - mean).T @ (values - mean) / len(fits) + typical
            prior_precision = np.linalg.inv(_FILLING_WIDTH * (spread + np.diag(np.diagonal(spread)))) + bound
        return cls(values, noise, typical, covariates, units)

    @property
    def exact(self) -> bool:
        return not self.noise.any()

    def rows(self, chosen: Array) -> "Sample":
        return self._replace(values=self.values[chosen], covariates=self.covariates[chosen], units=self.units[chosen])

    def folds(self) -> Iterator[Array]:
        """Masks of the rows to hold out."""
        _, units = np.unique(self.units, return_inverse=True)
        numbers = units % _FOLDS if units.max() + 1 >= _FEWEST_GROUPS else blocks(np.zeros(len(units)), _FOLDS)
        return (numbers == number for number in np.unique(numbers))


def typical_noise(fits: Sequence[ModalEquations], ranges: Array) -> Array:
    """The covariance of the errors of a window that has the mean information."""
    return np.linalg.inv(sum(fit.matrix.T @ fit.matrix for fit in fits) / len(fits) + np.diag(ranges**-2.0))


class Expectation(NamedTuple):
    mean: Array
    scatter: Array  # a covariance


class ModalBaseline(NamedTuple):
    """A Gaussian whose mean is linear in the covariates."""

    mean: Array  # at the covariates' mean
    scatter: Array
    doubt: Array  # the covariance of the mean itself, which grows away from the covariates' mean
    slopes: Array  # (covariate, coordinate)
    centre: Array  # the covariates' mean
    spread: Array  # and their covariance

    def at(self, covariates: Array) -> Expectation:
        """A covariate that is NaN is not known, and may be anywhere that it was in training."""
        unknown = np.isnan(covariates)
        offsets = np.where(unknown, 0, covariates - self.centre)
        leverage = 1 + offsets @ np.linalg.pinv(self.spread) @ offsets
        unexplained = self.slopes[unknown].T @ self.spread[np.ix_(unknown, unknown)] @ self.slopes[unknown]
        return Expectation(self.mean + offsets @ self.slopes, self.scatter + leverage * self.doubt + unexplained)

    def moved_to(self, sample: Sample, covariates: Array, gains: Array) -> "Learnt":
        """A model's baseline, at the mean of a real structure's sample and with whatever more scatter that shows.

        The covariates keep the model's slopes, so the sample itself has none.
        """
        offsets = np.nan_to_num(covariates - self.centre)
        known = self.at(np.where(np.isnan(covariates).any(axis=0), np.nan, self.centre)).scatter + gains
        real = learn_baseline(sample._replace(values=sample.values - offsets @ self.slopes), known)

        def merged(own: ModalBaseline) -> ModalBaseline:
            return self._replace(mean=own.mean, scatter=self.scatter + own.scatter, doubt=own.doubt)

        return Learnt(merged(real.baseline), [(rows, merged(own)) for rows, own in real.held_out])


class Learnt(NamedTuple):
    baseline: ModalBaseline
    held_out: list[tuple[Array, ModalBaseline]]  # the rows of each fold, and a baseline that has not seen them


def learn_baseline(sample: Sample, known: Array) -> Learnt:
    """`known` is scatter that is allowed for in any case, such as that of the sensors' gains. It is left out."""
    folds = [(np.flatnonzero(mask), _Estimate(sample.rows(~mask), known)) for mask in sample.folds()]

    def cost(shrinkage: float) -> float:
        return sum(_cost(estimate.baseline(shrinkage), sample.rows(rows), known) for rows, estimate in folds)

    shrinkage = min(_SHRINKAGES, key=cost)
    held_out = [(rows, estimate.baseline(shrinkage)) for rows, estimate in folds]
    return Learnt(_Estimate(sample, known).baseline(shrinkage), held_out)


class _Estimate:
    """A regression on the covariates, and the scatter that it leaves."""

    def __init__(self, sample: Sample, known: Array) -> None:
        self._count = len(sample.values)
        self._mean = sample.values.mean(axis=0)
        self._centre = sample.covariates.mean(axis=0)
        offsets = sample.covariates - self._centre
        self._spread = offsets.T @ offsets / self._count
        self._slopes = np.linalg.pinv(offsets) @ (sample.values - self._mean)
        residuals = sample.values - self._mean - offsets @ self._slopes
        freedom = max(self._count - 1 - offsets.shape[1], 1)
        self._scatter, self._directions = excess_scatter(residuals, freedom, sample, known)
        self._noise = sample.noise
        self._known = known

    def baseline(self, shrinkage: float) -> ModalBaseline:
        # Each direction that was learnt from noisy windows is a little askew, and lets some scatter through.
        unlearnt = (_UNLEARNT + self._directions / self._count) * self._noise
        scatter = self._scatter + shrinkage * np.diag(np.diagonal(self._scatter)) + unlearnt
        doubt = (scatter + self._noise + self._known) / self._count
        return ModalBaseline(self._mean, scatter, doubt, self._slopes, self._centre, self._spread)


def excess_scatter(residuals: Array, freedom: int, sample: Sample, known: Array) -> tuple[Array, int]:
    """The covariance of some residuals beyond their errors of measurement, and in how many directions that is sure.

    Against the errors' covariance, a true direction of variance v appears with about 1 + v + coordinates / freedom,
    and chance alone gives up to Marchenko and Pastur's edge.
    """
    if sample.exact:
        return residuals.T @ residuals / freedom, 0
    root = np.linalg.cholesky(sample.noise + known)
    whitened = scipy.linalg.solve_triangular(root, residuals.T, lower=True)
    directions, sizes, _ = np.linalg.svd(whitened, full_matrices=False)
    variances = sizes**2 / freedom
    crowding = len(root) / freedom
    factor = root @ directions * np.sqrt(np.maximum(variances - 1 - crowding, 0))
    return factor @ factor.T, int((variances > (1 + np.sqrt(crowding)) ** 2).sum())


def _cost(baseline: ModalBaseline, sample: Sample, known: Array) -> float:
    """The negative log-likelihood of windows that the baseline has not seen."""
    errors = sample.typical if sample.exact else sample.noise
    root = np.linalg.cholesky(baseline.scatter + baseline.doubt + known + errors)
    residuals = sample.values - baseline.mean - (sample.covariates - baseline.centre) @ baseline.slopes
    whitened = scipy.linalg.solve_triangular(root, residuals.T, lower=True)
    return float((whitened**2).sum() / 2 + len(residuals) * np.log(np.diagonal(root)).sum())
