"""Spare processes for the fits of modes. About a third of a fit holds the GIL, so threads alone gain little.

A process takes a second or two to start, so the first fits are made here, and short jobs start none.
"""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

from joblib.externals.loky import ProcessPoolExecutor

Result = TypeVar("Result")

_WORTH_STARTING = 2.0  # s of fits that threads have shared, after which more are likely to follow
_IDLE = 60  # s, after which a process ends and gives back its 200 MB
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class SpareProcesses:
    """Unlike those of the standard library, loky's do not import the user's script again."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._spent = 0.0
        self._pool: Any = None
        self._free = threading.Semaphore(0)

    def call(self, function: Callable[..., Result], *arguments: Any, count: int) -> Result:
        """In one of `count` processes if one is free, and otherwise here. The result is the same."""
        if self._free.acquire(blocking=False):
            try:
                result: Result = self._pool.submit(function, *arguments).result()
                return result
            finally:
                self._free.release()
        began = time.perf_counter()
        result = function(*arguments)
        with self._lock:
            self._spent += time.perf_counter() - began
            if self._pool is None and self._spent > _WORTH_STARTING and not multiprocessing.current_process().daemon:
                self._start(function, arguments, count)
        return result

    def _start(self, function: Callable[..., Any], arguments: tuple[Any, ...], count: int) -> None:
        """A process counts as free once it has made a trial call, which loads all that it needs."""
        self._pool = ProcessPoolExecutor(count, timeout=_IDLE, initializer=_follow_parent, env=_ONE_THREAD)
        for _ in range(count):
            self._pool.submit(function, *arguments).add_done_callback(self._add_if_sound)

    def _add_if_sound(self, trial: Future[Any]) -> None:
        if not trial.exception():
            self._free.release()


def _follow_parent() -> None:
    """Ctrl-C reaches every process of a command, and the parent deals with it. If that is killed, this one ends too."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parent = os.getppid()

    def end_as_orphan() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(0)

    threading.Thread(target=end_as_orphan, daemon=True).start()
