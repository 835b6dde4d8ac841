"""Newmark's method on coupled equations, M a + C v + K u = f."""

from typing import NamedTuple

from structsim.arrays import Array
from structsim.kernels import kernel


class Csr(NamedTuple):
    """A matrix in compressed sparse rows."""

    starts: Array
    columns: Array
    values: Array


class LuFactors(NamedTuple):
    """SuperLU's factors of a matrix whose rows and columns it has reordered."""

    lower: Csr  # without its diagonal of ones
    upper: Csr  # without its diagonal
    pivots: Array  # that diagonal
    row_order: Array
    column_order: Array


@kernel
def _row_product(matrix: Csr, row: int, vector: Array) -> float:
    starts, columns, values = matrix
    total = 0.0
    for k in range(starts[row], starts[row + 1]):
        total += values[k] * vector[columns[k]]
    return total


@kernel
def sparse_steps(
    residual: Csr, factors: LuFactors, beta: Array, gamma: Array, massive: Array,
    h: float, substeps: int, loads: Array, a: Array, states: Array, x: Array, work: Array,
) -> None:  # fmt: skip
    """Fill states[1:], rows of (u, v), from the state in x and its acceleration. loads is (time, input).

    `residual` maps x = (u, v, load) to f - C v - K u, and `factors` are those of M + gamma h C + beta h^2 K.
    beta, gamma and massive have a value for each DOF. massive is 1, or 0 where the old acceleration means nothing.
    """
    lower, upper, pivots, row_order, column_order = factors
    n = len(a)
    u = x[:n]
    v = x[n : 2 * n]
    load = x[2 * n :]
    for sample in range(1, len(states)):
        for substep in range(1, substeps + 1):
            for j in range(len(load)):
                load[j] = loads[sample - 1, j] + (loads[sample, j] - loads[sample - 1, j]) * substep / substeps
            # Predict from the old acceleration.
            for i in range(n):
                u[i] += h * v[i] + (0.5 - beta[i]) * h * h * a[i] * massive[i]
                v[i] += (1 - gamma[i]) * h * a[i] * massive[i]
            # Solve for the new one, by forward and back substitution.
            for i in range(n):
                work[row_order[i]] = _row_product(residual, i, x)
            for i in range(n):
                work[i] -= _row_product(lower, i, work)
            for i in range(n - 1, -1, -1):
                work[i] = (work[i] - _row_product(upper, i, work)) / pivots[i]
            # Correct.
            for i in range(n):
                a[i] = work[column_order[i]]
                u[i] += beta[i] * h * h * a[i]
                v[i] += gamma[i] * h * a[i]
        for i in range(2 * n):
            states[sample, i] = x[i]


@kernel
def folded_steps(transposed: Array, states: Array) -> None:
    """states[n] += transition states[n - 1]. On entry, states[1:] holds what the load adds in each step."""
    for sample in range(1, len(states)):
        state = states[sample]
        for j in range(len(state)):
            previous = states[sample - 1, j]
            column = transposed[j]
            for i in range(len(state)):
                state[i] += column[i] * previous
