"""The block Lanczos process: a deflection, the deflection under its inertia, and so on."""

from typing import NamedTuple

import numpy as np

from structsim.arrays import Array, Sparse
from structsim.errors import InputError
from structsim.linalg.cholesky import Cholesky

_MOST = 4000  # vectors; the eigenproblem in their terms grows as their cube
_MEMORY = 1 << 28  # values: 2 GB
# A new vector is only rounding if its squared length is under these shares of its own scale, or of the longest one's.
_NOTHING = 1e-16
_DEPENDENT = 1e-13
_NEARLY_DEPENDENT = 1e-6  # likewise: such a vector has lost digits, and is made orthogonal once more
_MASSLESS = 1e-15  # of the largest modal mass: what rounding leaves of none


def resolved_masses(masses: Array) -> Array:
    """Modal masses, with zero for those too small to be told from it."""
    return np.where(masses > _MASSLESS * masses.max(), masses, 0.0)


class RitzModes(NamedTuple):
    """Approximate modes of unit stiffness, lowest first."""

    masses: Array
    weights: Array  # (vector, mode)
    residuals: Array  # relative


class Lanczos:
    """A growing set of K-orthonormal vectors, with M in their terms."""

    def __init__(self, mass: Sparse, stiffness: Sparse, factor: Cholesky, forces: Array) -> None:
        """The first block is the deflections under `forces`, (dof, force). `factor` is that of the stiffness."""
        self._mass = mass
        self._stiffness = stiffness
        self._factor = factor
        size = mass.shape[0]
        limit = min(_MOST, _MEMORY // size, size)
        self._vectors = np.empty((limit, size))
        self._reduced = np.zeros((limit, limit))  # the lower triangle of M in the vectors' terms
        self.count = 0
        self._newest = 0  # where the last block starts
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
        """Add blocks until there are `count` vectors, or no more to be had."""
        while self.count < count and not self.exhausted:
            previous = self._newest
            first = self.count
            last = first + self._next.shape[1]
            if last > len(self._vectors):
                raise InputError(f"{len(self._vectors)} shapes are not enough")
            self._vectors[first:last] = self._next.T
            self._newest = first
            self.count = last
            # M couples a block only with itself and its neighbours. The same terms are the block's part in the next.
            inertia = self._mass @ self._next
            recent = self._vectors[previous:last]
            coupling = inertia.T @ recent.T
            self._reduced[first:last, previous:last] = coupling
            deflection = self._factor.solve(inertia)
            scale = np.sqrt(np.einsum("dk,dk->k", deflection, inertia).clip(0))
            self._next = self._orthonormal(deflection - (coupling @ recent).T, scale)

    def _orthonormal(self, block: Array, scale: Array | None = None) -> Array:
        """Without what rounding has left of the known vectors, or any column that is negligible against its scale."""
        block -= (((self._stiffness @ block).T @ self.vectors.T) @ self.vectors).T
        products = block.T @ (self._stiffness @ block)
        if scale is None:
            scale = np.sqrt(np.diagonal(products))
        weights = 1 / np.where(scale > 0, scale, np.inf)
        values, turn = np.linalg.eigh(products * np.outer(weights, weights))
        new = values > max(_NOTHING, _DEPENDENT * values[-1])
        block = block @ (weights[:, None] * turn[:, new] / np.sqrt(values[new]))
        if new.any() and values[new][0] < _NEARLY_DEPENDENT * values[-1]:
            return self._orthonormal(block)
        return block

    def ritz(self) -> RitzModes:
        """The best modes that the vectors so far can make."""
        masses, turn = np.linalg.eigh(self._reduced[: self.count, : self.count])
        masses = resolved_masses(masses)[::-1]
        turn = turn[:, ::-1]
        # A mode's residual is the part of its inertia that falls on the next block.
        leak = (self._mass @ self._next).T @ self._vectors[self._newest : self.count].T @ turn[self._newest :]
        return RitzModes(masses, turn, np.linalg.norm(leak, axis=0) / np.maximum(masses, 1e-300))
