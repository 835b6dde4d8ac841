"""Intervals for scores that were repeated over seeds, and for the difference of two detectors on the same runs."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

from structsim.arrays import Array

ByGroup = dict[str, list[float]]  # as in metrics.json
_UPPER = 0.975  # the end of a 95% interval


def paired_difference(own: Sequence[ByGroup], other: Sequence[ByGroup], *, of_shares: bool) -> dict[str, object]:
    """One detector's mean score less another's, with a 95% interval. Each has a result for each seed.

    Its variance has two parts: that between the test groups, each counted once however many seeds tested it, and that
    between the seeds. Their degrees of freedom are combined by Satterthwaite's rule.
    """
    by_seed = np.array([_mean(ours) - _mean(theirs) for ours, theirs in zip(own, other, strict=True)])
    influence: dict[float, float] = defaultdict(float)
    for sign, results in ((1, own), (-1, other)):
        for result in results:
            for group, pull in zip(result["group"], _pulls(result), strict=True):
                influence[group] += sign * pull / len(by_seed)
    difference = float(by_seed.mean())
    groups = len(influence)
    if groups < 2:
        return {"value": difference, "interval": None}
    between_groups = groups / (groups - 1) * float(np.square(list(influence.values())).sum())
    if of_shares:
        # One more window won by each (Bonett and Price, 2012), so that two perfect scores do not prove them equal.
        between_groups += 2 / (min(sum(own[0]["windows"]), sum(other[0]["windows"])) + 2) ** 2
    margin = _margin([(between_groups, groups - 1), *_between_seeds(by_seed)])
    ends = np.array([difference - margin, difference + margin])
    return {"value": difference, "interval": (ends.clip(-1, 1) if of_shares else ends).tolist()}


def interval_over_seeds(scores: Sequence[float], intervals: Sequence[list[float]], *, of_shares: bool) -> list[float]:
    """For the mean score: a single seed's usual interval, widened by the spread between the seeds."""
    if len(scores) == 1:
        return intervals[0]
    mean = np.mean(scores)
    reach = np.hypot(np.mean(intervals, axis=0) - mean, _margin(_between_seeds(np.array(scores))))
    return list((mean + reach * [-1, 1]).clip(0, 1 if of_shares else None).tolist())


def _mean(result: ByGroup) -> float:
    return sum(result["sum"]) / sum(result["windows"])


def _pulls(result: ByGroup) -> Array:
    """How far each group moves the mean."""
    return np.asarray((np.array(result["sum"]) - _mean(result) * np.array(result["windows"])) / sum(result["windows"]))


def _between_seeds(values: Array) -> list[tuple[float, int]]:
    return [(float(values.var(ddof=1)) / len(values), len(values) - 1)] if len(values) > 1 else []


def _margin(parts: Sequence[tuple[float, int]]) -> float:
    """Half the interval, from variances and their degrees of freedom."""
    variance = sum(part for part, _ in parts)
    if not variance:
        return 0.0
    freedom = 1 / sum((part / variance) ** 2 / count for part, count in parts)
    return float(stdtrit(freedom, _UPPER) * np.sqrt(variance))
