"""Given histories, moved onto other time steps."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from structsim.arrays import Array
from structsim.errors import InputError
from structsim.excitation.base import OVERSAMPLING

SAMPLES_LIMIT = 5_000_000
_LARGEST_FACTOR = 10_000


def resampled(values: Array, dt: float, new_dt: float) -> Array:
    """Flat to 0.9 of the lower Nyquist frequency, and 80 dB down from that frequency on."""
    from scipy import signal

    ratio = Fraction(dt / new_dt).limit_denominator(_LARGEST_FACTOR)
    up, down = ratio.as_integer_ratio()
    if (
        not math.isclose(ratio, dt / new_dt, rel_tol=1e-6)
        or up > _LARGEST_FACTOR
        or len(values) * ratio > SAMPLES_LIMIT
    ):
        raise InputError(
            f"a step of {new_dt:g} s is too far from {dt:g} s, or in no simple ratio to it; choose another"
        )
    if up == down:
        return values
    taps = signal.firwin(100 * max(up, down) + 1, 0.95 / max(up, down), window=("kaiser", 8.0))
    return np.asarray(signal.resample_poly(values, up, down, window=taps))


def oversampling(steps: Sequence[float], rate: float) -> int:
    """Load samples for each recorded one. They fall on the histories' own where they can, or are 4 times as dense."""
    spans = np.array(steps) * rate
    dense = max(OVERSAMPLING, math.ceil(4 / spans.min()))
    counts = range(OVERSAMPLING, min(max(dense, 17), _LARGEST_FACTOR))
    return next((k for k in counts if np.allclose(k * spans, np.round(k * spans), rtol=1e-6, atol=0)), dense)


def sampled(values: Array, dt: float, times: Array, grid_dt: float) -> Array:
    """Linear between the samples, and zero outside them. A coarser grid first loses what it could not hold."""
    if grid_dt > 1.001 * dt:
        values, dt = resampled(values, dt, grid_dt), grid_dt
    return np.interp(times, np.append(-grid_dt, np.arange(len(values) + 1) * dt), np.pad(values, 1))
