"""A regular frame on a grid of bays and storeys, in 2D or 3D."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, product
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import BeforeValidator

from structsim.arrays import Array
from structsim.errors import InputError
from structsim.model.builder import Builder, Gravity
from structsim.model.damping import Damping
from structsim.model.links import Hinge
from structsim.model.resultants import Spring
from structsim.model.sections import STEEL, Material, Section
from structsim.model.structure import Structure
from structsim.model.unit_slips import check_floor_mass
from structsim.settings import Count, NonNegative, OneOrMore, Positive, SettingError, Settings, Word, checked
from structsim.structures.storeys import by_storey

_NODES_LIMIT = 50_000  # so that a mistyped list does not claim all the memory
_BASES = {"fixed": ("x", "y", "z", "rx", "ry", "rz"), "pinned": ("x", "y", "z", "rz")}

Face = Word[Literal["south", "east", "north", "west"]]
Spot = tuple[int, int]  # grid lines, counted from 0
Span = tuple[Spot, Spot]  # neighbours, which a beam joins


class Bays(Settings):
    """Widths in metres, from the south-west corner. Without y, the frame is 2D."""

    x: OneOrMore[Positive]
    y: OneOrMore[Positive] | None = None


class BaySelection(Settings):
    """Some bays in some storeys. The default is every bay and storey of every outer face."""

    faces: OneOrMore[Face] | None = None  # north is +y, and east is +x
    bays: OneOrMore[Count] | None = None  # counted from 1, from the west or the south
    storeys: OneOrMore[Count] | None = None


class DamperLayout(BaySelection):
    """One viscous damper on the diagonal of each chosen bay, as in Builder.damper."""

    coefficient: Positive
    exponent: Positive = 1.0
    stiffness: Positive


class Braces(Section, BaySelection):
    """A section, and the bays that it braces."""

    layout: Word[Literal["x", "diagonal", "chevron"]] = "x"
    buckle: bool | None = None  # as `buckles` in Builder.truss
    length_factor: Positive | None = None  # 1 by default, and 0.5 in an X, whose braces hold each other halfway

    @property
    def buckling(self) -> dict[str, Any]:
        """As Builder.truss takes it."""
        usual = 0.5 if self.layout == "x" else 1.0
        return {"buckles": bool(self.buckle), "length_factor": self.length_factor or usual}


class Hinges(Settings):
    """At both ends of every beam or column, as in Builder.beam. Each is given once, or for each storey."""

    beams: OneOrMore[Hinge] | None = None
    columns: OneOrMore[Hinge] | None = None


class BaseSprings(Settings):
    """Under each column: soil springs, or an isolator. A direction that has none is held as `base` says."""

    horizontal: Spring | None = None
    vertical: Spring | None = None
    rocking: Spring | None = None


def _bays(value: Any) -> Any:
    return value if isinstance(value, dict | Bays) else {"x": value}


def _braces(value: Any) -> Any:
    return value.given if isinstance(value, Section) else value


@checked
def frame(
    bays: Annotated[Bays, BeforeValidator(_bays)],
    storeys: OneOrMore[Positive],
    columns: OneOrMore[Section],
    beams: OneOrMore[Section],
    floor_mass: OneOrMore[NonNegative],
    *,
    braces: Annotated[Braces, BeforeValidator(_braces)] | None = None,
    material: Material = STEEL,
    base: Word[Literal["fixed", "pinned"]] = "fixed",
    rigid_floors: bool | None = None,
    dampers: DamperLayout | None = None,
    hinges: Hinges | None = None,
    soil: BaseSprings | None = None,
    isolators: Spring | None = None,
    beam_load: OneOrMore[NonNegative] = (0.0,),
    floor_load: OneOrMore[NonNegative] = (0.0,),
    gravity: Gravity = False,
    damping: Damping = 0.02,
    check_units: bool = True,
) -> Structure:
    """A regular frame of beams and columns, in 2D or 3D.

    Sections, masses, loads and hinges are given once, or for each storey from the ground up. Nodes are "x1-y1-f0" on,
    by grid line and floor. Members are in groups such as "storey-1/columns", "storey-1/beams" and "storey-1/braces".

    Args:
        bays: Their widths in m, as `{"x": [...], "y": [...]}`, or one list for a 2D frame.
        storeys: Their heights, in m.
        columns: A `Section`, or its table. They are strong against sway in x.
        beams: A `Section`, or its table.
        floor_mass: In kg, besides the members' own, spread evenly over the plan.
        braces: A section's table, and where wanted the `faces`, `bays` and `storeys` to brace (all by default), the
            `layout` ("x", "diagonal" or "chevron"), and `buckle` with a `length_factor`.
        material: That of every member. The default is elastic steel.
        base: How the ground holds the columns: "fixed" or "pinned".
        rigid_floors: True by default, except with concrete beams, which lengthen as they crack. A rigid floor would
            stop that, and so make them far too strong.
        dampers: A table of `coefficient`, `exponent` and `stiffness`, as for `Builder.damper`, with `faces`, `bays` and
            `storeys` as for braces.
        hinges: A table of `beams` and `columns`, each as for `Builder.beam`.
        soil: A table of laws or stiffnesses under each column, in the group "soil": `horizontal` and `vertical` in N/m,
            and `rocking` in N m/rad.
        isolators: The horizontal law of each column's bearing, or its stiffness in N/m, in the group "isolators". They
            carry floor 0, which has the first floor's mass, and drifts count from it.
        beam_load: In N/m, on every beam. It has no mass, and needs gravity.
        floor_load: In N, spread over a floor as its mass is. It too has no mass, and needs gravity.
        gravity: As for `Builder.build`.
        damping: One ratio for every mode, or `Rayleigh` damping.
        check_units: False accepts values that look like a slip of unit.

    Example:
        ```python
        import structsim as ss

        frame = ss.structures.frame(
            bays=[6, 6],
            storeys=[4, 3.5, 3.5],
            columns={"box": (0.3, 0.012)},
            beams={"h": (0.4, 0.18, 0.009, 0.014)},
            floor_mass=30e3,
        )
        print(frame.modes(3).periods)
        ```
    """
    grid = _Grid(bays, storeys)
    builder = Builder("frame", material=material, plane="xz" if grid.flat else None, check_units=check_units)
    for level, (i, j) in product(range(len(grid.z)), grid.spots):
        builder.node(grid.node((i, j), level), grid.x[i], grid.y[j], grid.z[level])
    if dampers:
        _add_dampers(builder, grid, dampers)
    hinges = hinges or Hinges()
    given: dict[str, Sequence[Any]] = {  # in the order of a design's fields
        "storeys": storeys,
        "columns": columns,
        "beams": beams,
        "floor_mass": floor_mass,
        "hinges.columns": hinges.columns or [None],
        "hinges.beams": hinges.beams or [None],
        "beam_load": beam_load,
        "floor_load": floor_load,
    }
    by_key = [by_storey(key, values, len(storeys)) for key, values in given.items()]
    designs = [_StoreyDesign(*design) for design in zip(*by_key, strict=True)]
    if rigid_floors is None:
        rigid_floors = not any(beam.laws for beam in beams)
    for level, design in enumerate(designs, start=1):
        _add_storey(builder, grid, level, design, braces, rigid=rigid_floors)
    if soil and isolators:
        raise InputError("give soil or isolators, not both; a Builder can stack the two")
    if isolators:
        _add_isolators(builder, grid, isolators, _BASES[base], designs[0].floor_mass)
    else:
        _add_footings(builder, grid, soil or BaseSprings(), _BASES[base])
    structure = builder.build(damping, gravity=gravity)
    if check_units:
        _check_floor_masses(grid, designs, material)
    return structure


def _check_floor_masses(grid: "_Grid", designs: Sequence["_StoreyDesign"], material: Material) -> None:
    # The heaviest floor speaks for the unit of them all, since a roof may be nearly bare.
    height, column, beam, mass, *_ = max(designs, key=lambda design: design.floor_mass)
    of_columns = len(grid.spots) * height * column.properties.area * column.material_or(material).density
    of_beams = grid.beam_length * beam.properties.area * beam.material_or(material).density
    check_floor_mass(mass, of_columns + of_beams, height)


class _StoreyDesign(NamedTuple):
    height: float
    column: Section
    beam: Section
    floor_mass: float
    column_hinges: Hinge | None
    beam_hinges: Hinge | None
    beam_load: float
    floor_load: float


class _Grid:
    """The frame's grid lines and floor levels, in metres, and the names of what stands on them."""

    def __init__(self, bays: Bays, storeys: Sequence[float]) -> None:
        self.flat = bays.y is None
        self.x = _lines(bays.x)
        self.y = _lines(bays.y or ())
        self.z = _lines(storeys)
        nodes = len(self.x) * len(self.y) * len(self.z)
        if nodes > _NODES_LIMIT:
            raise SettingError(f"{nodes:,} nodes are past the limit of {_NODES_LIMIT:,}", "bays")
        self.spots = [(i, j) for j in range(len(self.y)) for i in range(len(self.x))]
        self.shares = np.outer(_tributary_shares(bays.y), _tributary_shares(bays.x)).ravel().tolist()
        self.beam_length = self.x[-1] * len(self.y) + self.y[-1] * len(self.x)  # on one floor

    def line(self, spot: Spot) -> str:
        return f"x{spot[0] + 1}" if self.flat else f"x{spot[0] + 1}-y{spot[1] + 1}"

    def node(self, spot: Spot, level: int) -> str:
        return f"{self.line(spot)}-f{level}"

    def spans(self) -> Iterator[Span]:
        for i, j in self.spots:
            if i + 1 < len(self.x):
                yield (i, j), (i + 1, j)
            if j + 1 < len(self.y):
                yield (i, j), (i, j + 1)

    def chosen_spans(self, chosen: BaySelection, key: str) -> dict[Span, str]:
        """Each chosen span, with its name: "south/2" for the second bay of the south face, or "2" in 2D."""
        top = len(self.z) - 1
        if max(chosen.storeys or [1]) > top:
            raise SettingError(f"names a storey past the top one, {top}", f"{key}.storeys")
        if self.flat and not set(chosen.faces or ()) <= {"south", "north"}:
            raise SettingError("a 2D frame has no east or west face; leave out faces", f"{key}.faces")
        east = len(self.x) - 1
        north = len(self.y) - 1
        edges = {
            "south": [(i, 0) for i in range(east + 1)],
            "east": [(east, j) for j in range(north + 1)],
            "north": [(i, north) for i in range(east + 1)],
            "west": [(0, j) for j in range(north + 1)],
        }
        faces = ["south"] if self.flat else list(chosen.faces or edges)
        found = {}
        for face in faces:
            spans = list(pairwise(edges[face]))
            if max(chosen.bays or [1]) > len(spans):
                raise SettingError(f"the {face} face has only {len(spans)} bays", f"{key}.bays")
            for bay in chosen.bays or range(1, len(spans) + 1):
                found[spans[bay - 1]] = str(bay) if self.flat else f"{face}/{bay}"
        return found


