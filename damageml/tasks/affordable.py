"""How many runs a training is tested on, where each verdict takes a fit of the modes."""

import numpy as np

from damageml.data.windows import evenly, most_fitted
from structsim.arrays import Array


def affordable(rows: Array, is_healthy: Array, channels: int) -> Array:
    """Some of the test rows, up to half of them healthy unless the others are too few. `evaluate` takes the rest."""
    most = most_fitted(channels)
    healthy = rows[is_healthy]
    damaged = rows[~is_healthy]
    healthy = healthy[evenly(len(healthy), max(most // 2, most - len(damaged)))]
    damaged = damaged[evenly(len(damaged), most - len(healthy))]
    return np.sort(np.concatenate([healthy, damaged]))
