"""Four runs of the tower in both solvers. Each takes OpenSees a quarter of an hour, so it runs only when named."""

import resource

import numpy as np

import structsim as ss
from benchmarks.tower import record
from structsim.studies.verification import differences
from structsim.units import G

CASES = [
    (state, record(name, synthetic))
    for name, synthetic, damaged in (
        ("TCU052-N.AT2", "synthetic-near-fault", "F5"),
        ("ILA004-N.AT2", "synthetic-long-period", "F3"),
    )
    for state in ("F1", damaged)
]


def run(state: str, source: object, solver: str) -> ss.Response:
    recording = {"rate": 50, "duration": 40, "store": ["acceleration", "displacement"]}
    quake, floors = ss.Recorded(records=source, pga=0.3 * G), {"floors": range(1, 37)}
    return ss.simulate(ss.structures.tower().damaged(state), quake, floors, recording, step=0.01, solver=solver)


def main() -> None:
    for state, source in CASES:
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        found = differences(run(state, source, "newmark"), run(state, source, "opensees"), np.arange(1, 37))
        print(
            state, source, f"{sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before:.0f} s in OpenSees", found
        )
