"""A window as the coefficients of its own vector autoregression."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from damageml.data.windows import Windows, standardised
from damageml.detectors.autoregression import lag_products
from structsim.arrays import Array
from structsim.errors import InputError
from structsim.settings import Count, Settings

_HIGHEST = 64  # order
_LIMIT = 1 << 15  # features


class Order(Settings):
    order: Count | None


class Features(NamedTuple):
    """The coefficients change smoothly with the structure, and hardly at all with the level of the load.

    White noise of variance `floor` is added first. It silences coefficients that only sensor noise would decide.
    They are then scaled so that each direction counts by what it changes in the prediction.
    """

    floor: Array
    left: Array
    right: Array

    def __call__(self, windows: Array) -> Array:
        width = len(self.right)
        found = [
            _coefficients(matrix, width, float(self.floor))[0]
            for matrix in _covariances(windows, len(self.left) // width)
        ]
        return (self.left @ np.array(found) @ self.right).reshape(len(windows), -1).astype(np.float32)


def choose_order(windows: Windows, size: int, asked: int | None) -> int:
    """For a stretch of about `size` values, unless the window is too short to fit as many."""
    order = asked or int(np.clip(size // windows.width - 1, 2, _HIGHEST))
    order = asked or max(min(order, windows.length // (2 * windows.width), windows.length // 4), 1)
    if order >= windows.length:
        raise InputError(f"order should be a whole number from 1 to {windows.length - 1}, not {order}")
    if order * windows.width**2 > _LIMIT:
        raise InputError(f"{windows.width} channels at order {order} give over {_LIMIT:,} features; choose fewer")
    return order


def extract(windows: Windows, order: int, floors: Sequence[float]) -> list[tuple[Features, Array]]:
    """For each floor: the map to features, scaled for these windows, and their own features."""
    width, size = windows.width, order * windows.width
    tables = [np.empty((len(windows), size, width), np.float32) for _ in floors]
    past, errors = np.zeros((size, size)), np.zeros((len(floors), width, width))
    for rows, chunk in windows.chunks():
        for row, covariance in enumerate(_covariances(chunk, order), rows.start):
            past += covariance[:size, :size]
            for table, error, floor in zip(tables, errors, floors, strict=True):
                table[row], left_over = _coefficients(covariance, width, floor)
                error += left_over
    found = []
    for table, error, floor in zip(tables, errors / len(windows), floors, strict=True):
        left = np.linalg.cholesky(past / len(windows) + floor * np.eye(size)).T
        features = Features(np.array(floor), left, np.linalg.inv(np.linalg.cholesky(error)).T)
        for first in range(0, len(table), 256):
            table[first : first + 256] = features.left @ table[first : first + 256] @ features.right
        found.append((features, table.reshape(len(table), -1)))
    return found


def _covariances(windows: Array, order: int) -> list[Array]:
    return [lag_products(one[None], order) / (len(one) - order) for one in standardised(windows, np.float32)]


def _coefficients(covariance: Array, width: int, floor: float) -> tuple[Array, Array]:
    """The weights of the past samples in the next one, and the covariance of what they leave."""
    noisy = covariance + floor * np.eye(len(covariance))
    weights = lapack.dposv(noisy[:-width, :-width].T, noisy[:-width, -width:], lower=True)[1]
    return weights, noisy[-width:, -width:] - noisy[-width:, :-width] @ weights
