"""What the figures of scores need, in a size that metrics.json can hold however large the test is."""

from typing import Any

import numpy as np

from damageml.tasks.intervals import interval_of_mask
from structsim.arrays import Array

_ROC_POINTS = 100  # of a curve, which is then within about 2 points of the whole one
_MOST_PAIRS = 1000
_CONFIDENCE_BINS = 10


def roc_curve(is_positive: Array, scores: Array) -> dict[str, Any] | None:
    """The false and true positive rates as the threshold falls, and the area under all of them. It needs both kinds."""
    if is_positive.all() or not is_positive.any():
        return None
    _, level = np.unique(-scores, return_inverse=True)
    false, true = (np.append(0, np.bincount(level, own).cumsum() / own.sum()) for own in (~is_positive, is_positive))
    kept = _corners(false, true)
    if len(kept) > _ROC_POINTS:
        travelled = (false + true)[kept]
        kept = np.unique(kept[np.searchsorted(travelled, np.linspace(0, 2, _ROC_POINTS))])
    return {"false": false[kept].tolist(), "true": true[kept].tolist(), "area": float(np.trapezoid(true, false))}


def _corners(x: Array, y: Array) -> Array:
    """The points that do not lie within a level or an upright stretch."""
    within = (x[2:] == x[:-2]) | (y[2:] == y[:-2])
    return np.flatnonzero(np.concatenate([[True], ~within, [True]]))


def confidence_bins(confidence: Array) -> Array:
    return np.asarray(np.minimum(confidence * _CONFIDENCE_BINS, _CONFIDENCE_BINS - 1).astype(int))


def binned_shares(bin_of_window: Array, values: Array, hits: Array, groups: Array, names: tuple[str, str]) -> dict:
    """For each bin that has windows: their mean value and their share of hits, by those names, and its interval."""
    bins = [bin_of_window == number for number in np.unique(bin_of_window)]
    return {
        names[0]: [float(values[rows].mean()) for rows in bins],
        names[1]: [float(hits[rows].mean()) for rows in bins],
        "interval": [interval_of_mask(hits[rows], groups[rows]) for rows in bins],
        "windows": [int(rows.sum()) for rows in bins],
    }


def some_pairs(true: Array, predicted: Array) -> list[list[float]]:
    """Drawn at random, since an even step could meet only one of a window's values."""
    pairs = np.column_stack([true.ravel(), predicted.ravel()])
    kept = np.random.default_rng(0).permutation(len(pairs))[:_MOST_PAIRS]
    return list(pairs[np.sort(kept)].tolist())
