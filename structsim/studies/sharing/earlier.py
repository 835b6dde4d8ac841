"""The study of a dataset from a release up to 0.3.0, which stored its settings and only the digests of all else."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from structsim.dataset.reader import Dataset
from structsim.errors import InputError
from structsim.excitation import synthetic
from structsim.excitation.kinds import KINDS
from structsim.model.structure import Structure
from structsim.settings import Folder, files_at, listed, relative_to
from structsim.solvers.step_choice import FINE
from structsim.studies.identity import excitation_digest
from structsim.studies.matching import rows_in_plan
from structsim.studies.plan import Plan
from structsim.studies.sharing.unpacking import sealed_folder
from structsim.studies.study import Study
from structsim.studies.sweep import Labelled

_ADVICE = "Repeat the generate command that made it: that adds the whole study to the file"


def earlier_study(data: Dataset, records: Path | None, *, without: tuple[str, ...]) -> tuple[dict[str, Any], Folder]:
    """Its keys, and where they find their files. Unless some are left out, they are checked by the file's digests."""
    keys = {key: value for key, value in json.loads(json.dumps(data.study)).items() if key not in without}
    files = {path.name: path.absolute() for path in files_at(records)} if records else {}
    folder = sealed_folder(b"")._replace(elsewhere=files)
    try:
        _check_structure(keys["structure"])
        if "sweep" in keys:
            keys["sweep"] = {key: _swept(labels) for key, labels in keys["sweep"].items()}
        if keys.get("damage_state", {}).get("measure") not in (None, "park-ang"):
            keys["damage_state"].pop("beta", None)  # a default that was filled in, and that only that measure takes
        with relative_to(folder):
            _restore_loads(keys, files)
            study = Study(**keys)
            if "step" not in keys and study.healthy.nonlinear:  # no run chose its own step then
                keys["step"] = FINE
            if not without:
                _check_same(data, Plan(Study(**keys)))
    except InputError as error:
        cause = str(error).replace(f"{folder.path}/", "")
        raise InputError(
            f"it comes from an earlier release, which stored too little of this study: {cause}. {_ADVICE}"
        ) from None
    return keys, folder


def _check_structure(table: Mapping[str, Any]) -> None:
    if "kind" not in table:
        raise InputError("its structure was built in Python")
    for key, value in table.items():
        if isinstance(value, str) and (value.startswith("(") or Path(value).suffix):  # a placeholder, or a file
            raise InputError(f"it lacks structure.{key}, {value}")


def _swept(labels: Any) -> Any:
    """Whatever was neither a number nor a text was stored as JSON."""
    if not isinstance(labels, list):
        return labels
    values = []
    for label in labels:
        value = label
        with suppress(ValueError, TypeError):
            value = json.loads(label)
        values.append(Labelled(value, label))
    return values


def _restore_loads(keys: dict[str, Any], files: Mapping[str, Path]) -> None:
    """Turn the loads, as they were described, into tables that a study takes."""
    healthy = Study(structure=keys["structure"]).healthy
    for holder in (keys, *keys.get("stages", ())):
        if holder.get("excitation", {}).get("kind") == "sum":
            holder["excitation"] = holder["excitation"]["loads"]
    for load in _loads(keys):
        if load["kind"] == "force":
            raise InputError("it lacks the values of its force history")
        if load["kind"] not in KINDS:
            raise InputError(f"it needs the load {load['kind']!r}; import the module that registers it")
        if "records" in load:
            load["records"] = [[_record(name, files) for name in names.split(" + ")] for names in load["records"]]
        # Defaults were filled in for the plain structure. They are left out again, so that they follow its variants.
        stated = _digest(load, healthy)
        for key in load.keys() - {"kind", "records"}:
            with suppress(InputError):
                if _digest({name: value for name, value in load.items() if name != key}, healthy) == stated:
                    del load[key]


def _loads(keys: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    for holder in (keys, *keys.get("stages", ())):
        yield from listed(holder.get("excitation", []))


def _digest(load: Mapping[str, Any], structure: Structure) -> str:
    return excitation_digest(KINDS[load["kind"]](**load).resolved(structure))


def _record(name: str, files: Mapping[str, Path]) -> dict[str, str]:
    file, _, channel = name.partition(":")
    if file not in files and file not in synthetic.NAMES:
        raise InputError(f"it lacks the record {file}, whose folder --records can name")
    return {"path": file, "channel": channel} if channel else {"path": file}


def _check_same(data: Dataset, plan: Plan) -> None:
    if len(rows_in_plan(data, plan)) != len(plan.runs):
        raise InputError("it does not say how many runs each point has")
