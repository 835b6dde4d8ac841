"""A study as a list of runs, with the file that holds them."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from structsim.errors import InputError
from structsim.solvers.staged import AnySimulation
from structsim.solvers.step_choice import CheckedStep
from structsim.studies.cases import Cases, Run
from structsim.studies.contents import dataset_layout
from structsim.studies.identity import Identity, digests
from structsim.studies.study import Study
from structsim.studies.survey import Survey
from structsim.studies.variants import Variants

# Larger tasks cost less to hand out. Smaller ones take less memory, spread better and lose less to a kill.
_TASK_BYTES = 1 << 23
_TASK_RUNS = 32
_TASK_RUNS_WITHOUT_HISTORY = 256
_SHARING_DOFS = 12_000  # sixteen larger structures, with their factors, would take over 2 GB
_TRIALS = 8  # runs that must all be refused before the study is, since one may only have had a bad draw

Task = list[tuple[int, Run]]  # runs, with their rows


class Plan:
    """Making one checks the study, and computes no run."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.cases = Cases(Variants(study))
        self.runs = [
            Run(scenario, point, number, stage)
            for scenario in study.scenarios
            for point in study.points
            for number in range(study.runs_at(scenario, point))
            for stage in study.recorded_stages
        ]
        survey = Survey(self.cases)
        self.time_stepping = survey.time_stepping  # whether its runs take every step, and so take long
        self._batch = survey.batch
        self.chooses_steps = "time_step" in survey.results  # whether any run shortens its step for a stated error
        settings = study.resolved()
        if self.chooses_steps:  # only then, since a linear study is the same whatever the default
            settings.setdefault("step", CheckedStep().model_dump())
        self.identity = Identity(settings, digests(self.cases.variants), study.in_opensees)
        self.layout = dataset_layout(self.cases, self.runs, survey, self.identity)

    def trial(self) -> AnySimulation | None:
        """The first simulation that is ready to run, among a few spread runs. If none is, it raises why."""
        if not self.study.history:
            return None
        errors = []
        for run in self.runs[:: math.ceil(len(self.runs) / _TRIALS)]:
            try:
                setup, state, _ = self.cases.case(run, self.cases.drawn(run))
                simulation = self.cases.simulation(setup, state)
                simulation.check()
                return simulation
            except InputError as error:
                errors.append(error)
        raise errors[0]

    def prepare(self) -> None:
        """Do once the work that all runs share."""
        if not self.study.history:
            return
        self.trial()
        for excitation in self.cases.variants.excitations.values():
            excitation.prepare()

    def tasks(self, rows: Sequence[int], workers: int) -> Iterator[Task]:
        """The runs, in the lots that workers take. No run depends on which others are in its lot."""
        size = self._task_size(len(rows), workers)
        for lot in self._batches(rows, workers) if self._batch > 1 else _in_lots(rows, size):
            yield [(row, self.runs[row]) for row in lot]

    def _task_size(self, runs: int, workers: int) -> int:
        if self.time_stepping:
            return 1
        most_runs = _TASK_RUNS if self.study.history else _TASK_RUNS_WITHOUT_HISTORY
        return max(min(_TASK_BYTES // self.layout.run_bytes, most_runs, runs // workers), 1)

    def _batches(self, rows: Sequence[int], workers: int) -> Iterator[Sequence[int]]:
        """A batch of one structure is the cheapest. What structures have left over is put together."""
        room = min(self._batch, math.ceil(len(rows) / workers)) if self.study.healthy.size <= _SHARING_DOFS else 0
        shared: list[int] = []
        for group in self._by_structure(rows):
            for lot in _in_lots(group, self._batch):
                if len(lot) >= room:
                    yield lot
                    continue
                if len(shared) + len(lot) > room:
                    yield shared
                    shared = []
                shared += lot
        if shared:
            yield shared

    def _by_structure(self, rows: Sequence[int]) -> Iterable[Sequence[int]]:
        groups: dict[Any, list[int]] = {}
        for row in rows:
            groups.setdefault(self.cases.structure_key(self.runs[row]), []).append(row)
        return groups.values()


def _in_lots(rows: Sequence[int], size: int) -> Iterator[Sequence[int]]:
    return (rows[first : first + size] for first in range(0, len(rows), size))
