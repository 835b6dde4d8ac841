"""The papers' detectors: their equations, their training, their files, and their honesty."""

import ast
import dataclasses
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVR

import damageml
import structsim as ss
from damageml.data.examples import examples_of
from damageml.data.folds import folds
from damageml.data.runs import runs_of
from damageml.detectors.registry import NAMES
from damageml.papers.networks import batches
from damageml.papers.networks.architectures import ARCHITECTURES, Shape
from damageml.papers.networks.checkpoint import Checkpoint
from damageml.papers.networks.conformer import RelativeAttention, sinusoids
from damageml.papers.networks.detectors import dcps_loss
from damageml.papers.stacking import learners
from damageml.papers.stacking.handcrafted import time_and_frequency

CLASSIFIERS = [name for name in NAMES if name not in ("locator", "novelty", "modal", "network", "regressor")]


def tones(count, channels=2, length=40, seed=0):
    """Three classes, each with its own frequency in noise."""
    rng, y = np.random.default_rng(seed), np.arange(count) % 3
    phases = (0.4 + 0.8 * y[:, None, None]) * np.arange(length) + rng.uniform(0, 7, (count, channels, 1))
    return np.sin(phases) + 0.4 * rng.normal(size=phases.shape), y


def quick(name, epochs=4, **more):
    known = damageml.detector(name).get_params()
    settings = {"epochs": epochs, "batch_size": 16, "learners": ["knn", "svr"], **more}
    return damageml.detector(name, **{key: value for key, value in settings.items() if key in known})


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_each_learns_any_shape_and_is_saved_whole(name, tmp_path):
    detector = quick(name, 6).fit(*tones(150, 2, 41))
    X, y = tones(60, 2, 41, seed=1)
    assert detector.score(X, y) > 0.9
    damageml.save(detector, tmp_path)
    again = damageml.load(tmp_path)
    np.testing.assert_array_equal(again.predict_proba(X), detector.predict_proba(X))
    assert again.verdict(X[::3]) == detector.verdict(X[::3])
    assert sorted(file.suffix for file in tmp_path.iterdir()) == [".json", ".safetensors"]


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    """Scenarios that are physically the same. Each run has a stiffness of its own, which a leak would recognise."""
    study = ss.Study(
        structure={"kind": "shear", "masses": 1e3, "stiffnesses": [4e6]},
        vary={"stiffness": {"uniform": [0.2, 5]}},
        recording={"rate": 100, "duration": 2.6},
        scenarios={"a": [], "b": []},
        runs=60,
    )
    return ss.generate(study, tmp_path_factory.mktemp("twins") / "twins.h5").path


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_scenarios_that_are_the_same_score_at_chance(name, twins):
    done = damageml.train(twins, detector=quick(name, 3), window=64, test=0.5)
    assert 0.3 < done.metrics["accuracy"] < 0.7
    if name == "stacking":  # its meta-learner has seen no memorised run either
        assert done.detector.fold_accuracies_.mean() < 0.7


def test_relative_attention_is_equations_13_to_15():
    torch.manual_seed(0)
    layer, x = RelativeAttention(8, 2, 0.0), torch.randn(1, 5, 8)
    for bias in (layer.u, layer.v):
        torch.nn.init.normal_(bias)
    q, k, v = layer.project(x[0]).view(5, 3, 2, 4).permute(1, 2, 0, 3)
    scores = torch.zeros(2, 5, 5)
    for h, i, j in np.ndindex(2, 5, 5):
        r = layer.position(sinusoids(torch.tensor([float(i - j)]), 8)).view(2, 4)[h]
        scores[h, i, j] = q[h, i] @ k[h, j] + q[h, i] @ r + layer.u[h, 0] @ k[h, j] + layer.v[h, 0] @ r
    expected = layer.out(((scores / 2).softmax(dim=2) @ v).transpose(0, 1).reshape(5, 8))
    torch.testing.assert_close(layer(x)[0], expected)


