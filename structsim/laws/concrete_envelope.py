"""What the laws of concrete share: the curve of Kent and Park (1971) in compression, and its keys.

It is a parabola up to the strength, a straight fall to the crushing strain, and level from there. Here, shortening
and pressure are positive.
"""

from typing import Any, ClassVar, Self

from pydantic import model_validator

from structsim.errors import InputError
from structsim.kernels import kernel
from structsim.laws.base import DEFORMATION, FORCE, Dimension, Law, Share, ratio, unit_slip
from structsim.settings import Positive

_WEAKEST = 3e5  # Pa; adobe is stronger, and the strongest concrete in kPa is less
_STRONGEST = 1e9  # Pa
_LARGEST_PEAK_STRAIN = 0.05  # heavy confinement reaches 0.02; 0.2% written as 0.2 is more
_LARGEST_CRUSHING_STRAIN = 0.25  # likewise; 0.35% written as 0.35 is more


@kernel
def envelope(law: Any, shortening: float) -> tuple[float, float]:
    """The pressure and the tangent under a shortening that was never exceeded. `law` is either law's constants."""
    of_peak = shortening * law.per_peak_strain
    rising = law.strength * of_peak * (2 - of_peak)
    falling = law.strength - law.softening * (min(shortening, law.crushing_strain) - law.peak_strain)
    falling_tangent = -law.softening if shortening < law.crushing_strain else 0.0
    pressure = rising if of_peak < 1 else falling
    tangent = law.modulus * (1 - of_peak) if of_peak < 1 else falling_tangent
    return pressure, tangent


class KentParkConcrete(Law):
    """The keys of concrete in compression, all positive. Its modulus is 2 strength / peak_strain.

    Attributes:
        strength: In compression, in Pa.
        peak_strain: The shortening at which the strength is reached: 0.2% is 0.002.
        crushing_strain: The shortening at which the fall after the peak ends.
        residual: The share of the strength that is left from there on.
    """

    strength: Positive
    peak_strain: Positive = 0.002
    crushing_strain: Positive = 0.006
    residual: Share = 0.2

    dimensions: ClassVar[dict[str, Dimension]] = {
        "strength": FORCE,
        "peak_strain": DEFORMATION,
        "crushing_strain": DEFORMATION,
    }

    @model_validator(mode="after")
    def _check_envelope(self) -> Self:
        if self.check_units:
            self._check_units()
        if self.crushing_strain <= self.peak_strain:
            raise InputError(
                f"crushing_strain, {self.crushing_strain:g}, should exceed peak_strain, {self.peak_strain:g}"
            )
        return self

    def _check_units(self) -> None:
        if not _WEAKEST <= self.strength <= _STRONGEST:
            raise unit_slip(f"no concrete has a strength of {self.strength:g} Pa", "Give it in Pa, as 30e6 for 30 MPa")
        for key, largest in (("peak_strain", _LARGEST_PEAK_STRAIN), ("crushing_strain", _LARGEST_CRUSHING_STRAIN)):
            if getattr(self, key) > largest:
                raise unit_slip(f"no concrete has a {key} of {getattr(self, key):g}", "Give 0.2% as 0.002")

    @property
    def stiffness(self) -> float:
        return 2 * self.strength / self.peak_strain

    @property
    def yield_strain(self) -> float:
        """The shortening at the peak."""
        return self.peak_strain

    def _envelope_constants(self) -> dict[str, float]:
        return {
            "strength": self.strength,
            "modulus": self.stiffness,
            "peak_strain": self.peak_strain,
            "per_peak_strain": 1 / self.peak_strain,
            "crushing_strain": self.crushing_strain,
            "softening": self.strength * (1 - self.residual) / (self.crushing_strain - self.peak_strain),
        }

    def _envelope_arguments(self) -> tuple[float, ...]:
        """The first four arguments of either twin."""
        return -self.strength, -self.peak_strain, -self.residual * self.strength, -self.crushing_strain


def envelope_keys(numbers: list[float]) -> dict[str, Any]:
    """The keys for the first four arguments of either twin."""
    strength, peak_strain, residual_strength, crushing_strain = map(abs, numbers[:4])
    return {
        "strength": strength,
        "peak_strain": peak_strain,
        "crushing_strain": crushing_strain,
        "residual": ratio(residual_strength, strength),
        "check_units": False,
    }
