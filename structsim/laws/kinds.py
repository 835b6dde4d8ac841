"""The laws that a study file can name. No other module lists them."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any

from pydantic import BeforeValidator, SerializeAsAny

from structsim.errors import InputError, unknown
from structsim.laws.base import Law
from structsim.laws.bilinear import Bilinear
from structsim.laws.bouc_wen import BoucWen
from structsim.laws.brace import Brace
from structsim.laws.breathing_crack import BreathingCrack
from structsim.laws.concrete import Concrete
from structsim.laws.concrete_no_tension import ConcreteNoTension
from structsim.laws.elastic import Elastic
from structsim.laws.equivalents import READERS
from structsim.laws.gap import Gap
from structsim.laws.hysteretic import Hysteretic
from structsim.laws.imk_bilinear import IMKBilinear
from structsim.laws.imk_peak_oriented import IMKPeakOriented
from structsim.laws.imk_pinching import IMKPinching
from structsim.laws.smooth_steel import SmoothSteel
from structsim.laws.viscous import Viscous
from structsim.laws.viscous_damper import ViscousDamper

_LAWS: tuple[type[Law], ...] = (
    Elastic,
    Bilinear,
    SmoothSteel,
    Concrete,
    ConcreteNoTension,
    Hysteretic,
    IMKBilinear,
    IMKPeakOriented,
    IMKPinching,
    BoucWen,
    Gap,
    Viscous,
    ViscousDamper,
    Brace,
    BreathingCrack,
)
KINDS: dict[str, type[Law]] = {law.model_fields["kind"].default: law for law in _LAWS}
"""Each law's class, by its `kind` in a study file."""


def read_law(value: Any) -> Law:
    """The law that a table describes, such as `{"kind": "concrete", "strength": 30e6}`. A law passes through."""
    if isinstance(value, Law):
        return value
    if not isinstance(value, dict) or "kind" not in value:
        raise InputError(f"should be a table with a kind: {', '.join(KINDS)}")
    kind = str(value["kind"]).lower()
    if kind not in KINDS:
        raise unknown("kind", value["kind"], KINDS)
    keys: dict[str, Any] = value | {"kind": kind}
    return KINDS[kind](**keys)


def reader_of(name: str) -> Callable[[Sequence[Any]], Law]:
    """What turns the arguments of an OpenSees material into a law."""
    readers = {law.twin_name: law.read_twin for law in _LAWS if law.twin_name} | READERS
    if name not in readers:
        raise InputError(f"no law equals the OpenSees material {name}; there are laws for {', '.join(readers)}")
    return readers[name]


AnyLaw = Annotated[SerializeAsAny[Law], BeforeValidator(read_law)]
"""The type of a key that takes a law, or the table that describes one."""
