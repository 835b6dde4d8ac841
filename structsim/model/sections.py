"""Materials and cross-sections."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Any, NamedTuple, Self

from pydantic import BeforeValidator, Field, model_validator

from structsim.errors import InputError, within
from structsim.laws import AnyLaw, Law, read_law
from structsim.laws.bilinear import Bilinear
from structsim.laws.elastic import Elastic
from structsim.model.reinforced import (
    CONCRETE_DENSITY,
    CONCRETE_POISSON,
    COVER,
    BarRow,
    Bars,
    ConcreteLaw,
    Fibre,
    SteelLaw,
    bar_area,
    confined_core,
    is_number,
)
from structsim.model.resultants import Resultants
from structsim.settings import NonNegative, Number, OneOrMore, PlainOr, Positive, Settings, Whole

_MOST_STEEL = 0.15  # of a concrete section's area; codes allow 0.08
_SAME_MODULUS = 1e-9  # relative


class Material(Settings):
    """An isotropic material. The defaults are those of structural steel that stays elastic.

    Attributes:
        modulus: Young's, in Pa.
        poisson: Poisson's ratio.
        density: In kg/m³.
        yield_stress: In Pa. With it, the material is bilinear, and runs are nonlinear.
        hardening: The slope after yield, as a share of the modulus.
        law: Any law of stress (Pa) and strain, in place of the modulus, the yield stress and the hardening.
    """

    modulus: Positive = 206e9
    poisson: Annotated[Number, Field(gt=-1, le=0.5)] = 0.3
    density: NonNegative = 7850.0
    yield_stress: Positive | None = None
    hardening: Annotated[Number, Field(ge=0, lt=1)] = 0.01
    law: AnyLaw | None = None

    @model_validator(mode="before")
    @classmethod
    def _modulus_of_law(cls, values: Any) -> Any:
        if not (isinstance(values, dict) and values.get("law")):
            return values
        with within("law"):
            law = read_law(values["law"])
        if not law.stiffness:
            raise InputError(f"a {law.kind} law has no stiffness at rest, so it makes no material; use it in a link")
        return {"modulus": law.stiffness, **values, "law": law}

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.one_of("law", "yield_stress", required=False)
        if self.law and not math.isclose(self.modulus, self.law.stiffness, rel_tol=_SAME_MODULUS):
            raise InputError(f"the law has its own modulus, {self.law.stiffness:g} Pa; set it there")
        return self

    def as_law(self) -> Law:
        """Its stress against its strain."""
        if self.law:
            return self.law
        if self.yield_stress is None:
            return Elastic(stiffness=self.modulus)
        return Bilinear(stiffness=self.modulus, strength=self.yield_stress, hardening=self.hardening, check_units=False)

    @property
    def shear_modulus(self) -> float:
        """In Pa."""
        return self.modulus / (2 * (1 + self.poisson))


STEEL = Material()
_WEIGHTLESS = Material(density=0)


class Properties(NamedTuple):
    """What a member's stiffness and mass take from its section."""

    area: float  # m2
    strong: float  # m4; bending in the plane of the web, or of the depth
    weak: float  # m4
    torsion: float  # m4


def _plates(value: Any) -> Any:
    """A rolled section's name stands for its dimensions."""
    from structsim.model.rolled import rolled_plates  # it imports this module

    return rolled_plates(value) if isinstance(value, str) else value


