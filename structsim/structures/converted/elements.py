"""A script's elements as our beams, trusses and links. InputError names what has no equal."""

from typing import Any, NamedTuple

import numpy as np

from structsim.arrays import Array
from structsim.commands.allowed import Command
from structsim.commands.arguments import split
from structsim.errors import InputError
from structsim.model.builder import Builder
from structsim.model.frame import COMPONENTS, Moment, Release
from structsim.model.links import SAME_POINT
from structsim.model.resultants import Resultants
from structsim.model.sections import Material, Section
from structsim.structures.converted.file import ModelFile
from structsim.structures.converted.sections import Library

_RULES = {
    "Lobatto": "lobatto",
    "Legendre": "legendre",
    "Radau": "radau",
    "NewtonCotes": "newton-cotes",
    "Trapezoidal": "trapezoidal",
}
_HINGE_RULES = {
    "HingeRadau": "hinge-radau",
    "HingeRadauTwo": "hinge-radau-two",
    "HingeMidpoint": "hinge-midpoint",
    "HingeEndpoint": "hinge-endpoint",
}
_KNOWN_OPTIONS = {  # any other would be dropped in silence
    *("-mass", "-rho", "-lMass", "-iter", "-integration", "-doRayleigh"),
    *("-release", "-releasez", "-releasey", "-mat", "-dir", "-orient"),
}
_DIRECTIONS = {"P": 1, "Vy": 2, "Vz": 3, "T": 4, "My": 5, "Mz": 6}  # of a section's forces, in a link
_NO_MASS = Material(density=0)


class Element(NamedTuple):
    name: str
    start: int
    end: int
    values: list[Any]  # after its nodes
    options: dict[str, list[Any]]


