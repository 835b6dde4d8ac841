"""Knocks: doors, lifts and dropped things."""

import math
from typing import Annotated, Literal, Self

import numpy as np
import scipy.fft
from pydantic import Field

from structsim.arrays import Array
from structsim.distributions import Distribution, PositiveDraw, value_of
from structsim.errors import InputError
from structsim.excitation.scattered import Scattered, force_scale
from structsim.excitation.stationary import FourierWindow
from structsim.model.structure import Structure
from structsim.settings import Positive

_LOUDNESS = 3.0  # root seconds: a default knock has the energy of about 20 s of a default ambient force
_SPREAD = 0.7  # of the logarithm of a default knock's impulse


class Knocks(Scattered):
    """Half-sine forces at random samples of the recording, each at a random place and in either sense.

    Attributes:
        at: The places to choose among. The default is where the structure has its own sensors.
        per_minute: The mean number of knocks.
        impulse: In N s. From a `Distribution`, each knock draws its own. The default suits the mass.
        contact: How long each one lasts, in s.
    """

    kind: Literal["knocks"] = "knocks"
    per_minute: Annotated[Positive, Field(le=600)] = 2.0
    impulse: PositiveDraw | None = None
    contact: Annotated[Positive, Field(le=1)] = 0.005

    def resolved(self, structure: Structure) -> Self:
        placed = super().resolved(structure)
        if placed.on_ground:
            raise InputError("knocks act on the structure; give at as places")
        default = Distribution(lognormal=(_LOUDNESS * force_scale(structure), _SPREAD))
        return placed.model_copy(update={"impulse": self.impulse or default})

    def spectrum(self, rng: np.random.Generator, window: FourierWindow) -> Array:
        spectrum = window.silence(self.inputs)
        # The Fourier transform of a half-sine of unit impulse, about its middle.
        cycles = window.frequencies * self.contact
        pulse = np.pi / 4 * (np.sinc(cycles - 0.5) + np.sinc(cycles + 0.5))
        impulses = np.zeros((self.inputs, window.size), np.float32)
        for time in window.arrivals(rng, self.per_minute / 60):
            place = rng.integers(self.inputs)
            impulse = value_of(self.impulse, rng) * rng.choice([-1, 1])
            impulses[place, math.floor(time * window.rate) * window.stride + window.zero] += impulse / window.dt
        struck = impulses.any(axis=1)
        spectrum[struck] = scipy.fft.rfft(impulses[struck]) * pulse.astype(np.float32)
        return spectrum
