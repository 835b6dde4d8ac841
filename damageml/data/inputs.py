"""What a detector knows about the data that it was fitted on."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from damageml.data.alignment import AlignmentCheck
from damageml.data.channels import ChannelSensors
from structsim.arrays import Array
from structsim.errors import InputError
from structsim.settings import Count, Positive, Settings


class Inputs(Settings):
    """The windows that a detector was fitted on. What plain arrays do not tell is None."""

    window: Count  # samples
    width: Count  # channels
    rate: Positive | None = None  # Hz
    channels: dict[str, list[str]] | None = None  # each channel, and the sensors whose mean it is
    units: str | None = None
    aligned_on: int = 0  # windows
    alignment: AlignmentCheck | None = None
    simulated: bool | None = None  # whether the training data was
    healthy: str | None = None  # the healthy scenario
    losses: dict[str, float] | None = None  # the smallest in the training runs of each damaged scenario
    label: str | None = None  # the dataset's array that it learnt, where that is not `scenario`
    saw_dead: bool = False  # whether training had channels that never change
    parent_ids: tuple[int, ...] = ()
    parents: tuple[str, ...] = ()  # its earthquakes, where it was trained to be tested on others
    locations: tuple[str, ...] = ()  # what a locator's outputs stand for
    spectra: tuple[str, ...] = ()  # the scenarios that `spectra_` describes

    @property
    def has_measured_baseline(self) -> bool:
        """An alignment that was not checked, on arrays or by an earlier release, is taken on trust."""
        return self.alignment.measured if self.alignment else self.aligned_on > 0

    def channels_in(self, source: object, present: ChannelSensors, units: str) -> ChannelSensors:
        """The channels to read from a source, or an error that says how it differs from what is expected."""
        if self.units not in (None, units):
            stated = "unknown units" if units == "unknown" else units
            raise InputError(f"{source} is in {stated}, and the detector expects {self.units}")
        if not self.channels and len(present) != self.width:
            raise InputError(
                f"{source} has {len(present)} channels, and the detector expects {self.width} but was fitted "
                "without their names; train it with damageml.train"
            )
        return self.channels or present


class TrainingOrigin(NamedTuple):
    """What a dataset tells about the training windows, and plain arrays do not."""

    facts: Mapping[str, Any]  # fields of Inputs
    groups: Array  # that no later score may count
    spectra: Array | None  # (scenario, channel, frequency), if a report will show them
