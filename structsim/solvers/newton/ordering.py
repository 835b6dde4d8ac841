"""The order in which the DOFs are eliminated, and where the factor then has entries."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from structsim.arrays import Array, Sparse
from structsim.kernels.newton.sparse import Triangle


def elimination_order(coupled: Sparse) -> Array:
    """By minimum degree, which takes the hinges' own DOFs first. `coupled` has an entry wherever two DOFs meet."""
    graph = sparse.csc_array(coupled, copy=True)
    graph.data[:] = -1.0
    dominant = graph + sparse.diags_array(np.diff(graph.indptr) + 2.0)
    factors = splu(sparse.csc_array(dominant), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    return np.argsort(factors.perm_c)


def triangle_of(coupled: Sparse) -> Triangle:
    """For DOFs that are in their order. A column passes its rows on to the first of them, its parent."""
    lower = sparse.csc_array(sparse.tril(coupled, -1))
    size = lower.shape[0]
    below = [set(lower.indices[lower.indptr[j] : lower.indptr[j + 1]].tolist()) for j in range(size)]
    rows: list[int] = []
    starts = [0]
    for column, own in enumerate(below):
        ordered = sorted(own)
        if ordered:
            below[ordered[0]].update(ordered[1:])
        rows += [column, *ordered]
        starts.append(len(rows))

    row_of = np.array(rows)
    column_of = np.repeat(np.arange(size), np.diff(starts))
    off_diagonal = np.flatnonzero(row_of != column_of)
    by_row = off_diagonal[np.argsort(row_of[off_diagonal], kind="stable")]
    row_starts = np.searchsorted(row_of[by_row], np.arange(size + 1))
    return Triangle(*(np.array(part, np.uint32) for part in (starts, rows, row_starts, by_row, column_of[by_row])))


def places_in(triangle: Triangle, rows: Array, columns: Array) -> Array:
    """Where these entries of the lower triangle are stored."""
    size = len(triangle.starts) - 1
    stored_columns = np.repeat(np.arange(size), np.diff(triangle.starts))
    return np.searchsorted(stored_columns * size + triangle.rows, columns.astype(np.int64) * size + rows)
