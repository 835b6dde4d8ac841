"""The Newton solver's factors, against LAPACK."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from structsim.kernels.newton.factor import factorise, substitute
from structsim.kernels.simd import LANES
from structsim.solvers.newton.ordering import elimination, places_in


def matrix_of(rng, size, width, leaves):
    """A band, with DOFs that hang on two of its own, in a random order. Some pivots are negative, as in softening."""
    rows, columns = np.indices((size + leaves,) * 2)
    is_coupled = (rows < size) & (columns < rows) & (rows - columns <= width)
    for leaf in range(size, size + leaves):
        is_coupled[leaf, rng.integers(size, size=2)] = True
    matrix = np.where(is_coupled, rng.normal(size=is_coupled.shape), 0)
    matrix += matrix.T
    matrix += np.diag((1 + np.abs(matrix).sum(axis=1)) * rng.choice([-1, 1, 1], len(matrix)))
    shuffled = rng.permutation(len(matrix))
    return matrix[np.ix_(shuffled, shuffled)]


def solved(matrix, forces):
    order, triangle = elimination(sparse.csr_array(matrix))
    lower = sparse.coo_array(np.tril(matrix[np.ix_(order, order)]))
    values = np.zeros(len(triangle.rows))
    values[places_in(triangle, lower.row, lower.col)] = lower.data
    x = np.pad(forces[order], (0, LANES))
    factorise(triangle, values, np.zeros_like(x))
    substitute(triangle, values, x)
    assert not x[len(order) :].any()
    return x[np.argsort(order)], triangle


@given(st.integers(1, 90), st.integers(0, 50), st.integers(0, 20), st.integers(0, 2**32))
def test_any_shape_is_solved(size, width, leaves, seed):
    rng = np.random.default_rng(seed)
    matrix = matrix_of(rng, size, width, leaves)
    forces = rng.normal(size=len(matrix))
    assert solved(matrix, forces)[0] == pytest.approx(np.linalg.solve(matrix, forces), abs=1e-12)


def test_leaves_go_first_and_the_rest_form_a_band():
    rng = np.random.default_rng(0)
    matrix = matrix_of(rng, 80, 35, 300)
    forces = rng.normal(size=380)
    x, triangle = solved(matrix, forces)
    assert 250 < triangle.first_banded < 330
    assert x == pytest.approx(np.linalg.solve(matrix, forces), abs=1e-12)
