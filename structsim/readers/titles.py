"""What the lines above a table state about all of its columns."""

import re

from structsim import units

_NUMBER = r"\d+(?:[.,]\d+)?(?:e[-+]?\d+)?"
_UNIT = r"[^\s:=,;()\[\]]+"
# "Units: V", "#AmplitudeUnit: gal" and "data in units of cm/s" are about the samples. "Elevation units: m" is not.
_UNIT_OF_SAMPLES = re.compile(
    rf"(?:^\W*(?:data|amplitude|value|y|output|physical)?[\s_]*units?|\bin units of)[\s:=(\[]+({_UNIT})", re.IGNORECASE
)
_ACCELERATION_IN = re.compile(
    r"(?:\bacc\w*(?: (?:data|values?|time|series|history|records?))*\s*[:=(\[]\s*"
    rf"|\b(?:acc\w*|data|values?|amplitudes?)\b.{{0,60}}?\bin\s+(?!units?\b))({_UNIT})",
    re.IGNORECASE,
)
_ABOUT_SOMETHING_ELSE = re.compile(r"peak|\bmax|\bpg[avd]\b|\brms\b|range|sensitivity|trigger|thresh", re.IGNORECASE)
_OTHER_MOTION = re.compile(r"(?<![a-z])(?:(vel)(?:ocity)?|dis(?:p|pl|placement)?)(?![a-z])", re.IGNORECASE)
_SITE_FACT = re.compile(r"[:=]\s*[-+]?\.?\d|wave|vs30", re.IGNORECASE)
_RATE = re.compile(
    rf"^\W*(?:sampl\w*?[\s_]*(?:rate|freq\w*)|fs)[\s:=]*(?:[(\[](k?hz)[)\]])?[\s:=]*({_NUMBER})\s*(k?hz)?\s*$",
    re.IGNORECASE | re.MULTILINE,
)
_STEP = re.compile(
    rf"^\W*(?:sampl\w*?[\s_]*(?:interval|period)|time step|dt)"
    rf"[\s:=]*(?:[(\[](\w+)[)\]])?[\s:=]*({_NUMBER})\s*(\w*)\s*$",
    re.IGNORECASE | re.MULTILINE,
)
_LISTED_HEADINGS = re.compile(
    r"^(?:[^:\n]*(?:sequence|columns?|fields)\s*:|\W*headers\b:?)(.*)$", re.IGNORECASE | re.MULTILINE
)
_HERTZ = {"hz": 1.0, "khz": 1e3}


def stated_unit(title: str) -> str | None:
    """The unit that a title gives the samples, as in "Acceleration in g". One that gives several gives none."""
    found: dict[str, str] = {}
    for line in title.splitlines():
        unit = _unit_in(line)
        if unit:
            found.setdefault(units.spelled(unit), unit)
    accelerations = [unit for unit in found.values() if units.kind(unit) == units.ACCELERATION]
    candidates = accelerations or list(found.values())
    return candidates[0] if len(candidates) == 1 else None


def _unit_in(line: str) -> str | None:
    for match in _ACCELERATION_IN.finditer(line):
        unit = match[1].rstrip(".")
        if units.kind(unit) == units.ACCELERATION and not _ABOUT_SOMETHING_ELSE.search(line[: match.start(1)]):
            return unit
    phrase = units.stated_in(line)
    before_phrase = line.lower().partition("unit")[0]
    if units.kind(phrase) == units.ACCELERATION and not _ABOUT_SOMETHING_ELSE.search(before_phrase):
        return phrase
    stated = _UNIT_OF_SAMPLES.search(line)
    if stated and not _ABOUT_SOMETHING_ELSE.search(before_phrase):
        unit = phrase or stated[1].rstrip(".")
        if units.kind(unit) not in (None, units.TIME):
            return unit
    return None


def other_motion(title: str) -> str | None:
    """ "velocity" or "displacement", where a title calls the samples that and never speaks of acceleration."""
    if "acc" in title.lower():
        return None
    for line in title.splitlines():
        match = _OTHER_MOTION.search(line)
        if match and not _SITE_FACT.search(line):
            return "velocity" if match[1] else "displacement"
    return None


def stated_rate(title: str) -> float | None:
    """The rate in Hz, from a line such as "Sample rate: 100 Hz" or "SAMPLING INTERVAL (sec) : 0.01"."""
    for pattern, scales in ((_RATE, _HERTZ), (_STEP, units.TIMES)):
        match = pattern.search(title)
        if not match:
            continue
        scale = scales.get(units.spelled(match[1] or match[3] or ""), 0.0)
        value = float(match[2].replace(",", ".")) * scale
        is_grouped = re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", match[2])  # "1,024" could be one or a thousand
        if value and not is_grouped:
            return value if scales == _HERTZ else 1 / value
    return None


def listed_headings(title: str, count: int) -> list[str] | None:
    """The headings in a line such as "#DataSequence: Time U(+); N(+); E(+)", if it names `count` columns."""
    for line in _LISTED_HEADINGS.findall(title):
        names = re.findall(r"[^\s,;(\[]+(?:\s*[(\[][^)\]]*[)\]])?", line.replace("(+)", ""))
        if len(names) == count:
            return list(names)
    return None
