"""What the hinges of Ibarra, Medina and Krawinkler (2005) share, as modified by Lignos and Krawinkler (2011).

The backbone is elastic up to the strength, hardens up to a cap, and falls to a residual strength. Each excursion
takes a share of what is left of it: (the excursion's energy / the energy that can still be dissipated)^exponent.
"""

from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, NamedTuple, Self

from pydantic import Field, model_validator

from structsim.errors import InputError
from structsim.kernels import kernel
from structsim.kernels.powers import power
from structsim.laws.base import DEFORMATION, FORCE, STIFFNESS, Dimension, Law, Share, unit_slip
from structsim.laws.sides import plain, two_sided
from structsim.laws.slips import check_yield_deformation
from structsim.settings import Number, Positive, Settings

_UNLIMITED = 1e100  # stands for a capacity or a deformation without limit, because OpenSees takes no infinity
_MOST_PLASTIC = 1.0  # rad or m; a rotation of 2% written as 2 is more
# A side's keys, in the order of the twins' arguments.
_SIDE_KEYS = ("plastic_deformation", "falling_deformation", "ultimate_deformation", "strength", "peak", "residual")


class IMKLimits(NamedTuple):
    """What never changes on one side, in positive numbers."""

    strength: float
    falling: float  # the slope after the cap, as a positive number
    residual: float
    ultimate: float
    rate: float  # the share of the deterioration that this side takes


class IMKRules(NamedTuple):
    stiffness: float
    elastic_limit: float  # the deformation that neither side yields within
    # For each mode of deterioration, the energy that can be dissipated, and the exponent.
    strength_energy: float
    strength_exponent: float
    cap_energy: float
    cap_exponent: float
    unloading_energy: float
    unloading_exponent: float
    reloading_energy: float
    reloading_exponent: float
    pinch_force: float
    pinch_offset: float  # where the pinching point lies, as a share of the permanent deformation; negative if nowhere


IMKConstants = two_sided("IMKConstants", IMKLimits, IMKRules)
_LIMITS = len(IMKLimits._fields)
_BOTH_LIMITS = 2 * _LIMITS


class IMKBackbone(NamedTuple):
    """One side's present backbone, in positive numbers."""

    strength: float
    hardening: float
    cap_strain: float
    cap_stress: float
    falling: float


@kernel
def limits_of(law: Any, sign: float) -> IMKLimits:
    fields = plain(*law)
    return IMKLimits(*(fields[:_LIMITS] if sign > 0 else fields[_LIMITS:_BOTH_LIMITS]))


@kernel
def on_backbone(backbone: IMKBackbone, strain: float) -> tuple[float, float]:
    """The force and the tangent on the two lines through the cap."""
    slope = backbone.hardening if strain <= backbone.cap_strain else -backbone.falling
    return backbone.cap_stress + slope * (strain - backbone.cap_strain), slope


@kernel
def loss(excursion: float, capacity_left: float, exponent: float) -> float:
    """The share that an excursion's energy takes. Over 1, the hinge has failed."""
    share = excursion / capacity_left
    if not share > 0:
        return 0.0
    return share if exponent == 1 else power(share, exponent)


@kernel
def unloading_loss(law: Any, state: Any) -> float:
    """The share of the unloading stiffness that a reversal takes. What springs back is not dissipated."""
    dissipated = state.work - 0.5 * state.stress**2 / state.unloading
    return loss(dissipated - state.counted, law.unloading_energy - dissipated, law.unloading_exponent)


@kernel
def excursion_losses(law: Any, state: Any) -> tuple[float, float, float]:
    """The shares of the strength, of the cap and of the reloading stiffness that go when the force changes sign."""
    excursion = max(state.work - state.counted, 0.0)
    return (
        loss(excursion, law.strength_energy - state.work, law.strength_exponent),
        loss(excursion, law.cap_energy - state.work, law.cap_exponent),
        loss(excursion, law.reloading_energy - state.work, law.reloading_exponent),
    )


@kernel
def deteriorated(
    old: IMKBackbone, stiffness: float, strength_left: float, cap_left: float, falling: float
) -> IMKBackbone:
    """The backbone with shares left of its hardening line and of its falling line, which takes a new slope."""
    strength = old.strength * strength_left
    hardening = old.hardening * strength_left
    hardening_intercept = strength - hardening * strength / stiffness
    falling_intercept = (old.cap_stress + old.falling * old.cap_strain) * cap_left
    closing = hardening + falling
    cap_strain = (falling_intercept - hardening_intercept) / closing if closing > 0 else 0.0
    return IMKBackbone(strength, hardening, cap_strain, hardening_intercept + hardening * cap_strain, falling)


