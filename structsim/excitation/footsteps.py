"""People walking, as the Fourier series of ISO 10137."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from structsim.arrays import Array
from structsim.distributions import Distribution, PositiveDraw, highest, value_of
from structsim.errors import InputError
from structsim.excitation.machines import sine
from structsim.excitation.scattered import Scattered
from structsim.excitation.stationary import FourierWindow
from structsim.model.structure import Structure
from structsim.settings import Positive, SettingError

_HIGHER_HARMONICS = 0.1, 0.06, 0.06, 0.06  # of the weight, vertically, at two to five times the pace
_FASTEST_PACE = 30.0  # Hz: room for scale models, yet under any walk that is counted by the minute
_SWAY = 0.1  # of the weight, horizontally, at half the pace


class Footsteps(Scattered):
    """Walkers who arrive at random times. Each passes one random place, so that the force there swells and fades.

    A place in a vertical direction takes five harmonics of the pace, and a horizontal one the sway. The walker's own
    weight is left out.

    Attributes:
        at: The places to choose among. The default is where the structure has its own sensors.
        per_minute: The mean number of walkers.
        pace: Steps a second, in Hz. From a `Distribution`, each walker draws its own.
        weight: A walker's, in N, drawn likewise.
        passing: The time that a walker takes to pass, in s.
    """

    kind: Literal["footsteps"] = "footsteps"
    per_minute: Annotated[Positive, Field(le=600)] = 4.0
    pace: PositiveDraw = Distribution(uniform=(1.6, 2.4))
    weight: PositiveDraw = Distribution(uniform=(550, 950))
    passing: Annotated[Positive, Field(le=600)] = 10.0
    _vertical: tuple[bool, ...] = ()  # of each input, once it is resolved

    @model_validator(mode="after")
    def _check(self) -> Self:
        if highest(self.pace) > _FASTEST_PACE:
            raise SettingError("is in steps a second; divide steps a minute by 60", "pace")
        return self

    def resolved(self, structure: Structure) -> Self:
        placed = super().resolved(structure)
        if placed.on_ground:
            raise InputError("footsteps act on the structure; give at as places")
        upward = np.abs(placed.located(structure).vectors[:, structure.assembly.up])
        return placed.knowing(vertical=tuple((upward > np.sqrt(0.5)).tolist()))

    def band(self, rate: float) -> float:
        return (1 + len(_HIGHER_HARMONICS)) * highest(self.pace)

    def spectrum(self, rng: np.random.Generator, window: FourierWindow) -> Array:
        forces = np.zeros((self.inputs, window.size), np.float32)
        times = window.times
        for start in window.arrivals(rng, self.per_minute / 60, self.passing):
            place = rng.integers(self.inputs)
            pace = value_of(self.pace, rng)
            weight = value_of(self.weight, rng)
            span = slice(*np.searchsorted(times, [start, start + self.passing]))
            elapsed = times[span] - start
            envelope = weight * np.sin(np.pi * elapsed / self.passing)
            for frequency, share in _harmonics(pace, vertical=self._vertical[place]):
                phase = rng.random()
                if frequency * window.dt < 0.5:  # a faster one would fold into the band
                    forces[place, span] += share * envelope * sine(frequency * elapsed + phase)
        return window.spectrum(forces)


def _harmonics(pace: float, *, vertical: bool) -> list[tuple[float, float]]:
    """Frequencies, each with its amplitude as a share of the weight."""
    if not vertical:
        return [(pace / 2, _SWAY)]
    first = 0.37 * max(pace - 1, 0)
    return [(order * pace, share) for order, share in enumerate((first, *_HIGHER_HARMONICS), start=1)]
