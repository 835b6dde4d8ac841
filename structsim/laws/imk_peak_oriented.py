"""The hinge of Ibarra, Medina and Krawinkler that reloads towards its furthest point.

From zero force it heads for up to three points in turn: a pinching point if the law has one, the point where it last
turned back if that lies above the straight way, and the furthest point so far. Then it follows the backbone.
"""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Self

from structsim.kernels import kernel
from structsim.laws.base import Twin, twin_numbers
from structsim.laws.imk import (
    IMKBackbone,
    IMKHinge,
    IMKLimits,
    IMKMode,
    deteriorated,
    excursion_losses,
    limits_of,
    on_backbone,
    unloading_loss,
)
from structsim.laws.sides import joined, plain, two_sided

# The branch that it is on. It loads on those after _UNLOADING.
_FAILED = -1.0
_ELASTIC = 0.0
_UNLOADING = 1.0
_TO_PINCH = 2.0
_TO_TURN = 3.0
_TO_PEAK = 4.0
_BACKBONE = 5.0

_NOWHERE = -1e100  # the deformation of a pinching point that is always behind


class PathPoint(NamedTuple):
    strain: float
    stress: float


class PeakOrientedSide(NamedTuple):
    """One side's backbone, the point where it last turned back, and its furthest point, in positive numbers."""

    strength: float
    hardening: float
    cap_strain: float
    cap_stress: float
    falling: float
    turn_strain: float
    turn_stress: float
    peak_strain: float
    peak_stress: float


class PeakOrientedCourse(NamedTuple):
    strain: float
    stress: float
    direction: float  # of the last step
    branch: float
    slope: float  # of that branch
    unloading: float  # stiffness
    work: float
    counted: float  # the work up to the last change of the force's sign
    pinch_strain: float  # counted towards the side that carries the force
    pinch_stress: float


PeakOrientedState = two_sided("PeakOrientedState", PeakOrientedSide, PeakOrientedCourse)
_BACKBONE_FIELDS = len(IMKBackbone._fields)
_SIDE = len(PeakOrientedSide._fields)
_BOTH_SIDES = 2 * _SIDE


@kernel
def _side_of(state: Any, sign: float) -> tuple[IMKBackbone, PathPoint, PathPoint]:
    """A side's backbone, turning point and furthest point."""
    fields = plain(*state)
    own = fields[:_SIDE] if sign > 0 else fields[_SIDE:_BOTH_SIDES]
    side = PeakOrientedSide(*own)
    turn = PathPoint(side.turn_strain, side.turn_stress)
    return IMKBackbone(*own[:_BACKBONE_FIELDS]), turn, PathPoint(side.peak_strain, side.peak_stress)


@kernel
def _slope(start: PathPoint, end: PathPoint) -> float:
    return (end.stress - start.stress) / (end.strain - start.strain)


@kernel
def _precedes(first: PathPoint, second: PathPoint) -> bool:
    return first.strain < second.strain and first.stress < second.stress


@kernel
def _way_on(start: PathPoint, turn: PathPoint, peak: PathPoint) -> tuple[float, float]:
    """The branch from a point, and its slope: by way of the turning point, if that lies above the straight way."""
    straight = _slope(start, peak)
    if start.strain < turn.strain and turn.stress < peak.stress and _slope(start, turn) > straight:
        return _TO_TURN, _slope(start, turn)
    return _TO_PEAK, straight


@kernel
def _way_from_turn(turn: PathPoint, pinch: PathPoint, peak: PathPoint) -> tuple[float, float]:
    """Likewise after a partial unloading: by way of the pinching point, if that lies below the straight way."""
    straight = _slope(turn, peak)
    if _precedes(turn, pinch) and _precedes(pinch, peak) and _slope(turn, pinch) < straight:
        return _TO_PINCH, _slope(turn, pinch)
    return _TO_PEAK, straight


