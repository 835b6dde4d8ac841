"""Units as files and people write them."""

import re
import unicodedata

from structsim.errors import InputError, unknown

G = 9.80665  # m/s2

LENGTHS = {"m": 1.0, "cm": 1e-2, "mm": 1e-3, "um": 1e-6, "nm": 1e-9, "in": 0.0254, "ft": 0.3048}
ACCELERATIONS = {"g": G, "mg": G / 1e3, "%g": G / 100, "g/10": G / 10, "gal": 1e-2} | {
    f"{length}/s2": scale for length, scale in LENGTHS.items()
}
FORCES = {"n": 1.0, "kn": 1e3, "lbf": 4.4482216, "kip": 4448.2216}
TIMES = {"s": 1.0, "ms": 1e-3, "us": 1e-6}
_KINDS = (
    dict.fromkeys(ACCELERATIONS, "acceleration")
    | {f"{length}/s": "velocity" for length in LENGTHS}
    | dict.fromkeys(LENGTHS, "displacement")
    | dict.fromkeys(FORCES, "force")
    | dict.fromkeys(TIMES, "time")
)


def spelled(unit: str) -> str:
    """One spelling for "CM/SEC/SEC", "cm/s²", "cm s^-2" and the like."""
    text = unicodedata.normalize("NFKC", unit).lower().replace("\N{GREEK SMALL LETTER MU}", "u")
    text = re.sub(r"[\s^*·()\[\]]|\.$|'s$", "", text).replace("\N{MINUS SIGN}", "-")
    text = re.sub(r"sec(ond)?s?", "s", text).replace("milli", "m").replace("inch", "in").replace("gals", "gal")
    return re.sub(r"/s/s$|/ss$|\.?s-2$|ps2$", "/s2", text)


def kind(unit: str | None) -> str | None:
    """ "acceleration", "velocity", "displacement", "force", "time", or None for anything else."""
    return _KINDS.get(spelled(unit or ""))


def acceleration_scale(unit: str) -> float:
    """What to multiply by for m/s2."""
    if kind(unit) in ("velocity", "displacement"):
        raise InputError(f"{unit} is a unit of {kind(unit)}, and a record must hold acceleration")
    if kind(unit) != "acceleration":
        raise unknown("unit of acceleration", unit, ACCELERATIONS)
    return ACCELERATIONS[spelled(unit)]


def stated_in(text: str) -> str | None:
    """The unit of motion in a phrase such as "in units of g" or "Units: cm/s2"."""
    for phrase in re.findall(r"\bunits?\b([^\n]{0,60})", text, re.IGNORECASE):
        words = [word.rstrip(".") for word in re.split(r"[\s:=,;()\[\]]+", phrase)]
        if unit := next((w for w in words if kind(w) not in (None, "time", "force") and w.lower() != "in"), None):
            return unit
    return None


def heading_unit(heading: str) -> str | None:
    """The unit in "acc (g)", "a [cm/s2]", "accel_g" or "acceleration in g"."""
    bracketed = re.findall(r"[(\[]([^)\]]+)[)\]]", heading)
    suffix = re.findall(r"[\s_,](\S+)$", re.sub(r"(?<=m)_s(?=2?$)", "/s", heading).replace("_", " "))
    return next((unit for unit in (*bracketed, *suffix) if kind(unit)), None)
