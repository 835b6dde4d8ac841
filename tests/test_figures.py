"""Every figure is a public function, and is saved with the numbers that it shows."""

import ast
import json
import re
import subprocess
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot
from matplotlib.figure import Figure
from scipy.signal import welch
from scipy.stats import binomtest
from sklearn.metrics import roc_auc_score
from sklearn.metrics import roc_curve as sklearn_roc

import damageml
import structsim as ss
from damageml.tasks.alarms import alarm_roc, detection_scores
from damageml.tasks.curves import roc_curve
from structsim.labels import quantity_of
from structsim.output.words import key_in_words, value_in_words, with_units
from tests.support import BURST

ROOT = Path(__file__).parents[1]
ODD = "=cmd|$x$ and a name that is far too long to fit in any title"
PUBLIC = {name: package for package in (ss, damageml) for name in package.__all__ if name.startswith("plot_")}
RAYLEIGH = {"ratio": 0.02, "modes": [1, 2]}
QUICK = {"detector": "discriminant", "window": 100, "robustness": False}


@pytest.fixture(autouse=True)
def no_windows():
    matplotlib.use("agg")
    yield
    pyplot.close("all")


def axes(count=1):
    return Figure().subplots(1, count)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    study = ss.Study(
        structure={"kind": "shear", "masses": 120e3, "stiffnesses": [320e6, 300e6], "damping": RAYLEIGH},
        recording=ss.Recording(rate=50, duration=10, noise=0.2),
        scenarios={"_healthy": [], ODD: ss.Damage(members="storey-1", loss=0.1)},
        vary={"temperature": {"uniform": [-10, 35]}},
        sweep={"structure.damping.ratio": [0.01, 0.04]},
        runs=10,
    )
    return ss.generate(study, tmp_path_factory.mktemp("figures") / "data.h5", workers=1).path


@pytest.fixture(scope="module")
def folder(data):
    damageml.train(data, data.parent / "detector", hold_out="highest temperature", healthy="_healthy", **QUICK)
    return data.parent / "detector"


def test_reports_draw_only_through_public_functions():
    """A page takes a figure only by `draw`, so it is enough to read what each call of that is given."""
    drawn = set()
    for path in [*ROOT.glob("structsim/**/*.py"), *ROOT.glob("damageml/**/*.py")]:
        text = path.read_text(encoding="utf-8")
        for node in ast.walk(ast.parse(text)) if ".draw(" in text else ():
            if isinstance(node, ast.Call) and ast.unparse(node.func) in ("page.draw", "self.draw"):
                drawn.add(ast.unparse(node.args[0]))
    assert len(drawn) > 30
    assert drawn <= set(PUBLIC)


def test_every_function_takes_axes_and_is_in_the_manual():
    manual = (ROOT / "docs/figures.md").read_text(encoding="utf-8")
    for name, package in PUBLIC.items():
        assert re.search(r"^ +(ax|axes): ", getattr(package, name).__doc__, re.MULTILINE), name
        assert f"`{name}`" in manual


def test_a_report_leaves_pyplot_alone_and_names_no_key(data):
    page = ss.dataset_report(data)
    assert not pyplot.get_fignums()
    for figure, caption, function in page.figures.values():
        assert getattr(ss, function.__name__) is function
        texts = [text.get_text() for text in figure.findobj(matplotlib.text.Text)]
        assert not re.search(r"structure\.d|degC|s2", " ".join([caption, *texts, *ss.figure_numbers(figure)]))


def test_a_figure_keeps_to_the_axes_that_it_is_given(data):
    other, *own = axes(3)
    assert ss.plot_spectra(data, axes=own) == own
    figure = other.figure
    assert (other.has_data(), figure.legends, figure.get_supxlabel()) == (False, [], "")
    assert [text.get_text().lstrip("\u200b")[:8] for text in own[0].get_legend().get_texts()] == [
        "_healthy",
        ODD[:5] + r"\$x",
    ]
    with pytest.raises(ss.InputError, match="has 2 panels"):
        ss.plot_spectra(data, axes=other)


