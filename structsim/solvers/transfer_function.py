"""A linear structure's transfer function as a sum of oscillators.

    H(s) = sum over k of  shapes[:, k] (shares[k] + s rates[k]) / (masses[k] s^2 + damping[k] s + 1)

With classical damping the terms are the modes, and `rates` is zero. With any other, they come from the complex modes.
"""

from typing import NamedTuple

import numpy as np

from structsim.arrays import Array
from structsim.model.modes import Basis, uncoupled_damping
from structsim.model.structure import Structure


class Terms(NamedTuple):
    masses: Array
    damping: Array
    shapes: Array  # (dof, term)
    shares: Array  # (term, input)
    rates: Array  # (term, input)


def slowest_decay(masses: Array, damping: Array) -> float:
    """The rate, in 1/s, at which the most lasting free motion dies away."""
    m, c = masses[masses > 0], damping[masses > 0]
    excess = c**2 - 4 * m
    return float(np.where(excess > 0, 2 / (c + np.sqrt(np.abs(excess)) + 1e-300), c / (2 * m)).min(initial=np.inf))


def terms_of(structure: Structure, basis: Basis, pattern: Array) -> Terms:
    own, matrix, shares = structure.modal_damping(basis.masses), structure.assembly.damping, basis.shapes.T @ pattern
    if structure.proportional is not None:
        added: Array | None = structure.proportional[0] * basis.masses + structure.proportional[1]
    else:
        added = uncoupled_damping(basis, matrix) if len(own) else own
    if added is not None:
        return Terms(basis.masses, own + added, basis.shapes, shares, np.zeros_like(shares))
    return _complex_terms(basis, np.diag(own) + basis.shapes.T @ (matrix @ basis.shapes), shares)


def _complex_terms(basis: Basis, damping: Array, shares: Array) -> Terms:
    """With x = (q, sqrt(m) q'), the motion is x = s A x + p, so an eigenvalue v of A gives a term in 1 / (1 - s v)."""
    count = len(damping)
    roots = np.diag(np.sqrt(basis.masses))[:, basis.masses > 0]
    values, vectors = np.linalg.eig(np.block([[-damping, -roots], [roots.T, np.zeros((roots.shape[1],) * 2)]]))
    inputs = np.linalg.solve(vectors, np.pad(shares, ((0, roots.shape[1]), (0, 0))))
    values = np.where(np.abs(values) > 1e-9 * np.abs(values).max(), values, 0)
    kept, paired = values.imag >= 0, values.imag > 0
    # A pole and its conjugate give 2 Re(output input (1 - s conj v)) / |1 - s v|^2, which takes two real terms.
    outputs, inputs = basis.shapes @ vectors[:count], inputs * (1 + paired[:, None])
    poles = np.concatenate([values[kept], values[paired]])
    weights = np.vstack([inputs[kept], 1j * inputs[paired]])
    shapes = np.hstack([outputs[:, kept].real, outputs[:, paired].imag])
    static = values == 0  # its eigenvector may be complex although it is not paired
    shapes, weights = np.hstack([shapes, outputs[:, static].imag]), np.vstack([weights, 1j * inputs[static]])
    poles = np.append(poles, values[static])
    return Terms(np.abs(poles) ** 2, -2 * poles.real, shapes, weights.real, -(weights * poles.conj()[:, None]).real)
