"""The state of a batch of runs: setting it up, moving it on, and reading it."""

from typing import Any

import numpy as np

from structsim.arrays import Array
from structsim.kernels.nonlinear import beams, dampers
from structsim.kernels.nonlinear.state import (
    BASIC,
    SECTIONS,
    WEIGHTS,
    Active,
    Batch,
    Clock,
    Columns,
    Influences,
    Scheme,
    Steel,
)
from structsim.kernels.nonlinear.stepping import advance
from structsim.kernels.panels import multiply
from structsim.kernels.simd import LANES, aligned_empty, aligned_zeros
from structsim.solvers.nonlinear.scheme import Model
from structsim.solvers.results import damper_results, member_results

_POOL = 1 << 21  # chunks of influence columns: 128 MB, of which only the used part takes memory
_SETTLING = 10  # static steps under gravity, in which its P-delta converges


def new_batch(model: Model, clock: Clock) -> Batch:
    parts, (_, elements, members, laws, area_over_length) = model.parts, model.tables
    count, every, lanes, chunks = (
        len(members.strength),
        len(elements.width),
        int((clock.stop > 0).sum()),
        parts.w // LANES,
    )
    leaning, pool = model.structure.leaning, min((BASIC * every + BASIC) * chunks, _POOL)
    stiffness = area_over_length[leaning.members]
    return Batch(
        x=aligned_zeros(parts.end, LANES),
        parts=parts,
        elements=elements,
        members=members,
        dampers=laws,
        columns=Columns(
            leaning.members, stiffness, leaning.tension / stiffness, aligned_zeros(len(stiffness), 2, LANES)
        ),
        plastic=aligned_zeros(every, BASIC, LANES),
        steel=Steel(
            touched=np.zeros(count, bool),
            limit=np.repeat(members.strength[:, None], LANES, axis=1),
            stress=aligned_zeros(count, LANES),
            peak=aligned_zeros(count, LANES),
            fibres=np.zeros((lanes, count, SECTIONS, LANES)),
            sections=np.zeros((lanes, count, SECTIONS, 3)),
            strains=np.zeros((lanes, count, SECTIONS, 3)),
            late_fibres=np.zeros((lanes, count, SECTIONS, LANES)),
            extremes=np.zeros((lanes, count, 2)),
        ),
        dashpots=np.zeros((lanes, every - count, dampers.FIELDS)),
        active=Active(
            length=np.zeros(LANES, np.int64),
            elements=np.zeros((LANES, every), np.int64),
            stamp=np.full((LANES, every), np.iinfo(np.int32).min, np.int32),
            waiting=np.zeros(LANES, bool),
            start=np.zeros((every, BASIC)),
            change=aligned_zeros(chunks, LANES, LANES),
            changed=np.zeros(chunks, bool),
        ),
        influences=Influences(
            known=np.zeros(every, bool),
            own=np.zeros((every, BASIC, BASIC)),
            spans=np.zeros((every, BASIC, 2), np.uint32),
            chunks=np.empty(pool, np.uint32),
            values=aligned_empty(pool, LANES, dtype=np.float32),
            used=np.zeros(1, np.int64),
            scratch=aligned_zeros(parts.end, LANES),
        ),
        clock=clock,
        late_u=aligned_zeros(parts.w, LANES),
        work=np.zeros((beams.WORK_ROWS, BASIC)),
    )


def take_steps(model: Model, batch: Batch, scheme: Scheme, first: int, loads: Array) -> Array:
    """From loads (step, input, lane) to outputs (step, output, lane). Gravity is added as the last input."""
    outputs = np.empty((len(loads), model.outputs, LANES))
    advance(
        batch, scheme, first, np.pad(loads, ((0, 0), (0, 1), (0, 0)), constant_values=1), outputs, np.empty((2, LANES))
    )
    return outputs


def settle(model: Model, batch: Batch, static: Scheme | None, dynamic: Scheme) -> Array:
    """Put the batch at rest under its weight, as of step 0, and return the outputs (output, lane) there."""
    u, w, z, y = batch.parts[:4]
    rest = np.zeros((_SETTLING, batch.parts.shears - batch.parts.loads - 1, LANES))
    if static:
        take_steps(model, batch, static, 1 - _SETTLING, rest)
        batch.influences.known[:], batch.influences.used[0] = False, 0
        batch.x[w:z], batch.x[z:y] = dynamic.rate * batch.x[u:w], dynamic.rate**2 * batch.x[u:w]
        multiply(dynamic.gauges, batch.x)
    return batch.x[batch.parts.outputs :][: model.outputs].copy()


def lane_results(model: Model, batch: Batch, lane: int) -> dict[str, Any]:
    members, steel = batch.members, batch.steel
    stress, strain = np.where(steel.extremes[lane, :, 0] > 0, steel.extremes[lane].T, steel.peak[:, lane])
    gauges = batch.dashpots[lane][:, [dampers.PEAK_FORCE, dampers.PEAK_STROKE, dampers.ENERGY]].T
    mean = fibre_stresses(model, batch.late_u[:, lane], steel.late_fibres[lane], steel.touched)
    return {
        **member_results(stress, np.abs(mean[:, ::2]).max(axis=(1, 2)), strain, members.strength),
        **damper_results(*gauges),
        "retried_steps": 0,
    }


def fibre_stresses(model: Model, u: Array, plastic: Array, touched: Array) -> Array:
    """(member, section, fibre), which are linear in the displacements and the fibres' plastic strains."""
    rows, _, members, _, _ = model.tables
    layout, b = members.fibres[members.shape], members.moments
    forces = (rows @ u[: rows.shape[1]]).reshape(-1, BASIC)[: len(b)]
    sections = np.zeros((len(b), SECTIONS, 3))
    area, z, y = layout[touched].transpose(1, 0, 2)
    sections[touched] = np.einsum("msf,imf->msi", plastic[touched], [area, area * z, area * y])
    forces[:, 0] -= np.einsum("ms,s->m", sections[:, :, 0], WEIGHTS)
    forces[:, 1:] -= np.einsum("msk,s->mk", b * sections[:, :, [1, 1, 2, 2]], WEIGHTS)
    sections[:, :, 0] += forces[:, :1]
    sections[:, :, 1:] += (b * forces[:, None, 1:]).reshape(-1, SECTIONS, 2, 2).sum(axis=3)
    layout[:, 0] = 1.0
    stresses = sections @ layout
    stresses[touched] -= plastic[touched]
    return stresses
