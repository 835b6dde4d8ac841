"""Which mistake in the sensors' wiring would explain a recording that is unlike the training data."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from structsim.arrays import Array

_TRIED = 3  # of each kind of mistake, the likeliest. Each trial costs as much as a verdict
_MOST_FOR_SWAPS = 64  # channels; the pairs of more would take too long
_LEAST_GAIN_ERROR = 2.0  # a ratio of RMS. A smaller one is as likely to come from the load


class Repair(NamedTuple):
    """A mistake, and how to undo it."""

    mistake: str
    mixing: Array  # (channel, channel): from the recorded channels to the true ones

    def applied(self, covariance: Array) -> Array:
        """To the covariance of a few consecutive samples."""
        mixing = np.kron(np.eye(len(covariance) // len(self.mixing)), self.mixing)
        return np.asarray(mixing @ covariance @ mixing.T)


def likely_repairs(covariance: Array, models: Array, names: Sequence[str]) -> Iterator[Repair]:
    """Those that bring a recording's covariance nearest to any of the models'."""
    width = len(names)
    own = _first_lags(covariance, width)
    expected = np.array([_first_lags(model, width) for model in models])

    def distance(repair: Repair) -> float:
        repaired = repair.mixing @ own @ repair.mixing.T
        repaired = repaired / np.trace(repaired[0]) * width
        return float(((repaired - expected) ** 2).sum(axis=(1, 2, 3)).min())

    for kind in (_reversals(names), _swaps(names), _gains(names, own[0], expected[:, 0].mean(axis=0))):
        yield from sorted(kind, key=distance)[:_TRIED]


def _first_lags(covariance: Array, width: int) -> Array:
    """(lag, channel, channel)"""
    return covariance[:width].reshape(width, -1, width).transpose(1, 0, 2)


def _reversals(names: Sequence[str]) -> Iterator[Repair]:
    """Of two channels, nothing shows which is the reversed one."""
    if len(names) == 2:
        yield Repair(f"{names[0]} or {names[1]} seems to be reversed", _scaling(2, 0, -1.0))
    elif len(names) > 2:
        for channel, name in enumerate(names):
            yield Repair(f"{name} seems to be reversed", _scaling(len(names), channel, -1.0))


def _swaps(names: Sequence[str]) -> Iterator[Repair]:
    if len(names) > _MOST_FOR_SWAPS:
        return
    for first, second in combinations(range(len(names)), 2):
        mixing = np.eye(len(names))
        mixing[[first, second]] = mixing[[second, first]]
        yield Repair(f"{names[first]} and {names[second]} seem to be swapped", mixing)


def _gains(names: Sequence[str], own: Array, expected: Array) -> Iterator[Repair]:
    """Each channel's level is taken beside the median of the others'."""
    if len(names) < 2 or not (np.diagonal(own).all() and np.diagonal(expected).all()):
        return
    ratios = np.sqrt(np.diagonal(own) / np.diagonal(expected))
    for channel, name in enumerate(names):
        gain = ratios[channel] / np.median(np.delete(ratios, channel))
        if max(gain, 1 / gain) >= _LEAST_GAIN_ERROR:
            mistake = f"{name} seems to read {gain:.2g} times what it should, beside the other channels"
            yield Repair(mistake, _scaling(len(names), channel, 1 / gain))


def _scaling(width: int, channel: int, factor: float) -> Array:
    mixing = np.eye(width)
    mixing[channel, channel] = factor
    return mixing
