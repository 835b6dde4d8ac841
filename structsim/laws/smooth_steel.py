"""Steel by Menegotto and Pinto (1973), with the isotropic hardening of Filippou, Popov and Bertero (1983).

From each reversal, the stress follows a curve between two asymptotes: the elastic line through the reversal, and
the hardening line ahead. With x the strain since the reversal, and the asymptotes meeting at x = span,

    stress = reversal stress + E x (b + (1 - b) / (1 + |x / span|^R)^(1 / R)).

The sharpness R falls with the plastic strain of the last excursion, which gives the Bauschinger effect.
"""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from structsim.errors import InputError
from structsim.kernels import kernel
from structsim.kernels.powers import exp2, log2, log2_one_plus, power
from structsim.laws.base import FORCE, STIFFNESS, Dimension, Hardening, Law, Twin, twin_numbers
from structsim.laws.slips import check_steel
from structsim.settings import NonNegative, Number, Positive

_GROWTH_EXPONENT = 0.8  # isotropic hardening grows with this power of the range of strain
_TWIN_DEFAULTS = (15.0, 0.925, 0.15, 0.0, 1.0, 0.0, 1.0, 0.0)  # R0, cR1, cR2, a1 to a4, and the initial stress


class SmoothSteelConstants(NamedTuple):
    modulus: float
    hardening_modulus: float
    plastic_compliance: float  # 1 / (modulus - hardening_modulus)
    yield_strain: float
    per_strain_range: float  # 1 / (2 yield_strain)
    sharpness: float
    sharpness_loss: float  # the most that the sharpness can fall by
    halfway_strain: float  # the plastic excursion that takes half of that
    tension_growth: float  # of the yield strain, for each unit of the state's growth
    compression_growth: float


class SmoothSteelState(NamedTuple):
    strain: float
    stress: float
    direction: float  # of the present branch: 1, -1, or 0 before any load
    reversal_strain: float
    reversal_stress: float
    span: float
    sharpness: float
    highest: float  # the extremes of strain so far, and at least the yield strain
    lowest: float
    growth: float  # the measure of isotropic hardening that the next branch will take


@kernel
def _new_branch(law: SmoothSteelConstants, state: SmoothSteelState, rising: bool) -> tuple[float, float]:
    """The span and the sharpness of a branch that starts at the state."""
    tension_yield = law.yield_strain + law.tension_growth * state.growth
    compression_yield = law.yield_strain + law.compression_growth * state.growth
    yield_ahead = tension_yield if rising else -compression_yield
    span = yield_ahead + (law.hardening_modulus * state.strain - state.stress) * law.plastic_compliance
    extreme = state.highest if rising else state.lowest
    excursion = abs(extreme - state.strain - span)
    return span, law.sharpness - law.sharpness_loss * excursion / (law.halfway_strain + excursion)


@kernel
def _transition(x: float, sharpness: float) -> tuple[float, float]:
    """(1 + x^R)^(-1 / R), and the derivative of x times that.

    Beyond x = 1 it is worked out as (1 + x^-R)^(-1 / R) / x. So the sum lies between 1 and 2, and is cheap to raise.
    """
    log_x = log2(x)
    lesser = exp2(-sharpness * abs(log_x))
    secant = exp2(-max(log_x, 0.0) - log2_one_plus(lesser) * (1 / sharpness))
    return secant, secant * ((lesser if log_x > 0 else 1.0) / (1 + lesser))


@kernel
def _with_growth(
    law: SmoothSteelConstants, state: SmoothSteelState, strain: float, grows: bool
) -> tuple[float, float, SmoothSteelState]:
    step = strain - state.strain
    rising = step > 0
    heading = 1.0 if rising else -1.0
    turns = (step != 0) & (heading != state.direction)
    new_span, new_sharpness = _new_branch(law, state, rising)
    direction = heading if turns else state.direction
    reversal_strain = state.strain if turns else state.reversal_strain
    reversal_stress = state.stress if turns else state.reversal_stress
    span = new_span if turns else state.span
    sharpness = new_sharpness if turns else state.sharpness

    travel = strain - reversal_strain
    secant_share, tangent_share = _transition(abs(travel / span), sharpness)
    fading_modulus = law.modulus - law.hardening_modulus
    stress = reversal_stress + law.hardening_modulus * travel + (fading_modulus * travel) * secant_share
    tangent = law.hardening_modulus + fading_modulus * tangent_share

    highest = max(state.highest, strain)
    lowest = min(state.lowest, strain)
    growth = abs(direction) * power((highest - lowest) * law.per_strain_range, _GROWTH_EXPONENT) if grows else 0.0
    after = SmoothSteelState(
        strain, stress, direction, reversal_strain, reversal_stress, span, sharpness, highest, lowest, growth
    )
    return stress, tangent, after


