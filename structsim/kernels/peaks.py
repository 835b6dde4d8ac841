"""The peaks of band-limited signals, which mostly fall between their samples."""

import numpy as np

from structsim.arrays import Array
from structsim.kernels import kernel
from structsim.kernels.delay import interpolation_taps
from structsim.kernels.simd import LANES, aligned_zeros, fma, lanes_above, larger_size, largest, load, size, splat

_REACH = 12  # samples on each side of a peak. With the window below, a tone at 0.4 of the rate is right to 0.1%
_KAISER = 7.0
# Of the largest sample. A tone at a quarter of the rate always has a sample this near to its peak, and a faster one has
# so many cycles that some do.
_NEAR_PEAK = 0.7


def _interpolation() -> Array:
    """(tap, offset): windowed sincs for 16 offsets, from half a sample before the middle tap to half a sample after."""
    offsets = (np.arange(LANES) - LANES // 2) / LANES
    taps = aligned_zeros(2 * _REACH + 1, LANES)
    taps[:] = interpolation_taps(offsets, _REACH, _KAISER).T
    return taps


_TAPS = _interpolation()


def true_peaks(signals: Array) -> Array:
    """The largest size in each row of (row, time), on or between its samples."""
    peaks = np.empty(len(signals))
    _true_peaks(np.ascontiguousarray(signals), _TAPS, peaks)
    return peaks


@kernel
def _true_peaks(signals: Array, taps: Array, peaks: Array) -> None:
    for row in range(len(signals)):
        signal = signals[row]
        peak = _largest_sample(signal)
        threshold = _NEAR_PEAK * peak
        end = len(signal) - _REACH
        for start in range(_REACH, end, LANES):
            if start + LANES <= end and not lanes_above(size(load(signal, start)), splat(threshold)):
                continue
            for sample in range(start, min(start + LANES, end)):
                if abs(signal[sample]) > threshold:
                    peak = max(peak, _peak_around(signal, sample, taps))
        peaks[row] = peak


@kernel
def _largest_sample(signal: Array) -> float:
    whole = len(signal) - len(signal) % LANES
    lanes = splat(0.0)
    for start in range(0, whole, LANES):
        lanes = larger_size(lanes, load(signal, start))
    peak = largest(lanes)
    for sample in range(whole, len(signal)):
        peak = max(peak, abs(signal[sample]))
    return float(peak)


@kernel
def _peak_around(signal: Array, sample: int, taps: Array) -> float:
    values = splat(0.0)
    for tap in range(len(taps)):
        values = fma(splat(np.float64(signal[sample - _REACH + tap])), load(taps, tap * LANES), values)
    return float(largest(size(values)))