@kernel
def _moved_peak(stiffness: float, limits: IMKLimits, backbone: IMKBackbone, strain: float) -> PathPoint:
    """The furthest point, on a backbone that has deteriorated."""
    stress = stiffness * strain if stiffness * strain < backbone.strength else on_backbone(backbone, strain)[0]
    return PathPoint(strain, max(stress, limits.residual))


@kernel
def _pinching_point(law: Any, start: PathPoint, peak: PathPoint, unloading: float) -> PathPoint:
    if law.pinch_offset < 0:
        return PathPoint(_NOWHERE, 0.0)
    strain = law.pinch_offset * (peak.strain - peak.stress / unloading)
    return PathPoint(strain, law.pinch_force * _slope(start, peak) * (strain - start.strain))


@kernel
def _past_points(
    branch: float, slope: float, strain: float, pinch: PathPoint, turn: PathPoint, peak: PathPoint
) -> tuple[float, float]:
    """The branch and its slope at the end of a step, which may pass several points."""
    if branch == _TO_PINCH and strain > pinch.strain:
        branch, slope = _way_on(pinch, turn, peak)
    if branch == _TO_TURN and strain > turn.strain:
        branch = _TO_PEAK
        slope = _slope(turn, peak)
    if branch in (_TO_PEAK, _ELASTIC) and strain > peak.strain:
        branch = _BACKBONE
    return branch, slope


@kernel
def _target(branch: float, pinch: PathPoint, turn: PathPoint, peak: PathPoint) -> PathPoint:
    if branch == _TO_PINCH:
        return pinch
    return turn if branch == _TO_TURN else peak


@kernel
def _on_envelope(backbone: IMKBackbone, residual: float, strain: float) -> tuple[float, float]:
    """The force and the tangent on the backbone, whose fall ends at the residual force."""
    stress, slope = on_backbone(backbone, strain)
    if strain > backbone.cap_strain and stress < residual:
        return residual, 0.0
    return stress, slope


@kernel
def _inelastic_step(law: Any, state: Any, sign: float, strain: float) -> tuple[float, float, Any]:
    """`trial` for a step along `sign`. Here, `strain` and the forces count along it too."""
    limits = limits_of(law, sign)
    backbone, turn, peak = _side_of(state, sign)
    backbone_behind, turn_behind, peak_behind = _side_of(state, -sign)
    last = PathPoint(sign * state.strain, sign * state.stress)
    pinch = PathPoint(state.pinch_strain, state.pinch_stress)
    branch = state.branch
    slope = state.slope
    unloading = state.unloading
    counted = state.counted
    worst_loss = 0.0

    if branch > _UNLOADING and sign != state.direction:
        branch = _UNLOADING
        turn_behind = PathPoint(-last.strain, -last.stress)
        if turn_behind.strain > peak_behind.strain:
            peak_behind = turn_behind
        worst_loss = unloading_loss(law, state)
        unloading *= 1 - worst_loss
    stress = last.stress + unloading * (strain - last.strain)

    if branch == _UNLOADING and last.stress * stress <= 0:
        strength_loss, cap_loss, reloading_loss = excursion_losses(law, state)
        worst_loss = max(worst_loss, strength_loss, cap_loss, reloading_loss)
        counted = state.work
        strength_left = 1 - limits.rate * strength_loss
        backbone = deteriorated(backbone, law.stiffness, strength_left, 1 - limits.rate * cap_loss, backbone.falling)
        peak = _moved_peak(law.stiffness, limits, backbone, peak.strain * (1 + limits.rate * reloading_loss))
        start = PathPoint(last.strain - last.stress / unloading, 0.0)
        pinch = _pinching_point(law, start, peak, unloading)
        branch, slope = (_TO_PINCH, _slope(start, pinch)) if start.strain < pinch.strain else _way_on(start, turn, peak)
    elif branch == _UNLOADING and last.stress > 0 and strain > turn.strain:
        branch, slope = _way_from_turn(turn, pinch, peak)

    branch, slope = _past_points(branch, slope, strain, pinch, turn, peak)
    if branch <= _UNLOADING:
        slope = unloading
    elif branch < _BACKBONE:
        target = _target(branch, pinch, turn, peak)
        stress = target.stress + slope * (strain - target.strain)
    else:
        stress, slope = _on_envelope(backbone, limits.residual, strain)

    spent = branch == _BACKBONE and strain > backbone.cap_strain and stress == 0
    if spent or worst_loss >= 1 or peak.stress == 0 or strain >= limits.ultimate:
        return 0.0, 0.0, _on_branch(state, _FAILED, sign * strain, 0.0)
    work = state.work + 0.5 * (last.stress + stress) * (strain - last.strain)
    course = PeakOrientedCourse(
        sign * strain, sign * stress, sign, branch, slope, unloading, work, counted, pinch.strain, pinch.stress
    )
    ahead = plain(*backbone) + plain(*turn) + plain(*peak)
    behind = plain(*backbone_behind) + plain(*turn_behind) + plain(*peak_behind)
    return sign * stress, slope, PeakOrientedState(*joined(sign, ahead, behind, course))


