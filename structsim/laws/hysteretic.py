"""A peak-oriented law on a backbone of three lines, with pinching, damage and a falling unloading stiffness.

It unloads along a line to zero force. From there it heads, through a pinching point, for the furthest point that it
has reached on the other side. Damage moves that target further out.
"""

import math
import sys
from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from structsim.errors import InputError
from structsim.kernels import kernel
from structsim.kernels.powers import power
from structsim.laws.base import Law, Share, Twin, twin_numbers
from structsim.laws.sides import joined, plain, two_sided
from structsim.laws.slips import check_yield_deformation
from structsim.settings import NonNegative, Positive

_NO_STEP = sys.float_info.epsilon  # a shorter step is rounding, and must not count as a reversal
_FURTHEST = 1e16  # damage multiplies the target at every reversal; this keeps it finite


class HystereticSide(NamedTuple):
    """One side's backbone, in positive numbers."""

    strain1: float
    stress1: float
    strain2: float
    stress2: float
    strain3: float  # from here on it is level; infinite if the last line rises
    slope1: float
    slope2: float
    slope3: float
    steepest: float  # the unloading stiffness before any decay
    # A side that has no strength at its end leaves slack: the other one takes no load inside this strain.
    slack2: float  # once the second line was reached; infinite if there is none
    slack3: float  # once the third was


class HystereticRules(NamedTuple):
    pinch_strain: float
    pinch_stress: float
    ductility_damage: float
    damage_per_energy: float
    unloading_decay: float
    elastic_limit: float  # within this strain, an unyielded law is one straight line


class HystereticMemory(NamedTuple):
    """What one side remembers, with strains counted towards that side."""

    reach: float  # the strain that reloading heads for
    release: float  # the strain at which its last unloading reaches zero force
    unloading: float  # its unloading stiffness


class HystereticCourse(NamedTuple):
    strain: float
    stress: float
    direction: float  # of the last step: 1, -1, or 0 before any load
    work: float


HystereticConstants = two_sided("HystereticConstants", HystereticSide, HystereticRules)
HystereticState = two_sided("HystereticState", HystereticMemory, HystereticCourse)
_SIDE = len(HystereticSide._fields)
_BOTH_SIDES = 2 * _SIDE


@kernel
def _side(law: Any, positive: bool) -> HystereticSide:
    fields = plain(*law)
    return HystereticSide(*(fields[:_SIDE] if positive else fields[_SIDE:_BOTH_SIDES]))


@kernel
def _memory(state: Any, positive: bool) -> HystereticMemory:
    if positive:
        return HystereticMemory(state.positive_reach, state.positive_release, state.positive_unloading)
    return HystereticMemory(state.negative_reach, state.negative_release, state.negative_unloading)


@kernel
def _backbone(side: HystereticSide, strain: float) -> tuple[float, float]:
    """The stress and the tangent at a strain that is not negative."""
    if strain <= side.strain1:
        return side.slope1 * strain, side.slope1
    if strain <= side.strain2:
        return side.stress1 + side.slope2 * (strain - side.strain1), side.slope2
    stress = side.stress2 + side.slope3 * (min(strain, side.strain3) - side.strain2)
    stress = max(stress, 0.0)  # rounding must not take a backbone that ends at zero past it
    return stress, side.slope3 if strain <= side.strain3 else 0.0


@kernel
def _slack(side: HystereticSide, reach: float) -> float:
    """The strain, towards a side that has lost its strength, inside which the other side starts to take load."""
    if reach <= side.strain1:
        return math.inf
    return side.slack2 if reach <= side.strain2 else side.slack3


@kernel
def _damage(law: Any, behind: HystereticSide, reach: float, dissipated: float) -> float:
    """The share by which a reversal moves the target out. There is none until the side behind has yielded."""
    if reach <= behind.strain1:
        return 0.0
    return law.damage_per_energy * dissipated + law.ductility_damage * (reach / behind.strain1 - 1)


@kernel
def _reloading(
    law: Any, side: HystereticSide, unloading: float, start: float, target: float, strain: float
) -> tuple[float, float]:
    """The stress and the tangent on the two lines from zero force at `start` to the backbone at `target`."""
    target_stress, _ = _backbone(side, target)
    pinch_stress = law.pinch_stress * target_stress
    latest_pinch = target - (target_stress - pinch_stress) / unloading
    pinch = start + law.pinch_strain * (latest_pinch - start)
    if strain >= pinch:
        slope = (target_stress - pinch_stress) / (target - pinch)
        return pinch_stress + slope * (strain - pinch), slope
    if strain <= start:
        return 0.0, 0.0
    slope = pinch_stress / (pinch - start)
    return slope * (strain - start), slope


