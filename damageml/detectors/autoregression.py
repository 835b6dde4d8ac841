"""Stationary Gaussian processes, described by the covariance of a few consecutive samples.

Windows here are (example, time, channel), so that consecutive samples of all channels lie side by side.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import solve_triangular

from structsim.arrays import Array

_CHUNK = 1 << 20  # values of overlapping stretches that are copied out at a time


def lag_products(windows: Array, order: int) -> Array:
    """The sum of z z^T, where z is any order + 1 consecutive samples within one window.

    Only the first block row takes a pass over the data. Each next one differs from it by the windows' two ends.
    """
    count, length, width = windows.shape
    starts = length - order  # of stretches, in each window
    early = windows.copy()
    early[:, starts:] = 0
    rows = count * length - order
    flat = np.ascontiguousarray(windows).reshape(-1, width)
    shifted = np.ndarray((order + 1, rows, width), flat.dtype, flat, strides=(flat.strides[0], *flat.strides))
    first_row = early.reshape(-1, width)[:rows].T @ shifted  # (lag, channel, channel)
    head = windows[:, :order].reshape(count, -1)
    tail = windows[:, starts:].reshape(count, -1)
    products = np.empty(((order + 1) * width,) * 2)
    products[:width] = first_row.transpose(1, 0, 2).reshape(width, -1)
    products[width:, :width] = products[:width, width:].T
    products[width:, width:] = tail.T @ tail - head.T @ head
    # Loading numba for this one loop would cost 100 MB, and more time than it saves.
    for row in range(width, len(products), width):
        products[row : row + width, width:] += products[row - width : row, :-width]
    return products


class Whitener:
    """The exact likelihood of a window under each of several processes, blind to offsets and to one common scale.

    With a covariance of L L^T, the inverse of L whitens a window's first order + 1 samples. Its last block row is
    the autoregression, which whitens every later sample.
    """

    def __init__(self, covariances: Array, width: int, length: int) -> None:
        count, size, _ = covariances.shape
        self._later = length - size // width  # samples after the first stretch
        self._freedom = width * (length - 1)  # values in a window, less its offsets
        inverse = np.array([solve_triangular(low, np.eye(size), lower=True) for low in np.linalg.cholesky(covariances)])
        self._head = np.ascontiguousarray(inverse.reshape(-1, size).T, np.float32)
        self._tail = np.ascontiguousarray(inverse[:, -width:].reshape(-1, size).T, np.float32)

        # What a constant on each channel becomes when whitened. That part of a window is projected out.
        head = inverse.reshape(count, size, -1, width).sum(axis=2)
        tail = head[:, -width:]
        normal = np.linalg.cholesky(head.mT @ head + self._later * tail.mT @ tail)
        self._offsets = np.linalg.solve(normal, np.concatenate([head, tail], axis=1).mT).mT
        gains = np.log(np.diagonal(inverse, axis1=1, axis2=2))
        volume = np.log(np.diagonal(normal, axis1=1, axis2=2)).sum(axis=1)
        self._constant = gains.sum(axis=1) + self._later * gains[:, -width:].sum(axis=1) - volume

    def log_likelihood(self, windows: Array) -> Array:
        """(example, process)"""
        count, _, width = windows.shape
        size = len(self._head)
        processes = len(self._constant)
        flat = windows.reshape(count, -1)
        head = (flat[:, :size] @ self._head).reshape(count, processes, size)
        energy = np.einsum("epk,epk->ep", head, head).astype(float)
        total = np.zeros((count, processes, width), np.float32)
        stretches = sliding_window_view(flat, size, axis=1)[:, width::width]
        step = max(_CHUNK // (count * size), 1)
        for first in range(0, self._later, step):
            some = np.ascontiguousarray(stretches[:, first : first + step]).reshape(-1, size)
            tail = (some @ self._tail).reshape(count, -1, processes * width)
            energy += np.einsum("etk,etk->ek", tail, tail).reshape(total.shape).sum(axis=2)
            total += tail.sum(axis=1).reshape(total.shape)
        along_offsets = np.concatenate([head, total], axis=2).transpose(1, 0, 2) @ self._offsets
        energy -= (along_offsets**2).sum(axis=2).T
        return self._constant - self._freedom / 2 * np.log(np.maximum(energy, 1e-30))
