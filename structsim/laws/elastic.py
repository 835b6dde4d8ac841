"""A linear spring."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal, NamedTuple

from structsim.errors import InputError
from structsim.kernels import kernel
from structsim.laws.base import STIFFNESS, Dimension, Law, Twin, ratio, twin_numbers
from structsim.laws.breathing_crack import BreathingCrack
from structsim.settings import Positive


class ElasticConstants(NamedTuple):
    stiffness: float


class ElasticState(NamedTuple):
    strain: float


@kernel
def trial(law: ElasticConstants, state: ElasticState, strain: float, dt: float) -> tuple[float, float, ElasticState]:
    return law.stiffness * strain, law.stiffness, ElasticState(strain)


@kernel
def unloading_stiffness(law: ElasticConstants, state: ElasticState) -> float:
    return law.stiffness


class Elastic(Law):
    """A force in proportion to the deformation.

    Attributes:
        stiffness: In Pa, N/m or N m/rad.
    """

    kind: Literal["elastic"] = "elastic"
    stiffness: Positive

    trial = staticmethod(trial)
    unloading_stiffness = staticmethod(unloading_stiffness)
    twin_name = "Elastic"
    dimensions: ClassVar[dict[str, Dimension]] = {"stiffness": STIFFNESS}

    def constants(self) -> ElasticConstants:
        return ElasticConstants(self.stiffness)

    def at_rest(self) -> ElasticState:
        return ElasticState(0.0)

    def twin(self) -> Twin:
        return Twin("Elastic", (self.stiffness,))

    @classmethod
    def read_twin(cls, arguments: Sequence[Any]) -> Law:
        """With another stiffness in compression, the material is a breathing crack."""
        in_tension, *optional = twin_numbers(arguments, 1, 2, 3)
        if optional and optional[0]:
            raise InputError("the elastic law has no damping; set eta to 0, and put a Viscous material beside it")
        in_compression = optional[1] if len(optional) == 2 else in_tension
        if in_compression == in_tension:
            return cls(stiffness=in_tension)
        return BreathingCrack(stiffness=in_compression, opened=ratio(in_tension, in_compression))
