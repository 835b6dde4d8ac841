"""How to read a window: its rate, and which of its channels measure the load."""

import fnmatch
from collections.abc import Sequence
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field

from damageml.data.inputs import Inputs
from structsim.arrays import Array
from structsim.errors import InputError, unknown
from structsim.settings import OneOrMore, Settings, listed

InputChannels = str | int | Sequence[str | int] | None


class InputsParameter(Settings):
    inputs: OneOrMore[str | Annotated[int, Field(strict=True, ge=0)]] | None


class SensorSetup(NamedTuple):
    rate: float  # Hz
    is_input: Array  # for each channel

    @classmethod
    def of(cls, expected: Inputs, names: list[str], inputs: InputChannels) -> Self:
        """Without a rate, frequencies are in cycles a sample."""
        is_input = np.zeros(len(names), bool)
        if inputs is not None:
            for wanted in listed(inputs):
                is_input[_rows_named(wanted, names)] = True
        if is_input.all():
            raise InputError("every channel is an input; leave out at least one that measures the response")
        return cls(float(expected.rate or 1), is_input)

    def outputs_among(self, names: list[str]) -> list[str]:
        return [name for name, is_input in zip(names, self.is_input, strict=True) if not is_input]

    def live_inputs(self, window: Array) -> list[int]:
        """An input that never changes says that there is no such load, as on still ground."""
        return np.flatnonzero(self.is_input & (np.ptp(window, axis=1) > 0)).tolist()

    def shaking(self, window: Array) -> float:
        """The logarithm of the peak acceleration: that of the inputs if any move, or else that of the structure."""
        rows = window[self.live_inputs(window) or ~self.is_input]
        peak = np.abs(rows - rows.mean(axis=1, keepdims=True)).max()
        return float(np.log(peak)) if peak > 0 else np.nan


def _rows_named(wanted: str | int, names: list[str]) -> list[int]:
    """A row's number, a channel's name, a pattern, or the start of several names, as "ground" is of "ground/x"."""
    if not isinstance(wanted, str):
        if wanted >= len(names):
            raise InputError(f"inputs has the row {wanted}, and there are {len(names)} channels, counted from 0")
        return [wanted]
    if wanted in names:
        return [names.index(wanted)]
    rows = [row for row, name in enumerate(names) if fnmatch.fnmatch(name, wanted) or name.startswith(f"{wanted}/")]
    if not rows:
        raise unknown("input channel", wanted, names)
    return rows
