"""Shake a model along x in OpenSeesPy or xara. It needs nothing else, so it runs in either one's own environment.

Usage: python opensees_peer.py MODULE JOB.json RESULT.json
"""

import contextlib
import ctypes
import importlib
import importlib.util
import json
import sys
import time
from pathlib import Path

RETRIES = [(2, "KrylovNewton"), (4, "Newton"), (16, "NewtonLineSearch"), (64, "KrylovNewton"), (256, "ModifiedNewton")]


def load(module):
    with contextlib.suppress(OSError, AttributeError):  # OpenSeesPy's LAPACK does not find the BLAS beside it
        ctypes.CDLL(str(Path(importlib.util.find_spec("openseespylinux").origin).with_name("lib") / "libblas.so.3"))
    return importlib.import_module(module)


def retry(ops, until, dt):
    for pieces, algorithm in RETRIES:
        ops.algorithm(algorithm)
        left = until - ops.getTime()
        count = max(round(left / dt * pieces), 1)
        if ops.analyze(count, left / count) == 0:
            ops.algorithm("KrylovNewton")
            return True
    return False


def shake(ops, job, ground):
    """Only the calls of `analyze` are timed."""
    for name, *arguments in job["commands"]:
        getattr(ops, name)(*arguments)
    dt = job["dt"]
    ops.timeSeries("Path", 2, "-dt", dt, "-values", 0.0, *ground, 0.0)
    ops.pattern("UniformExcitation", 2, 1, "-accel", 2)

    def drifts():
        return [(ops.nodeDisp(top, 1) - ops.nodeDisp(foot, 1)) / height for foot, top, height in job["columns"]]

    rest = drifts()
    result = {"status": "ok", "seconds": 0.0, "steps": 0, "peak": 0.0, "retried": 0}
    swing = []
    for step in range(1, len(ground) + 1):
        is_tapped = step > len(ground) - job["tapped"]
        if is_tapped:  # the motion is then hardly larger than the usual tolerance
            ops.test("NormDispIncr", 1e-12, 100)
        began = time.process_time()
        if ops.analyze(1, dt):
            result["retried"] += 1
            if not retry(ops, step * dt, dt):
                return result | {"status": "diverged"}
        result["seconds"] += time.process_time() - began
        result["steps"] = step
        result["peak"] = max(result["peak"], *(abs(now - then) for now, then in zip(drifts(), rest, strict=True)))
        if result["peak"] > job["collapse"]:
            return result | {"status": "collapsed"}
        if is_tapped:
            swing.append(sum(drifts()))
    return result | {"swing": swing}


if __name__ == "__main__":
    peer = load(sys.argv[1])
    given = json.loads(Path(sys.argv[2]).read_text())
    Path(sys.argv[3]).write_text(json.dumps([shake(peer, given, ground) for ground in given["grounds"]]))
