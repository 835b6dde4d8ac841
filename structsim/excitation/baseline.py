"""Bring ground motions to rest."""

import numpy as np

from structsim.arrays import Array
from structsim.excitation.measures import integral

_CORNER = 0.04  # Hz
_FADE = 0.2  # s
_MOST_TERMS = 60


class Baseline:
    """A high-pass filter that keeps a motion's length, and ends it with no velocity and no displacement.

    It subtracts the slow cosines that leave the least mean square displacement under those two conditions. The
    acceleration fades in and out, so that every rule of integration finds the same end.
    """

    def __init__(self, samples: int, dt: float) -> None:
        terms = min(int(2 * _CORNER * samples * dt) + 3, _MOST_TERMS, samples)
        from_end = np.minimum(np.arange(samples), np.arange(samples)[::-1])
        self._fade = np.sin(np.pi / 2 * np.minimum(from_end / min(_FADE / dt, samples / 20), 1)) ** 2
        self._slow = self._fade * np.cos(np.pi * np.arange(terms)[:, None] * np.linspace(0, 1, samples))
        displacements = integral(integral(self._slow, 1 / samples), 1 / samples)
        last = np.eye(1, samples, samples - 1)
        final_velocity = _adjoint(last)
        ends = np.vstack([final_velocity, _adjoint(final_velocity)])
        # Each row of `measures` is a linear function of the acceleration, which the subtracted part must share.
        free = np.linalg.svd(ends @ self._slow.T)[2][2:] @ displacements
        measures = np.vstack([ends, _adjoint(_adjoint(free / np.linalg.norm(free, axis=1, keepdims=True)))])
        self._weights = np.linalg.solve(measures @ self._slow.T, measures).T

    def __call__(self, accelerations: Array) -> Array:
        faded = accelerations * self._fade
        faded -= (faded @ self._weights) @ self._slow
        return faded


def _adjoint(weights: Array) -> Array:
    """The weights on a signal that equal these weights on its running integral, for a duration of 1."""
    later = np.cumsum(weights[:, ::-1], axis=1)[:, ::-1]
    result = later - weights / 2
    result[:, 0] -= later[:, 0] / 2
    return result / weights.shape[1]
