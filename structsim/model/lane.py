"""A line of members that loads travel along, such as a bridge's deck."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from structsim.arrays import Array
from structsim.errors import InputError
from structsim.model.frame import FIXED_ENDS, Frame
from structsim.model.structure import Structure

_NO_INPUT = -1


class Lane(NamedTuple):
    """Its inputs are a downward force at each node, and moments at the ends of its beams.

    A weight on a beam reaches them through the beam's cubic shapes. On a truss or a released beam it is shared between
    the two nodes by the lever rule, as cross-girders would share it.
    """

    names: tuple[str, ...]
    pattern: Array  # (dof, input)
    stations: Array  # (node,): the distance along the lane, m
    # (member, 4): the inputs of the force at its start and at its end, and of the two moments; -1 where there is none
    inputs: Array
    cubic: Array  # (member,)

    def add_weight(self, histories: Array, samples: Array, distances: Array, weights: Array) -> None:
        """Add to histories (input, sample) a weight that is at these distances at these samples."""
        member = np.clip(np.searchsorted(self.stations, distances) - 1, 0, len(self.cubic) - 1)
        length = np.diff(self.stations)[member]
        x = (distances - self.stations[member]) / length
        far = np.where(self.cubic[member], x**2 * (3 - 2 * x), x)
        shares = 1 - far, far, length * x * (1 - x) ** 2, -length * x**2 * (1 - x)
        for rows, share in zip(self.inputs[member].T, shares, strict=True):
            acts = rows != _NO_INPUT
            histories[rows[acts], samples[acts]] += (weights * share)[acts]


def lane_of(structure: Structure, members: Sequence[str]) -> Lane:
    frame = structure.frame
    if frame is None:
        raise InputError("traffic needs a structure of members, and this one came as matrices or stays in OpenSees")
    nodes, ordered = _in_order(frame, structure.names.select(members).tolist())
    chords = np.diff(frame.coordinates[nodes], axis=0)
    lengths = np.linalg.norm(chords, axis=1)
    down = -np.eye(3)[structure.assembly.up]
    cubic = np.array([not frame.members[k].truss and frame.members[k].release == FIXED_ENDS for k in ordered])

    loads = _Loads(structure)
    inputs = np.full((len(ordered), 4), _NO_INPUT)
    for place, (chord, length) in enumerate(zip(chords, lengths, strict=True)):
        ends = nodes[place : place + 2]
        inputs[place, :2] = [loads.number(node, "down", [*down, 0, 0, 0]) for node in ends]
        if cubic[place]:
            axis = np.cross(chord / length, down)
            inputs[place, 2:] = [loads.number(node, "moment", [0, 0, 0, *axis]) for node in ends]
    if not loads.names:
        raise InputError("traffic would do nothing: those members cannot move up and down")
    return Lane(tuple(loads.names), np.column_stack(loads.columns), np.cumsum([0, *lengths]), inputs, cubic)


class _Loads:
    """Unit loads on nodes, each listed once. One that a support takes is left out."""

    def __init__(self, structure: Structure) -> None:
        self.names: list[str] = []
        self.columns: list[Array] = []
        self._assembly = structure.assembly
        self._numbers: dict[tuple[int, tuple[float, ...]], int] = {}

    def number(self, node: int, what: str, vector: Sequence[float]) -> int:
        key = node, tuple(np.round(vector, 9).tolist())
        if key not in self._numbers:
            column = sparse.csr_array(self._assembly.motion[6 * node : 6 * node + 6]).T @ np.array(vector)
            self._numbers[key] = len(self.names) if column.any() else _NO_INPUT
            if column.any():
                name = f"{self._assembly.nodes[node]}/{what}"
                self.names.append(name if name not in self.names else f"{name}-2")  # the lane turns there
                self.columns.append(column)
        return self._numbers[key]


def _in_order(frame: Frame, members: list[int]) -> tuple[list[int], list[int]]:
    """The nodes and the members, from one end of the line to the other."""
    meeting: dict[int, list[int]] = defaultdict(list)
    for number in members:
        meeting[frame.members[number].start].append(number)
        meeting[frame.members[number].end].append(number)
    for node, own in meeting.items():
        if len(own) > 2:
            raise InputError(f"the members should form one line, but {len(own)} meet at node {frame.nodes[node]!r}")

    nodes = [node for node, own in meeting.items() if len(own) == 1][:1]
    ordered: list[int] = []
    while nodes and (onward := set(meeting[nodes[-1]]) - set(ordered[-1:])):
        ordered.append(onward.pop())
        member = frame.members[ordered[-1]]
        nodes.append(member.end if member.start == nodes[-1] else member.start)
    if len(ordered) < len(members):
        raise InputError("the members should form one line with two ends, but they have a gap or a loop")
    return nodes, ordered
