"""Natural frequencies and mode shapes."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg

from structsim.arrays import Array, Sparse, read_only
from structsim.errors import InputError, within
from structsim.linalg.cholesky import Cholesky
from structsim.linalg.lanczos import Lanczos, resolved_masses

_BLOCK = 16  # Lanczos vectors found at once: a solve takes this many in the time of one
_RESIDUAL = 1e-6  # relative; a frequency is right to its square
_REPEATED = 1e-7  # the relative difference under which two modal masses are copies of one
_RANK_TOLERANCE = 1e-12  # a pivot of M, scaled to a unit diagonal, that is only rounding
# C is taken to uncouple the modes if no coupling passes this share of the two modes' own damping.
_COUPLING = 1e-4
_UNDAMPED = 1e-6  # of the largest damping: the least that a mode counts as having, in that test


@dataclass(frozen=True, eq=False)
class Modes:
    """A structure's natural frequencies, and the shapes that go with them.

    Attributes:
        frequencies: In Hz, rising.
        shapes: (dof, mode), with rows as in `Structure.dofs`. Each has unit modal mass, and its largest entry is
            positive.
    """

    frequencies: Array
    shapes: Array

    @property
    def periods(self) -> Array:
        """In s."""
        return 1 / self.frequencies


@dataclass(frozen=True, eq=False)
class Basis:
    """Shapes of unit stiffness that uncouple M and K, lowest frequency first.

    Their masses are 1 / omega^2. Scaled this way, a motion without mass is an ordinary member with a mass of zero.
    """

    shapes: Array
    masses: Array

    def modes(self, count: int) -> Modes:
        """The lowest `count` of those that have mass."""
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
    massless = basis.shapes[:, len(masses) :]
    shapes = np.hstack([moving @ turn[:, ::-1], massless]) / np.sqrt(stiffness)
    masses = np.pad(resolved_masses(masses)[::-1], (0, len(shapes) - len(masses)))
    return Basis(read_only(shapes), read_only(masses / stiffness))


def complete_basis(mass: Array, stiffness: Array) -> Basis:
    """Every mode, from dense matrices. Solving M x = K x / omega^2 allows a singular M, and favours low modes."""
    masses, shapes = scipy.linalg.eigh(mass, stiffness, check_finite=False)
    masses = masses[::-1].copy()
    shapes = np.ascontiguousarray(shapes[:, ::-1])
    masses[_rank(mass) :] = 0.0
    return Basis(read_only(shapes), read_only(resolved_masses(masses)))


def _rank(mass: Array) -> int:
    """How many independent motions have mass, from Cholesky's method with pivoting."""
    carried = np.diagonal(mass) > 0
    if not carried.any():
        return 0
    scale = np.sqrt(np.diagonal(mass)[carried])
    scaled = mass[np.ix_(carried, carried)] / np.outer(scale, scale)
    _, _, rank, _ = scipy.linalg.lapack.dpstrf(scaled, tol=_RANK_TOLERANCE)
    return int(rank)


def lowest_basis(mass: Sparse, stiffness: Sparse, factor: Cholesky, count: int, block: int = _BLOCK) -> Basis:
    """The lowest modes of sparse matrices. Frequencies are right to the square of the residual."""
    forces = mass @ np.random.default_rng(0).standard_normal((mass.shape[0], block))
    lanczos = Lanczos(mass, stiffness, factor, forces)
    while True:
        # Each round adds enough to be worth another eigenproblem: two blocks, or a tenth.
        more = max(2 * block, lanczos.count // 10)
        with within(f"{count} modes are too many"):
            lanczos.grow(max(2 * count, lanczos.count + more))
        masses, turn, residuals = lanczos.ritz()
        if (residuals[:count] < _RESIDUAL).all():
            break
    # The process finds no more copies of a repeated frequency than its block has vectors.
    lowest = masses[:count]
    if block < count and _repeats(lowest, block):
        return lowest_basis(mass, stiffness, factor, count, 2 * block)
    return Basis(lanczos.vectors.T @ turn[:, :count], lowest)


def _repeats(masses: Array, times: int) -> bool:
    """Whether any of these sorted values comes so many times."""
    last_copies = masses[times - 1 :]
    first_copies = masses[: len(last_copies)]
    return bool(np.isclose(last_copies, first_copies, rtol=_REPEATED, atol=0).any())


def uncoupled_damping(basis: Basis, damping: Array | Sparse) -> Array | None:
    """Each shape's damping coefficient, or None if C couples them by more than a matrix's printed digits explain."""
    modal = basis.shapes.T @ (damping @ basis.shapes)
    own = np.diagonal(modal).copy()
    scale = np.sqrt(np.abs(own) + _UNDAMPED * np.abs(own).max())
    np.fill_diagonal(modal, 0.0)
    return own if (np.abs(modal) <= _COUPLING * np.outer(scale, scale)).all() else None
