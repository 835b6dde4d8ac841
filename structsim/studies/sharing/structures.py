"""A structure as the least data that gives it again to the last bit, and the checks on its way back."""

import dataclasses
from collections.abc import Mapping
from functools import cache
from typing import Any, get_type_hints

import numpy as np
from pydantic import ConfigDict, TypeAdapter, ValidationError
from scipy import sparse

from structsim.commands.allowed import allowed
from structsim.commands.script import Script
from structsim.errors import InputError
from structsim.model.assembly import Assembly, MemberSum, assemble
from structsim.model.frame import Frame, usable
from structsim.model.names import Names
from structsim.model.structure import Structure
from structsim.settings import explain
from structsim.structures.converted.file import InOpenSees


def fields_of(part: Any) -> dict[str, Any]:
    """Of a NamedTuple or a dataclass, without those that are None by default and still are."""
    if isinstance(part, tuple):
        defaults = part._field_defaults  # type: ignore[attr-defined]
        fields = part._asdict()  # type: ignore[attr-defined]
    else:
        defaults = {field.name: field.default for field in dataclasses.fields(part)}
        fields = {name: getattr(part, name) for name in defaults}
    return {name: value for name, value in fields.items() if not (value is None and defaults.get(name, ...) is None)}


def part_from(kind: Any, fields: Mapping[str, Any]) -> Any:
    """A NamedTuple or a dataclass, once each field has the type that the class states."""
    part = kind(**fields)
    for name, value in fields.items():
        try:
            _adapters(kind)[name].validate_python(value)
        except ValidationError as error:
            raise InputError(f"{kind.__name__}.{name}: {explain(error)}") from None
    return part


@cache
def _adapters(kind: type[Any]) -> dict[str, TypeAdapter[Any]]:
    config = ConfigDict(arbitrary_types_allowed=True)
    # Pydantic takes a config only for a type that cannot have its own, which a union never can.
    hints = get_type_hints(kind, include_extras=True)
    return {name: TypeAdapter(hint | _Nothing, config=config) for name, hint in hints.items()}


class _Nothing:
    """No value is one."""


def structure_data(structure: Structure) -> dict[str, Any]:
    """A frame's matrices are far larger than the frame, so only those are kept that assembling it would not give."""
    assembly = fields_of(structure.assembly)
    if structure.frame:
        assembled = assemble(structure.frame)
        assembly = {name: value for name, value in assembly.items() if not _same(value, getattr(assembled, name))}
    if "stiffness" in assembly:
        assembly["stiffness"] = _entries(structure.assembly)
    return fields_of(structure) | {"assembly": assembly, "names": structure.names.groups}


def _same(first: Any, second: Any) -> bool:
    if isinstance(first, MemberSum):
        return all(_same(value, vars(second)[name]) for name, value in vars(first).items())
    if sparse.issparse(first):
        # SciPy may sort the entries of what it compares, and their order decides a product's last bit.
        return sparse.issparse(second) and first.shape == second.shape and not (first.copy() != second.copy()).nnz
    return np.array_equal(first, second) if isinstance(first, np.ndarray) else first == second


def _entries(assembly: Assembly) -> dict[str, Any]:
    """Those of each member's part of K, and last those of the part that is in no member."""
    parts = list(assembly.stiffness.parts(np.ones(len(assembly.members) + 1)))
    return {
        "member": np.repeat(np.arange(len(parts)), [part.nnz for part in parts]),
        "row": np.concatenate([part.row for part in parts]),
        "column": np.concatenate([part.col for part in parts]),
        "value": np.concatenate([part.data for part in parts]),
    }


def structure_from(data: Mapping[str, Any]) -> Structure:
    """The inverse of `structure_data`."""
    assembly = _assembly(data["frame"], data["assembly"])
    names = Names(assembly.members, {})
    names.groups = TypeAdapter(dict[str, list[int]]).validate_python(data["names"])
    structure: Structure = part_from(Structure, {**data, "assembly": assembly, "names": names})
    if structure.script:
        _check_script(structure.script)
    structure.check_stable()
    return structure


def _assembly(frame: Frame | None, stored: Mapping[str, Any]) -> Assembly:
    fields = {}
    if frame:
        for member in frame.members:
            usable(member)
        fields = fields_of(assemble(frame))
    fields |= stored
    if "stiffness" in stored:
        fields["stiffness"] = _member_sum(len(fields["dofs"]), len(fields["members"]), stored["stiffness"])
    assembly: Assembly = part_from(Assembly, fields)
    return assembly


def _member_sum(size: int, count: int, entries: Mapping[str, Any]) -> MemberSum:
    sparse.coo_array((entries["value"], (entries["row"], entries["column"])), shape=(size, size))  # checks the places
    return MemberSum(size, count, **entries)


def _check_script(script: Script) -> None:
    """As a model file is checked, so that OpenSees is given nothing that touches a file or runs code."""
    for command in script.commands:
        allowed(command)
    handler, *penalties = script.constraints
    for name, value in (("handler", handler), ("penalties", penalties)):
        TypeAdapter(InOpenSees.model_fields[name].rebuild_annotation()).validate_python(value)
