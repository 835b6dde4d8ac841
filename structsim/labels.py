"""A dataset's arrays in words and units, for axes and legends."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from structsim.dataset.format import VARIABLES
from structsim.dataset.reader import Dataset, open_hdf5
from structsim.output.words import followed_by_units, key_in_words, key_parts, value_in_words, with_units

_WORDS = {  # of the arrays whose stored description would not do on an axis
    "scenario": "scenario",
    "stage": "stage",
    "parent": "earthquake",
    "damage_state": "damage state",
    "damage_index": "damage index",
    "severity": "largest loss of stiffness",
    "loss": "loss of stiffness",
    "damage": "loss of stiffness",
    "peak_drift": "peak drift ratio",
    "residual_drift": "residual drift ratio",
    "sa": key_in_words("sa")[0],
}


class Quantity(NamedTuple):
    """What an array holds."""

    words: str
    units: str

    @property
    def label(self) -> str:
        return with_units(self.words, self.units)

    def valued(self, value: object) -> str:
        """For a legend, such as "temperature = 20 °C"."""
        if not isinstance(value, float):
            return f"{self.words} = {value_in_words(str(value))}"
        return followed_by_units(f"{self.words} = {value:g}", self.units)


def quantity_of(data: Dataset, name: str) -> Quantity:
    """Of any array: one of the format's own, a swept or varied one, or one that the user has added."""
    units = data.units(name)
    if name in _WORDS:
        return Quantity(_WORDS[name], units)
    if name in VARIABLES:
        return Quantity(re.split("[,;]", VARIABLES[name].meaning)[0].replace("_", " "), units)
    with open_hdf5(data.path) as file:
        described = str(file[name].attrs.get("long_name", name))
    if name not in (*data.swept, *data.varied):
        return Quantity(described.replace("_", " "), units)
    if described.replace("/", "_") == name:  # it only repeats the key
        return Quantity(*key_in_words(described, units))
    if "a named" in described:
        return Quantity(described.partition("a named")[0] + key_parts(name)[-1].replace("_", "/"), units)
    return Quantity(described, units)


def case_in_words(quantities: Sequence[Quantity], values: Sequence[object]) -> str:
    """A scenario by its name, and each other array with its value."""
    pairs = zip(quantities, values, strict=True)
    return ", ".join(str(value) if own.words == "scenario" else own.valued(value) for own, value in pairs)
