"""From an OpenSeesPy script to a study, on the fast solver and in OpenSees."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import structsim as ss
from structsim.commands.coordinates import Coordinates, Units
from structsim.commands.softening import Softener
from structsim.model.conditions import FloorMasses
from structsim.structures.converted.fibres import fibres_of
from tests.support import BURST, FIXTURES

FRAME = Path(__file__).parents[1] / "examples" / "scripts" / "opensees_frame.py"

# In kN and mm, with y up: one storey on a rigid floor, with one of most things that the fast solver takes.
SPACE_FRAME = """
from opensees import *
model("basic", "-ndm", 3, "-ndf", 6)
uniaxialMaterial("Steel01", 1, 0.25, 200.0, 0.02)
uniaxialMaterial("Steel01", 2, 2e4, 1e7, 0.05)
uniaxialMaterial("Elastic", 3, 0.5)
section("Fiber", 1, "-GJ", 1e9)
patch("circ", 1, 8, 1, 10.0, 0.0, 90.0, 100.0, 0.0, 360.0)
layer("circ", 1, 3, 300.0, 0.0, 0.0, 60.0, 0.0, 90.0)
section("Elastic", 2, 200.0, 5e3, 6e7, 2e7, 80.0, 1e7)
beamIntegration("HingeRadau", 1, 1, 300.0, 1, 300.0, 2)
beamIntegration("Legendre", 2, 1, 3)
geomTransf("PDelta", 1, 0.0, 0.0, 1.0)
geomTransf("Linear", 2, 0.0, 1.0, 0.0)
for tag, (x, z) in enumerate([(0.0, 0.0), (5e3, 0.0), (0.0, 4e3)], 1):
    node(tag, x, 0.0, z)
    node(10 + tag, x, 3e3, z)
fixY(0.0, 1, 1, 1, 1, 1, 1)
node(20, 2e3, 3e3, 1e3, "-mass", 0.02, 0.0, 0.015, 0.0, 5e4, 0.0)
fix(20, 0, 1, 0, 1, 0, 1)
rigidDiaphragm(2, 20, 11, 12, 13)
node(21, 0.0, 3e3, 0.0, "-mass", 0.004, 0.0, 0.0, 0.0, 0.0, 0.0)
equalDOF(11, 21, 1, 2, 3, 4, 5)
element("forceBeamColumn", 1, 1, 11, 1, 1)
element("dispBeamColumn", 2, 2, 12, 1, 2, "-mass", 1e-7)
element("elasticBeamColumn", 3, 3, 13, 2, 1, "-releasez", 1)
element("elasticBeamColumn", 4, 21, 12, 5e3, 200.0, 80.0, 1e6, 4e7, 8e7, 2)
section("Aggregator", 3, 2, "Mz")
element("zeroLengthSection", 5, 11, 21, 3)
element("Truss", 6, 1, 13, 100.0, 1, "-doRayleigh", 1)
element("twoNodeLink", 7, 2, 12, "-mat", 3, "-dir", 2, "-orient", 0.0, 1.0, 0.0, 1.0, 0.0, 0.0)
timeSeries("Linear", 1)
pattern("Plain", 1, 1)
load(13, 2.0, -80.0, 1.0, 0.0, 0.0, 500.0)
eleLoad("-ele", 4, "-type", "-beamUniform", 0.001, -0.01)
eleLoad("-ele", 4, "-type", "-beamPoint", 0.0, -20.0, 0.3)
constraints("Transformation"); test("NormDispIncr", 1e-6, 50); algorithm("Newton")
integrator("LoadControl", 0.25); analysis("Static")
for step in range(4):
    analyze(1)
loadConst("-time", 0.0)
region(1, "-ele", 1, 2, 5, 6, 7, "-rayleigh", 0.0, 0.0, 0.0, 0.004)
region(2, "-node", 20, "-rayleigh", 0.5, 0.0, 0.0, 0.0)
recorder("Node", "-file", "old.out", "-node", 20, "-dof", 1, "disp")
recorder("Node", "-file", "new.out", "-node", 20, "-dof", 1, "disp")
pattern("Plain", 2, 1)
load(20, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0)
try:
    analyze(10)
finally:
    open("went-on", "w")
"""

# A tonne on each of two springs, in kN and m. The upper one is of a material that we have no law for.
SPRINGS = """
import openseespy.opensees as ops
ops.model("basic", "-ndm", 2, "-ndf", 3)
for tag in (0, 1, 2):
    ops.node(tag, 0.0, 3.0 * tag, "-mass", float(tag > 0), 0.0, 0.0)
    ops.fix(tag, int(tag == 0), 1, 1)
