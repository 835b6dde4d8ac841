"""One whole run of the tower in OpenSees. It takes a quarter of an hour, so it runs only when named."""

import os
import resource
from pathlib import Path

import numpy as np

import structsim as ss
from structsim.units import G


def main() -> None:
    folder = os.environ.get("STRUCTSIM_REFERENCE_DATA")
    quake = ss.Recorded(records=Path(folder, "records/TCU052-N.AT2") if folder else "synthetic-near-fault", pga=0.3 * G)
    run = ss.simulate(ss.structures.tower(), quake, recording={"rate": 50, "duration": 40}, step=0.01)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"{run.status}: {usage.ru_utime + usage.ru_stime:.0f} s of one core, {usage.ru_maxrss / 1024:.0f} MB")
    print(f"{run.results['yielded'].sum()} members yielded, and {run.results['retried_steps']} steps were retried")
    for name in ("peak_drift", "residual_drift", "ductility", "damper_force", "damper_stroke"):
        print(f"largest {name}: {np.abs(run.results[name]).max():.4g}")