def test_the_saved_numbers_are_the_plotted_ones(data, tmp_path):
    ss.save_figure(ss.plot_spectra(data, ODD, channels="floor-2/x"), tmp_path / "a.pdf")
    table = pd.read_csv(tmp_path / "a.csv")
    with ss.open_dataset(data) as dataset:
        signals = dataset["acceleration"][dataset.scenario == ODD][:16, 1]
    frequencies, density = welch(signals - signals.mean(axis=1, keepdims=True), 50, nperseg=500, detrend=False)
    assert list(table) == ["title", "series", "frequency, Hz", "power spectral density, (m/s²)²/Hz"]
    np.testing.assert_allclose(table.iloc[:, 2:].T, [frequencies[1:], density.mean(axis=0)[1:]], rtol=1e-4)
    assert set(table["series"]) == {f"'{ODD}"}
    content = (tmp_path / "a.pdf").read_bytes()
    assert (b"/FontFile2" in content, b"/Type3" in content) == (True, False)


def test_a_band_has_its_ends_and_a_legend_its_words(data):
    table = ss.figure_numbers(ss.plot_against(data, "structure.damping.ratio", "RMS acceleration", axes=axes()))
    with ss.open_dataset(data) as dataset:
        rows = (dataset.scenario == "_healthy") & (dataset["structure.damping.ratio"] == 0.04)
        expected = np.quantile(dataset["rms_acceleration"][rows].max(axis=1), [0.5, 0.16, 0.84])
    (row,) = table[(table["series"] == "_healthy") & (table["damping ratio"] == 0.04)].to_numpy()
    np.testing.assert_allclose(row[2:].astype(float), expected)


def test_lines_of_the_users_own_are_saved_and_headings_stay_text(tmp_path):
    ax = axes()
    ax.plot([1, 2], [3, 4], label="@mine")
    ax.axhline(7)
    ax.set(xlabel="=1+1", ylabel="y, m")
    ss.save_figure(ax, tmp_path / "a.svg")
    lines = (tmp_path / "a.csv").read_text("utf-8-sig").splitlines()
    assert lines == ['series,\'=1+1,"y, m"', "'@mine,1.0,3", "'@mine,2.0,4", ",,7"]


def test_saving_replaces_nothing_without_force(tmp_path):
    ax = axes()
    ax.plot([1, 2])
    ss.save_figure(ax, tmp_path / "a.svg")
    ss.save_figure(ax, tmp_path / "a.png")  # the same numbers
    ax.plot([3, 4])
    for name, message in (("a.svg", "a.svg exists"), ("a.pdf", "a.csv exists"), ("a.jpg", "should end in")):
        with pytest.raises(ss.InputError, match=message):
            ss.save_figure(ax, tmp_path / name)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.csv", "a.png", "a.svg"]
    ss.save_figure(ax, tmp_path / "a.svg", force=True)
    assert len(pd.read_csv(tmp_path / "a.csv")) == 4


@pytest.mark.parametrize(
    ("key", "label"),
    [
        ("excitation.pga", "peak ground acceleration, m/s²"),
        ("structure.damping.ratio", "damping ratio"),
        ("stages.1.excitation.speed", "speed (stage 1), m/s"),
        ('scenarios."a.b".0.loss', "loss of stiffness (a.b)"),
        ("structure.masses.2", "floor mass [2], kg"),
        ("structure.dampers.coefficient", "coefficient (dampers), SI units"),
    ],
)
def test_a_key_is_said_in_words(key, label):
    assert with_units(*key_in_words(key)) == label


def test_a_swept_table_is_said_without_its_punctuation():
    assert value_in_words('{"kind": "wind", "speed": 5}') == "wind, speed 5"


def test_a_condition_is_said_as_the_dataset_describes_it(data):
    with ss.open_dataset(data) as dataset:
        assert quantity_of(dataset, "temperature").valued(20.0) == "temperature = 20 °C"
        assert quantity_of(dataset, "rms_acceleration").label == "RMS acceleration, m/s²"


