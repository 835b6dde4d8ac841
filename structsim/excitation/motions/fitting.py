"""The search for the filter and the energy that give motions their parent's response spectrum."""

import numpy as np

from structsim.arrays import Array
from structsim.excitation.measures import DAMPING

# What counts as a miss. Spectra and gains are in their logarithms.
_BUILDING_BAND = (0.16, 5.3)  # Hz: periods from about 0.2 to 6 s, where buildings have their main modes
_OUTSIDE_IMPORTANCE = 0.4  # of a miss outside that band
_TYPICAL_MISS = 0.09  # larger misses are weighted up, so that the worst one falls
_REWEIGHTING = (0.7, 2)  # the range of a weight's change in one round, which keeps weights from swinging
_WEIGHTS = (1, 100)  # and the range of a weight

# What holds the unknowns back, at the price of a closer fit.
_SMOOTHNESS = 0.01  # the penalty on differences between neighbouring gains
_SMALLNESS = 0.1  # the penalty on the gains themselves, as a share of that
_LARGEST_GAIN = 3.5
_ENERGY_SLACK = 0.12  # of the parent's energy
_LEAST_ENERGY = 0.2  # of the random part's own, however small that is beside a kept pulse

# What keeps a step short, since the slopes are estimates.
_LARGEST_STEP = 0.7  # of a gain
_MARQUARDT = 0.03  # the share by which the normal equations' diagonal is raised
_LEAST_CURVATURE = 0.1  # added to that diagonal first, for gains that move nothing
_LEAST_SENSITIVITY = 0.2  # of an oscillator whose peak the kept pulse decides

# A short motion widens an oscillator's band, as damping does. The added ratio is this over omega times the duration.
_WIDENING = 0.3
_SHORTEST_DURATION = 1.0  # s


class SpectrumFit:
    """Damped Gauss-Newton steps on the log gain at each oscillator's frequency, and on the log RMS level.

    A random process cannot have every notch of one record's spectrum, nor a pulse's peaks with its energy. The fit
    shares what must be missed between neighbouring periods and the energy.
    """

    def __init__(self, frequencies: Array, target: Array, fixed: Array, duration: float, share: float) -> None:
        """target, fixed: the spectra of the parent and of any kept pulse. share: the random part's, of the energy."""
        count = len(frequencies)
        self._target = np.log(target)
        self._fixed = fixed
        self._share = share
        # Each of these has a value for every oscillator, and then one for the energy.
        in_band = (frequencies > _BUILDING_BAND[0]) & (frequencies < _BUILDING_BAND[1])
        self._importance = np.append(np.where(in_band, 1.0, _OUTSIDE_IMPORTANCE), 1.0)
        self._unknowns = np.zeros(count + 1)
        self._weights = np.ones(count + 1)

        zeta = DAMPING + _WIDENING / (2 * np.pi * frequencies[:, None] * max(duration, _SHORTEST_DURATION))
        ratio = frequencies / frequencies[:, None]
        self._transfer = 1 / ((1 - ratio**2) ** 2 + (2 * zeta * ratio) ** 2)  # of power, as (oscillator, frequency)

        gains = np.eye(count, count + 1)
        differences = np.diff(gains, axis=0)
        self._penalty = _SMOOTHNESS * (differences.T @ differences + _SMALLNESS * gains.T @ gains)
        least_energy = max(1 - _ENERGY_SLACK / share, _LEAST_ENERGY)
        most_energy = 1 + _ENERGY_SLACK / share
        self._level_range = np.log([least_energy, most_energy]) / 2

    @property
    def gains(self) -> Array:
        """The filter's log gain at each oscillator's frequency."""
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
        slopes = self._slopes(middle, power)
        reweighting = np.clip(np.abs(misses) / _TYPICAL_MISS, *_REWEIGHTING)
        self._weights = np.clip(self._weights * reweighting, *_WEIGHTS)

        normal = (slopes.T * self._weights) @ slopes
        normal += self._penalty + _MARQUARDT * np.diag(np.diagonal(normal) + _LEAST_CURVATURE)
        pull = (slopes.T * self._weights) @ misses - self._penalty @ self._unknowns

        # The level is bounded, so it is settled first. The gains then do their best with it.
        level = self._unknowns[-1]
        rise = np.clip(level + np.linalg.solve(normal, pull)[-1], *self._level_range) - level
        change = np.linalg.solve(normal[:-1, :-1], pull[:-1] - normal[:-1, -1] * rise)
        change = np.clip(change, -_LARGEST_STEP, _LARGEST_STEP)
        gains = np.clip(self.gains + change, -_LARGEST_GAIN, _LARGEST_GAIN)
        self._unknowns = np.append(gains, level + rise)

    def _slopes(self, log_spectrum: Array, power: Array) -> Array:
        """(miss, unknown): how fast each unknown closes each miss."""
        # A gain raises an oscillator by its share of that one's response. Motions are then rescaled to their energy.
        response = self._transfer * power
        slopes = np.zeros((len(self._unknowns), len(self._unknowns)))
        slopes[:-1, :-1] = response / response.sum(axis=1, keepdims=True) - power / power.sum()
        slopes[:-1, -1] = 1.0
        random_share = 1 - (self._fixed / np.exp(log_spectrum)) ** 2
        slopes[:-1] *= np.clip(random_share, _LEAST_SENSITIVITY, 1)[:, None]
        slopes[-1, -1] = 2 * self.energy
        slopes *= self._importance[:, None]
        return slopes
