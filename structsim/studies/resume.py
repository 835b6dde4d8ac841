"""Where a study's runs are written, and what they can keep from a file that is already at the output."""

import dataclasses
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from structsim.dataset.additions import DROPPED, copy_additions, own_arrays
from structsim.dataset.format import RESULTS_VERSION
from structsim.dataset.journal import journal_of, recover
from structsim.dataset.reader import BeingWritten, Dataset
from structsim.dataset.status import Status, StatusKind
from structsim.dataset.stored_study import restore_study
from structsim.dataset.writer import Row, Writer, create
from structsim.errors import InputError
from structsim.excitation.ground import MEASURES
from structsim.output.files import (
    beside,
    check_writable,
    claimed,
    copy_permissions,
    move_over,
    real_path,
    replacing_claimed,
)
from structsim.studies.contents import TRUTHS
from structsim.studies.matching import rows_in_plan
from structsim.studies.plan import Plan

_BLOCK = 1024  # rows that are read at a time


def destination(output: Path, plan: Plan, *, force: bool) -> "Destination":
    """Look at the output, which the caller has claimed. Nothing in it changes until `filling`."""
    recover(output)
    if not output.exists():
        return Replacement(output, plan) if _draft_of(output).exists() else NewFile(output, plan)
    if force:
        return Replacement(output, plan)
    try:
        return _continuation(output, plan)
    except BeingWritten:
        raise
    except InputError as error:
        raise InputError(f"{error}. Choose another output, or replace it with --force") from None


def _continuation(path: Path, plan: Plan) -> "Destination":
    """The cheapest way from a file to the plan's. A file of another study raises InputError."""
    layout = plan.layout
    with Dataset(path) as old:
        rows = rows_in_plan(old, plan)
        ours = own_arrays(old)
        if clashes := sorted(set(layout.names) & (set(old.names) - ours)):
            raise InputError(f"{path} has an array of your own, {clashes[0]!r}, whose name this study needs; rename it")
        if old.results_version < RESULTS_VERSION:
            return Recomputation(path, plan, rows, "comes from an earlier release, whose results had another meaning")
        if lacking := [name for name in layout.results if name not in ours and name not in (*TRUTHS, *MEASURES)]:
            return Recomputation(path, plan, rows, f"lacks {lacking[0]}")
        if rows != list(range(len(plan.runs))) or not ours >= set(layout.names) or not _is_sound(old, ours):
            return Extension(path, plan, rows)
        finished = {row.index for row in _finished(old, layout.signals, retry=not old.complete)}
        return Resumption(path, plan, [row for row in rows if row not in finished], old.complete)


class Destination:
    """One way of getting a study's runs into a file."""

    recomputed = 0  # old runs that are computed again, although they are sound
    notice = ""  # what the user should be told beforehand

    def __init__(self, output: Path, plan: Plan) -> None:
        self._output = output
        self._plan = plan
        self.path = output  # the file that takes the runs
        self.rows_to_write = len(plan.runs)  # whether computed or copied

    def check_room(self) -> None:
        needed = self.rows_to_write * self._plan.layout.run_bytes
        free = shutil.disk_usage(real_path(self._output).parent).free
        if needed > free:
            raise InputError(
                f"{self._output} would take {needed / 1e9:,.3g} GB, and its disk has {free / 1e9:,.3g} GB free"
            )

    @contextmanager
    def filling(self) -> Iterator[list[int]]:
        """Put a file of the plan's layout at `path`, and yield the rows that the block must compute into it."""
        _discard(_draft_of(self._output))
        yield self._begin()

    def _begin(self) -> list[int]:
        """Make the file ready, and return the rows that it lacks."""
        raise NotImplementedError


class NewFile(Destination):
    """Nothing is at the output."""

    def _begin(self) -> list[int]:
        with replacing_claimed(self.path) as scratch:
            create(scratch, self._plan.layout)
        return list(range(len(self._plan.runs)))

    @contextmanager
    def filling(self) -> Iterator[list[int]]:
        missing = self._begin()
        try:
            yield missing
        except InputError:  # an empty file would only be in the way of the corrected study
            with Dataset(self.path) as data:
                empty = not len(data.ok)
            if empty:
                _discard(real_path(self.path))
            raise


class Resumption(Destination):
    """The file has a row for every run, and gets those that are pending or damaged."""

    def __init__(self, output: Path, plan: Plan, missing: list[int], complete: bool) -> None:
        super().__init__(output, plan)
        self._missing = missing
        self._complete = complete
        self.rows_to_write = len(missing)

    def _begin(self) -> list[int]:
        if not (self._missing or self._complete):
            with Writer(self.path, self._plan.layout):  # it was stopped between its last run and its last mark
                pass
        if self._plan.layout.study and os.access(self.path, os.W_OK):
            restore_study(self.path, self._plan.layout.study)
        return self._missing


