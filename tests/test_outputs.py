"""Outputs never take the place of inputs, and survive odd disks, consoles and killed commands."""

import dataclasses
import errno
import io
import os
import shutil
import subprocess
import sys
import threading
import time
from pathlib import Path

import filelock
import h5py
import numpy as np
import pytest

import structsim as ss
import structsim.cli
from structsim.dataset import journal
from structsim.output import files, locks
from structsim.solvers.stopping import check_stop
from structsim.studies import runner, verification, workers
from tests.support import BURST, arrays

pytestmark = pytest.mark.usefixtures("cli")  # for its scratch folder
on_unix = pytest.mark.skipif(os.name != "posix", reason="it needs the modes, links and locks of Unix")
SHEAR = {"kind": "shear", "masses": 1000.0, "stiffnesses": [4e5, 3e5]}


def study(**more):
    return ss.Study(**{"structure": SHEAR, "runs": 2, "recording": {"rate": 50, "duration": 1}} | more)


def listing():
    return sorted(path.name for path in Path().iterdir())


RECORDS = 'structure = { kind = "asce" }\n[excitation]\nkind = "record"\ndt = 0.02\nunits = "m/s2"\n'
MATRICES = 'excitation = { kind = "white-noise", at = { nodes = "1" } }\n[structure]\nkind = "matrices"\n'


@pytest.mark.parametrize("command", ["generate", "export"])
@pytest.mark.parametrize(
    ("text", "victim"),
    [
        (RECORDS + 'records = "a.txt"', "a.txt"),
        (RECORDS + 'records = "a.txt"', "study.toml"),
        (RECORDS + 'records = "folder"', "folder/b.txt"),
        (RECORDS + 'records = { path = "a.txt", inventory = "station.xml" }', "station.xml"),
        (RECORDS + '[sweep]\nexcitation.records = ["a.txt", "folder"]', "folder/b.txt"),
        (RECORDS.replace('"record"', '"force"').replace("m/s2", "N") + 'file = "a.txt"', "a.txt"),
        (MATRICES + 'file = "1.npz"', "1.npz"),
        (MATRICES + 'M = "1.npz"\nK = "2.npz"', "2.npz"),
        (MATRICES + 'file = "1.npz"\n[sweep]\nstructure.file = ["1.npz", "2.npz"]', "2.npz"),
        ('structure = { kind = "tables", nodes = "nodes.csv", members = "members.csv" }', "members.csv"),
    ],
)
def test_force_never_replaces_a_file_that_the_study_reads(cli, command, text, victim):
    Path("folder").mkdir()
    for name in ("a.txt", "folder/b.txt", "station.xml"):
        np.savetxt(name, BURST.acceleration)
    for number in (1, 2):
        np.savez(f"{number}.npz", M=np.eye(2), K=number * 1e3 * np.array([[2, -1], [-1, 1]]))
    Path("nodes.csv").write_text("name,x,z,support,mass\na,0,0,fixed,0\nb,1,0,z,10\n")
    Path("members.csv").write_text("name,start,end,area\nbar,a,b,1e-7\n")
    Path("study.toml").write_text(text)
    before = Path(victim).read_bytes()
    assert "also an input" in cli("structsim", command, "study.toml", "-o", victim, "--force", status=2).err
    assert Path(victim).read_bytes() == before


def test_nor_one_that_python_read_before_the_study_was_made():
    np.savetxt("a.txt", BURST.acceleration)
    shake = ss.Recorded(records=ss.read_record("a.txt", dt=0.02, units="m/s2"))
    with pytest.raises(ss.InputError, match="also an input"):
        ss.generate(study(excitation=shake), "a.txt", force=True)


def test_nor_an_inventory_that_a_record_found_for_itself():
    Path("station.xml").write_text("<FDSNStationXML/>")
    record = dataclasses.replace(BURST, files=(Path("station.xml").absolute(),))
    with pytest.raises(ss.InputError, match="also an input"):
        ss.generate(study(excitation=ss.Recorded(records=record)), "station.xml", force=True)


@pytest.mark.parametrize("command", ["table", "report"])
def test_nor_the_dataset_that_is_shown(cli, command):
    ss.generate(study(), "a.h5")
    assert "also an input" in cli("structsim", command, "a.h5", "-o", "a.h5", "--force", status=2).err


def test_a_folder_named_like_a_setting_is_no_input():
    ss.generate(study(), "shear/a.h5")
    assert ss.generate(study(runs=3), "shear/a.h5").computed == 1


@on_unix
@pytest.mark.parametrize(
    "write",
    [
        lambda path: files.write_text(path, "new"),
        lambda path: ss.generate(study(runs=3), path),
        lambda path: ss.generate(study(seed=1), path, force=True),
    ],
)
def test_an_output_keeps_its_mode_and_its_link(write):
    real = ss.generate(study(), "store/real.h5").path
    real.chmod(0o640)
    before = real.read_bytes()
    Path("link.h5").symlink_to(real)
    write(Path("link.h5"))
    assert Path("link.h5").is_symlink()
    assert real.read_bytes() != before
    assert real.stat().st_mode & 0o777 == 0o640
    assert list(Path("store").iterdir()) == [real]


@on_unix
def test_a_pipe_is_not_replaced(cli):
    os.mkfifo("pipe")
    assert "device or a pipe" in cli("structsim", "init", "asce", "-o", "pipe", "--force", status=2).err


def test_the_longest_names_work():
    path = Path("橋" * 83 + ".h5")
    ss.generate(study(), path)
    ss.generate(study(seed=1), path, force=True)
    assert listing() == [path.name]


