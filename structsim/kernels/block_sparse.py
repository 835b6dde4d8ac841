"""Sparse products and triangular solves for LANES vectors at once, with the matrix in block-sparse rows."""

import math
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from structsim.arrays import Array, Sparse
from structsim.kernels import kernel
from structsim.kernels.simd import LANES, fma, load, splat, store

HEIGHT = 6  # rows that share a list of columns, as a node's DOFs do, so that each vector loaded is used six times


class BlockSparseRows(NamedTuple):
    """A matrix in blocks of HEIGHT rows by one column. Its product goes back into the array that it multiplies.

    That array is (row, lane), and `targets` and `columns` count its elements.
    """

    targets: Array  # where each block row's product goes
    starts: Array  # each block row's first block, and then the end of the last
    columns: Array  # by block
    values: Array  # (block, HEIGHT)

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


@kernel
def multiply(matrix: BlockSparseRows, x: Array) -> None:
    """Put the matrix's product with x into x, one block row after another."""
    targets, starts, columns, values = matrix
    for block_row in range(len(targets)):
        sum0 = sum1 = sum2 = sum3 = sum4 = sum5 = splat(0.0)
        for block in range(starts[block_row], starts[block_row + 1]):
            value = load(x, columns[block])
            sum0 = fma(splat(values[block, 0]), value, sum0)
            sum1 = fma(splat(values[block, 1]), value, sum1)
            sum2 = fma(splat(values[block, 2]), value, sum2)
            sum3 = fma(splat(values[block, 3]), value, sum3)
            sum4 = fma(splat(values[block, 4]), value, sum4)
            sum5 = fma(splat(values[block, 5]), value, sum5)
        for row, result in enumerate((sum0, sum1, sum2, sum3, sum4, sum5)):
            store(x, targets[block_row] + row * LANES, result)
