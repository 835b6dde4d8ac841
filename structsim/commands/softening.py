"""A loss of stiffness in single elements. Each gets its own softer copies of its sections and materials."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count, takewhile
from typing import Any

from structsim.commands.allowed import Command
from structsim.commands.arguments import definitions, dimensions, is_flag, split

# What an argument is. A softer law keeps its strength, so its stiffnesses fall and its deformations grow.
_STIFFNESS = "stiffness"
_DEFORMATION = "deformation"
_MATERIAL = "uniaxialMaterial"
_SOLID = "nDMaterial"
_SECTION = "section"
_INTEGRATION = "beamIntegration"

Roles = dict[int, str]  # by the argument's place after the tag, from 0


def _law(stiffnesses: Sequence[int] = (), deformations: Sequence[int] = ()) -> Roles:
    return dict.fromkeys(stiffnesses, _STIFFNESS) | dict.fromkeys(deformations, _DEFORMATION)


_IMK = _law([0], [1, 2, 3, 7, 8, 9, 13, 14, 15])  # the capacities for energy, over the strength, are deformations too
_LAWS: dict[str, Roles] = {
    "Elastic": _law([0, 2]),
    "ENT": _law([0]),
    "ElasticPP": _law([0], [1, 2, 3]),
    "ElasticPPGap": _law([0], [2]),
    "ElasticBilin": _law([0, 1, 3, 4], [2, 5]),
    "Hardening": _law([0, 2, 3]),
    "Steel01": _law([1]),
    "Steel02": _law([1]),
    "SteelMP": _law([1]),
    "Steel4": _law([1]),
    "SteelMPF": _law([2]),
    "Concrete01": _law([], [1, 3]),
    "Concrete02": _law([6], [1, 3]),
    "Concrete04": _law([3], [1, 2, 5]),
    "Pinching4": _law([], [1, 3, 5, 7]),
    "SelfCentering": _law([0, 1], [4, 5]),
    "Bilin": _law([0], [5, 6, 7, 8, 13, 14, 15, 16, 19, 20]),
    "ModIMKPeakOriented": _law([0], [5, 6, 7, 8, 13, 14, 15, 16, 19, 20]),
    "ModIMKPinching": _law([0], [8, 9, 10, 11, 16, 17, 18, 19, 22, 23]),
    "IMKBilin": _IMK,
    "IMKPeakOriented": _IMK | {16: _DEFORMATION},
    "IMKPinching": _IMK | {16: _DEFORMATION},
    "MinMax": {0: _MATERIAL},
    "Fatigue": {0: _MATERIAL},
    "InitStressMaterial": {0: _MATERIAL},
    "InitStrainMaterial": {0: _MATERIAL, 1: _DEFORMATION},
    "Viscous": {},
    "ViscousDamper": {},
}
_SYMMETRIC_PINCHING = 29  # arguments of a Pinching4 that gives only its positive backbone, at most
_SECTIONS: dict[str, Roles] = {
    "Uniaxial": {0: _MATERIAL},
    "WFSection2d": {0: _MATERIAL},
    "RCSection2d": dict.fromkeys(range(3), _MATERIAL),
    "RCCircularSection": dict.fromkeys(range(3), _MATERIAL),
    "ElasticMembranePlateSection": {0: _STIFFNESS},
    "PlateFiber": {0: _SOLID},
    "Fiber": {},
    "fiberSec": {},
}
_SOLIDS: dict[str, Roles] = {
    "ElasticIsotropic": {0: _STIFFNESS},
    "ElasticOrthotropic": _law([0, 1, 2, 6, 7, 8]),
    "J2Plasticity": _law([0, 1]),
    "PlateFiber": {0: _SOLID},
    "PlaneStress": {0: _SOLID},
    "PlaneStrain": {0: _SOLID},
}
_ELEMENTS: dict[str, Roles] = {
    name.lower(): roles
    for names, roles in {
        "forceBeamColumn dispBeamColumn mixedBeamColumn elasticForceBeamColumn forceBeamColumnCBDI": {3: _INTEGRATION},
        "timoshenkoBeamColumn": {3: _INTEGRATION},
        "nonlinearBeamColumn": {3: _SECTION},
        "ModElasticBeam2d": {3: _STIFFNESS},
        "ElasticTimoshenkoBeam": _law([2, 3]),
        "truss corotTruss": {3: _MATERIAL},
        "trussSection corotTrussSection zeroLengthSection": {2: _SECTION},
        "zeroLength twoNodeLink": {},
        "shell ShellMITC4 ShellDKGQ ShellNLDKGQ ASDShellQ4": {4: _SECTION},
        "ShellDKGT ShellNLDKGT ASDShellT3": {3: _SECTION},
        "quad stdQuad enhancedQuad": {6: _SOLID},
        "tri31": {5: _SOLID},
        "SSPquad FourNodeTetrahedron": {4: _SOLID},
        "stdBrick bbarBrick SSPbrick": {8: _SOLID},
    }.items()
    for name in names.split()
}
_OPTIONS = {"-mat": _MATERIAL, "-torsion": _MATERIAL, "-section": _SECTION, "-GJ": _STIFFNESS}
_OF_LAW_OPTIONS = {"-min": _DEFORMATION, "-max": _DEFORMATION, "-E0": _DEFORMATION}  # of MinMax and Fatigue
_BY_SECTION = 4  # values of an elastic beam that names a section: two nodes, the section and the transformation


class _CannotScale(Exception):
    """Nothing tells which of a command's arguments set its stiffness."""


