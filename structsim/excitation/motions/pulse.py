"""Find a record's strongest velocity pulse."""

import numpy as np
import scipy.fft

from structsim.arrays import Array
from structsim.excitation.measures import integral

_PERIODS = np.geomspace(0.3, 15, 48)  # s
_WIDTH = 0.5  # periods: the deviation of the wavelet's Gaussian envelope
_BANDWIDTH = 2.5  # times the pulse's frequency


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
        matches.append((match.max(), match.argmax() * dt, period))
    _, centre, period = max(matches)
    smooth = scipy.fft.ifft(velocity / (1 + (frequency * period / _BANDWIDTH) ** 8))[:samples].real
    distance = np.abs(np.arange(samples) * dt - centre) / period
    return np.gradient(smooth * np.cos(np.pi / 2 * np.clip(distance / 0.75 - 1, 0, 1)) ** 2, dt)