class Elements:
    """Adds them to a builder. `masses` gathers what they lump on their nodes, in the script's units."""

    def __init__(self, builder: Builder, model: ModelFile) -> None:
        self._builder = builder
        self._nodes = model.nodes
        self._coordinates = model.coordinates
        self._units = model.coordinates.units
        self._in_3d = model.coordinates.dimensions == 3
        self._library = Library(model)
        self.masses: list[tuple[int, float]] = []
        self.damped: dict[int, bool] = {}  # whether Rayleigh damping takes its stiffness, by tag

    def add(self, command: Command) -> None:
        _, kind, tag, *arguments = command
        adders = {
            "elasticBeamColumn": self._elastic_beam,
            "ElasticTimoshenkoBeam": self._timoshenko_beam,
            "forceBeamColumn": self._force_beam,
            "nonlinearBeamColumn": self._older_force_beam,
            "dispBeamColumn": self._displacement_beam,
            "truss": self._truss,
            "Truss": self._truss,
            "zeroLength": self._zero_length,
            "zeroLengthSection": self._zero_length_section,
            "twoNodeLink": self._two_node_link,
        }
        if kind not in adders:
            raise InputError(f"the element {kind}")
        (start, end, *values), options = split(arguments)
        for flag in options.keys() - _KNOWN_OPTIONS:
            if options[flag] != ([0.5] * len(options[flag]) if flag == "-shearDist" else [0]):
                raise InputError(f"the option {flag} of {kind}")
        element = Element(str(tag), start, end, values, options)
        adders[kind](element)

        by_default = "Beam" in kind or kind == "zeroLengthSection"
        self.damped[tag] = options.get("-doRayleigh", [by_default]) != [0]
        mass = (options.get("-mass") or options.get("-rho") or [0.0])[0]
        if kind != "twoNodeLink":  # the others' is for a unit of length
            mass *= np.linalg.norm(self._chord(element)) / self._units.length
        self.masses += [(start, mass / 2), (end, mass / 2)]

    def _chord(self, element: Element) -> Array:
        return np.subtract(self._nodes[element.end], self._nodes[element.start])

    def _beam(self, element: Element, transformation: int, section: Any, **keys: Any) -> None:
        kind, values, options = self._library.definition("geomTransf", transformation)
        if kind == "Corotational":
            raise InputError("the transformation Corotational")
        if any(options.get("-jntOffset", ())):
            raise InputError("the option -jntOffset of geomTransf")
        x, y, _ = self._chord(element).tolist()
        web = tuple(self._coordinates.vector(values[:3]).tolist()) if self._in_3d else (y, -x, 0.0)
        keys = {"material": _NO_MASS, "web": web, "p_delta": kind == "PDelta", **keys}
        self._builder.beam(element.name, str(element.start), str(element.end), section, **keys)

    def _elastic_beam(self, element: Element) -> None:
        *values, transformation = element.values
        if len(values) == 1:
            values = self._properties_of_section(values[0])
        if self._in_3d:
            area, modulus, shear_modulus, torsion, strong, weak = values
        else:
            area, modulus, strong = values
            shear_modulus, torsion, weak = modulus, strong, strong  # they act out of the plane
        material = Material(modulus=modulus * self._units.stress, density=0)
        torsion *= shear_modulus * self._units.stress / material.shear_modulus  # scripts give any G, with a J to suit
        length = self._units.length
        inertias = {"strong": strong * length**4, "weak": weak * length**4, "torsion": torsion * length**4}
        section = Section(area=area * length**2, **inertias)
        self._beam(element, transformation, section, material=material, release=self._release(element))

    def _properties_of_section(self, tag: int) -> list[float]:
        """In the order in which an elastic beam takes them."""
        kind, values, _ = self._library.definition("section", tag)
        if kind != "Elastic":
            raise InputError(f"an elasticBeamColumn of the section {kind}")
        return [values[place] for place in ((1, 0, 4, 5, 3, 2) if self._in_3d else (1, 0, 2))]

    def _release(self, element: Element) -> Release:
        """OpenSees's code is 1 for the start, 2 for the end, and 3 for both."""
        moments: dict[str, Moment] = (
            {"-releasey": "strong", "-releasez": "weak"} if self._in_3d else {"-release": "strong"}
        )
        codes = {moment: element.options.get(flag, [0])[0] for flag, moment in moments.items()}
        start, end = (tuple(moment for moment, code in codes.items() if code & bit) for bit in (1, 2))
        return Release(start=start, end=end)

    def _timoshenko_beam(self, element: Element) -> None:
        modulus, shear_modulus, area, *rest, transformation = element.values
        if self._in_3d:
            torsion, strong, weak, weak_shear, strong_shear = rest
        else:
            strong, strong_shear = rest
            torsion, weak, weak_shear = strong, strong, strong_shear
        forces = {
            "axial": modulus * area,
            "strong_shear": shear_modulus * strong_shear,
            "weak_shear": shear_modulus * weak_shear,
        }
        moments = {"strong": modulus * strong, "weak": modulus * weak, "torsion": shear_modulus * torsion}
        resultants = {name: value * self._units.force for name, value in forces.items()}
        resultants |= {name: value * self._units.moment * self._units.length for name, value in moments.items()}
        self._beam(element, transformation, Section(resultants=Resultants(**resultants)))

    def _force_beam(self, element: Element, formulation: str = "force") -> None:
        transformation, integration = element.values
        kind, values, _ = self._library.definition("beamIntegration", integration)
        rule: dict[str, Any]
        if kind in _RULES:
            tags, points = (values[:1], values[1]) if len(values) == 2 else (values[1:], values[0])
            rule = {"rule": _RULES[kind], "points": points}
        elif kind in _HINGE_RULES:
            tags = values[::2]
            rule = {"rule": _HINGE_RULES[kind], "lengths": [length * self._units.length for length in values[1::2]]}
        elif kind == "UserDefined":
            points, *rest = values
            tags = rest[:points]
            rule = {"places": rest[points : 2 * points], "weights": rest[2 * points :]}
        else:
            raise InputError(f"the integration {kind}")
        sections = [self._library.section(tag) for tag in tags]
        self._beam(element, transformation, sections, integration=rule, formulation=formulation)

    def _displacement_beam(self, element: Element) -> None:
        self._force_beam(element, "displacement")

    def _older_force_beam(self, element: Element) -> None:
        points, section, transformation = element.values
        kind = element.options.get("-integration", ["Lobatto"])[0]
        if kind not in _RULES:
            raise InputError(f"the integration {kind}")
        rule = {"rule": _RULES[kind], "points": points}
        self._beam(element, transformation, self._library.section(section), integration=rule)

    def _truss(self, element: Element) -> None:
        if len(element.values) != 2:
            raise InputError("a truss with a section")
        area, material = element.values
        self._builder.truss(
            element.name,
            str(element.start),
            str(element.end),
            Section(area=area * self._units.length**2),
            material=Material(law=self._library.law(material, self._units.stress, 1.0), density=0),
            p_delta=False,
        )

    def _zero_length(self, element: Element) -> None:
        if self._coordinates.dimensions > 1 and np.linalg.norm(self._chord(element)) > SAME_POINT:
            raise InputError("a zeroLength whose nodes stand apart")
        orientation = element.options.get("-orient", [1, 0, 0, 0, 1, 0])
        self._link(element, self._coordinates.vector(orientation[:3]), self._coordinates.vector(orientation[3:]))

    def _zero_length_section(self, element: Element) -> None:
        """With only aggregated materials, it is a zeroLength by another name."""
        kind, values, options = self._library.definition("section", element.values[0])
        if kind != "Aggregator" or options:
            raise InputError("a zeroLengthSection that is not only of aggregated materials")
        springs = {"-mat": values[::2], "-dir": [_DIRECTIONS[code] for code in values[1::2]]}
        self._zero_length(element._replace(options=element.options | springs))

    def _two_node_link(self, element: Element) -> None:
        """Its x runs between its nodes, unless it is given."""
        orientation = element.options.get("-orient", [])
        chord = self._chord(element)
        x = chord if np.linalg.norm(chord) > SAME_POINT else np.eye(3)[0]
        if len(orientation) == 6 or (orientation and not self._in_3d):
            x = self._coordinates.vector(orientation[:3])
        y = self._coordinates.vector(orientation[-3:] or [0, 1, 0]) if self._in_3d else np.array([-x[1], x[0], 0.0])
        self._link(element, x, y)

    def _link(self, element: Element, x: Array, y: Array) -> None:
        if not y.any():
            y = np.cross([0.0, 0.0, 1.0], x)
        laws: dict[str, Any] = {}
        for material, direction in zip(element.options["-mat"], element.options["-dir"], strict=True):
            component = "rz" if direction == 3 and not self._in_3d else COMPONENTS[direction - 1]
            if component in laws:
                raise InputError("a link with two materials in one direction")
            units = (self._units.moment, 1.0) if component[0] == "r" else (self._units.force, self._units.length)
            laws[component] = self._library.law(material, *units)
        axes: Any = x.tolist(), y.tolist()
        self._builder.link(element.name, str(element.start), str(element.end), axes=axes, **laws)
