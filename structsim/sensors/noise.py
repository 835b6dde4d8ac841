"""Sensor noise."""

import numpy as np

from structsim.arrays import Array
from structsim.kernels.gaussian import add_gaussian
from structsim.kernels.statistics import row_rms


def add_noise(signals: Array, rng: np.random.Generator, *, share: float = 0.0, snr: float | None = None) -> None:
    """Add independent Gaussian noise to (channel, time), in place.

    share: its RMS on every channel, as a share of the largest channel's RMS.
    snr: instead, each channel's own signal-to-noise ratio in dB.
    """
    if snr is not None:
        add_gaussian(rng, signals, row_rms(signals) * 10 ** (-snr / 20))
    elif share:
        add_gaussian(rng, signals, np.full(len(signals), share * row_rms(signals).max()))