class Extension(Destination):
    """The file cannot take the runs as it is. Those that it has are copied into a new one, which takes its place."""

    def __init__(self, output: Path, plan: Plan, rows: list[int]) -> None:
        super().__init__(output, plan)
        self._rows = rows  # the old runs' new ones

    def _begin(self) -> list[int]:
        plan = self._plan
        with replacing_claimed(self.path) as scratch, Dataset(self.path) as old:
            verification = {name: value for name, value in old.attributes.items() if name == "verification"}
            create(scratch, dataclasses.replace(plan.layout, attributes={**plan.layout.attributes, **verification}))
            copy_permissions(self.path, scratch)
            copy_additions(old, scratch, self._rows)
            kept = self._copy_runs(old, scratch)
        return [row for row in range(len(plan.runs)) if row not in kept]

    def _copy_runs(self, old: Dataset, scratch: Path) -> set[int]:
        layout = self._plan.layout
        stored = [name for name in layout.results if name in old]
        lacking = set(layout.results) - set(stored)
        kept = set()
        with Writer(scratch, layout) as writer:
            for old_row, status, values in _finished(old, stored, retry=True):
                row = self._rows[old_row]
                if lacking & set(TRUTHS):  # a scenario of random damage has brought more truths with it
                    values = self._plan.cases.truths(self._plan.runs[row]) | dict(values)
                if lacking & set(MEASURES):  # releases up to 0.3.0 stored fewer
                    values = self._plan.cases.intensities(self._plan.runs[row]) | dict(values)
                writer.write([layout.row(row, status, values)])
                kept.add(row)
        return kept


class Replacement(Destination):
    """The old file stays until the new one is complete. That grows beside it as a draft, which can be resumed."""

    def __init__(self, output: Path, plan: Plan) -> None:
        super().__init__(output, plan)
        check_writable(output)
        self.path = _draft_of(output)
        self._draft = self._usable_draft() or NewFile(self.path, plan)
        self.rows_to_write = self._draft.rows_to_write

    def _usable_draft(self) -> Destination | None:
        """A draft is continued only if it is of exactly this study. Any other is discarded."""
        recover(self.path)
        if self.path.exists():
            with suppress(InputError):
                draft = _continuation(self.path, self._plan)
                if isinstance(draft, Resumption):
                    return draft
        _discard(self.path)
        return None

    @contextmanager
    def filling(self) -> Iterator[list[int]]:
        with claimed(self.path), self._draft.filling() as missing:
            copy_permissions(self._output, self.path)
            yield missing
        self._finish_draft()
        move_over(self.path, self._output)

    def _finish_draft(self) -> None:
        """The last step before the draft takes the output's place."""


class Recomputation(Replacement):
    """The file holds this study, but none of its runs can be kept. What users added to it is."""

    def __init__(self, output: Path, plan: Plan, rows: list[int], reason: str) -> None:
        super().__init__(output, plan)
        self._rows = rows
        self.recomputed = len(rows) - rows.count(DROPPED)
        self.notice = f"{output} {reason}, so its runs are computed again. It stays as it is until all are done."

    def _finish_draft(self) -> None:
        with Dataset(self._output) as old:
            copy_additions(old, self.path, self._rows)


def _draft_of(output: Path) -> Path:
    return beside(output, "draft")


def _discard(path: Path) -> None:
    path.unlink(missing_ok=True)
    journal_of(path).unlink(missing_ok=True)


def _is_sound(old: Dataset, names: set[str]) -> bool:
    """Whether these arrays pass their checksums, signals aside. A damaged signal costs only its own run."""
    try:
        for name in names - set(old.signals):
            axes = old.axes(name)
            if axes[0] == "run" and len(axes) > 1:
                for first in range(0, len(old), _BLOCK):
                    old.read(name, slice(first, first + _BLOCK))
            else:
                old.read(name)
    except InputError:
        return False
    return True


def _finished(old: Dataset, names: Sequence[str], *, retry: bool) -> Iterator[Row]:
    """The runs that ended, and whose values in these arrays pass their checksums.

    With `retry`, runs whose solver crashed do not count, since another try may succeed.
    """
    unfinished = {StatusKind.PENDING, StatusKind.CRASHED} if retry else {StatusKind.PENDING}
    signals = [name for name in names if name in old.signals]
    others = [name for name in names if name not in signals]
    for first in range(0, len(old), _BLOCK):
        rows = range(first, min(first + _BLOCK, len(old)))
        try:
            block = {name: old.read(name, slice(rows.start, rows.stop)) for name in others}
        except InputError:
            continue
        for row in rows:
            status = Status(StatusKind(old.status_kind[row]), old.status[row])
            if status.kind in unfinished:
                continue
            try:
                recorded = {name: old.signal(row, name) for name in signals} if status.ok else {}
            except InputError:
                continue
            yield Row(row, status, recorded | {name: values[row - first] for name, values in block.items()})
