"""Reductions over time."""

import numpy as np

from structsim.arrays import Array
from structsim.kernels import reduction


def row_rms(signals: Array) -> Array:
    """The RMS of each row, summed in double precision."""
    sums = np.empty(len(signals))
    _sums_of_squares(signals, sums)
    return np.sqrt(sums / signals.shape[1])


@reduction
def _sums_of_squares(signals: Array, sums: Array) -> None:
    for row in range(len(signals)):
        total = 0.0
        for n in range(signals.shape[1]):
            total += np.float64(signals[row, n]) ** 2
        sums[row] = total
