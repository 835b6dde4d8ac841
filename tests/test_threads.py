"""Work that is shared among threads and spare processes."""

import os
import signal
import threading
import time
from contextlib import closing
from functools import partial

import numpy as np
import pytest

import structsim as ss
from damageml.detectors.threads import in_threads
from structsim.processes import SpareProcesses
from structsim.studies import workers


def test_results_keep_their_order_and_items_are_taken_as_needed():
    finished = []

    def items():
        for number in range(50):
            assert number - len(finished) <= 9
            yield number

    def square(number):
        finished.append(number)
        return number**2

    assert in_threads(square, items()) == [number**2 for number in range(50)]


def test_a_call_within_a_call_stays_in_its_thread():
    def outer(_):
        return set(in_threads(lambda _: threading.get_ident(), range(4))) == {threading.get_ident()}

    assert all(in_threads(outer, range(4)))


def test_an_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        in_threads(lambda number: 1 / number, range(-9, 9))


def wait_for_a_spare(spares):
    """Its process id."""
    for _ in range(1200):
        if found := SpareProcesses.call(spares, os.getpid, lambda: None):
            return found
        time.sleep(0.05)
    raise AssertionError("no spare process has started")


def test_a_spare_process_takes_calls_once_it_has_started_and_passes_on_their_errors():
    with closing(SpareProcesses()) as spares:
        assert spares.call(os.getpid, lambda: "here") == "here"
        spares.start(1, os.getpid)
        spare = wait_for_a_spare(spares)
        with pytest.raises(ZeroDivisionError):
            spares.call(partial(divmod, 1, 0), lambda: "here")
        assert spares.call(os.getpid, lambda: "here") == spare != os.getpid()


def test_the_work_of_a_killed_spare_is_done_here():
    with closing(SpareProcesses()) as spares:
        spares.start(1, os.getpid)
        os.kill(wait_for_a_spare(spares), signal.SIGTERM)
        assert [spares.call(os.getpid, lambda: "here") for _ in range(3)] == ["here"] * 3


def test_runs_from_a_spare_process_are_those_of_a_thread(tmp_path, monkeypatch):
    study = ss.load_study("asce-field", ["runs=20", "structure.dofs=12", "recording.duration=1"])
    ss.generate(study, tmp_path / "threads.h5", workers=1)

    start, compute, here = SpareProcesses.start, workers.compute, []
    monkeypatch.setattr(SpareProcesses, "start", lambda self, *given: (start(self, *given), wait_for_a_spare(self)))
    monkeypatch.setattr(workers, "compute", lambda *given: here.extend(given[2]) or compute(*given))
    monkeypatch.setattr(workers, "cores", lambda: 2)
    monkeypatch.setattr(workers._WithSpares, "_would_gain", lambda self, task: True)
    runs = ss.generate(study, tmp_path / "spare.h5", workers=2).runs

    assert len(here) < runs
    with ss.open_dataset(tmp_path / "threads.h5") as threads, ss.open_dataset(tmp_path / "spare.h5") as spare:
        for name in ("acceleration", "frequencies", "status"):
            np.testing.assert_array_equal(spare[name][:], threads[name][:])
