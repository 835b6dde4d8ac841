"""A run's motion before any sensor's noise or fault, and its RMS and peaks."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from structsim.arrays import Array
from structsim.kernels.peaks import true_peaks
from structsim.kernels.statistics import row_rms
from structsim.solvers.interface import DRIFT_POINTS, Solution
from structsim.solvers.probes import ROUND_OFF, Probes

# The RMS, by signal, under which a channel holds only round-off, even if no other one moves. It shows in a run whose
# own draw of places or directions misses every sensor. No accelerometer comes near resolving so little.
_STILL = {"acceleration": 1e-13}  # m/s2


class TrueMotion:
    def __init__(self, solution: Solution, margin: int) -> None:
        self._solution = solution
        self.with_margins = solution.recorded
        self.recorded: dict[str, Array] = {}
        self.rms: dict[str, Array] = {}  # in the recorded band
        for name, signal in solution.recorded.items():
            self.recorded[name] = np.ascontiguousarray(signal[:, margin : signal.shape[1] - margin])
            self.rms[name] = _without_round_off(name, self.recorded[name])
            signal[self.rms[name] == 0] = 0.0

    @property
    def finite(self) -> bool:
        return all(np.isfinite(rms).all() for rms in self.rms.values())

    def measures(self, readouts: Sequence[str], probes: Probes, *, with_rms_drift: bool) -> dict[str, Any]:
        """The solver's results, and the RMS and peaks of these readouts over the whole band of the response."""
        results = dict(self._solution.results)
        if not with_rms_drift:
            results.pop("rms_drift", None)
        for name in readouts:
            if name in self._solution.detailed:
                signal = self._solution.detailed[name]
                rms = _without_round_off(name, signal)
            else:
                signal = self.recorded[name]
                rms = self.rms[name]
            peaks = true_peaks(signal)
            if name == DRIFT_POINTS:
                results["rms_drift"] = probes.drifts.worst(rms)
                results["peak_drift"] = probes.drifts.worst(peaks)
            else:
                results[f"rms_{name}"] = rms
                results[f"peak_{name}"] = peaks
        return results


def _without_round_off(name: str, signal: Array) -> Array:
    """Zero the rows that the load does not reach, so that nothing can be learnt from their round-off. Gives the RMS."""
    rms = row_rms(signal)
    unreached = rms < max(ROUND_OFF * rms.max(), _STILL.get(name, 0.0))
    if np.isfinite(rms).all() and unreached.any():
        signal[unreached] = 0.0
        rms[unreached] = 0.0
    return rms
