"""Modal superposition, computed only at the samples that are wanted.

Filtering commutes with a linear system. So the anti-alias filter runs on the few inputs instead of the many outputs,
and the steps between two recorded samples fold into one.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from structsim.arrays import Array
from structsim.kernels.modal import ModalFilter
from structsim.kernels.oscillators import Oscillators
from structsim.solvers.interface import Readout
from structsim.solvers.transfer_function import TransferFunction

REACH = 2  # load samples on each side of a recorded one that act on it directly
DERIVATIVE = {"displacement": 0, "velocity": 1, "acceleration": 2}
_FITTED_BAND = 0.9  # of the recording's Nyquist frequency; the anti-alias filter has halved the signal there
_FITTED_FREQUENCIES = 24  # several for each of the five taps


class _Output(NamedTuple):
    recurrence: ModalFilter
    shapes: Array  # (output, ringing mode)
    direct: Array  # (output, input, tap)


class Superposition:
    """Some readouts at every `stride`-th sample of a load whose samples are `dt` apart.

    With `substeps`, they are Newmark's own samples. Without, they are the exact response, free of aliasing.
    """

    def __init__(
        self, system: TransferFunction, readouts: Mapping[str, Readout], dt: float, stride: int, substeps: int | None
    ) -> None:
        self._system = system
        self._stride = stride
        self._substeps = substeps
        self._band = _band(dt, stride)
        # A mode above the load's Nyquist frequency only follows the load, so a few taps replace its recurrence.
        self._ringing = system.masses > (0 if substeps else (dt / np.pi) ** 2)
        self._masses = system.masses[self._ringing]
        damping = system.damping[self._ringing]
        oscillators = Oscillators.fold(1 / self._masses, damping / self._masses, dt, substeps=substeps)

        # The oscillators are driven by the load and, where damping couples the modes, by its rate too.
        self._drives = [(system.shares, oscillators)]
        if system.rates.any():
            self._drives.append((system.rates, oscillators.differentiated()))
        transition = np.linalg.matrix_power(oscillators.transition, stride)
        gain = np.asarray(sum(self._gain(weights, driven) for weights, driven in self._drives))
        self._outputs = {name: self._output(readout, transition, gain) for name, readout in readouts.items()}

    def respond(self, loads: Array, zero: int, samples: int) -> dict[str, Array]:
        """Each signal as (output, samples), from rest. Time starts at loads[:, zero]."""
        return {
            name: recurrence.superpose(loads, shapes, direct, samples, origin=zero - REACH, dtype=np.float32)
            for name, (recurrence, shapes, direct) in self._outputs.items()
        }

    def _gain(self, weights: Array, oscillators: Oscillators) -> Array:
        """What each tap of each input adds to the state over a stride, as (mode, input, tap, 2)."""
        by_tap = np.zeros((len(oscillators.gain), _taps(self._stride), 2))
        gain = oscillators.gain
        for tap in reversed(range(REACH, REACH + self._stride)):
            by_tap[:, tap] = gain
            gain = np.einsum("mij,mj->mi", oscillators.transition, gain)
        by_input = weights[self._ringing] / self._masses[:, None]
        return by_input[:, :, None, None] * by_tap[:, None]

    def _output(self, readout: Readout, transition: Array, gain: Array) -> _Output:
        assert readout.quantity != "force"  # a linear structure's forces are read from its displacements
        system = self._system
        band = self._band
        shapes = readout.rows @ system.shapes
        direct = readout.through[:, :, None] * (band.centre if self._substeps else band.taps(band.interpolation))
        for order, (weights, driven) in enumerate(self._drives):
            reading, own = driven.reading(readout.quantity)
            missing = band.exact(system.masses, system.damping, DERIVATIVE[readout.quantity] + order)
            missing[self._ringing] -= band.sampled(driven, reading) / self._masses[:, None]
            taps = band.taps(missing)
            if self._substeps:
                taps[self._ringing] = np.outer(own / self._masses, band.centre)
            direct = direct + np.tensordot(shapes, weights[:, :, None] * taps[:, None], 1)
        return _Output(ModalFilter(transition, gain, reading, self._stride), shapes[:, self._ringing], direct)


def _taps(stride: int) -> int:
    """The load samples that one step reads: those that drive it, and those around the sample that it gives."""
    return REACH + max(stride, REACH + 1)


class _Band:
    """Frequency responses over the recorded band, and the taps that match them.

    Sampling the response to a load with corners folds the corners' high frequencies into the band. A sensor with an
    anti-alias filter sees none of them. The difference has no resonances, so five taps remove it.
    """

    def __init__(self, dt: float, stride: int) -> None:
        top = _FITTED_BAND * np.pi / stride
        # Just off the imaginary axis, where no undamped mode can make a response infinite.
        phase = top * (0.01 + 1j * np.linspace(0.02, 1, _FITTED_FREQUENCIES))
        self._s = phase / dt
        self._z = np.exp(phase)
        self.interpolation = (np.sinh(phase / 2) / (phase / 2)) ** 2
        delays = self._z[:, None] ** np.arange(-REACH, REACH + 1)
        self._fit = np.zeros((2 * len(phase), _taps(stride)))
        self._fit[:, : 2 * REACH + 1] = np.linalg.pinv(np.vstack([delays.real, delays.imag]), rcond=1e-7).T
        self.centre = np.zeros(_taps(stride))
        self.centre[REACH] = 1.0

    def exact(self, masses: Array, damping: Array, derivative: int) -> Array:
        s = self._s
        return self.interpolation * s**derivative / (masses[:, None] * s**2 + damping[:, None] * s + 1)

    def sampled(self, oscillators: Oscillators, reading: Array) -> Array:
        """reading (z I - transition)^-1 gain"""
        (a, b), (c, d) = oscillators.transition.transpose(1, 2, 0)[..., None]
        g, h = oscillators.gain.T[..., None]
        r, s = reading.T[..., None]
        z = self._z
        return (r * ((z - d) * g + b * h) + s * (c * g + (z - a) * h)) / ((z - a) * (z - d) - b * c)

    def taps(self, response: Array) -> Array:
        return np.concatenate([response.real, response.imag], axis=-1) @ self._fit


_band = lru_cache(maxsize=16)(_Band)
