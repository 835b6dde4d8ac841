"""Novelty on recordings and on tables of features, with covariates; and the classifier that judges modes."""

import json

import numpy as np
import pandas as pd
import pytest
import scipy.io

import damageml
import structsim as ss
from damageml.detectors.modal.baseline import Expectation
from damageml.detectors.modal.change import ChangeLevels, Departure
from damageml.detectors.modal.chart import Chart, ModeSet, Pairing
from damageml.detectors.modal.equations import ModalEquations
from damageml.detectors.modal.reference import steady_modes
from tests.support import FIXTURES

HEALTHY = {"healthy": []}
SOFT = {"soft": {"members": "storey-1", "loss": 0.25}}


def simulated(path, scenarios, runs, seed=0, stiffnesses=(8e6, 6e6), **more):
    structure = {"kind": "shear", "masses": 1e3, "stiffnesses": stiffnesses, "damping": 0.02}
    settings = {"structure": structure, "recording": {"rate": 64, "duration": 32, "noise": 0.1}}
    return ss.generate(ss.Study(**settings | more, scenarios=scenarios, runs=runs, seed=seed), path).path


def signals(path):
    with ss.open_dataset(path) as data:
        return data.acceleration


@pytest.fixture(scope="module")
def later(tmp_path_factory):
    """Ten healthy runs and ten soft ones, under everyday loads and sensors, but with the same masses and moduli."""
    path = tmp_path_factory.mktemp("later") / "a.h5"
    steady = {"stiffness": {"uniform": [0.999, 1.001]}, "floor_mass": {"uniform": [0.999, 1.001]}}
    return simulated(path, HEALTHY | SOFT, 10, 1, everyday=True, vary=steady, recording={"rate": 64, "duration": 32})


@pytest.fixture(scope="module")
def novelty(tmp_path_factory):
    X = signals(simulated(tmp_path_factory.mktemp("novelty") / "a.h5", HEALTHY, 25))
    return damageml.detector("novelty", rate=64).fit(X)


def test_novelty_ignores_loads_and_sensors_and_says_which_modes_moved(novelty, later, tmp_path):
    damageml.save(novelty, tmp_path)
    verdicts = damageml.predict(tmp_path, later)
    assert [verdict["prediction"] for verdict in verdicts] == ["healthy"] * 10 + ["damaged"] * 10
    with ss.open_dataset(later) as data:
        true_shift = data["frequencies"][-1, 0] / data["frequencies"][0, 0] - 1
    first = verdicts[-1]["modes"][0]
    assert first["moved"]
    assert first["shift"] == pytest.approx(true_shift, abs=0.02)
    assert novelty.task.detail(verdicts[-1]).startswith("the structure has changed: the mode at 8.")


def test_noise_is_never_healthy(novelty):
    noise = np.random.default_rng(0).normal(size=(8, 2, 2048))
    assert {verdict["prediction"] for verdict in novelty.verdicts(noise)} == {"unknown"}
    assert novelty.verdict(np.zeros((1, 2, 2048)))["prediction"] == "unknown"


def test_any_length_from_the_shortest_is_judged(novelty, later, tmp_path):
    soft = signals(later)[-1]
    for samples, said in ((900, "damaged"), (novelty.shortest - 1, None)):
        np.savetxt(tmp_path / "a.csv", soft[:, :samples].T, delimiter=",", header="a,b", comments="")
        (verdict,) = damageml.predict(novelty, tmp_path / "a.csv", rate=64, units="m/s2")
        assert verdict["prediction"] == said
    with pytest.raises(ss.InputError, match=f"at least {novelty.shortest} samples"):
        novelty.alarm(soft[None, :, :100])


def test_a_known_temperature_uncovers_what_the_weather_hides(cli):
    vary = {"temperature": {"uniform": [-150, 200]}}
    simulated("a.h5", HEALTHY, 25, vary=vary)
    cli("damageml", "train", "a.h5", "-o", "out", "--detector=novelty", "--covariate=temperature", "--test=0.05")
    hot = simulated("hot.h5", HEALTHY, 2, 1, vary={"temperature": {"uniform": [170, 171]}})
    assert not damageml.load("out").alarm(signals(hot)).any()
    assert [verdict["prediction"] for verdict in damageml.predict("out", hot)] == ["healthy"] * 2
    as_if_cold = json.loads(cli("damageml", "predict", "out", hot, "--covariate=temperature=-100", "--json").out)
    assert [verdict["prediction"] for verdict in as_if_cold] == ["damaged"] * 2
    assert "temperature" in cli("damageml", "predict", "out", hot, "--covariate=wind=3", status=2).err


def test_softening_in_strong_shaking_is_explained_by_its_level(tmp_path):
    path = simulated(tmp_path / "a.h5", HEALTHY, 21, vary={"stiffness": {"uniform": [0.8, 1.2]}})
    with ss.open_dataset(path) as data:
        stiffness = data["stiffness"]
    X = signals(path)
    X *= (stiffness**-20.0 / np.abs(X).max(axis=(1, 2)))[:, None, None]
    detector = damageml.detector("novelty", covariate="shaking").fit(X)
    softest = X[[stiffness.argmin()]]
    assert detector.alarm(np.concatenate([softest, softest / 1000])).tolist() == [False, True]


