"""A test of whether coordinates have left a baseline: all of them together, or a few that are watched alone."""

from typing import NamedTuple, Self

import numpy as np
from scipy import stats

from damageml.detectors.alarms import POWER
from damageml.detectors.modal.baseline import Expectation
from damageml.detectors.modal.equations import ModalEquations, surprise
from structsim.arrays import Array

_OUT_OF_LINE = 3.0  # standard deviations, by which a mode must be out of line with the others to be named
_FALLEN = 1.0  # standard deviations, from which a mode is named as part of a fall of all together
_WEATHER = 0.01  # the deviation of a common shift that is allowed for even if training had none, as a year gives
_SOUGHT = 0.02  # of each coordinate's range: the size of change that the overall test is best at finding


class Departure(NamedTuple):
    """How far one observation lies from what was expected."""

    overall: float  # a standard normal value, if nothing has changed
    shifts: Array  # of the watched coordinates
    sizes: Array  # the same, in standard deviations
    fall: float  # how far the mean of those sizes is below zero, in its own standard deviations
    fall_error: float  # the shift of all watched coordinates that makes one such deviation
    unexplained: ModalEquations  # for the whole departure

    @classmethod
    def of(cls, equations: ModalEquations, expected: Expectation, watched: Array, ranges: Array) -> Self:
        """`ranges` bounds each coordinate, so that one that is not observed has a shift of nothing."""
        unexplained = equations.about(*expected)
        point, covariance = equations.solved(expected.mean, np.diag(ranges**-2.0))
        shifts = (point - expected.mean)[watched]
        spread = (expected.scatter + covariance)[np.ix_(watched, watched)]
        deviations = np.sqrt(np.diagonal(spread))
        fall, fall_error = _common_fall(shifts, spread, equations.observes(watched) / deviations)
        return cls(weighted_surprise(unexplained, ranges), shifts, shifts / deviations, fall, fall_error, unexplained)


def _common_fall(shifts: Array, spread: Array, weights: Array) -> tuple[float, float]:
    """How many standard errors a weighted mean of the shifts is below zero, and that error."""
    if not weights.any():
        return 0.0, np.inf
    weights = weights / weights.sum()
    error = float(np.sqrt(weights @ spread @ weights))
    return float(-weights @ shifts / error), error


def weighted_surprise(unexplained: ModalEquations, ranges: Array) -> float:
    """The likelihood ratio for a small change in every coordinate, as a standard normal value.

    It is a chi-square without the directions that are measured too poorly to show such a change, which would only add
    noise. Satterthwaite's rule gives its degrees of freedom.
    """
    if not unexplained.size:
        return 0.0
    effects = unexplained.matrix * (_SOUGHT * ranges)
    identity = np.eye(unexplained.size)
    weights = identity - np.linalg.inv(identity + effects @ effects.T)
    scale = (weights**2).sum() / np.trace(weights)
    return surprise(unexplained.values @ weights @ unexplained.values / scale, np.trace(weights) / scale)


def common_shift(unexplained: ModalEquations, frequencies: Array) -> float:
    """How far all the frequencies have moved together, in standard deviations.

    Conditions move them together too, so `weighted_surprise` takes that for a direction that is measured poorly, and
    would pass over even a great loss in every storey.
    """
    effect = unexplained.matrix[:, frequencies].sum(axis=1)
    precision = effect @ effect
    if not precision:
        return 0.0
    return float(abs(effect @ unexplained.values / precision) / np.sqrt(1 / precision + _WEATHER**2))


class ChangeLevels(NamedTuple):
    """The tests share the false alarms equally: the overall one, the watched coordinates, and their common fall.

    A loss of stiffness lowers every frequency. That shows in their mean before it does in any one of them.
    Student's t allows for the few healthy windows that the levels rest on. None is lower than theory gives, since a
    later recording may show the modes less precisely than those windows did.
    """

    overall: Array
    sizes: Array  # for each watched coordinate
    fall: Array = np.array(np.inf)  # never passed, where the watched coordinates need not be frequencies

    @classmethod
    def of(cls, held_out: list[Departure], false_alarms: float, *, frequencies: bool) -> Self:
        count = len(held_out)
        each_test = false_alarms / (3 if frequencies else 2)
        overall = np.array([departure.overall for departure in held_out])
        spread = max(overall.std(ddof=1), 1) * np.sqrt(1 + 1 / count)
        overall_level = max(overall.mean(), 0) + spread * stats.t.isf(each_test, count - 1)
        sizes = np.array([departure.sizes for departure in held_out])
        levels = cls(np.array(overall_level), _level(sizes, each_test / sizes.shape[1] / 2))
        if not frequencies:
            return levels
        return levels._replace(fall=_level(np.array([departure.fall for departure in held_out]), each_test))

    def score(self, departure: Departure) -> float:
        """Over 1 raises an alarm."""
        largest_size = np.max(np.abs(departure.sizes) / self.sizes)
        return float(np.max([departure.overall / self.overall, largest_size, departure.fall / self.fall]))

    def fall_ruled_out(self, departure: Departure) -> float:
        """The common fall of logarithms that would have raised an alarm with the chance `POWER`."""
        return float((self.fall + stats.norm.ppf(POWER)) * departure.fall_error)

    def moved(self, departure: Departure, blocks: Array) -> Array:
        """For each watched coordinate, whether it is behind an alarm. `blocks` has the coordinates that go with each.

        They are those that have left their healthy range or fallen together, or else those most out of line.
        """
        is_outside = np.abs(departure.sizes) > self.sizes
        if departure.fall > self.fall:
            is_outside |= departure.sizes < -_FALLEN
        if is_outside.any() or self.score(departure) <= 1:
            return np.asarray(is_outside)
        out_of_line = np.array([surprise(*departure.unexplained.explained_by(block)) for block in blocks])
        return np.asarray(out_of_line >= min(_OUT_OF_LINE, out_of_line.max()))


def _level(held_out: Array, chance: float) -> Array:
    """What a healthy size passes with this chance. A held-out size is itself a t, whose variance is above 1."""
    count = len(held_out)
    widening = np.sqrt(np.mean(held_out**2, axis=0) / stats.t.var(max(count - 2, 3)))
    return np.asarray(np.maximum(widening, 1) * stats.t.isf(chance, count - 1))
