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


class WhiteNoise(Placed):
    """Independent Gaussian noise on each input.

    psd: one-sided, in N2/Hz, or (m/s2)2/Hz for the ground. The default is the shaker's; otherwise 1, or 1e-4.
    low_pass, high_pass: corners in Hz of sixth-order Butterworth filters. low_pass=inf removes a shaker's own.
    stationary: False starts the structure from rest at time zero.
    """

    kind: Literal["white-noise"] = "white-noise"
    psd: Positive | None = None
    low_pass: Annotated[float, Field(gt=0)] | None = None
    high_pass: Positive | None = None
    stationary: bool = True

    @property
    def settles(self) -> bool:
        return self.stationary

    @property
    def decay(self) -> float:
        corner = min(self.low_pass or math.inf, self.high_pass or math.inf)
        return 2 * math.pi * corner * math.sin(math.pi / 12)

    def resolved(self, structure: Structure) -> Self:
        noise = super().resolved(structure)
        name = self.at or next(iter(structure.shakers), None)
        shaker = structure.shakers.get(name) if isinstance(name, str) else None
        psd = self.psd or (shaker.psd if shaker else _GROUND_PSD if noise.at == GROUND else _FORCE_PSD)
        low_pass = self.low_pass or (shaker.low_pass if shaker else None)
        if self.high_pass and low_pass and self.high_pass >= low_pass:
            raise InputError(f"high_pass ({self.high_pass:g} Hz) must be under low_pass ({low_pass:g} Hz)")
        return noise.model_copy(update={"psd": psd, "low_pass": low_pass})

    def oversampling(self, rate: float) -> int:
        if self.high_pass and self.high_pass >= rate / 2:
            raise InputError(f"excitation.high_pass must be under half the recording rate, {rate / 2:g} Hz")
        return super().oversampling(rate)

    def draw(self, rng: np.random.Generator, timeline: Timeline, number: int) -> Array:
        noise = np.zeros((self.inputs, timeline.size))
        deviation = np.array([math.sqrt((self.psd or 0.0) / (2 * timeline.dt))])
        drawn = timeline.size if self.stationary else timeline.size - timeline.before
        # Each input has its own stream, drawn backwards from the end. So the recorded part does not depend on how
        # long the structure takes to settle, and two structures can be given the same force.
        for row, stream in zip(noise, rng.spawn(self.inputs), strict=True):
            backwards = np.zeros((1, drawn), np.float32)
            add_gaussian(stream, backwards, deviation)
            row[-drawn:] = backwards[0, ::-1]
        for corner, high in ((self.low_pass, False), (self.high_pass, True)):
            # A low-pass corner near the grid's Nyquist frequency is far above the recorded band, and changes nothing.
            if corner and corner * timeline.dt < 0.45:
                three_sections(butterworth(corner * timeline.dt, high_pass=high), noise)
        return noise
