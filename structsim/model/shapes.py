"""A variant's lowest modes, and how its shapes differ from those of the structure that it came from."""

import numpy as np
from scipy.linalg import lapack

from structsim.arrays import Array
from structsim.linalg.cholesky import dense_factor
from structsim.model.modes import Modes
from structsim.model.structure import SMALL, Structure

_ITERATIONS, _RESIDUAL = 4, 3e-4  # a frequency is right to the square of its residual
_WORTHWHILE = 3  # DOFs for each starting shape, from which iteration is quicker than finding every mode


class Reference:
    """A structure's lowest modes: `count`, and as many again for those that a change may bring down.

    With `iterate`, a variant's are found from them, which is quicker unless its every mode is needed anyway.
    """

    def __init__(self, structure: Structure, count: int, *, iterate: bool) -> None:
        self._iterate = iterate
        self._count, self._dofs, self._mass = count, structure.assembly.dofs, structure.assembly.mass
        spare = min(2 * count, max(count, int(np.count_nonzero(self._mass.diagonal())) // 5 - 1))
        modes = structure.modes(2 * count if structure.size <= SMALL else spare)
        self._shapes, self._forces = modes.shapes, self._mass @ modes.shapes
        # Any mixture of modes that share a frequency is a mode too, so they count as one.
        self._starts = np.flatnonzero(np.diff(modes.frequencies, prepend=0) > 1e-6 * modes.frequencies)

    def modes(self, variant: Structure) -> Modes:
        size, width = self._shapes.shape
        near = self._same_dofs(variant) and _WORTHWHILE * width <= size <= SMALL and width == 2 * self._count
        found = self._iterated(variant) if near and self._iterate else None
        return found or variant.modes(self._count)

    def _same_dofs(self, variant: Structure) -> bool:
        return variant.assembly.dofs is self._dofs or np.array_equal(variant.assembly.dofs, self._dofs)

    def _iterated(self, variant: Structure) -> Modes | None:
        """Subspace iteration from the reference's shapes, or None if that does not settle at once."""
        stiffness, mass = variant.stiffness_matrix().toarray(), variant.assembly.mass
        if (lower := dense_factor(stiffness)) is None:
            return None
        forces = mass @ self._shapes
        shapes, kept = lapack.dpotrs(lower, forces, lower=True)[0], slice(-1, -1 - self._count, -1)
        for _ in range(_ITERATIONS):
            inertia = mass @ shapes
            masses, turn, failed = lapack.dsygvd(shapes.T @ inertia, shapes.T @ forces)
            ritz, elastic, forces = shapes @ turn[:, kept], forces @ turn[:, kept], inertia @ turn
            shapes, masses = lapack.dpotrs(lower, forces, lower=True)[0], masses[kept]
            errors = np.einsum("dk,dk->k", forces[:, kept] - elastic * masses, shapes[:, kept] - ritz * masses)
            if not failed and (errors < (_RESIDUAL * masses) ** 2).all():
                return Modes(1 / (2 * np.pi * np.sqrt(masses)), ritz / np.sqrt(masses))
        return None

    def mac(self, variant: Structure, modes: Modes) -> Array:
        """Each mode's mass-weighted MAC with the nearest of the reference's, on the DOFs that they share."""
        shapes = modes.shapes
        if not self._same_dofs(variant):
            _, ours, theirs = np.intersect1d(self._dofs, variant.assembly.dofs, return_indices=True)
            shapes = np.zeros((len(self._dofs), shapes.shape[1]))
            shapes[ours] = modes.shapes[theirs]
        shares = np.add.reduceat((self._forces.T @ shapes) ** 2, self._starts).max(axis=0)
        return np.minimum(shares / np.maximum(np.einsum("dk,dk->k", shapes, self._mass @ shapes), 1e-300), 1.0)
