"""Runs of several stages, on a structure that keeps its state."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_ivp

import structsim as ss
from structsim.excitation.stages import Stages
from structsim.solvers.simulation import Draw
from structsim.solvers.staged import StagedSimulation, run_staged

RATE = 20
MOTIONS = ("acceleration", "displacement")
AMBIENT = {"kind": "white-noise", "at": "ground", "psd": 1e-8, "low_pass": 5}


def _quake(sa, **keys):
    excitation = {"kind": "record", "records": "synthetic-ordinary", "sa": sa}
    return {"excitation": excitation, "duration": 8, "record": False, **keys}


def _portal(**keys):
    section = {"rectangle": [0.4, 0.4], "concrete": 30e6, "steel": 450e6, "bars": [8, 0.02]}
    keys = {"columns": section, "beams": section, "gravity": True, **keys}
    damping = ss.Rayleigh(ratio=0.08, frequencies=(1, 6))
    return ss.structures.frame(bays=[5], storeys=[3.5], floor_mass=6e4, damping=damping, **keys)


def _steel_portal():
    section = {"h": [0.3, 0.3, 0.01, 0.015]}
    return _portal(columns=section, beams=section, material={"yield_stress": 250e6})


def _run(structure, stages, *, step_all=False, step=None, **recording):
    stages = Stages(stages=stages)
    recording = ss.Recording(**{"rate": RATE, "store": MOTIONS, **recording})
    simulation = StagedSimulation(structure, stages, None, recording, step, step_all=step_all)
    return run_staged([(simulation, Draw(3, stage=stages.recorded[-1]))])[0]


def _error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def test_motion_carries_on_from_stage_to_stage_as_the_equation_of_motion_says():
    mass, stiffness, ratio = 1e4, 4e5, 0.03
    building = ss.structures.shear(storeys=1, masses=mass, stiffnesses=stiffness, damping=ratio)
    knock = ss.Impact(at=ss.Places(floors=1), peak=1e4, time=0.5, contact=0.4)
    stages = [ss.Stage(excitation=knock, duration=2), ss.Stage(duration=1.5), ss.Stage(excitation=knock, duration=3)]
    run = ss.simulate(building, stages=stages, recording={"rate": 50, "store": "displacement"})

    def rates(time, state):
        force = sum(1e4 * np.sin(np.pi * (time - start) / 0.4) for start in (0.5, 4) if 0 < time - start < 0.4)
        return state[1], (force - 2 * ratio * np.sqrt(mass * stiffness) * state[1] - stiffness * state[0]) / mass

    exact = solve_ivp(rates, (0, 6.5), (0, 0), t_eval=np.arange(325) / 50, max_step=0.01, rtol=1e-9).y[0]
    assert [part.stage for part in (*run.earlier, run)] == [0, 1, 2]
    joined = np.concatenate([part.displacement[0] for part in (*run.earlier, run)])
    assert _error(joined, exact) < 2e-3
    assert run.results["peak_displacement"][0] == pytest.approx(np.abs(exact).max(), rel=2e-3)
    assert run.results["rms_displacement"][0] == pytest.approx(np.sqrt(np.mean(exact[175:] ** 2)), rel=2e-3)


def test_sa_is_the_peak_response_of_an_oscillator_of_the_first_period():
    building = ss.structures.shear(storeys=1, masses=1e4, stiffnesses=6e5, damping=0.05)
    run = ss.simulate(building, ss.Artificial(sa=3.0), recording={"rate": 100, "duration": 15, "store": "displacement"})
    assert run.results["peak_displacement"][0] * 6e5 / 1e4 == pytest.approx(3.0, rel=2e-3)
    assert run.results["sa"] == pytest.approx(3.0)


@pytest.mark.parametrize("build", [_portal, _steel_portal])
def test_a_faint_stage_solved_linearly_agrees_with_taking_every_step(build):
    stages = [_quake(12), {"excitation": {"kind": "ambient", "at": "ground"}, "duration": 15}]
    quick, stepped = (_run(build(), stages, step_all=step_all) for step_all in (False, True))
    assert quick.results["yielded"].any()
    assert not np.array_equal(quick.acceleration, stepped.acceleration)
    assert _error(quick.acceleration, stepped.acceleration) < 0.03
    for name in ("peak_drift", "frequencies", "loss"):
        assert quick.results[name] == pytest.approx(stepped.results[name], rel=5e-3)
    left = stepped.results["residual_drift"]
    assert quick.results["residual_drift"] == pytest.approx(left, abs=1e-4)
    assert quick.displacement.mean() == pytest.approx(3.5 * left[0], abs=4e-4)


def test_forces_in_a_faint_stage_swing_about_what_the_earthquake_left():
    stages = [_quake(12), {"excitation": {"kind": "ambient", "at": "ground"}, "duration": 10}]
    keys = {"store": ["force", "base_shear"], "members": "storey-1/beams", "step": 0.0025}
    quick, stepped = (_run(_portal(), stages, step_all=step_all, **keys) for step_all in (False, True))
    assert _error(quick.base_shear, stepped.base_shear) < 0.05
    assert _error(quick.force.mean(axis=1), stepped.force.mean(axis=1)) < 0.05
    assert _error(quick.force.std(axis=1, dtype=float), stepped.force.std(axis=1, dtype=float)) < 0.05


@pytest.mark.parametrize("build", [_portal, _steel_portal])
def test_a_stationary_stage_that_is_not_faint_is_stepped(build):
    stages = [{"excitation": AMBIENT | {"psd": 1.0}, "duration": 5}]
    quick, stepped = (_run(build(), stages, step_all=step_all, step=0.0125) for step_all in (False, True))
    assert quick.results["yielded"].any()
    assert np.array_equal(quick.acceleration, stepped.acceleration)


def test_frequencies_and_losses_are_those_at_the_start_of_each_recorded_stage():
    frame = _portal()
    ambient = {"excitation": AMBIENT, "duration": 200}
    stages = [ambient, _quake(6), {"duration": 600, "record": False}, _quake(12), ambient]
    after = ss.simulate(frame, stages=stages, recording={"rate": RATE}, step=0.0125)
    (before,) = after.earlier
    assert not before.results["loss"].any()
    assert before.results["peak_drift"].max() < 1e-5 < 0.005 < after.results["peak_drift"].max()
    assert after.results["loss"].min() > 0.3
    assert after.results["sa"] == pytest.approx(12)
    for run in (before, after):
        heard = ss.identify(run.acceleration, RATE).frequencies[0]
        assert heard == pytest.approx(run.results["frequencies"][0], rel=0.04)
    assert after.results["frequencies"][0] < 0.75 * before.results["frequencies"][0]


def test_a_storey_loses_the_stiffness_that_its_law_unloads_with():
    """The hysteretic law unloads with its first stiffness times the ductility to a power. A load keeps it off zero."""
    builder = ss.Builder(plane="xz")
    builder.node("mass", 0, 0, 0)
    builder.support("mass", ["z", "ry"])
    builder.mass("mass", 1e4)
    law = {"kind": "hysteretic", "backbone": [[0.01, 2e4], [0.5, 4e4]], "unloading_decay": 0.4}
    builder.link("spring", "mass", x=law)
    builder.load("mass", force=(3e3, 0, 0))
    structure = (
        builder.build(0.05, gravity="loads").damaged(members="spring", loss=0.2).with_locations({"spring": "spring"})
    )
    run = ss.simulate(structure, stages=[_quake(10), {"excitation": AMBIENT}], recording={"rate": RATE}, step=0.0125)
    left = 1 - run.results["loss"][0]
    assert 0.8 * run.results["ductility"][0] ** -0.4 <= left * 1.001 < 0.7
    assert run.results["frequencies"][0] == pytest.approx(np.sqrt(left * 2e6 / 1e4) / (2 * np.pi))


def _study(**keys):
    quake = {"excitation": {"kind": "hht", "sa": {"uniform": [1, 12]}}, "duration": 5, "record": False}
    ambient = {"excitation": [{"kind": "wind", "speed": 5}, AMBIENT], "duration": 6}
    structure = {"kind": "shear", "storeys": 2, "masses": 1e4, "stiffnesses": 1e6}
    recording = {"rate": RATE, "noise": 0.01, "store": ["acceleration", "excitation"]}
    return ss.Study(**{"structure": structure, "stages": [ambient, quake, ambient], "recording": recording, **keys})


def test_a_dataset_has_a_row_for_each_recorded_stage_and_can_grow(tmp_path):
    ss.generate(_study(runs=2), tmp_path / "grown.h5")
    assert ss.generate(_study(runs=3), tmp_path / "grown.h5").computed == 2
    ss.generate(_study(runs=3), tmp_path / "fresh.h5", workers=1)
    with ss.open_dataset(tmp_path / "grown.h5") as grown, ss.open_dataset(tmp_path / "fresh.h5") as fresh:
        assert len(grown.ok) == 6
        assert grown["stage"].tolist() == [0, 2] * 3
        assert np.array_equal(grown["acceleration"], fresh["acceleration"])
        assert np.array_equal(grown.group[::2], grown.group[1::2])
        assert len(set(grown.group)) == len(set(grown["parent"])) == 3
        assert set(grown["damage_state"][::2]) == {"none"} != set(grown["damage_state"][1::2])
        assert grown["damage_index"] == pytest.approx(grown["peak_drift"].max(axis=1))
    longer = _study(runs=3).stages.stages[0].changed("duration", 7)
    with pytest.raises(ss.InputError, match="another study"):
        ss.generate(_study(runs=3, stages=[longer]), tmp_path / "grown.h5")


def test_a_stages_keys_can_be_swept_and_varied_and_every_scenario_gets_the_same_motion(tmp_path):
    study = _study(
        runs=1,
        stages=[_quake(1, record=True), {"excitation": AMBIENT, "record": False}],
        scenarios={"healthy": [], "soft": {"members": "storey-1", "loss": 0.5}},
        sweep={"stages.0.excitation.sa": [2, 4]},
        vary={"stages.1.excitation.psd": {"uniform": [1e-9, 1e-8]}},
    )
    ss.generate(study, tmp_path / "data.h5")
    with ss.open_dataset(tmp_path / "data.h5") as data:
        assert data["sa"] == pytest.approx([2, 4, 2, 4])
        assert data["pga"][:2] == pytest.approx(data["pga"][2:])
        assert data["peak_drift"][1] == pytest.approx(2 * data["peak_drift"][0], rel=1e-4)
        assert data["loss"].max(axis=1) == pytest.approx([0, 0, 0.5, 0.5])
    ss.dataset_report(tmp_path / "data.h5").html()


def test_runs_that_share_an_earthquake_in_any_stage_have_one_parent_and_group():
    rng = np.random.default_rng(0)
    records = {name: ss.Record(rng.normal(size=50), 0.02, name=name) for name in "abcdef"}

    def families(*lists):
        stages = Stages(stages=[{"excitation": ss.Recorded(records=[records[k] for k in names])} for names in lists])
        sources = [stages.source(number) for number in range(4)]
        assert len({source.shared for source in sources}) == len({source.parent for source in sources})
        return "".join(source.parent for source in sources)

    assert families("abcd", "abcd") == "abcd"
    assert families("abcd", "ef") == "abab"
    assert families("abcd", "bacd") == "aacd"
    assert families("ab", "cde") == "aaaa"


@given(st.lists(st.lists(st.integers(0, 11), min_size=1, max_size=6), min_size=2, max_size=3))
def test_no_record_is_met_by_two_parents(lists):
    noises = np.random.default_rng(0).normal(size=(12, 50))
    motions = [ss.Recorded(records=[ss.Record(noises[k], 0.02, name=str(k)) for k in own]) for own in lists]
    stages = Stages(stages=[{"excitation": motion} for motion in motions])
    parent_of = {}
    for number in range(60):  # every cycle of up to six records is whole by then
        parent = stages.source(number).parent
        assert all(parent_of.setdefault(own[number % len(own)], parent) == parent for own in lists)


def test_the_bundled_study_labels_a_collapse_and_agrees_with_opensees(tmp_path):
    pytest.importorskip("openseespy")
    small = ["structure.bays=[6]", "structure.storeys=[3.6]", "structure.damping={ratio=0.2, frequencies=[2, 8]}"]
    short = ["runs=1", "stages.0.duration=4", "stages.1.duration=2", 'sweep."stages.0.excitation.sa"=[15, 300]']
    done = ss.generate(ss.load_study("post-earthquake", small + short), tmp_path / "data.h5", verify=1)
    with ss.open_dataset(tmp_path / "data.h5") as data:
        assert data.status_kind.tolist() == ["ok", "collapsed"]
        assert data["damage_state"][1] == "complete" != data["damage_state"][0]
        assert np.isnan(data["frequencies"][1]).all()
        assert data["mac"][0, 0] > 0.9
    (check,) = done.verification
    assert check["stage"] == 1
    assert check["peak_drift"] < 0.01
    assert "Damage states" in ss.dataset_report(tmp_path / "data.h5").html()


def test_the_park_ang_index_of_a_spring_follows_from_its_one_excursion():
    strength, stiffness, ultimate = 2e4, 2e6, 0.2
    builder = ss.Builder(plane="xz")
    builder.node("mass", 0, 0, 0)
    builder.support("mass", ["z", "ry"])
    builder.mass("mass", 1e4)
    law = {"kind": "imk-bilinear", "stiffness": stiffness, "strength": strength, "peak": 1.0001}
    law |= {"plastic_deformation": 0.15, "falling_deformation": 0.3, "ultimate_deformation": ultimate}
    builder.link("spring", "mass", x=law)
    structure = builder.build(0.05)
    blow = ss.Impact(at=ss.Places(nodes="mass"), peak=9e4, contact=0.1)
    run = ss.simulate(structure, blow, recording={"rate": 50, "duration": 2, "store": "displacement"})
    plastic = run.results["peak_displacement"][0] - strength / stiffness
    expected = plastic / (ultimate - strength / stiffness) + 0.1 * plastic / ultimate
    labels = ss.DamageStates(measure="park-ang", beta=0.1).labels(run, structure)
    assert 0.25 < expected < 0.4
    assert labels == {"damage_state": "moderate", "damage_index": pytest.approx(expected, rel=0.01)}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"excitation": AMBIENT}, "each has its own excitation"),
        ({"stages": [{"duration": 5}]}, "no stage has an excitation"),
        ({"stages": [_quake(1)]}, "no stage is recorded"),
        ({"stages": [_quake(1), {}]}, r"stages\.1: a stage needs"),
        ({"stages": [{"excitation": {"kind": "hht", "sa": 1, "pga": 1}}]}, "only one of pga and sa"),
        ({"history": False}, "time histories"),
        ({"sweep": {"stages.0.record": [True, False]}}, "records the same stages"),
        ({"vary": {"stages.0.duration": {"uniform": [1, 2]}}}, "sweep it instead"),
        ({"damage_state": {"limits": {"bad": 0.02, "worse": 0.01}}}, "should rise"),
        ({"damage_state": {"limits": {"bad": 2}}}, "1% is 0.01"),
        ({"damage_state": "park-ang"}, "park-ang needs"),
    ],
)
def test_bad_stages_and_labels_are_refused(keys, message, tmp_path):
    with pytest.raises(ss.InputError, match=message):
        ss.generate(_study(**keys), tmp_path / "data.h5")
