"""Describe a frame piece by piece."""

import dataclasses
import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

import numpy as np
from pydantic import Discriminator, Field, Tag

from structsim.arrays import read_only
from structsim.errors import InputError, unknown, within
from structsim.laws.base import Share
from structsim.laws.elastic import Elastic
from structsim.laws.viscous import Viscous
from structsim.model.assembly import assemble
from structsim.model.beams import leading_section, web_of, with_stations, with_usual_points
from structsim.model.buckling import buckling_material
from structsim.model.collected import DampingList, LoadList
from structsim.model.damage import Damage, DamageOrPattern, spelled_out
from structsim.model.damping import Damping, Ratio
from structsim.model.frame import (
    COMPONENTS,
    FIXED_ENDS,
    Component,
    Damper,
    Ends,
    Floor,
    Frame,
    Link,
    Member,
    PointMass,
    Release,
    Releases,
    Rigid,
    SpanLoad,
    Tie,
    usable,
)
from structsim.model.integration import Integration
from structsim.model.links import SAME_POINT, Hinge, as_vectors, hinged_beam, link_axes, link_member
from structsim.model.names import Names
from structsim.model.patches import STRONG, WEAK
from structsim.model.places import NodeName, Places, Shaker, locate
from structsim.model.restraints import check_chains, check_rigid_bodies, check_ties
from structsim.model.resultants import Spring
from structsim.model.sections import STEEL, Material, Section
from structsim.model.structure import Structure
from structsim.model.unit_slips import check_member, check_sag, is_spring
from structsim.settings import NonNegative, Number, OneOrMore, Positive, Whole, Word, checked, listed


def _form(value: Any) -> str:
    """The tags are those that messages leave out."""
    return "<table>" if isinstance(value, list | tuple | np.ndarray) else "<plain>"


T = TypeVar("T")
if TYPE_CHECKING:
    OneOrList = tuple[T, ...] | Any
else:  # unlike OneOrMore, it does not speak of a list where it was given one value
    OneOrList = Annotated[Annotated[T, Tag("<plain>")] | Annotated[OneOrMore[T], Tag("<table>")], Discriminator(_form)]
Vector = tuple[Number, Number, Number]
ByAxis = tuple[NonNegative, NonNegative, NonNegative]
Axis = Word[Literal["x", "y", "z"]]
Formulation = Word[Literal["force", "displacement"]]
Gravity = bool | Literal["loads"]
_NONE = (0.0, 0.0, 0.0)
_SAME_HEIGHT = 1e-6  # m
_USUAL_DAMPING = 0.02
_OUT_OF_PLANE = {None: [], "xz": [1, 3, 5], "yz": [0, 4, 5], "xy": [2, 3, 4]}  # the components held


