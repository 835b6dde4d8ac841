"""The tangent Newton solver: against OpenSees, the other solvers, and mechanics by hand."""

import numpy as np
import pytest
from scipy.linalg import eigh

import structsim as ss
from structsim.solvers.interface import Readout
from structsim.solvers.newton.analysis import Analysis
from tests.support import BURST, STEEL, building, error

COLUMN = {"rectangle": (0.4, 0.35), "concrete": 30e6, "steel": 420e6, "bars": (8, 0.02), "layers": 5}
BEAM = COLUMN | {"bars": {"top": (4, 0.018), "bottom": (2, 0.018)}}
SHAPE = {"h": (0.3, 0.2, 0.008, 0.012)}
HINGE = {"kind": "imk-bilinear", "plastic_deformation": 0.01, "falling_deformation": 0.1, "energy_capacity": 0.5}
BEARING = {"kind": "bilinear", "stiffness": 2e6, "strength": 1e4, "hardening": 0.1}
DAMPING = {"ratio": 0.03, "frequencies": (1.5, 8)}
PLASTIC_MOMENT = 345e6 * (0.2 * 0.012 * 0.288 + 0.008 * 0.276**2 / 4)


def frame(columns=SHAPE, beams=SHAPE, bays=(5,), storeys=(3.2, 3.2), **options):
    return ss.structures.frame(bays, storeys, columns, beams, 3e4, **{"gravity": True, "damping": DAMPING} | options)


def shake(structure, pga=12.0, store=("acceleration", "drift"), members=None, direction="x", **options):
    recording = {"rate": 50, "duration": 2.5, "store": store, "members": members}
    quake = ss.Recorded(records=[BURST], pga=pga, directions=direction)
    return ss.simulate(structure, quake, recording=recording, step=0.005, **options)


def unit(structure, node, direction="x"):
    return np.eye(structure.size)[structure.dofs.index((node, direction))]


def standing(structure):
    analysis = Analysis(structure)
    assert analysis.carry_weight()
    return analysis


def first_frequency(structure, analysis):
    stiffness = analysis.vibration_stiffness().whole.toarray()
    return eigh(structure.mass_matrix().toarray(), stiffness, eigvals_only=True)[-1] ** -0.5 / (2 * np.pi)


def pounding():
    """Links in skew directions, with a gap and a dashpot, between nodes that stand apart."""
    builder = ss.Builder(material={"density": 0})
    builder.support(builder.node("foot", 0, 0, 0))
    builder.support(builder.node("anchor", 2, 1, 1))
    builder.mass(builder.node("top", 0, 0, 3), 2e4)
    builder.beam("column", "foot", "top", SHAPE)
    builder.link("stay", "anchor", "top", x=BEARING, z=1e6, ry=BEARING | {"stiffness": 5e6})
    builder.link("stop", "top", x={"kind": "gap", "contact_stiffness": 1e7, "gap": 0.005})
    builder.link("dashpot", "top", y={"kind": "viscous", "coefficient": 2e4})
    builder.floor(1, "top")
    return builder.build(DAMPING)


KINDS = {
    "concrete": lambda: frame(COLUMN, BEAM, beam_load=2e4).damaged(members="storey-1/columns/x1", loss=0.3),
    "concrete, with modal damping": lambda: frame(COLUMN, BEAM, storeys=[3.2], damping=0.03),
    "concrete in 3D": lambda: frame(COLUMN, BEAM, {"x": [5], "y": [4]}, [3.2]),
    "hinges": lambda: frame(material=STEEL, hinges={"beams": HINGE, "columns": HINGE}, beam_load=1e4, gravity="loads"),
    "smooth steel, released and loose": lambda: frame(
        material={"law": {"kind": "smooth-steel", "yield_stress": 200e6}}, soil={"rocking": 5e7}
    ).damaged([{"members": "storey-2/beams", "release": {"end": ["strong"]}}, {"members": "beams", "loosened": 0.3}]),
    "braces that buckle": lambda: frame(material=STEEL, braces={"pipe": (0.05, 0.003), "buckle": True}),
    "isolators and dampers": lambda: frame(
        isolators=BEARING, dampers={"coefficient": 5e4, "exponent": 0.5, "stiffness": 1e7}
    ),
    "storeys, with modal damping": lambda: ss.structures.shear(
        [1e5] * 3, 1e8, strengths=5e5, tuned_mass={"mass": 5e3, "frequency": 2, "damping": 0.1}
    ).damaged(members="storey-2", loss=0.2, strength_loss=0.3),
    "links": pounding,
}


