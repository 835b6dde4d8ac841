"""Turbulent wind on a building's floors."""

import math
from typing import Annotated, Literal, Self

import numpy as np
import scipy.fft
from pydantic import Field
from scipy.special import cosdg, sindg

from structsim.arrays import Array
from structsim.distributions import Distribution, PositiveDraw, value_of
from structsim.errors import InputError
from structsim.excitation.base import Loading, force_loading
from structsim.excitation.stationary import FourierWindow, Stationary
from structsim.model.drift import floor_heights
from structsim.model.places import Places, free_directions, locate
from structsim.model.structure import Structure
from structsim.settings import Number, PlainOr, Positive

AIR_DENSITY = 1.225  # kg/m3
_KARMAN = 0.4
_REFERENCE_HEIGHT = 10.0  # m, where weather stations measure
_LOWEST = 10  # roughness lengths. The log law does not hold among the obstacles, so the wind there is that of their top
_ALONG = {"x": 0.0, "y": 90.0}  # degrees
_SLOWEST_GUST = 600.0  # s: the ten minutes over which a mean wind is taken
_COHERENCE_DECAY = 10.0  # Davenport's, up the height


class Wind(Stationary):
    """The drag of the mean wind and of its gusts, along the wind, on each floor's strip of the facade.

    The mean follows the log law. Gusts have Kaimal's spectrum and Davenport's coherence, and Vickery's admittance
    averages them over a strip. There is no vortex shedding, and no twist.

    Attributes:
        speed: The mean at a height of 10 m, in m/s. From a `Distribution`, each run draws its own.
        angle: Where it blows to, in degrees from x toward y, drawn likewise. The default is any, or along a 2D model.
        roughness: The terrain's roughness length in m: 0.05 for open country, 0.3 for suburbs, 1 for a city.
        drag: The drag coefficient.
        width: Of the facade, in m. The default is the plan's own, or the height where the model has no plan.
    """

    kind: Literal["wind"] = "wind"
    speed: PositiveDraw = Distribution(uniform=(3, 12))
    angle: PlainOr[Number, Distribution] | None = None
    roughness: Annotated[Positive, Field(le=3)] = 0.3
    drag: Positive = 1.3
    width: Positive | None = None
    # Once it is resolved:
    _heights: tuple[float, ...] = ()  # of the floors above the ground
    _plan: tuple[float, float] = (0.0, 0.0)  # its extent in x and y
    _directions: tuple[str, ...] = ()

    def resolved(self, structure: Structure) -> Self:
        assembly = structure.assembly
        directions = free_directions(assembly)
        if assembly.coordinates is None or not assembly.has_storeys or directions[0] == "xyz"[assembly.up]:
            raise InputError("wind needs a structure with floors that can sway, and their heights")
        heights = floor_heights(assembly)
        plan = np.ptp(assembly.coordinates[:, :2], axis=0)
        planar = len(directions) == 1
        if planar and isinstance(self.angle, float | int) and not _along(self.angle)[directions[0]]:
            raise InputError(f"wind at {self.angle:g} degrees would do nothing: the model sways in {directions[0]}")
        any_angle = _ALONG[directions[0]] if planar else Distribution(uniform=(0, 360))
        filled = {
            "angle": any_angle if self.angle is None else self.angle,
            "width": self.width or (heights[-1] if planar or not plan.all() else None),
        }
        placed = self.model_copy(update=filled)
        return placed.knowing(heights=tuple(heights), plan=tuple(plan.tolist()), directions=directions)

    def loading(self, structure: Structure) -> Loading:
        floors = Places(floors=structure.assembly.levels, directions=self._directions)
        return force_loading(locate(structure.assembly, [floors]))

    def spectrum(self, rng: np.random.Generator, window: FourierWindow) -> Array:
        friction = _KARMAN * value_of(self.speed, rng) / math.log(_REFERENCE_HEIGHT / self.roughness)  # m/s
        along = _along(value_of(self.angle, rng))
        width = self.width or abs(along["x"]) * self._plan[1] + abs(along["y"]) * self._plan[0]

        heights = np.maximum(self._heights, _LOWEST * self.roughness)
        means = friction / _KARMAN * np.log(heights / self.roughness)
        areas = width * _strips(self._heights)
        per_speed = AIR_DENSITY * self.drag * areas * means  # the slope of the drag, rho C A U^2 / 2

        long = window.with_lead(_SLOWEST_GUST)
        frequencies = long.frequencies.astype(np.float32)
        gusts = _coherent(long.white(rng, len(heights)), frequencies, np.array(self._heights), means)
        for gust, height, mean, area in zip(gusts, heights.tolist(), means.tolist(), areas.tolist(), strict=True):
            density = friction**2 * 200 * (height / mean) / (1 + 50 * frequencies * height / mean) ** (5 / 3)
            admittance = 1 / (1 + (2 * frequencies * math.sqrt(area) / mean) ** (4 / 3))
            gust *= admittance * np.sqrt(density)
        histories = scipy.fft.irfft(gusts, long.size)[:, -window.size :]

        forces = window.spectrum(per_speed[:, None] * histories)
        forces[:, 0] += per_speed * means / 2 * window.size
        shares = np.array([along[direction] for direction in self._directions], np.float32)
        return (forces[:, None] * shares[:, None]).reshape(-1, forces.shape[1])


def _along(degrees: float) -> dict[str, float]:
    """The share of the wind in each direction. Across the wind it is exactly zero."""
    return {"x": float(cosdg(degrees)), "y": float(sindg(degrees))}


def _strips(heights: tuple[float, ...]) -> Array:
    """The height of facade that each floor takes: half of the storey below it, and half of that above."""
    storeys = np.diff([0.0, *heights])
    return (storeys + np.append(storeys[1:], 0.0)) / 2


def _coherent(noises: Array, frequencies: Array, heights: Array, means: Array) -> Array:
    """Mix each floor's noise with that of the floor below. A coherence that decays exponentially needs no more."""
    for floor in range(1, len(heights)):
        travel = float((heights[floor] - heights[floor - 1]) / means[floor - 1 : floor + 1].mean())  # s
        coherence = np.exp(-_COHERENCE_DECAY * frequencies * travel)
        noises[floor] = coherence * noises[floor - 1] + np.sqrt(1 - coherence**2) * noises[floor]
    return noises