ops.uniaxialMaterial("Steel01", 1, 5.0, 400.0, 0.0)
ops.uniaxialMaterial("ElasticMultiLinear", 2, "-strain", -1.0, 0.0, 1.0, "-stress", -400.0, 0.0, 400.0)
for tag in (1, 2):
    ops.element("twoNodeLink", 10 + tag, tag - 1, tag, "-mat", tag, "-dir", 2)
ops.eigen("-fullGenLapack", 2)
ops.modalDamping(0.05)
ops.analysis("Transient")
ops.analyze(1, 0.01)
"""

# A cantilever with a tonne at its tip, and two more that follow one after the other.
CHAIN = """
from openseespy import opensees as o
o.model("basic", "-ndm", 2, "-ndf", 3)
o.node(0, 0.0, 0.0)
o.fix(0, 1, 1, 1)
for tag in (1, 2, 3):
    o.node(tag, 0.0, 3.0, "-mass", 1000.0, 0.0, 0.0)
o.equalDOF(1, 2, 1, 2, 3)
o.equalDOF(2, 3, 1, 2, 3)
o.geomTransf("Linear", 1)
o.element("elasticBeamColumn", 1, 0, 1, 0.01, 200e9, 1e-4, 1)
o.constraints("Transformation")
o.wipe()
"""


def two_storeys(lower, upper):
    """The frequencies of two masses of a tonne on these springs, in kN/m."""
    return np.sqrt(np.linalg.eigvalsh([[lower + upper, -upper], [-upper, upper]])) / (2 * np.pi)


def edited(tmp_path, change):
    content = json.loads((FIXTURES / "model-v1-fast.json").read_text())
    change(content)
    (tmp_path / "model.json").write_text(json.dumps(content))
    return tmp_path / "model.json"


def test_a_converted_concrete_frame_follows_its_own_script_into_yield(cli):
    printed = cli("structsim", "convert", FRAME, "-o", "model.json", "--units", "kip-in", "--group", "left=101,201").out
    assert "Stopped where the dynamic analysis begins, at opensees_frame.py" in printed
    assert "6 nodes, 6 members, 2 floors, 7.315 m tall, 43.545 t" in printed
    assert "It runs on the fast solver" in printed
    structure = ss.structures.model("model.json", groups={"low": "100-199"})
    assert structure.groups["storey-2/columns"] == ("201", "202")
    assert (structure.groups["left"], structure.groups["low"]) == (("101", "201"), ("101", "102", "151"))

    ss.load_opensees()
    script = runpy.run_path(str(FRAME))
    script["build"](2, 1)
    ground = 7 * np.sin(np.arange(200) / 7) * np.hanning(200)
    theirs = 0.0254 * np.array(script["shake"]((ground / 0.0254).tolist(), 0.01, 201))
    recording = ss.Recording(rate=100, store="displacement")
    response = ss.simulate(
        structure, ss.Recorded(records=ss.Record(ground, 0.01)), ss.Places(nodes=201), recording, step=0.01
    )
    assert response.results["yielded"].any()
    np.testing.assert_allclose(response.displacement[0], theirs, atol=0.005 * np.abs(theirs).max())


def test_a_3d_script_with_y_up_and_chained_constraints_stops_at_its_pushover(tmp_path):
    (tmp_path / "frame.py").write_text(SPACE_FRAME)
    (tmp_path / "old.out").write_text("last week's results")
    found = ss.convert(tmp_path / "frame.py", units="kN-mm")
    assert (found.stopped, found.reasons) == ("pushover", ())
    assert found.check.yielded
    assert found.check.unloaded_difference < 1e-5
    assert found.check.history_difference < 0.01
    assert found.structure.assembly.coordinates[found.structure.assembly.node_numbers["13"]].tolist() == [0, -4, 3]
    assert {path.name for path in tmp_path.iterdir()} == {"frame.py", "old.out"}
    assert (tmp_path / "old.out").read_text() == "last week's results"


def test_no_mass_is_lost_along_a_chain_of_constraints(tmp_path):
    (tmp_path / "chain.py").write_text(CHAIN)
    found = ss.convert(tmp_path / "chain.py", units="N-m")
    assert found.fast
    assert any("loses mass along their chains" in note for note in found.notes)
    exact = np.sqrt(3 * 200e9 * 1e-4 / 3**3 / 3000) / (2 * np.pi)
    assert 1 / found.check.script_periods[0] == pytest.approx(exact, rel=1e-5)
    assert found.structure.damping_ratios(found.structure.modes(1))[0] == pytest.approx(0.02)  # it sets none


def test_a_model_with_another_material_runs_a_study_in_opensees(cli):
    Path("springs.py").write_text(SPRINGS)
    printed = cli("structsim", "convert", "springs.py", "-o", "model.json", "--units", "kN-m", "--json").out
    facts = json.loads(printed)
    assert facts["reasons"] == ["the material ElasticMultiLinear, in element 12"]
    assert facts["faults"] == []
    assert "A loss lowers the strength of ElasticMultiLinear along with the stiffness." in facts["notes"]

    Path("study.toml").write_text(cli("structsim", "init", "model").out)
    changes = ["runs=1", "step=0.02", "recording.duration=2", 'scenarios.softer=[{members="12", loss=0.75}]']
    with ss.open_dataset(ss.generate(ss.load_study("study.toml", changes), "data.h5", workers=1).path) as data:
        assert data.channels == ("floor-1/x", "floor-2/x")
        np.testing.assert_allclose(data["frequencies"], [two_storeys(400, 400), two_storeys(400, 100)], rtol=1e-6)
        assert data["peak_drift"].all()
        assert "openseespy" in data.versions


def test_damage_mass_and_damping_in_opensees_are_those_of_the_same_springs_here():
    """The loss leaves the strength, and the ratio scales the script's modal damping."""
    builder = ss.Builder(plane="xy")
    for tag in range(3):
        builder.support(builder.node(tag, 0, 3 * tag, 0), ["y", "rz"] if tag else ["x", "y", "rz"])
        builder.mass(tag, 1000)
    builder.link(11, 0, 1, x=ss.laws.Bilinear(stiffness=4e5, strength=5e3, hardening=0))
    builder.link(12, 1, 2, x=4e5)
    converted = ss.structures.model(FIXTURES / "model-v1-opensees.json", damping=0.1)
    builder.floor(1, 1)
    builder.floor(2, 2)
    heavier = [FloorMasses(own).applied_to(own, np.array([1.0, 1.3])) for own in (builder.build(0.1), converted)]
    test = ss.Recorded(records=BURST, pga=20), ss.Places(nodes=[1, 2]), ss.Recording(rate=50)
    ours, theirs = (
        ss.simulate(structure.damaged(members="11", loss=0.3).damaged(members="12", loss=0.5), *test, step=0.005)
        for structure in heavier
    )
    assert ours.results["yielded"][0]
    with pytest.raises(ss.InputError, match="only OpenSees can run"):
        ss.static(converted, ss.Force(nodes=2, size=1e3))
    np.testing.assert_allclose(theirs.acceleration, ours.acceleration, atol=0.002 * np.abs(ours.acceleration).max())


