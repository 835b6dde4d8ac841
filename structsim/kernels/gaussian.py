"""Gaussian samples, several times faster than NumPy's. Sensor noise would otherwise cost more than the solver.

The bits come from the caller's NumPy generator. The Box-Muller transform is written in single precision with
series in place of log, sin and cos, so that it vectorises. Samples are right to 1e-6 and reach 6.7 deviations.
"""

import numpy as np

from structsim.arrays import Array
from structsim.kernels import kernel

# Samples drawn at a time, of one long row and of several short ones. Their random bits then stay in the CPU's cache.
_BLOCK = 1 << 16
_BLOCK_OF_ROWS = 4 * _BLOCK
_MANTISSA_BITS = 23  # of a float32
_ROOT_HALF_BITS = 0x3F3504F3  # sqrt(1/2) as a float32
_f = np.float32  # every constant goes through it, since one double would widen the whole expression


def add_gaussian(rng: np.random.Generator, signals: Array, deviations: Array) -> None:
    """Add independent noise to each row of a C-contiguous (row, time) array."""
    rows, samples = signals.shape
    if samples <= _BLOCK:
        step = _BLOCK_OF_ROWS // max(samples, 1)
        for first in range(0, rows, step):
            part = signals[first : first + step]
            bits = rng.bit_generator.random_raw((len(part), (samples + 1) // 2))
            _box_muller(bits, deviations[first : first + step], part)
    else:
        for row in range(rows):
            for first in range(0, samples, _BLOCK):
                add_gaussian(rng, signals[row, None, first : first + _BLOCK], deviations[row, None])


@kernel
def _box_muller(bits: Array, deviations: Array, signals: Array) -> None:
    """Add two samples to the signals for each word of random bits."""
    pairs, odd = divmod(signals.shape[1], 2)
    for row in range(len(signals)):
        deviation = _f(deviations[row])
        words = bits[row]
        signal = signals[row]
        for k in range(pairs):
            first, second = _pair(words[k])
            signal[2 * k] += deviation * first
            signal[2 * k + 1] += deviation * second
        if odd:
            signal[2 * pairs] += deviation * _pair(words[pairs])[0]


@kernel
def _pair(word: np.uint64) -> tuple[np.float32, np.float32]:
    """radius (cos, sin) of an angle. The word's upper half gives the radius, and its lower half the angle."""
    uniform = (_f(np.uint32(word >> np.uint64(32))) + _f(0.5)) * _f(2.0**-32)
    radius = np.sqrt(_f(-2.0) * _log(uniform))
    half = _f(np.int32(np.uint32(word))) * _f(np.pi * 2.0**-32)  # half the angle, within +-pi/2
    sin, cos = _sin_and_cos(half)
    return radius * (cos - sin) * (cos + sin), radius * _f(2) * sin * cos


@kernel
def _sin_and_cos(angle: np.float32) -> tuple[np.float32, np.float32]:
    """Six terms of each Taylor series, by Horner's rule."""
    x = angle * angle
    sin_tail = _f(-1 / 5040) + x * (_f(1 / 362880) - x * _f(1 / 39916800))
    sin = angle * (_f(1) + x * (_f(-1 / 6) + x * (_f(1 / 120) + x * sin_tail)))
    cos_tail = _f(-1 / 720) + x * (_f(1 / 40320) - x * _f(1 / 3628800))
    cos = _f(1) + x * (_f(-1 / 2) + x * (_f(1 / 24) + x * cos_tail))
    return sin, cos


@kernel
def _log(value: np.float32) -> np.float32:
    """value = m 2^e with m within a factor sqrt(2) of 1, and log m = 2 atanh((m - 1) / (m + 1))."""
    bits = _f(value).view(np.int32)
    exponent = np.int32(np.int32(bits - np.int32(_ROOT_HALF_BITS)) >> np.int32(_MANTISSA_BITS))
    m = np.int32(bits - np.int32(exponent << np.int32(_MANTISSA_BITS))).view(np.float32)
    s = (m - _f(1)) / (m + _f(1))
    x = s * s
    log_m = s * (_f(2) + x * (_f(2 / 3) + x * (_f(2 / 5) + x * _f(2 / 7))))
    return _f(exponent) * _f(np.log(2.0)) + log_m
