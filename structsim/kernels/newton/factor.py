"""The factors L D L^T of a symmetric matrix, whose first columns are sparse and whose others form a band.

The band has more entries than a sparse factor would, but a vector works on sixteen of them at once.
"""

from typing import NamedTuple

import numpy as np

from structsim.arrays import Array
from structsim.kernels import kernel
from structsim.kernels.simd import LANES, fma, lane, load, splat, store, total


class Triangle(NamedTuple):
    """Where L has entries. They are stored by column, and each column starts with its diagonal.

    A column of the band has every row down to its last, and then LANES zeros, so that a vector may run past its end.
    The vector that is solved for needs as many after its own end.
    """

    starts: Array  # of each column, and the end of the last
    rows: Array
    row_starts: Array  # of each row, in the two arrays below, which list the sparse columns' entries in that row
    row_entries: Array
    row_columns: Array
    first_banded: int  # column
    first_reaching: Array  # for each row of the band, the first of its columns that reaches so far down


@kernel
def factorise(shape: Triangle, values: Array, scratch: Array) -> None:
    """Replace a matrix's lower triangle by L, with 1 / D on its diagonal. It does not pivot."""
    for j in range(np.uint64(shape.first_banded)):
        _factorise_sparse(shape, values, j, scratch)
    for j in range(shape.first_banded, len(shape.starts) - 1):
        _factorise_banded(shape, values, j, scratch)


@kernel
def _factorise_sparse(shape: Triangle, values: Array, j: int, column: Array) -> None:
    diagonal = shape.starts[j]
    end = shape.starts[j + np.uint64(1)]
    for entry in range(diagonal, end):
        column[shape.rows[entry]] = values[entry]
    _subtract_sparse_columns(shape, values, j, column)
    reciprocal = 1 / column[j]
    for entry in range(diagonal, end):
        values[entry] = column[shape.rows[entry]] * reciprocal
    values[diagonal] = reciprocal


@kernel
def _subtract_sparse_columns(shape: Triangle, values: Array, j: int, column: Array) -> None:
    """Their part in column j, which `column` holds by row."""
    for place in range(shape.row_starts[j], shape.row_starts[j + np.uint64(1)]):
        first = shape.row_entries[place]
        earlier = shape.row_columns[place]
        multiple = values[first] / values[shape.starts[earlier]]
        for entry in range(first, shape.starts[earlier + np.uint32(1)]):
            column[shape.rows[entry]] -= multiple * values[entry]


@kernel
def _factorise_banded(shape: Triangle, values: Array, j: int, pivots: Array) -> None:
    diagonal = np.int64(shape.starts[j])
    _subtract_sparse_columns(shape, values, np.uint64(j), values[diagonal - j :])
    reciprocal = 0.0
    for below in range(0, _height(shape, j), LANES):
        part = load(values, diagonal + below)
        for earlier in range(np.uint64(shape.first_reaching[j + below]), np.uint64(j)):
            beside = shape.starts[earlier] + (np.uint64(j) - earlier)
            part = fma(splat(-values[beside] * pivots[earlier]), load(values, np.int64(beside) + below), part)
        if below == 0:
            pivots[j] = lane(part, 0)
            reciprocal = 1 / lane(part, 0)
        store(values, diagonal + below, part * splat(reciprocal))
    values[diagonal] = reciprocal


@kernel
def _height(shape: Triangle, j: int) -> int:
    """Of a column of the band, without its zeros."""
    return int(np.int64(shape.starts[j + 1]) - np.int64(shape.starts[j]) - LANES)


@kernel
def substitute(shape: Triangle, values: Array, x: Array) -> None:
    """Replace x by the solution of L D L^T y = x."""
    size = len(shape.starts) - 1
    for j in range(np.uint64(shape.first_banded)):
        diagonal = shape.starts[j]
        known = x[j]
        for entry in range(diagonal + np.uint32(1), shape.starts[j + np.uint64(1)]):
            x[shape.rows[entry]] -= values[entry] * known
        x[j] = known * values[diagonal]

    for j in range(shape.first_banded, size):
        diagonal = np.int64(shape.starts[j])
        opposite = splat(-x[j])
        for below in range(1, _height(shape, j), LANES):
            store(x, j + below, fma(opposite, load(values, diagonal + below), load(x, j + below)))
    for j in range(size - 1, shape.first_banded - 1, -1):
        diagonal = np.int64(shape.starts[j])
        sums = splat(0.0)
        for below in range(1, _height(shape, j), LANES):
            sums = fma(load(values, diagonal + below), load(x, j + below), sums)
        x[j] = x[j] * values[diagonal] - total(sums)

    # By rows, so that no product waits for the sum before it.
    for i in range(size - 1, -1, -1):
        known = x[i]
        for place in range(shape.row_starts[i], shape.row_starts[i + 1]):
            x[shape.row_columns[place]] -= values[shape.row_entries[place]] * known