def test_everyday_conditions_in_opensees_are_those_that_its_commands_can_follow():
    study = ss.Study(structure={"kind": "model", "file": FIXTURES / "model-v1-opensees.json"}, everyday=True)
    assert set(study.resolved()["vary"]) >= {"stiffness", "floor_mass"}
    assert "mode_damping" not in study.resolved()["vary"]


def test_the_first_format_still_opens():
    frame = ss.structures.model(FIXTURES / "model-v1-fast.json")
    assert frame.members == ("101", "102", "151")
    assert frame.mass_matrix().diagonal().max() == pytest.approx(24 * 453.59237, rel=1e-5)  # 24 kip at each node
    springs = ss.structures.model(FIXTURES / "model-v1-opensees.json")
    np.testing.assert_allclose(springs.modes().frequencies, two_storeys(400, 400))
    np.testing.assert_allclose(springs.damping_ratios(springs.modes()), 0.05)


@pytest.mark.parametrize(
    "command",
    [
        ["recorder", "Node", "-file", "out", "-node", 1, "-dof", 1, "disp"],
        ["timeSeries", "Path", 1, "-filePath", "secrets"],
        ["__import__", "os"],
        ["uniaxialMaterial", "MyLibrary", 9, 1.0],
        ["element", "genericClient", 9, "-node", 1, "-dof", 1],
        ["block2D", 1, 1, 1, 1, "MyLibrary"],
        ["region", 1, "-file", "out"],
        ["node", 9, "../out"],
        ["node", 9, [0, 0]],
        ["node", 9, float("nan")],
    ],
)
def test_a_model_file_holds_no_command_that_reaches_outside_the_model(tmp_path, command):
    with pytest.raises(ss.InputError, match=r"model.json: commands\[\d+\]"):
        ss.structures.model(edited(tmp_path, lambda content: content["commands"].append(command)))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda content: content.update(version=2), "upgrade structsim"),
        (lambda content: content.update(version="1"), "should be a whole number"),
        (lambda content: content.pop("format"), "not a model from structsim convert"),
        (lambda content: content.update(units="kip"), "a force and a length"),
        (lambda content: content.update(floors={"1": [999]}), "floor 1: unknown node '999'"),
        (lambda content: content["commands"].pop(0), "fast solver lacks|do not fit together"),
    ],
)
def test_a_spoiled_model_file_is_refused(tmp_path, change, message):
    with pytest.raises(ss.InputError, match=message):
        ss.structures.model(edited(tmp_path, change))


