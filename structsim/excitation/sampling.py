"""Given histories, moved onto other time steps."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from structsim.arrays import Array
from structsim.errors import InputError
from structsim.excitation.base import OVERSAMPLING

SAMPLES_LIMIT = 5_000_000  # hours at any usual rate, so more is taken for a slip
_LARGEST_FACTOR = 10_000  # of a change of rate; the filter's length grows with it
_SAME = 1e-6  # the relative difference that a step's printed digits can leave
_COARSER = 1.001  # a grid must be this much coarser than a history before the history is filtered for it
# The low-pass filter. Its cutoff lies in the middle of the band over which it falls.
_CUTOFF = 0.95  # of the lower Nyquist frequency
_TAPS = 100  # for each step of the coarser rate, which makes that band a tenth wide
_KAISER = 8.0  # the window's shape, for 80 dB
_DENSITY = 4  # load samples for each of a history's, where they cannot fall on its own
_MOST_TO_ALIGN = 16  # load samples for each recorded one that are worth taking so that they do


def resampled(values: Array, dt: float, new_dt: float) -> Array:
    """Flat to 0.9 of the lower Nyquist frequency, and 80 dB down from that frequency on."""
    from scipy import signal

    ratio = Fraction(dt / new_dt).limit_denominator(_LARGEST_FACTOR)
    up, down = ratio.as_integer_ratio()
    simple = math.isclose(ratio, dt / new_dt, rel_tol=_SAME) and up <= _LARGEST_FACTOR
    if not simple or len(values) * ratio > SAMPLES_LIMIT:
        raise InputError(
            f"a step of {new_dt:g} s is too far from {dt:g} s, or in no simple ratio to it; choose another"
        )
    if up == down:
        return values
    factor = max(up, down)
    taps = signal.firwin(_TAPS * factor + 1, _CUTOFF / factor, window=("kaiser", _KAISER))
    return np.asarray(signal.resample_poly(values, up, down, window=taps))


def oversampling(steps: Sequence[float], rate: float) -> int:
    """Load samples for each recorded one. They fall on the histories' own where they can, or are 4 times as dense."""
    spans = np.array(steps) * rate  # each history's step, in recorded samples
    dense = max(OVERSAMPLING, math.ceil(_DENSITY / spans.min()))
    for count in range(OVERSAMPLING, min(max(dense, _MOST_TO_ALIGN + 1), _LARGEST_FACTOR)):
        if np.allclose(count * spans, np.round(count * spans), rtol=_SAME, atol=0):
            return count
    return dense


def sampled(values: Array, dt: float, times: Array, grid_dt: float) -> Array:
    """Linear between the samples, and zero outside them. A coarser grid first loses what it could not hold."""
    if grid_dt > _COARSER * dt:
        values = resampled(values, dt, grid_dt)
        dt = grid_dt
    # It rises from zero over one step of the grid, and falls to zero over one of its own.
    own_times = np.append(-grid_dt, np.arange(len(values) + 1) * dt)
    return np.interp(times, own_times, np.pad(values, 1))
