"""Smooth hysteresis by Bouc (1967) and Wen (1976), with the degradation of Baber and Wen (1981).

With x the deformation in yield deformations, the force is strength (b x + (1 - b) z), where

    dz/dx = (1 - |z|^n shape (1 + strength_decay e)) / (1 + stiffness_decay e),    de/dx = z.

The shape is 1 while |z| grows, and 1 - 2 fullness while it shrinks. A step is one of backward Euler, as in the twin.
"""

import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field

from structsim.errors import InputError
from structsim.kernels import kernel
from structsim.laws.base import Hardening, Twin, twin_numbers
from structsim.laws.yielding import YieldingSpring
from structsim.settings import NonNegative, Number

_TOLERANCE = 1e-12  # of z, which is at most 1
_ITERATIONS = 100  # enough for bisection alone to reach the last digit


class BoucWenConstants(NamedTuple):
    hardening_stiffness: float
    hysteretic_stiffness: float
    yield_strain: float
    sharpness: float
    unloading_shape: float
    strength_decay: float
    stiffness_decay: float


class BoucWenState(NamedTuple):
    strain: float
    z: float
    energy: float  # e


@kernel
def _growth(law: BoucWenConstants, z: float, energy: float) -> tuple[float, float, float]:
    """dz/dx in a positive step, and its derivatives by z and by the energy."""
    shape = 1.0 if z > 0 else law.unloading_shape
    per_z = shape * math.copysign(abs(z) ** (law.sharpness - 1), z)
    weakening = 1 + law.strength_decay * energy
    stiffness_left = 1 / (1 + law.stiffness_decay * energy)
    growth = (1 - per_z * z * weakening) * stiffness_left
    by_z = -law.sharpness * per_z * weakening * stiffness_left
    by_energy = -(per_z * z * law.strength_decay + growth * law.stiffness_decay) * stiffness_left
    return growth, by_z, by_energy


@kernel
def _advance(law: BoucWenConstants, start: float, energy: float, step: float) -> tuple[float, float]:
    """z after a positive step, and its derivative by the step. Newton's method works inside a bracket."""
    low = min(start, 0.0)
    high = max(start, 1.0)
    z = start
    slope = 1.0
    for _ in range(_ITERATIONS):
        growth, by_z, by_energy = _growth(law, z, max(energy + step * z, 0.0))
        excess = z - start - step * growth
        jacobian = 1 - step * (by_z + step * by_energy)
        slope = (growth + step * z * by_energy) / jacobian
        correction = excess / jacobian
        if not abs(correction) > _TOLERANCE:  # NaN passes, and fails the step later
            return z - correction, slope
        if excess > 0:
            high = z
        else:
            low = z
        z = z - correction if low < z - correction < high else 0.5 * (low + high)
    return z, slope


@kernel
def trial(law: BoucWenConstants, state: BoucWenState, strain: float, dt: float) -> tuple[float, float, BoucWenState]:
    step = (strain - state.strain) / law.yield_strain
    sign = math.copysign(1.0, step if step != 0 else -state.z)  # a step of no length gets the unloading tangent
    forward_z, slope = _advance(law, sign * state.z, state.energy, abs(step))
    z = sign * forward_z
    stress = law.hardening_stiffness * strain + law.hysteretic_stiffness * law.yield_strain * z
    tangent = law.hardening_stiffness + law.hysteretic_stiffness * slope
    return stress, tangent, BoucWenState(strain, z, state.energy + step * z)


@kernel
def unloading_stiffness(law: BoucWenConstants, state: BoucWenState) -> float:
    """The stiffness at z = 0, to which lasting vibrations relax it."""
    return law.hardening_stiffness + law.hysteretic_stiffness / (1 + law.stiffness_decay * state.energy)


class BoucWen(YieldingSpring):
    """A link that yields gradually, such as a lead-rubber bearing or a yielding damper.

    Attributes:
        stiffness: In N/m or N m/rad.
        strength: Where the elastic and the hardening lines meet, in N or N m.
        hardening: The slope after yield, as a share of the first slope.
        sharpness: Of the corner, which is the model's n.
        fullness: The model's beta / (beta + gamma). At 0.5 it unloads at its first stiffness, and above that more
            steeply.
        strength_decay: Baber and Wen's degradation of strength, for each unit of energy. The unit is the hysteretic
            part's strength times the yield deformation.
        stiffness_decay: The same, of stiffness.
    """

    kind: Literal["bouc-wen"] = "bouc-wen"
    hardening: Hardening = 0.1
    sharpness: Annotated[Number, Field(ge=1, le=100)] = 2.0
    fullness: Annotated[Number, Field(gt=0, le=1)] = 0.5
    strength_decay: NonNegative = 0.0
    stiffness_decay: NonNegative = 0.0

    trial = staticmethod(trial)
    unloading_stiffness = staticmethod(unloading_stiffness)
    twin_name = "BoucWen"

    def constants(self) -> BoucWenConstants:
        return BoucWenConstants(
            hardening_stiffness=self.hardening * self.stiffness,
            hysteretic_stiffness=(1 - self.hardening) * self.stiffness,
            yield_strain=self.yield_strain,
            sharpness=self.sharpness,
            unloading_shape=1 - 2 * self.fullness,
            strength_decay=self.strength_decay,
            stiffness_decay=self.stiffness_decay,
        )

    def at_rest(self) -> BoucWenState:
        return BoucWenState(0.0, 0.0, 0.0)

    def twin(self) -> Twin:
        """The twin's z has the unit of deformation, and its energy that of work."""
        saturation = self.yield_strain**-self.sharpness
        shape = ((1 - self.fullness) * saturation, self.fullness * saturation)
        unit_energy = (1 - self.hardening) * self.strength * self.yield_strain
        decay = (0.0, self.strength_decay / unit_energy, self.stiffness_decay / unit_energy)
        newton = (_TOLERANCE * self.yield_strain, 10 * _ITERATIONS)  # it starts from a fixed z, however far that is
        return Twin("BoucWen", (self.hardening, self.stiffness, self.sharpness, *shape, 1.0, *decay, *newton))

    @classmethod
    def read_twin(cls, arguments: Sequence[Any]) -> Self:
        alpha, ko, n, gamma, beta, a0, delta_a, delta_nu, delta_eta, *_ = twin_numbers(arguments, 9, 10, 11)
        if delta_a:
            raise InputError("the bouc-wen law has no decay of A, which ends in negative stiffness; set deltaA to 0")
        if min(ko, n, a0, gamma + beta, 1 - alpha) <= 0:
            raise InputError("it would never yield: ko, n, Ao and gamma + beta should be over 0, and alpha under 1")
        hysteretic_stiffness = (1 - alpha) * ko * a0
        stiffness = alpha * ko + hysteretic_stiffness
        yield_strain = (a0 / (gamma + beta)) ** (1 / n) / a0
        unit_energy = hysteretic_stiffness * yield_strain**2
        return cls(
            stiffness=stiffness,
            strength=stiffness * yield_strain,
            hardening=alpha * ko / stiffness,
            sharpness=n,
            fullness=beta / (gamma + beta),
            strength_decay=delta_nu * unit_energy,
            stiffness_decay=delta_eta * unit_energy,
            check_units=False,
        )
