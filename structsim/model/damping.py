"""Classical damping: one ratio in every mode, or Rayleigh's."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator
from scipy import sparse

from structsim.arrays import Sparse
from structsim.settings import Count, Number, PlainOr, Positive, Settings

Ratio = Annotated[Number, Field(ge=0, lt=1)]  # of critical damping: 2% is 0.02

_PROPORTIONAL = 1e-9  # of C's largest entry: what rounding may leave of C - a M - b K


class Rayleigh(Settings):
    """Damping C = a M + b K, which has one ratio at two frequencies or in two modes.

    Attributes:
        ratio: Of critical damping: 2% is 0.02.
        frequencies: The two frequencies, in Hz.
        modes: In place of those, two modes, counted from 1.

    Example:
        ```python
        import structsim as ss

        frame = ss.structures.asce(damping=ss.Rayleigh(ratio=0.02, modes=(1, 3)))
        print(frame.damping_ratios(frame.modes(4)))
        ```
    """

    ratio: Ratio
    frequencies: tuple[Positive, Positive] | None = None
    modes: tuple[Count, Count] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.one_of("frequencies", "modes")
        return self

    def coefficients(self, first: float, second: float) -> tuple[float, float]:
        """Its a in 1/s and its b in s, for two frequencies in Hz."""
        omega_1 = 2 * np.pi * first
        omega_2 = 2 * np.pi * second
        a = 2 * self.ratio * omega_1 * omega_2 / (omega_1 + omega_2)
        b = 2 * self.ratio / (omega_1 + omega_2)
        return a, b


Damping = PlainOr[Ratio, Rayleigh]


def proportions(mass: Sparse, stiffness: Sparse, damping: Sparse) -> tuple[float, float] | None:
    """Fit C = a M + b K by least squares, on matrices scaled so that rotations and translations count alike."""
    scale = sparse.diags_array(stiffness.diagonal() ** -0.5)
    matrices = [scale @ matrix @ scale for matrix in (mass, stiffness, damping)]
    norms = np.array([np.linalg.norm(matrix.data) for matrix in matrices])
    cosines = np.array([[(x * y).sum() for x in matrices] for y in matrices]) / np.outer(norms, norms)
    a, b = np.linalg.lstsq(cosines[:2, :2], cosines[2, :2])[0] * norms[2] / norms[:2]
    misfit = abs(a * matrices[0] + b * matrices[1] - matrices[2]).max()
    return (a, b) if misfit < _PROPORTIONAL * abs(matrices[2]).max() else None
