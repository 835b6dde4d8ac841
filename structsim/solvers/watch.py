"""Whether a linear run passes a limit of its model, found without the cost of following every limit in every run."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from structsim.arrays import Array
from structsim.solvers.interface import DRIFT_POINTS, Problem, Readout
from structsim.solvers.limits import Limit, drift_limit
from structsim.solvers.transfer_function import TransferFunction

_FOLLOWED = 64  # rows of a limit: the most exposed. All of a large frame's would cost more than the run
_NO_ROOM = 1e30  # the exposure of a row that gravity alone takes past its limit


def limits_to_watch(problem: Problem) -> list[Limit]:
    """Where drifts are read anyway, their peaks tell."""
    if problem.drifts is None or DRIFT_POINTS in {**problem.recorded, **problem.detailed}:
        return list(problem.limits)
    return [drift_limit(problem.drifts), *problem.limits]


def limit_readouts(limits: Sequence[Limit], problem: Problem) -> dict[str, Readout]:
    return {limit.warning: Readout.of_displacement(limit.rows, problem.loading) for limit in limits}


def limits_passed(limits: Sequence[Limit], signals: Mapping[str, Array]) -> list[str]:
    """From the signals of their readouts."""
    return [
        limit.warning
        for limit in limits
        if limit.passed(signals[limit.warning].min(axis=1), signals[limit.warning].max(axis=1))
    ]


class Watch:
    """A bound on each oscillator's displacement clears most runs. The others follow the `exposed` limits."""

    def __init__(self, problem: Problem, system: TransferFunction) -> None:
        self._system = system
        self._limits = limits_to_watch(problem)
        self._exposures = [self._exposure(limit) for limit in self._limits]

    def _exposure(self, limit: Limit) -> Array:
        """(row, oscillator): the share of a row's room that a unit displacement uses."""
        sizes = np.abs(limit.rows @ self._system.shapes)
        room = np.minimum(limit.high, -limit.low)[:, None]
        return np.divide(sizes, room, out=np.full_like(sizes, _NO_ROOM), where=room > 0)

    def may_be_passed(self, bounds: Array) -> bool:
        return any((exposure @ bounds).max() > 1 for exposure in self._exposures)

    @cached_property
    def exposed(self) -> list[Limit]:
        typical = self._system.amplification().sum(axis=1)
        ranks = [np.argsort(-exposure @ typical)[:_FOLLOWED] for exposure in self._exposures]
        return [limit.part(rank) for limit, rank in zip(self._limits, ranks, strict=True)]
