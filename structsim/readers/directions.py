"""Whether a component is horizontal or vertical, from what it is called."""

import re

HORIZONTAL = "horizontal"
VERTICAL = "vertical"

_SEED_CODE = r"[BHESCDF][NHLG]"  # SEED's letters for the band and the instrument; the orientation follows
# Words count anywhere in a name. A lone letter counts only at its end, as in "acc_z" or "az".
_VERTICAL = re.compile(
    rf"\b(up|down|dwn|u ?d\d?|ver|vert|vertical|{_SEED_CODE}Z)\b|\b(a|acc|accel|gf)?z\d?$|\b(acc)?[uv]$", re.IGNORECASE
)
_HORIZONTAL = re.compile(
    rf"\b(n ?s\d?|e ?w\d?|north|south|east|west|long(itudinal)?|tran(s|sverse)?|hor(izontal)?\d?|h[12]"
    rf"|{_SEED_CODE}[NE12]|[ns]\d+[ew]|\d+ ?deg)\b|\b(a|acc|accel|gf)?[xy]\d?$|\b[nsewlt]$",
    re.IGNORECASE,
)
# A file's name says less: "set-up.txt" is no vertical. So only capitals count, except in PEER's own names.
_VERTICAL_FILE = re.compile(rf"(?i:(-UP|DWN|-V|UD)\.AT2)|[-_.](UP|DWN|UD\d?|{_SEED_CODE}Z)([_.]|$)")


def direction_of(name: str) -> str:
    """HORIZONTAL, VERTICAL, or an empty string where a name such as "U-D", "HNE" or "acc_z" does not say."""
    words = re.sub(r"[\W_]+", " ", name).strip()
    if _VERTICAL.search(words):
        return VERTICAL
    if _HORIZONTAL.search(words):
        return HORIZONTAL
    return ""


def direction_of_file(name: str) -> str:
    """VERTICAL where a file's name says so, or an empty string."""
    return VERTICAL if _VERTICAL_FILE.search(name) else ""
