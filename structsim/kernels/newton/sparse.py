"""Sparse products. Indices are unsigned, which spares a test on each."""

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
