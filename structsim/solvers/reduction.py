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
_FIRST = 24
_FREQUENCIES = 600


def reduced_basis(structure: Structure, pattern: Array, rows: Sparse, ground: Array, top: float) -> Basis:
    """For the outputs `rows`, whose acceleration includes `ground` times the load, up to `top` rad/s."""
    lanczos = Lanczos(structure.assembly.mass, structure.stiffness_matrix(), structure.factor, pattern)
    before, (a, b) = None, structure.proportional or (0.0, 0.0)
    while True:
        try:
            lanczos.grow(max(_FIRST, lanczos.count * 4 // 3))
        except InputError as error:
            raise InputError(
                f"the recorded band holds too many of the structure's modes: {error}; "
                "lower recording.rate, or use fewer independent forces"
            ) from None
        masses, turn, _ = lanczos.ritz()
        damping = structure.modal_damping(masses) + a * masses + b
        if before is None:
            # The small real part keeps an undamped structure's peaks wide enough to be seen.
            blur = max(0.002 - damping[0] / np.sqrt(masses[0]) / 2, 0)
            s = np.geomspace(min(1 / np.sqrt(masses[0]), top) / 3, top, _FREQUENCIES) * (1j + blur)
        receptance = 1 / (masses[:, None] * s**2 + damping[:, None] * s + 1)
        used = np.unique(rows.indices)
        outputs, inputs = rows[:, used] @ lanczos.vectors[:, used].T @ turn, turn.T @ (lanczos.vectors @ pattern)
        displacement = np.array([(outputs * share) @ receptance for share in inputs.T])
        now = np.array([displacement, displacement * s**2 + ground.T[:, :, None]]) * np.sqrt(np.abs(s))
        size, change = (
            np.sqrt((np.abs(x) ** 2).sum(axis=(1, 3))) for x in (now, now - (0 if before is None else before))
        )
        if lanczos.exhausted or (change <= _TOLERANCE * np.maximum(size, 1e-4 * size.max(axis=1, keepdims=True))).all():
            return Basis(lanczos.vectors.T @ turn, masses)
        before = now
