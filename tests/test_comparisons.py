"""Splits by any array or by lists, and comparisons over seeds."""

import json

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.dummy import DummyClassifier, DummyRegressor

import damageml
import structsim as ss
from damageml.tasks.intervals import by_group, interval_of_mean
from damageml.tasks.pairing import paired_difference

QUICK = {"robustness": False, "window": 128}
BUILDING = ss.structures.shear(masses=100e3, stiffnesses=[300e6, 250e6], damping=0.03)
SCENARIOS = {"healthy": [], "soft": {"members": "storey-1", "loss": 0.4}}


@pytest.fixture(scope="module")
def days(tmp_path_factory):
    recording = {"rate": 50, "duration": 21, "noise": 0.05}
    vary = {"temperature": {"uniform": [-10, 35]}}
    study = ss.Study(structure=BUILDING, recording=recording, scenarios=SCENARIOS, vary=vary, runs=20)
    path = ss.generate(study, tmp_path_factory.mktemp("days") / "days.h5").path
    with h5py.File(path, "a") as file:
        file["site"] = np.tile(["north", "south", "east", ""], 10).astype("S")
        file["wind"] = np.tile([0.1, 0.2, np.nan, 0.4], 10).astype(np.float32)
    return path


@pytest.fixture(scope="module")
def incremental(tmp_path_factory):
    """Six records, each at three strengths."""
    rng = np.random.default_rng(0)
    records = [ss.Record(rng.normal(size=300), 0.02, name=f"r{number}") for number in range(6)]
    study = ss.Study(
        structure=BUILDING,
        excitation=ss.Recorded(records=records),
        recording={"rate": 50},
        scenarios=SCENARIOS,
        sweep={"excitation.pga": [0.1, 0.2, 0.3]},
    )
    return ss.generate(study, tmp_path_factory.mktemp("incremental") / "quakes.h5").path


def sides_of(path, name, **options):
    with ss.open_dataset(path) as data:
        return [data[name][rows] for rows in damageml.split(data, **options)]


@given(st.floats(0.05, 0.9), st.sampled_from(["highest", "Lowest"]))
def test_the_extreme_days_are_held_out(days, share, end):
    train, test = sides_of(days, "temperature", hold_out=f"{end} temperature", test=share)
    assert train.max() < test.min() if end == "highest" else test.max() < train.min()
    assert (len(train) + len(test), len(test)) == (40, pytest.approx(40 * share, abs=0.51))


@pytest.mark.parametrize(
    ("phrase", "name", "in_training", "in_test"),
    [
        ("site = north, east", "site", {"south"}, {"north", "east"}),
        ("wind == 0.1", "wind", {0.2, 0.4}, {0.1}),
        ("wind>0.2", "wind", {0.1, 0.2}, {0.4}),
        ("wind <= 0.2", "wind", {0.4}, {0.1, 0.2}),
    ],
)
def test_a_condition_picks_the_test_and_runs_without_a_value_are_left_out(days, phrase, name, in_training, in_test):
    found = [
        {round(x, 3) if name == "wind" else x for x in side.tolist()} for side in sides_of(days, name, hold_out=phrase)
    ]
    assert found == [in_training, in_test]


def test_the_values_of_any_array_stay_whole(days):
    held = [set(sides_of(days, "site", hold_out="site", seed=seed)[1]) for seed in range(8)]
    assert {len(sites) for sites in held} == {1}
    assert len(set.union(*held)) > 1


