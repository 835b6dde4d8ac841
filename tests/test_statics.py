"""Static loads, pushovers and modal participation."""

import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from typer.testing import CliRunner

import structsim as ss
from structsim.cli import app
from structsim.solvers.opensees import translation

INCH = 0.0254
KIP = 4448.2216152605


def test_the_seven_storey_frame_of_the_opensees_verification():
    """Its published figures are the roof's displacement, and the axial force and moment at the first column's foot."""

    def section(area, inertia):
        return ss.Section(area=area * INCH**2, strong=inertia * INCH**4, weak=inertia * INCH**4, torsion=1e-6)

    light, medium, heavy, heaviest = map(section, (51.7, 62.1, 72.3, 84.4), (2150, 2670, 3230, 3910))
    outer = [heavy] * 3 + [medium] * 2 + [light] * 2
    inner = [heaviest] * 3 + [heavy] * 2 + [medium] * 2
    beams = [section(47.1, 5120)] * 2 + [section(38.3, 4020)] * 2 + [section(32.5, 3330)] * 3
    builder = ss.Builder(plane="xz", material=ss.Material(modulus=29500 * KIP / INCH**2, density=0))
    for floor, height in enumerate(np.cumsum([0, 162, 162, 156, 156, 156, 156, 156])):
        nodes = [builder.node(f"n{floor}{line}", 360 * INCH * line, 0, height * INCH) for line in range(3)]
        for line, node in enumerate(nodes):
            if floor == 0:
                builder.support(node)
                continue
            builder.beam(f"column{floor}{line}", f"n{floor - 1}{line}", node, (outer, inner, outer)[line][floor - 1])
            if line:
                builder.beam(f"beam{floor}{line}", nodes[line - 1], node, beams[floor - 1])
        if floor:
            builder.mass(nodes[1], 0.49 * KIP / INCH)
            builder.floor(floor, nodes, rigid=True)
    sizes = KIP * np.array([2.5, 5, 7.5, 10, 12.5, 15, 20])
    found = ss.static(builder.build(), ss.Force(floors=range(1, 8), size=sizes))

    foot = found.member_table().loc["column10", "start"]
    assert found.displacement_table().loc["n70", "x"] / INCH == pytest.approx(1.45076, rel=1e-5)
    assert foot["axial"] / KIP == pytest.approx(69.99, abs=0.01)
    assert abs(foot["moment-strong"]) / (KIP * INCH) == pytest.approx(2324.68, rel=1e-5)
    assert found.reaction_table().index.tolist() == ["n00", "n01", "n02"]
    assert found.reaction_table()["x"].sum() == pytest.approx(-sizes.sum())


def test_a_propped_cantilever_under_its_line_load():
    builder = ss.Builder(plane="xz", material=ss.Material(density=0))
    builder.support(builder.node("wall", 0, 0, 0))
    builder.support(builder.node("prop", 6, 0, 0), ["z"])
    builder.mass("prop", 100)
    builder.beam("beam", "wall", "prop", ss.Section(h=(0.4, 0.2, 0.01, 0.015)), load=8e3)
    found = ss.static(builder.build(gravity="loads"))
    assert found.reaction_table()["z"].tolist() == pytest.approx([5 / 8 * 48e3, 3 / 8 * 48e3])
    assert np.abs(found.member_table()["moment-strong"]).tolist() == pytest.approx([8e3 * 36 / 8, 0], abs=1e-6)


CONCRETE = {"rectangle": [0.45, 0.45], "concrete": 30e6, "steel": 450e6, "bars": [8, 0.022]}
STEEL = {"h": [0.4, 0.3, 0.012, 0.02]}