def test_a_failing_script_is_reported_at_its_line(tmp_path):
    (tmp_path / "bad.py").write_text("import openseespy.opensees as ops\nopen('missing.at2')\n")
    with pytest.raises(ss.InputError, match=r"failed at bad.py, line 2.*missing.at2"):
        ss.convert(tmp_path / "bad.py", tmp_path / "model.json", units="N-m")
    assert not (tmp_path / "model.json").exists()


@pytest.mark.parametrize(
    "material",
    [
        ("Concrete02", -30.0, -0.002, -6.0, -0.01, 0.1, 3.0, 1500.0),
        ("Concrete04", -30.0, -0.002, -0.02, 28000.0, 3.0, 0.001),
        ("Steel02", 400.0, 2e5, 0.01, 18.0, 0.925, 0.15),
        ("Hardening", 2e5, 400.0, 500.0, 1000.0),
        ("ElasticPPGap", 2e5, 400.0, 0.002, 0.01),
        ("SelfCentering", 2e5, 1e4, 300.0, 0.5),
        ("Hysteretic", 300.0, 0.002, 400.0, 0.01, -300.0, -0.002, -400.0, -0.01, 0.7, 0.3, 0.01, 0.02),
        ("IMKBilin", 2e5, *[0.005, 0.03, 0.1, 400.0, 1.1, 0.2] * 2, 0.2, 0.3, 0.4, 1.0, 1.0, 1.0, 1.0, 1.0),
        ("IMKPeakOriented", 2e5, *[0.005, 0.03, 0.1, 400.0, 1.1, 0.2] * 2, 0.2, 0.3, 0.4, 0.5, *[1.0] * 6),
    ],
    ids=lambda material: material[0],
)
def test_a_softer_material_gives_the_same_stresses_at_larger_strains(material):
    commands = [("uniaxialMaterial", material[0], 1, *material[1:]), ("element", "Truss", 1, 1, 2, 1.0, 1)]
    *materials, element = Softener(commands).commands({1: 0.4})
    ops = ss.load_opensees()
    ops.wipe()
    for _, *arguments in materials:
        ops.uniaxialMaterial(*arguments)
    strains = np.linspace(0, 0.015, 120) * np.sin(np.linspace(0, 20, 120))
    stresses = []
    for tag, stretch in ((1, 1.0), (element[-1], 2.5)):
        ops.testUniaxialMaterial(tag)
        stresses.append([ops.setStrain(stretch * strain) or ops.getStress() for strain in strains.tolist()])
    assert np.ptp(stresses[0]) > 30
    np.testing.assert_allclose(stresses[1], stresses[0], atol=1e-6)


@given(st.integers(1, 6), st.integers(1, 6), st.floats(0.1, 3), st.floats(0.1, 3))
def test_a_patch_has_the_area_and_the_centroid_of_its_trapezium(along, across, top, height):
    _, fibres = fibres_of(("patch", "quad", 1, along, across, -1, 0, 1, 0, top / 2, height, -top / 2, height))
    assert fibres[:, 2].sum() == pytest.approx((2 + top) / 2 * height)
    assert np.average(fibres[:, 1], weights=fibres[:, 2]) == pytest.approx(height * (2 + 2 * top) / (3 * (2 + top)))


def test_a_unit_of_length_that_gravity_contradicts_is_refused():
    with pytest.raises(ss.InputError, match=r"39\.4 times the weight.*end in -in"):
        ss.convert(FRAME, units="kN-m")


def test_units_and_axes():
    assert Units.named("in-kips-sec") == Units.named("KIP-in") == pytest.approx((4448.2216, 0.0254))
    turned = Coordinates(Units.named("N-mm"), 3, "y")
    assert np.linalg.det(turned.turn) == 1
    assert [turned.motion(dof) for dof in turned.dofs] == [1e-3, 1e-3, -1e-3, 1, 1, -1]