@kernel
def trial(
    law: SmoothSteelConstants, state: SmoothSteelState, strain: float, dt: float
) -> tuple[float, float, SmoothSteelState]:
    return _with_growth(law, state, strain, True)


@kernel
def kinematic_trial(
    law: SmoothSteelConstants, state: SmoothSteelState, strain: float, dt: float
) -> tuple[float, float, SmoothSteelState]:
    """Most steels have no isotropic hardening, whose power is a quarter of the work."""
    return _with_growth(law, state, strain, False)


@kernel
def unloading_stiffness(law: SmoothSteelConstants, state: SmoothSteelState) -> float:
    return law.modulus


class SmoothSteel(Law):
    """Steel whose loops have rounded corners, as those of reinforcing bars do. It is Menegotto and Pinto's curve.

    Attributes:
        yield_stress: In Pa.
        modulus: In Pa.
        hardening: The slope after yield, as a share of the modulus.
        sharpness: Of the first corner, which is OpenSees's R0.
        sharpness_loss: The share of it that long excursions take (cR1).
        halfway_excursion: The plastic excursion that takes half as much, in yield strains (cR2).
        isotropic_tension: The yield stress in tension grows by this share, times (range of strain / 2 yield
            strains)^0.8.
        isotropic_compression: The same in compression.
    """

    kind: Literal["smooth-steel"] = "smooth-steel"
    yield_stress: Positive
    modulus: Positive = 206e9
    hardening: Hardening = 0.01
    sharpness: Annotated[Number, Field(ge=1, le=100)] = 18.0
    sharpness_loss: Annotated[Number, Field(ge=0, lt=1)] = 0.925
    halfway_excursion: Positive = 0.15
    isotropic_tension: NonNegative = 0.0
    isotropic_compression: NonNegative = 0.0

    trial = staticmethod(trial)
    unloading_stiffness = staticmethod(unloading_stiffness)
    twin_name = "Steel02"
    dimensions: ClassVar[dict[str, Dimension]] = {"modulus": STIFFNESS, "yield_stress": FORCE}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.check_units:
            check_steel(self.modulus, self.yield_stress)
        return self

    @property
    def own_trial(self) -> Callable[..., Any]:
        return trial if self.isotropic_tension or self.isotropic_compression else kinematic_trial

    @property
    def stiffness(self) -> float:
        return self.modulus

    @property
    def yield_strain(self) -> float:
        return self.yield_stress / self.modulus

    def constants(self) -> SmoothSteelConstants:
        return SmoothSteelConstants(
            modulus=self.modulus,
            hardening_modulus=self.hardening * self.modulus,
            plastic_compliance=1 / (self.modulus * (1 - self.hardening)),
            yield_strain=self.yield_strain,
            per_strain_range=0.5 / self.yield_strain,
            sharpness=self.sharpness,
            sharpness_loss=self.sharpness * self.sharpness_loss,
            halfway_strain=self.halfway_excursion * self.yield_strain,
            tension_growth=self.isotropic_tension * self.yield_strain,
            compression_growth=self.isotropic_compression * self.yield_strain,
        )

    def at_rest(self) -> SmoothSteelState:
        return SmoothSteelState(
            strain=0.0,
            stress=0.0,
            direction=0.0,
            reversal_strain=0.0,
            reversal_stress=0.0,
            span=self.yield_strain,
            sharpness=self.sharpness,
            highest=self.yield_strain,
            lowest=-self.yield_strain,
            growth=0.0,
        )

    def twin(self) -> Twin:
        corners = (self.sharpness, self.sharpness_loss, self.halfway_excursion)
        isotropic = (self.isotropic_compression, 1.0, self.isotropic_tension, 1.0)
        return Twin("Steel02", (self.yield_stress, self.modulus, self.hardening, *corners, *isotropic))

    @classmethod
    def read_twin(cls, arguments: Sequence[Any]) -> Self:
        yield_stress, modulus, hardening, *optional = twin_numbers(arguments, 3, 6, 10, 11)
        optional += _TWIN_DEFAULTS[len(optional) :]
        sharpness, loss, halfway, a1, a2, a3, a4, initial_stress = optional
        if initial_stress:
            raise InputError("the smooth-steel law has no initial stress; leave out sigInit")
        if min(a2, a4) <= 0:
            raise InputError("a2 and a4 should be greater than 0")
        return cls(
            yield_stress=yield_stress,
            modulus=modulus,
            hardening=hardening,
            sharpness=sharpness,
            sharpness_loss=loss,
            halfway_excursion=halfway,
            isotropic_compression=a1 / a2**_GROWTH_EXPONENT,
            isotropic_tension=a3 / a4**_GROWTH_EXPONENT,
            check_units=False,
        )
