"""Everyday changes of the load and the sensors, and a fall of the frequencies, for a recorded (channel, time)."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import fft

from structsim.arrays import Array

# The sizes are those of ordinary equipment on an ordinary day.
_GAIN = 0.02  # the deviation of each sensor's
_CLOCK = 1e-4  # s, the deviation of each sensor's
_NOISE = 0.1  # of the largest channel's RMS, as are the next two
_HUM = 0.1
_TONE = 0.3
_MAINS = 50.0  # Hz
_COLOUR = 5.0  # dB, the deviation at each of a few frequencies
_COLOUR_POINTS = 6
_LEVEL = 3.0  # times, up or down
_BAND = (0.01, 0.4)  # cycles a sample. Above it the anti-alias filter acts, and it does not move with the structure


class EverydayChange(NamedTuple):
    size: str  # in words
    apply: Callable[[Array, float, np.random.Generator], Array]  # to a signal of a rate
    least_rate: float = 0.0  # Hz, at which it is recorded at all


def _gain(signal: Array, rate: float, rng: np.random.Generator) -> Array:
    return signal * rng.normal(1, _GAIN, (len(signal), 1))


def _clock_offsets(signal: Array, rate: float, rng: np.random.Generator) -> Array:
    """The signal's mirror image follows it, so that its end joins its start."""
    length = signal.shape[1]
    delays = rng.normal(0, _CLOCK * rate, (len(signal), 1))
    spectrum = fft.rfft(np.hstack([signal, signal[:, ::-1]]))
    return np.asarray(fft.irfft(spectrum * np.exp(-2j * np.pi * delays * fft.rfftfreq(2 * length)))[:, :length])


def _noise(signal: Array, rate: float, rng: np.random.Generator) -> Array:
    return signal + _NOISE * _largest_rms(signal) * rng.standard_normal(signal.shape, np.float32)


def _hum(signal: Array, rate: float, rng: np.random.Generator) -> Array:
    """Each channel picks it up with its own strength and phase."""
    shape = rng.uniform(size=len(signal)) * np.exp(2j * np.pi * rng.uniform(size=len(signal)))
    return signal + _HUM * _largest_rms(signal) * _harmonic(shape, _MAINS / rate, signal.shape[1])


def _tone(signal: Array, rate: float, rng: np.random.Generator) -> Array:
    """A machine's steady force. The structure answers it in the shape that it already has at that frequency."""
    cycles = np.exp(rng.uniform(*np.log(_BAND)))
    taper = np.hanning(signal.shape[1])
    shape = (signal - signal.mean(axis=1, keepdims=True)) @ (taper * _phasor(-cycles, len(taper)))
    return signal + _TONE * _largest_rms(signal) * _harmonic(shape, cycles, len(taper))


def _colour(signal: Array, rate: float, rng: np.random.Generator) -> Array:
    """One filter on all channels is the same as that filter on the load."""
    length = signal.shape[1]
    cycles = np.maximum(np.arange(length) / (2 * length), _BAND[0])
    points = np.geomspace(*_BAND, _COLOUR_POINTS)
    decibels = np.interp(np.log(cycles), np.log(points), rng.normal(0, _COLOUR, _COLOUR_POINTS))
    return np.asarray(fft.idct(fft.dct(signal) * 10 ** (decibels / 20)))


def _level(signal: Array, rate: float, rng: np.random.Generator) -> Array:
    return signal * float(rng.choice([_LEVEL, 1 / _LEVEL]))


EVERYDAY = {
    "gain": EverydayChange(f"{_GAIN:.0%} for each sensor", _gain),
    "clock offsets": EverydayChange(f"{1e3 * _CLOCK:g} ms for each sensor", _clock_offsets),
    "noise": EverydayChange(f"{_NOISE:.0%} of the largest RMS", _noise),
    "hum": EverydayChange(f"{_MAINS:g} Hz, {_HUM:.0%} of the largest RMS", _hum, _MAINS / _BAND[1]),
    "tones": EverydayChange(f"one, {_TONE:.0%} of the largest RMS", _tone),
    "load's colour": EverydayChange(f"{_COLOUR:g} dB up and down", _colour),
    "load's level": EverydayChange(f"{_LEVEL:g} times up or down", _level),
}


def slowed(signal: Array, fall: float) -> Array:
    """The same length of a signal whose frequencies are all lower by a share, by resampling.

    The top of the spectrum stays as it was. A detector would otherwise notice that the anti-alias filter had moved.
    """
    length = signal.shape[1]
    kept = round(length * (1 - fall))
    lines = int(2 * _BAND[1] * kept)
    centred = signal - signal.mean(axis=1, keepdims=True)
    spectrum = fft.dct(centred, norm="ortho")
    spectrum[:, :lines] = fft.dct(centred[:, :kept], norm="ortho")[:, :lines]
    return np.asarray(fft.idct(spectrum, norm="ortho"))


def _largest_rms(signal: Array) -> float:
    return float(signal.std(axis=1).max())


def _phasor(cycles: float, length: int) -> Array:
    return np.exp(2j * np.pi * cycles * np.arange(length))


def _harmonic(shape: Array, cycles: float, length: int) -> Array:
    """A sine with each channel's complex amplitude, scaled so that the largest has an RMS of 1."""
    amplitudes = np.sqrt(2) * shape / max(np.abs(shape).max(), np.finfo(float).tiny)
    return np.asarray(np.outer(amplitudes, _phasor(cycles, length)).real)
