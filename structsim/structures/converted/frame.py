"""A converted model as an ordinary structure, where we have an equal of everything in it."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from structsim.arrays import Array
from structsim.commands.allowed import CARRY, LOADS, Command
from structsim.commands.arguments import chosen_tags, node_masses, split
from structsim.commands.script import MODAL_DAMPING
from structsim.errors import InputError
from structsim.model.builder import Builder
from structsim.model.frame import COMPONENTS
from structsim.model.structure import Structure
from structsim.structures.converted.elements import Elements
from structsim.structures.converted.file import ModelFile
from structsim.structures.converted.naming import naming

# They define something for an element to use, are read elsewhere, or do nothing by themselves.
_PASSIVE = {
    *("model", "uniaxialMaterial", "nDMaterial", "section", "patch", "layer", "fiber", "beamIntegration"),
    *("mass", "geomTransf", "frictionModel", "eigen", "parameter", "addToParameter"),
}
_DEPENDENT = "fix", "equalDOF", "load", "eleLoad", "region", "rayleigh"  # they may name something that is lacking
_PLANES = "fixX", "fixY", "fixZ"
_PLANE_TOLERANCE = 1e-10  # OpenSees's, in the script's unit of length


class NoEqual(InputError):
    """The model holds something that the fast solver lacks."""

    def __init__(self, reasons: list[str]) -> None:
        super().__init__(f"the fast solver lacks {'; '.join(reasons)}")
        self.reasons = reasons


def frame_structure(model: ModelFile) -> Structure:
    """With the script's own damping, which may be none."""
    translation = _Translation(model)
    lacking: dict[str, list[int]] = defaultdict(list)
    for command in model.commands:
        if lacking and command[0] in _DEPENDENT:
            continue
        try:
            translation.add(command)
        except InputError as error:
            lacking[str(error)] += command[2:3] if command[0] == "element" else []
        except (ValueError, TypeError, LookupError):  # OpenSees has many older forms of its commands
            lacking[f"this form of {' '.join(word for word in command[:2] if isinstance(word, str))}"] += []
    if lacking:
        raise NoEqual([reason + _where(tags) for reason, tags in lacking.items()])
    return translation.structure()


def _where(tags: list[int]) -> str:
    if len(tags) > 1:
        return f", in element {tags[0]} and {len(tags) - 1} more"
    return f", in element {tags[0]}" if tags else ""


