"""A structure as the kernels take it. It holds no state, so analyses and threads share it."""

from itertools import accumulate

import numpy as np
from scipy import sparse

from structsim.arrays import Array, Sparse
from structsim.kernels.newton.factor import Triangle
from structsim.kernels.newton.sparse import Entries
from structsim.kernels.newton.tables import GRAVITY, Equations, Snapshot
from structsim.kernels.simd import LANES
from structsim.model import gravity
from structsim.model.damping import Rayleigh
from structsim.model.forces import block_diagonal, damper_rows
from structsim.model.members import BASIC, STRETCH
from structsim.model.structure import Structure
from structsim.solvers.newton.layout import StateLayout, whole_vectors
from structsim.solvers.newton.ordering import elimination, places_in
from structsim.solvers.newton.parts import FrameParts


class NewtonModel:
    """Its matrices take and give the structure's DOFs in their own order, unless they say otherwise."""

    def __init__(self, structure: Structure) -> None:
        self.structure = structure
        self.parts = parts = FrameParts(structure)
        p_delta = structure.p_delta
        self.layout = layout = StateLayout(parts, p_delta.sway.shape[0])
        self.selection = layout.selection
        self.deform = self._deformation_rows()

        self.linear_stiffness = self.assembled(parts.linear)
        damping, lagged_damping = self._damping()
        self.constant_damping = damping + lagged_damping  # all of C that does not follow the tangents
        self.on_tangents = self._tangent_coefficients()
        matrices = [self.linear_stiffness, damping, structure.assembly.mass]
        pairs = layout.stiffness_pairs
        reach = abs(self.deform)
        coupled = sparse.csr_array(sum(map(abs, matrices)) + reach[pairs[0]].T @ reach[pairs[1]])
        self.order, triangle = elimination(coupled + coupled.T)
        self.dofs = whole_vectors(structure.size + LANES)  # the factor's vectors run past the last DOF

        sizes = self._snapshot_sizes()
        self._starts = dict(zip(sizes, accumulate([0, *sizes.values()]), strict=False))
        self._sizes = sizes
        self.snapshot_size = sum(sizes.values())
        if not sizes["tangent"]:
            self._starts["tangent"] = self._starts["stiffness"]
            self._sizes["tangent"] = sizes["stiffness"]
        self.basic_forces = self._basic_forces()
        self.elements = layout.elements(Entries.of(self._tension()))
        self.equations = self._equations(triangle, matrices, lagged_damping)

    def assembled(self, basic: Array) -> Sparse:
        """The stiffness matrix of members that have this basic stiffness, (member, 6, 6)."""
        rows = self.parts.basic_rows
        return sparse.csr_array(rows.T @ block_diagonal(basic) @ rows)

    def of_elements(self, by_stiffness: Array) -> Sparse:
        """From the deformations of the springs, sways and beams to their forces."""
        size = self.layout.first_station
        return sparse.csr_array((by_stiffness, tuple(self.layout.stiffness_pairs)), shape=(size, size))

    def weight(self) -> Array:
        """The forces of gravity on the DOFs."""
        return gravity.gravity_forces(self.parts.frame, self.structure.assembly, self.parts.fixed_ends)

    def snapshot(self, values: Array) -> Snapshot:
        """The parts of an array of `snapshot_size`."""
        return Snapshot(
            values, **{name: values[start : start + self._sizes[name]] for name, start in self._starts.items()}
        )

    def reading(self, part: str, rows: Sparse) -> Sparse:
        """Rows that act on a snapshot's values, from rows that act on one of its parts."""
        entries = sparse.coo_array(rows)
        columns = entries.col
        if part in ("displacement", "velocity", "acceleration"):
            columns = np.argsort(self.order)[columns]
        places = entries.row, columns + self._starts[part]
        return sparse.csr_array((entries.data, places), shape=(entries.shape[0], self.snapshot_size))

    def under_gravity(self, values: Array) -> Sparse:
        """Rows that give these values, times the share of its weight that the structure carries."""
        rows = np.zeros((values.size, GRAVITY + 1))
        rows[:, GRAVITY] = values.ravel()
        return self.reading("factors", sparse.coo_array(rows))

    def in_order(self, by_dof: Array) -> Array:
        """A vector as the kernels take it."""
        ordered = np.zeros(self.dofs)
        ordered[: len(self.order)] = by_dof[self.order]
        return ordered

    def by_dof(self, ordered: Array) -> Array:
        """The reverse of `in_order`."""
        return ordered[np.argsort(self.order)]

    def _snapshot_sizes(self) -> dict[str, int]:
        layout = self.layout
        return {
            **dict.fromkeys(("displacement", "velocity", "acceleration", "driving", "resisting", "lagged"), self.dofs),
            **dict.fromkeys(("force", "deformation", "unbalance"), layout.deformations),
            "factors": LANES,
            "stiffness": layout.stiffnesses,
            **dict.fromkeys(("viscosity", "tangent"), len(self.on_tangents[0])),
            "flexibility": layout.flexibilities,
        }

    def _deformation_rows(self) -> Sparse:
        """From the DOFs to the deformations of the springs, the sways and the beams."""
        frame = self.parts.frame
        basic = sparse.vstack([self.parts.basic_rows, damper_rows(frame, self.structure.assembly)])
        sway = self.structure.p_delta.sway
        to_sways = sparse.eye_array(self.layout.first_station, sway.shape[0], k=-self.layout.first_sway)
        rows = sparse.csr_array(self.selection @ basic + to_sways @ sway)
        rows.eliminate_zeros()
        return rows

    def _damping(self) -> tuple[Sparse, Sparse]:
        """C in two parts: the sparse one, and the one that couples all the masses."""
        structure = self.structure
        parts = self.parts
        nothing = sparse.csr_array((structure.size, structure.size))
        given = nothing
        if coefficients := parts.frame.damping:
            on_initial = coefficients.by_member[:, :1, None] * parts.elastic
            on_linear = coefficients.on_tangent[:, None, None] * parts.linear
            given = structure.mass_damping + self.assembled(on_initial + on_linear)
        if not isinstance(structure.damping, Rayleigh):
            return given, structure.classical_damping()
        a, b = structure.rayleigh
        damped = np.array([member.link is None or member.link.damped for member in parts.frame.members])
        stiffness = self.assembled(np.where(damped[:, None, None], parts.elastic, 0.0))
        return given + a * structure.assembly.mass + b * stiffness, nothing

    def _tangent_coefficients(self) -> Array:
        """(2, stiffness): Rayleigh's on the committed and the current tangent. It is empty if they are all zero."""
        layout = self.layout
        coefficients = self.parts.frame.damping
        if not coefficients:
            return np.zeros((2, 0))
        of_members = coefficients.by_member[:, 1:]
        by_deformation = np.zeros((layout.first_station, 2))
        for spring, row in layout.spring_rows:
            if not spring.law.rate_dependent:  # a dashpot's tangent is no stiffness
                by_deformation[row] = of_members[spring.owner]
        columns = np.repeat(self.structure.p_delta.members, 2)
        by_deformation[layout.first_sway : layout.first_sway + len(columns)] = of_members[columns]
        for place in layout.beam_places:
            by_deformation[place.ends] = of_members[place.beam.member]
        by_stiffness = np.ascontiguousarray(by_deformation[layout.stiffness_pairs[0]].T)
        return by_stiffness if by_stiffness.any() else np.zeros((2, 0))

    def _basic_forces(self) -> Sparse:
        """(6 member + force, value of a snapshot). The dampers follow the members."""
        parts = self.parts
        linear = self.reading("displacement", block_diagonal(parts.linear) @ parts.basic_rows)
        linear = sparse.csr_array(linear + self.under_gravity(parts.fixed_ends))
        linear.resize(self.selection.shape[1], self.snapshot_size)
        return sparse.csr_array(linear + self.reading("force", self.selection.T))

    def _tension(self) -> Sparse:
        """N / L for each sway. A sway that a support or the frame's plane prevents needs none."""
        p_delta = self.structure.p_delta
        columns = np.repeat(p_delta.members, 2)
        moves = abs(p_delta.sway).sum(axis=1) > 0
        weights = np.where(moves, 1 / self.parts.shape.length[columns], 0.0)
        return sparse.csr_array(self.basic_forces[BASIC * columns + STRETCH].multiply(weights[:, None]))

    def _ordered(self, matrix: Sparse) -> Sparse:
        return sparse.csr_array(matrix)[self.order][:, self.order]

    def _equations(self, triangle: Triangle, matrices: list[Sparse], lagged_damping: Sparse) -> Equations:
        ordered = [self._ordered(matrix) for matrix in matrices]
        linear = np.zeros((len(ordered), len(triangle.rows)))
        for values, matrix in zip(linear, ordered, strict=True):
            matrix.eliminate_zeros()
            lower = sparse.coo_array(sparse.tril(matrix))
            values[places_in(triangle, lower.row, lower.col)] = lower.data
        _, damping, mass = ordered
        deform = sparse.csr_array(self.deform[:, self.order])
        forces, deformations = self.layout.stiffness_pairs
        return Equations(
            deform=Entries.of(deform),
            gather=Entries.of(deform.T),
            mass=Entries.of(mass),
            damping=Entries.of(damping),
            lagged_damping=Entries.of(self._ordered(lagged_damping)),
            triangle=triangle,
            linear=linear,
            scatter=Entries.of(_scatter(triangle, deform[forces], deform[deformations])),
            stiffness_rows=forces.astype(np.uint32),
            stiffness_columns=deformations.astype(np.uint32),
            diagonal=self.structure.elastic_stiffness.diagonal()[self.order],
            on_committed=self.on_tangents[0],
            on_current=self.on_tangents[1],
        )


def _scatter(triangle: Triangle, left: Sparse, right: Sparse) -> Sparse:
    """(entry of the triangle, stiffness). Stiffness k adds the outer product of row k of the two matrices."""
    left_counts = np.diff(left.indptr)
    right_counts = np.diff(right.indptr)
    products = left_counts * right_counts
    stiffness = np.repeat(np.arange(len(products)), products)
    place = np.arange(len(stiffness)) - np.repeat(np.cumsum(products) - products, products)
    first = left.indptr[stiffness] + place // right_counts[stiffness]
    second = right.indptr[stiffness] + place % right_counts[stiffness]
    lower = left.indices[first] >= right.indices[second]
    first = first[lower]
    second = second[lower]
    places = places_in(triangle, left.indices[first], right.indices[second]), stiffness[lower]
    return sparse.csr_array((left.data[first] * right.data[second], places), shape=(len(triangle.rows), len(products)))
