"""Weighted ridge regression, with each group's prediction from all the other groups in closed form."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple, Self

import numpy as np
import scipy.linalg
from scipy.linalg import blas

from structsim.arrays import Array

_PENALTIES = np.geomspace(1e-6, 10, 15)  # times the mean eigenvalue, two to a decade
_LARGEST_GROUP = 1024  # rows that are held out together; the cost grows with their cube
_BLOCK = 512  # rows or columns of the features that are in double precision at a time
_HAT_VALUES = 1 << 20  # in the hat matrices, and their factors, that are made at once
_ROUND_OFF = 1e-12


class Linear(NamedTuple):
    weights: Array  # (feature, output)
    offset: Array

    def __call__(self, features: Array) -> Array:
        return features @ self.weights + self.offset

    def shifted(self, change: Array) -> Self:
        return self._replace(offset=self.offset + change)


class _Design:
    """The centred and weighted features Z, with the squares of their singular values and their left vectors U.

    Z and U can each take gigabytes, so they are made a block at a time, from the smaller of the two Gram matrices.
    """

    def __init__(self, X: Array, roots: Array) -> None:
        self._X = X
        self._roots = roots
        self._blocks = _slices(len(X))
        self.mean = np.sum([roots[rows, 0] ** 2 @ X[rows] for rows in self._blocks], axis=0)
        self._is_wide = len(X) <= X.shape[1]
        gram = np.zeros((min(X.shape),) * 2, order="F")
        for part in _slices(max(X.shape)):
            block = self._part(slice(None), part).T if self._is_wide else self._part(part)
            gram = blas.dsyrk(1.0, block.T, 1.0, gram, lower=True, overwrite_c=True)
        values, vectors = scipy.linalg.eigh(gram, driver="evd", overwrite_a=True, check_finite=False)
        first = np.searchsorted(values, _ROUND_OFF * max(values[-1], 1e-300), "right")
        self.energies = values[first:]
        self._vectors = vectors[:, first:]

    def _part(self, rows: Array | slice, columns: slice = slice(None)) -> Array:
        return (self._X[rows, columns] - self.mean[columns]) * self._roots[rows]

    def basis(self, rows: Array) -> Array:
        """U[rows]"""
        return self._vectors[rows] if self._is_wide else self._part(rows) @ self._vectors / np.sqrt(self.energies)

    def projections(self, targets: Array) -> Array:
        """U^T targets"""
        if self._is_wide:
            return self._vectors.T @ targets
        return self._vectors.T @ self._transposed_times(targets) / np.sqrt(self.energies)[:, None]

    def slopes(self, coordinates: Array) -> Array:
        """Z^T U coordinates"""
        if self._is_wide:
            return self._transposed_times(self._vectors @ coordinates)
        return self._vectors @ (np.sqrt(self.energies)[:, None] * coordinates)

    def _transposed_times(self, matrix: Array) -> Array:
        return np.asarray(sum(self._part(rows).T @ matrix[rows] for rows in self._blocks))


def _slices(count: int) -> list[slice]:
    return [slice(first, first + _BLOCK) for first in range(0, count, _BLOCK)]


def ridge(X: Array, Y: Array, weights: Array, groups: Array, misfit: Callable[[Array], float]) -> tuple[Linear, Array]:
    """The map whose held-out predictions have the least `misfit`, and those predictions."""
    roots = np.sqrt(weights / weights.sum())[:, None]
    mean_target = roots[:, 0] ** 2 @ Y
    targets = (Y - mean_target) * roots

    design = _Design(X, roots)
    energies = design.energies
    penalties = _PENALTIES * (energies.mean() if len(energies) else 1.0)
    projections = design.projections(targets)
    kept_shares = energies / (energies + penalties[:, None])  # (penalty, direction)
    fits = kept_shares[:, :, None] * projections
    held_out = np.empty((len(penalties), *Y.shape))
    for rows in _groups_of_one_size(groups):
        flat = rows.ravel()
        basis = design.basis(flat)
        residuals = (targets[flat] - basis @ fits).reshape(len(penalties), *rows.shape, -1)
        _hold_out(residuals, basis.reshape(*rows.shape, -1), kept_shares, roots[rows])
        held_out[:, rows] = Y[rows] - residuals / roots[rows]

    best = int(np.argmin([misfit(predictions) for predictions in held_out]))
    slopes = design.slopes(projections / (energies + penalties[best])[:, None])
    return Linear(slopes, mean_target - design.mean @ slopes), held_out[best]


def _groups_of_one_size(groups: Array) -> Iterator[Array]:
    """The rows of a few groups at a time, as (group, member)."""
    by_size: dict[int, list[Array]] = {}
    for members in np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1]):
        if len(members):
            for rows in np.array_split(members, math.ceil(len(members) / _LARGEST_GROUP)):
                by_size.setdefault(len(rows), []).append(rows)
    for size, own in by_size.items():
        step = max(_BLOCK // size, 1)
        for first in range(0, len(own), step):
            yield np.array(own[first : first + step])


def _hold_out(residuals: Array, basis: Array, kept_shares: Array, roots: Array) -> None:
    """Leaving a group out turns its residuals r into (I - H)^-1 r, where H is its block of the hat matrix.

    The residuals, (penalty, group, member, output), are changed in place.
    """
    groups, size, directions = basis.shape
    complement = (1 + _ROUND_OFF) * np.eye(size) - roots @ roots.mT  # all but the penalised part of I - H
    step = max(_HAT_VALUES // (groups * size * max(size, directions)), 1)
    for first in range(0, len(kept_shares), step):
        some = slice(first, first + step)
        hat = (basis * kept_shares[some, None, None]) @ basis.mT
        residuals[some] = np.linalg.solve(complement - hat, residuals[some])
