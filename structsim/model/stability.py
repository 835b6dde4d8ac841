"""Factor a symmetric matrix that should be positive definite, and find where it is not."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import SuperLU, splu

from structsim.arrays import Sparse

# A pivot this far under its diagonal entry is rounding error left where a stiffness should be.
_SMALLEST_PIVOT = 1e-11


def _factor(matrix: Sparse) -> SuperLU:
    return splu(sparse.csc_array(matrix), "MMD_AT_PLUS_A", diag_pivot_thresh=0.0, options={"SymmetricMode": True})


def definite_factor(matrix: Sparse) -> SuperLU | None:
    """The factors, or None if the matrix is singular or indefinite."""
    diagonal = matrix.diagonal()
    if (diagonal <= 0).any():
        return None
    try:
        factor = _factor(matrix)
    except RuntimeError:  # exactly singular
        return None
    pivots = factor.U.diagonal()[factor.perm_c]
    return factor if (pivots > _SMALLEST_PIVOT * diagonal).all() and (factor.perm_r == factor.perm_c).all() else None


def loosest_dof(stiffness: Sparse) -> int:
    """The DOF that moves most in a mechanism, by inverse iteration."""
    diagonal = stiffness.diagonal()
    if (diagonal <= 0).any():
        return int(diagonal.argmin())
    factor = _factor(stiffness + sparse.diags_array(1e-9 * diagonal))
    motion = np.random.default_rng(0).standard_normal(len(diagonal)) / np.sqrt(diagonal)
    for _ in range(3):
        motion = factor.solve(diagonal * motion)
    return int(np.abs(motion * np.sqrt(diagonal)).argmax())
