"""Random road traffic: axles that cross a line of members."""

from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import Field

from structsim.arrays import Array
from structsim.distributions import Distribution, PositiveDraw, lowest, value_of
from structsim.excitation.base import Loading
from structsim.excitation.machines import sine
from structsim.excitation.stationary import FourierWindow, Stationary
from structsim.model.lane import Lane, lane_of
from structsim.model.structure import Structure
from structsim.settings import NonNegative, OneOrMore, Positive

_BOUNCE = 1.0, 20.0  # Hz: from a body's bounce on its springs to past an axle's hop on its tyres
_BOUNCE_WAVES = 48  # of random frequency, for each axle; several fall within any resonance that a crossing can build up
_WEIGHT_SPREAD = 0.25  # of the logarithm of a vehicle's weight
_SLOWEST = 0.1  # m/s; a vehicle that is drawn slower than this would never arrive


class Vehicle(NamedTuple):
    behind: tuple[float, ...]  # each axle's distance behind the first, m
    shares: tuple[float, ...]  # of the weight


CAR = Vehicle((0.0, 2.7), (0.55, 0.45))
# The five-axle articulated lorry of EN 1991-2's fatigue load model 4, whose axles carry 70, 150, 90, 90 and 90 kN.
LORRY = Vehicle((0.0, 3.2, 8.4, 9.7, 11.0), tuple(axle / 490 for axle in (70, 150, 90, 90, 90)))


class Traffic(Stationary):
    """Cars and lorries that arrive at random, and cross at a steady speed. They are moving forces, without mass.

    Attributes:
        members: The line that they follow, by member, group or pattern.
        per_hour: The mean number of vehicles.
        lorries: The share of them that are lorries.
        speed: In m/s. From a `Distribution`, each vehicle draws its own.
        car_weight: In N, drawn likewise.
        lorry_weight: In N, drawn likewise.
        bounce: The RMS of an axle's force between 1 and 20 Hz, from the road's roughness, as a share of its weight.
        two_way: Whether half of them go the other way.

    Example:
        ```python
        import structsim as ss

        bridge = ss.structures.bridge([30, 30], ss.Section(box=(1.6, 2.5, 0.02)), deck_mass=8000)
        run = ss.simulate(bridge, ss.Traffic(members="deck", per_hour=1200), recording=ss.Recording(rate=100))
        print(run.results["rms_acceleration"])
        ```
    """

    kind: Literal["traffic"] = "traffic"
    members: OneOrMore[str]
    per_hour: Annotated[Positive, Field(le=36_000)] = 600.0
    lorries: Annotated[NonNegative, Field(le=1)] = 0.15
    speed: PositiveDraw = Distribution(uniform=(15, 25))
    car_weight: PositiveDraw = Distribution(lognormal=(15e3, _WEIGHT_SPREAD))
    lorry_weight: PositiveDraw = Distribution(lognormal=(300e3, _WEIGHT_SPREAD))
    bounce: Annotated[NonNegative, Field(le=1)] = 0.1
    two_way: bool = True
    _lane: Any = None  # a Lane, once it is resolved

    def resolved(self, structure: Structure) -> Self:
        return self.knowing(lane=lane_of(structure, self.members))

    def loading(self, structure: Structure) -> Loading:
        lane: Lane = self._lane
        units = "N or N m" if lane.cubic.any() else "N"
        return Loading(lane.names, units, lane.pattern, np.zeros((len(lane.names), 6)))

    def band(self, rate: float) -> float:
        return _BOUNCE[1]

    def spectrum(self, rng: np.random.Generator, window: FourierWindow) -> Array:
        forces = np.zeros((len(self._lane.names), window.size), np.float32)
        times = window.times
        longest = (self._lane.stations[-1] + LORRY.behind[-1]) / max(lowest(self.speed), _SLOWEST)
        for arrival in window.arrivals(rng, self.per_hour / 3600, longest):
            self._cross(forces, times - arrival, rng)
        return window.spectrum(forces)

    def _cross(self, forces: Array, elapsed: Array, rng: np.random.Generator) -> None:
        """Add one vehicle, whose first axle enters the lane when `elapsed` is zero."""
        is_lorry = rng.random() < self.lorries
        vehicle = LORRY if is_lorry else CAR
        weight = value_of(self.lorry_weight if is_lorry else self.car_weight, rng)
        speed = max(value_of(self.speed, rng), _SLOWEST)
        backwards = self.two_way and rng.random() < 0.5
        length = self._lane.stations[-1]
        for behind, share in zip(vehicle.behind, vehicle.shares, strict=True):
            samples = np.arange(*np.searchsorted(elapsed, [behind / speed, (behind + length) / speed]))
            travelled = speed * elapsed[samples] - behind
            force = weight * share * (1 + self.bounce * _bouncing(elapsed[samples], elapsed[1] - elapsed[0], rng))
            self._lane.add_weight(forces, samples, length - travelled if backwards else travelled, force)


def _bouncing(times: Array, dt: float, rng: np.random.Generator) -> Array:
    """Noise of unit RMS, even over the band of bounce."""
    frequencies = rng.uniform(*_BOUNCE, _BOUNCE_WAVES)
    phases = rng.random(_BOUNCE_WAVES)
    held = frequencies * dt < 0.5  # a faster one would fold into the band
    cycles = np.outer(frequencies[held], times) + phases[held, None]
    return np.sqrt(2 / _BOUNCE_WAVES) * sine(cycles).sum(axis=0)
