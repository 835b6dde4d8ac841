"""Finding, placing and sizing damage from the modes, whatever the load and the sensors do."""

import json
import shutil

import h5py
import numpy as np
import pytest

import damageml
import structsim as ss

CHANGING = {"stiffness": {"uniform": [0.97, 1.03]}, "floor_mass": {"uniform": [0.97, 1.03]}}
ANY_STOREY = {"members": "*", "pick": 1, "loss": {"uniform": [0, 0.4]}}
HEALTHY = {"healthy": []}


def simulated(path, scenarios, runs, seed=0, stiffnesses=(8e6, 7e6, 6e6), **more):
    structure = {"kind": "shear", "masses": 1e3, "stiffnesses": stiffnesses, "damping": 0.02}
    settings = {"structure": structure, "vary": CHANGING, "recording": {"rate": 100, "duration": 20, "noise": 0.1}}
    return ss.generate(ss.Study(**settings | more, scenarios=scenarios, runs=runs, seed=seed), path).path


def everyday(path, scenarios, runs, seed, duration=20, **more):
    return simulated(path, scenarios, runs, seed, everyday=True, recording={"rate": 100, "duration": duration}, **more)


def runs_of(path):
    with ss.open_dataset(path) as data:
        return data.acceleration, data["loss"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("locator")


@pytest.fixture(scope="module")
def training(folder):
    """Under white noise, with perfect gains."""
    data = simulated(folder / "a.h5", HEALTHY | {"one": ANY_STOREY}, {"healthy": 100, "one": 300})
    return damageml.train(data, folder / "out", detector="locator", test=0.1)


@pytest.fixture(scope="module")
def locator(training):
    return training.detector


def test_it_finds_places_and_sizes_with_honest_intervals(training, folder):
    metrics = training.metrics
    assert metrics["found"]["share"] > 0.8
    assert metrics["size_error"] < 0.02
    assert metrics["coverage"] > 0.85
    assert metrics["indistinguishable"] == []
    assert "probability of detection" in (folder / "out/report.html").read_text(encoding="utf-8")


def test_everyday_loads_and_sensors_are_not_damage(locator, tmp_path):
    path = everyday(tmp_path / "a.h5", HEALTHY | {"one": ANY_STOREY | {"loss": 0.25}}, {"healthy": 40, "one": 10}, 1)
    metrics = damageml.evaluate(locator, path)
    assert metrics["false_alarms"]["share"] <= 0.05
    assert metrics["found"]["share"] >= 0.9


def test_two_damages_at_once_are_both_named(locator, tmp_path):
    both = [{"members": "storey-1", "loss": 0.2}, {"members": "storey-3", "loss": 0.15}]
    X, loss = runs_of(simulated(tmp_path / "two.h5", {"two": both}, 5, seed=2))
    assert np.abs(locator.predict(X) - loss).mean() < 0.02
    for verdict in locator.verdicts(X):
        assert set(verdict["prediction"].split(", ")) == {"storey-1", "storey-3"}


def test_places_that_look_alike_are_said_to(tmp_path):
    settings = ["runs={healthy=10, brace=60}", "recording.duration=20", "structure.mass=symmetric"]
    study = ss.load_study("asce-braces", [*settings, "scenarios.brace.0.members=storey-1/braces/[en]*"])
    locations = {name: f"storey-1/braces/{name}" for name in ("east/1", "east/2", "north", "west")}
    path = ss.generate(study.changed("locations", locations), tmp_path / "a.h5").path
    done = damageml.train(path, detector="locator", channels="floor-4/*", test=0.05, robustness=False)
    assert done.metrics["indistinguishable"] == [["east/1", "east/2"]]
    assert done.metrics["never_damaged"] == ["west"]
    X, loss = runs_of(path)
    verdict = done.detector.verdict(X[[loss[:, 0].argmax()], -4:])
    assert verdict["prediction"] == "east/1 or east/2"
    assert verdict["loss"]["west"]["interval"] == [0, 1]
    for name in ("east/1", "east/2"):
        assert verdict["loss"][name]["interval"][0] == 0
        assert verdict["loss"][name]["interval"][1] > 0.9 * loss[:, 0].max()


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (lambda X, noise: X * [[1], [-1], [1]], "floor-2/x seems to be reversed"),
        (lambda X, noise: X[:, [2, 1, 0]], "floor-1/x and floor-3/x seem to be swapped"),
        (lambda X, noise: X * [[0], [1], [1]] + 0.1 * noise, "floor-1/x does not feel the structure's motion"),
        (lambda X, noise: noise, "shows none of the structure's modes"),
    ],
)
def test_what_it_cannot_explain_is_unknown_with_the_reason(locator, folder, fault, reason):
    X = runs_of(folder / "a.h5")[0][:1]
    noise = X.std() * np.random.default_rng(0).normal(size=X.shape)
    assert locator.verdict(X)["prediction"] == "healthy"
    verdict = locator.verdict(fault(X, noise))
    assert verdict["prediction"] == "unknown"
    assert reason in verdict["reason"]
    json.dumps(verdict, allow_nan=False)