class Section(Settings):
    """A cross-section, from one shape's dimensions in metres or from its properties.

    A `rectangle` or a `round` section is reinforced concrete if it has `concrete`, `steel` and `bars`.

    Attributes:
        box: (width, wall), or (depth, width, wall).
        h: (depth, width, web, flange), or a rolled section's name, such as "W14X370" or "IPE 300". Names need the extra
            `sections`.
        rectangle: (depth, width).
        pipe: (diameter, wall).
        round: The diameter.
        area: In m², in place of a shape. A truss needs no more.
        strong: With `area`, the second moment of area for bending in the plane of the web, in m⁴.
        weak: The same, for bending across the web.
        torsion: With `area` or `fibres`, the torsion constant in m⁴.
        fibres: In place of a shape, each `Fibre` with its own law.
        concrete: Its strength in Pa, or any law.
        core: The law inside the bars, or its strength in Pa. If `concrete` is a strength, the default is confined by
            ordinary stirrups. If it is a law, the default is that law.
        steel: The bars' yield stress in Pa, or any law.
        bars: (count, diameter), spread around the section; or `Bars`.
        cover: From a face to the bars' centres. The default is 0.05 m.
        layers: Of fibres through a shape's depth.
        points: Of integration along a beam that yields, from 3 to 10, which is the most that OpenSees takes.
        resultants: A table of laws or stiffnesses for the whole section: `axial` (N), `strong`, `weak` and `torsion` (N
            m²), and `strong_shear` and `weak_shear` (N). Fibres or concrete may have torsion and shears beside them.

    Example:
        ```python
        import structsim as ss

        girder = ss.Section(h=(0.3, 0.15, 0.007, 0.011))
        column = ss.Section(rectangle=(0.5, 0.4), concrete=30e6, steel=420e6, bars=(8, 0.02))
        print(girder.properties.strong, column.properties.area)
        ```
    """

    box: Annotated[tuple[Positive, ...], Field(min_length=2, max_length=3)] | None = None
    h: Annotated[tuple[Positive, Positive, Positive, Positive], BeforeValidator(_plates)] | None = None
    rectangle: tuple[Positive, Positive] | None = None
    pipe: tuple[Positive, Positive] | None = None
    round: Positive | None = None
    area: Positive | None = None
    strong: NonNegative = 0.0
    weak: NonNegative = 0.0
    torsion: NonNegative = 0.0
    fibres: OneOrMore[Fibre] | None = None
    concrete: ConcreteLaw | None = None
    core: ConcreteLaw | None = None
    steel: SteelLaw | None = None
    bars: PlainOr[BarRow, Bars] | None = None
    cover: Positive | None = None
    layers: Annotated[Whole, Field(ge=2, le=200)] | None = None
    points: Annotated[Whole, Field(ge=3, le=10)] | None = None
    resultants: Resultants | None = None

    @model_validator(mode="before")
    @classmethod
    def _confine(cls, values: Any) -> Any:
        if not (isinstance(values, dict) and is_number(values.get("concrete")) and values.get("core") is None):
            return values
        with within("concrete"):
            return {**values, "core": confined_core(values["concrete"])}

    @model_validator(mode="after")
    def _check(self) -> Self:
        shapes = "box", "h", "rectangle", "pipe", "round", "area", "fibres"
        shape = self.one_of(*shapes, required=not self.resultants) or "resultants"
        if self.resultants:
            self._check_resultants(self.resultants, alone=shape == "resultants")
        if shape != "area" and (self.strong or self.weak or (self.torsion and shape != "fibres")):
            raise InputError(f"strong, weak and torsion go with area; {shape} computes its own")
        if self.layers and not self.dimensions:
            raise InputError("layers need a shape to cut, such as rectangle or h")
        if self.concrete or self.core or self.steel or self.bars or self.cover:
            self._check_reinforced()
        if not all(law.stiffness for law in self.laws):
            raise InputError("a section's law must have stiffness at rest; use a gap or a dashpot in a link")
        if not self._walls_fit():
            raise InputError(f"the walls of {shape} = {self.dimensions} do not fit inside it")
        return self

    def _check_resultants(self, resultants: Resultants, *, alone: bool) -> None:
        if alone and not (resultants.axial and (resultants.strong or resultants.weak)):
            raise InputError("resultants need axial, and strong or weak")
        if not alone and (any(resultants.normal) or not (self.fibres or self.concrete)):
            raise InputError("give resultants alone, or only their torsion and shears beside fibres or concrete")
        if self.torsion and resultants.torsion:
            raise InputError("give only one of torsion and resultants.torsion")

    def __hash__(self) -> int:
        """Of less than all its fibres, since sections are the keys of many caches."""
        return hash((self.properties, self.laws))

    def _check_reinforced(self) -> None:
        if not (self.concrete and self.steel and self.bars and (self.rectangle or self.round)):
            raise InputError(
                "reinforced concrete needs rectangle or round, with concrete, steel and bars, such as "
                "{ rectangle = [0.5, 0.4], concrete = 30e6, steel = 420e6, bars = [8, 0.02] }"
            )
        cover = self.cover or COVER
        if 2 * cover >= min(self.dimensions):
            raise InputError(f"a cover of {cover:g} m leaves no core; give a smaller one, in metres")
        if isinstance(self.bars, Bars):
            if self.round:
                raise InputError("a round section's bars are [count, diameter]")
            rows = [row for row in (self.bars.top, self.bars.bottom, self.bars.sides, self.bars.sides) if row]
        else:
            rows = [self.bars]
            if self.rectangle:
                Bars.around(*self.bars, *self.rectangle)
        share = sum(count * bar_area(diameter) for count, diameter in rows) / self.properties.area
        if share > _MOST_STEEL:
            raise InputError(f"the bars fill {share:.0%} of the section; give [count, diameter], with 20 mm as 0.02")

    @property
    def laws(self) -> tuple[Law, ...]:
        """Its own, if it does not take its member's material."""
        own = self._fibre_laws or tuple(law for law in (self.concrete, self.core, self.steel) if law)
        return own + self.resultants.laws if self.resultants else own

    @cached_property
    def _fibre_laws(self) -> tuple[Law, ...]:
        return tuple(dict.fromkeys(fibre.law for fibre in self.fibres or ()))

    @property
    def has_no_fibres(self) -> bool:
        """Whether resultants are all that it has, so that it has no stress."""
        return bool(self.resultants and self.resultants.axial)

    @property
    def shears(self) -> tuple[Law | None, Law | None]:
        """Its laws of shear, by plane."""
        return self.resultants.shears if self.resultants else (None, None)

    def twisting(self, material: Material) -> Law | None:
        """Its torsion against the twist of a metre."""
        if self.resultants and self.resultants.torsion:
            return self.resultants.torsion
        torsion = self.properties.torsion
        return Elastic(stiffness=material.shear_modulus * torsion) if torsion else None

    def with_laws(self, change: Callable[[Law], Law]) -> Self:
        """The section with each of its own laws changed."""
        laws = {"concrete": self.concrete, "core": self.core, "steel": self.steel}
        changes: dict[str, Any] = {key: change(law) for key, law in laws.items() if law}
        if self.fibres:
            changed = {law: change(law) for law in self._fibre_laws}
            changes["fibres"] = tuple(fibre.model_copy(update={"law": changed[fibre.law]}) for fibre in self.fibres)
        if self.resultants:
            changes["resultants"] = self.resultants.with_laws(change)
        return self.model_construct(**self.given | changes)  # a copy would keep what this one has cached

    def material_or(self, other: Material) -> Material:
        """Reinforced concrete has its own density and shear modulus, and resultants have no mass."""
        if self.has_no_fibres:
            return _WEIGHTLESS
        if not self.concrete:
            return other
        return Material(modulus=self.concrete.stiffness, poisson=CONCRETE_POISSON, density=CONCRETE_DENSITY)

    def _walls_fit(self) -> bool:
        if self.h:
            depth, width, web, flange = self.h
            return 2 * flange <= depth and web <= width
        if self.box or self.pipe:
            *outside, wall = self.dimensions
            return 2 * wall <= min(outside)
        return True

    @property
    def dimensions(self) -> tuple[float, ...]:
        """The lengths that give its shape, in m. A section known by its properties has none."""
        if self.round:
            return (self.round,)
        return self.box or self.h or self.rectangle or self.pipe or ()

    @cached_property
    def properties(self) -> Properties:
        """Its `area` in m², and its `strong`, `weak` and `torsion` in m⁴."""
        if self.box:
            return _box(self.box[0], self.box[-2], self.box[-1])
        if self.h:
            return _h_shape(*self.h)
        if self.rectangle:
            return _rectangle(*self.rectangle)
        if self.pipe:
            return _pipe(*self.pipe)
        if self.round:
            return _pipe(self.round, self.round / 2)
        if self.fibres:
            return _of_fibres(self.fibres, self.torsion)
        if self.resultants:  # those of a steel section that is as stiff
            area, strong, weak = (law.stiffness / STEEL.modulus if law else 0.0 for law in self.resultants.normal)
            return Properties(area, strong, weak, 0.0)
        return Properties(self.area or 0.0, self.strong, self.weak, self.torsion)


