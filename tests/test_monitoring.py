"""Classifiers under changing conditions, knowing what is unknown, and detectors of earlier formats."""

import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import Ridge

import damageml
import structsim as ss
from damageml.detectors import ridge
from damageml.detectors.alarms import alarm_level
from damageml.detectors.autoregressive import AutoregressiveChoice
from damageml.detectors.calibration import ScoreCalibration
from tests.support import FIXTURES

CHANGING = {
    "stiffness": {"uniform": [0.97, 1.03]},
    "floor_mass": {"uniform": [0.97, 1.03]},
    "load": {"uniform": [1, 3]},
}
ANY_STOREY = {"members": "*", "pick": 1, "loss": {"uniform": [0, 0.4]}}


def simulated(path, scenarios, runs, seed=0, stiffnesses=(8e6, 7e6, 6e6), **more):
    structure = {"kind": "shear", "masses": 1e3, "stiffnesses": stiffnesses, "damping": 0.02}
    settings = {"structure": structure, "vary": CHANGING, "recording": {"rate": 100, "duration": 20, "noise": 0.1}}
    return ss.generate(ss.Study(**settings | more, scenarios=scenarios, runs=runs, seed=seed), path).path


def runs_of(path):
    with ss.open_dataset(path) as data:
        return data.acceleration, data["loss"]


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("block", [4, 512])
def test_held_out_ridge_predictions_are_those_of_refitting(wide, block, monkeypatch):
    monkeypatch.setattr(ridge, "_BLOCK", block)
    rng = np.random.default_rng(0)
    X, Y, weights, groups = (
        rng.normal(size=(30, 50 if wide else 6)),
        rng.normal(size=(30, 2)),
        rng.uniform(1, 3, 30),
        np.arange(30) % 20,
    )
    monkeypatch.setattr(ridge, "_PENALTIES", np.array([0.3]))
    fit, held_out = ridge.ridge(X, Y, weights, groups, np.sum)
    scaled = (X - np.average(X, 0, weights)) * np.sqrt(weights)[:, None]
    theirs = Ridge(0.3 * (scaled**2).sum() / np.linalg.matrix_rank(scaled))
    np.testing.assert_allclose(fit(X), theirs.fit(X, Y, weights).predict(X), atol=1e-8)
    for out in (groups == group for group in (0, 15)):
        np.testing.assert_allclose(
            held_out[out], theirs.fit(X[~out], Y[~out], weights[~out]).predict(X[out]), atol=1e-8
        )


