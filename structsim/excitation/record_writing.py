"""Records as text for other programs."""

import numpy as np

from structsim.arrays import Array
from structsim.units import G

_PER_LINE = 5
_SMALLEST = 1e-90  # m/s2; a longer exponent would not fit a value's 15 characters


def at2_text(acceleration: Array, dt: float, name: str) -> str:
    """The four header lines and five values a line of PEER's NGA-West2 files."""
    header = [
        "STRUCTSIM GROUND MOTION IN PEER FORMAT",
        " ".join(name.split()),
        "ACCELERATION TIME SERIES IN UNITS OF G",
        f"NPTS={len(acceleration):7d}, DT={dt:10.10g} SEC",
    ]
    values = np.where(np.abs(acceleration) < _SMALLEST, 0.0, acceleration / G)
    full_lines, rest = divmod(len(values), _PER_LINE)
    lines = [_line_format(_PER_LINE)] * full_lines
    if rest:
        lines.append(_line_format(rest))
    return "\n".join(header) + "\n" + "".join(lines) % tuple(values.tolist())  # one format call is the quickest


def _line_format(count: int) -> str:
    return "".join(["%15.7E"] * count) + "\n"


def csv_text(acceleration: Array, dt: float) -> str:
    rows = np.column_stack([np.arange(len(acceleration)) * dt, acceleration])
    layout = "".join(["%.10g,%.8e\n"] * len(rows))
    return "time (s),acceleration (m/s2)\n" + layout % tuple(rows.ravel().tolist())
