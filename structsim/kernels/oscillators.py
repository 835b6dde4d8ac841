"""Newmark's method for many uncoupled oscillators, q'' + c q' + k q = p, with p linear between samples."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from structsim.arrays import Array
from structsim.kernels import kernel

Quantity = Literal["displacement", "velocity", "acceleration"]

# Radians a default sub-step. The period error, (omega h)^2 / 12, is then under 1e-9.
_FINE = 1e-4
_FEWEST_SUBSTEPS = 2.0**10  # even a slow oscillator must follow the load within a sample
MOST_SUBSTEPS = 2**40  # a shorter sub-step would be lost in rounding


def fine_substeps(rate: Array, dt: float) -> Array:
    """A power of two of sub-steps that resolves motion at `rate` rad/s. Folding them costs its logarithm."""
    needed = np.clip(rate * dt / _FINE, _FEWEST_SUBSTEPS, MOST_SUBSTEPS)
    return 2 ** np.ceil(np.log2(needed)).astype(np.int64)


@dataclass(frozen=True)
class Oscillators:
    """One sample's worth of Newmark sub-steps, folded into z[n + 1] = transition z[n] + gain p[n].

    The state is z = (q, q') - lead p, which takes p[n + 1] out of the step.
    """

    stiffness: Array
    damping: Array
    transition: Array  # (oscillator, 2, 2)
    gain: Array  # (oscillator, 2)
    lead: Array  # (oscillator, 2)
    rate_driven: bool = False

    @classmethod
    def fold(
        cls, k: Array, c: Array, dt: float, *, beta: float = 0.25, gamma: float = 0.5, substeps: int | None = None
    ) -> "Oscillators":
        """From each oscillator's stiffness and damping for a unit mass, and the time between samples."""
        if substeps:
            counts = np.full(len(k), substeps)
        else:
            fastest_rate = np.maximum(np.sqrt(np.abs(k)), np.abs(c))
            counts = fine_substeps(fastest_rate, dt)
        step = _newmark_step(k[:, None], c[:, None], dt, counts[:, None], beta, gamma)
        _raise_to(step, counts, np.empty((2, 4, 4)))
        transition = step[:, :2, :2]
        held = step[:, :2, 2]  # the response to a load that stays at 1
        lead = step[:, :2, 3]  # the response to one that rises from 0 to 1
        gain = np.einsum("mij,mj->mi", transition, lead) + held - lead
        return cls(k, c, transition, gain, lead)

    def differentiated(self) -> "Oscillators":
        """The same oscillators, driven by the load's rate. A reading leaves out that rate's own part."""

        def rate(state: Array) -> Array:
            return np.column_stack([state[:, 1], -self.stiffness * state[:, 0] - self.damping * state[:, 1]])

        return replace(self, gain=rate(self.gain), lead=rate(self.lead) + np.array([0.0, 1.0]), rate_driven=True)

    def reading(self, quantity: Quantity) -> tuple[Array, Array]:
        """The weights of z, (oscillator, 2), and of p, (oscillator,), in a quantity."""
        weights = np.zeros_like(self.gain)
        load_weight = 0.0
        if quantity == "displacement":
            weights[:, 0] = 1.0
        elif quantity == "velocity":
            weights[:, 1] = 1.0
        else:  # q'' = p - k q - c q'
            weights[:, 0] = -self.stiffness
            weights[:, 1] = -self.damping
            load_weight = 0.0 if self.rate_driven else 1.0
        return weights, (weights * self.lead).sum(axis=1) + load_weight


def _newmark_step(k: Array, c: Array, dt: float, counts: Array, beta: float, gamma: float) -> Array:
    """One sub-step, as an (oscillator, 4, 4) matrix on (q, q', p, the rise of p over a sample)."""
    q, v, p, rise = np.eye(4)
    h = dt / counts
    a = p - c * v - k * q
    p = p + rise / counts
    # Predict from the old acceleration, solve for the new one, and correct.
    q = q + h * v + (0.5 - beta) * h**2 * a
    v = v + (1 - gamma) * h * a
    a = (p - c * v - k * q) / (1 + gamma * h * c + beta * h**2 * k)
    q = q + beta * h**2 * a
    v = v + gamma * h * a
    return np.stack([q, v, p, np.broadcast_to(rise, p.shape)], axis=1)


@kernel
def _raise_to(matrices: Array, powers: Array, work: Array) -> None:
    """Raise each 4 x 4 matrix to its own power, in place, by repeated squaring."""
    square = work[0]
    scratch = work[1]
    for m in range(len(matrices)):
        result = matrices[m]
        left = powers[m] - 1
        _copy(result, square)
        while left:
            if left & 1:
                _multiply(result, square, scratch)
            _multiply(square, square, scratch)
            left >>= 1


@kernel
def _multiply(a: Array, b: Array, scratch: Array) -> None:
    """a = a b"""
    for i in range(4):
        for j in range(4):
            scratch[i, j] = a[i, 0] * b[0, j] + a[i, 1] * b[1, j] + a[i, 2] * b[2, j] + a[i, 3] * b[3, j]
    _copy(scratch, a)


@kernel
def _copy(source: Array, target: Array) -> None:
    for i in range(4):
        for j in range(4):
            target[i, j] = source[i, j]
