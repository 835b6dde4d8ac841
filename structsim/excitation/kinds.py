"""The excitations that a study's [excitation] table can name."""

from collections.abc import Sequence
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, SerializeAsAny

from structsim.errors import InputError, unknown, within
from structsim.excitation.ambient import Ambient
from structsim.excitation.base import Excitation
from structsim.excitation.combined import Combined
from structsim.excitation.footsteps import Footsteps
from structsim.excitation.ground import Artificial, Recorded
from structsim.excitation.knocks import Knocks
from structsim.excitation.machines import Machines
from structsim.excitation.prescribed import ForceHistory, Impact, Sweep
from structsim.excitation.traffic import Traffic
from structsim.excitation.white_noise import WhiteNoise
from structsim.excitation.wind import Wind

Kind = TypeVar("Kind", bound=Excitation)

KINDS: dict[str, type[Excitation]] = {}


def register_excitation(excitation: type[Kind]) -> type[Kind]:
    """Let a study's table name a class by the default of its field `kind`. Use it as a decorator.

    Example:
        ```python
        import numpy as np
        import structsim as ss

        @ss.register_excitation
        class Tone(ss.Placed):
            kind: str = "tone"
            frequency: float  # Hz

            def draw(self, rng, timeline, number):
                force = 1000 * np.sin(2 * np.pi * self.frequency * timeline.times)  # N
                return np.tile(force, (self.inputs, 1))

        run = ss.simulate(ss.structures.asce(), {"kind": "tone", "frequency": 5})
        ```
    """
    field = excitation.model_fields.get("kind")
    if field is None or not isinstance(field.default, str):
        raise InputError(f'{excitation.__name__} needs a field that names it, such as: kind: str = "my-load"')
    name = field.default.lower()
    taken = KINDS.get(name, excitation)
    if (taken.__module__, taken.__qualname__) != (excitation.__module__, excitation.__qualname__):
        raise InputError(f"the kind {name!r} is already {taken.__name__}; choose another")
    KINDS[name] = excitation
    return excitation


for _built_in in (
    WhiteNoise,
    Recorded,
    Artificial,
    Impact,
    Sweep,
    ForceHistory,
    Ambient,
    Machines,
    Knocks,
    Footsteps,
    Wind,
    Traffic,
):
    register_excitation(_built_in)


def _by_kind(value: Any) -> Excitation:
    if isinstance(value, Excitation):
        return value
    if isinstance(value, list | tuple) and value:
        return _sum_of(value)
    if not isinstance(value, dict) or "kind" not in value:
        raise InputError(f"should be a table with a kind: {', '.join(KINDS)}")
    kind = str(value["kind"]).lower()
    if kind not in KINDS:
        raise unknown("kind", value["kind"], KINDS)
    return KINDS[kind](**{key: item for key, item in value.items() if key != "kind"})


def _sum_of(items: Sequence[Any]) -> Excitation:
    loads = []
    for number, item in enumerate(items):
        with within(f"load {number}"):
            loads.append(_by_kind(item))
    return loads[0] if len(loads) == 1 else Combined(loads=tuple(loads))


AnyExcitation = Annotated[SerializeAsAny[Excitation], BeforeValidator(_by_kind)]
