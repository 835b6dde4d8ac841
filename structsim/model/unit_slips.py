"""Values that no real structure has, and that another unit explains.

Each test is a physical ratio with a wide margin, so that rubber, foam, laboratory models and long bridges pass.
"""

import functools
import math
from collections.abc import Sequence

import numpy as np

from structsim.arrays import Array, Sparse
from structsim.errors import InputError
from structsim.linalg.cholesky import Cholesky
from structsim.model.sections import Material, Section
from structsim.units import G

_STRESS_UNITS = {"kPa": 1e3, "MPa": 1e6, "GPa": 1e9}

# The speed of sound in a bar, sqrt(modulus / density), in m/s. It is about 5,000 in steel, 3,500 in concrete, 1,200 in
# lead, 30 in rubber and foam, and 3 in a soft gel.
_USUAL_SPEED = 4000.0
_SLOWEST = 1.0
_SLOWEST_IF_DENSE = 300.0
_FASTEST_IF_LIGHT = 2000.0
_DENSE = 2200.0  # kg/m3; above soils and rubbers
_LIGHT = 30.0  # kg/m3; only foams are lighter, and no density in t/m3 is higher

# The yield strain, yield_stress / modulus. It is about 2e-3 in steel, and 1e-4 for concrete in tension.
_USUAL_STRAIN = 2e-3
_LEAST_STRAIN = 5e-6
_MOST_STRAIN = 1.0

# A member's length over the square root of its area. A stocky one whose length is in mm gives over 20,000.
_MOST_SLENDER_BEAM = 5_000.0  # a metre of thin ruler gives 300
_MOST_SLENDER_TRUSS = 20_000.0  # a long stay cable gives 5,000

# Sections, in m and m2. A bridge pier, a deck or a building's core stays under one limit of each test.
_MASSIVE_WALL = 2.0
_DEEP = 10.0
_DEEPER_THAN_ANY = 50.0
_HUGE_AREA = 200.0
_HUGE_TRUSS_AREA = 5.0
_STUBBY = 2.0  # a section's depth over the length of its member, or over the size of the whole structure
_LEAST_SHAPE_FACTOR = 0.01  # inertia / area^2: 1/12 for a square, and more for hollow shapes
_MOST_GROWTH = {"area": 1e3, "strong": 1e6}  # when a section is swapped; cm for m gives 1e4 and 1e8

# The deflection under the structure's own weight, turned in any direction, over the structure's size. A building on
# isolators or a suspension bridge stays under about 1.
_MOST_SAG = 10.0
_MOST_SHEAR_SAG = 2.0  # tighter, because kN/m for N/m is only a factor of 1,000

_TALLEST_STOREY = 250.0  # m
_BUILDING_STOREY = 2.0  # m; a lower storey belongs to a model
_BUILDING_FLOOR = 1000.0  # kg; a lighter floor belongs to a model
_BUILDING_STIFFNESS = 3e7  # N/m; a softer storey may belong to a model
_MOST_TONNES = 1e4  # no floor weighs more, so a larger number is in kg
_FASTEST_STOREY = 1500.0  # m/s; a shear wave climbs a building at 100 to 1,000
_LIGHTEST_FLOOR = 0.03  # of its storey's members; a real floor outweighs them


def _slip(finding: str, fix: str) -> InputError:
    return InputError(f"{finding}. {fix}. If it is meant, set check_units to false")


def _likely_unit(factor: float) -> str:
    """The unit of stress that comes nearest to explaining a value that is too small by this factor."""
    return min(_STRESS_UNITS, key=lambda unit: abs(math.log(factor / _STRESS_UNITS[unit])))


def _give_in_pascals(name: str, value: float, factor: float) -> str:
    unit = _likely_unit(factor)
    return f"Is {name} in {unit}? Give it in Pa: {value * _STRESS_UNITS[unit]:g}"


def is_spring(section: Section, material: Material) -> bool:
    """Whether a member stands for a spring: with unit area and no weight, its modulus is only a stiffness."""
    return section.area == 1 and material.density == 0


@functools.lru_cache(maxsize=64)
def check_material(material: Material) -> None:
    """Judge a material by its speed of sound and its yield strain."""
    modulus = material.modulus
    if material.density:
        speed = math.sqrt(modulus / material.density)
        finding = f"a modulus of {modulus:g} Pa and a density of {material.density:g} kg/m3 carry sound at"
        finding += f" {speed:.3g} m/s, unlike any material of that density"
        if speed < (_SLOWEST_IF_DENSE if material.density > _DENSE else _SLOWEST):
            raise _slip(finding, _give_in_pascals("modulus", modulus, (_USUAL_SPEED / speed) ** 2))
        if material.density < _LIGHT and speed > _FASTEST_IF_LIGHT:
            raise _slip(finding, "Is density in t/m3 or t/mm3? Give it in kg/m3, or as 0 for members without mass")
    if material.yield_stress:
        strain = material.yield_stress / modulus
        finding = f"a yield_stress of {material.yield_stress:g} Pa and a modulus of {modulus:g} Pa give"
        finding += f" a yield strain of {strain:.2g}"
        if strain < _LEAST_STRAIN:
            raise _slip(finding, _give_in_pascals("yield_stress", material.yield_stress, _USUAL_STRAIN / strain))
        if strain > _MOST_STRAIN:
            raise _slip(finding, _give_in_pascals("modulus", modulus, strain / _USUAL_STRAIN))


