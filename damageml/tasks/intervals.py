"""Shares of windows, with intervals that allow for the windows of one group being alike."""

from typing import Any

import numpy as np
from scipy.special import betaincinv, stdtrit

from structsim.arrays import Array

_LOWER = 0.025  # the ends of a 95% interval
_UPPER = 0.975


def interval(hits: Array, trials: Array, groups: Array) -> list[float]:
    """A 95% interval for a proportion whose trials come in correlated groups (Korn and Graubard, 1998).

    It is Clopper and Pearson's, for as many independent trials as would give the spread seen between groups.
    """
    _, group = np.unique(groups, return_inverse=True)
    group_hits = np.bincount(group, hits)
    group_trials = np.bincount(group, trials)
    count = len(group_hits)
    if count < 2:
        return [0.0, 1.0]
    total = group_trials.sum()
    share = group_hits.sum() / total
    variance = count / (count - 1) * ((group_hits - share * group_trials) ** 2).sum() / total**2
    effective_size = min(share * (1 - share) / variance, total) if variance else total
    effective_size *= (stdtrit(total - 1, _UPPER) / stdtrit(count - 1, _UPPER)) ** 2
    successes = effective_size * share
    failures = effective_size * (1 - share)
    low = float(betaincinv(successes, failures + 1, _LOWER)) if successes else 0.0
    high = float(betaincinv(successes + 1, failures, _UPPER)) if failures else 1.0
    return [low, high]


def interval_of_mask(hits: Array, groups: Array) -> list[float]:
    """As `interval`, where each item is one trial."""
    return interval(hits, np.ones(len(hits)), groups)


def share_of(hits: Array, groups: Array) -> dict[str, Any]:
    """The share of some windows that are hits, as it is stored."""
    if not len(hits):
        return {"share": None, "interval": None, "windows": 0}
    return {"share": float(hits.mean()), "interval": interval_of_mask(hits, groups), "windows": len(hits)}


def mean_or_none(values: Array) -> float | None:
    return float(values.mean()) if values.size else None


def by_group(sums: Array, counts: Array, groups: Array) -> dict[str, list[float]]:
    """What a mean over windows is made of, as it is stored: each group's sum, and its count of windows."""
    names, group = np.unique(groups, return_inverse=True)
    return {
        "group": names.tolist(),
        "sum": np.bincount(group, sums).tolist(),
        "windows": np.bincount(group, counts).astype(int).tolist(),
    }


def interval_of_mean(values: Array, groups: Array) -> list[float] | None:
    """A 95% interval for the mean of values that are never negative, from the spread between their groups."""
    _, group = np.unique(groups, return_inverse=True)
    count = group.max() + 1
    if count < 2:
        return None
    mean = values.mean()
    variance = count / (count - 1) * (np.bincount(group, values - mean) ** 2).sum() / len(values) ** 2
    margin = stdtrit(count - 1, _UPPER) * np.sqrt(variance)
    return [float(max(mean - margin, 0)), float(mean + margin)]
