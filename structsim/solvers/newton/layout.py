"""Springs and fibre beams packed into the kernels' tables, LANES side by side.

Spare lanes repeat the last spring or beam of their block, and nothing deforms them.
"""

import functools
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy import sparse

from structsim.arrays import Array, Sparse
from structsim.kernels.newton.laws import function_table, trial_function, unloading_function
from structsim.kernels.newton.sparse import Entries
from structsim.kernels.newton.tables import BEAM, FIBRE_FIELDS, PATCH, STATION, Elements
from structsim.kernels.simd import LANES, aligned_zeros
from structsim.laws import Law
from structsim.model.gravity import span_forces
from structsim.model.members import BASIC
from structsim.model.patches import Patch, lobatto
from structsim.solvers.newton.parts import FibreBeam, FrameParts, Spring

T = TypeVar("T")


class BeamPlace(NamedTuple):
    """Where one beam's values lie."""

    beam: FibreBeam
    ends: Array  # by basic deformation, among the deformations
    stations: Array  # (station, resultant), among the deformations
    flexibility: Array  # (station, resultant, resultant)
    fibres: Array  # (station, fibre): the gauged ones


class _Pool:
    """An array that grows by whole vectors."""

    def __init__(self) -> None:
        self._parts: list[Array] = [np.zeros(0)]
        self.size = 0

    def add(self, values: Any) -> int:
        """Append the values, and return where they start."""
        start = self.size
        self._parts.append(np.ravel(values))
        self.size += self._parts[-1].size
        return start

    def array(self) -> Array:
        joined = aligned_zeros(self.size)
        joined[:] = np.concatenate(self._parts)
        return joined


