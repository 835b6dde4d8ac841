"""A shape as the fewest fibres that serve: for plain bilinear steel, and for the stresses of elastic members."""

import functools
from typing import NamedTuple

import numpy as np

from structsim.arrays import Array, read_only
from structsim.model.sections import Section

MOST = 16  # fibres in a section; every yielding member costs time in proportion

_QUARTERS = (-3 / 8, -1 / 8, 1 / 8, 3 / 8)  # the middles of a length's four quarters, from its centre
_SIDES = (-0.5, 0.5)
# Rings of equal fibres, as (radius over the section's, count). A solid bar's inner ring holds a quarter of its area.
_PIPE_RINGS = ((1.0, 12),)
_BAR_RINGS = ((0.31, 4), (0.77, 12))


class _Fibre(NamedTuple):
    """Only the proportions count, since `fibres` scales each of the three."""

    area: float
    y: float  # across the web
    z: float  # along the web


@functools.lru_cache(maxsize=1024)
def fibres(section: Section) -> Array:
    """(fibre, 3): area, and position across and along the web. A section without a shape is one fibre."""
    if not section.dimensions:
        return read_only(np.array([[section.properties.area, 0.0, 0.0]]))
    return with_exact_properties(np.array(_layout(section)), section)


def with_exact_properties(layout: Array, section: Section) -> Array:
    """The fibres, moved apart a little so that they have exactly the section's area and both its inertias."""
    area, strong, weak, _ = section.properties
    areas, y, z = layout.T
    areas = areas * (area / areas.sum())
    y = y * np.sqrt(weak / (areas @ y**2))
    z = z * np.sqrt(strong / (areas @ z**2))
    return read_only(np.column_stack([areas, y, z]))


def _layout(section: Section) -> list[_Fibre]:
    if section.h:
        return _h_layout(*section.h)
    if section.box:
        wall = section.box[-1]
        return _box_layout(section.box[0] - wall, section.box[-2] - wall)
    if section.rectangle:
        return [_Fibre(1.0, y, z) for y in _QUARTERS for z in _QUARTERS]
    layout = []
    rings = _PIPE_RINGS if section.pipe else _BAR_RINGS
    for radius, count in rings:
        for k in range(count):
            angle = 2 * np.pi * (k + 0.5) / count
            layout.append(_Fibre(1.0, radius * np.cos(angle), radius * np.sin(angle)))
    return layout


def _h_layout(depth: float, width: float, web: float, flange: float) -> list[_Fibre]:
    """Four fibres in each flange, and four in the web."""
    clear = depth - 2 * flange
    flanges = [_Fibre(width * flange / 4, y * width, z * (depth - flange)) for y in _QUARTERS for z in _SIDES]
    return flanges + [_Fibre(clear * web / 4, 0.0, z * clear) for z in _QUARTERS]


def _box_layout(depth: float, width: float) -> list[_Fibre]:
    """A fibre in each corner, and two in each wall. The dimensions are between the walls' centres."""
    layout = [_Fibre((depth + width) / 6, y * width, z * depth) for y in _SIDES for z in _SIDES]
    for along in _SIDES:
        for side in _SIDES:
            layout.append(_Fibre(width / 3, along * width / 3, side * depth))
            layout.append(_Fibre(depth / 3, side * width, along * depth / 3))
    return layout
