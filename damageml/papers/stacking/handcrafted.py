"""Twenty-four features of a signal, twelve in time and twelve in frequency."""

import numpy as np

from structsim.arrays import Array

_BAND_EDGES = np.array([1 / 64, 1 / 32, 1 / 16, 1 / 8])  # cycles a sample, between five bands
_TINY = 1e-30  # so that a constant signal gives finite features


def time_and_frequency(signals: Array) -> Array:
    """From (example, time) to (example, 24)."""
    centred = signals - signals.mean(axis=1, keepdims=True, dtype=float)
    rms = np.sqrt((centred**2).mean(axis=1)) + _TINY
    unit = centred / rms[:, None]
    return np.column_stack([*_in_time(centred, unit, rms), *_in_frequency(unit)])


def _in_time(centred: Array, unit: Array, rms: Array) -> list[Array]:
    size = np.abs(centred)
    peak = size.max(axis=1)
    mean_size = size.mean(axis=1) + _TINY
    root_amplitude = np.sqrt(size).mean(axis=1) ** 2 + _TINY
    return [
        rms,
        peak,
        mean_size,
        root_amplitude,
        np.ptp(centred, axis=1),
        (unit**3).mean(axis=1),  # skewness
        (unit**4).mean(axis=1),  # kurtosis
        peak / rms,  # crest factor
        rms / mean_size,  # shape factor
        peak / mean_size,  # impulse factor
        peak / root_amplitude,  # clearance factor
        np.diff(np.signbit(centred), axis=1).mean(axis=1),  # zero crossings a sample
    ]


def _in_frequency(unit: Array) -> list[Array]:
    power = np.abs(np.fft.rfft(unit)) ** 2 + _TINY
    frequency = np.fft.rfftfreq(unit.shape[1])
    share = power / power.sum(axis=1, keepdims=True)
    centre = share @ frequency

    def moment(order: int) -> Array:
        return np.asarray((share * (frequency - centre[:, None]) ** order).sum(axis=1))

    spread = np.sqrt(moment(2)) + 1e-12
    is_in_band = np.digitize(frequency, _BAND_EDGES)[:, None] == np.arange(len(_BAND_EDGES) + 1)
    return [
        centre,
        np.sqrt(share @ frequency**2),
        spread,
        moment(3) / spread**3,  # skewness
        moment(4) / spread**4,  # kurtosis
        frequency[power.argmax(axis=1)],
        -(share * np.log(share)).sum(axis=1),  # entropy
        *np.log(share @ is_in_band + _TINY).T,
    ]
