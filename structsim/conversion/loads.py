"""What a script's loads do to its live model, in the script's own units and axes."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from structsim.arrays import Array
from structsim.commands.allowed import LOADS, Command
from structsim.commands.arguments import chosen_tags, split
from structsim.commands.coordinates import Coordinates
from structsim.commands.script import MODAL_DAMPING
from structsim.errors import InputError
from structsim.units import G

_STEEP = 0.7  # the cosine of a column's lean, at least


def is_lateral(ops: Any, loads: Iterable[Command], up: str) -> bool:
    """Whether they push sideways more than up or down."""
    axis = "xyz".index(up)
    forces = np.array([force for load in loads for _, force in _node_forces(ops, load, axis)]).reshape(-1, 3)
    sideways = np.linalg.norm(np.delete(forces, axis, axis=1), axis=1)
    return bool(sideways.sum() > np.abs(forces[:, axis]).sum())


def weighing_masses(ops: Any, commands: Iterable[Command], coordinates: Coordinates) -> list[Command]:
    """The commands that give each node the mass of its downward load, in every direction."""
    axis = "xyz".index(coordinates.up)
    weights: dict[int, float] = defaultdict(float)
    factor = 0.0
    for command in commands:
        if command[0] in MODAL_DAMPING:
            raise InputError("the script damps its modes, so it has masses already; leave out --masses-from-gravity")
        if command[0] == LOADS:
            factor = command[1]
        elif command[0] == "eleLoad" and "-beamUniform" not in command:
            raise InputError("masses can come only from nodal loads and uniform ones; give them in the script")
        for node, force in _node_forces(ops, command, axis):
            weights[node] -= factor * float(force[axis])
    masses = []
    for node, weight in weights.items():
        translations = [weight * coordinates.units.length / G] * coordinates.dimensions
        if weight > 0:
            masses.append(("mass", node, *translations, *[0.0] * (len(ops.nodeDisp(node)) - len(translations))))
    if not masses:
        raise InputError("the script has no gravity loads to take masses from")
    return masses


def _node_forces(ops: Any, command: Command, axis: int) -> Iterator[tuple[int, Array]]:
    """A uniform load counts roughly: it goes to its beam's ends, sideways if it is across a column, or else down."""
    if command[0] == "load":
        _, node, *values = command
        force = np.array(values[: len(ops.nodeCoord(node))], float)
        yield node, np.pad(force, (0, 3 - len(force)))
    elif command[0] == "eleLoad" and "-beamUniform" in command:
        options = split(command).options
        values = options["-beamUniform"]
        for tag in chosen_tags(options, "-ele", "-range", set(ops.getEleTags())):
            ends = ops.eleNodes(tag)[:2]
            chord = np.subtract(*map(ops.nodeCoord, ends))
            length = np.linalg.norm(chord)
            is_sideways = abs(chord[axis]) > _STEEP * length and any(values[: len(chord) - 1])
            direction = np.eye(3)[0] if is_sideways else -np.eye(3)[axis]
            yield from ((node, length * np.linalg.norm(values) / 2 * direction) for node in ends)
