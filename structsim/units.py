"""Units as files and people write them."""

import re
import unicodedata

from structsim.errors import InputError, unknown

G = 9.80665  # m/s2

ACCELERATION = "acceleration"
TIME = "time"
MOTIONS = (ACCELERATION, "velocity", "displacement")

# What each unit is worth in SI. The keys are spelled as `spelled` gives them.
LENGTHS = {"m": 1.0, "cm": 1e-2, "mm": 1e-3, "um": 1e-6, "nm": 1e-9, "in": 0.0254, "ft": 0.3048}
ACCELERATIONS = {"g": G, "mg": G / 1e3, "ug": G / 1e6, "%g": G / 100, "g/10": G / 10, "gal": 1e-2, "mgal": 1e-5} | {
    f"{length}/s2": scale for length, scale in LENGTHS.items()
}
FORCES = {"n": 1.0, "kn": 1e3, "lbf": 4.4482216, "kip": 4448.2216}
TIMES = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60.0, "h": 3600.0, "d": 86400.0}

# The quantities after the first five are never converted. They are here so that none passes for an acceleration.
_UNITS_OF = {
    ACCELERATION: list(ACCELERATIONS),
    "velocity": [*(f"{length}/s" for length in LENGTHS), "km/h", "mph", "knots", "kine"],
    "displacement": list(LENGTHS),
    "distance": ["km"],
    "force": list(FORCES),
    TIME: list(TIMES),
    "voltage": ["v", "mv", "uv", "mv/v", "vrms", "mvrms", "vpp"],
    "counts": ["counts", "lsb", "adc", "bits"],
    "current": ["ma"],
    "temperature": ["°c", "°f", "celsius", "kelvin"],
    "angle": ["°", "rad", "mrad", "urad"],
    "angular velocity": ["°/s", "rad/s", "mrad/s", "dps", "rpm"],
    "angular acceleration": ["°/s2", "rad/s2"],
    "pressure": ["pa", "hpa", "kpa", "mpa", "gpa", "bar", "mbar", "psi", "ksi"],
    "strain": ["strain", "ustrain", "ue", "uε", "um/m", "mm/m"],
    "magnetic field": ["ut", "nt", "gauss"],
    "light": ["lx", "lux"],
    "mass": ["kg"],
    "frequency": ["hz", "khz"],
    "ratio": ["%", "%rh", "db"],
}
_KINDS = {unit: quantity for quantity, names in _UNITS_OF.items() for unit in names}

# A fraction before a unit, as `spelled` leaves "x10^-3 g", "1e-3 g" and "0.001 g". "100 g" would be a sensor's range.
_FRACTION = re.compile(r"[x\N{MULTIPLICATION SIGN}]?(?:(?:10|1e)(?P<power>-\d\d?)|(?P<decimal>0\.0+1))")

# Applied in order, to text in lower case and without spaces.
_SPELLINGS = [
    (re.compile(pattern), short)
    for pattern, short in (
        (r"sec(ond)?s?", "s"),
        (r"met(er|re)s?", "m"),
        (r"milli-?", "m"),
        (r"micro-?", "u"),
        (r"nano", "n"),
        (r"centi", "c"),
        (r"kilo", "k"),
        (r"inch(es)?", "in"),
        (r"gals", "gal"),
        (r"volts?", "v"),
        (r"newtons?", "n"),
        (r"deg(ree)?s?", "°"),
        (r"^kips$", "kip"),
        (r"^count$", "counts"),
        (r"^(gn|gs)$", "g"),
        (r"^min(ute)?s?$", "min"),
        (r"^h(ou)?rs?$", "h"),
        (r"^days?$", "d"),
        (r"/s/s$|/ss$|\.?s-2$|ps2$|(?<=m)s2$", "/s2"),
    )
]


def spelled(unit: str) -> str:
    """One spelling for "CM/SEC/SEC", "cm/s²", "cm s^-2" and the like."""
    text = unicodedata.normalize("NFKC", unit).lower()
    text = text.replace("\N{GREEK SMALL LETTER MU}", "u").replace("\N{MINUS SIGN}", "-")
    text = re.sub(r"[\s^*·()\[\]]|\.$|'s$", "", text)
    for pattern, short in _SPELLINGS:
        text = pattern.sub(short, text)
    return text


def kind(unit: str | None) -> str | None:
    """The quantity that a unit measures, such as "acceleration" or "voltage". It is None for any other text."""
    text = spelled(unit or "")
    return ACCELERATION if _in_si(text) else _KINDS.get(text)


def _in_si(spelling: str) -> float | None:
    """What a unit of acceleration, or a decimal fraction of one, is worth."""
    fraction = _FRACTION.match(spelling)
    if not fraction:
        return ACCELERATIONS.get(spelling)
    whole = ACCELERATIONS.get(spelling[fraction.end() :])
    factor = float(fraction["decimal"] or f"1e{fraction['power']}")
    return whole and factor * whole


def acceleration_scale(unit: str) -> float:
    """What to multiply by for m/s2."""
    quantity = kind(unit)
    if quantity is None:
        raise unknown("unit of acceleration", unit, ACCELERATIONS)
    scale = _in_si(spelled(unit))
    if scale is None:
        raise InputError(f"{unit} is a unit of {quantity}, and a record must hold acceleration")
    return scale


def force_scale(unit: str) -> float:
    """What to multiply by for N."""
    if spelled(unit) not in FORCES:
        raise unknown("unit of force", unit, ["N", "kN", "lbf", "kip"])
    return FORCES[spelled(unit)]


def stated_in(text: str) -> str | None:
    """The unit of motion in a phrase such as "in units of g" or "Units: cm/s2"."""
    for phrase in re.findall(r"units?\b([^\n]{0,60})", text, re.IGNORECASE):
        for word in re.split(r"[\s:=,;()\[\]]+", phrase):
            unit = word.rstrip(".")
            if kind(unit) in MOTIONS and unit.lower() != "in":
                return unit
    return None
