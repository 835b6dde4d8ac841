"""The matrices of a step, made once for all steps and runs."""

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from structsim.arrays import Array, Sparse
from structsim.kernels.block_sparse import HEIGHT, BlockSparseRows
from structsim.kernels.nonlinear.state import BASIC, COLUMN_GAUGES, SWAYS, Parts, Scheme
from structsim.kernels.simd import LANES
from structsim.linalg.dissection import dissect
from structsim.model import gravity
from structsim.model.damping import Rayleigh
from structsim.model.structure import Structure
from structsim.solvers.interface import Readout
from structsim.solvers.nonlinear.elements import tables

_LEAF = 40  # DOFs; the smaller, the fewer entries the factor has
_WHOLE = math.lcm(HEIGHT, LANES)  # DOFs that make whole block rows and whole chunks


class Model:
    """A structure with its DOFs in the order of elimination, and padded to whole block rows and chunks."""

    def __init__(self, structure: Structure, pattern: Array, readouts: Iterable[Readout]) -> None:
        """`pattern` is (dof, input): the forces of a unit of each input."""
        assembly = structure.assembly
        frame = structure.frame
        assert frame
        self.structure = structure
        self._readouts = list(readouts)
        self._stiffness = structure.elastic_stiffness
        nodes = assembly.dofs // 6
        self.order = np.concatenate([part.rows for part in dissect(self._stiffness, nodes, _LEAF)])
        self.tables = tables(structure, self.order)
        weight = gravity.gravity_forces(frame, assembly) if frame.gravity else np.zeros(structure.size)
        self._pattern = sparse.csr_array(np.column_stack([pattern, weight]))
        self.inputs = self._pattern.shape[1] - 1  # without gravity
        self.outputs = sum(readout.rows.shape[0] for readout in self._readouts)
        self.parts = self._parts()

    def _parts(self) -> Parts:
        dofs = math.ceil(self.structure.size / _WHOLE) * _WHOLE
        columns = len(self.structure.p_delta.members)
        sizes = {
            **dict.fromkeys(("u", "w", "z", "y", "held"), dofs),
            "loads": self.inputs + 1,
            "shears": SWAYS * columns,
            "columns": COLUMN_GAUGES * columns,
            "outputs": self.outputs + HEIGHT,  # the gauges' last block row may reach past them
        }
        return Parts(0, *accumulate(sizes.values()))

    def scheme(self, rate: float) -> Scheme:
        """For steps of 2 / rate seconds, or for a static analysis if rate is zero.

        The damping force is C w. Its part b K w needs no product: K is the factored matrix less cheaper ones.
        """
        parts = self.parts
        mass = self.structure.assembly.mass
        damping, b = self._damping(rate)
        cheaper = sparse.csr_array(rate**2 * mass + rate * damping + self.structure.p_delta.stiffness)
        carry = b / (1 + rate * b) if rate else 0.0
        lower = _cholesky(self._ordered((1 + rate * b) * self._stiffness + cheaper), parts.w)

        forces = {
            parts.loads: self._pattern[self.order],
            parts.shears: sparse.csr_array(-self.structure.p_delta.sway.T)[self.order],
            parts.held: sparse.eye_array(self.structure.size),
        }
        if rate:
            forces[parts.z] = self._ordered(mass)
            forces[parts.w] = self._ordered(damping - carry * cheaper)

        # With L = D + E, the two substitutions are y = D^-1 (f - E y) and u = D^-T (y - E^T u).
        inverse, outside = _split(lower)
        forward = inverse @ (self._stacked(forces, parts.w) - self._stacked({parts.y: outside}, parts.w))
        backward = inverse.T @ self._stacked({parts.y: sparse.eye_array(parts.w), parts.u: -outside.T}, parts.w)
        gauges = sparse.vstack([self._column_gauges(), *self._output_gauges(rate)])
        return Scheme(
            forward=BlockSparseRows.of(forward, parts.y),
            backward=BlockSparseRows.of(backward, parts.u, upward=True),
            gauges=BlockSparseRows.of(gauges, parts.columns),
            rate=rate,
            carry=np.full(LANES, carry),
        )

    def _damping(self, rate: float) -> tuple[Sparse, float]:
        """C as a matrix and a number b, where b times the elastic stiffness is the rest of it."""
        structure = self.structure
        if isinstance(structure.damping, Rayleigh):
            a, b = structure.rayleigh
            return a * structure.assembly.mass, b
        if rate:
            return structure.damping_matrix(), 0.0
        return 0 * structure.assembly.mass, 0.0

    def _ordered(self, matrix: Sparse) -> Sparse:
        return matrix[self.order][:, self.order]

    def _stacked(self, matrices: dict[int, Sparse], height: int) -> Sparse:
        """A matrix for the stacked vector, from those for the parts that start at these rows."""
        blocks = {start: sparse.coo_array(matrix) for start, matrix in matrices.items()}
        values = np.concatenate([block.data for block in blocks.values()])
        rows = np.concatenate([block.row for block in blocks.values()])
        columns = np.concatenate([block.col + start for start, block in blocks.items()])
        return sparse.csr_array((values, (rows, columns)), shape=(height, self.parts.end))

    def _column_gauges(self) -> Sparse:
        """The rows that give each column's stretch and its two sways, column after column."""
        p_delta = self.structure.p_delta
        count = len(p_delta.members)
        rows = sparse.vstack([self.tables.rows[BASIC * p_delta.members], p_delta.sway[:, self.order]], "csr")
        stretches = np.arange(count)
        sways = count + np.arange(SWAYS * count).reshape(-1, SWAYS)
        by_column = np.column_stack([stretches, sways]).ravel()
        return self._stacked({self.parts.u: rows[by_column]}, COLUMN_GAUGES * count)

    def _output_gauges(self, rate: float) -> Iterable[Sparse]:
        """The rows of each readout, on the u of a finished step and the w and z of the next."""
        parts = self.parts
        weights = {
            "displacement": {parts.u: 1.0},
            "velocity": {parts.u: -rate, parts.w: 1.0},
            "acceleration": {parts.u: rate**2, parts.w: -2 * rate, parts.z: 1.0},
        }
        for readout in self._readouts:
            rows = sparse.csr_array(readout.rows)[:, self.order]
            terms = {start: weight * rows for start, weight in weights[readout.quantity].items()}
            yield self._stacked(terms, rows.shape[0])


