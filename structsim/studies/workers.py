"""Who computes the runs: threads here, or the processes of any executor or Dask cluster."""

import os
import pickle
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from structsim import __version__
from structsim.dataset.reader import kind_of_old_message
from structsim.dataset.status import Status
from structsim.dataset.writer import Layout, Row
from structsim.errors import InputError
from structsim.studies.cases import Cases
from structsim.studies.plan import Plan, Task
from structsim.studies.variants import Variants

_PATIENCE = 15  # s, for a scheduler to answer


class Workers(NamedTuple):
    submit: Callable[[Task], Future[list[Row]]]
    slots: Callable[[], int]  # how many tasks they can run at once; a cluster's may change


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def compute(cases: Cases, layout: Layout, task: Task) -> list[Row]:
    found = cases.compute([run for _, run in task])
    rows = []
    for (row, _), (status, values) in zip(task, found, strict=True):
        given: Any = status
        rows.append(
            layout.row(row, Status(kind_of_old_message(given), given) if isinstance(given, str) else given, values)
        )
    return rows


@contextmanager
def working(plan: Plan, count: int | None, client: Any) -> Iterator[Workers]:
    """`client` is None for threads, or an Executor, a Dask client or a Dask scheduler's address."""
    with ExitStack() as stack:
        if client is None:
            threads = stack.enter_context(ThreadPoolExecutor(count or cores()))
            yield Workers(lambda task: threads.submit(compute, plan.cases, plan.layout, task), lambda: count or cores())
            return
        if isinstance(client, Executor):
            executor, slots = client, cores
        else:
            dask = stack.enter_context(_connected(client)) if isinstance(client, str) else client
            if not hasattr(dask, "get_executor"):
                raise InputError("client should be a Dask client, a scheduler's address, or an Executor")
            executor, slots = dask.get_executor(pure=False, retries=1), lambda: max(sum(dask.nthreads().values()), 1)
        # Every task carries the study. If it were stored on a worker, Dask would send all tasks to that one.
        parcel = _packed(plan)
        yield Workers(lambda task: executor.submit(_compute_afar, __version__, parcel, task), lambda: count or slots())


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
    """The study with all that it reads, since a worker need not see our files."""
    study, variants = plan.study, plan.cases.variants
    tables = [study.structure, *(items for key, items in variants.lists.items() if key.startswith("structure"))]
    paths = {text: study.folder / Path(text).expanduser() for text in _texts(tables)}
    files = {text: path.read_bytes() for text, path in paths.items() if os.path.isfile(path)}  # noqa: PTH113
    return pickle.dumps((study, variants.excitations, files, plan.layout.for_rows()))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif isinstance(value, str | Path):
        yield str(value)


def _compute_afar(version: str, parcel: bytes, task: Task) -> list[Row]:
    if version != __version__:
        raise InputError(f"a worker has structsim {__version__}, and this machine has {version}; install the same")
    cases, layout, _ = _unpacked(parcel)
    return compute(cases, layout, task)


@lru_cache(maxsize=1)
def _unpacked(parcel: bytes) -> tuple[Cases, Layout, object]:
    """The parcel comes from the user's own client, which can already run any code here."""
    threadpool_limits(1)
    study, excitations, files, layout = pickle.loads(parcel)
    folder, copies = tempfile.TemporaryDirectory(prefix="structsim-"), {}
    for number, (text, content) in enumerate(files.items()):
        copies[text] = Path(folder.name, f"{number}{''.join(Path(text).suffixes)}")
        copies[text].write_bytes(content)
    return Cases(Variants(study, excitations, copies)), layout, folder
