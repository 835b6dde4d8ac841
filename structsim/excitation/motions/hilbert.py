"""A record's Hilbert spectrum: where its energy lies in time and frequency."""

import numpy as np
import scipy.fft

from structsim.arrays import Array

_SIFTINGS = 6  # a fixed number, so that no threshold depends on the record's level
_SPARE_MODES = 2  # each mode has about half the last one's frequency, so log2 of the samples is nearly enough
_SMOOTHING = 0.25  # of a band's period: longer is steadier, and shorter follows a pulse
_SHORTEST_SMOOTHING = 0.15  # s
_WIDEST = 0.25  # of the record: a wider window would spread most of the power past its ends
_WINDOW_REACH = 6  # deviations of padding, so that nothing wraps around


def intrinsic_modes(signal: Array) -> Array:
    """(mode, time), without the residue. Cubic envelopes would overshoot, and give modes stronger than the signal."""
    from PyEMD import EMD

    decomposition = EMD(spline_kind="pchip", FIXE=_SIFTINGS)
    with np.errstate(all="ignore"):
        decomposition.emd(signal / signal.std(), max_imf=int(np.log2(len(signal))) + _SPARE_MODES)
    modes, _ = decomposition.get_imfs_and_residue()
    return modes * signal.std()


class Knots:
    """Linear interpolation, in log frequency, between a few rising frequencies and many others."""

    def __init__(self, frequencies: Array, knots: Array) -> None:
        position = np.interp(np.log(np.maximum(frequencies, knots[0])), np.log(knots), np.arange(len(knots)))
        self.lower = np.minimum(position.astype(int), len(knots) - 2)  # the knot under each frequency
        self.share = (position - self.lower).astype(np.float32)  # of the knot above
        self._count = len(knots)

    def spread(self, values: Array) -> Array:
        """From values at the knots, along the last axis, to values at the frequencies."""
        return values.take(self.lower, axis=-1) + np.diff(values).take(self.lower, axis=-1) * self.share

    def gather(self, values: Array) -> Array:
        """Each frequency's value, shared out between its two knots."""
        above = values * self.share
        return np.bincount(self.lower, values - above, self._count) + np.bincount(self.lower + 1, above, self._count)


def hilbert_spectrum(modes: Array, dt: float, bands: Array) -> Array:
    """The power in each band at each sample, (band, time), smoothed over a quarter of the band's period.

    A mode of amplitude a gives a^2 / 2 to the two bands around its frequency. Its phase runs backwards at times,
    near a zero of the amplitude; there, the size of the frequency is taken.
    """
    samples = modes.shape[1]
    padded = scipy.fft.next_fast_len(2 * samples, real=True)
    power = np.zeros((len(bands), samples))
    for mode in modes:
        hilbert_transform = scipy.fft.irfft(-1j * scipy.fft.rfft(mode, padded), padded)[:samples]
        analytic = mode + 1j * hilbert_transform
        turns = np.abs(np.angle(analytic[1:] * analytic[:-1].conj()))
        frequency = np.append(turns, turns[-1]) / (2 * np.pi * dt)
        knots = Knots(frequency, bands)
        own = np.abs(analytic) ** 2 / 2
        power[knots.lower, np.arange(samples)] += own * (1 - knots.share)
        power[knots.lower + 1, np.arange(samples)] += own * knots.share
    widths = np.maximum(_SMOOTHING / bands, _SHORTEST_SMOOTHING)
    return np.array([smoothed(band, width / dt) for band, width in zip(power, widths, strict=True)])


def smoothed(power: Array, width: float) -> Array:
    """Under a Gaussian window whose deviation is `width` samples."""
    samples = power.shape[-1]
    width = min(width, _WIDEST * samples)
    padded = scipy.fft.next_fast_len(samples + int(_WINDOW_REACH * width), real=True)
    window = np.exp(-2 * (np.pi * scipy.fft.rfftfreq(padded) * width) ** 2)
    convolved = scipy.fft.irfft(scipy.fft.rfft(power, padded) * window, padded)[..., :samples]
    return np.maximum(convolved, 0.0)