class StateLayout:
    """The tables of a structure's elements, and where each element's values lie in them."""

    def __init__(self, parts: FrameParts, sways: int) -> None:
        """`sways` counts the rows of P-delta."""
        self._laws: dict[Any, Law] = {}  # one of each kind, by its `trial`
        self._constants = _Pool()
        self._geometry = _Pool()
        self._states = _Pool()
        self._length = _Pool()  # these four are by deformation
        self._at_rest = _Pool()
        self._span_force = _Pool()
        self._end_flexibility = _Pool()
        self._springs: list[tuple[int, ...]] = []
        self._beams: list[tuple[int, ...]] = []
        self._stations: list[tuple[Any, ...]] = []
        self._patches: list[tuple[int, ...]] = []
        self._selected: list[tuple[int, int, float]] = []
        self._pairs: list[Array] = []
        self.spring_rows: list[tuple[Spring, int]] = []
        self.beam_places: list[BeamPlace] = []
        self.flexibilities = 0
        self.gauged_fibres = 0
        self.scratch_fibres = LANES

        for springs in _blocks(parts.springs, lambda spring: type(spring.law).trial):
            self._add_springs(springs)
        self.first_sway = self._length.size
        self._add_deformations(np.zeros(whole_vectors(sways)))
        self.first_beam = self._length.size
        self._pairs.append(np.tile(np.arange(self.first_beam), (2, 1)))
        self.stiffnesses = self.first_beam

        blocks = list(_blocks(sorted(parts.beams, key=_fibre_counts), _beam_kind))
        heads = [self._add_beam_ends(beams) for beams in blocks]
        self.first_station = self._length.size
        for beams, head in zip(blocks, heads, strict=True):
            first_station = len(self._stations)
            self._add_stations(beams, head[0])
            self._beams.append((len(beams[0].planes), first_station, len(self._stations), *head))
        self.deformations = self._length.size
        self.states = self._states.array()  # at rest
        self._owners = len(parts.frame.members) + len(parts.frame.dampers)

    @property
    def selection(self) -> Sparse:
        """From the basic deformations of the members, and then of the dampers, to those of the springs and beams."""
        rows, columns, values = np.reshape(self._selected, (-1, 3)).T
        shape = self.first_station, BASIC * self._owners
        return sparse.csr_array((values, (rows.astype(int), columns.astype(int))), shape=shape)

    @property
    def stiffness_pairs(self) -> Array:
        """(2, stiffness): the force that each gives, and the deformation that it takes."""
        return np.hstack(self._pairs)

    @functools.cached_property
    def trial_functions(self) -> tuple[Any, ...]:
        """This compiles the laws that are not yet in the cache."""
        return function_table([trial_function(type(law).trial, *_tuple_types(law)) for law in self._laws.values()])

    @functools.cached_property
    def unloading_functions(self) -> tuple[Any, ...]:
        laws = self._laws.values()
        return function_table([unloading_function(type(law).unloading_stiffness, *_tuple_types(law)) for law in laws])

    def elements(self, tension: Entries) -> Elements:
        patches = np.array(self._patches, PATCH)
        patches["fibres"][patches["fibres"] < 0] = self.gauged_fibres  # the scratch follows the gauged ones
        length = self._length.array()
        at_rest = self._at_rest.array()
        compliance = aligned_zeros(len(length))
        compliance[self.first_station :] = length[self.first_station :] / at_rest[self.first_station :]
        return Elements(
            springs=np.array(self._springs, PATCH),
            beams=np.array(self._beams, BEAM),
            stations=np.array(self._stations, STATION),
            patches=patches,
            constants=self._constants.array(),
            geometry=self._geometry.array(),
            length=length,
            at_rest=at_rest,
            compliance=compliance,
            span_force=self._span_force.array(),
            end_flexibility=self._end_flexibility.array(),
            tension=tension,
            first_sway=self.first_sway,
            first_beam=self.first_beam,
            first_station=self.first_station,
        )

    def _add_deformations(
        self, at_rest: Any, length: Any = 1.0, span_force: Any = 0.0, end_flexibility: Any = 0.0
    ) -> int:
        shape = np.shape(at_rest)
        self._at_rest.add(at_rest)
        self._span_force.add(np.broadcast_to(span_force, shape))
        self._end_flexibility.add(np.broadcast_to(end_flexibility, shape))
        return self._length.add(np.broadcast_to(length, shape))

    def _add_laws(self, laws: Sequence[Law]) -> tuple[int, int, Array]:
        """For a law in each lane: its function's number, where its constants start, and its (field, lane) at rest."""
        trial = type(laws[0]).trial
        self._laws.setdefault(trial, laws[0])
        constants, states = zip(*map(_values, laws), strict=True)
        return list(self._laws).index(trial), self._constants.add(np.transpose(constants)), np.transpose(states)

    def _add_springs(self, springs: Sequence[Spring]) -> None:
        laws = [spring.law for spring in _filled(springs)]
        function, constants, at_rest = self._add_laws(laws)
        self._springs.append((function, 1, constants, self._states.add(at_rest), 0, 0))
        first = self._add_deformations([law.stiffness for law in laws])
        for row, spring in enumerate(springs, start=first):
            self.spring_rows.append((spring, row))
            for basic in np.flatnonzero(spring.combination).tolist():
                self._selected.append((row, BASIC * spring.owner + basic, spring.combination[basic]))

    def _add_beam_ends(self, beams: Sequence[FibreBeam]) -> tuple[int, int]:
        """Returns where the block's deformations start, and where its stiffnesses do."""
        flexibility = np.transpose([beam.end_flexibility[beam.basics] for beam in _filled(beams)])
        first = self._add_deformations(np.zeros(flexibility.shape), end_flexibility=flexibility)
        rows = first + np.arange(flexibility.size).reshape(-1, LANES)
        for lane, beam in enumerate(beams):
            for row, basic in zip(rows[:, lane], beam.basics, strict=True):
                self._selected.append((row, BASIC * beam.member + basic, 1.0))
        pairs = np.reshape(np.broadcast_arrays(rows[:, None], rows[None, :]), (2, -1))
        self._pairs.append(pairs)
        self.stiffnesses += pairs.shape[1]
        return first, self.stiffnesses - pairs.shape[1]

    def _add_stations(self, beams: Sequence[FibreBeam], first_end: int) -> None:
        lanes = _filled(beams)
        size = len(beams[0].resultants)
        shared = [self._add_patch_tables(lanes, place) for place in range(len(beams[0].patches))]
        rigidity = np.transpose([beam.rigidity[beam.resultants] for beam in lanes])
        lengths = np.array([beam.length for beam in lanes])
        stations = []
        flexibility = []
        fibres = []
        for place, weight in zip(*lobatto(beams[0].points), strict=True):
            span = np.zeros((size, LANES))
            for lane, beam in enumerate(beams):
                span[:, lane] = span_forces(beam.load, beam.length, place)[beam.resultants]
            first = self._add_deformations(rigidity, weight * lengths, span)
            first_patch = len(self._patches)
            fibres.append(self._add_patches(shared, beams[0].gauged))
            self._stations.append((first_patch, len(self._patches), first, self.flexibilities, place))
            stations.append(first + LANES * np.arange(size))
            flexibility.append(self.flexibilities + LANES * np.arange(size * size).reshape(size, size))
            self.flexibilities += size * size * LANES
        ends = first_end + LANES * np.arange(len(beams[0].basics))
        for lane, beam in enumerate(beams):
            places = (np.add(first_lane, lane) for first_lane in (ends, stations, flexibility, fibres))
            self.beam_places.append(BeamPlace(beam, *places))

    def _add_patch_tables(self, lanes: Sequence[FibreBeam], place: int) -> "_PatchTables":
        """What one patch of a block has in common at all its stations."""
        patches = [beam.patches[place] for beam in lanes]
        count = max(len(patch.fibres) for patch in patches)
        function, constants, at_rest = self._add_laws([patch.law for patch in patches])
        geometry = self._geometry.add([patch.law.stiffness for patch in patches])
        fibres = [_fibre_rows(patch, beam.resultants, count) for patch, beam in zip(patches, lanes, strict=True)]
        self._geometry.add(np.stack(fibres, axis=-1))
        self.scratch_fibres = max(self.scratch_fibres, count * LANES)
        return _PatchTables(function, count, constants, geometry, np.tile(at_rest, (count, 1)))

    def _add_patches(self, shared: Sequence["_PatchTables"], gauged: int) -> Array:
        """Those of one station. Returns where the gauged fibres' rows lie."""
        first = self.gauged_fibres
        for place, own in enumerate(shared):
            fibres = first if place == gauged else -1
            self._patches.append(
                (own.function, own.rows, own.constants, self._states.add(own.at_rest), own.geometry, fibres)
            )
        self.gauged_fibres += shared[gauged].rows * LANES
        return np.arange(first, self.gauged_fibres, LANES)