def test_ridge_on_constant_features_predicts_the_mean():
    fit, _ = ridge.ridge(np.ones((8, 3)), np.arange(8.0)[:, None], np.ones(8), np.arange(8) // 2, np.sum)
    np.testing.assert_allclose(fit(np.ones((1, 3))), 3.5)


@pytest.mark.parametrize(("count", "least"), [(1000, 0.008), (60, 0.002)])
def test_an_alarm_level_gives_its_rate_or_errs_toward_silence(count, least):
    rng = np.random.default_rng(0)
    fresh = rng.normal(size=20_000)
    assert least < np.mean([np.mean(fresh > alarm_level(rng.normal(size=count), 0.01)) for _ in range(300)]) < 0.012


def test_calibration_recovers_a_temperature_and_shared_errors():
    rng, runs = np.random.default_rng(0), np.arange(4000) // 10
    truth = runs % 2
    for shared, overlap in ((0, 0.0), (1, 1.0)):
        evidence = 2 * truth - 1 + (rng.normal(size=400)[runs] if shared else rng.normal(size=4000))
        found = ScoreCalibration.fit(8 * np.column_stack([-evidence, evidence]), truth, runs)
        assert found.temperature == pytest.approx(8, rel=0.25)
        assert found.overlap == pytest.approx(overlap, abs=0.11)


def test_the_default_takes_long_windows_only_where_they_help(asce_file, tmp_path):
    assert damageml.train(asce_file, detector=AutoregressiveChoice(), robustness=False).metrics["window"] == 128
    metrics = damageml.train(
        simulated(tmp_path / "a.h5", {"a": [], "b": {"members": "storey-2", "loss": 0.06}}, 150)
    ).metrics
    assert (metrics["method"], metrics["window"], metrics["accuracy"] > 0.95) == ("discriminant", 2000, True)


def test_validation_finds_no_difference_where_there_is_none():
    X, y = np.random.default_rng(0).normal(size=(90, 2, 600)), np.arange(90) % 3
    assert damageml.detector("discriminant").fit(X[:60], y[:60]).predict_proba(X[60:]).max(axis=1).mean() < 0.55


def test_probabilities_are_calibrated_where_the_model_is_wrong(tmp_path):
    data = simulated(tmp_path / "a.h5", {"a": [], "b": {"members": "storey-2", "loss": 0.04}}, 200)
    metrics = damageml.train(data, detector="likelihood", window=250, test=0.5).metrics
    assert (metrics["accuracy"] < 0.9, metrics["calibration_error"] < 0.05) == (True, True)


@pytest.mark.parametrize("channels", [None, "floor-1/x"])
def test_a_new_state_is_unknown_and_more_noise_is_not(asce_file, tmp_path, channels):
    detector = damageml.train(asce_file, channels=channels, window=128).detector
    states = "scenarios={dp2='dp2', new=[{members='storey-2/braces', loss=0.6}]}"
    other = ss.generate(
        ss.load_study("asce", [states, "seed=5", "runs=5", "recording.noise=0.2"]), tmp_path / "a.h5"
    ).path
    assert [verdict["prediction"] for verdict in damageml.predict(detector, other)] == ["dp2"] * 5 + ["unknown"] * 5
    assert damageml.evaluate(detector, other)["unknown"] == {"dp2": 0, "new": 1}


def test_noise_is_unknown_to_a_classifier(asce_file):
    for channels, width in ((None, 16), ("floor-1/x", 1)):
        unplugged = np.random.default_rng(0).normal(size=(80, width, 128))
        assert (
            damageml.train(asce_file, channels=channels, window=128).detector.verdict(unplugged)["prediction"]
            == "unknown"
        )


def test_scarce_data_does_not_favour_the_larger_class(tmp_path):
    short = ["recording.duration=10", "everyday=false", "recording.noise=0.05"]
    X, y, _ = damageml.windows(
        ss.generate(ss.load_study("shear", [*short, "seed=5", "runs=60"]), tmp_path / "t.h5").path
    )
    uneven = ss.load_study("shear", [*short, "runs={healthy=10, soft-1=50, soft-3=50}"])
    found = damageml.detector().fit(*damageml.windows(ss.generate(uneven, tmp_path / "a.h5").path)).predict(X)
    assert min(np.mean(found[y == name] == name) for name in set(y)) > 0.75


def test_a_classifier_can_be_aligned(tmp_path):
    states = {"healthy": [], "soft": {"members": "storey-1", "loss": 0.12}}
    detector = damageml.train(simulated(tmp_path / "a.h5", states, 60), detector="discriminant").detector
    real = {"stiffnesses": (7e6, 7e6, 6e6), "seed": 3}
    aligned = damageml.align(detector, simulated(tmp_path / "healthy.h5", {"healthy": []}, 10, **real))
    later = simulated(tmp_path / "later.h5", states, 40, **real)
    assert damageml.evaluate(detector, later)["accuracy"] < 0.6 < 0.95 < damageml.evaluate(aligned, later)["accuracy"]


def test_the_ranking_passes_over_sensors_that_feel_nothing(cli):
    faults = {"channels": ["floor-1/x", "floor-3/x"], "resolution": 0.6}
    recording = {"rate": 100, "duration": 10, "noise": 0.02, "faults": faults}
    simulated("a.h5", {"a": [], "b": {"members": "storey-2", "loss": 0.3}}, 20, recording=recording, vary=None)
    found = json.loads(cli("damageml", "sensors", "a.h5", "-k", 2, "--window", 64, "--json").out)
    assert next(iter(found["alone"])) == found["best"][0]["channels"][0] == "floor-2/x"
    assert [len(row["channels"]) for row in found["best"]] == [1, 2, 3]


@pytest.mark.parametrize("folder", sorted(FIXTURES.glob("detector-v2-*")), ids=lambda path: path.name)
def test_detector_format_version_2_loads(folder):
    verdicts = damageml.predict(folder, FIXTURES / "dataset-v1.h5")
    for verdict, (said, score) in zip(verdicts, json.loads(Path(folder, "expected.json").read_text()), strict=True):
        assert verdict["prediction"] == said
        assert verdict.get("score", verdict.get("strangeness")) == pytest.approx(score, abs=1e-3)


def test_an_alignment_that_is_refused_changes_nothing(tmp_path):
    X, loss = runs_of(simulated(tmp_path / "a.h5", {"healthy": [], "one": ANY_STOREY}, 50))
    detector = damageml.detector("discriminant").fit(X, np.where(loss.any(axis=1), "damaged", "healthy"))
    before = detector.verdict(X[:1])
    with pytest.raises(ss.InputError, match="nothing but noise"):
        detector.align(np.zeros_like(X[:10]))
    assert detector.verdict(X[:1]) == before


def test_compare_lets_each_detector_choose_its_window_as_train_does(tmp_path):
    data = simulated(tmp_path / "a.h5", {"a": [], "b": {"members": "storey-2", "loss": 0.06}}, 60)
    alone = damageml.train(data).metrics
    default, likelihood = damageml.compare(data, ["default", "likelihood"])
    assert (default["accuracy"], default["window"]) == (alone["accuracy"], alone["window"])
    assert default["window"] > likelihood["window"] == 128


def test_the_classifier_does_not_call_a_great_loss_in_every_storey_healthy(tmp_path):
    """Its training has common shifts of frequency too, but only small ones."""
    building = ss.structures.shear(masses=120e3, stiffnesses=[320e6, 300e6, 260e6], damping=0.02)
    known = {"healthy": [], "soft": {"members": "storey-1", "loss": 0.2}}
    study = ss.Study(
        structure=building, scenarios=known, runs=15, recording={"rate": 50, "duration": 90}, everyday=True
    )
    detector = damageml.train(ss.generate(study, tmp_path / "a.h5").path, robustness=False).detector
    new = (
        study.changed("scenarios", known | {"all": {"members": "*", "loss": 0.3}}).changed("runs", 4).changed("seed", 5)
    )
    verdicts = damageml.predict(detector, ss.generate(new, tmp_path / "b.h5").path)
    assert [verdict["prediction"] for verdict in verdicts] == 4 * ["healthy"] + 4 * ["soft"] + 4 * ["unknown"]