def side_by_side(lanes: Sequence[Scheme]) -> Scheme:
    """The scheme of a batch, from that of each lane's structure."""
    first = lanes[0]
    if all(lane is first for lane in lanes):
        return first
    return Scheme(
        forward=BlockSparseRows.side_by_side([lane.forward for lane in lanes]),
        backward=BlockSparseRows.side_by_side([lane.backward for lane in lanes]),
        gauges=BlockSparseRows.side_by_side([lane.gauges for lane in lanes]),
        rate=first.rate,
        carry=np.array([lane.carry[0] for lane in lanes]),
    )


def _cholesky(matrix: Sparse, size: int) -> Sparse:
    """L, padded with the identity. Without pivoting, SuperLU's L of a definite matrix is Cholesky's but for a scale."""
    padded = sparse.block_diag([matrix, sparse.eye_array(size - matrix.shape[0])], "csc")
    factors = splu(padded, "NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True})
    assert (factors.perm_c == np.arange(size)).all()
    return sparse.csr_array(factors.L @ sparse.diags_array(np.sqrt(factors.U.diagonal())))


def _split(lower: Sparse) -> tuple[Sparse, Sparse]:
    """The inverse of the blocks D on the diagonal, and the entries E outside them."""
    entries = sparse.coo_array(lower)
    count = lower.shape[0] // HEIGHT
    inside = entries.row // HEIGHT == entries.col // HEIGHT
    row = entries.row[inside]
    column = entries.col[inside]
    blocks = np.zeros((count, HEIGHT, HEIGHT))
    blocks[row // HEIGHT, row % HEIGHT, column % HEIGHT] = entries.data[inside]
    inverse = sparse.bsr_array((np.tril(np.linalg.inv(blocks)), np.arange(count), np.arange(count + 1)))
    outside = sparse.csr_array((entries.data[~inside], (entries.row[~inside], entries.col[~inside])), shape=lower.shape)
    return sparse.csr_array(inverse), outside
