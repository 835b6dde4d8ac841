"""The peak displacements of many oscillators under one load, 16 oscillators side by side.

Only the displacement is wanted, so each recurrence is put in the observable canonical form, which takes half the work:

    w[n + 1] = trace w[n] + s[n] + first u[n]
    s[n + 1] = -determinant w[n] + second u[n]
    q[n]     = w[n] + through u[n]
"""

import math

import numpy as np

from structsim.arrays import Array
from structsim.kernels import kernel
from structsim.kernels.oscillators import Oscillators
from structsim.kernels.simd import LANES, aligned_zeros, flush_tiny, fma, larger_size, load, splat, store

# The rows of a block's table. The last is s at rest under a unit load, when w is minus `through`.
_TRACE, _MINUS_DETERMINANT, _FIRST, _SECOND, _THROUGH, _AT_REST = range(6)
_FLUSH_STEPS = 4 * LANES  # between flushes of tiny states, which would slow the search if done every step


class PeakFinder:
    """It holds no state, so threads can share it."""

    def __init__(self, oscillators: Oscillators) -> None:
        self._count = len(oscillators.gain)
        self._table = aligned_zeros(math.ceil(self._count / LANES), _AT_REST + 1, LANES)
        _fill_table(oscillators.stiffness, oscillators.transition, oscillators.gain, oscillators.lead, self._table)

    def __call__(self, loads: Array) -> Array:
        """From (record, time) to (record, oscillator): the stiffness times the largest displacement, from rest."""
        peaks = np.empty((len(loads), len(self._table) * LANES))
        _peaks(self._table, np.require(loads, float, ("C", "W")), peaks)
        return peaks[:, : self._count]


@kernel
def _fill_table(stiffness: Array, transition: Array, gain: Array, lead: Array, table: Array) -> None:
    for m in range(len(stiffness)):
        own = table[m // LANES, :, m % LANES]
        a11, a12 = transition[m, 0]
        a21, a22 = transition[m, 1]
        own[_TRACE] = a11 + a22
        own[_MINUS_DETERMINANT] = a12 * a21 - a11 * a22
        own[_FIRST] = stiffness[m] * gain[m, 0]
        own[_SECOND] = stiffness[m] * (a12 * gain[m, 1] - a22 * gain[m, 0])
        own[_THROUGH] = stiffness[m] * lead[m, 0]
        own[_AT_REST] = stiffness[m] * (a22 * lead[m, 0] - a12 * lead[m, 1])


@kernel
def _peaks(table: Array, loads: Array, peaks: Array) -> None:
    for record in range(len(loads)):
        samples = loads[record]
        for block in range(len(table)):
            own = table[block]
            w = splat(-samples[0]) * load(own, _THROUGH * LANES)
            s = splat(samples[0]) * load(own, _AT_REST * LANES)
            peak = splat(0.0)
            for first in range(0, len(samples), _FLUSH_STEPS):
                for sample in samples[first : first + _FLUSH_STEPS]:
                    u = splat(sample)
                    peak = larger_size(peak, fma(load(own, _THROUGH * LANES), u, w))
                    driven = fma(load(own, _FIRST * LANES), u, s)
                    s = fma(load(own, _MINUS_DETERMINANT * LANES), w, load(own, _SECOND * LANES) * u)
                    w = fma(load(own, _TRACE * LANES), w, driven)
                w = flush_tiny(w)
                s = flush_tiny(s)
            store(peaks[record], block * LANES, peak)
