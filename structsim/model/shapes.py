"""A variant's lowest modes, and how its shapes differ from those of the structure that it came from."""

import numpy as np
from scipy.linalg import lapack

from structsim.arrays import Array
from structsim.linalg.cholesky import dense_factor
from structsim.model.modes import Modes
from structsim.model.structure import SMALL, Structure

_ITERATIONS = 4  # past these, finding every mode is quicker
_RESIDUAL = 3e-4  # a frequency is right to the square of its residual
_SAME_FREQUENCY = 1e-6  # relative
_MASSES_A_MODE = 5  # a large structure's spare modes stay under one for this many DOFs with mass, to stay cheap
_WORTHWHILE = 3  # DOFs for each starting shape, from which iteration is quicker than finding every mode


class Reference:
    """A structure's lowest modes: `count`, and as many again for those that a change may bring down.

    With `iterate`, a variant's are found from them, which is quicker unless its every mode is needed anyway.
    """

    def __init__(self, structure: Structure, count: int, *, iterate: bool) -> None:
        self._iterate = iterate
        self._count = count
        self._dofs = structure.assembly.dofs
        self._mass = structure.assembly.mass
        wanted = 2 * count
        if structure.size > SMALL:
            affordable = int(np.count_nonzero(self._mass.diagonal())) // _MASSES_A_MODE - 1
            wanted = min(wanted, max(count, affordable))
        modes = structure.modes(wanted)
        self._shapes = modes.shapes
        self._forces = self._mass @ modes.shapes
        # Any mixture of modes that share a frequency is a mode too, so they count as one.
        distinct = np.diff(modes.frequencies, prepend=0) > _SAME_FREQUENCY * modes.frequencies
        self._starts = np.flatnonzero(distinct)

    def modes(self, variant: Structure) -> Modes:
        """The variant's lowest `count` modes."""
        size, width = self._shapes.shape
        has_spares = width == 2 * self._count
        worthwhile = _WORTHWHILE * width <= size <= SMALL
        if self._iterate and has_spares and worthwhile and self._same_dofs(variant):
            found = self._iterated(variant)
            if found is not None:
                return found
        return variant.modes(self._count)

    def _same_dofs(self, variant: Structure) -> bool:
        return np.array_equal(variant.assembly.dofs, self._dofs)

    def _iterated(self, variant: Structure) -> Modes | None:
        """Subspace iteration from the reference's shapes, or None if that does not settle at once."""
        lower = dense_factor(variant.stiffness_matrix().toarray())
        if lower is None:
            return None
        mass = variant.assembly.mass
        kept = slice(-1, -1 - self._count, -1)  # the largest masses, which are the lowest modes
        forces = mass @ self._shapes
        shapes, _ = lapack.dpotrs(lower, forces, lower=True)
        for _ in range(_ITERATIONS):
            # K shapes = forces, so the eigenproblem within these shapes needs no product with K.
            inertia = mass @ shapes
            masses, turn, failed = lapack.dsygvd(shapes.T @ inertia, shapes.T @ forces)
            masses = masses[kept]
            ritz = shapes @ turn[:, kept]
            elastic = forces @ turn[:, kept]  # K ritz
            forces = inertia @ turn
            shapes, _ = lapack.dpotrs(lower, forces, lower=True)
            # The squared residual of M x = mass K x is the work of the unbalanced forces on their own deflection.
            unbalanced = forces[:, kept] - elastic * masses
            errors = np.einsum("dk,dk->k", unbalanced, shapes[:, kept] - ritz * masses)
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
        overlaps = (self._forces.T @ shapes) ** 2
        nearest = np.add.reduceat(overlaps, self._starts).max(axis=0)
        modal_masses = np.einsum("dk,dk->k", shapes, self._mass @ shapes)
        return np.minimum(nearest / np.maximum(modal_masses, 1e-300), 1.0)
