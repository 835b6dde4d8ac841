"""Runs of many structures, gathered into the batches that their solvers can share."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

from structsim.solvers.interface import Solution, Solver


def solve_together(problems: Sequence[tuple[Solver, Callable[[], Any]]]) -> Iterator[tuple[int, Any, Solution]]:
    """The place, load and solution of each, from what draws its load. Only one batch's loads are drawn at a time."""
    solvers = [solver for solver, _ in problems]
    groups: dict[Hashable, list[int]] = {}
    for place, solver in enumerate(solvers):
        groups.setdefault(solver.batch_key, []).append(place)
    for group in groups.values():
        leader = solvers[group[0]]
        for first in range(0, len(group), leader.batch):
            places = group[first : first + leader.batch]
            loads = [problems[place][1]() for place in places]
            solutions = leader.solve_with([(solvers[place], load) for place, load in zip(places, loads, strict=True)])
            yield from zip(places, loads, solutions, strict=True)
