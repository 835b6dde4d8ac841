"""Windows, splits, scores, the default detector and its files."""

import base64
import json
import re
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics
from sklearn.model_selection import GroupKFold, cross_val_score

import damageml
import structsim as ss
from damageml.data.splits import SplitRule, split_rows
from damageml.detectors.autoregression import Whitener, lag_products
from damageml.tasks.classes import class_scores
from damageml.tasks.intervals import interval
from tests.support import FIXTURES


def sides(path, **options):
    return [damageml.windows(path, runs=rows, **options)[:2] for rows in damageml.split(path)]


def test_windows_fuse_parallel_sensors_after_adding_noise(asce_file):
    with ss.open_dataset(asce_file) as data:
        X, y, groups = damageml.windows(data)
        assert (X.shape, y[78 * 20], len(set(groups))) == ((80 * 78, 16, 128), "dp1", 80)
        np.testing.assert_array_equal(X[79], data.signal(1)[:, 128:256])
        fused = damageml.windows(data, fuse=True)[0]
        np.testing.assert_allclose(fused[:, 3], (X[:, 5] + X[:, 7]) / 2)
        noisy = damageml.windows(data, channels="floor-2/y", noise=0.2, runs=[0])[0]
        expected = 0.2 * data.signal(0).std(axis=1).max() / np.sqrt(2)
    assert (noisy[:, 0] - fused[:78, 3]).std() == pytest.approx(expected, rel=0.03)


@given(
    st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 12)), max_size=60),
    st.floats(0.05, 0.9),
    st.integers(0, 99),
)
def test_no_split_divides_a_group_or_starves_a_scenario(runs, share, seed):
    runs += [(label, group) for label in "abc" for group in (0, 1)]
    labels, groups = map(np.array, zip(*runs, strict=True))
    data = SimpleNamespace(scenario=labels, group=groups, split_in_time=False)
    train, test = split_rows(data, np.arange(len(runs)), SplitRule(share, "group", seed))
    assert sorted([*train, *test]) == list(range(len(runs)))
    assert not set(groups[train]) & set(groups[test])
    assert set(labels[train]) == set(labels[test]) == set("abc")


def test_scores_are_scikit_learns():
    rng = np.random.default_rng(0)
    truth, called = rng.integers(0, 3, (2, 200))
    ours = class_scores("abc", truth, np.eye(3, dtype=int)[called], called, np.arange(200))
    table = [[own[key] for own in ours["classes"].values()] for key in ("precision", "recall", "f1", "support")]
    np.testing.assert_allclose(table, metrics.precision_recall_fscore_support(truth, called))
    assert ours["confusion"] == metrics.confusion_matrix(truth, called).tolist()
    exact = stats.binomtest(int((truth == called).sum()), 200).proportion_ci()
    np.testing.assert_allclose(ours["interval"], exact, atol=1e-3)


def test_the_interval_covers_the_truth_when_runs_differ():
    rng = np.random.default_rng(1)
    bounds = [interval(rng.binomial(78, rng.beta(6, 2, 16)), np.full(16, 78), np.arange(16)) for _ in range(500)]
    assert 0.93 < np.mean([low < 0.75 < high for low, high in bounds]) < 0.99


@given(st.integers(1, 3), st.integers(1, 11))
def test_lag_products_are_the_plain_sum(width, order):
    windows = np.random.default_rng(order).normal(size=(4, 12, width))
    stretches = np.concatenate([windows[:, t : t + order + 1].reshape(4, -1) for t in range(12 - order)])
    np.testing.assert_allclose(lag_products(windows, order), stretches.T @ stretches, atol=1e-10)