class Softener:
    """Rewrites a model's commands. `weakened` gathers the types of material that lose strength with their stiffness."""

    def __init__(self, commands: Sequence[Command]) -> None:
        self._commands = commands
        self._defined = definitions(commands)
        self._in_3d = dimensions(commands) == 3
        self._spare = count(max((tag for _, tag in self._defined), default=0) + 1)
        self._copies: dict[tuple[str, int, float], int] = {}
        self._new: list[Command] = []
        self.weakened: set[str] = set()

    def commands(self, factors: Mapping[int, float]) -> Iterator[Command]:
        """With these factors on the elements' stiffness, by tag. An element that cannot be scaled stays as it is."""
        for command in self._commands:
            factor = factors.get(command[2], 1.0) if command[0] == "element" else 1.0
            if factor == 0:
                continue
            try:
                softer = command if factor == 1 else self._scaled(command, self._element_roles, factor)
            except _CannotScale:
                softer = command
            yield from self._new
            self._new = []
            yield softer

    def _scaled(self, command: Command, roles_of: Callable[[str, list[Any]], Roles], factor: float) -> Command:
        name, kind, tag, *arguments = command
        roles = roles_of(kind, split(arguments).values)
        flag = None
        scaled = []
        for place, argument in enumerate(arguments):
            flag = argument if is_flag(argument) else flag
            role = (_OPTIONS | _OF_LAW_OPTIONS).get(flag) if flag else roles.get(place)
            scaled.append(self._argument(argument, role, factor))
        return name, kind, tag, *scaled

    def _argument(self, argument: Any, role: str | None, factor: float) -> Any:
        if role is None or isinstance(argument, str):
            return argument
        if role == _STIFFNESS:
            return argument * factor
        if role == _DEFORMATION:
            return argument / factor
        key = role, argument, factor
        if key not in self._copies:
            self._copies[key] = self._copy(role, argument, factor)
        return self._copies[key]

    def _copy(self, family: str, tag: int, factor: float) -> int:
        """Define a softer one, after all that it is made of."""
        if (family, tag) not in self._defined:
            raise _CannotScale
        definition, *fibres = self._defined[family, tag]
        kind = definition[1]
        if family == _MATERIAL and _law_roles(kind, split(definition[3:]).values) is None:
            self.weakened.add(kind)
            scaled: Command = family, "Parallel", tag, tag, "-factors", float(factor)
        else:
            scaled = self._scaled(definition, lambda kind, values: self._roles(family, kind, values), factor)
        softer_fibres = [self._fibres(command, factor) for command in fibres]
        new_tag = next(self._spare)
        self._new += [(family, scaled[1], new_tag, *scaled[3:]), *softer_fibres]
        return new_tag

    def _fibres(self, command: Command, factor: float) -> Command:
        place = 4 if command[0] == "fiber" else 2
        return *command[:place], self._argument(command[place], _MATERIAL, factor), *command[place + 1 :]

    def _element_roles(self, kind: str, values: list[Any]) -> Roles:
        if kind == "elasticBeamColumn":
            return {2: _SECTION} if len(values) == _BY_SECTION else _law([3, 4] if self._in_3d else [3])
        if kind.lower() == "truss" and len(values) == 3:
            return {2: _SECTION}
        if kind.lower() not in _ELEMENTS:
            raise _CannotScale
        return _ELEMENTS[kind.lower()]

    def _roles(self, family: str, kind: str, values: list[Any]) -> Roles:
        if family == _MATERIAL:
            roles = _law_roles(kind, values)
        elif family == _SECTION:
            roles = self._section_roles(kind, values)
        elif family == _INTEGRATION:
            roles = _integration_roles(kind, values)
        else:
            roles = _SOLIDS.get(kind)
        if roles is None:
            raise _CannotScale
        return roles

    def _section_roles(self, kind: str, values: list[Any]) -> Roles | None:
        if kind == "Elastic":
            return _law([0, 4 if self._in_3d else 3])
        if kind == "Aggregator":
            return dict.fromkeys(range(0, len(values), 2), _MATERIAL)
        if kind == "Parallel":
            return dict.fromkeys(range(len(values)), _SECTION)
        return _SECTIONS.get(kind)


def _law_roles(kind: str, values: list[Any]) -> Roles | None:
    numbers = len(list(takewhile(lambda value: not isinstance(value, str), values)))
    if kind in ("Parallel", "Series"):
        return dict.fromkeys(range(numbers), _MATERIAL)
    if kind == "MultiLinear":
        return _law([], range(0, numbers, 2))
    if kind == "Hysteretic":
        return _law([], range(1, 12 if numbers >= 16 else 8, 2))  # with three points a side, or with two
    if kind == "Pinching4" and numbers > _SYMMETRIC_PINCHING:
        return _law([], range(1, 16, 2))
    return _LAWS.get(kind)


def _integration_roles(kind: str, values: list[Any]) -> Roles | None:
    if kind.startswith("Hinge"):
        return dict.fromkeys((0, 2, 4), _SECTION)
    if kind in ("UserDefined", "FixedLocation", "LowOrder", "MidDistance"):
        return dict.fromkeys(range(1, 1 + values[0]), _SECTION)
    return {0: _SECTION} if len(values) == 2 else None
