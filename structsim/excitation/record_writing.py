"""Records as text for other programs."""

import numpy as np

from structsim.arrays import Array
from structsim.units import G


def at2_text(acceleration: Array, dt: float, name: str) -> str:
    """The four header lines and five values a line of PEER's NGA-West2 files."""
    lines, rest = divmod(len(acceleration), 5)
    header = [
        "STRUCTSIM GROUND MOTION IN PEER FORMAT",
        " ".join(name.split()),
        "ACCELERATION TIME SERIES IN UNITS OF G",
        f"NPTS={len(acceleration):7d}, DT={dt:10.10g} SEC",
    ]
    layout = ("%15.7E" * 5 + "\n") * lines + "%15.7E" * rest + "\n" * bool(rest)
    values = np.where(np.abs(acceleration) < 1e-90, 0.0, acceleration / G)  # a longer exponent would not fit
    return "\n".join(header) + "\n" + layout % tuple(values.tolist())


def csv_text(acceleration: Array, dt: float) -> str:
    rows = np.column_stack([np.arange(len(acceleration)) * dt, acceleration])
    return "time (s),acceleration (m/s2)\n" + "%.10g,%.8e\n" * len(rows) % tuple(rows.ravel().tolist())
