"""The user's own scikit-learn estimators and torch modules, against the same model fitted by hand."""

import json
import os
import threading

import h5py
import numpy as np
import pytest
import safetensors.numpy
import skops.io
import torch
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.cluster import KMeans
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingRegressor, RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, GroupKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC
from torch import nn

import damageml
import structsim as ss
from damageml.detectors.own import saving

QUICK = {"robustness": False, "window": 128}


def log_spectra(X):
    return np.log(np.abs(np.fft.rfft(X)) + 1e-12).reshape(len(X), -1)


def spectral(*steps):
    return make_pipeline(FunctionTransformer(log_spectra), StandardScaler(), *steps)


class LogSpectra(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return log_spectra(X)


class Spectrum(nn.Module):
    def forward(self, x):
        return (torch.fft.rfft(x).abs() + 1e-3).log().flatten(1)


def network(outputs):
    return nn.Sequential(Spectrum(), nn.BatchNorm1d(2 * 65), nn.Linear(2 * 65, outputs))


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    study = ss.Study(
        structure=ss.structures.shear(masses=100e3, stiffnesses=[300e6, 250e6], damping=0.03),
        recording={"rate": 50, "duration": 21, "noise": 0.05, "store": ["acceleration", "displacement"]},
        scenarios={"healthy": [], "soft": {"members": "storey-1", "loss": {"uniform": [0.3, 0.6]}}},
        runs=20,
    )
    path = ss.generate(study, tmp_path_factory.mktemp("own") / "data.h5").path
    with h5py.File(path, "a") as file:
        file["grade"] = np.repeat([7, 3], 20)
    return path


def by_hand(data, estimator, sides, label="scenario", flat=False):
    (X, y, _), (test_X, test_y, _) = (damageml.windows(data, runs=rows, label=label) for rows in sides)
    if flat:
        X, test_X = (windows.reshape(len(windows), -1) for windows in (X, test_X))
    return clone(estimator).fit(X, y).predict(test_X), test_y


CLASSIFIERS = {
    "probabilities": (spectral(LogisticRegression()), False),
    "margins": (spectral(SVC()), False),
    "its own threshold": (FixedThresholdClassifier(spectral(LogisticRegression(C=1e-3)), threshold=0.7), False),
    "own class": (make_pipeline(LogSpectra(), LinearDiscriminantAnalysis()), False),
    "a table alone": (RandomForestClassifier(5, random_state=1), True),
    "a pipeline for tables": (make_pipeline(StandardScaler(), SelectKBest(), KNeighborsClassifier()), True),
}


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_classifier_scores_as_it_does_by_hand_and_loads_again(data, tmp_path, name):
    estimator, flat = CLASSIFIERS[name]
    training = damageml.train(data, detector=estimator, **QUICK)
    predicted, truth = by_hand(data, estimator, training.split, flat=flat)
    assert training.metrics["accuracy"] == pytest.approx(np.mean(predicted == truth))
    assert training.split.test.tolist() == damageml.split(data).test.tolist()
    assert not hasattr(estimator, "classes_")
    damageml.save(training.detector, tmp_path)
    again = damageml.load(tmp_path, estimator=None if flat else estimator)
    X = damageml.windows(data, runs=training.split.test)[0]
    assert again.predict(X).tolist() == predicted.tolist()
    assert np.array_equal(again.predict_proba(X), training.detector.predict_proba(X))
    assert damageml.evaluate(again, data)["accuracy"] == training.metrics["accuracy"]


@pytest.mark.parametrize(
    ("regressor", "label"), [(Ridge(), "loss"), (HistGradientBoostingRegressor(max_iter=9), "severity")]
)
def test_a_regressor_scores_as_it_does_by_hand(data, tmp_path, regressor, label):
    training = damageml.train(data, tmp_path, detector=spectral(regressor), label=label, **QUICK)
    predicted, truth = by_hand(data, spectral(regressor), training.split, label)
    metrics = training.metrics
    assert metrics["mean_error"] == pytest.approx(np.abs(predicted - truth).mean(), rel=1e-3)
    assert metrics["interval"][0] < metrics["mean_error"] < metrics["interval"][1]
    assert metrics["coverage"] > 0.8
    verdict = damageml.predict(damageml.load(tmp_path, estimator=spectral(regressor)), data)[-1]
    assert np.max(verdict["value"]) > 0.2


def test_a_step_that_keeps_the_channels_is_not_given_rows_instead(data):
    keeps_three_axes = FunctionTransformer(lambda X: np.abs(np.fft.rfft(X)))
    with pytest.raises(ValueError, match="dim 3"):
        damageml.train(data, detector=make_pipeline(keeps_three_axes, RidgeClassifier()), **QUICK)


def test_a_search_gets_the_groups_and_its_lambda_stays_out_of_the_file(data, tmp_path):
    def search(power):
        steps = make_pipeline(FunctionTransformer(lambda X: power * log_spectra(X)), RidgeClassifier())
        return GridSearchCV(steps, {"ridgeclassifier__alpha": [1, 9]}, cv=GroupKFold(2), scoring="f1_macro")

    training = damageml.train(data, tmp_path, detector=search(1), **QUICK)
    assert training.metrics["accuracy"] > 0.9
    assert damageml.evaluate(damageml.load(tmp_path, estimator=search(1)), data)["accuracy"] > 0.9
    with pytest.raises(ss.InputError, match=r"needs your own code \(functions\)"):
        damageml.load(tmp_path)
    with pytest.raises(ss.InputError, match="does not answer as it did"):
        damageml.load(tmp_path, estimator=search(-1))
    with pytest.raises(ss.InputError, match="has no function"):
        damageml.load(tmp_path, estimator=RidgeClassifier())


@pytest.mark.parametrize("given", [None, spectral(SVC())])
def test_a_file_cannot_name_the_code_to_run(given):
    content = skops.io.dumps(make_pipeline(FunctionTransformer(os.getcwd), SVC()))
    with pytest.raises(ss.InputError, match="getcwd"):
        saving.restored(content, given)


def test_what_cannot_be_saved_says_so_and_keeps_its_report(data, tmp_path):
    class Locked(LogSpectra):
        def fit(self, X, y=None):
            self.lock_ = threading.Lock()
            return self

    with pytest.warns(UserWarning, match="cannot be saved without pickle"):
        training = damageml.train(data, tmp_path, detector=make_pipeline(Locked(), RidgeClassifier()), **QUICK)
    assert json.loads((tmp_path / "metrics.json").read_text())["accuracy"] > 0.9
    assert "cannot be saved without pickle" in (tmp_path / "report.html").read_text()
    assert not safetensors.numpy.load_file(tmp_path / "detector.safetensors")
    with pytest.raises(ss.InputError, match="holds only scores"):
        damageml.load(tmp_path)
    with pytest.raises(ss.InputError, match="cannot be saved"):
        damageml.save(training.detector, tmp_path / "other")


def test_whole_numbers_are_classes_to_a_classifier(data):
    training = damageml.train(data, detector=spectral(RidgeClassifier()), label="grade", **QUICK)
    assert set(training.metrics["classes"]) == {"3", "7"}
    assert damageml.evaluate(training.detector, data)["accuracy"] == training.metrics["accuracy"] > 0.9


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (Ridge(), {}, "a regressor learns numbers"),
        (SVC(), {"label": "severity"}, "use a regressor"),
        (Ridge(), {"label": "status"}, "holds classes"),
        (SVC, {}, "give an instance"),
        (KMeans(), {}, "learns no labels"),
        (StandardScaler(), {}, "cannot be a detector"),
        (network(3), {}, "2 classes need"),
        (network(3), {"label": "loss"}, "2 values need"),
        ("dcps", {"label": "loss"}, "does not learn"),
    ],
)
def test_a_model_that_does_not_suit_is_refused(data, model, options, message):
    with pytest.raises(ss.InputError, match=message):
        damageml.train(data, detector=model, **QUICK, **options)


