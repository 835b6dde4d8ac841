"""The anti-alias filter: flat to 0.4 of the recording rate, 80 dB down from 0.5, and without delay."""

import functools

import numpy as np

from structsim.arrays import Array, read_only

_CUTOFF = 0.45  # of the recording rate, in the middle of the transition
_KAISER = 0.1102 * (82 - 8.7)  # Kaiser's shape for 82 dB
_HALF_LENGTH = 26  # recorded samples; his length formula, for a transition a tenth of the rate wide


@functools.lru_cache(maxsize=16)
def antialias_taps(stride: int) -> Array:
    """Taps for a signal of which every `stride`-th sample is recorded."""
    time = np.arange(-_HALF_LENGTH * stride, _HALF_LENGTH * stride + 1) / stride
    taps = np.sinc(2 * _CUTOFF * time) * np.kaiser(len(time), _KAISER)
    return read_only(taps / taps.sum())