@pytest.mark.parametrize("section", [STEEL, CONCRETE])
def test_reactions_balance_the_loads_on_the_displaced_frame(section):
    frame = ss.structures.frame(
        bays={"x": [6], "y": [5]}, storeys=[3.5, 3.5], columns=section, beams=section, floor_mass=8e4, gravity=True
    )
    found = ss.static(frame, ss.Force(floors=2, directions=["x", "y"], size=[1e5, 4e4]))
    total = found.reactions.sum(axis=0)
    assert total[:2] == pytest.approx([-1e5, -4e4], rel=1e-5)
    assert total[2] == pytest.approx(ss.static(frame).reactions[:, 2].sum(), rel=1e-6)
    overturning = (np.cross(frame.frame.coordinates, found.reactions[:, :3]) + found.reactions[:, 3:]).sum(axis=0)
    assert 1e5 * 7 < -overturning[1] - 3 * total[2] < 1.05 * 1e5 * 7  # P-delta adds a little


def _hinged_portal(beam_strength):
    def hinge(strength):
        return {"kind": "bilinear", "strength": strength, "hardening": 0}

    hinges = {"columns": hinge(3e5), "beams": hinge(beam_strength)}
    return ss.structures.frame(bays=[6], storeys=[4], columns=STEEL, beams=STEEL, floor_mass=4e4, hinges=hinges)


def test_a_portal_reaches_the_load_of_its_plastic_mechanism():
    frame = _hinged_portal(beam_strength=2.5e5)
    found = ss.pushover(frame, drift=0.03)
    assert found.status == "ok"
    assert found.roof_drift[-1] == pytest.approx(0.03)
    assert found.strength == pytest.approx((2 * 3e5 + 2 * 2.5e5) / 4, rel=1e-4)

    elastic = ss.static(frame, ss.Force(floors=1, size=1e3))
    foot = abs(elastic.member_table().loc["storey-1/columns/x1", "start"]["moment-strong"])
    assert [hinge.member.split("/")[1] for hinge in found.hinges] == ["columns", "columns", "beams", "beams"]
    assert found.hinges[0].base_shear == pytest.approx(1e3 * 3e5 / foot, rel=0.01)
    with pytest.raises(ss.InputError, match="carries 90%"):
        ss.static(frame, ss.Force(floors=1, size=3e5))


def test_a_cyclic_pushover_dissipates_the_area_of_its_loops():
    builder = ss.Builder(plane="xz")
    builder.support(builder.node("mass", 0, 0, 0), ["z", "ry"])
    builder.mass("mass", 1e4)
    builder.link("spring", "mass", x={"kind": "bilinear", "stiffness": 2e6, "strength": 2e4, "hardening": 0})
    structure = builder.build()
    once, twice = (ss.pushover(structure, node="mass", displacement=0.05, cycles=n, steps=20) for n in (1, 2))
    assert twice.work - once.work == pytest.approx(4 * 2e4 * (0.05 - 0.01), rel=1e-5)
    assert twice.displacement[-1] == pytest.approx(0, abs=1e-12)
    assert twice.loops["spring/x"].force == pytest.approx(twice.base_shear, abs=0.1)
    assert twice.hinges[0][1:] == pytest.approx((0.01, 2e4), rel=1e-5)


def test_a_cyclic_pushover_of_concrete_agrees_with_opensees():
    pytest.importorskip("openseespy")
    frame = ss.structures.frame(
        bays=[6], storeys=[3.5, 3.5], columns=CONCRETE, beams=CONCRETE, floor_mass=5e4, gravity=True, damping=0
    )
    node = "x1-f2"
    forces = ss.Force(nodes=["x1-f1", node], size=[1 / 3, 2 / 3])
    found = ss.pushover(frame, node=node, pattern=forces, displacement=[0.05, 0.15], steps=75)

    ops = ss.load_opensees()
    for name, *arguments in translation.commands(frame):
        getattr(ops, name)(*arguments)
    tags = [frame.assembly.node_numbers[name] + 1 for name in forces.nodes]
    ops.wipeAnalysis()
    ops.timeSeries("Linear", 99)
    ops.pattern("Plain", 99, 99)
    for tag, size in zip(tags, forces.size, strict=True):
        ops.load(tag, size, 0, 0, 0, 0, 0)
    ops.constraints("Transformation")
    ops.numberer("RCM")
    ops.system("BandGeneral")
    ops.test("NormDispIncr", 1e-9, 100)
    ops.algorithm("KrylovNewton")
    ops.integrator("LoadControl", 0)
    ops.analysis("Static")
    shears = [0.0]
    for change in np.diff(found.displacement):
        ops.integrator("DisplacementControl", tags[1], 1, change)
        assert ops.analyze(1) == 0
        shears.append(ops.getLoadFactor(99))
    ops.wipe()
    assert len(found.hinges) >= 4
    assert np.abs(found.base_shear - shears).max() < 0.005 * found.strength


