"""Any frame or truss, from a table of nodes and a table of members."""

import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, model_validator

from structsim.errors import InputError, unknown, within
from structsim.model.builder import Builder, Gravity
from structsim.model.damping import Damping
from structsim.model.frame import COMPONENTS, FIXED_ENDS, Component, Ends, Releases
from structsim.model.links import Hinge
from structsim.model.places import Direction, NodeName, unit_vector
from structsim.model.sections import STEEL, Material, Section
from structsim.model.structure import Structure
from structsim.readers.table_rows import rows_of
from structsim.settings import NonNegative, Number, Positive, Settings, Whole, Word, checked, lowered

Plane = Literal["xz", "yz", "xy"]
_SUPPORTS = {"fixed": COMPONENTS, "pinned": ("x", "y", "z"), "free": ()}


def _support(value: Any) -> Any:
    """The components that a word such as "pinned", or a list such as "x z", holds."""
    if not isinstance(value, str):
        return value
    return _SUPPORTS.get(value.lower(), re.findall(r"\w+", value.lower()))


class _NodeRow(Settings):
    """A row of the table of nodes."""

    name: NodeName
    x: Number
    y: Number | None = None
    z: Number | None = None
    support: Annotated[tuple[Component, ...], BeforeValidator(_support)] = ()
    mass: NonNegative = 0.0
    load: NonNegative = 0.0
    floor: Whole | None = None


class _MemberRow(Settings):
    """A row of the table of members."""

    name: NodeName | None = None
    start: NodeName
    end: NodeName
    type: Word[Literal["beam", "truss", "brace"]] | None = None
    section: NodeName | None = None
    area: Positive | None = None
    strong: NonNegative = 0.0
    weak: NonNegative = 0.0
    torsion: NonNegative = 0.0
    modulus: Positive | None = None
    density: NonNegative | None = None
    group: NodeName | None = None
    release: Annotated[Releases, BeforeValidator(lowered)] = FIXED_ENDS
    web: Direction | None = None
    hinges: NodeName | None = None
    hinged: Ends = "both"
    load: NonNegative = 0.0

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.one_of("section", "area") == "section" and (self.strong or self.weak or self.torsion):
            raise InputError("strong, weak and torsion go with area, not with a named section")
        return self


class _LinkRow(Settings):
    """A row of the table of links: one direction of a link."""

    name: NodeName
    start: NodeName
    end: NodeName | None = None
    direction: Word[Component]
    law: NodeName
    group: NodeName | None = None


_ALIASES = {"id": "name", "label": "name", "supports": "support", "kind": "type"}
_NODE_ALIASES = _ALIASES | {"node": "name"}
_MEMBER_ALIASES = _ALIASES | {"member": "name", "element": "name", "from": "start", "to": "end"}
_LINK_ALIASES = _MEMBER_ALIASES | {"link": "name"}


@checked
def tables(
    nodes: Any,
    members: Any,
    *,
    sections: dict[NodeName, Section] | None = None,
    links: Any = None,
    laws: dict[NodeName, Hinge] | None = None,
    material: Material = STEEL,
    plane: Word[Plane] | None = None,
    rigid_floors: bool = False,
    gravity: Gravity = False,
    damping: Damping = 0.02,
    check_units: bool = True,
) -> Structure:
    """A frame or a truss from tables of its nodes and members.

    Each table is a CSV file, a pandas DataFrame or a list of dicts. Values are SI, unless a heading has a unit, as in
    "x (mm)".

    Args:
        nodes: The columns name, x, y and z (m); and where wanted support ("fixed", "pinned", or components such as "x
            z"), mass (kg), load (N) and floor. Without y or z, the structure is 2D.
        members: The columns name, start, end, and section or area (m²) with strong, weak and torsion (m⁴); and where
            wanted type, modulus (Pa), density (kg/m³), group, release, web, load (N/m), hinges and hinged. A member is
            a truss if its section has only an area. The type "brace" is a truss that buckles.
        sections: Each `Section`, by the name that the column section gives it.
        links: The columns name, start, end (empty for the ground), direction, law and group, with a row for each
            direction.
        laws: Laws or stiffnesses, by the names that the columns law and hinges give them.
        material: That of every member, but for its own modulus and density.
        plane: That of a 2D model whose table has all three coordinates.
        rigid_floors: Whether each floor is rigid in its plane.
        gravity: As for `Builder.build`.
        damping: One ratio for every mode, or `Rayleigh` damping.
        check_units: False accepts values that look like a slip of unit.

    Example:
        ```python
        import structsim as ss

        nodes = [
            {"name": "a", "x": 0, "z": 0, "support": "pinned"},
            {"name": "b", "x": 4, "z": 0, "support": "pinned"},
            {"name": "top", "x": 2, "z": 3, "mass": 500},
        ]
        members = [{"start": foot, "end": "top", "area": 4e-4} for foot in ("a", "b")]
        print(ss.structures.tables(nodes, members).modes().frequencies)
        ```
    """
    node_rows = rows_of("nodes", nodes, _NodeRow, _NODE_ALIASES)
    implied_plane = _plane_of(node_rows)
    builder = Builder("tables", material=material, plane=plane or implied_plane, check_units=check_units)
    floors: dict[int, list[str]] = {}
    for place, node in node_rows:
        with within(place):
            builder.node(node.name, node.x, node.y or 0.0, node.z or 0.0)
            if node.support:
                builder.support(node.name, node.support)
            if node.mass:
                builder.mass(node.name, node.mass)
            builder.load(node.name, node.load)
            if node.floor is not None:
                floors.setdefault(node.floor, []).append(node.name)
    for place, member in rows_of("members", members, _MemberRow, _MEMBER_ALIASES):
        with within(place):
            _add_member(builder, member, sections or {}, laws or {}, material)
    if links is not None:
        _add_links(builder, rows_of("links", links, _LinkRow, _LINK_ALIASES), laws or {})
    for number, names in floors.items():
        builder.floor(number, names, rigid=rigid_floors and number > 0)
    return builder.build(damping, gravity=gravity)