def check_member(section: Section, material: Material, length: float, extent: float, *, truss: bool) -> None:
    """Judge a member's material, and its section against its length and the whole structure's extent (m)."""
    if is_spring(section, material):
        return
    check_material(material)
    area, strong, weak, _ = section.properties
    width = max(math.sqrt(area), max(strong, weak) ** 0.25)
    if length / width > (_MOST_SLENDER_TRUSS if truss else _MOST_SLENDER_BEAM):
        raise _slip(
            f"it is {length:g} m long, {length / width:,.0f} times the size of its section",
            "Are the coordinates, bays or storeys in mm? Give them in metres",
        )
    if not section.dimensions and _area_is_too_large(section, material, length, truss=truss):
        raise _slip(
            f"its section has an area of {area:g} m2, and it is {length:g} m long",
            "Is the section in mm2 or cm2? Give area in m2, and strong, weak and torsion in m4",
        )
    if section.dimensions and _shape_is_too_large(section, length, extent):
        raise _slip(
            f"its section is {max(section.dimensions):g} m across, and it is {length:g} m long",
            "Is the section in mm? Give it in metres",
        )


def _shape_is_too_large(section: Section, length: float, extent: float) -> bool:
    depth = max(section.dimensions)
    if depth >= 1 and depth > _STUBBY * extent:
        return True
    if min(section.dimensions) < _MASSIVE_WALL:
        return False
    return depth >= _DEEPER_THAN_ANY or (depth >= _DEEP and depth > _STUBBY * length)


def _area_is_too_large(section: Section, material: Material, length: float, *, truss: bool) -> bool:
    """A huge area without mass is a usual way to make a member rigid. It is a slip only with an inertia to match."""
    area, strong, weak, _ = section.properties
    if not material.density:
        return area > _HUGE_AREA and max(strong, weak) > _LEAST_SHAPE_FACTOR * area**2
    if truss:
        return area > _HUGE_TRUSS_AREA and math.sqrt(area) > length / _STUBBY
    return area > _HUGE_AREA


def check_swap(old: Section, new: Section, material: Material) -> None:
    """Judge the section that damage gives a member against the one that it had."""
    if is_spring(old, material):
        return
    for name, limit in _MOST_GROWTH.items():
        before = getattr(old.properties, name)
        growth = getattr(new.properties, name) / before if before else 1.0
        if growth > limit:
            raise InputError(
                f"its new section's {name} is {growth:.2g} times the old one's. Is it in mm or cm? Give it in metres. "
                "If it is meant, build the structure with check_units set to false"
            )


def check_sag(mass: Sparse, stiffness: Cholesky, components: Array, extent: float) -> None:
    """Judge stiffness against mass, by how far the structure's weight would bend it along x, y and z.

    components: of each DOF, 0 to 5. extent: the structure's size, in m.
    """
    uniform = (components[:, None] == np.arange(3)).astype(float)
    deflections = stiffness.solve(G * (mass @ uniform))
    sag = np.abs(deflections[components < 3]).max(initial=0.0)
    if sag > _MOST_SAG * extent:
        raise _slip(
            f"a force equal to its own weight would bend the structure by {sag:.3g} m, and it is {extent:g} m across",
            "Is a modulus in MPa or GPa, or a length in mm? Give them in Pa and in metres",
        )


def check_shear_building(masses: Sequence[float], stiffnesses: Sequence[float], heights: Sequence[float]) -> None:
    """Judge storeys, from the ground up. Those of a model, which may keep the default height, are left alone."""
    if max(heights) > _TALLEST_STOREY:
        raise _slip(f"a storey is {max(heights):g} m high", "Are the heights in mm or cm? Give them in metres")
    mass = np.array(masses)
    stiffness = np.array(stiffnesses)
    carried = np.cumsum(mass[::-1])[::-1]
    sag = G * (carried / stiffness).sum()
    if np.median(mass) >= _BUILDING_FLOOR and sag > _MOST_SHEAR_SAG * sum(heights):
        raise _slip(
            f"a force equal to its own weight would sway it by {sag:.3g} m, and it is {sum(heights):g} m high",
            "Are the stiffnesses in kN/m or kN/mm? Give them in N/m",
        )
    speed = np.median(heights * np.sqrt(stiffness / mass))
    if speed > _FASTEST_STOREY and np.median(stiffness) >= _BUILDING_STIFFNESS and mass.max() < _MOST_TONNES:
        raise _slip(
            f"floors of {np.median(mass):g} kg on storeys of {np.median(stiffness):g} N/m carry a shear wave at "
            f"{speed:,.0f} m/s, far faster than any building",
            "Are the masses in tonnes? Give them in kg",
        )


def check_floor_mass(floor_mass: float, members_mass: float, height: float) -> None:
    """Judge the mass (kg) of a building's floor against that of the beams and columns of its storey."""
    if height >= _BUILDING_STOREY and 0 < floor_mass < _LIGHTEST_FLOOR * members_mass:
        raise _slip(
            f"a floor of {floor_mass:g} kg rests on {members_mass:,.0f} kg of beams and columns",
            "Is floor_mass in tonnes? Give it in kg",
        )