def _lines(widths: Sequence[float]) -> list[float]:
    return [0.0, *np.cumsum(widths).tolist()]


def _tributary_shares(widths: Sequence[float] | None) -> Array:
    """The share of the floor that each grid line carries: out to halfway to its neighbours."""
    return np.convolve(widths, [0.5, 0.5]) / sum(widths) if widths else np.ones(1)


def _add_footings(builder: Builder, grid: _Grid, soil: BaseSprings, held: Sequence[str]) -> None:
    by_component = {
        "x": soil.horizontal,
        "y": soil.horizontal,
        "z": soil.vertical,
        "rx": soil.rocking,
        "ry": soil.rocking,
    }
    springs: dict[str, Any] = {component: law for component, law in by_component.items() if law}
    for spot in grid.spots:
        builder.support(grid.node(spot, 0), [component for component in held if component not in springs])
        if springs:
            builder.link(f"soil/{grid.line(spot)}", grid.node(spot, 0), **springs)


def _add_isolators(builder: Builder, grid: _Grid, law: Spring, held: Sequence[str], mass: float) -> None:
    """A rigid floor ties the columns' feet together, and each bearing is rigid but for its sway."""
    nodes = [grid.node(spot, 0) for spot in grid.spots]
    builder.floor(0, nodes, rigid=True)
    for spot, node, share in zip(grid.spots, nodes, grid.shares, strict=True):
        builder.support(node, [component for component in held if component not in ("x", "y", "rz")])
        builder.mass(node, mass * share)
        builder.link(f"isolators/{grid.line(spot)}", node, x=law, y=None if grid.flat else law)


