"""Never sure and wrong: the latest state, honest probabilities and bounds, reasons, baselines and self-tests."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import signal, special, stats

import damageml
import structsim as ss
from damageml.data.changes import EVERYDAY, slowed
from damageml.data.quiet import quiet_windows
from damageml.data.windows import cut
from damageml.detectors.margins import Margins
from damageml.detectors.states import state_starts
from damageml.tasks.alarms import smallest_found

RATE = 100
CHANNELS = "floor-1/x,floor-2/x,floor-3/x"
STIFFNESSES = np.array([8e6, 7e6, 6e6])


def simulated(path, losses, runs, seed, stiffnesses=STIFFNESSES, spread=0.02):
    study = ss.Study(
        structure={"kind": "shear", "masses": 1e3, "stiffnesses": list(stiffnesses), "damping": 0.02},
        vary={"stiffness": {"uniform": [1 - spread, 1 + spread]}},
        recording={"rate": RATE, "duration": 20.48, "noise": 0.1},
        scenarios={name: {"members": "storey-2", "loss": loss} if loss else [] for name, loss in losses.items()},
        runs=runs,
        seed=seed,
    )
    return ss.generate(study, path).path


def signals(path):
    with ss.open_dataset(path) as data:
        return {name: data.acceleration[data.scenario == name] for name in set(data.scenario)}


def write(path, *parts):
    np.savetxt(path, np.hstack(parts).T, "%.5g", ",", header=CHANNELS, comments="")
    return path


def judged(detector, path, **options):
    (verdict,) = damageml.predict(detector, path, rate=RATE, units="m/s2", **options)
    return verdict


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("verdicts")
    data = simulated(folder / "train.h5", {"healthy": 0, "soft": 0.3}, 30, seed=1)
    damageml.train(data, folder / "likelihood", detector="likelihood")
    return folder


@pytest.fixture(scope="module")
def detector(folder):
    return damageml.load(folder / "likelihood")


@pytest.fixture(scope="module")
def fresh(folder):
    return signals(simulated(folder / "fresh.h5", {"healthy": 0, "soft": 0.3}, 12, seed=2))


def test_the_verdict_leads_with_the_latest_state(cli, folder, detector, fresh):
    parts = [*fresh["healthy"][:8], *fresh["soft"][:2]]
    verdict = detector.verdict(cut(np.hstack(parts), 128))
    assert (verdict["prediction"], verdict["windows"]) == ("soft", 32)
    assert verdict["change"] == {"from": "healthy", "window": 128, "time": pytest.approx(163.84)}

    words = "damageml", "predict", folder / "likelihood", write("day.csv", *parts), "--rate=100", "--units=m/s2"
    assert "soft since 0:02:" in cli(*words, "--simulated", "--report", "why.html").out
    assert "changed from healthy to soft" in Path("why.html").read_text(encoding="utf-8")
    (whole,) = json.loads(cli(*words, "--simulated", "--json", "--start", 20.48).out)
    assert whole["change"]["time"] == pytest.approx(163.84, abs=21)
    assert (whole["timeline"][0]["start"], whole["timeline"][-1]["prediction"]) == (20.48, "soft")


def test_a_steady_recording_has_no_change(detector, fresh):
    for name in ("healthy", "soft"):
        verdict = detector.verdict(cut(np.hstack(list(fresh[name])), 128))
        assert (verdict["prediction"], verdict["windows"], "change" in verdict) == (name, 12 * 16, False)


@pytest.mark.parametrize(
    ("said", "counts", "starts"),
    [
        ("hd", [50, 1], [0, 1]),
        ("hdh", [20, 1, 20], [0]),
        ("hdh", [20, 10, 20], [0, 1, 2]),
        ("dh", [8, 1], [0]),
        ("hdhdhd", [2, 1, 3, 1, 2, 1], [0]),
    ],
)
def test_a_flicker_is_no_change_of_state(said, counts, starts):
    assert state_starts(said, counts, "h") == starts


def test_no_verdict_contradicts_all_its_windows():
    """Two tones by turns are nearest, in sum, to the class that has both at once."""
    rng = np.random.default_rng(0)

    def tones(count, *pitches):
        waves = [np.sin(pitch * np.arange(64) + rng.uniform(0, 7, (count, 1))) for pitch in pitches]
        return sum(waves) + 0.3 * rng.normal(size=(count, 64))

    X = np.concatenate([tones(200, 0.5), tones(200, 1.5), tones(200, 0.5, 1.5)])
    detector = damageml.detector("likelihood").fit(X, np.repeat(["low", "high", "both"], 200))
    by_turns = np.stack([tones(8, 0.5), tones(8, 1.5)], axis=1).reshape(16, 64)
    verdict = detector.verdict(by_turns)
    assert set(detector.predict(by_turns)) == {"low", "high"}
    assert (verdict["nearest"], verdict["prediction"]) == ("both", "unknown")
    assert "disagree" in verdict["reason"]


@pytest.mark.parametrize("seconds", [5.12, 128])
@pytest.mark.parametrize("colour", [0.0, 0.98])
def test_a_quiet_start_and_end_are_left_out(detector, fresh, tmp_path, seconds, colour):
    shaking = fresh["soft"][0]
    noise = signal.lfilter([1], [1, -colour], np.random.default_rng(0).normal(size=(3, round(seconds * RATE))))
    quiet = 0.02 * shaking.std() * noise / noise.std()
    verdict = judged(detector, write(tmp_path / "a.csv", quiet, shaking, quiet), simulated=True)
    assert (verdict["prediction"], verdict["windows"], "change" in verdict) == ("soft", 16, False)
    assert verdict["quiet"]["seconds"] == pytest.approx(2 * seconds)


def test_faint_vibration_after_strong_shaking_is_the_latest_state(detector, fresh):
    X = cut(np.hstack([100 * fresh["healthy"][0], *fresh["soft"][:2]]), 128)
    assert not quiet_windows(X).any()
    assert detector.verdict(X)["prediction"] == "soft"


def test_odds_from_few_recordings_are_right_as_often_as_they_say():
    """The scores claim certainty. Each recording has an error of its own, which its windows share."""
    rng = np.random.default_rng(0)

    def scores(truth):
        margins = 2.0 * truth - 1 + rng.normal(0, 0.8, len(truth))
        return 100 * np.column_stack([-margins, margins])

    right = []
    truth = np.arange(100) % 2
    for _ in range(300):
        margins = Margins.fit(np.repeat(scores(truth[:8]), 10, axis=0), np.repeat(truth[:8], 10), np.arange(80) // 10)
        new = scores(truth)
        chances = np.exp(margins.limited(special.log_softmax(new, axis=1), 10, new))
        right += list((chances.argmax(axis=1) == truth)[chances.max(axis=1) > 0.95])
    assert len(right) > 3000
    assert np.mean(right) > 0.95


def test_sure_verdicts_on_a_small_loss_from_few_runs_are_right(tmp_path):
    pool = signals(simulated(tmp_path / "a.h5", {"healthy": 0, "soft": 0.04}, 150, seed=3, spread=0.03))
    right = []
    for seed in range(20):
        order = np.random.default_rng(seed).permutation(150)
        X = np.concatenate([cut(run, 128) for name in ("healthy", "soft") for run in pool[name][order[:16]]])
        runs = np.arange(len(X)) // 16
        detector = damageml.detector("likelihood").fit(X, np.where(runs < 16, "healthy", "soft"), runs)
        verdicts = [(name, detector.verdict(cut(run, 128))) for name in pool for run in pool[name][order[16:46]]]
        right += [verdict["nearest"] == name for name, verdict in verdicts if verdict["probability"] > 0.95]
    assert len(right) >= 20
    assert np.mean(right) >= 0.95


@pytest.mark.parametrize(
    "curve",
    [
        lambda loss: special.expit(4 * np.log(loss / 0.04)),
        lambda loss: 0.86 * special.expit(9 * np.log(loss / 0.02)) + 0.14 * special.expit(9 * np.log(loss / 0.15)),
        lambda loss: 0.899 + 0 * loss,
    ],
    ids=["logistic", "one hard place", "never reliable"],
)
def test_the_smallest_loss_found_is_a_bound_with_95_percent_confidence(curve):
    rng = np.random.default_rng(0)
    bounds = []
    for _ in range(1000):
        loss = rng.uniform(0.001, 0.4, 400)
        bounds.append(smallest_found(loss, rng.uniform(size=400) < curve(loss), np.arange(400)))
    stated = np.array([bound for bound in bounds if bound])
    wrong = int((curve(stated) < 0.9).sum())
    assert stats.binomtest(wrong, 1000, 0.05, alternative="greater").pvalue > 0.05
    assert len(stated) > 900 or curve(0.4) < 0.9


def test_the_windows_of_one_run_count_once_toward_the_bound():
    hits = np.ones(360, bool)
    assert smallest_found(np.full(360, 0.1), hits, np.arange(360) // 10) == 0.1
    assert smallest_found(np.full(360, 0.1), hits, np.arange(360) // 20) is None


def test_healthy_says_what_it_rules_out_and_a_lesser_loss_is_not_surely_healthy(tmp_path):
    data = simulated(tmp_path / "a.h5", {"healthy": 0, "soft": 0.2}, 30, seed=5, spread=0.05)
    fresh = signals(simulated(tmp_path / "b.h5", {"healthy": 0, "half": 0.1}, 12, seed=6, spread=0.05))
    detector = damageml.train(data, detector="discriminant", robustness=False).detector
    said = {name: [detector.verdict(cut(run, detector.inputs_.window)) for run in fresh[name]] for name in fresh}
    assert all("soft (a loss of 20%), but not a lesser" in verdict["rules_out"] for verdict in said["healthy"])
    assert min(verdict["probability"] for verdict in said["healthy"]) > 0.9
    assert not any(verdict["prediction"] == "healthy" and verdict["probability"] > 0.8 for verdict in said["half"])
    assert any("between healthy and soft" in verdict.get("reason", "") for verdict in said["half"])


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (lambda x: x * [[1], [-1], [1]], "floor-2/x seems to be reversed"),
        (lambda x: x[[2, 1, 0]], "floor-1/x and floor-3/x seem to be swapped"),
        (lambda x: x * [[1], [1], [9.81]], "floor-3/x seems to read"),
        (lambda x: x * [[0], [1], [1]], "floor-1/x never changes"),
        (lambda x: [*x[:2], np.random.default_rng(0).normal(0, x.std(), 2048)], "floor-3/x holds nothing but noise"),
    ],
)
def test_a_faulty_sensor_is_named(detector, fresh, fault, reason):
    verdict = detector.verdict(cut(np.array(fault(fresh["healthy"][0])), 128))
    assert (verdict["prediction"], "rules_out" in verdict) == ("unknown", False)
    assert reason in verdict["reason"]


def test_damage_is_not_named_on_measured_data_without_a_baseline(cli, folder, detector, fresh):
    Path("in").mkdir()
    write("in/soft.csv", fresh["soft"][0])
    ss.import_measured("in", "imported.h5", rate=RATE, units="m/s2")
    aligned_on_a_model = damageml.align(detector, folder / "fresh.h5")
    for verdict in (
        judged(detector, "in/soft.csv"),
        judged(aligned_on_a_model, "in/soft.csv"),
        *damageml.predict(detector, "imported.h5"),
        detector.verdict(cut(fresh["soft"][0], 128), measured=True),
    ):
        assert (verdict["prediction"], verdict["suspected"]) == ("unknown", "soft")
    assert "damageml align" in cli("damageml", "predict", folder / "likelihood", "imported.h5").out
    assert "nothing for certain" in judged(detector, write("a.csv", fresh["healthy"][0]))["rules_out"]


@pytest.fixture(scope="module")
def real(folder):
    """A structure that is softer than its model, and varies more."""
    path = simulated(folder / "real.h5", {"healthy": 0, "soft": 0.3}, 30, 4, STIFFNESSES * [0.9, 0.8, 1], 0.04)
    runs = signals(path)
    return runs, [write(folder / f"{day}.csv", run) for day, run in enumerate(runs["healthy"][:20])]


@pytest.mark.parametrize(("name", "found_as"), [("likelihood", {"soft", "unknown"}), ("discriminant", {"soft"})])
def test_an_aligned_classifier_clears_its_baseline_and_finds_damage(folder, real, tmp_path, name, found_as):
    """The likelihood's scores level off past a trained loss, so there it may see only a lesser damage."""
    runs, files = real
    detector = damageml.train(folder / "train.h5", detector=name, robustness=False).detector
    damageml.align(detector, files, tmp_path, rate=RATE, units="m/s2")
    aligned = damageml.load(tmp_path)

    def said(detector, state):
        windows = [cut(run, detector.inputs_.window) for run in runs[state]]
        return [detector.verdict(X, measured=detector is aligned)["prediction"] for X in windows]

    check = aligned.inputs_.alignment
    assert (check.held_out, check.condemned, check.too_few, check.failed) == (20, 0, False, False)
    assert check.false_alarms <= 1
    assert said(detector, "healthy").count("healthy") < 10
    assert said(aligned, "healthy").count("healthy") >= 28
    assert set(said(aligned, "soft")) == found_as


