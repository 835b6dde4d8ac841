"""The 36-floor mega-sub controlled tower of the stacking paper. Its sections are the paper's; its layout is ours."""

from collections.abc import Iterator
from itertools import pairwise, product
from typing import Annotated, Literal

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

_PLAN, _STOREY, _LOAD = 40.0, 4.0, 7e3  # m, m, and Pa: the dead load and half the live one
_Q345 = Material(yield_stress=345e6, hardening=0.01, density=0)  # the load includes the structure's weight
_DAMPING = Rayleigh(ratio=0.02, frequencies=(0.28, 2.0))

Spot = tuple[int, int]
_GRID = list(product(range(7), range(7)))
_INNER = list(product(range(1, 6), range(1, 6)))
_LEGS = {
    f"{ns}-{ew}": [(i, j), (i + 1, j), (i + 1, j + 1), (i, j + 1)]
    for (ew, i), (ns, j) in product((("west", 0), ("east", 5)), (("south", 0), ("north", 5)))
}
_CHORDS = [spot for leg in _LEGS.values() for spot in leg]
_SUB = [spot for spot in _INNER if spot not in _CHORDS]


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
    return (((i, j), other) for i, j in spots for other in ((i + 1, j), (i, j + 1)) if other in spots)


_LINKS = [span for span in _spans(_INNER) if set(span) & set(_CHORDS)]
_FACES = [span for leg in _LEGS.values() for span in _spans(leg)]


@checked
def tower(
    *,
    dampers: bool = True,
    damper_coefficient: Positive = 1e6,
    leg_width: Annotated[Number, Field(ge=6, le=14)] = 10.0,
    sensors: Word[Literal["main", "substructure"]] = "main",
    damping: Damping = _DAMPING,
) -> Structure:
    """Four mega-layers of nine storeys, of yielding steel and under gravity, with the paper's states F1 to F5.

    The substructure of layer 1 is tied to the legs, and the other three by 24 viscous dampers in all.
    sensors: in x, on floors 18, 27 and 36 of the main structure, or on floors 16, 25 and 34 of the substructures.
    Its `matrices()` are the elastic M, C and K under gravity, without the dampers.
    """
    lines = [0.0, *np.linspace(leg_width, _PLAN - leg_width, 5).tolist(), _PLAN]
    site = _Site(Builder("tower", material=_Q345), lines)
    builder = site.builder
    site.nodes(_CHORDS + _SUB, 0)
    builder.support([_node(spot, 0) for spot in _CHORDS + _SUB])
    for floor in range(1, 37):
        layer, storey = (floor - 1) // 9 + 1, (floor - 1) % 9 + 1
        site.nodes(_CHORDS + _SUB if storey <= 7 else _GRID, floor)
        site.legs(layer, storey, floor)
        if storey <= 7:
            site.substructure(layer, floor)
        else:
            site.truss(layer, storey, floor)
        if dampers and storey == 7 and layer > 1:
            for number, span in enumerate(_LINKS, 1):
                start, end = (_node(spot, floor) for spot in span)
                builder.damper(f"layer-{layer}/{number}", start, end, damper_coefficient, exponent=0.3, stiffness=2e8)
        builder.floor(floor, [_node(spot, floor) for spot in _CHORDS])

    tops = [f"substructure-f{floor}" for floor in (16, 25, 34)]
    builder.sensors(Places(floors=(18, 27, 36)) if sensors == "main" else Places(nodes=tops))
    for layer, part in product(range(1, 5), ("legs", "truss", "substructure")):
        builder.location(f"layer-{layer}/{part}", f"layer-{layer}/{part}")
    builder.pattern("F1")
    for number, (layer, loss) in enumerate(product((3, 1), (0.3, 0.5)), start=2):
        builder.pattern(f"F{number}", Damage(members=f"layer-{layer}", loss=loss))
    return builder.build(damping, gravity=True)


class _Site:
    def __init__(self, builder: Builder, lines: list[float]) -> None:
        self.builder, self._lines = builder, lines
        self._sections = {layer: _sections(layer) for layer in range(1, 5)}

    def nodes(self, spots: list[Spot], floor: int) -> None:
        """Each cell of floor gives a quarter of its load to each of its corners that is part of its own structure."""
        for i, j in spots:
            self.builder.node(_node((i, j), floor), self._lines[i], self._lines[j], _STOREY * floor)
        for i, j in product(range(6), repeat=2) if floor else ():
            corners = [(i, j), (i + 1, j), (i + 1, j + 1), (i, j + 1)]
            if spots != _GRID and not set(corners) <= set(_CHORDS):
                corners = [spot for spot in corners if spot in _SUB] if 0 < i < 5 and 0 < j < 5 else []
            # A substructure's corner cell is a triangle.
            area = (
                (self._lines[i + 1] - self._lines[i]) * (self._lines[j + 1] - self._lines[j]) * (len(corners) - 2) / 2
            )
            for spot in corners:
                self.builder.mass(_node(spot, floor), _LOAD / G * area / len(corners))

    def _add(self, layer: int, part: str, code: str, start: str, end: str, *, truss: bool = False) -> None:
        add = self.builder.truss if truss else self.builder.beam
        add(f"layer-{layer}/{part}/{code}/{start}_{end}", start, end, self._sections[layer][code])

    def legs(self, layer: int, storey: int, floor: int) -> None:
        for spot in _CHORDS:
            self._add(layer, "legs", "MC", _node(spot, floor - 1), _node(spot, floor))
        for a, b in _FACES:
            for low, high in ((a, b), (b, a)):
                self._add(
                    layer,
                    "legs",
                    "MBBr" if storey == 9 else "MCBr",
                    _node(low, floor - 1),
                    _node(high, floor),
                    truss=True,
                )
            if storey <= 7:
                self._add(layer, "legs", "MCB", _node(a, floor), _node(b, floor))
        for name, leg in _LEGS.items() if storey <= 7 and layer > 1 else ():
            self.builder.diaphragm(f"{name}-f{floor}", [_node(spot, floor) for spot in leg])

    def substructure(self, layer: int, floor: int) -> None:
        for spot in _SUB:
            self._add(layer, "substructure", "SC", _node(spot, floor - 1), _node(spot, floor))
        for a, b in [*_spans(_SUB), *(_LINKS if layer == 1 else [])]:
            self._add(layer, "substructure", "SB", _node(a, floor), _node(b, floor))
        self.builder.diaphragm(
            f"substructure-f{floor}", [_node(spot, floor) for spot in _SUB + (_CHORDS if layer == 1 else [])]
        )

    def truss(self, layer: int, storey: int, floor: int) -> None:
        for a, b in _spans(_GRID):
            self._add(layer, "truss", "MB", _node(a, floor), _node(b, floor))
            if storey == 9 and (a, b) not in _FACES:
                high, low = (a, b) if b[a[0] == b[0]] <= 3 else (b, a)  # it falls toward midspan
                self._add(layer, "truss", "MBBr", _node(high, floor), _node(low, floor - 1), truss=True)
        for (west, east), (south, north) in product(pairwise(range(7)), repeat=2):
            a, b = ((west, north), (east, south)) if (west < 3) == (south < 3) else ((west, south), (east, north))
            self._add(layer, "truss", "MCBr", _node(a, floor), _node(b, floor), truss=True)
        for spot in (spot for spot in _GRID if spot not in _CHORDS and storey == 9):
            self._add(layer, "truss", "MBBr", _node(spot, floor - 1), _node(spot, floor))