@given(st.integers(0, 50))
def test_the_strongest_runs_are_of_records_that_training_has_not_met(incremental, seed):
    options = {"hold_out": "highest pga", "test": 0.3, "seed": seed}
    weak, strong = sides_of(incremental, "pga", **options)
    assert weak.max() < strong.min()
    learnt, tested = sides_of(incremental, "parent", **options)
    assert (len(set(learnt)), len(set(tested)), set(learnt) & set(tested)) == (4, 2, set())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"hold_out": "highest temprature"}, "unknown array 'temprature'.*temperature"),
        ({"hold_out": "temperature > 300"}, "picks no run, since the values are from"),
        ({"hold_out": "temperature > warm"}, "not a number"),
        ({"hold_out": "temperature > 2,5"}, "decimal point"),
        ({"hold_out": "highest site"}, "holds no numbers"),
        ({"hold_out": "site = west"}, "unknown site 'west'"),
        ({"hold_out": "highest length"}, "all have the value"),
        ({"hold_out": "loss"}, "has one loss"),
        ({"hold_out": "acceleration"}, "unknown array"),
        ({"split": ([0, 1, 20], [1, 21])}, "run 1 is listed both"),
        ({"split": (None, [40])}, "run 40 is missing"),
        ({"split": (None, [-1])}, "run -1 is missing"),
        ({"split": (None, [True, False])}, "mask of all 40"),
        ({"split": (None, range(40))}, "no run is left to train"),
        ({"split": [1, 2, 3]}, "two lists"),
        ({"split": (None, [1]), "test": 0.5}, "one or the other"),
    ],
)
def test_a_bad_split_is_refused(days, options, message):
    with pytest.raises(ss.InputError, match=message):
        damageml.train(days, detector="likelihood", **QUICK, **options)


def test_own_lists_are_used_as_they_are(cli, days):
    words = "train", days, "-o", "out", "--detector", "likelihood", "--no-robustness", "--json"
    split = json.loads(cli("damageml", *words, "--test-runs", "0-2,25\n39").out)["split"]
    assert (split["test_runs"], split["train"]) == ([0, 1, 2, 25, 39], {"healthy": 17, "soft": 18})
    assert "names no runs" in cli("damageml", *words, "--force", "--test-runs", "9-3", status=2).err


def test_own_lists_that_share_a_record_are_refused(incremental):
    with ss.open_dataset(incremental) as data:
        strongest = data["pga"] > 0.25
    with pytest.raises(ss.InputError, match=r"the split leaks: .* 12 test runs in all"):
        damageml.train(incremental, split=(None, strongest), **QUICK)


def test_own_lists_of_measured_pieces_need_a_gap(tmp_path):
    for number, name in enumerate(SCENARIOS):
        (tmp_path / "in" / name).mkdir(parents=True)
        np.savetxt(
            tmp_path / "in" / name / "a.csv", np.random.default_rng(number).normal(size=6000), header="a", comments=""
        )
    ss.import_measured(tmp_path / "in", tmp_path / "a.h5", rate=50, units="g")
    options = {"detector": DummyClassifier(), **QUICK}
    with pytest.raises(ss.InputError, match="a piece beside it"):
        damageml.train(tmp_path / "a.h5", split=(None, [18, 19, 38, 39]), **options)
    gapped = [*range(17), *range(20, 37)], [18, 19, 38, 39]
    assert damageml.train(tmp_path / "a.h5", split=gapped, **options).metrics["runs"] == 4


def test_novelty_learns_only_the_healthy_runs_of_the_training_side(days):
    training = damageml.train(days, detector="novelty", hold_out="highest temperature", robustness=False)
    with ss.open_dataset(days) as data:
        train, test = (data["temperature"][rows] for rows in training.split)
        assert set(data.scenario[training.split.train]) == {"healthy"}
    assert train.max() < test.min()
    assert f"to {train.max():.4g}" in training.metrics["split"]["rule"]


def test_a_scenario_that_only_the_test_has_is_named(days):
    with h5py.File(days) as file:
        kinds = np.where(np.arange(40) < 36, file["scenario"].asstr()[()], "rare").astype("S")
    with h5py.File(days, "a") as file:
        file["kind"] = kinds
    metrics = damageml.train(days, detector="likelihood", label="kind", hold_out="kind = rare", **QUICK).metrics
    assert (metrics["accuracy"], "no run of rare" in metrics["caveats"][0]) == (0, True)


def results(values, windows=1):
    return by_group(np.asarray(values) * windows, np.full(len(values), windows), np.arange(len(values)))


