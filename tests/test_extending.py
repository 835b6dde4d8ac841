"""What a dataset keeps when it is extended, repaired, replaced, or brought up from an earlier release."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray

import structsim as ss
from structsim.dataset.status import Status, StatusKind
from structsim.studies import runner
from structsim.studies.cases import Cases
from structsim.studies.keys import replaced
from tests.support import BURST, FIXTURES, arrays

pytestmark = pytest.mark.usefixtures("cli")  # for its scratch folder
SHEAR = {"kind": "shear", "masses": 1000.0, "stiffnesses": [4e5, 3e5]}


def study(**more):
    settings = {"structure": SHEAR, "runs": 2, "recording": {"rate": 50, "duration": 1}}
    return ss.Study(**settings | {"scenarios": {"a": [], "b": []}} | more)


def first_release(**more):
    """The study of the dataset that release 0.1.0 made."""
    settings = {
        "seed": 1,
        "runs": 3,
        "structure": {"kind": "asce", "dofs": 12, "mass": "asymmetric"},
        "sensors": {"floors": 4, "directions": ["x", "y"]},
        "recording": {"noise": 0.05, "duration": 2, "store": ["acceleration", "excitation"]},
        "scenarios": {"healthy": [], "dp2": "dp2"},
    }
    return ss.Study(**settings | more)


def test_users_additions_survive_and_follow_their_runs(cli):
    ss.generate(study(), "a.h5")
    with h5py.File("a.h5", "r+") as file:
        file.attrs["project"] = "Bridge 7"
        file["acceleration"].attrs["checked"] = np.float32(2)
        file.create_dataset("score", data=[1.0, 2, 3, 4], compression="gzip").attrs["units"] = "1"
        file["source"] = np.array(["w", "x", "y", "z"], h5py.string_dtype())  # a name that measured datasets use
        file["notes/fold"] = [[1, 1], [2, 2], [3, 3], [4, 4]]
        file["notes"].attrs["by"] = "me"
        file["constant"] = 9.81
        file["alias"] = h5py.SoftLink("/acceleration")
        file["by_state"] = [[1.0, 2, 3, 4], [5, 6, 7, 8]]
        for dimension, axis in zip(file["by_state"].dims, ("state", "run"), strict=True):
            dimension.attach_scale(file[axis])
    assert ss.generate(study(), "a.h5").computed == 0
    assert ss.generate(study(runs=3, scenarios={"b": [], "new": [], "a": []}), "a.h5").computed == 5
    old_rows, nan = [6, 7, 0, 1], np.nan
    with h5py.File("a.h5") as file:
        assert (file.attrs["project"], file["acceleration"].attrs["checked"]) == ("Bridge 7", 2)
        np.testing.assert_equal(file["score"][:], [3, 4, nan, nan, nan, nan, 1, 2, nan])
        assert (file["score"].compression, file["score"].attrs["units"]) == ("gzip", "1")
        assert file["source"].asstr()[:][old_rows].tolist() == ["w", "x", "y", "z"]
        assert file["notes/fold"][:, 0].tolist() == [3, 4, 0, 0, 0, 0, 1, 2, 0]
        assert (file["notes"].attrs["by"], file["constant"][()], file["alias"].shape[0]) == ("me", 9.81, 9)
        np.testing.assert_equal(file["by_state"][:][:, old_rows], [[5, 6, 7, 8], [nan] * 4, [1, 2, 3, 4]])
        assert file["by_state"].dims[1][0].name == "/run"
    with ss.open_dataset("a.h5") as data:
        assert data.table()["score"][6] == 1
    assert "signals: acceleration (m/s2)\n" in cli("structsim", "info", "a.h5").out


def test_an_array_added_with_xarray_survives():
    ss.generate(study(), "a.h5")
    xarray.Dataset({"fold": (("run", "split"), np.eye(4, 2))}).to_netcdf("a.h5", mode="a", engine="h5netcdf")
    ss.generate(study(runs=3), "a.h5")
    with xarray.open_dataset("a.h5") as data:
        assert data.fold.dims == ("run", "split")
        np.testing.assert_equal(data.fold.values[:3], [[1, 0], [0, 1], [np.nan, np.nan]])


def test_a_users_array_is_never_taken_for_ours():
    ss.generate(study(), "a.h5")
    with h5py.File("a.h5", "r+") as file:
        file["severity"] = np.arange(4.0)
    random = {"a": [], "b": [], "c": {"members": "*", "pick": 1, "loss": 0.5}}
    with pytest.raises(ss.InputError, match="an array of your own, 'severity'"):
        ss.generate(study(scenarios=random), "a.h5")


def test_a_result_that_is_missing_is_computed_and_never_left_as_nan():
    whole = arrays(ss.generate(study(runs=3), "whole.h5").path)
    ss.generate(study(), "a.h5")
    with h5py.File("a.h5", "r+") as file:
        del file["rms_acceleration"]
    assert ss.generate(study(runs=3), "a.h5").recomputed == 4
    np.testing.assert_equal(arrays("a.h5"), whole)


def interrupted(*arguments, **options):
    """Generate the first row, and then press Ctrl-C."""
    fill = runner._fill

    def fill_one(path, plan, missing, team, **more):
        fill(path, plan, missing[:1], team, **more)
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(runner, "_fill", fill_one)
        with pytest.raises(KeyboardInterrupt):
            ss.generate(*arguments, **options)


def test_an_interrupted_replacement_keeps_the_old_file_and_carries_on():
    before = ss.generate(study(), "a.h5").path.read_bytes()
    interrupted(study(seed=2), "a.h5", force=True)
    interrupted(study(seed=1), "a.h5", force=True)
    assert Path("a.h5").read_bytes() == before
    assert ss.generate(study(seed=1), "a.h5", force=True).computed == 3
    assert [path.name for path in Path().iterdir()] == ["a.h5"]
    np.testing.assert_equal(arrays("a.h5"), arrays(ss.generate(study(seed=1), "b.h5").path))


def test_an_extension_that_was_begun_by_mistake_can_be_taken_back():
    with h5py.File(ss.generate(study(), "a.h5").path, "r+") as file:
        file["mine"] = np.arange(8).reshape(4, 2)
    before = arrays("a.h5")
    interrupted(study(runs=500, scenarios={"a": [], "c": [], "b": []}), "a.h5")
    assert ss.generate(study(runs={"a": 3, "b": 2}), "a.h5").computed == 0
    after = arrays("a.h5")
    for name in ("mine", "acceleration"):
        np.testing.assert_equal(after[name][[0, 1, 3, 4]], before[name])


@pytest.mark.parametrize("runs", [3, 4])
def test_a_file_of_an_earlier_release_is_computed_again(capsys, runs):
    shutil.copyfile(FIXTURES / "dataset-v1.h5", "a.h5")
    with h5py.File("a.h5", "r+") as file:
        file["mine"] = np.arange(6.0)
        file.attrs["verification"] = json.dumps([{"scenario": "dp2"}])
    before = Path("a.h5").read_bytes()
    interrupted(first_release(runs=runs), "a.h5")
    assert Path("a.h5").read_bytes() == before
    done = ss.generate(first_release(runs=runs), "a.h5")
    assert (done.recomputed, done.verification) == (6, [])
    assert "earlier release" in capsys.readouterr().err
    stored = arrays("a.h5")
    assert stored.pop("mine")[stored["number"] < 3].tolist() == list(range(6))
    assert np.isfinite(stored["rms_acceleration"]).all()
    np.testing.assert_equal(stored, arrays(ss.generate(first_release(runs=runs), "b.h5").path))
    assert ss.generate(first_release(runs=runs), "a.h5").computed == 0


def test_one_of_another_study_is_refused_with_the_upgrade_step():
    shutil.copyfile(FIXTURES / "dataset-v1.h5", "a.h5")
    with pytest.raises(ss.InputError, match=r"earlier release.*seed differs.*--force"):
        ss.generate(first_release(seed=2), "a.h5")
    with h5py.File("a.h5", "r+") as file:
        file["node_position"][:, 2] *= 2  # which the first digests did not cover
    with pytest.raises(ss.InputError, match=r"earlier release.*structure differs"):
        ss.generate(first_release(), "a.h5")


def test_one_of_a_later_release_is_not_continued():
    with h5py.File(ss.generate(study(), "a.h5").path, "r+") as file:
        file.attrs["results_version"] += 1
    with pytest.raises(ss.InputError, match="upgrade structsim"):
        ss.generate(study(runs=3), "a.h5")


def test_an_old_files_kinds_come_from_its_messages():
    shutil.copyfile(FIXTURES / "dataset-v1.h5", "a.h5")
    messages = {
        "ok": "ok",
        "it collapsed: a storey's drift passed 20%": "collapsed",
        "it did not converge at 1.20 s": "diverged",
        "the response overflowed; check the units of the load and the structure": "diverged",
        "OpenSees crashed with status -11: ": "crashed",
        "OpenSees cannot offset a mass from 'a', which follows a rigid floor": "refused",
    }
    with h5py.File("a.h5", "r+") as file:
        file["status"][:] = list(messages)
        file["status"].attrs.pop("crc32", None)
    with ss.open_dataset("a.h5") as data:
        assert data.status_kind.tolist() == list(messages.values())
        assert (data.results_version, data.warnings) == (1, {})


def test_only_a_crash_is_tried_again(monkeypatch):
    failures = {"a": Status(StatusKind.CRASHED, "it died"), "b": Status(StatusKind.REFUSED, "OpenSees cannot")}
    with monkeypatch.context() as patch:
        patch.setattr(Cases, "compute", lambda _, runs: [(failures[run.scenario], {}) for run in runs])
        ss.generate(study(), "a.h5")
    assert ss.generate(study(runs={"a": 2, "b": 3}), "a.h5").computed == 3
    assert arrays("a.h5")["status_kind"].tolist() == ["ok", "ok", "refused", "refused", "ok"]


def test_a_value_that_does_not_fit_fails_its_run_and_is_never_padded(monkeypatch):
    ok = Status(StatusKind.OK, "ok")
    monkeypatch.setattr(Cases, "compute", lambda _, runs: [(ok, {"loss": np.zeros(3)}) for _ in runs])
    assert ss.generate(study(), "a.h5").failures == {"it has 3 locations, and all runs of this dataset have 2": 4}


def record(seed):
    return ss.Record(np.random.default_rng(seed).normal(size=50), 0.02, f"record-{seed}")


@pytest.mark.parametrize(
    ("settings", "counts"),
    [
        ({"excitation": {"kind": "record", "records": [record(k) for k in range(11)]}}, [11]),
        ({"excitation": {"kind": "record", "records": [[record(0), record(1)], [record(2), record(3)]]}}, [2]),
        ({"sweep": {"excitation.records": [record(0), [record(1), record(2)]], "load": [1, 2]}}, [1, 1, 2, 2]),
        ({"sweep": {"same_excitation": True, "excitation.pga": [1, 2]}}, [3, 3]),
        ({"sweep": {"excitation": [{"kind": "record"}, {"kind": "hht"}]}}, [3, 20]),
        ({"runs": 5}, [5]),
    ],
)
def test_each_record_runs_once_by_default(settings, counts):
    shaken = ss.Study(**{"structure": {"kind": "asce"}, "excitation": {"kind": "record"}, "history": False} | settings)
    assert np.bincount(arrays(ss.generate(shaken, "a.h5").path)["point"]).tolist() == counts


def test_a_file_with_repeated_records_says_how_to_keep_them():
    shaken = {"structure": SHEAR, "excitation": ss.Recorded(records=BURST), "history": False}
    ss.generate(ss.Study(**shaken, runs=20), "a.h5")
    with pytest.raises(ss.InputError, match="runs = 20 would keep them"):
        ss.generate(ss.Study(**shaken), "a.h5")


@pytest.mark.parametrize(
    ("load", "key", "values"),
    [
        ({"kind": "impact"}, "excitation.contact", [0.01, 0.1]),
        ({"kind": "sweep", "start": 1, "end": 5}, "excitation.end", [5, 9]),
        ({"kind": "force", "values": [0, 1, 0], "dt": 0.1}, "excitation.values.1", [1, 2]),
    ],
)
def test_runs_of_one_prescribed_load_share_a_group_whatever_their_noise(load, key, values):
    load = load | {"at": {"floors": 2}}
    noisy = {"rate": 50, "duration": 1, "noise": 0.2}
    swept = arrays(ss.generate(study(excitation=load, recording=noisy, sweep={key: values}), "a.h5").path)
    assert len(set(swept["group"])) == len(set(zip(swept["group"], swept[key], strict=True))) == 2
    alone = arrays(ss.generate(study(excitation=replaced(load, key.split(".")[1:], values[1]), seed=5), "b.h5").path)
    assert set(alone["group"]) == set(swept["group"][swept[key] == values[1]])
    drawn = study(excitation=load, vary={key: {"choice": values}}, runs=6, history=False)
    drawn = arrays(ss.generate(drawn, "c.h5").path)
    assert len(set(drawn["group"])) == len(set(zip(drawn["group"], drawn[key], strict=True))) == 2


EVEN = {"kind": "shear", "masses": 1000.0, "stiffnesses": 4e5, "storeys": 3}
FIXED_AXES = {"sensors": {"floors": 1}, "locations": {"foot": "storey-1"}, "history": False}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"vary": {"structure.storeys": {"choice": [3, 5]}}}, "drawn as 5: it changes the channels"),
        ({"vary": {"structure.storeys": {"choice": [3, 5]}}, "sensors": {"floors": 1}}, "changes the (loc|storey)"),
        ({"vary": {"structure.storeys": {"choice": [3, 5]}}, **FIXED_AXES}, "changes the (number of modes|storeys)"),
        ({"sweep": {"structure.storeys": [5, 3]}, **FIXED_AXES}, "changes the (number of modes|storeys)"),
        ({"vary": {"structure.storeys": {"choice": [3, 3.5, 4]}}}, "drawn as 3.5"),
        ({"sweep": {"structure.storeys": [4]}, "vary": {"floor_mass": {"uniform": [1, 2]}}}, "changes the levels"),
    ],
)
def test_a_study_whose_runs_would_differ_in_their_axes_is_refused(settings, message):
    with pytest.raises(ss.InputError, match=message):
        ss.generate(study(structure=EVEN, **settings), "a.h5")
    assert not list(Path().iterdir())


def test_warnings_are_stored_counted_and_printed(cli):
    words = "generate", "shear", "-o", "a.h5", "--set=runs=1", "--set=recording.duration=1"
    printed = cli("structsim", *words, "--set=sweep.load=[1, 1e6]")
    with ss.open_dataset("a.h5") as data:
        assert ((data["warning"] != "") == (data["load"] > 1)).all()
        (phrase, count), *_ = data.warnings.items()
    assert f"warning in {count} of {2 * count} runs: {phrase}" in printed.err
    assert f"{count} with a warning: {phrase}" in cli("structsim", "info", "a.h5").out
    extended = ss.load_study("shear", ["runs=2", "recording.duration=1", "sweep.load=[1, 1e6]"])
    assert ss.generate(extended, "a.h5").warnings[phrase] == 2 * count


def test_a_complex_array_follows_its_runs():
    ss.generate(study(), "a.h5")
    with h5py.File("a.h5", "r+") as file:
        file["transfer"] = np.array([1j, 2j, 3j, 4j], np.complex64)
    ss.generate(study(runs=3), "a.h5")
    with h5py.File("a.h5") as file:
        np.testing.assert_equal(file["transfer"][:], [1j, 2j, np.nan, 3j, 4j, np.nan])


@pytest.mark.parametrize("as_attribute", [True, False])
def test_a_reference_is_never_left_dangling(as_attribute):
    ss.generate(study(), "a.h5")
    with h5py.File("a.h5", "r+") as file:
        holder = file.attrs if as_attribute else file
        holder["best"] = np.array([file["acceleration"].ref], h5py.ref_dtype)
    before = Path("a.h5").read_bytes()
    with pytest.raises(ss.InputError, match="references do not survive"):
        ss.generate(study(runs=3), "a.h5")
    assert Path("a.h5").read_bytes() == before
