"""Concrete that carries no tension. It unloads and reloads along one line, by Karsan and Jirsa (1969)."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Self

from structsim.kernels import kernel
from structsim.laws.base import Twin, twin_numbers
from structsim.laws.concrete_envelope import KentParkConcrete, envelope, envelope_keys

# The permanent shortening against the worst one, both in peak strains: Karsan and Jirsa's parabola, then a line.
_SET_SQUARE = 0.145
_SET_LINEAR = 0.13
_LINE_FROM = 2.0
_LINE_START = 0.834
_LINE_SLOPE = 0.707


class NoTensionConstants(NamedTuple):
    strength: float
    modulus: float
    peak_strain: float
    per_peak_strain: float
    crushing_strain: float
    softening: float  # the slope of the fall, as a positive number


class NoTensionState(NamedTuple):
    strain: float
    worst: float  # the greatest shortening so far


@kernel
def _unloading_slope(law: NoTensionConstants, worst: float, worst_pressure: float) -> float:
    """The slope from the worst point to the permanent shortening. It never exceeds the modulus."""
    reached = min(worst, law.crushing_strain) * law.per_peak_strain
    on_parabola = reached * (_SET_SQUARE * reached + _SET_LINEAR)
    on_line = _LINE_START + _LINE_SLOPE * (reached - _LINE_FROM)
    permanent = on_parabola if reached < _LINE_FROM else on_line
    recovery = worst - permanent * law.peak_strain
    return worst_pressure / recovery if worst_pressure < law.modulus * recovery else law.modulus


@kernel
def trial(
    law: NoTensionConstants, state: NoTensionState, strain: float, dt: float
) -> tuple[float, float, NoTensionState]:
    shortening = -strain
    worst = max(state.worst, shortening)
    worst_pressure, envelope_tangent = envelope(law, worst)
    slope = _unloading_slope(law, worst, worst_pressure)
    pressure = worst_pressure - slope * (worst - shortening)
    inner_tangent = slope if pressure >= 0 else 0.0
    tangent = envelope_tangent if shortening > state.worst else inner_tangent
    return min(-pressure, 0.0), tangent, NoTensionState(strain, worst)


@kernel
def unloading_stiffness(law: NoTensionConstants, state: NoTensionState) -> float:
    """The slope of the unloading line, or 0 while the crack is open."""
    _, tangent, _ = trial(law, state, state.strain, 0.0)
    return tangent


class ConcreteNoTension(KentParkConcrete):
    """Concrete that crushes, and is cracked from the start. Its modulus is 2 strength / peak_strain."""

    kind: Literal["concrete-no-tension"] = "concrete-no-tension"

    trial = staticmethod(trial)
    unloading_stiffness = staticmethod(unloading_stiffness)
    twin_name = "Concrete01"

    def constants(self) -> NoTensionConstants:
        return NoTensionConstants(**self._envelope_constants())

    def at_rest(self) -> NoTensionState:
        return NoTensionState(0.0, 0.0)

    def twin(self) -> Twin:
        return Twin("Concrete01", self._envelope_arguments())

    @classmethod
    def read_twin(cls, arguments: Sequence[Any]) -> Self:
        return cls(**envelope_keys(twin_numbers(arguments, 4)))
