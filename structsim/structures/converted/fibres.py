"""The fibres that OpenSees cuts from a section's patches and layers, as rows of (y, z, area) in the script's units."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from structsim.arrays import Array
from structsim.commands.allowed import Command
from structsim.errors import InputError

MOST_FIBRES = 10_000  # in a section. More would run no faster here than in OpenSees


def fibres_of(command: Command) -> tuple[int, Array]:
    """The material's tag and the fibres of a `patch`, a `layer` or a `fiber`."""
    match command:
        case "fiber", y, z, area, material:
            return material, np.array([[y, z, area]], float)
        case "layer", "straight", material, count, area, y_i, z_i, y_j, z_j:
            along = np.linspace(0, 1, _count(count)) if count > 1 else np.full(count, 0.5)
            return material, np.column_stack(
                [y_i + along * (y_j - y_i), z_i + along * (z_j - z_i), np.full(count, area)]
            )
        case "layer", _, material, count, area, y, z, radius, *angles:
            return material, _ring_of_bars(_count(count), area, radius, angles) + np.array([y, z, 0.0])
        case "patch", "circ" | "circular", material, around, outward, y, z, inner, outer, *angles:
            _count(around * outward)
            return material, _sectors(around, outward, inner, outer, angles) + np.array([y, z, 0.0])
        case "patch", "rect" | "rectangular", material, along, across, y_i, z_i, y_j, z_j:
            return material, _cells(along, across, [y_i, z_i, y_j, z_i, y_j, z_j, y_i, z_j])
        case "patch", _, material, along, across, *corners:
            return material, _cells(along, across, corners)
    raise InputError(f"a {command[0]} with these arguments")


def wide_flange(depth: float, web: float, width: float, flange: float, in_web: int, in_flange: int) -> Array:
    """The layers of a WFSection2d."""
    inner = depth / 2 - flange
    plates = [
        (-depth / 2, -inner, width, in_flange),
        (-inner, inner, web, in_web),
        (inner, depth / 2, width, in_flange),
    ]
    return np.vstack([_cells(count, 1, [low, 0, high, 0, high, wide, low, wide]) for low, high, wide, count in plates])


def _count(count: int) -> int:
    if count > MOST_FIBRES:
        raise InputError(f"a section of over {MOST_FIBRES:,} fibres")
    return count


def _cells(along: int, across: int, corners: Sequence[float]) -> Array:
    """A quadrilateral, cut evenly along its first side and along its second. Each cell counts at its centroid."""
    _count(along * across)
    i, j, k, last = np.reshape(np.array(corners, float), (4, 2))
    u = np.linspace(0, 1, along + 1)[:, None, None]
    v = np.linspace(0, 1, across + 1)[None, :, None]
    grid = (1 - v) * ((1 - u) * i + u * j) + v * ((1 - u) * last + u * k)
    outline = [grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:], grid[:-1, :-1]]
    area = np.zeros((along, across, 1))
    moment = np.zeros((along, across, 2))
    for start, end in pairwise(outline):  # the shoelace formula
        cross = start[..., :1] * end[..., 1:] - start[..., 1:] * end[..., :1]
        area += cross / 2
        moment += (start + end) * cross / 6
    if (area < 0).any():
        raise InputError("a patch whose corners run clockwise, which gives it a negative area in OpenSees")
    centroid = np.divide(moment, area, out=np.zeros_like(moment), where=area > 0)
    return np.concatenate([centroid, area], axis=2).reshape(-1, 3)


def _sectors(around: int, outward: int, inner: float, outer: float, angles: list[Any]) -> Array:
    first, last = np.radians(angles or [0, 360])
    half = (last - first) / around / 2
    bearings = first + half * (2 * np.arange(around) + 1)
    radii = np.linspace(inner, outer, outward + 1)
    areas = half * np.diff(radii**2)
    centroids = 2 / 3 * np.sin(half) * np.diff(radii**3) / areas
    y = np.outer(centroids, np.cos(bearings)).ravel()
    z = np.outer(centroids, np.sin(bearings)).ravel()
    return np.column_stack([y, z, np.repeat(areas, around)])


def _ring_of_bars(count: int, area: float, radius: float, angles: list[Any]) -> Array:
    first, last = angles or [0, 360]
    if last - first >= 360:  # the last bar would lie on the first
        last = first + 360 - 360 / count
    bearings = np.radians(np.linspace(first, last, count))
    return np.column_stack([radius * np.cos(bearings), radius * np.sin(bearings), np.full(count, area)])
