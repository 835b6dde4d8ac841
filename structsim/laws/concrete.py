"""Concrete that cracks and crushes, by Yassin (1994).

All reloading lines point at one focus, which lies on the first elastic line on the side of tension. Where the present
one reaches zero stress, the crack closes. Inside that strain, the stress moves elastically between the reloading line
and a line of half its slope. Outside it, tension rises to its strength, softens, and unloads along a secant.
"""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from structsim.errors import InputError
from structsim.kernels import kernel
from structsim.laws.base import Share, Twin, ratio, twin_numbers
from structsim.laws.concrete_envelope import KentParkConcrete, envelope, envelope_keys
from structsim.settings import Number, Positive


class ConcreteConstants(NamedTuple):
    strength: float
    modulus: float
    peak_strain: float
    per_peak_strain: float
    crushing_strain: float
    softening: float  # the slope of the fall in compression, as a positive number
    focus_strain: float
    focus_stress: float
    cracking_strain: float
    tension_softening: float  # the slope of the fall in tension, as a positive number
    open_strain: float  # where that fall reaches zero


class ConcreteState(NamedTuple):
    strain: float
    stress: float
    worst: float  # the greatest shortening so far
    widest: float  # the greatest strain so far beyond the closing of the crack


@kernel
def _reloading_line(law: ConcreteConstants, worst: float, worst_pressure: float) -> tuple[float, float]:
    """The slope of the line from the worst point to the focus, and the strain at which the crack closes."""
    rise = worst_pressure + law.focus_stress
    run = worst + law.focus_strain
    return rise / run, worst_pressure * run / rise - worst  # neither division waits for the other


@kernel
def _tension_secant(law: ConcreteConstants, widest: float) -> float:
    """The stiffness in tension that is left after an opening."""
    remaining = law.tension_softening * max(law.open_strain - widest, 0.0)
    return remaining / widest if widest > law.cracking_strain else law.modulus


@kernel
def trial(law: ConcreteConstants, state: ConcreteState, strain: float, dt: float) -> tuple[float, float, ConcreteState]:
    worst = max(state.worst, -strain)
    worst_pressure, envelope_tangent = envelope(law, worst)
    slope, closing_strain = _reloading_line(law, worst, worst_pressure)
    opening = strain - closing_strain
    widest = max(state.widest, opening)

    stress = state.stress + law.modulus * (strain - state.strain)
    tangent = law.modulus
    if stress < slope * opening:
        stress = slope * opening
        tangent = slope
    if stress > 0.5 * slope * opening:
        stress = 0.5 * slope * opening
        tangent = 0.5 * slope

    secant = _tension_secant(law, widest)
    if opening > 0:
        stress = secant * opening
        tangent = secant
    if (opening > max(state.widest, law.cracking_strain)) & (opening < law.open_strain):
        tangent = -law.tension_softening

    if -strain > state.worst:
        stress = -worst_pressure
        tangent = envelope_tangent
    return stress, tangent, ConcreteState(strain, stress, worst, widest)


@kernel
def unloading_stiffness(law: ConcreteConstants, state: ConcreteState) -> float:
    """The modulus under pressure, and the secant while the crack is open."""
    return law.modulus if state.stress < 0 else _tension_secant(law, state.widest)


class Concrete(KentParkConcrete):
    """Concrete that cracks in tension and crushes in compression. Its modulus is 2 strength / peak_strain.

    All keys are positive, and the defaults suit unconfined concrete.

    Attributes:
        tension: The tensile strength, as a share of the strength.
        tension_softening: The slope of the fall after cracking, as a share of the modulus.
        reloading: The slope of reloading at the crushing strain, as a share of the modulus.

    Example:
        ```python
        import structsim as ss

        concrete = ss.laws.Concrete(strength=30e6)
        print(concrete.respond([-0.001, -0.002, -0.004]))  # Pa
        ```
    """

    kind: Literal["concrete"] = "concrete"
    tension: Share = 0.1
    tension_softening: Positive = 0.05
    reloading: Annotated[Number, Field(gt=0, lt=1)] = 0.1

    trial = staticmethod(trial)
    unloading_stiffness = staticmethod(unloading_stiffness)
    twin_name = "Concrete02"

    @model_validator(mode="after")
    def _check_focus(self) -> Self:
        if self._focus_strain <= 0:
            secant = self.residual * self.strength / (self.crushing_strain * self.stiffness)
            raise InputError(
                f"with a reloading slope of {self.reloading:g}, crushed concrete would unload to a greater length than "
                f"it began with; set reloading above {secant:.3g}, or lower the residual strength"
            )
        return self

    @property
    def _focus_strain(self) -> float:
        """Where the reloading line from the crushing point meets the first elastic line."""
        elastic_strain = self.residual * self.strength / self.stiffness
        return (self.reloading * self.crushing_strain - elastic_strain) / (1 - self.reloading)

    def constants(self) -> ConcreteConstants:
        cracking_strain = self.tension * self.strength / self.stiffness
        return ConcreteConstants(
            **self._envelope_constants(),
            focus_strain=self._focus_strain,
            focus_stress=self._focus_strain * self.stiffness,
            cracking_strain=cracking_strain,
            tension_softening=self.tension_softening * self.stiffness,
            open_strain=cracking_strain * (1 + 1 / self.tension_softening),
        )

    def at_rest(self) -> ConcreteState:
        return ConcreteState(0.0, 0.0, 0.0, 0.0)

    def twin(self) -> Twin:
        tension = (self.tension * self.strength, self.tension_softening * self.stiffness)
        return Twin("Concrete02", (*self._envelope_arguments(), self.reloading, *tension))

    @classmethod
    def read_twin(cls, arguments: Sequence[Any]) -> Self:
        numbers = twin_numbers(arguments, 4, 7)
        keys = envelope_keys(numbers)
        if len(numbers) == 4:  # our defaults are the twin's
            return cls(**keys)
        reloading, tensile_strength, tension_softening = numbers[4:]
        modulus = ratio(2 * keys["strength"], keys["peak_strain"])
        return cls(
            **keys,
            reloading=reloading,
            tension=tensile_strength / keys["strength"],
            tension_softening=tension_softening / modulus,
        )
