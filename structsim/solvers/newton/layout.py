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
from structsim.model.members import BASIC
from structsim.model.patches import Patch
from structsim.solvers.newton.parts import Cut, FibreBeam, FrameParts, Spring

T = TypeVar("T")


class BeamPlace(NamedTuple):
    """Where one beam's values lie."""

    beam: FibreBeam
    ends: Array  # by basic deformation, among the deformations
    stations: Array  # (station, resultant), among the deformations
    flexibility: Array  # (station, resultant, resultant)
    fibres: list[Array]  # by station: the gauged ones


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
        self._patches: list[tuple[Any, ...]] = []
        self._selected: list[tuple[int, int, float]] = []
        self._pairs: list[Array] = []
        self.spring_rows: list[tuple[Spring, int]] = []
        self.beam_places: list[BeamPlace] = []
        self.flexibilities = 0
        self.gauged_fibres = 0
        self.scratch_fibres = LANES

        for springs in _blocks(parts.springs, lambda spring: spring.law.own_trial):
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
            kind = len(beams[0].planes), beams[0].displacement_based
            self._beams.append((*kind, first_station, len(self._stations), *head))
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
        return function_table([trial_function(law.own_trial, *_tuple_types(law)) for law in self._laws.values()])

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
        # A hinge rule may give a station a negative length.
        compliance[self.first_station :] = np.abs(length[self.first_station :]) / at_rest[self.first_station :]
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
        trial = laws[0].own_trial
        self._laws.setdefault(trial, laws[0])
        constants, states = zip(*map(_values, laws), strict=True)
        return list(self._laws).index(trial), self._constants.add(np.transpose(constants)), np.transpose(states)

    def _add_springs(self, springs: Sequence[Spring]) -> None:
        laws = [spring.law for spring in _filled(springs)]
        function, constants, at_rest = self._add_laws(laws)
        self._springs.append((function, 1, constants, self._states.add(at_rest), 0, 0, 1))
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
        lengths = np.stack([beam.lengths for beam in lanes], axis=-1)
        influence = np.stack([beam.influence[:, beam.basics] for beam in lanes], axis=-1)
        span_forces = np.stack([beam.span_forces[:, beam.resultants] for beam in lanes], axis=-1)
        shared: dict[tuple[int, ...], tuple[Array, list[_PatchTables]]] = {}
        stations = []
        flexibility = []
        fibres = []
        for station, cuts in enumerate(zip(*(beam.cuts for beam in lanes), strict=True)):
            alike = tuple(map(id, cuts))
            if alike not in shared:
                shared[alike] = self._add_cut_tables(lanes, cuts)
            rigidity, tables = shared[alike]
            first = self._add_deformations(rigidity, lengths[station], span_forces[station])
            first_patch = len(self._patches)
            fibres.append(self._add_patches(tables, cuts[0].gauged))
            own_influence = self._geometry.add(influence[station])
            self._stations.append((first_patch, len(self._patches), first, self.flexibilities, own_influence))
            stations.append(first + LANES * np.arange(size))
            flexibility.append(self.flexibilities + LANES * np.arange(size * size).reshape(size, size))
            self.flexibilities += size * size * LANES
        ends = first_end + LANES * np.arange(len(beams[0].basics))
        for lane, beam in enumerate(beams):
            own = np.add(stations, lane), np.add(flexibility, lane), [rows + lane for rows in fibres]
            self.beam_places.append(BeamPlace(beam, ends + lane, *own))

    def _add_cut_tables(self, lanes: Sequence[FibreBeam], cuts: Sequence[Cut]) -> tuple[Array, list["_PatchTables"]]:
        """What the stations of a block that have these cuts have in common: their rigidity, and their patches'."""
        resultants = [beam.resultants for beam in lanes]
        rigidity = np.transpose([cut.rigidity[own] for cut, own in zip(cuts, resultants, strict=True)])
        by_place = zip(*(cut.patches for cut in cuts), strict=True)
        return rigidity, [self._add_patch_tables(patches, resultants) for patches in by_place]

    def _add_patch_tables(self, patches: Sequence[Patch], resultants: Sequence[list[int]]) -> "_PatchTables":
        count = max(len(patch.fibres) for patch in patches)
        function, constants, at_rest = self._add_laws([patch.law for patch in patches])
        geometry = self._geometry.add([patch.law.stiffness for patch in patches])
        fibres = [_fibre_rows(patch, own, count) for patch, own in zip(patches, resultants, strict=True)]
        self._geometry.add(np.stack(fibres, axis=-1))
        self.scratch_fibres = max(self.scratch_fibres, count * LANES)
        return _PatchTables(function, count, constants, geometry, np.tile(at_rest, (count, 1)), patches[0].stretches)

    def _add_patches(self, shared: Sequence["_PatchTables"], gauged: int | None) -> Array:
        """Those of one station. Returns where the gauged fibres' rows lie."""
        first = self.gauged_fibres
        for place, own in enumerate(shared):
            fibres = first if place == gauged else -1
            states = self._states.add(own.at_rest)
            self._patches.append((own.function, own.rows, own.constants, states, own.geometry, fibres, own.stretches))
        if gauged is not None:
            self.gauged_fibres += shared[gauged].rows * LANES
        return np.arange(first, self.gauged_fibres, LANES)


class _PatchTables(NamedTuple):
    function: int
    rows: int
    constants: int
    geometry: int
    at_rest: Array
    stretches: float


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
    return len(beam.planes), beam.displacement_based, tuple(map(_cut_kind, beam.cuts))


def _cut_kind(cut: Cut) -> Hashable:
    return cut.gauged, tuple((patch.law.own_trial, patch.stretches) for patch in cut.patches)


def _fibre_counts(beam: FibreBeam) -> list[int]:
    return [len(patch.fibres) for patch in beam.cuts[0].patches]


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
