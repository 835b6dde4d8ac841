"""`predict` and `align` read what `import` reads, with its options, and replace none of it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.signal import lfilter

import damageml
import structsim as ss

RATE = 100
PITCH = {"healthy": 10, "soft": 6}  # Hz


def shaking(state, seed, seconds):
    """Two channels of an oscillator under white noise, in cm/s2."""
    pole = 0.95 * np.exp(2j * np.pi * PITCH[state] / RATE)
    noise = np.random.default_rng(seed).normal(size=(2, seconds * RATE))
    return lfilter([1], np.poly([pole, pole.conjugate()]).real, noise)


def write_event(folder, signals, day=4):
    """A CSMIP file for each channel."""
    folder.mkdir(parents=True)
    for number, values in enumerate(signals, 1):
        header = ["Corrected accelerogram", f"Start time: 3/{day:02}/21, 05:06: 7.0 UTC", f"Chan {number:2}:  Tran"]
        size = f"{len(values):6} points of accel data equally spaced at {1 / RATE:.3f} sec, in cm/sec2. (8f10.5)"
        rows = ["".join(f"{value:10.5f}" for value in row) for row in values.reshape(-1, 8)]
        (folder / f"CHAN{number:03}.V2").write_text("\n".join([*header, *["-"] * 25, size, *rows, "/&\n"]))
    return folder


@pytest.fixture(scope="module")
def station(tmp_path_factory):
    """A detector that learnt from events, and one more event that turns from healthy to soft after 20 s."""
    top = tmp_path_factory.mktemp("station")
    for place, state in enumerate(PITCH):
        for day in range(1, 9):
            write_event(top / "events" / state / str(day), shaking(state, [place, day], 20), day)
    ss.import_measured(top / "events", top / "events.h5")
    damageml.train(top / "events.h5", top / "detector", detector="discriminant", window=500)
    write_event(top / "new", np.hstack([shaking("healthy", 1, 20), shaking("soft", 2, 20)]))
    shutil.make_archive(top / "new", "zip", top / "new")
    (top / "new.V2").write_text("".join(file.read_text() for file in sorted((top / "new").iterdir())))
    return top


@pytest.mark.parametrize("name", ["new", "new.zip", "new.V2"])
def test_a_part_of_an_event_is_judged(cli, station, name):
    words = "damageml", "predict", station / "detector", station / name, "--channels", "chan-1,chan-2", "--json"
    (early,) = json.loads(cli(*words, "--end", 20).out)
    (late,) = damageml.predict(station / "detector", station / name, start=20, report="why.html")
    assert (early["prediction"], early["windows"]) == ("healthy", 4)
    assert (late["prediction"], late["windows"]) == ("soft", 4)


def test_a_folder_of_events_stands_for_each(cli, station):
    verdicts = damageml.predict(station / "detector", station / "events/soft")
    assert [Path(verdict["file"]).name for verdict in verdicts] == list("12345678")
    cli("damageml", "align", station / "detector", station / "events/healthy", "-o", "aligned", "--start", 5)
    assert damageml.load("aligned").inputs_.aligned_on == 8 * 3


def test_a_part_of_a_datasets_runs_is_judged(station):
    assert damageml.predict(station / "detector", station / "events.h5", start=5, end=15)[0]["windows"] == 2
    assert "shorter" in damageml.predict(station / "detector", station / "events.h5", start=50)[0]["status"]


@pytest.mark.parametrize("target", ["new/CHAN002.V2", "new.zip", "station.xml"])
def test_no_report_replaces_an_input(cli, station, target):
    shutil.copytree(station / "new", "new")
    shutil.copy(station / "new.zip", "new.zip")
    Path("station.xml").write_text("<xml/>")
    before = Path(target).read_bytes()
    words = "predict", station / "detector", "new", "new.zip", "--inventory", "station.xml"
    assert "input" in cli("damageml", *words, "--report", target, "--force", status=2).err
    assert Path(target).read_bytes() == before


def test_no_aligned_detector_replaces_an_input(cli, station):
    Path("out").mkdir()
    Path("out/detector.json").write_text("<xml/>")
    words = "align", station / "detector", station / "new", "--inventory", "out/detector.json"
    assert "input" in cli("damageml", *words, "-o", "out", "--force", status=2).err
