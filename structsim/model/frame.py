"""The description of a frame, which every solver reads."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import BeforeValidator

from structsim.arrays import Array
from structsim.errors import InputError, unknown
from structsim.model.sections import Material, Section
from structsim.settings import Settings

Component = Literal["x", "y", "z", "rx", "ry", "rz"]
COMPONENTS: tuple[Component, ...] = ("x", "y", "z", "rx", "ry", "rz")
IN_PLANE = (0, 1, 5)  # the components that a rigid floor ties

Moment = Literal["torsion", "strong", "weak"]
_ALL_MOMENTS: tuple[Moment, ...] = ("torsion", "strong", "weak")


class Release(Settings):
    """The moments that each end of a beam does not carry."""

    start: tuple[Moment, ...] = ()
    end: tuple[Moment, ...] = ()


def _whole_ends(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if value not in ("start", "end", "both"):
        raise unknown("end", value, ["start", "end", "both"])
    return {end: _ALL_MOMENTS for end in ("start", "end") if value in (end, "both")}


Releases = Annotated[Release, BeforeValidator(_whole_ends)]  # "start", "end" and "both" free all three moments
FIXED_ENDS = Release()


class Member(NamedTuple):
    """A beam-column or a truss, between two nodes that are given by their numbers."""

    name: str
    start: int
    end: int
    section: Section
    material: Material
    truss: bool
    web: tuple[float, float, float]  # with the axis, it spans the plane of strong bending
    release: Release
    check_units: bool = True  # whether a section that damage gives it is tested for a slip of unit


def usable(member: Member) -> Member:
    """The member, if its section tells enough for what it is."""
    if member.truss:
        return member
    if not (member.section.properties.strong or member.section.properties.weak):
        raise InputError(
            f"member {member.name!r}: a beam's section needs strong and weak, or a shape; or make it a truss"
        )
    if member.material.yield_stress and member.section.area:
        raise InputError(f"member {member.name!r}: a beam that yields needs a section with a shape, such as box or h")
    return member


class Damper(NamedTuple):
    """A spring in series with a dashpot whose force is coefficient |velocity|^exponent."""

    name: str
    start: int
    end: int
    coefficient: float
    exponent: float
    stiffness: float  # N/m


class PointMass(NamedTuple):
    """A rigid mass that moves with a node."""

    node: int
    mass: float  # kg
    inertia: tuple[float, float, float]  # kg m2, about its own centre
    offset: tuple[float, float, float]  # m, from the node


class Rigid(NamedTuple):
    """Nodes that follow a leader as a rigid body: in the horizontal plane only, or in all six components."""

    leader: int
    followers: tuple[int, ...]
    in_plane: bool


class Floor(NamedTuple):
    """A level that sensors, forces and drifts refer to. It moves as the mean of its nodes."""

    nodes: tuple[int, ...]
    rigid: Rigid | None = None


@dataclass(frozen=True, eq=False)
class Frame:
    """Nodes, and all that joins, holds or loads them."""

    nodes: tuple[str, ...]
    coordinates: Array  # (node, 3), m; z is up
    fixed: Array  # (node, 6), bool
    members: tuple[Member, ...]
    masses: tuple[PointMass, ...]
    rigid: tuple[Rigid, ...]
    floors: Mapping[int, Floor]
    dampers: tuple[Damper, ...] = ()
    gravity: bool = False


def rigid_outlines(frame: Frame) -> Array:
    """(edge, 2) nodes: a ring around each rigid body, for drawing."""
    edges: list[tuple[int, int]] = []
    for body in frame.rigid:
        if body.in_plane:
            continue
        offsets = frame.coordinates[list(body.followers), :2] - frame.coordinates[body.leader, :2]
        bearings = np.arctan2(*offsets.T).round(6)  # rounded, so that nodes above each other count once
        _, order = np.unique(bearings, return_index=True)
        ring = [body.followers[k] for k in order]
        if len(ring) < 3:
            ring.append(body.leader)
        edges += zip(ring, ring[1:] + ring[:1], strict=True)
    return np.array(edges, int).reshape(-1, 2)
