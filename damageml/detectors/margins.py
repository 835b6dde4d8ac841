"""How sure a classifier may be of a recording, given how few recordings validated it.

A margin is one class's mean score less another's. The windows of a recording share its conditions, so recordings and
not windows are what count. A new one's margin then follows Student's t, whose tails are heavy if they were few.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import fdtri, gammaln, log_softmax, stdtr, stdtrit

from structsim.arrays import Array

_LEAST_LOG_ODDS = 1e-6  # of the best class over any other, so that it stays the best
_LEAST_VARIANCE = 1e-30  # for scores that never change
_FIT_ERROR = 2  # means that are uncertain: that of the validation, and that of the fit which the verdict comes from

# A damage that is less than a trained one has its margin between that scenario's and the healthy one's.
_LESSER_FROM = 0.25  # of the way. Anything nearer is left to count as healthy, so that a slow drift does no harm
_LESSER_PRIOR = 0.25  # beside 1 for each scenario. More would catch more such damage, but doubt more healthy runs

_BASELINE_FALSE_ALARMS = 0.01  # the share of a real structure's healthy recordings that may pass for damaged
_CLEARLY = 0.95  # the quantile of Fisher's F from which one variance counts as larger than another
_BASELINE_CLEARANCE = 1.2  # times the farthest that any baseline recording strays toward a damage


class Spread(NamedTuple):
    """Of the margins of a new recording, by (class, rival)."""

    scale: Array
    freedom: Array


class Scatter(NamedTuple):
    """The margins of some recordings of one state. The matrices are (class, rival)."""

    recordings: Array  # (recording, class, rival): the mean of each
    between: Array  # the sum of their squared deviations
    within: Array  # the same for windows, from their own recording's mean
    windows: int

    @classmethod
    def of(cls, scores: Array, runs: Array) -> Self:
        _, run, counts = np.unique(runs, return_inverse=True, return_counts=True)
        means = np.zeros((len(counts), scores.shape[1]))
        np.add.at(means, run, scores / counts[run, None])
        between = _squared_margins(means - means.mean(axis=0))
        return cls(_margins(means), between, _squared_margins(scores - means[run]), len(scores))


class Margins(NamedTuple):
    """Each matrix is (class, rival), and describes recordings of that class."""

    means: Array
    variances: Array  # of a recording's margin
    freedom: Array  # the degrees of freedom of that variance
    within: Array  # the variance of a window's margin about its recording's
    windows: Array  # in a typical one of those recordings

    @classmethod
    def fit(cls, scores: Array, truth: Array, runs: Array) -> Self:
        """From held-out windows. The two classes of a pair share their variances."""
        classes = scores.shape[1]
        means, between, within = np.zeros((3, classes, classes))
        recordings, windows = np.zeros((2, classes, 1))
        for label in np.unique(truth):
            own = Scatter.of(scores[truth == label].astype(float), runs[truth == label])
            means[label] = own.recordings[:, label].mean(axis=0)
            between[label] = own.between[label]
            within[label] = own.within[label]
            recordings[label] = len(own.recordings)
            windows[label] = own.windows
        means = np.where(recordings > 0, means, means.T)  # a class that was not validated mirrors its rival
        freedom = _of_pairs(np.maximum(recordings - 1, 0))
        within = _of_pairs(within) / np.maximum(_of_pairs(windows - recordings), 1)
        # With one recording of each, a window's variance stands in; and with one window, the gap between the classes.
        stand_in = np.where(within > 0, within, _of_pairs(means) ** 2)
        variances = np.where(freedom > 0, _of_pairs(between) / np.maximum(freedom, 1), stand_in)
        typical = max(windows.sum(), 1) / max(recordings.sum(), 1)
        return cls(means, variances, np.maximum(freedom, 1), within, np.array(typical))

    def spread(self, windows: int) -> Spread:
        """A shorter recording than those of the validation varies more, by an amount that is well known."""
        recordings_each = self.freedom / 2 + 1
        shared = np.maximum(self.variances, _LEAST_VARIANCE) * (1 + _FIT_ERROR / recordings_each)
        variance = shared + self.within * max(1 / windows - 1 / float(self.windows), 0)
        most_freedom = self.freedom * float(self.windows)
        freedom = np.minimum(self.freedom * (variance / shared) ** 2, most_freedom)  # Satterthwaite's
        return Spread(np.sqrt(variance), freedom)

    def limited(self, logs: Array, windows: int, scores: Array | None = None) -> Array:
        """Log-probabilities, (example, class), whose odds are no longer than the validation supports.

        scores: each example's mean. Without them, the limit is that of the most telling margin there can be.
        """
        best = logs.argmax(axis=1)
        scale, freedom = (matrix[best] for matrix in self.spread(windows))
        half_gap = np.maximum(_of_pairs(self.means)[best], 0) / (2 * scale)
        place = np.sqrt(half_gap**2 + freedom)  # from the middle of the gap. Farther out, both tails are alike
        if scores is not None:
            margins = scores.max(axis=1, keepdims=True) - scores
            place = np.minimum(place, (margins - self.means[best]) / scale + half_gap)
        supported = _log_density(place - half_gap, freedom) - _log_density(place + half_gap, freedom)
        log_odds = np.minimum(logs.max(axis=1, keepdims=True) - logs, np.maximum(supported, _LEAST_LOG_ODDS))
        return np.asarray(log_softmax(-log_odds, axis=1))

    def odds_of_lesser_damage(self, scores: Array, windows: int, healthy: int) -> Array:
        """For each class: the odds against health that a recording with these mean scores has a part of its damage."""
        scale, freedom = (matrix[healthy] for matrix in self.spread(windows))
        gap = _of_pairs(self.means)[healthy] / scale
        has_room = gap > 1  # in less, a lesser damage is one with the scenario itself
        gap = np.maximum(gap, 1)
        toward = np.maximum(self.means[healthy] - (scores[healthy] - scores), 0) / scale
        lesser = (stdtr(freedom, toward - _LESSER_FROM * gap) - stdtr(freedom, toward - gap)) / (1 - _LESSER_FROM) / gap
        as_healthy = np.maximum(np.exp(_log_density(toward, freedom)), _LEAST_VARIANCE)
        return np.asarray(has_room * _LESSER_PRIOR / (len(scores) - 1) * lesser / as_healthy)

    def scaled(self, factors: Array) -> Self:
        """For scores whose margins are these multiples of those of the validation."""
        squares = factors * factors.T
        return self._replace(
            means=self.means * factors, variances=self.variances * squares, within=self.within * squares
        )

    def aligned(self, real: Scatter, healthy: int) -> "ScoreBaseline":
        """Move a real structure's healthy margins to the model's, or farther from a damage if they vary more."""
        count = len(real.recordings)
        own_freedom = max(count - 1, 1)
        own_variances = real.between / own_freedom
        # Unless the real structure clearly varies more than the model, the validation tells of its variance too.
        varies_more = own_variances > fdtri(own_freedom, self.freedom, _CLEARLY) * self.variances
        freedom = np.where(varies_more, own_freedom, own_freedom + self.freedom)
        variances = np.maximum(own_variances, self.variances)
        own = real.recordings[:, healthy]
        quantile = stdtrit(freedom[healthy], 1 - _BASELINE_FALSE_ALARMS / (len(self.means) - 1))
        expected_reach = quantile * np.sqrt(variances[healthy] * (1 + 1 / count))
        seen_reach = _BASELINE_CLEARANCE * (own.mean(axis=0) - own.min(axis=0))
        wanted = np.max([self.means[healthy], expected_reach, seen_reach], axis=0)
        handicaps = wanted - self.means[healthy]
        margins = self._replace(
            means=self.means - _margins(handicaps),
            variances=variances,
            freedom=freedom,
            within=np.maximum(self.within, real.within / max(real.windows - count, 1)),
            windows=np.maximum(self.windows, real.windows / count),
        )
        return ScoreBaseline(own.mean(axis=0) - wanted, margins)


class ScoreBaseline(NamedTuple):
    """What a classifier has learnt from a real structure's healthy recordings."""

    offsets: Array  # of each class's score
    margins: Margins


def _margins(scores: Array) -> Array:
    """From (..., class) to (..., class, rival)."""
    return np.asarray(scores[..., :, None] - scores[..., None, :])


def _squared_margins(scores: Array) -> Array:
    """(class, rival): their sum over the rows, found without a margin for every row."""
    products = scores.T @ scores
    return np.asarray(np.maximum(_of_pairs(np.diagonal(products)[:, None]) - 2 * products, 0))


def _of_pairs(values: Array) -> Array:
    """The sum of what a class has against a rival, and the rival against it."""
    return np.asarray(values + values.T)


def _log_density(t: Array, freedom: Array) -> Array:
    """Of Student's distribution."""
    constant = gammaln((freedom + 1) / 2) - gammaln(freedom / 2) - np.log(np.pi * freedom) / 2
    return np.asarray(constant - (freedom + 1) / 2 * np.log1p(t**2 / freedom))
