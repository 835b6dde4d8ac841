"""What every excitation provides."""

import math
from abc import abstractmethod
from typing import Any, NamedTuple, Self

import numpy as np

from structsim.arrays import Array
from structsim.errors import InputError, unknown
from structsim.model.places import Direction, Located, Places, direction_name, free_directions, locate, unit_vector
from structsim.model.structure import Structure
from structsim.settings import OneOrMore, PlainOr, Settings, lowered

GROUND = "ground"
OVERSAMPLING = 4  # load samples for each recorded one, at least. Lines between them then follow the recorded band
DEFAULT_DURATION = 40.0  # s
RECORDED_BAND = 0.4  # of the recording rate; the anti-alias filter is flat up to there

# Joining samples by lines dulls high frequencies by sinc^2, which is DULL to fourth order. SHARPEN undoes it.
DULL = np.array([1, 10, 1]) / 12
SHARPEN = np.array([-1, 14, -1]) / 12


def sharpened(history: Array) -> Array:
    """The samples (input, sample) that give a smooth load when they are joined by lines."""
    return np.array([np.convolve(row, SHARPEN, "same") for row in history])


class Timeline(NamedTuple):
    """Evenly spaced samples: some before time zero, those of the recording, and a few after it."""

    dt: float
    before: int
    during: int
    after: int
    stride: int = 1  # samples for each recorded one
    margin: int = 0  # recorded samples that the sensors' clocks need at each end; `before` and `after` include them
    refinement: int = 1  # how many times denser they are than the recording needs, for the structure's faster modes

    @property
    def size(self) -> int:
        return self.before + self.during + self.after

    @property
    def recorded(self) -> slice:
        return slice(self.before, self.before + self.during)

    @property
    def times(self) -> Array:
        return np.arange(-self.before, self.during + self.after) * self.dt

    def refined(self, factor: int) -> "Timeline":
        counts = (factor * count for count in (self.before, self.during, self.after, self.stride))
        before, during, after, stride = counts
        return Timeline(self.dt / factor, before, during, after, stride, self.margin, factor)


class Loading(NamedTuple):
    """How an excitation's inputs act on a structure."""

    names: tuple[str, ...]
    units: str
    pattern: Array  # (dof, input): the forces that a unit of each input applies
    ground: Array  # (input, 6): the ground acceleration that it stands for


class Source(NamedTuple):
    """What is known of a run's excitation before it is drawn."""

    duration: float = DEFAULT_DURATION  # s
    parent: str = ""  # the earthquake that it comes from
    shared: str = ""  # names a history that several runs have in common
    waveform: str = ""  # names the parent's record by its content


class Excitation(Settings):
    """The base of all loads. Its fields are its keys in a study file.

    To write your own, derive from `Placed`, and define only `draw`. `register_excitation` has an example.

    Attributes:
        kind: The load's name in a study file.
    """

    @property
    def smooth(self) -> bool:
        """Whether `draw` samples a smooth signal. If not, the load really is linear between its samples."""
        return True

    @property
    def spectral(self) -> bool:
        """Whether it is a `Stationary` load that gives its spectrum."""
        return False

    def band(self, rate: float) -> float | None:
        """The frequency, in Hz, above which the load is weak. It is infinite for white noise, and None if unknown."""
        return None

    @property
    def settles(self) -> bool:
        """Whether the load acts long before the recording starts."""
        return False

    @property
    def begins(self) -> float:
        """The time at which the load starts to act, in s."""
        return 0.0

    @property
    def decay(self) -> float:
        """How quickly, in 1/s, the load itself forgets its start."""
        return math.inf

    @property
    def sources(self) -> int:
        """How many sources the runs take in turn."""
        return 1

    def source(self, number: int) -> Source:
        """What is known of run `number` before it is drawn: its duration in s, and its earthquake."""
        return Source()

    def oversampling(self, rate: float) -> int:
        """How many load samples it needs for each recorded one."""
        return OVERSAMPLING

    def digest(self) -> str:
        """Stands for content that the settings only point to."""
        return ""

    def prepare(self) -> None:
        """Do now the work that all runs share, which the first would otherwise do."""

    def results(self, history: Array) -> dict[str, float]:
        """What is stored about a run's inputs."""
        return {}

    def intensities(self, history: Array, dt: float) -> dict[str, float]:
        """`results`, and those that need the time between the samples."""
        return self.results(history)

    def tuned_to(self, structure: Structure) -> Self:
        """With any default period taken from this structure, so that its damaged variants get the same load."""
        return self

    def knowing(self, **facts: Any) -> Self:
        """A copy with some private attributes set, for what `resolved` learns of a structure and no user may give."""
        copy = self.model_copy()
        for name, value in facts.items():
            setattr(copy, f"_{name}", value)
        return copy

    @abstractmethod
    def resolved(self, structure: Structure) -> Self:
        """The excitation with the defaults that depend on the structure filled in."""

    @abstractmethod
    def loading(self, structure: Structure) -> Loading:
        """Where a resolved excitation's inputs act."""

    @abstractmethod
    def draw(self, rng: np.random.Generator, timeline: Timeline, number: int) -> Array:
        """A resolved excitation's inputs in one run.

        Args:
            rng: The run's generator. Draw only from it, so that a seed gives one run.
            timeline: Its `times` are those of the samples, in s, and `dt` is their step. The recording starts at zero.
            number: The run's, counted from 0 in each scenario.

        Returns:
            An array shaped (input, sample), in N, or m/s² for the ground.
        """