def weather(rows, seed):
    """Three features that follow a temperature, and each other."""
    rng = np.random.default_rng(seed)
    temperature = rng.uniform(-10, 30, rows)
    common = rng.normal(0, 0.02, (rows, 1)) - 0.003 * temperature[:, None]
    values = [1, 3, 7] * (1 + common + rng.normal(0, 0.002, (rows, 3)))
    return pd.DataFrame(values, columns=["f1", "f2", "f3"]).assign(temperature=temperature, day="monday")


@pytest.mark.parametrize(("rows", "least"), [(15, 0.005), (200, 0.02)])
def test_a_table_s_false_alarms_keep_to_the_rate_that_is_asked_for(rows, least):
    detector = damageml.detector("novelty", false_alarms=0.05, covariate="temperature")
    rates = [detector.fit(weather(rows, seed)).alarm(weather(50, 100 + seed)).mean() for seed in range(20)]
    assert least < np.mean(rates) < 0.06


def test_a_table_on_the_command_line(cli):
    weather(100, 0).to_csv("healthy.csv", index=False)
    rows = weather(4, 1)
    rows.loc[1, "f2"] *= 0.97  # less than the weather does, but out of line with the others
    rows.loc[2, "f1"] = np.nan
    rows.loc[3, ["f1", "f2", "f3"]] = np.nan
    rows.to_csv("new.csv", index=False)
    assert "--detector novelty" in cli("damageml", "train", "healthy.csv", "-o", "out", status=2).err
    words = "--detector=novelty", "--covariate=temperature"
    assert "f1, f2, f3" in cli("damageml", "train", "healthy.csv", "-o", "out", *words).out
    said = [verdict["prediction"] for verdict in damageml.predict("out", "new.csv")]
    assert said == ["healthy", "damaged", "healthy", "unknown"]
    assert "f2 (-0." in cli("damageml", "predict", "out", "new.csv").out
    rows.drop(columns="f3").to_csv("less.csv", index=False)
    assert "f3" in cli("damageml", "predict", "out", "less.csv", status=2).err


def test_a_table_as_a_spreadsheet_saves_it_gives_the_same_detector(tmp_path):
    table = weather(40, 0).round(5)
    table.loc[5, "f1"] = np.nan
    table.to_csv(tmp_path / "clean.csv", index=False)
    saved = table.assign(hour=np.arange(40) * 1.5, date="01.02.2026", notes="")
    header, *rows = saved.to_csv(sep=";", decimal=",", na_rep="n/a").splitlines()
    lines = ["Bridge, 2026", "", header, ";Hz;Hz;Hz;°C", *rows[:9], ";;;", *rows[9:], "Mean;1;3;7;10"]
    (tmp_path / "saved.csv").write_text("\r\n".join(lines), encoding="cp1252")
    clean, other = (damageml.train(tmp_path / name, detector="novelty").detector for name in ("clean.csv", "saved.csv"))
    assert other.channel_names == ["f1", "f2", "f3", "temperature"]
    assert other.verdicts(weather(5, 1)) == clean.verdicts(weather(5, 1))
    (tmp_path / "typo.csv").write_text("f1,f2\n" + "1.5,2.5\n" * 9 + "1.5,2.5x\n")
    with pytest.raises(ss.InputError, match=r"line 11: f2 holds '2\.5x'"):
        damageml.train(tmp_path / "typo.csv", detector="novelty")


def test_yonghe(reference):
    frequencies = scipy.io.loadmat(reference / "measured/yonghe/Yonghe_Modal_FDD.mat")["freq_fdd"].T
    alarms = damageml.detector("novelty").fit(frequencies[:144]).alarm(frequencies[144:])
    assert alarms[:48].sum() <= 1
    assert alarms[48:].all()


def test_the_default_classifier_judges_modes_where_they_show(later, tmp_path):
    data = simulated(tmp_path / "a.h5", HEALTHY | SOFT, 10)
    assert damageml.train(data, window=128, robustness=False).metrics["method"] != "modal"
    assert damageml.train(data, tmp_path / "out", robustness=False).metrics["method"] == "modal"
    detector = damageml.load(tmp_path / "out")
    assert [verdict["prediction"] for verdict in damageml.predict(detector, later)] == ["healthy"] * 10 + ["soft"] * 10
    other = signals(simulated(tmp_path / "b.h5", {"other": {"members": "storey-2", "loss": 0.3}}, 1))
    assert detector.verdict(other)["reason"] == "its modes are those of none of the scenarios"

    real = signals(simulated(tmp_path / "real.h5", HEALTHY | SOFT, 12, 2, stiffnesses=(6e6, 5.5e6)))
    assert detector.verdict(real[[11]])["prediction"] != "healthy"
    detector.align(real[:10])
    assert [detector.verdict(real[[row]])["prediction"] for row in (10, 11, 12, 13)] == ["healthy"] * 2 + ["soft"] * 2


