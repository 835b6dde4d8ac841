"""A structure in matrix form, and the assembly of a frame into it."""

import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from structsim.arrays import Array, Sparse
from structsim.model import members
from structsim.model.frame import COMPONENTS, IN_PLANE, Floor, Frame

Y, Z = 1, 2  # as columns of the coordinates, and as components of a node's motion


class MemberSum:
    """K as a weighted sum of member matrices. One product gives the entries of any variant.

    Entries whose member is numbered `count` belong to none, and are scaled by `rest`.
    """

    def __init__(self, size: int, count: int, member: Array, row: Array, column: Array, value: Array) -> None:
        places, entry = np.unique(row.astype(np.int64) * size + column, return_inverse=True)
        self.size = size
        self._weights = sparse.csr_array((value, (entry, member)), shape=(len(places), count + 1))
        self._columns = (places % size).astype(np.int32)
        self._starts = np.searchsorted(places, np.arange(size + 1) * size).astype(np.int32)
        self._pattern = sparse.csr_array((np.zeros(len(places)), self._columns, self._starts), shape=(size, size))

    def __call__(self, factors: Array, rest: float = 1.0) -> Sparse:
        matrix = copy.copy(self._pattern)  # SciPy's checks of a new matrix would cost more than the sum
        matrix.data = self._weights @ np.append(factors, rest)
        matrix.indices = self._columns.copy()
        matrix.indptr = self._starts.copy()
        return matrix

    def parts(self, factors: Array) -> Iterator[Sparse]:
        """Each member's own matrix."""
        weights = self._weights.tocsc()
        rows = np.repeat(np.arange(self.size), np.diff(self._starts))
        for factor, start, end in zip(factors, weights.indptr, weights.indptr[1:], strict=False):
            entries = weights.indices[start:end]
            values = factor * weights.data[start:end]
            yield sparse.coo_array((values, (rows[entries], self._columns[entries])), shape=(self.size, self.size))


@dataclass(frozen=True, eq=False)
class Assembly:
    """The degrees of freedom (DOFs) and matrices of a structure, whether it came as a frame or as matrices."""

    nodes: tuple[str, ...]
    coordinates: Array | None  # (node, 3)
    floors: Mapping[int, Floor]
    members: tuple[str, ...]
    dofs: Array  # the place of each DOF, as 6 node + component
    motion: Sparse  # (6 node + component, dof): how every node moves
    mass: Sparse
    stiffness: MemberSum
    damping: Sparse | None = None  # a C that came with the matrices
    oriented: bool = True  # whether the DOFs' directions are known
    partial: bool = False  # whether a node's missing components are unknown, rather than held by a support
    ground_level: float | None = None  # m, along the upward axis; the foot of storey 1 where no node shows it

    @cached_property
    def node_numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.nodes)}

    @property
    def levels(self) -> list[int]:
        """The numbers of the floors above the ground."""
        return sorted(number for number in self.floors if number > 0)

    @property
    def has_storeys(self) -> bool:
        """Whether the floors' heights above the ground are known, so that there are drifts."""
        knows_ground = not self.partial or self.ground_level is not None or 0 in self.floors
        return self.coordinates is not None and knows_ground and bool(self.levels)

    @property
    def up(self) -> int:
        """The axis that points up."""
        if self.coordinates is None:
            return Z
        return upward_axis(self.coordinates, moves_in_z=bool((self.dofs % 6 == Z).any()))

    def label(self, dof: int) -> tuple[str, str]:
        """A DOF's node and direction."""
        node, component = divmod(int(self.dofs[dof]), 6)
        return self.nodes[node], COMPONENTS[component]


def upward_axis(coordinates: Array, *, moves_in_z: bool) -> int:
    """z, except in a 2D model that lies in the plane z = 0 and stays there, as OpenSees's do."""
    in_xy_plane = not moves_in_z and not coordinates[:, Z].any()
    return Y if in_xy_plane and coordinates[:, Y].any() else Z


def upward(frame: Frame) -> int:
    """The axis that points up."""
    return upward_axis(frame.coordinates, moves_in_z=not frame.fixed[:, Z].all())


def rigid_arm(offsets: Array) -> Array:
    """(..., 6, 6): from a node's motion to that of a point at a fixed offset, u + theta x offset."""
    arm = np.zeros((*offsets.shape[:-1], 6, 6)) + np.eye(6)
    for axis, unit in enumerate(np.eye(3)):
        arm[..., :3, 3 + axis] = np.cross(unit, offsets)
    return arm


