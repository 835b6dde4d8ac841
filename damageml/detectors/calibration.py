"""From scores to probabilities that can be believed."""

import math
from typing import NamedTuple, Self

import numpy as np
from scipy.special import log_softmax

from structsim.arrays import Array

_TEMPERATURES = np.geomspace(1 / 16, 4096, 65)
_OVERLAPS = (0.0, 0.01, 0.03, 0.1, 0.3, 1.0)
_PULL = 0.5  # toward a temperature of 1, which decides only where validation had no errors to learn from
_MOST = 4000  # windows


class Calibration(NamedTuple):
    temperature: float = 1.0
    doubt: float = 0.0  # the chance of an error that validation was too small to show
    overlap: float = 0.0  # the correlation between the errors of one recording's windows

    @classmethod
    def fit(cls, scores: Array, truth: Array, runs: Array) -> Self:
        """Each part makes the held-out labels likeliest, with the classes weighted evenly."""
        if not len(truth):
            return cls(doubt=0.5, overlap=1.0)
        doubt, some = 1 / (len(truth) + 2), slice(None, None, -(-len(truth) // _MOST))
        temperature = min(
            _TEMPERATURES.tolist(),
            key=lambda t: cls(t, doubt).misfit(scores[some], truth[some], 1) + _PULL * math.log(t) ** 2,
        )
        _, first, run, counts = np.unique(runs * (truth.max() + 1) + truth, True, True, True)
        sums = np.zeros((len(first), scores.shape[1]))
        np.add.at(sums, run, scores)
        # Of those that fit about equally well, the most cautious.
        misfits = [
            cls(temperature, doubt, overlap).misfit(sums, truth[first], counts[:, None]) for overlap in _OVERLAPS
        ]
        overlap = max(o for o, misfit in zip(_OVERLAPS, misfits, strict=True) if misfit <= min(misfits) + 0.5)
        return cls(temperature, doubt, overlap)

    def log_probabilities(self, scores: Array, windows: int | Array = 1) -> Array:
        """From the scores' sums over so many windows."""
        logs = log_softmax(scores.astype(float) / (self.temperature * (1 + self.overlap * (windows - 1))), axis=1)
        return np.log((1 - self.doubt) * np.exp(logs) + self.doubt / logs.shape[1]) if self.doubt else logs

    def misfit(self, scores: Array, truth: Array, windows: int | Array = 1) -> float:
        weights = 1 / np.bincount(truth)[truth]
        return float(-self.log_probabilities(scores, windows)[np.arange(len(truth)), truth] @ weights / weights.mean())
