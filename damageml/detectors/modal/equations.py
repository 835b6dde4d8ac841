"""What recordings say about a vector of coordinates, as linear equations with errors of unit variance."""

from typing import NamedTuple, Self

import numpy as np
import scipy.linalg

from structsim.arrays import Array

_ROUND_OFF = 1e-12  # of the largest eigenvalue, below which a direction holds no information
# Repeated fits share a small bias, which no number of them averages away. This is its share of one fit's variance.
_SHARED_ERROR = 0.02


class ModalEquations(NamedTuple):
    """matrix @ coordinates = values, but for independent errors of unit variance.

    A mode that a recording does not show has no equations, so there may be fewer of them than coordinates.
    """

    matrix: Array  # (equation, coordinate)
    values: Array

    @classmethod
    def whitened(cls, matrix: Array, values: Array, covariance: Array) -> Self:
        """From equations whose errors have this covariance."""
        return cls._divided(matrix, values, np.linalg.cholesky(covariance))

    @classmethod
    def _divided(cls, matrix: Array, values: Array, root: Array) -> Self:
        both = scipy.linalg.solve_triangular(root, np.column_stack([matrix, values]), lower=True, check_finite=False)
        return cls(both[:, :-1], both[:, -1])

    @classmethod
    def pooled(cls, normal: Array, count: int) -> Self:
        """From the sum of the `normal` equations of `count` stretches of one recording."""
        weights, directions = np.linalg.eigh(normal[:, :-1])
        informed = weights > _ROUND_OFF * weights[-1]
        roots = np.sqrt(weights[informed])
        rows = directions[:, informed].T
        discount = np.sqrt(1 + _SHARED_ERROR * (count - 1))
        return cls(roots[:, None] * rows / discount, rows @ normal[:, -1] / roots / discount)

    @property
    def size(self) -> int:
        """The number of equations."""
        return len(self.values)

    @property
    def normal(self) -> Array:
        """The normal equations, with their right side as a last column. Those of independent stretches add up."""
        return self.matrix.T @ np.column_stack([self.matrix, self.values])

    def observes(self, coordinates: Array) -> Array:
        """For each of some coordinates, whether any equation holds it."""
        return np.asarray(self.matrix[:, coordinates].any(axis=0))

    def less(self, change: Array) -> "ModalEquations":
        """What would have been observed without a change of the coordinates."""
        return self._replace(values=self.values - self.matrix @ change)

    def about(self, mean: Array, scatter: Array) -> "ModalEquations":
        """The equations for a departure from `mean`, where coordinates that scatter by so much count as error."""
        return self.about_with_spread(mean, scatter)[0]

    def about_with_spread(self, mean: Array, scatter: Array) -> tuple["ModalEquations", float]:
        """The same, and the logarithm of the determinant of all the errors' covariance."""
        root = np.linalg.cholesky(self.matrix @ scatter @ self.matrix.T + np.eye(self.size))
        departure = self._divided(self.matrix, self.values - self.matrix @ mean, root)
        return departure, 2 * float(np.log(np.diagonal(root)).sum())

    def explained_by(self, coordinates: Array) -> tuple[float, int]:
        """The squares of the values that a change of a few coordinates would explain, and their degrees of freedom."""
        columns = self.matrix[:, coordinates]
        solution, _, rank, _ = np.linalg.lstsq(columns, self.values, rcond=np.sqrt(_ROUND_OFF))
        return float(np.sum((columns @ solution) ** 2)), int(rank)

    def solved(self, mean: Array, prior_precision: Array) -> tuple[Array, Array]:
        """The most probable coordinates and their covariance, under a prior that fills in what is not observed."""
        covariance = np.linalg.inv(self.matrix.T @ self.matrix + prior_precision)
        return mean + covariance @ (self.matrix.T @ (self.values - self.matrix @ mean)), covariance


def surprise(squares: float, freedom: float) -> float:
    """A chi-square as a standard normal value, by Wilson and Hilferty's cube root. It never overflows."""
    if freedom <= 0:
        return 0.0
    variance = 2 / (9 * freedom)
    return float((np.cbrt(squares / freedom) - 1 + variance) / np.sqrt(variance))
