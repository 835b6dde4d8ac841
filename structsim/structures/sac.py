"""The SAC project's steel moment frames for Los Angeles, as in the benchmarks of Ohtori and others (2004)."""

import functools
from itertools import pairwise
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from structsim.model.builder import Builder
from structsim.model.damping import Damping, Rayleigh
from structsim.model.frame import FIXED_ENDS, Release
from structsim.model.rolled import with_fillets
from structsim.model.sections import Material, Section
from structsim.model.structure import Structure
from structsim.settings import Number, Whole, checked
from structsim.units import LENGTHS, G

_INCH = LENGTHS["in"]
_FOOT = LENGTHS["ft"]
_BAY = 30 * _FOOT
_MODULUS = 200e9  # Pa
_COLUMN_YIELD = 345e6  # Pa
_BEAM_YIELD = 248e6  # Pa
_DAMPING = 0.02
_LEANING = Section(area=1.0)  # stands for all the gravity columns, and hardly shortens
_ACROSS = (0.0, 1.0, 0.0)  # the web of a column that bends about its weak axis


class _Shape(NamedTuple):
    """A W shape as AISC lists it, in inches. The few that these frames use are here, so that they need no extra."""

    depth: float
    width: float
    web: float
    flange: float
    area: float
    strong: float
    weak: float


_SHAPES = {
    "W14X68": _Shape(14, 10, 0.415, 0.72, 20, 722, 121),
    "W14X233": _Shape(16, 15.9, 1.07, 1.72, 68.5, 3010, 1150),
    "W14X257": _Shape(16.4, 16, 1.18, 1.89, 75.6, 3400, 1290),
    "W14X283": _Shape(16.7, 16.1, 1.29, 2.07, 83.3, 3840, 1440),
    "W14X311": _Shape(17.1, 16.2, 1.41, 2.26, 91.4, 4330, 1610),
    "W14X370": _Shape(17.9, 16.5, 1.66, 2.66, 109, 5440, 1990),
    "W14X455": _Shape(19, 16.8, 2.02, 3.21, 134, 7190, 2560),
    "W14X500": _Shape(19.6, 17, 2.19, 3.5, 147, 8210, 2880),
    "W21X44": _Shape(20.7, 6.5, 0.35, 0.45, 13, 843, 20.7),
    "W24X68": _Shape(23.7, 8.97, 0.415, 0.585, 20.1, 1830, 70.4),
    "W27X84": _Shape(26.7, 10, 0.46, 0.64, 24.7, 2850, 106),
    "W30X99": _Shape(29.7, 10.5, 0.52, 0.67, 29, 3990, 128),
    "W30X116": _Shape(30, 10.5, 0.565, 0.85, 34.2, 4930, 164),
    "W33X118": _Shape(32.9, 11.5, 0.55, 0.74, 34.7, 5900, 187),
    "W36X135": _Shape(35.6, 12, 0.6, 0.79, 39.9, 7800, 225),
    "W36X160": _Shape(36, 12, 0.65, 1.02, 47, 9760, 295),
}


class _Level(NamedTuple):
    """A floor, and the columns under it."""

    height: float  # ft, of those columns
    outer: str  # the columns at the ends of the moment frame
    inner: str
    beams: str
    mass: float  # kg, of the whole floor; each of the building's two frames carries half


class _Design(NamedTuple):
    """A frame. Its last bay is not a full part of the moment frame."""

    bays: int
    levels: tuple[_Level, ...]
    basement: bool  # whether the first level is the ground floor, held sideways, on columns with pinned feet
    gravity_bay: tuple[str, str] | None  # a last bay's own pinned beam and weak column; else only its far end is pinned
    own_share: float  # of the weight that the frame steadies, which its columns carry: a strip half a bay wide
    damped_modes: tuple[int, int]


_DESIGNS = {
    3: _Design(
        bays=4,
        levels=(
            _Level(13, "W14X257", "W14X311", "W33X118", 9.57e5),
            _Level(13, "W14X257", "W14X311", "W30X116", 9.57e5),
            _Level(13, "W14X257", "W14X311", "W24X68", 1.04e6),
        ),
        basement=False,
        gravity_bay=("W21X44", "W14X68"),
        own_share=1 / 6,
        damped_modes=(1, 3),
    ),
    9: _Design(
        bays=5,
        levels=(
            _Level(12, "W14X370", "W14X500", "W36X160", 9.65e5),
            _Level(18, "W14X370", "W14X500", "W36X160", 1.01e6),
            _Level(13, "W14X370", "W14X455", "W36X160", 9.89e5),
            _Level(13, "W14X370", "W14X455", "W36X135", 9.89e5),
            _Level(13, "W14X283", "W14X370", "W36X135", 9.89e5),
            _Level(13, "W14X283", "W14X370", "W36X135", 9.89e5),
            _Level(13, "W14X257", "W14X283", "W36X135", 9.89e5),
            _Level(13, "W14X257", "W14X283", "W30X99", 9.89e5),
            _Level(13, "W14X233", "W14X257", "W27X84", 9.89e5),
            _Level(13, "W14X233", "W14X257", "W24X68", 1.07e6),
        ),
        basement=True,
        gravity_bay=None,
        own_share=1 / 5,
        damped_modes=(1, 5),
    ),
}


@functools.cache
def _section(name: str, points: int | None) -> Section:
    shape = _SHAPES[name]
    properties = [shape.area * _INCH**2, shape.strong * _INCH**4, shape.weak * _INCH**4]
    return Section(h=with_fillets(np.array(shape[:4]) * _INCH, properties), points=points)


