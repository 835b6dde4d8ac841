"""Places on a structure, where sensors read and forces act."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator
from scipy import sparse

from structsim.arrays import Array, Sparse, finite_array
from structsim.errors import InputError, unknown, within
from structsim.model.assembly import Assembly, rigid_arm
from structsim.model.frame import COMPONENTS, IN_PLANE
from structsim.settings import Number, OneOrMore, Positive, Settings, Whole

NO_FLOOR = -1


def _direction(value: Any) -> str | tuple[float, ...]:
    if isinstance(value, str):
        if value.lower().removeprefix("-") not in COMPONENTS:
            raise unknown("direction", value, [*COMPONENTS, "-x and the like", "a vector [x, y, z]"])
        return value.lower()
    vector = finite_array("a direction", value)
    if vector.shape not in ((2,), (3,)) or not vector.any():
        raise InputError(f'a direction is a name such as "x", or a vector in its own brackets, [[1, 1]]; not {value!r}')
    return tuple(vector.tolist())


Direction = Annotated[Any, BeforeValidator(_direction)]  # a name, or a vector
NodeName = Annotated[str, Field(coerce_numbers_to_str=True)]


def unit_vector(direction: Direction) -> Array:
    """A direction's weights on the six components."""
    vector = np.zeros(6)
    if isinstance(direction, str):
        vector[COMPONENTS.index(direction.removeprefix("-"))] = -1.0 if direction.startswith("-") else 1.0
    else:
        vector[: len(direction)] = direction
    return vector / np.linalg.norm(vector)


def direction_name(direction: Direction) -> str:
    return direction if isinstance(direction, str) else "(" + " ".join(f"{part:g}" for part in direction) + ")"


class Places(Settings):
    """Every direction at every floor, or at every node.

    A floor is read at the mean of its nodes, or at `point` (x, y). Each place is called "floor-2/x" or "node/x",
    followed by "-tag" where a tag is given.
    """

    floors: OneOrMore[Whole] | None = None
    nodes: OneOrMore[NodeName] | None = None
    directions: OneOrMore[Direction] = ("x",)
    point: tuple[Number, Number] | None = None
    tag: str | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.one_of("floors", "nodes") == "nodes" and self.point:
            raise InputError("point goes with floors, not with nodes")
        return self


class Shaker(Settings):
    """A structure's own way of being forced, with the white noise that it applies unless told otherwise."""

    at: OneOrMore[Places]
    psd: Positive = 1.0  # one-sided, N2/Hz
    low_pass: Positive | None = None  # Hz


@dataclass(frozen=True, eq=False)
class Located:
    """Places found on a structure. A row reads a place's motion from the DOFs; its transpose applies a unit force."""

    names: tuple[str, ...]
    floors: tuple[int, ...]
    directions: tuple[str, ...]
    vectors: Array  # (place, 6)
    positions: Array  # (place, 3); NaN where the structure has no coordinates
    rows: Sparse  # (place, dof)


def locate(assembly: Assembly, places: Iterable[Places]) -> Located:
    found = []
    for group in places:
        for site in group.floors or group.nodes or ():
            for direction in group.directions:
                vector = unit_vector(direction)
                if isinstance(site, str):
                    label, (floor, nodes, weights) = site, _at_node(assembly, site, vector)
                else:
                    label, floor = f"floor-{site}", site
                    nodes, weights = _at_floor(assembly, site, group.point, vector)
                if (
                    assembly.partial
                    and not np.isin(6 * np.array(nodes)[:, None] + np.flatnonzero(vector), assembly.dofs).all()
                ):
                    raise InputError(f"the matrices have no row for {label} in {direction_name(direction)}")
                position = np.full(3, np.nan) if assembly.coordinates is None else assembly.coordinates[nodes].mean(0)
                position[:2] = group.point or position[:2]
                tag = group.tag or (direction_name(group.point) if group.point else "")
                name = f"{label}/{direction_name(direction)}" + (f"-{tag}" if tag else "")
                found.append((name, floor, direction_name(direction), vector, position, nodes, weights))
    names, floors, directions, vectors, positions, node_lists, weight_lists = zip(*found, strict=True)
    if repeated := [str(twin) for twin, count in Counter[str](names).items() if count > 1]:
        raise InputError(f"{repeated[0]} is listed twice; remove one, or give it a tag")
    columns = (6 * np.concatenate(node_lists)[:, None] + np.arange(6)).ravel()
    starts = 6 * np.cumsum([0, *map(len, node_lists)])
    picks = sparse.csr_array(
        (np.concatenate(weight_lists).ravel(), columns, starts), shape=(len(names), assembly.motion.shape[0])
    )
    return Located(names, floors, directions, np.array(vectors), np.array(positions), picks @ assembly.motion)


