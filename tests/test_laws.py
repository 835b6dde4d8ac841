"""Every law against its OpenSees twin, against itself, and against what is known of it in closed form."""

import math
import tomllib

import numba
import numpy as np
import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

import structsim as ss
from structsim import laws
from structsim.kernels.powers import exp2, log2, log2_one_plus

DT = 0.01
BACKBONE = [(0.01, 100), (0.04, 130), (0.09, 30)]
PINCHED = {"pinch_deformation": 0.7, "pinch_force": 0.3}
HINGE = {"stiffness": 1e4, "strength": 100, "plastic_deformation": 0.03, "falling_deformation": 0.15}
OTHER_SIDE = {
    "strength": 80,
    "plastic_deformation": 0.02,
    "falling_deformation": 0.1,
    "ultimate_deformation": 0.1,
    "residual": 0.3,
    "deterioration": 0.7,
}
HINGES = {
    "lasting": HINGE,
    "deteriorating": HINGE | {"energy_capacity": 2},
    "exhausted": HINGE | {"energy_capacity": 0.4},
    "breaking": HINGE | {"energy_capacity": 1.5, "ultimate_deformation": 0.11, "negative": OTHER_SIDE},
    "falling to nothing": HINGE | {"energy_capacity": 3, "falling_deformation": 0.05, "residual": 0},
    "by mode": HINGE | {"strength_mode": {"energy_capacity": 1.5, "exponent": 1.3}, "cap_mode": {"energy_capacity": 3}},
}
STATIC = {
    "elastic": laws.Elastic(stiffness=3e6),
    "crack": laws.BreathingCrack(stiffness=3e6, opened=0.4),
    "bilinear": laws.Bilinear(stiffness=2e11, strength=3e8, hardening=0.03),
    "perfectly plastic": laws.Bilinear(stiffness=2e11, strength=3e8, hardening=0),
    "smooth steel": laws.SmoothSteel(yield_stress=4e8),
    "isotropic steel": laws.SmoothSteel(
        yield_stress=4e8, hardening=0, isotropic_tension=0.02, isotropic_compression=0.04
    ),
    "concrete": laws.Concrete(strength=3e7),
    "confined concrete": laws.Concrete(strength=4e7, peak_strain=0.004, crushing_strain=0.02, residual=0.8),
    "brittle concrete": laws.Concrete(strength=3e7, residual=0, tension=0),
    "no tension": laws.ConcreteNoTension(strength=3e7),
    "brittle, no tension": laws.ConcreteNoTension(strength=3e7, residual=0),
    "hysteretic": laws.Hysteretic(backbone=BACKBONE),
    "hysteretic with slack": laws.Hysteretic(backbone=[(0.01, 100), (0.04, 130), (0.08, 0)], **PINCHED),
    "hysteretic, uneven": laws.Hysteretic(backbone=BACKBONE, negative_backbone=[(0.008, 60), (0.05, 90)], **PINCHED),
    "hysteretic with damage": laws.Hysteretic(
        backbone=BACKBONE, **PINCHED, ductility_damage=0.01, energy_damage=0.05, unloading_decay=0.4
    ),
    "brace": laws.Brace(slenderness=100, yield_stress=3.5e8),
    "bouc-wen": laws.BoucWen(stiffness=1e4, strength=100),
    "bouc-wen, sharp": laws.BoucWen(stiffness=1e4, strength=500, sharpness=8, fullness=0.3),
    "bouc-wen, decaying": laws.BoucWen(
        stiffness=1e4, strength=10, sharpness=1, fullness=0.9, strength_decay=0.01, stiffness_decay=0.02
    ),
    "gap": laws.Gap(contact_stiffness=1e4, gap=0.002),
    "yielding gap": laws.Gap(contact_stiffness=1e4, gap=0.002, strength=50, hardening=0.1),
    "tie": laws.Gap(contact_stiffness=1e4, gap=0.002, strength=50, hardening=0.1, recovers=True, closes_in="tension"),
    **{
        f"{hinge.__name__}, {name}": hinge(**keys)
        for hinge in (laws.IMKBilinear, laws.IMKPeakOriented, laws.IMKPinching)
        for name, keys in HINGES.items()
    },
}
VISCOUS = {
    "linear dashpot": laws.Viscous(coefficient=2e3),
    "dashpot": laws.Viscous(coefficient=1e3, exponent=0.6),
    "linear damper": laws.ViscousDamper(spring=2e5, coefficient=2e3),
    "damper": laws.ViscousDamper(spring=2e5, coefficient=1e3, exponent=0.35),
}
ALL = STATIC | VISCOUS


