"""The description of a frame, which every solver reads."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import BeforeValidator

from structsim.arrays import Array
from structsim.errors import InputError, unknown
from structsim.laws import Law
from structsim.laws.elastic import Elastic
from structsim.model.sections import Material, Section
from structsim.settings import Settings, Word

Component = Literal["x", "y", "z", "rx", "ry", "rz"]
COMPONENTS: tuple[Component, ...] = ("x", "y", "z", "rx", "ry", "rz")
IN_PLANE = (0, 1, 5)  # the components that a rigid floor ties

Vector = tuple[float, float, float]
Ends = Word[Literal["start", "end", "both"]]
Moment = Literal["torsion", "strong", "weak"]
_ALL_MOMENTS: tuple[Moment, ...] = ("torsion", "strong", "weak")


class Release(Settings):
    """The moments that each end of a beam does not carry.

    Attributes:
        start: Any of "torsion", "strong" and "weak".
        end: The same, at its other end.
    """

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


class Link(NamedTuple):
    """Laws that act on the motion of one node against another."""

    laws: tuple[Law | None, ...]  # along its x, y and z, and about them
    axes: tuple[Vector, Vector, Vector]
    damped: bool  # whether its stiffness counts in Rayleigh damping when it is not linear


class Station(NamedTuple):
    """An integration point of a beam."""

    place: float  # from 0 at the beam's start to 1 at its end
    weight: float  # the share of the beam's length that it stands for
    section: Section


class Member(NamedTuple):
    """A beam-column, a truss or a link, between two nodes that are given by their numbers."""

    name: str
    start: int
    end: int
    section: Section
    material: Material
    truss: bool  # a link counts as one, since it does not bend either
    web: tuple[float, float, float]  # with the axis, it spans the plane of strong bending
    release: Release
    check_units: bool = True  # whether a section that damage gives it is tested for a slip of unit
    link: Link | None = None
    stiffened: tuple[float, float] | None = None  # its strong and weak inertia, times these, make up for its hinges
    loose: tuple[float, float] | None = None  # the share of each end's turning stiffness that its joint has lost
    crack: float | None = None  # the share of its stiffness that it lacks while its crack is open
    stations: tuple[Station, ...] | None = None  # where they are not Lobatto's points, all of its own section
    displacement_based: bool | None = None  # its curvature is linear, where a force-based beam's moment is
    p_delta: bool | None = None  # by default, a column under gravity has it
    short_hinges: bool | None = None  # in plain steel: its end sections stand for as little as those of five points

    @property
    def sections(self) -> tuple[Section, ...]:
        """Each once."""
        if not self.stations:
            return (self.section,)
        return tuple(dict.fromkeys(station.section for station in self.stations))

    @property
    def inertias(self) -> tuple[float, float]:
        """The least strong and weak ones along it."""
        own = [section.properties for section in self.sections]
        return min(properties.strong for properties in own), min(properties.weak for properties in own)

    @property
    def has_fibres(self) -> bool:
        """Whether a section or its material has a law, or a yield stress."""
        return bool(self.material.yield_stress or self.material.law or any(own.laws for own in self.sections))

    @property
    def laws(self) -> tuple[Law, ...]:
        """Those that it was given as laws."""
        if self.link:
            return tuple(law for law in self.link.laws if law)
        of_material = (self.material.law,) if self.material.law else ()
        return tuple(law for section in self.sections for law in section.laws or of_material)

    @property
    def is_linear(self) -> bool:
        elastic_laws = all(isinstance(law, Elastic) for law in self.laws)
        return elastic_laws and not (self.material.yield_stress or self.crack)

    @property
    def is_plain_steel(self) -> bool:
        """Whether it is a beam that has a yield stress, and no laws, layers or points of its own."""
        refined = self.laws or self.section.layers or self.section.points or self.stations
        return bool(self.material.yield_stress) and not (self.truss or refined)

    @property
    def is_plain(self) -> bool:
        """Whether it is elastic or of plain bilinear steel, and has no more than releases at its ends."""
        refined = self.material.yield_stress and (self.section.layers or self.section.points)
        return not (self.laws or refined or self.link or self.stiffened or self.loose or self.crack or self.stations)

    def with_laws(self, change: Callable[[Law], Law]) -> "Member":
        """The member with each of its laws changed."""
        if self.link:
            return self._replace(link=self.link._replace(laws=tuple(law and change(law) for law in self.link.laws)))
        changed = {own: own.with_laws(change) if own.laws else own for own in {self.section, *self.sections}}
        stations = self.stations and tuple(own._replace(section=changed[own.section]) for own in self.stations)
        material = self.material
        if material.law and not all(section.laws for section in self.sections):
            material = material.model_copy(update={"law": change(material.law)})
        return self._replace(section=changed[self.section], stations=stations, material=material)

    def elastic(self) -> "Member":
        """The member as it is before any load, for good."""
        if self.is_linear:
            return self
        if self.link:
            laws = tuple(_elastic(law) if law and law.stiffness else None for law in self.link.laws)
            return self._replace(link=self.link._replace(laws=laws, damped=True), crack=None)
        material = self.material.model_copy(update={"yield_stress": None, "law": None})
        return self._replace(material=material, crack=None).with_laws(_elastic)


def _elastic(law: Law) -> Law:
    return Elastic(stiffness=law.stiffness)


def usable(member: Member) -> Member:
    """The member, if its section tells enough for what it is."""
    if fault := _truss_fault(member) if member.truss else _beam_fault(member):
        raise InputError(f"member {member.name!r}: {fault}")
    return member


def _truss_fault(member: Member) -> str:
    return (
        "resultants are for a beam; give a truss an area, and its material a law" if member.section.resultants else ""
    )


def _beam_fault(member: Member) -> str:
    if not any(member.inertias):
        return "a beam's section needs strong and weak, or a shape; or make it a truss"
    yielding_material = member.material.yield_stress or member.material.law
    if yielding_material and member.section.area:
        return "a beam that yields needs a section with a shape, such as box or h"
    if member.displacement_based and (member.loose or member.release != FIXED_ENDS):
        return "a displacement-based beam has no released or loose ends; give it hinges, or make it force-based"
    torsions = {section.resultants and section.resultants.torsion for section in member.sections}
    if len(torsions) > 1 and not all(isinstance(law, Elastic | None) for law in torsions):
        return "a law of torsion that is not elastic must be the same in all its sections"
    return ""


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
    mass: float | Vector  # kg; or what it has along x, y and z
    inertia: tuple[float, float, float]  # kg m2, about its own centre
    offset: tuple[float, float, float]  # m, from the node

    @property
    def diagonal(self) -> tuple[float, ...]:
        """Of its mass matrix, about its own centre."""
        return (*(self.mass if isinstance(self.mass, tuple) else [self.mass] * 3), *self.inertia)

    def times(self, factor: float) -> "PointMass":
        x, y, z, about_x, about_y, about_z = (factor * own for own in self.diagonal)
        return self._replace(mass=(x, y, z) if isinstance(self.mass, tuple) else x, inertia=(about_x, about_y, about_z))


class Rigid(NamedTuple):
    """Nodes that follow a leader as a rigid body: in the horizontal plane only, or in all six components."""

    leader: int
    followers: tuple[int, ...]
    in_plane: bool


class Tie(NamedTuple):
    """A node that moves as another does, in some components."""

    leader: int
    follower: int
    components: tuple[int, ...]


class SpanLoad(NamedTuple):
    """A force between a beam's ends."""

    member: int
    force: Vector  # along the beam, across its web, and along its web
    at: float | None = None  # from 0 to 1, for a force in N. Otherwise it is in N/m, over the whole length


