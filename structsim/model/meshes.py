"""Shapes cut into fibres. Every function gives (fibre, 3): the area, and the position across and along the web."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from structsim.arrays import Array
from structsim.model.reinforced import COVER, Bars, bar_area
from structsim.model.sections import Section

_SECTORS_A_LAYER = 2  # around a circle, for each layer through its depth


def shape_mesh(section: Section, layers: int) -> Array:
    """No fibre is deeper or wider than the section over `layers`."""
    if section.pipe or section.round:
        diameter = section.dimensions[0]
        wall = section.pipe[1] if section.pipe else diameter / 2
        return _ring(diameter / 2 - wall, diameter / 2, diameter / layers, layers)
    if section.h:
        depth, width, web, flange = section.h
        return _FibreGrid(depth, width, layers).flanged(flange, [(0.0, web)])
    if section.box:
        *outside, wall = section.box
        return _FibreGrid(outside[0], outside[-1], layers).hollow(wall)
    assert section.rectangle
    return _FibreGrid(*section.rectangle, layers).rectangle(*section.rectangle)


def concrete_meshes(section: Section, layers: int) -> tuple[Array, Array, Array]:
    """The cover, the core and the bars. The core reaches to the bars' centres."""
    cover = section.cover or COVER
    assert section.bars
    if section.round:
        assert not isinstance(section.bars, Bars)
        radius = section.round / 2
        size = section.round / layers
        count, diameter = section.bars
        bars = _circle(count, radius - cover, bar_area(diameter))
        return _ring(radius - cover, radius, size, layers), _ring(0.0, radius - cover, size, layers), bars
    assert section.rectangle
    depth, width = section.rectangle
    grid = _FibreGrid(depth, width, layers)
    rows = section.bars if isinstance(section.bars, Bars) else Bars.around(*section.bars, depth, width)
    core = depth - 2 * cover, width - 2 * cover
    return grid.hollow(cover), grid.rectangle(*core), _bar_mesh(rows, *core)


class _FibreGrid:
    """Cuts the rectangles that a section of this depth and width is made of."""

    def __init__(self, depth: float, width: float, layers: int) -> None:
        self._depth = depth
        self._width = width
        self._layers = layers

    def rectangle(self, depth: float, width: float, y: float = 0.0, z: float = 0.0) -> Array:
        across = _middles(width, self._width / self._layers)
        along = _middles(depth, self._depth / self._layers)
        area = depth * width / (len(across) * len(along))
        return np.array([(area, y + dy, z + dz) for dz in along for dy in across])

    def flanged(self, flange: float, webs: Sequence[tuple[float, float]]) -> Array:
        """Two flanges, and between them webs at these places and of these thicknesses."""
        level = (self._depth - flange) / 2
        parts = [self.rectangle(flange, self._width, z=z) for z in (-level, level)]
        parts += [self.rectangle(self._depth - 2 * flange, thickness, y=y) for y, thickness in webs]
        return np.vstack(parts)

    def hollow(self, wall: float) -> Array:
        side = (self._width - wall) / 2
        return self.flanged(wall, [(-side, wall), (side, wall)])


def _middles(length: float, most: float) -> Array:
    """Of the fewest equal pieces that are no longer than `most`, from the centre of the length."""
    count = max(math.ceil(round(length / most, 9)), 1)
    return ((np.arange(count) + 0.5) / count - 0.5) * length


def _circle(count: int, radius: float, area: float) -> Array:
    angles = 2 * np.pi * (np.arange(count) + 0.5) / count
    return np.column_stack([np.full(count, area), radius * np.sin(angles), radius * np.cos(angles)])


def _ring(inner: float, outer: float, most: float, layers: int) -> Array:
    """Rings no thicker than `most`. Each one's fibres lie at its radius of gyration, so it has its exact inertia."""
    sectors = _SECTORS_A_LAYER * layers
    radii = np.linspace(inner, outer, len(_middles(outer - inner, most)) + 1)
    rings = []
    for low, high in pairwise(radii):
        rings.append(_circle(sectors, math.sqrt((low**2 + high**2) / 2), math.pi * (high**2 - low**2) / sectors))
    return np.vstack(rings)


def _bar_mesh(bars: Bars, depth: float, width: float) -> Array:
    """On the outline of a core of this size."""
    fibres = []
    for (count, diameter), z in ((bars.top, depth / 2), (bars.bottom, -depth / 2)):
        places = np.linspace(-width / 2, width / 2, count) if count > 1 else [0.0]
        fibres += [(bar_area(diameter), y, z) for y in places]
    if bars.sides:
        count, diameter = bars.sides
        levels = np.linspace(-depth / 2, depth / 2, count + 2)[1:-1]
        fibres += [(bar_area(diameter), y, z) for z in levels for y in (-width / 2, width / 2)]
    return np.array(fibres)
