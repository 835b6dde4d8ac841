"""What is read from a structure: its sensors' channels and its storeys' drifts."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from structsim.arrays import Sparse
from structsim.errors import InputError, within
from structsim.excitation.base import Loading
from structsim.model.places import Places, locate, storey_drifts
from structsim.model.structure import Structure
from structsim.solvers.interface import Readout


class Probes:
    """They hold for every structure whose nodes move in the same way, whatever its stiffness and mass."""

    def __init__(self, structure: Structure, sensors: tuple[Places, ...] | None) -> None:
        self._assembly, self._readouts = structure.assembly, dict[object, dict[str, Readout]]()
        with within("sensors"):
            if not (sensors or structure.sensors):
                raise InputError("the structure has no floors or sensors of its own; list some, by node")
            self.channels = locate(structure.assembly, sensors or structure.sensors)
            if self.channels.vectors[:, 3:].any():
                raise InputError("a sensor reads along x, y, z or a vector; for a rotation, place two")

    def fits(self, structure: Structure) -> bool:
        return structure.assembly.motion is self._assembly.motion

    @cached_property
    def drifts(self) -> tuple[tuple[str, ...], Sparse]:
        return storey_drifts(self._assembly)

    def drift(self, loading: Loading) -> Readout:
        names, rows = self.drifts
        return Readout("displacement", rows, np.zeros((len(names), len(loading.names))))

    def readouts(self, signals: Sequence[str], loading: Loading) -> dict[str, Readout]:
        if (key := (tuple(signals), loading.names)) not in self._readouts:
            rows, ground = self.channels.rows, self.channels.vectors @ loading.ground.T
            if (deaf := abs(rows).sum(axis=1) + abs(ground).sum(axis=1) == 0).any():
                name = self.channels.names[deaf.argmax()]
                raise InputError(
                    f"sensors: {name} would read nothing: the structure cannot move there in that direction"
                )
            motions = {
                "acceleration": Readout("acceleration", rows, ground),
                "velocity": Readout("velocity", rows, 0 * ground),
                "displacement": Readout("displacement", rows, 0 * ground),
            }
            self._readouts[key] = {name: motions.get(name) or self.drift(loading) for name in signals}
        return self._readouts[key]
