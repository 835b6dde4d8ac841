"""A script's materials and sections as our laws and sections, in SI. InputError names what has no equal.

In 3D our web is OpenSees's local z, so that strong bending is its My. In 2D the web is minus its local y, so that the
bending in the plane is strong, and has the sign of its Mz.
"""

from collections import defaultdict
from typing import Any

import numpy as np

from structsim.arrays import Array
from structsim.commands.allowed import Command
from structsim.commands.arguments import definitions, split
from structsim.errors import InputError
from structsim.laws import Law
from structsim.model.reinforced import Fibre
from structsim.model.sections import Section
from structsim.structures.converted.fibres import fibres_of, wide_flange
from structsim.structures.converted.file import ModelFile

_RESULTANTS_3D = {"P": "axial", "My": "strong", "Mz": "weak", "T": "torsion", "Vz": "strong_shear", "Vy": "weak_shear"}
_RESULTANTS_2D = {"P": "axial", "Mz": "strong", "Vy": "strong_shear"}
_DIGITS = 12  # of a fibre's place in m, in telling whether two lie at one depth


class Library:
    """What the model defines by tag. Each is translated once, when an element first asks for it."""

    def __init__(self, model: ModelFile) -> None:
        self._defined = definitions(model.commands)
        self._units = model.coordinates.units
        self._in_3d = model.coordinates.dimensions == 3
        self._laws: dict[tuple[int, float, float], Law] = {}
        self._sections: dict[int, Section] = {}

    def definition(self, family: str, tag: int) -> tuple[str, list[Any], dict[str, list[Any]]]:
        """Its type, its values and its options."""
        if (family, tag) not in self._defined:
            raise InputError(f"a {family} that is not defined")
        _, kind, _, *arguments = self._defined[family, tag][0]
        return kind, *split(arguments)

    def law(self, tag: int, force: float, deformation: float) -> Law:
        """Its stress and its strain are in these units."""
        key = tag, force, deformation
        if key not in self._laws:
            kind = self.definition("uniaxialMaterial", tag)[0]
            try:
                law = Law.from_twin(kind, self._defined["uniaxialMaterial", tag][0][3:])
            except InputError as error:
                cause = str(error).removeprefix(f"{kind}: ")
                raise InputError(f"the material {kind}" + (f" ({cause})" if cause != str(error) else "")) from None
            self._laws[key] = law.scaled(force, deformation)
        return self._laws[key]

    def section(self, tag: int) -> Section:
        if tag not in self._sections:
            self._sections[tag] = Section(**self._section_keys(tag))
        return self._sections[tag]

    def _section_keys(self, tag: int) -> dict[str, Any]:
        kind, values, options = self.definition("section", tag)
        if kind in ("Fiber", "fiberSec"):
            return self._fibre_section(self._defined["section", tag][1:], options)
        if kind == "WFSection2d" and not self._in_3d:
            return {"fibres": self._fibres([(values[0], wide_flange(*values[1:]))], centred=True)}
        if kind == "Elastic":
            return {"resultants": self._elastic(values)}
        if kind not in ("Aggregator", "Uniaxial"):
            raise InputError(f"the section {kind}")
        keys = self._section_keys(options["-section"][0]) if "-section" in options else {}
        resultants = keys.setdefault("resultants", {})
        names = _RESULTANTS_3D if self._in_3d else _RESULTANTS_2D
        for material, code in zip(values[::2], values[1::2], strict=True):
            if code not in names or names[code] in resultants:
                raise InputError(f"a section that aggregates {code} twice, or out of its plane")
            resultants[names[code]] = self._resultant_law(material, code)
        return keys

    def _resultant_law(self, material: int, code: str) -> Law:
        if code[0] in "MT":
            return self.law(material, self._units.moment, 1 / self._units.length)
        return self.law(material, self._units.force, 1.0)

    def _elastic(self, values: list[float]) -> dict[str, float]:
        force = self._units.force
        bending = force * self._units.length**2
        if not self._in_3d:
            modulus, area, inertia, *shear = values
            found = {"axial": force * modulus * area, "strong": bending * modulus * inertia}
            return found | ({"strong_shear": force * shear[0] * shear[1] * area} if len(shear) == 2 else {})
        modulus, area, about_z, about_y, shear_modulus, torsion, *shares = values
        found = {
            "axial": force * modulus * area,
            "strong": bending * modulus * about_y,
            "weak": bending * modulus * about_z,
            "torsion": bending * shear_modulus * torsion,
        }
        shears = (force * shear_modulus * area * share for share in shares)
        return found | dict(zip(("weak_shear", "strong_shear"), shears, strict=False))

    def _fibre_section(self, commands: list[Command], options: dict[str, list[Any]]) -> dict[str, Any]:
        fibres = self._fibres([fibres_of(command) for command in commands], centred="-noCentroid" not in options)
        keys: dict[str, Any] = {"fibres": fibres}
        if self._in_3d and "-GJ" in options:
            keys["resultants"] = {"torsion": options["-GJ"][0] * self._units.force * self._units.length**2}
        elif self._in_3d and "-torsion" in options:
            keys["resultants"] = {"torsion": self._resultant_law(options["-torsion"][0], "T")}
        return keys

    def _fibres(self, patches: list[tuple[int, Array]], *, centred: bool) -> list[Fibre]:
        """OpenSees takes the centroid of the areas as the axis. Fibres of one law that strain alike become one."""
        rows = np.vstack([fibres for _, fibres in patches])
        centre = np.average(rows[:, :2], axis=0, weights=rows[:, 2]) if centred else np.zeros(2)
        length = self._units.length
        areas: dict[tuple[int, float, float], float] = defaultdict(float)
        for material, fibres in patches:
            places = (length * (fibres[:, :2] - centre)).round(_DIGITS)
            for (y, z), area in zip(places.tolist(), fibres[:, 2].tolist(), strict=True):
                areas[(material, y, z) if self._in_3d else (material, 0.0, -y)] += area * length**2
        return [
            Fibre(law=self.law(material, self._units.stress, 1.0), area=area, y=y, z=z)
            for (material, y, z), area in areas.items()
            if area
        ]
