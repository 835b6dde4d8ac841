"""Beam formulations, integration rules, resultants, loads, masses and given damping: by hand, and against OpenSees."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import structsim as ss
from structsim.model.conditions import FloorMasses, in_conditions
from structsim.model.integration import Integration
from tests.support import error
from tests.test_newton import BEAM, COLUMN, shake, standing

LENGTH = 3.0
ELASTIC = {"axial": 4e9, "strong": 5e7, "weak": 3e7, "torsion": 1e7}
PROPERTIES = {"area": 0.02, "strong": 2.5e-4, "weak": 1.5e-4, "torsion": 1e-4}
NEVER_YIELDS = {"kind": "bilinear", "stiffness": 5e7, "strength": 1e9, "check_units": False}


def spring(stiffness, strength):
    return {"kind": "bilinear", "stiffness": stiffness, "strength": strength, "hardening": 0.05, "check_units": False}


def lopsided(stiffness, strength):
    """Half as strong one way, so that a wrong sign shows."""
    points = [(strength / stiffness, strength), (50 * strength / stiffness, 3 * strength)]
    return {"kind": "hysteretic", "backbone": points, "negative_backbone": [(d / 2, f / 2) for d, f in points]}


def beam(section, *, far_end=(), **options):
    builder = ss.Builder(material={"modulus": 2e11, "density": 0})
    builder.support(builder.node("a", 0, 0, 0))
    builder.mass(builder.node("b", LENGTH, 0, 0), 1e3)
    builder.beam("beam", "a", "b", section, **options)
    if far_end:
        builder.support("b", far_end)
    return builder


def portal(columns, girder=PROPERTIES, plane="xz", along_web=1e4, **options):
    """Its columns take the options. OpenSees gives a point load `along_web` a shear of the wrong sign."""
    builder = ss.Builder(material={"modulus": 2e11, "density": 0}, plane=plane)
    for side, x in enumerate((0, 5)):
        builder.support(builder.node(f"foot-{side}", x, 0, 0))
        builder.mass(builder.node(f"top-{side}", x, 0, LENGTH), (2e4, 1e4, 5e3), inertia=(0, 500, 0))
        builder.beam(f"columns/{side}", f"foot-{side}", f"top-{side}", columns, **options)
        builder.load(f"top-{side}", force=(5e3, 0, -3e5), moment=(0, 1e4, 0))
    builder.beam("girder", "top-0", "top-1", girder)
    builder.beam_load("girder", (0, 0, -1e4))
    builder.beam_load("girder", (2e3, 0, -4e4), at=0.3)
    builder.beam_load("columns/0", (0, 0 if plane else 3e3, 2e3))
    builder.beam_load("columns/1", (0, 0 if plane else -1e4, along_web), at=0.4)
    builder.floor(1, ["top-0", "top-1"])
    return builder


def damped(builder, **coefficients):
    builder.rayleigh(**coefficients or {"mass": 0.4, "committed": 0.002})
    return builder.build(gravity="loads")


def in_regions():
    builder = portal(PROPERTIES, hinges=spring(2e8, 1e5), p_delta=False)
    builder.rayleigh(mass=0.5, nodes="top-0")
    builder.rayleigh(initial=0.003, members=["columns/0", "girder"])
    builder.rayleigh(committed=0.002, members="hinges")
    builder.modal_damping([0.03])
    return builder.build(gravity="loads")


def chained():
    """A rigid arm on a node that follows another, and a mass that is tied to its tip."""
    builder = portal({"resultants": ELASTIC | {"strong": spring(5e7, 1e5)}})
    for name, z in (("foot", LENGTH), ("tip", LENGTH + 1), ("rider", LENGTH + 1)):
        builder.node(name, 0, 0, z)
    builder.tie("top-0", "foot", ["x", "z", "ry"])
    builder.rigid("foot", "tip")
    builder.tie("tip", "rider", ["x", "z"])
    builder.mass("rider", 5e3)
    return damped(builder)


YIELDING = {"strong": lopsided(5e7, 2e5), "weak": lopsided(3e7, 1e5), "torsion": spring(1e6, 100)}
SHEARS = {"strong_shear": lopsided(2e8, 1e5), "weak_shear": lopsided(2e8, 5e4)}
KINDS = {
    "displacement-based": lambda: damped(portal(COLUMN, BEAM, formulation="displacement", integration={"points": 3})),
    "hinges of fibres, and damping on the current tangent": lambda: damped(
        portal([COLUMN, BEAM, PROPERTIES], integration={"rule": "hinge-radau", "lengths": (0.3, 0.2)}), current=0.003
    ),
    "fibres with shear": lambda: damped(
        portal(COLUMN | {"resultants": {"strong_shear": lopsided(3e8, 9e4)}}, along_web=0)
    ),
    "resultants in 3D": lambda: damped(
        portal({"resultants": ELASTIC | YIELDING | SHEARS}, plane=None, along_web=0, integration={"rule": "radau"})
    ),
    "regions, and one damped mode": in_regions,
    "chained constraints": chained,
}


@pytest.mark.parametrize("kind", KINDS)
def test_it_agrees_with_opensees(kind):
    structure = KINDS[kind]()
    direction = [(1, 0.6, 0)] if "3D" in kind else "x"
    ours, theirs = (shake(structure, direction=direction, solver=solver) for solver in ("auto", "opensees"))
    assert ours.status == theirs.status == "ok"
    assert np.nanmax(ours.results["ductility"]) > 1.5
    assert error(ours.drift, theirs.drift) < 0.005
    for name in ("peak_drift", "peak_stress", "ductility"):
        assert ours.results[name] == pytest.approx(theirs.results[name], rel=0.01, nan_ok=True), name


def test_a_linear_frame_with_damping_by_member_agrees_with_opensees():
    builder = portal({"resultants": ELASTIC | {"strong_shear": 2e8}})
    builder.rayleigh(mass=0.3, initial=0.001)
    builder.rayleigh(current=0.01, members="columns/0")
    structure = builder.build(gravity="loads")
    assert not structure.nonlinear
    ours, theirs = (shake(structure, 1.0, solver=solver) for solver in ("auto", "opensees"))
    assert error(ours.drift, theirs.drift) < 0.005


RULES = {
    "Lobatto": {"rule": "lobatto", "points": 4},
    "Legendre": {"rule": "legendre", "points": 4},
    "Radau": {"rule": "radau", "points": 4},
    "NewtonCotes": {"rule": "newton-cotes", "points": 4},
    "Trapezoidal": {"rule": "trapezoidal", "points": 4},
    "HingeMidpoint": {"rule": "hinge-midpoint", "lengths": (0.2, 0.3)},
    "HingeEndpoint": {"rule": "hinge-endpoint", "lengths": (0.2, 0.3)},
    "HingeRadau": {"rule": "hinge-radau", "lengths": (0.2, 0.3)},
    "HingeRadauTwo": {"rule": "hinge-radau-two", "lengths": (0.2, 0.3)},
}


@pytest.mark.parametrize("name", RULES)
def test_a_rule_has_the_points_of_opensees(name):
    ops = ss.load_opensees()
    ops.wipe()
    ops.model("basic", "-ndm", 2, "-ndf", 3)
    ops.node(1, 0.0, 0.0)
    ops.node(2, LENGTH, 0.0)
    ops.geomTransf("Linear", 1)
    for tag in (1, 2, 3):
        ops.section("Elastic", tag, 1.0, 1.0, 1.0)
    has_hinges = "Hinge" in name
    ops.beamIntegration(name, 1, *((1, 0.2, 2, 0.3, 3) if has_hinges else (1, 4)))
    ops.element("forceBeamColumn", 1, 1, 2, 1, 1)
    places, weights, sections = np.transpose(Integration(**RULES[name]).along(LENGTH, 5, 3 if has_hinges else 1))
    assert LENGTH * places == pytest.approx(ops.sectionLocation(1), abs=1e-7)
    assert LENGTH * weights == pytest.approx(ops.sectionWeight(1), abs=1e-7)
    assert (sections + 1).tolist() == ops.sectionTag(1)


@pytest.mark.parametrize("bending", [5e7, NEVER_YIELDS])
def test_a_cantilever_with_shear_deflects_as_timoshenkos(bending):
    builder = beam({"resultants": ELASTIC | {"strong": bending, "strong_shear": 1e8}})
    builder.load("b", force=(0, 0, 1e3))
    builder.beam_load("beam", (0, 0, 500))
    by_bending = (1e3 * LENGTH**3 / 3 + 500 * LENGTH**4 / 8) / 5e7
    by_shear = (1e3 * LENGTH + 500 * LENGTH**2 / 2) / 1e8
    assert ss.static(builder.build(gravity="loads")).displacements[1, 2] == pytest.approx(by_bending + by_shear)


@settings(max_examples=8, deadline=None, derandomize=True)
@given(st.floats(0, 1), st.sampled_from([(PROPERTIES, "force"), ({"resultants": ELASTIC}, "displacement")]))
def test_a_point_load_gives_the_textbook_reactions(at, kind):
    builder = beam(kind[0], formulation=kind[1], far_end=("y", "z", "rx", "ry", "rz"))
    builder.beam_load("beam", (100, 0, -1e3), at=at)
    start, end = ss.static(builder.build(gravity="loads")).reactions
    rest = 1 - at
    assert start[[0, 2, 4]] == pytest.approx([-100, 1e3 * rest**2 * (1 + 2 * at), -3e3 * at * rest**2], abs=1e-6)
    assert end[[2, 4]] == pytest.approx([1e3 * at**2 * (1 + 2 * rest), 3e3 * rest * at**2], abs=1e-6)


def test_a_displacement_based_beam_gives_back_its_work_and_takes_damage():
    builder = beam({"resultants": ELASTIC | {"strong": spring(5e7, 1e5)}}, formulation="displacement")
    builder.load("b", 1e3)
    structure = builder.build(gravity="loads").damaged(members="beam", loss=0.5, strength_loss=0.5)
    analysis = standing(structure)
    assert analysis.displacements.min() == pytest.approx(-1e3 * LENGTH**3 / (3 * 2.5e7))
    results = analysis.results()
    assert results["hysteretic_energy"] == pytest.approx(0, abs=1e-6)
    assert results["ductility"] == pytest.approx(1e3 * LENGTH * (1 - 0.04691) / 5e4, rel=1e-5)  # at its first point


def test_p_delta_is_chosen_by_member():
    def stiffness(**options):
        builder = beam(PROPERTIES, **options)
        builder.load("b", force=(-1e5, 0, 0))
        structure = builder.build(gravity="loads")
        dof = structure.dofs.index(("b", "z"))
        return structure.stiffness_matrix()[dof, dof]

    assert stiffness(p_delta=True) - stiffness() == pytest.approx(-1e5 / LENGTH)


def test_given_coefficients_damp_as_rayleighs_and_a_varied_ratio_scales_them():
    builder = beam(PROPERTIES)
    builder.rayleigh(mass=0.5, initial=1e-4, committed=2e-4)
    structure = builder.build()
    modes = structure.modes()
    omega = 2 * np.pi * modes.frequencies
    assert structure.damping_ratios(modes) == pytest.approx(0.5 / (2 * omega) + 3e-4 * omega / 2)
    varied = in_conditions(structure, {"damping": 0.05}, 0.0, FloorMasses(structure))
    assert varied.damping_ratios(modes) == pytest.approx(
        structure.damping_ratios(modes) * 0.05 / structure.damping_ratios(modes)[0]
    )
    assert structure.with_damping(0.01).damping_ratios(modes) == pytest.approx(0.01)


def test_only_the_given_modes_are_damped():
    builder = beam(PROPERTIES)
    builder.modal_damping([0.02, 0.05])
    structure = builder.build()
    assert structure.damping_ratios(structure.modes()) == pytest.approx([0.02, 0.05, 0])


def looped():
    builder = beam(PROPERTIES)
    builder.node("c", 4, 0, 0)
    builder.rigid("b", "c")
    builder.tie("c", "b", "x")
    builder.build()


def twice_damped():
    builder = beam(PROPERTIES)
    builder.rayleigh(mass=0.5)
    builder.build(0.02)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: beam(COLUMN, integration={"rule": "hinge-radau"}), "lengths"),
        (lambda: beam(COLUMN, integration={"rule": "hinge-radau", "lengths": (300, 300)}), "in metres"),
        (lambda: beam(COLUMN, integration={"places": (0, 1), "weights": (1.5, 1.5)}), "add up to 1"),
        (lambda: beam([COLUMN] * 2, integration={"points": 4}), "one for each of its 4 points"),
        (lambda: beam(COLUMN, formulation="displacement", release="end"), "no released or loose ends"),
        (lambda: beam({"resultants": {"axial": 1e9}}), "strong or weak"),
        (lambda: beam(COLUMN | {"resultants": ELASTIC}), "only their torsion and shears"),
        (lambda: beam(COLUMN).beam_load("bean", (0, 0, 1)), "beam"),
        (lambda: beam(COLUMN).mass("b", (1, 2)), "x, y and z"),
        (looped, "in a loop"),
        (twice_damped, "build without it"),
    ],
)
def test_bad_input_says_how_to_mend_it(make, message):
    with pytest.raises(ss.InputError, match=message):
        make()
