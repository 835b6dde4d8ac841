"""A crack that opens in tension and closes in compression. It dissipates nothing, but it makes harmonics."""

from typing import ClassVar, Literal, NamedTuple

from structsim.kernels import kernel
from structsim.laws.base import STIFFNESS, Dimension, Law, Twin
from structsim.settings import NonNegative, Positive


class CrackConstants(NamedTuple):
    closed_stiffness: float
    open_stiffness: float


class CrackState(NamedTuple):
    strain: float


@kernel
def unloading_stiffness(law: CrackConstants, state: CrackState) -> float:
    """The stiffness of the side that the load holds it on. With no load, it counts as closed."""
    return law.open_stiffness if state.strain > 0 else law.closed_stiffness


@kernel
def trial(law: CrackConstants, state: CrackState, strain: float, dt: float) -> tuple[float, float, CrackState]:
    after = CrackState(strain)
    stiffness = unloading_stiffness(law, after)
    return stiffness * strain, stiffness, after


class BreathingCrack(Law):
    """A crack that opens and closes. It is elastic, with another stiffness in tension.

    Attributes:
        stiffness: While it is closed, in Pa, N/m or N m/rad.
        opened: The stiffness in tension, as a multiple of that.
    """

    kind: Literal["breathing-crack"] = "breathing-crack"
    stiffness: Positive
    opened: NonNegative

    trial = staticmethod(trial)
    unloading_stiffness = staticmethod(unloading_stiffness)
    dimensions: ClassVar[dict[str, Dimension]] = {"stiffness": STIFFNESS}

    def constants(self) -> CrackConstants:
        return CrackConstants(self.stiffness, self.opened * self.stiffness)

    def at_rest(self) -> CrackState:
        return CrackState(0.0)

    def twin(self) -> Twin:
        return Twin("Elastic", (self.opened * self.stiffness, 0.0, self.stiffness))