def assemble(frame: Frame) -> Assembly:
    shape = members.geometry(frame)
    dofs, motion = _kinematics(frame)
    roots = end_rows(members.stiffness_roots(frame, shape), shape.ends, motion)

    # A joint that only trusses or released ends reach has rotations that nothing feels.
    translates = dofs % 6 < 3
    leads_a_body = np.isin(dofs // 6, [body.leader for body in frame.rigid])
    strains_a_member = abs(roots).sum(axis=0) > 0
    needed = translates | leads_a_body | strains_a_member
    motion = motion[:, needed]

    mass = motion.T @ node_masses(frame, shape) @ motion
    return Assembly(
        nodes=frame.nodes,
        coordinates=frame.coordinates,
        floors=frame.floors,
        members=tuple(member.name for member in frame.members),
        dofs=dofs[needed],
        motion=motion,
        mass=sparse.csr_array((mass + mass.T) / 2),
        stiffness=_member_sum(roots[:, needed], len(frame.members)),
        ground_level=frame.ground_level,
    )


def end_rows(blocks: Array, ends: Array, motion: Sparse) -> Sparse:
    """Rows that act on the DOFs, from blocks (element, row, 12) that act on the motions of each element's two ends."""
    places = (6 * ends[:, :, None] + np.arange(6)).reshape(len(ends), 12)
    rows = np.arange(blocks.shape[0] * blocks.shape[1]).reshape(blocks.shape[:2])
    return _scatter(blocks, rows, places, (rows.size, motion.shape[0])) @ motion


def node_masses(frame: Frame, shape: members.Geometry | None) -> Sparse:
    """The mass matrix of the unconstrained nodes. Without the members' shape, it leaves out their own mass."""
    blocks = np.zeros((len(frame.nodes), 6, 6))
    if shape:
        np.add.at(blocks, shape.ends, members.end_masses(frame, shape)[:, None])
    if frame.masses:
        nodes = [mass.node for mass in frame.masses]
        arm = rigid_arm(np.array([mass.offset for mass in frame.masses]))
        about_centre = np.array([mass.diagonal for mass in frame.masses])
        np.add.at(blocks, nodes, arm.transpose(0, 2, 1) @ (about_centre[:, :, None] * arm))
    places = np.arange(frame.fixed.size).reshape(-1, 6)
    return _scatter(blocks, places, places, (places.size, places.size))


def _scatter(blocks: Array, rows: Array, columns: Array, shape: tuple[int, int]) -> Sparse:
    """The sum of dense blocks, each put at its own rows and columns."""
    block, i, j = np.nonzero(blocks)
    return sparse.csr_array((blocks[block, i, j], (rows[block, i], columns[block, j])), shape=shape)


def _kinematics(frame: Frame) -> tuple[Array, Sparse]:
    """The free DOFs, rigid bodies' first, and the motion of every node in terms of them."""
    count = len(frame.nodes)
    leader = np.arange(count)
    tied = np.zeros((count, 6), bool)
    for body in frame.rigid:
        leader[list(body.followers)] = body.leader
        tied[np.ix_(body.followers, IN_PLANE if body.in_plane else range(6))] = True
    places = np.arange(6 * count).reshape(count, 6)
    source = tied_to(frame)
    free = ~tied & ~frame.fixed & (source == places)

    arms = np.where(tied[:, :, None], rigid_arm(frame.coordinates - frame.coordinates[leader]), 0.0)
    following = _scatter(arms, places, places[leader], (6 * count, 6 * count))
    motion = sparse.csr_array(following + sparse.diags_array(free.ravel().astype(float)))
    if frame.ties:
        motion = motion[source.ravel()]
    follows = (tied | (source != places)).ravel()
    while follows[motion.indices].any():  # a leader follows in its turn. The builder has refused any loop
        motion = sparse.csr_array(motion @ motion)

    leads = np.isin(np.arange(count), [body.leader for body in frame.rigid])
    order = np.argsort(~leads, kind="stable")
    dofs = places[order][free[order]]
    return dofs, motion[:, dofs]


def tied_to(frame: Frame) -> Array:
    """(node, 6): the place, as 6 node + component, at the end of each component's chain of ties."""
    source = np.arange(frame.fixed.size).reshape(-1, 6)
    for leader, follower, components in frame.ties or ():
        for component in components:
            source[source == 6 * follower + component] = source[leader, component]
    return source


def _member_sum(roots: Sparse, count: int) -> MemberSum:
    """Every product of two entries in one row of R is a term of K = R^T R. A member has six rows."""
    entries = np.diff(roots.indptr)
    products = entries**2
    row = np.repeat(np.arange(len(entries)), products)
    place_in_row = np.arange(len(row)) - np.repeat(np.cumsum(products) - products, products)
    first = roots.indptr[row] + place_in_row // entries[row]
    second = roots.indptr[row] + place_in_row % entries[row]
    value = roots.data[first] * roots.data[second]
    return MemberSum(roots.shape[1], count, row // 6, roots.indices[first], roots.indices[second], value)