class Builder:
    """Collects nodes, members, masses and floors, in SI units with z up. `build` returns the Structure.

    A member's name is a path, and each part of it a group: "storey-1/braces/a" is in "storey-1/braces".
    `plane` makes a 2D model, by holding every motion out of that plane.
    `check_units=False` accepts values that look like a slip of unit, such as a modulus in MPa.
    """

    @checked
    def __init__(
        self,
        name: str = "frame",
        *,
        material: Material = STEEL,
        plane: Literal["xz", "yz", "xy"] | None = None,
        check_units: bool = True,
    ) -> None:
        self._name = name
        self._material = material
        self._plane = plane
        self._check_units = check_units
        self._nodes: dict[str, int] = {}
        self._coordinates: list[Vector] = []
        self._supports: list[tuple[int, int]] = []
        self._members: dict[str, Member] = {}
        self._dampers: dict[str, Damper] = {}
        self._masses: list[PointMass] = []
        self._rigid: list[Rigid] = []
        self._ties: list[Tie] = []
        self._member_numbers: dict[str, int] = {}
        self._loads = LoadList()
        self._damping = DampingList()
        self._floors: dict[int, Floor] = {}
        self._groups: dict[str, list[str]] = {}
        self._patterns: dict[str, tuple[Damage, ...]] = {}
        self._locations: dict[str, Sequence[str]] = {}
        self._sensors: list[Places] = []
        self._shakers: dict[str, Shaker] = {}

    @checked
    def node(self, name: NodeName, x: Number, y: Number, z: Number) -> str:
        """Add a node, and return its name."""
        if name in self._nodes:
            raise InputError(f"node {name!r} is defined twice")
        self._nodes[name] = len(self._nodes)
        self._coordinates.append((x, y, z))
        return name

    @checked
    def support(self, nodes: OneOrMore[NodeName], fix: OneOrMore[Component] = COMPONENTS) -> None:
        """Tie nodes to the ground, in all six components or in some."""
        self._supports += [(self._node(node), COMPONENTS.index(part)) for node in nodes for part in fix]

    @checked
    def beam(
        self,
        name: NodeName,
        start: NodeName,
        end: NodeName,
        section: OneOrList[Section],
        *,
        material: Material | None = None,
        web: Vector | None = None,
        release: Releases = FIXED_ENDS,
        hinges: Hinge | None = None,
        hinged: Ends = "both",
        biaxial: bool = False,
        load: NonNegative = 0.0,
        formulation: Formulation = "force",
        integration: Integration | None = None,
        p_delta: bool | None = None,
    ) -> None:
        """Add a beam-column. It is strong in the plane of its axis and `web`.

        The default web is z, or x for a vertical member. In 2D it lies in the frame's plane.
        hinges: a law of moment and turn, or the stiffness of a semi-rigid joint, at the ends that `hinged` names.
            They are links, called "NAME-start" and "NAME-end". They turn in the strong plane, or if `biaxial` in both.
            A law's table may leave out `stiffness` and `strength`, which then follow from the beam.
        load: its gravity load, in N/m. That has no mass.
        formulation: its moment is linear along it ("force"), or its curvature is ("displacement").
        integration: where its sections lie. `section` may then be a list, with one for each point, or for a hinge rule
            those at the start, at the end and between.
        p_delta: whether its axial force acts on its sway. By default, that of a column under gravity does.
        """
        sections = listed(section)
        beam = self._member(name, start, end, leading_section(sections), material, web, release, truss=False)
        with within(f"member {name!r}"):
            beam = with_stations(beam, self._length(beam), sections, integration, formulation)
        self._add(usable(beam._replace(p_delta=p_delta)))
        if load:
            self._loads.line_weights[self._member_numbers[name]] = load
        if hinges is not None:
            with within(f"member {name!r}: hinges"):
                ends = ("start", "end") if hinged == "both" else (hinged,)
                self._add_hinges(self._members[name], hinges, ends, (STRONG, WEAK) if biaxial else (STRONG,))

    @checked
    def truss(
        self,
        name: NodeName,
        start: NodeName,
        end: NodeName,
        section: Section,
        *,
        material: Material | None = None,
        buckles: bool = False,
        length_factor: Positive = 1.0,
        p_delta: bool | None = None,
    ) -> None:
        """Add a member that carries only axial force, in tension and compression.

        buckles: it is a steel brace that buckles, over `length_factor` times its length, and then loses strength.
        p_delta: as for a beam.
        """
        truss = usable(self._member(name, start, end, section, material, None, FIXED_ENDS, truss=True))
        if buckles:
            with within(f"member {name!r}"):
                truss = truss._replace(material=buckling_material(truss, length_factor * self._length(truss)))
        self._add(truss._replace(p_delta=p_delta))

    @checked
    def link(
        self,
        name: NodeName,
        start: NodeName,
        end: NodeName | None = None,
        *,
        x: Spring | None = None,
        y: Spring | None = None,
        z: Spring | None = None,
        rx: Spring | None = None,
        ry: Spring | None = None,
        rz: Spring | None = None,
        axes: tuple[Vector, Vector] | None = None,
        damped: bool | None = None,
    ) -> None:
        """Join two nodes, or one node and the ground, by a law or a stiffness in any of six directions.

        The directions are the global ones. Between nodes on a slant, x runs from one to the other and y is level.
        `axes` gives another x and y. Nodes that stand apart are in tension when they move apart.
        damped: whether its stiffness counts in Rayleigh damping. By default only an elastic link's does, since a
            link that has yielded would otherwise carry large false damping forces.
        """
        with within(f"link {name!r}"):
            laws = (x, y, z, rx, ry, rz)
            if not any(laws):
                raise InputError("give it a law or a stiffness in one of x, y, z, rx, ry and rz")
            first = self._node(start)
            if end is None:
                ground = self.node(f"{name}-ground", *self._coordinates[first])
                self.support(ground)
                second = first
                first = self._node(ground)
            else:
                second = self._node(end)
            if first == second:
                raise InputError("it joins a node to itself; leave out the second one for a link to the ground")
            chord = self._chord(first, second)
            directions = link_axes(chord, axes)
            if (directions @ chord).sum() < -SAME_POINT:
                first, second = second, first
            elastic = all(isinstance(law, Elastic) for law in laws if law)
            link = Link(laws, as_vectors(directions), elastic or bool(damped))
            if elastic and damped is False:
                raise InputError("an elastic link is always damped, as the members are; leave out damped")
            self._add(link_member(name, first, second, link))

    @checked
    def tuned_mass(
        self, name: NodeName, node: NodeName, mass: Positive, frequency: Positive, damping: Ratio, along: Axis = "x"
    ) -> None:
        """Hang a mass (kg) from a node. Alone it would have this frequency (Hz) and damping ratio.

        It gets a node of this name, and the links "NAME/spring" and "NAME/dashpot".
        """
        self.node(name, *self._coordinates[self._node(node)])
        self.tie(node, name, [axis for axis in COMPONENTS[:3] if axis != along])
        self.mass(name, mass)
        omega = 2 * math.pi * frequency
        spring: dict[str, Any] = {along: mass * omega**2}
        self.link(f"{name}/spring", node, name, **spring)
        if damping:
            dashpot: dict[str, Any] = {along: Viscous(coefficient=2 * damping * mass * omega)}
            self.link(f"{name}/dashpot", node, name, **dashpot)

    @checked
    def tie(self, leader: NodeName, follower: NodeName, components: OneOrMore[Component]) -> None:
        """Make a node move as another does in some components, as OpenSees's equalDOF does."""
        numbers = tuple(sorted({COMPONENTS.index(component) for component in components}))
        self._ties.append(Tie(self._node(leader), self._node(follower), numbers))

    @checked
    def load(self, node: NodeName, weight: NonNegative = 0.0, *, force: Vector = _NONE, moment: Vector = _NONE) -> None:
        """Add a load that comes on with gravity and has no mass: a weight (N, downward), or any force and moment."""
        self._loads.add_to_node(self._node(node), weight, (*force, *moment))

    @checked
    def beam_load(self, name: NodeName, force: Vector, *, at: Share | None = None) -> None:
        """Add such a load to a beam: along it, across its web, and along its web.

        It is in N/m, over the whole length; or in N, `at` a place from 0 at the start to 1 at the end.
        """
        if name not in self._members or self._members[name].truss:
            raise unknown("beam", name, [member.name for member in self._members.values() if not member.truss])
        if any(force):
            self._loads.span_loads.append(SpanLoad(self._member_numbers[name], force, at))

    @checked
    def mass(
        self, node: NodeName, mass: OneOrList[NonNegative], *, inertia: ByAxis = _NONE, offset: Vector = _NONE
    ) -> None:
        """Add a mass (kg) with its own inertia about x, y and z (kg m2), at a node or rigidly offset from it.

        Three masses are those that move along x, y and z. The upward one is the one that has weight.
        """
        masses = listed(mass)
        if len(masses) not in (1, 3):
            raise InputError(f"give one mass, or one for each of x, y and z, not {len(masses)}")
        own = masses[0] if len(set(masses)) == 1 else masses
        self._masses.append(PointMass(self._node(node), own, inertia, offset))

    @checked
    def rayleigh(
        self,
        *,
        mass: NonNegative = 0.0,
        initial: NonNegative = 0.0,
        committed: NonNegative = 0.0,
        current: NonNegative = 0.0,
        members: OneOrMore[NodeName] | None = None,
        nodes: OneOrMore[NodeName] | None = None,
    ) -> None:
        """Give Rayleigh's coefficients to the nodes and members that exist by now, in place of any that they had.

        mass: in 1/s. initial, committed, current: in s, on a member's stiffness before any load, on its tangent at
        the end of the last step, and on its tangent now.
        members, nodes: only these get them. Without either, all do, but for links that are not `damped`.
        """
        if members is None and nodes is None:
            nodes = tuple(self._nodes)
            chosen = [k for k, member in enumerate(self._members.values()) if not member.link or member.link.damped]
        else:
            chosen = Names(tuple(self._members), self._groups).select(members).tolist() if members else []
        self._damping.set_rayleigh(map(self._node, nodes or ()), mass, chosen, (initial, committed, current))

    @checked
    def modal_damping(self, ratios: OneOrMore[Ratio]) -> None:
        """Give the lowest modes these damping ratios, and the others none. They add to any `rayleigh`."""
        self._damping.mode_ratios = ratios

    @checked
    def rigid(self, leader: NodeName, followers: OneOrMore[NodeName], *, in_plane: bool = False) -> None:
        """Make nodes follow a leader as one rigid body, or only in x, y and rz."""
        numbers = tuple(dict.fromkeys(self._node(node) for node in followers if node != leader))
        self._rigid.append(Rigid(self._node(leader), numbers, in_plane))

    @checked
    def diaphragm(self, name: NodeName, nodes: OneOrMore[NodeName], *, also: Sequence[str] = ()) -> str:
        """Make nodes rigid in their horizontal plane. They follow a new node of this name, at the mean of `nodes`."""
        points = np.array([self._coordinates[self._node(node)] for node in dict.fromkeys(nodes)])
        if np.ptp(points[:, 2]) > _SAME_HEIGHT:
            raise InputError("the nodes of a rigid floor must stand at one height")
        self.node(name, *points.mean(axis=0))
        self.support(name, ("z", "rx", "ry"))
        self.rigid(name, [*nodes, *also], in_plane=True)
        return name

    @checked
    def damper(
        self,
        name: NodeName,
        start: NodeName,
        end: NodeName,
        coefficient: Positive,
        *,
        exponent: Annotated[Positive, Field(le=2)] = 1.0,
        stiffness: Positive,
    ) -> None:
        """Add a viscous damper of force coefficient |velocity|^exponent, in series with a spring (N/m)."""
        with within(f"damper {name!r}"):
            if name in self._dampers:
                raise InputError("it is defined twice")
            first = self._node(start)
            second = self._node(end)
            if math.dist(self._coordinates[first], self._coordinates[second]) < SAME_POINT:
                raise InputError("it has zero length, and so no direction")
        self._dampers[name] = Damper(name, first, second, coefficient, exponent, stiffness)

    @checked
    def floor(self, number: Whole, nodes: OneOrMore[NodeName], *, rigid: bool = False, also: Sequence[str] = ()) -> str:
        """Name the nodes of a floor, counted from 1 above the ground.

        A rigid floor is rigid in its plane. It gains a node at the mean of the others, for the floor's masses, and
        that node's name is returned: "floor-2" for floor 2.
        `also` are more nodes that follow it, without counting in its mean.
        """
        name = f"floor-{number}"
        if number in self._floors:
            raise InputError(f"floor {number} is defined twice")
        with within(f"floor {number}"):
            numbers = tuple(dict.fromkeys(self._node(node) for node in nodes))
            if rigid:
                self.diaphragm(name, nodes, also=also)
        self._floors[number] = Floor(numbers)
        return name

    @checked
    def group(self, name: str, members: OneOrMore[str]) -> None:
        """Put members, or other groups, in a group."""
        self._groups.setdefault(name, []).extend(members)

    @checked
    def location(self, name: str, members: OneOrMore[str]) -> None:
        """Report damage for this set of members. Without any, it is reported for the smallest groups."""
        self._locations[name] = members

    @checked
    def pattern(self, name: str, *damage: DamageOrPattern) -> None:
        """Name some damage, which may include earlier patterns."""
        self._patterns[name] = spelled_out(damage, self._patterns)

    @checked
    def sensors(self, *places: Places) -> None:
        """Add default sensors. Without any, each floor is read in each horizontal direction."""
        self._sensors += places

    @checked
    def shaker(self, name: str, shaker: Shaker) -> None:
        """Name a way of forcing the structure. The first is the default; without any, the ground shakes."""
        self._shakers[name] = shaker

    @checked
    def build(self, damping: Damping | None = None, *, gravity: Gravity = False) -> Structure:
        """Check the frame, and return it with one damping ratio in every mode or with Rayleigh damping.

        The default is 2% in every mode, unless `rayleigh` or `modal_damping` has given the damping.
        With gravity, every mass has its weight, which softens the columns (P-delta). Any loads are added to those
        weights. With gravity="loads", only the loads act, and the masses have only inertia.
        """
        if not self._members:
            raise InputError("the structure has no members")
        if damping and self._damping.is_given:
            raise InputError("rayleigh or modal_damping has given the damping already; build without it")
        if self._check_units:
            self._check_member_units()
        fixed = np.zeros((len(self._nodes), 6), bool)
        for node, component in self._supports:
            fixed[node, component] = True
        check_rigid_bodies(list(self._nodes), fixed, self._rigid)
        check_ties(list(self._nodes), fixed, self._rigid, self._ties)
        check_chains(list(self._nodes), self._rigid, self._ties)
        fixed[:, _OUT_OF_PLANE[self._plane]] = True
        loads = self._loads.loads(len(self._nodes), len(self._members), gravity)
        loaded = set(loads.loaded_members if loads else ())
        frame = Frame(
            nodes=tuple(self._nodes),
            coordinates=read_only(np.array(self._coordinates)),
            fixed=read_only(fixed),
            members=tuple(with_usual_points(own, loaded=k in loaded) for k, own in enumerate(self._members.values())),
            masses=tuple(self._masses),
            rigid=tuple(self._rigid),
            floors={number: self._with_body(self._floors[number]) for number in sorted(self._floors)},
            dampers=tuple(self._dampers.values()),
            gravity=bool(gravity),
            ties=tuple(self._ties) or None,
            loads=loads,
            damping=self._damping.rayleigh(len(self._nodes), len(self._members)),
        )
        assembly = assemble(frame)
        if self._sensors:
            with within("sensors"):
                locate(assembly, self._sensors)
        structure = Structure.healthy(
            self._name,
            assembly,
            frame,
            _USUAL_DAMPING if damping is None else damping,
            groups=self._groups,
            patterns=dict(self._patterns),
            locations=self._locations,
            sensors=self._sensors,
            shakers=dict(self._shakers),
        )
        if self._damping.is_given:
            ratio, factors = self._damping.modal(structure.size)
            structure = dataclasses.replace(structure, damping=ratio, damping_factors=factors)
        only_springs = all(is_spring(member.section, member.material) for member in frame.members)
        if self._check_units and not only_springs:
            check_sag(assembly.mass, structure.factor, assembly.dofs % 6, self._extent())
        return structure

    def _length(self, member: Member) -> float:
        return math.dist(self._coordinates[member.start], self._coordinates[member.end])

    def _chord(self, start: int, end: int) -> np.ndarray:
        return np.subtract(self._coordinates[end], self._coordinates[start])

    def _add(self, member: Member) -> None:
        if member.name in self._members:
            raise InputError(f"{member.name!r} is defined twice")
        self._member_numbers[member.name] = len(self._members)
        self._members[member.name] = member

    def _add_hinges(self, beam: Member, hinge: Hinge, ends: Sequence[str], planes: Sequence[int]) -> None:
        """Each hinged end moves to a node of its own, which is tied to the joint but for the hinge's turn."""
        if any(getattr(beam.release, end) for end in ends):
            raise InputError("an end cannot have both a hinge and a release; name the other end with hinged")
        chord = self._chord(beam.start, beam.end)
        length = float(np.linalg.norm(chord))
        axes = link_axes(np.zeros(3), [tuple(chord), tuple(np.cross(beam.web, chord))])
        beam, link, tied = hinged_beam(beam, length, axes, hinge, planes, len(ends))
        for end in ends:
            name = f"{beam.name}-{end}"
            joint = getattr(beam, end)
            own = self._node(self.node(name, *self._coordinates[joint]))
            self._ties.append(Tie(joint, own, tied))
            # Both links run the way of the beam, so that their moments have the sign of its own.
            if end == "start":
                self._add(link_member(name, joint, own, link))
                beam = beam._replace(start=own)
            else:
                self._add(link_member(name, own, joint, link))
                beam = beam._replace(end=own)
            self.group("hinges", name)
        self._members[beam.name] = beam

    def _extent(self) -> float:
        """The structure's largest dimension, in m."""
        return float(np.ptp(self._coordinates, axis=0).max())

    def _check_member_units(self) -> None:
        extent = self._extent()
        for member in self._members.values():
            with within(f"member {member.name!r}"):
                check_member(member.section, member.material, self._length(member), extent, truss=member.truss)

    def _node(self, name: str) -> int:
        if name not in self._nodes:
            raise unknown("node", name, self._nodes)
        return self._nodes[name]

    def _member(
        self,
        name: str,
        start: str,
        end: str,
        section: Section,
        material: Material | None,
        web: Vector | None,
        release: Release,
        *,
        truss: bool,
    ) -> Member:
        with within(f"member {name!r}"):
            if name in self._members:
                raise InputError("it is defined twice")
            first = self._node(start)
            second = self._node(end)
            chord = [b - a for a, b in zip(self._coordinates[first], self._coordinates[second], strict=True)]
            if math.hypot(*chord) < SAME_POINT:
                raise InputError(f"it has zero length: nodes {start!r} and {end!r} stand at the same point")
            web = web_of(chord, web, self._plane)
        material = material or section.material_or(self._material)
        return Member(name, first, second, section, material, truss, web, release, self._check_units)

    def _with_body(self, floor: Floor) -> Floor:
        """The floor, with the rigid body that holds all its nodes, if one does."""
        bodies = (body for body in self._rigid if {body.leader, *body.followers}.issuperset(floor.nodes))
        return floor._replace(rigid=next(bodies, None))
