"""The block Lanczos process: a deflection, the deflection under its inertia, and so on."""

import numpy as np

from structsim.arrays import Array, Sparse
from structsim.errors import InputError
from structsim.linalg.cholesky import Cholesky

_MOST = 4000  # vectors
_MEMORY = 1 << 28  # values


class Lanczos:
    """A growing set of K-orthonormal vectors, with M in their terms."""

    def __init__(self, mass: Sparse, stiffness: Sparse, factor: Cholesky, forces: Array) -> None:
        self._mass, self._stiffness, self._factor = mass, stiffness, factor
        size = mass.shape[0]
        limit = min(_MOST, _MEMORY // size, size)
        self._vectors, self._reduced = np.empty((limit, size)), np.zeros((limit, limit))
        self.count = self._newest = 0
        self._previous = 0
        self._next = self._orthonormal(factor.solve(forces))

    @property
    def exhausted(self) -> bool:
        """Whether the vectors span all that the forces can move."""
        return not self._next.shape[1]

    @property
    def vectors(self) -> Array:
        """(vector, dof)"""
        return self._vectors[: self.count]

    def grow(self, count: int) -> None:
        while self.count < count and not self.exhausted:
            first, last = self.count, self.count + self._next.shape[1]
            if last > len(self._vectors):
                raise InputError(f"{len(self._vectors)} shapes are not enough")
            self._vectors[first:last], inertia = self._next.T, self._mass @ self._next
            self._previous, self._newest, self.count = self._newest, first, last
            # M couples a block only with itself and its neighbours. The same terms are the block's part in the next.
            recent = self._vectors[self._previous : last]
            self._reduced[first:last, self._previous : last] = coupling = inertia.T @ recent.T
            deflection = self._factor.solve(inertia)
            scale = np.sqrt(np.einsum("dk,dk->k", deflection, inertia).clip(0))
            self._next = self._orthonormal(deflection - (coupling @ recent).T, scale)

    def _orthonormal(self, block: Array, scale: Array | None = None) -> Array:
        """Without what rounding has left of the known vectors, or any column that is negligible against its scale."""
        block -= (((self._stiffness @ block).T @ self.vectors.T) @ self.vectors).T
        products = block.T @ (self._stiffness @ block)
        scale = np.sqrt(np.diagonal(products)) if scale is None else scale
        weights = 1 / np.where(scale > 0, scale, np.inf)
        values, turn = np.linalg.eigh(products * np.outer(weights, weights))
        new = values > max(1e-16, 1e-13 * values[-1])
        block = block @ (weights[:, None] * turn[:, new] / np.sqrt(values[new]))
        if new.any() and values[new][0] < 1e-6 * values[-1]:  # a nearly dependent column has lost digits
            return self._orthonormal(block)
        return block

    def ritz(self) -> tuple[Array, Array, Array]:
        """Approximate modes, lowest first: their masses, their weights on the vectors, and their relative residuals."""
        masses, turn = np.linalg.eigh(self._reduced[: self.count, : self.count])
        masses, turn = np.where(masses > 1e-15 * masses[-1], masses, 0.0)[::-1], turn[:, ::-1]
        leak = (self._mass @ self._next).T @ self._vectors[self._newest : self.count].T @ turn[self._newest :]
        return masses, turn, np.linalg.norm(leak, axis=0) / np.maximum(masses, 1e-300)
