"""Counts, and a study's keys and units, as a reader would say them."""

import re

_IN_PRINT = {"degC": "°C", "s2": "s²", "s3": "s³", "m2": "m²", "m3": "m³", "kg-1/2": "1/√kg"}
_PLAIN_NUMBER = "", "1"
UNSTATED = "SI"  # the units that a dataset gives to most swept keys

# By the end of a key: its words, and its units. A key whose units depend on its place, as `psd`'s do, has none here.
_ENDS = {
    "pga": ("peak ground acceleration", "m/s2"),
    "pgv": ("peak ground velocity", "m/s"),
    "sa": ("spectral acceleration Sa(T₁)", "m/s2"),
    "sa_avg": ("average spectral acceleration", "m/s2"),
    "sds": ("design acceleration at short periods", "g"),
    "sd1": ("design acceleration at 1 s", "g"),
    "records": ("earthquake records", ""),
    "psd": ("power spectral density", UNSTATED),
    "speed": ("speed", "m/s"),
    "angle": ("angle", "degrees"),
    "frequency": ("frequency", "Hz"),
    "low_pass": ("low-pass corner", "Hz"),
    "high_pass": ("high-pass corner", "Hz"),
    "pace": ("pace", "Hz"),
    "per_hour": ("vehicles an hour", ""),
    "per_minute": ("events a minute", ""),
    "impulse": ("impulse", "N s"),
    "duration": ("duration", "s"),
    "period": ("period", "s"),
    "step": ("time step", "s"),
    "noise": ("sensor noise, over the largest RMS", ""),
    "snr": ("signal-to-noise ratio", "dB"),
    "damping": ("damping ratio", ""),
    "ratio": ("ratio", ""),
    "loss": ("loss of stiffness", ""),
    "scour": ("depth of scour", "m"),
    "hardening": ("hardening ratio", ""),
    "exponent": ("exponent", ""),
    "modulus": ("elastic modulus", "Pa"),
    "yield_stress": ("yield stress", "Pa"),
    "density": ("density", "kg/m3"),
    "area": ("area", "m2"),
    "mass": ("mass", "kg"),
    "masses": ("floor mass", "kg"),
    "floor_mass": ("floor mass", "kg"),
    "deck_mass": ("deck mass", UNSTATED),
    "stiffnesses": ("storey stiffness", "N/m"),
    "strengths": ("storey strength", "N"),
    "heights": ("storey height", "m"),
    "beam_load": ("load on the beams", "N/m"),
    "floor_load": ("load on a floor", "N"),
}
_SELF_EVIDENT = "structure", "excitation", "recording", "scenarios", "material", "loads", "target"


def units_in_print(units: str) -> str:
    """Such as "m/s²" for "m/s2"."""
    return re.sub("|".join(_IN_PRINT), lambda match: _IN_PRINT[match[0]], units)


def followed_by_units(numbers: str, units: str) -> str:
    """Such as "20 °C". Plain numbers, and those whose units are not stated, stand alone."""
    if units in (*_PLAIN_NUMBER, UNSTATED):
        return numbers
    return f"{numbers} {units_in_print(units)}"


def with_units(words: str, units: str) -> str:
    """An axis's label."""
    if units in _PLAIN_NUMBER:
        return words
    return f"{words}, {'SI units' if units == UNSTATED else units_in_print(units)}"


def key_parts(key: str) -> list[str]:
    """Those of a dotted key, some of which may be in quotes."""
    return [quoted or bare for quoted, bare in re.findall(r'"([^"]*)"|([^."]+)', key)]


def key_in_words(key: str, units: str = UNSTATED) -> tuple[str, str]:
    """The words and the units of a swept or varied key, such as "stages.0.excitation.pga". Stated units hold."""
    parts = key_parts(key)
    item = f" [{parts.pop()}]" if len(parts) > 1 and parts[-1].isdecimal() else ""
    if parts[-2:] == ["damping", "ratio"]:
        parts.pop()
    *places, end = parts
    words, own_units = _ENDS.get(end, (end.replace("_", " "), UNSTATED))
    if places[:1] == ["scenarios"] and places[2:3] == ["0"]:  # most scenarios have only that one damage
        del places[2]
    if places[:1] == ["stages"]:
        places[0] = "stage"
    where = " ".join(place.replace("_", " ") for place in places if place not in _SELF_EVIDENT)
    return words + item + (f" ({where})" if where else ""), own_units if units == UNSTATED else units


def value_in_words(value: str) -> str:
    """A swept table is stored as JSON. Such as "wind, speed 5" for {"kind": "wind", "speed": 5}."""
    if not value.startswith(("{", "[")):
        return value
    return re.sub(r'"kind": |[{}"]|(?<="):', "", value)


def counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,} {noun}s"