class GravityLoads(NamedTuple):
    """Loads that stay on the structure, and have no mass."""

    at_nodes: Array  # N downward, by node
    along_members: Array  # N/m downward, by member
    masses_weigh: bool  # whether the masses' weight is added to them
    on_nodes: Array | None = None  # (node, 6): forces and moments in any direction
    on_spans: tuple[SpanLoad, ...] | None = None

    @property
    def loaded_members(self) -> list[int]:
        return [*np.flatnonzero(self.along_members).tolist(), *(load.member for load in self.on_spans or ())]


class GivenDamping(NamedTuple):
    """Rayleigh's coefficients, part by part. They stay as they are when the structure's frequencies change."""

    by_node: Array  # 1/s, on its mass
    by_member: Array  # (member, 3): s, on its stiffness at rest, on its tangent after the last step, and on that now

    def times(self, factor: float) -> "GivenDamping":
        return GivenDamping(factor * self.by_node, factor * self.by_member)

    @property
    def on_tangent(self) -> Array:
        """By member. While nothing yields, the two tangents are one."""
        return self.by_member[:, 1:].sum(axis=1)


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
    ties: tuple[Tie, ...] | None = None
    loads: GravityLoads | None = None
    ground_level: float | None = None  # m, where the lowest node does not show it
    damping: GivenDamping | None = None

    @cached_property
    def is_linear(self) -> bool:
        return all(member.is_linear for member in self.members)

    def with_masses(self, masses: tuple[PointMass, ...]) -> "Frame":
        """It inherits `is_linear`, which would take a twentieth of a varied run's time to find again."""
        other = replace(self, masses=masses)
        vars(other)["is_linear"] = self.is_linear
        return other

    @property
    def is_plain(self) -> bool:
        """Whether every member is plain, and has no load between its ends and no damping of its own."""
        loaded = self.loads and self.loads.loaded_members
        return not (loaded or self.damping) and all(member.is_plain for member in self.members)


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
