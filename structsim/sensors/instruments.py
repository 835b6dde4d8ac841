"""What the sensors and their logger make of a run's true motion."""

import math
from collections.abc import Sequence

import numpy as np
import scipy.fft

from structsim.arrays import Array
from structsim.distributions import FAULTS, NOISE, Distribution, random_stream, value_of
from structsim.kernels import delay
from structsim.kernels.gaussian import add_gaussian
from structsim.sensors.faults import Faults
from structsim.sensors.recording import Recording

_MAINS_WANDER = 0.05  # Hz: the usual deviation of a large grid's frequency
_HUM_BAND = 0.45  # of the rate. Hum is picked up before the anti-alias filter, which removes it from there on


class Instruments:
    """A recording's clocks, noise, hum and faults, on some channels. They act in that order."""

    def __init__(self, recording: Recording, channels: Sequence[str]) -> None:
        self._recording = recording
        self._faults = Faults(recording.faults or (), channels, recording.rate)
        longest = self._faults.longest_delay * recording.rate
        self.margin = math.ceil(longest) + delay.REACH if longest else 0  # samples, at each end of the true motion

    @property
    def result_names(self) -> list[str]:
        """What is drawn for each channel in each run."""
        recording = self._recording
        names = list(self._faults.results)
        if isinstance(recording.noise, Distribution) or recording.noise_spread:
            names.append("sensor_noise")
        if recording.hum:
            names.append("sensor_hum")
        return names

    def accelerations(self, motion: Array, rms: Array, seed: int) -> tuple[Array, dict[str, Array]]:
        """From the true motion with its margins, which may be written over, to the readings and what was drawn."""
        noise_stream = random_stream(seed, NOISE)
        fault_stream = random_stream(seed, FAULTS) if self._recording.faults else noise_stream
        drawn = self._faults.draw(fault_stream)
        read = (
            delay.delayed(motion, drawn["sensor_delay"] * self._recording.rate, self.margin) if self.margin else motion
        )
        drawn["sensor_noise"] = self._add_noise(read, rms, noise_stream)
        if self._recording.hum:
            drawn["sensor_hum"] = self._add_hum(read, rms, noise_stream)
        self._faults.apply(read, drawn, fault_stream)
        return read, {name: drawn[name] for name in self.result_names}

    def strains(self, strain: Array, rms: Array, seed: int) -> None:
        """Add the noise, in place. Gauges have no other faults."""
        self._add_noise(strain, rms, random_stream(seed, NOISE).spawn(1)[0])

    def _add_noise(self, signals: Array, rms: Array, rng: np.random.Generator) -> Array:
        """Returns the RMS of each channel's."""
        recording = self._recording
        if recording.snr is None:
            levels = np.full(len(rms), value_of(recording.noise, rng) * rms.max())
        else:
            levels = rms * 10 ** (-recording.snr / 20)
        if recording.noise_spread:
            levels = levels * rng.lognormal(0, recording.noise_spread, len(levels))
        if levels.any() and recording.noise_corner:
            signals += levels[:, None] * _flicker(signals.shape, recording.noise_corner / recording.rate, rng)
        elif levels.any():
            add_gaussian(rng, signals, levels)
        return levels

    def _add_hum(self, signals: Array, rms: Array, rng: np.random.Generator) -> Array:
        """One frequency, at each channel's own amplitude and phase. Returns the RMS of each channel's."""
        recording = self._recording
        cycles = rng.normal(recording.mains or 50.0, _MAINS_WANDER) / recording.rate  # a sample
        if cycles > _HUM_BAND:
            return np.zeros(len(signals))
        levels = rms.max() * np.array([value_of(recording.hum, rng) for _ in signals])
        phases = rng.uniform(0, 2 * np.pi, len(signals))
        angles = (2 * np.pi * (cycles * np.arange(signals.shape[1]) % 1)).astype(np.float32)
        amplitudes = np.sqrt(2) * levels[:, None] * np.column_stack([np.cos(phases), np.sin(phases)])
        signals += amplitudes.astype(np.float32) @ np.array([np.sin(angles), np.cos(angles)])
        return levels


def _flicker(shape: tuple[int, ...], corner: float, rng: np.random.Generator) -> Array:
    """Noise of unit RMS whose density is 1 + corner / f, with the corner in cycles a sample."""
    size = scipy.fft.next_fast_len(2 * shape[1], real=True)  # so that its end does not join its start
    white = np.zeros((shape[0], size), np.float32)
    add_gaussian(rng, white, np.ones(shape[0]))
    density = 1 + corner / np.maximum(scipy.fft.rfftfreq(size), 1 / size)
    gain = np.sqrt(density / density.mean()).astype(np.float32)
    return np.asarray(scipy.fft.irfft(scipy.fft.rfft(white) * gain, size)[:, : shape[1]])