def test_a_module_learns_classes_or_numbers_and_is_left_as_it_is(data, tmp_path):
    classifier, regressor = network(2), network(1)
    before = regressor[2].weight.clone()
    assert damageml.train(data, detector=classifier, **QUICK).metrics["accuracy"] > 0.9
    training = damageml.train(data, tmp_path, detector=regressor, label="severity", **QUICK)
    assert training.metrics["r2"] > 0.6
    assert torch.equal(before, regressor[2].weight)
    again = damageml.evaluate(damageml.load(tmp_path, module=network(1)), data)
    assert again["mean_error"] == pytest.approx(training.metrics["mean_error"])


def test_a_bundled_network_learns_numbers_from_the_command_line(cli, data):
    cli("damageml", "train", data, "-o", "out", "--detector", "cnn", "--label", "severity", "--set", "epochs=12")
    assert json.loads(cli("damageml", "evaluate", "out", data, "--json").out)["r2"] > 0.5


@pytest.mark.parametrize(("estimator", "label"), [(SVC(), "scenario"), (SVC(), "grade"), (Ridge(), "severity")])
def test_a_fitted_estimator_is_scored_without_its_training_runs(data, estimator, label):
    sides = damageml.split(data)
    X, y, groups = damageml.windows(data, runs=sides.train, label=label)
    fitted = spectral(estimator).fit(X, y)
    scores = damageml.evaluate(fitted, data, trained_on=groups, label=label)
    test_X, test_y, _ = damageml.windows(data, runs=sides.test, label=label)
    assert scores["r2" if label == "severity" else "accuracy"] == pytest.approx(fitted.score(test_X, test_y), rel=1e-4)
    assert scores["left_out"]["seen_in_training"] == len(sides.train)
    for options, message in (
        ({}, "say what the model was trained on"),
        ({"trained_on": sides.train}, "row numbers"),
        ({"trained_on": [], "window": 64}, "cannot take windows"),
    ):
        with pytest.raises(ss.InputError, match=message):
            damageml.evaluate(fitted, data, label=label, **options)


def test_a_trained_module_is_scored_on_the_windows_that_its_dataset_gave(data):
    torch.manual_seed(0)
    module = network(2).eval()
    items = damageml.WindowDataset(data)
    X, y = next(iter(torch.utils.data.DataLoader(items, batch_size=len(items))))
    expected = (module(X).argmax(dim=1) == y).float().mean().item()
    assert damageml.evaluate(module, data, trained_on=[])["accuracy"] == pytest.approx(expected)
    swapped = damageml.evaluate(module, data, trained_on=[], classes=["soft", "healthy"])
    assert swapped["accuracy"] == pytest.approx(1 - expected)
    with pytest.raises(ss.InputError, match="3 numbered classes"):
        damageml.evaluate(network(3), data, trained_on=[])


@pytest.mark.parametrize("label", ["severity", "frequencies", "displacement", "scenario"])
def test_windows_and_the_torch_dataset_take_any_array_as_the_target(data, label):
    _, y, _ = damageml.windows(data, 500, label=label, runs=[3, 25])
    items = damageml.WindowDataset(data, 500, label=label, runs=[3, 25])
    with ss.open_dataset(data) as dataset:
        expected = dataset.signal(25, label)[:, 500:1000] if label == "displacement" else dataset[label][25]
    assert np.array_equal(y[3], expected)
    target = items[3][1]
    assert items.classes[target] == expected if label == "scenario" else np.allclose(target, expected)
