"""The range in which a model holds, and what is said of a run that leaves it."""

import functools
from typing import NamedTuple

import numpy as np

from structsim.arrays import Array, Sparse
from structsim.model.buckling import SlenderMembers
from structsim.model.drift import Drifts
from structsim.model.frame import Member
from structsim.model.patches import gauged_patch, patches
from structsim.model.sections import Material, Section
from structsim.model.structure import Structure

ELASTIC_DRIFT = 0.05  # steel and concrete frames yield at 1% or less, so none is still elastic here
COLLAPSE_DRIFT = 0.2  # twice the 10% at which incremental analyses usually stop
_SMALL_DISPLACEMENT = 0.1  # of the structure's size; the geometry's change then matters by about a percent
_RUPTURE_STRAIN = 0.2  # about what structural steel reaches in a tensile test

TOO_MUCH_DRIFT = f"a storey's drift passed {ELASTIC_DRIFT:.0%} in a structure that cannot yield"
TOO_FAR = f"a displacement passed {_SMALL_DISPLACEMENT:.0%} of the structure's size, which is no longer small"
UNSHAKEN = "no load reached a sensor during the recording"
BUCKLED = "a member passed its Euler load, and the model does not buckle"
RUPTURED = f"a fibre's strain passed {_RUPTURE_STRAIN:.0%}, and the model does not rupture"


class Limit(NamedTuple):
    """It is passed when `rows` times the displacements from rest leave the range from `low` to `high`."""

    warning: str
    rows: Sparse
    low: Array
    high: Array

    @classmethod
    def either_way(cls, warning: str, rows: Sparse, size: float) -> "Limit":
        high = np.full(rows.shape[0], size)
        return cls(warning, rows, -high, high)

    def passed(self, lowest: Array, highest: Array) -> bool:
        return bool((lowest < self.low).any() or (highest > self.high).any())

    def part(self, chosen: Array) -> "Limit":
        return Limit(self.warning, self.rows[chosen], self.low[chosen], self.high[chosen])


def drift_limit(drifts: Drifts) -> Limit:
    return Limit.either_way(TOO_MUCH_DRIFT, drifts.points, ELASTIC_DRIFT)


def other_limits(structure: Structure, sensors: Sparse, slender: SlenderMembers | None) -> list[Limit]:
    """Euler loads; and, where there are no storeys to judge by, the displacements at the sensors."""
    limits = []
    if slender and len(slender.members):
        left = 1 - slender.shortening @ structure.sag
        left[structure.intact[slender.members] == 0] = np.inf  # a member that is gone carries nothing
        limits.append(Limit(BUCKLED, slender.shortening, np.full(len(left), -np.inf), left))
    coordinates = structure.assembly.coordinates
    if structure.frame and coordinates is not None and not structure.assembly.has_storeys:
        only_links = all(member.link for member in structure.frame.members)  # their lengths mean nothing
        if not only_links:
            limits.append(Limit.either_way(TOO_FAR, sensors, _SMALL_DISPLACEMENT * np.ptp(coordinates, axis=0).max()))
    return limits


def _yield_strain(member: Member) -> float:
    """Of the fibres that its ductility is read from. A link and resultants have none."""
    if member.link or member.section.has_no_fibres:
        return 0.0
    return _gauged_yield_strain(member.section, member.material)


@functools.lru_cache(maxsize=1024)
def _gauged_yield_strain(section: Section, material: Material) -> float:
    own = patches(section, material)
    return own[gauged_patch(own)].law.yield_strain or 0.0


def result_warnings(structure: Structure, results: dict[str, Array]) -> list[str]:
    """What a run's peak drifts and ductilities show."""
    warnings = []
    if "rms_acceleration" in results and not results["rms_acceleration"].any():
        warnings.append(UNSHAKEN)
    if "peak_drift" in results and not structure.yields and results["peak_drift"].max() > ELASTIC_DRIFT:
        warnings.append(TOO_MUCH_DRIFT)
    if "yielded" in results and structure.frame:
        yielded = np.flatnonzero(results["yielded"])
        yield_strains = [_yield_strain(structure.frame.members[number]) for number in yielded]
        if (results["ductility"][yielded] * yield_strains > _RUPTURE_STRAIN * structure.moduli[yielded]).any():
            warnings.append(RUPTURED)
    return warnings
