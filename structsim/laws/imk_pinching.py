"""The peak-oriented hinge of Ibarra, Medina and Krawinkler, with a pinching point on its way back."""

from collections.abc import Sequence
from typing import Any, Literal, Self

from structsim.laws.base import Share, Twin, twin_numbers
from structsim.laws.imk_peak_oriented import PeakOrientedHinge


class IMKPinching(PeakOrientedHinge):
    """A hinge that slips before it takes load again: shear cracks, bond slip, timber joints.

    It takes all the keys of `IMKPeakOriented`.

    Attributes:
        pinch_force: The force at the pinching point, as a share of that without pinching.
        pinch_deformation: How far that point lies before the permanent deformation ahead, as a share of that.
    """

    kind: Literal["imk-pinching"] = "imk-pinching"
    pinch_force: Share = 0.5
    pinch_deformation: Share = 0.5

    twin_name = "IMKPinching"

    def _pinching(self) -> tuple[float, float]:
        return self.pinch_force, 1 - self.pinch_deformation

    def twin(self) -> Twin:
        return Twin("IMKPinching", (*self._twin_arguments(), self.pinch_force, self.pinch_deformation))

    @classmethod
    def read_twin(cls, arguments: Sequence[Any]) -> Self:
        *shared, pinch_force, pinch_deformation = twin_numbers(arguments, 25)
        return cls(**cls._twin_keys(shared), pinch_force=pinch_force, pinch_deformation=pinch_deformation)
