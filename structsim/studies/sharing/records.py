"""A Record that Python read from a file, as the steps that make it again."""

import dataclasses
from typing import Any, NamedTuple

from structsim.errors import InputError
from structsim.excitation.reading import RecordFile
from structsim.excitation.record import Record

_LABELS = "name", "event", "direction"


class RecordRecipe(NamedTuple):
    """It holds none of the samples, which are other people's."""

    file: Any  # a RecordFile, or its table
    units: str | None  # these two serve where the file and its table give none
    dt: float | None
    changes: tuple[tuple[str, float], ...]
    labels: dict[str, Any]

    @classmethod
    def of(cls, record: Record) -> "RecordRecipe":
        if record.steps and record.steps[0][0] == "read":
            (_, file, units, dt), *changes = record.steps
            file = file.model_copy(update={"path": record.files[0]})  # the working folder may have changed since
            recipe = cls(file, units, dt, tuple(changes), {label: getattr(record, label) for label in _LABELS})
            if _content(recipe.made()) == _content(record):
                return recipe
        raise InputError(
            f"the record {record.name} no longer has the samples of its file. If they are yours to share, make it "
            "anew with ss.Record(samples, dt)"
        )

    def made(self) -> Record:
        file = self.file if isinstance(self.file, RecordFile) else RecordFile(**self.file)
        record = file.read(units=self.units, dt=self.dt)
        for change, value in self.changes:
            record = {"times": record.times, "resampled": record.resampled}[change](value)
        name, event, direction = (str(self.labels[label]) for label in _LABELS)
        return dataclasses.replace(record, name=name, event=event, direction=direction)


def _content(record: Record) -> tuple[float, bytes]:
    return record.dt, record.acceleration.tobytes()
