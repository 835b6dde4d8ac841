"""Each core takes a window. Its matrices are small, so pools of BLAS threads would only get in each other's way."""

import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from itertools import chain, islice
from typing import TypeVar

import joblib

from structsim.linalg.threads import one_thread
from structsim.processes import MOST_SPARES, SpareProcesses

Item = TypeVar("Item")
Result = TypeVar("Result")

_WORTH_STARTING = 1.0  # s of calls that threads have shared, after which more are likely to follow
_thread = threading.local()


class _SharedCalls:
    """About a third of a fit of modes holds the GIL, so a job of many fits gets spare processes."""

    def __init__(self) -> None:
        self._spares = SpareProcesses()
        self._spent = 0.0

    def __call__(self, call: Callable[[], Result]) -> Result:
        began = time.perf_counter()
        result = self._spares.call(call, call)
        self._spent += time.perf_counter() - began
        if self._spent > _WORTH_STARTING:
            self._spares.start(_thread_count() - 1, call)
        return result


_shared = _SharedCalls()


def in_threads(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`map`, on all cores. Items are taken as they are needed. A call within such a call stays in its thread."""

    def in_worker(item: Item) -> Result:
        _thread.is_worker = True
        return function(item)

    rest = iter(items)
    first = list(islice(rest, 2))
    threads = _thread_count()
    with one_thread():
        if len(first) < 2 or threads < 2 or getattr(_thread, "is_worker", False):
            return [function(item) for item in chain(first, rest)]
        return _mapped(in_worker, chain(first, rest), threads)


def beside_the_gil(function: Callable[[Item], Result], item: Item) -> Result:
    """A long call, whose function and argument are plain data. Within `in_threads`, a spare process may take it."""
    if not getattr(_thread, "is_worker", False):
        return function(item)
    return _shared(partial(function, item))


def _thread_count() -> int:
    return int(min(joblib.cpu_count(), MOST_SPARES + 1))


def _mapped(function: Callable[[Item], Result], items: Iterable[Item], threads: int) -> list[Result]:
    """The calling thread takes the items, so they may come from an open file. `Executor.map` would take all at once."""
    futures: list[Future[Result]] = []
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            futures.append(pool.submit(function, item))
            if len(futures) > threads:
                futures[-threads - 1].result()
        return [future.result() for future in futures]
