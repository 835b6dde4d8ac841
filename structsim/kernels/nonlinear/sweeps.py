"""Bring one lane's active elements into equilibrium, by block Gauss-Seidel."""

from structsim.kernels import kernel
from structsim.kernels.nonlinear import beams, dampers
from structsim.kernels.nonlinear.influence import exert, felt, learn
from structsim.kernels.nonlinear.state import BASIC, TOLERANCE, Batch, Scheme

_SWEEPS = 20_000  # three or four are usual; a joint without mass, where every member yields, can need hundreds
_ROUNDING = 1e-15  # m: a change of stroke that means nothing


@kernel
def deformation(batch: Batch, element: int, i: int, lane: int) -> float:
    elements, value = batch.elements, 0.0
    for k in range(elements.reach[element]):
        value += elements.rows[element, k, i] * batch.x[elements.dofs[element, k], lane]
    return value


@kernel
def equilibrate(batch: Batch, scheme: Scheme, lane: int) -> bool:
    """Solve each element in turn with the others' pseudo-forces held, until none changes. It says if that came."""
    listed, members = batch.active.elements[lane, : batch.active.length[lane]], len(batch.members.strength)
    for place, element in enumerate(listed):
        for i in range(batch.elements.width[element]):
            batch.active.start[place, i] = deformation(batch, element, i, lane)
    for _ in range(_SWEEPS):
        settled, moved, largest = True, 0.0, 0.0
        for place, element in enumerate(listed):
            if not batch.influences.known[element]:
                learn(batch, scheme.forward, element)
            if element < members:
                growth = _visit_member(batch, element, place, lane)
                settled &= growth <= TOLERANCE * batch.members.strength[element]
            else:
                growth = _visit_damper(batch, element, place, lane, scheme.rate)
                moved, largest = max(moved, growth), max(largest, abs(batch.plastic[element, 0, lane]))
            if not growth < 1e100:
                return False
        if settled and moved <= 10 * TOLERANCE * largest:
            return True
    return False


@kernel
def _visit_member(batch: Batch, member: int, place: int, lane: int) -> float:
    work, width, growth = batch.work, batch.elements.width[member], 0.0
    for i in range(BASIC):
        work[beams.FORCE, i] = 0.0
        if i < width:
            e = batch.active.start[place, i] + felt(batch, member, i, lane)
            work[beams.FORCE, i] = e - batch.plastic[member, i, lane]
    if not beams.solve_member(batch.members, batch.steel, member, lane, batch.influences.own[member], work):
        return 1e100
    for i in range(width):
        if work[beams.GROWTH, i]:
            exert(batch, member, i, lane, work[beams.GROWTH, i])
            growth = max(growth, abs(work[beams.GROWTH, i]))
    return growth


@kernel
def _visit_damper(batch: Batch, element: int, place: int, lane: int, rate: float) -> float:
    damper, before = element - len(batch.members.strength), -batch.plastic[element, 0, lane]
    stroke, own = batch.active.start[place, 0] + felt(batch, element, 0, lane), batch.influences.own[element, 0, 0]
    force = dampers.solve_damper(batch.dampers, damper, batch.dashpots[lane, damper], stroke, before, own, rate)
    exert(batch, element, 0, lane, before - force)
    return 0.0 if abs(force - before) * own < _ROUNDING else float(abs(force - before))
