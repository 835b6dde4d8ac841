"""Small complex matrices whose rows fit a few vectors, for which a call of BLAS would cost more than its work.

A matrix is an array (row, real or imaginary plane, column), and a real one (row, column). Zeros fill each row to a
whole number of vectors. Every product has an adjoint on its left, since that reads both factors row by row.
"""

import math

import numpy as np

from structsim.arrays import Array
from structsim.kernels import kernel
from structsim.kernels.simd import LANES, Vector, aligned_empty, aligned_zeros, fma, load, splat, store


def padded_width(columns: int) -> int:
    return LANES * math.ceil(columns / LANES)


def padded(real: Array) -> Array:
    """Real matrices, with their rows filled."""
    *leading, columns = real.shape
    filled = aligned_zeros(*leading, padded_width(columns))
    filled[..., :columns] = real
    return filled


def to_planes(matrices: Array) -> Array:
    *leading, columns = matrices.shape
    planes = aligned_zeros(*leading, 2, padded_width(columns))
    planes[..., 0, :columns] = matrices.real
    planes[..., 1, :columns] = matrices.imag
    return planes


def from_planes(planes: Array, columns: int) -> Array:
    matrices = np.empty((*planes.shape[:-2], columns), complex)
    matrices.real = planes[..., 0, :columns]
    matrices.imag = planes[..., 1, :columns]
    return matrices


def empty_planes(count: int, rows: int, columns: int) -> Array:
    return aligned_empty(count, rows, 2, padded_width(columns))


@kernel
def load_row(matrix: Array, row: int, start: int) -> tuple[Vector, Vector]:
    """The real and the imaginary parts of one vector's worth of a row."""
    width = matrix.shape[2]
    place = 2 * row * width + start
    return load(matrix, place), load(matrix, place + width)


@kernel
def store_row(matrix: Array, row: int, start: int, real: Vector, imaginary: Vector) -> None:
    width = matrix.shape[2]
    place = 2 * row * width + start
    store(matrix, place, real)
    store(matrix, place + width, imaginary)


@kernel
def product_row(a: Array, b: Array, row: int, start: int, first: int, stop: int) -> tuple[Vector, Vector]:
    """Part of a row of a* b, from the rows `first` to `stop` of both."""
    real = splat(0.0)
    imaginary = splat(0.0)
    for inner in range(np.uint64(first), np.uint64(stop)):
        a_real = splat(a[inner, 0, np.uint64(row)])
        a_imaginary = splat(a[inner, 1, np.uint64(row)])
        b_real, b_imaginary = load_row(b, np.int64(inner), start)
        real = fma(a_imaginary, b_imaginary, fma(a_real, b_real, real))
        imaginary = fma(splat(-0.0) - a_imaginary, b_real, fma(a_real, b_imaginary, imaginary))
    return real, imaginary


@kernel
def multiply(a: Array, b: Array, out: Array) -> None:
    """out = a* b"""
    for row in range(len(out)):
        for start in range(0, out.shape[2], LANES):
            real, imaginary = product_row(a, b, row, start, 0, len(b))
            store_row(out, row, start, real, imaginary)


@kernel
def subtract_product(a: Array, b: Array, out: Array) -> None:
    """out -= a* b"""
    for row in range(len(out)):
        for start in range(0, out.shape[2], LANES):
            real, imaginary = product_row(a, b, row, start, 0, len(b))
            old_real, old_imaginary = load_row(out, row, start)
            store_row(out, row, start, old_real - real, old_imaginary - imaginary)


@kernel
def multiply_real(a: Array, b: Array, out: Array) -> None:
    """out = a* b, for a real b."""
    width = out.shape[2]
    for row in range(np.uint64(len(out))):
        for start in range(0, width, LANES):
            real = splat(0.0)
            imaginary = splat(0.0)
            for inner in range(np.uint64(len(b))):
                b_row = load(b, np.int64(inner) * width + start)
                real = fma(splat(a[inner, 0, row]), b_row, real)
                imaginary = fma(splat(-a[inner, 1, row]), b_row, imaginary)
            store_row(out, np.int64(row), start, real, imaginary)


@kernel
def factorise(matrix: Array, whitener: Array) -> float:
    """Cholesky's method, for matrix = U* U. Returns the determinant's logarithm, or NaN if it is not positive definite.

    U takes the place of the matrix's upper triangle, and `whitener` becomes the inverse of U*.
    """
    width = matrix.shape[2]
    log_determinant = 0.0
    for row in range(len(matrix)):
        pivot = matrix[row, 0, row]
        for above in range(row):
            pivot -= matrix[above, 0, row] ** 2 + matrix[above, 1, row] ** 2
        log_determinant += math.log(pivot)
        reciprocal = 1 / math.sqrt(pivot)
        scale = splat(reciprocal)
        negated = splat(-reciprocal)
        for start in range(0, width, LANES):
            real, imaginary = product_row(matrix, whitener, row, start, 0, row)
            store_row(whitener, row, start, negated * real, negated * imaginary)
        whitener[row, 0, row] = reciprocal
        for start in range(row - row % LANES, width, LANES):
            real, imaginary = product_row(matrix, matrix, row, start, 0, row)
            old_real, old_imaginary = load_row(matrix, row, start)
            store_row(matrix, row, start, scale * (old_real - real), scale * (old_imaginary - imaginary))
    return log_determinant


@kernel
def square_lower(lower: Array, out: Array) -> None:
    """out = L* L, for a lower triangle L."""
    for row in range(len(out)):
        for start in range(0, out.shape[2], LANES):
            real, imaginary = product_row(lower, lower, row, start, max(row, start), len(lower))
            store_row(out, row, start, real, imaginary)