@kernel
def _on_branch(state: Any, branch: float, strain: float, stiffness: float) -> Any:
    """The state on a line through the origin, where no history counts: before yield, or after failure."""
    stress = stiffness * strain
    course = PeakOrientedCourse(strain, stress, 0.0, branch, stiffness, stiffness, 0.5 * stress * strain, 0.0, 0.0, 0.0)
    return PeakOrientedState(*(plain(*state)[:_BOTH_SIDES] + plain(*course)))


@kernel
def unloading_stiffness(law: Any, state: Any) -> float:
    """That of the next unloading, or 0 after failure."""
    if state.branch > _UNLOADING:
        return state.unloading * max(1 - unloading_loss(law, state), 0.0)
    return state.unloading


@kernel
def trial(law: Any, state: Any, strain: float, dt: float) -> tuple[float, float, Any]:
    if state.branch == _FAILED or (state.branch == _ELASTIC and abs(strain) < law.elastic_limit):
        return state.unloading * strain, state.unloading, _on_branch(state, state.branch, strain, state.unloading)
    if strain == state.strain:
        return state.stress, unloading_stiffness(law, state), state
    sign = math.copysign(1.0, strain - state.strain)
    return _inelastic_step(law, state, sign, sign * strain)


class PeakOrientedHinge(IMKHinge):
    """What the hinges with and without pinching share.

    Attributes:
        reloading_mode: A table with another `energy_capacity` and `exponent`, for the deterioration of the reloading
            stiffness.
    """

    reloading_mode: IMKMode | None = None

    peak_oriented = True
    trial = staticmethod(trial)
    unloading_stiffness = staticmethod(unloading_stiffness)
    modes = ("strength_mode", "cap_mode", "reloading_mode", "unloading_mode")

    def at_rest(self) -> Any:
        fields: list[float] = []
        for side in self._sides:
            at_yield = PathPoint(side.strength / self.stiffness, side.strength)
            fields += [*side.backbone(self.stiffness), *at_yield, *at_yield]
        course = PeakOrientedCourse(0.0, 0.0, 0.0, _ELASTIC, self.stiffness, self.stiffness, 0.0, 0.0, 0.0, 0.0)
        return PeakOrientedState(*fields, *course)


class IMKPeakOriented(PeakOrientedHinge):
    """The plastic hinge of a concrete member that fails in bending. It takes all the keys of `IMKBilinear`."""

    kind: Literal["imk-peak-oriented"] = "imk-peak-oriented"

    twin_name = "IMKPeakOriented"

    def twin(self) -> Twin:
        return Twin("IMKPeakOriented", self._twin_arguments())

    @classmethod
    def read_twin(cls, arguments: Sequence[Any]) -> Self:
        return cls(**cls._twin_keys(twin_numbers(arguments, 23)))