def test_alignment_removes_the_alarms_that_model_error_raises(training, folder, cli):
    real = {"stiffnesses": (6e6, 7e6, 6.5e6)}
    simulated("healthy.h5", HEALTHY, 12, seed=3, **real)
    simulated("later.h5", HEALTHY | {"one": ANY_STOREY | {"loss": 0.2}}, 15, seed=4, **real)
    assert training.detector.alarm(runs_of("healthy.h5")[0][:3]).all()
    cli("damageml", "align", folder / "out", "healthy.h5", "-o", "aligned")
    after = json.loads(cli("damageml", "evaluate", "aligned", "later.h5", "--json").out)
    assert after["false_alarms"]["share"] < 0.1
    assert after["found"]["share"] > 0.9


def test_an_alignment_that_is_refused_changes_nothing(locator, folder, tmp_path):
    X = runs_of(folder / "a.h5")[0][:10]
    before = locator.verdict(X[:1])
    with pytest.raises(ss.InputError, match="agree on no mode"):
        locator.align(np.random.default_rng(0).normal(size=X.shape))
    with pytest.raises(ss.InputError, match="at least 8 healthy windows"):
        locator.align(X[:7])
    with pytest.raises(ss.InputError, match="none of soft is known to be healthy"):
        damageml.align(locator, simulated(tmp_path / "a.h5", {"soft": ANY_STOREY}, 10))
    assert locator.verdict(X[:1]) == before


def test_a_dataset_without_true_shapes_is_learnt_from_its_signals(tmp_path):
    path = simulated(tmp_path / "new.h5", HEALTHY | {"one": ANY_STOREY}, {"healthy": 20, "one": 50})
    with h5py.File(shutil.copy(path, tmp_path / "old.h5"), "r+") as file:
        del file["mode_shapes"], file["modal_damping"]
    metrics = damageml.train(tmp_path / "old.h5", detector="locator", robustness=False).metrics
    assert metrics["false_alarms"]["share"] == 0
    assert metrics["size_error"] < 0.03


def test_a_longer_recording_shows_a_smaller_loss(locator, tmp_path):
    path = everyday(tmp_path / "a.h5", HEALTHY | {"one": {"members": "storey-2", "loss": 0.05}}, 1, 5, duration=240)
    with ss.open_dataset(path) as data:
        start = locator.verdict(data.acceleration[:1, :, :2000])
    healthy, damaged = damageml.predict(locator, path)
    assert healthy["rules_out"] < start["rules_out"] / 2
    assert damaged["prediction"] == "storey-2"


def test_with_inputs_and_half_the_floors_it_judges_earthquakes(cli):
    building = {
        "stiffnesses": (2e6, 1.8e6, 1.6e6, 1.4e6),
        "sensors": [{"ground": True, "directions": "x"}, {"floors": [2, 4]}],
    }
    ambient = {"rate": 50, "duration": 40, "noise": 0.05}
    simulated("a.h5", HEALTHY | {"one": ANY_STOREY}, {"healthy": 60, "one": 200}, recording=ambient, **building)
    shaken = {"excitation": {"kind": "hht", "pga": 0.5}, "recording": {"rate": 50, "noise": 0.01}}
    simulated("later.h5", HEALTHY | {"one": {"members": "storey-1", "loss": 0.2}}, 4, 1, **building, **shaken)
    words = "damageml", "train", "a.h5", "-o", "out", "--detector=locator", "--test=0.01"
    assert "ground/x" in cli(*words, "--inputs=grund", status=2).err
    cli(*words, "--inputs=ground")
    said = [verdict["prediction"] for verdict in damageml.predict("out", "later.h5")]
    assert said[:4] == ["healthy"] * 4
    assert all("storey-1" in places.split(" or ") for places in said[4:])


def test_sensors_are_ranked_from_the_true_shapes_at_each(tmp_path):
    scenarios = HEALTHY | {"one": ANY_STOREY | {"loss": {"uniform": [0.2, 0.4]}}}
    recording = {"rate": 64, "duration": 10, "noise": 0.05}
    path = simulated(tmp_path / "a.h5", scenarios, 18, stiffnesses=(8e6, 6e6), recording=recording, vary=None)
    found = damageml.rank_sensors(path, detector="locator", most=1)
    assert set(found["alone"]) == {"floor-1/x", "floor-2/x"}
    assert found["best"][-1]["accuracy"] > 0.8
