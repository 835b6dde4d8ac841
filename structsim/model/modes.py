"""Natural frequencies and mode shapes."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg

from structsim.arrays import Array, Sparse, read_only
from structsim.errors import InputError, within
from structsim.linalg.cholesky import Cholesky
from structsim.linalg.lanczos import Lanczos

_BLOCK = 12
_RESIDUAL = 1e-6


@dataclass(frozen=True, eq=False)
class Modes:
    frequencies: Array  # Hz, rising
    shapes: Array  # (dof, mode), each of unit modal mass and with its largest entry positive

    @property
    def periods(self) -> Array:
        return 1 / self.frequencies


@dataclass(frozen=True, eq=False)
class Basis:
    """Shapes of unit stiffness that uncouple M and K, lowest frequency first.

    Their masses are 1 / omega^2. Scaled this way, a motion without mass is an ordinary member with a mass of zero.
    """

    shapes: Array
    masses: Array

    def modes(self, count: int) -> Modes:
        masses = self.masses[self.masses > 0][:count]
        if not len(masses):
            raise InputError("the masses and stiffnesses are too far apart to give a frequency; check their units")
        shapes = self.shapes[:, : len(masses)] / np.sqrt(masses)
        largest = shapes[np.abs(shapes).argmax(axis=0), np.arange(len(masses))]
        return Modes(1 / (2 * np.pi * np.sqrt(masses)), shapes * np.sign(largest))


def rescaled_basis(basis: Basis, stiffness: float, mass: Sparse) -> Basis:
    """Every mode, after K is multiplied by a number and M changes without giving mass to any motion that had none.

    The old shapes still uncouple K, which leaves an ordinary eigenproblem on those that have mass.
    """
    moving = basis.shapes[:, basis.masses > 0]
    masses, turn = np.linalg.eigh(moving.T @ (mass @ moving))  # unlike SciPy's, it lets other threads run
    shapes = np.hstack([moving @ turn[:, ::-1], basis.shapes[:, len(masses) :]]) / np.sqrt(stiffness)
    masses = np.pad(np.where(masses > 1e-15 * masses[-1], masses, 0.0)[::-1], (0, len(shapes) - len(masses)))
    return Basis(read_only(shapes), read_only(masses / stiffness))


def complete_basis(mass: Array, stiffness: Array) -> Basis:
    """Every mode, from dense matrices. Solving M x = K x / omega^2 allows a singular M, and favours low modes."""
    masses, shapes = scipy.linalg.eigh(mass, stiffness, check_finite=False)
    masses, shapes = masses[::-1].copy(), np.ascontiguousarray(shapes[:, ::-1])
    masses[_rank(mass) :] = 0.0
    masses[masses < 1e-15 * masses[0]] = 0.0
    return Basis(read_only(shapes), read_only(masses))


def _rank(mass: Array) -> int:
    carried = np.diagonal(mass) > 0
    if not carried.any():
        return 0
    scale = np.sqrt(np.diagonal(mass)[carried])
    return int(scipy.linalg.lapack.dpstrf(mass[np.ix_(carried, carried)] / np.outer(scale, scale), tol=1e-12)[2])


def lowest_basis(mass: Sparse, stiffness: Sparse, factor: Cholesky, count: int, block: int = _BLOCK) -> Basis:
    """The lowest modes of sparse matrices. Frequencies are right to the square of the residual."""
    forces = mass @ np.random.default_rng(0).standard_normal((mass.shape[0], block))
    lanczos = Lanczos(mass, stiffness, factor, forces)
    while True:
        with within(f"{count} modes are too many"):
            lanczos.grow(max(2 * count, lanczos.count + max(2 * block, lanczos.count // 10)))
        masses, turn, residuals = lanczos.ritz()
        if (residuals[:count] < _RESIDUAL).all():
            break
    # The process finds no more copies of a repeated frequency than its block has vectors.
    lowest = masses[:count]
    if (
        block < count
        and np.isclose(lowest[block - 1 :], lowest[: max(len(lowest) - block + 1, 0)], rtol=1e-7, atol=0).any()
    ):
        return lowest_basis(mass, stiffness, factor, count, 2 * block)
    return Basis(lanczos.vectors.T @ turn[:, :count], lowest)


def uncoupled_damping(basis: Basis, damping: Array | Sparse) -> Array | None:
    """Each shape's damping coefficient, or None if C couples them by more than a matrix's printed digits explain."""
    modal = basis.shapes.T @ (damping @ basis.shapes)
    own = np.diagonal(modal).copy()
    scale = np.sqrt(np.abs(own) + 1e-6 * np.abs(own).max())
    np.fill_diagonal(modal, 0.0)
    return own if (np.abs(modal) <= 1e-4 * np.outer(scale, scale)).all() else None
