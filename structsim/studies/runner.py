"""Turn a study into a dataset."""

import os
import time
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import Field
from threadpoolctl import threadpool_limits

from structsim.dataset.journal import recover
from structsim.dataset.reader import Dataset
from structsim.dataset.writer import COMMIT_EVERY, Row, Writer
from structsim.errors import InputError, within
from structsim.output import terminal
from structsim.output.files import check_output, claimed
from structsim.settings import Count, Whole, checked
from structsim.solvers.step_choice import FINE
from structsim.studies.forecast import forecast
from structsim.studies.inputs import input_files
from structsim.studies.loading import load_study
from structsim.studies.plan import Plan
from structsim.studies.resume import Destination, destination
from structsim.studies.study import Study
from structsim.studies.workers import Workers, cores, working

_IN_FLIGHT_BYTES = 100 << 20  # of the tasks under way, once every worker has one; it bounds the memory
_QUEUED = 3  # short tasks for each worker, so that none is idle while the file is written
_RECOUNT = 5.0  # s between two counts of a cluster's workers


class Generated(NamedTuple):
    """What `generate` did."""

    path: Path
    runs: int
    computed: int  # the others were already in the file
    failures: dict[str, int]  # how many runs failed for each reason
    verification: list[dict[str, Any]]
    warnings: dict[str, int]  # how many runs left the range in which their model holds, for each way of leaving it
    recomputed: int  # runs of the old file that could not be kept, such as those of an earlier release


@checked
def generate(
    study: object,
    output: Path,
    *,
    workers: Annotated[Count, Field(le=1024)] | None = None,
    client: object = None,
    verify: Whole = 0,
    records: Path | None = None,
    force: bool = False,
    progress: bool = False,
) -> Generated:
    """Run a study, and write its dataset.

    If the output already holds this study, or a smaller one of the same settings, only the missing runs are computed.
    The arrays do not depend on who computes them.

    Args:
        study: A `Study`, a study file, a bundled study's name, or a dataset, which holds the study that made it.
        output: The HDF5 file to write, resume or extend. It can never be a file that the study reads.
        workers: How many runs, or batches of them, are computed at once. The default is one a core.
        client: In place of threads, a Dask client, a Dask scheduler's address, or an Executor such as a process pool.
        verify: How many runs to repeat in OpenSees. The differences are stored in the file.
        records: If `study` is a dataset, a folder in which to look for the earthquake records that it names.
        force: Replace a file that holds anything else. It stays until the new one is complete.
        progress: Show a progress bar and an estimate of the time, on standard error.

    Returns:
        The output's `path`, the numbers of `runs`, of those `computed` and of those `recomputed` from an old file, the
            counts of `failures` (with any collapses) and of `warnings` by reason, and the `verification`.

    Example:
        ```python
        import structsim as ss

        ss.generate(ss.load_study("asce", ["runs=2"]), "data.h5")
        print(ss.generate("data.h5", "again.h5").runs)
        ```
    """
    if not isinstance(study, Study | str | os.PathLike):
        raise InputError(f"study should be a Study, a path or a bundled name, not {type(study).__name__}")
    check_output(output, force=True, inputs=() if isinstance(study, Study) else (study,))
    # BLAS's own threads would compete with the workers, and their number would change the last digits.
    with threadpool_limits(1):
        plan = _plan(study, records)
        check_output(output, force=True, inputs=input_files(plan.cases.variants))
        if verify:
            from structsim.studies import verification

            verification.check(plan)
        if progress:
            _note_unused_records(plan)
        if plan.layout.study and plan.layout.study.lacks:
            terminal.note(f"{output} will not hold its whole study, since {plan.layout.study.lacks}.")
        with claimed(output):
            if not force:
                plan = _at_step_of_file(plan, output)
            target = destination(output, plan, force=force)
            with working(plan, workers, client) as team:
                computed = _compute_missing(target, plan, team, progress=progress)
            if verify:
                verification.verify(output, plan, verify, workers or cores(), progress=progress)
            with Dataset(output) as data:
                return Generated(
                    output, len(data), computed, data.failures, data.verification, data.warnings, target.recomputed
                )


def _plan(study: Study | str | os.PathLike[str], records: Path | None) -> Plan:
    if isinstance(study, Study):
        if records:
            raise InputError("a Study has already read its records; give their folder to load_study")
        return Plan(study)
    loaded = load_study(study, records=records)
    with within(study):
        return Plan(loaded)


def _at_step_of_file(plan: Plan, output: Path) -> Plan:
    """A study that states no step continues a file of fine steps with those, so that its runs are all of one kind."""
    if not (plan.chooses_steps and plan.study.step is None and output.exists()):
        return plan
    recover(output)
    with suppress(InputError), Dataset(output) as old:  # `destination` says what is wrong with such a file
        if old.study.get("step", FINE) == FINE:
            return Plan(plan.study.model_copy(update={"step": FINE}))
    return plan


def _note_unused_records(plan: Plan) -> None:
    if "runs" not in plan.study.model_fields_set:
        return
    records = max(plan.cases.variants.part("excitation", point).sources for point in plan.study.points)
    runs = min(plan.study.counts.values())
    if records > runs:
        terminal.note(f"A run takes one record, so with runs = {runs} only the first {runs} of the {records} are used.")


def _compute_missing(target: Destination, plan: Plan, team: Workers, *, progress: bool) -> int:
    """Complete the file, and return how many runs that took."""
    if target.rows_to_write:
        target.check_room()
        plan.prepare()
    if target.notice:
        terminal.note(target.notice)
    with target.filling() as missing:
        if missing:
            slots = min(team.slots(), cores()) if team.local else team.slots()
            forecast(plan, len(missing), slots, progress=progress)
            _fill(target.path, plan, missing, team, progress=progress)
    return len(missing)


def _fill(path: Path, plan: Plan, missing: Sequence[int], team: Workers, *, progress: bool) -> None:
    """Only a few tasks are under way at a time, which bounds the memory."""
    slots = team.slots()
    counted = time.monotonic()
    queued = 1 if plan.time_stepping else _QUEUED  # a long task should not wait behind another while a worker is idle
    tasks = plan.tasks(missing, slots)
    under_way: dict[Future[list[Row]], int] = {}  # with the bytes that each will bring
    with terminal.progress("runs", len(missing), shown=progress) as advance, Writer(path, plan.layout) as writer:
        try:
            while True:
                if time.monotonic() - counted > _RECOUNT:
                    slots = team.slots()
                    counted = time.monotonic()
                for task in islice(tasks, max(queued * slots - len(under_way), 0)):
                    under_way[team.submit(task)] = len(task) * plan.layout.run_bytes
                    if len(under_way) >= slots and sum(under_way.values()) > _IN_FLIGHT_BYTES:
                        break
                if not under_way:
                    return
                writer.write([])
                for future in wait(under_way, COMMIT_EVERY, FIRST_COMPLETED).done:
                    del under_way[future]
                    rows = future.result()
                    writer.write(rows)
                    advance(len(rows))
        finally:
            for future in under_way:
                future.cancel()
