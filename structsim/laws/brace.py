"""A steel brace that yields in tension and buckles in compression, as the stress against the strain of its length.

It is a hysteretic law. Its strengths are those that AISC 341 expects of a brace: the yield stress in tension, 1.14
times the column curve of AISC 360 in compression, and 30% of that once it has buckled. The standards give no loop,
so the keys that shape it are only plausible, and are for the user to fit to tests.
"""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from structsim.laws.base import Hardening, Law, Share, Twin, unit_slip
from structsim.laws.hysteretic import Hysteretic
from structsim.laws.slips import check_steel
from structsim.settings import Number, Positive

# The column curve, by the yield stress over Euler's stress.
_INELASTIC_BASE = 0.658
_ELASTIC_FROM = 2.25
_CROOKEDNESS = 0.877  # the share of Euler's stress that a slender column reaches
_EXPECTED = 1.14  # takes that allowance out again

_SLENDERNESS = (5.0, 2000.0)  # a stub, and a tie rod; a length in mm over a radius in m is far beyond


class Brace(Law):
    """The stress against the strain of a whole steel brace, which loses strength and stiffness when it buckles.

    Attributes:
        slenderness: The effective length over the least radius of gyration.
        yield_stress: The expected one, and not the nominal, in Pa.
        modulus: In Pa.
        hardening: The slope after yield in tension, as a share of the modulus.
        residual: The share of the buckling stress that is left in the end.
        residual_at: The shortening at which only that is left, in buckling strains.
        pinch_deformation: As in `Hysteretic`.
        pinch_force: Likewise.
        unloading_decay: Likewise.
    """

    kind: Literal["brace"] = "brace"
    slenderness: Positive
    yield_stress: Positive
    modulus: Positive = 206e9
    hardening: Hardening = 0.005
    residual: Annotated[Number, Field(gt=0, le=1)] = 0.3
    residual_at: Annotated[Number, Field(gt=1)] = 5.0
    pinch_deformation: Share = 0.8
    pinch_force: Share = 0.4
    unloading_decay: Share = 0.3

    peak_oriented = True
    trial = staticmethod(Hysteretic.trial)
    unloading_stiffness = staticmethod(Hysteretic.unloading_stiffness)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.check_units:
            check_steel(self.modulus, self.yield_stress)
            least, most = _SLENDERNESS
            if not least <= self.slenderness <= most:
                fix = "Give the effective length over the radius of gyration, both in one unit"
                raise unit_slip(f"no brace has a slenderness of {self.slenderness:g}", fix)
        return self

    @property
    def buckling_stress(self) -> float:
        """Its strength in compression, in Pa."""
        euler = math.pi**2 * self.modulus / self.slenderness**2
        if self.yield_stress > _ELASTIC_FROM * euler:
            critical = _CROOKEDNESS * euler
        else:
            critical = _INELASTIC_BASE ** (self.yield_stress / euler) * self.yield_stress
        return min(_EXPECTED * critical, self.yield_stress)

    @property
    def stiffness(self) -> float:
        return self.modulus

    @property
    def yield_strain(self) -> float:
        """The shortening at which it buckles."""
        return self.buckling_stress / self.modulus

    def as_hysteretic(self) -> Hysteretic:
        """The same law, by its backbones."""
        at_yield = self.yield_stress / self.modulus
        tension = ((at_yield, self.yield_stress), (2 * at_yield, (1 + self.hardening) * self.yield_stress))
        buckled = (self.residual_at * self.yield_strain, self.residual * self.buckling_stress)
        return Hysteretic(
            backbone=tension,
            negative_backbone=((self.yield_strain, self.buckling_stress), buckled),
            pinch_deformation=self.pinch_deformation,
            pinch_force=self.pinch_force,
            unloading_decay=self.unloading_decay,
            check_units=False,
        )

    def constants(self) -> Any:
        return self.as_hysteretic().constants()

    def at_rest(self) -> Any:
        return self.as_hysteretic().at_rest()

    def _scaled(self, force: float, deformation: float) -> Law:
        """The column curve holds only for stress and strain, so this is a hysteretic law."""
        return self.as_hysteretic().scaled(force, deformation)

    def twin(self) -> Twin:
        return self.as_hysteretic().twin()
