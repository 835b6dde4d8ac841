"""Sparse products and triangular solves for LANES vectors at once."""

from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from structsim.arrays import Array, Sparse
from structsim.kernels import kernel
from structsim.kernels.simd import LANES, fma, load, splat, store

HEIGHT = 6  # rows that share a list of columns, so that each vector loaded is used six times


class Panels(NamedTuple):
    """A sparse matrix in panels of HEIGHT rows, whose product goes back into the array that it multiplies."""

    targets: Array  # where each panel's product goes
    starts: Array
    columns: Array
    values: Array  # (entry, HEIGHT)

    @classmethod
    def of(cls, matrix: Sparse, target: int, *, upward: bool = False) -> Self:
        """For x[target + row] = matrix[row] @ x. A panel sees the results of those above it, or below if `upward`."""
        matrix = sparse.csr_array(matrix, copy=True)
        matrix.resize((-(-matrix.shape[0] // HEIGHT) * HEIGHT, matrix.shape[1]))
        matrix.eliminate_zeros()
        rows = np.arange(matrix.shape[0]).reshape(-1, HEIGHT)[:: -1 if upward else 1]
        blocks = matrix[rows.ravel()].tobsr((HEIGHT, 1))
        blocks.sort_indices()
        return cls(
            (target + rows[:, 0]) * LANES,
            blocks.indptr.astype(np.uint32),
            (blocks.indices * LANES).astype(np.uint32),
            np.ascontiguousarray(blocks.data[:, :, 0]),
        )


@kernel
def multiply(matrix: Panels, x: Array) -> None:
    targets, starts, columns, values = matrix
    for panel in range(len(targets)):
        a = b = c = d = e = f = splat(0.0)
        for k in range(starts[panel], starts[panel + 1]):
            value = load(x, columns[k])
            a, b = fma(splat(values[k, 0]), value, a), fma(splat(values[k, 1]), value, b)
            c, d = fma(splat(values[k, 2]), value, c), fma(splat(values[k, 3]), value, d)
            e, f = fma(splat(values[k, 4]), value, e), fma(splat(values[k, 5]), value, f)
        for row, result in enumerate((a, b, c, d, e, f)):
            store(x, targets[panel] + row * LANES, result)