def test_with_one_seed_the_intervals_are_students():
    ours, theirs = np.random.default_rng(0).gamma(9, size=(2, 12))
    paired = paired_difference([results(ours, 5)], [results(theirs, 2)], of_shares=False)
    assert paired["interval"] == pytest.approx(stats.ttest_rel(ours, theirs).confidence_interval())
    alone = interval_of_mean(np.repeat(ours, 3), np.repeat(np.arange(12), 3))
    assert alone == pytest.approx(stats.ttest_1samp(ours, 0).confidence_interval())


@pytest.mark.parametrize("seed_scatter", [0, 0.03])
@pytest.mark.parametrize("fixed_split", [False, True])
def test_paired_intervals_hold_the_true_difference(seed_scatter, fixed_split):
    """Runs differ in how hard they are and in whom they favour, and so do seeds."""
    rng = np.random.default_rng(1)
    held = []
    for _ in range(300):
        ease = rng.normal(0.7, 0.08, 100)
        favour = rng.normal(0.02, 0.04, 100)
        entries = [], []
        for _ in range(3):
            test = np.arange(20) if fixed_split else rng.choice(100, 20, replace=False)
            for entry, chance in zip(entries, (ease + favour + rng.normal(0, seed_scatter), ease), strict=True):
                entry.append(by_group(rng.binomial(30, chance[test].clip(0, 1)), np.full(20, 30), test))
        low, high = paired_difference(*entries, of_shares=True)["interval"]
        held.append(low < 0.02 < high)
    assert np.mean(held) > 0.92


def test_two_perfect_scores_do_not_prove_two_detectors_equal():
    low, high = paired_difference([results([1] * 10)], [results([1] * 10)], of_shares=True)["interval"]
    assert (low < -0.2, high > 0.2) == (True, True)


def test_a_comparison_repeats_train_over_seeds(days):
    entries = {"ours": "likelihood", "guess": DummyClassifier(strategy="uniform")}
    ours, guess = comparison = damageml.compare(days, entries, seeds=3, seed=4, window=128, noise=1)
    alone = [damageml.train(days, detector="likelihood", seed=seed, noise=1, **QUICK).metrics for seed in (4, 5, 6)]
    assert ours["by_seed"] == [metrics["accuracy"] for metrics in alone]
    assert guess["difference"]["value"] == pytest.approx(guess["accuracy"] - np.mean(ours["by_seed"]))
    assert ours["interval"][0] < ours["accuracy"] <= ours["interval"][1]
    assert ours["robustness"]["recordings"] == 3 * 4
    assert "guess is worse than ours" in str(comparison)
    assert "still healthy after" in str(comparison)


def test_a_smaller_error_is_better(days):
    comparison = damageml.compare(days, [DummyRegressor(), "default"], label="loss", window=512)
    assert "default is better than DummyRegressor" in str(comparison)


def test_the_command_names_its_entries_and_gives_each_its_own_parameters(cli, days, tmp_path):
    words = "compare", days, "--detectors", "<b>short=likelihood,long=likelihood", "--window", 128, "--seeds", 2
    printed = cli("damageml", *words, "--set", "<b>short.order=1", "--set", "order=20", "-o", "page.html", "--json")
    short, long = json.loads(printed.out)
    alone = damageml.train(days, detector=damageml.detector("likelihood", order=1), **QUICK).metrics
    assert (short["name"], short["by_seed"][0]) == ("<b>short", alone["accuracy"])
    assert long["accuracy"] > short["accuracy"]
    page = (tmp_path / "page.html").read_text()
    assert ("&lt;b&gt;short" in page, "<b>" in page, "Robustness" in page) == (True, False, True)
    assert "--force" in cli("damageml", *words, "-o", "page.html", status=2).err
    assert "unknown entry 'lung'" in cli("damageml", *words, "--set", "lung.order=2", status=2).err
    assert "two entries are called" in cli("damageml", "compare", days, "--detectors", "cnn,cnn", status=2).err
