"""A section as fibres, for yielding and for stresses."""

import functools

import numpy as np

from structsim.arrays import Array, read_only
from structsim.model.sections import Section

MOST = 16


@functools.lru_cache(maxsize=1024)
def fibres(section: Section) -> Array:
    """(fibre, 3): area, and position across and along the web. A section known only by its properties is one fibre.

    The fibres are moved apart a little, so that they have exactly the section's area and both its inertias.
    """
    area, strong, weak, _ = section.properties
    if section.area:
        return read_only(np.array([[area, 0.0, 0.0]]))
    a, y, z = np.array(_layout(section)).T
    a *= area / a.sum()
    return read_only(np.column_stack([a, y * np.sqrt(weak / (a @ y**2)), z * np.sqrt(strong / (a @ z**2))]))


def _layout(section: Section) -> list[tuple[float, float, float]]:
    quarters, sides = (-3 / 8, -1 / 8, 1 / 8, 3 / 8), (-0.5, 0.5)
    if section.h:
        depth, width, web, flange = section.h
        flanges = [(width * flange / 4, y * width, z * (depth - flange)) for y in quarters for z in sides]
        return flanges + [((depth - 2 * flange) * web / 4, 0.0, z * (depth - 2 * flange)) for z in quarters]
    if section.box:
        depth, width = section.box[0] - section.box[-1], section.box[-2] - section.box[-1]
        corners = [((depth + width) / 6, y * width, z * depth) for y in sides for z in sides]
        walls = [
            ((width / 3, a * width / 3, b * depth), (depth / 3, b * width, a * depth / 3)) for a in sides for b in sides
        ]
        return corners + [fibre for pair in walls for fibre in pair]
    if section.rectangle:
        return [(1.0, y, z) for y in quarters for z in quarters]
    rings = [(1.0, 1.0, 12)] if section.pipe else [(1.0, 0.31, 4), (1.0, 0.77, 12)]
    turns = [(area, radius, 2 * np.pi * (k + 0.5) / count) for area, radius, count in rings for k in range(count)]
    return [(area, radius * np.cos(turn), radius * np.sin(turn)) for area, radius, turn in turns]
