"""Strain gauges on members."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field
from scipy import sparse

from structsim.arrays import Array, Sparse
from structsim.errors import InputError
from structsim.model import members
from structsim.model.assembly import end_rows
from structsim.model.frame import Member
from structsim.model.structure import Structure
from structsim.settings import NonNegative, Number, OneOrMore, Settings

_FARTHEST = 10  # radii of gyration from the axis. The corner of a thin H section is at about 3


class StrainGauge(Settings):
    """A gauge on each of some members, which reads the strain along the member. Tension is positive.

    Attributes:
        members: Their names, their groups, or patterns. Each gauge is called after its member.
        along: Its place, from 0 at the member's start to 1 at its end.
        offset: From the member's axis in m, across the web and along the web. A level beam's underside is (0, -depth /
            2).
        tag: Tells apart two gauges on one member, as "MEMBER-tag".
    """

    members: OneOrMore[str]
    along: Annotated[NonNegative, Field(le=1)] = 0.5
    offset: tuple[Number, Number] = (0.0, 0.0)
    tag: str | None = None


class StrainRows(NamedTuple):
    names: tuple[str, ...]
    rows: Sparse  # (gauge, dof)


def locate_gauges(structure: Structure, gauges: Sequence[StrainGauge]) -> StrainRows:
    frame = structure.frame
    if frame is None:
        raise InputError(
            "a strain gauge needs a structure of members, and this one came as matrices or stays in OpenSees"
        )
    shape = members.geometry(frame)
    names = []
    numbers = []
    weights = []
    for gauge in gauges:
        for number in structure.names.select(gauge.members).tolist():
            member = frame.members[number]
            name = f"{member.name}-{gauge.tag}" if gauge.tag else member.name
            if name in names:
                raise InputError(f"{name} is listed twice; remove one, or give it a tag")
            names.append(name)
            numbers.append(number)
            weights.append(_weights(member, gauge) / shape.length[number])
    blocks = np.array(weights)[:, None] @ members.deformations(shape)[numbers]
    return StrainRows(tuple(names), sparse.csr_array(end_rows(blocks, shape.ends[numbers], structure.assembly.motion)))


def _weights(member: Member, gauge: StrainGauge) -> Array:
    """The strain times the length, from the member's stretch, its twist, and its ends' strong and weak turns."""
    weights = np.array([1.0, 0, 0, 0, 0, 0])
    if member.truss or not any(gauge.offset):
        return weights
    if member.material.yield_stress:
        raise InputError(
            f"{member.name!r} can yield, and its ends' motion then no longer gives its curvature; "
            "put the gauge on its axis, or on an elastic member"
        )
    section = member.section.properties
    if np.hypot(*gauge.offset) > _FARTHEST * np.sqrt(max(section.strong, section.weak) / section.area):
        raise InputError(
            f"the offset {gauge.offset} lies far outside the section of {member.name!r}; give it in metres"
        )
    across, along_web = gauge.offset
    weights[2:4] = along_web * _curvature(member, "strong", gauge.along)
    weights[4:6] = -across * _curvature(member, "weak", gauge.along)
    return weights


def _curvature(member: Member, moment: str, x: float) -> Array:
    """Its weights on the two ends' turns off the chord, times the length. It is zero at a released end."""
    match moment in member.release.start, moment in member.release.end:
        case False, False:
            return np.array([6 * x - 4, 6 * x - 2])
        case False, True:
            return np.array([3 * x - 3, 0])
        case True, False:
            return np.array([0, 3 * x])
    return np.zeros(2)