class _PatchTables(NamedTuple):
    function: int
    rows: int
    constants: int
    geometry: int
    at_rest: Array


def whole_vectors(count: int) -> int:
    """The count, rounded up to a multiple of LANES."""
    return count + -count % LANES


def _blocks(items: Sequence[T], kind_of: Callable[[T], Hashable]) -> Iterator[Sequence[T]]:
    """Up to LANES items of one kind at a time."""
    kinds: dict[Hashable, list[T]] = {}
    for item in items:
        kinds.setdefault(kind_of(item), []).append(item)
    for alike in kinds.values():
        for first in range(0, len(alike), LANES):
            yield alike[first : first + LANES]


def _filled(block: Sequence[T]) -> list[T]:
    return [block[min(lane, len(block) - 1)] for lane in range(LANES)]


def _beam_kind(beam: FibreBeam) -> Hashable:
    return len(beam.planes), beam.points, beam.gauged, tuple(type(patch.law).trial for patch in beam.patches)


def _fibre_counts(beam: FibreBeam) -> list[int]:
    return [len(patch.fibres) for patch in beam.patches]


def _fibre_rows(patch: Patch, resultants: list[int], count: int) -> Array:
    """(count, FIBRE_FIELDS). Spare rows repeat the first fibre without its area."""
    rows = np.zeros((count, FIBRE_FIELDS))
    levers = patch.levers[:, resultants]
    rows[:, : len(resultants)] = levers[0]
    rows[: len(levers), : len(resultants)] = levers
    rows[:, 0] = 0.0
    rows[: len(levers), 0] = patch.fibres[:, 0]
    return rows


@functools.lru_cache(maxsize=4096)
def _values(law: Law) -> tuple[Any, Any]:
    return law.constants(), law.at_rest()


def _tuple_types(law: Law) -> tuple[type, type]:
    constants, state = _values(law)
    return type(constants), type(state)
