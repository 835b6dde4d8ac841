"""What is read from a structure: its sensors and gauges, its storeys' drifts and its slender members' strains."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from structsim.arrays import Array
from structsim.errors import InputError, within
from structsim.excitation.base import Loading
from structsim.model.buckling import SlenderMembers, slender_members
from structsim.model.drift import Drifts, storey_drifts
from structsim.model.places import Places, locate
from structsim.model.strain import StrainGauge, locate_gauges
from structsim.model.structure import SMALL, Structure
from structsim.solvers.interface import DRIFT_POINTS, Readout

ROUND_OFF = 1e-9  # of the largest motion. Solvers leave about 1e-15 where there is none, and no sensor resolves 1e-9


class Probes:
    """They hold for any loss, mass or temperature of the structure, but not after a swap or a release."""

    def __init__(
        self, structure: Structure, sensors: tuple[Places, ...] | None, gauges: Sequence[StrainGauge] = ()
    ) -> None:
        self._assembly = structure.assembly
        self._frame = structure.frame
        with within("sensors"):
            if not (sensors or structure.sensors):
                raise InputError("the structure has no floors or sensors of its own; list some, by node")
            self.channels = locate(structure.assembly, sensors or structure.sensors)
            if self.channels.vectors[:, 3:].any():
                raise InputError("a sensor reads along x, y, z or a vector; for a rotation, place two")
        with within("recording.gauges"):
            self.gauges = locate_gauges(structure, gauges) if gauges else None
        self._on_structure = abs(self.channels.rows).sum(axis=1) > 0

    @cached_property
    def drifts(self) -> Drifts:
        return storey_drifts(self._assembly, self._frame.rigid if self._frame else ())

    @cached_property
    def slender(self) -> SlenderMembers | None:
        return slender_members(self._frame, self._assembly) if self._frame else None

    def readout(self, signal: str, loading: Loading) -> Readout:
        match signal:
            case "acceleration":
                return Readout("acceleration", self.channels.rows, self._ground(loading))
            case "velocity":
                return Readout("velocity", self.channels.rows, np.zeros_like(self._ground(loading)))
            case "displacement":
                return Readout.of_displacement(self.channels.rows, loading)
            case "strain":
                assert self.gauges
                return Readout.of_displacement(self.gauges.rows, loading)
            case "drift":
                return Readout.of_displacement(self.drifts.centres, loading)
        assert signal == DRIFT_POINTS
        return Readout.of_displacement(self.drifts.points, loading)

    def _ground(self, loading: Loading) -> Array:
        """(channel, input): the ground's acceleration in each channel."""
        return self.channels.vectors @ loading.ground.T

    def check_movable(self, loading: Loading) -> None:
        """Refuse a sensor that is held still."""
        still = ~self._on_structure & ~self.channels.on_ground & ~self._ground(loading).any(axis=1)
        if still.any():
            name = self.channels.names[still.argmax()]
            raise InputError(f"sensors: {name} would read nothing: the structure cannot move there in that direction")

    def check_reached(self, structure: Structure, loading: Loading) -> None:
        """Refuse a load that moves no sensor, whose recording would be nothing but round-off."""
        coupled = structure.proportional is None or (structure.frame and structure.frame.dampers)  # unseen in M and K
        if coupled or self._ground(loading)[self._on_structure].any() or not self._on_structure.any():
            return
        motion = _slow_response(structure, loading.pattern)
        read = np.abs(self.channels.rows @ motion).max(axis=0)
        if (read <= ROUND_OFF * np.abs(motion).max(axis=0)).all():
            inputs = ", ".join(loading.names[:4])
            directions = ", ".join(dict.fromkeys(self.channels.directions))
            raise InputError(
                f"the load ({inputs}) reaches none of the sensors, which read in {directions}; "
                "change the excitation's place or directions, or move the sensors"
            )


def _slow_response(structure: Structure, forces: Array) -> Array:
    """The deflection under each force, plus that under the deflection's own inertia at the first frequency."""
    basis = structure.low_basis
    if structure.size <= SMALL:
        return basis.shapes @ ((1 + basis.masses / basis.masses[0])[:, None] * (basis.shapes.T @ forces))
    static = structure.factor.solve(forces)
    return static + structure.factor.solve(structure.assembly.mass @ static) / basis.masses[0]
