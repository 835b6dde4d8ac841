"""Which of a dataset's arrays holds the earthquakes' intensity, and which set its cases apart."""

from collections.abc import Sequence

from structsim.dataset.reader import Dataset
from structsim.errors import InputError, unknown
from structsim.excitation.ground import MEASURES

_LOAD = "load"  # the condition that scales any excitation
_WORDS = {"pga": "PGA", "pgv": "PGV", "sa": "Sa(T₁)", "sa_avg": "average Sa"}


def _of_load(key: str) -> bool:
    return key.split(".")[0] in ("excitation", "stages")


def _measure_of(key: str) -> str:
    return key.rpartition(".")[2]


def level_keys(data: Dataset) -> list[str]:
    """The swept and varied keys that only scale an earthquake."""
    keys = (*data.swept, *data.varied)
    return [key for key in keys if key == _LOAD or (_of_load(key) and _measure_of(key) in MEASURES)]


def stored_intensity(data: Dataset) -> str:
    """The measure that the study scales its earthquakes by, or else the best one that is stored. Without any, ""."""
    loads = [stage.get("excitation", {}) for stage in data.study.get("stages", [data.study])]
    stated = [key for load in loads for part in load.get("loads", [load]) for key in part if key in MEASURES]
    names = (*map(_measure_of, level_keys(data)), *stated, "sa", "pga")
    return next((name for name in names if name in MEASURES and name in data), "")


def intensity_array(data: Dataset, wanted: str | None) -> str:
    """With stages, a stored measure is the largest of any. So a stage's own key is taken where one is swept."""
    if wanted is None:
        keys = level_keys(data)
        of_one_stage = len(keys) == 1 and keys[0].startswith("stages") and data[keys[0]].dtype.kind == "f"
        wanted = keys[0] if of_one_stage else stored_intensity(data)
        if not wanted:
            raise InputError(f"{data.path} holds no earthquakes; name the array that stands for the intensity")
    known = [name for name in (*MEASURES, *data.swept, *data.varied) if name in data]
    if wanted not in data or data.axes(wanted) != ("run",) or data[wanted].dtype.kind != "f":
        raise unknown("intensity", wanted, known)
    return wanted


def intensity_in_words(data: Dataset, name: str) -> str:
    """For an axis."""
    units = data.units(name).replace("s2", "s²")
    words = _WORDS.get(name, name)
    return words if units in ("", "1", "SI") else f"{words}, {units}"


def stripe_keys(data: Dataset) -> list[str]:
    """The swept keys that lead from one intensity to the next.

    Where no key only scales the earthquakes, the stripes are swept as whole excitations, folders or targets.
    """
    levels = level_keys(data)
    if levels:
        return [key for key in data.swept if key in levels]
    return [key for key in data.swept if _of_load(key) and _is_stripe(key.split("."))]


def _is_stripe(parts: Sequence[str]) -> bool:
    return parts[-1] in ("excitation", "records") or "target" in parts


def case_keys(data: Dataset, intensity: str = "") -> list[str]:
    """The arrays whose values make a case of its own: the scenario, the stage, and what else is swept."""
    stripes = (*stripe_keys(data), intensity)
    several_stages = "stage" in data and len(set(data["stage"])) > 1
    return ["scenario", *(key for key in data.swept if key not in stripes), *["stage"] * several_stages]


def case_name(keys: Sequence[str], values: Sequence[object]) -> str:
    """The scenario, and then each other key with its value."""
    texts = [f"{value:g}" if isinstance(value, float) else str(value) for value in values]
    pairs = zip(keys, texts, strict=True)
    return ", ".join(text if key == "scenario" else f"{_measure_of(key)} = {text}" for key, text in pairs)
