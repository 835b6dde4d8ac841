"""A structure's runs in OpenSees."""

from abc import abstractmethod
from collections.abc import Sequence
from importlib.metadata import PackageNotFoundError, version

import numpy as np
from scipy import sparse

from structsim.arrays import Array
from structsim.errors import InputError
from structsim.excitation.base import RECORDED_BAND
from structsim.solvers.interface import Load, Problem, Readout, Solution
from structsim.solvers.opensees import translation
from structsim.solvers.opensees.child import Job, NodeOutput
from structsim.solvers.opensees.elements import force_place
from structsim.solvers.opensees.gauged import gauged_members
from structsim.solvers.opensees.process import run_child
from structsim.solvers.time_stepping import Extremes, StepSolver

_TRIAL = 6  # steps that are timed for a forecast
_FIRST_PATTERN = 2  # gravity's tag is 1


def opensees_version() -> str:
    try:
        return version("openseespy")
    except PackageNotFoundError:
        raise InputError('this needs OpenSeesPy; in the checkout, run: pip install ".[opensees]"') from None


class ChildSolver(StepSolver):
    """Each run is a job for a child process."""

    @abstractmethod
    def _job(self, loads: Array, recorded: range) -> Job:
        """For these loads (input, step), of which some steps are recorded."""

    def solve(self, loads: Sequence[Load]) -> list[Solution]:
        return [self._solution(load) for load in loads]

    def _solution(self, load: Load) -> Solution:
        run = self.schedule(load)
        child = run_child(self._job(run.loads(0, run.steps), run.recorded))
        rows = sum(readout.rows.shape[0] for readout in self.readouts.values())
        extremes = Extremes(self, [run], np.zeros((rows, 1)))
        if len(child.outputs):
            run.record(0, child.outputs)
            extremes.add(0, child.outputs[:, :, None])
        return run.solution(child.status, child.results, extremes, 0)

    def seconds(self, load: Load) -> float:
        """From a few elastic steps."""
        ramp = 1e-3 * np.tile(np.arange(_TRIAL), (len(self.problem.loading.names), 1))
        return run_child(self._job(ramp, range(_TRIAL))).seconds / (_TRIAL - 1) * self.schedule(load).steps


class OpenSeesSolver(ChildSolver):
    def __init__(self, problem: Problem) -> None:
        opensees_version()
        structure = problem.structure
        self._commands = translation.commands(structure, problem.grid.top / RECORDED_BAND)
        super().__init__(problem)
        assert structure.frame
        self._members = gauged_members(structure)
        tagged = enumerate(structure.frame.dampers, start=len(structure.members) + 1)
        self._dampers = [tag if damper.coefficient else None for tag, damper in tagged]

    def _job(self, loads: Array, recorded: range) -> Job:
        return Job(
            commands=[*self._commands, *self._patterns(loads)],
            algorithm=translation.algorithm(self.problem.structure),
            dt=self.dt,
            samples=loads.shape[1],
            start=-recorded.start * self.dt,
            gauged=recorded[:: self.substeps],
            late=recorded.stop - self.late,
            outputs=[self._node_output(readout) for readout in self.readouts.values()],
            members=self._members,
            dampers=self._dampers,
        )

    def _node_output(self, readout: Readout) -> NodeOutput:
        used = np.unique(sparse.csr_array(readout.rows).indices)
        if readout.quantity == "force":
            places = [force_place(self.problem.structure, *divmod(place, 6)) for place in used.tolist()]
            return NodeOutput(readout.quantity, places, readout.rows[:, used])
        dofs = self.problem.structure.assembly.dofs[used].tolist()
        return NodeOutput(readout.quantity, [(dof // 6 + 1, dof % 6 + 1) for dof in dofs], readout.rows[:, used])

    def _patterns(self, loads: Array) -> list[translation.Command]:
        """Ground shaking acts as its inertia forces, as it does on M, C and K, so that the motion is relative."""
        assembly = self.problem.structure.assembly
        script: list[translation.Command] = []
        for tag, (load, pattern) in enumerate(zip(loads, self.problem.loading.pattern.T, strict=True), _FIRST_PATTERN):
            forces = np.zeros((len(assembly.nodes), 6))
            forces.flat[assembly.dofs] = pattern
            script.append(("timeSeries", "Path", tag, "-dt", self.dt, "-values", *load.tolist(), "-useLast"))
            script += translation.load_pattern(tag, forces)
        return script
