"""A shear building: one mass and one stiffness a storey."""

from typing import Annotated

from pydantic import Field

from structsim.model.builder import Builder
from structsim.model.damping import Damping
from structsim.model.sections import Material, Section
from structsim.model.structure import Structure
from structsim.model.unit_slips import check_shear_building
from structsim.settings import Count, OneOrMore, Positive, checked
from structsim.structures.storeys import by_storey

_WEIGHTLESS = Material(density=0)


@checked
def shear(
    masses: OneOrMore[Positive],
    stiffnesses: OneOrMore[Positive],
    *,
    heights: OneOrMore[Positive] = (3.0,),
    storeys: Annotated[Count, Field(le=10_000)] | None = None,
    damping: Damping = 0.02,
    check_units: bool = True,
) -> Structure:
    """Floor masses (kg) and storey stiffnesses (N/m), from the ground up, swaying in x. Members are "storey-1" on.

    One value stands for every storey. The heights (m) matter only to drift ratios and pictures.
    check_units: false accepts values that look like a slip of unit.
    """
    count = storeys or max(len(masses), len(stiffnesses), len(heights))
    masses = by_storey("masses", masses, count)
    stiffnesses = by_storey("stiffnesses", stiffnesses, count)
    heights = by_storey("heights", heights, count)
    if check_units:
        check_shear_building(masses, stiffnesses, heights)
    builder = Builder("shear", material=_WEIGHTLESS, plane="xz", check_units=False)  # its columns are not real ones
    below = builder.node("base", 0, 0, 0)
    builder.support(below)
    z = 0.0
    for level, (mass, stiffness, height) in enumerate(zip(masses, stiffnesses, heights, strict=True), start=1):
        z += height
        node = builder.node(f"floor-{level}", 0, 0, z)
        builder.support(node, ("z", "ry"))
        builder.mass(node, mass)
        builder.floor(level, node)
        inertia = stiffness * height**3 / (12 * _WEIGHTLESS.modulus)  # a column that cannot turn at either end
        builder.beam(f"storey-{level}", below, node, Section(area=1.0, strong=inertia, weak=inertia))
        below = node
    return builder.build(damping)
