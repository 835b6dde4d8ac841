"""A linear structure's transfer function as a sum of oscillators.

    H(s) = sum over k of  shapes[:, k] (shares[k] + s rates[k]) / (masses[k] s^2 + damping[k] s + 1)

With classical damping the oscillators are the modes, and `rates` is zero. With any other, they come from the complex
modes.
"""

from typing import NamedTuple

import numpy as np

from structsim.arrays import Array
from structsim.model.modes import Basis, uncoupled_damping
from structsim.model.structure import Structure

_STATIC = 1e-9  # of the largest time constant. A smaller one is the rounding of a motion without mass or damping
_LEAST_DAMPING = 1e-6  # keeps the amplification of an undamped mode finite


class TransferFunction(NamedTuple):
    masses: Array
    damping: Array
    shapes: Array  # (dof, oscillator)
    shares: Array  # (oscillator, input)
    rates: Array  # (oscillator, input)

    def amplification(self) -> Array:
        """(oscillator, input): a bound on an oscillator's displacement under any input of size 1 or less.

        It is the integral of the size of the impulse response, which is at most 1 + 2 / (pi zeta).
        """
        period = np.sqrt(self.masses)  # over 2 pi
        bound = 1 + 4 / np.pi * period / np.maximum(self.damping, _LEAST_DAMPING * period + np.finfo(float).tiny)
        time_constant = np.maximum(period, self.damping)
        rate_bound = np.divide(2 * bound, time_constant, out=np.zeros_like(bound), where=time_constant > 0)
        return bound[:, None] * np.abs(self.shares) + rate_bound[:, None] * np.abs(self.rates)


def slowest_decay(masses: Array, damping: Array) -> float:
    """The rate, in 1/s, at which the most lasting free motion dies away."""
    m = masses[masses > 0]
    c = damping[masses > 0]
    discriminant = c**2 - 4 * m
    overdamped = 2 / (c + np.sqrt(np.abs(discriminant)) + np.finfo(float).tiny)
    return float(np.where(discriminant > 0, overdamped, c / (2 * m)).min(initial=np.inf))


def transfer_function(structure: Structure, basis: Basis, pattern: Array) -> TransferFunction:
    """From the inputs of `pattern` (dof, input) to the DOFs' displacements."""
    shares = basis.shapes.T @ pattern
    modal = structure.modal_damping(basis.masses)
    matrix = structure.own_damping
    if structure.proportional is not None:
        a, b = structure.proportional
        from_matrix: Array | None = a * basis.masses + b
    else:
        from_matrix = uncoupled_damping(basis, matrix)
    if from_matrix is not None:
        return TransferFunction(basis.masses, modal + from_matrix, basis.shapes, shares, np.zeros_like(shares))
    return _from_complex_modes(basis, np.diag(modal) + basis.shapes.T @ (matrix @ basis.shapes), shares)


def _from_complex_modes(basis: Basis, damping: Array, shares: Array) -> TransferFunction:
    """With x = (q, sqrt(m) q'), the motion is x = s A x + p, so an eigenvalue v of A gives a term in 1 / (1 - s v)."""
    roots = np.diag(np.sqrt(basis.masses))[:, basis.masses > 0]
    massive = roots.shape[1]
    values, vectors = np.linalg.eig(np.block([[-damping, -roots], [roots.T, np.zeros((massive, massive))]]))
    values = np.where(np.abs(values) > _STATIC * np.abs(values).max(), values, 0)
    inputs = np.linalg.solve(vectors, np.pad(shares, ((0, massive), (0, 0))))
    outputs = basis.shapes @ vectors[: len(damping)]

    # A pole and its conjugate give 2 Re(output input (1 - s conj v)) / |1 - s v|^2, which takes two real oscillators.
    kept = values.imag >= 0
    paired = values.imag > 0
    static = values == 0  # its eigenvector may be complex although it is not paired
    inputs[paired] *= 2
    poles = np.concatenate([values[kept], values[paired], values[static]])
    weights = np.vstack([inputs[kept], 1j * inputs[paired], 1j * inputs[static]])
    return TransferFunction(
        masses=np.abs(poles) ** 2,
        damping=-2 * poles.real,
        shapes=np.hstack([outputs[:, kept].real, outputs[:, paired].imag, outputs[:, static].imag]),
        shares=weights.real,
        rates=-(weights * poles.conj()[:, None]).real,
    )
