"""Places on a structure, where sensors read and forces act."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator
from scipy import sparse

from structsim.arrays import Array, Sparse, finite_array
from structsim.errors import InputError, unknown, within
from structsim.model.assembly import Assembly, Z, rigid_arm
from structsim.model.frame import COMPONENTS, IN_PLANE
from structsim.settings import Number, OneOrMore, Positive, Settings, Whole

NO_FLOOR = -1
_SAME_POINT = 1e-6  # m
_MOST_DEFAULT_SENSORS = 32  # a structure with more masses than this, and no floors, must be told where to read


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
    if isinstance(direction, str):
        return direction
    return "(" + " ".join(f"{part:g}" for part in direction) + ")"


class Places(Settings):
    """Where sensors read or forces act: every direction at every floor, at every node, or on the ground.

    Each place is called "floor-2/x", "NODE/x" or "ground/x", followed by "-tag" where a tag is given.

    Attributes:
        floors: Their numbers. A floor is read at the mean of its nodes.
        nodes: Their names, in place of floors.
        ground: True for a sensor on the ground, in place of either.
        directions: Names such as "x", "-y" and "rz", or vectors such as `[(1, 1)]`.
        point: The x and y in m at which each floor is read, in place of its mean.
        tag: Tells apart places that would have one name. With a `point`, the default is its coordinates.

    Example:
        ```python
        import structsim as ss

        sensors = ss.Places(floors=[2, 4], directions=["x", "y"])
        print(ss.simulate(ss.structures.asce(), sensors=sensors).channels)
        ```
    """

    floors: OneOrMore[Whole] | None = None
    nodes: OneOrMore[NodeName] | None = None
    ground: Literal[True] | None = None
    directions: OneOrMore[Direction] = ("x",)
    point: tuple[Number, Number] | None = None
    tag: str | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.one_of("floors", "nodes", "ground") != "floors" and self.point:
            raise InputError("point goes with floors, not with nodes or the ground")
        return self

    @property
    def sites(self) -> tuple[int | str | None, ...]:
        """Floors' numbers, nodes' names, or None for the ground."""
        return self.floors or self.nodes or (None,)


class Shaker(Settings):
    """A structure's own way of being forced, with the white noise that it applies unless told otherwise.

    Attributes:
        at: The places, each of which gets a force of its own.
        psd: The noise's one-sided density, in N²/Hz.
        low_pass: The corner of a filter on the noise, in Hz.
    """

    at: OneOrMore[Places]
    psd: Positive = 1.0
    low_pass: Positive | None = None


@dataclass(frozen=True, eq=False)
class Located:
    """Places found on a structure. A row reads a place's motion from the DOFs; its transpose applies a unit force."""

    names: tuple[str, ...]
    floors: tuple[int, ...]
    directions: tuple[str, ...]
    vectors: Array  # (place, 6)
    positions: Array  # (place, 3); NaN where the structure has no coordinates
    rows: Sparse  # (place, dof); empty for the ground
    on_ground: Array  # (place,)


class _Place(NamedTuple):
    name: str
    floor: int
    direction: str
    vector: Array
    position: Array
    nodes: list[int]
    weights: Array  # (node, 6), on those nodes' motions


def locate(assembly: Assembly, places: Iterable[Places]) -> Located:
    found = [
        _place(assembly, group, site, direction)
        for group in places
        for site in group.sites
        for direction in group.directions
    ]
    names = tuple(place.name for place in found)
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise InputError(f"{name} is listed twice; remove one, or give it a tag")

    nodes = np.array([node for place in found for node in place.nodes], int)
    weights = np.concatenate([place.weights for place in found]).ravel()
    columns = (6 * nodes[:, None] + np.arange(6)).ravel()
    starts = 6 * np.cumsum([0, *(len(place.nodes) for place in found)])
    picks = sparse.csr_array((weights, columns, starts), shape=(len(found), assembly.motion.shape[0]))
    return Located(
        names=names,
        floors=tuple(place.floor for place in found),
        directions=tuple(place.direction for place in found),
        vectors=np.array([place.vector for place in found]),
        positions=np.array([place.position for place in found]),
        rows=picks @ assembly.motion,
        on_ground=np.array([not place.nodes for place in found]),
    )


