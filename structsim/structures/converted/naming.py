"""The names that a converted model gains besides its tags."""

from collections.abc import Sequence
from typing import NamedTuple

from structsim.errors import unknown, within
from structsim.structures.converted.file import ModelFile
from structsim.structures.converted.storeys import storey_groups, with_ranges


class Naming(NamedTuple):
    floors: dict[int, list[str]]
    groups: dict[str, list[str]]
    locations: dict[str, list[str]]


def naming(model: ModelFile, members: Sequence[int]) -> Naming:
    """The user's own groups come last, so that they may hold the others, or take their place."""
    floors = {number: with_ranges(model.floors[number], model.nodes) for number in sorted(model.floors)}
    known = set(map(str, model.nodes))
    for number, nodes in floors.items():
        with within(f"floor {number}"):
            for node in nodes:
                if node not in known:
                    raise unknown("node", node, model.nodes)
    locations = storey_groups(model, floors, members)
    groups = dict(locations)
    for name in locations:
        for whole in name.split("/"):  # "storey-1" and "columns"
            groups.setdefault(whole, []).extend(locations[name])
    if members:
        groups["all"] = list(map(str, members))
    for name, content in model.groups.items():
        groups.pop(name, None)
        groups[name] = with_ranges(content, members)
    return Naming(floors, groups, locations)
