"""Maxwell's model: a dashpot in series with a spring, which stands for the damper's brace and its fluid.

dF/dt = spring (v - sign(F) |F / coefficient|^(1 / exponent))
"""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal, NamedTuple, Self

from structsim.errors import InputError
from structsim.kernels import kernel
from structsim.kernels.maxwell import Accuracy, end_force
from structsim.laws.base import STIFFNESS, Dimension, Twin, twin_numbers
from structsim.laws.viscous import Dashpot, end_velocity
from structsim.settings import Positive

_ACCURACY = Accuracy(error=3e-7, small_force=1e-6, careful=True)  # as every law, it is held to 1e-6 of its twin


class MaxwellConstants(NamedTuple):
    spring: float
    coefficient: float
    exponent: float


class MaxwellState(NamedTuple):
    strain: float
    velocity: float
    force: float


@kernel
def trial(law: MaxwellConstants, state: MaxwellState, strain: float, dt: float) -> tuple[float, float, MaxwellState]:
    if dt == 0:  # the dashpot has all the time to relax the spring
        return 0.0, 0.0, MaxwellState(strain, 0.0, 0.0)
    velocity = end_velocity(state, strain, dt)
    force, by_velocity = end_force(
        law.spring, law.coefficient, law.exponent, state.force, state.velocity, velocity, dt, _ACCURACY
    )
    return force, by_velocity * 2 / dt, MaxwellState(strain, velocity, force)


class ViscousDamper(Dashpot):
    """A fluid viscous damper on its brace, which is a dashpot in series with a spring.

    Attributes:
        coefficient: The dashpot's, in N (s/m)^exponent.
        exponent: Of the velocity, from 0.1 to 2.
        spring: The spring's stiffness, in N/m.
    """

    kind: Literal["viscous-damper"] = "viscous-damper"
    spring: Positive

    trial = staticmethod(trial)
    twin_name = "ViscousDamper"
    dimensions: ClassVar[dict[str, Dimension]] = {"spring": STIFFNESS}

    def constants(self) -> MaxwellConstants:
        return MaxwellConstants(self.spring, self.coefficient, self.exponent)

    def at_rest(self) -> MaxwellState:
        return MaxwellState(0.0, 0.0, 0.0)

    def twin(self) -> Twin:
        return Twin("ViscousDamper", (self.spring, self.coefficient, self.exponent))

    @classmethod
    def read_twin(cls, arguments: Sequence[Any]) -> Self:
        spring, coefficient, exponent, *optional = twin_numbers(arguments, 3, 4, 8)  # the last four set its integrator
        if optional and optional[0]:
            raise InputError("the viscous-damper law has no play in its pins; set LGap to 0")
        return cls(spring=spring, coefficient=coefficient, exponent=exponent)
