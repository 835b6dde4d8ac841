"""A linear structure's response, computed only at the recording rate.

Filtering commutes with a linear system. So the anti-alias filter runs on the few inputs instead of the many outputs,
and the steps between two recorded samples fold into one.
"""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import lru_cache

import numpy as np
from scipy import sparse

from structsim.arrays import Array
from structsim.dataset.format import OK
from structsim.kernels.modal import ModalFilter
from structsim.kernels.oscillators import Oscillators
from structsim.model.modes import Basis
from structsim.model.structure import Structure
from structsim.solvers.direct import Direct
from structsim.solvers.interface import Grid, Load, Outcome, Readout, Solver
from structsim.solvers.massless import Equations
from structsim.solvers.reduction import reduced_basis
from structsim.solvers.transfer_function import Terms, slowest_decay, terms_of

REACH = 2  # load samples on each side of a recorded one that act on it directly
_COMPLETE = 1000  # DOFs up to which no mode is left out
_DERIVATIVE = {"displacement": 0, "velocity": 1, "acceleration": 2}


class LinearSolver(Solver):
    def solve(self, loads: Sequence[Load]) -> list[Outcome]:
        return [Outcome(OK, self.respond(load.filtered, load.zero, load.samples), {}) for load in loads]

    @abstractmethod
    def respond(self, loads: Array, zero: int, samples: int) -> dict[str, Array]:
        """Each signal as (output, samples), from rest. Time starts at loads[:, zero]."""


def linear_solver(structure: Structure, pattern: Array, readouts: Mapping[str, Readout], grid: Grid) -> LinearSolver:
    if structure.size <= _COMPLETE or not readouts:
        basis = structure.basis if readouts else Basis(np.zeros((structure.size, 0)), np.zeros(0))
    elif structure.proportional is None:
        return SteppedSolver(structure, pattern, readouts, grid)
    else:
        rows, through = (
            sparse.vstack([r.rows for r in readouts.values()]),
            np.vstack([r.through for r in readouts.values()]),
        )
        basis = reduced_basis(structure, pattern, sparse.csr_array(rows), through, np.pi / (grid.dt * grid.stride))
    return ModalSolver(terms_of(structure, basis, pattern), readouts, grid)


class SteppedSolver(LinearSolver):
    """For a large structure whose own C is not a M + b K: every step of every DOF."""

    def __init__(self, structure: Structure, pattern: Array, readouts: Mapping[str, Readout], grid: Grid) -> None:
        matrices = structure.matrices()
        self._direct = Direct(Equations(*matrices, sparse.csr_array(pattern)), grid.dt, substeps=grid.substeps)
        self._readouts, self._stride = readouts, grid.stride
        shapes = structure.modes(30).shapes
        self.decay = float(np.einsum("dk,dk->k", shapes, matrices[1] @ shapes).min() / 4)  # half the uncoupled rate

    def respond(self, loads: Array, zero: int, samples: int) -> dict[str, Array]:
        motion = self._direct.respond(loads, sparse.vstack([readout.rows for readout in self._readouts.values()]))
        recorded, signals, first = slice(zero, zero + samples * self._stride, self._stride), {}, 0
        for name, (quantity, rows, through) in self._readouts.items():
            own = motion[quantity][first : first + rows.shape[0], recorded]
            signals[name], first = (own + through @ loads[:, recorded]).astype(np.float32, order="C"), first + len(own)
        return signals


class ModalSolver(LinearSolver):
    def __init__(self, terms: Terms, readouts: Mapping[str, Readout], grid: Grid) -> None:
        self.decay = slowest_decay(terms.masses, terms.damping)
        # A mode above the grid's Nyquist frequency only follows the load, so a few taps replace its recurrence.
        ringing = terms.masses > (0 if grid.substeps else (grid.dt / np.pi) ** 2)
        masses, damping = terms.masses[ringing], terms.damping[ringing]
        oscillators = Oscillators.fold(1 / masses, damping / masses, grid.dt, substeps=grid.substeps)
        numerators = [(terms.shares, oscillators)]
        if terms.rates.any():
            numerators.append((terms.rates, oscillators.differentiated()))
        gain = sum(
            (weights[ringing] / masses[:, None])[:, :, None, None] * _stride_gains(driven, grid.stride)[:, None]
            for weights, driven in numerators
        )
        transition = np.linalg.matrix_power(oscillators.transition, grid.stride)

        band = _band(grid)
        self._signals = {}
        for name, (quantity, rows, through) in readouts.items():
            shapes = rows @ terms.shapes
            direct = through[:, :, None] * (band.centre if grid.substeps else band.taps(band.interpolation))
            for order, (weights, driven) in enumerate(numerators):
                reading, own = driven.reading(quantity)
                response = band.exact(terms.masses, terms.damping, _DERIVATIVE[quantity] + order)
                response[ringing] -= band.sampled(driven, reading) / masses[:, None]
                taps = band.taps(response)
                if grid.substeps:  # Newmark's own samples, errors included
                    taps[ringing] = np.outer(own / masses, band.centre)
                direct = direct + np.tensordot(shapes, weights[:, :, None] * taps[:, None], 1)
            self._signals[name] = (
                ModalFilter(transition, np.asarray(gain), reading, grid.stride),
                shapes[:, ringing],
                direct,
            )

    def respond(self, loads: Array, zero: int, samples: int) -> dict[str, Array]:
        return {
            name: recurrence.superpose(loads, shapes, direct, samples, origin=zero - REACH, dtype=np.float32)
            for name, (recurrence, shapes, direct) in self._signals.items()
        }


def _stride_gains(oscillators: Oscillators, stride: int) -> Array:
    """What each tap adds to the state over `stride` samples, as (mode, tap, 2)."""
    gains = np.zeros((len(oscillators.gain), REACH + max(stride, REACH + 1), 2))
    gain = oscillators.gain
    for tap in reversed(range(REACH, REACH + stride)):
        gains[:, tap] = gain
        gain = np.einsum("mij,mj->mi", oscillators.transition, gain)
    return gains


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

    def exact(self, masses: Array, damping: Array, derivative: int) -> Array:
        s = self._s
        return self.interpolation * s**derivative / (masses[:, None] * s**2 + damping[:, None] * s + 1)

    def sampled(self, oscillators: Oscillators, reading: Array) -> Array:
        """reading (z I - transition)^-1 gain"""
        (a, b), (c, d) = oscillators.transition.transpose(1, 2, 0)[..., None]
        (g, h), (r, s), z = oscillators.gain.T[..., None], reading.T[..., None], self._z
        return (r * ((z - d) * g + b * h) + s * (c * g + (z - a) * h)) / ((z - a) * (z - d) - b * c)

    def taps(self, response: Array) -> Array:
        return np.concatenate([response.real, response.imag], axis=-1) @ self._fit


_band = lru_cache(maxsize=16)(_Band)
