"""Rotating machines: steady harmonic forces."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from structsim.arrays import Array
from structsim.distributions import Distribution, PositiveDraw, highest, lowest, value_of
from structsim.errors import InputError
from structsim.excitation.scattered import Scattered, force_scale
from structsim.excitation.stationary import FourierWindow
from structsim.model.structure import Structure
from structsim.settings import Count, PlainOr, SettingError, Whole

_SPEEDS = 0.02, 0.32  # in recording rates, by default: 5 to 80 Hz at 250 Hz
_LOUDNESS = 3.0  # root hertz: a default machine has the power of about 5 Hz of a default ambient force
_SPREAD = 0.7  # of the logarithm of a default machine's amplitude
_MOST_MACHINES = 1000
_GROUND_AMPLITUDE = 1e-4  # m/s2


class Machines(Scattered):
    """Steady harmonic forces. Each run draws how many machines there are, and each one's place and phases.

    `count`, `frequency` and `amplitude` may each be a `Distribution`.

    Attributes:
        at: The places to choose among, or "ground". The default is where the structure has its own sensors.
        count: How many machines run.
        frequency: In Hz. The default is anywhere from 0.02 to 0.32 of the recording rate.
        amplitude: In N, or m/s² for the ground. The default suits the mass.
        harmonics: How many multiples of its frequency a machine gives. The k-th has 1/k of the amplitude.
    """

    kind: Literal["machines"] = "machines"
    count: PlainOr[Annotated[Whole, Field(le=_MOST_MACHINES)], Distribution] = Distribution(choice=(1, 2))
    frequency: PositiveDraw | None = None
    amplitude: PositiveDraw | None = None
    harmonics: Annotated[Count, Field(le=100)] = 1

    @model_validator(mode="after")
    def _check(self) -> Self:
        if lowest(self.count) < 0 or highest(self.count) > _MOST_MACHINES:
            raise SettingError(f"could be drawn outside 0 to {_MOST_MACHINES}", "count")
        return self

    def resolved(self, structure: Structure) -> Self:
        placed = super().resolved(structure)
        median = _GROUND_AMPLITUDE if placed.on_ground else _LOUDNESS * force_scale(structure)
        return placed.model_copy(update={"amplitude": self.amplitude or Distribution(lognormal=(median, _SPREAD))})

    def band(self, rate: float) -> float:
        if self.frequency and lowest(self.frequency) >= rate / 2:
            raise InputError(
                f"machines at {lowest(self.frequency):g} Hz cannot be recorded at {rate:g} Hz. If their frequency is "
                "in rpm, divide it by 60; otherwise raise recording.rate"
            )
        return self.harmonics * (highest(self.frequency) if self.frequency else _SPEEDS[1] * rate)

    def spectrum(self, rng: np.random.Generator, window: FourierWindow) -> Array:
        spectrum = window.silence(self.inputs)
        times = window.times
        for _ in range(round(value_of(self.count, rng))):
            place = rng.integers(self.inputs)
            frequency = value_of(self.frequency, rng) or window.rate * rng.uniform(*_SPEEDS)
            amplitude = value_of(self.amplitude, rng)
            force = np.zeros(window.size, np.float32)
            for order, phase in enumerate(rng.random(self.harmonics), start=1):
                if order * frequency * window.dt < 0.5:  # a faster one would fold into the band
                    force += np.float32(amplitude / order) * sine(order * frequency * times + phase)
            spectrum[place] += window.spectrum(force)
        return spectrum


def sine(cycles: Array) -> Array:
    """In single precision, which is several times quicker. Whole cycles are taken off first, so that none is lost."""
    return np.sin(np.float32(2 * np.pi) * (cycles - np.rint(cycles)).astype(np.float32))
