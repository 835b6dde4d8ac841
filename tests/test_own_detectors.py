"""A detector from outside the package is one class and one registration, whatever its task."""

import json
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import mean_absolute_error, r2_score

import damageml
import structsim as ss
from damageml.data.windows import Windows
from damageml.detectors import registry
from damageml.detectors.alarms import AlarmDetector, alarm_evidence, alarm_level
from damageml.tasks.novelty import NoveltyDetection
from damageml.tasks.regression import Regression


def pitch(windows):
    """The mean frequency of each window, which falls with the stiffness."""
    return np.diff(windows[:, 0]).std(axis=1) / windows[:, 0].std(axis=1)


class NearestPitch(damageml.Detector):
    def _learn(self, windows):
        self.classes_ = np.unique(windows.y)
        self.means_ = np.array([pitch(windows.read())[windows.y == label].mean() for label in self.classes_])

    def _evidence(self, windows):
        return {"pitch": pitch(windows).sum()}

    def conclude(self, evidence):
        return {"prediction": self.classes_[np.abs(evidence["pitch"] / evidence["windows"] - self.means_).argmin()]}

    def arrays(self):
        return {"means": self.means_}

    def restore(self, arrays):
        self.means_ = arrays["means"]


class StiffnessGauge(NearestPitch):
    task = Regression("stiffness")

    def choose_window(self, cut, longest):
        return longest

    def _learn(self, windows):
        self.means_ = np.polyfit(pitch(windows.read()), windows.y, 1)

    def conclude(self, evidence):
        return {"prediction": np.polyval(self.means_, evidence["pitch"] / evidence["windows"])}


class PitchAlarm(AlarmDetector):
    task = NoveltyDetection()

    def _learn(self, windows):
        self.level_ = np.array(alarm_level(1 / pitch(windows.read()), self.false_alarms))

    def alarm(self, X):
        return 1 / pitch(X) > self.level_

    def _evidence(self, windows):
        return alarm_evidence(1 / pitch(windows) / self.level_)

    def arrays(self):
        return {"level": self.level_}

    def restore(self, arrays):
        self.level_ = arrays["level"]


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})
    for kind in (NearestPitch, StiffnessGauge, PitchAlarm):
        damageml.register(kind)


def simulated(path, scenarios, spread):
    study = ss.Study(
        structure={"kind": "shear", "masses": 1e3, "stiffnesses": [4e6], "damping": 0.02},
        recording={"rate": 100, "duration": 6},
        vary={"stiffness": {"uniform": [1 - spread, 1 + spread]}},
        scenarios=scenarios,
        runs=20,
    )
    return ss.generate(study, path).path


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    scenarios = {"healthy": [], "soft": {"members": "storey-1", "loss": 0.7}}
    return simulated(tmp_path_factory.mktemp("own") / "a.h5", scenarios, 0.01)


def test_a_subclass_of_detector_serves_every_command(cli, data):
    assert "Accuracy on 8 runs: 100.0%" in cli("damageml", "train", data, "-o", "out", "--detector=nearestpitch").out
    loaded = damageml.load("out")
    assert (type(loaded), loaded.inputs_.rate) == (NearestPitch, 100)
    verdicts = json.loads(cli("damageml", "predict", "out", data, "--json", "--report", "why.html").out)
    assert [verdict["prediction"] for verdict in verdicts] == ["healthy"] * 20 + ["soft"] * 20
    assert "rests on 4 windows" in Path("why.html").read_text(encoding="utf-8")
    assert "soft" in cli("damageml", "predict", "out", data).out
    assert damageml.evaluate("out", data)["left_out"]["seen_in_training"] == 32
    assert "nearestpitch" in cli("damageml", "compare", data, "--detectors=default,nearestpitch").out
    assert damageml.rank_sensors(data, detector=NearestPitch())["best"][0]["accuracy"] > 0.9
    with pytest.raises(ss.InputError, match="cannot be aligned"):
        damageml.align("out", data)


def test_an_answer_that_is_no_scenario_counts_as_wrong(data):
    class Undecided(NearestPitch):
        def conclude(self, evidence):
            return {"prediction": "unknown"}

    metrics = damageml.train(data, detector=Undecided()).metrics
    assert (metrics["detector"], metrics["accuracy"]) == ("undecided", 0)
    assert metrics["unknown"] == {"healthy": 1, "soft": 1}


def test_a_regression_is_scored_as_scikit_learn_scores_it(tmp_path):
    data = simulated(tmp_path / "a.h5", {"healthy": []}, 0.6)
    done = damageml.train(data, tmp_path / "out", detector="stiffnessgauge", test=0.4)
    with ss.open_dataset(data) as dataset:
        truth = dataset["stiffness"][done.split.test]
        found = damageml.load(tmp_path / "out").predict(dataset.acceleration[done.split.test])
    assert done.metrics["mean_error"] == pytest.approx(mean_absolute_error(truth, found))
    assert done.metrics["r2"] == pytest.approx(r2_score(truth, found))
    assert done.metrics["r2"] > 0.8
    assert "Mean error in stiffness" in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_only_detectors_of_one_task_are_compared(cli, data):
    own, bundled = damageml.compare(data, ["pitchalarm", "novelty"])
    assert own["found"]["share"] == bundled["found"]["share"] == 1
    assert "false alarms" in cli("damageml", "compare", data, "--detectors=pitchalarm,novelty").out
    assert "tasks differ" in cli("damageml", "compare", data, "--detectors=pitchalarm,default", status=2).err


def test_train_leaves_a_detector_as_its_fit_left_it(data, tmp_path):
    after_fit = {}

    @damageml.register
    class Watched(NearestPitch):
        def fit_windows(self, *arguments):
            after_fit.update(vars(super().fit_windows(*arguments)))
            return self

    final = vars(damageml.train(data, tmp_path, detector=Watched()).detector)
    assert final.keys() == after_fit.keys()
    assert all(final[name] is after_fit[name] for name in final)


def test_choosing_a_window_changes_no_fit(data):
    X, y, groups = damageml.windows(data)
    other_labels = np.where(y == "soft", "a", "b")
    detector = damageml.detector().fit(X, y, groups)
    expected = detector.predict(X)
    detector.choose_window(lambda _: Windows.of_array(X, other_labels, groups), 128)
    np.testing.assert_array_equal(detector.predict(X), expected)
    np.testing.assert_array_equal(detector.fit(X, y, groups).predict(X), expected)
