"""A dashpot: force = coefficient sign(v) |v|^exponent.

The velocity changes linearly during a step, as in Newmark's average acceleration method.
"""

import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field

from structsim.kernels import kernel
from structsim.laws.base import Law, Twin, twin_numbers
from structsim.settings import Number, Positive

_SLOWEST = 1e-11  # m/s; under an exponent below 1 the tangent is infinite at rest, so it is taken no slower


class ViscousConstants(NamedTuple):
    coefficient: float
    exponent: float


class ViscousState(NamedTuple):
    strain: float
    velocity: float


@kernel
def end_velocity(state: Any, strain: float, dt: float) -> float:
    """The velocity at the end of a step, by the trapezoidal rule."""
    return 2 * (strain - state.strain) / dt - state.velocity


@kernel
def trial(law: ViscousConstants, state: ViscousState, strain: float, dt: float) -> tuple[float, float, ViscousState]:
    if dt == 0:
        return 0.0, 0.0, ViscousState(strain, 0.0)
    velocity = end_velocity(state, strain, dt)
    speed = abs(velocity)
    force = law.coefficient * speed**law.exponent
    secant = force / speed if speed > _SLOWEST else law.coefficient * _SLOWEST ** (law.exponent - 1)
    return math.copysign(force, velocity), law.exponent * secant * 2 / dt, ViscousState(strain, velocity)


@kernel
def unloading_stiffness(law: Any, state: Any) -> float:
    return 0.0


class Dashpot(Law):
    """What the laws with a dashpot share. They carry no static load, and so count as having no stiffness."""

    coefficient: Positive
    exponent: Annotated[Number, Field(ge=0.1, le=2)] = 1.0

    unloading_stiffness = staticmethod(unloading_stiffness)
    rate_dependent = True

    @property
    def stiffness(self) -> float:
        return 0.0

    def _scaled(self, force: float, deformation: float) -> Law:
        coefficient = self.coefficient * force / deformation**self.exponent
        return super()._scaled(force, deformation).changed("coefficient", coefficient)

    def _weakened(self, stiffness: float, strength: float) -> Law:
        """A dashpot's strength is its coefficient."""
        return super()._weakened(stiffness, strength).changed("coefficient", self.coefficient * strength)


class Viscous(Dashpot):
    """A dashpot, whose force is coefficient |velocity|^exponent. It carries no static load.

    Attributes:
        coefficient: In N (s/m)^exponent.
        exponent: From 0.1 to 2. At 1 it is linear.
    """

    kind: Literal["viscous"] = "viscous"

    trial = staticmethod(trial)
    twin_name = "Viscous"

    def constants(self) -> ViscousConstants:
        return ViscousConstants(self.coefficient, self.exponent)

    def at_rest(self) -> ViscousState:
        return ViscousState(0.0, 0.0)

    def twin(self) -> Twin:
        return Twin("Viscous", (self.coefficient, self.exponent))

    @classmethod
    def read_twin(cls, arguments: Sequence[Any]) -> Self:
        coefficient, exponent, *_ = twin_numbers(arguments, 2, 3)  # the third only limits the tangent
        return cls(coefficient=coefficient, exponent=exponent)
