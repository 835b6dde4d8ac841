"""Variation, sweeps, random damage, sensor faults, and the table of answers."""

import csv
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg
import xarray
from scipy import stats

import structsim as ss
from tests.support import BURST, STEEL, arrays, building, error

SHORT = {"rate": 100, "duration": 1}
OSCILLATOR = {"kind": "shear", "masses": 1000.0, "stiffnesses": [4e5]}


def table(tmp_path, **settings):
    with ss.open_dataset(ss.generate(ss.Study(**settings), tmp_path / "a.h5", force=True).path) as data:
        return data.table()


def test_the_designs_own_study(cli):
    Path("study.toml").write_text(
        """
        runs = 3
        structure = { kind = "frame", bays = { x = [6, 6], y = [5] }, storeys = [4, 3.5], floor_mass = 90e3, columns = { box = [0.4, 0.016] }, beams = { h = [0.5, 0.2, 0.01, 0.016] }, braces = { area = 2.5e-3, faces = ["north", "south"] } }
        excitation = { kind = "white-noise", at = "ground" }
        recording = { rate = 100, duration = 5 }
        [scenarios]
        healthy = []
        "=brace" = [{ members = "storey-1/braces", pick = 1, loss = { uniform = [0.1, 0.5] } }]
        [vary]
        temperature = { uniform = [-10, 35] }
        [sweep]
        "structure.damping" = [0.01, 0.02]
        structure.floor_mass = [80e3, 90e3]
        """  # noqa: E501
    )
    cli("structsim", "generate", "study.toml", "-o", "a.h5", "--set", "sweep.structure.damping=[0.01, 0.04]")
    cli("structsim", "table", "a.h5", "-o", "runs.csv")
    rows = list(csv.DictReader(Path("runs.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert [row["scenario"] for row in rows] == ["healthy"] * 12 + ["'=brace"] * 12
    assert [float(row["structure.damping"]) for row in rows[:12:3]] == [0.01, 0.01, 0.04, 0.04]
    assert rows[12]["damaged"].startswith("storey-1/braces/")
    with xarray.open_dataset("a.h5") as data:
        assert data.temperature.units == "degC"
        assert ((data.damage > 0).sum("member") == [0] * 12 + [1] * 12).all()
        np.testing.assert_allclose(data.loss.max("location"), data.severity)
    cli("structsim", "report", "a.h5", "-o", "a.html")
    assert "Against damping ratio" in Path("a.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("history", [True, False])
def test_each_condition_acts_as_its_closed_form_says(tmp_path, history):
    wide = {"uniform": [0.5, 1.5]}
    vary = {
        "stiffness": wide,
        "floor_mass": wide,
        "temperature": {"normal": [10, 20]},
        "structure.masses": {"choice": [500, 900]},
    }
    runs = table(tmp_path, structure=OSCILLATOR, vary=vary, recording=SHORT, history=history)
    stiffness = 4e5 * runs["stiffness"] * (1 - 3e-4 * (runs["temperature"] - 20))
    mass = runs["structure.masses"] * runs["floor_mass[1]"]
    np.testing.assert_allclose(runs["frequencies[1]"], np.sqrt(stiffness / mass) / (2 * np.pi))
    assert not runs.filter(like="loss").to_numpy().any()
    assert ("rms_acceleration[floor-1/x]" in runs) == history


def test_load_and_damping_set_the_rms_of_an_oscillator(tmp_path):
    vary = {"damping": {"uniform": [0.02, 0.1]}, "load": {"lognormal": [1, 0.5]}}
    recording = {"rate": 50, "duration": 4000, "store": []}
    runs = table(tmp_path, structure=OSCILLATOR, vary=vary, recording=recording, runs=6)
    variance = 1e-4 * runs["load"] ** 2 / (8 * runs["damping"] * 20.0**3)
    np.testing.assert_allclose(runs["rms_displacement[floor-1/x]"], np.sqrt(variance), rtol=0.05)


def test_frequencies_and_shapes_of_variants_match_a_dense_solver(tmp_path):
    frame, vary = ss.structures.asce(120), {"member_stiffness": {"normal": [1, 0.05]}}
    study = ss.Study(structure=frame, vary=vary, history=False, runs=3, scenarios={"a": [], "b": "dp2", "c": "dp5"})
    stored = arrays(ss.generate(study, tmp_path / "a.h5").path)
    assert "acceleration" not in stored
    mass, healthy = frame.mass_matrix().toarray(), frame.modes(24).shapes
    for row, name in enumerate(stored["scenario"]):
        state = study.states[name]
        stiffness = state.assembly.stiffness(state.intact * stored["member_stiffness"][row]).toarray()
        values, shapes = (x[..., ::-1][..., :12] for x in scipy.linalg.eigh(mass, stiffness))
        np.testing.assert_allclose(stored["frequencies"][row], 1 / (2 * np.pi * np.sqrt(values)), rtol=1e-7)
        np.testing.assert_allclose(
            stored["mac"][row], ((healthy.T @ mass @ shapes) ** 2 / values).max(axis=0), atol=1e-3
        )


@pytest.mark.parametrize("solver", ["newmark", "opensees"])
def test_conditions_reach_the_nonlinear_solvers(tmp_path, solver):
    def frame(modulus, mass):
        sections = {"box": (0.25, 0.01)}, {"h": (0.3, 0.15, 0.008, 0.012)}
        material = STEEL | {"modulus": modulus}
        return ss.structures.frame([5], [3.5, 3], *sections, mass, material=material, gravity=True)

    shake, options = ss.Recorded(records=BURST, pga=30), {"recording": {"rate": 50}, "step": 0.005, "solver": solver}
    vary = {"stiffness": {"choice": [0.8]}, "floor_mass": {"choice": [1.2]}}
    study = ss.Study(structure=frame(2e11, 2e4), excitation=shake, vary=vary, runs=1, **options)
    stored = arrays(ss.generate(study, tmp_path / "a.h5").path)
    assert stored["yielded"].any()
    assert error(stored["acceleration"][0], ss.simulate(frame(1.6e11, 2.4e4), shake, **options).acceleration) < 1e-3


@pytest.mark.parametrize("sampling", ["random", "latin-hypercube", "sobol"])
def test_draws_follow_their_distribution_whatever_the_label(tmp_path, sampling):
    vary = {"sampling": sampling, "temperature": {"normal": [10, 5]}, "stiffness": {"uniform": [1, 2]}}
    runs = table(tmp_path, structure=OSCILLATOR, vary=vary, history=False, runs=128, scenarios={"a": [], "b": []})
    for _, own in runs.groupby("scenario"):
        assert stats.kstest(own["temperature"], stats.norm(10, 5).cdf).pvalue > 0.01
        assert (len(set((own["stiffness"] * 128).astype(int))) == 128) == (sampling != "random")
    assert runs["stiffness"].nunique() == 256


def test_random_damage_picks_how_many_which_and_how_much(tmp_path):
    damage = {"members": "storey-2/braces", "pick": {"choice": [1, 3]}, "loss": {"uniform": [0.2, 0.4]}}
    study = ss.Study(structure={"kind": "asce"}, scenarios={"some": damage}, runs=200, history=False)
    stored = arrays(ss.generate(study, tmp_path / "a.h5").path)
    hit = stored["damage"] > 0
    assert set(hit.sum(axis=1)) == {1, 3}
    assert set(stored["member"][hit.any(axis=0)]) == set(study.healthy.groups["storey-2/braces"])
    assert stats.kstest(stored["damage"][hit], stats.uniform(0.2, 0.2).cdf).pvalue > 0.01


def test_a_draw_that_makes_a_mechanism_fails_that_run_alone(tmp_path):
    scenarios = {"a": [], "b": {"members": "*", "loss": {"choice": [0.1, 0.2, 1]}}}
    runs = table(tmp_path, structure=OSCILLATOR, scenarios=scenarios, recording=SHORT)
    assert (runs["status"].str.contains("mechanism") == (runs["severity"] == 1)).all()
    assert 0 < (runs["status"] != "ok").sum() < 20


def test_points_can_share_an_excitation_and_then_share_a_group(tmp_path):
    recording = SHORT | {"store": ["excitation", "acceleration"], "noise": 0.1}
    for shared, groups in ((True, 3), (False, 12)):
        sweep = {"same_excitation": shared, "structure.stiffnesses": [[4e5], [3e5]]}
        study = ss.Study(structure=OSCILLATOR, sweep=sweep, recording=recording, runs=3, scenarios={"a": [], "b": []})
        stored = arrays(ss.generate(study, tmp_path / f"{shared}.h5").path)
        assert len(set(stored["group"])) == len(np.unique(stored["excitation"], axis=0)) == groups
        assert len(np.unique(stored["acceleration"], axis=0)) == 12


def test_records_levels_and_dampers_can_be_swept(tmp_path):
    dampers = {"coefficient": 1e4, "stiffness": 1e7}
    structure = {"kind": "frame", "bays": [5], "storeys": [3], "columns": {"box": (0.2, 0.01)}, "floor_mass": 2e4}
    structure |= {"beams": {"box": (0.2, 0.01)}, "dampers": dampers}
    sweep = {
        "structure.dampers.coefficient": [1e4, 1e5],
        "excitation.records": ["synthetic-ordinary", "synthetic-near-fault"],
        "excitation.pga": [1, 2],
    }
    options = {"excitation": {"kind": "record"}, "recording": {"rate": 50, "store": []}, "step": 0.01}
    runs = table(tmp_path, structure=structure, sweep=sweep, runs=1, **options)
    assert (runs["parent"] == runs["excitation.records"]).all()
    assert (runs["group"].nunique(), runs["length"].nunique()) == (2, 2)
    np.testing.assert_allclose(runs["pga"], runs["excitation.pga"])
    drift = runs["peak_drift[max]"].to_numpy().reshape(2, 2, 2)
    assert (drift[1] < drift[0]).all()
    np.testing.assert_allclose(drift[..., 1], 2 * drift[..., 0], rtol=1e-3)  # the dampers are linear


def grown(*more):
    settings = ["runs=4", "recording.duration=1", "structure.dofs=12", "vary.sampling=sobol"]
    return ss.load_study("asce-field", [*settings, "sweep.temperature=[0, 30]", *more])


def test_more_runs_values_and_scenarios_recompute_nothing(tmp_path):
    path, larger = (
        tmp_path / "a.h5",
        grown("runs=5", "sweep.temperature=[0, 10.0, 30.0]", "scenarios.more={members='braces', pick=1, loss=0.5}"),
    )
    before = ss.generate(grown(), path).computed
    assert ss.generate(larger, path).computed == 8 * 3 * 5 - before
    np.testing.assert_equal(arrays(path), arrays(ss.generate(larger, tmp_path / "b.h5").path))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("runs=5", "Latin hypercube, which cannot grow"),
        ("vary.load.uniform=[1, 2]", "vary.load.uniform differs"),
        ("sweep.temperature=[0]", "28 runs that this study does not have"),
        ("sweep.same_excitation=true", "same_excitation differs"),
        ("sweep.step=[0.001]", "sweep.step differs"),
        ("history=false", "history differs"),
    ],
)
def test_a_changed_design_is_never_mixed_in(tmp_path, change, message):
    path = ss.generate(grown("vary.sampling=latin-hypercube"), tmp_path / "a.h5").path
    with pytest.raises(ss.InputError, match=message):
        ss.generate(grown("vary.sampling=latin-hypercube", change), path)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("vary.stifness={uniform=[1, 2]}", "unknown key 'stifness'"),
        ("vary.stiffness=1.1", "should be a distribution"),
        ("vary.stiffness={normal=[1, 0.5]}", "greater than 0"),
        ("vary.floor_mass={uniform=[8e4, 9e4]}", "factor on a floor's masses"),
        ("vary.excitation.psd={normal=[1, 1]}", "excitation.psd could be drawn as -3.7"),
        ("vary.structure.nothing={uniform=[1, 2]}", "unknown key 'nothing'"),
        ("sweep.recording.rate=[100, 200]", "same scenarios, signals and rate"),
        ("sweep.structure.dofs=[12, 13]", "sweep: structure.dofs = 13"),
        ("sweep.load=[1, 1.0]", "listed twice"),
        ("sweep={damping=[0.1], structure.damping=[0.2]}", "set the same thing"),
        ("sweep.load=2", "should be a list"),
        ("sweep.scenarios.none.0.loss=[0.1]", "no scenario 'none'"),
        (f"sweep={{load={list(range(1, 200))}, temperature={list(range(200))}}}", "past the limit"),
        ("scenarios.a={members='storey-1/braces', pick=9, loss=0.1}", "9 of only 8"),
        ("scenarios.a={members='braces', loss={uniform=[10, 50]}}", "between 0 and 1"),
        ("recording.faults={channels='roof', dead=true}", "unknown channel"),
        ("recording.duration=5e4", "would take"),
    ],
)
def test_a_bad_study_is_refused_with_its_cause(cli, setting, message):
    words = "generate", "asce", "-o", "a.h5", "--set=runs=2000", f"--set={setting}"
    assert message in cli("structsim", *words, status=2).err
    assert not list(Path().iterdir())


