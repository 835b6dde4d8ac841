"""The Cholesky factor of a step's matrix, in single precision and in the form that the kernels substitute with."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import SuperLU, splu

from structsim.arrays import Array, Sparse
from structsim.kernels.block_sparse import HEIGHT, BlockSparseRows

_ROUNDING = 2.0**-24  # of a float32
_MOST_ERROR = 0.5  # a structure that passes the test for mechanisms stays far under this


def single_factor(matrix: Sparse, size: int) -> tuple[BlockSparseRows, float]:
    """The substitution L^-T, padded with the identity to `size` rows, and the relative error of a solve with it.

    Where U = L^T has the blocks D on its diagonal and E above them, it is u = D^-1 (y - E u).
    """
    padded = sparse.block_diag([matrix, sparse.eye_array(size - matrix.shape[0])], "csc")
    # Without pivoting, SuperLU's L of a definite matrix is Cholesky's but for a scale.
    factors = splu(padded, "NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True})
    assert (factors.perm_c == np.arange(size)).all()
    upper = factors.L.T.tobsr((HEIGHT, 1))
    count = size // HEIGHT

    block_rows = np.repeat(np.arange(count), np.diff(upper.indptr))
    inside = upper.indices // HEIGHT == block_rows
    columns = upper.indices[inside] % HEIGHT
    diagonal = np.zeros((count, HEIGHT, HEIGHT))
    diagonal[block_rows[inside], :, columns] = upper.data[inside, :, 0]
    # The scale of a row is in both D and E, so it cancels but on y.
    scale = np.sqrt(factors.U.diagonal())
    upper.data *= -1
    upper.data[inside, :, 0] = np.eye(HEIGHT)[columns] / scale[upper.indices[inside], None]
    inverse = sparse.bsr_array((np.triu(np.linalg.inv(diagonal)), np.arange(count), np.arange(count + 1)))
    return BlockSparseRows.of(inverse @ upper, HEIGHT, np.float32), _solving_error(factors, padded.diagonal())


def _solving_error(factors: SuperLU, diagonal: Array) -> float:
    """Rounding L errs by the root of how much softer the structure is as a whole than DOF by DOF."""
    forces = np.random.default_rng(0).standard_normal(len(diagonal)) * np.sqrt(diagonal)
    motion = factors.solve(forces)  # the softest shapes make up most of it
    softness = (diagonal * motion) @ motion / (forces @ motion)
    return min(_ROUNDING * float(np.sqrt(softness)), _MOST_ERROR)