def each(named):
    return pytest.mark.parametrize("law", named.values(), ids=named)


def size(law):
    return law.yield_strain or 1e-3


def history(law, seed, ductility=12):
    """Growing excursions in steps of any length, mixed with partial reversals."""
    random = np.random.default_rng(seed)
    strains = [0.0]
    for amplitude in np.linspace(0.02, 1, 40) * ductility * size(law):
        if random.random() < 0.6:
            end = random.uniform(-amplitude, amplitude)
        else:
            end = strains[-1] + random.normal() * size(law) * random.choice([0.05, 0.5, 2])
        strains += list(np.linspace(strains[-1], end, random.integers(2, 16))[1:])
    return np.array(strains)


def states(law, strains):
    """The state before each strain, and after the last."""
    constants = law.constants()
    found = [law.at_rest()]
    for strain in strains:
        found.append(law.trial(constants, found[-1], strain, DT)[2])
    return found


def mismatch(ours, exact):
    return np.abs(ours - exact).max() / np.abs(exact).max()


@pytest.fixture
def ops():
    module = ss.load_opensees()
    yield module
    module.wipe()


def in_opensees(ops, name, arguments, strains):
    ops.wipe()
    ops.uniaxialMaterial(name, 1, *arguments)
    ops.testUniaxialMaterial(1)
    stresses = []
    for strain in strains.tolist():
        ops.setStrain(strain)
        stresses.append(ops.getStress())
    return np.array(stresses)


def shaken_in_opensees(ops, name, arguments, seed):
    """The deformations and forces of a material beside a spring, under a mass that a random force shakes."""
    ops.wipe()
    ops.model("basic", "-ndm", 1, "-ndf", 1)
    ops.node(1, 0.0)
    ops.node(2, 0.0, "-mass", 1e3)
    ops.fix(1, 1)
    ops.uniaxialMaterial(name, 1, *arguments)
    ops.uniaxialMaterial("Elastic", 2, 1e5)
    for tag in (1, 2):
        ops.element("zeroLength", tag, 1, 2, "-mat", tag, "-dir", 1)
    ops.timeSeries("Path", 1, "-dt", DT, "-values", 0.0, *np.random.default_rng(seed).normal(0, 1e4, 400))
    ops.pattern("Plain", 1, 1)
    ops.load(2, 1.0)
    ops.system("FullGeneral")
    ops.numberer("Plain")
    ops.constraints("Plain")
    ops.test("NormDispIncr", 1e-14, 500)
    ops.algorithm("KrylovNewton")
    ops.integrator("Newmark", 0.5, 0.25)
    ops.analysis("Transient")
    steps = []
    for _ in range(300):
        assert ops.analyze(1, DT) == 0
        steps.append((ops.nodeDisp(2, 1), ops.basicForce(1)[0]))
    return np.transpose(steps)


def test_every_kind_is_tested():
    assert {law.kind for law in ALL.values()} == set(laws.KINDS)


@each(STATIC)
def test_a_law_equals_its_twin(ops, law):
    for seed in range(5):
        strains = history(law, seed)
        assert mismatch(law.respond(strains), in_opensees(ops, *law.twin(), strains)) < 1e-6


@each(VISCOUS)
def test_a_viscous_law_equals_its_twin_in_a_transient_analysis(ops, law):
    name, arguments = law.twin()
    if name == "ViscousDamper":  # at its default tolerance, the twin's own error reaches 6e-5
        arguments += (0.0, 1, 1e-9, 1e-10, 15)
    for seed in range(3):
        strains, forces = shaken_in_opensees(ops, name, arguments, seed)
        assert mismatch(law.respond(strains, DT), forces) < 1e-6


@each(ALL)
def test_the_tangent_is_the_slope_of_the_stress(law):
    constants = law.constants()
    strains = history(law, 0)[1:]
    delta = 1e-6 * size(law)
    found = []
    for state, strain in zip(states(law, strains), strains, strict=False):
        below, above = (law.trial(constants, state, strain + change, DT)[0] for change in (-delta, delta))
        found.append((law.trial(constants, state, strain, DT)[1], (above - below) / (2 * delta)))
    tangents, slopes = np.transpose(found)
    assert tangents == pytest.approx(slopes, rel=1e-3, abs=1e-5 * np.abs(slopes).max())


