"""Materials and cross-sections."""

import math
from functools import cached_property
from typing import Annotated, NamedTuple, Self

from pydantic import Field, model_validator

from structsim.errors import InputError
from structsim.settings import NonNegative, Number, Positive, Settings


class Material(Settings):
    """An isotropic material. The defaults are structural steel's."""

    modulus: Positive = 206e9  # Pa
    poisson: Annotated[Number, Field(gt=-1, le=0.5)] = 0.3
    density: NonNegative = 7850.0  # kg/m3
    yield_stress: Positive | None = None  # Pa; without it, the material stays elastic
    hardening: Annotated[Number, Field(ge=0, lt=1)] = 0.01  # the slope after yield, as a share of the modulus

    @property
    def shear_modulus(self) -> float:
        return self.modulus / (2 * (1 + self.poisson))


STEEL = Material()


class Properties(NamedTuple):
    """What a member's stiffness and mass take from its section."""

    area: float  # m2
    strong: float  # m4; bending in the plane of the web, or of the depth
    weak: float  # m4
    torsion: float  # m4


class Section(Settings):
    """A cross-section, from one shape's dimensions in metres or from its properties.

    box: (width, wall) or (depth, width, wall).  h: (depth, width, web, flange).  rectangle: (depth, width).
    pipe: (diameter, wall).  round: diameter.  area: with strong, weak and torsion, which a truss does not need.
    """

    box: Annotated[tuple[Positive, ...], Field(min_length=2, max_length=3)] | None = None
    h: tuple[Positive, Positive, Positive, Positive] | None = None
    rectangle: tuple[Positive, Positive] | None = None
    pipe: tuple[Positive, Positive] | None = None
    round: Positive | None = None
    area: Positive | None = None
    strong: NonNegative = 0.0
    weak: NonNegative = 0.0
    torsion: NonNegative = 0.0

    @model_validator(mode="after")
    def _check(self) -> Self:
        shape = self.one_of("box", "h", "rectangle", "pipe", "round", "area")
        if shape != "area" and (self.strong or self.weak or self.torsion):
            raise InputError(f"strong, weak and torsion go with area; {shape} computes its own")
        if not self._walls_fit():
            raise InputError(f"the walls of {shape} = {self.dimensions} do not fit inside it")
        return self

    def _walls_fit(self) -> bool:
        if self.h:
            depth, width, web, flange = self.h
            return 2 * flange <= depth and web <= width
        if self.box or self.pipe:
            *outside, wall = self.dimensions
            return 2 * wall <= min(outside)
        return True

    @property
    def dimensions(self) -> tuple[float, ...]:
        """The lengths that give its shape. A section known by its properties has none."""
        if self.round:
            return (self.round,)
        return self.box or self.h or self.rectangle or self.pipe or ()

    @cached_property
    def properties(self) -> Properties:
        if self.box:
            return _box(self.box[0], self.box[-2], self.box[-1])
        if self.h:
            return _h_shape(*self.h)
        if self.rectangle:
            return _rectangle(*self.rectangle)
        if self.pipe:
            return _pipe(*self.pipe)
        if self.round:
            return _pipe(self.round, self.round / 2)
        return Properties(self.area or 0.0, self.strong, self.weak, self.torsion)


def _rectangle(depth: float, width: float) -> Properties:
    short, long = sorted((depth, width))
    # Saint-Venant's series, whose terms fall as 1 / n^5, so that twenty give seven digits.
    series = sum(math.tanh(n * math.pi * long / (2 * short)) / n**5 for n in range(1, 40, 2))
    torsion = long * short**3 / 3 * (1 - 192 * short / (math.pi**5 * long) * series)
    return Properties(depth * width, width * depth**3 / 12, depth * width**3 / 12, torsion)


def _box(depth: float, width: float, wall: float) -> Properties:
    inner_depth = depth - 2 * wall
    inner_width = width - 2 * wall
    return Properties(
        depth * width - inner_depth * inner_width,
        (width * depth**3 - inner_width * inner_depth**3) / 12,
        (depth * width**3 - inner_depth * inner_width**3) / 12,
        2 * wall * ((depth - wall) * (width - wall)) ** 2 / (depth + width - 2 * wall),  # Bredt's formula
    )


def _h_shape(depth: float, width: float, web: float, flange: float) -> Properties:
    clear = depth - 2 * flange
    return Properties(
        2 * width * flange + clear * web,
        (width * depth**3 - (width - web) * clear**3) / 12,
        (2 * flange * width**3 + clear * web**3) / 12,
        (2 * width * flange**3 + (depth - flange) * web**3) / 3,  # thin open walls
    )


def _pipe(diameter: float, wall: float) -> Properties:
    bore = diameter - 2 * wall
    inertia = math.pi * (diameter**4 - bore**4) / 64
    return Properties(math.pi * (diameter**2 - bore**2) / 4, inertia, inertia, 2 * inertia)
