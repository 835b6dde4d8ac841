"""The search for the filter and the energy that give motions their parent's response spectrum."""

import numpy as np

from structsim.arrays import Array

DAMPING = 0.05
_TYPICAL_MISS = 0.09  # in the logarithm; larger misses are weighted up, so that the worst one falls
_SMOOTHNESS = 0.01
_LARGEST_GAIN = 3.5  # in the logarithm
_ENERGY_SLACK = 0.12  # of the parent's energy


class SpectrumFit:
    """Damped Gauss-Newton steps on the log gain at each oscillator's frequency, and on the log RMS level.

    A random process cannot have every notch of one record's spectrum, nor a pulse's peaks with its energy. The fit
    shares what must be missed between neighbouring periods and the energy.
    """

    def __init__(self, frequencies: Array, target: Array, fixed: Array, duration: float, share: float) -> None:
        """target, fixed: the spectra of the parent and of any kept pulse. share: the random part's, of the energy."""
        count = len(frequencies)
        self._target, self._fixed, self._share = np.log(target), fixed, share
        self._importance = np.append(np.where((frequencies > 0.16) & (frequencies < 5.3), 1.0, 0.4), 1.0)
        # A short motion widens an oscillator's band, as damping does.
        zeta = DAMPING + 0.3 / (2 * np.pi * frequencies[:, None] * max(duration, 1.0))
        ratio = frequencies / frequencies[:, None]
        self._transfer = 1 / ((1 - ratio**2) ** 2 + (2 * zeta * ratio) ** 2)
        gains = np.eye(count, count + 1)
        slopes = np.diff(gains, axis=0)
        self._penalty = _SMOOTHNESS * (slopes.T @ slopes + 0.1 * gains.T @ gains)
        self._unknowns, self._weights = np.zeros(count + 1), np.ones(count + 1)
        self._levels = np.log([max(1 - _ENERGY_SLACK / share, 0.2), 1 + _ENERGY_SLACK / share]) / 2

    @property
    def gains(self) -> Array:
        return self._unknowns[:-1]

    @property
    def energy(self) -> float:
        """Of the random part, as a share of the parent's."""
        return self._share * float(np.exp(2 * self._unknowns[-1]))

    def step(self, spectra: Array, power: Array) -> None:
        """From trial motions' spectra (motion, oscillator), and their power around each oscillator's frequency."""
        quarter = len(spectra) // 4
        middle = np.log(np.sort(spectra, axis=0)[quarter:-quarter]).mean(axis=0)  # a steadier median
        misses = self._importance * np.append(self._target - middle, self._share - self.energy)

        # A gain raises an oscillator by its share of that one's response. Motions are then rescaled to their energy.
        response = self._transfer * power
        slopes = np.zeros((len(misses),) * 2)
        slopes[:-1] = np.column_stack(
            [response / response.sum(axis=1, keepdims=True) - power / power.sum(), np.ones(len(power))]
        )
        slopes[:-1] *= np.clip(1 - (self._fixed / np.exp(middle)) ** 2, 0.2, 1)[:, None]
        slopes[-1, -1] = 2 * self.energy
        slopes *= self._importance[:, None]

        self._weights = np.clip(self._weights * np.clip(np.abs(misses) / _TYPICAL_MISS, 0.7, 2), 1, 100)
        normal = (slopes.T * self._weights) @ slopes
        normal += self._penalty + 0.03 * np.diag(np.diagonal(normal) + 0.1)
        pull = (slopes.T * self._weights) @ misses - self._penalty @ self._unknowns
        level = self._unknowns[-1]
        rise = np.clip(level + np.linalg.solve(normal, pull)[-1], *self._levels) - level
        change = np.linalg.solve(normal[:-1, :-1], pull[:-1] - normal[:-1, -1] * rise)
        gains = np.clip(self.gains + np.clip(change, -0.7, 0.7), -_LARGEST_GAIN, _LARGEST_GAIN)
        self._unknowns = np.append(gains, level + rise)