def ground_loading(structure: Structure, directions: tuple[Direction, ...]) -> Loading:
    """Ground acceleration g acts as the force -M r g, where r moves the whole structure with the ground."""
    assembly = structure.assembly
    if not assembly.oriented:
        raise InputError(
            'ground shaking needs the direction of each row of the matrices, such as structure.directions = "x"; '
            'or apply forces, such as at = { nodes = ["1"] }'
        )
    ground = np.array([unit_vector(direction) for direction in directions])
    names = tuple(f"{GROUND}/{direction_name(direction)}" for direction in directions)
    if ground[:, 3:].any() or len(set(names)) < len(names):
        raise InputError("the ground shakes along x, y, z or a vector, each listed once")
    pattern = -(assembly.mass @ ground[:, assembly.dofs % 6].T)
    return _acting(Loading(names, "m/s2", pattern, ground))


def force_loading(places: Located) -> Loading:
    units = "N or N m" if places.vectors[:, 3:].any() else "N"
    return _acting(Loading(places.names, units, places.rows.T.toarray(), np.zeros_like(places.vectors)))


def _acting(loading: Loading) -> Loading:
    for name, forces in zip(loading.names, loading.pattern.T, strict=True):
        if not forces.any():
            raise InputError(f"{name} would do nothing: the structure cannot move there in that direction")
    return loading


class Placed(Excitation):
    """An excitation that acts as forces at some places, or as ground acceleration.

    Attributes:
        at: `Places`, the name of one of the structure's shakers, or "ground". The default is its first shaker, or the
            ground.
        directions: Those of the ground. The default is each horizontal one in which the structure can move.
    """

    at: PlainOr[str, OneOrMore[Places]] | None = None
    directions: OneOrMore[Direction] | None = None

    def resolved(self, structure: Structure) -> Self:
        at = self.at or next(iter(structure.shakers), GROUND)
        if lowered(at) == GROUND:
            directions = self.directions or free_directions(structure.assembly)
            return self.model_copy(update={"at": GROUND, "directions": directions})
        if self.directions:
            raise InputError('directions go with at = "ground"; a force takes its own, inside at')
        if isinstance(at, str):
            if at not in structure.shakers:
                raise unknown("place", at, [GROUND, *structure.shakers, "a table such as { floors = [1] }"])
            at = structure.shakers[at].at
        return self.model_copy(update={"at": at})

    def loading(self, structure: Structure) -> Loading:
        if not isinstance(self.at, tuple):
            return ground_loading(structure, self.directions or ())
        return force_loading(self.located(structure))

    def located(self, structure: Structure) -> Located:
        """The places of a resolved force."""
        assert isinstance(self.at, tuple)
        return locate(structure.assembly, self.at)

    @property
    def inputs(self) -> int:
        """How many inputs a resolved excitation has."""
        if isinstance(self.at, tuple):
            return sum(len(places.sites) * len(places.directions) for places in self.at)
        return len(self.directions or ())
