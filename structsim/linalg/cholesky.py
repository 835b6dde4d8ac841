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
_ORDER_MARGIN = 1e3  # a pivot depends on the order of elimination, which the dense factor does not share
_SHIFT = 1e-9  # of the diagonal: enough for a mechanism's matrix to pass the test of its pivots
_INVERSE_ITERATIONS = 3  # each favours a mechanism by the ratio of any real stiffness to the shift


class _Front(NamedTuple):
    """The columns of L that one part of the dissection eliminates."""

    pivots: Array
    inverse: Array  # of L's diagonal block, transposed
    later: Array  # the later rows that the pivots touch
    coupling: Array  # L's block under the diagonal one, transposed


class _Update(NamedTuple):
    """What a front's elimination adds to later rows, as an upper triangle."""

    rows: Array
    values: Array


class _FrontalMatrix(NamedTuple):
    """[[own, coupling], [., rest]], on a front's pivots and then its later rows. Only its upper triangle is held."""

    later: Array
    own: Array
    coupling: Array
    rest: Array


class Cholesky(NamedTuple):
    """The factors L L^T of a matrix whose rows and columns are taken in `order`."""

    order: Array
    fronts: list[_Front]

    def solve(self, right: Array) -> Array:
        """The solution for a vector, or for each column of a matrix."""
        if len(self.fronts) == 1:  # a small matrix, which need not load numba
            inverse = self.fronts[0].inverse
            return (inverse @ (inverse.T @ right[self.order]))[np.argsort(self.order)]

        from structsim.kernels.fronts import backward, forward
        from structsim.kernels.simd import LANES, aligned_zeros

        columns = right.reshape(len(right), -1)
        solution = np.empty(columns.shape)
        x = aligned_zeros(len(right), LANES)
        for first in range(0, columns.shape[1], LANES):
            chosen = slice(first, first + LANES)
            used = x[:, : columns[:, chosen].shape[1]]
            used[:] = columns[self.order, chosen]
            for front in self.fronts:
                forward(*front, x)
            for front in reversed(self.fronts):
                backward(*front, x)
            solution[self.order, chosen] = used
        return solution.reshape(right.shape)


def definite_factor(matrix: Sparse, groups: Array | None = None) -> Cholesky | None:
    """The factors, or None if the matrix is singular or indefinite. `groups` names each row's node, for speed."""
    matrix = sparse.csr_array(matrix)
    parts = dissect(matrix, np.arange(matrix.shape[0]) if groups is None else groups)
    order = np.concatenate([part.rows for part in parts])
    if len(parts) > 1:
        matrix = matrix[order][:, order]
    diagonal = matrix.diagonal()
    fronts = []
    waiting: list[_Update] = []
    end = 0
    for part in parts:
        start = end
        end += len(part.rows)
        children = [waiting.pop() for _ in range(part.children)]
        later, own, coupling, rest = _assemble(matrix, start, end, children)
        if end > start:
            # The blocks hold upper triangles in C order, which Fortran sees as lower ones.
            lower, failed = lapack.dpotrf(own.T, lower=True, overwrite_a=True)
            if failed or _has_small_pivot(lower, diagonal[start:end], _SMALLEST_PIVOT):
                return None
            below = coupling.T
            if len(later):
                below = blas.dtrsm(1.0, lower, below, side=1, lower=True, trans_a=True, overwrite_b=True)
                rest = blas.dsyrk(-1.0, below, 1.0, rest.T, lower=True, overwrite_c=True).T
            inverse, _ = lapack.dtrtri(lower, lower=True, overwrite_c=True)
            fronts.append(_Front(np.arange(start, end), inverse.T, later, below.T))
        waiting.append(_Update(later, rest))
    return Cholesky(order, fronts)


def dense_factor(matrix: Array) -> Array | None:
    """L, in a lower triangle, of a small matrix. It is None for any that `definite_factor` might refuse."""
    lower, failed = lapack.dpotrf(matrix.T, lower=True, clean=False)
    if failed or _has_small_pivot(lower, np.diagonal(matrix), _ORDER_MARGIN * _SMALLEST_PIVOT):
        return None
    return lower


def _has_small_pivot(lower: Array, diagonal: Array, share: float) -> bool:
    return bool((np.diagonal(lower) ** 2 <= share * diagonal).any())


def _assemble(matrix: Sparse, start: int, end: int, children: list[_Update]) -> _FrontalMatrix:
    """The matrix's own entries in the rows from `start` to `end`, and what the front's children left over."""
    pivots = end - start
    entries = slice(matrix.indptr[start], matrix.indptr[end])
    row = np.repeat(np.arange(pivots), np.diff(matrix.indptr[start : end + 1]))
    column = matrix.indices[entries]
    value = matrix.data[entries]
    touched = np.zeros(matrix.shape[0], bool)
    for rows in (column, *(child.rows for child in children)):
        touched[rows] = True
    later = end + np.flatnonzero(touched[end:])

    own = np.zeros((pivots, pivots))
    inside = (column >= start) & (column < end)
    own[row[inside], column[inside] - start] = value[inside]
    coupling = np.zeros((pivots, len(later)))
    outside = column >= end
    coupling[row[outside], np.searchsorted(later, column[outside])] = value[outside]
    rest = np.zeros((len(later), len(later)))

    for child in children:
        from structsim.kernels.fronts import extend_add  # a small matrix is one front, and need not load numba

        places = np.where(child.rows < end, child.rows - start, pivots + np.searchsorted(later, child.rows))
        extend_add(child.values, places, own, coupling, rest)
    return _FrontalMatrix(later, own, coupling, rest)


def loosest_dof(stiffness: Sparse, groups: Array) -> int | None:
    """The DOF that moves most in a mechanism, by inverse iteration. It is None if K has negative stiffness instead."""
    diagonal = stiffness.diagonal()
    if (diagonal < 0).any():
        return None
    if (diagonal == 0).any():
        return int(diagonal.argmin())
    factor = definite_factor(stiffness + sparse.diags_array(_SHIFT * diagonal), groups)
    if factor is None:
        return None
    # Scaling by the diagonal lets translations and rotations be compared.
    motion = np.random.default_rng(0).standard_normal(len(diagonal)) / np.sqrt(diagonal)
    for _ in range(_INVERSE_ITERATIONS):
        motion = factor.solve(diagonal * motion)
    return int(np.abs(motion * np.sqrt(diagonal)).argmax())