@each(STATIC)
def test_a_step_of_no_length_changes_nothing(law):
    strains = history(law, 1)
    once = law.respond(strains)
    assert mismatch(law.respond(np.repeat(strains, 2))[1::2], once) < 1e-12


@each(ALL)
def test_the_tuples_are_flat_floats_and_the_tangent_at_rest_is_the_stiffness(law):
    constants = law.constants()
    rest = law.at_rest()
    stress, tangent, after = law.trial(constants, rest, 0.0, 0.0)
    assert {type(field) for field in (*constants, *rest, *after)} == {float}
    assert numba.typeof(after) == numba.typeof(rest)
    assert stress == 0
    assert tangent == pytest.approx(law.stiffness)
    assert law.unloading_stiffness(constants, rest) == pytest.approx(law.stiffness)
    assert np.isfinite(states(law, history(law, 2))).all()


@each({name: law for name, law in STATIC.items() if law.kind != "bouc-wen" and "damage" not in name})
def test_small_cycles_feel_the_unloading_stiffness(law):
    constants = law.constants()
    strains = history(law, 3)
    delta = 1e-7 * size(law)
    visited = states(law, strains)[1:]
    for index in range(5, len(strains), 9):
        state = visited[index]
        stresses = []
        back = math.copysign(delta, strains[index - 1] - strains[index])  # the load eases, and then it vibrates
        for change in (3, 1, 3, 1, 3):
            stress, _, state = law.trial(constants, state, strains[index] + change * back, 0.0)
            stresses.append(stress)
        felt = (stresses[-1] - stresses[-2]) / (2 * back)
        expected = law.unloading_stiffness(constants, visited[index])
        assert felt == pytest.approx(expected, rel=1e-3, abs=1e-5 * law.stiffness), index


def test_lasting_vibrations_relax_bouc_wen_to_its_unloading_stiffness():
    law = STATIC["bouc-wen, decaying"]
    shaking = history(law, 3)
    vibration = shaking[-1] + size(law) * np.geomspace(0.1, 0.005, 6000) * np.tile([1, -1], 3000)
    strains = np.concatenate([shaking, vibration])
    felt = np.diff(law.respond(strains)[-2:]) / np.diff(strains[-2:])
    expected = law.unloading_stiffness(law.constants(), states(law, strains)[-1])
    assert expected < 0.7 * law.stiffness
    assert felt.item() == pytest.approx(expected, rel=0.01)


@each(ALL)
def test_a_scaled_law_is_the_same_in_other_units(law):
    strains = history(law, 4)
    scaled = law.scaled(force=0.002, deformation=3500).respond(3500 * strains, DT)
    assert mismatch(scaled, 0.002 * law.respond(strains, DT)) < 1e-7


@each({name: law for name, law in STATIC.items() if law.stiffness})
def test_a_weakened_law_keeps_the_shares_that_it_is_given(law):
    weakened = law.weakened(stiffness=0.5, strength=0.8)
    assert weakened.stiffness == pytest.approx(0.5 * law.stiffness)
    if law.yield_strain:
        at_yield = [weakened.respond([-weakened.yield_strain]), law.respond([-law.yield_strain])]
        assert at_yield[0] == pytest.approx(0.8 * at_yield[1])


def test_weakening_leaves_a_gap_its_width_a_hinge_its_capacity_and_a_dashpot_its_exponent():
    gap = STATIC["yielding gap"].weakened(stiffness=0.5, strength=0.8)
    assert (gap.gap, gap.contact_stiffness, gap.strength) == pytest.approx((0.002, 5e3, 40))
    hinge = STATIC["IMKBilinear, breaking"].weakened(stiffness=0.5, strength=0.8)
    assert (hinge.plastic_deformation, hinge.negative.strength) == pytest.approx((0.03, 64))
    damper = VISCOUS["damper"].weakened(stiffness=0.5, strength=0.8)
    assert (damper.spring, damper.coefficient, damper.exponent) == pytest.approx((1e5, 800, 0.35))


