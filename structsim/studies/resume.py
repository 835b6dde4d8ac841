"""What a study can keep from a file that is already at its output."""

import json
from collections.abc import Iterator
from typing import Any

from structsim.dataset.reader import Dataset
from structsim.dataset.writer import Row
from structsim.errors import InputError
from structsim.studies.plan import Plan, Run


def rows_in_plan(old: Dataset, plan: Plan) -> list[int]:
    """Each old row's place in the plan. A file of another study, or of a larger one, raises InputError."""
    before = _identity(old.study, old.attributes.get("digests", "{}"))
    now = _identity(json.loads(plan.layout.attributes["study"]), plan.layout.attributes["digests"])
    now["scenarios"] = {name: damage for name, damage in now["scenarios"].items() if name in before["scenarios"]}
    if key := _first_difference(before, now):
        raise InputError(f"{old.path} holds another study: {key} differs")
    places = {run: index for index, run in enumerate(plan.runs)}
    runs = [Run(*run) for run in zip(old.scenario, old["point"].tolist(), old["number"].tolist(), strict=True)]
    if dropped := sum(run not in places for run in runs):
        raise InputError(f"{old.path} holds {dropped} runs that this study does not have")
    return [places[run] for run in runs]


def is_sound(old: Dataset) -> bool:
    """Whether every array passes its checksums."""
    try:
        for name in old.names:
            for part in old.ok if len(old.axes(name)) == 3 else [slice(None)]:
                old.read(name, part)
    except InputError:
        return False
    return True


def finished_rows(old: Dataset, plan: Plan, places: list[int]) -> Iterator[Row]:
    """The runs that succeeded and still pass their checksums. Any other is computed again."""
    signals = [name for name in plan.layout.results if plan.layout.variable(name).is_signal]
    try:
        values = {name: old[name] for name in plan.layout.results if name not in signals}
    except InputError:
        return
    for row in old.ok:
        try:
            recorded = {name: old.signal(row, name) for name in signals}
        except InputError:
            continue
        yield plan.layout.row(places[row], old.status[row], {**recorded, **{k: v[row] for k, v in values.items()}})


def _identity(study: dict[str, Any], digests: str) -> dict[str, Any]:
    """All that decides a run's content. A structure counts by what it is, however it was written down."""
    identity = {"scenarios": {}, **study}
    identity.pop("runs", None)
    content = json.loads(digests)
    identity["structure"] = content.get("structure")
    identity["excitation"] = {**identity.get("excitation", {}), "content": content.get("excitation")}
    return identity


def _first_difference(before: Any, now: Any, key: str = "") -> str:
    if not (isinstance(before, dict) and isinstance(now, dict)):
        return "" if before == now else key
    differences = (_first_difference(before.get(k), now.get(k), f"{key}.{k}".lstrip(".")) for k in {**now, **before})
    return next(filter(None, differences), "")
