"""A shear building: one mass and one stiffness a storey."""

from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import Field

from structsim.errors import InputError, within
from structsim.laws import AnyLaw, Law, read_law
from structsim.model.builder import Builder
from structsim.model.damping import Damping, Ratio
from structsim.model.resultants import Spring
from structsim.model.sections import Material, Section
from structsim.model.structure import Structure
from structsim.model.unit_slips import check_shear_building
from structsim.settings import Count, OneOrMore, Positive, Settings, checked
from structsim.structures.storeys import by_storey

_WEIGHTLESS = Material(density=0)


class Isolator(Settings):
    """A bearing under floor 0, which has this mass."""

    mass: Positive  # kg
    law: Spring


class TunedMass(Settings):
    """On the roof, as in Builder.tuned_mass."""

    mass: Positive  # kg
    frequency: Positive  # Hz
    damping: Ratio


@checked
def shear(
    masses: OneOrMore[Positive],
    stiffnesses: OneOrMore[Positive] | None = None,
    *,
    heights: OneOrMore[Positive] = (3.0,),
    storeys: Annotated[Count, Field(le=10_000)] | None = None,
    strengths: OneOrMore[Positive] | None = None,
    law: dict[str, Any] | None = None,
    laws: OneOrMore[AnyLaw] | None = None,
    isolator: Isolator | None = None,
    tuned_mass: TunedMass | None = None,
    damping: Damping = 0.02,
    check_units: bool = True,
) -> Structure:
    """A building with one mass on each floor, which sways in x. Its members are "storey-1" on.

    Lists run from the ground up, and one value stands for every storey.

    Args:
        masses: Of the floors, in kg.
        stiffnesses: Of the storeys, in N/m.
        heights: Of the storeys, in m. They leave the modes alone, and matter to drift ratios, wind and pictures.
        storeys: How many there are, where no list tells.
        strengths: The shears at which the storeys yield, in N. They are then bilinear.
        law: With `strengths`, the rest of another law's table, such as `{"kind": "bouc-wen"}`.
        laws: Each storey's whole law, in place of the stiffnesses and strengths.
        isolator: A table of the `mass` of floor 0 in kg, and the `law` or stiffness (N/m) of the member "isolator"
            under it. Drifts count from that floor.
        tuned_mass: A table of the `mass` in kg, `frequency` in Hz and `damping` ratio of a tuned mass on the roof.
        damping: One ratio for every mode, or `Rayleigh` damping.
        check_units: False accepts values that look like a slip of unit.

    Example:
        ```python
        import structsim as ss

        building = ss.structures.shear(masses=120e3, stiffnesses=[320e6, 300e6, 260e6, 200e6])
        print(building.modes().frequencies)
        ```
    """
    if (laws is None) == (stiffnesses is None) or (laws and strengths) or (law and not strengths):
        raise InputError("give stiffnesses, with strengths and perhaps a law if the storeys yield; or give laws alone")
    count = storeys or max(len(values or ()) for values in (masses, stiffnesses, heights, strengths, laws))
    masses = by_storey("masses", masses, count)
    storey_laws = by_storey("laws", laws, count) if laws else []
    stiffnesses = by_storey("stiffnesses", stiffnesses or [own.stiffness for own in storey_laws], count)
    if not all(stiffnesses):
        raise InputError("laws: a storey's law must have stiffness at rest")
    if strengths:
        keys = {"kind": "bilinear", "check_units": check_units, **(law or {})}
        storey_laws = _yielding(keys, stiffnesses, by_storey("strengths", strengths, count))
    heights = by_storey("heights", heights, count)
    if check_units:
        check_shear_building(masses, stiffnesses, heights)
    builder = Builder("shear", material=_WEIGHTLESS, plane="xz", check_units=False)  # its columns are not real ones
    below = builder.node("base", 0, 0, 0)
    if isolator:
        builder.support(below, ("z", "ry"))
        builder.mass(below, isolator.mass)
        builder.floor(0, below)
        builder.link("isolator", below, x=isolator.law)
    else:
        builder.support(below)
    z = 0.0
    for level, (mass, stiffness, height) in enumerate(zip(masses, stiffnesses, heights, strict=True), start=1):
        z += height
        node = builder.node(f"floor-{level}", 0, 0, z)
        builder.support(node, ("z", "ry"))
        builder.mass(node, mass)
        builder.floor(level, node)
        if storey_laws:
            builder.link(f"storey-{level}", below, node, x=storey_laws[level - 1], damped=True)
        else:
            inertia = stiffness * height**3 / (12 * _WEIGHTLESS.modulus)  # a column that cannot turn at either end
            builder.beam(f"storey-{level}", below, node, Section(area=1.0, strong=inertia, weak=inertia))
        below = node
    if tuned_mass:
        builder.tuned_mass("tuned-mass", below, tuned_mass.mass, tuned_mass.frequency, tuned_mass.damping)
    return builder.build(damping)


def _yielding(keys: dict[str, Any], stiffnesses: Sequence[float], strengths: Sequence[float]) -> list[Law]:
    laws = []
    for level, (stiffness, strength) in enumerate(zip(stiffnesses, strengths, strict=True), start=1):
        with within(f"law of storey {level}"):
            laws.append(read_law({**keys, "stiffness": stiffness, "strength": strength}))
    return laws
