"""Bring one lane's active elements into equilibrium, by block Gauss-Seidel."""

from structsim.kernels import kernel
from structsim.kernels.nonlinear import beams, dampers
from structsim.kernels.nonlinear.extrapolation import LONGEST_LEAP, extrapolate
from structsim.kernels.nonlinear.influence import exert, felt, learn, slot_of
from structsim.kernels.nonlinear.state import BASIC, TOLERANCE, Batch, Scheme

_SWEEPS = 20_000  # three or four are usual; a joint without mass, where every member yields, can need hundreds
_PLAIN_SWEEPS = 500  # before they are extrapolated; with the usual hardening, they converge sooner
_ROUNDING = 1e-15  # m: a change of stroke that means nothing
_DAMPER_TOLERANCE = 10 * TOLERANCE  # of the largest damper force; a damper's own step is no more exact
_DIVERGED = 1e100  # a change that stands for failure


@kernel
def deformation(batch: Batch, element: int, i: int, lane: int) -> float:
    """e[i] = modulus rows^T u, in one lane."""
    elements = batch.elements
    value = 0.0
    for k in range(elements.reach[element]):
        value += elements.rows[element, k, i] * batch.x[elements.dofs[element, k], lane]
    return float(elements.modulus[element, lane] * value)


@kernel
def equilibrate(batch: Batch, scheme: Scheme, lane: int) -> bool:
    """Solve each element in turn with the others' pseudo-forces held, until none changes. It says if that came."""
    listed = batch.active.elements[lane, : batch.active.length[lane]]
    members = len(batch.members.strength)
    for place, element in enumerate(listed):
        for i in range(batch.elements.width[element]):
            batch.active.start[place, i] = deformation(batch, element, i, lane)
    reach = LONGEST_LEAP
    for sweep in range(_SWEEPS):
        members_settled = True
        damper_change = 0.0
        damper_force = 0.0
        for place, element in enumerate(listed):
            if not batch.influences.known[slot_of(batch, element, lane)]:
                learn(batch, scheme.backward, element, lane)
            if element < members:
                growth = _visit_member(batch, element, place, lane)
                members_settled &= growth <= TOLERANCE * batch.members.strength[element, lane]
            else:
                growth = _visit_damper(batch, element, place, lane, scheme.rate)
                damper_change = max(damper_change, growth)
                damper_force = max(damper_force, abs(batch.plastic[element, 0, lane]))
            if not growth < _DIVERGED:  # or is NaN
                return False
        if members_settled and damper_change <= _DAMPER_TOLERANCE * damper_force:
            return True
        if sweep >= _PLAIN_SWEEPS:
            reach = extrapolate(batch, listed, lane, sweep - _PLAIN_SWEEPS, reach)
    return False


@kernel
def _visit_member(batch: Batch, member: int, place: int, lane: int) -> float:
    """Solve one member, and return the largest change of its p."""
    work = batch.work
    width = batch.elements.width[member]
    for i in range(BASIC):
        work[beams.FORCE, i] = 0.0
        if i < width:
            e = batch.active.start[place, i] + felt(batch, member, i, lane)
            work[beams.FORCE, i] = e - batch.plastic[member, i, lane]
    own = batch.influences.own[slot_of(batch, member, lane)]
    if not beams.solve_member(batch.members, batch.steel, member, lane, own, work):
        return _DIVERGED
    growth = 0.0
    for i in range(width):
        if work[beams.GROWTH, i]:
            exert(batch, member, i, lane, work[beams.GROWTH, i])
            growth = max(growth, abs(work[beams.GROWTH, i]))
    return growth


@kernel
def _visit_damper(batch: Batch, element: int, place: int, lane: int, rate: float) -> float:
    """Solve one damper, and return the size of the change in its force."""
    damper = element - len(batch.members.strength)
    before = -batch.plastic[element, 0, lane]
    stroke = batch.active.start[place, 0] + felt(batch, element, 0, lane)
    own = batch.influences.own[slot_of(batch, element, lane), 0, 0]
    in_table = lane * batch.dashpots.shape[1] + damper
    force = dampers.solve_damper(batch.dampers, in_table, batch.dashpots[lane, damper], stroke, before, own, rate)
    exert(batch, element, 0, lane, before - force)
    change = float(abs(force - before))
    return 0.0 if change * own < _ROUNDING else change
