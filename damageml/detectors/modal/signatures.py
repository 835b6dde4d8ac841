"""How each location's loss moves the coordinates, and the losses that explain a recording."""

from typing import NamedTuple, Self

import numpy as np

from damageml.detectors.modal.baseline import Expectation, Sample, excess_scatter
from damageml.detectors.modal.equations import ModalEquations
from structsim.arrays import Array

_DEGREE = 3  # of the polynomial in each loss
_RUNS_A_TERM = {True: 4, False: 8}  # different losses that a location needs for each power, if exact and if not
_SMALL_LOSS = 0.1  # the fit gives most weight to runs up to about this, since they decide what is found
_MOST_PLACES = 6  # that one verdict names
_TRIAL_LOSSES = np.geomspace(1e-3, 1, 40)  # from which the best fit at a location is started
_NEWTON_STEPS = 5
_SETTLED = 1e-3  # a step of a loss. The next would be about a hundredth of it
_RIVAL = 6.0  # in chi-square: a place that fits worse by less than this is over a twentieth as likely
_TINY = 1e-12


class LossSignatures(NamedTuple):
    """The change is a polynomial in each location's loss, and a straight line past the largest loss in training."""

    terms: Array  # (power, location, coordinate)
    reach: Array  # (location,): the largest loss in training
    growth: Array  # the covariance of what the polynomial misses, over the sum of the squared losses

    @classmethod
    def learn(cls, sample: Sample, loss: Array, known: Array) -> Self:
        """By weighted least squares. Each location has as many powers as its runs can determine."""
        levels = np.array([len(np.unique(own[own > 0])) for own in loss.T])
        degrees = np.where(levels > 0, np.clip(levels // _RUNS_A_TERM[sample.exact], 1, _DEGREE), 0)
        powers = np.arange(1, _DEGREE + 1)[:, None]
        is_used = powers <= degrees
        design = np.column_stack([np.ones(len(loss)), sample.covariates, (loss[:, None] ** powers)[:, is_used]])
        sizes = np.linalg.norm(loss, axis=1)
        weights = 1 / np.hypot(_SMALL_LOSS, sizes)[:, None]
        coefficients = np.linalg.lstsq(design * weights, sample.values * weights)[0]
        terms = np.zeros((*is_used.shape, sample.values.shape[1]))
        terms[is_used] = coefficients[-is_used.sum() :]

        damaged = sizes > 0
        residuals = (sample.values - design @ coefficients)[damaged]
        missed, _ = excess_scatter(residuals, max(len(residuals) - is_used.sum(), 1), sample, known)
        return cls(terms, loss.max(axis=0), missed / np.mean(sizes[damaged] ** 2))

    def seen_through(self, matrix: Array) -> "LossSignatures":
        """The same changes, in the left sides of some equations."""
        return self._replace(terms=self.terms @ matrix.T)

    def _powers(self, loss: Array) -> tuple[Array, Array]:
        """(..., power, location): what multiplies each term, and its derivative by the loss."""
        exponents = np.arange(1, len(self.terms) + 1)[:, None]
        inside = np.clip(loss, 0, self.reach)[..., None, :]
        slopes = exponents * inside ** (exponents - 1)
        return inside**exponents + slopes * (loss[..., None, :] - inside), slopes

    def change(self, loss: Array) -> Array:
        """From (..., location) to (..., coordinate). The changes of several locations add up."""
        return np.tensordot(self._powers(loss)[0], self.terms, 2)

    def slopes(self, loss: Array) -> Array:
        """(location, coordinate): the derivative of `change`."""
        return np.einsum("pl,plc->lc", self._powers(loss)[1], self.terms)

    def best_alone(self, residual: Array) -> tuple[Array, Array]:
        """For each location: about which loss there alone fits a residual best, and the squares that it explains."""
        powers, _ = self._powers(np.repeat(_TRIAL_LOSSES[:, None], len(self.reach), axis=1))
        products = np.einsum("plc,qlc->pql", self.terms, self.terms)
        gains = 2 * (powers * (self.terms @ residual)).sum(axis=1)
        gains -= np.einsum("tpl,pql,tql->tl", powers, products, powers)
        return _TRIAL_LOSSES[gains.argmax(axis=0)], gains.max(axis=0)


class LossFit(NamedTuple):
    """Losses at a few places, fitted to equations with errors of unit variance."""

    places: list[int]
    loss: Array  # (location,), zero elsewhere
    residual: Array

    @property
    def squares(self) -> float:
        return float(self.residual @ self.residual)

    @property
    def freedom(self) -> int:
        return len(self.residual) - len(self.places)

    @property
    def misfit(self) -> float:
        """The squares over what chance gives."""
        return self.squares / self.freedom if self.freedom > 0 else 1.0


class LossSearch:
    """Finds the fewest places whose losses explain one recording, by generalised least squares."""

    def __init__(self, equations: ModalEquations, expected: Expectation, signatures: LossSignatures) -> None:
        departure = equations.about(*expected)
        self._values = departure.values
        self.matrix = departure.matrix
        self._signatures = signatures.seen_through(departure.matrix)
        self._locations = np.flatnonzero(signatures.reach > 0).tolist()
        self.no_loss = LossFit([], np.zeros(len(signatures.reach)), departure.values)

    def fitted(self, places: list[int], start: Array) -> LossFit:
        """By Gauss and Newton's method, with each loss kept between 0 and 1."""
        loss = np.zeros_like(start)
        loss[places] = start[places]
        for _ in range(_NEWTON_STEPS):
            residual = self._values - self._signatures.change(loss)
            slopes = self._signatures.slopes(loss)[places]
            step = np.linalg.solve(slopes @ slopes.T + _TINY * np.eye(len(places)), slopes @ residual)
            before = loss[places]
            loss[places] = np.clip(before + step, 0, 1)
            if np.abs(loss[places] - before).max(initial=0) < _SETTLED:
                break
        return LossFit(places, loss, self._values - self._signatures.change(loss))

    def further(self, fit: LossFit) -> tuple[Array, Array]:
        """For each location, how much more loss the residual suggests there, and its standard error.

        The losses at the fit's other places are free to make room.
        """
        slopes = self._signatures.slopes(fit.loss)
        own = slopes[fit.places]
        covariance = np.linalg.pinv(own @ own.T)
        new = slopes - slopes @ own.T @ covariance @ own
        information = (new**2).sum(axis=1) + _TINY
        more = new @ fit.residual / information
        variances = 1 / information
        more[fit.places] = 0
        variances[fit.places] = np.where(np.diagonal(covariance) > 0, np.diagonal(covariance), 1 / _TINY)
        return more, np.sqrt(variances)

    def with_one_more(self, fit: LossFit, tried: int) -> list[LossFit]:
        """The fit with each of the `tried` most promising other places added, best first."""
        starts, gains = self._signatures.best_alone(fit.residual)
        if fit.places:
            more, errors = self.further(fit)
            gains = more / errors
        others = sorted(set(self._locations) - set(fit.places), key=lambda place: -gains[place])
        start = np.where(fit.loss > 0, fit.loss, starts)
        fits = [self.fitted([*fit.places, place], start) for place in others[:tried]]
        return sorted(fits, key=lambda trial: trial.squares)

    def without(self, fit: LossFit, place: int) -> LossFit:
        return self.fitted([other for other in fit.places if other != place], fit.loss)

    def best(self, level: float, tried: int) -> LossFit:
        """One place, and then any more that each stand `level` standard errors clear of zero."""

        def is_needed(larger: LossFit, smaller: LossFit) -> bool:
            return smaller.squares - larger.squares > level**2 * max(larger.misfit, 1)

        fit = self.with_one_more(self.no_loss, tried)[0]
        for _ in range(min(_MOST_PLACES, len(self._locations)) - 1):
            larger = self.with_one_more(fit, tried)[0]
            if not is_needed(larger, fit):
                break
            fit = larger
            for place in fit.places[:-1]:  # an earlier choice may have stood in for two later ones
                smaller = self.without(fit, place)
                if not is_needed(fit, smaller):
                    fit = smaller
        return fit

    def rivals(self, fit: LossFit, place: int, variance: float, tried: int) -> dict[int, float]:
        """The other locations that would fit nearly as well as `place`, each with the loss that it would have."""
        limit = fit.squares + _RIVAL * variance
        others = [other for other in self.with_one_more(self.without(fit, place), tried) if other.squares < limit]
        return {other.places[-1]: other.loss[other.places[-1]] for other in others if place not in other.places}
