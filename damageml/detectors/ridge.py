"""Weighted ridge regression, with each group's prediction from all the other groups in closed form."""

import math
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
import scipy.linalg

from structsim.arrays import Array

_PENALTIES = np.geomspace(1e-6, 10, 15)  # times the mean eigenvalue, two to a decade
_LARGEST_GROUP = 1024  # rows that are held out together; the cost grows with their cube
_ROUND_OFF = 1e-12


class Linear(NamedTuple):
    weights: Array  # (feature, output)
    offset: Array

    def __call__(self, features: Array) -> Array:
        return features @ self.weights + self.offset

    def shifted(self, change: Array) -> Self:
        return self._replace(offset=self.offset + change)


def ridge(X: Array, Y: Array, weights: Array, groups: Array, misfit: Callable[[Array], float]) -> tuple[Linear, Array]:
    """The map whose held-out predictions have the least `misfit`, and those predictions."""
    roots = np.sqrt(weights / weights.sum())[:, None]
    mean_input = (roots**2).T @ X
    mean_target = (roots**2).T @ Y
    inputs = (X - mean_input) * roots
    targets = (Y - mean_target) * roots

    energies, basis = _left_singular_pairs(inputs)
    penalties = _PENALTIES * (energies.mean() if len(energies) else 1.0)
    projections = basis.T @ targets
    kept_shares = energies / (energies + penalties[:, None])  # (penalty, direction)
    residuals = np.array([targets - basis @ (kept[:, None] * projections) for kept in kept_shares])
    _hold_out(residuals, basis, kept_shares, roots, groups)
    held_out = Y - residuals / roots

    best = int(np.argmin([misfit(predictions) for predictions in held_out]))
    slopes = inputs.T @ (basis @ (projections / (energies + penalties[best])[:, None]))
    return Linear(slopes, (mean_target - mean_input @ slopes)[0]), held_out[best]


def _left_singular_pairs(matrix: Array) -> tuple[Array, Array]:
    """The squares of the singular values, and the left vectors, from the smaller of the two Gram matrices."""
    is_wide = len(matrix) <= matrix.shape[1]
    gram = matrix @ matrix.T if is_wide else matrix.T @ matrix
    values, vectors = scipy.linalg.eigh(gram, driver="evd", check_finite=False)
    significant = values > _ROUND_OFF * max(values[-1], 1e-300)
    values = values[significant]
    vectors = vectors[:, significant]
    return values, vectors if is_wide else matrix @ (vectors / np.sqrt(values))


def _hold_out(residuals: Array, basis: Array, kept_shares: Array, roots: Array, groups: Array) -> None:
    """Leaving a group out turns its residuals r into (I - H)^-1 r, where H is its block of the hat matrix.

    The residuals, (penalty, row, output), are changed in place.
    """
    sizes = np.bincount(groups)
    is_alone = sizes[groups] == 1
    leverage = kept_shares @ (basis[is_alone] ** 2).T + roots[is_alone, 0] ** 2
    residuals[:, is_alone] /= np.maximum(1 - leverage, _ROUND_OFF)[:, :, None]
    for group in np.flatnonzero(sizes > 1):
        members = np.flatnonzero(groups == group)
        for rows in np.array_split(members, math.ceil(len(members) / _LARGEST_GROUP)):
            for residual, kept in zip(residuals, kept_shares, strict=True):
                hat = (basis[rows] * kept) @ basis[rows].T + roots[rows] @ roots[rows].T
                residual[rows] = np.linalg.solve((1 + _ROUND_OFF) * np.eye(len(rows)) - hat, residual[rows])
