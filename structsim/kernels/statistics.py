"""Reductions over time."""

import numba
import numpy as np

from structsim.arrays import Array


@numba.njit(cache=True, nogil=True, fastmath={"contract", "reassoc"})
def row_rms(signals: Array) -> Array:
    """The RMS of each row, summed in double precision."""
    rms = np.empty(len(signals))
    for row in range(len(signals)):
        total = 0.0
        for n in range(signals.shape[1]):
            total += np.float64(signals[row, n]) ** 2
        rms[row] = np.sqrt(total / signals.shape[1])
    return rms
