"""What the laws share that are set by one stiffness and one strength."""

from typing import ClassVar, Self

from pydantic import model_validator

from structsim.laws.base import FORCE, STIFFNESS, Dimension, Law
from structsim.laws.slips import check_yield_deformation
from structsim.settings import Positive


class YieldingSpring(Law):
    """The two keys that give a law its scale."""

    stiffness: Positive
    strength: Positive

    dimensions: ClassVar[dict[str, Dimension]] = {"stiffness": STIFFNESS, "strength": FORCE}

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_yield_deformation(self)
        return self

    @property
    def yield_strain(self) -> float:
        return self.strength / self.stiffness
