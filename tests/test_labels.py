"""Learning any array of a dataset."""

import json
import shutil

import h5py
import numpy as np
import pytest
from typer.testing import CliRunner

import damageml
import structsim as ss
from damageml.cli import app


def _study(seed, runs):
    return ss.Study(
        seed=seed,
        runs=runs,
        structure={"kind": "shear", "storeys": 3, "masses": 1e4, "stiffnesses": 2e7},
        recording={"rate": 50, "duration": 40, "noise": 0.02},
        vary={"stiffness": {"uniform": [0.6, 1.4]}},
    )


def _generate(path, seed, runs):
    """With an array `grade` of text, which is empty near the border between its two classes."""
    ss.generate(_study(seed, runs), path, workers=1)
    with h5py.File(path, "r+") as file:
        stiffness = file["stiffness"][:]
        grades = np.select([stiffness < 0.9, stiffness > 1.1], ["soft", "stiff"], "")
        file.create_dataset("grade", data=grades.tolist(), dtype=h5py.string_dtype())
        file["wide"] = 1000.0**stiffness
    return path


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return _generate(tmp_path_factory.mktemp("labels") / "data.h5", seed=1, runs=80)


@pytest.fixture(scope="module")
def other(tmp_path_factory):
    return _generate(tmp_path_factory.mktemp("labels") / "other.h5", seed=2, runs=20)


def test_text_gives_classes_that_a_saved_detector_is_scored_on(data, other, tmp_path):
    training = damageml.train(data, tmp_path, label="grade")
    assert set(training.metrics["classes"]) == {"soft", "stiff"}
    with ss.open_dataset(data) as dataset:
        assert training.metrics["split"]["unusable"] == np.sum(dataset["grade"] == "") > 0
    scores = damageml.evaluate(tmp_path, other)
    assert scores["run_accuracy"] == 1
    assert not scores["unknown_scenarios"]


def test_numbers_give_a_regression_with_honest_intervals(data, other, tmp_path):
    result = CliRunner().invoke(app, ["train", str(data), "-o", str(tmp_path), "--label", "stiffness", "--json"])
    assert result.exit_code == 0, result.output
    assert json.loads((tmp_path / "metrics.json").read_text())["r2"] > 0.95
    scores = damageml.evaluate(tmp_path, other)
    assert scores["r2"] > 0.95
    assert scores["coverage"] >= 0.8

    detector = damageml.load(tmp_path)
    X, _, _ = damageml.windows(other, detector.inputs_.window, runs=0)
    verdict = detector.verdict(X)
    with ss.open_dataset(other) as dataset:
        assert verdict["value"] == pytest.approx(dataset["stiffness"][0], abs=0.1)
    assert verdict["prediction"].startswith("stiffness ")
    assert detector.verdict(np.random.default_rng(0).normal(size=X.shape))["prediction"] == "unknown"

    page = tmp_path / "verdict.html"
    result = CliRunner().invoke(app, ["predict", str(tmp_path), str(other), "--report", str(page)])
    assert result.exit_code == 0, result.output
    assert "stiffness" in page.read_text()


def test_a_positive_label_of_a_wide_range_is_learnt_to_a_share_of_its_size(data):
    true, predicted = np.transpose(damageml.train(data, label="wide").metrics["true_and_predicted"])
    assert np.abs(np.log(predicted / true)).max() < 0.5


def test_an_array_with_several_numbers_a_run_is_learnt_whole(data):
    training = damageml.train(data, label="frequencies")
    assert training.metrics["r2"] > 0.95
    X, _, _ = damageml.windows(data, training.detector.inputs_.window, runs=[0, 1])
    assert training.detector.predict(X).shape == (len(X), 3)


def test_a_class_of_one_run_is_left_out_and_named(data, tmp_path):
    path = shutil.copy(data, tmp_path / "lone.h5")
    with h5py.File(path, "r+") as file:
        file["grade"][0] = "odd"
    metrics = damageml.train(path, label="grade", window=1000).metrics
    assert set(metrics["classes"]) == {"soft", "stiff"}
    assert any("'odd'" in caveat for caveat in metrics["caveats"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "grad"}, "grade"),
        ({"label": "acceleration"}, "label"),
        ({"label": "stiffness", "detector": "likelihood"}, "holds numbers"),
        ({"label": "grade", "detector": "regressor"}, "holds classes"),
        ({"label": "length"}, "numbers that differ"),
    ],
)
def test_a_label_that_cannot_be_learnt_is_refused(data, options, message):
    with pytest.raises(ss.InputError, match=message):
        damageml.train(data, **options)