@each(ALL)
def test_a_law_comes_back_from_its_twin_and_from_its_table(law):
    strains = history(law, 5)
    assert mismatch(laws.Law.from_twin(*law.twin()).respond(strains, DT), law.respond(strains, DT)) < 1e-7
    adapter = pydantic.TypeAdapter(laws.AnyLaw)
    assert adapter.validate_json(adapter.dump_json(law)) == law


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("Elastic", [5.0, 0.0, 8.0]),
        ("Steel01", [60.0, 30000.0, 0.01, 0.0, 1.0, 0.0, 1.0]),
        ("Steel02", [60.0, 29000.0, 0.01]),
        ("Steel02", [60.0, 29000.0, 0.01, 20.0, 0.9, 0.2, 0.05, 3.0, 0.1, 7.0]),
        ("Concrete01", [6.0, 0.004, 5.0, 0.014]),
        ("Concrete02", [-4.0, -0.002, -0.8, -0.01]),
        ("Hysteretic", [10.0, 0.01, 12.0, 0.05, -8.0, -0.01, -2.0, -0.06, 0.8, 0.2, 0.01, 0.02]),
        ("BoucWen", [0.1, 500.0, 2.0, 3e3, 7e3, 1.6, 0.0, 0.05, 0.02, 1e-13, 200]),
        ("ElasticPPGap", [100.0, -1.0, -0.01]),
        ("IMKBilin", [1e4, *[0.03, 0.15, 0.4, 100.0, 1.1, 0.2] * 2, 1.0, 0.0, 2.0, 1.0, 1.0, 1.0, 1.0, 1.0]),
    ],
)
def test_a_material_as_scripts_write_it_is_read_exactly(ops, name, arguments):
    law = laws.Law.from_twin(name, arguments)
    strains = history(law, 6)
    assert mismatch(law.respond(strains), in_opensees(ops, name, arguments, strains)) < 1e-6


@pytest.mark.parametrize(
    ("name", "arguments"), [("ElasticPP", [100.0, 0.01]), ("Hardening", [100.0, 1.0, 0.0, 5.0]), ("ENT", [100.0])]
)
def test_other_materials_are_read_as_the_laws_that_they_equal(ops, name, arguments):
    strains = np.random.default_rng(0).normal(0, 0.02, 60)
    ours = laws.Law.from_twin(name, arguments).respond(strains)
    assert mismatch(ours, in_opensees(ops, name, arguments, strains)) < 1e-9


@pytest.mark.parametrize(
    ("name", "arguments", "why"),
    [
        ("Pinching4", [], "no law equals the OpenSees material Pinching4"),
        ("Steel01", [60, 29000], "Steel01: give 3 or 7 numbers"),
        ("Steel01", [60, "E", 0], "real numbers"),
        ("Steel01", [60, 29000, 0.01, 0.1, 1, 0, 1], "no isotropic hardening"),
        ("Steel02", [60, 29000, 0.01, 18, 0.9, 0.15, 0, 1, 0, 1, 20], "no initial stress"),
        ("Concrete01", [0, -0.002, 0, -0.006], "is 0"),
        ("Elastic", [5, 0.1], "no damping"),
        ("BoucWen", [0.1, 500, 2, 1, 1, 1, 0.1, 0, 0], "deltaA"),
        ("ElasticPPGap", [100, 1, -0.01], "same sign"),
        ("ViscousDamper", [1, 1, 1, 0.5], "LGap"),
        ("ElasticPP", [100, 0.01, -0.02], "as strong both ways"),
        ("Hardening", [100, 1, 5, 5], "H_iso"),
    ],
)
def test_a_material_without_an_equal_is_refused_with_the_reason(name, arguments, why):
    with pytest.raises(ss.InputError, match=why):
        laws.Law.from_twin(name, arguments)


