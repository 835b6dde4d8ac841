"""Describe a frame piece by piece."""

import math
from collections.abc import Sequence
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from structsim.arrays import read_only
from structsim.errors import InputError, unknown, within
from structsim.laws.elastic import Elastic
from structsim.laws.viscous import Viscous
from structsim.model.assembly import assemble
from structsim.model.buckling import buckling_material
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
    GravityLoads,
    Link,
    Member,
    PointMass,
    Release,
    Releases,
    Rigid,
    Tie,
    usable,
)
from structsim.model.links import SAME_POINT, Hinge, Spring, as_vectors, hinged_beam, link_axes, link_member
from structsim.model.patches import STRONG, WEAK
from structsim.model.places import NodeName, Places, Shaker, locate
from structsim.model.restraints import check_rigid_bodies, check_ties
from structsim.model.sections import STEEL, Material, Section
from structsim.model.structure import Structure
from structsim.model.unit_slips import check_member, check_sag, is_spring
from structsim.settings import NonNegative, Number, OneOrMore, Positive, Whole, Word, checked

Vector = tuple[Number, Number, Number]
Inertia = tuple[NonNegative, NonNegative, NonNegative]
Axis = Word[Literal["x", "y", "z"]]
Gravity = bool | Literal["loads"]
_NONE = (0.0, 0.0, 0.0)
_SAME_HEIGHT = 1e-6  # m
_PARALLEL = 1e-9  # the rounding of a direction's sine or cosine
_VERTICAL = 1e-3  # the slope up to which a member counts as a column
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
        self._node_loads: dict[int, float] = {}
        self._line_loads: dict[str, float] = {}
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
        section: Section,
        *,
        material: Material | None = None,
        web: Vector | None = None,
        release: Releases = FIXED_ENDS,
        hinges: Hinge | None = None,
        hinged: Ends = "both",
        biaxial: bool = False,
        load: NonNegative = 0.0,
    ) -> None:
        """Add a beam-column. It is strong in the plane of its axis and `web`.

        The default web is z, or x for a vertical member. In 2D it lies in the frame's plane.
        hinges: a law of moment and turn, or the stiffness of a semi-rigid joint, at the ends that `hinged` names.
            They are links, called "NAME-start" and "NAME-end". They turn in the strong plane, or if `biaxial` in both.
            A law's table may leave out `stiffness` and `strength`, which then follow from the beam.
        load: its gravity load, in N/m. That has no mass.
        """
        self._member(name, start, end, section, material, web, release, truss=False)
        if load:
            self._line_loads[name] = load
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
    ) -> None:
        """Add a member that carries only axial force, in tension and compression.

        buckles: it is a steel brace that buckles, over `length_factor` times its length, and then loses strength.
        """
        self._member(name, start, end, section, material, None, FIXED_ENDS, truss=True)
        if buckles:
            member = self._members[name]
            with within(f"member {name!r}"):
                length = length_factor * float(np.linalg.norm(self._chord(member.start, member.end)))
                self._members[name] = member._replace(material=buckling_material(member, length))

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
    def load(self, node: NodeName, weight: NonNegative) -> None:
        """Add a gravity load (N, downward) that has no mass."""
        number = self._node(node)
        self._node_loads[number] = self._node_loads.get(number, 0.0) + weight

    @checked
    def mass(self, node: NodeName, mass: NonNegative, *, inertia: Inertia = _NONE, offset: Vector = _NONE) -> None:
        """Add a mass (kg) with its own inertia about x, y and z (kg m2), at a node or rigidly offset from it."""
        self._masses.append(PointMass(self._node(node), mass, inertia, offset))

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
    def build(self, damping: Damping = 0.02, *, gravity: Gravity = False) -> Structure:
        """Check the frame, and return it with one damping ratio in every mode or with Rayleigh damping.

        With gravity, every mass has its weight, which softens the columns (P-delta). Any loads are added to those
        weights. With gravity="loads", only the loads act, and the masses have only inertia.
        """
        if not self._members:
            raise InputError("the structure has no members")
        if self._check_units:
            self._check_member_units()
        fixed = np.zeros((len(self._nodes), 6), bool)
        for node, component in self._supports:
            fixed[node, component] = True
        check_rigid_bodies(list(self._nodes), fixed, self._rigid)
        check_ties(list(self._nodes), fixed, self._rigid, self._ties)
        fixed[:, _OUT_OF_PLANE[self._plane]] = True
        frame = Frame(
            nodes=tuple(self._nodes),
            coordinates=read_only(np.array(self._coordinates)),
            fixed=read_only(fixed),
            members=tuple(self._members.values()),
            masses=tuple(self._masses),
            rigid=tuple(self._rigid),
            floors={number: self._with_body(self._floors[number]) for number in sorted(self._floors)},
            dampers=tuple(self._dampers.values()),
            gravity=bool(gravity),
            ties=tuple(self._ties) or None,
            loads=self._gravity_loads(gravity),
        )
        assembly = assemble(frame)
        if self._sensors:
            with within("sensors"):
                locate(assembly, self._sensors)
        structure = Structure.healthy(
            self._name,
            assembly,
            frame,
            damping,
            groups=self._groups,
            patterns=dict(self._patterns),
            locations=self._locations,
            sensors=self._sensors,
            shakers=dict(self._shakers),
        )
        only_springs = all(is_spring(member.section, member.material) for member in frame.members)
        if self._check_units and not only_springs:
            check_sag(assembly.mass, structure.factor, assembly.dofs % 6, self._extent())
        return structure

    def _gravity_loads(self, gravity: Gravity) -> GravityLoads | None:
        at_nodes = np.array([self._node_loads.get(node, 0.0) for node in range(len(self._nodes))])
        along_members = np.array([self._line_loads.get(name, 0.0) for name in self._members])
        loaded = at_nodes.any() or along_members.any()
        if loaded and not gravity:
            raise InputError('loads need gravity: true to add the masses\' weight to them, or "loads" for them alone')
        if gravity == "loads" and not loaded:
            raise InputError('gravity = "loads" needs some loads; add them, or set gravity to true')
        return GravityLoads(read_only(at_nodes), read_only(along_members), gravity is True) if loaded else None

    def _chord(self, start: int, end: int) -> np.ndarray:
        return np.subtract(self._coordinates[end], self._coordinates[start])

    def _add(self, member: Member) -> None:
        if member.name in self._members:
            raise InputError(f"{member.name!r} is defined twice")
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
            length = math.dist(self._coordinates[member.start], self._coordinates[member.end])
            with within(f"member {member.name!r}"):
                check_member(member.section, member.material, length, extent, truss=member.truss)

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
    ) -> None:
        with within(f"member {name!r}"):
            if name in self._members:
                raise InputError("it is defined twice")
            first = self._node(start)
            second = self._node(end)
            x, y, z = (b - a for a, b in zip(self._coordinates[first], self._coordinates[second], strict=True))
            length = math.hypot(x, y, z)
            if length < SAME_POINT:
                raise InputError(f"it has zero length: nodes {start!r} and {end!r} stand at the same point")
            if self._plane and abs({"xz": y, "yz": x, "xy": z}[self._plane]) > _PARALLEL * length:
                raise InputError(f"it leaves the {self._plane} plane")
            if web is None:
                web = self._default_web(x, y, z)
            elif abs(x * web[0] + y * web[1] + z * web[2]) >= (1 - _PARALLEL) * length * math.hypot(*web):
                raise InputError(f"web {web} lies along the member; give a direction across it")
        material = material or section.material_or(self._material)
        member = Member(name, first, second, section, material, truss, web, release, self._check_units)
        self._members[name] = usable(member)

    def _default_web(self, x: float, y: float, z: float) -> Vector:
        """For a member that runs along this vector."""
        if self._plane:
            return {"xz": (-z, 0.0, x), "yz": (0.0, -z, y), "xy": (-y, x, 0.0)}[self._plane]
        vertical = math.hypot(x, y) < _VERTICAL * math.hypot(x, y, z)
        return (1.0, 0.0, 0.0) if vertical else (0.0, 0.0, 1.0)

    def _with_body(self, floor: Floor) -> Floor:
        """The floor, with the rigid body that holds all its nodes, if one does."""
        bodies = (body for body in self._rigid if {body.leader, *body.followers}.issuperset(floor.nodes))
        return floor._replace(rigid=next(bodies, None))
