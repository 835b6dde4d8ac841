"""Describe a frame piece by piece."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from structsim.arrays import read_only
from structsim.errors import InputError, unknown, within
from structsim.laws.base import Share
from structsim.laws.viscous import Viscous
from structsim.model.assembly import assemble
from structsim.model.beams import with_usual_points
from structsim.model.collected import DampingList
from structsim.model.damage import Damage, DamageOrPattern, spelled_out
from structsim.model.damping import Damping, Ratio
from structsim.model.frame import (
    COMPONENTS,
    Floor,
    Frame,
    PointMass,
    SpanLoad,
)
from structsim.model.names import Names
from structsim.model.places import NodeName, Places, Shaker, locate
from structsim.model.restraints import check_chains, check_rigid_bodies, check_ties
from structsim.model.sections import STEEL, Material
from structsim.model.skeleton import OneOrList, Skeleton, Vector
from structsim.model.structure import Structure
from structsim.model.unit_slips import check_member, check_sag, is_spring
from structsim.settings import NonNegative, OneOrMore, Positive, Whole, Word, checked, listed

ByAxis = tuple[NonNegative, NonNegative, NonNegative]
Axis = Word[Literal["x", "y", "z"]]
Gravity = bool | Literal["loads"]
_ZERO = (0.0, 0.0, 0.0)
_USUAL_DAMPING = 0.02
_OUT_OF_PLANE = {None: [], "xz": [1, 3, 5], "yz": [0, 4, 5], "xy": [2, 3, 4]}  # the components held


class Builder(Skeleton):
    """Collects nodes, members, masses and floors, in SI units with z up. `build` returns the Structure.

    A member's name is a path, and each part of it a group: "storey-1/braces/a" is in "storey-1/braces".

    Args:
        name: The structure's name, which reports show.
        material: That of every member which is given none. The default is elastic steel.
        plane: Makes a 2D model, by holding every motion out of that plane.
        check_units: False accepts values that look like a slip of unit, such as a modulus in MPa.

    Example:
        ```python
        import structsim as ss

        builder = ss.Builder(plane="xz")
        builder.support(builder.node("foot", 0, 0, 0))
        builder.mass(builder.node("top", 0, 0, 4), 2000)
        builder.beam("mast", "foot", "top", ss.Section(pipe=(0.3, 0.01)))
        builder.floor(1, "top")
        print(builder.build(damping=0.01).modes(1).frequencies)
        ```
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
        super().__init__(material, plane, check_units=check_units)
        self._name = name
        self._masses: list[PointMass] = []
        self._damping = DampingList()
        self._floors: dict[int, Floor] = {}
        self._patterns: dict[str, tuple[Damage, ...]] = {}
        self._locations: dict[str, Sequence[str]] = {}
        self._sensors: list[Places] = []
        self._shakers: dict[str, Shaker] = {}

    @checked
    def tuned_mass(
        self, name: NodeName, node: NodeName, mass: Positive, frequency: Positive, damping: Ratio, along: Axis = "x"
    ) -> None:
        """Hang a tuned mass damper from a node.

        Args:
            name: It gets a node of this name, and the links "NAME/spring" and "NAME/dashpot".
            node: The node that carries it.
            mass: In kg.
            frequency: The one that it would have on a fixed support, in Hz.
            damping: The ratio that it would have there: 10% is 0.1.
            along: The axis along which it swings.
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
    def load(self, node: NodeName, weight: NonNegative = 0.0, *, force: Vector = _ZERO, moment: Vector = _ZERO) -> None:
        """Add a load that comes on with gravity and has no mass.

        Args:
            node: Where it acts.
            weight: A downward force, in N.
            force: Along the global x, y and z, in N.
            moment: About those axes, in N m.
        """
        self._loads.add_to_node(self._node(node), weight, (*force, *moment))

    @checked
    def beam_load(self, name: NodeName, force: Vector, *, at: Share | None = None) -> None:
        """Add a load between a beam's ends, which comes on with gravity and has no mass.

        Args:
            name: The beam's.
            force: Along the beam, across its web, and along its web. It is in N/m over the whole length, or in N with
                `at`.
            at: The place of a point load, from 0 at the start to 1 at the end.
        """
        if name not in self._members or self._members[name].truss:
            raise unknown("beam", name, [member.name for member in self._members.values() if not member.truss])
        if any(force):
            self._loads.span_loads.append(SpanLoad(self._member_numbers[name], force, at))

    @checked
    def mass(
        self, node: NodeName, mass: OneOrList[NonNegative], *, inertia: ByAxis = _ZERO, offset: Vector = _ZERO
    ) -> None:
        """Add a mass that moves with a node.

        Args:
            node: The node that carries it.
            mass: In kg. Three masses are those that move along x, y and z, of which the upward one has the weight.
            inertia: About x, y and z through its own centre, in kg m².
            offset: From the node to its centre, in m. The arm between them is rigid.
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

        Without `members` or `nodes`, all get them, but for links that are not `damped`.

        Args:
            mass: In 1/s, on the mass.
            initial: In s, on a member's stiffness before any load.
            committed: In s, on its tangent at the end of the last step.
            current: In s, on its tangent now.
            members: The only members that get them, by name, group or pattern.
            nodes: The only nodes that get them.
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
    def floor(self, number: Whole, nodes: OneOrMore[NodeName], *, rigid: bool = False, also: Sequence[str] = ()) -> str:
        """Name the nodes of a floor, which sensors, forces and drifts then refer to.

        Args:
            number: Counted from 1 above the ground. Drifts count from floor 0, if there is one.
            nodes: The floor moves as their mean.
            rigid: Makes it rigid in its plane. It then gains a node at the mean of the others, for the floor's masses.
            also: More nodes that follow a rigid floor, without counting in its mean.

        Returns:
            The floor's name, such as "floor-2", which is also that of a rigid floor's own node.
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
    def location(self, name: str, members: OneOrMore[str]) -> None:
        """Report damage for these members or groups. Without any location, it is reported for the smallest groups."""
        self._locations[name] = members

    @checked
    def pattern(self, name: str, *damage: DamageOrPattern) -> None:
        """Name some `Damage`, for a scenario or `Structure.damaged` to ask for. It may include earlier patterns."""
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
        """Check the frame, and return it as a Structure.

        Args:
            damping: One ratio for every mode, or `Rayleigh` damping. The default is 0.02, unless `rayleigh` or
                `modal_damping` has given the damping.
            gravity: True gives every mass its weight, which softens the columns (P-delta), and adds any loads to that.
                With "loads", only the loads act, and the masses have only inertia.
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

    def _extent(self) -> float:
        """The structure's largest dimension, in m."""
        return float(np.ptp(self._coordinates, axis=0).max())

    def _check_member_units(self) -> None:
        extent = self._extent()
        passed = set()  # thousands of members are alike
        for member in self._members.values():
            length = self._length(member)
            kind = id(member.section), id(member.material), length, member.truss
            if kind not in passed:
                with within(f"member {member.name!r}"):
                    check_member(member.section, member.material, length, extent, truss=member.truss)
                passed.add(kind)

    def _with_body(self, floor: Floor) -> Floor:
        """The floor, with the rigid body that holds all its nodes, if one does."""
        bodies = (body for body in self._rigid if {body.leader, *body.followers}.issuperset(floor.nodes))
        return floor._replace(rigid=next(bodies, None))
