"""A spring that bears only once a gap has closed, and may then yield."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal, NamedTuple, Self

from pydantic import model_validator

from structsim.errors import InputError
from structsim.kernels import kernel
from structsim.laws.base import DEFORMATION, FORCE, STIFFNESS, Dimension, Hardening, Law, Twin, twin_numbers, unit_slip
from structsim.settings import NonNegative, Positive, Word

_NEVER = 1e30  # the stretch at yield of a spring without a strength, because OpenSees takes no infinity
_WIDEST = 2.0  # m; the moats of isolated buildings are under about 1


class GapConstants(NamedTuple):
    sign: float  # of the deformation that closes the gap
    gap: float
    stiffness: float
    hardening_stiffness: float
    hardening_intercept: float  # the force of the yield line at the first gap
    recovers: float  # 1 or 0


class GapState(NamedTuple):
    closure: float  # the deformation, counted towards the spring
    contact: float  # the closure at which the spring starts to bear


@kernel
def trial(law: GapConstants, state: GapState, strain: float, dt: float) -> tuple[float, float, GapState]:
    closure = law.sign * strain
    contact = state.contact
    force = law.stiffness * (closure - contact)
    tangent = law.stiffness
    strength = law.hardening_intercept + law.hardening_stiffness * (closure - law.gap)
    if closure < contact:
        force = 0.0
        tangent = 0.0
        if law.recovers > 0 and closure > law.gap:
            contact = closure
    elif force > strength:
        force = strength
        tangent = law.hardening_stiffness
        contact = closure - force / law.stiffness
    return law.sign * force, tangent, GapState(closure, contact)


@kernel
def unloading_stiffness(law: GapConstants, state: GapState) -> float:
    return law.stiffness if state.closure >= state.contact else 0.0


class Gap(Law):
    """A spring that acts once a gap has closed: pounding, a stop, a support that can lift off, or a slack tie.

    Attributes:
        contact_stiffness: In N/m.
        gap: Its width, in m.
        closes_in: "compression" or "tension".
        strength: The force at which the spring yields, in N. Without it, the spring stays elastic.
        hardening: The slope after yield, as a share of the contact stiffness.
        recovers: Whether the gap that yielding has added closes again as the load goes.
    """

    kind: Literal["gap"] = "gap"
    contact_stiffness: Positive
    gap: NonNegative
    closes_in: Word[Literal["compression", "tension"]] = "compression"
    strength: Positive | None = None
    hardening: Hardening = 0.0
    recovers: bool = False

    trial = staticmethod(trial)
    unloading_stiffness = staticmethod(unloading_stiffness)
    twin_name = "ElasticPPGap"
    dimensions: ClassVar[dict[str, Dimension]] = {"contact_stiffness": STIFFNESS, "gap": DEFORMATION, "strength": FORCE}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.check_units and self.gap > _WIDEST:
            raise unit_slip(f"the gap is {self.gap:g} m wide", "Is it in mm? Give it in metres")
        return self

    @property
    def stiffness(self) -> float:
        return 0.0 if self.gap else self.contact_stiffness

    @property
    def yield_strain(self) -> float | None:
        return self.gap + self.strength / self.contact_stiffness if self.strength else None

    @property
    def _sign(self) -> float:
        return 1.0 if self.closes_in == "tension" else -1.0

    @property
    def _strength(self) -> float:
        return self.strength or _NEVER * self.contact_stiffness

    def constants(self) -> GapConstants:
        return GapConstants(
            sign=self._sign,
            gap=self.gap,
            stiffness=self.contact_stiffness,
            hardening_stiffness=self.hardening * self.contact_stiffness,
            hardening_intercept=(1 - self.hardening) * self._strength,
            recovers=float(self.recovers),
        )

    def at_rest(self) -> GapState:
        return GapState(0.0, self.gap)

    def _weakened(self, stiffness: float, strength: float) -> Law:
        """The gap keeps its width."""
        return super()._weakened(stiffness, strength).changed("gap", self.gap)

    def twin(self) -> Twin:
        numbers = (self.contact_stiffness, self._sign * self._strength, self._sign * self.gap, self.hardening)
        return Twin("ElasticPPGap", numbers if self.recovers else (*numbers, "damage"))

    @classmethod
    def read_twin(cls, arguments: Sequence[Any]) -> Self:
        numbers = list(arguments)
        word = numbers.pop() if numbers and isinstance(numbers[-1], str) else "noDamage"
        stiffness, strength, gap, *optional = twin_numbers(numbers, 3, 4)
        if strength * gap < 0:
            raise InputError("the gap law is not loaded at rest; give Fy and gap the same sign")
        return cls(
            contact_stiffness=stiffness,
            gap=abs(gap),
            closes_in="tension" if strength > 0 else "compression",
            strength=abs(strength),
            hardening=optional[0] if optional else 0.0,
            recovers=word not in ("damage", "Damage"),
            check_units=False,
        )
