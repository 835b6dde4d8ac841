"""The contract that every law keeps."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from structsim.arrays import Array, finite_array
from structsim.errors import InputError, within
from structsim.settings import NonNegative, Number, Positive, Settings, checked

Share = Annotated[Number, Field(ge=0, le=1)]
Hardening = Annotated[Number, Field(ge=0, lt=1)]  # the slope after yield, as a share of the first slope


class Dimension(NamedTuple):
    """The powers of force and of deformation in a key's unit."""

    force: float
    deformation: float


FORCE = Dimension(1, 0)
DEFORMATION = Dimension(0, 1)
STIFFNESS = Dimension(1, -1)


class Twin(NamedTuple):
    """An OpenSees material: `uniaxialMaterial(name, tag, *arguments)`.

    Attributes:
        name: Its type, such as "Steel01".
        arguments: Those that follow the tag.
    """

    name: str
    arguments: tuple[Any, ...]


class Law(Settings):
    """Stress against strain in a fibre, or force against deformation in a link. Tension is positive.

    A law is only its parameters. Its memory is a separate state, which two compiled, pure functions work on:

    - `trial(constants, state, strain, dt)` gives the stress, the tangent and the new state, for one step from `state`
      to `strain`. To commit the step, keep the new state. `dt` is the step's duration, or 0 in a static step.
    - `unloading_stiffness(constants, state)` gives the stiffness that small vibrations about the state feel.

    Attributes:
        kind: Its name in a study file.
        check_units: False accepts values that look like a slip of unit.
    """

    kind: str
    check_units: bool = True

    trial: ClassVar[Callable[..., Any]]
    unloading_stiffness: ClassVar[Callable[..., float]]
    rate_dependent: ClassVar[bool] = False  # whether `trial` reads dt
    peak_oriented: ClassVar[bool] = False  # whether it turns a corner at zero force, to head for an earlier peak
    twin_name: ClassVar[str | None] = None  # the OpenSees material that `read_twin` reads
    dimensions: ClassVar[dict[str, Dimension]] = {}  # of each key that is not a pure number

    if TYPE_CHECKING:  # it is a key of some laws, and a property of the others

        @property
        def stiffness(self) -> float:
            """The tangent at rest."""

    @property
    def own_trial(self) -> Callable[..., Any]:
        """`trial`, or a quicker function that gives the same stresses for these parameters."""
        return type(self).trial

    @property
    def yield_strain(self) -> float | None:
        """The strain, or the deformation in m or rad, at which it stops being elastic. It is None if it never does."""
        return None

    def constants(self) -> Any:
        """All that `trial` needs of the parameters, as a flat NamedTuple of floats."""
        raise NotImplementedError

    def at_rest(self) -> Any:
        """The state before any load, as a flat NamedTuple of floats."""
        raise NotImplementedError

    def twin(self) -> Twin:
        """The OpenSees material that gives the same stresses."""
        raise NotImplementedError

    @classmethod
    def read_twin(cls, arguments: Sequence[Any]) -> "Law":
        """The law for the arguments of the material `twin_name`."""
        raise NotImplementedError

    @staticmethod
    def from_twin(name: str, arguments: Sequence[Any]) -> "Law":
        """The law that equals an OpenSees material, given without its tag. InputError says why there is none."""
        from structsim.laws.kinds import reader_of  # it imports every law, and they import this module

        read = reader_of(name)
        with within(name):
            return read(arguments)

    @checked
    def scaled(self, force: Positive = 1.0, deformation: Positive = 1.0) -> "Law":
        """The same law in other units. A bar's area and length turn stress and strain into its force and stretch.

        Args:
            force: The factor on every stress or force.
            deformation: The factor on every strain or deformation.
        """
        return self._scaled(force, deformation)

    @checked
    def weakened(self, stiffness: Positive = 1.0, strength: Positive = 1.0) -> "Law":
        """The law that keeps these shares of its stiffness and of its strength."""
        return self._weakened(stiffness, strength)

    def _scaled(self, force: float, deformation: float) -> "Law":
        return self._derived(**_scaled_keys(self, self.dimensions, force, deformation))

    def _weakened(self, stiffness: float, strength: float) -> "Law":
        return self._scaled(strength, strength / stiffness)

    def _derived(self, **changes: Any) -> Self:
        """A copy with keys that we worked out. Their sizes no longer tell of the user's units."""
        changes["check_units"] = False
        return type(self)(**self.given | changes)

    def respond(self, strains: ArrayLike, dt: float = 0.0) -> Array:
        """The stresses or forces along a history that starts from rest.

        Args:
            strains: The history of strain, or of deformation in m or rad.
            dt: The time between its values, in s. Only dashpots need it.

        Example:
            ```python
            import structsim as ss

            steel = ss.laws.Bilinear(stiffness=200e9, strength=350e6)
            print(steel.respond([0.001, 0.004, 0.0]))  # Pa
            ```
        """
        history = finite_array("strains", strains)
        if history.ndim != 1:
            raise InputError(f"strains should be one list of numbers, not an array shaped {history.shape}")
        step = _time_step(dt=dt)
        trial = self.own_trial
        constants = self.constants()
        state = self.at_rest()
        stresses = np.empty(len(history))
        for index, strain in enumerate(history):
            stresses[index], _, state = trial(constants, state, strain, step)
        return stresses


def _scaled_keys(table: Settings, dimensions: dict[str, Dimension], force: float, deformation: float) -> dict[str, Any]:
    """The keys that change with the units, also in the tables within the table."""
    changes: dict[str, Any] = {}
    for key, value in table:
        if isinstance(value, Settings):
            changes[key] = value.given | _scaled_keys(value, dimensions, force, deformation)
        elif key in dimensions and value is not None:
            changes[key] = value * force ** dimensions[key].force * deformation ** dimensions[key].deformation
    return changes


@checked
def _time_step(dt: NonNegative) -> float:
    return dt


def twin_numbers(arguments: Sequence[Any], *counts: int) -> list[float]:
    """A material's arguments, which must be numbers, and as many as one of `counts`."""
    numbers = finite_array("the arguments", arguments)
    if numbers.ndim != 1 or len(numbers) not in counts:
        raise InputError(f"give {' or '.join(map(str, counts))} numbers after the tag, not {numbers.size}")
    return numbers.tolist()


def ratio(part: float, whole: float) -> float:
    """One argument of a material as a share of another."""
    if not whole:
        raise InputError("a strength, stiffness or strain that sets its scale is 0")
    return part / whole


def unit_slip(finding: str, fix: str) -> InputError:
    """The error for values that another unit would explain."""
    return InputError(f"{finding}. {fix}. If it is meant, set check_units to false")
