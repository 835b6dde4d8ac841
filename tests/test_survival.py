"""Real processes, really stopped: signals, a full disk, and a cluster that loses a worker."""

import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from multiprocessing import get_context
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import structsim as ss
from structsim.dataset import journal
from tests.support import BURST, arrays, small, spring

resource = pytest.importorskip("resource", reason="these tests need the signals and limits of Unix")

BIN = Path(sys.executable).parent
SETTINGS = ["runs=200", "recording.duration=1"]


def command(path, *more, **options):
    words = [BIN / "structsim", "generate", "asce-field", "-o", path, *(f"--set={item}" for item in SETTINGS), *more]
    return subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def finished(path):
    with suppress(ss.InputError, OSError), ss.open_dataset(path, partial=True) as data:
        return len(data.ok)
    return 0


def wait_for_runs(process, path, count):
    while (done := finished(path)) <= count:
        assert process.poll() is None, process.communicate()
        time.sleep(0.02)
    return done


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    return arrays(ss.generate(ss.load_study("asce-field", SETTINGS), tmp_path_factory.mktemp("whole") / "a.h5").path)


def test_after_ctrl_c_and_kill_the_same_command_carries_on(tmp_path, undisturbed):
    path, done = tmp_path / "a.h5", 0
    for stop in (signal.SIGKILL, signal.SIGINT):
        with command(path, "--workers=1", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
            done = wait_for_runs(process, path, done)
            process.send_signal(stop)
            assert "Traceback" not in process.communicate()[1]
        with pytest.raises(ss.InputError, match="incomplete"):
            ss.open_dataset(path)
    assert 0 < ss.generate(ss.load_study("asce-field", SETTINGS), path).computed <= 1400 - done
    np.testing.assert_equal(arrays(path), undisturbed)
    assert [file.name for file in tmp_path.iterdir()] == ["a.h5"]


def test_after_a_full_disk_the_same_command_carries_on(tmp_path, undisturbed):
    path = tmp_path / "a.h5"
    for room in (50_000, 20_000_000):  # the system refuses to let the file grow past this, as a full disk does
        process = command(
            path, "--workers=1", preexec_fn=lambda n=room: resource.setrlimit(resource.RLIMIT_FSIZE, (n, n))
        )
        message = process.communicate()[1]
        assert (process.returncode, "Traceback" in message, "File too large" in message) == (2, False, True)
    assert ss.generate(ss.load_study("asce-field", SETTINGS), path).computed < 1400
    np.testing.assert_equal(arrays(path), undisturbed)


def test_a_second_process_is_refused_and_harms_nothing(tmp_path, undisturbed):
    with command(tmp_path / "a.h5", "--workers=1") as process:
        wait_for_runs(process, tmp_path / "a.h5", 0)
        with pytest.raises(ss.InputError, match="another command is writing"):
            ss.generate(small(), tmp_path / "a.h5", force=True)
        process.communicate()
    np.testing.assert_equal(arrays(tmp_path / "a.h5"), undisturbed)


@given(st.lists(st.tuples(st.integers(0, 20_000), st.integers(1, 9000)), max_size=6), st.floats(0, 1.2))
def test_a_commit_is_all_or_nothing(tmp_path_factory, writes, share):
    path, rng = tmp_path_factory.mktemp("journal") / "file", np.random.default_rng(0)
    path.write_bytes(before := rng.bytes(10_000))
    after, recover = bytearray(before.ljust(40_000, b"\0")), journal.recover
    with pytest.MonkeyPatch.context() as patch, journal.Journaled(path) as disk:
        for start, size in writes:
            after[start : start + size] = content = rng.bytes(size)
            disk.seek(start)
            disk.write(content)
        disk.seek(0)
        assert disk.read(40_000) == after
        patch.setattr(journal, "recover", lambda _: None)  # the crash comes while the journal is written
    whole = journal.journal_of(path).read_bytes()
    journal.journal_of(path).write_bytes(cut := whole[: int(share * len(whole))])
    recover(path)
    assert path.read_bytes().ljust(40_000, b"\0") == after if cut == whole else path.read_bytes()[:10_000] == before


def test_a_changed_label_is_found_on_reading(tmp_path):
    path = ss.generate(small("scenarios={marker=[]}"), tmp_path / "a.h5").path
    with h5py.File(path, "r+") as file:
        file["scenario"][1] = "marked"
    with pytest.raises(ss.InputError, match="damaged: scenario"):
        ss.open_dataset(path)


def test_a_process_pool_gives_the_same_arrays(tmp_path):
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        afar = ss.generate(small(), tmp_path / "a.h5", client=pool)
    np.testing.assert_equal(arrays(afar.path), arrays(ss.generate(small(), tmp_path / "b.h5").path))


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A scheduler and two workers on loopback, in a folder that holds none of our files."""
    from distributed import Client

    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{probe.getsockname()[1]}"
    quiet = {"cwd": tmp_path_factory.mktemp("cluster"), "stderr": subprocess.DEVNULL}
    local = "--no-dashboard", "--dashboard-address=127.0.0.1:0"
    started = [subprocess.Popen([BIN / "dask", "scheduler", f"--host={address}", *local], **quiet)]
    worker = [BIN / "dask", "worker", address, "--nthreads=1", "--no-nanny", "--host=127.0.0.1", *local]
    started += [subprocess.Popen(worker, **quiet) for _ in range(2)]
    try:
        with Client(address, timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
            yield client, started[1:]
    finally:
        for process in started:
            process.kill()
            process.wait()


def test_workers_need_none_of_our_files(tmp_path, cluster, monkeypatch):
    from structsim.studies import workers

    for number in (1, 2):
        np.savez(tmp_path / f"{number}.npz", M=np.eye(2), K=number * 1e3 * np.array([[2, -1], [-1, 1]]))
        np.savetxt(tmp_path / f"{number}.txt", number + BURST.acceleration)
    (tmp_path / "study.toml").write_text(
        """
        runs = 2
        structure = { kind = "matrices", file = "1.npz", directions = "x" }
        excitation = { kind = "hht", records = "1.txt", dt = 0.02, units = "m/s2" }
        recording = { rate = 50 }
        sweep = { structure.file = ["1.npz", "2.npz"], excitation.records = ["1.txt", "2.txt"] }
        """
    )
    here, pack = arrays(ss.generate(tmp_path / "study.toml", tmp_path / "a.h5").path), workers._packed

    def pack_and_remove(plan):
        parcel = pack(plan)
        for file in [*tmp_path.glob("*.npz"), *tmp_path.glob("*.txt")]:
            file.unlink()
        return parcel

    monkeypatch.setattr(workers, "_packed", pack_and_remove)
    np.testing.assert_equal(
        arrays(ss.generate(tmp_path / "study.toml", tmp_path / "b.h5", client=cluster[0]).path), here
    )


@pytest.mark.parametrize("solver", ["newmark", "opensees"])
def test_nonlinear_runs_work_on_a_cluster(tmp_path, cluster, solver):
    (quake := ss.Artificial(records=BURST)).prepare()
    options = {"excitation": quake, "recording": {"rate": 20}, "runs": 2, "solver": solver}
    study = ss.Study(structure=spring(1, 100, 0.05, 1.0), **options)
    afar = ss.generate(study, tmp_path / "a.h5", client=cluster[0])
    np.testing.assert_equal(arrays(afar.path), arrays(ss.generate(study, tmp_path / "b.h5").path))


def test_a_study_outlives_a_worker(tmp_path, cluster, undisturbed):
    client, workers = cluster
    with command(tmp_path / "a.h5", "--scheduler", client.scheduler.address) as process:
        assert wait_for_runs(process, tmp_path / "a.h5", 0) < 1400
        os.kill(workers[0].pid, signal.SIGKILL)
        assert process.communicate(timeout=120)[0].endswith("1400 runs\n")
    np.testing.assert_equal(arrays(tmp_path / "a.h5"), undisturbed)
