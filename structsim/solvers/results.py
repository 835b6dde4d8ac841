"""What a time-stepping solver reports about members and dampers, whichever solver it is."""

import numpy as np

from structsim.arrays import Array

MEMBER_RESULTS = "peak_stress", "residual_stress", "ductility", "yielded"
LAW_RESULTS = "peak_end_force", "peak_member_deformation", "hysteretic_energy"  # from the Newton solver alone
DAMPER_RESULTS = "damper_force", "damper_stroke", "damper_energy"


def member_results(peak: Array, residual: Array, strain: Array, strength: Array) -> dict[str, Array]:
    """`strain` is the peak one, and `strength` that at yield, in any one unit. It is infinite if there is none."""
    ductility = np.where(np.isfinite(strength), strain / strength, np.nan)
    return dict(zip(MEMBER_RESULTS, (peak, residual, ductility, ductility > 1), strict=True))


def damper_results(force: Array, stroke: Array, energy: Array) -> dict[str, Array]:
    return dict(zip(DAMPER_RESULTS, (force, stroke, energy), strict=True)) if len(force) else {}
