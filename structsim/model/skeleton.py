"""The part of a builder that makes nodes, and all that joins or holds them."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

import numpy as np
from pydantic import Discriminator, Field, Tag

from structsim.errors import InputError, unknown, within
from structsim.laws.elastic import Elastic
from structsim.model.beams import leading_section, web_of, with_stations
from structsim.model.buckling import buckling_material
from structsim.model.collected import LoadList
from structsim.model.frame import (
    COMPONENTS,
    FIXED_ENDS,
    Component,
    Damper,
    Ends,
    Link,
    Member,
    Release,
    Releases,
    Rigid,
    Tie,
    usable,
)
from structsim.model.integration import Integration
from structsim.model.links import SAME_POINT, Hinge, as_vectors, hinged_beam, link_axes, link_member
from structsim.model.patches import STRONG, WEAK
from structsim.model.places import NodeName
from structsim.model.resultants import Spring
from structsim.model.sections import Material, Section
from structsim.settings import NonNegative, Number, OneOrMore, Positive, Word, checked, listed


def _form(value: Any) -> str:
    """The tags are those that messages leave out."""
    return "<table>" if isinstance(value, list | tuple | np.ndarray) else "<plain>"


T = TypeVar("T")
if TYPE_CHECKING:
    OneOrList = tuple[T, ...] | Any
else:  # unlike OneOrMore, it does not speak of a list where it was given one value
    OneOrList = Annotated[Annotated[T, Tag("<plain>")] | Annotated[OneOrMore[T], Tag("<table>")], Discriminator(_form)]
Vector = tuple[Number, Number, Number]
Formulation = Word[Literal["force", "displacement"]]
_SAME_HEIGHT = 1e-6  # m


class Skeleton:
    """Nodes, supports, members, links, dampers and constraints, as they are added."""

    def __init__(self, material: Material, plane: str | None, *, check_units: bool) -> None:
        self._material = material
        self._plane = plane
        self._check_units = check_units
        self._nodes: dict[str, int] = {}
        self._coordinates: list[Vector] = []
        self._supports: list[tuple[int, int]] = []
        self._members: dict[str, Member] = {}
        self._member_numbers: dict[str, int] = {}
        self._dampers: dict[str, Damper] = {}
        self._rigid: list[Rigid] = []
        self._ties: list[Tie] = []
        self._groups: dict[str, list[str]] = {}
        self._loads = LoadList()

    @checked
    def node(self, name: NodeName, x: Number, y: Number, z: Number) -> str:
        """Add a node at x, y and z in m, and return its name."""
        if name in self._nodes:
            raise InputError(f"node {name!r} is defined twice")
        self._nodes[name] = len(self._nodes)
        self._coordinates.append((x, y, z))
        return name

    @checked
    def support(self, nodes: OneOrMore[NodeName], fix: OneOrMore[Component] = COMPONENTS) -> None:
        """Tie nodes to the ground, in all six components or in those of `fix`: "x", "y", "z", "rx", "ry" and "rz"."""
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
        """Add a beam-column.

        Args:
            name: A path such as "storey-1/columns/a", of which each part is a group.
            start: Its first node.
            end: Its second node.
            section: A `Section`, or its table. With `integration` it may be a list, with one for each point, or for a
                hinge rule those at the start, at the end and between.
            material: In place of the builder's.
            web: A vector. The beam is strong in the plane of its axis and this. The default is z, or x for a vertical
                member. In 2D it lies in the frame's plane.
            release: "start", "end" or "both" frees all three moments there. A `Release` picks among them.
            hinges: A law of moment (N m) and turn (rad), or the stiffness of a semi-rigid joint in N m/rad. They are
                links, called "NAME-start" and "NAME-end". A law's table may leave out `stiffness` and `strength`, which
                then follow from the beam.
            hinged: The ends that have them: "start", "end" or "both".
            biaxial: Whether they turn in both planes, and not only in the strong one.
            load: Its gravity load, in N/m. That has no mass.
            formulation: Its moment is linear along it ("force"), or its curvature is ("displacement").
            integration: Where its sections lie: a table of `rule` and `points`, of a hinge `rule` and two `lengths` in
                m, or of `places` and `weights` as shares of the length.
            p_delta: Whether its axial force acts on its sway. By default, that of a column under gravity does.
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

        Args:
            name: A path, as for a beam.
            start: Its first node.
            end: Its second node.
            section: A `Section`, or its table.
            material: In place of the builder's.
            buckles: Makes it a steel brace that buckles, and then loses strength.
            length_factor: The length over which it buckles, as a multiple of its own.
            p_delta: As for a beam.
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

        The directions are the global ones. Between nodes on a slant, x runs from one to the other and y is level. Nodes
        that stand apart are in tension when they move apart.

        Args:
            name: A path, as for a beam.
            start: Its first node.
            end: Its second node, which may stand at the same point. Without one, it is the ground.
            x: A law of force (N) and deformation (m) along x, or a stiffness in N/m.
            y: The same along y.
            z: The same along z.
            rx: A law of moment (N m) and turn (rad) about x, or a stiffness in N m/rad.
            ry: The same about y.
            rz: The same about z.
            axes: Two vectors, for another x and y.
            damped: Whether its stiffness counts in Rayleigh damping. By default only an elastic link's does, since a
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
    def tie(self, leader: NodeName, follower: NodeName, components: OneOrMore[Component]) -> None:
        """Make a node move as another does in some components, as OpenSees's equalDOF does."""
        numbers = tuple(sorted({COMPONENTS.index(component) for component in components}))
        self._ties.append(Tie(self._node(leader), self._node(follower), numbers))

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
        """Add a viscous damper, which is a dashpot in series with a spring.

        Args:
            name: By which `Damage(dampers=...)` and the results know it.
            start: Its first node.
            end: Its second node. It acts along the line between the two.
            coefficient: In N (s/m)^exponent. The dashpot's force is coefficient |velocity|^exponent.
            exponent: Of the velocity. At 1 the dashpot is linear.
            stiffness: The spring's, in N/m.
        """
        with within(f"damper {name!r}"):
            if name in self._dampers:
                raise InputError("it is defined twice")
            first = self._node(start)
            second = self._node(end)
            if math.dist(self._coordinates[first], self._coordinates[second]) < SAME_POINT:
                raise InputError("it has zero length, and so no direction")
        self._dampers[name] = Damper(name, first, second, coefficient, exponent, stiffness)

    @checked
    def group(self, name: str, members: OneOrMore[str]) -> None:
        """Put members, or other groups, in a group."""
        self._groups.setdefault(name, []).extend(members)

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
