"""Find a record's strongest velocity pulse."""

from typing import NamedTuple

import numpy as np
import scipy.fft

from structsim.arrays import Array
from structsim.excitation.measures import integral

_PERIODS = np.geomspace(0.3, 15, 48)  # s: the pulses that are tried, 9% apart
_WIDTH = 0.5  # periods: the deviation of the wavelet's Gaussian envelope
_BANDWIDTH = 2.5  # times the pulse's frequency: the corner of the low-pass that parts it from the rest
_HELD = 0.75  # periods on each side of its centre that the pulse keeps whole; it fades out over as many again


class _WaveletMatch(NamedTuple):
    """Where a wavelet fits the velocity best. Matches compare by their strength."""

    strength: float
    centre: float  # s
    period: float  # s


def velocity_pulse(acceleration: Array, dt: float) -> Array:
    """The acceleration of the pulse alone.

    The Gabor wavelet that takes the most energy out of the velocity gives the pulse's time and period. The pulse is
    the record's own velocity around that time, without its higher frequencies.
    """
    samples = len(acceleration)
    padded = scipy.fft.next_fast_len(2 * samples)
    frequency = scipy.fft.fftfreq(padded, dt)
    velocity = scipy.fft.fft(integral(acceleration, dt), padded)
    matches = []
    for period in _PERIODS:
        wavelet = np.exp(-2 * (np.pi * _WIDTH * (frequency * period - 1)) ** 2) * np.sqrt(period)
        match = np.abs(scipy.fft.ifft(velocity * wavelet)[:samples])
        matches.append(_WaveletMatch(match.max(), match.argmax() * dt, period))
    _, centre, period = max(matches)
    smooth = scipy.fft.ifft(velocity / (1 + (frequency * period / _BANDWIDTH) ** 8))[:samples].real
    distance = np.abs(np.arange(samples) * dt - centre) / period
    window = np.cos(np.pi / 2 * np.clip(distance / _HELD - 1, 0, 1)) ** 2
    return np.gradient(smooth * window, dt)