@pytest.mark.parametrize("kind", KINDS)
def test_it_agrees_with_opensees(kind):
    structure = KINDS[kind]()
    direction = [(1, 0.6, 0)] if "3D" in kind else "x"
    ours, theirs = (shake(structure, direction=direction, solver=solver) for solver in ("auto", "opensees"))
    assert ours.status == theirs.status == "ok"
    assert ours.warnings == ()
    assert np.nanmax(ours.results["ductility"]) > 1.5
    assert error(ours.drift, theirs.drift) < 0.01
    assert error(ours.acceleration, theirs.acceleration) < 0.02
    for name in {"peak_drift", "peak_stress", "ductility", "damper_energy"} & theirs.results.keys():
        assert ours.results[name] == pytest.approx(theirs.results[name], rel=0.01, nan_ok=True), name


def test_a_breathing_crack_and_its_forces_agree_with_opensees():
    structure = frame(beam_load=1e3, damping=0.0).damaged(members=["storey-1/columns/x1", "storey-1/beams"], crack=0.5)
    options = {"store": ("drift", "force", "deformation", "base_shear"), "members": "storey-1/columns"}
    ours, theirs = (shake(structure, 3.0, solver=solver, **options) for solver in ("auto", "opensees"))
    for name in options["store"]:
        assert error(getattr(ours, name), getattr(theirs, name)) < 0.01, name
    assert error(shake(structure.elastic(), 3.0).drift, ours.drift) > 0.05


def test_it_agrees_with_the_pseudo_force_solver():
    structure = building(material={"yield_stress": 150e6}, gravity=True)
    plain = shake(structure)
    newton = shake(structure, store=("drift", "force"), members="braces")  # only this solver gives forces
    assert plain.results["yielded"].any()
    assert error(newton.drift[::2], plain.drift[::2]) < 1e-3
    for name in ("peak_stress", "ductility", "residual_stress"):
        assert newton.results[name] == pytest.approx(
            plain.results[name], rel=0.01, abs=1e-3 * plain.results[name].max()
        )


def test_a_storeys_loop_is_its_law_and_its_area_is_the_energy():
    storey = ss.structures.shear(1e5, 4e6, strengths=5e4, law={"hardening": 0.0}, damping=0.0)
    run = shake(storey, 4.0, store=("force", "deformation", "base_shear"), members="storey-1")
    force, deformation = run.force[0].astype(float), run.deformation[0].astype(float)
    assert run.actions == ("storey-1/x",)
    assert run.results["peak_end_force"][0] == pytest.approx([5e4, 0, 0, 0, 5e4 * 1.5, 0])
    assert error(run.base_shear, run.force) < 0.01
    work = np.trapezoid(force, deformation) - force[-1] ** 2 / (2 * 4e6)
    assert run.results["hysteretic_energy"][0] == pytest.approx(work, rel=0.02)
    assert run.results["peak_member_deformation"][0] == pytest.approx(np.abs(deformation).max(), rel=0.01)


def test_a_linear_structures_base_shear_is_the_force_in_its_first_storey():
    linear = ss.structures.shear([1e5] * 2, laws={"kind": "elastic", "stiffness": 1e8}, damping=0.0)
    run = shake(linear, 1.0, store=("force", "base_shear"), members="storey-1")
    assert not linear.nonlinear
    assert error(run.base_shear, run.force) < 0.01


