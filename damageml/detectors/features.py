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

STRETCH = 208  # values that predict the next sample, with it; more resolve more modes, but need more training runs
_LOWEST_ORDER = 2  # the least that can hold an oscillation
_HIGHEST_ORDER = 64
_MOST_FEATURES = 1 << 15  # so that thousands of windows' features fit in memory
_SCALED_TOGETHER = 256  # windows, so that no second table is needed


class OrderParameter(Settings):
    order: Count | None


class Features(NamedTuple):
    """The coefficients change smoothly with the structure, and hardly at all with the level of the load.

    White noise of variance `floor` is added first. It silences coefficients that only sensor noise would decide.
    They are then scaled so that each direction counts by what it changes in the prediction.
    """

    floor: Array
    left: Array  # a root of the past samples' covariance
    right: Array  # an inverse root of the prediction errors' covariance

    def __call__(self, windows: Array) -> Array:
        width = len(self.right)
        covariances = _covariances(windows, order=len(self.left) // width)
        coefficients = np.array([_autoregression(one, width, float(self.floor))[0] for one in covariances])
        return self.scaled(coefficients).reshape(len(windows), -1).astype(np.float32)

    def scaled(self, coefficients: Array) -> Array:
        return self.left @ coefficients @ self.right


def choose_order(windows: Windows, stretch: int, asked: int | None) -> int:
    """For a stretch of about so many values, unless the window is too short to fit as many."""
    wanted = int(np.clip(stretch // windows.width - 1, _LOWEST_ORDER, _HIGHEST_ORDER))
    affordable = min(windows.length // (2 * windows.width), windows.length // 4)  # two samples or more a coefficient
    order = asked or max(min(wanted, affordable), 1)
    if order >= windows.length:
        raise InputError(f"order should be a whole number from 1 to {windows.length - 1}, not {order}")
    if order * windows.width**2 > _MOST_FEATURES:
        raise InputError(
            f"{windows.width} channels at order {order} give over {_MOST_FEATURES:,} features; choose fewer"
        )
    return order


def extract(windows: Windows, order: int, floors: Sequence[float]) -> list[tuple[Features, Array]]:
    """For each floor: the map to features, scaled for these windows, and their own features."""
    width = windows.width
    size = order * width
    tables = [np.empty((len(windows), size, width), np.float32) for _ in floors]
    past = np.zeros((size, size))
    errors = np.zeros((len(floors), width, width))
    for rows, chunk in windows.chunks():
        for row, covariance in enumerate(_covariances(chunk, order), rows.start):
            past += covariance[:size, :size]
            for table, error, floor in zip(tables, errors, floors, strict=True):
                table[row], own_error = _autoregression(covariance, width, floor)
                error += own_error

    found = []
    for table, error, floor in zip(tables, errors / len(windows), floors, strict=True):
        left = np.linalg.cholesky(past / len(windows) + floor * np.eye(size)).T
        right = np.linalg.inv(np.linalg.cholesky(error)).T
        features = Features(np.array(floor), left, right)
        for first in range(0, len(table), _SCALED_TOGETHER):
            rows = slice(first, first + _SCALED_TOGETHER)
            table[rows] = features.scaled(table[rows])
        found.append((features, table.reshape(len(table), -1)))
    return found


def _covariances(windows: Array, order: int) -> list[Array]:
    """Of order + 1 consecutive samples, in each window."""
    return [lag_products(one[None], order) / (len(one) - order) for one in standardised(windows, np.float32)]


def _autoregression(covariance: Array, width: int, floor: float) -> tuple[Array, Array]:
    """The weights of the past samples in the next one, and the covariance of what they leave."""
    noisy = covariance.copy()
    noisy.ravel()[:: len(noisy) + 1] += floor
    past = slice(None, -width)
    present = slice(-width, None)
    weights = lapack.dposv(noisy[past, past].T, noisy[past, present], lower=True)[1]
    return weights, noisy[present, present] - noisy[present, past] @ weights