class IMKSide(Settings):
    """The keys of one side's backbone, all positive.

    Attributes:
        strength: At yield, in N m or N.
        plastic_deformation: From yield to the cap, in rad or m.
        falling_deformation: From the cap to where the fall would reach no force, in rad or m.
        ultimate_deformation: Where it breaks, in rad or m. Without it, it never does.
        peak: The force at the cap, as a multiple of the strength.
        residual: The force at which the fall ends, as a share of the strength.
        deterioration: The share of the cyclic deterioration that this side takes.
    """

    strength: Positive
    plastic_deformation: Positive
    falling_deformation: Positive
    ultimate_deformation: Positive | None = None
    peak: Annotated[Number, Field(ge=1)] = 1.1
    residual: Annotated[Number, Field(ge=0, lt=1)] = 0.2
    deterioration: Share = 1.0

    def backbone(self, stiffness: float) -> IMKBackbone:
        """The backbone before any deterioration."""
        cap_stress = self.peak * self.strength
        return IMKBackbone(
            strength=self.strength,
            hardening=(cap_stress - self.strength) / self.plastic_deformation,
            cap_strain=self.strength / stiffness + self.plastic_deformation,
            cap_stress=cap_stress,
            falling=cap_stress / self.falling_deformation,
        )

    def limits(self, stiffness: float) -> IMKLimits:
        falling = self.backbone(stiffness).falling
        ultimate = self.ultimate_deformation or _UNLIMITED
        return IMKLimits(self.strength, falling, self.residual * self.strength, ultimate, self.deterioration)


class IMKMode(Settings):
    """One mode of cyclic deterioration, where it differs from the others."""

    energy_capacity: Positive | None = None  # without it, there is no such deterioration
    exponent: Positive = 1.0


class IMKHinge(Law, IMKSide):
    """The keys of the three hinges.

    Attributes:
        stiffness: In N m/rad or N/m.
        negative: A table of the keys from `strength` to `deterioration`, for the other side if it differs.
        energy_capacity: The energy that it can dissipate, over its strength, in rad or m. Without it, cycles do not
            weaken it.
        exponent: Of the share of that energy which an excursion takes.
        strength_mode: A table with another `energy_capacity` and `exponent`, for the deterioration of the strength.
        cap_mode: The same, for that of the falling branch.
        unloading_mode: The same, for that of the unloading stiffness.
    """

    stiffness: Positive
    negative: IMKSide | None = None
    energy_capacity: Positive | None = None
    exponent: Positive = 1.0
    strength_mode: IMKMode | None = None
    cap_mode: IMKMode | None = None
    unloading_mode: IMKMode | None = None

    modes: ClassVar[tuple[str, ...]]  # the keys of the modes of deterioration, in the order of the twin's arguments
    dimensions: ClassVar[dict[str, Dimension]] = {
        "stiffness": STIFFNESS,
        "strength": FORCE,
        "plastic_deformation": DEFORMATION,
        "falling_deformation": DEFORMATION,
        "ultimate_deformation": DEFORMATION,
        "energy_capacity": DEFORMATION,
    }

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_yield_deformation(self)
        for side in self._sides:
            if side.backbone(self.stiffness).hardening >= self.stiffness:
                raise InputError("it is no softer after yield than before; lower peak, or raise plastic_deformation")
            if self.check_units and side.plastic_deformation > _MOST_PLASTIC:
                raise unit_slip(f"its plastic_deformation is {side.plastic_deformation:g}", "Give it in rad or m")
        return self

    @property
    def _sides(self) -> tuple[IMKSide, IMKSide]:
        return self, self.negative or self

    @property
    def yield_strain(self) -> float:
        """That of the side which yields first."""
        return min(side.strength for side in self._sides) / self.stiffness

    def _mode(self, key: str) -> tuple[float, float]:
        """A mode's energy capacity and exponent."""
        if key not in self.modes:
            return _UNLIMITED, 1.0
        mode = getattr(self, key) or self
        return mode.energy_capacity or _UNLIMITED, mode.exponent

    def _pinching(self) -> tuple[float, float]:
        """The last two of the rules."""
        return 1.0, -1.0

    def constants(self) -> Any:
        positive, negative = (side.limits(self.stiffness) for side in self._sides)
        elastic_limit = min(self.yield_strain, positive.ultimate, negative.ultimate)
        deterioration = []
        for key in ("strength_mode", "cap_mode", "unloading_mode", "reloading_mode"):
            capacity, exponent = self._mode(key)
            deterioration += [capacity * self.strength, exponent]
        return IMKConstants(*positive, *negative, self.stiffness, elastic_limit, *deterioration, *self._pinching())

    def _weakened(self, stiffness: float, strength: float) -> Law:
        """It keeps its plastic deformations, unless it would then harden as steeply as it loads."""
        hardening = max(side.backbone(self.stiffness).hardening for side in self._sides)
        if hardening * strength >= self.stiffness * stiffness:
            return super()._weakened(stiffness, strength)
        return self._scaled(strength, 1.0).changed("stiffness", self.stiffness * stiffness)

    def _twin_arguments(self) -> tuple[float, ...]:
        sides = [getattr(side, key) for side in self._sides for key in _SIDE_KEYS]
        backbones = [_UNLIMITED if value is None else value for value in sides]
        capacities, exponents = zip(*map(self._mode, self.modes), strict=True)
        return self.stiffness, *backbones, *capacities, *exponents, *(side.deterioration for side in self._sides)

    @classmethod
    def _twin_keys(cls, numbers: Sequence[float]) -> dict[str, Any]:
        """The reverse of `_twin_arguments`. A capacity of 0 means no deterioration."""
        remaining = iter(numbers)
        stiffness = next(remaining)
        positive = {key: next(remaining) for key in _SIDE_KEYS}
        negative = {key: next(remaining) for key in _SIDE_KEYS}
        modes = {key: {"energy_capacity": next(remaining) or None} for key in cls.modes}
        for mode in modes.values():
            mode["exponent"] = next(remaining)
        for side in (positive, negative):
            side["deterioration"] = next(remaining)
        return {"stiffness": stiffness, **positive, "negative": negative, **modes, "check_units": False}
