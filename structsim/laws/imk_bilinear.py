"""The hinge of Ibarra, Medina and Krawinkler with full loops: it is elastic until it meets a backbone."""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Self

from structsim.kernels import kernel
from structsim.laws.base import Twin, twin_numbers
from structsim.laws.imk import (
    IMKBackbone,
    IMKHinge,
    IMKLimits,
    deteriorated,
    excursion_losses,
    limits_of,
    on_backbone,
    unloading_loss,
)
from structsim.laws.sides import joined, plain, two_sided

# How far it has come.
_ELASTIC = 0.0
_YIELDED = 1.0
_AT_RESIDUAL = 2.0
_FAILED = 3.0

_RESIDUAL_UNLOADING = 0.5  # of the first stiffness, once the residual strength was reached


class IMKBilinearCourse(NamedTuple):
    strain: float
    stress: float
    unloading: float  # stiffness
    work: float
    counted: float  # the work up to the last change of the force's sign
    yielding: float  # 1 from meeting a backbone until the next reversal, and otherwise 0
    stage: float
    broken: float  # the sign of the side that has lost all its strength, or 0


IMKBilinearState = two_sided("IMKBilinearState", IMKBackbone, IMKBilinearCourse)
_SIDE = len(IMKBackbone._fields)
_BOTH_SIDES = 2 * _SIDE


@kernel
def _backbone_of(state: Any, sign: float) -> IMKBackbone:
    fields = plain(*state)
    return IMKBackbone(*(fields[:_SIDE] if sign > 0 else fields[_SIDE:_BOTH_SIDES]))


@kernel
def _after_reversal(law: Any, state: Any) -> tuple[float, bool]:
    """The unloading stiffness on leaving a backbone, and whether the hinge fails by it."""
    lost = unloading_loss(law, state)
    if state.stage >= _AT_RESIDUAL:
        return _RESIDUAL_UNLOADING * law.stiffness, lost > 1
    return state.unloading * max(1 - lost, 0.0), lost > 1


@kernel
def _after_excursion(
    law: Any, limits: IMKLimits, old: IMKBackbone, strength_loss: float, cap_loss: float, at_residual: float
) -> IMKBackbone:
    """The backbone ahead when the force changes sign. Loading reaches the residual force at `at_residual`."""
    strength_left = 1 - limits.rate * strength_loss
    above_residual = max(old.strength * strength_left - limits.residual, 0.0) / (limits.strength - limits.residual)
    new = deteriorated(old, law.stiffness, strength_left, 1 - limits.rate * cap_loss, limits.falling * above_residual)
    if new.cap_stress < limits.residual:
        return IMKBackbone(limits.residual, 0.0, 0.0, limits.residual, 0.0)
    steepest = (new.cap_stress - limits.residual) / (new.cap_strain - at_residual)  # that stays above the residual
    hardening = steepest if 0 < steepest < new.hardening else new.hardening
    return IMKBackbone(new.strength, hardening, new.cap_strain, new.cap_stress, new.falling)


@kernel
def _bound(backbone: IMKBackbone, residual: float, broken: float, strain: float) -> tuple[float, float]:
    """The greatest force, and its tangent. `broken` is positive for this side, and negative for the other."""
    if broken > 0:
        return 0.0, 0.0
    stress, tangent = on_backbone(backbone, strain)
    if broken < 0 or stress < residual:
        return residual, 0.0
    return stress, tangent


@kernel
def _is_at_residual(backbone: IMKBackbone, residual: float, strain: float, stress: float) -> bool:
    if backbone.falling == 0:
        return stress == residual
    return backbone.cap_stress - backbone.falling * (strain - backbone.cap_strain) <= residual