def test_an_isolation_layer_is_not_a_storey():
    isolated = ss.structures.shear([1e4] * 2, 1e8, heights=0.5, isolator={"mass": 1e4, "law": BEARING})
    run = shake(isolated, 60.0)
    assert run.status == "ok"
    assert run.results["peak_member_deformation"][0] > 0.2 * 0.5
    assert run.storeys == ("storey-1/x", "storey-2/x")


@pytest.mark.parametrize("strength_loss", [0.0, 0.3])
def test_a_push_reaches_the_load_of_plastic_theory(strength_loss):
    hinges = {part: {"kind": "bilinear", "hardening": 0.0} for part in ("beams", "columns")}
    portal = frame(storeys=[3.2], material=STEEL, hinges=hinges, gravity=False)
    portal = portal.damaged(members="hinges", strength_loss=strength_loss)
    roof = unit(portal, "floor-1")
    analysis = standing(portal)
    pushed = analysis.push(roof, roof, np.linspace(0.01, 0.2, 20))
    assert pushed.factors[-1] == pytest.approx(4 * PLASTIC_MOMENT * (1 - strength_loss) / 3.2, rel=1e-3)
    assert roof @ analysis.displacements == pytest.approx(0.2)
    assert analysis.come_to_rest()
    assert roof @ analysis.displacements == pytest.approx(0.2 - pushed.factors[-1] * 0.01 / pushed.factors[0], rel=1e-3)


def test_a_concrete_column_has_the_strength_of_its_stress_block():
    builder = ss.Builder(plane="xz")
    builder.support(builder.node("foot", 0, 0, 0))
    builder.node("top", 0, 0, 3)
    steel = {"kind": "bilinear", "stiffness": 200e9, "strength": 420e6, "hardening": 0.0}
    bars = {"top": (3, 0.02), "bottom": (1, 0.002)}
    concrete = {"kind": "concrete-no-tension", "strength": 30e6}
    builder.beam("column", "foot", "top", COLUMN | {"bars": bars, "steel": steel, "concrete": concrete, "layers": 40})
    builder.floor(1, "top")
    column = builder.build()
    top = unit(column, "top")
    strength = 3 * standing(column).push(top, top, np.linspace(0.001, 0.08, 80)).factors.max()
    tension = 420e6 * 3 * np.pi * 0.01**2
    assert strength == pytest.approx(tension * (0.35 - tension / (0.85 * 30e6 * 0.35) / 2), rel=0.05)


def test_a_static_load_on_a_loaded_frame_gives_the_elastic_answer():
    structure = frame(SHAPE | {"points": 4}, SHAPE | {"points": 6}, material=STEEL, beam_load=5e3, gravity="loads")
    analysis = standing(structure)
    assert analysis.displacements == pytest.approx(structure.sag, abs=1e-9)
    assert first_frequency(structure, analysis) == pytest.approx(structure.modes(1).frequencies[0])
    roof = unit(structure, "floor-2")
    readout = analysis.readout([Readout("displacement", roof[None], np.zeros((1, 1)))])
    moved = analysis.apply(roof[:, None], np.array([[500.0], [1e3]]), readout=readout)
    assert moved[:, 0] == pytest.approx(roof @ structure.factor.solve(roof) * np.array([500, 1e3]), rel=1e-3)
    beams = structure.names.select(["beams"])
    assert standing(structure).results()["peak_end_force"][beams, 2] == pytest.approx(5e3 * 5 / 2)


