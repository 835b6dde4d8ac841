"""Bilinear plasticity with kinematic hardening: an elastic spring beside one that slips."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Self

from structsim.errors import InputError
from structsim.kernels import kernel
from structsim.laws.base import Hardening, Twin, twin_numbers
from structsim.laws.yielding import YieldingSpring

_ROUNDING = 1 + 1e-12  # a step of no length from a yielded state gets the elastic tangent, whatever its last digit


class BilinearConstants(NamedTuple):
    stiffness: float
    hardening_stiffness: float
    yield_strain: float


class BilinearState(NamedTuple):
    slip: float  # the strain at the middle of the elastic range


@kernel
def trial(law: BilinearConstants, state: BilinearState, strain: float, dt: float) -> tuple[float, float, BilinearState]:
    stretch = strain - state.slip
    held = min(max(stretch, -law.yield_strain), law.yield_strain)
    stress = law.hardening_stiffness * strain + (law.stiffness - law.hardening_stiffness) * held
    tangent = law.hardening_stiffness if abs(stretch) > law.yield_strain * _ROUNDING else law.stiffness
    return stress, tangent, BilinearState(state.slip + (stretch - held))


@kernel
def unloading_stiffness(law: BilinearConstants, state: BilinearState) -> float:
    return law.stiffness


class Bilinear(YieldingSpring):
    """Elastic up to its strength, and then at a lower slope. It keeps its stiffness whatever it has been through.

    Attributes:
        stiffness: In Pa, N/m or N m/rad.
        strength: At yield, in Pa, N or N m.
        hardening: The slope after yield, as a share of the first slope.
    """

    kind: Literal["bilinear"] = "bilinear"
    hardening: Hardening = 0.01

    trial = staticmethod(trial)
    unloading_stiffness = staticmethod(unloading_stiffness)
    twin_name = "Steel01"

    def constants(self) -> BilinearConstants:
        return BilinearConstants(self.stiffness, self.hardening * self.stiffness, self.yield_strain)

    def at_rest(self) -> BilinearState:
        return BilinearState(0.0)

    def twin(self) -> Twin:
        return Twin("Steel01", (self.strength, self.stiffness, self.hardening))

    @classmethod
    def read_twin(cls, arguments: Sequence[Any]) -> Self:
        strength, stiffness, hardening, *isotropic = twin_numbers(arguments, 3, 7)
        if any(isotropic[::2]):
            raise InputError("the bilinear law has no isotropic hardening; set a1 and a3 to 0, or use Steel02")
        return cls(stiffness=stiffness, strength=strength, hardening=hardening, check_units=False)
