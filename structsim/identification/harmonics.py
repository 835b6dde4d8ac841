"""Steady sinusoids, from machines or the mains: finding them, and taking them out of a recording."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d

from structsim.arrays import Array
from structsim.identification.spectra import ROUNDING, Fourier, adjoint, power

_BINS_A_CHANNEL = 6  # in a stretch whose spectral matrix is the local level; fewer would make its inverse noisy
_SHORTEST_STRETCH = 32  # bins
_LOADING = 1e-3  # of that matrix's diagonal, added so that it can always be inverted
_SUSPECT = 20.0  # whitened power above twice the mean, which noise all but never reaches
_MOST_SUSPECTS = 100  # the strongest are examined; this bounds the time spent on a comb of lines
_REACH = 8  # bins either side of a line, to which its sinusoid is fitted
_CORE = 1.5  # bins either side, which the fit empties and which are then left out
_LINE = 30.0  # times the power that is left around it; a resolved mode stays below this
_LEAST_DAMPING = 0.003  # of a mode. Where even that gives a peak narrower than a bin, a line must stand out further
_ZOOMS = 4  # each narrows the search for a line's frequency tenfold


class _SpectralLine(NamedTuple):
    position: float  # bins
    amplitudes: Array  # (signal,)


def remove_harmonics(fourier: Fourier) -> tuple[Fourier, list[float]]:
    """The transform without its sinusoids and their leakage, and their frequencies in Hz.

    A sinusoid differs from a mode in that fitting one leaves nothing of the peak.
    """
    channels = len(fourier.rows)
    signals = np.hstack([fourier.outputs, fourier.inputs])
    kept = fourier.kept.copy()
    every_bin = np.arange(len(signals))
    found = []
    for suspect in _suspects(fourier):
        line = _line_near(suspect, signals, kept, fourier) if kept[suspect] else None
        if line is None:
            continue
        patterns = _sinusoid(np.array([line.position, -line.position]), every_bin[:, None], fourier.samples)
        signals -= patterns @ np.stack([line.amplitudes, line.amplitudes.conj()])
        kept[np.abs(every_bin - line.position) <= _CORE] = False
        found.append(line.position * fourier.resolution)
    return replace(fourier, outputs=signals[:, :channels], inputs=signals[:, channels:], kept=kept), sorted(found)


def _stretch(channels: int) -> int:
    return max(_BINS_A_CHANNEL * channels, _SHORTEST_STRETCH)


def _whitener(signals: Array) -> Array:
    """What to multiply signals (..., bin, channel) by, on the right, to give them unit spectral matrices."""
    matrices = adjoint(signals) @ signals / signals.shape[-2]
    channels = np.arange(signals.shape[-1])
    matrices[..., channels, channels] = matrices[..., channels, channels] * (1 + _LOADING) + ROUNDING
    return adjoint(np.linalg.inv(np.linalg.cholesky(matrices)))


def _suspects(fourier: Fourier) -> Array:
    """The bins that tower over their surroundings, in any combination of the channels, tallest first."""
    bins = np.flatnonzero(fourier.kept)
    channels = len(fourier.rows)
    size = min(_stretch(channels), len(bins))
    starts = np.minimum(np.arange(0, len(bins), size), len(bins) - size)
    stretches = bins[starts[:, None] + np.arange(size)]
    signals = fourier.outputs[stretches]
    # A line would raise its own stretch's level, so the level is taken without the bins around the strongest.
    leverage = power(signals @ _whitener(signals)).sum(axis=2)
    ordinary = np.abs(np.arange(size) - leverage.argmax(axis=1)[:, None]) > _CORE
    heights = np.zeros(len(fourier.kept))
    heights[stretches] = power(signals @ _whitener(signals * ordinary[:, :, None])).sum(axis=2)
    tall = np.flatnonzero((heights > 2 * channels + _SUSPECT) & (heights == maximum_filter1d(heights, 3)))
    return tall[np.argsort(-heights[tall])][:_MOST_SUSPECTS]


def _line_near(suspect: int, signals: Array, kept: Array, fourier: Fourier) -> _SpectralLine | None:
    """The sinusoid at a suspect bin, or None if the peak there is not one."""
    channels = len(fourier.rows)
    reach = _REACH + _stretch(channels) // 2
    around = np.arange(max(suspect - reach, 0), min(suspect + reach + 1, len(kept)))
    around = around[kept[around]]
    is_near = np.abs(around - suspect) <= _REACH
    near = around[is_near]
    if len(near) <= _REACH or is_near.all():
        return None
    whitened = signals[near, :channels] @ _whitener(signals[around[~is_near], :channels])
    position = _position(whitened, near, fourier.samples)
    pattern = _sinusoid(position, near, fourier.samples)
    projection = pattern.conj() / power(pattern).sum()
    amplitudes = projection @ whitened
    along_line = (whitened - np.outer(pattern, amplitudes)) @ amplitudes.conj()
    left = power(along_line[np.abs(near - position) > _CORE]).mean()
    narrowest_mode = _LEAST_DAMPING * position  # half its width, in bins
    least = (_LINE + 2 * channels) * (1 + (_CORE / narrowest_mode) ** 2)
    if power(amplitudes).sum() ** 2 <= least * left:
        return None
    return _SpectralLine(position, projection @ signals[near])


def _sinusoid(position: float | Array, bins: Array, samples: int) -> Array:
    """The transform of a complex sinusoid of unit energy, whose frequency is `position` bins: Dirichlet's kernel."""
    offsets = position - bins
    return np.exp(1j * np.pi * offsets * (1 - 1 / samples)) * np.sinc(offsets) / np.sinc(offsets / samples)


def _position(signals: Array, bins: Array, samples: int) -> float:
    """The frequency, in bins, of the sinusoid that explains most of the signals in those bins."""
    position = float(bins[power(signals).sum(axis=1).argmax()])
    for zoom in range(_ZOOMS):
        trials = position + np.linspace(-1, 1, 21) / 10**zoom
        patterns = _sinusoid(trials[:, None], bins, samples)
        explained = power(patterns.conj() @ signals).sum(axis=1) / power(patterns).sum(axis=1)
        position = float(trials[explained.argmax()])
    return position
