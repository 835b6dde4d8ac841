"""Checks on matrices that users bring."""

from typing import Any

import numpy as np
from scipy import sparse

from structsim.arrays import Array, Sparse, finite_array
from structsim.errors import InputError

_ROUNDING = 1e-6  # what printing a symmetric matrix to seven digits can leave


def symmetric_matrix(name: str, matrix: Any, size: int | None = None) -> Array | Sparse:
    """The matrix as float64, dense or sparse as it came. A lone number is a 1 x 1 matrix."""
    if sparse.issparse(matrix):
        finite_array(name, matrix.tocoo().data)
        matrix = sparse.csr_array(matrix, dtype=np.float64)
    else:
        matrix = finite_array(name, matrix)
        if matrix.size == 1:
            matrix = matrix.reshape(1, 1)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or not matrix.shape[0]:
        raise InputError(f"{name} is not square: its shape is {matrix.shape}")
    if size is not None and matrix.shape[0] != size:
        raise InputError(f"{name} and M disagree in size: {name} is {matrix.shape}, and M is {(size, size)}")
    skew = abs(matrix - matrix.T)
    if skew.max() > _ROUNDING * abs(matrix).max():
        i, j = divmod(int(skew.argmax()), matrix.shape[0])
        raise InputError(
            f"{name} is not symmetric: {name}[{i}, {j}] is {matrix[i, j]:.7g}, but "
            f"{name}[{j}, {i}] is {matrix[j, i]:.7g}"
        )
    return (matrix + matrix.T) / 2


def system_matrices(mass: Any, damping: Any, stiffness: Any) -> tuple[Any, Any, Any]:
    """M, C and K, checked. C may be None, for no damping."""
    mass = symmetric_matrix("M", mass)
    size = mass.shape[0]
    diagonal = mass.diagonal()
    if (diagonal < 0).any():
        raise InputError(f"M has a negative mass in row {diagonal.argmin()}")
    if not diagonal.any():
        raise InputError("M has no mass")
    damping = mass * 0.0 if damping is None else symmetric_matrix("C", damping, size)
    return mass, damping, symmetric_matrix("K", stiffness, size)


def dense(matrix: Any) -> Array:
    """A sparse matrix as an array. Anything else is returned as it is."""
    return matrix.toarray() if sparse.issparse(matrix) else matrix
