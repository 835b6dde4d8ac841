"""What a study can keep from a file that is already at its output."""

import dataclasses
import glob
import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from structsim.dataset.format import OK
from structsim.dataset.journal import recover
from structsim.dataset.reader import Dataset
from structsim.dataset.status import Status, StatusKind
from structsim.dataset.writer import Layout, Row, Writer, create
from structsim.errors import InputError
from structsim.output.files import replacing
from structsim.studies.cases import Run
from structsim.studies.plan import Plan
from structsim.studies.sweep import places

_BLOCK = 1024  # rows


def prepare_output(output: Path, plan: Plan, *, force: bool) -> list[int]:
    """Put a file of the plan's layout at the output, with all that can be kept, and return the rows to compute."""
    recover(output)
    for leftover in output.parent.glob(f".{glob.escape(output.name[:100])}.????????.part"):
        leftover.unlink()
    rows, layout = list[int](), plan.layout
    if output.exists() and not force:
        try:
            with Dataset(output) as old:
                rows, redo = rows_in_plan(old, plan), _left_to_do(old, plan)
                kept = {name: old.attributes[name] for name in ["verification"] if name in old.attributes}
        except InputError as error:
            raise InputError(f"{error}. Choose another output, or replace it with --force") from None
        if redo is not None and rows == list(range(len(plan.runs))):
            if redo:
                _check_room(output, plan, len(redo))
            elif not old.complete:
                with Writer(output, layout):  # it was stopped between its last run and its last mark
                    pass
            return redo
        layout = dataclasses.replace(layout, attributes={**layout.attributes, **kept})
    missing = dict.fromkeys(range(len(plan.runs)))
    _check_room(output, plan, len(missing))
    with replacing(output) as scratch:
        create(scratch, layout)
        if rows:
            with Dataset(output) as old, Writer(scratch, layout) as writer:
                lacking = {"damage", "mac"} & set(layout.results) - set(old.names)
                for row, status, values in _finished(old, layout.results, layout, retry=True):
                    if lacking:  # a new scenario may have brought these arrays with it
                        values = plan.cases.truths(plan.runs[rows[row]]) | dict(values)
                    writer.write([layout.row(rows[row], status, values)])
                    del missing[rows[row]]
    return list(missing)


def _left_to_do(old: Dataset, plan: Plan) -> list[int] | None:
    """The rows to compute, or None if the file cannot take them: it lacks an array, or one but a signal is damaged."""
    try:
        for name, axes in ((name, old.axes(name)) for name in old.names):
            if axes[0] != "run" or len(axes) == 1:
                old.read(name)
            for first in range(0, len(old) if axes[0] == "run" and len(axes) == 2 else 0, _BLOCK):
                old.read(name, slice(first, first + _BLOCK))
    except InputError:
        return None
    signals = [name for name in plan.layout.results if plan.layout.variable(name).is_signal]
    finished = {row for row, *_ in _finished(old, signals, plan.layout, retry=not old.complete)}
    redo = [row for row in range(len(old)) if row not in finished]
    return redo if {"status_kind", *plan.layout.results} <= set(old.names) or (old.complete and not redo) else None


def _check_room(output: Path, plan: Plan, runs: int) -> None:
    needed, free = runs * plan.layout.run_bytes, shutil.disk_usage(output.parent).free
    if needed > free:
        raise InputError(f"{output} would take {needed / 1e9:,.3g} GB, and its disk has {free / 1e9:,.3g} GB free")
    plan.prepare()


def rows_in_plan(old: Dataset, plan: Plan) -> list[int]:
    """Each old row's place in the plan. A file of another study, or of a larger one, raises InputError."""
    before, now = _identity(old.attributes), _identity(plan.layout.attributes)
    for table in ("scenarios", "contents"):
        now[table] = {name: value for name, value in now[table].items() if name in before[table]}
    before["contents"] = {name: value for name, value in before["contents"].items() if name in now["contents"]}
    if key := _first_difference(before, now):
        raise InputError(f"{old.path} holds another study: {key.removeprefix('contents.')} differs")
    lists = {key: items for key, items in old.study.get("sweep", {}).items() if isinstance(items, list)}
    points = {frozenset(plan.cases.swept(point).items()): point for point in {run.point for run in plan.runs}}
    moved = {
        point: points.get(frozenset((key, lists[key][place]) for key, place in places(lists, point).items()), -1)
        for point in np.unique(old["point"]).tolist()
    }
    index = {run: row for row, run in enumerate(plan.runs)}
    runs = [
        Run(*run)
        for run in zip(old.scenario, map(moved.__getitem__, old["point"].tolist()), old["number"].tolist(), strict=True)
    ]
    if dropped := sum(run not in index for run in runs):
        raise InputError(f"{old.path} holds {dropped} runs that this study does not have")
    if plan.study.vary and plan.study.vary.sampling == "latin-hypercube":
        counts, now_counts = {run.scenario: run.number + 1 for run in runs}, plan.study.counts
        paired = plan.study.sweep and plan.study.sweep.same_excitation
        if not counts.items() <= now_counts.items() or (paired and max(counts.values()) != max(now_counts.values())):
            raise InputError(f'{old.path} holds a Latin hypercube, which cannot grow; sampling = "sobol" can')
    return [index[run] for run in runs]


def _finished(old: Dataset, wanted: Sequence[str], layout: Layout, *, retry: bool) -> Iterator[Row]:
    """The runs that ended and still pass their checksums. With `retry`, not those in which OpenSees itself failed."""
    names = [name for name in wanted if name in old]
    signals = [name for name in names if layout.variable(name).is_signal]
    for first in range(0, len(old), _BLOCK):
        try:
            block = {name: old.read(name, slice(first, first + _BLOCK)) for name in names if name not in signals}
        except InputError:
            continue
        for place, status in enumerate(old.status[first : first + _BLOCK]):
            kind = StatusKind(old.status_kind[first + place])
            if kind is StatusKind.PENDING or (retry and kind is StatusKind.CRASHED):
                continue
            try:
                recorded = {name: old.signal(first + place, name) for name in signals if status == OK}
            except InputError:
                continue
            yield Row(
                first + place, Status(kind, status), recorded | {name: part[place] for name, part in block.items()}
            )


def _identity(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """All that decides a run's content. A structure counts by what it is, however it was written down."""
    try:
        study, digests, versions = (
            dict(json.loads(attributes.get(name, "{}"))) for name in ("study", "digests", "versions")
        )
    except (ValueError, TypeError) as error:
        raise InputError(f"the output is damaged: its study cannot be read ({error})") from None
    identity = {"scenarios": {}, **study, "solver": "opensees" if "openseespy" in versions else "newmark"}
    identity.pop("runs", None)
    keys = [*identity.get("sweep", ()), *identity.get("vary", ())]
    if not any(key.startswith("structure.") for key in keys):  # a changed key may not show in the digest
        identity["structure"] = {}
    identity["structure"] = {**identity.get("structure", {}), "content": digests.pop("structure", None)}
    identity["excitation"] = {**identity.get("excitation", {}), "content": digests.pop("excitation", None)}
    identity["sweep"] = {key: isinstance(v, list) or v for key, v in identity.get("sweep", {}).items()} or None
    return identity | {"contents": digests}


def _first_difference(before: Any, now: Any, key: str = "") -> str:
    if not (isinstance(before, dict) and isinstance(now, dict)):
        return "" if before == now else key.removesuffix(".content")
    differences = (_first_difference(before.get(k), now.get(k), f"{key}.{k}".lstrip(".")) for k in {**now, **before})
    return next(filter(None, differences), "")
