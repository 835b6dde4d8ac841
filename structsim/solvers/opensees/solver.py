"""A structure's runs in OpenSees."""

import math
from collections.abc import Mapping
from importlib.metadata import PackageNotFoundError, version
from typing import Any

import numpy as np
from scipy import sparse

from structsim.arrays import Array
from structsim.dataset.format import OK
from structsim.errors import InputError
from structsim.excitation.base import Loading, Timeline
from structsim.model import fibres, members
from structsim.model.structure import Structure
from structsim.sensors.antialias import antialias_taps
from structsim.solvers.linear import Grid, Readout
from structsim.solvers.opensees import translation
from structsim.solvers.opensees.child import Job, Outcome
from structsim.solvers.opensees.gauges import Members
from structsim.solvers.opensees.process import run_child
from structsim.solvers.terms import slowest_decay

_STEPS = 48  # for each recorded sample, by default: a period error of 0.02% at the top of the band
_COLLAPSE = 0.2  # a drift ratio
_STEP_LIMIT = 20_000_000
_TRIAL = 6  # steps
_PEAKS = "peaks"  # the drift that peaks are taken from, which passes no filter


def opensees_version() -> str:
    try:
        return version("openseespy")
    except PackageNotFoundError:
        raise InputError('this needs OpenSeesPy; in the checkout, run: pip install ".[opensees]"') from None


class OpenSeesSolver:
    def __init__(
        self, structure: Structure, loading: Loading, readouts: Mapping[str, Readout], drift: Readout | None, grid: Grid
    ) -> None:
        opensees_version()
        self._commands, self._algorithm = (
            translation.commands(structure, 1 / (grid.dt * grid.stride)),
            translation.algorithm(structure),
        )
        assert structure.frame
        self._structure, self._loading = structure, loading
        # Every step is recorded, so that no mode folds into the band before the anti-alias filter.
        self._substeps = grid.substeps or math.ceil(_STEPS / grid.stride)
        self._dt, self._stride = grid.dt / self._substeps, grid.stride * self._substeps
        self._readouts = {**readouts, **({_PEAKS: drift} if drift else {})}
        self._members, first = _members(structure), len(structure.members) + 1
        self._dampers = [tag if d.coefficient else None for tag, d in enumerate(structure.frame.dampers, first)]
        masses = (structure.modes(12).periods / (2 * np.pi)) ** 2
        self.decay = slowest_decay(masses, structure.modal_damping(masses))
        self._period = 2 * np.pi * np.sqrt(masses[0])
        self.results = (
            *("peak_drift", "residual_drift") * bool(drift),
            *("peak_stress", "residual_stress", "ductility", "yielded", "retried_steps"),
            *("damper_force", "damper_stroke", "damper_energy") * bool(self._dampers),
        )

    def respond(self, loads: Array, timeline: Timeline) -> Outcome:
        """Loads are (input, sample) on the timeline. The signals come back filtered, at the recording rate."""
        if loads.size * self._substeps > _STEP_LIMIT:
            raise InputError(f"OpenSees would take over {_STEP_LIMIT:,} steps; shorten the run, or set a longer step")
        first = min(int(loads.any(axis=0).argmax()), timeline.before) - 1  # the last sample at rest
        start = (timeline.before - first) * self._substeps
        recorded = range(start, start + timeline.during * self._substeps)
        coarse = np.pad(loads[:, first + 1 :], ((0, 0), (1, 0)))
        steps = np.arange((coarse.shape[1] - 1) * self._substeps + 1) / self._substeps
        loads = np.array([np.interp(steps, np.arange(len(load)), load) for load in coarse])
        outcome = run_child(self._job(loads, recorded))
        if outcome.status != OK:
            return outcome
        signals, results = dict(outcome.signals), dict(outcome.results)
        if (drift := signals.pop(_PEAKS, None)) is not None:
            drift = drift[:, recorded.start : recorded.stop]
            results["peak_drift"] = np.abs(drift).max(axis=1)
            results["residual_drift"] = drift[:, -self._late :].mean(axis=1)
            if not results["peak_drift"].max() < _COLLAPSE:
                return Outcome(f"it collapsed: a storey's drift passed {_COLLAPSE:.0%}", {}, {})
        from scipy.signal import upfirdn

        stride, taps = self._stride, antialias_taps(self._stride)
        half, skip = len(taps) // 2, (len(taps) - 1) // stride
        for name, signal in signals.items():
            padded = np.pad(signal + self._readouts[name].through @ loads, ((0, 0), (half, 0)))[:, recorded.start :]
            signals[name] = upfirdn(taps, padded, down=stride)[:, skip : skip + len(recorded) // stride].astype(
                np.float32
            )
        return Outcome(OK, signals, results)

    def seconds(self, timeline: Timeline) -> float:
        """The least that a run will take, from a few elastic steps."""
        loads = 1e-3 * np.tile(np.arange(_TRIAL), (len(self._loading.names), 1))
        return run_child(self._job(loads, range(_TRIAL))).seconds / (_TRIAL - 1) * timeline.size * self._substeps

    @property
    def _late(self) -> int:
        """Steps in the first period. A mean over the last one leaves out the vibration that goes on."""
        return max(round(self._period / self._dt), 1)

    def _job(self, loads: Array, recorded: range) -> Job:
        dofs, outputs = self._structure.assembly.dofs, {}
        for name, (quantity, rows, _) in self._readouts.items():
            used = np.unique(sparse.csr_array(rows).indices)
            places = [(place // 6 + 1, place % 6 + 1) for place in dofs[used].tolist()]
            outputs[name] = quantity, places, rows[:, used]
        return Job(
            commands=[*self._commands, *self._patterns(loads)],
            algorithm=self._algorithm,
            dt=self._dt,
            samples=loads.shape[1],
            start=-recorded.start * self._dt,
            gauged=recorded[:: self._substeps],
            late=recorded.stop - self._late,
            outputs=outputs,  # type: ignore[arg-type]
            members=self._members,
            dampers=self._dampers,
        )

    def _patterns(self, loads: Array) -> list[translation.Command]:
        """Ground shaking acts as its inertia forces, as it does on M, C and K, so that the motion is relative."""
        script: list[translation.Command] = []
        for tag, (load, pattern) in enumerate(zip(loads, self._loading.pattern.T, strict=True), start=2):
            script += [("timeSeries", "Path", tag, "-dt", self._dt, "-values", *load.tolist(), "-useLast")]
            script += [("pattern", "Plain", tag, tag)]
            forces = np.zeros(6 * len(self._structure.assembly.nodes))
            forces[self._structure.assembly.dofs] = pattern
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
        own = fibres.fibres(member.section)
        layout[number, 0], layout[number, 1:, : len(own)] = 1.0, own[:, 1:].T
        if structure.intact[number]:
            kinds["trusses" if member.truss else "yielding" if member.material.yield_stress else "elastic"].append(
                number
            )
    modulus = structure.intact * [member.material.modulus for member in frame.members]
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
