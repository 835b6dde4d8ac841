"""A test of whether coordinates have left a baseline: all of them together, or a few that are watched alone."""

from typing import NamedTuple, Self

import numpy as np
from scipy import stats

from damageml.detectors.modal.baseline import Expectation
from damageml.detectors.modal.equations import ModalEquations, surprise
from structsim.arrays import Array

_OUT_OF_LINE = 3.0  # standard deviations, by which a mode must be out of line with the others to be named
_SOUGHT = 0.02  # of each coordinate's range: the size of change that the overall test is best at finding


class Departure(NamedTuple):
    """How far one observation lies from what was expected."""

    overall: float  # a standard normal value, if nothing has changed
    shifts: Array  # of the watched coordinates
    sizes: Array  # the same, in standard deviations
    unexplained: ModalEquations  # for the whole departure

    @classmethod
    def of(cls, equations: ModalEquations, expected: Expectation, watched: Array, ranges: Array) -> Self:
        """`ranges` bounds each coordinate, so that one that is not observed has a shift of nothing."""
        unexplained = equations.about(*expected)
        point, covariance = equations.solved(expected.mean, np.diag(ranges**-2.0))
        shifts = (point - expected.mean)[watched]
        deviations = np.sqrt(np.diagonal(expected.scatter + covariance)[watched])
        return cls(weighted_surprise(unexplained, ranges), shifts, shifts / deviations, unexplained)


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


class ChangeLevels(NamedTuple):
    """Half of the false alarms go to the overall test, and the watched coordinates share the rest.

    Student's t allows for the few healthy windows that the levels rest on. None is lower than theory gives, since a
    later recording may show the modes less precisely than those windows did.
    """

    overall: Array
    sizes: Array  # for each watched coordinate

    @classmethod
    def of(cls, held_out: list[Departure], false_alarms: float) -> Self:
        count = len(held_out)
        overall = np.array([departure.overall for departure in held_out])
        sizes = np.array([departure.sizes for departure in held_out])
        spread = max(overall.std(ddof=1), 1) * np.sqrt(1 + 1 / count)
        overall_level = max(overall.mean(), 0) + spread * stats.t.isf(false_alarms / 2, count - 1)
        each_side = false_alarms / 2 / sizes.shape[1] / 2
        # A held-out size is itself a t, whose variance is above 1.
        widening = np.sqrt(np.mean(sizes**2, axis=0) / stats.t.var(max(count - 2, 3)))
        return cls(np.array(overall_level), np.maximum(widening, 1) * stats.t.isf(each_side, count - 1))

    def score(self, departure: Departure) -> float:
        """Over 1 raises an alarm."""
        return max(float(departure.overall / self.overall), float(np.max(np.abs(departure.sizes) / self.sizes)))

    def moved(self, departure: Departure, blocks: Array) -> Array:
        """For each watched coordinate, whether it is behind an alarm. `blocks` has the coordinates that go with each.

        They are those that have left their healthy range, or else those that are most out of line with the others.
        """
        is_outside = np.abs(departure.sizes) > self.sizes
        if is_outside.any() or self.score(departure) <= 1:
            return np.asarray(is_outside)
        out_of_line = np.array([surprise(*departure.unexplained.explained_by(block)) for block in blocks])
        return np.asarray(out_of_line >= min(_OUT_OF_LINE, out_of_line.max()))
