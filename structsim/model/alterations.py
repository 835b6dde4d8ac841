"""The damage that changes a frame's description. A loss of stiffness only weighs the members' matrices anew."""

import dataclasses

import numpy as np

from structsim.arrays import Array, read_only
from structsim.errors import InputError, within
from structsim.laws import Law
from structsim.laws.breathing_crack import BreathingCrack
from structsim.model.assembly import upward
from structsim.model.beams import with_section
from structsim.model.damage import Damage
from structsim.model.frame import Frame, Member, Release, usable
from structsim.model.links import SAME_POINT
from structsim.model.members import carried
from structsim.model.unit_slips import check_swap

_DEEPEST_SCOUR = 10  # times the member's length. A depth in cm or mm gives more


def concerned(frame: Frame, chosen: Array, damage: Damage) -> Array:
    """Those of the chosen members that this kind of damage is for. A group of beams also holds their hinges."""
    members = [frame.members[number] for number in chosen]
    if damage.change == "strength_loss":
        fits = [member.has_fibres or not member.is_linear for member in members]
        needed = "members with a strength: a yield_stress, or a law that yields"
    elif damage.change == "loosened":
        fits = [not member.truss for member in members]
        needed = "beams; give a link or a truss a loss"
    elif damage.change == "crack":
        fits = [_may_crack(member) for member in members]
        needed = "elastic members or links"
    else:
        fits = [member.link is None for member in members]
        needed = "beams and trusses; give a link a loss or a strength_loss"
    if not any(fits):
        raise InputError(f"{damage.change} is for {needed}")
    return chosen[fits]


def _may_crack(member: Member) -> bool:
    return member.elastic() == member._replace(crack=None) and not (member.section.laws or member.stations)


def altered_frame(frame: Frame, chosen: Array, damage: Damage) -> Frame:
    """After the damage's `change` to these members."""
    if damage.scour:
        return _scoured(frame, chosen, damage.scour)
    members = list(frame.members)
    for number in chosen:
        with within(f"member {members[number].name!r}"):
            changed = _altered(members[number], damage)
        members[number] = usable(changed)
    return dataclasses.replace(frame, members=tuple(members))


def with_weaker_dampers(frame: Frame, chosen: Array, loss: float) -> Frame:
    dampers = list(frame.dampers)
    for number in chosen:
        dampers[number] = dampers[number]._replace(coefficient=dampers[number].coefficient * (1 - loss))
    return dataclasses.replace(frame, dampers=tuple(dampers))


def _altered(member: Member, damage: Damage) -> Member:
    if damage.strength_loss is not None:
        return _weaker(member, 1 - damage.strength_loss)
    if damage.loosened is not None:
        return _loosened(member, damage.loosened, damage.at or "both")
    if damage.crack is not None:
        return _cracked(member, damage.crack)
    if damage.section:
        if member.check_units:
            check_swap(member.section, damage.section, member.material)
        if member.section.concrete and not damage.section.laws:
            raise InputError("it is of reinforced concrete, so its new section needs concrete, steel and bars too")
        return with_section(member, damage.section)
    added = damage.release or Release()
    return member._replace(
        release=Release(start=member.release.start + added.start, end=member.release.end + added.end)
    )


def _compounded(earlier: float | None, share: float) -> float:
    return 1 - (1 - (earlier or 0.0)) * (1 - share)


def _weaker(member: Member, left: float) -> Member:
    steel = member.material
    if steel.yield_stress and not all(section.laws for section in member.sections):
        member = member._replace(material=steel.model_copy(update={"yield_stress": left * steel.yield_stress}))
    return member.with_laws(lambda law: law.weakened(strength=left))


def _loosened(member: Member, share: float, at: str) -> Member:
    start, end = member.loose or (0.0, 0.0)
    if at != "end":
        start = _compounded(start, share)
    if at != "start":
        end = _compounded(end, share)
    return member._replace(loose=(start, end))


def _cracked(member: Member, share: float) -> Member:
    """A truss or a link opens in tension, by a law. A beam opens as one of its ends turns one way."""

    def breathing(law: Law) -> Law:
        return BreathingCrack(stiffness=law.stiffness, opened=1 - share)

    if member.link:
        return member.with_laws(breathing)
    if member.truss:
        return member._replace(material=member.material.model_copy(update={"law": breathing(member.material.as_law())}))
    if len(carried(member)) == 1:
        raise InputError("both its ends are released, so no moment would open a crack")
    return member._replace(crack=_compounded(member.crack, share))


def _scoured(frame: Frame, chosen: Array, depth: float) -> Frame:
    """The ground holds each member's foot that much lower down. The nodes of its hinge or its springs go with it."""
    up = upward(frame)
    heights = frame.coordinates[:, up]
    lowered = np.zeros(len(frame.nodes), bool)
    for number in chosen:
        member = frame.members[number]
        foot, head = sorted((member.start, member.end), key=heights.__getitem__)
        at_foot = np.abs(frame.coordinates - frame.coordinates[foot]).max(axis=1) < SAME_POINT
        if heights[foot] == heights[head] or not frame.fixed[at_foot, up].any():
            raise InputError(f"scour is for a column or a pier that stands on a support, and {member.name!r} does not")
        if member.check_units and depth > _DEEPEST_SCOUR * (heights[head] - heights[foot]):
            raise InputError(f"a scour of {depth:g} m is far deeper than {member.name!r} is tall; give it in metres")
        lowered |= at_foot
    coordinates = frame.coordinates.copy()
    coordinates[lowered, up] -= depth
    ground_level = float(heights.min()) if frame.ground_level is None else frame.ground_level
    return dataclasses.replace(frame, coordinates=read_only(coordinates), ground_level=ground_level)
