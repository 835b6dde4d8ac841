"""Loads between a beam's ends: the forces that they give its sections, its supports and its held ends."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from structsim.arrays import Array
from structsim.model import members
from structsim.model.assembly import upward
from structsim.model.frame import Frame, Member, SpanLoad
from structsim.model.integration import legendre
from structsim.model.members import BASIC, SECTION_FORCES

_UNIFORM = np.diag([1.0, 1.0, 1.0, 0.0, 0.0])  # the compliance of a section that is rigid in shear


def span_loads(frame: Frame, shape: members.Geometry) -> dict[int, list[SpanLoad]]:
    """By the number of each member that has any."""
    found: dict[int, list[SpanLoad]] = {}
    if frame.loads is None:
        return found
    weights = -frame.loads.along_members[:, None] * shape.axes[:, :, upward(frame)]
    for number in np.flatnonzero(frame.loads.along_members).tolist():
        found[number] = [SpanLoad(number, tuple(weights[number].tolist()))]
    for load in frame.loads.on_spans or ():
        found.setdefault(load.member, []).append(load)
    return found


def support_loads(frame: Frame, shape: members.Geometry) -> Array:
    """(member, end, 3): what each end's node would bear if the members were simple spans, along their own axes."""
    borne = np.zeros((len(frame.members), 2, 3))
    for number, loads in span_loads(frame, shape).items():
        for _, force, at in loads:
            shares = [shape.length[number] / 2] * 2 if at is None else [1 - at, at]
            borne[number] += np.outer(shares, force)
    return borne


def span_forces(loads: Sequence[SpanLoad], length: float, places: Array) -> Array:
    """(place, SECTION_FORCES): those of a simply supported beam, at places from 0 to 1."""
    forces = np.zeros((len(places), SECTION_FORCES))
    for _, (along, across, along_web), at in loads:
        if at is None:
            shear = length * (0.5 - places)
            moment = length**2 * places * (1 - places) / 2
        else:
            shear = np.where(places <= at, 1 - at, -at)
            moment = length * np.minimum(places * (1 - at), (1 - places) * at)
        forces += np.transpose(
            [along * shear, along_web * moment, -across * moment, along_web * shear, -across * shear]
        )
    return forces


def fixed_end_forces(frame: Frame, shape: members.Geometry) -> Array:
    """(member, 6): the basic forces of elastic beams under their loads, while their ends are held."""
    forces = np.zeros((len(frame.members), BASIC))
    loaded = span_loads(frame, shape)
    if not loaded:
        return forces
    stiffness = members.basic_stiffness(frame, shape)
    for number, loads in loaded.items():
        member = frame.members[number]
        length = shape.length[number]
        free = np.zeros(BASIC)  # the deformations if it were simply supported
        flexibility = np.zeros((BASIC, BASIC))
        for place, weight, compliance in _points(member, loads):
            b = members.section_forces(place, length)
            free += weight * length * b.T @ compliance @ span_forces(loads, length, np.array([place]))[0]
            flexibility += weight * length * b.T @ compliance @ b
        own = np.linalg.pinv(flexibility, hermitian=True) if member.displacement_based else stiffness[number]
        forces[number] = -own @ free
    return forces


def _points(member: Member, loads: Sequence[SpanLoad]) -> Iterator[tuple[float, float, Array]]:
    """The places, weights and compliances that give a beam's deformations.

    A displacement-based beam takes its loads as a uniform one does, whatever its sections are.
    """
    if member.stations and not member.displacement_based:
        for place, weight, section in member.stations:
            yield place, weight, members.section_compliance(member, section)
        return
    compliance = _UNIFORM if member.displacement_based else members.section_compliance(member)
    corners = sorted({0.0, 1.0, *(load.at for load in loads if load.at is not None)})
    for first, last in pairwise(corners):
        for place, weight in zip(*legendre(2), strict=True):  # exact, for a cubic
            yield first + (last - first) * place, (last - first) * weight, compliance
