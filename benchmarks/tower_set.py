"""The stacking paper's 2,500 runs of the tower, from ten real records. It runs only when named, and keeps tower.h5."""

import os
import resource
import time
from pathlib import Path

import structsim as ss

_RECORDS = [
    {"path": "RSN6_IMPVALL.I_I-ELC180-hor1.AT2"},
    {"path": "NIS090.AT2"},
    {"path": "RSN1633_MANJIL_ABBAR--L.AT2"},
    {"path": "TCU052-N.AT2"},
    {"path": "RSN1505_CHICHI_TCU068-E.AT2.g3", "dt": 0.005, "units": "g"},
    {"path": "RSN1044_DirRot2.AT2"},
    {"path": "IMPVALL_E04140_example1.AT2"},
    {"path": "ILA004-N.AT2"},
    {"path": "RSN1540_CHICHI_TCU115-E.AT2.g3", "dt": 0.005, "units": "g"},
    {"path": "sct190985.txt", "column": 3, "units": "g"},
]


def study() -> ss.Study:
    folder = Path(os.environ["STRUCTSIM_REFERENCE_DATA"], "records")
    bundled = ss.load_study("tower", ["runs=500"])
    quakes = ss.Artificial(records=[{**one, "path": folder / one["path"]} for one in _RECORDS], pga=3.0, directions="x")
    return bundled.changed("excitation", quakes)


def main() -> None:
    began = time.perf_counter()
    outcome = ss.generate(study(), "tower.h5", progress=True)
    usage = resource.getrusage(resource.RUSAGE_SELF)
    print(f"{outcome.computed} runs in {time.perf_counter() - began:.0f} s; failures: {outcome.failures}")
    print(f"{usage.ru_utime + usage.ru_stime:.0f} s of processor time, {usage.ru_maxrss / 1024:.0f} MB")
    ss.generate(study(), "tower.h5", verify=2, progress=True)
