"""A step for a stated error. A run is solved with ever shorter steps, until the last two agree.

Each run is judged by itself, so its result depends on no other run, nor on who computes it.
"""

import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any, Literal, NamedTuple, Protocol

import numpy as np
from pydantic import Discriminator, Field, Tag

from structsim.arrays import Array
from structsim.dataset.status import StatusKind
from structsim.errors import InputError
from structsim.settings import Number, Positive, Settings, Word
from structsim.solvers.response import Response

FINE = "fine"  # as a step: one that is short beside every recorded frequency, and is not checked
STEP_RESULTS = "time_step", "step_error"
LEAST_COST = 3  # of a run, over that of its first try: the second takes twice as many steps
UNCONVERGED = "the step's error stayed over what was asked, even at the shortest step"

_DEFAULT_ERROR = 0.005
_FIRST_STEPS_A_PERIOD = 40  # of the first mode. With fewer, two steps could agree by chance
# Average acceleration is of order 2. Corners in a law, and modes that a step does not yet follow, make it seem less.
_ORDER = 1.5
_LONGEST_JUMP = 4  # times shorter, from one try to the next
_FAINT = 0.1  # of the largest channel or storey. A fainter one is judged against that, and not against itself
_ROUNDING = 1e-9


class CheckedStep(Settings):
    """The step of each run is shortened until its estimated error is under this share."""

    error: Annotated[Number, Field(ge=1e-4, le=0.1)] = _DEFAULT_ERROR


def _form(step: Any) -> str:
    if isinstance(step, dict | CheckedStep):
        return "<table>"
    return "<word>" if isinstance(step, str) and step.isalpha() else "<plain>"


Step = Annotated[
    Annotated[Positive, Tag("<plain>")]
    | Annotated[Word[Literal["fine"]], Tag("<word>")]
    | Annotated[CheckedStep, Tag("<table>")],
    Discriminator(_form),
]


class Ladder(NamedTuple):
    """The steps that a run may try, in seconds, and the error at which it stops."""

    first: float
    shortest: float  # the first step that is no longer than this is the last
    error: float

    @classmethod
    def of(cls, error: float, longest: float, period: float, fine: float) -> "Ladder":
        """`longest` is the step that the load and the logger allow, and `period` is the first mode's."""
        shortest = fine * min(math.sqrt(error / _DEFAULT_ERROR), 1.0)
        wanted = max(period / _FIRST_STEPS_A_PERIOD, 2 * shortest)
        halvings = max(math.ceil(math.log2(longest / wanted) - _ROUNDING), 0)
        return cls(longest / 2**halvings, shortest, error)

    def is_last(self, step: float) -> bool:
        return step <= self.shortest * (1 + _ROUNDING)

    def after(self, step: float, error: float) -> float:
        """Half the step; or less, where this error shows that half would not do."""
        half_would_fail = math.isfinite(error) and error > 2**2 * self.error
        return step / (_LONGEST_JUMP if half_would_fail and not self.is_last(step / 2) else 2)


class Steppable(Protocol):
    """A simulation, with or without stages."""

    @property
    def ladder(self) -> Ladder | None: ...

    def at_step(self, step: float) -> Any: ...


class _Try(NamedTuple):
    simulation: Any  # with a fixed step
    step: float
    before: Response | None = None  # from the last, longer step


def run_checked(
    runs: Sequence[tuple[Steppable, Any]], run: Callable[[Sequence[tuple[Any, Any]]], list[Response]]
) -> list[Response]:
    """Each simulation's response to its draw. `run` gives those of simulations whose step is fixed.

    The longest steps go first, so that all runs which come to need a step take it in one batch.
    """
    responses = {}
    tries = {place: _first_try(simulation) for place, (simulation, _) in enumerate(runs)}
    while tries:
        longest = max(attempt.step for attempt in tries.values())
        due = {place: attempt for place, attempt in tries.items() if math.isclose(attempt.step, longest)}
        found = run([(attempt.simulation, runs[place][1]) for place, attempt in due.items()])
        for (place, attempt), response in zip(due.items(), found, strict=True):
            outcome = _judged(runs[place][0], attempt.before, response)
            if isinstance(outcome, _Try):
                tries[place] = outcome
            else:
                responses[place] = outcome
                del tries[place]
    return [responses[place] for place in range(len(runs))]


def _first_try(simulation: Steppable) -> _Try:
    ladder = simulation.ladder
    return _Try(simulation.at_step(ladder.first), ladder.first) if ladder else _Try(simulation, math.inf)


def _judged(simulation: Steppable, before: Response | None, response: Response) -> Response | _Try:
    """The response, if it will do or nothing better can be had; or else the next try."""
    ladder = simulation.ladder
    if ladder is None:
        return response
    assert response.step
    error = estimated_error(before, response) if before else math.nan
    collapsed_twice = before and before.status_kind == response.status_kind == StatusKind.COLLAPSED
    if error <= ladder.error or collapsed_twice or (before and ladder.is_last(response.step)):
        return _with_error(response, error, ladder)
    step = ladder.after(response.step, error)
    try:
        finer = simulation.at_step(step)
        finer.check()
    except InputError:  # it would take too many steps
        return _with_error(response, error, ladder)
    return _Try(finer, step, response)


def _with_error(response: Response, error: float, ladder: Ladder) -> Response:
    missed = response.status_kind == StatusKind.OK and not error <= ladder.error
    return dataclasses.replace(
        response,
        results={**response.results, "time_step": response.step, "step_error": error},
        warnings=(*response.warnings, UNCONVERGED) if missed else response.warnings,
    )


def estimated_error(coarse: Response, fine: Response) -> float:
    """Of the finer run, by Richardson's rule. It is NaN unless both ended well."""
    assert coarse.step
    assert fine.step
    if not coarse.status_kind == fine.status_kind == StatusKind.OK:
        return math.nan
    return float(difference(coarse, fine) / ((coarse.step / fine.step) ** _ORDER - 1))


def difference(found: Response, reference: Response) -> float:
    """The largest relative difference in any stored signal, by its RMS, or in any of the `_judged_results`."""
    largest = 0.0
    for gaps, sizes in _comparisons(found, reference):
        if sizes.size and sizes.max() > 0:
            largest = max(largest, float((gaps / np.maximum(sizes, _FAINT * sizes.max())).max()))
    return largest


def _comparisons(found: Response, reference: Response) -> Iterator[tuple[Array, Array]]:
    """Differences, each beside the size that it is a share of."""
    for name in found.noiseless.keys() & reference.noiseless.keys():
        signal = reference.noiseless[name].astype(float)
        yield np.linalg.norm(found.noiseless[name] - signal, axis=1), np.linalg.norm(signal, axis=1)
    for name, scale in _judged_results(reference).items():
        # Sizes only: a residual drift has the sign of its worst point, and opposite points can be all but equal.
        yield np.abs(np.abs(found.results[name]) - np.abs(reference.results[name])), reference.results[scale]


def _judged_results(response: Response) -> dict[str, str]:
    """Each with the result that its error is a share of. A signal without a history is judged by its peak."""
    measured = [name.removeprefix("rms_") for name in response.results if name.startswith("rms_")]
    peaks = [f"peak_{signal}" for signal in measured if signal not in response.noiseless]
    scales = {name: name for name in ("peak_drift", "frequencies", *peaks)} | {"residual_drift": "peak_drift"}
    return {name: scale for name, scale in scales.items() if name in response.results}
