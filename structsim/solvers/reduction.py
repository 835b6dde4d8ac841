"""A few shapes that give a large structure's response in the recorded band.

They are load-dependent Ritz vectors: the static deflection under the load, the deflection under that one's inertia,
and so on. Unlike the lowest modes, they hold the static part of the modes left out, and skip modes that the load
cannot excite. More are added until the sensors' frequency responses stop changing.
"""

from collections.abc import Iterator

import numpy as np

from structsim.arrays import Array, Sparse
from structsim.errors import InputError
from structsim.model.modes import Basis
from structsim.model.structure import Structure

_TOLERANCE = 1e-3  # the relative RMS change in any output, when half as many shapes again are added
_FIRST, _MOST = 24, 4000
_MEMORY = 1 << 27  # values
_FREQUENCIES = 600


def reduced_basis(structure: Structure, pattern: Array, rows: Sparse, ground: Array, top: float) -> Basis:
    """For the outputs `rows`, whose acceleration includes `ground` times the load, up to `top` rad/s."""
    before, (a, b) = None, structure.proportional or (0.0, 0.0)
    for vectors, reduced_mass in _krylov(structure, pattern):
        masses, turn = np.linalg.eigh(reduced_mass)
        masses, turn = np.where(masses > 1e-15 * masses[-1], masses, 0.0)[::-1], turn[:, ::-1]
        damping = structure.modal_damping(masses) + a * masses + b
        if before is None:
            lowest = min(1 / np.sqrt(masses[0]), top) / 3
            # The small real part keeps an undamped structure's peaks wide enough to be seen.
            s = np.geomspace(lowest, top, _FREQUENCIES) * (1j + max(0.002 - damping[0] / np.sqrt(masses[0]) / 2, 0))
        receptance = 1 / (masses[:, None] * s**2 + damping[:, None] * s + 1)
        outputs, inputs = (rows @ vectors.T) @ turn, turn.T @ (vectors @ pattern)
        displacement = np.array([(outputs * share) @ receptance for share in inputs.T])
        now = np.array([displacement, displacement * s**2 + ground.T[:, :, None]]) * np.sqrt(np.abs(s))
        if before is not None:
            size, change = (np.sqrt((np.abs(x) ** 2).sum(axis=(1, 3))) for x in (now, now - before))
            if (change <= _TOLERANCE * np.maximum(size, 1e-4 * size.max(axis=1, keepdims=True))).all():
                break
        before = now
    return Basis(vectors.T @ turn, masses)


def _krylov(structure: Structure, pattern: Array) -> Iterator[tuple[Array, Array]]:
    """Ever more K-orthonormal vectors, as rows, with M in their terms. It ends if they span all that moves."""
    mass, stiffness = structure.assembly.mass, structure.stiffness_matrix()
    limit = min(_MOST, _MEMORY // structure.size)
    vectors, reduced = np.empty((limit, structure.size)), np.zeros((limit, limit))
    count, recent, wanted = 0, 0, _FIRST
    block = structure.factor.solve(pattern)
    while True:
        sizes = np.sqrt(np.einsum("dk,dk->k", block, stiffness @ block))
        block = block[:, sizes > 0] / sizes[sizes > 0]
        for known in (vectors[recent:count], vectors[:count]):  # in theory the recent ones are enough
            block -= (((stiffness @ block).T @ known.T) @ known).T
        values, turn = np.linalg.eigh(block.T @ (stiffness @ block))
        new = values > 1e-14
        if not new.any():
            yield vectors[:count], reduced[:count, :count]
            return
        block = block @ (turn[:, new] / np.sqrt(values[new]))
        if count + block.shape[1] > limit:
            raise InputError(
                f"the recorded band holds too many of the structure's modes: {limit} shapes do not give its response; "
                "lower recording.rate, or use fewer independent forces"
            )
        recent, first, count = max(count - pattern.shape[1], 0), count, count + block.shape[1]
        vectors[first:count], inertia = block.T, mass @ block
        reduced[first:count, recent:count] = inertia.T @ vectors[recent:count].T  # eigh reads the lower triangle
        if count >= wanted:
            yield vectors[:count], reduced[:count, :count]
            wanted = count * 3 // 2
        block = structure.factor.solve(inertia)
