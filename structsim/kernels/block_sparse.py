"""Sparse products and triangular solves for LANES vectors at once, with the matrix in block-sparse rows."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from structsim.arrays import Array, Sparse
from structsim.kernels import kernel
from structsim.kernels.simd import LANES, STRIP, Vector, aligned_empty, fma, load_strip, splat_strip, store

HEIGHT = 6  # rows that share a list of columns, as a node's DOFs do, so that each vector loaded is used six times
_COPIED_AT_ONCE = 512  # blocks, which stay in the processor's cache while their lanes are filled


class BlockSparseRows(NamedTuple):
    """A matrix in blocks of HEIGHT rows by one column. Its product goes back into the array that it multiplies.

    That array is (row, lane), and `targets` and `columns` count its elements.
    """

    targets: Array  # where each block row's product goes
    starts: Array  # each block row's first block, and then the end of the last
    columns: Array  # by block
    values: Array  # (block, HEIGHT); or (block, HEIGHT x LANES), where each lane has its own matrix

    @classmethod
    def of(cls, matrix: Sparse, target: int, *, upward: bool = False) -> Self:
        """For x[target + row] = matrix[row] @ x.

        A block row sees the results of those above it, or below it if `upward`, which makes it a triangular solve.
        """
        height, width = matrix.shape
        padded_height = math.ceil(height / HEIGHT) * HEIGHT
        matrix = sparse.csr_array(matrix, copy=True)
        matrix.resize((padded_height, width))
        matrix.eliminate_zeros()
        rows = np.arange(padded_height).reshape(-1, HEIGHT)
        if upward:
            rows = rows[::-1]
        blocks = matrix[rows.ravel()].tobsr((HEIGHT, 1))
        blocks.sort_indices()
        return cls(
            targets=(target + rows[:, 0]) * LANES,
            starts=blocks.indptr.astype(np.uint32),
            columns=(blocks.indices * LANES).astype(np.uint32),
            values=np.ascontiguousarray(blocks.data[:, :, 0]),
        )

    @classmethod
    def side_by_side(cls, matrices: Sequence[Self]) -> Self:
        """A matrix for each of the LANES lanes, all of one shape. A block that only some have is zero in the rest."""
        keys = [matrix._keys() for matrix in matrices]
        union = keys[0]
        for own in keys:
            if not np.array_equal(own, union):
                union = np.union1d(union, own)
        values = aligned_empty(len(union), HEIGHT, LANES)
        places = [np.searchsorted(union, own) for own in keys]
        for first in range(0, len(union), _COPIED_AT_ONCE):
            part = values[first : first + _COPIED_AT_ONCE]
            part[:] = 0.0
            for lane, (matrix, own) in enumerate(zip(matrices, places, strict=True)):
                blocks = slice(*np.searchsorted(own, [first, first + _COPIED_AT_ONCE]))
                part[own[blocks] - first, :, lane] = matrix.values[blocks]
        targets = matrices[0].targets
        starts = np.searchsorted(union >> 32, np.arange(len(targets) + 1))
        return cls(targets, starts.astype(np.uint32), union.astype(np.uint32), values.reshape(-1, HEIGHT * LANES))

    def _keys(self) -> Array:
        """For each block, its block row in the upper 32 bits and its column in the lower. They rise."""
        block_rows = np.repeat(np.arange(len(self.targets), dtype=np.int64), np.diff(self.starts))
        return block_rows << 32 | self.columns


@kernel
def multiply(matrix: BlockSparseRows, x: Array) -> None:
    """Put the matrix's product with x into x, one block row after another."""
    for block_row in range(len(matrix.targets)):
        if matrix.values.shape[1] == HEIGHT:
            for first_lane in range(0, LANES, STRIP):
                _multiply_shared(matrix, block_row, first_lane, x)
        else:
            for first_lane in range(0, LANES, STRIP):
                _multiply_own(matrix, block_row, first_lane, x)


@kernel
def _multiply_shared(matrix: BlockSparseRows, block_row: int, first_lane: int, x: Array) -> None:
    """One block row in a strip of lanes, which have one matrix."""
    targets, starts, columns, values = matrix
    sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = splat_strip(0.0)
    for block in range(starts[block_row], starts[block_row + 1]):
        value = load_strip(x, columns[block] + first_lane)
        sum0 = fma(splat_strip(values[block, 0]), value, sum0)
        sum1 = fma(splat_strip(values[block, 1]), value, sum1)
        sum2 = fma(splat_strip(values[block, 2]), value, sum2)
        sum3 = fma(splat_strip(values[block, 3]), value, sum3)
        sum4 = fma(splat_strip(values[block, 4]), value, sum4)
        sum5 = fma(splat_strip(values[block, 5]), value, sum5)
    for row, result in enumerate((sum0, sum1, sum2, sum3, sum4, sum5)):
        store(x, targets[block_row] + row * LANES + first_lane, result)


@kernel
def _multiply_own(matrix: BlockSparseRows, block_row: int, first_lane: int, x: Array) -> None:
    """The same where each lane has its own. The arithmetic is that of `_multiply_shared`, to the last bit."""
    targets, starts, columns, values = matrix
    sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = splat_strip(0.0)
    for block in range(starts[block_row], starts[block_row + 1]):
        value = load_strip(x, columns[block] + first_lane)
        first = block * HEIGHT * LANES + first_lane
        sum0 = fma(load_strip(values, first), value, sum0)
        sum1 = fma(load_strip(values, first + LANES), value, sum1)
        sum2 = fma(load_strip(values, first + 2 * LANES), value, sum2)
        sum3 = fma(load_strip(values, first + 3 * LANES), value, sum3)
        sum4 = fma(load_strip(values, first + 4 * LANES), value, sum4)
        sum5 = fma(load_strip(values, first + 5 * LANES), value, sum5)
    for row, result in enumerate((sum0, sum1, sum2, sum3, sum4, sum5)):
        store(x, targets[block_row] + row * LANES + first_lane, result)


@kernel
def multiply_transposed(matrix: BlockSparseRows, lane: int, x: Array, reached: Array) -> None:
    """Undo `multiply`'s flow for one lane's matrix: empty each target row of x into the rows that it is made from.

    It works on the first strip of x. `reached` marks the rows that are not zero, and all others cost nothing.
    """
    targets, starts, columns, values = matrix
    lanes = values.shape[1] // HEIGHT
    own = values[:, min(lane, lanes - 1) :: lanes]
    for block_row in range(len(targets) - 1, -1, -1):
        first = targets[block_row]
        if not any_marked(reached, first // LANES, HEIGHT):
            continue
        reached[first // LANES : first // LANES + HEIGHT] = False
        rows = (
            _take(x, first),
            _take(x, first + LANES),
            _take(x, first + 2 * LANES),
            _take(x, first + 3 * LANES),
            _take(x, first + 4 * LANES),
            _take(x, first + 5 * LANES),
        )
        for block in range(starts[block_row], starts[block_row + 1]):
            value = load_strip(x, columns[block])
            for row in range(HEIGHT):
                value = fma(splat_strip(own[block, row]), rows[row], value)
            store(x, columns[block], value)
            reached[columns[block] // LANES] = True


@kernel
def any_marked(reached: Array, first: int, count: int) -> bool:
    """Whether any of some rows is marked."""
    found = False
    for row in range(first, first + count):
        found |= reached[row]
    return found


@kernel
def _take(x: Array, index: int) -> Vector:
    """A strip of x, which is left zero."""
    value = load_strip(x, index)
    store(x, index, splat_strip(0.0))
    return value
