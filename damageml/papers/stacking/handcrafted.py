"""Twenty-four features of a signal, twelve in time and twelve in frequency."""

import numpy as np

from structsim.arrays import Array

_BANDS = np.array([0, 1 / 64, 1 / 32, 1 / 16, 1 / 8, 1 / 2])  # cycles a sample


def time_and_frequency(signals: Array) -> Array:
    """From (example, time) to (example, 24)."""
    x = signals - signals.mean(axis=1, keepdims=True, dtype=float)
    rms, peak, mean = np.sqrt((x**2).mean(axis=1)) + 1e-30, np.abs(x).max(axis=1), np.abs(x).mean(axis=1) + 1e-30
    root, z = np.sqrt(np.abs(x)).mean(axis=1) ** 2 + 1e-30, x / rms[:, None]
    crossings = np.diff(np.signbit(x), axis=1).mean(axis=1)
    in_time = [rms, peak, mean, root, np.ptp(x, axis=1), (z**3).mean(axis=1), (z**4).mean(axis=1)]
    in_time += [peak / rms, rms / mean, peak / mean, peak / root, crossings]

    power, f = np.abs(np.fft.rfft(z)) ** 2 + 1e-30, np.fft.rfftfreq(x.shape[1])
    share = power / power.sum(axis=1, keepdims=True)
    centre = share @ f
    variance, third, fourth = ((share * (f - centre[:, None]) ** order).sum(axis=1) for order in (2, 3, 4))
    spread = np.sqrt(variance) + 1e-12
    in_frequency = [centre, np.sqrt(share @ f**2), spread, third / spread**3, fourth / spread**4]
    in_frequency += [f[power.argmax(axis=1)], -(share * np.log(share)).sum(axis=1)]
    bands = share @ (np.digitize(f, _BANDS[1:-1])[:, None] == np.arange(len(_BANDS) - 1))
    return np.column_stack([*in_time, *in_frequency, np.log(bands + 1e-30)])