def test_force_keeps_the_old_dataset_when_the_new_study_is_refused():
    before = ss.generate(study(), "a.h5").path.read_bytes()
    endless = study(solver="opensees", step=1e-9, excitation=ss.Recorded(records=BURST))
    for name in ("a.h5", "b.h5"):
        with pytest.raises(ss.InputError, match="steps"):
            ss.generate(endless, name, force=True)
    assert Path("a.h5").read_bytes() == before
    assert listing() == ["a.h5"]


def test_leftovers_of_a_killed_command_go_and_a_live_ones_stay():
    code = "import os, pathlib, structsim.output.files as f\n"
    code += "with f.replacing(pathlib.Path('dead.html')) as s: s.write_text('half'); os._exit(1)"
    subprocess.run([sys.executable, "-c", code], check=False)
    assert any(name.endswith(".part") for name in listing())
    Path(".download.part").touch()
    with files.replacing(Path("live.csv")) as scratch:
        scratch.write_text("whole")
        files.write_text(Path("other.txt"), "")
    assert listing() == [".download.part", "live.csv", "other.txt"]
    assert Path("live.csv").read_text() == "whole"


@pytest.fixture
def no_locks(monkeypatch):
    """A disk that answers every request for a lock with ENOLCK."""
    opener = h5py.File.__init__

    def refuse(*_, **__):
        raise OSError(errno.ENOLCK, "No locks available")

    def open_without_locks(self, name, *arguments, **options):
        if isinstance(name, str | Path) and options.get("locking") is not False:
            refuse()
        opener(self, name, *arguments, **options)

    monkeypatch.setattr(filelock.FileLock, "acquire", refuse)
    monkeypatch.setattr(h5py.File, "__init__", open_without_locks)
    monkeypatch.setattr(locks, "_BEAT", 0.02)


@pytest.mark.usefixtures("no_locks")
def test_a_disk_without_locks_still_takes_one_command_at_a_time(monkeypatch):
    with files.claimed(Path("a.h5")), pytest.raises(ss.InputError, match="another command is writing"):
        ss.generate(study(), "a.h5")
    monkeypatch.setattr(locks, "_SILENCE", 0.1)
    Path(".a.h5.alive").write_text("of a killed command")
    ss.generate(study(), "a.h5")
    assert ss.generate(study(runs=3), "a.h5").computed == 1
    assert listing() == ["a.h5"]


def test_a_file_that_is_already_open_without_a_lock_opens_again():
    with h5py.File(ss.generate(study(), "a.h5").path, locking=False), ss.open_dataset("a.h5") as data:
        assert len(data.ok) == 2


def stop_in_a_commit(path):
    """Leave a journal that gives the file a new attribute, and is not yet replayed."""
    with pytest.MonkeyPatch.context() as patch, journal.Journaled(path) as disk, h5py.File(disk, "r+") as file:
        patch.setattr(journal, "recover", lambda _: None)
        file.attrs["note"] = "x" * 10_000


@pytest.mark.parametrize("backup", [{}, {"runs": 3}, {"seed": 1}])
def test_a_journal_is_not_replayed_into_a_backup(backup):
    saved = ss.generate(study(**backup), "backup.h5").path
    stop_in_a_commit(ss.generate(study(), "a.h5").path)
    shutil.copyfile(saved, "a.h5")
    assert ss.generate(study(**backup), "a.h5").computed == 0
    assert Path("a.h5").read_bytes() == saved.read_bytes()


def test_a_journal_follows_its_file_to_another_disk():
    stop_in_a_commit(ss.generate(study(), "here/a.h5").path)
    shutil.copytree("here", "there")
    with pytest.raises(ss.InputError, match="incomplete: it is being written, or its command was stopped"):
        ss.open_dataset("there/a.h5")
    assert ss.generate(study(), "there/a.h5").computed == 0
    with ss.open_dataset("there/a.h5") as data:
        assert "note" in data.attributes


def test_a_file_that_changes_under_its_reader_is_not_called_damaged():
    path = ss.generate(study(), "a.h5").path
    with ss.open_dataset(path) as data:
        with path.open("r+b") as file:
            file.truncate(2000)
        with pytest.raises(ss.InputError, match="is being written"):
            data.signal(1)


def test_a_console_that_lacks_a_letter_stops_nothing(monkeypatch):
    ss.generate(study(scenarios={"損傷": []}), "橋.h5")
    printed = {}
    for command in ("info", "table"):
        console = io.TextIOWrapper(io.BytesIO(), encoding="ascii", write_through=True)
        monkeypatch.setattr(sys, "stdout", console)
        monkeypatch.setattr(sys, "argv", ["structsim", command, "橋.h5"])
        with pytest.raises(SystemExit, match="0"):
            structsim.cli.main()
        printed[command] = console.buffer.getvalue().decode()
    assert printed["info"].startswith(r"\u6a4b.h5: 2 runs")
    assert "損傷" in printed["table"]


@pytest.mark.parametrize(("module", "work", "verify"), [(workers, "compute", 0), (verification, "_compare", 6)])
def test_ctrl_c_stops_running_work_and_drops_what_is_queued(monkeypatch, module, work, verify):
    if verify:
        ss.generate(study(runs=200), "a.h5")
    started, outlived = threading.Semaphore(0), []

    def endless(*_):
        started.release()
        for _ in range(1000):
            check_stop()
            time.sleep(0.01)
        outlived.append(True)

    def interrupt(*_):
        started.acquire()
        raise KeyboardInterrupt

    monkeypatch.setattr(module, work, endless)
    monkeypatch.setattr(verification if verify else runner, "wait", interrupt)
    with pytest.raises(KeyboardInterrupt):
        ss.generate(study(runs=200), "a.h5", workers=1, verify=verify)
    assert not outlived
    assert not started.acquire(blocking=False)
    if verify:
        assert len(arrays("a.h5")["run"]) == 200
