"""A converted concrete frame against its own OpenSeesPy script: peak displacement, and time a run in batches.

python -m benchmarks.converted [STOREYS BAYS SECONDS]
"""

import runpy
import sys
import time
from pathlib import Path

import numpy as np

import structsim as ss
from benchmarks.timing import best
from structsim.excitation import synthetic
from structsim.kernels.simd import LANES
from structsim.units import LENGTHS

SCRIPT = Path(__file__).parents[1] / "examples" / "scripts" / "opensees_frame.py"
STEP = 0.005  # s, in both solvers
PGA = 4.0  # m/s2


def main(storeys: int = 8, bays: int = 3, seconds: int = 20) -> None:
    converted = ss.convert(SCRIPT, units="kip-in", arguments=[str(storeys), str(bays)])
    print(f"{converted.structure}; fast solver: {converted.fast}")
    ss.load_opensees()
    script = runpy.run_path(str(SCRIPT))
    roof = 100 * storeys + 1
    times = np.arange(round(seconds / STEP)) * STEP
    records = []
    for (record,) in ss.Recorded(records=synthetic.NAMES).parents:
        motion = np.interp(times, np.arange(len(record.acceleration)) * record.dt, record.acceleration, right=0.0)
        motion[0] = 0.0  # OpenSees does not solve for the first acceleration
        records.append(ss.Record(PGA * motion / np.abs(motion).max(), STEP))

    their_peaks = []
    their_seconds = []
    for record in records:
        script["build"](storeys, bays)
        start = time.perf_counter()
        inches = script["shake"]((record.acceleration / LENGTHS["in"]).tolist(), STEP, roof)
        their_seconds.append(time.perf_counter() - start)
        their_peaks.append(np.abs(inches).max() * LENGTHS["in"])

    test = ss.Recorded(records=records), ss.Places(nodes=roof), ss.Recording(rate=1 / STEP, store="displacement")

    def batch() -> list[ss.Response]:
        return ss.simulate_batch(converted.structure, *test, seeds=range(LANES), step=STEP)

    for response, theirs in zip(batch(), their_peaks, strict=False):
        ours = np.abs(response.displacement).max()
        yielded = response.results["yielded"].sum()
        print(f"peak roof displacement {ours:.4f} m, {ours / theirs - 1:+.3%} from the script; {yielded} members yield")
    ours = best(batch, repeats=3) / LANES
    theirs = np.mean(their_seconds)
    print(
        f"a run of {len(times)} steps: {ours:.3f} s in a batch, {theirs:.2f} s in the script; {theirs / ours:.0f} times"
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
