"""A linear structure's response to a stationary load, as the product of the load's spectrum and the transfer function.

Its cost hardly grows with the number of inputs, where that of a recurrence in time does. It is exact in the recorded
band, and the window is long enough for its wrapped end to have died away.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy.fft

from structsim.arrays import Array, read_only
from structsim.dataset.status import SUCCESS
from structsim.excitation.base import OVERSAMPLING
from structsim.excitation.stationary import FourierWindow
from structsim.sensors.antialias import antialias_taps
from structsim.solvers.interface import Problem, Readout, Solution, Solver
from structsim.solvers.linear import solved_system
from structsim.solvers.superposition import DERIVATIVE
from structsim.solvers.transfer_function import slowest_decay
from structsim.solvers.watch import Watch, limit_readouts, limits_passed


class SpectralLoad(NamedTuple):
    """One run's inputs, as (input, frequency) on a window at the recording rate."""

    spectrum: Array
    window: FourierWindow
    samples: int  # to be recorded
    margin: int  # more samples that are wanted at each end

    def recorded(self) -> Array:
        """The load as a sensor would record it."""
        return self._replace(margin=0).signal(self.spectrum * _antialias(self.window.size))

    def signal(self, spectrum: Array) -> Array:
        period = scipy.fft.irfft(spectrum, self.window.size, overwrite_x=True)
        start = self.window.zero - self.margin
        return np.ascontiguousarray(period[:, start : start + self.samples + 2 * self.margin])


class FourierSolver(Solver):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._system = solved_system(problem)
        self.decay = slowest_decay(self._system.masses, self._system.damping)
        self._watch = Watch(problem, self._system)

    def solve(self, loads: Sequence[SpectralLoad]) -> list[Solution]:
        return [self._solution(load) for load in loads]

    def _solution(self, load: SpectralLoad) -> Solution:
        omega = (2 * np.pi * load.window.frequencies).astype(np.float32)
        modal = self._modal_response(load.spectrum, omega)
        recorded = self._signals(self.problem.recorded, load, modal, omega)
        warnings = []
        # No sum of sines passes the sum of their amplitudes.
        bounds = 2 / load.window.size * np.abs(modal.view(np.float32)).sum(axis=1)
        if self._watch.may_be_passed(bounds):
            limits = self._watch.exposed
            warnings = limits_passed(limits, self._signals(limit_readouts(limits, self.problem), load, modal, omega))
        return Solution(SUCCESS, recorded, warnings=warnings)

    def _modal_response(self, spectrum: Array, omega: Array) -> Array:
        """(oscillator, frequency)"""
        system = self._system
        forces = _product(system.shares, spectrum)
        if system.rates.any():
            forces += 1j * omega * _product(system.rates, spectrum)
        real = 1 - system.masses.astype(np.float32)[:, None] * omega**2
        imaginary = system.damping.astype(np.float32)[:, None] * omega
        inverse_square = 1 / (real**2 + imaginary**2)  # several times quicker than a complex division
        receptance = np.empty_like(forces)
        receptance.real = real * inverse_square
        receptance.imag = -imaginary * inverse_square
        forces *= receptance
        return forces

    def _signals(
        self, readouts: Mapping[str, Readout], load: SpectralLoad, modal: Array, omega: Array
    ) -> dict[str, Array]:
        antialias = _antialias(load.window.size)
        signals = {}
        for name, (quantity, rows, through) in readouts.items():
            spectrum = _product(rows @ self._system.shapes, modal)
            spectrum *= (1j * omega) ** DERIVATIVE[quantity] * antialias
            if through.any():
                spectrum += _product(through, load.spectrum) * antialias
            signals[name] = load.signal(spectrum)
        return signals


def _product(matrix: Array, spectra: Array) -> Array:
    """A real matrix times complex rows, as one real product."""
    pairs = np.ascontiguousarray(spectra, np.complex64).view(np.float32)
    return np.asarray(matrix.astype(np.float32) @ pairs).view(np.complex64)


@lru_cache(maxsize=16)
def _antialias(size: int) -> Array:
    """The anti-alias filter's gain at the frequencies of a window. It has no delay, so the gain is its size."""
    gain = np.abs(scipy.fft.rfft(antialias_taps(OVERSAMPLING), size * OVERSAMPLING))
    return read_only(gain[: size // 2 + 1].astype(np.float32))
