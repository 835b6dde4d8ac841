"""Sparse products and triangular solves for LANES vectors at once, which are the columns of an array (row, lane)."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike

from structsim.arrays import Array, Sparse
from structsim.kernels import kernel
from structsim.kernels.simd import (
    LANES,
    Vector,
    aligned_empty,
    fma,
    load,
    load_single,
    prefetch_to_read,
    splat,
    splat_single,
    store,
)

HEIGHT = 6  # rows that share a list of columns, as a node's DOFs do, so that each vector loaded is used six times
OWN = -1  # in place of a lane's number: each lane takes its own matrix
_AHEAD = 12  # blocks of the lanes' own matrices, 4.6 kB, that are fetched ahead: about the memory's latency
_COPIED_AT_ONCE = 512  # blocks, which stay in the processor's cache while their lanes are filled


class BlockSparseRows(NamedTuple):
    """A matrix in blocks of some rows by one column. The lanes share it, or have one each."""

    starts: Array  # each block row's first block, and then the end of the last
    columns: Array  # by block, times LANES
    values: Array  # (block, row, lane), with one lane where they share it

    @classmethod
    def of(cls, matrix: Sparse, height: int = 1, dtype: DTypeLike = np.float64) -> Self:
        """The matrix's height must be a multiple of that of the blocks."""
        blocks = matrix.tobsr((height, 1))
        return cls(
            starts=blocks.indptr.astype(np.uint32),
            columns=(blocks.indices * LANES).astype(np.uint32),
            values=blocks.data.astype(dtype),
        )._sorted()

    @classmethod
    def side_by_side(cls, matrices: Sequence[Self]) -> Self:
        """A matrix for each of the LANES lanes, all of one shape. A block that only some have is zero in the rest."""
        first = matrices[0]
        if all(matrix is first or all(map(np.array_equal, matrix, first)) for matrix in matrices):
            return first
        keys = [matrix._keys() for matrix in matrices]
        merged = np.sort(np.concatenate(keys), kind="stable")  # it merges rising runs, where np.unique would hash
        union = merged[np.diff(merged, prepend=-1) > 0]
        values = aligned_empty(len(union), first.values.shape[1], LANES, dtype=first.values.dtype)
        places = [np.searchsorted(union, own) for own in keys]
        for start in range(0, len(union), _COPIED_AT_ONCE):
            part = values[start : start + _COPIED_AT_ONCE]
            part[:] = 0.0
            for lane, (matrix, own) in enumerate(zip(matrices, places, strict=True)):
                blocks = slice(*np.searchsorted(own, [start, start + _COPIED_AT_ONCE]))
                part[own[blocks] - start, :, lane] = matrix.values[blocks, :, 0]
        starts = np.searchsorted(union >> 32, np.arange(len(first.starts)))
        return cls(starts.astype(np.uint32), union.astype(np.uint32), values)

    def _sorted(self) -> Self:
        order = np.argsort(self._keys(), kind="stable")
        return self._replace(columns=self.columns[order], values=self.values[order])

    def _keys(self) -> Array:
        """For each block, its block row in the upper 32 bits and its column in the lower."""
        block_rows = np.repeat(np.arange(len(self.starts) - 1, dtype=np.int64), np.diff(self.starts))
        return block_rows << 32 | self.columns


@kernel
def row_product(matrix: BlockSparseRows, row: int, x: Array) -> Vector:
    """matrix[row] @ x, for a matrix in blocks of one row."""
    starts, columns, values = matrix
    product = splat(0.0)
    for entry in range(starts[row], starts[row + 1]):
        value = splat(values[entry, 0, 0]) if values.shape[2] == 1 else load(values, entry * LANES)
        product = fma(value, load(x, columns[entry]), product)
    return product


# The rest is for blocks of HEIGHT rows, in single precision. The product with each block row replaces those rows of x
# before the next is taken, which makes it a substitution.


@kernel
def _entry(values: Array, block: int, row: int, lane: int) -> Vector:
    """One lane's, in every lane. The arithmetic is the same for OWN, and so are the bits."""
    if lane == OWN:
        return load_single(values, (block * HEIGHT + row) * LANES)
    return splat_single(values[block][row, lane])


@kernel
def _fetch(values: Array, block: int, lane: int) -> None:
    """A shared matrix is in the cache already. A block beyond either end does no harm."""
    if lane == OWN:
        for row in range(HEIGHT):
            prefetch_to_read(values, (block * HEIGHT + row) * LANES)


@kernel
def substitute(matrix: BlockSparseRows, x: Array) -> None:
    """x[rows] = matrix[rows] @ x for each block row, from the last."""
    for block_row in range(len(matrix.starts) - 2, -1, -1):
        if matrix.values.shape[2] == 1:
            _gather(matrix, block_row, 0, x)
        else:
            _gather(matrix, block_row, OWN, x)


@kernel
def substitute_transposed(matrix: BlockSparseRows, first: int, x: Array) -> None:
    """The transpose of what `substitute` does, for the block rows from the `first` on."""
    for block_row in range(first, len(matrix.starts) - 1):
        if matrix.values.shape[2] == 1:
            scatter(matrix, block_row, 0, x)
        else:
            scatter(matrix, block_row, OWN, x)


@kernel
def _gather(matrix: BlockSparseRows, block_row: int, lane: int, x: Array) -> None:
    """x[rows] = matrix[rows] @ x"""
    starts, columns, values = matrix
    sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = splat_single(0.0)
    # Downward like the block rows, so that memory is read as one stream. An unsigned index needs no test for wrapping.
    for signed in range(np.int64(starts[block_row + 1]) - 1, np.int64(starts[block_row]) - 1, -1):
        block = np.uint32(signed)
        _fetch(values, signed - _AHEAD, lane)
        value = load_single(x, columns[block])
        sum0 = fma(_entry(values, block, 0, lane), value, sum0)
        sum1 = fma(_entry(values, block, 1, lane), value, sum1)
        sum2 = fma(_entry(values, block, 2, lane), value, sum2)
        sum3 = fma(_entry(values, block, 3, lane), value, sum3)
        sum4 = fma(_entry(values, block, 4, lane), value, sum4)
        sum5 = fma(_entry(values, block, 5, lane), value, sum5)
    for row, result in enumerate((sum0, sum1, sum2, sum3, sum4, sum5)):
        store(x, (block_row * HEIGHT + row) * LANES, result)


@kernel
def scatter(matrix: BlockSparseRows, block_row: int, lane: int, x: Array) -> None:
    """Empty a block row's own rows of x into those that its columns name."""
    starts, columns, values = matrix
    first = block_row * HEIGHT * LANES
    rows = (
        _take(x, first),
        _take(x, first + LANES),
        _take(x, first + 2 * LANES),
        _take(x, first + 3 * LANES),
        _take(x, first + 4 * LANES),
        _take(x, first + 5 * LANES),
    )
    for block in range(starts[block_row], starts[block_row + 1]):
        _fetch(values, block + _AHEAD, lane)
        value = load_single(x, columns[block])
        for row in range(HEIGHT):
            value = fma(_entry(values, block, row, lane), rows[row], value)
        store(x, columns[block], value)


@kernel
def _take(x: Array, index: int) -> Vector:
    """A row of x, which is left zero."""
    value = load_single(x, index)
    store(x, index, splat_single(0.0))
    return value