def test_the_likelihood_is_that_of_the_differenced_window():
    """Differencing is another way to remove offsets, and must give the same likelihood ratios."""
    windows, full = np.random.default_rng(2).normal(size=(5, 20, 2)).astype(np.float32), []
    for step in (np.array([[0.5, 0.3], [-0.2, 0.7]]), np.array([[-0.4, 0.1], [0.6, 0.2]])):
        own = scipy.linalg.solve_discrete_lyapunov(step, np.eye(2))
        lags = [np.linalg.matrix_power(step, lag) @ own for lag in range(20)]
        full.append(np.block([[lags[i - j] if i >= j else lags[j - i].T for j in range(20)] for i in range(20)]))
    difference = np.kron(np.diff(np.eye(20), axis=0), np.eye(2))
    x, expected = windows.reshape(5, -1) @ difference.T, []
    for covariance in (difference @ matrix @ difference.T for matrix in full):
        energy = np.einsum("ek,ke->e", x, np.linalg.solve(covariance, x.T))
        expected.append(-np.linalg.slogdet(covariance)[1] / 2 - 19 * np.log(energy))
    found = Whitener(np.array(full)[:, :8, :8], 2, 20).log_likelihood(windows)
    np.testing.assert_allclose(found[:, 0] - found[:, 1], expected[0] - expected[1], atol=1e-3)


def test_the_default_detector_nears_the_ceiling_on_the_papers_task(asce_file):
    cells = [sides(asce_file, channels=f"floor-{floor}/{axis}", noise=0.2) for floor in (1, 2, 3, 4) for axis in "xy"]
    assert 0.968 < np.mean([damageml.detector().fit(*train).score(*test) for train, test in cells]) < 0.992
    train, test = sides(asce_file, fuse=True, noise=0.5)
    assert damageml.detector().fit(*train).score(*test) > 0.997


def test_it_is_blind_to_offset_and_level_and_bears_more_noise_than_in_training(asce_file):
    train, (X, y) = sides(asce_file, channels="floor-1/x")
    detector = damageml.detector().fit(*train)
    assert np.mean(detector.predict(X.astype(float) * 1e-4 + 9.81) == detector.predict(X)) > 0.999
    assert detector.score(*sides(asce_file, channels="floor-1/x", noise=0.2)[1]) > 0.95
    np.testing.assert_allclose(detector.predict_proba(0 * X[:1]), 0.25)
    few = np.arange(len(train[1])).reshape(4, -1)[:, :5].ravel()
    assert damageml.detector().fit(train[0][few], train[1][few]).score(X, y) > 0.8


def test_it_works_in_scikit_learns_tools(asce_file):
    X, y, groups = damageml.windows(asce_file, 64, channels="floor-4/*", runs=range(0, 80, 2))
    assert (
        cross_val_score(
            damageml.detector(order=12), X, y, groups=groups, cv=GroupKFold(2, shuffle=True, random_state=1)
        ).min()
        > 0.95
    )


def test_a_saved_detector_predicts_identically_and_checks_its_files(asce_file, tmp_path):
    X, y, groups = damageml.windows(asce_file, channels="floor-1/x", noise=0.5)
    detector = damageml.detector(rate=250).fit(X, np.unique(y, return_inverse=True)[1], groups)
    damageml.save(detector, tmp_path)
    loaded = damageml.load(tmp_path)
    np.testing.assert_array_equal(loaded.predict_proba(X), detector.predict_proba(X))
    assert (loaded.predict(X).dtype.kind, loaded.get_params()) == ("i", detector.get_params())
    settings = json.loads((tmp_path / "detector.json").read_text())
    for change, message in (
        ({"format_version": 4}, "upgrade"),
        ({"detector": "os.system"}, "unknown detector"),
        ({"arrays_sha256": "0"}, "damaged"),
        ({"classes": [1]}, "do not fit"),
        ({"inputs": 3}, "damaged"),
    ):
        (tmp_path / "detector.json").write_text(json.dumps(settings | change))
        with pytest.raises(ss.InputError, match=message):
            damageml.load(tmp_path)


def test_detector_format_version_1_loads():
    detector = damageml.load(FIXTURES / "detector-v1")
    verdicts = damageml.predict(detector, FIXTURES / "dataset-v1.h5")
    assert [verdict["prediction"] for verdict in verdicts] == ["healthy"] * 3 + ["dp2"] * 3
    assert damageml.evaluate(detector, FIXTURES / "dataset-v1.h5")["left_out"]["seen_in_training"] == 4


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["recording.rate=200"], "sampled at 200 Hz, and the detector expects 250 Hz"),
        (["sensors={floors=2}"], "unknown channel 'floor-1/x-south'"),
        (["recording.duration=0.2"], "longer than any run"),
        (["recording.store=[]"], "stores no accelerations"),
        (["runs=1", "scenarios={dp1='dp1'}", "recording.noise=0.1"], "every run has the excitation or"),
    ],
)
def test_data_that_does_not_suit_the_detector_is_refused(asce_file, tmp_path, overrides, message):
    detector = damageml.train(asce_file, channels="floor-1/x", window=128, test=0.01).detector
    other = ss.generate(ss.load_study("asce", ["runs=1", *overrides]), tmp_path / "other.h5").path
    with pytest.raises(ss.InputError, match=message):
        damageml.evaluate(detector, other)