def test_a_sweep_that_changes_the_channels_is_refused(tmp_path):
    with pytest.raises(ss.InputError, match="changes the channels"):
        table(tmp_path, structure=OSCILLATOR, sweep={"structure.stiffnesses": [[4e5], [4e5, 4e5]]})


def test_each_sensor_fault_does_what_it_says():
    kinds = [
        {"gain": 0.1},
        {"bias": 0.5},
        {"drift": 0.2},
        {"clip": 0.3},
        {"resolution": 0.25},
        {"dropout": 0.3},
        {"dead": True},
    ]
    frame = ss.structures.asce()
    clean = ss.simulate(frame, recording={"duration": 20})
    faults = [kind | {"channels": name} for kind, name in zip(kinds, clean.channels, strict=False)]
    run = ss.simulate(frame, recording={"duration": 20, "faults": faults})
    x, read = clean.acceleration, run.acceleration
    expected = [1.1 * x[0], x[1] + 0.5, x[2] + 0.2 * run.time, x[3].clip(-0.3, 0.3), np.round(4 * x[4]) / 4]
    np.testing.assert_allclose(read[:5], expected, atol=1e-5)
    assert (read[5] == 0).mean() == pytest.approx(0.3, abs=0.03)
    assert ((read[5] == 0) | (read[5] == x[5])).all()
    assert not read[6].any()
    np.testing.assert_equal(read[7:], x[7:])
    np.testing.assert_equal(run.results["rms_acceleration"], clean.results["rms_acceleration"])


def test_random_faults_are_stored_with_their_runs(tmp_path):
    faults = {"probability": 0.5, "bias": {"uniform": [100, 200]}}
    study = ss.Study(structure=building(), recording=SHORT | {"faults": faults}, runs=30)
    stored = arrays(ss.generate(study, tmp_path / "a.h5").path)
    np.testing.assert_allclose(stored["acceleration"].mean(axis=2), stored["sensor_bias"], atol=1)
    assert 0.3 < (stored["sensor_bias"] > 0).mean() < 0.7


def test_a_study_of_modes_alone_gives_each_variant_its_own_rayleigh_damping(tmp_path):
    frame = ss.structures.asce(120).with_damping({"ratio": 0.02, "modes": (1, 4)})
    study = ss.Study(structure=frame, vary={"member_stiffness": {"uniform": [0.8, 1.2]}}, history=False, runs=3)
    with ss.open_dataset(ss.generate(study, tmp_path / "modes.h5").path) as data:
        frequencies = data["frequencies"]
        first, fourth = frequencies[:, [0]], frequencies[:, [3]]
        expected = 0.02 * (first * fourth / frequencies + frequencies) / (first + fourth)
        assert data["modal_damping"] == pytest.approx(expected, rel=1e-5)