class _Translation:
    """Takes the commands in their order, since Rayleigh damping reaches only what exists when it is set."""

    def __init__(self, model: ModelFile) -> None:
        self._model = model
        self._coordinates = model.coordinates
        self._units = model.coordinates.units
        self._builder = Builder(
            model.script, plane="xy" if self._coordinates.dimensions == 2 else None, check_units=False
        )
        self._elements = Elements(self._builder, model)
        self._points: dict[int, list[float]] = {}  # as the script gives them
        self._diaphragms: dict[int, list[int]] = defaultdict(list)
        self._load_factor = 0.0
        self._is_loaded = False
        self._has_carried = False
        self._is_damped = False

    def add(self, command: Command) -> None:
        name, *arguments = command
        adders: dict[str, Callable[..., None]] = {
            "node": self._node,
            "fix": self._fix,
            "equalDOF": self._equal_dof,
            "rigidLink": self._rigid_link,
            "rigidDiaphragm": self._diaphragm,
            "load": self._node_load,
            "eleLoad": self._element_load,
            "region": self._region,
        }
        if self._has_carried and name in ("element", "fix", "equalDOF", "rigidLink", "rigidDiaphragm"):
            raise InputError("parts that are added after gravity")
        if name in adders:
            adders[name](*arguments)
        elif name == "element":
            self._elements.add(command)
        elif name in _PLANES:
            self._fix_plane(_PLANES.index(name), *arguments)
        elif name == LOADS:
            self._load_factor = arguments[0]
        elif name == CARRY:
            self._has_carried = True
        elif name == "rayleigh":
            self._rayleigh(arguments, list(self._points), list(self._elements.damped))
        elif name in MODAL_DAMPING:
            self._modal_damping(arguments)
        elif name not in _PASSIVE:
            raise InputError(f"the command {name}")

    def structure(self) -> Structure:
        builder = self._builder
        self._add_masses()
        for leader, followers in self._diaphragms.items():
            builder.rigid(str(leader), followers, in_plane=True)
        names = naming(self._model, list(self._elements.damped))
        for number, nodes in names.floors.items():
            builder.floor(number, nodes)
        for name, members in names.groups.items():
            builder.group(name, members)
        for name, members in names.locations.items():
            builder.location(name, members)
        return builder.build(None if self._is_damped else 0.0, gravity="loads" if self._is_loaded else False)

    def _node(self, tag: int, *arguments: Any) -> None:
        point = split(arguments).values
        self._points[tag] = point
        self._builder.node(str(tag), *self._coordinates.point(point[: self._coordinates.dimensions]))
        if self._coordinates.dimensions == 1:
            self._builder.support(str(tag), COMPONENTS[1:])

    def _add_masses(self) -> None:
        masses: dict[int, Array] = defaultdict(lambda: np.zeros(6))
        for tag, values in node_masses(self._model.commands).items():
            for dof, value in zip(self._coordinates.dofs, values, strict=False):
                worth = self._coordinates.force(dof) / self._coordinates.motion(dof)
                masses[tag][self._coordinates.component(dof)[0]] = worth * value
        for tag, mass in self._elements.masses:
            masses[tag][:3] += self._units.mass * mass
        for tag, own in masses.items():
            if own.any():
                self._builder.mass(str(tag), own[:3].tolist(), inertia=own[3:].tolist())

    def _components(self, dofs: Any) -> list[Any]:
        return [COMPONENTS[self._coordinates.component(dof)[0]] for dof in dofs]

    def _fix(self, tag: int, *flags: int) -> None:
        if held := [dof for dof, flag in zip(self._coordinates.dofs, flags, strict=False) if flag]:
            self._builder.support(str(tag), self._components(held))

    def _fix_plane(self, axis: int, place: float, *arguments: Any) -> None:
        flags, options = split(arguments)
        tolerance = options.get("-tol", [_PLANE_TOLERANCE])[0]
        for tag, point in self._points.items():
            if abs(point[axis] - place) <= tolerance:
                self._fix(tag, *flags)

    def _equal_dof(self, leader: int, follower: int, *dofs: int) -> None:
        self._builder.tie(str(leader), str(follower), self._components(dofs))

    def _rigid_link(self, kind: str, leader: int, follower: int) -> None:
        if kind.endswith("bar"):
            self._equal_dof(leader, follower, *range(1, self._coordinates.dimensions + 1))
        else:
            self._builder.rigid(str(leader), str(follower))

    def _diaphragm(self, normal: int, leader: int, *followers: int) -> None:
        if self._coordinates.dimensions < 3:
            for follower in followers:
                self._equal_dof(leader, follower, normal)
        elif "xyz"[normal - 1] == self._coordinates.up:
            self._diaphragms[leader] += followers
        else:
            raise InputError("a diaphragm that is not level")

    def _node_load(self, tag: int, *values: float) -> None:
        load = np.zeros(6)
        for dof, value in zip(self._coordinates.dofs, values, strict=False):
            load[self._coordinates.component(dof)[0]] = self._load_factor * value * self._coordinates.force(dof)
        self._builder.load(str(tag), force=load[:3].tolist(), moment=load[3:].tolist())
        self._is_loaded |= bool(load.any())

    def _element_load(self, *arguments: Any) -> None:
        """OpenSees gives the force across the beam, then any place, and last any force along it."""
        options = split(arguments).options
        transverse = 2 if self._coordinates.dimensions == 3 else 1
        kind = next((flag for flag in options if flag not in ("-ele", "-range", "-type")), "")
        across, rest = options[kind][:transverse], options[kind][transverse:]
        at = rest.pop(0) if kind == "-beamPoint" else None
        if kind not in ("-beamUniform", "-beamPoint") or any(rest[1:]):
            raise InputError(f"the element load {kind}" + (" over part of a beam" if kind == "-beamUniform" else ""))
        along = rest[0] if rest else 0.0
        force = np.array([along, *across] if transverse == 2 else [along, 0.0, -across[0]], float)
        force *= self._load_factor * self._units.force / (self._units.length if at is None else 1.0)
        for tag in chosen_tags(options, "-ele", "-range", self._elements.damped):
            self._builder.beam_load(str(tag), force.tolist(), at=at)
            self._is_loaded |= bool(force.any())

    def _region(self, _: int, *arguments: Any) -> None:
        """Elements bring their nodes along, and nodes the elements that lie wholly among them, unless told not to."""
        options = split(arguments).options
        if "-rayleigh" not in options:
            return
        connected = {tag: self._model.elements[tag] for tag in self._elements.damped}
        elements = chosen_tags(options, "-ele", "-eleRange", connected)
        nodes = chosen_tags(options, "-node", "-nodeRange", self._points)
        among = set(nodes)
        nodes += [node for tag in elements for node in connected[tag]]
        elements += [tag for tag, own in connected.items() if among.issuperset(own)]
        elements += chosen_tags(options, "-eleOnly", "-eleOnlyRange", connected)
        nodes += chosen_tags(options, "-nodeOnly", "-nodeOnlyRange", self._points)
        self._rayleigh(options["-rayleigh"], nodes, elements)

    def _rayleigh(self, factors: list[float], nodes: list[int], elements: list[int]) -> None:
        mass, current, initial, committed = factors
        members = [str(tag) for tag in elements if self._elements.damped[tag]]
        if members or nodes:
            places: dict[str, Any] = {"members": members or None, "nodes": nodes or None}
            self._builder.rayleigh(mass=mass, current=current, initial=initial, committed=committed, **places)
            self._is_damped = True

    def _modal_damping(self, ratios: list[float]) -> None:
        """One ratio is for all the modes that the script has found."""
        found = [command[-1] for command in self._model.commands if command[0] == "eigen"][-1]
        self._builder.modal_damping(ratios * found if len(ratios) == 1 else ratios[:found])
        self._is_damped = True
