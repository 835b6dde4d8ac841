"""The model file: JSON, with a version. Reading it checks every command against the list of allowed ones."""

import json
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator
from scipy import sparse

from structsim.arrays import Sparse
from structsim.commands.allowed import allowed
from structsim.commands.arguments import dimensions
from structsim.commands.coordinates import Coordinates, Units, Up
from structsim.errors import InputError, within
from structsim.model.damping import Rayleigh
from structsim.model.places import NodeName
from structsim.readers.decoding import read_text
from structsim.settings import Count, Number, OneOrMore, Settings, Whole

FORMAT = "structsim model"
VERSION = 1
_LISTED = "commands", "notes", "reasons"  # written an item a line

Groups = dict[str, OneOrMore[NodeName]]
Floors = dict[Whole, OneOrMore[NodeName]]


class Entries(Settings):
    """A sparse matrix."""

    rows: list[Whole]
    columns: list[Whole]
    values: list[Number]

    @classmethod
    def of(cls, matrix: Sparse) -> Self:
        entries = sparse.coo_array(matrix)
        entries.eliminate_zeros()
        return cls(rows=entries.row.tolist(), columns=entries.col.tolist(), values=entries.data.tolist())

    def matrix(self, shape: tuple[int, int]) -> Sparse:
        rows, columns = np.array([self.rows, self.columns], int)
        return sparse.coo_array((np.array(self.values, float), (rows, columns)), shape=shape)


class InOpenSees(Settings):
    """What a model that only OpenSees can run needs besides its commands. The matrices are in SI, under gravity."""

    handler: Literal["Plain", "Transformation", "Penalty", "Lagrange", "Auto"]  # of its constraints
    penalties: tuple[Number, ...]
    node_dofs: dict[int, Annotated[Count, Field(le=6)]]
    ratios: tuple[Number, ...]  # of damping, in its lowest modes
    dofs: list[Whole]  # as 6 node + component
    motion: Entries
    mass: Entries
    support_mass: Entries  # (dof, axis)
    stiffness: dict[int, Entries]  # of each element that can be scaled
    other_stiffness: Entries  # of the others, and P-delta


class ModelFile(Settings):
    """`commands` are in the script's own units and axes, and all else is in ours."""

    script: str  # its name, for the reader
    units: str
    up: Up
    notes: tuple[str, ...] = ()
    reasons: tuple[str, ...] = ()  # that keep it off the fast solver
    floors: Floors = Field(default_factory=dict)
    groups: Groups = Field(default_factory=dict)
    damping: Rayleigh | None = None  # for a script that has none
    commands: tuple[Annotated[Any, AfterValidator(allowed)], ...]
    nodes: dict[int, tuple[Number, Number, Number]]
    elements: dict[int, tuple[int, ...]]  # their nodes
    opensees: InOpenSees | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not {node for nodes in self.elements.values() for node in nodes} <= self.nodes.keys():
            raise InputError("an element names a node that the file lacks")
        return self

    @cached_property
    def coordinates(self) -> Coordinates:
        return Coordinates(Units.named(self.units), dimensions(self.commands), self.up)

    def text(self) -> str:
        content = {"format": FORMAT, "version": VERSION, **self.model_dump(mode="json", exclude_none=True)}
        lines = []
        for key, value in content.items():
            if key in _LISTED and value:
                lines.append(f' "{key}": [\n  ' + ",\n  ".join(map(json.dumps, value)) + "\n ]")
            else:
                lines.append(f' "{key}": {json.dumps(value)}')
        return "{\n" + ",\n".join(lines) + "\n}\n"


def read_model(path: Path) -> ModelFile:
    if path.suffix.lower() in (".py", ".tcl"):
        raise InputError(f"{path.name} is a script, and a study runs none; make a model of it with structsim convert")
    text = read_text(path)
    with within(path.name):
        try:
            content = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise InputError(f"it is not JSON ({error}); make it with structsim convert") from None
        if not isinstance(content, dict) or content.pop("format", None) != FORMAT:
            raise InputError("it is not a model from structsim convert")
        version = content.pop("version", None)
        if not isinstance(version, int):
            raise InputError(f"its version should be a whole number, not {version!r}; convert the script again")
        if version != VERSION:
            raise InputError(f"its version is {version!r}, and this release reads {VERSION}; upgrade structsim")
        return ModelFile(**content)
