"""A regular frame on a grid of bays and storeys, in 2D or 3D."""

from collections.abc import Iterator
from itertools import pairwise, product
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator

from structsim.model.builder import Builder
from structsim.model.damping import Damping
from structsim.model.sections import STEEL, Material, Section
from structsim.model.structure import Structure
from structsim.settings import Count, NonNegative, OneOrMore, Positive, SettingError, Settings, Word, checked
from structsim.structures.storeys import by_storey

_NODES_LIMIT = 50_000
Face = Word[Literal["south", "east", "north", "west"]]
Spot = tuple[int, int]  # grid lines, counted from 0


class Bays(Settings):
    """Widths in metres, from the south-west corner. Without y, the frame is 2D."""

    x: OneOrMore[Positive]
    y: OneOrMore[Positive] | None = None


class Panels(Settings):
    """Some of the frame's panels. The default is every bay and storey of every outer face."""

    faces: OneOrMore[Face] | None = None  # north is +y, and east is +x
    bays: OneOrMore[Count] | None = None  # counted from 1, from the west or the south
    storeys: OneOrMore[Count] | None = None


class Dampers(Panels):
    """One viscous damper on the diagonal of each panel, as in Builder.damper."""

    coefficient: Positive
    exponent: Positive = 1.0
    stiffness: Positive


class Braces(Section, Panels):
    """A section, and the panels that it braces."""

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
    dampers: Dampers | None = None,
    gravity: bool = False,
    damping: Damping = 0.02,
) -> Structure:
    """A frame with rigid joints. Sections and floor masses are given once, or for each storey from the ground up.

    bays: widths as {"x": [...], "y": [...]}, or one list for a 2D frame. storeys: heights.
    floor_mass: kg, besides the members' own, spread evenly over the plan.
    Nodes are "x1-y1-f0" on, by grid line and floor. Members are in "storey-1/columns", "/beams" and "/braces".
    Columns are strong against sway in x.
    """
    grid = _Grid(bays, len(storeys))
    builder = Builder("frame", material=material, plane="xz" if grid.flat else None)
    levels = np.concatenate([[0], np.cumsum(storeys)]).tolist()
    for level, (i, j) in product(range(len(levels)), grid.spots):
        builder.node(grid.node((i, j), level), grid.x[i], grid.y[j], levels[level])
    feet = [grid.node(spot, 0) for spot in grid.spots]
    builder.support(feet, ("x", "y", "z", "rz", *(("rx", "ry") if base == "fixed" else ())))
    braced = grid.panels(braces, "braces")
    if dampers:
        for level, ((low, high), name) in product(
            dampers.storeys or range(1, len(levels)), grid.panels(dampers, "dampers").items()
        ):
            law = dampers.model_dump(include={"coefficient", "exponent", "stiffness"})
            builder.damper(f"storey-{level}/{name}", grid.node(low, level - 1), grid.node(high, level), **law)

    given = {"columns": columns, "beams": beams, "floor_mass": floor_mass}
    rows = zip(*(by_storey(key, values, len(storeys)) for key, values in given.items()), strict=True)
    for level, (column, beam, mass) in enumerate(rows, start=1):
        storey, nodes = f"storey-{level}", [grid.node(spot, level) for spot in grid.spots]
        for spot, node, share in zip(grid.spots, nodes, grid.shares, strict=True):
            builder.beam(f"{storey}/columns/{grid.line(spot)}", grid.node(spot, level - 1), node, column)
            builder.mass(node, mass * share)
        own = braced if braces and level in (braces.storeys or [level]) else {}
        middles = []
        for span in grid.spans():
            name, ends = "_".join(map(grid.line, span)), [grid.node(spot, level) for spot in span]
            if span in own and braces:
                lower = [grid.node(spot, level - 1) for spot in span]
                upper = ends[::-1]
                if braces.layout == "chevron":
                    x, y = np.mean([(grid.x[i], grid.y[j]) for i, j in span], axis=0)
                    middles.append(builder.node(f"{name}-f{level}", x, y, levels[level]))
                    ends.insert(1, middles[-1])
                    upper = middles[-1:] * 2
                for side in range(1 if braces.layout == "diagonal" else 2):
                    builder.truss(f"{storey}/braces/{own[span]}{'ab'[side]}", lower[side], upper[side], braces)
            for half, (start, end) in zip(["a", "b"] if len(ends) == 3 else [""], pairwise(ends), strict=True):
                builder.beam(f"{storey}/beams/{name}{half}", start, end, beam)
        builder.floor(level, nodes, rigid=rigid_floors, also=middles)
        for kind in ("columns", "beams", *(["braces"] if own else [])):
            builder.group(kind, f"{storey}/{kind}")
    return builder.build(damping, gravity=gravity)


class _Grid:
    def __init__(self, bays: Bays, storeys: int) -> None:
        self.flat, self._storeys = bays.y is None, storeys
        self.x, self.y = (np.concatenate([[0], np.cumsum(widths or ())]).tolist() for widths in (bays.x, bays.y))
        if (nodes := len(self.x) * len(self.y) * (storeys + 1)) > _NODES_LIMIT:
            raise SettingError(f"{nodes:,} nodes are past the limit of {_NODES_LIMIT:,}", "bays")
        self.spots = [(i, j) for j in range(len(self.y)) for i in range(len(self.x))]
        # Each node carries the floor out to halfway to its neighbours.
        along_x, along_y = (
            np.convolve(widths, [0.5, 0.5]) / sum(widths) if widths else [1.0] for widths in (bays.x, bays.y)
        )
        self.shares = np.outer(along_y, along_x).ravel().tolist()

    def line(self, spot: Spot) -> str:
        return f"x{spot[0] + 1}" if self.flat else f"x{spot[0] + 1}-y{spot[1] + 1}"

    def node(self, spot: Spot, level: int) -> str:
        return f"{self.line(spot)}-f{level}"

    def spans(self) -> Iterator[tuple[Spot, Spot]]:
        for i, j in self.spots:
            yield from (((i, j), (k, m)) for k, m in ((i + 1, j), (i, j + 1)) if k < len(self.x) and m < len(self.y))

    def panels(self, chosen: Panels | None, key: str) -> dict[tuple[Spot, Spot], str]:
        """Each chosen span, with its name: "south/2" for the second bay of the south face, or "2" in 2D."""
        if chosen is None:
            return {}
        if max(chosen.storeys or [1]) > self._storeys:
            raise SettingError(f"names a storey past the top one, {self._storeys}", f"{key}.storeys")
        if self.flat and not set(chosen.faces or ()) <= {"south", "north"}:
            raise SettingError("a 2D frame has no east or west face; leave out faces", f"{key}.faces")
        east, north = len(self.x) - 1, len(self.y) - 1
        edges = {
            "south": [(i, 0) for i in range(east + 1)],
            "east": [(east, j) for j in range(north + 1)],
            "north": [(i, north) for i in range(east + 1)],
            "west": [(0, j) for j in range(north + 1)],
        }
        found = {}
        for face in ["south"] if self.flat else chosen.faces or edges:
            spans = list(pairwise(edges[face]))
            if max(chosen.bays or [1]) > len(spans):
                raise SettingError(f"the {face} face has only {len(spans)} bays", f"{key}.bays")
            for bay in chosen.bays or range(1, len(spans) + 1):
                found[spans[bay - 1]] = str(bay) if self.flat else f"{face}/{bay}"
        return found