def test_align_says_when_it_has_too_few_files(cli, folder, real):
    words = "--rate", RATE, "--units", "m/s2"
    printed = cli("damageml", "align", folder / "likelihood", *real[1][:2], "-o", "aligned", *words).out
    assert "held-out pieces" in printed
    assert "Too few to show how often it errs: 2 recordings" in printed
    assert "too small" in cli("damageml", "predict", "aligned", real[1][0], *words).out


def test_a_detector_that_condemns_its_baseline_names_no_damage(folder, real):
    class Stubborn(type(damageml.detector("likelihood"))):
        def align_recordings(self, recordings, label):
            return self

    detector = damageml.train(folder / "train.h5", detector=Stubborn(), robustness=False).detector
    soft = [write(folder / f"soft-{run}.csv", X) for run, X in enumerate(signals(folder / "fresh.h5")["soft"][:5])]
    aligned = damageml.align(detector, soft, rate=RATE, units="m/s2")
    assert (aligned.inputs_.alignment.false_alarms, aligned.inputs_.alignment.failed) == (5, True)
    assert "false alarms" in judged(aligned, soft[0])["reason"]


def test_slowing_lowers_a_frequency_and_keeps_the_length():
    time = np.arange(4000)
    np.testing.assert_allclose(
        slowed(np.cos(0.2 * np.pi * (time[None] + 0.5)), 0.05)[0] * np.sqrt(1 / 0.95),
        np.cos(0.19 * np.pi * (time + 0.5)),
        atol=1e-6,
    )


