"""The tutorials, followed as they are written, and what their sentences claim."""

import functools
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import damageml
import structsim as ss
from manual.tutorials import TUTORIALS, follow, pictures

PAGES = {page.stem: page for page in TUTORIALS}
NUMBER = re.compile(r"([-+]?\d+(?:\.\d+)?)")
SIZE, INTENSITY, DRIFT = "structure.dampers.coefficient", "excitation.sa", "peak_drift[max]"


@pytest.fixture(scope="module")
def followed(tmp_path_factory):
    @functools.cache
    def once(name):
        folder = tmp_path_factory.mktemp(name)
        return folder, follow(PAGES[name], folder)

    return once


@pytest.fixture
def after(followed, monkeypatch):
    """Goes to the folder in which a tutorial was followed."""
    return lambda name: monkeypatch.chdir(followed(name)[0])


def begins_like(printed, shown):
    """The same words, and numbers that differ only as another machine's rounding may make them."""
    ours, theirs = (NUMBER.sub(r" \1 ", line).split() for line in (printed, shown))
    return len(ours) >= len(theirs) and all(map(is_alike, ours, theirs))


def is_alike(printed, shown):
    if not (NUMBER.fullmatch(printed) and NUMBER.fullmatch(shown)):
        return printed.rstrip(",") == shown.rstrip(",")
    decimals = len(shown.partition(".")[2])
    return float(printed) == pytest.approx(float(shown), rel=0.02, abs=3 * 10.0**-decimals if decimals else 0)


def test_a_line_with_another_word_or_number_is_not_taken_for_the_one_shown():
    assert begins_like("a.csv  0  storey-3  loss 19.3%  100.0%", "a.csv 0 storey-3 loss 19.2%")
    for line in ("a.csv 0 storey-2 loss 19.2%", "a.csv 0 storey-3 loss 21.0%", "a.csv 0 healthy", "a.csv 0 storey-3"):
        assert not begins_like(line, "a.csv 0 storey-3 loss 19.2%")


@pytest.mark.parametrize("name", PAGES)
def test_a_tutorial_prints_and_draws_what_it_shows(followed, name):
    folder, outputs = followed(name)
    assert outputs
    for shown, printed in outputs:
        remaining = iter(printed.splitlines())
        for line in filter(None, shown.splitlines()):
            assert any(begins_like(own, line) for own in remaining), f"{line!r} is not in\n{printed}"
    assert pictures(PAGES[name])
    for picture in pictures(PAGES[name]):
        assert (folder / picture.name).is_file()
        assert picture.stat().st_size < 100_000


def frequency_falls(structure, storey):
    return (
        1 - structure.damaged(ss.Damage(members=storey, loss=0.2)).modes().frequencies / structure.modes().frequencies
    )


def test_the_own_building_changes_little_and_its_detector_judges_modes(after):
    after("own-building")
    building = ss.load_study("building.toml").healthy
    first, third = frequency_falls(building, "storey-1"), frequency_falls(building, "storey-3")
    assert max(*first, *third) < 0.05
    assert (first.argmax(), third.argmax()) == (0, 1)
    with ss.open_dataset("building.h5") as data:
        assert 0.04 < np.abs(data["floor_mass"] - 1).max() <= 0.05
        assert 0.02 < np.abs(data["stiffness"] - 1).max() <= 0.03
    metrics = json.loads(Path("detector/metrics.json").read_text(encoding="utf-8"))
    assert (metrics["method"], metrics["window"]) == ("modal", 120 * 50)
    assert Path("detector/report.html").is_file()


def test_larger_dampers_cut_the_drift_at_a_price(after):
    after("earthquakes")
    runs = pd.read_csv("runs.csv")
    assert (runs["status"] == "ok").all()
    assert (runs.groupby("group").size() == 18).all()  # every combination has the same motions
    drift = runs.pivot_table(DRIFT, INTENSITY, SIZE, aggfunc="median")
    assert (np.diff(drift, axis=1) < 0).all()
    assert (drift[400e3] / drift[50e3])[[4, 15]].tolist() == pytest.approx([0.4, 0.5], abs=0.03)
    force = runs.pivot_table("damper_force[max]", INTENSITY, SIZE, aggfunc="median")
    assert (force[400e3] > 5 * force[50e3]).all()
    width = runs.pivot_table(DRIFT, INTENSITY, SIZE, aggfunc=lambda own: own.quantile(0.84) - own.quantile(0.16))
    assert (width.loc[15] > 5 * width.loc[4]).all()


def test_the_fragility_curves_tell_apart_only_the_sizes_that_the_page_says(after):
    after("earthquakes")
    fragility = ss.fragility("dampers.h5")
    small, middle, large = (fragility[case, "severe"].median_interval for case in fragility.cases)
    assert small[1] < large[0] < middle[1]


def test_the_stated_step_gives_the_drifts_that_a_chosen_one_does(after):
    after("earthquakes")
    study = (
        ss.load_study("dampers.toml")
        .changed("step", None)
        .changed("sweep", {"same_excitation": True, SIZE: [400e3], INTENSITY: [15]})
    )
    with ss.open_dataset(ss.generate(study, "chosen.h5").path) as data:
        chosen = data.table()
    stated = pd.read_csv("runs.csv").set_index([SIZE, INTENSITY]).loc[400e3, 15]
    assert stated[DRIFT].to_numpy() == pytest.approx(chosen[DRIFT].to_numpy(), rel=0.01)


def test_calibration_finds_the_stand_in_but_for_its_masses(after):
    after("measurements")
    masses = [126e3, 117e3, 123e3, 88e3]
    factors = np.array([410e6, 330e6, 300e6, 180e6]) / [320e6, 300e6, 260e6, 200e6]
    assert factors.round(2).tolist() == [1.28, 1.10, 1.15, 0.90]
    recordings = ss.identify_files("baseline", map="sensors.toml")
    rough = ss.load_study("rough.toml")
    calibration = ss.calibrate(rough, recordings)
    for storey, factor in enumerate(factors, 1):
        low, high = calibration.estimates[f"stiffness_factors.storey-{storey}"].interval
        assert low < factor < high

    measured = calibration.after.measured.frequencies
    error = 1 - rough.healthy.modes().frequencies[0] / measured[0]
    assert error > 0.07 > max(frequency_falls(rough.healthy, f"storey-{storey}").max() for storey in range(1, 5))
    weighed = ss.calibrate(ss.load_study("rough.toml", [f"structure.masses={masses}"]), recordings)
    assert weighed.study.healthy.modes().frequencies == pytest.approx(measured, rel=0.005)  # and not 1.2%


def test_a_real_loggers_volts_and_sign_give_the_same_verdict(after):
    after("measurements")
    (wiring,) = re.findall(r"`(AI0 = {.*?})`", PAGES["measurements"].read_text(encoding="utf-8"))
    Path("volts.toml").write_text(Path("sensors.toml").read_text().replace('AI0 = "floor-1/x"', wiring))
    log = pd.read_csv("june.csv")
    log["AI0 (V)"] = -log.pop("AI0 (g)") / 0.98
    log.to_csv("volts.csv", index=False)
    (in_g,) = damageml.predict("aligned", "june.csv", map="sensors.toml")
    (in_volts,) = damageml.predict("aligned", "volts.csv", map="volts.toml")
    assert in_volts["prediction"] == "storey-3"
    assert in_volts["loss"]["storey-3"]["loss"] == pytest.approx(in_g["loss"]["storey-3"]["loss"], abs=1e-3)
