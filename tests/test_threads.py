"""Windows shared among threads."""

import os
import threading
import time

import pytest

from damageml.detectors import processes
from damageml.detectors.threads import in_threads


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


def test_a_spare_process_takes_calls_once_it_has_started_and_passes_on_their_errors(monkeypatch):
    spare = processes.SpareProcesses()
    assert {spare.call(os.getpid, count=1) for _ in range(3)} == {os.getpid()}
    monkeypatch.setattr(processes, "_WORTH_STARTING", 0)
    for _ in range(1200):
        if spare.call(os.getpid, count=1) != os.getpid():
            break
        time.sleep(0.05)
    with pytest.raises(ZeroDivisionError):
        spare.call(divmod, 1, 0, count=1)
    assert spare.call(os.getpid, count=1) != os.getpid()
