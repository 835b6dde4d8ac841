"""OpenSeesPy as a peer."""

import ctypes
from importlib.util import find_spec
from pathlib import Path
from typing import Any


def load() -> Any:
    """Import it. On Linux its LAPACK finds the wheel's own BLAS only if that is loaded first."""
    if (wheel := find_spec("openseespylinux")) and wheel.origin:
        for library in Path(wheel.origin).parent.glob("lib/libblas.so*"):
            ctypes.CDLL(str(library))
    import openseespy.opensees as ops

    return ops