def test_a_clock_offset_turns_the_phase_in_proportion_to_the_frequency():
    time = np.arange(4000) / 1000
    tones = np.tile(np.sin(2 * np.pi * 100 * time), (400, 1))
    moved = EVERYDAY["clock offsets"].apply(tones, 1000, np.random.default_rng(0))
    delays = np.angle(np.fft.rfft(moved)[:, 400] / np.fft.rfft(tones)[:, 400]) / (2 * np.pi * 100)
    assert delays.std() == pytest.approx(1e-4, rel=0.1)


def test_every_training_reports_its_robustness(folder):
    test = json.loads((folder / "likelihood/metrics.json").read_text())["robustness"]
    assert set(test["changes"]) == {"none", *EVERYDAY} - {"hum"}  # which is past this rate's filter
    assert test["changes"]["none"]["right"] == test["changes"]["load's level"]["right"] == 5
    assert (0.01 <= test["noticed_shift"] <= 0.1, test["blind"]) == (True, False)
    assert "clock offsets" in (folder / "likelihood/report.html").read_text(encoding="utf-8")


def test_a_blind_or_jumpy_detector_is_found_out(cli, folder, monkeypatch):
    from damageml.detectors import registry

    monkeypatch.setattr(registry, "_registered", {})

    @damageml.register
    class Loudness(damageml.Detector):
        def _learn(self, windows):
            self.classes_ = np.unique(windows.y)
            self.level_ = windows.read().std()

        def _evidence(self, windows):
            return {"level": windows.std(axis=(1, 2)).sum()}

        def conclude(self, evidence):
            ratio = evidence["level"] / evidence["windows"] / self.level_
            return {"prediction": "healthy" if 0.5 < ratio < 2 else "soft"}

        def arrays(self):
            return {"level": self.level_}

        def restore(self, arrays):
            self.level_ = arrays["level"]

    printed = cli("damageml", "train", folder / "train.h5", "-o", "out", "--detector=loudness").out
    for text in (printed, Path("out/report.html").read_text(encoding="utf-8")):
        assert "This detector is blind" in text
        assert "raised false alarms: load" in text
    assert "blind" in cli("damageml", "compare", folder / "train.h5", "--detectors=loudness").out
