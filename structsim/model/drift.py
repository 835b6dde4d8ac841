"""Storey drift: how far a floor sways against the one below it, over the storey's height."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from structsim.arrays import Array, Sparse
from structsim.errors import InputError
from structsim.model.assembly import Assembly, rigid_arm
from structsim.model.frame import COMPONENTS, Floor, Rigid
from structsim.model.places import Places, free_directions, locate

_DIGITS = 9  # of a drift's weights, in telling whether two points of a storey drift alike
_TIE = 1e-3  # the share within which opposite drifts count as equal; a yielding run's rounding reaches 1e-4


@dataclass(frozen=True, eq=False)
class Drifts:
    """Rows that read drift ratios from the DOFs, for each storey and horizontal direction.

    A floor that twists or bends drifts by different amounts across its plan. `centres` reads its middle, and `points`
    every place at which its drift can be largest.
    """

    names: tuple[str, ...]
    centres: Sparse  # (name, dof)
    points: Sparse  # (point, dof), in the order of the names
    starts: Array  # each name's first point

    def worst(self, values: Array) -> Array:
        """From a value at each point to the one of largest size under each name, with its sign.

        The two sides of a symmetric structure drift equally in opposite directions. Such a tie is positive, so that
        rounding does not choose its sign.
        """
        highest = np.maximum.reduceat(values, self.starts)
        lowest = np.minimum.reduceat(values, self.starts)
        size = np.maximum(highest, -lowest)
        return np.where(highest >= (1 - _TIE) * size, size, lowest)


class _Storey(NamedTuple):
    number: int
    upper: Floor
    lower: Floor | None  # None for the ground
    height: float  # m


def storey_drifts(assembly: Assembly, bodies: tuple[Rigid, ...] = ()) -> Drifts:
    """Storey n lies under floor n. `bodies` are the structure's rigid bodies, which spare it some points."""
    storeys = list(_storeys(assembly))
    directions = free_directions(assembly)
    locate(assembly, [Places(floors=assembly.levels, directions=directions)])  # refuses rows that the matrices lack
    plan = _Plan(assembly, bodies)
    names, centres, points = [], [], []
    for storey in storeys:
        for direction in directions:
            axis = COMPONENTS.index(direction)
            names.append(f"storey-{storey.number}/{direction}")
            centres.append(plan.centre(storey, axis))
            points.append(plan.points(storey, axis))
    starts = np.cumsum([0, *map(len, points)])[:-1]
    every_point = [point for own in points for point in own]
    return Drifts(tuple(names), _rows(assembly, centres), _rows(assembly, every_point), starts)


def floor_heights(assembly: Assembly) -> list[float]:
    """Of each floor above the ground, in m."""
    return np.cumsum([storey.height for storey in _storeys(assembly)]).tolist()


def _storeys(assembly: Assembly) -> Iterator[_Storey]:
    if assembly.coordinates is None or not assembly.levels:
        raise InputError("drift needs a structure with floors and their heights")
    if not assembly.has_storeys:
        raise InputError("drift needs the height of the ground, which matrices do not show; give ground_level")
    heights = assembly.coordinates[:, assembly.up]
    lower = assembly.floors.get(0)
    if lower:
        below = heights[list(lower.nodes)].mean()
    else:
        below = heights.min() if assembly.ground_level is None else assembly.ground_level
    for number in assembly.levels:
        upper = assembly.floors[number]
        level = heights[list(upper.nodes)].mean()
        if level <= below:
            raise InputError(f"drift needs floor {number} to stand above the one before it")
        yield _Storey(number, upper, lower, level - below)
        lower = upper
        below = level


Weights = dict[int, float]  # on the nodes' motions, by 6 node + component


class _Plan:
    """The floors as seen from above."""

    def __init__(self, assembly: Assembly, bodies: tuple[Rigid, ...]) -> None:
        assert assembly.coordinates is not None
        self._positions = assembly.coordinates.copy()
        self._positions[:, assembly.up] = 0.0
        self._leaders = {node: body.leader for body in bodies for node in (body.leader, *body.followers)}

    def centre(self, storey: _Storey, axis: int) -> Weights:
        """The mean of one floor's nodes against the mean of the other's."""
        lower = self._mean(storey.lower, axis) if storey.lower else {}
        return _drift(self._mean(storey.upper, axis), lower, storey.height)

    def points(self, storey: _Storey, axis: int) -> list[Weights]:
        """Each node of the upper floor against what lies under it.

        Between two rigid bodies the drift is linear across the plan, so only the outermost nodes are kept.
        """
        body = storey.upper.rigid
        nodes = sorted({*storey.upper.nodes, *(body.followers if body else ())})
        across = np.delete(self._positions, axis, axis=1).sum(axis=1)  # the upward axis is zero
        between: dict[tuple[int, int | None], list[tuple[float, int, int | None]]] = {}
        for node, foot in zip(nodes, self._feet(nodes, storey.lower), strict=True):
            pair = self._leaders.get(node, node), None if foot is None else self._leaders.get(foot, foot)
            between.setdefault(pair, []).append((round(across[node], _DIGITS), node, foot))
        points = []
        for candidates in between.values():
            first = min(candidates)
            last = max(candidates)
            outermost = [first] if first[0] == last[0] else [first, last]
            for _, node, foot in outermost:
                upper = self._at(storey.upper, node, node, axis)
                lower = self._at(storey.lower, foot, node, axis) if storey.lower and foot is not None else {}
                points.append(_drift(upper, lower, storey.height))
        return points

    def _feet(self, nodes: list[int], floor: Floor | None) -> list[int | None]:
        """For each node, the floor's node that is nearest in plan."""
        if floor is None:
            return [None for _ in nodes]
        below = self._positions[list(floor.nodes)]
        return [floor.nodes[((below - self._positions[node]) ** 2).sum(axis=1).argmin()] for node in nodes]

    def _at(self, floor: Floor, own: int, target: int, axis: int) -> Weights:
        """A floor's motion at the plan position of node `target` if it is rigid, and otherwise at its `own` node."""
        if floor.rigid is None:
            return {6 * own + axis: 1.0}
        leader = floor.rigid.leader
        arm = rigid_arm(self._positions[target] - self._positions[leader])[axis]
        return {6 * leader + component: arm[component] for component in np.flatnonzero(arm).tolist()}

    @staticmethod
    def _mean(floor: Floor, axis: int) -> Weights:
        return {6 * node + axis: 1 / len(floor.nodes) for node in floor.nodes}


def _drift(upper: Weights, lower: Weights, height: float) -> Weights:
    return {place: (upper.get(place, 0.0) - lower.get(place, 0.0)) / height for place in upper | lower}


def _rows(assembly: Assembly, drifts: list[Weights]) -> Sparse:
    places = [place for drift in drifts for place in drift]
    weights = [weight for drift in drifts for weight in drift.values()]
    starts = np.cumsum([0, *map(len, drifts)])
    picks = sparse.csr_array((weights, places, starts), shape=(len(drifts), assembly.motion.shape[0]))
    return sparse.csr_array(picks @ assembly.motion)
