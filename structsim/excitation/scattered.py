"""What the loads that act at random places have in common."""

from typing import Self

import numpy as np

from structsim.excitation.base import GROUND, Placed
from structsim.excitation.stationary import Stationary
from structsim.model.places import Places
from structsim.model.structure import Structure

_MOST_PLACES = 32  # of a structure that has no sensors of its own; enough to reach all of its low modes


class Scattered(Stationary, Placed):
    """Each run chooses among the places of `at`. By default they are where the structure has its own sensors."""

    def resolved(self, structure: Structure) -> Self:
        if self.at is None and self.directions is None:
            return self.model_copy(update={"at": _default_places(structure)})
        return super().resolved(structure)

    @property
    def on_ground(self) -> bool:
        return self.at == GROUND


def _default_places(structure: Structure) -> tuple[Places, ...]:
    own = tuple(places for places in structure.sensors if not places.ground)
    if own:
        return own
    assembly = structure.assembly
    carried = np.flatnonzero((assembly.dofs % 6 < 3) & (assembly.mass.diagonal() > 0))
    spread = np.sort(np.random.default_rng(0).permutation(carried)[:_MOST_PLACES])
    return tuple(Places(nodes=node, directions=direction) for node, direction in map(assembly.label, spread.tolist()))


def force_scale(structure: Structure) -> float:
    """A force density, in N per root hertz, that moves the structure by about 0.001 m/s2, as a busy day does.

    It is a power of ten, so that a damage that changes the mass a little leaves the load as it was.
    """
    assembly = structure.assembly
    by_direction = np.bincount(assembly.dofs % 6, assembly.mass.diagonal(), minlength=3)[:3]
    return float(10.0 ** (np.round(np.log10(by_direction.max() or 1.0)) - 5))