@kernel
def _inelastic_step(law: Any, state: Any, sign: float, strain: float) -> tuple[float, float, Any]:
    """`trial` for a step along `sign`. Here, `strain` and the forces count along it too."""
    limits = limits_of(law, sign)
    ahead = _backbone_of(state, sign)
    behind = _backbone_of(state, -sign)
    last_strain = sign * state.strain
    last_stress = sign * state.stress
    unloading = state.unloading
    counted = state.counted
    yielding = state.yielding > 0
    exhausted = False

    if yielding and (last_stress < 0 or (last_stress == 0 and last_strain <= 0)):
        yielding = False
        unloading, exhausted = _after_reversal(law, state)
    stress = last_stress + unloading * (strain - last_strain)
    tangent = unloading
    if not yielding and last_stress * stress <= 0 and state.stage > _ELASTIC:
        strength_loss, cap_loss, _ = excursion_losses(law, state)
        counted = state.work
        if max(strength_loss, cap_loss) > 1:
            exhausted = True
        elif not exhausted:
            at_residual = last_strain + (limits.residual - last_stress) / unloading
            ahead = _after_excursion(law, limits, ahead, strength_loss, cap_loss, at_residual)

    bound, bound_tangent = _bound(ahead, limits.residual, sign * state.broken, strain)
    if stress > bound:
        stress = bound
        tangent = bound_tangent
        yielding = True

    stage = max(state.stage, _YIELDED) if yielding else state.stage
    broken = state.broken
    spent_ahead = _is_at_residual(ahead, limits.residual, strain, stress)
    spent_behind = _is_at_residual(behind, limits_of(law, -sign).residual, -strain, -stress)
    if exhausted or strain >= limits.ultimate or (yielding and stress <= 0):
        stage = _FAILED if exhausted or broken == -sign else _AT_RESIDUAL
        broken = sign
        stress = 0.0
        tangent = 0.0
    elif spent_ahead or spent_behind:
        stage = _AT_RESIDUAL

    work = state.work + 0.5 * (last_stress + stress) * (strain - last_strain)
    flag = 1.0 if yielding else 0.0
    course = IMKBilinearCourse(sign * strain, sign * stress, unloading, work, counted, flag, stage, broken)
    return sign * stress, tangent, IMKBilinearState(*joined(sign, ahead, behind, course))


@kernel
def unloading_stiffness(law: Any, state: Any) -> float:
    """That of the next unloading, or 0 if the hinge is broken and carries nothing."""
    if state.broken != 0 and state.stress == 0:
        return 0.0
    return _after_reversal(law, state)[0] if state.yielding > 0 else state.unloading


@kernel
def trial(law: Any, state: Any, strain: float, dt: float) -> tuple[float, float, Any]:
    if state.stage == _ELASTIC and abs(strain) < law.elastic_limit:
        stress = law.stiffness * strain
        course = IMKBilinearCourse(strain, stress, law.stiffness, 0.5 * stress * strain, 0.0, 0.0, _ELASTIC, 0.0)
        return stress, law.stiffness, IMKBilinearState(*(plain(*state)[:_BOTH_SIDES] + plain(*course)))
    if strain == state.strain or state.stage == _FAILED:
        return state.stress, unloading_stiffness(law, state), state
    sign = math.copysign(1.0, strain - state.strain)
    return _inelastic_step(law, state, sign, sign * strain)


class IMKBilinear(IMKHinge):
    """The plastic hinge of a steel member, which loses strength and stiffness as it buckles locally.

    It is the model of Ibarra, Medina and Krawinkler. All keys are positive.

    Example:
        ```python
        import structsim as ss

        hinge = ss.laws.IMKBilinear(stiffness=1e8, strength=5e5, plastic_deformation=0.025, falling_deformation=0.15)
        print(hinge.respond([0.005, 0.03, 0.08]))  # N m
        ```
    """

    kind: Literal["imk-bilinear"] = "imk-bilinear"

    trial = staticmethod(trial)
    unloading_stiffness = staticmethod(unloading_stiffness)
    twin_name = "IMKBilin"
    modes = ("strength_mode", "cap_mode", "unloading_mode")

    def at_rest(self) -> Any:
        positive, negative = (side.backbone(self.stiffness) for side in self._sides)
        course = IMKBilinearCourse(0.0, 0.0, self.stiffness, 0.0, 0.0, 0.0, _ELASTIC, 0.0)
        return IMKBilinearState(*positive, *negative, *course)

    def twin(self) -> Twin:
        return Twin("IMKBilin", self._twin_arguments())

    @classmethod
    def read_twin(cls, arguments: Sequence[Any]) -> Self:
        return cls(**cls._twin_keys(twin_numbers(arguments, 21)))
