"""Delays of a part of a sample."""

import numpy as np

from structsim.arrays import Array
from structsim.kernels import kernel

REACH = 16  # samples on each side. With the window below, a tone at 0.4 of the rate is right to 0.01%
_KAISER = 9.0
_STRETCH = 1024  # samples that are summed at a time, so that they stay in the processor's first cache


def interpolation_taps(offsets: Array, reach: int, shape: float) -> Array:
    """(offset, tap): Kaiser-windowed sincs that read a signal at offsets of up to half a sample."""
    distance = np.arange(-reach, reach + 1) - offsets[:, None]
    taps = np.sinc(distance) * np.i0(shape * np.sqrt(1 - (distance / (reach + 0.5)) ** 2))
    return taps / taps.sum(axis=1, keepdims=True)


def delayed(signals: Array, delays: Array, margin: int) -> Array:
    """Each row of (row, time), later by its own number of samples, and without `margin` samples at each end."""
    whole = np.rint(delays)
    taps = interpolation_taps(whole - delays, REACH, _KAISER).astype(signals.dtype)
    out = np.zeros((len(signals), signals.shape[1] - 2 * margin), signals.dtype)
    _filter_rows(np.ascontiguousarray(signals), margin - REACH - whole.astype(np.int64), taps, out)
    return out


@kernel
def _filter_rows(signals: Array, starts: Array, taps: Array, out: Array) -> None:
    for row in range(len(out)):
        for first in range(0, out.shape[1], _STRETCH):
            sums = out[row, first : first + _STRETCH]
            for tap in range(taps.shape[1]):
                weight = taps[row, tap]
                source = signals[row, starts[row] + first + tap :]
                for sample in range(len(sums)):
                    sums[sample] += weight * source[sample]