def test_the_state_carries_on_and_small_vibrations_feel_the_damage():
    structure = frame(COLUMN, BEAM, damping={"ratio": 0.1, "frequencies": (1.5, 8)})
    pattern = ss.Recorded(records=[BURST]).resolved(structure).loading(structure).pattern
    ground = np.pad(4 * np.sin(np.arange(200) * 0.1) * np.hanning(200), (0, 1000))[:, None]
    whole = standing(structure)
    in_parts = whole.copy()
    whole.apply(pattern, ground, 0.01)
    in_parts.apply(pattern, ground[:77], 0.01)
    in_parts.apply(pattern, ground[77:], 0.01)
    assert in_parts.displacements == pytest.approx(whole.displacements, rel=1e-6, abs=1e-10)

    assert whole.come_to_rest()
    after = first_frequency(structure, whole)
    assert after < 0.8 * structure.modes(1).frequencies[0]
    stiffness = whole.vibration_stiffness()
    assert (stiffness.members[:, 2, 2] < stiffness.at_rest[:, 2, 2]).all()
    assert error(whole.model.assembled(stiffness.members).toarray().ravel(), stiffness.whole.toarray().ravel()) < 0.01


@pytest.mark.parametrize("kind", ["hysteretic", "imk-peak-oriented"])
def test_a_law_that_rests_at_its_corner_has_the_frequency_of_its_free_vibration(kind):
    laws = {
        "hysteretic": {"backbone": [(0.01, 4e4), (0.2, 6e4)]},
        "imk-peak-oriented": {"stiffness": 4e6, "strength": 4e4, "plastic_deformation": 0.2, "falling_deformation": 1},
    }
    storey = ss.structures.shear(1e4, laws={"kind": kind, **laws[kind]}, damping=0.01)
    analysis = standing(storey)
    pattern = np.ones((1, 1))
    analysis.apply(pattern, np.pad(5e4 * np.sin(np.arange(300) * 0.04), (0, 1000))[:, None], 0.005)
    stated = first_frequency(storey, analysis)
    readout = analysis.readout([Readout("velocity", pattern, np.zeros(0))])
    speed = analysis.apply(pattern, np.pad(np.hanning(20), (0, 1000))[:, None], 0.002, readout)[20:, 0]
    turns = np.flatnonzero(speed[:-1] * speed[1:] < 0)[:3]
    assert stated == pytest.approx(1 / (0.002 * (turns[2] - turns[0])), rel=0.1)  # it dies within a few cycles


def test_plain_steel_drifts_as_with_five_points_unless_it_asks_for_three():
    def peak(**points):
        structure = frame(SHAPE | points, SHAPE | points, material={"yield_stress": 150e6})
        assert structure.frame.is_plain == (points.get("points") != 5)
        return shake(structure).results["peak_drift"].max()

    usual, five, three = peak(), peak(points=5), peak(points=3)
    assert usual == pytest.approx(five, rel=0.01)
    assert three > 1.1 * five


def test_a_collapse_and_a_failure_have_their_status():
    assert shake(ss.structures.shear(1e5, 4e6, strengths=1e4, heights=0.5), 50.0).status_kind == "collapsed"
    column = COLUMN | {"steel": {"kind": "bilinear", "stiffness": 200e9, "strength": 420e6, "hardening": 0.0}}
    crushed = frame(column, BEAM, storeys=[3], floor_load=2e7)
    assert shake(crushed).status == "it did not converge under gravity"


def test_a_study_stores_its_results_whatever_each_scenario_needs(tmp_path):
    study = ss.Study(
        structure=frame(),
        excitation=ss.Recorded(records=[BURST], pga=2),
        recording={"rate": 50, "duration": 1, "store": ["acceleration", "force", "base_shear"], "members": "beams"},
        scenarios={"healthy": [], "cracked": {"members": "columns", "crack": 0.4, "pick": 1}},
        runs=2,
        step=0.005,
    )
    ss.generate(study, tmp_path / "data.h5", workers=1)
    with ss.open_dataset(tmp_path / "data.h5") as data:
        assert set(data["status"]) == {"ok"}
        assert data["force"].shape == (4, len(data["action"]), 50)
        assert data["base_shear"].any(axis=2).all()
        assert data["peak_end_force"][2:].any(axis=2).all()
