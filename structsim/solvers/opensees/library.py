"""The one place that imports OpenSeesPy. An exported script carries this function's source."""

from typing import Any


def load_opensees() -> Any:
    """Import and return `openseespy.opensees`, also on a Linux without a system BLAS.

    There, its LAPACK finds the wheel's own BLAS only if that is loaded first.
    """
    import ctypes
    import importlib.util
    import pathlib

    if (wheel := importlib.util.find_spec("openseespylinux")) and wheel.origin:
        for library in pathlib.Path(wheel.origin).parent.glob("lib/libblas.so*"):
            ctypes.CDLL(str(library))
    import openseespy.opensees

    return openseespy.opensees
