"""Equations in which some motions carry no mass.

Such a motion has no acceleration of its own to integrate. It follows the others, through its damping if it has any
and through its stiffness if not, and its rates come from differentiating that balance.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import splu

from structsim.arrays import Array, Sparse
from structsim.errors import InputError
from structsim.linalg.cholesky import definite_factor

_LARGEST_BLOCK = 5000  # DOFs whose dense eigenvectors can still be waited for
# As shares of a block's largest eigenvalue:
_NEGATIVE = 1e-6  # more negative than a matrix's printed digits explain
_ZERO = 1e-12  # what the eigenvalue solver's rounding leaves of a zero
_NO_DAMPING = 1e-13  # of C's largest entry: what rounding leaves on a DOF when C is turned


def _align(name: str, matrix: Sparse, among: Array, negligible: float = 0.0) -> tuple[Sparse, Array]:
    """Turn the DOFs `among` so that the matrix's null space lies along axes. Returns the turn, and the other axes."""
    filled = among & (np.abs(matrix.diagonal()) > negligible)
    numbers = np.flatnonzero(filled)
    part = matrix[numbers][:, numbers]
    turn = sparse.eye_array(len(among), format="lil")
    if len(numbers) and definite_factor(part) is None:
        count, labels = connected_components(part != 0)
        for label in range(count):
            block = np.flatnonzero(labels == label)
            if len(block) > _LARGEST_BLOCK:
                raise InputError(f"{name} is singular or indefinite over {len(block)} coupled DOFs")
            values, vectors = np.linalg.eigh(part[block][:, block].toarray())
            if values[0] < -_NEGATIVE * abs(values[-1]):
                raise InputError(f"{name} is not positive semi-definite around row {numbers[block[0]]}")
            turn[np.ix_(numbers[block], numbers[block])] = vectors
            filled[numbers[block]] = values > max(_ZERO * values[-1], negligible)
    return sparse.csr_array(turn), filled


def only(chosen: Array) -> Sparse:
    """The matrix that keeps the chosen rows."""
    return sparse.diags_array(chosen.astype(float))


class PartitionedEquations:
    """M a + C v + K u = pattern load, in coordinates u = turn^T x where each DOF is massive, viscous or static."""

    def __init__(self, mass: Sparse, damping: Sparse, stiffness: Sparse, pattern: Sparse) -> None:
        first, self.massive = _align("M", mass, np.ones(mass.shape[0], bool))
        negligible = _NO_DAMPING * abs(damping).max()
        second, self.viscous = _align("C", first.T @ damping @ first, ~self.massive, negligible)
        self.static = ~self.massive & ~self.viscous
        self.turn = turn = first @ second
        self.mass = only(self.massive) @ turn.T @ mass @ turn @ only(self.massive)
        self.damping = only(~self.static) @ turn.T @ damping @ turn @ only(~self.static)
        self.stiffness = turn.T @ stiffness @ turn
        self.pattern = turn.T @ pattern
        # Each of these gives one quantity of every DOF. Its rows are the equations that `complete` names.
        following = only(self.viscous) @ self.damping + only(self.static) @ self.stiffness
        try:
            self._displacement = splu(sparse.csc_array(only(~self.static) + only(self.static) @ self.stiffness))
            self._velocity = splu(sparse.csc_array(only(self.massive) + following))
            self._acceleration = splu(sparse.csc_array(self.mass + following))
        except RuntimeError:
            empty = np.flatnonzero(self.static & (self.stiffness.diagonal() == 0))
            where = f"DOF {empty[0]} has" if len(empty) else "some DOFs together have"
            raise InputError(f"{where} no mass, damping or stiffness, so the motion is not defined") from None

    def complete(self, u: Array, v: Array, load: Array, slope: Array, bend: Array) -> tuple[Array, Array, Array]:
        """u, v and a of every DOF as (dof, time), given the load and its first two derivatives."""
        force = self.pattern @ load
        if self.massive.all():
            return u, v, self._acceleration.solve(force - self.damping @ v - self.stiffness @ u)
        massive = self.massive[:, None]
        viscous = self.viscous[:, None]
        static = self.static[:, None]
        # A static DOF has K u = f. The others' displacements are given.
        u = self._displacement.solve(np.where(static, force, u))
        # A massive DOF's velocity is given. A viscous one has C v = f - K u, and a static one K v = f'.
        unbalanced = force - self.stiffness @ u
        force_rate = self.pattern @ slope
        v = self._velocity.solve(np.select([massive, viscous], [v, unbalanced], force_rate))
        # Likewise, M a = f - K u - C v; C a = f' - K v; and K a = f''.
        balances = [unbalanced - self.damping @ v, force_rate - self.stiffness @ v]
        a = self._acceleration.solve(np.select([massive, viscous], balances, self.pattern @ bend))
        return u, v, a