@given(st.integers(2, 2000), st.integers(0, 3))
def test_a_roc_curve_is_scikit_learns(count, digits):
    positive = np.arange(count) % 3 == 0
    scores = np.random.default_rng(count).normal(positive).round(digits)
    curve = roc_curve(positive, scores)
    assert curve["area"] == pytest.approx(roc_auc_score(positive, scores))
    points = set(zip(*np.round(sklearn_roc(positive, scores, drop_intermediate=False)[:2], 9), strict=True))
    own = list(zip(*np.round([curve["false"], curve["true"]], 9), strict=True))
    assert (set(own) <= points, len(own) <= 100, own[0], own[-1]) == (True, True, (0, 0), (1, 1))
    assert np.trapezoid(curve["true"], curve["false"]) == pytest.approx(curve["area"], abs=0.01)


def test_an_unknown_window_ranks_as_the_alarm_that_it_is():
    healthy = np.array([True, True, False, False])
    (curve,) = alarm_roc(np.array([0.5, 0.9, 0.0, 3.0]), ~healthy, healthy).values()
    assert (curve["area"], curve["alarm"]) == (1, [0, 1])


@pytest.mark.parametrize("stored", [True, False], ids=["today", "earlier release"])
def test_error_bars_do_not_vanish_at_the_ends(stored):
    severity = np.repeat([0.1, 0.2], 10)
    scores = detection_scores(severity > 0.15, np.zeros(20, bool), severity, np.arange(20))
    if not stored:
        del scores["detection_curve"]["interval"]
    ax = damageml.plot_detection(scores, ax=axes())
    exact = 100 * np.array([binomtest(hits, 10).proportion_ci() for hits in (0, 10)])
    np.testing.assert_allclose(np.array(ax.collections[0].get_segments())[..., 1], exact, atol=1e-9)
    np.testing.assert_allclose(ss.figure_numbers(ax).filter(like="% ("), exact)


def test_a_folder_redraws_its_scores(folder):
    metrics = json.loads((folder / "metrics.json").read_text())
    cells = ss.figure_numbers(damageml.plot_confusion(folder, ax=axes()))
    right = cells[cells["true scenario"] == cells["predicted scenario"]]["windows"].sum()
    assert right / metrics["windows"] == pytest.approx(metrics["accuracy"])
    bins = ss.figure_numbers(damageml.plot_reliability(folder / "metrics.json", ax=axes()))
    assert bins["windows"] @ bins["windows that are right, %"] == pytest.approx(100 * right)
    sides = ss.figure_numbers(damageml.plot_split(metrics, ax=axes()))
    assert np.flatnonzero(sides["side"] == "test").size == len(metrics["split"]["test_runs"])


def test_a_classifiers_curves_are_those_of_its_probabilities(data, folder):
    metrics = json.loads((folder / "metrics.json").read_text())
    X, y, _ = damageml.windows(data, 100, runs=metrics["split"]["test_runs"])
    detector = damageml.load(folder)
    areas = ss.figure_numbers(damageml.plot_roc(folder, ax=axes())).groupby("series")["area under the curve"].first()
    for name, chances in zip(detector.classes_, detector.predict_proba(X).T, strict=True):
        assert areas[name] == pytest.approx(roc_auc_score(y == name, chances))


def test_the_conditions_show_what_was_held_out(data, folder):
    table = ss.figure_numbers(damageml.plot_conditions(folder, axes=axes(2)))
    test_runs = json.loads((folder / "metrics.json").read_text())["split"]["test_runs"]
    with ss.open_dataset(data) as dataset:
        coolest_test = dataset["temperature"][test_runs].min()
    used = table[(table["panel"] == 1) & (table["count"] > 0)]
    training, test = (used[used["series"] == side] for side in ("training", "test"))
    assert training["temperature, °C (high)"].max() <= test["temperature, °C (low)"].min() <= coolest_test
    assert test["count"].sum() == len(test_runs)
    assert set(table["damping ratio"].dropna()) == {0.01, 0.04}


