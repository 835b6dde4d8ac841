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

_LARGEST_BLOCK = 5000


def _align(name: str, matrix: Sparse, among: Array, negligible: float = 0.0) -> tuple[Sparse, Array]:
    """Turn the DOFs `among` so that the matrix's null space lies along axes. Returns the turn, and the other axes."""
    filled = among & (np.abs(matrix.diagonal()) > negligible)
    numbers = np.flatnonzero(filled)
    part = matrix[numbers][:, numbers]
    turn = sparse.eye_array(len(among), format="lil")
    if len(numbers) and definite_factor(part) is None:
        count, labels = connected_components(part != 0)
        for block in (np.flatnonzero(labels == label) for label in range(count)):
            if len(block) > _LARGEST_BLOCK:
                raise InputError(f"{name} is singular or indefinite over {len(block)} coupled DOFs")
            values, vectors = np.linalg.eigh(part[block][:, block].toarray())
            if values[0] < -1e-6 * abs(values[-1]):
                raise InputError(f"{name} is not positive semi-definite around row {numbers[block[0]]}")
            turn[np.ix_(numbers[block], numbers[block])] = vectors
            filled[numbers[block]] = values > max(1e-12 * values[-1], negligible)
    return sparse.csr_array(turn), filled


def only(chosen: Array) -> Sparse:
    """The matrix that keeps the chosen rows."""
    return sparse.diags_array(chosen * 1.0)


class Equations:
    """M a + C v + K u = pattern load, in coordinates u = turn^T x where each DOF is massive, viscous or static."""

    def __init__(self, mass: Sparse, damping: Sparse, stiffness: Sparse, pattern: Sparse) -> None:
        first, self.massive = _align("M", mass, np.ones(mass.shape[0], bool))
        second, self.viscous = _align("C", first.T @ damping @ first, ~self.massive, 1e-13 * abs(damping).max())
        self.static = ~self.massive & ~self.viscous
        self.turn = turn = first @ second
        self.mass = only(self.massive) @ turn.T @ mass @ turn @ only(self.massive)
        self.damping = only(~self.static) @ turn.T @ damping @ turn @ only(~self.static)
        self.stiffness = turn.T @ stiffness @ turn
        self.pattern = turn.T @ pattern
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
        kinds = [self.massive[:, None], self.viscous[:, None]]
        u = self._displacement.solve(np.where(self.static[:, None], force, u))
        spare, change = force - self.stiffness @ u, self.pattern @ slope
        v = self._velocity.solve(np.select(kinds, [v, spare], change))
        balance = [spare - self.damping @ v, change - self.stiffness @ v]
        return u, v, self._acceleration.solve(np.select(kinds, balance, self.pattern @ bend))