@kernel
def _forward_step(
    law: Any, state: Any, sign: float, strain: float
) -> tuple[float, float, HystereticMemory, HystereticMemory]:
    """The stress, the tangent, and the memories ahead and behind. `strain` and the stress count along `sign`."""
    side = _side(law, sign > 0)
    side_behind = _side(law, sign < 0)
    ahead = _memory(state, sign > 0)
    behind = _memory(state, sign < 0)
    last_strain = sign * state.strain
    last_stress = sign * state.stress
    target = ahead.reach
    release = behind.release

    if strain >= ahead.reach:
        target = strain
        stress, tangent = _backbone(side, strain)
    else:
        if state.direction == -sign and last_stress <= 0:
            springback = -last_stress / behind.unloading
            release = -(last_strain + springback)
            dissipated = state.work + 0.5 * last_stress * springback
            target *= 1 + _damage(law, side_behind, behind.reach, dissipated)
        target = max(min(target, _FURTHEST), side.strain1)
        if strain < -release:
            stress = min(last_stress + behind.unloading * (strain - last_strain), 0.0)
            tangent = behind.unloading if stress < 0 else 0.0
        else:
            start = -min(release, _slack(side_behind, behind.reach))
            stress, tangent = _reloading(law, side, ahead.unloading, start, target, strain)
            elastic = last_stress + ahead.unloading * (strain - last_strain)
            if elastic < stress and strain > start:
                stress = elastic
                tangent = ahead.unloading

    unloading = ahead.unloading
    if target != ahead.reach:
        unloading = side.steepest * power(max(target / side.strain1, 1.0), -law.unloading_decay)
    new_ahead = HystereticMemory(target, ahead.release, unloading)
    return stress, tangent, new_ahead, HystereticMemory(behind.reach, release, behind.unloading)


@kernel
def _elastic_step(
    law: Any, state: Any, sign: float, strain: float
) -> tuple[float, float, HystereticMemory, HystereticMemory]:
    """What `_forward_step` comes to before any yield, at a fraction of its cost."""
    ahead = _memory(state, sign > 0)
    at_yield = law.positive_strain1 if sign > 0 else law.negative_strain1
    new_ahead = HystereticMemory(strain if strain >= ahead.reach else at_yield, ahead.release, ahead.unloading)
    return law.positive_slope1 * strain, law.positive_slope1, new_ahead, _memory(state, sign < 0)


@kernel
def unloading_stiffness(law: Any, state: Any) -> float:
    """The unloading stiffness of the side that carries the load, or 0 inside the slack."""
    if state.stress == 0 and state.strain != 0:
        positive = state.strain > 0
        if abs(state.strain) > _slack(_side(law, positive), _memory(state, positive).reach):
            return 0.0
    return state.positive_unloading if state.stress >= 0 else state.negative_unloading


@kernel
def trial(law: Any, state: Any, strain: float, dt: float) -> tuple[float, float, Any]:
    step = strain - state.strain
    if abs(step) < _NO_STEP:
        return state.stress, unloading_stiffness(law, state), state
    sign = math.copysign(1.0, step)
    unyielded = state.positive_reach <= law.positive_strain1 and state.negative_reach <= law.negative_strain1
    if unyielded and max(abs(strain), abs(state.strain)) < law.elastic_limit:
        forward_stress, tangent, ahead, behind = _elastic_step(law, state, sign, sign * strain)
    else:
        forward_stress, tangent, ahead, behind = _forward_step(law, state, sign, sign * strain)
    stress = sign * forward_stress
    course = HystereticCourse(strain, stress, sign, state.work + 0.5 * (state.stress + stress) * step)
    return stress, tangent, HystereticState(*joined(sign, ahead, behind, course))


Points = tuple[tuple[float, float], ...]


def _check_points(points: Points) -> Points:
    if any(later[0] <= earlier[0] for earlier, later in pairwise(points)):
        raise InputError("each point is [deformation, force], and the deformations should increase")
    if any(force == 0 for _, force in points[:-1]):
        raise InputError("only the last point may have no force")
    return points


Backbone = Annotated[
    tuple[tuple[Positive, NonNegative], ...], Field(min_length=2, max_length=3), AfterValidator(_check_points)
]


def _three(points: Points) -> Points:
    """The backbone as three points. Two get a third halfway between them."""
    if len(points) == 3:
        return points
    first, last = points
    return first, (0.5 * (first[0] + last[0]), 0.5 * (first[1] + last[1])), last


def _side_through(points: Points) -> HystereticSide:
    (strain1, stress1), (strain2, stress2), (strain3, stress3) = points
    slopes = (stress1 / strain1, (stress2 - stress1) / (strain2 - strain1), (stress3 - stress2) / (strain3 - strain2))
    _, slope2, slope3 = slopes
    slack2 = math.inf
    slack3 = math.inf
    if stress3 == 0:
        slack3 = strain3
        if slope2 < 0 and strain1 - stress1 / slope2 >= strain3:
            slack2 = strain1 - stress1 / slope2
    level_from = math.inf if slope3 > 0 else strain3
    return HystereticSide(strain1, stress1, strain2, stress2, level_from, *slopes, max(slopes), slack2, slack3)


