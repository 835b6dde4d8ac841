"""Digital filters along the last axis."""

import functools

import numpy as np

from structsim.arrays import Array, read_only
from structsim.kernels import kernel
from structsim.kernels.product import ROWS, four_rows
from structsim.kernels.simd import LANES, aligned_zeros, fma, load, splat, store

_BLOCK = ROWS * LANES  # samples that one product gives


class Fir:
    """A symmetric FIR filter, applied as a product with a strip of its Toeplitz matrix."""

    def __init__(self, taps: Array) -> None:
        self.taps = taps
        self._strip = aligned_zeros(len(taps) + LANES - 1, LANES)
        for column in range(LANES):
            self._strip[column : column + len(taps), column] = taps

    def __call__(self, signals: Array) -> Array:
        """Filter (row, time), keeping the samples whose taps all fall inside the signal."""
        count = signals.shape[1] - len(self.taps) + 1
        whole = count - count % _BLOCK
        filtered = np.empty((len(signals), count))
        for signal, out in zip(signals, filtered, strict=True):
            _convolve(np.ascontiguousarray(signal), self._strip, out[:whole])
            if whole < count:
                out[whole:] = np.convolve(signal[whole:], self.taps, "valid")
        return filtered


@kernel
def _convolve(signal: Array, strip: Array, out: Array) -> None:
    """Fill `out`, which is a whole number of blocks."""
    for start in range(0, len(out), _BLOCK):
        a, b, c, d = four_rows(signal, start, LANES, strip, len(strip))
        store(out, start, a)
        store(out, start + LANES, b)
        store(out, start + 2 * LANES, c)
        store(out, start + 3 * LANES, d)


@kernel
def decimate(block: Array, first: int, taps: Array, stride: int, samples: Array) -> None:
    """Add the part that a block (step, row) has in samples (sample, row). Its first step is `first` after sample 0.

    The rows are a multiple of LANES.
    """
    half = len(taps) // 2
    for k in range(len(block)):
        step = first + k
        values = block[k]
        # The samples that lie within half the filter's length of this step.
        earliest = max((step - half - 1) // stride + 1, 0)
        latest = min((step + half) // stride, len(samples) - 1)
        for sample in range(earliest, latest + 1):
            tap = taps[step - sample * stride + half]
            out = samples[sample]
            for start in range(0, len(values), LANES):
                store(out, start, fma(splat(tap), load(values, start), load(out, start)))


@functools.lru_cache(maxsize=16)
def butterworth(cutoff: float, *, high_pass: bool = False) -> Array:
    """The three sections (b0, b1, b2, a1, a2) of a sixth-order Butterworth filter; cutoff in cycles a sample.

    It is the bilinear transform of 1 / (s^2 + 2 zeta s + 1). Importing scipy.signal for it would double the time
    that a command takes to start.
    """
    k = np.tan(np.pi * cutoff)  # the cutoff, warped as the transform needs
    zeta = np.sin(np.pi * np.array([5, 3, 1]) / 12)  # from the angles of the three pairs of poles
    numerator = np.array([1.0, -2.0, 1.0]) if high_pass else k**2 * np.array([1.0, 2.0, 1.0])
    a0 = 1 + 2 * zeta * k + k**2
    a1 = np.full(3, 2 * (k**2 - 1))
    a2 = 1 - 2 * zeta * k + k**2
    sections = np.column_stack([np.tile(numerator, (3, 1)), a1, a2])
    return read_only(sections / a0[:, None])


@kernel
def three_sections(sections: Array, signals: Array) -> None:
    """Run (row, time) through three second-order sections, in place and from rest."""
    for row in range(len(signals)):
        first = second = third = (0.0, 0.0)
        for n in range(signals.shape[1]):
            value, first = _section(sections, 0, signals[row, n], first)
            value, second = _section(sections, 1, value, second)
            signals[row, n], third = _section(sections, 2, value, third)


@kernel
def _section(sections: Array, k: int, x: float, state: tuple[float, float]) -> tuple[float, tuple[float, float]]:
    """One step of the transposed direct form II: the output, and the next state."""
    b0 = sections[k, 0]
    b1 = sections[k, 1]
    b2 = sections[k, 2]
    a1 = sections[k, 3]
    a2 = sections[k, 4]
    y = b0 * x + state[0]
    return y, ((b1 * x + state[1]) - a1 * y, b2 * x - a2 * y)
