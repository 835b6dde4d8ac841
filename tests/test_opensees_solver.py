"""The OpenSees solver: against Newmark, against published results, and when things go wrong."""

import dataclasses
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import xarray
from scipy import integrate, signal

import structsim as ss
from structsim.model.fibres import fibres
from structsim.solvers.opensees import child, process
from structsim.solvers.simulation import Simulation
from structsim.units import G
from tests.support import BURST, STEEL, building, error, spring

MOTION = ["acceleration", "velocity", "displacement"]
BOTH = pytest.mark.parametrize("solver", ["newmark", "opensees"])


@pytest.mark.parametrize(
    "structure",
    [ss.structures.asce().damaged("dp4"), ss.structures.asce(120).damaged("dp5"), ss.structures.lab().damaged("dp5")],
    ids=["asce-12", "asce-120", "lab"],
)
def test_it_agrees_with_newmark_at_default_settings(structure, capfd):
    noise, recording = ss.WhiteNoise(stationary=False), {"duration": 0.4, "store": MOTION}
    theirs, ours = (ss.simulate(structure, noise, recording=recording, solver=s) for s in ("opensees", "newmark"))
    assert theirs.status == "ok"
    assert max(error(getattr(theirs, name), getattr(ours, name)) for name in MOTION) < 0.01
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("material", [{}, STEEL], ids=["elastic elements", "fibres"])
@pytest.mark.parametrize("rigid", [True, False])
@pytest.mark.parametrize("damping", [{}, {"damping": 0.03}], ids=["rayleigh", "modal"])
def test_a_frame_with_gravity_and_releases_agrees_while_elastic(material, rigid, damping):
    frame = building(material=material, gravity=True, rigid_floors=rigid, **damping)
    frame = frame.damaged(
        [{"members": "storey-1/beams/x1-y1_x2-y1", "release": "end"}, {"members": "storey-2", "loss": 0.3}]
    )
    options = {"excitation": ss.Recorded(records=BURST, directions=[(1, 1)]), "step": 0.005}
    options["recording"] = {"rate": 50, "store": [*MOTION, "drift"]}
    theirs, ours = ss.simulate(frame, solver="opensees", **options), ss.simulate(frame.elastic(), **options)
    assert max(error(getattr(theirs, name), getattr(ours, name)) for name in (*MOTION, "drift")) < 0.005
    np.testing.assert_allclose(theirs.results["peak_drift"], ours.results["peak_drift"], rtol=0.01)
    assert not theirs.results["yielded"].any()


def test_a_2d_frame_with_rigid_floors_agrees_while_elastic():
    frame = ss.structures.frame(
        [5], [3.5, 3], {"box": (0.25, 0.01)}, {"box": (0.3, 0.01)}, 3e4, material=STEEL, gravity=True
    )
    frame = frame.with_damping({"ratio": 0.02, "modes": (1, 2)})
    options = {"excitation": ss.Recorded(records=BURST), "recording": {"rate": 50}, "step": 0.005}
    assert (
        error(
            ss.simulate(frame, solver="opensees", **options).acceleration,
            ss.simulate(frame.elastic(), **options).acceleration,
        )
        < 0.005
    )


def with_a_far_yield_stress(name):
    """A bundled structure that OpenSees must iterate on, although it stays elastic."""
    study = ss.load_study(name)
    frame = study.healthy.frame
    members = tuple(
        m._replace(material=m.material.model_copy(update={"yield_stress": 1e12})) if m.truss else m
        for m in frame.members
    )
    return dataclasses.replace(study.healthy, frame=dataclasses.replace(frame, members=members)), study.sensors


@pytest.mark.parametrize("damping", [0.02, {"ratio": 0.02, "modes": (1, 3)}], ids=["modal", "rayleigh"])
@pytest.mark.parametrize("name", ["asce", "tables", "shear", "chevron"])
def test_other_kinds_of_structure_agree_while_elastic(name, damping):
    if name == "chevron":
        braces = {"area": 1e-3, "layout": "chevron"}
        structure, sensors = building(braces=braces, base="pinned", material=STEEL, gravity=True), None
    else:
        structure, sensors = with_a_far_yield_stress(name)
    structure = structure.with_damping(damping)
    shake = ss.Recorded(records=ss.Record(BURST.acceleration[40:80], 0.02), directions=[(1, 1, 0.5)])
    options = {"excitation": shake, "sensors": sensors, "recording": {"rate": 50}, "step": 0.005}
    theirs, ours = ss.simulate(structure, solver="opensees", **options), ss.simulate(structure.elastic(), **options)
    assert error(theirs.acceleration, ours.acceleration) < 0.005


