"""A few shapes that give a large structure's response in the recorded band.

They are load-dependent Ritz vectors. Unlike the lowest modes, they hold the static part of the modes left out, and
skip modes that the load cannot excite. More are added until the sensors' frequency responses stop changing.
"""

import numpy as np

from structsim.arrays import Array, Sparse
from structsim.errors import InputError
from structsim.linalg.lanczos import Lanczos
from structsim.model.modes import Basis
from structsim.model.structure import Structure

_TOLERANCE = 1e-3  # the relative RMS change in any output, when a third as many shapes again are added
_QUIET = 1e-4  # of the largest output: a smaller one need only be right to the tolerance of this size
_FIRST = 24  # shapes; fewer seldom suffice, and each round costs an eigenproblem
_FREQUENCIES = 600  # at which responses are compared: about one for each lightly damped peak's width
_LEAST_DAMPING = 0.002  # a ratio that keeps an undamped structure's peaks wide enough to be seen


def reduced_basis(structure: Structure, pattern: Array, rows: Sparse, ground: Array, top: float) -> Basis:
    """For the outputs `rows`, whose acceleration includes `ground` times the load, up to `top` rad/s."""
    lanczos = Lanczos(structure.assembly.mass, structure.stiffness_matrix(), structure.factor, pattern)
    a, b = structure.proportional or (0.0, 0.0)
    used = np.unique(rows.indices)
    before = None
    while True:
        _grow(lanczos)
        masses, turn, _ = lanczos.ritz()
        damping = structure.modal_damping(masses) + a * masses + b
        if before is None:
            s = _complex_frequencies(masses[0], damping[0], top)
        receptance = 1 / (masses[:, None] * s**2 + damping[:, None] * s + 1)
        outputs = rows[:, used] @ lanczos.vectors[:, used].T @ turn
        inputs = turn.T @ (lanczos.vectors @ pattern)
        displacement = np.array([(outputs * share) @ receptance for share in inputs.T])
        acceleration = displacement * s**2 + ground.T[:, :, None]
        # The frequencies are evenly spaced in their logarithm, so this weight makes a sum of squares an integral.
        now = np.array([displacement, acceleration]) * np.sqrt(np.abs(s))
        change = now if before is None else now - before
        if lanczos.exhausted or _negligible(change, now):
            return Basis(lanczos.vectors.T @ turn, masses)
        before = now


def _grow(lanczos: Lanczos) -> None:
    """Add a third as many shapes again."""
    try:
        lanczos.grow(max(_FIRST, lanczos.count * 4 // 3))
    except InputError as error:
        raise InputError(
            f"the recorded band holds too many of the structure's modes: {error}; "
            "lower recording.rate, or use fewer independent forces"
        ) from None


def _complex_frequencies(mass: float, damping: float, top: float) -> Array:
    """Laplace's s, from a third of the first mode's frequency up to `top`. That mode has a stiffness of 1.

    Its real part makes up what the mode lacks of the least damping.
    """
    omega = 1 / np.sqrt(mass)
    ratio = damping / np.sqrt(mass) / 2
    blur = max(_LEAST_DAMPING - ratio, 0)
    return np.geomspace(min(omega, top) / 3, top, _FREQUENCIES) * (1j + blur)


def _negligible(change: Array, response: Array) -> bool:
    """Whether the change is within the tolerance in every output. Both are (quantity, input, output, frequency)."""
    size = _norms(response)
    floor = _QUIET * size.max(axis=1, keepdims=True)
    return bool((_norms(change) <= _TOLERANCE * np.maximum(size, floor)).all())


def _norms(response: Array) -> Array:
    """(quantity, output)"""
    return np.sqrt((np.abs(response) ** 2).sum(axis=(1, 3)))
