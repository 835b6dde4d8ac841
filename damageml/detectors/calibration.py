"""From scores to probabilities that can be believed."""

import math
from typing import NamedTuple, Self

import numpy as np
from scipy.special import log_softmax

from structsim.arrays import Array

AS_GOOD = 0.5  # a loss of log-likelihood that does not tell two fits apart: one standard error of a parameter
_TEMPERATURES = np.geomspace(1 / 16, 4096, 65)  # four to each doubling
_OVERLAPS = (0.0, 0.01, 0.03, 0.1, 0.3, 1.0)
_PULL = 0.5  # toward a temperature of 1, which decides only where validation had no errors to learn from
_MOST_WINDOWS = 4000  # that choose the temperature; more would only take longer


class ScoreCalibration(NamedTuple):
    """Temperature scaling, for one window or for the sum over a recording."""

    temperature: float = 1.0
    doubt: float = 0.0  # the chance of an error that validation was too small to show
    overlap: float = 0.0  # the correlation between the errors of one recording's windows

    @classmethod
    def fit(cls, scores: Array, truth: Array, runs: Array) -> Self:
        """Each part makes the held-out labels likeliest, with the classes weighted evenly."""
        if not len(truth):
            return cls(doubt=0.5, overlap=1.0)
        doubtful = cls(doubt=1 / (len(truth) + 2))  # Laplace's rule of succession
        return doubtful._with_temperature(scores, truth)._with_overlap(scores, truth, runs)

    def _with_temperature(self, scores: Array, truth: Array) -> Self:
        step = math.ceil(len(truth) / _MOST_WINDOWS)

        def cost(temperature: float) -> float:
            misfit = self._replace(temperature=temperature).misfit(scores[::step], truth[::step])
            return misfit + _PULL * math.log(temperature) ** 2

        return self._replace(temperature=min(_TEMPERATURES.tolist(), key=cost))

    def _with_overlap(self, scores: Array, truth: Array, runs: Array) -> Self:
        """Of those that fit the recordings about equally well, the most cautious."""
        run_and_class = runs * (truth.max() + 1) + truth
        _, first, recording, counts = np.unique(
            run_and_class, return_index=True, return_inverse=True, return_counts=True
        )
        sums = np.zeros((len(first), scores.shape[1]))
        np.add.at(sums, recording, scores)
        misfits = {
            overlap: self._replace(overlap=overlap).misfit(sums, truth[first], counts[:, None]) for overlap in _OVERLAPS
        }
        allowed = min(misfits.values()) + AS_GOOD
        return self._replace(overlap=max(overlap for overlap, misfit in misfits.items() if misfit <= allowed))

    def log_probabilities(self, scores: Array, windows: int | Array = 1) -> Array:
        """From the scores' sums over so many windows."""
        design_effect = 1 + self.overlap * (windows - 1)
        logs = log_softmax(scores.astype(float) / (self.temperature * design_effect), axis=1)
        if not self.doubt:
            return logs
        return np.log((1 - self.doubt) * np.exp(logs) + self.doubt / logs.shape[1])

    def misfit(self, scores: Array, truth: Array, windows: int | Array = 1) -> float:
        """The negative log-likelihood of the true classes, which are weighted evenly."""
        weights = 1 / np.bincount(truth)[truth]
        of_truth = self.log_probabilities(scores, windows)[np.arange(len(truth)), truth]
        return float(-of_truth @ weights / weights.mean())
