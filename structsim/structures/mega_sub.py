"""The 36-floor mega-sub controlled tower of the stacking paper. Its sections are the paper's; its layout is ours."""

import functools
from collections.abc import Iterator
from itertools import pairwise, product
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from structsim.model.builder import Builder
from structsim.model.damage import Damage
from structsim.model.damping import Damping, Rayleigh
from structsim.model.places import Places
from structsim.model.sections import Material, Section
from structsim.model.structure import Structure
from structsim.settings import Number, Positive, Word, checked
from structsim.units import G

_PLAN = 40.0  # m
_STOREY = 4.0  # m
_LOAD = 7e3  # Pa: the dead load and half the live one
_LAYERS = range(1, 5)
_LAYER_STOREYS = 9
_SUBSTRUCTURE_STOREYS = 7  # a layer's two floors above them are the chords of its mega-truss
_DAMPER_LAW = {"exponent": 0.3, "stiffness": 2e8}  # N/m
_Q345 = Material(yield_stress=345e6, hardening=0.01, density=0)  # the load includes the structure's weight
_DAMPING = Rayleigh(ratio=0.02, frequencies=(0.28, 2.0))

Spot = tuple[int, int]  # on a grid of 7 by 7 lines, counted from the south-west
_LINES = 7
_MIDDLE = 3
_GRID = list(product(range(_LINES), range(_LINES)))
_INNER = list(product(range(1, _LINES - 1), range(1, _LINES - 1)))


def _corners(i: int, j: int) -> list[Spot]:
    """Of the cell whose south-west corner is at this spot."""
    return [(i, j), (i + 1, j), (i + 1, j + 1), (i, j + 1)]


_LEGS = {
    "south-west": _corners(0, 0),
    "north-west": _corners(0, 5),
    "south-east": _corners(5, 0),
    "north-east": _corners(5, 5),
}
_CHORDS = [spot for leg in _LEGS.values() for spot in leg]  # the legs' columns
_SUBSTRUCTURE = [spot for spot in _INNER if spot not in _CHORDS]  # its columns


@functools.cache
def _with_three_points(section: Section) -> Section:
    return section.changed("points", 3)


def _sections(layer: int) -> dict[str, Section]:
    """Table 1, with layers counted from the ground. A truss chord is two MB sections side by side."""
    low = layer <= 2
    return {
        "MC": Section(box=(0.8, 0.034) if low else (0.6, 0.02)),
        "MB": Section(h=(0.588, 0.6, 0.024, 0.02) if layer == 1 else (0.582, 0.6, 0.024, 0.017)),
        "MBBr": Section(box=(0.35, 0.02) if layer <= 3 else (0.3, 0.016)),
        "MCBr": Section(box=(0.25, 0.014)),
        "MCB": Section(h=(0.582, 0.3, 0.012, 0.017) if low else (0.5, 0.25, 0.01, 0.018)),
        "SC": Section(box=(0.8, 0.028) if low else (0.6, 0.02)),
        "SB": Section(h=(0.5, 0.25, 0.01, 0.018)),
    }


def _node(spot: Spot, floor: int) -> str:
    return f"x{spot[0] + 1}-y{spot[1] + 1}-f{floor}"


def _spans(spots: list[Spot]) -> Iterator[tuple[Spot, Spot]]:
    """Each pair of neighbours among some spots."""
    for i, j in spots:
        for other in ((i + 1, j), (i, j + 1)):
            if other in spots:
                yield (i, j), other


_LINKS = [span for span in _spans(_INNER) if set(span) & set(_CHORDS)]  # between the legs and a substructure
_FACES = [span for leg in _LEGS.values() for span in _spans(leg)]  # of the legs


@checked
def tower(
    *,
    dampers: bool = True,
    damper_coefficient: Positive = 1e6,
    leg_width: Annotated[Number, Field(ge=6, le=14)] = 10.0,
    sensors: Word[Literal["main", "substructure"]] = "main",
    damping: Damping = _DAMPING,
) -> Structure:
    """The stacking paper's tower: four mega-layers of nine storeys, of yielding steel and under gravity.

    Its damage patterns are the paper's states F1 to F5. The substructure of layer 1 is tied to the legs, and the other
    three by 24 viscous dampers in all. Its `matrices()` are the elastic M, C and K under gravity, without the dampers.

    Args:
        dampers: False leaves them out.
        damper_coefficient: Each one's, in N (s/m)^0.3.
        leg_width: Of each corner lattice, from 6 to 14 m.
        sensors: They read x on floors 18, 27 and 36 of the "main" structure, or on floors 16, 25 and 34 of the
            "substructure".
        damping: One ratio for every mode, or `Rayleigh` damping. The default is 2% at 0.28 and 2 Hz.
    """
    lines = [0.0, *np.linspace(leg_width, _PLAN - leg_width, _LINES - 2).tolist(), _PLAN]
    builder = Builder("tower", material=_Q345)
    erector = _Erector(builder, lines)
    erector.add_nodes(_CHORDS + _SUBSTRUCTURE, 0)
    builder.support([_node(spot, 0) for spot in _CHORDS + _SUBSTRUCTURE])
    for floor, (layer, storey) in enumerate(product(_LAYERS, range(1, _LAYER_STOREYS + 1)), start=1):
        level = _Level(layer, storey, floor)
        erector.add_storey(level)
        if dampers and storey == _SUBSTRUCTURE_STOREYS and layer > 1:
            for number, span in enumerate(_LINKS, 1):
                start, end = (_node(spot, floor) for spot in span)
                builder.damper(f"layer-{layer}/{number}", start, end, damper_coefficient, **_DAMPER_LAW)
        builder.floor(floor, [_node(spot, floor) for spot in _CHORDS])

    tops = [f"substructure-f{floor}" for floor in (16, 25, 34)]
    builder.sensors(Places(floors=(18, 27, 36)) if sensors == "main" else Places(nodes=tops))
    for layer, part in product(_LAYERS, ("legs", "truss", "substructure")):
        builder.location(f"layer-{layer}/{part}", f"layer-{layer}/{part}")
    builder.pattern("F1")
    for number, (layer, loss) in enumerate(product((3, 1), (0.3, 0.5)), start=2):
        builder.pattern(f"F{number}", Damage(members=f"layer-{layer}", loss=loss))
    return builder.build(damping, gravity=True)


