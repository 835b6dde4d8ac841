"""Weighted ridge regression, with each group's prediction from all the other groups in closed form."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.linalg

from structsim.arrays import Array

_PENALTIES = np.geomspace(1e-6, 10, 15)  # times the mean eigenvalue
_BLOCK = 1024  # rows


class Linear(NamedTuple):
    weights: Array  # (feature, output)
    offset: Array

    def __call__(self, features: Array) -> Array:
        return features @ self.weights + self.offset


def ridge(X: Array, Y: Array, weights: Array, groups: Array, misfit: Callable[[Array], float]) -> tuple[Linear, Array]:
    """The map whose held-out predictions have the least `misfit`, and those predictions."""
    roots = np.sqrt(weights / weights.sum())[:, None]
    centre, mean = (roots**2).T @ X, (roots**2).T @ Y
    scaled, targets = (X - centre) * roots, (Y - mean) * roots
    wide = len(X) <= X.shape[1]
    values, vectors = scipy.linalg.eigh(
        scaled @ scaled.T if wide else scaled.T @ scaled, driver="evd", check_finite=False
    )
    kept = values > 1e-12 * max(values[-1], 1e-300)
    values, left = values[kept], vectors[:, kept] if wide else scaled @ (vectors[:, kept] / np.sqrt(values[kept]))
    penalties = _PENALTIES * (values.mean() if len(values) else 1.0)
    along, shares = left.T @ targets, values / (values + penalties[:, None])

    # Leaving a group out turns its residuals r into (I - H)^-1 r, where H is its block of the hat matrix.
    residuals = np.array([targets - left @ (share[:, None] * along) for share in shares])
    sizes = np.bincount(groups)
    lone = sizes[groups] == 1
    leverage = shares @ (left[lone] ** 2).T + roots[lone, 0] ** 2
    residuals[:, lone] /= np.maximum(1 - leverage, 1e-12)[:, :, None]
    for rows in (np.flatnonzero(groups == group) for group in np.flatnonzero(sizes > 1)):
        for part in np.array_split(rows, -(-len(rows) // _BLOCK)):
            for residual, share in zip(residuals, shares, strict=True):
                hat = (left[part] * share) @ left[part].T + roots[part] @ roots[part].T
                residual[part] = np.linalg.solve((1 + 1e-12) * np.eye(len(part)) - hat, residual[part])
    held_out = Y - residuals / roots
    best = int(np.argmin([misfit(predictions) for predictions in held_out]))
    slopes = scaled.T @ (left @ (along / (values + penalties[best])[:, None]))
    return Linear(slopes, (mean - centre @ slopes)[0]), held_out[best]
