"""Runs of one prescribed load are not independent: whole loads are held out, and a score from one load says so."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

import damageml
import structsim as ss
from damageml.data.runs import runs_of

ALONE = "for that load alone"
IMPACT = {"kind": "impact", "at": {"floors": [1]}, "time": 0.1}
SWEEP = {"kind": "sweep", "at": "ground", "start": 1, "end": 30, "duration": 2}
FORCE = {"kind": "force", "at": {"floors": [1]}, "values": np.random.default_rng(0).normal(size=200), "dt": 0.01}
CONTACTS = {"excitation.contact": [0.005, 0.01, 0.02, 0.03, 0.04]}
STATES = {"healthy": [], "soft": {"members": "storey-1", "loss": 0.3}}


def simulated(path, excitation=IMPACT, noise=0.05, runs=6, scenarios=STATES, **more):
    study = ss.Study(
        structure={"kind": "shear", "masses": 1e3, "stiffnesses": [8e6, 6e6], "damping": 0.02},
        excitation=excitation,
        recording={"rate": 100, "duration": 2, "noise": noise},
        scenarios=scenarios,
        runs=runs,
        **more,
    )
    return ss.generate(study, path).path


def with_groups(path, groups):
    with h5py.File(path, "r+") as file:
        file["group"][:] = groups(file)
    return path


def one_a_run(file):
    """As files up to release 0.2 have them."""
    return np.arange(len(file["group"])) + 1


def one_a_load(file):
    return np.unique(file["excitation.contact"][:], return_inverse=True)[1] + 1 if "excitation.contact" in file else 1


@pytest.fixture(params=[one_a_run, one_a_load])
def groups(request):
    return request.param


@pytest.mark.parametrize("excitation", [IMPACT, SWEEP, FORCE], ids=lambda table: table["kind"])
def test_noisy_repeats_train_and_the_score_says_what_it_holds_for(tmp_path, excitation, groups):
    data = with_groups(simulated(tmp_path / "a.h5", excitation), groups)
    done = damageml.train(data)
    assert (len(done.split.train), len(done.split.test)) == (10, 2)
    assert done.metrics["one_load"]
    assert ALONE in done.metrics["caveats"][0]
    assert damageml.evaluate(done.detector, data)["left_out"]["seen_in_training"] == 10
    fresh = damageml.evaluate(done.detector, with_groups(simulated(tmp_path / "b.h5", excitation, seed=1), groups))
    assert (fresh["runs"], fresh["one_load"]) == (12, True)


def test_every_command_that_gives_a_score_gives_the_caveat(cli):
    simulated("a.h5")
    for line in (
        "train a.h5 -o out",
        "train a.h5 -o each --each --channels floor-1/x",
        "evaluate out a.h5",
        "compare a.h5 --detectors default,likelihood",
        "sensors a.h5 -k 1",
    ):
        assert ALONE in cli("damageml", *line.split()).out, line
    for line in ("evaluate out a.h5", "compare a.h5 --detectors default", "sensors a.h5 -k 1"):
        assert ALONE in cli("damageml", *line.split(), "--json").out, line
    assert json.loads(Path("out/metrics.json").read_text())["one_load"]
    assert ALONE in Path("out/report.html").read_text(encoding="utf-8")


def test_whole_loads_are_held_out(tmp_path, groups):
    data = with_groups(simulated(tmp_path / "a.h5", runs=2, sweep=CONTACTS | {"load": [1, 2]}), groups)
    done = damageml.train(data, test=0.4)
    with ss.open_dataset(data) as dataset:
        train, test = (set(dataset["excitation.contact"][rows]) for rows in done.split)
    assert (len(train), len(test), train & test) == (3, 2, set())
    assert (done.metrics["one_load"], done.metrics["caveats"]) == (False, [])
    assert damageml.train(data, test=0.2).metrics["one_load"]  # a single load is held out
    again = with_groups(simulated(tmp_path / "b.h5", runs=2, sweep=CONTACTS | {"load": [1, 2]}, seed=1), groups)
    assert damageml.evaluate(done.detector, again)["left_out"]["seen_in_training"] == 24


def test_a_stronger_blow_is_the_same_load(tmp_path):
    data = simulated(tmp_path / "a.h5", runs=3, sweep={"excitation.peak": [500, 1000, 2000]})
    assert damageml.train(data, test=0.6).metrics["one_load"]


def test_noise_free_copies_are_never_on_both_sides(tmp_path):
    with pytest.raises(ss.InputError, match="differ in load or in noise"):
        damageml.split(simulated(tmp_path / "a.h5", noise=0))
    mixed = simulated(tmp_path / "b.h5", sweep={"recording.noise": [0, 0.05]})
    with ss.open_dataset(mixed) as data:
        sides_with_copies = [(data["recording.noise"][rows] == 0).any() for rows in damageml.split(data)]
    assert sum(sides_with_copies) == 1


def test_repeats_keep_the_numbers_that_earlier_detectors_remember(tmp_path):
    """The numbers are the groups that release 0.2 stores for this study."""
    with ss.open_dataset(simulated(tmp_path / "a.h5", runs=3, sweep={"load": [1, 2]})) as data:
        assert runs_of(data).group[:3].tolist() == [95416251041964, 20519430388278, 149722118305723]


def test_a_locator_that_learns_from_one_of_two_loads_still_validates(tmp_path):
    scenarios = {"healthy": [], "one": {"members": "*", "pick": 1, "loss": {"uniform": [0.1, 0.4]}}}
    data = simulated(tmp_path / "a.h5", SWEEP, runs=40, scenarios=scenarios, sweep={"excitation.end": [30, 30.1]})
    assert damageml.train(data, detector="locator").metrics["found"]["share"] > 0.9


def test_random_loads_need_no_caveat_and_warnings_are_passed_on(tmp_path):
    data = simulated(tmp_path / "a.h5", {"kind": "white-noise"})
    plain = damageml.train(data).metrics
    assert (plain["one_load"], plain["caveats"]) == (False, [])
    warned = shutil.copy(data, tmp_path / "b.h5")
    with h5py.File(warned, "r+") as file:
        for name, text in (("status_kind", "ok"), ("warning", "the drift reached 40%")):
            file.pop(name, None)
            file.create_dataset(name, data=[text] * 12, dtype=h5py.string_dtype()).dims[0].attach_scale(file["run"])
    metrics = damageml.train(warned).metrics
    assert metrics["accuracy"] == plain["accuracy"]
    assert metrics["caveats"] == ["The simulation warns about 2 of these test runs, such as: the drift reached 40%"]