def test_bad_arrays_are_refused():
    X, y = np.random.default_rng(3).normal(size=(6, 2, 32)), [0, 1] * 3
    for call, message in (
        (lambda: damageml.detector().fit(X, y[1:]), "one value for each of 6"),
        (lambda: damageml.detector().fit(X, [0] * 6), "two scenarios"),
        (lambda: damageml.detector().fit(np.where(X[4, 1, 7] == X, np.nan, X), y), "example 4 holds NaN"),
        (lambda: damageml.detector().fit(X, y).predict(X[:, :1]), r"expects \(2, 32\)"),
        (lambda: damageml.detector(order=32).fit(X, y), "from 1 to 31"),
        (lambda: damageml.detector(odrer=3), "unknown parameter"),
    ):
        with pytest.raises(ss.InputError, match=message):
            call()


def test_the_report_is_self_contained_and_names_stay_text(tmp_path):
    names = ["<script>alert(1)</script>", r"$\frac{a$ & 损伤"]
    study = ss.Study(structure=ss.structures.asce(), runs=3, scenarios=dict(zip(names, ["dp0", "dp1"], strict=True)))
    path = shutil.move(ss.generate(study, tmp_path / "a.h5").path, tmp_path / "<b>.h5")
    damageml.train(path, tmp_path / "out")
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert not re.search(r"<script|<b>|https?:|href", page)
    assert "&lt;script&gt;" in page
    figures = [base64.b64decode(data).decode() for data in re.findall(r'base64,([^"]+)"', page)]
    assert sum(r"$\frac{a$ &amp; 损伤" in figure for figure in figures) >= 3  # the confusion, the spectra and the split
    assert not any("<script" in figure for figure in figures)


def test_runs_can_be_chosen_by_a_mask(asce_file):
    with ss.open_dataset(asce_file) as data:
        assert damageml.windows(data, runs=data.scenario == "dp2")[1].tolist() == ["dp2"] * 20 * 78


def test_a_detector_trained_on_held_out_parents_is_scored_on_new_ones_only(tmp_path):
    first, second = (
        ss.generate(ss.load_study("earthquakes", ["runs=3", f"seed={k}"]), tmp_path / f"{k}.h5").path for k in (1, 2)
    )
    damageml.train(first, tmp_path / "out", hold_out="parent")
    scores = damageml.evaluate(tmp_path / "out", second)
    assert (scores["runs"], scores["left_out"]["seen_in_training"]) == (3, 6)


def test_a_renamed_or_padded_record_is_the_same_earthquake(tmp_path):
    waves = np.random.default_rng(0).normal(size=(3, 400))

    def shaken(seed, *records):
        study = ss.load_study("earthquakes", ["runs=6", f"seed={seed}"]).changed(
            "excitation", ss.Artificial(records=records)
        )
        return ss.generate(study, tmp_path / f"{seed}.h5").path

    first = shaken(1, *(ss.Record(wave, 0.02, f"a{k}") for k, wave in enumerate(waves)))
    renamed = shaken(2, *(ss.Record(np.append(0, wave), 0.02, f"b{k}") for k, wave in enumerate(waves)))
    scores = damageml.evaluate(damageml.train(first, hold_out="parent").detector, renamed)
    assert (scores["runs"], scores["left_out"]["seen_in_training"]) == (6, 12)
    twice = ss.Recorded(records=[ss.Record(waves[0], 0.02, "a"), ss.Record(np.append(0, waves[0]), 0.02, "b")])
    assert twice.source(0)[1:] == twice.source(1)[1:]
