"""What a section can be made of besides one material: reinforced concrete, or fibres of any laws."""

import math
from typing import Annotated, Any

from pydantic import BeforeValidator

from structsim.errors import InputError
from structsim.laws import AnyLaw, Law
from structsim.laws.concrete import Concrete
from structsim.laws.smooth_steel import SmoothSteel
from structsim.settings import Count, Number, Positive, Settings

COVER = 0.05  # m, from a face to the bars' centres: 30 mm over a stirrup of 10 mm, around a bar of 20 mm
CONCRETE_DENSITY = 2500.0  # kg/m3, with its bars
CONCRETE_POISSON = 0.2
_BAR_MODULUS = 200e9  # Pa

# A core inside ordinary stirrups, as in the modified Kent-Park model. Give `core` for any other detailing.
_CONFINEMENT = 1.2  # the gain in its strength, and in the strain at that strength
_CORE_CRUSHING_STRAIN = 0.02

BarRow = tuple[Count, Positive]  # how many bars, and their diameter in m


class Bars(Settings):
    """The bars of a concrete rectangle. Each row is a count and a diameter in m, such as `(4, 0.02)`.

    Attributes:
        top: On the side that the member's web points to, which is the upper one in a beam.
        bottom: On the opposite side.
        sides: On each of the other two sides, between the top and the bottom ones.
    """

    top: BarRow
    bottom: BarRow
    sides: BarRow | None = None

    @classmethod
    def around(cls, count: int, diameter: float, depth: float, width: float) -> "Bars":
        """So many bars, as evenly spaced as a rectangle's four corners allow. The lengths are in m."""
        if count < 4 or count % 2:
            raise InputError(
                f"a rectangle takes an even number of bars, 4 or more, not {count}; or give top and bottom"
            )
        half = count // 2
        in_top = min(max(round(half * width / (width + depth)) + 1, 2), half)
        sides = (half - in_top, diameter) if half > in_top else None
        return cls(top=(in_top, diameter), bottom=(in_top, diameter), sides=sides)


class Fibre(Settings):
    """A part of a section, at a distance from the member's axis.

    Attributes:
        law: Its stress in Pa against its strain.
        area: In m².
        y: Its place across the web, in m.
        z: Its place along the web, in m.
    """

    law: AnyLaw
    area: Positive
    y: Number = 0.0
    z: Number = 0.0


def bar_area(diameter: float) -> float:
    return math.pi * diameter**2 / 4


def confined_core(strength: float) -> Law:
    """The core of a section whose concrete is known only by its strength."""
    plain = Concrete(strength=strength)
    return Concrete(
        strength=_CONFINEMENT * strength,
        peak_strain=_CONFINEMENT * plain.peak_strain,
        crushing_strain=_CORE_CRUSHING_STRAIN,
        tension=plain.tension / _CONFINEMENT,
    )


def is_number(value: Any) -> bool:
    return not isinstance(value, dict | Law | str | list | tuple | bool | None)


def _concrete(value: Any) -> Any:
    return Concrete(strength=value) if is_number(value) else value


def _steel(value: Any) -> Any:
    return SmoothSteel(yield_stress=value, modulus=_BAR_MODULUS) if is_number(value) else value


ConcreteLaw = Annotated[AnyLaw, BeforeValidator(_concrete)]  # a law, or the strength in Pa
SteelLaw = Annotated[AnyLaw, BeforeValidator(_steel)]  # a law, or the yield stress in Pa
