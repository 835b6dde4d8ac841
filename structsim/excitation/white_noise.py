"""Gaussian white noise."""

import math
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from structsim.arrays import Array
from structsim.errors import InputError
from structsim.excitation.base import GROUND, Placed, Timeline
from structsim.kernels.filters import butterworth, three_sections
from structsim.kernels.gaussian import add_gaussian
from structsim.model.structure import Structure
from structsim.settings import Positive

_GROUND_PSD = 1e-4  # (m/s2)2/Hz: an RMS of 0.1 m/s2 over 100 Hz
_FORCE_PSD = 1.0  # N2/Hz
_HIGHEST_CORNER = 0.45  # cycles a load sample. A corner above that is far past the simulated band, and changes nothing
_SLOWEST_POLE = math.sin(math.pi / 12)  # the damping ratio of a sixth-order Butterworth filter's least damped poles


class WhiteNoise(Placed):
    """Independent Gaussian noise at each place, or in each direction of the ground.

    Attributes:
        at: `Places`, a shaker's name, or "ground". The default is the structure's first shaker, or the ground.
        psd: The one-sided density, in N²/Hz, or (m/s²)²/Hz for the ground. The default is the shaker's. Without one it
            is 1, or 1e-4 for the ground.
        low_pass: The corner of a sixth-order Butterworth filter, in Hz. `inf` removes a shaker's own.
        high_pass: The same, for a filter that removes low frequencies.
        stationary: False starts the structure from rest at time zero.
    """

    kind: Literal["white-noise"] = "white-noise"
    psd: Positive | None = None
    low_pass: Annotated[float, Field(gt=0)] | None = None
    high_pass: Positive | None = None
    stationary: bool = True

    def band(self, rate: float) -> float:
        return self.low_pass or math.inf

    @property
    def settles(self) -> bool:
        return self.stationary

    @property
    def decay(self) -> float:
        corner = min(self.low_pass or math.inf, self.high_pass or math.inf)
        return 2 * math.pi * corner * _SLOWEST_POLE

    def resolved(self, structure: Structure) -> Self:
        noise = super().resolved(structure)
        name = self.at or next(iter(structure.shakers), None)
        shaker = structure.shakers.get(name) if isinstance(name, str) else None
        if shaker:
            psd = self.psd or shaker.psd
            low_pass = self.low_pass or shaker.low_pass
        else:
            psd = self.psd or (_GROUND_PSD if noise.at == GROUND else _FORCE_PSD)
            low_pass = self.low_pass
        if self.high_pass and low_pass and self.high_pass >= low_pass:
            raise InputError(f"high_pass ({self.high_pass:g} Hz) must be under low_pass ({low_pass:g} Hz)")
        return noise.model_copy(update={"psd": psd, "low_pass": low_pass})

    def oversampling(self, rate: float) -> int:
        if self.high_pass and self.high_pass >= rate / 2:
            raise InputError(f"excitation.high_pass must be under half the recording rate, {rate / 2:g} Hz")
        return super().oversampling(rate)

    def draw(self, rng: np.random.Generator, timeline: Timeline, number: int) -> Array:
        noise = white_noise(rng, self.inputs, timeline, self.psd or 0.0, from_rest=not self.stationary)
        for corner, high_pass in ((self.low_pass, False), (self.high_pass, True)):
            if corner and corner * timeline.dt < _HIGHEST_CORNER:
                three_sections(butterworth(corner * timeline.dt, high_pass=high_pass), noise)
        return noise


def white_noise(
    rng: np.random.Generator, inputs: int, timeline: Timeline, psd: float, *, from_rest: bool = False
) -> Array:
    """(input, sample), of a one-sided density `psd`.

    Two structures are given the same force in the recorded band, however long each takes to settle and however much
    its timeline is refined. So each input has its own stream, drawn backwards from the end, and a refined timeline only
    adds frequencies.
    """
    factor = timeline.refinement
    idle = timeline.before if from_rest else 0

    def drawn(every: int) -> Array:
        noise = _backwards(rng, inputs, (timeline.size - idle) // every, psd / (2 * timeline.dt * every))
        # From rest, there is silence after it too, so that the transform does not wrap its end onto its start.
        return np.pad(noise, ((0, 0), (idle // every, idle // every))) if from_rest else noise

    noise = drawn(factor)
    if factor > 1:
        shared = np.fft.rfft(noise)[:, :-1]  # its last bin may lack a phase
        spectrum = np.fft.rfft(drawn(1))
        spectrum[:, : shared.shape[1]] = factor * shared
        noise = np.fft.irfft(spectrum, timeline.size + idle)
    return np.ascontiguousarray(noise[:, : timeline.size])


def _backwards(rng: np.random.Generator, inputs: int, samples: int, variance: float) -> Array:
    noise = np.empty((inputs, samples))
    for row, stream in zip(noise, rng.spawn(inputs), strict=True):
        forwards = np.zeros((1, samples), np.float32)
        add_gaussian(stream, forwards, np.array([math.sqrt(variance)]))
        row[:] = forwards[0, ::-1]
    return noise