def test_gravity_softens_a_column_by_its_weight_over_its_height():
    def column(mass):
        builder = ss.Builder(material=ss.Material(density=0), plane="xz")
        builder.support(builder.node("foot", 0, 0, 0))
        builder.mass(builder.node("head", 0, 0, 4), mass)
        builder.beam("column", "foot", "head", ss.Section(area=0.01, strong=1e-4, weak=1e-4))
        return builder.build(gravity=True)

    stiffness = 3 * 206e9 * 1e-4 / 4**3 - 1e5 * G / 4
    assert column(1e5).modes(1).frequencies[0] == pytest.approx(np.sqrt(stiffness / 1e5) / (2 * np.pi))
    with pytest.raises(ss.InputError, match="buckles under its weight"):
        column(4e5)


@pytest.mark.parametrize("damping", [0.05, {"ratio": 0.05, "frequencies": (2, 9)}], ids=["modal", "rayleigh"])
def test_free_decay_shows_the_damping_asked_for(damping):
    hit, recording = ss.Impact(at={"nodes": "mass"}, time=0), {"rate": 100, "duration": 4, "store": "displacement"}
    motion = ss.simulate(
        spring(1, (4 * np.pi) ** 2, damping), hit, recording=recording, solver="opensees"
    ).displacement[0]
    peaks = motion[signal.find_peaks(motion)[0]]
    assert np.log(peaks[1] / peaks[6]) / (10 * np.pi) == pytest.approx(0.05, rel=0.01)


@pytest.mark.parametrize(("strength", "inches"), [(1, 2.25), (0.5, 1.62), (0.25, 1.75), (0.125, 2.07)])
@BOTH
def test_chopras_elastoplastic_oscillator_under_el_centro(reference, strength, inches, solver):
    """Dynamics of Structures, section 7.4: a period of 0.5 s and 5% damping, at shares of the elastic peak force."""
    stiffness, quake = (4 * np.pi) ** 2, ss.Recorded(records=reference / "records/elcentro_chopra.csv")
    system = spring(1, stiffness, 0.05, strength * stiffness * 2.25 * 0.0254)
    run = ss.simulate(system, quake, recording={"rate": 50, "store": "displacement"}, step=0.005, solver=solver)
    assert np.abs(run.displacement).max() / 0.0254 == pytest.approx(inches, rel=0.015)
    assert run.results["ductility"][0] == pytest.approx(inches / (strength * 2.25), rel=0.015)
    assert run.results["peak_stress"][0] == pytest.approx(
        system.frame.members[0].material.yield_stress, rel=1e-4 if strength < 1 else 0.015
    )


@BOTH
def test_a_nonlinear_damper_matches_an_ode_solver(solver):
    system = spring(1000, 4e4, 0, damper={"coefficient": 300, "exponent": 0.3, "stiffness": 2e5})
    run = ss.simulate(
        system, ss.Recorded(records=BURST), recording={"rate": 50, "store": "displacement"}, solver=solver
    )

    def rates(t, state):
        u, v, force, _ = state
        ground = np.interp(t, BURST.time, BURST.acceleration)
        return v, -ground - 40 * u - force / 1000, 2e5 * (v - np.sign(force) * abs(force / 300) ** (1 / 0.3)), force * v

    u, _, force, energy = integrate.solve_ivp(
        rates, (0, 3), [0] * 4, "LSODA", run.time, rtol=1e-8, atol=1e-11, max_step=0.005
    ).y
    assert error(run.displacement[0], u) < 0.01
    found = [run.results[f"damper_{name}"][0] for name in ("force", "stroke", "energy")]
    np.testing.assert_allclose(found, [np.abs(force).max(), np.abs(u).max(), energy[-1]], rtol=0.03)


