"""The random-phase sum, a(t) = sum over k of sqrt(4 S(t, w_k) dw) cos(w_k t + phi_k).

The root of S is taken as a few bands, each an envelope in time times a shape in frequency, so a band's sum is one
inverse FFT. The envelopes come from the Hilbert spectrum. Intrinsic modes are not orthogonal, so that spectrum
misplaces some energy; it is rescaled to the record's own energy in each band, at each time and at each frequency.
"""

from collections.abc import Sequence

import numpy as np
import scipy.fft

from structsim.arrays import Array
from structsim.excitation.motions.hilbert import Knots, hilbert_spectrum, intrinsic_modes, smoothed

_BANDS = 13  # more follow the spectrum more closely in time, and each costs an FFT for every motion
_LOWEST_BAND = 0.08  # Hz
_HIGHEST_BAND = 16  # Hz
# A coarse record's bands move down, to stay under its Nyquist frequency of 0.5 cycles a sample.
_LOWEST_CYCLES = 0.05
_HIGHEST_CYCLES = 0.3
_BACKGROUND = 1e-3  # of the mean power, added to every band: one that no mode visits then follows the whole record
_PADDING = 1.15  # room for a filter's ringing, which would otherwise wrap around
_SPAN = 0.5  # periods over which energies are compared: their level, without their oscillation
_SHORTEST_SPAN = 0.3  # s
_ROUNDS = 3  # of rescaling by band and by time, since each undoes a little of the other
_SILENCE = 1e-9  # of the largest level: it keeps a ratio finite where nothing moves
_AVERAGING = 0.03  # of a frequency, on each side: enough to fill one record's chance notches


class PhaseSum:
    """Draws sums whose energy lies, in time and in frequency, where a signal's does."""

    def __init__(self, signal: Array, dt: float) -> None:
        self.samples = len(signal)
        self.length = scipy.fft.next_fast_len(int(_PADDING * self.samples), real=True)
        self.frequencies = scipy.fft.rfftfreq(self.length, dt)
        transform = scipy.fft.rfft(signal, self.length)
        density = _locally_averaged(np.abs(transform) ** 2)

        bands = np.geomspace(min(_LOWEST_BAND, _LOWEST_CYCLES / dt), min(_HIGHEST_BAND, _HIGHEST_CYCLES / dt), _BANDS)
        shares = Knots(self.frequencies, bands).spread(np.eye(_BANDS))  # (band, frequency)
        energies = shares @ density / density.sum()
        power = hilbert_spectrum(intrinsic_modes(signal), dt, bands)
        power += _BACKGROUND * power.mean(axis=0) + 1e-20
        used = energies > 0
        bands = bands[used]
        shares = shares[used]
        energies = energies[used]
        power = power[used]

        # Bring each band to the level of the signal's own part in it.
        for band, share, frequency in zip(power, shares, bands, strict=True):
            own = np.abs(scipy.fft.ifft(transform * np.sqrt(share), self.length)[: self.samples]) ** 2
            band *= _level_ratio(own, band, max(_SPAN / frequency, _SHORTEST_SPAN) / dt)
        # Bring their sum to the level of the whole signal.
        mean_period = energies @ (1 / bands)
        for _ in range(_ROUNDS):
            power /= power.mean(axis=1, keepdims=True)
            power *= _level_ratio(signal**2, energies @ power, _SPAN * mean_period / dt)

        self._envelopes = np.sqrt(power / power.mean(axis=1, keepdims=True)).astype(np.float32)
        shapes = shares * np.sqrt(density / density.sum())
        self._shapes = [np.trim_zeros(shape, "b").astype(np.float32) for shape in shapes]

    def transforms(self, generators: Sequence[np.random.Generator]) -> Array:
        """The Fourier transform of one sum from each generator."""
        phases = 2 * np.float32(np.pi) * np.array([rng.random(len(self.frequencies), np.float32) for rng in generators])
        terms = np.empty(phases.shape, np.complex64)
        terms.real = np.cos(phases)
        terms.imag = np.sin(phases)
        total = np.zeros((len(phases), self.samples), np.float32)
        padded = np.zeros_like(terms)
        for shape, envelope in zip(self._shapes, self._envelopes, strict=True):  # each reaches higher than the last
            np.multiply(terms[:, : len(shape)], shape, out=padded[:, : len(shape)])
            band = scipy.fft.irfft(padded, self.length)[:, : self.samples]
            band *= envelope
            total += band
        return scipy.fft.rfft(total, self.length)


def _level_ratio(wanted: Array, present: Array, width: float) -> Array:
    """The factor at each time that brings one power to another, once both are smoothed over `width` samples."""
    above, below = smoothed(np.array([wanted, present]), width)
    return (above + _SILENCE * above.max() + 1e-100) / (below + _SILENCE * below.max())


def _locally_averaged(power: Array) -> Array:
    """The mean over 3% on each side of each frequency, and over at least its two neighbours."""
    bins = np.arange(len(power))
    reach = np.maximum(_AVERAGING * bins, 1).astype(int)
    low = np.maximum(bins - reach, 0)
    high = np.minimum(bins + reach + 1, len(power))
    sums = np.concatenate([[0.0], np.cumsum(power)])
    means = np.maximum(sums[high] - sums[low], 0.0) / (high - low)
    means[0] = 0.0  # a motion has no constant part
    return means
