"""Which modes of two sets are the same ones."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from structsim.arrays import Array

_SHAPE_SCATTER = 0.1  # of 1 - MAC, between two estimates of one mode; it weighs shape against frequency


def mac(first: Array, second: Array) -> Array:
    """The modal assurance criterion of each pair of real shapes (channel, mode), on the channels that both have."""
    first_has = np.isfinite(first)
    second_has = np.isfinite(second)
    first = np.nan_to_num(first)
    second = np.nan_to_num(second)
    lengths = ((first**2).T @ second_has) * (first_has.T @ second**2)
    return (first.T @ second) ** 2 / np.where(lengths > 0, lengths, np.inf)


def distances(frequencies: Array, shapes: Array, others: Array, other_shapes: Array, spread: float) -> Array:
    """How unlike each mode is each other mode, where the logarithm of a frequency may move by about `spread`."""
    shifts = np.log(others / frequencies[:, None]) / spread
    return shifts**2 / 2 + (1 - mac(shapes, other_shapes)) / _SHAPE_SCATTER


def pair(costs: Array, most: float = np.inf) -> tuple[Array, Array]:
    """The rows and columns of the cheapest pairing, without pairs that cost `most` or more."""
    rows, columns = linear_sum_assignment(np.minimum(costs, most))
    close = costs[rows, columns] < most
    return rows[close], columns[close]
