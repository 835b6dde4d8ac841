"""A converted structure against the script's own model: its periods, and a short history."""

from dataclasses import dataclass

import numpy as np

from structsim.arrays import Array
from structsim.conversion.reference import Reference
from structsim.excitation.ground import Recorded
from structsim.excitation.record import Record
from structsim.model.frame import COMPONENTS
from structsim.model.places import Places
from structsim.model.structure import Structure
from structsim.sensors.recording import Recording
from structsim.solvers.simulate import simulate

PERIOD_TOLERANCE = 0.005
PEAK_TOLERANCE = 0.01
HISTORY_TOLERANCE = 0.03  # a slight shift in time counts here, and not in the peak
_LEAST_SHARE = 0.25  # of the history that the script's own model must get through, for it to count


@dataclass(frozen=True)
class Check:
    """Periods are in s and displacements in m. Differences are shares of the script's value."""

    script_periods: Array  # under gravity
    periods: Array  # as `Structure.modes` gives them
    unloaded_difference: float | None  # the largest of the periods' before gravity, where our modes are of that state
    place: str  # that moves most, such as "3/x"
    script_peak: float
    peak: float  # NaN where a run failed
    history_difference: float  # the RMS of the difference over that of the script's, at the masses that move most
    completed: float  # the share of the history through which the script's own model converged
    yielded: int | None  # members, where the solver tells
    status: str

    @property
    def period_differences(self) -> Array:
        return self.periods / self.script_periods - 1

    @property
    def peak_difference(self) -> float:
        return self.peak / self.script_peak - 1

    @property
    def faults(self) -> list[str]:
        """The differences that are too large."""
        faults = []
        periods = self.unloaded_difference
        if periods is None:
            periods = np.abs(self.period_differences).max()
        if not periods <= PERIOD_TOLERANCE:
            faults.append(f"a period differs by {periods:.1%}")
        if self.status != "ok":
            faults.append(self.status)
        elif abs(self.peak_difference) > PEAK_TOLERANCE:
            faults.append(f"the peak displacement differs by {abs(self.peak_difference):.1%}")
        elif self.history_difference > HISTORY_TOLERANCE:
            faults.append(f"the history differs by {self.history_difference:.1%}")
        return faults


def check(structure: Structure, reference: Reference, unloaded_difference: float | None = None) -> Check:
    """Through `simulate`, as a study would run it, with the same time step as the script's model had."""
    count = len(reference.periods)
    periods = np.full(count, np.nan)
    found = structure.modes(count).periods
    periods[: len(found)] = found
    theirs = reference.displacements
    completed = theirs.shape[1] / reference.ground.shape[1]
    ours = np.full_like(theirs, np.nan)
    yielded = None
    if completed < _LEAST_SHARE or not len(theirs):
        theirs = ours = np.full((1, 1), np.nan)
        status = "the history could not be compared, since the script's own model did not converge in it"
    else:
        response = simulate(structure, *_test(reference), step=reference.dt)
        status = "ok" if response.status == "ok" else f"in the history, {response.status}"
        if response.status == "ok" and response.displacement is not None:
            ours = response.displacement
            yielded = int(response.results["yielded"].sum()) if "yielded" in response.results else None
    return Check(
        script_periods=reference.periods,
        periods=periods,
        unloaded_difference=unloaded_difference,
        place="".join(f"{node}/{COMPONENTS[component]}" for node, component in reference.places[:1]),
        script_peak=float(np.abs(theirs[0]).max()),
        peak=float(np.abs(ours[0]).max()),
        history_difference=float(np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)),
        completed=completed,
        yielded=yielded,
        status=status,
    )


def _test(reference: Reference) -> tuple[Recorded, list[Places], Recording]:
    samples = reference.displacements.shape[1]
    components = [Record(motion[:samples], reference.dt) for motion in reference.ground]
    excitation = Recorded(records=(components,), directions=[COMPONENTS[axis] for axis in reference.directions])
    sensors = [Places(nodes=str(node), directions=COMPONENTS[component]) for node, component in reference.places]
    return (
        excitation,
        sensors,
        Recording(rate=1 / reference.dt, duration=samples * reference.dt, store=("displacement",)),
    )
