"""Who computes the runs: threads here, or the processes of any executor or Dask cluster."""

import os
import pickle
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path
from threading import Event, Lock
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from structsim import __version__
from structsim.dataset.status import Status, StatusKind
from structsim.dataset.writer import Layout, Row
from structsim.errors import InputError
from structsim.processes import MOST_SPARES, SpareProcesses
from structsim.solvers.stopping import stoppable
from structsim.studies.cases import Cases
from structsim.studies.plan import Plan, Task
from structsim.studies.study import Study
from structsim.studies.variants import Variants

_PATIENCE = 15  # s, for a scheduler to answer
_STRETCH = 0.3  # s of work, which show how well threads share it
_BUSY = 0.78  # of the cores. Above it, a process gains less than it costs
_MOST_SENT = 200e6  # bytes of rows for each second of work; a pipe then takes a fifth as long as the work
_WORTH_STARTING = 2.0  # s of work left; a process takes one to start


class Workers(NamedTuple):
    submit: Callable[[Task], Future[list[Row]]]
    slots: Callable[[], int]  # how many tasks they take at once; a cluster's may change
    local: bool = False  # whether they are threads, which share this machine's cores


class _Parcel(NamedTuple):
    """The study with all that it reads, since a worker need not see our files."""

    study: Study
    excitations: Mapping[Any, Any]  # as the client has read them
    files: Mapping[str, bytes]  # of the structure, by their names in the study
    layout: Layout


class _Unpacked(NamedTuple):
    cases: Cases
    layout: Layout
    folder: object  # holds the copies of the files for as long as it is kept


class _Progress(NamedTuple):
    row: int
    clock: float  # s
    processor: float  # s, of all threads


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def compute(cases: Cases, layout: Layout, task: Task) -> list[Row]:
    """A run that does not fit the file fails alone. The survey tries keys one by one, and not their combinations."""
    found = cases.compute([run for _, run in task])
    rows = []
    for (row, _), (status, values) in zip(task, found, strict=True):
        try:
            rows.append(layout.row(row, status, values))
        except InputError as error:
            rows.append(Row(row, Status(StatusKind.REFUSED, str(error)), {}))
    return rows


@contextmanager
def stoppable_threads(threads: ThreadPoolExecutor) -> Iterator[Callable[..., Future[Any]]]:
    """Yields a `submit`. When the block ends, by Ctrl-C for one, queued work is dropped and running work is stopped."""
    stop = Event()
    try:
        yield lambda work, *arguments: threads.submit(stoppable, stop, work, *arguments)
    finally:
        stop.set()


@contextmanager
def working(plan: Plan, count: int | None, client: Any) -> Iterator[Workers]:
    """`client` is None for threads, or an Executor, a Dask client or a Dask scheduler's address."""
    with ExitStack() as stack:
        work: Callable[[Task], list[Row]] = partial(compute, plan.cases, plan.layout)
        if client is None:
            spares = min(count or cores(), cores(), MOST_SPARES + 1) - 1
            if spares and not plan.time_stepping:  # those runs let go of the GIL, and are too long to wait for
                work = stack.enter_context(closing(_WithSpares(plan, spares)))
            client = stack.enter_context(ThreadPoolExecutor(count or cores()))
        elif isinstance(client, str):
            client = stack.enter_context(_connected(client))
        if isinstance(client, ThreadPoolExecutor):
            submit = stack.enter_context(stoppable_threads(client))
            yield Workers(partial(submit, work), lambda: count or cores(), local=True)
        else:
            yield _workers_afar(plan, count, client)


class _WithSpares:
    """Computes tasks in the threads that call it, and in spare processes too if the threads leave cores idle.

    That happens where each run sets up its own structure, which is mostly Python's work.
    """

    def __init__(self, plan: Plan, count: int) -> None:
        self._plan = plan
        self._count = count
        self._spares = SpareProcesses()
        self._parcel: bytes | None = None  # set once the spares are asked for
        self._lock = Lock()
        self._since: _Progress | None = None

    def __call__(self, task: Task) -> list[Row]:
        with self._lock:
            if self._parcel is None and self._would_gain(task):
                self._start(task[:1])
        plan = self._plan
        there = partial(_compute_afar, __version__, self._parcel or b"", task)
        return self._spares.call(there, partial(compute, plan.cases, plan.layout, task))

    def _would_gain(self, task: Task) -> bool:
        """Judged by the last stretch of the work. Tasks come in the order of their rows."""
        now = _Progress(task[0][0], time.perf_counter(), time.process_time())
        since = self._since = self._since or now
        seconds = now.clock - since.clock
        if seconds < _STRETCH or now.row <= since.row:
            return False
        self._since = now
        runs = now.row - since.row
        processor = now.processor - since.processor
        leaves_cores_idle = processor < _BUSY * seconds * (self._count + 1)
        is_cheap_to_send = runs * self._plan.layout.run_bytes < _MOST_SENT * processor
        left = seconds * (len(self._plan.runs) - now.row) / runs
        return leaves_cores_idle and is_cheap_to_send and left > _WORTH_STARTING

    def _start(self, trial: Task) -> None:
        self._parcel = b""
        with suppress(pickle.PicklingError, AttributeError, TypeError):  # a study with a local class stays here
            self._parcel = _packed(self._plan)
        if self._parcel:
            self._spares.start(self._count, partial(_compute_afar, __version__, self._parcel, trial))

    def close(self) -> None:
        self._spares.close()


def _workers_afar(plan: Plan, count: int | None, client: Any) -> Workers:
    is_executor = isinstance(client, Executor)
    if not (is_executor or hasattr(client, "get_executor")):
        raise InputError("client should be a Dask client, a scheduler's address, or an Executor")
    executor = client if is_executor else client.get_executor(pure=False, retries=1)

    def slots() -> int:
        if count:
            return count
        return cores() if is_executor else max(sum(client.nthreads().values()), 1)

    # Every task carries the study. If it were stored on a worker, Dask would send all tasks to that one.
    parcel = _packed(plan)
    return Workers(lambda task: executor.submit(_compute_afar, __version__, parcel, task), slots)


def _connected(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError('a scheduler needs Dask; in the checkout, run: pip install ".[cluster]"') from None
    try:
        return Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError, AssertionError):
        raise InputError(f"no Dask scheduler answers at {address}; it looks like tcp://host:8786") from None


def _packed(plan: Plan) -> bytes:
    files = {text: path.read_bytes() for text, path in plan.study.structure_files.items()}
    return pickle.dumps(_Parcel(plan.study, plan.cases.variants.excitations, files, plan.layout.for_rows()))


def _compute_afar(version: str, parcel: bytes, task: Task) -> list[Row]:
    if version != __version__:
        raise InputError(f"a worker has structsim {__version__}, and this machine has {version}; install the same")
    unpacked = _unpacked(parcel)
    return compute(unpacked.cases, unpacked.layout, task)


@lru_cache(maxsize=1)
def _unpacked(packed: bytes) -> _Unpacked:
    """The parcel comes from the user's own client, which can already run any code here."""
    threadpool_limits(1)
    parcel: _Parcel = pickle.loads(packed)
    folder = tempfile.TemporaryDirectory(prefix="structsim-")
    copies = {}
    for number, (text, content) in enumerate(parcel.files.items()):
        copies[text] = Path(folder.name, f"{number}{''.join(Path(text).suffixes)}")
        copies[text].write_bytes(content)
    return _Unpacked(Cases(Variants(parcel.study.reading(copies), parcel.excitations)), parcel.layout, folder)
