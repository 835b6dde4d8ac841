"""Sparse products, and the factors L D L^T of a symmetric matrix. Indices are unsigned, which spares a test on each."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from structsim.arrays import Array
from structsim.kernels import kernel


class Entries(NamedTuple):
    """A matrix as a list of its entries. Its rows are too short to repay a loop of their own."""

    rows: Array
    columns: Array
    values: Array

    @classmethod
    def of(cls, matrix: Any) -> "Entries":
        """Neighbours in the list lie in different rows, so that no sum waits for the one before it."""
        tidy = sparse.csr_array(matrix, copy=True)
        tidy.eliminate_zeros()
        rows = np.repeat(np.arange(tidy.shape[0]), np.diff(tidy.indptr))
        order = np.argsort(np.arange(tidy.nnz) - tidy.indptr[rows], kind="stable")
        return cls(rows[order].astype(np.uint32), tidy.indices[order].astype(np.uint32), tidy.data[order].astype(float))


class Triangle(NamedTuple):
    """Where L has entries. They are stored by column, and each column starts with its diagonal."""

    starts: Array  # of each column, and the end of the last
    rows: Array
    row_starts: Array  # of each row, in the two arrays below, which list the entries left of the diagonal
    row_entries: Array
    row_columns: Array


@kernel
def add_product(matrix: Entries, x: Array, out: Array) -> None:
    """out += matrix x"""
    for entry in range(len(matrix.values)):
        out[matrix.rows[entry]] += matrix.values[entry] * x[matrix.columns[entry]]


@kernel
def fill(out: Array, value: float) -> None:
    for index in range(len(out)):
        out[index] = value


@kernel
def copy(source: Array, out: Array) -> None:
    for index in range(len(out)):
        out[index] = source[index]


@kernel
def factorise(shape: Triangle, values: Array, column: Array) -> None:
    """Replace a matrix's lower triangle by L, with 1 / D on its diagonal. It does not pivot. `column` is scratch."""
    for j in range(len(shape.starts) - 1):
        diagonal = shape.starts[j]
        end = shape.starts[j + 1]
        for entry in range(diagonal, end):
            column[shape.rows[entry]] = values[entry]
        for place in range(shape.row_starts[j], shape.row_starts[j + 1]):
            first = shape.row_entries[place]
            earlier = shape.row_columns[place]
            multiple = values[first] / values[shape.starts[earlier]]
            for entry in range(first, shape.starts[earlier + 1]):
                column[shape.rows[entry]] -= multiple * values[entry]
        reciprocal = 1 / column[j]
        for entry in range(diagonal, end):
            values[entry] = column[shape.rows[entry]] * reciprocal
        values[diagonal] = reciprocal


@kernel
def substitute(shape: Triangle, values: Array, x: Array) -> None:
    """Replace x by the solution of L D L^T y = x."""
    size = len(shape.starts) - 1
    for j in range(size):
        diagonal = shape.starts[j]
        known = x[j]
        for entry in range(diagonal + 1, shape.starts[j + 1]):
            x[shape.rows[entry]] -= values[entry] * known
        x[j] = known * values[diagonal]
    # By rows, so that no product waits for the sum before it.
    for i in range(size - 1, -1, -1):
        known = x[i]
        for place in range(shape.row_starts[i], shape.row_starts[i + 1]):
            x[shape.row_columns[place]] -= values[shape.row_entries[place]] * known