@pytest.mark.parametrize(
    ("shape", "plastic"),
    [
        ({"h": (0.5, 0.25, 0.01, 0.018)}, 0.25 * 0.018 * 0.482 + 0.01 * 0.464**2 / 4),
        ({"box": (0.6, 0.4, 0.02)}, (0.4 * 0.6**2 - 0.36 * 0.56**2) / 4),
        ({"rectangle": (0.3, 0.1)}, 0.1 * 0.3**2 / 4),
        ({"pipe": (0.3, 0.01)}, (0.3**3 - 0.28**3) / 6),
        ({"round": 0.1}, 0.1**3 / 6),
    ],
)
def test_fibres_have_the_sections_stiffness_and_nearly_its_plastic_moment(shape, plastic):
    area, y, z = fibres(ss.Section(**shape)).T
    np.testing.assert_allclose([area.sum(), area @ z**2, area @ y**2], ss.Section(**shape).properties[:3])
    assert area @ np.abs(z) == pytest.approx(plastic, rel=0.04)


@BOTH
def test_a_study_of_a_yielding_frame_with_dampers(cli, solver):
    Path("study.toml").write_text(cli("structsim", "init", "frame").out)
    settings = [
        "structure.bays={x=[5]}",
        "structure.storeys=[3.5, 3]",
        "structure.columns.box=[0.25, 0.01]",
        "structure.floor_mass=4e4",
        "structure.braces={area=3e-4}",
        "structure.dampers={coefficient=2e4, exponent=0.5, stiffness=1e7}",
        "structure.material.yield_stress=235e6",
        "structure.gravity=true",
        "structure.damping={ratio=0.02, modes=[1, 2]}",
        "sensors={floors=2}",
        "excitation={kind='record', records='synthetic-near-fault', pga=7}",
        "recording={rate=50, duration=8}",
        "scenarios={damped=[], bare=[{dampers='*', loss=1}]}",
        f"solver={solver}",
        "runs=1",
        "step=0.005",
    ]
    cli("structsim", "generate", "study.toml", "-o", "data.h5", *(f"--set={item}" for item in settings))
    with xarray.open_dataset("data.h5") as data:
        assert data.status.values.tolist() == ["ok", "ok"]
        assert ("openseespy" in data.attrs["versions"]) == (solver == "opensees")
        assert data.yielded.sel(member="storey-1/braces/1a").all()
        assert ((data.ductility > 1) == data.yielded).all()
        assert ((data.peak_stress > 235e6) == data.yielded).all()
        assert (data.residual_stress < data.peak_stress).all()
        assert (data.damper_energy[0] > 0).all()
        assert not data.damper_energy[1].any()
        assert (abs(data.residual_drift) < data.peak_drift).all()
    cli("structsim", "report", "data.h5", "-o", "report.html")
    assert "Stress and yielding" in Path("report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("code", "status"),
    [
        ("import os; print('bad vector', flush=True); os._exit(255)", "OpenSees crashed with status 255: bad vector"),
        ("import time; time.sleep(60)", "OpenSees hung: no step ended in 1 s"),
    ],
)
def test_a_crash_or_a_hang_costs_one_run(tmp_path, monkeypatch, code, status):
    once = f"import pathlib\nflag = pathlib.Path({str(tmp_path / 'flag')!r})\n"
    once += f"if not flag.exists():\n flag.touch(); {code}\n"
    monkeypatch.setattr(process, "CHILD", once + process.CHILD)
    monkeypatch.setattr(process, "PATIENCE", 1.0 if "hung" in status else 60)
    study = ss.Study(
        structure=spring(1, 100, 0.05, 1.0),
        excitation=ss.Recorded(records=BURST),
        recording={"rate": 20},
        runs=2,
        solver="opensees",
    )
    with ss.open_dataset(ss.generate(study, tmp_path / "a.h5", workers=1).path) as data:
        assert data.status[0] == status
        assert np.isnan(data.acceleration[0]).all()
        assert data.status[1] == "ok" or "hung" in status  # a busy machine may need over a second to start it


@BOTH
def test_a_collapse_is_reported(solver):
    frame = building(material=STEEL | {"hardening": 1e-3}, gravity=True, braces=None)
    run = ss.simulate(
        frame,
        ss.Recorded(records="synthetic-near-fault", pga=60),
        recording={"rate": 50, "duration": 6},
        step=0.01,
        solver=solver,
    )
    assert run.status.startswith(("it collapsed", "it did not converge at"))
    assert run.acceleration is None


