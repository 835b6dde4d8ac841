"""Loads that go on all the time, described by their spectrum over a window that holds the run."""

import math
from abc import abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.fft

from structsim.arrays import Array
from structsim.excitation.base import Excitation, Timeline
from structsim.kernels.gaussian import add_gaussian

# Recorded samples between the timeline's end and the window's. The anti-alias filter reaches over 26.
_TAIL = 32
_LONGEST_LEAD = 1 << 18  # recorded samples that a load may ask for; at a fast rate more would only cost time
_FADE = 0.25  # of the time before the recording. The rest still lets 99.4% of the variance build up


class FourierWindow(NamedTuple):
    """One period of a load: `size` samples `dt` apart, with time zero at sample `zero`.

    A spectrum is the real FFT of such a period. Draws count backwards from the window's end, so that two structures get
    the same load while they are recorded, however long each takes to settle.
    """

    dt: float
    size: int
    zero: int
    stride: int  # samples for each recorded one

    @classmethod
    def around(cls, timeline: Timeline) -> "FourierWindow":
        stride = timeline.stride
        ahead = timeline.during // stride + timeline.margin + 2 * _TAIL
        size = scipy.fft.next_fast_len(math.ceil(timeline.before / stride) + ahead, real=True)
        return cls(timeline.dt, size * stride, (size - ahead) * stride, stride)

    def with_lead(self, seconds: float) -> "FourierWindow":
        """A window with the same end, and at least this long before time zero."""
        ahead = (self.size - self.zero) // self.stride
        lead = max(min(math.ceil(seconds * self.rate), _LONGEST_LEAD), self.zero // self.stride)
        size = scipy.fft.next_fast_len(lead + ahead, real=True)
        return FourierWindow(self.dt, size * self.stride, (size - ahead) * self.stride, self.stride)

    @property
    def rate(self) -> float:
        """The recording's, in Hz."""
        return 1 / (self.dt * self.stride)

    @property
    def times(self) -> Array:
        return (np.arange(self.size) - self.zero) * self.dt

    @property
    def frequencies(self) -> Array:
        return scipy.fft.rfftfreq(self.size, self.dt)

    def silence(self, inputs: int) -> Array:
        return np.zeros((inputs, self.size // 2 + 1), np.complex64)

    def white(self, rng: np.random.Generator, count: int) -> Array:
        """Spectra of independent Gaussian noises, of one-sided density 1. A finer window only adds frequencies."""
        recorded, finer = rng.spawn(2)
        spectra = self.stride * _white(recorded, count, self.size // self.stride, self.dt * self.stride)
        if self.stride == 1:
            return spectra
        wider = _white(finer, count, self.size, self.dt)
        wider[:, : spectra.shape[1] - 1] = spectra[:, :-1]  # the last bin may lack a phase
        return wider

    def spectrum(self, histories: Array) -> Array:
        """Of histories at `times`. They fade in and out, far from the recording, so that the period has no jump."""
        faded = histories.astype(np.float32)
        rise = _rise(round(_FADE * self.zero))
        fall = _rise(_TAIL * self.stride)[::-1]
        faded[..., : len(rise)] *= rise
        faded[..., self.size - len(fall) :] *= fall
        return np.asarray(scipy.fft.rfft(faded))

    def arrivals(self, rng: np.random.Generator, per_second: float, lasting: float = 0.0) -> Iterator[float]:
        """The times of a Poisson process, from the last back to those whose event, `lasting` seconds, ends too soon."""
        time = (self.size - self.zero) * self.dt
        while (time := time - rng.exponential(1 / per_second)) > -self.zero * self.dt - lasting:
            yield time


def _white(rng: np.random.Generator, count: int, size: int, dt: float) -> Array:
    backwards = np.zeros((size, count), np.float32)  # time first, so that a longer window only draws on
    add_gaussian(rng, backwards.reshape(1, -1), np.array([math.sqrt(1 / (2 * dt))]))
    return np.asarray(scipy.fft.rfft(np.ascontiguousarray(backwards[::-1].T)))


def _rise(samples: int) -> Array:
    return np.sin(np.linspace(0, np.pi / 2, samples, dtype=np.float32)) ** 2


class Stationary(Excitation):
    """A load that acts long before the recording. A linear structure's response to it is solved by its spectrum."""

    @property
    def settles(self) -> bool:
        return True

    @property
    def spectral(self) -> bool:
        return True

    def band(self, rate: float) -> float:
        return math.inf

    @abstractmethod
    def spectrum(self, rng: np.random.Generator, window: FourierWindow) -> Array:
        """A resolved excitation's inputs in one run, as (input, frequency)."""

    def draw(self, rng: np.random.Generator, timeline: Timeline, number: int) -> Array:
        window = FourierWindow.around(timeline)
        period = scipy.fft.irfft(self.spectrum(rng, window), window.size)
        history = period[:, window.zero - timeline.before :][:, : timeline.size].astype(float)
        rise = _rise(round(_FADE * timeline.before))  # a steady part, such as the mean wind, would start with a blow
        history[:, : len(rise)] *= rise
        return history
