"""What a live OpenSees model holds that constant matrices cannot: yielding, and dampers that are not dashpots."""

import contextlib
import json
import re
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

# The lists in OpenSees's print of a model. Each has its own tags.
_UNIAXIAL = "uniaxialMaterials"
_SOLID = "ndMaterials"
_SECTIONS = "sections"
_ELEMENTS = "elements"

_LIST_START = re.compile(rf'"({_UNIAXIAL}|{_SOLID}|{_SECTIONS}|crdTransformations|nodes|{_ELEMENTS})": \[\n')
_JSON_ITEM = re.compile(r'\{"name": ')
_NOT_FINITE = re.compile(r"-?\b(nan|inf)\b")  # not JSON; some sections print fibres that they have not filled in
_TEXT_ITEM = re.compile(r"^\s*([A-Za-z]\w*)[^\n\"]*?\btag: *(\d+)(.*?)(?=^,$|\Z)", re.MULTILINE | re.DOTALL)

# By the names of OpenSees's classes. A container is as linear as the materials and sections that it names.
_LINEAR = re.compile(
    r"Elastic(Material|(Shear|Tube|WarpingShear)?Section|Beam|Timoshenko|Isotropic|Orthotropic|Membrane|Plate)"
    r"|ModElasticBeam|ElasticForceBeam"
)
_CONTAINER = re.compile(
    r"Parallel|Series|InitStr|FiberSection|SectionAggregator|GenericSection|LayeredShell|PlateFiber|PlaneStr"
    r"|.*(Truss|ZeroLength(ND|Section)?$|TwoNodeLink|BeamColumn|Shell|Quad|Brick|Tri31|Tetrahedron|Joint\dD)",
    re.IGNORECASE,
)
_OF_UNIAXIAL = re.compile(r"Truss|ZeroLength$|Link|Joint|FiberSection|Aggregator|GenericSection")
_DAMPER = re.compile(r"Damper|Maxwell|Viscous")

Description = dict[str, Any]


class Nonlinearity(NamedTuple):
    """Phrases such as "Steel01 in element 3", one for each type of material or element."""

    dampers: list[str]  # their tangent at rest is zero or huge, so that matrices drop them or lock them
    laws: list[str]  # their tangent holds for small motions


def nonlinearity(ops: Any) -> Nonlinearity:
    """What the model's elements use that is not known to be linear. Materials that none uses do not count."""
    described = _descriptions(ops)
    dampers: dict[str, str] = {}
    laws: dict[str, str] = {}
    visited: set[tuple[str, str]] = set()

    def visit(family: str, part: Description, element: int, *, in_series: bool) -> None:
        kind = part["type"]
        if kind == "Viscous" and part.get("Alpha") == 1 and not in_series:
            return  # a plain dashpot, which C holds
        if _DAMPER.search(kind):
            dampers.setdefault(kind, f"{kind} in element {element}")
        elif _CONTAINER.match(kind) or (_LINEAR.match(kind) and part.get("Epos") == part.get("Eneg")):
            in_series = in_series or kind.startswith("Series")
            for inner_family, tag in _parts(family, part, described):
                if in_series or (inner_family, tag) not in visited:
                    visited.add((inner_family, tag))
                    inner = described[inner_family].get(tag, {"type": f"material or section {tag}"})
                    visit(inner_family, inner, element, in_series=in_series)
        else:
            laws.setdefault(kind, f"{kind} in element {element}")

    for tag in ops.getEleTags():
        element = described[_ELEMENTS].get(str(tag), {}) | {"type": ops.eleType(tag)}
        visit(_ELEMENTS, element, tag, in_series=False)
    return Nonlinearity(list(dampers.values()), list(laws.values()))


def _parts(family: str, owner: Description, described: dict[str, dict[str, Description]]) -> Iterator[tuple[str, str]]:
    """The materials and sections that an element, a section or a material is made of."""
    uniaxial = family == _UNIAXIAL or _OF_UNIAXIAL.search(owner["type"])
    materials = _UNIAXIAL if uniaxial else _SOLID
    families = {"material": materials, "materials": materials, "section": _SECTIONS, "sections": _SECTIONS}
    named = []
    for holder in (owner, *owner.get("fibers", ()), *owner.get("layers", ())):
        for key, value in holder.items():
            if key.lower() in families:
                tags = value if isinstance(value, list) else [value]
                named += [(families[key.lower()], str(tag)) for tag in tags]
    yield from named
    if not named and family == _ELEMENTS and not _LINEAR.match(owner["type"]):  # it does not say, so it may use any
        for inner_family in (_UNIAXIAL, _SOLID, _SECTIONS):
            yield from ((inner_family, tag) for tag in described[inner_family])


def _descriptions(ops: Any) -> dict[str, dict[str, Description]]:
    """Each material, section and element by its tag, as OpenSees prints it.

    The print is JSON only in part: classes that cannot write JSON put their plain text in its place.
    """
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        ops.printModel("-JSON", "-file", str(path))
        text = path.read_text(encoding="latin-1")
    _, *pieces = _LIST_START.split(text)
    lists = dict(zip(pieces[::2], pieces[1::2], strict=True))
    return {family: _items(lists.get(family, "")) for family in (_UNIAXIAL, _SOLID, _SECTIONS, _ELEMENTS)}


def _items(text: str) -> dict[str, Description]:
    items: dict[str, Description] = {}
    for kind, tag, body in _TEXT_ITEM.findall(text):
        items[tag] = {"type": kind}
        if exponent := re.search(r"Alpha: (\S+)", body):
            items[tag]["Alpha"] = float(exponent[1])
    text = _NOT_FINITE.sub("0", text)
    decoder = json.JSONDecoder()
    for start in _JSON_ITEM.finditer(text):
        with contextlib.suppress(ValueError):  # an item that cannot be read is not known to be linear
            item, _ = decoder.raw_decode(text, start.start())
            items[str(item["name"])] = {"type": "an unnamed type"} | item
    return items