def _plane_of(node_rows: Sequence[tuple[str, _NodeRow]]) -> Plane | None:
    """The plane of a table that has no y or no z. A column that only some rows fill is an error."""
    planes: dict[str, Plane] = {"y": "xz", "z": "xy"}
    plane = None
    for axis, without_it in planes.items():
        lacking = [place for place, node in node_rows if getattr(node, axis) is None]
        if 0 < len(lacking) < len(node_rows):
            raise InputError(f"{lacking[0]}: {axis} has no value")
        if lacking and plane is None:
            plane = without_it
    return plane


def _law(name: str, laws: dict[str, Hinge]) -> Hinge:
    if name not in laws:
        raise unknown("law", name, laws)
    return laws[name]


def _add_links(builder: Builder, rows: Sequence[tuple[str, _LinkRow]], laws: dict[str, Hinge]) -> None:
    """Rows with one name are one link."""
    firsts: dict[str, tuple[str, _LinkRow]] = {}
    directions: dict[str, dict[str, Any]] = {}
    for place, row in rows:
        with within(place):
            _, first = firsts.setdefault(row.name, (place, row))
            own = directions.setdefault(row.name, {})
            if row.direction in own or (row.start, row.end) != (first.start, first.end):
                raise InputError(f"the rows of link {row.name!r} must have the same nodes, and differ in direction")
            own[row.direction] = _law(row.law, laws)
        if row.group:
            builder.group(row.group, row.name)
    for name, (place, row) in firsts.items():
        with within(place):
            builder.link(name, row.start, row.end, **directions[name])


def _add_member(
    builder: Builder, member: _MemberRow, sections: dict[str, Section], laws: dict[str, Hinge], material: Material
) -> None:
    if member.section is not None and member.section not in sections:
        raise unknown("section", member.section, sections)
    properties = member.model_dump(include={"area", "strong", "weak", "torsion"})
    section = Section(**properties) if member.section is None else sections[member.section]
    if member.modulus and (section.laws or material.law):
        raise InputError("its law has its own modulus; leave this one out")
    own = section.material_or(material).model_copy(
        update=member.model_dump(include={"modulus", "density"}, exclude_none=True)
    )
    name = member.name or f"{member.start}-{member.end}"
    bends = section.properties.strong or section.properties.weak
    if member.type in ("truss", "brace") or (member.type is None and not bends):
        if member.hinges or member.load:
            raise InputError("a truss takes no hinges and no load; put the load on its nodes")
        builder.truss(name, member.start, member.end, section, material=own, buckles=member.type == "brace")
    else:
        web = None if member.web is None else tuple(unit_vector(member.web)[:3])
        hinges = _law(member.hinges, laws) if member.hinges else None
        options: dict[str, Any] = {
            "release": member.release,
            "hinges": hinges,
            "hinged": member.hinged,
            "load": member.load,
        }
        builder.beam(name, member.start, member.end, section, material=own, web=web, **options)
    if member.group:
        builder.group(member.group, name)
