"""A linear structure's response, computed only at the recording rate.

Filtering commutes with a linear system. So the anti-alias filter runs on the few inputs instead of the many outputs,
and the steps between two recorded samples fold into one.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from structsim.arrays import Array, Sparse
from structsim.kernels.modal import ModalFilter
from structsim.kernels.oscillators import Oscillators, Quantity
from structsim.model.structure import Structure

REACH = 2  # load samples on each side of a recorded one that act on it directly
_DERIVATIVE = {"displacement": 0, "velocity": 1, "acceleration": 2}


class Readout(NamedTuple):
    """A signal: rows times a quantity of the DOFs, plus `through` (output, input) times the load."""

    quantity: Quantity
    rows: Sparse
    through: Array


class Grid(NamedTuple):
    """The load is linear between samples `dt` apart, and every `stride`-th is recorded."""

    dt: float
    stride: int
    substeps: int | None  # Newmark steps a sample; None for as many as make no difference


class ModalSolver:
    def __init__(self, structure: Structure, pattern: Array, readouts: Mapping[str, Readout], grid: Grid) -> None:
        basis = structure.basis
        masses, damping = basis.masses, structure.modal_damping(basis.masses)
        self.decay = slowest_decay(masses, damping)

        # A mode above the grid's Nyquist frequency only follows the load, so a few taps replace its recurrence.
        ringing = masses > (0 if grid.substeps else (grid.dt / np.pi) ** 2)
        oscillators = Oscillators.fold(
            1 / masses[ringing], damping[ringing] / masses[ringing], grid.dt, substeps=grid.substeps
        )
        shares = basis.shapes.T @ pattern
        transition, gains = _over_stride(oscillators, grid.stride)
        gain = (shares[ringing] / masses[ringing, None])[:, :, None, None] * gains[:, None]

        band = _Band(grid)
        self._signals = {}
        for name, (quantity, rows, through) in readouts.items():
            reading, own = oscillators.reading(quantity)
            taps = band.taps(band.exact(masses, damping, quantity))
            if grid.substeps:
                taps[ringing] = np.outer(own / masses[ringing], band.centre)
            else:
                sampled = band.sampled(oscillators, reading) / masses[ringing, None]
                taps[ringing] = band.taps(band.exact(masses[ringing], damping[ringing], quantity) - sampled)
            shapes = rows @ basis.shapes
            direct = np.tensordot(shapes, shares[:, :, None] * taps[:, None], 1)
            direct += through[:, :, None] * (band.centre if grid.substeps else band.taps(band.interpolation))
            self._signals[name] = ModalFilter(transition, gain, reading, grid.stride), shapes[:, ringing], direct

    def respond(self, loads: Array, zero: int, samples: int) -> dict[str, Array]:
        """Each signal as (output, samples), from rest. Time starts at loads[:, zero]."""
        return {
            name: recurrence.superpose(loads, shapes, direct, samples, origin=zero - REACH, dtype=np.float32)
            for name, (recurrence, shapes, direct) in self._signals.items()
        }


def slowest_decay(masses: Array, damping: Array) -> float:
    """The rate, in 1/s, at which the most lasting free motion of m q'' + c q' + q = 0 dies away."""
    m, c = masses[masses > 0], damping[masses > 0]
    excess = c**2 - 4 * m
    return float(np.where(excess > 0, 2 / (c + np.sqrt(np.abs(excess))), c / (2 * m)).min())


def _over_stride(oscillators: Oscillators, stride: int) -> tuple[Array, Array]:
    """The transition over `stride` samples, and the gain of each tap as (mode, tap, 2)."""
    gains = np.zeros((len(oscillators.gain), REACH + max(stride, REACH + 1), 2))
    gain = oscillators.gain
    for tap in reversed(range(REACH, REACH + stride)):
        gains[:, tap] = gain
        gain = np.einsum("mij,mj->mi", oscillators.transition, gain)
    return np.linalg.matrix_power(oscillators.transition, stride), gains


class _Band:
    """Frequency responses over the recorded band, and the taps that match them.

    Sampling the response to a load with corners folds the corners' high frequencies into the band. A sensor with an
    anti-alias filter sees none of them. The difference has no resonances, so five taps remove it.
    """

    def __init__(self, grid: Grid) -> None:
        top = 0.9 * np.pi / grid.stride
        # Just off the imaginary axis, where no undamped mode can make a response infinite.
        phase = top * (0.01 + 1j * np.linspace(0.02, 1, 24))
        self._s, self._z = phase / grid.dt, np.exp(phase)
        self.interpolation = (np.sinh(phase / 2) / (phase / 2)) ** 2
        delays = self._z[:, None] ** np.arange(-REACH, REACH + 1)
        self._fit = np.zeros((2 * len(phase), REACH + max(grid.stride, REACH + 1)))
        self._fit[:, : 2 * REACH + 1] = np.linalg.pinv(np.vstack([delays.real, delays.imag]), rcond=1e-7).T
        self.centre = np.eye(self._fit.shape[1])[REACH]

    def exact(self, masses: Array, damping: Array, quantity: Quantity) -> Array:
        s = self._s
        return self.interpolation * s ** _DERIVATIVE[quantity] / (masses[:, None] * s**2 + damping[:, None] * s + 1)

    def sampled(self, oscillators: Oscillators, reading: Array) -> Array:
        """reading (z I - transition)^-1 gain"""
        (a, b), (c, d) = oscillators.transition.transpose(1, 2, 0)[..., None]
        (g, h), (r, s), z = oscillators.gain.T[..., None], reading.T[..., None], self._z
        return (r * ((z - d) * g + b * h) + s * (c * g + (z - a) * h)) / ((z - a) * (z - d) - b * c)

    def taps(self, response: Array) -> Array:
        return np.concatenate([response.real, response.imag], axis=-1) @ self._fit
