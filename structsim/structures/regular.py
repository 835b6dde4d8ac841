"""A regular frame on a grid of bays and storeys, in 2D or 3D."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, product
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import BeforeValidator

from structsim.arrays import Array
from structsim.model.builder import Builder
from structsim.model.damping import Damping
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


def _bays(value: Any) -> Any:
    return value if isinstance(value, dict | Bays) else {"x": value}


def _braces(value: Any) -> Any:
    return value.model_dump() if isinstance(value, Section) else value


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
    rigid_floors: bool = True,
    dampers: DamperLayout | None = None,
    gravity: bool = False,
    damping: Damping = 0.02,
    check_units: bool = True,
) -> Structure:
    """A frame with rigid joints. Sections and floor masses are given once, or for each storey from the ground up.

    bays: widths as {"x": [...], "y": [...]}, or one list for a 2D frame. storeys: heights.
    floor_mass: kg, besides the members' own, spread evenly over the plan.
    check_units: false accepts values that look like a slip of unit.
    Nodes are "x1-y1-f0" on, by grid line and floor. Members are in "storey-1/columns", "/beams" and "/braces".
    Columns are strong against sway in x.
    """
    grid = _Grid(bays, storeys)
    builder = Builder("frame", material=material, plane="xz" if grid.flat else None, check_units=check_units)
    for level, (i, j) in product(range(len(grid.z)), grid.spots):
        builder.node(grid.node((i, j), level), grid.x[i], grid.y[j], grid.z[level])
    builder.support([grid.node(spot, 0) for spot in grid.spots], _BASES[base])
    if dampers:
        _add_dampers(builder, grid, dampers)
    columns = by_storey("columns", columns, len(storeys))
    beams = by_storey("beams", beams, len(storeys))
    floor_mass = by_storey("floor_mass", floor_mass, len(storeys))
    designs = [_StoreyDesign(*design) for design in zip(storeys, columns, beams, floor_mass, strict=True)]
    for level, design in enumerate(designs, start=1):
        _add_storey(builder, grid, level, design, braces, rigid=rigid_floors)
    structure = builder.build(damping, gravity=gravity)
    if check_units:
        # The heaviest floor speaks for the unit of them all, since a roof may be nearly bare.
        height, column, beam, mass = max(designs, key=lambda design: design.floor_mass)
        volume = len(grid.spots) * height * column.properties.area + grid.beam_length * beam.properties.area
        check_floor_mass(mass, material.density * volume, height)
    return structure


class _StoreyDesign(NamedTuple):
    height: float
    column: Section
    beam: Section
    floor_mass: float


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
        builder.beam(f"{storey}/columns/{grid.line(spot)}", grid.node(spot, level - 1), node, design.column)
        builder.mass(node, design.floor_mass * share)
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
            builder.truss(f"{storey}/braces/{braced[span]}a", first_foot, middle or end, braces)
            if braces.layout != "diagonal":
                builder.truss(f"{storey}/braces/{braced[span]}b", second_foot, middle or start, braces)
        if middle:
            builder.beam(f"{storey}/beams/{name}a", start, middle, design.beam)
            builder.beam(f"{storey}/beams/{name}b", middle, end, design.beam)
        else:
            builder.beam(f"{storey}/beams/{name}", start, end, design.beam)
    builder.floor(level, nodes, rigid=rigid, also=middles)
    builder.group("columns", f"{storey}/columns")
    builder.group("beams", f"{storey}/beams")
    if braced:
        builder.group("braces", f"{storey}/braces")