def _place(assembly: Assembly, group: Places, site: int | str | None, direction: Direction) -> _Place:
    """One direction at one site."""
    vector = unit_vector(direction)
    if site is None:
        label = "ground"
        floor = NO_FLOOR
        nodes: list[int] = []
        weights = np.zeros((0, 6))
    elif isinstance(site, str):
        label = site
        floor, nodes, weights = _at_node(assembly, site, vector)
    else:
        label = f"floor-{site}"
        floor = site
        nodes, weights = _at_floor(assembly, site, group.point, vector)

    needed = 6 * np.array(nodes, int)[:, None] + np.flatnonzero(vector)
    if assembly.partial and not np.isin(needed, assembly.dofs).all():
        raise InputError(f"the matrices have no row for {label} in {direction_name(direction)}")

    position = _position(assembly, nodes)
    tag = group.tag
    if group.point:
        position[:2] = group.point
        tag = tag or direction_name(group.point)
    name = f"{label}/{direction_name(direction)}"
    if tag:
        name += f"-{tag}"
    return _Place(name, floor, direction_name(direction), vector, position, nodes, weights)


def _position(assembly: Assembly, nodes: list[int]) -> Array:
    """The ground is drawn at the lowest corner of the structure."""
    if assembly.coordinates is None:
        return np.full(3, np.nan)
    return assembly.coordinates[nodes].mean(axis=0) if nodes else assembly.coordinates.min(axis=0)


def _at_node(assembly: Assembly, name: str, vector: Array) -> tuple[int, list[int], Array]:
    if name not in assembly.node_numbers:
        raise unknown("node", name, assembly.nodes)
    node = assembly.node_numbers[name]
    for number, floor in assembly.floors.items():
        if node in floor.nodes or (floor.rigid and node == floor.rigid.leader):
            return number, [node], vector[None]
    return NO_FLOOR, [node], vector[None]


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
        plan = assembly.coordinates[:, :2]
        distance = np.linalg.norm(plan[list(floor.nodes)] - point, axis=1)
        if distance.min() < _SAME_POINT:
            return [floor.nodes[distance.argmin()]], vector[None]
        middle = (plan.min(axis=0) + plan.max(axis=0)) / 2
        if (np.abs(point - middle) > np.ptp(plan, axis=0).max()).any():
            raise InputError("it lies far outside the structure; give it in metres")
        if floor.rigid is None or (floor.rigid.in_plane and np.delete(vector, IN_PLANE).any()):
            raise InputError("no node stands there, and the floor is not rigid in that direction; choose a node")
    offset = np.append(point - plan[floor.rigid.leader], 0.0)
    return [floor.rigid.leader], (vector @ rigid_arm(offset))[None]


def free_directions(assembly: Assembly) -> tuple[str, ...]:
    """The horizontal directions in which a structure can move, or the vertical one if there are none."""
    moving = set((assembly.dofs % 6).tolist())
    horizontal = [axis for axis in range(Z) if axis != assembly.up and axis in moving]
    return tuple(COMPONENTS[axis] for axis in horizontal or [assembly.up])


def default_sensors(assembly: Assembly) -> list[Places]:
    """Every floor in each horizontal direction. Without floors, every mass of a small structure in each direction."""
    if assembly.levels:
        return [Places(floors=assembly.levels, directions=free_directions(assembly))]
    carried = np.flatnonzero((assembly.dofs % 6 < 3) & (assembly.mass.diagonal() > 0))
    if len(carried) > _MOST_DEFAULT_SENSORS:
        return []
    return [Places(nodes=node, directions=direction) for node, direction in map(assembly.label, carried.tolist())]
