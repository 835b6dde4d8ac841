"""Who computes the runs: threads here, or the processes of any executor or Dask cluster."""

import os
import pickle
import tempfile
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from structsim import __version__
from structsim.dataset.status import Status, StatusKind
from structsim.dataset.writer import Layout, Row
from structsim.errors import InputError
from structsim.solvers.stopping import stoppable
from structsim.studies.cases import Cases
from structsim.studies.plan import Plan, Task
from structsim.studies.study import Study
from structsim.studies.variants import Variants

_PATIENCE = 15  # s, for a scheduler to answer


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
        if client is None:
            client = stack.enter_context(ThreadPoolExecutor(count or cores()))
        elif isinstance(client, str):
            client = stack.enter_context(_connected(client))
        if isinstance(client, ThreadPoolExecutor):
            submit = stack.enter_context(stoppable_threads(client))
            yield Workers(
                lambda task: submit(compute, plan.cases, plan.layout, task), lambda: count or cores(), local=True
            )
        else:
            yield _workers_afar(plan, count, client)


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