@pytest.mark.parametrize(
    ("table", "why"),
    [
        ('kind = "concret"', "unknown kind 'concret'"),
        ("strength = 3e7", "a table with a kind"),
        ('kind = "concrete", strength = 30', "30e6 for 30 MPa"),
        ('kind = "concrete", strength = -3e7', "strength: should be greater than 0"),
        ('kind = "concrete", strength = 3e7, crushing_strain = 0.35', "0.2% as 0.002"),
        ('kind = "concrete", strength = 3e7, peak_strain = 0.01', "should exceed peak_strain"),
        ('kind = "concrete", strength = 3e7, residual = 6e6', "residual: should be less"),
        ('kind = "concrete", strength = 3e7, residual = 0.9', "set reloading above 0.15"),
        ('kind = "smooth-steel", yield_stress = 420', "in MPa"),
        ('kind = "smooth-steel", yield_stress = 420e6, modulus = 200e3', "in MPa or GPa"),
        ('kind = "bilinear", stiffness = 2e11, strength = 355', "kN or MPa"),
        ('kind = "bilinear", stiffness = 2e5, strength = 355e6', "kN/m or MPa"),
        ('kind = "bilinear", stiffness = 2e5, strenght = 355', "unknown key 'strenght'"),
        ('kind = "hysteretic", backbone = [[0.02, 5], [0.01, 6]]', "should increase"),
        ('kind = "hysteretic", backbone = [[100, 0.01], [130, 0.04]]', "yields at"),
        ('kind = "gap", contact_stiffness = 1e9, gap = 25', "in mm"),
        ('kind = "brace", yield_stress = 3e8, slenderness = 9e4', "in one unit"),
    ],
)
def test_a_bad_table_is_refused_with_the_fix(table, why):
    with pytest.raises(ss.InputError, match=why):
        laws.read_law(tomllib.loads(f"law = {{ {table} }}")["law"])


@pytest.mark.parametrize("hinge", [laws.IMKBilinear, laws.IMKPeakOriented, laws.IMKPinching])
def test_a_hinge_with_a_fractional_exponent_stays_within_its_backbone(hinge):
    """The twins return NaN on some of these histories."""
    law = hinge(**HINGE, energy_capacity=1.5, exponent=1.3)
    for seed in range(20):
        assert np.abs(law.respond(history(law, seed))).max() <= 1.001 * law.peak * law.strength


def test_bad_arguments_are_refused():
    law = STATIC["bilinear"]
    for call, why in [
        (lambda: law.respond([0, math.nan]), "not finite"),
        (lambda: law.respond([[0, 1]]), "one list"),
        (lambda: law.respond([0], dt=-1), "dt"),
        (lambda: law.weakened(0), "stiffness: should be greater than 0"),
        (lambda: law.scaled(1, -1), "deformation: should be greater than 0"),
        (lambda: ss.plot_law(VISCOUS["damper"], [0, 1]), "give dt"),
    ]:
        with pytest.raises(ss.InputError, match=why):
            call()


@pytest.mark.parametrize(("slenderness", "tabulated"), [(50, 37.5), (100, 21.7), (200, 5.65)])
def test_a_brace_buckles_on_the_column_curve_and_keeps_three_tenths(slenderness, tabulated):
    """The design stresses, in ksi, of 50 ksi steel include a factor of 0.9."""
    brace = laws.Brace(slenderness=slenderness, yield_stress=50, modulus=29000, check_units=False)
    pressures = -brace.respond(-brace.yield_strain * np.arange(21))
    assert pressures.max() == pytest.approx(1.14 * tabulated / 0.9, rel=3e-3)
    assert pressures[-1] == pytest.approx(0.3 * pressures.max())
    assert brace.respond([50 / 29000]) == pytest.approx(50)


def test_a_dashpot_dissipates_the_energy_of_its_ellipse():
    phase = np.linspace(0, 2 * np.pi, 1001)
    strains = 0.01 * (1 - np.cos(phase))
    forces = laws.Viscous(coefficient=2e3).respond(strains, dt=1e-3)
    work = np.diff(strains) @ (forces[1:] + forces[:-1]) / 2
    assert work == pytest.approx(np.pi * 2e3 * 2 * np.pi * 0.01**2, rel=1e-4)


@given(st.floats(1e-100, 1e100), st.floats(-400, 400), st.floats(0, 1))
def test_the_polynomials_equal_the_functions_that_they_stand_for(x, exponent, share):
    assert log2(x) == pytest.approx(math.log2(x), abs=1e-7)
    assert exp2(exponent) == pytest.approx(2**exponent, rel=1e-7, abs=0)
    assert log2_one_plus(share) == pytest.approx(math.log2(1 + share), abs=1e-7)


@each({law.kind: law for law in ALL.values()})
def test_a_plot_shows_the_laws_own_loops(law):
    ax = ss.plot_law(law, ax=Figure().subplots())
    strains, stresses = ax.lines[0].get_data()
    assert np.ptp(stresses) > 0
    assert stresses == pytest.approx(law.respond(strains, dt=1 / 200))
