"""Turn a study into a dataset."""

import os
import shutil
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated, NamedTuple

import filelock
from pydantic import Field
from threadpoolctl import threadpool_limits

from structsim import terminal
from structsim.dataset.reader import Dataset
from structsim.dataset.writer import Row, Writer, create
from structsim.errors import InputError, within
from structsim.files import check_output, replacing
from structsim.settings import Count, checked
from structsim.studies.loading import load_study
from structsim.studies.plan import Plan
from structsim.studies.resume import finished_rows, is_sound, rows_in_plan
from structsim.studies.study import Study

_BATCH_BYTES = 1 << 23
_BATCH_RUNS = 32
_MANY_RUNS = 200  # from here, a job may be long enough to be worth a timed trial
_MANY_DOFS = 200  # the same, for a single run in OpenSees
_IN_FLIGHT_BYTES = 100 << 20


class Outcome(NamedTuple):
    path: Path
    runs: int
    computed: int  # the others were already in the file
    failures: dict[str, int]  # how many runs failed for each reason


@checked
def generate(
    study: object,
    output: Path,
    *,
    workers: Annotated[Count, Field(le=1024)] | None = None,
    force: bool = False,
    progress: bool = False,
) -> Outcome:
    """Run a Study, a study file or a bundled study, and write the dataset.

    If the output already holds this study, or a smaller one of the same settings, only the missing runs are computed.
    Any other file there is replaced only with `force`. The arrays do not depend on `workers`, by default one a core.
    """
    if not isinstance(study, Study | str | os.PathLike):
        raise InputError(f"study should be a Study, a path or a bundled name, not {type(study).__name__}")
    check_output(output, force=True, inputs=() if isinstance(study, Study) else (study,))
    # BLAS's own threads would compete with the workers, and their number would change the last digits.
    with threadpool_limits(1):
        if isinstance(study, Study):
            plan = Plan(study)
        else:
            loaded = load_study(study)
            with within(study):
                plan = Plan(loaded)
        with _locked(output):
            missing = _prepare(output, plan, force=force)
            if missing:
                _fill(output, plan, missing, workers or _cores(), progress=progress)
            with Dataset(output) as data:
                return Outcome(output, len(data), len(missing), data.failures)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def _locked(output: Path) -> Iterator[None]:
    output.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(output.with_name(f".{output.name[:100]}.lock"), blocking=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise InputError(f"another command is writing {output}; wait for it, or choose another output") from None
    try:
        yield
    finally:
        lock.release()
        Path(lock.lock_file).unlink(missing_ok=True)


def _prepare(output: Path, plan: Plan, *, force: bool) -> list[int]:
    """Put a file of the plan's layout at the output, with all that can be kept, and return the rows to compute.

    Kept runs are copied to a new file, so no run is ever added to one that a crash may have left unsound.
    """
    missing = dict.fromkeys(range(len(plan.runs)))
    with ExitStack() as stack:
        kept: Iterator[Row] = iter(())
        if output.exists() and not force:
            try:
                old = stack.enter_context(Dataset(output))
                places = rows_in_plan(old, plan)
            except InputError as error:
                raise InputError(f"{error}. Choose another output, or replace it with --force") from None
            if old.complete and places == list(missing) and is_sound(old):
                return []
            kept = finished_rows(old, plan, places)
        plan.prepare()
        needed, free = len(plan.runs) * plan.layout.run_bytes, shutil.disk_usage(output.parent).free
        if needed > free:
            raise InputError(f"{output} would take {needed / 1e9:,.1f} GB, and its disk has {free / 1e9:,.1f} GB free")
        with replacing(output) as scratch, stack:  # the old file closes before it is replaced
            create(scratch, plan.layout)
            with Writer(scratch, plan.layout) as writer:
                for row in kept:
                    writer.write([row])
                    del missing[row.index]
    return list(missing)


def _fill(output: Path, plan: Plan, missing: Sequence[int], workers: int, *, progress: bool) -> None:
    long = plan.slow and (progress or plan.study.healthy.size > _MANY_DOFS)
    if long or (progress and len(missing) >= _MANY_RUNS):
        _forecast(plan, len(missing), workers)
    with (
        Writer(output, plan.layout) as writer,
        terminal.progress("runs", len(missing), shown=progress) as advance,
        ThreadPoolExecutor(workers) as executor,
    ):
        try:
            for rows in _results(executor, plan, missing, workers):
                writer.write(rows)
                advance(len(rows))
        finally:
            executor.shutdown(wait=False, cancel_futures=True)


def _forecast(plan: Plan, runs: int, workers: int) -> None:
    seconds = plan.seconds_a_run() * -(-runs // min(workers, _cores()))
    if seconds > 20:
        unit, size = next(
            (u, s) for u, s in (("days", 86400), ("hours", 3600), ("minutes", 60), ("s", 1)) if seconds > 2 * s
        )
        megabytes = len(plan.runs) * plan.layout.run_bytes / 1e6
        more = ", and longer if members yield" * plan.study.healthy.nonlinear
        terminal.note(f"This will take about {seconds / size:.0f} {unit}{more}. The file will be {megabytes:,.1f} MB.")


def _results(executor: Executor, plan: Plan, missing: Sequence[int], workers: int) -> Iterator[list[Row]]:
    """Batches of finished runs, in order. Only a few are under way at a time, which bounds the memory."""
    size = 1 if plan.slow else max(min(_BATCH_BYTES // plan.layout.run_bytes, _BATCH_RUNS, len(missing) // workers), 1)
    depth = max(min(3 * workers, _IN_FLIGHT_BYTES // (size * plan.layout.run_bytes)), 1)
    under_way: deque[Future[list[Row]]] = deque()
    for first in range(0, len(missing), size):
        if len(under_way) == depth:
            yield under_way.popleft().result()
        under_way.append(executor.submit(plan.compute, missing[first : first + size]))
    while under_way:
        yield under_way.popleft().result()
