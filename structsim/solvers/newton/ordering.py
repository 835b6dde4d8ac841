"""The order in which the DOFs are eliminated, and where the factor then has entries.

DOFs with few neighbours, such as the hinges' own, go first, by minimum degree. The others form a band. Several
divisions between the two are tried, and the quickest is kept.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee
from scipy.sparse.linalg import splu

from structsim.arrays import Array, Sparse
from structsim.kernels.newton.factor import Triangle
from structsim.kernels.simd import LANES

_FEW_NEIGHBOURS = (0, 8, 14)  # none go first; the hinges of a 2D frame; those of a 3D frame
# Processor cycles for a column's part in one factor and two solutions, as polynomials in its height, measured on AVX2.
_SPARSE_CYCLES = (1.6, 10, 0)
_BANDED_CYCLES = (0.16, 6, 200)


class _Division(NamedTuple):
    order: Array  # of the DOFs
    below: list[list[int]]  # for each sparse column, the rows under its diagonal
    last_rows: Array  # of the band's columns

    @property
    def band_heights(self) -> Array:
        return self.last_rows + 1 - np.arange(len(self.below), len(self.order))

    @property
    def cycles(self) -> float:
        heights = [1 + len(rows) for rows in self.below]
        return float(np.polyval(_SPARSE_CYCLES, heights).sum() + np.polyval(_BANDED_CYCLES, self.band_heights).sum())


def elimination(coupled: Sparse) -> tuple[Array, Triangle]:
    """The DOFs in order, and their factor's shape. `coupled` has an entry wherever two DOFs meet."""
    graph = sparse.csr_array(coupled, copy=True)
    graph.data[:] = 1.0
    order = _minimum_degree_order(graph)
    all_sparse = _Division(order, _fill(graph, order, len(order)), np.zeros(0, int))
    neighbours = np.array([len(rows) for rows in all_sparse.below])
    divisions = [all_sparse, *(_with_band(graph, order[neighbours < few]) for few in _FEW_NEIGHBOURS)]
    best = min(divisions, key=lambda division: division.cycles)
    return best.order, _triangle(best)


def _minimum_degree_order(graph: Sparse) -> Array:
    dominant = sparse.diags_array(np.diff(graph.indptr) + 2.0) - graph
    factors = splu(sparse.csc_array(dominant), "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
    return np.argsort(factors.perm_c)


def _fill(graph: Sparse, order: Array, columns: int) -> list[list[int]]:
    """The rows under the diagonal in the factor's first columns. A column passes its rows on to the first of them."""
    lower = sparse.csc_array(sparse.tril(graph[order][:, order], -1))
    below = [set(lower.indices[lower.indptr[j] : lower.indptr[j + 1]].tolist()) for j in range(columns)]
    ordered = []
    for own in below:
        rows = sorted(own)
        if rows and rows[0] < columns:
            below[rows[0]].update(rows[1:])
        ordered.append(rows)
    return ordered


def _with_band(graph: Sparse, first: Array) -> _Division:
    """These DOFs are eliminated first, which couples their neighbours, and the rest are ordered for a narrow band."""
    count = len(first)
    order = np.append(first, np.setdiff1d(np.arange(graph.shape[0]), first))
    below = _fill(graph, order, count)
    if count == len(order):
        return _Division(order, below, np.zeros(0, int))
    rows = np.array([row for own in below for row in own], int)
    columns = np.repeat(np.arange(count), [len(own) for own in below])
    reached = sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape=(len(order), count))[count:]
    rest = order[count:]
    remaining = sparse.csr_array(graph[rest][:, rest] + reached @ reached.T + sparse.eye_array(len(rest)))
    narrow = reverse_cuthill_mckee(remaining, symmetric_mode=True)
    band = remaining[narrow][:, narrow]
    last_rows = np.maximum.accumulate(np.maximum.reduceat(band.indices, band.indptr[:-1]))
    order = np.append(first, rest[narrow])
    return _Division(order, _fill(graph, order, count), count + last_rows)


def _triangle(division: _Division) -> Triangle:
    size = len(division.order)
    first_banded = len(division.below)
    columns = [np.array([j, *rows]) for j, rows in enumerate(division.below)]
    columns += [np.arange(j, last + 1 + LANES) for j, last in enumerate(division.last_rows, first_banded)]
    heights = list(map(len, columns))
    row_of = np.concatenate(columns)
    column_of = np.repeat(np.arange(size), heights)

    listed = np.flatnonzero((row_of != column_of) & (column_of < first_banded))
    by_row = listed[np.argsort(row_of[listed], kind="stable")]
    first_in_row = np.searchsorted(row_of[by_row], np.arange(size + 1))
    first_reaching = first_banded + np.searchsorted(division.last_rows, np.arange(size))
    parts = np.cumsum([0, *heights]), row_of, first_in_row, by_row, column_of[by_row]
    starts, rows, row_starts, row_entries, row_columns = (part.astype(np.uint32) for part in parts)
    return Triangle(starts, rows, row_starts, row_entries, row_columns, first_banded, first_reaching.astype(np.uint32))


def places_in(triangle: Triangle, rows: Array, columns: Array) -> Array:
    """Where these entries of the lower triangle are stored."""
    size = len(triangle.starts) - 1
    stored_columns = np.repeat(np.arange(size), np.diff(triangle.starts))
    span = size + LANES  # over every stored row
    return np.searchsorted(stored_columns * span + triangle.rows, columns.astype(np.int64) * span + rows)
