"""Repeat some of a dataset's runs in OpenSees, and store how far the two solvers differ."""

import json
from concurrent.futures import ThreadPoolExecutor, as_completed
from itertools import chain, zip_longest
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
from structsim.solvers.simulation import Response, Simulation, run_together
from structsim.studies.cases import Run
from structsim.studies.plan import Plan


def check(plan: Plan) -> None:
    """Refuse, before any work, a study that cannot be verified."""
    with within("verify"):
        if plan.study.solver == "opensees" or not plan.study.history:
            raise InputError("it compares our own time histories with OpenSees's, and this study has none")
        opensees_version()
        translation.commands(plan.study.healthy)


def verify(output: Path, plan: Plan, count: int, workers: int, *, progress: bool) -> None:
    """Bring the number of verified runs up to `count`."""
    with Dataset(output) as data:
        checks, rows = data.verification, _hardest_first(data)
    done = [(check["scenario"], check["swept"], check["number"]) for check in checks]
    runs = (plan.runs[row] for row in rows)
    fresh = (run for run in runs if (run.scenario, plan.cases.swept(run.point), run.number) not in done)
    chosen = [run for run, _ in zip(fresh, range(count - len(checks)), strict=False)]
    with (
        ThreadPoolExecutor(workers) as threads,
        terminal.progress("OpenSees", len(chosen), shown=progress and bool(chosen)) as advance,
    ):
        for future in as_completed([threads.submit(_compare, plan, run) for run in chosen]):
            checks.append(future.result())
            checks.sort(key=lambda check: (list(plan.study.scenarios).index(check["scenario"]), check["number"]))
            with Journaled(output) as disk, h5py.File(disk, "r+") as file:
                file.attrs["verification"] = json.dumps(checks)
            advance(1)


def _hardest_first(data: Dataset) -> list[int]:
    """The scenarios take turns, each with its runs of largest drift first."""
    drift = np.nan_to_num(data["peak_drift"]).max(axis=1) if "peak_drift" in data else np.zeros(len(data))
    ranked = data.ok[np.argsort(-drift[data.ok], kind="stable")]
    turns = zip_longest(*(ranked[data.scenario[ranked] == name] for name in dict.fromkeys(data.scenario[ranked])))
    return [int(row) for row in chain.from_iterable(turns) if row is not None]


def _compare(plan: Plan, run: Run) -> dict[str, Any]:
    setup, state, draw = plan.cases.case(run, plan.cases.drawn(run))
    structure = state.structure
    storeyed = structure.assembly.has_storeys
    sensors = tuple(default_sensors(structure.assembly)) if storeyed else plan.study.sensors
    store: Any = ("acceleration", "displacement", *["drift"] * storeyed)
    clean = Recording(rate=setup.recording.rate, duration=setup.recording.duration, store=store)
    pair = [
        Simulation(structure, setup.excitation, sensors, clean, setup.step, name) for name in ("newmark", "opensees")
    ]
    ours, theirs = run_together([(simulation, draw) for simulation in pair])
    who = {"scenario": run.scenario, "swept": plan.cases.swept(run.point), "number": run.number}
    found = (
        differences(ours, theirs, np.array(pair[0].channels.floors) if storeyed else None)
        if theirs.status == OK
        else {}
    )
    return who | {"status": theirs.status, "openseespy": opensees_version()} | found


def differences(ours: Response, theirs: Response, floors: Array | None) -> dict[str, float]:
    """A floor's directions count together, so that one in which it hardly moves does not decide."""
    places = np.zeros(len(ours.channels)) if floors is None else floors

    def error(name: str, floor: int) -> float:
        a, b = (getattr(run, name)[places == floor].astype(float) for run in (ours, theirs))
        return float(np.linalg.norm(a - b) / (np.linalg.norm(b) or 1))

    found = {
        "acceleration": max(error("acceleration", floor) for floor in np.unique(places)),
        "roof_displacement": error("displacement", places.max()),
    }
    if floors is not None:
        # A linear run of ours knows its drift only as it is recorded.
        linear = "residual_drift" not in ours.results
        peaks = [np.abs(run.drift).max(axis=1) if linear else run.results["peak_drift"] for run in (ours, theirs)]  # type: ignore[arg-type]
        a, b = (peak.reshape(len(np.unique(floors)), -1).max(axis=1) for peak in peaks)
        found["peak_drift"] = float((np.abs(a - b) / np.maximum(b, 1e-300)).max())
        if not linear:
            found["residual_drift"] = float(
                np.abs(ours.results["residual_drift"] - theirs.results["residual_drift"]).max()
            )
    if "yielded" in ours.results:
        found |= {
            "yielded": int(ours.results["yielded"].sum()),
            "yielded_in_opensees": int(theirs.results["yielded"].sum()),
        }
    return found
