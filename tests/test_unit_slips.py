"""Slips of unit are refused by name, and odd but real structures are not."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import structsim as ss
from tests.support import oscillator, spring

DESIGN = {
    "bays": {"x": [6, 6], "y": [5]},
    "storeys": [4, 3.5],
    "columns": {"box": (0.3, 0.012)},
    "beams": {"h": (0.4, 0.2, 0.008, 0.013)},
    "floor_mass": 5e4,
}
IN_MM = {"columns": {"box": (300, 12)}, "beams": {"h": (400, 200, 8, 13)}}
FRAME_SLIPS = [
    ({"material": {"yield_stress": 345}}, "yield_stress in MPa"),
    ({"material": {"yield_stress": 345e3}}, "yield_stress in kPa"),
    ({"material": {"modulus": 206e3}}, "modulus in MPa"),
    ({"material": {"modulus": 206}}, "modulus in GPa"),
    ({"material": {"modulus": 2.06e8}}, "modulus in kPa"),
    ({"material": {"modulus": 30e3, "density": 2400}}, "modulus in MPa"),
    ({"material": {"modulus": 11e3, "density": 500}}, "modulus in MPa"),
    ({"material": {"modulus": 206e3, "density": 0}}, "modulus in MPa"),
    ({"material": {"modulus": 206e3, "yield_stress": 345}}, "modulus in MPa"),
    ({"material": {"modulus": 206e3, "yield_stress": 345e6, "density": 0}}, "modulus in MPa"),
    ({"material": {"density": 7.85}}, "density in t/m3"),
    ({"material": {"density": 7.85, "modulus": 2.06e8}}, "density in t/m3"),
    ({"bays": [6000, 6000]}, "bays or storeys in mm"),
    ({"storeys": [4000, 3500]}, "bays or storeys in mm"),
    (IN_MM, "section in mm"),
    (IN_MM | {"bays": [6000], "storeys": [4000]}, "section in mm"),
    ({"braces": {"round": 20}}, "section in mm"),
    ({"braces": {"area": 2500}}, "section in mm2"),
    ({"braces": {"area": 25}}, "cm2"),
    ({"columns": {"area": 5e3, "strong": 8e7, "weak": 6e6}, "material": {"density": 0}}, "section in mm2"),
    ({"floor_mass": 50}, "floor_mass in tonnes"),
]


@pytest.mark.parametrize(("slip", "message"), FRAME_SLIPS)
def test_a_frame_names_the_likely_unit(slip, message):
    with pytest.raises(ss.InputError, match=f"{message}.*check_units"):
        ss.structures.frame(**DESIGN | slip)


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        ({"masses": 120}, "tonnes"),
        ({"stiffnesses": 320e3}, "kN/m"),
        ({"stiffnesses": 320}, "kN/mm"),
        ({"heights": 3200}, "mm"),
    ],
)
def test_a_shear_building_names_the_likely_unit(slip, message):
    design = {"masses": 120e3, "stiffnesses": 320e6, "storeys": 6} | slip
    with pytest.raises(ss.InputError, match=message):
        ss.structures.shear(**design)
    assert ss.structures.shear(**design, check_units=False).size == 6


def test_tables_name_the_member_and_have_a_way_out():
    nodes = [{"name": "a", "x": 0, "z": 0, "support": "fixed"}, {"name": "b", "x": 0, "z": 3000, "mass": 500}]
    members = [{"start": "a", "end": "b", "area": 5e-3, "strong": 8e-5}]
    with pytest.raises(ss.InputError, match=r"member 'a-b': it is 3000 m long.*coordinates"):
        ss.structures.tables(nodes, members)
    assert ss.structures.tables(nodes, members, check_units=False).size == 3


@pytest.mark.parametrize("section", [{"box": (250, 10)}, {"area": 96, "strong": 9e-5}, {"area": 9e-3, "strong": 9232}])
def test_a_swapped_section_in_mm_or_cm(section):
    damage = ss.Damage(members="storey-1/columns", section=section)
    with pytest.raises(ss.InputError, match=r"storey-1/columns/x1-y1.*in mm"):
        ss.structures.frame(**DESIGN).damaged(damage)
    assert ss.structures.frame(**DESIGN, check_units=False).damaged(damage).altered.sum() == 6


def cantilever(length, section, pieces=4, **material):
    builder = ss.Builder(material=ss.Material(**material), plane="xz")
    for k in range(pieces + 1):
        builder.node(k, 0, 0, length * k / pieces)
    builder.support(0)
    for k in range(pieces):
        builder.beam(k, k, k + 1, ss.Section(**section))
    return builder.build()


@pytest.mark.parametrize(
    ("length", "section", "material"),
    [
        (0.2, {"round": 0.3}, {"modulus": 1e6, "density": 1100}),  # a rubber bearing
        (0.3, {"rectangle": (0.05, 0.05)}, {"modulus": 3e4, "density": 25}),  # foam
        (0.05, {"round": 0.02}, {"modulus": 2e4, "density": 1050}),  # gel
        (1.0, {"rectangle": (0.0008, 0.025)}, {"yield_stress": 1.2e9}),  # a steel ruler
        (2e-4, {"rectangle": (2e-6, 3e-5)}, {"modulus": 170e9, "density": 2330}),  # a silicon probe
        (40, {"rectangle": (8, 5)}, {"modulus": 35e9, "density": 2500}),  # a bridge pier
        (200, {"box": (30, 1)}, {"modulus": 35e9, "density": 2500}),  # a building's core
        (150, {"area": 30, "strong": 200}, {"modulus": 35e9, "density": 2500}),  # half of a long span
        (3, {"box": (0.3, 0.01)}, {"modulus": 206e12}),  # a link that is meant to be rigid
        (20, {"rectangle": (6, 6)}, {"modulus": 2e7, "density": 1900}),  # soil
    ],
)
def test_real_oddities_pass_and_have_a_cantilevers_frequency(length, section, material):
    area, inertia, *_ = ss.Section(**section).properties
    own = ss.Material(**material)
    bending = 1.8751**2 * np.sqrt(own.modulus * inertia / (own.density * area * length**4)) / (2 * np.pi)
    axial = np.sqrt(own.modulus / own.density) / (4 * length)
    found = cantilever(length, section, 20, **material).modes(1).frequencies[0]
    assert found == pytest.approx(min(bending, axial), rel=0.01)


def test_springs_and_models_pass():
    assert oscillator(0.02).modes(1).frequencies[0] == pytest.approx(0.02)
    assert spring(1.0, 1e9, 0.02, strength=1.0).nonlinear
    for mass, stiffness in [(1, 1), (10, 9e6), (1e6, 5e10), (3e5, 7.4e5)]:  # the last stands on isolators
        found = ss.structures.shear(mass, stiffness).modes(1).frequencies[0]
        assert found == pytest.approx(np.sqrt(stiffness / mass) / (2 * np.pi))


@given(st.floats(-2, 0.3), st.sampled_from([(206e9, 7850), (70e9, 2700), (30e9, 2400), (11e9, 500), (3e9, 1190)]))
def test_a_frame_passes_at_any_scale_and_never_with_its_bays_in_mm(exponent, material):
    scale = 10**exponent
    design = {
        "storeys": [3.5 * scale] * 2,
        "columns": {"rectangle": (0.4 * scale, 0.4 * scale)},
        "beams": {"rectangle": (0.5 * scale, 0.3 * scale)},
        "floor_mass": 2e4 * scale**3,
        "material": dict(zip(("modulus", "density"), material, strict=True)),
    }
    assert ss.structures.frame([6 * scale], **design).size
    with pytest.raises(ss.InputError, match="in mm"):
        ss.structures.frame([6000 * scale], **design)