def test_the_dcps_loss_is_equations_10_to_12():
    a, b = torch.tensor([[0.7, 0.3]]), torch.tensor([[0.4, 0.6]])
    expected = 0.25 * -np.log(0.7 * 0.4) + 0.75 * -np.log(0.3 * 0.4)
    assert dcps_loss(a.log(), b.log(), torch.tensor([0]), torch.ones(2), 0.25).item() == pytest.approx(expected)


@pytest.mark.parametrize("name", ARCHITECTURES)
@pytest.mark.parametrize(("window", "paper"), [(8, False), (3001, False), (16, True)])
def test_every_window_and_preset_gives_a_score_a_class(name, window, paper):
    assert ARCHITECTURES[name](Shape(3, window, 4, paper))(torch.randn(2, 3, window)).shape == (2, 4)


def test_a_training_is_seeded_and_resumes_to_the_same_weights(tmp_path, monkeypatch):
    X, y = tones(90)
    settings = {"branches": ("cnn", "lstm"), "checkpoint": tmp_path / "state"}
    state, whole, save, saved = (
        torch.get_rng_state(),
        quick("dcps", **settings).fit(X, y),
        Checkpoint.save,
        [],
    )
    assert torch.equal(state, torch.get_rng_state())

    def interrupted(self, history, best):
        save(self, history, best)
        saved.append(len(history))
        if len(saved) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "save", interrupted)
    with pytest.raises(KeyboardInterrupt):
        quick("dcps", **settings).fit(X, y)
    np.testing.assert_array_equal(quick("dcps", **settings).fit(X, y).predict_proba(X), whole.predict_proba(X))
    assert (saved, list(tmp_path.iterdir())) == ([1, 2, 3, 4], [])
    assert (quick("dcps", **settings, seed=1).fit(X, y).predict_proba(X) != whole.predict_proba(X)).any()