def test_a_regression_is_drawn_in_its_labels_units(data):
    training = damageml.train(data, label="temperature", window=500)
    table = ss.figure_numbers(damageml.plot_predictions(training, ax=axes()))
    errors = table["predicted temperature, °C"] - table["true temperature, °C"]
    assert errors.abs().mean() == pytest.approx(training.metrics["mean_error"])
    with pytest.raises(ss.InputError, match="comes from a classifier"):
        damageml.plot_confusion(training)


def test_novelty_has_a_curve_through_its_own_alarm_level(data):
    """The alarms and the scores come from one look at each window."""
    metrics = damageml.train(data, detector="novelty", healthy="_healthy", robustness=False).metrics
    table = ss.figure_numbers(damageml.plot_roc(metrics, ax=axes()))
    *curve, dot = table.filter(like="rate").to_numpy()
    np.testing.assert_allclose(dot / 100, [metrics["false_alarms"]["share"], metrics["found"]["share"]])
    assert max(true for false, true in curve if false <= dot[0]) >= dot[1]


def test_a_comparison_shows_each_seed_and_the_difference(data, cli):
    words = "--detectors", "a=discriminant,b=discriminant", "--set", "b.order=2", "--seeds", 2, "--window", 100
    _, second = json.loads(cli("damageml", "compare", data, *words, "--no-robustness", "--json", "--figures", "f").out)
    table = pd.read_csv("f/comparison.csv").query("detector == 'b'")
    scores = table.query("panel == 1 and series == 'one seed'")["accuracy, %"]
    np.testing.assert_allclose(scores, 100 * np.array(second["by_seed"]))
    (difference,) = table.query("panel == 2 and series == 'mean'").filter(like="difference from a").to_numpy()
    np.testing.assert_allclose(difference / 100, [second["difference"]["value"], *second["difference"]["interval"]])


def test_a_verdict_is_drawn_from_what_predict_returned(data, folder):
    verdict = damageml.predict(folder, data, every=4)[0]
    spans = ss.figure_numbers(damageml.plot_timeline(verdict, ax=axes()))
    assert (spans["to, s"] - spans["from, s"]).sum() == pytest.approx(10)
    spectra = ss.figure_numbers(damageml.plot_verdict_spectra(folder, verdict, "floor-1/x", axes=axes()))
    assert {"this recording", "training: _healthy", f"training: {ODD}"} <= set(spectra["series"])


def test_motions_and_their_maps_have_numbers():
    motions = ss.hht_motions(BURST, 2)
    table = ss.figure_numbers(ss.plot_motion_traces(motions, axes=Figure().subplots(3, 3)))
    np.testing.assert_allclose(table.query("panel == 4")["acceleration, m/s²"], motions.acceleration[0])
    cells = ss.figure_numbers(ss.plot_hilbert_spectra(motions, axes=axes(2)))
    assert list(cells)[2:] == ["time, s", "frequency, Hz", "power in a band, (m/s²)²"]
    assert len(cells) == 2 * 36 * len(motions.time)


def test_a_command_writes_its_figures_once(cli):
    words = "structsim", "pushover", "shear", "--steps", 5, "--figures", "f", "--figure-format", "svg"
    cli(*words)
    assert {"pushover.svg", "pushover.csv", "storey-drifts.svg"} <= {path.name for path in Path("f").iterdir()}
    assert "already holds SVG files" in cli(*words, status=2).err
    assert "also an input" in cli(*words, "--force", "-o", "f/pushover.csv", status=2).err
    cli(*words, "--force")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--figure-format", "gif", "--figures", "f"], "pdf, svg or png"),
        (["--figures", "new/report.html"], "need a folder"),
    ],
)
def test_bad_figure_options_are_refused_before_any_work(cli, data, options, message):
    assert message in cli("damageml", "train", data, "-o", "new", *options, status=2).err
    assert not list(Path().iterdir())


def test_help_loads_no_matplotlib():
    code = "import sys, structsim.cli, damageml.cli; sys.exit('matplotlib' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
