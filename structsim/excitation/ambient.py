"""Ambient noise: independent random forces, of a random colour, at random places."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from structsim.arrays import Array
from structsim.excitation.scattered import Scattered, force_scale
from structsim.excitation.stationary import FourierWindow
from structsim.model.structure import Structure
from structsim.settings import Count, NonNegative, Positive

_MICROTREMOR = 1e-9  # (m/s2)2/Hz, between a quiet site and a town
_COLOUR_POINTS = np.geomspace(0.005, 0.5, 6)  # in recording rates: two decades, over which the colour turns a few times


class Ambient(Scattered):
    """Gaussian forces or ground motion, as on an ordinary day. Each run draws their places, sizes and spectrum.

    Attributes:
        at: The places to choose among, or "ground". The default is where the structure has its own sensors.
        forces: How many of the places are loaded.
        psd: A force's median density, one-sided, in N²/Hz, or (m/s²)²/Hz for the ground. The default suits the mass,
            and is 1e-9 for the ground.
        spread: The deviation of the logarithm of a force's size.
        colour: The spectrum's deviation in dB, at six frequencies evenly spaced on a log scale up to half the rate.
        own_colour: Whether each force has a colour of its own.

    Example:
        ```python
        import structsim as ss

        run = ss.simulate(ss.structures.asce(), [ss.Ambient(), ss.Machines(frequency=24.5)])
        print(run.results["rms_acceleration"].max())
        ```
    """

    kind: Literal["ambient"] = "ambient"
    forces: Count = 8
    psd: Positive | None = None
    spread: Annotated[NonNegative, Field(le=5)] = 0.7
    colour: Annotated[NonNegative, Field(le=40)] = 5.0
    own_colour: bool = False

    def resolved(self, structure: Structure) -> Self:
        placed = super().resolved(structure)
        default = _MICROTREMOR if placed.on_ground else force_scale(structure) ** 2
        return placed.model_copy(update={"psd": self.psd or default})

    def spectrum(self, rng: np.random.Generator, window: FourierWindow) -> Array:
        count = min(self.forces, self.inputs)
        places = rng.permutation(self.inputs)[:count]
        sizes = np.sqrt(self.psd or 0.0) * rng.lognormal(0, self.spread, count)
        decibels = rng.normal(0, self.colour, (count if self.own_colour else 1, len(_COLOUR_POINTS)))
        amplitudes = sizes[:, None].astype(np.float32) * _colours(decibels, window.frequencies / window.rate)
        spectrum = window.silence(self.inputs)
        spectrum[places] = amplitudes * window.white(rng, count)
        return spectrum


def _colours(decibels: Array, frequencies: Array) -> Array:
    """Amplitudes through those levels, level at each of them so that the spectrum has no corners."""
    spacing = np.log(_COLOUR_POINTS[1] / _COLOUR_POINTS[0])
    within = np.clip(frequencies, _COLOUR_POINTS[0], _COLOUR_POINTS[-1]).astype(np.float32)
    position = np.log(within / np.float32(_COLOUR_POINTS[0])) / np.float32(spacing)
    below = np.clip(position.astype(int), 0, len(_COLOUR_POINTS) - 2)
    blend = np.sin(np.float32(np.pi / 2) * (position - below.astype(np.float32))) ** 2
    nepers = (decibels * np.log(10) / 20).astype(np.float32)
    return np.exp(nepers[:, below] + blend * np.diff(nepers)[:, below])
