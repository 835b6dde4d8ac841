"""A study as a list of runs, with the file that holds them."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from structsim.errors import InputError
from structsim.kernels.simd import LANES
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
        self.chooses_steps = "time_step" in survey.results  # whether any run shortens its step for a stated error
        settings = study.resolved()
        if self.chooses_steps:  # only then, since a linear study is the same whatever the default
            settings.setdefault("step", CheckedStep().model_dump())
        self.identity = Identity(settings, digests(self.cases.variants), study.solver == "opensees")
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
        """The runs, in the lots that workers take. A nonlinear batch holds runs of one structure."""
        size = self._task_size(len(rows), workers)
        groups = self._by_structure(rows) if self.time_stepping else [rows]
        for group in groups:
            for first in range(0, len(group), size):
                yield [(row, self.runs[row]) for row in group[first : first + size]]

    def _task_size(self, runs: int, workers: int) -> int:
        if self.time_stepping:
            return 1 if self.study.solver == "opensees" else LANES
        most_runs = _TASK_RUNS if self.study.history else _TASK_RUNS_WITHOUT_HISTORY
        return max(min(_TASK_BYTES // self.layout.run_bytes, most_runs, runs // workers), 1)

    def _by_structure(self, rows: Sequence[int]) -> Iterable[Sequence[int]]:
        groups: dict[Any, list[int]] = {}
        for row in rows:
            groups.setdefault(self.cases.structure_key(self.runs[row]), []).append(row)
        return groups.values()
