"""The excitations that a study's [excitation] table can name."""

from typing import Annotated, Any

from pydantic import BeforeValidator, SerializeAsAny

from structsim.errors import InputError, unknown
from structsim.excitation.base import Excitation
from structsim.excitation.ground import Artificial, Recorded
from structsim.excitation.prescribed import ForceHistory, Impact, Sweep
from structsim.excitation.white_noise import WhiteNoise

KINDS: dict[str, type[Excitation]] = {
    "white-noise": WhiteNoise,
    "record": Recorded,
    "hht": Artificial,
    "impact": Impact,
    "sweep": Sweep,
    "force": ForceHistory,
}


def _by_kind(value: Any) -> Excitation:
    if isinstance(value, Excitation):
        return value
    if not isinstance(value, dict) or "kind" not in value:
        raise InputError(f"should be a table with a kind: {', '.join(KINDS)}")
    if (kind := str(value["kind"]).lower()) not in KINDS:
        raise unknown("kind", value["kind"], KINDS)
    return KINDS[kind](**value | {"kind": kind})


AnyExcitation = Annotated[SerializeAsAny[Excitation], BeforeValidator(_by_kind)]
