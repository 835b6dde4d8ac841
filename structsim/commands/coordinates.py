"""From a script's units and axes to ours: SI, with z up in 3D."""

import re
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from structsim.arrays import Array
from structsim.errors import InputError
from structsim.units import FORCES, LENGTHS, G, spelled

Up = Literal["y", "z"]

_FORCES = FORCES | {"mn": 1e6, "lb": FORCES["lbf"], "kgf": G, "tf": 1e3 * G, "tonf": 1e3 * G}
_COMPONENTS = {1: (0,), 2: (0, 1, 5), 3: (0, 1, 2, 3, 4, 5)}  # of a node's DOFs, by the number of dimensions
_Y_UP = np.array([[1.0, 0.0, 0.0], [0.0, 0.0, -1.0], [0.0, 1.0, 0.0]])  # a quarter turn about x


class Units(NamedTuple):
    """What the script's units are worth. Its time is in seconds, and its masses follow from these."""

    force: float  # N
    length: float  # m

    @classmethod
    def named(cls, name: str) -> "Units":
        """From a name such as "kip-in", in either order, and with or without "-s"."""
        words = [word for word in map(spelled, re.split(r"[-_,/\s]+", name.strip())) if word != "s"]
        forces = [_FORCES[word] for word in words if word in _FORCES]
        lengths = [LENGTHS[word] for word in words if word in LENGTHS]
        if not (len(words) == 2 and forces and lengths):
            raise InputError(
                f"the units {name!r} should be a force and a length, such as N-m, kN-m, N-mm or kip-in. "
                "Forces are N, kN, MN, kgf, tf, lbf and kip; lengths are m, cm, mm, in and ft"
            )
        return cls(forces[0], lengths[0])

    @property
    def mass(self) -> float:
        return self.force / self.length

    @property
    def stress(self) -> float:
        return self.force / self.length**2

    @property
    def moment(self) -> float:
        return self.force * self.length


class Coordinates(NamedTuple):
    """A script's units, and which of its axes points up."""

    units: Units
    dimensions: int
    up: Up

    @property
    def is_turned(self) -> bool:
        """Only a 3D model with y up is: its y becomes z, and its z becomes -y."""
        return (self.dimensions, self.up) == (3, "y")

    @property
    def turn(self) -> Array:
        """(our axis, the script's axis)"""
        return _Y_UP if self.is_turned else np.eye(3)

    @property
    def dofs(self) -> range:
        """The numbers of those that a frame's node has."""
        return range(1, len(_COMPONENTS[self.dimensions]) + 1)

    @property
    def height_axis(self) -> int:
        """Among our axes."""
        return 1 if self.dimensions == 2 else 2

    def vector(self, values: ArrayLike) -> Array:
        """One of up to three of the script's components, along our axes and still in its units."""
        given = np.asarray(values, float)
        return self.turn[:, : len(given)] @ given

    def point(self, values: ArrayLike) -> Array:
        return self.units.length * self.vector(values)

    def component(self, dof: int) -> tuple[int, float]:
        """Our component, from 0 to 5, for a node's DOF from 1; and -1 if the two point opposite ways, or else 1."""
        turns, axis = divmod(_COMPONENTS[self.dimensions][dof - 1], 3)
        ours = int(np.abs(self.turn[:, axis]).argmax())
        return 3 * turns + ours, float(self.turn[ours, axis])

    def dof(self, component: int) -> int:
        """The reverse of `component`."""
        return next(dof for dof in self.dofs if self.component(dof)[0] == component)

    def motion(self, dof: int) -> float:
        """What a unit of the script's motion in this DOF is worth in ours: m or rad, with its sign."""
        component, sign = self.component(dof)
        return sign * (self.units.length if component < 3 else 1.0)

    def force(self, dof: int) -> float:
        """The same for a force or a moment, which does the same work on that motion."""
        return self.units.moment / self.motion(dof)