@pytest.mark.parametrize("folder", sorted(FIXTURES.glob("detector-v3-*")), ids=lambda path: path.name)
def test_detector_format_version_3_loads(folder):
    """The fit of the modes may improve, so the score has some room."""
    detector = damageml.load(folder)
    recordings = np.load(FIXTURES / "recordings-v3.npy")
    for window, (said, score) in zip(recordings, json.loads((folder / "expected.json").read_text()), strict=True):
        verdict = detector.verdict(window[None])
        assert verdict["prediction"] == said
        assert verdict.get("score", verdict.get("probability")) == pytest.approx(score, rel=0.2, abs=0.1)


@pytest.mark.parametrize("name", ["locator", "novelty"])
def test_a_detector_of_format_2_can_be_saved_again_but_not_aligned(name, tmp_path):
    old = damageml.load(FIXTURES / f"detector-v2-{name}")
    damageml.save(old, tmp_path)
    X = np.random.default_rng(0).normal(size=(10, old.inputs_.width, old.inputs_.window))
    assert damageml.load(tmp_path).verdict(X) == old.verdict(X)
    with pytest.raises(ss.InputError, match="train it again"):
        old.align(X)


def test_novelty_is_aligned_on_files_that_are_shorter_than_its_window(novelty, tmp_path):
    real = {"stiffnesses": (6e6, 5.5e6), "recording": {"rate": 64, "duration": 15, "noise": 0.1}}
    aligned = damageml.align(novelty, simulated(tmp_path / "a.h5", HEALTHY, 8, 3, **real))
    X = signals(simulated(tmp_path / "b.h5", HEALTHY | SOFT, 1, 4, **real))
    assert novelty.alarm(X[:1]).all()
    assert aligned.alarm(X).tolist() == [False, True]


def test_a_fall_of_all_frequencies_is_found_before_any_one_leaves_its_range():
    """Six frequencies that scatter by 1% each fall by 2%, which is 4.9 deviations of their mean."""
    rng = np.random.default_rng(0)
    expected = Expectation(np.zeros(6), 0.01**2 * np.eye(6))

    def departure(fall):
        values = rng.normal(-fall, 0.01, 6)
        return Departure.of(ModalEquations(1e5 * np.eye(6), 1e5 * values), expected, np.arange(6), np.ones(6))

    levels = ChangeLevels.of([departure(0) for _ in range(200)], 0.01, frequencies=True)
    fallen = [departure(0.02) for _ in range(300)]
    assert np.mean([levels.score(own) > 1 for own in fallen]) > 0.95
    assert np.mean([(np.abs(own.sizes) > levels.sizes).any() for own in fallen]) < 0.5
    assert np.mean([levels.score(departure(0)) > 1 for _ in range(1500)]) < 0.015
    ruled_out = levels.fall_ruled_out(fallen[0])
    assert np.mean([departure(ruled_out).fall > levels.fall for _ in range(500)]) == pytest.approx(0.9, abs=0.04)


def test_a_healthy_verdict_names_the_fall_that_it_rules_out(novelty, later):
    words = novelty.verdict(signals(later)[:1])["rules_out"]
    assert 1 < float(words.removeprefix("a fall of ").split("%")[0]) < 6


def test_a_recording_whose_filter_cuts_off_a_mode_is_judged_on_the_others(novelty, later):
    spectra = np.fft.rfft(signals(later)[[0, -1]])
    spectra[..., np.fft.rfftfreq(2048, 1 / 64) > 14] = 0
    healthy, soft = novelty.verdicts(np.fft.irfft(spectra))
    assert (healthy["prediction"], soft["prediction"]) == ("healthy", "damaged")
    assert [mode["shift"] is None for mode in healthy["modes"]] == [False, True]


def test_modes_that_wander_do_not_unseat_the_steady_ones():
    rng = np.random.default_rng(1)
    chart = Chart.around(ModeSet(2.0 ** np.arange(7), np.eye(7)))
    scatter = np.array([0.01, 0.01, 0.2, 0.2, 0.2, 0.2, 0.2])
    pairings = [
        Pairing(np.arange(7), ModeSet(chart.frequencies * rng.lognormal(0, scatter), np.eye(7))) for _ in range(11)
    ]
    assert steady_modes(chart, pairings).tolist() == [0, 1]


def test_painter_street_is_softened_in_three_events_and_no_other(reference, tmp_path):
    folder = reference / "measured" / "painter-street"
    ss.import_measured(folder, tmp_path / "a.h5", resample=50, channels=["chan-3", "chan-7"])
    with ss.open_dataset(tmp_path / "a.h5") as data:
        X = data.acceleration[:, :, : data.length.min()]
    detector = damageml.detector("novelty", inputs=0, rate=50).fit(X[:11])
    assert (11 + np.flatnonzero(detector.alarm(X[11:]))).tolist() == [11, 12, 14]