@pytest.mark.parametrize(("longest", "converges"), [(0.002, True), (0, False)])
def test_a_failed_step_is_retried_smaller_and_with_other_algorithms(longest, converges):
    class Stubborn:
        time, algorithms = 0.0, ()

        def algorithm(self, name):
            self.algorithms += (name,)

        def getTime(self):
            return self.time

        def analyze(self, _, step):
            failed = step > longest and self.time > 0.004
            self.time += 0 if failed else step
            return -3 * failed

    ops = Stubborn()
    assert child._retry(ops, 0.01, 0.01, lambda: None) == converges
    assert ops.algorithms[:3] == ("KrylovNewton", "Newton", "NewtonLineSearch")
    assert ops.time == pytest.approx(0.01 if converges else 0.005)


def test_an_exported_script_stands_alone(tmp_path):
    frame = building(material=STEEL, gravity=True)
    ss.export_opensees(frame, tmp_path / "model.py")
    assert "import structsim" not in (tmp_path / "model.py").read_text()
    code = "from model import ops; print(*ops.eigen(3))"
    printed = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True)
    np.testing.assert_allclose(
        np.sqrt(np.array(printed.stdout.split(), float)) / (2 * np.pi), frame.modes(3).frequencies, rtol=1e-4
    )


@pytest.fixture(scope="module")
def tower():
    return ss.structures.tower()


def test_the_towers_layout(tower):
    assert (tower.size, len(tower.members), len(tower.frame.dampers)) == (5796, 5080, 24)
    floors = 28 * (4 * 100 + 400 - 50) + 8 * 1600  # m2
    assert tower.mass_matrix().diagonal()[tower.assembly.dofs % 6 == 0].sum() == pytest.approx(floors * 7e3 / G)
    np.testing.assert_allclose(tower.modes(3).periods, [3.52, 3.52, 2.32], atol=0.01)
    np.testing.assert_allclose(ss.structures.tower(leg_width=8).modes(3).periods, [3.87, 3.87, 2.38], atol=0.01)
    damaged = {name: dict(zip(tower.locations, tower.damaged(name).loss, strict=True)) for name in tower.patterns}
    assert [damaged[name]["layer-3/substructure"] for name in ("F1", "F2", "F3", "F4")] == pytest.approx(
        [0, 0.3, 0.5, 0]
    )
    assert damaged["F5"]["layer-1/legs"] == 0.5


def test_the_tower_without_dampers_agrees_with_newmark_for_a_few_steps():
    bare, shake = ss.structures.tower(dampers=False), ss.Recorded(records=ss.Record(np.sin(np.arange(20) / 3), 0.02))
    options = {"sensors": {"floors": [2, 9, 18]}, "recording": {"rate": 50, "duration": 0.5}, "step": 0.01}
    theirs, ours = ss.simulate(bare, shake, solver="opensees", **options), ss.simulate(bare.elastic(), shake, **options)
    assert error(theirs.acceleration, ours.acceleration) < 0.02
    assert error(ss.simulate(bare, shake, **options).acceleration, theirs.acceleration) < 0.001
    assert 0.6 < theirs.results["peak_stress"].max() / 345e6 < 0.85


def test_the_tower_study_announces_its_cost_and_runs(cli, monkeypatch):
    study = ss.load_study("tower")
    assert (list(study.states), study.step, study.recording.rate, study.recording.duration) == (
        ["F1", "F2", "F3", "F4", "F5"],
        0.01,
        50,
        40,
    )
    assert not any(d.coefficient for d in ss.load_study("tower-stress").states["without dampers"].frame.dampers)
    monkeypatch.setattr(Simulation, "seconds", lambda _: 7201.0 / 16)
    short = (
        "runs=1",
        "scenarios={F5='F5'}",
        "recording.duration=0.1",
        "excitation.records=synthetic-near-fault",
        "excitation.pga=0.2",
    )
    printed = cli("structsim", "generate", "tower", "-o", "t.h5", *(f"--set={item}" for item in short))
    assert "about 2 hours, and longer if members yield. The file will be 0.1 MB" in printed.err
    with ss.open_dataset("t.h5") as data:
        assert (data.status[0], data.channels) == ("ok", ("floor-18/x", "floor-27/x", "floor-36/x"))
        assert (data["damper_force"] > 0).sum() == 24
