"""Turn a study into a dataset."""

import os
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import filelock
from pydantic import Field
from threadpoolctl import threadpool_limits

from structsim.dataset.reader import Dataset
from structsim.dataset.writer import COMMIT_EVERY, Row, Writer
from structsim.errors import InputError, within
from structsim.output import terminal
from structsim.output.files import check_output
from structsim.settings import Count, Whole, checked
from structsim.studies.loading import load_study
from structsim.studies.plan import Plan
from structsim.studies.resume import prepare_output
from structsim.studies.study import Study
from structsim.studies.workers import Workers, cores, working

_MANY_RUNS = 200  # from here, a job may be long enough to be worth a timed trial
_MANY_DOFS = 200  # the same, for a single run in OpenSees
_IN_FLIGHT_BYTES = 100 << 20
_RECOUNT = 5.0  # s between two counts of a cluster's workers


class Outcome(NamedTuple):
    path: Path
    runs: int
    computed: int  # the others were already in the file
    failures: dict[str, int]  # how many runs failed for each reason
    verification: list[dict[str, Any]]


@checked
def generate(
    study: object,
    output: Path,
    *,
    workers: Annotated[Count, Field(le=1024)] | None = None,
    client: object = None,
    verify: Whole = 0,
    force: bool = False,
    progress: bool = False,
) -> Outcome:
    """Run a Study, a study file or a bundled study, and write the dataset.

    If the output already holds this study, or a smaller one of the same settings, only the missing runs are computed.
    Any other file there is replaced only with `force`. The arrays do not depend on who computes them.
    workers: how many threads; by default, one a core.
    client: instead, a Dask client, a Dask scheduler's address, or an Executor such as a process pool.
    verify: how many runs to repeat in OpenSees, for the differences.
    """
    if not isinstance(study, Study | str | os.PathLike):
        raise InputError(f"study should be a Study, a path or a bundled name, not {type(study).__name__}")
    check_output(output, force=True, inputs=() if isinstance(study, Study) else (study,))
    # BLAS's own threads would compete with the workers, and their number would change the last digits.
    with threadpool_limits(1), ExitStack() as stack:
        if isinstance(study, Study):
            plan = Plan(study)
        else:
            loaded = load_study(study)
            with within(study):
                plan = Plan(loaded)
        if verify:
            from structsim.studies import verification

            verification.check(plan)
        if progress and (records := plan.study.excitation.sources) > (runs := min(plan.study.counts.values())):
            terminal.note(f"A run takes one record, so {runs} runs use only the first {runs} of the {records}.")
        stack.enter_context(_locked(output))
        team = stack.enter_context(working(plan, workers, client))
        if missing := prepare_output(output, plan, force=force):
            _forecast(plan, len(missing), team.slots() if client else min(team.slots(), cores()), progress=progress)
            _fill(output, plan, missing, team, progress=progress)
        if verify:
            verification.verify(output, plan, verify, workers or cores(), progress=progress)
        with Dataset(output) as data:
            return Outcome(output, len(data), len(missing), data.failures, data.verification)


@contextmanager
def _locked(output: Path) -> Iterator[None]:
    output.parent.mkdir(parents=True, exist_ok=True)
    output = output.resolve()  # so that two names of one file share a lock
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


def _fill(output: Path, plan: Plan, missing: Sequence[int], team: Workers, *, progress: bool) -> None:
    """Only a few tasks are under way at a time, which bounds the memory."""
    slots, counted = team.slots(), time.monotonic()
    depth = 1 if plan.time_stepping else 3  # a long task should not wait behind another while a worker is idle
    tasks, under_way = plan.tasks(missing, slots), dict[Future[list[Row]], int]()
    with terminal.progress("runs", len(missing), shown=progress) as advance, Writer(output, plan.layout) as writer:
        try:
            while True:
                if time.monotonic() - counted > _RECOUNT:
                    slots, counted = team.slots(), time.monotonic()
                for task in islice(tasks, max(depth * slots - len(under_way), 0)):
                    under_way[team.submit(task)] = len(task) * plan.layout.run_bytes
                    if len(under_way) >= slots and sum(under_way.values()) > _IN_FLIGHT_BYTES:
                        break
                if not under_way:
                    return
                writer.write([])
                for future in wait(under_way, COMMIT_EVERY, FIRST_COMPLETED).done:
                    del under_way[future]
                    writer.write(rows := future.result())
                    advance(len(rows))
        finally:
            for future in under_way:
                future.cancel()


def _forecast(plan: Plan, runs: int, slots: int, *, progress: bool) -> None:
    in_opensees = plan.study.solver == "opensees" and plan.study.healthy.size > _MANY_DOFS
    if not (in_opensees or (progress and (plan.time_stepping or runs >= _MANY_RUNS))) or not (trial := plan.trial()):
        return
    in_turn = -(-runs // slots)  # runs that each slot takes
    if plan.time_stepping:  # a batch costs much the same, however full it is
        in_turn = trial.solver.batch * -(-sum(1 for _ in plan.tasks(range(runs), slots)) // slots)
    seconds = trial.seconds() * in_turn
    if seconds > 20:
        unit, size = next(
            (u, s) for u, s in (("days", 86400), ("hours", 3600), ("minutes", 60), ("s", 1)) if seconds > 2 * s
        )
        megabytes = len(plan.runs) * plan.layout.run_bytes / 1e6
        more = ", and longer if members yield" * plan.study.healthy.nonlinear
        terminal.note(f"This will take about {seconds / size:.0f} {unit}{more}. The file will be {megabytes:,.1f} MB.")
