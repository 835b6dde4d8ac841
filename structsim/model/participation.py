"""How much of a structure's mass each mode sets in motion when the ground moves."""

from dataclasses import dataclass

import numpy as np

from structsim.arrays import Array
from structsim.errors import InputError
from structsim.model.frame import COMPONENTS
from structsim.model.structure import LOW_MODES, Structure
from structsim.settings import Count, checked

_TRANSLATIONS = 3  # the first components


@dataclass(frozen=True, eq=False)
class Participation:
    """How much mass each mode moves, for each direction in which the structure has mass that can move.

    Attributes:
        directions: Among "x", "y" and "z".
        frequencies: Of the modes, in Hz.
        factors: (direction, mode): shape^T M r, in kg^0.5, for the shapes of `Structure.modes`.
        total_mass: In kg, by direction. Mass that sits on a support does not count.
    """

    directions: tuple[str, ...]
    frequencies: Array
    factors: Array
    total_mass: Array

    @property
    def effective_mass(self) -> Array:
        """(direction, mode), in kg. Over all modes it adds up to the total."""
        return self.factors**2

    @property
    def shares(self) -> Array:
        """(direction, mode): the effective mass, as a share of the total."""
        return self.effective_mass / self.total_mass[:, None]


@checked
def participation(structure: Structure, count: Count = LOW_MODES) -> Participation:
    """The participation factors and effective masses of a structure's lowest modes, when the ground moves.

    Args:
        structure: If it came as matrices, it needs the direction of each row.
        count: How many modes.

    Returns:
        The `factors` in kg^0.5, the `effective_mass` in kg and its `shares` of the `total_mass`. Each has a row for
            each of the `directions`.

    Example:
        ```python
        import structsim as ss

        found = ss.participation(ss.structures.asce(), 3)
        print(found.directions, found.shares)
        ```
    """
    assembly = structure.assembly
    if not assembly.oriented:
        raise InputError('participation needs the direction of each row of the matrices, such as directions = "x"')
    with_ground = (assembly.dofs % 6 == np.arange(_TRANSLATIONS)[:, None]).astype(float)  # r, as (direction, dof)
    inertia = with_ground @ assembly.mass
    total_mass = np.einsum("kd,kd->k", inertia, with_ground)
    moving = np.flatnonzero(total_mass > 0)
    modes = structure.modes(count)
    directions = tuple(COMPONENTS[component] for component in moving)
    return Participation(directions, modes.frequencies, inertia[moving] @ modes.shapes, total_mass[moving])
