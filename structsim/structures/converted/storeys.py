"""A converted model's floors, and its members by storey. Tags say nothing of either, so the geometry must."""

import re
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from structsim.structures.converted.file import ModelFile

_LEVEL = 1e-3  # m: nodes this near in height stand at one level
_LIGHTEST = 0.1  # of the heaviest level's mass. Lighter ones are points along the columns
_NEAREST = 0.35  # of the tallest storey. Nearer levels are one floor, such as the edges of its panel zones
_SQUARE = 0.2  # the slope by which a column may lean, or a beam rise
_RANGE = re.compile(r"(\d+) *- *(\d+)")


def with_ranges(names: Iterable[str], tags: Iterable[int]) -> list[str]:
    """A name such as "10-19" stands for the tags that exist from the one to the other."""
    known = list(tags)
    spelled = []
    for name in names:
        span = _RANGE.fullmatch(name)
        within = [str(tag) for tag in known if int(span[1]) <= tag <= int(span[2])] if span else []
        spelled += within or [name]
    return spelled


def _heights(model: ModelFile) -> dict[int, float]:
    return {tag: point[model.coordinates.height_axis] for tag, point in model.nodes.items()}


def found_floors(model: ModelFile, masses: Mapping[int, float], moving: set[int]) -> dict[int, tuple[str, ...]]:
    """The levels that carry the mass, each with the nodes at which columns meet it. `moving` are those that sway."""
    heights = _heights(model)
    levels: list[list[int]] = []
    for tag in sorted(moving, key=heights.__getitem__):
        if not levels or heights[tag] - heights[levels[-1][0]] > _LEVEL:
            levels.append([])
        levels[-1].append(tag)
    ground = min(heights.values())
    levels = [level for level in levels if heights[level[0]] > ground + _LEVEL]
    weights = [sum(masses[tag] for tag in level) for level in levels]
    heavy = [(level, mass) for level, mass in zip(levels, weights, strict=True) if mass > _LIGHTEST * max(weights)]
    if not heavy:
        return {}

    gaps = np.diff([ground, *(heights[level[0]] for level, _ in heavy)])
    floors: list[tuple[list[int], float]] = []
    for gap, candidate in zip(gaps, heavy, strict=True):
        if not floors or gap > _NEAREST * gaps.max():
            floors.append(candidate)
        elif candidate[1] > floors[-1][1]:
            floors[-1] = candidate

    upright = [nodes for nodes in model.elements.values() if _kind(model, nodes) in ("columns", "panels")]
    on_columns = {node for nodes in upright for node in nodes}
    found = {}
    for number, (level, _) in enumerate(floors, start=1):
        nodes = [tag for tag in level if tag in on_columns] or [tag for tag in level if masses[tag]]
        found[number] = tuple(map(str, sorted(nodes)))
    return found


def _kind(model: ModelFile, nodes: Sequence[int]) -> str:
    if len(nodes) != 2:
        return "panels"
    chord = np.subtract(model.nodes[nodes[1]], model.nodes[nodes[0]])
    length = np.linalg.norm(chord)
    if length < _LEVEL:
        return "links"
    rise = abs(chord[model.coordinates.height_axis])
    run = np.sqrt(max(length**2 - rise**2, 0.0))
    if run < _SQUARE * rise:
        return "columns"
    return "beams" if rise < _SQUARE * run else "braces"


def storey_groups(model: ModelFile, floors: Mapping[int, Sequence[str]], tags: Iterable[int]) -> dict[str, list[str]]:
    """Such as "storey-1/columns". A floor's beams, and the links at its level, are in the storey under it."""
    heights = _heights(model)
    numbers = sorted(number for number in floors if number > 0)
    tops = [np.mean([heights[int(node)] for node in floors[number]]) + _LEVEL for number in numbers]
    groups: dict[tuple[int, str], list[str]] = {}
    for tag in tags if numbers else ():
        nodes = model.elements[tag]
        middle = np.mean([heights[node] for node in nodes])
        storey = numbers[min(int(np.searchsorted(tops, middle)), len(numbers) - 1)]
        groups.setdefault((storey, _kind(model, nodes)), []).append(str(tag))
    return {f"storey-{storey}/{kind}": groups[storey, kind] for storey, kind in sorted(groups)}
