"""A structure's runs in OpenSees."""

from collections.abc import Mapping, Sequence
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import numpy as np
from scipy import sparse

from structsim.arrays import Array
from structsim.dataset.format import OK
from structsim.errors import InputError
from structsim.excitation.base import Loading
from structsim.model import fibres, members
from structsim.model.structure import Structure
from structsim.solvers.interface import Grid, Load, Outcome, Readout
from structsim.solvers.opensees import translation
from structsim.solvers.opensees.child import Job
from structsim.solvers.opensees.gauges import Members
from structsim.solvers.opensees.process import run_child
from structsim.solvers.time_stepping import StepSolver

_TRIAL = 6  # steps


def opensees_version() -> str:
    try:
        return version("openseespy")
    except PackageNotFoundError:
        raise InputError('this needs OpenSeesPy; in the checkout, run: pip install ".[opensees]"') from None


class OpenSeesSolver(StepSolver):
    def __init__(
        self, structure: Structure, loading: Loading, readouts: Mapping[str, Readout], drift: Readout | None, grid: Grid
    ) -> None:
        opensees_version()
        self._commands = translation.commands(structure, 1 / (grid.dt * grid.stride))
        super().__init__(structure, loading, readouts, drift, grid)
        assert structure.frame
        self._members, first = _members(structure), len(structure.members) + 1
        self._dampers = [tag if d.coefficient else None for tag, d in enumerate(structure.frame.dampers, first)]

    def solve(self, loads: Sequence[Load]) -> list[Outcome]:
        outcomes = []
        for run in map(self.schedule, loads):
            report = run_child(self._job(run.loads(0, run.steps), run.recorded))
            if report.status == OK:
                run.record(np.vstack([np.zeros((0, run.steps)), *report.signals.values()]).T)
            outcomes.append(run.outcome(report.status, report.results))
        return outcomes

    def seconds(self, load: Load) -> float:
        """From a few elastic steps."""
        trial = 1e-3 * np.tile(np.arange(_TRIAL), (len(self.loading.names), 1))
        return run_child(self._job(trial, range(_TRIAL))).seconds / (_TRIAL - 1) * self.schedule(load).steps

    def _job(self, loads: Array, recorded: range) -> Job:
        dofs, outputs = self.structure.assembly.dofs, {}
        for name, (quantity, rows, _) in self.readouts.items():
            used = np.unique(sparse.csr_array(rows).indices)
            places = [(place // 6 + 1, place % 6 + 1) for place in dofs[used].tolist()]
            outputs[name] = quantity, places, rows[:, used]
        return Job(
            commands=[*self._commands, *self._patterns(loads)],
            algorithm=translation.algorithm(self.structure),
            dt=self.dt,
            samples=loads.shape[1],
            start=-recorded.start * self.dt,
            gauged=recorded[:: self.substeps],
            late=recorded.stop - self.late,
            outputs=outputs,  # type: ignore[arg-type]
            members=self._members,
            dampers=self._dampers,
        )

    def _patterns(self, loads: Array) -> list[translation.Command]:
        """Ground shaking acts as its inertia forces, as it does on M, C and K, so that the motion is relative."""
        script: list[translation.Command] = []
        for tag, (load, pattern) in enumerate(zip(loads, self.loading.pattern.T, strict=True), start=2):
            script += [("timeSeries", "Path", tag, "-dt", self.dt, "-values", *load.tolist(), "-useLast")]
            script += [("pattern", "Plain", tag, tag)]
            forces = np.zeros(6 * len(self.structure.assembly.nodes))
            forces[self.structure.assembly.dofs] = pattern
            script += [
                ("load", node, *force) for node, force in enumerate(forces.reshape(-1, 6).tolist(), 1) if any(force)
            ]
        return script


def _members(structure: Structure) -> Members:
    frame = structure.frame
    assert frame
    kinds: dict[str, Any] = {"trusses": [], "elastic": [], "yielding": []}
    layout = np.zeros((len(frame.members), 3, fibres.MOST))
    for number, member in enumerate(frame.members):
        layout[number, 0], layout[number, 1:] = 1.0, np.resize(fibres.fibres(member.section), (fibres.MOST, 3))[:, 1:].T
        if structure.moduli[number]:
            kinds["trusses" if member.truss else "yielding" if member.material.yield_stress else "elastic"].append(
                number
            )
    modulus = structure.moduli * [member.material.modulus for member in frame.members]
    sizes = np.array([member.section.properties for member in frame.members])[:, [0, 2, 1]]
    return Members(
        **kinds,
        length=members.geometry(frame).length,
        rigidity=np.where(sizes > 0, modulus[:, None] * sizes, np.inf),
        fibres=layout,
        modulus=modulus,
        yield_stress=np.array([member.material.yield_stress or np.inf for member in frame.members]),
        hardening=np.array([member.material.hardening for member in frame.members]),
    )
