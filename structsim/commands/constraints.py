"""Linear constraints between DOFs, solved for some DOFs in terms of the others."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from structsim.arrays import Array, Sparse

_REDUNDANT = 1e-10  # a pivot that falls to this share of its first value repeats other constraints
_ROUNDING = 1e-12  # coefficients are ones and lever arms in metres, so anything smaller stands for zero


class AllowedMotion(NamedTuple):
    """Every motion that the constraints allow is `basis` times the motion of the independent DOFs."""

    independent: Array
    basis: Sparse  # (dof, independent dof)


def allowed_motion(gram: Sparse, fixed: Array, followers: Array) -> AllowedMotion:
    """Solve A u = 0, given A^T A, with u = 0 where `fixed` is true.

    Constraints may form chains and loops, or repeat each other. DOFs for which `followers` is true are the first
    to be made dependent, so that the nodes which lead keep their rows.
    """
    size = len(fixed)
    tied = np.flatnonzero(~fixed & (gram.diagonal() > 0))
    tied = tied[np.argsort(~followers[tied], kind="stable")]
    count, cluster_of = connected_components(gram[tied][:, tied], directed=False)
    independent = ~fixed
    basis = sparse.lil_array((size, size))
    for cluster in range(count):
        dofs = tied[cluster_of == cluster]
        block = gram[dofs][:, dofs].toarray()
        dependent = _pivots(block)
        weights = np.linalg.solve(block[dependent][:, dependent], -block[dependent][:, ~dependent])
        weights[np.abs(weights) < _ROUNDING] = 0.0
        basis[np.ix_(dofs[dependent], dofs[~dependent])] = weights
        independent[dofs[dependent]] = False
    kept = np.flatnonzero(independent)
    basis[kept, kept] = 1.0
    return AllowedMotion(kept, sparse.csr_array(basis)[:, kept])


def _pivots(gram: Array) -> Array:
    """Which DOFs the constraints determine, found by Gaussian elimination in the order given."""
    remaining = gram.copy()
    pivots = np.zeros(len(gram), bool)
    for dof in range(len(gram)):
        pivot = remaining[dof, dof]
        if pivot <= _REDUNDANT * gram[dof, dof]:
            continue
        pivots[dof] = True
        coupled = dof + np.flatnonzero(remaining[dof, dof:])
        row = remaining[dof, coupled]
        remaining[np.ix_(coupled, coupled)] -= np.outer(row, row) / pivot
    return pivots