def _area_under(points: Points) -> float:
    return sum(0.5 * (start[1] + end[1]) * (end[0] - start[0]) for start, end in pairwise([(0.0, 0.0), *points]))


class Hysteretic(Law):
    """A hinge or a storey whose loops pinch and degrade. Reloading heads for the furthest point so far.

    Attributes:
        backbone: Two or three points (deformation, force), all positive, of which the first is the yield point. They
            are in m and N, in rad and N m, or a strain and Pa. After the last, it goes on rising if it rose, and is
            level otherwise.
        negative_backbone: That of the other side, in positive numbers, if it differs.
        pinch_deformation: Where reloading bends, as a share of the deformation on the way to its target.
        pinch_force: The same, as a share of the force. With both at 1, it does not bend.
        ductility_damage: The target's growth at a reversal, for each yield deformation beyond the first.
        energy_damage: Likewise, for dissipating as much energy as lies under both backbones.
        unloading_decay: The unloading stiffness falls as the ductility to this power.

    Example:
        ```python
        import structsim as ss

        storey = ss.laws.Hysteretic(backbone=[(0.01, 1e6), (0.05, 1.2e6)], pinch_deformation=0.8, pinch_force=0.2)
        print(storey.respond([0.03, -0.03, 0.01]))  # N
        ```
    """

    kind: Literal["hysteretic"] = "hysteretic"
    backbone: Backbone
    negative_backbone: Backbone | None = None
    pinch_deformation: Share = 1.0
    pinch_force: Share = 1.0
    ductility_damage: NonNegative = 0.0
    energy_damage: NonNegative = 0.0
    unloading_decay: Share = 0.0

    peak_oriented = True
    trial = staticmethod(trial)
    unloading_stiffness = staticmethod(unloading_stiffness)
    twin_name = "Hysteretic"

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_yield_deformation(self)
        return self

    @property
    def stiffness(self) -> float:
        deformation, force = self.backbone[0]
        return force / deformation

    @property
    def yield_strain(self) -> float:
        """That of the side which yields first."""
        return min(points[0][0] for points in self._backbones)

    @property
    def _backbones(self) -> tuple[Points, Points]:
        return _three(self.backbone), _three(self.negative_backbone or self.backbone)

    def constants(self) -> Any:
        positive, negative = map(_side_through, self._backbones)
        slopes = (negative.slope1, positive.steepest, negative.steepest)
        straight = all(math.isclose(slope, positive.slope1) for slope in slopes)
        rules = HystereticRules(
            pinch_strain=self.pinch_deformation,
            pinch_stress=self.pinch_force,
            ductility_damage=self.ductility_damage,
            damage_per_energy=self.energy_damage / sum(map(_area_under, self._backbones)),
            unloading_decay=self.unloading_decay,
            elastic_limit=self.yield_strain if straight else 0.0,
        )
        return HystereticConstants(*positive, *negative, *rules)

    def at_rest(self) -> Any:
        positive, negative = (HystereticMemory(0.0, 0.0, _side_through(side).steepest) for side in self._backbones)
        return HystereticState(*positive, *negative, *HystereticCourse(0.0, 0.0, 0.0, 0.0))

    def _scaled(self, force: float, deformation: float) -> Self:
        backbones = {
            key: np.multiply(getattr(self, key), (deformation, force)).tolist()
            for key in ("backbone", "negative_backbone")
            if getattr(self, key)
        }
        return self._derived(**backbones)

    def twin(self) -> Twin:
        positive, negative = self._backbones
        corners = np.vstack([positive, np.negative(negative)])[:, ::-1].ravel().tolist()
        damage = (self.ductility_damage, self.energy_damage, self.unloading_decay)
        return Twin("Hysteretic", (*corners, self.pinch_deformation, self.pinch_force, *damage))

    @classmethod
    def read_twin(cls, arguments: Sequence[Any]) -> Self:
        numbers = twin_numbers(arguments, 12, 13, 16, 17)
        decay = numbers.pop() if len(numbers) % 2 else 0.0
        *corners, pinch_deformation, pinch_force, ductility_damage, energy_damage = numbers
        positive, negative = np.reshape(corners, (2, -1, 2))[..., ::-1]
        return cls(
            backbone=positive.tolist(),
            negative_backbone=(-negative).tolist(),
            pinch_deformation=pinch_deformation,
            pinch_force=pinch_force,
            ductility_damage=ductility_damage,
            energy_damage=energy_damage,
            unloading_decay=decay,
            check_units=False,
        )