def _at_node(assembly: Assembly, name: str, vector: Array) -> tuple[int, list[int], Array]:
    if name not in assembly.node_numbers:
        raise unknown("node", name, assembly.nodes)
    node = assembly.node_numbers[name]
    floors = (
        n for n, floor in assembly.floors.items() if node in floor.nodes or (floor.rigid and node == floor.rigid.leader)
    )
    return next(floors, NO_FLOOR), [node], vector[None]


def _at_floor(
    assembly: Assembly, number: int, point: tuple[float, float] | None, vector: Array
) -> tuple[list[int], Array]:
    if number not in assembly.floors:
        raise unknown("floor", number, assembly.floors)
    floor = assembly.floors[number]
    if point is None:
        return list(floor.nodes), np.tile(vector / len(floor.nodes), (len(floor.nodes), 1))
    with within(f"point {point} of floor {number}"):
        if assembly.coordinates is None:
            raise InputError("the structure has no coordinates; name a node instead")
        distance = np.linalg.norm(assembly.coordinates[list(floor.nodes), :2] - point, axis=1)
        if distance.min() < 1e-6:
            return [floor.nodes[distance.argmin()]], vector[None]
        low, high = assembly.coordinates[:, :2].min(axis=0), assembly.coordinates[:, :2].max(axis=0)
        if (np.abs(point - (low + high) / 2) > (high - low).max()).any():
            raise InputError("it lies far outside the structure; give it in metres")
        if floor.rigid is None or (floor.rigid.in_plane and np.delete(vector, IN_PLANE).any()):
            raise InputError("no node stands there, and the floor is not rigid in that direction; choose a node")
    offset = np.append(point - assembly.coordinates[floor.rigid.leader, :2], 0.0)
    return [floor.rigid.leader], (vector @ rigid_arm(offset))[None]


def free_directions(assembly: Assembly) -> tuple[str, ...]:
    """The horizontal directions in which a structure can move, or the vertical one if there are none."""
    points = assembly.coordinates
    y_is_up = (
        points is not None and not np.ptp(points[:, 2]) and np.ptp(points[:, 1]) and not (assembly.dofs % 6 == 2).any()
    )
    return tuple(COMPONENTS[axis] for axis in ((0,) if y_is_up else (0, 1)) if (assembly.dofs % 6 == axis).any()) or (
        "z",
    )


def storey_drifts(assembly: Assembly) -> tuple[tuple[str, ...], Sparse]:
    """Names and rows of each storey's drift ratio, in each horizontal direction. Storey n lies under floor n."""
    numbers = sorted(number for number in assembly.floors if number > 0)
    if not numbers or assembly.coordinates is None:
        raise InputError("drift needs a structure with floors and their heights")
    directions = free_directions(assembly)
    floors = locate(assembly, [Places(floors=numbers, directions=directions)])
    width = len(directions)
    heights = np.diff(floors.positions[::width, 2], prepend=assembly.coordinates[:, 2].min())
    if (heights <= 0).any():
        raise InputError(f"drift needs floor {numbers[(heights <= 0).argmax()]} to stand above the one before it")
    difference = sparse.eye_array(len(floors.names)) - sparse.eye_array(len(floors.names), k=-width)
    names = tuple(f"storey-{number}/{direction}" for number in numbers for direction in directions)
    return names, sparse.csr_array(sparse.diags_array(np.repeat(1 / heights, width)) @ difference @ floors.rows)


def default_sensors(assembly: Assembly) -> list[Places]:
    """Every floor in each horizontal direction. Without floors, every mass of a small structure in each direction."""
    if floors := [number for number in sorted(assembly.floors) if number > 0]:
        return [Places(floors=floors, directions=free_directions(assembly))]
    carried = np.flatnonzero((assembly.dofs % 6 < 3) & (assembly.mass.diagonal() > 0))
    return (
        [] if len(carried) > 32 else [Places(nodes=n, directions=d) for n, d in map(assembly.label, carried.tolist())]
    )