@checked
def sac(
    storeys: Literal[3, 9] = 9,
    *,
    gravity: bool = False,
    hardening: Annotated[Number, Field(ge=0, lt=1)] = 0.01,
    points: Annotated[Whole, Field(ge=3, le=10)] | None = None,
    damping: Damping | None = None,
) -> Structure:
    """One perimeter frame of the SAC project's Los Angeles buildings, in 2D, with half the building's mass.

    Its steel yields. Nodes are "x1-f0" on, by column line and floor. Members are in groups such as "storey-1/columns",
    "storey-1/beams" and "basement".

    Args:
        storeys: 3 or 9.
        gravity: Adds that half's weight, with P-delta. The benchmarks have none, and a study of collapse needs it.
        hardening: The steel's slope after yield, as a share of its modulus.
        points: Of integration along each member, as in a `Section`. Over three take the slower Newton solver.
        damping: One ratio for every mode, or `Rayleigh` damping. The default is Rayleigh's, with 2% in the first mode
            and in the third or the fifth.
    """
    design = _DESIGNS[storeys]
    frame = _Frame(design, f"sac-{storeys}", hardening, points, gravity=gravity)
    usual = Rayleigh(ratio=_DAMPING, modes=design.damped_modes)
    return frame.builder.build(usual if damping is None else damping, gravity="loads" if gravity else False)


class _Frame:
    """Builds a design from its foundation up."""

    def __init__(self, design: _Design, name: str, hardening: float, points: int | None, *, gravity: bool) -> None:
        self._design = design
        self._points = points
        # The floors' masses include the steel.
        self._elastic = Material(modulus=_MODULUS, density=0, hardening=hardening)
        self.builder = Builder(name, material=self._elastic, plane="xz")
        self._lines = [f"x{line + 1}" for line in range(design.bays + 1)]

        first_floor = 0 if design.basement else 1
        z = -design.levels[0].height * _FOOT if design.basement else 0.0
        below = self._nodes("b1" if design.basement else "f0", z)
        self.builder.support(below, ("x", "z") if design.basement else ("x", "z", "ry"))
        if gravity:
            self.builder.support(self.builder.node("leaning-f0", (design.bays + 1) * _BAY, 0, 0))
        for floor, level in enumerate(design.levels, start=first_floor):
            z += level.height * _FOOT
            nodes = self._nodes(f"f{floor}", z)
            storey = f"storey-{floor}" if floor else "basement"
            self._add_columns(storey, level, below, nodes)
            self._add_beams(storey, level, nodes)
            leaning = self._add_weight(floor, level, nodes, z) if gravity else []
            self._add_floor(floor, level, nodes, leaning)
            for group in ("columns", "beams"):
                self.builder.location(f"{storey}/{group}", f"{storey}/{group}")
                self.builder.group(group, f"{storey}/{group}")
            below = nodes

    def _nodes(self, floor: str, z: float) -> list[str]:
        return [self.builder.node(f"{line}-{floor}", place * _BAY, 0, z) for place, line in enumerate(self._lines)]

    def _add_columns(self, storey: str, level: _Level, feet: list[str], heads: list[str]) -> None:
        gravity_bay = self._design.gravity_bay
        moment_lines = len(feet) - bool(gravity_bay)
        steel = self._elastic.changed("yield_stress", _COLUMN_YIELD)
        for place, (line, foot, head) in enumerate(zip(self._lines, feet, heads, strict=True)):
            shape = level.outer if place in (0, moment_lines - 1) else level.inner
            web = None
            if gravity_bay and place == moment_lines:
                shape = gravity_bay[1]
                web = _ACROSS
            section = _section(shape, self._points)
            self.builder.beam(f"{storey}/columns/{line}", foot, head, section, material=steel, web=web)

    def _add_beams(self, storey: str, level: _Level, nodes: list[str]) -> None:
        gravity_bay = self._design.gravity_bay
        steel = self._elastic.changed("yield_stress", _BEAM_YIELD)
        for (left, right), (start, end) in zip(pairwise(self._lines), pairwise(nodes), strict=True):
            name = f"{storey}/beams/{left}_{right}"
            is_last = end == nodes[-1]
            if is_last and gravity_bay:
                self.builder.truss(name, start, end, _section(gravity_bay[0], None))
            else:
                release = Release(end=("strong",)) if is_last else FIXED_ENDS
                self.builder.beam(
                    name, start, end, _section(level.beams, self._points), material=steel, release=release
                )

    def _add_weight(self, floor: int, level: _Level, nodes: list[str], z: float) -> list[str]:
        """The frame's own share goes on its columns, and the rest on a leaning column, whose new node is returned."""
        weight = G * level.mass / 2
        own = self._design.own_share * weight
        for node in nodes:
            bays_carried = 0.5 if node in (nodes[0], nodes[-1]) else 1.0
            self.builder.load(node, own * bays_carried / self._design.bays)
        if not floor:
            return []
        head = self.builder.node(f"leaning-f{floor}", (self._design.bays + 1) * _BAY, 0, z)
        self.builder.truss(f"leaning/{floor}", f"leaning-f{floor - 1}", head, _LEANING)
        self.builder.load(head, weight - own)
        return [head]

    def _add_floor(self, floor: int, level: _Level, nodes: list[str], leaning: list[str]) -> None:
        if floor:
            centre = self.builder.floor(floor, nodes, rigid=True, also=leaning)
            self.builder.mass(centre, level.mass / 2)
        else:
            self.builder.floor(0, nodes)
            self.builder.support(nodes, "x")
