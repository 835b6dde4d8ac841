"""Spare processes, for work that holds the GIL too much for threads to share it well.

A process takes a second or two to start. So the work begins in threads, which hand it over once a process is ready.
"""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future
from typing import Any, TypeVar

Result = TypeVar("Result")

MOST_SPARES = 7  # more would wait for the work that stays in the first process
_IDLE = 60  # s, after which a process ends and gives back its 200 MB
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class SpareProcesses:
    """Unlike those of the standard library, loky's do not import the user's script again."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pool: Any = None
        self._free = threading.Semaphore(0)

    def start(self, count: int, trial: Callable[[], Any]) -> None:
        """Only the first call counts. A process is free once it has called `trial`, which loads all that it needs."""
        from joblib.externals.loky import ProcessPoolExecutor

        with self._lock:
            if self._pool or multiprocessing.current_process().daemon:
                return
            self._pool = ProcessPoolExecutor(count, timeout=_IDLE, initializer=_follow_parent, env=_ONE_THREAD)
        for _ in range(count):
            self._pool.submit(trial).add_done_callback(self._add_if_sound)

    def _add_if_sound(self, trial: Future[Any]) -> None:
        if not trial.exception():
            self._free.release()

    def call(self, there: Callable[[], Result], here: Callable[[], Result]) -> Result:
        """`there` in a process if one is free, and otherwise `here`. The two must give the same result."""
        if not self._free.acquire(blocking=False):
            return here()
        try:
            result: Result = self._pool.submit(there).result()
        except BrokenExecutor:  # the system has killed one, as it does when memory runs out
            return here()
        finally:
            self._free.release()
        return result

    def close(self) -> None:
        """End the processes. No call may be under way, or follow."""
        if self._pool:
            self._pool.shutdown(kill_workers=True)


def _follow_parent() -> None:
    """Ctrl-C reaches every process of a command, and the parent deals with it. If that is killed, this one ends too."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parent = os.getppid()

    def end_as_orphan() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(0)

    threading.Thread(target=end_as_orphan, daemon=True).start()
