"""Bring ground motions to rest."""

import numpy as np

from structsim.arrays import Array
from structsim.excitation.measures import integral

CORNER = 0.04  # Hz: under the frequency of any building, so that none feels what is taken away
_FADE = 0.2  # s, at each end
_FADES_IN_A_MOTION = 20  # a short motion fades over no more than this part of its length
_CONDITIONS = 2  # no final velocity, and no final displacement
_MOST_TERMS = 60  # cosines; each is as long as the motion, so a very long one gets a lower corner instead


class BaselineCorrection:
    """A high-pass filter that keeps a motion's length, and ends it with no velocity and no displacement.

    It subtracts the slow cosines that leave the least mean square displacement under those two conditions. The
    acceleration fades in and out, so that every rule of integration finds the same end.
    """

    def __init__(self, samples: int, dt: float, corner: float = CORNER) -> None:
        # The cosines up to the corner, the constant, and one more for each condition.
        terms = min(int(2 * corner * samples * dt) + 1 + _CONDITIONS, _MOST_TERMS, samples)
        from_end = np.minimum(np.arange(samples), np.arange(samples)[::-1])
        fade_samples = min(_FADE / dt, samples / _FADES_IN_A_MOTION)
        self._fade = np.sin(np.pi / 2 * np.minimum(from_end / fade_samples, 1)) ** 2
        self._slow = self._fade * np.cos(np.pi * np.arange(terms)[:, None] * np.linspace(0, 1, samples))

        last_sample = np.eye(1, samples, samples - 1)
        final_velocity = _adjoint(last_sample)
        final_displacement = _adjoint(final_velocity)
        ends = np.vstack([final_velocity, final_displacement])

        # Some mixtures of the cosines change neither end. The least displacement is at right angles to all of theirs.
        _, _, mixtures = np.linalg.svd(ends @ self._slow.T)
        displacements = integral(integral(self._slow, 1 / samples), 1 / samples)
        free = mixtures[_CONDITIONS:] @ displacements
        free /= np.linalg.norm(free, axis=1, keepdims=True)

        # Each row of `measures` is a linear function of the acceleration, which the subtracted part must share.
        measures = np.vstack([ends, _adjoint(_adjoint(free))])
        self._weights = np.linalg.solve(measures @ self._slow.T, measures).T

    def __call__(self, accelerations: Array) -> Array:
        """The corrected motions, with time along the last axis."""
        faded = accelerations * self._fade
        faded -= (faded @ self._weights) @ self._slow
        return faded


def _adjoint(weights: Array) -> Array:
    """The weights on a signal that equal these weights on its running integral, for a duration of 1."""
    later = np.cumsum(weights[:, ::-1], axis=1)[:, ::-1]
    result = later - weights / 2
    result[:, 0] -= later[:, 0] / 2
    return result / weights.shape[1]
