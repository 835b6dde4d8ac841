"""The tower in our nonlinear solver: alone, in batches, on two cores, with variation, and on Dask."""

import os
import tempfile
import time
from pathlib import Path

import structsim as ss
from benchmarks.energy import energies
from benchmarks.timing import best
from structsim.output.terminal import print_table
from structsim.solvers.simulation import Simulation
from structsim.units import G

RECORDING = ss.Recording(rate=50, duration=40)


def record(name: str, synthetic: str) -> Path | str:
    folder = os.environ.get("STRUCTSIM_REFERENCE_DATA")
    return Path(folder, "records", name) if folder else synthetic


def main() -> None:
    from distributed import Client, LocalCluster

    parents = [record("TCU052-N.AT2", "synthetic-near-fault"), record("ILA004-N.AT2", "synthetic-long-period")]
    tower, one = ss.structures.tower(), ss.Recorded(records=parents[0], pga=0.3 * G)
    quakes = ss.Artificial(records=parents, pga=0.3 * G)
    rows = [("one run alone, set-up included", best(lambda: ss.simulate(tower, one, None, RECORDING, step=0.01), 2))]
    with tempfile.TemporaryDirectory() as name:

        def each(runs: int, vary: object = None, **options: object) -> float:
            study = ss.Study(structure=tower, excitation=quakes, recording=RECORDING, step=0.01, runs=runs, vary=vary)
            began = time.perf_counter()
            assert not ss.generate(study, Path(name, "a.h5"), force=True, **options).failures
            return (time.perf_counter() - began) / runs

        quakes.prepare()
        rows.append(("64 runs, one core", each(64, workers=1)))
        with ss.open_dataset(Path(name, "a.h5")) as data:
            yielded = data["yielded"].sum(axis=1)
        rows.append(("64 runs, two cores", each(64, workers=2)))
        with (
            LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster,
            Client(cluster) as dask,
        ):
            rows.append(("64 runs, two fresh Dask workers", each(64, client=dask)))
        wide = {"uniform": [0.95, 1.05]}
        rows.append(
            ("stiffness and masses vary, one core", each(4, {"stiffness": wide, "floor_mass": wide}, workers=1))
        )
    print_table([("", "s a run"), *((what, f"{seconds:.3f}") for what, seconds in rows)])
    print(f"{yielded.min()} to {yielded.max()} members yield in a run of the batches")
    found = energies(Simulation(tower, one, None, ss.Recording(rate=50, duration=10), 0.01))
    print(
        {name: f"{value / 1e6:.4f} MJ" for name, value in found.items()},
        f"unbalanced: {sum(found.values()) / found['input'] - 2:.1e}",
    )
