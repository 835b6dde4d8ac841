"""Quiet stretches, as when a logger runs before the shaking starts.

A stretch is quiet if it is faint beside the rest and shows no resonance. Faintness alone is not enough, since the
ambient vibration after an earthquake is faint too, and tells the structure's latest state.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import fft

from damageml.data.windows import cut
from structsim.arrays import Array

FAINT = 0.25  # of the loudest RMS. A steady load never falls so far, even in a short window
_NOISE_RANGE = 2.0  # the ratio of RMS within which windows may all be at the sensors' noise floor

# The spectrum in which resonances are looked for.
_SEGMENT = 256  # samples
_MOST_SEGMENTS = 32  # of all channels together; more would only take longer
_TOP = 0.4  # cycles a sample; above it the anti-alias filter shapes even noise
_BANDS = 8  # log-spaced, so that low modes have bands of their own, and the higher bands are too wide for a tone
_LOWEST_LINE = 2  # lower ones hold the drift that the taper lets through
_RESONANCE = 2.5  # the ratio between bands, once their trend is removed, that noise stays within
_BY_CHANCE = 3.0  # standard errors of a line's logarithm that are allowed on top


class Loudness(NamedTuple):
    """What decides whether some windows are quiet, once the loudest of the recording are known."""

    level: float  # RMS
    is_noise: bool

    @classmethod
    def of(cls, windows: Array) -> "Loudness":
        return cls(float(levels(windows).mean()), shows_no_resonance(windows))

    def is_quiet_beside(self, loudest: float) -> bool:
        return self.is_noise and self.level < FAINT * loudest

    def is_like(self, other: "Loudness") -> bool:
        """Whether the two would be quiet, or not, together."""
        if self.is_noise and other.is_noise:
            return max(self.level, other.level) <= _NOISE_RANGE * min(self.level, other.level)
        return self.is_noise == other.is_noise


def levels(windows: Array) -> Array:
    """Each window's RMS over all channels, without their offsets."""
    return np.asarray(np.sqrt(windows.var(axis=2).mean(axis=1)))


def quiet_windows(windows: Array) -> Array:
    """A mask of the windows that are quiet beside the loudest of them."""
    level = levels(windows)
    is_faint = level < FAINT * level.max()
    is_constant = is_faint & (windows == windows[:, :, :1]).all(axis=(1, 2))
    is_faint &= ~is_constant
    if not is_faint.any():
        return np.asarray(is_constant)
    at_floor = is_faint & (level <= _NOISE_RANGE * level[is_faint].min())
    for candidates in (is_faint, at_floor):  # shaking that dies away is faint long before it is only noise
        if shows_no_resonance(windows[candidates]):
            return np.asarray(is_constant | candidates)
    return np.asarray(is_constant)


def quiet_start(signal: Array) -> int:
    """How many of the first samples of (channel, time) are quiet."""
    pieces = cut(signal, _SEGMENT)
    return int(quiet_windows(pieces).argmin()) * _SEGMENT if len(pieces) else 0


def shows_no_resonance(windows: Array) -> bool:
    """Whether the spectrum is a power of the frequency, as that of white noise or of drift is. Tones are ignored."""
    length = min(windows.shape[2], _SEGMENT)
    edges = np.unique(np.geomspace(_LOWEST_LINE, _TOP * length, _BANDS + 1).round().astype(int))
    if len(edges) <= _BANDS // 2:  # the windows are too short to tell
        return False
    segments = _some_segments(windows, length)
    power = (np.abs(fft.rfft(segments * np.hanning(length))) ** 2).mean(axis=0)
    if not power.any():
        return True
    heights = np.log([np.median(power[low:high]) + np.finfo(float).tiny for low, high in pairwise(edges)])
    places = np.log(edges[:-1] * (edges[1:] - 1)) / 2
    ripple = heights - np.polyval(np.polyfit(places, heights, 1), places)
    return bool(np.ptp(ripple) < np.log(_RESONANCE) + _BY_CHANCE / np.sqrt(len(segments)))


def _some_segments(windows: Array, length: int) -> Array:
    """(segment, time), from all over the windows and channels, each without its offset."""
    count, width, samples = windows.shape
    shape = (count, width, samples // length)
    total = count * width * (samples // length)
    chosen = np.random.default_rng(0).permutation(total)[:_MOST_SEGMENTS]
    window, channel, place = np.unravel_index(chosen, shape)
    times = place[:, None] * length + np.arange(length)
    segments = windows[window[:, None], channel[:, None], times].astype(float)
    return np.asarray(segments - segments.mean(axis=1, keepdims=True))
