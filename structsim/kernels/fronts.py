"""The steps of a multifrontal factorisation, and of solving with it, that BLAS does not cover or is slow at."""

from structsim.arrays import Array
from structsim.kernels import kernel
from structsim.kernels.simd import LANES, Vector, fma, load, splat, store

_ROWS = 3  # of a front, taken at once: each vector loaded is used three times, and all still fit AVX2's registers


@kernel
def extend_add(update: Array, places: Array, own: Array, coupling: Array, rest: Array) -> None:
    """Add an upper triangle, whose rows lie at rising `places`, to the front [[own, coupling], [., rest]]."""
    pivots = len(own)
    inside = 0  # how many of the update's rows fall on the front's pivots
    while inside < len(places) and places[inside] < pivots:
        inside += 1
    for i in range(len(places)):
        row = update[i]
        for j in range(i, inside):
            own[places[i], places[j]] += row[j]
        target = coupling[places[i]] if i < inside else rest[places[i] - pivots]
        for j in range(max(i, inside), len(places)):
            target[places[j] - pivots] += row[j]


@kernel
def forward(own: Array, inverse: Array, later: Array, coupling: Array, x: Array) -> None:
    """One front's part of L^-1 x, for x (row, LANES): x[own] = inverse^T x[own], and x[later] -= coupling^T x[own].

    `inverse` is an upper triangle.
    """
    for row in range((len(own) - 1) // _ROWS * _ROWS, -1, -_ROWS):
        values = _rows_of(x, own, row, 1.0)
        for place in own[row : row + _ROWS]:
            store(x, place * LANES, splat(0.0))
        _spread(inverse, row, row, own, values, x)
    for row in range(0, len(own), _ROWS):
        _spread(coupling, row, 0, later, _rows_of(x, own, row, -1.0), x)


@kernel
def backward(own: Array, inverse: Array, later: Array, coupling: Array, x: Array) -> None:
    """Its part of L^-T x: x[own] = inverse (x[own] - coupling x[later])."""
    for row in range(0, len(own), _ROWS):
        sums = _collect(coupling, row, 0, later, x)
        for k, place in enumerate(own[row : row + _ROWS]):
            store(x, place * LANES, load(x, place * LANES) - sums[k])
    for row in range(0, len(own), _ROWS):
        sums = _collect(inverse, row, row, own, x)
        for k, place in enumerate(own[row : row + _ROWS]):
            store(x, place * LANES, sums[k])


@kernel
def _rows_of(x: Array, own: Array, row: int, sign: float) -> tuple[Vector, Vector, Vector]:
    """sign x[own[row : row + _ROWS]], with zeros for any past the end."""
    last = len(own) - 1
    return (
        splat(sign) * load(x, own[row] * LANES),
        splat(sign * (row + 1 <= last)) * load(x, own[min(row + 1, last)] * LANES),
        splat(sign * (row + 2 <= last)) * load(x, own[min(row + 2, last)] * LANES),
    )


@kernel
def _three_rows(matrix: Array, row: int, start: int) -> tuple[Array, Array, Array]:
    """From a column on. The last stands in for any past the end."""
    last = len(matrix) - 1
    return matrix[row][start:], matrix[min(row + 1, last)][start:], matrix[min(row + 2, last)][start:]


@kernel
def _spread(matrix: Array, row: int, start: int, places: Array, values: tuple[Vector, ...], x: Array) -> None:
    """x[places[start:]] += matrix[row : row + _ROWS, start:]^T values"""
    first, second, third = _three_rows(matrix, row, start)
    for k, place in enumerate(places[start:]):
        value = fma(splat(first[k]), values[0], load(x, place * LANES))
        value = fma(splat(second[k]), values[1], value)
        store(x, place * LANES, fma(splat(third[k]), values[2], value))


@kernel
def _collect(matrix: Array, row: int, start: int, places: Array, x: Array) -> tuple[Vector, Vector, Vector]:
    """matrix[row : row + _ROWS, start:] x[places[start:]]"""
    first, second, third = _three_rows(matrix, row, start)
    a = b = c = splat(0.0)
    for k, place in enumerate(places[start:]):
        value = load(x, place * LANES)
        a = fma(splat(first[k]), value, a)
        b = fma(splat(second[k]), value, b)
        c = fma(splat(third[k]), value, c)
    return a, b, c
