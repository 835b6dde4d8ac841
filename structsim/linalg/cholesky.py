"""Sparse Cholesky factors, and where a matrix that has none is loose.

SciPy's only sparse solver is an LU that works a column at a time. This one is multifrontal: it works on dense blocks
through BLAS, which is several times faster, and solves for many vectors in little more than the time of one.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.linalg import blas, lapack

from structsim.arrays import Array, Sparse
from structsim.linalg.dissection import dissect

# A pivot this far under its diagonal entry is rounding error left where a stiffness should be.
_SMALLEST_PIVOT = 1e-11


class _Front(NamedTuple):
    pivots: slice
    later: Array  # the later rows that the pivots touch
    inverse: Array  # of L's diagonal block
    below: Array  # L's block under it


class Cholesky(NamedTuple):
    order: Array
    fronts: list[_Front]

    def solve(self, right: Array) -> Array:
        x = np.ascontiguousarray(right[self.order], float)
        for pivots, later, inverse, below in self.fronts:
            x[pivots] = inverse @ x[pivots]
            x[later] -= below @ x[pivots]
        for pivots, later, inverse, below in reversed(self.fronts):
            x[pivots] = inverse.T @ (x[pivots] - below.T @ x[later])
        solution = np.empty_like(x)
        solution[self.order] = x
        return solution


def definite_factor(matrix: Sparse, groups: Array | None = None) -> Cholesky | None:
    """The factors, or None if the matrix is singular or indefinite. `groups` names each row's node, for speed."""
    matrix = sparse.csr_array(matrix)
    parts = dissect(matrix, np.arange(matrix.shape[0]) if groups is None else groups)
    order = np.concatenate([part.rows for part in parts])
    matrix = matrix[order][:, order] if len(parts) > 1 else matrix
    diagonal, fronts, end = matrix.diagonal(), [], 0
    waiting: list[tuple[Array, Array]] = []
    for part in parts:
        start, end = end, end + len(part.rows)
        children = [waiting.pop() for _ in range(part.children)]
        later, own, coupling, rest = _assemble(matrix, start, end, children)
        if end > start:
            # The blocks hold upper triangles in C order, which Fortran sees as lower ones.
            lower, failed = lapack.dpotrf(own.T, lower=True, overwrite_a=True)
            if failed or (np.diagonal(lower) ** 2 <= _SMALLEST_PIVOT * diagonal[start:end]).any():
                return None
            below = coupling.T
            if len(later):
                below = blas.dtrsm(1.0, lower, below, side=1, lower=True, trans_a=True, overwrite_b=True)
                rest = blas.dsyrk(-1.0, below, 1.0, rest.T, lower=True, overwrite_c=True).T
            fronts.append(
                _Front(slice(start, end), later, lapack.dtrtri(lower, lower=True, overwrite_c=True)[0], below)
            )
        waiting.append((later, rest))
    return Cholesky(order, fronts)


def dense_factor(matrix: Array) -> Array | None:
    """L, in a lower triangle, of a small matrix. It is None for any that `definite_factor` might refuse."""
    lower, failed = lapack.dpotrf(matrix.T, lower=True, clean=False)
    return None if failed or (np.diagonal(lower) ** 2 <= 1e3 * _SMALLEST_PIVOT * np.diagonal(matrix)).any() else lower


def _assemble(matrix: Sparse, start: int, end: int, children: list[tuple[Array, Array]]) -> tuple[Array, ...]:
    """A front's later rows and its three blocks: the matrix's own entries, and what its children left over."""
    entries = slice(matrix.indptr[start], matrix.indptr[end])
    row = np.repeat(np.arange(end - start), np.diff(matrix.indptr[start : end + 1]))
    column, value = matrix.indices[entries], matrix.data[entries]
    touched = np.unique(np.concatenate([column, *(rows for rows, _ in children)]))
    later = touched[touched >= end]
    own, coupling, rest = (
        np.zeros(shape) for shape in ((end - start,) * 2, (end - start, len(later)), (len(later),) * 2)
    )
    inside, outside = (column >= start) & (column < end), column >= end
    own[row[inside], column[inside] - start] = value[inside]
    coupling[row[outside], np.searchsorted(later, column[outside])] = value[outside]
    for rows, update in children:
        from structsim.kernels.fronts import extend_add  # a small matrix is one front, and need not load numba

        extend_add(
            update, np.where(rows < end, rows - start, end - start + np.searchsorted(later, rows)), own, coupling, rest
        )
    return later, own, coupling, rest


def loosest_dof(stiffness: Sparse, groups: Array) -> int | None:
    """The DOF that moves most in a mechanism, by inverse iteration. It is None if K has negative stiffness instead."""
    diagonal = stiffness.diagonal()
    if (diagonal <= 0).any():
        return int(diagonal.argmin()) if diagonal.min() == 0 else None
    if (factor := definite_factor(stiffness + sparse.diags_array(1e-9 * diagonal), groups)) is None:
        return None
    motion = np.random.default_rng(0).standard_normal(len(diagonal)) / np.sqrt(diagonal)
    for _ in range(3):
        motion = factor.solve(diagonal * motion)
    return int(np.abs(motion * np.sqrt(diagonal)).argmax())
