"""The stages of a run: loads that act one after another on one structure."""

import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, StrictBool, model_serializer, model_validator

from structsim.errors import InputError, within
from structsim.excitation.base import Excitation, Source
from structsim.excitation.kinds import AnyExcitation
from structsim.model.structure import Structure
from structsim.settings import OneOrMore, Positive, SettingError, Settings

_MOST_STAGES = 100  # every recorded one repeats those before it, so many would be slow


class Stage(Settings):
    """One part of a run, after which the structure keeps its state for the next.

    Attributes:
        excitation: A load, or a list of loads that act together. Without one, the stage is a rest.
        duration: In s. The default is the recording's, for a recorded stage, or else the excitation's own: a record's
            length, or 40 s. A rest needs its own.
        record: False leaves its signals out. It still acts on the structure, and counts in the peaks.

    Example:
        ```python
        import structsim as ss

        building = ss.structures.shear(masses=120e3, stiffnesses=[320e6, 300e6])
        quake = ss.Stage(excitation=ss.Recorded(pga=2.0), duration=10, record=False)
        ringing = ss.simulate(building, stages=[quake, ss.Stage(duration=5)])
        print(ringing.acceleration.shape)
        ```
    """

    excitation: AnyExcitation | None = None
    duration: Annotated[Positive, Field(le=1e9)] | None = None
    record: StrictBool = True

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.excitation is None and self.duration is None:
            raise InputError("a stage needs an excitation; or for a rest, a duration")
        return self

    def source(self, number: int) -> Source:
        """What is known of its load in run `number` before that is drawn, with the stage's own duration."""
        source = self.excitation.source(number) if self.excitation else Source()
        return source._replace(duration=self.duration or source.duration)

    def samples(self, rate: float, number: int) -> int:
        """How many samples it lasts in run `number`, at a rate in Hz."""
        return max(round(self.source(number).duration * rate), 1)

    @property
    def is_earthquake(self) -> bool:
        """Whether its load includes a recorded or an artificial earthquake."""
        return bool(self.source(0).parent)

    @property
    def is_stationary(self) -> bool:
        """Whether its load acts long before the stage starts, so that earlier vibration has died away by then."""
        return self.excitation is not None and self.excitation.settles and not self.is_earthquake


class Stages(Settings):
    """A run's stages. A study holds them in the place of its excitation, and asks them the same things."""

    stages: Annotated[tuple[Stage, ...], Field(max_length=_MOST_STAGES)]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.excitations:
            raise InputError("no stage has an excitation")
        if not self.recorded:
            raise InputError("no stage is recorded; leave out one record = false")
        return self

    @model_serializer
    def _as_list(self, info: Any) -> list[dict[str, Any]]:
        return [stage.model_dump(mode=info.mode, exclude_none=True) for stage in self.stages]

    @property
    def excitations(self) -> list[Excitation]:
        return [stage.excitation for stage in self.stages if stage.excitation]

    @property
    def recorded(self) -> list[int]:
        """The numbers of the recorded stages."""
        return [number for number, stage in enumerate(self.stages) if stage.record]

    def with_excitations(self, change: Callable[[Excitation], Excitation]) -> "Stages":
        changed = []
        for number, stage in enumerate(self.stages):
            with within(f"stages.{number}.excitation"):
                excitation = stage.excitation and change(stage.excitation)
            changed.append(stage.model_copy(update={"excitation": excitation}))
        return Stages(stages=tuple(changed))

    def resolved(self, structure: Structure) -> "Stages":
        return self.with_excitations(lambda excitation: excitation.resolved(structure))

    def tuned_to(self, structure: Structure) -> "Stages":
        return self.with_excitations(lambda excitation: excitation.tuned_to(structure))

    def recorded_for(self, duration: float | None) -> "Stages":
        """With this duration for each recorded stage that states none."""
        if duration is None:
            return self
        lasting = [
            stage.model_copy(update={"duration": stage.duration or duration}) if stage.record else stage
            for stage in self.stages
        ]
        return Stages(stages=tuple(lasting))

    def digest(self) -> str:
        return "".join(excitation.digest() for excitation in self.excitations)

    def prepare(self) -> None:
        for excitation in self.excitations:
            excitation.prepare()

    @property
    def sources(self) -> int:
        return max(excitation.sources for excitation in self.excitations)

    def source(self, number: int) -> Source:
        """Where a run's loads come from. Runs that have an earthquake in common, in any stage, have one parent."""
        sources = [excitation.source(number) for excitation in self._telling]
        parent = self._parents[sources[0].parent]
        shared = next((source.shared for source in sources if source.shared), "")
        return Source(
            parent=parent.parent, waveform=parent.waveform, shared=shared and self._shared_histories[shared].shared
        )

    @cached_property
    def _telling(self) -> list[Excitation]:
        """Those that set runs apart in a split: the earthquakes, if there are any."""
        return [excitation for excitation in self.excitations if excitation.source(0).parent] or self.excitations

    @cached_property
    def _parents(self) -> dict[str, Source]:
        return _first_relatives(self._telling, lambda source: source.parent)

    @cached_property
    def _shared_histories(self) -> dict[str, Source]:
        sharing = [excitation for excitation in self._telling if excitation.source(0).shared]
        return _first_relatives(sharing, lambda source: source.shared)


def _first_relatives(excitations: Sequence[Excitation], name_of: Callable[[Source], str]) -> dict[str, Source]:
    """For each name, the first source that is tied to it by a chain of runs in which two sources meet."""
    from scipy.cluster.hierarchy import DisjointSet

    # Cycles of a and b sources tie together in their first a + b runs all that they ever will (Fine and Wilf).
    runs = range(sum(excitation.sources for excitation in excitations))
    families = DisjointSet()
    for number in runs:
        names = [name_of(excitation.source(number)) for excitation in excitations]
        for name in names:
            families.add(name)
            families.merge(names[0], name)
    first: dict[str, Source] = {}
    for number in runs:
        source = excitations[0].source(number)
        first.setdefault(families[name_of(source)], source)
    return {name: first[families[name]] for name in families}


class _StageList(Settings):
    stages: OneOrMore[Stage]


def _as_stages(value: Any) -> Stages:
    if isinstance(value, Stages):
        return value
    try:
        return Stages(stages=_StageList(stages=value).stages)
    except SettingError as error:  # whatever holds the list adds its own key
        raise SettingError(error.message, re.sub(r"^stages(?:\[(\d+)\])?", r"\1", error.key)) from None


AnyStages = Annotated[Stages, BeforeValidator(_as_stages)]  # from a list of stages, or of their tables