def test_participation_of_a_two_storey_shear_building():
    """Its shapes are (1, golden ratio) and (1, -1 / golden ratio)."""
    golden = (1 + np.sqrt(5)) / 2
    first = (1 + golden) ** 2 / (2 * (1 + golden**2))
    found = ss.participation(ss.structures.shear(storeys=2, masses=1e4, stiffnesses=1e7))
    assert found.directions == ("x",)
    assert found.total_mass == pytest.approx([2e4])
    assert found.shares[0] == pytest.approx([first, 1 - first])


def test_the_commands(tmp_path):
    runner = CliRunner()
    result = runner.invoke(app, ["modes", "post-earthquake", "--participation", "--set", "modes=24", "--json"])
    assert sum(json.loads(result.stdout)["shaken"]["shares"]["x"]) == pytest.approx(1)

    files = ["-o", str(tmp_path / "curve.csv"), "--report", str(tmp_path / "page.html")]
    result = runner.invoke(
        app, ["pushover", "post-earthquake", "--drift", "0.01,0.02", "--steps", "10", "--json", *files]
    )
    facts = json.loads(result.stdout)
    assert pd.read_csv(tmp_path / "curve.csv")["base_shear"].tolist() == pytest.approx(facts["curve"]["base_shear"])
    assert facts["hinges"][0]["member"] in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"drift": 2}, "drift"),
        ({"drift": 0.01, "displacement": 0.1}, "only one"),
        ({"direction": "y"}, "cannot move"),
        ({"node": "x1-f1"}, "give a displacement"),
        ({"pattern": ss.Force(floors=1, directions="z", size=1)}, "add up to nothing"),
    ],
)
def test_a_pushover_that_cannot_be_made_is_refused(options, message):
    with pytest.raises(ss.InputError, match=message):
        ss.pushover(_hinged_portal(2e5), **options)


def test_stored_forces_are_drawn(tmp_path):
    recording = {"rate": 50, "duration": 4, "store": ["base_shear", "force", "deformation"], "members": "hinges"}
    quake = {"kind": "record", "records": "synthetic-ordinary", "sa": 15}
    frame = _hinged_portal(2e5)
    ss.generate(ss.Study(structure=frame, excitation=quake, recording=recording, step=0.01), tmp_path / "data.h5")
    assert "The loops that take the most work" in ss.dataset_report(tmp_path / "data.h5").html()

    run = ss.simulate(frame, quake, recording=recording, step=0.01)
    loop, shear, forces = Figure().subplots(3)
    ss.plot_hysteresis(run, "storey-1/columns/x1-start/ry", ax=loop)
    assert np.abs(loop.lines[0].get_ydata()).max() == pytest.approx(300, rel=0.02)  # kN m: the hinge's strength
    ss.plot_base_shear(tmp_path / "data.h5", ax=shear)
    assert shear.lines[0].get_ydata() == pytest.approx(run.base_shear[0] / 1e3)
    assert len(ss.plot_member_forces(run, ax=forces).lines) == 6
    with pytest.raises(ss.InputError, match="unknown force"):
        ss.plot_hysteresis(run, "storey-1/columns/x1-start", ax=loop)
