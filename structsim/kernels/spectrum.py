"""The peak displacements of many oscillators under one load, 16 oscillators side by side.

Only the displacement is wanted, so each recurrence is put in the observable canonical form, which takes half the work:

    w[n + 1] = trace w[n] - determinant w[n - 1] + first u[n] + second u[n - 1]
    q[n]     = through (w[n] + u[n])

With `through` taken out of the recurrence, its constants and states nearly fit AVX2's registers. The newest w is added
last, so that a step waits for one operation of the step before.
"""

import math

import numpy as np

from structsim.arrays import Array
from structsim.kernels import kernel
from structsim.kernels.oscillators import Oscillators
from structsim.kernels.simd import (
    LANES,
    STRIP,
    Vector,
    aligned_zeros,
    flush_tiny,
    fma,
    larger_size,
    load_strip,
    splat_strip,
    store,
)

# The rows of a block's table.
# The last is what the two terms in n - 1 add up to at rest under a unit load, when w is -1.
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
        through = lead[m, 0]  # the displacement after one step of a rising load, which is never zero
        own[_FIRST] = gain[m, 0] / through
        own[_SECOND] = (a12 * gain[m, 1] - a22 * gain[m, 0]) / through
        own[_THROUGH] = stiffness[m] * through
        own[_AT_REST] = (a22 * lead[m, 0] - a12 * lead[m, 1]) / through


@kernel
def _peaks(table: Array, loads: Array, peaks: Array) -> None:
    for record in range(len(loads)):
        for block in range(len(table)):
            for lane in range(0, LANES, STRIP):
                store(peaks[record], block * LANES + lane, _strip_peaks(table[block], lane, loads[record]))


@kernel
def _strip_peaks(block: Array, lane: int, samples: Array) -> Vector:
    """From this lane on. The states and constants of more than a strip would not stay in the registers."""
    trace = load_strip(block, _TRACE * LANES + lane)
    minus_determinant = load_strip(block, _MINUS_DETERMINANT * LANES + lane)
    first = load_strip(block, _FIRST * LANES + lane)
    second = load_strip(block, _SECOND * LANES + lane)
    w = splat_strip(-samples[0])
    earlier_w = splat_strip(0.0)
    earlier_load = splat_strip(samples[0]) * load_strip(block, _AT_REST * LANES + lane)  # second u[n - 1]
    peak = splat_strip(0.0)
    for start in range(0, len(samples), _FLUSH_STEPS):
        for sample in samples[start : start + _FLUSH_STEPS]:
            u = splat_strip(sample)
            peak = larger_size(peak, w + u)
            driven = fma(minus_determinant, earlier_w, fma(first, u, earlier_load))
            earlier_load = second * u
            earlier_w = w
            w = fma(trace, w, driven)
        w = flush_tiny(w)
        earlier_w = flush_tiny(earlier_w)
    return peak * load_strip(block, _THROUGH * LANES + lane)
