"""The state of a batch of runs: setting it up, moving it on, and reading it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from structsim.arrays import Array
from structsim.kernels.nonlinear import dampers, extrapolation
from structsim.kernels.nonlinear.state import (
    BASIC,
    COLUMN_GAUGES,
    ENDS,
    HISTORY,
    NEARLY,
    RESULTANT_OF,
    RESULTANTS,
    SECTIONS,
    SWAYS,
    Active,
    Batch,
    Clock,
    ColumnTable,
    Influences,
    NodalForces,
    Scheme,
    Steel,
)
from structsim.kernels.nonlinear.stepping import advance
from structsim.kernels.simd import LANES, aligned_empty, aligned_zeros
from structsim.solvers.nonlinear.elements import side_by_side
from structsim.solvers.nonlinear.scheme import Model
from structsim.solvers.results import damper_results, member_results

_POOL = 1 << 21  # chunks of influence columns: 128 MB, of which only the used part takes memory
_MOST_POOLS = 4  # for a batch of several structures
_SETTLING = 10  # static steps under gravity, in which its P-delta converges


def new_batch(models: Sequence[Model], clock: Clock) -> Batch:
    """A batch at rest and without its weight, with a model for each lane. The lanes that run come first."""
    parts = models[0].parts
    element_table, members, damper_table = side_by_side([model.tables for model in models])
    elements = len(element_table.width)
    chunks = parts.w // LANES
    runs = int(np.count_nonzero(clock.stop > 0))
    return Batch(
        x=aligned_zeros(parts.end, LANES),
        parts=parts,
        forces=NodalForces(*(aligned_zeros(parts.w, LANES) for _ in NodalForces._fields)),
        correction=aligned_zeros(2 * parts.w, LANES, dtype=np.float32),
        elements=element_table,
        members=members,
        dampers=damper_table,
        columns=_columns(models),
        plastic=aligned_zeros(elements, BASIC, LANES),
        steel=_unyielded_steel(members.strength, elements, runs),
        dashpots=np.zeros((runs, elements - len(members.strength), dampers.FIELDS)),
        active=_empty_lists(elements, chunks),
        influences=_unknown_influences(models, elements, chunks),
        clock=clock,
        late_u=aligned_zeros(parts.w, LANES),
    )


def _columns(models: Sequence[Model]) -> ColumnTable:
    p_delta = models[0].structure.p_delta
    stiffness = models[0].tables.area_over_length[p_delta.members]
    return ColumnTable(
        member=p_delta.members,
        stiffness=stiffness,
        standing=np.column_stack([model.structure.p_delta.tension / stiffness for model in models]),
        gauges=aligned_zeros(len(stiffness) * COLUMN_GAUGES, LANES),
        shears=aligned_zeros(len(stiffness), SWAYS, LANES),
    )


def _unyielded_steel(strength: Array, elements: int, runs: int) -> Steel:
    members = len(strength)
    limit, stress, last_stress, peak = aligned_zeros(4, members, LANES, dtype=np.float32)
    limit[:] = NEARLY * strength
    return Steel(
        touched=np.zeros(elements, bool),
        limit=limit,
        stress=stress,
        last_stress=last_stress,
        peak=peak,
        histories=aligned_zeros(1 + runs * members, dtype=HISTORY),
        entry=np.zeros((members, LANES), np.uint32),
        entries=np.zeros(1, np.int64),
    )


def _empty_lists(elements: int, chunks: int) -> Active:
    return Active(
        length=np.zeros(LANES, np.int64),
        solved=np.zeros(LANES, np.int64),
        elements=np.zeros((LANES, elements), np.uint32),
        lanes=np.zeros(elements, np.int32),
        waiting=np.zeros(LANES, bool),
        start=np.zeros((elements, BASIC)),
        trail=np.zeros((elements, extrapolation.TRAIL_ROWS, BASIC)),
        change=aligned_zeros(chunks, LANES, dtype=np.float32),
    )


def _unknown_influences(models: Sequence[Model], elements: int, chunks: int) -> Influences:
    distinct = list(dict.fromkeys(models))
    slots = len(distinct) * elements
    # With room for every column in full and for one element more, the pool never has to be emptied.
    pool = min((slots + 1) * BASIC * chunks, _POOL * min(len(distinct), _MOST_POOLS))
    return Influences(
        first_slot=np.array([distinct.index(model) * elements for model in models]),
        known=np.zeros(slots, bool),
        own=np.zeros((slots, BASIC, BASIC)),
        spans=np.zeros((slots, 2), np.uint32),
        chunks=np.empty(pool, np.uint32),
        values=aligned_empty(pool, LANES, dtype=np.float32),
        used=np.zeros(1, np.int64),
        scratch=aligned_zeros(chunks * LANES, LANES, dtype=np.float32),
        reached=np.zeros(chunks * LANES, bool),
    )


def take_steps(model: Model, batch: Batch, scheme: Scheme, first: int, loads: Array) -> Array:
    """From loads (step, input, lane) to outputs (step, output, lane). Gravity is added as the last input."""
    with_gravity = np.pad(loads, ((0, 0), (0, 1), (0, 0)), constant_values=1)
    outputs = np.empty((len(loads), model.outputs, LANES))
    advance(batch, scheme, first, with_gravity, outputs)
    return outputs


def carry_weight(model: Model, batch: Batch, static: Scheme) -> None:
    """Put the batch at rest under its weight, as of step 0."""
    take_steps(model, batch, static, 1 - _SETTLING, np.zeros((_SETTLING, model.inputs, LANES)))
    # The influences and tangents found so far are those of the static matrix.
    batch.steel.histories["yielding"][: 1 + batch.steel.entries[0]] = 0
    batch.influences.known[:] = False
    batch.influences.used[0] = 0


def release(models: Sequence[Model], batch: Batch, rate: float) -> Array:
    """Make a batch at rest ready for steps of 2 / rate seconds, and return its outputs (output, lane)."""
    parts = batch.parts
    # w and z, without velocity or acceleration.
    u = batch.x[parts.u : parts.w]
    batch.x[parts.w : parts.z] = rate * u
    batch.x[parts.z : parts.last] = rate**2 * u
    batch.forces.of_w[:] = rate * batch.forces.of_u
    return np.column_stack([model.displaced_outputs(u[:, lane]) for lane, model in enumerate(models)])


def lane_results(model: Model, batch: Batch, lane: int) -> dict[str, Any]:
    """What one run did to each member and damper, by the results' names."""
    steel = batch.steel
    listed = steel.entry[:, lane] > 0
    histories = steel.histories[steel.entry[listed, lane]]
    # A member that never flowed is elastic, and its peak stress is also its peak strain times the modulus.
    peak_stress, peak_strain = np.tile(steel.peak[:, lane].astype(float), (2, 1))
    has_flowed = histories["peak_stress"] > 0
    flowed = np.flatnonzero(listed)[has_flowed]
    peak_stress[flowed] = histories["peak_stress"][has_flowed]
    peak_strain[flowed] = histories["peak_strain"][has_flowed]
    late_fibres = histories["fibres"] - histories["late_lag"]
    late_stresses = fibre_stresses(model, batch.late_u[:, lane], late_fibres, listed)
    residual_stress = np.abs(late_stresses[:, ENDS]).max(axis=(1, 2))
    gauges = batch.dashpots[lane][:, [dampers.PEAK_FORCE, dampers.PEAK_STROKE, dampers.ENERGY]]
    return {
        **member_results(peak_stress, residual_stress, peak_strain, model.tables.members.strength),
        **damper_results(*gauges.T),
        "retried_steps": 0,
    }