def _of_fibres(fibres: tuple[Fibre, ...], torsion: float) -> Properties:
    return Properties(
        sum(fibre.area for fibre in fibres),
        sum(fibre.area * fibre.z**2 for fibre in fibres),
        sum(fibre.area * fibre.y**2 for fibre in fibres),
        torsion,
    )


def _rectangle(depth: float, width: float) -> Properties:
    short, long = sorted((depth, width))
    # Saint-Venant's series, whose terms fall as 1 / n^5, so that twenty give seven digits.
    series = sum(math.tanh(n * math.pi * long / (2 * short)) / n**5 for n in range(1, 40, 2))
    torsion = long * short**3 / 3 * (1 - 192 * short / (math.pi**5 * long) * series)
    return Properties(depth * width, width * depth**3 / 12, depth * width**3 / 12, torsion)


def _box(depth: float, width: float, wall: float) -> Properties:
    inner_depth = depth - 2 * wall
    inner_width = width - 2 * wall
    return Properties(
        depth * width - inner_depth * inner_width,
        (width * depth**3 - inner_width * inner_depth**3) / 12,
        (depth * width**3 - inner_depth * inner_width**3) / 12,
        2 * wall * ((depth - wall) * (width - wall)) ** 2 / (depth + width - 2 * wall),  # Bredt's formula
    )


def _h_shape(depth: float, width: float, web: float, flange: float) -> Properties:
    clear = depth - 2 * flange
    return Properties(
        2 * width * flange + clear * web,
        (width * depth**3 - (width - web) * clear**3) / 12,
        (2 * flange * width**3 + clear * web**3) / 12,
        (2 * width * flange**3 + (depth - flange) * web**3) / 3,  # thin open walls
    )


def _pipe(diameter: float, wall: float) -> Properties:
    bore = diameter - 2 * wall
    inertia = math.pi * (diameter**4 - bore**4) / 64
    return Properties(math.pi * (diameter**2 - bore**2) / 4, inertia, inertia, 2 * inertia)
