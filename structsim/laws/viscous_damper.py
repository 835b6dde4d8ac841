"""Maxwell's model: a dashpot in series with a spring, which stands for the damper's brace and its fluid.

    dF/dt = spring (v - sign(F) |F / coefficient|^(1 / exponent))

Within a step, v changes linearly. Adaptive sub-steps extrapolate the linearly implicit Euler method to fourth order,
which is stable however stiff the spring.
"""

import math
from collections.abc import Sequence
from typing import Any, ClassVar, Literal, NamedTuple, Self

from structsim.errors import InputError
from structsim.kernels import kernel
from structsim.laws.base import STIFFNESS, Dimension, Twin, twin_numbers
from structsim.laws.viscous import Dashpot, end_velocity
from structsim.settings import Positive

_TOLERANCE = 3e-8  # of a sub-step's third-order result, over the force's scale; the fourth-order one is kept
_SECOND_OPINION = 0.01  # that error can vanish by chance, so this share of the second-order one is added
_SHORTEST = 2.0**-30  # of a step: a sub-step this short is accepted whatever its error, so that the step ends
_QUICKEST = 16 * _SHORTEST  # of a step: the quickest relaxation that sub-steps can still follow
_LINEAR_BELOW = 1e-9  # of the force's scale; at no force, the dashpot's slope is zero or infinite
_LINEAR_BELOW_STEEP = 10 * _TOLERANCE  # the same, if it is infinite. In a narrower range, sub-steps find false rests
_LEAST_SCALE = 1e-20  # N; stands for the force's scale at rest
_DOUBLING_GROWTH = 16  # of the error, when a sub-step is twice as long
# The weights that extrapolate the results of 1, 2, 3 and 4 Euler steps to infinitely many.
_FOURTH_ORDER = (-1 / 6, 4.0, -13.5, 32 / 3)
_THIRD_ORDER = (0.0, 2.0, -9.0, 8.0)
_SECOND_ORDER = (0.0, 0.0, -3.0, 4.0)


class MaxwellConstants(NamedTuple):
    spring: float
    coefficient: float
    exponent: float


class MaxwellState(NamedTuple):
    strain: float
    velocity: float
    force: float


class MaxwellStep(NamedTuple):
    start_velocity: float
    end_velocity: float
    dt: float
    scale: float  # of the force


@kernel
def _fluidity(law: MaxwellConstants, step: MaxwellStep, force: float) -> float:
    """The dashpot's velocity over its force."""
    linear_below = _LINEAR_BELOW_STEEP if law.exponent > 1 else _LINEAR_BELOW
    size = max(abs(force), linear_below * step.scale)
    fluidity = (size / law.coefficient) ** (1 / law.exponent) / size
    return min(fluidity, 1 / (law.spring * _QUICKEST * step.dt)) if law.exponent > 1 else fluidity


@kernel
def _softness(law: MaxwellConstants, step: MaxwellStep, force: float, fluidity: float) -> float:
    """The derivative of the dashpot's velocity by its force.

    With an exponent over 1, sub-steps would leap to and fro across no force, unless they know where it is linear.
    """
    if law.exponent > 1 and fluidity >= _fluidity(law, step, 0.0):
        return fluidity
    return fluidity / law.exponent


@kernel
def _sub_step(
    law: MaxwellConstants, step: MaxwellStep, start: float, length: float, force: float, slope: float
) -> tuple[float, float, float]:
    """The force, its derivative by the end velocity, and its error. `start` and `length` are shares of the step."""
    first_fluidity = _fluidity(law, step, force)
    first_softness = _softness(law, step, force, first_fluidity)
    best_force = 0.0
    best_slope = 0.0
    third_order = 0.0
    second_order = 0.0
    for level in range(len(_FOURTH_ORDER)):
        share = length / (level + 1)
        gain = 1 / (1 / (law.spring * step.dt * share) + first_softness)
        euler_force = force
        euler_slope = slope
        for part in range(level + 1):
            fluidity = _fluidity(law, step, euler_force) if part else first_fluidity
            time = start + (part + 1) * share
            velocity = step.start_velocity + time * (step.end_velocity - step.start_velocity)
            euler_force += gain * (velocity - fluidity * euler_force)
            euler_slope += gain * (time - _softness(law, step, euler_force, fluidity) * euler_slope)
        best_force += _FOURTH_ORDER[level] * euler_force
        best_slope += _FOURTH_ORDER[level] * euler_slope
        third_order += _THIRD_ORDER[level] * euler_force
        second_order += _SECOND_ORDER[level] * euler_force
    error = abs(best_force - third_order) + _SECOND_OPINION * abs(best_force - second_order)
    return best_force, best_slope, error


@kernel
def _end_force(law: MaxwellConstants, step: MaxwellStep, force: float) -> tuple[float, float]:
    """The force after the step, and its derivative by the end velocity.

    Sub-steps only halve and double, so that the force is smooth over Newton's iterations.
    """
    allowed = _TOLERANCE * step.scale
    slope = 0.0
    done = 0.0
    length = 1.0
    while done < 1:
        length = min(length, 1 - done)
        new_force, new_slope, error = _sub_step(law, step, done, length, force, slope)
        if not error <= allowed and length > _SHORTEST:
            length /= 2
            continue
        force = new_force
        slope = new_slope
        done += length
        if not math.isfinite(force):
            break
        if error * _DOUBLING_GROWTH < allowed:
            length *= 2
    return force, slope


@kernel
def trial(law: MaxwellConstants, state: MaxwellState, strain: float, dt: float) -> tuple[float, float, MaxwellState]:
    if dt == 0:  # the dashpot has all the time to relax the spring
        return 0.0, 0.0, MaxwellState(strain, 0.0, 0.0)
    velocity = end_velocity(state, strain, dt)
    speed = max(abs(state.velocity), abs(velocity))
    reachable = min(law.coefficient * speed**law.exponent, law.spring * speed * dt)  # each part limits the force
    if law.exponent > 1:
        reachable = max(reachable, law.spring * speed * _QUICKEST * dt)
    step = MaxwellStep(state.velocity, velocity, dt, max(abs(state.force), reachable, _LEAST_SCALE))
    force, by_velocity = _end_force(law, step, state.force)
    return force, by_velocity * 2 / dt, MaxwellState(strain, velocity, force)


class ViscousDamper(Dashpot):
    """A fluid viscous damper on its brace."""

    kind: Literal["viscous-damper"] = "viscous-damper"
    spring: Positive  # N/m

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
