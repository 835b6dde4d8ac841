"""Random-phase sums made usable: filtered to the parent's response spectrum, brought to rest, and scaled."""

from collections.abc import Sequence

import numpy as np
import scipy.fft

from structsim.arrays import Array
from structsim.errors import InputError
from structsim.excitation.baseline import BaselineCorrection
from structsim.excitation.measures import DAMPING, oscillator_bank
from structsim.excitation.motions.fitting import SpectrumFit
from structsim.excitation.motions.hilbert import Knots
from structsim.excitation.motions.phase_sum import PhaseSum
from structsim.excitation.motions.pulse import velocity_pulse
from structsim.excitation.record import Record

SAMPLES = range(64, 500_001)  # of a parent: fewer hold no spectrum, and more take too long to decompose
BLOCK = 16  # motions made at a time
# Close together where spectra are usually judged, and sparser above.
_OSCILLATORS = np.append(np.geomspace(0.1, 10, 136), np.geomspace(11.5, 33, 8))  # Hz
_SHORTEST_PERIOD = 3  # samples: the stiffest oscillator that a record still resolves
_LEAST_RANDOM = 0.5  # of the energy that is left without the pulse: the random part gets no less
_STRONG_SHAKING = (0.05, 0.75)  # the shares of Arias intensity between which it lasts
_TRIALS = (2, 2, 2, 2, 2, 2, 4, 4, 4, 8, 12)  # blocks in each round of the fit; only the last rounds need precision
_PULL = 0.6  # the share of its own miss, in the logarithm, that each motion is then filtered by


class MotionModel:
    """Fitted to one parent. It holds no state, so threads can share it."""

    def __init__(self, parent: Record, *, keep_pulse: bool = False) -> None:
        self.parent = parent
        samples = len(parent.acceleration)
        dt = parent.dt
        if samples not in SAMPLES or not np.ptp(parent.acceleration):
            raise InputError(f"{parent.name}: a parent must vary, over {SAMPLES[0]} to {SAMPLES[-1]:,} samples")
        signal = (parent.acceleration - parent.acceleration.mean()) / parent.pga
        self._baseline = BaselineCorrection(samples, dt)
        self._pulse = self._baseline(velocity_pulse(signal, dt)) if keep_pulse else np.zeros(samples)
        rest = self._baseline(signal) - self._pulse
        self._sum = PhaseSum(rest, dt)
        oscillators = _OSCILLATORS[1 / (_SHORTEST_PERIOD * dt) >= _OSCILLATORS]
        self._knots = Knots(self._sum.frequencies, oscillators)
        self._spectrum = oscillator_bank(1 / oscillators, dt, DAMPING)
        self._target, of_pulse = self._spectrum(np.array([signal, self._pulse]))

        energy = signal @ signal
        share = max(energy - self._pulse @ self._pulse, _LEAST_RANDOM * rest @ rest) / energy
        duration = parent.significant_duration(*_STRONG_SHAKING)
        fit = SpectrumFit(oscillators, self._target, of_pulse, duration, float(share))
        self._calibrate(fit, energy)

    def _calibrate(self, fit: SpectrumFit, parent_energy: float) -> None:
        """Set the filter and the energy. Every round tries the same sums, so that their chance does not move it."""
        rng = np.random.default_rng(0)
        trials = [self._sum.transforms([rng] * BLOCK) for _ in range(max(_TRIALS))]
        density = np.mean([(np.abs(block) ** 2).mean(axis=0) for block in trials], axis=0)
        self._adopt(fit, parent_energy)
        for blocks in _TRIALS:
            spectra = np.vstack([self._spectra(block * self._gain) for block in trials[:blocks]])
            fit.step(spectra, self._knots.gather(density * self._gain**2))
            self._adopt(fit, parent_energy)

    def _adopt(self, fit: SpectrumFit, parent_energy: float) -> None:
        self._gain = self._filter(fit.gains)
        self._energy = fit.energy * parent_energy

    def motions(self, generators: Sequence[np.random.Generator]) -> Array:
        """(motion, time) in m/s2, one from each generator."""
        transforms = self._sum.transforms(generators) * self._gain
        transforms *= self._filter(_PULL * np.log(self._target / self._spectra(transforms)))
        return self._finished(transforms) * self.parent.pga

    def _filter(self, gains: Array) -> Array:
        """From log gains at the oscillators to gains at every frequency."""
        return np.exp(self._knots.spread(gains.astype(np.float32)))

    def _spectra(self, transforms: Array) -> Array:
        """The finished motions' response spectra, (motion, oscillator)."""
        return self._spectrum(self._finished(transforms))

    def _finished(self, transforms: Array) -> Array:
        """The motions in time, for a parent whose peak is 1: at rest at the end, scaled, and with the pulse."""
        motions = self._baseline(scipy.fft.irfft(transforms, self._sum.length)[:, : self._sum.samples])
        motions *= np.sqrt(self._energy / np.einsum("mt,mt->m", motions, motions))[:, None]
        motions += self._pulse
        return motions
