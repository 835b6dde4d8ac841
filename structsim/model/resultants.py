"""A section that is known by laws of its forces, and not by its fibres."""

from collections.abc import Callable
from typing import Annotated, Any, Self

from pydantic import BeforeValidator

from structsim.laws import AnyLaw, Law
from structsim.laws.elastic import Elastic
from structsim.model.reinforced import is_number
from structsim.settings import Settings


def _spring(value: Any) -> Any:
    return Elastic(stiffness=value) if is_number(value) else value


Spring = Annotated[AnyLaw, BeforeValidator(_spring)]  # a law, or a stiffness


class Resultants(Settings):
    """Each is a law or a stiffness, and none depends on another. A beam is rigid in a shear that has none."""

    axial: Spring | None = None  # N against strain; E A
    strong: Spring | None = None  # N m against curvature; E I
    weak: Spring | None = None
    torsion: Spring | None = None  # N m against the twist of a metre; G J
    strong_shear: Spring | None = None  # N against shear strain, in the plane of strong bending; G A
    weak_shear: Spring | None = None

    @property
    def normal(self) -> tuple[Law | None, Law | None, Law | None]:
        """Those that stand for fibres."""
        return self.axial, self.strong, self.weak

    @property
    def shears(self) -> tuple[Law | None, Law | None]:
        """By plane."""
        return self.strong_shear, self.weak_shear

    @property
    def laws(self) -> tuple[Law, ...]:
        return tuple(law for law in (*self.normal, self.torsion, *self.shears) if law)

    def with_laws(self, change: Callable[[Law], Law]) -> Self:
        return self.model_copy(update={key: change(law) for key, law in self if law})
