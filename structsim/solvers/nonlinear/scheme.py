"""The matrices of a step, made once for all steps and runs."""

from collections.abc import Iterable
from itertools import accumulate

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from structsim.arrays import Array, Sparse
from structsim.kernels.nonlinear.state import BASIC, Parts, Scheme
from structsim.kernels.panels import HEIGHT, Panels
from structsim.kernels.simd import LANES
from structsim.linalg.dissection import dissect
from structsim.model import gravity
from structsim.model.damping import Rayleigh
from structsim.model.structure import Structure
from structsim.solvers.interface import Readout
from structsim.solvers.nonlinear.elements import tables

_LEAF = 40  # DOFs; the smaller, the fewer entries the factor has
_ROUND = int(np.lcm(HEIGHT, LANES))


class Model:
    """A structure with its DOFs in the order of elimination, and padded to whole panels and chunks."""

    def __init__(self, structure: Structure, pattern: Array, readouts: Iterable[Readout]) -> None:
        assembly, frame = structure.assembly, structure.frame
        assert frame
        self.structure, self._readouts = structure, list(readouts)
        self._stiffness = structure.elastic_stiffness
        self.order = np.concatenate([part.rows for part in dissect(self._stiffness, assembly.dofs // 6, _LEAF)])
        self.tables = tables(structure, self.order)
        weight = assembly.motion.T @ gravity.weights(frame).ravel() * frame.gravity
        self._pattern = sparse.csr_array(np.column_stack([pattern, weight]))
        self.outputs = sum(readout.rows.shape[0] for readout in self._readouts)
        size, columns = -(-structure.size // _ROUND) * _ROUND, len(structure.leaning.members)
        sizes = [size] * 5 + [self._pattern.shape[1], 2 * columns, 3 * columns, self.outputs + HEIGHT]
        self.parts = Parts(0, *accumulate(sizes))

    def scheme(self, rate: float) -> Scheme:
        """For steps of 2 / rate seconds, or for a static analysis if rate is zero.

        The damping force is C w. Its part b K w needs no product: K is the factored matrix less cheaper ones.
        """
        structure, parts, order = self.structure, self.parts, self.order
        mass, leaning = structure.assembly.mass, structure.leaning
        if isinstance(structure.damping, Rayleigh):
            damping, b = structure.rayleigh[0] * mass, structure.rayleigh[1]
        else:
            damping, b = structure.damping_matrix() if rate else 0 * mass, 0.0
        rest = sparse.csr_array(rate**2 * mass + rate * damping + leaning.stiffness)
        carry = b / (1 + rate * b) if rate else 0.0
        lower = _cholesky(((1 + rate * b) * self._stiffness + rest)[order][:, order], parts.w)

        terms = {parts.loads: self._pattern, parts.shears: -leaning.sway.T}
        terms = {start: sparse.csr_array(matrix)[order] for start, matrix in terms.items()}
        terms[parts.held] = sparse.eye_array(structure.size)
        if rate:
            terms[parts.z], terms[parts.w] = mass[order][:, order], (damping - carry * rest)[order][:, order]
        inverse, outside = _split(lower)
        forward = inverse @ (self._stacked(terms, parts.w) - self._stacked({parts.y: outside}, parts.w))
        backward = inverse.T @ self._stacked({parts.y: sparse.eye_array(parts.w), parts.u: -outside.T}, parts.w)
        return Scheme(
            Panels.of(forward, parts.y),
            Panels.of(backward, parts.u, upward=True),
            Panels.of(sparse.vstack([self._columns(), *self._outputs(rate)]), parts.columns),
            rate,
            carry,
        )

    def _stacked(self, terms: dict[int, Sparse], height: int) -> Sparse:
        """A matrix for the stacked vector, from those for the parts that start at these rows."""
        blocks = {start: sparse.coo_array(matrix) for start, matrix in terms.items()}
        values, rows, columns = map(
            np.concatenate, zip(*((b.data, b.row, b.col + s) for s, b in blocks.items()), strict=True)
        )
        return sparse.csr_array((values, (rows, columns)), shape=(height, self.parts.end))

    def _columns(self) -> Sparse:
        leaning = self.structure.leaning
        count = len(leaning.members)
        rows = sparse.vstack([self.tables.rows[BASIC * leaning.members], leaning.sway[:, self.order]], "csr")
        mixed = np.column_stack([np.arange(count), count + np.arange(2 * count).reshape(-1, 2)]).ravel()
        return self._stacked({self.parts.u: rows[mixed]}, 3 * count)

    def _outputs(self, rate: float) -> Iterable[Sparse]:
        u, w, z = self.parts[:3]
        weights = {
            "displacement": {u: 1.0},
            "velocity": {u: -rate, w: 1.0},
            "acceleration": {u: rate**2, w: -2 * rate, z: 1.0},
        }
        for quantity, rows, _ in self._readouts:
            ordered = sparse.csr_array(rows)[:, self.order]
            yield self._stacked({start: weight * ordered for start, weight in weights[quantity].items()}, rows.shape[0])


def _cholesky(matrix: Sparse, size: int) -> Sparse:
    """L, padded with the identity. Without pivoting, SuperLU's L of a definite matrix is Cholesky's but for a scale."""
    padded = sparse.block_diag([matrix, sparse.eye_array(size - matrix.shape[0])], "csc")
    factors = splu(padded, "NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True})
    assert (factors.perm_c == np.arange(size)).all()
    return sparse.csr_array(factors.L @ sparse.diags_array(np.sqrt(factors.U.diagonal())))


def _split(lower: Sparse) -> tuple[Sparse, Sparse]:
    """The inverse of the blocks on the diagonal, and the entries outside them."""
    entries, count = sparse.coo_array(lower), lower.shape[0] // HEIGHT
    inside = entries.row // HEIGHT == entries.col // HEIGHT
    blocks, (row, column) = np.zeros((count, HEIGHT, HEIGHT)), (entries.row[inside], entries.col[inside])
    blocks[row // HEIGHT, row % HEIGHT, column % HEIGHT] = entries.data[inside]
    inverse = sparse.bsr_array((np.tril(np.linalg.inv(blocks)), np.arange(count), np.arange(count + 1)))
    outside = entries.data[~inside], (entries.row[~inside], entries.col[~inside])
    return sparse.csr_array(inverse), sparse.csr_array(outside, shape=lower.shape)
