"""The tower's runs alone, on one and two cores and on Dask; and its balance of energy. It runs only when named."""

from distributed import Client, LocalCluster

import structsim as ss
from benchmarks.energy import energies
from benchmarks.timing import best
from benchmarks.tower import RATE, STEP, in_ours, near_fault, tower_study
from structsim.output.terminal import print_table
from structsim.solvers.simulation import Simulation
from structsim.units import G


def main(seconds: float = 40, runs: int = 64) -> None:
    tower = ss.structures.tower()
    quake = near_fault(0.3 * G)
    study = tower_study(tower, quake, seconds, runs)
    rows = [("one run alone", best(lambda: ss.simulate(tower, quake, None, study.recording, step=STEP), 2))]
    rows.append((f"{runs} runs, one core", in_ours(study, workers=1)[0]))
    rows.append((f"{runs} runs, two cores", in_ours(study, workers=2)[0]))
    with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as cluster, Client(cluster) as dask:
        rows.append((f"{runs} runs, two fresh Dask workers", in_ours(study, client=dask)[0]))
    print_table([("", "s a run"), *((what, f"{cost:.3f}") for what, cost in rows)])

    found = energies(Simulation(tower, quake, None, ss.Recording(rate=RATE, duration=seconds / 4), STEP))
    print({name: f"{value / 1e6:.4f} MJ" for name, value in found.items()})
    print(f"unbalanced: {sum(found.values()) / found['input'] - 2:.1e}")