def fibre_stresses(model: Model, u: Array, plastic: Array, touched: Array) -> Array:
    """(member, section, fibre), which are linear in the displacements and the `touched` members' plastic strains."""
    rows = model.tables.rows
    members = model.tables.members
    layout = members.fibres[members.shape]
    b = members.moments

    # Each section's plastic deformation is the sum, and the two first moments, of its fibres' plastic strains.
    sections = np.zeros((len(b), SECTIONS, RESULTANTS))
    area, z, y = layout[touched].transpose(1, 0, 2)
    sections[touched] = np.einsum("msf,imf->msi", plastic, [area, area * z, area * y])

    # s = e - p, where p is the weighted sum of b^T times those.
    forces = ((rows @ u[: rows.shape[1]]).reshape(-1, BASIC) * model.tables.elements.modulus[:, None])[: len(b)]
    forces[:, 0] -= np.einsum("ms,ms->m", sections[:, :, 0], members.weights)
    forces[:, 1:] -= np.einsum("msk,ms->mk", b * sections[:, :, RESULTANT_OF[1:]], members.weights)

    # The whole deformation d adds b s. Two of the four bending forces act in each plane.
    sections[:, :, 0] += forces[:, :1]
    sections[:, :, 1:] += (b * forces[:, None, 1:]).reshape(-1, SECTIONS, 2, 2).sum(axis=3)

    # A fibre's strain is d . (1, z, y), and its stress is the elastic part of that.
    layout[:, 0] = 1.0
    stresses = sections @ layout
    stresses[touched] -= plastic
    return stresses
