"""Repeat some of a dataset's runs in OpenSees, and store how far the two solvers differ."""

import json
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from structsim.arrays import Array
from structsim.dataset.format import OK
from structsim.dataset.journal import Journaled
from structsim.dataset.reader import Dataset
from structsim.errors import InputError, within
from structsim.model.places import default_sensors
from structsim.output import terminal
from structsim.sensors.recording import Recording
from structsim.solvers.opensees import translation
from structsim.solvers.opensees.solver import opensees_version
from structsim.solvers.response import Response
from structsim.solvers.staged import run_all, simulation_of
from structsim.studies.cases import Run
from structsim.studies.plan import Plan
from structsim.studies.workers import stoppable_threads

_WAKE = 0.5  # s; on Windows, Ctrl-C does not end a wait
_TINY = 1e-300  # stands for a drift of zero in a division


def check(plan: Plan) -> None:
    """Refuse, before any work, a study that cannot be verified."""
    with within("verify"):
        if plan.study.in_opensees or not plan.study.history:
            raise InputError("it compares our own time histories with OpenSees's, and this study has none")
        opensees_version()
        translation.commands(plan.study.healthy)


def verify(output: Path, plan: Plan, count: int, workers: int, *, progress: bool) -> None:
    """Bring the number of verified runs up to `count`. Each is stored as soon as it is done."""
    with Dataset(output) as data:
        checks = [check for check in data.verification if check["status"] == OK]  # the others get another try
        candidates = [plan.runs[row] for row in _hardest_first(data)]
    done = [{key: check[key] for key in ("scenario", "swept", "number", "stage") if key in check} for check in checks]
    fresh = (run for run in candidates if _who(plan, run) not in done)
    chosen = list(islice(fresh, max(count - len(checks), 0)))
    with (
        ThreadPoolExecutor(workers) as threads,
        stoppable_threads(threads) as submit,
        terminal.progress("OpenSees", len(chosen), shown=progress and bool(chosen)) as advance,
    ):
        waiting = {submit(_compare, plan, run) for run in chosen}
        while waiting:
            finished, waiting = wait(waiting, _WAKE, FIRST_COMPLETED)
            for future in finished:
                checks.append(future.result())
                _store(output, plan, checks)
                advance(1)


def _who(plan: Plan, run: Run) -> dict[str, Any]:
    """A run in terms that stay true when its file is extended."""
    who = {"scenario": run.scenario, "swept": plan.cases.swept(run.point), "number": run.number}
    return who | {"stage": run.stage} if plan.study.stages else who


def _store(output: Path, plan: Plan, checks: list[dict[str, Any]]) -> None:
    """In an order that does not depend on which ended first."""
    scenarios = list(plan.study.scenarios)

    def place(check: dict[str, Any]) -> tuple[Any, ...]:
        return scenarios.index(check["scenario"]), check["number"], str(check["swept"]), check.get("stage")

    ordered = sorted(checks, key=place)
    with Journaled(output) as disk, h5py.File(disk, "r+") as file:
        file.attrs["verification"] = json.dumps(ordered)


def _hardest_first(data: Dataset) -> list[int]:
    """The scenarios take turns, each with its runs of largest drift first."""
    drift = np.nan_to_num(data["peak_drift"]).max(axis=1) if "peak_drift" in data else np.zeros(len(data))
    ranked = data.ok[np.argsort(-drift[data.ok], kind="stable")]
    scenarios = data.scenario[ranked]
    turns = zip_longest(*(ranked[scenarios == name] for name in dict.fromkeys(scenarios)))
    return [int(row) for row in chain.from_iterable(turns) if row is not None]


def _compare(plan: Plan, run: Run) -> dict[str, Any]:
    """One run in both solvers, without sensor noise or faults, and read at every floor where there are floors."""
    setup, state, draw = plan.cases.case(run, plan.cases.drawn(run))
    structure = state.structure
    storeyed = structure.assembly.has_storeys
    sensors = tuple(default_sensors(structure.assembly)) if storeyed else plan.study.sensors
    store: Any = ("acceleration", "displacement", "drift") if storeyed else ("acceleration", "displacement")
    clean = Recording(rate=setup.recording.rate, duration=setup.recording.duration, store=store)
    settings = structure, setup.excitation, sensors, clean
    simulation = simulation_of(*settings, setup.step, "newmark", step_all=True)
    (ours,) = run_all([(simulation, draw)])
    step = ours.results.get("time_step", setup.step)
    (theirs,) = run_all([(simulation_of(*settings, step, "opensees", step_all=True), draw)])
    found = _who(plan, run) | {"status": theirs.status, "openseespy": opensees_version()}
    if theirs.status == OK:
        found |= differences(ours, theirs, np.array(simulation.channels.floors) if storeyed else None)
    return found


def differences(ours: Response, theirs: Response, floors: Array | None) -> dict[str, float]:
    """A floor's directions count together, so that one in which it hardly moves does not decide."""
    places = np.zeros(len(ours.channels)) if floors is None else floors

    def error(name: str, floor: int) -> float:
        found, reference = (getattr(run, name)[places == floor].astype(float) for run in (ours, theirs))
        return float(np.linalg.norm(found - reference) / (np.linalg.norm(reference) or 1))

    found = {
        "acceleration": max(error("acceleration", floor) for floor in np.unique(places)),
        "roof_displacement": error("displacement", places.max()),
    }
    if floors is not None:
        found |= _drift_differences(ours, theirs, storeys=len(np.unique(floors)))
    if "yielded" in ours.results:
        found["yielded"] = int(ours.results["yielded"].sum())
        found["yielded_in_opensees"] = int(theirs.results["yielded"].sum())
    return found


def _drift_differences(ours: Response, theirs: Response, storeys: int) -> dict[str, float]:
    """The peak's is relative, in the storey where it is largest. The residual drift's is absolute.

    A linear run of ours knows nothing past its last sample, so there the recorded drifts are compared.
    """
    stepped = "residual_drift" in ours.results

    def peaks(run: Response) -> Array:
        by_direction = run.results["peak_drift"] if stepped else np.abs(np.asarray(run.drift)).max(axis=1)
        return np.asarray(by_direction.reshape(storeys, -1).max(axis=1))

    found = {"peak_drift": float((np.abs(peaks(ours) - peaks(theirs)) / np.maximum(peaks(theirs), _TINY)).max())}
    if stepped:
        found["residual_drift"] = float(np.abs(ours.results["residual_drift"] - theirs.results["residual_drift"]).max())
    return found