class _Level(NamedTuple):
    layer: int
    storey: int  # in its layer
    floor: int  # in the tower

    @property
    def in_truss(self) -> bool:
        return self.storey > _SUBSTRUCTURE_STOREYS

    @property
    def is_top(self) -> bool:
        return self.storey == _LAYER_STOREYS

    def node(self, spot: Spot) -> str:
        return _node(spot, self.floor)

    def below(self, spot: Spot) -> str:
        return _node(spot, self.floor - 1)


class _Erector:
    """Adds the tower's storeys to a builder. `lines` are the places of the grid's lines, in metres."""

    def __init__(self, builder: Builder, lines: list[float]) -> None:
        self._builder = builder
        self._lines = lines
        self._sections = {layer: _sections(layer) for layer in _LAYERS}

    def add_nodes(self, spots: list[Spot], floor: int) -> None:
        for i, j in spots:
            self._builder.node(_node((i, j), floor), self._lines[i], self._lines[j], _STOREY * floor)

    def add_storey(self, level: _Level) -> None:
        self.add_nodes(_GRID if level.in_truss else _CHORDS + _SUBSTRUCTURE, level.floor)
        self._add_masses(level)
        self._add_legs(level)
        if level.in_truss:
            self._add_truss(level)
        else:
            self._add_substructure(level)

    def _add_masses(self, level: _Level) -> None:
        """Each cell of floor shares its load among those of its corners that are part of its own structure."""
        for i, j in product(range(_LINES - 1), repeat=2):
            corners = _corners(i, j)
            in_leg = set(corners) <= set(_CHORDS)
            if not (level.in_truss or in_leg):
                if not set(corners) <= set(_INNER):
                    continue  # the open side between two legs
                corners = [spot for spot in corners if spot in _SUBSTRUCTURE]
            area = (self._lines[i + 1] - self._lines[i]) * (self._lines[j + 1] - self._lines[j])
            if len(corners) == 3:  # a substructure's corner cell is a triangle
                area /= 2
            for spot in corners:
                self._builder.mass(level.node(spot), _LOAD / G * area / len(corners))

    def _add(self, level: _Level, part: str, code: str, start: str, end: str, *, truss: bool = False) -> None:
        name = f"layer-{level.layer}/{part}/{code}/{start}_{end}"
        section = self._sections[level.layer][code]
        if truss:
            self._builder.truss(name, start, end, section)
        else:
            self._builder.beam(name, start, end, _with_three_points(section))

    def _add_legs(self, level: _Level) -> None:
        for spot in _CHORDS:
            self._add(level, "legs", "MC", level.below(spot), level.node(spot))
        brace = "MBBr" if level.is_top else "MCBr"
        for first, second in _FACES:
            self._add(level, "legs", brace, level.below(first), level.node(second), truss=True)
            self._add(level, "legs", brace, level.below(second), level.node(first), truss=True)
            if not level.in_truss:
                self._add(level, "legs", "MCB", level.node(first), level.node(second))
        if not level.in_truss and level.layer > 1:
            for name, leg in _LEGS.items():
                self._builder.diaphragm(f"{name}-f{level.floor}", [level.node(spot) for spot in leg])

    def _add_substructure(self, level: _Level) -> None:
        """In layer 1, beams and one rigid floor tie it to the legs."""
        spans = list(_spans(_SUBSTRUCTURE))
        floor_spots = list(_SUBSTRUCTURE)
        if level.layer == 1:
            spans += _LINKS
            floor_spots += _CHORDS
        for spot in _SUBSTRUCTURE:
            self._add(level, "substructure", "SC", level.below(spot), level.node(spot))
        for first, second in spans:
            self._add(level, "substructure", "SB", level.node(first), level.node(second))
        self._builder.diaphragm(f"substructure-f{level.floor}", [level.node(spot) for spot in floor_spots])

    def _add_truss(self, level: _Level) -> None:
        """A plane of chords with its bracing, and under the upper one the diagonals and posts."""
        for first, second in _spans(_GRID):
            self._add(level, "truss", "MB", level.node(first), level.node(second))
            if level.is_top and (first, second) not in _FACES:
                axis = 1 if first[0] == second[0] else 0
                # A diagonal falls toward midspan.
                high, low = (first, second) if second[axis] <= _MIDDLE else (second, first)
                self._add(level, "truss", "MBBr", level.node(high), level.below(low), truss=True)
        for (west, east), (south, north) in product(pairwise(range(_LINES)), repeat=2):
            if (west < _MIDDLE) == (south < _MIDDLE):
                ends = (west, north), (east, south)
            else:
                ends = (west, south), (east, north)
            self._add(level, "truss", "MCBr", level.node(ends[0]), level.node(ends[1]), truss=True)
        if level.is_top:
            for spot in _GRID:
                if spot not in _CHORDS:
                    self._add(level, "truss", "MBBr", level.below(spot), level.node(spot))