def _add_dampers(builder: Builder, grid: _Grid, dampers: DamperLayout) -> None:
    spans = grid.chosen_spans(dampers, "dampers")
    law = dampers.model_dump(include={"coefficient", "exponent", "stiffness"})
    for level in dampers.storeys or range(1, len(grid.z)):
        for (low, high), name in spans.items():
            builder.damper(f"storey-{level}/{name}", grid.node(low, level - 1), grid.node(high, level), **law)


def _add_storey(
    builder: Builder, grid: _Grid, level: int, design: _StoreyDesign, braces: Braces | None, *, rigid: bool
) -> None:
    """A storey's columns and braces, and the beams and the floor on top of them."""
    storey = f"storey-{level}"
    nodes = [grid.node(spot, level) for spot in grid.spots]
    for spot, node, share in zip(grid.spots, nodes, grid.shares, strict=True):
        name = f"{storey}/columns/{grid.line(spot)}"
        foot = grid.node(spot, level - 1)
        builder.beam(name, foot, node, design.column, hinges=design.column_hinges, biaxial=not grid.flat)
        builder.mass(node, design.floor_mass * share)
        builder.load(node, design.floor_load * share)
    beam: dict[str, Any] = {"section": design.beam, "hinges": design.beam_hinges, "load": design.beam_load}
    braced = grid.chosen_spans(braces, "braces") if braces else {}
    if braces and braces.storeys and level not in braces.storeys:
        braced = {}
    middles = []
    for span in grid.spans():
        name = "_".join(map(grid.line, span))
        start, end = (grid.node(spot, level) for spot in span)
        middle = None
        if braces and span in braced:
            if braces.layout == "chevron":
                x, y = np.mean([(grid.x[i], grid.y[j]) for i, j in span], axis=0)
                middle = builder.node(f"{name}-f{level}", x, y, grid.z[level])
                middles.append(middle)
            first_foot, second_foot = (grid.node(spot, level - 1) for spot in span)
            builder.truss(f"{storey}/braces/{braced[span]}a", first_foot, middle or end, braces, **braces.buckling)
            if braces.layout != "diagonal":
                builder.truss(
                    f"{storey}/braces/{braced[span]}b", second_foot, middle or start, braces, **braces.buckling
                )
        if middle:
            builder.beam(f"{storey}/beams/{name}a", start, middle, hinged="start", **beam)
            builder.beam(f"{storey}/beams/{name}b", middle, end, hinged="end", **beam)
        else:
            builder.beam(f"{storey}/beams/{name}", start, end, **beam)
    builder.floor(level, nodes, rigid=rigid, also=middles)
    builder.group("columns", f"{storey}/columns")
    builder.group("beams", f"{storey}/beams")
    if braced:
        builder.group("braces", f"{storey}/braces")
