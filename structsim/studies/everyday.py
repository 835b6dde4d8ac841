"""`everyday = true`: the loads, sensors and changes that a structure in use has, and that are not damage."""

from collections.abc import Mapping
from typing import Any

from structsim.errors import InputError
from structsim.model.conditions import FloorMasses, takes_mode_damping
from structsim.model.structure import Structure
from structsim.settings import Settings
from structsim.studies.sweep import SweepTable
from structsim.studies.vary import Vary

_LOADS = ({"kind": "ambient"}, {"kind": "machines"}, {"kind": "knocks"})
# About what a set of ordinary accelerometers on one logger shows.
_NOISE = {"noise": {"uniform": (0.04, 0.2)}}
_SENSORS = {
    "noise_spread": 0.2,
    "hum": {"uniform": (0.0, 0.15)},
    "faults": {"gain": {"normal": (0.0, 0.02)}, "delay": {"normal": (0.0, 1e-4)}},
}
# About what a year's weather and use do to a building.
_CHANGES = {
    "stiffness": {"uniform": (0.97, 1.03)},
    "floor_mass": {"uniform": (0.95, 1.05)},
    "mode_damping": {"uniform": (0.5, 2.0)},
    "load": {"uniform": (0.5, 2.0)},
}


def with_everyday(study: Mapping[str, Any], structure: Structure) -> dict[str, Any]:
    """A study's keys, with everyday conditions wherever it says nothing itself."""
    recording = _table(study.get("recording"))
    noise = {} if "snr" in recording else _NOISE
    swept = _table(study.get("sweep"))
    changes = {key: value for key, value in _CHANGES.items() if key not in swept and _applies(key, structure)}
    loads = {} if "stages" in study else {"excitation": _LOADS}
    return {
        **loads,
        **study,
        "recording": {**noise, **_SENSORS, **recording},
        "vary": {**changes, **_table(study.get("vary"))},
    }


def _table(value: Any) -> dict[str, Any]:
    if isinstance(value, Vary | SweepTable):
        return value.model_dump()
    if isinstance(value, Settings):
        return value.given
    if not isinstance(value, Mapping | None):
        raise InputError(f"recording, vary and sweep should be tables, not {value!r}")
    return dict(value or {})


def _applies(change: str, structure: Structure) -> bool:
    if structure.script and not structure.script.takes(change):
        return False
    if change == "floor_mass":
        return FloorMasses(structure).exist
    return change != "mode_damping" or takes_mode_damping(structure)