def test_data_past_the_buffer_comes_from_disk_in_mixed_batches(asce_file, monkeypatch):
    monkeypatch.setattr(batches, "BUFFER", 1 << 16)
    monkeypatch.setattr(batches, "_STRETCH", 1 << 10)
    with ss.open_dataset(asce_file) as data:
        source = examples_of(runs_of(data), 500, channels="floor-4/y").windows(data.ok, np.arange(80) // 20)
        sizes, fetch = [], source.fetch
        watched = dataclasses.replace(source, fetch=lambda places: sizes.append(len(places)) or fetch(places))
        xs, ys = zip(*batches.Batches(watched, 32, augment=False).epoch(np.random.default_rng(0)), strict=True)
        assert sorted(torch.cat(xs)[:, 0, 0].tolist()) == sorted(batches.prepared(source.read())[:, 0, 0].tolist())
    assert max(sizes) * 500 < 1.1 * batches.BUFFER
    assert np.mean([len(y.unique()) for y in ys]) > 3.8


def test_the_users_own_module(tmp_path):
    def module():
        layers = torch.nn.Conv1d(2, 8, 9), torch.nn.ReLU(), torch.nn.AdaptiveAvgPool1d(1), torch.nn.Flatten()
        return torch.nn.Sequential(*layers, torch.nn.Linear(8, 3))

    X, y = tones(150)
    detector = quick("network", 15, module=module()).fit(X, y)
    assert detector.score(*tones(60, seed=1)) > 0.9
    damageml.save(detector, tmp_path)
    np.testing.assert_array_equal(damageml.load(tmp_path, module=module()).predict_proba(X), detector.predict_proba(X))
    with pytest.raises(ss.InputError, match=r"needs your nn\.Module"):
        damageml.load(tmp_path)
    with pytest.raises(ss.InputError, match="2 classes need"):
        quick("network", module=module()).fit(X, y % 2)


def test_a_torch_dataset_gives_the_same_windows_through_workers(asce_file):
    options = {"channels": "floor-2/*", "noise": 0.1, "runs": [3, 41]}
    X, y, _ = damageml.windows(asce_file, 500, **options)
    data = damageml.WindowDataset(asce_file, 500, **options)
    xs, ys = zip(*torch.utils.data.DataLoader(data, batch_size=7, num_workers=2), strict=True)
    np.testing.assert_array_equal(torch.cat(xs), X)
    assert [data.classes[label] for label in torch.cat(ys)] == y.tolist()


def test_without_torch_the_error_gives_the_install_command():
    code = "import importlib.util as u; u.find_spec = lambda name: None; import damageml; damageml.detector('cnn')"
    assert (
        'pip install ".[torch]"' in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )


@pytest.mark.parametrize("classes", [2, 3])
def test_stored_learners_predict_as_scikit_learns(classes):
    rng = np.random.default_rng(0)
    y = np.arange(240) % classes
    X = rng.normal(size=(240, 5)) + y[:, None]
    Z = ((X - X.mean(axis=0)) / X.std(axis=0)).astype(np.float32)
    boosted = {"learning_rate": 0.15, "max_iter": 200, "max_depth": 6, "max_leaf_nodes": None, "random_state": 0}
    forest = {"max_depth": 20, "min_samples_split": 30, "min_samples_leaf": 25, "max_features": 0.3, "random_state": 0}
    svr = SVR(kernel="sigmoid", gamma="auto", C=10, epsilon=0.6)
    expected = {
        "gbdt": HistGradientBoostingClassifier(**boosted).fit(Z, y, np.ones(240)).predict_proba(Z),
        "rf": RandomForestClassifier(230, **forest).fit(Z, y, np.ones(240)).predict_proba(Z),
        "knn": KNeighborsClassifier(12).fit(Z, y).predict_proba(Z),
        "svr": np.transpose([svr.fit(0.2 * Z, 2.0 * (y == k) - 1).predict(0.2 * Z) for k in range(classes)]),
    }
    for kind, theirs in expected.items():
        np.testing.assert_allclose(
            learners.apply(kind, learners.fit(kind, X, y, 0), X), theirs, atol=1e-5, err_msg=kind
        )
    for kind in learners.METAS:
        assert np.mean(learners.apply(kind, learners.fit(kind, X, y, 0), X).argmax(axis=1) == y) > 0.7


def test_scikit_learn_still_has_the_private_attributes_that_are_read():
    X, y = np.arange(60.0)[:, None], np.arange(60) // 30
    boosting = HistGradientBoostingClassifier(max_iter=1).fit(X, y)
    assert np.size(boosting._baseline_prediction) == 1
    ((predictor,),) = boosting._predictors
    assert {"feature_idx", "num_threshold", "left", "right", "is_leaf", "value"} <= set(predictor.nodes.dtype.names)
    tree = RandomForestClassifier(1).fit(X, y).estimators_[0].tree_
    assert {"feature", "threshold", "children_left", "children_right", "value"} <= set(dir(tree))


def test_one_module_reads_scikit_learns_private_attributes():
    private = {"_predictors", "_baseline_prediction", "_get_param_names", "tree_"}
    readers = set()
    for path in Path(damageml.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            is_private_import = isinstance(node, ast.ImportFrom) and "sklearn" in node.module and "._" in node.module
            if is_private_import or getattr(node, "attr", None) in private:
                readers.add(path.name)
    assert readers == {"sklearn_internals.py"}


def test_the_24_features_of_a_sine():
    (found,) = time_and_frequency(3 * np.sin(2 * np.pi * 0.1 * np.arange(1000) + 0.3)[None])
    assert len(found) == 24
    np.testing.assert_allclose(found[[0, 6, 11, 12, 17]], [3 / 2**0.5, 1.5, 0.2, 0.1, 0.1], rtol=0.01)


@pytest.mark.parametrize("name", ["default", "cnn", "stacking"])
def test_a_rare_class_is_not_given_up(name):
    X, y = tones(900, 1)
    X, keep = X + 1.2 * np.random.default_rng(1).normal(size=X.shape), (y == 0) | (np.arange(900) < 120)
    detector = quick(name).fit(X[keep], y[keep])
    assert np.mean(detector.predict(X[~keep]) == y[~keep]) > 0.6


def test_folds_keep_groups_whole_and_are_blocks_without_them():
    labels, groups = np.repeat([0, 1], 20), np.arange(40) // 2 % 10
    numbers = folds(labels, groups, 5)
    assert all(len(set(numbers[groups == group])) == 1 for group in groups)
    assert folds(labels, None, 4).tolist() == np.tile(np.repeat(range(4), 5), 2).tolist()


def test_compare_and_a_detector_for_each_channel(cli, asce_file):
    words = "--detectors=default,likelihood", "--channels=floor-1/x", "--window=128", "--json"
    found = json.loads(cli("damageml", "compare", asce_file, *words).out)
    assert found[0]["accuracy"] == found[1]["accuracy"] > 0.98
    assert min(found[0]["training_seconds"], found[0]["seconds_a_window"]) > 0
    words = "--each", "--channels=floor-1/*", "--detector=cnn", "--set=epochs=1", "--window=256"
    assert "floor-1/y" in cli("damageml", "train", asce_file, "-o", "out", *words).out
    assert list(damageml.load("out/2-floor-1-y").inputs_.channels.values()) == [["floor-1/y-east", "floor-1/y-west"]]


def test_reproduced_tables_show_the_papers_figures_and_resume(cli, monkeypatch):
    from damageml.papers.networks import learner
    from damageml.papers.tables import stacking

    monkeypatch.setitem(learner._PRESETS["default"], "epochs", 1)
    small = ["runs=10", "recording.duration=2.1", "sensors={floors=1, directions=['x', 'y']}"]
    ss.generate(ss.load_study("asce", small), "a.h5")
    words = "--data", "a.h5", "-o", "out", "--channels", "floor-1/x", "--trials", 1
    first = cli("damageml", "reproduce", "conformer-5", *words)
    assert "(90.87)" in first.out
    assert cli("damageml", "reproduce", "conformer-5", *words) == (first.out, "")
    assert "(93.43)" in cli("damageml", "reproduce", "conformer-4", *words).out
    assert "(5.13)" in cli("damageml", "reproduce", "conformer-3", *words).out
    monkeypatch.setitem(learners._KINDS, "gbdt", learners._KINDS["knn"])  # the trees are slow, and are tested above
    monkeypatch.setitem(learners._KINDS, "rf", learners._KINDS["knn"])
    monkeypatch.setattr(stacking, "_RATIOS", (1.0, 1.0, 0.8, 0.8, 0.8))
    monkeypatch.setattr(stacking, "_SNRS", (10,))
    for table, figure in {
        "4": "(98.6)",
        "5": "(99.5)",
        "6": "(96.8)",
        "8": "(82.8)",
        "9": "(94.4)",
        "noise": "(11.7)",
    }.items():
        assert figure in cli("damageml", "reproduce", f"stacking-{table}", *words).out
    assert len(list(Path("out/results").iterdir())) == 18 + 4 + 6 + 6


@pytest.mark.parametrize("kind", ["gbdt", "rf", "knn"])
@pytest.mark.parametrize(("classes", "each"), [(2, 13), (4, 13), (4, 4)])
def test_trees_and_neighbours_learn_from_a_small_dataset(kind, classes, each):
    """A fold of the README's datasets has 13 runs of each scenario, and the paper's leaves hold 20 or 25."""
    y = np.arange(classes * each) % classes
    X, fresh = np.tile(np.eye(classes)[y], 3) + 0.1 * np.random.default_rng(0).normal(size=(2, len(y), 3 * classes))
    learnt = learners.fit(kind, X, y, 0)
    outputs = learners.apply(kind, learnt, fresh)
    assert (outputs.argmax(axis=1) == y).all()
    assert outputs[np.arange(len(y)), y].mean() > 0.55
    if kind == "rf":
        assert (learnt["children"][learnt["roots"], 0] != learnt["roots"]).all()
