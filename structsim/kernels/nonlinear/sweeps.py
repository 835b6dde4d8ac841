"""Bring one lane's active elements into equilibrium, by block Gauss-Seidel."""

from structsim.arrays import Array
from structsim.kernels import kernel
from structsim.kernels.nonlinear.beams import FORCE, GROWTH, WORK_ROWS, solve_member
from structsim.kernels.nonlinear.dampers import solve_damper
from structsim.kernels.nonlinear.extrapolation import LONGEST_LEAP, extrapolate
from structsim.kernels.nonlinear.forces import deformations
from structsim.kernels.nonlinear.influence import exert, felt_from_correction, felt_from_sweeps, learn, slot_of
from structsim.kernels.nonlinear.state import BASIC, TOLERANCE, Basic, Batch, Scheme, history_of
from structsim.kernels.simd import stack_array

_SWEEPS = 20_000  # about three are usual; a joint without mass, where every member yields, can need hundreds
_PLAIN_SWEEPS = 500  # before they are extrapolated; with the usual hardening, they converge sooner
_ROUNDING = 1e-15  # m: a change of stroke that means nothing
_DAMPER_TOLERANCE = 10 * TOLERANCE  # of the largest damper force; a damper's own step is no more exact
_TRUSTED = 20.0  # tolerances: a larger change may hide a part that shrinks more slowly than the whole
_NEARLY_FLAT = 1e-3  # with less hardening, such a part may hardly shrink at all
_DIVERGED = 1e30  # a change that stands for failure


@kernel
def equilibrate(batch: Batch, scheme: Scheme, lane: int) -> bool:
    """Solve each element in turn with the others' pseudo-forces held, until none changes. It says if that came."""
    listed = batch.active.elements[lane, : batch.active.length[lane]]
    batch.active.solved[lane] = len(listed)
    trusted = _trusted_change(batch, listed, lane)
    reach = LONGEST_LEAP
    before = 0.0
    for sweep in range(_SWEEPS):
        change, dampers_settled = _sweep(batch, scheme, listed, lane, sweep == 0)
        if change == _DIVERGED:
            return False
        # Changes that shrink by a steady ratio r have r / (1 - r) times the last one still to come.
        members_settled = change <= 1 or (change <= trusted and change * change <= before - change)
        if members_settled and dampers_settled:
            return True
        before = change
        if sweep >= _PLAIN_SWEEPS:
            reach = extrapolate(batch, listed, lane, sweep - _PLAIN_SWEEPS, reach)
    return False


@kernel
def _trusted_change(batch: Batch, listed: Array, lane: int) -> float:
    """The largest change, in tolerances, from which what is still to come may be estimated."""
    for element in listed:
        if element < len(batch.members.strength) and batch.members.hardening[element, lane] < _NEARLY_FLAT:
            return 1.0
    return _TRUSTED


@kernel
def _sweep(batch: Batch, scheme: Scheme, listed: Array, lane: int, is_first: bool) -> tuple[float, bool]:
    """Solve each element once. It returns the members' largest change in tolerances, and whether the dampers stay."""
    members = len(batch.members.strength)
    member_change = 0.0
    damper_change = 0.0
    damper_force = 0.0
    for place, element in enumerate(listed):
        slot = slot_of(batch, element, lane)
        if not batch.influences.known[slot]:
            learn(batch, scheme.factor, element, lane)
        if is_first:
            _note_start(batch, element, place, lane)
        added = felt_from_sweeps(batch, element, lane)
        if element < members:
            growth = _visit_member(batch, element, place, lane, added)
        else:
            growth = _visit_damper(batch, element, place, lane, added[0], scheme.rate), 0.0, 0.0, 0.0, 0.0
        if not abs(growth[0]) < _DIVERGED:  # or is NaN
            return _DIVERGED, False
        change = max(abs(growth[0]), abs(growth[1]), abs(growth[2]), abs(growth[3]), abs(growth[4]))
        if change:
            exert(batch, element, lane, growth)
        if element < members:
            member_change = max(member_change, change / batch.members.strength[element, lane])
        else:
            damper_force = max(damper_force, abs(batch.plastic[element, 0, lane]))
            if change * batch.influences.own[slot, 0, 0] >= _ROUNDING:
                damper_change = max(damper_change, change)
    return member_change / TOLERANCE, damper_change <= _DAMPER_TOLERANCE * damper_force


@kernel
def _note_start(batch: Batch, element: int, place: int, lane: int) -> None:
    """The element's deformations if no p changed. The sweeps' own changes are summed apart, to keep their digits."""
    corrected = felt_from_correction(batch, element, lane)
    present = deformations(batch, element, lane)
    for i in range(BASIC):
        batch.active.start[place, i] = present[i] + corrected[i]


@kernel
def _visit_member(batch: Batch, member: int, place: int, lane: int, added: Basic) -> Basic:
    """The change of its p."""
    work = stack_array(WORK_ROWS, BASIC)
    for i in range(BASIC):
        work[FORCE, i] = batch.active.start[place, i] + added[i] - batch.plastic[member, i, lane]
    own = batch.influences.own[slot_of(batch, member, lane)]
    if not solve_member(batch.members, history_of(batch, member, lane), member, lane, own, work):
        work[GROWTH, 0] = _DIVERGED
    growth = work[GROWTH]
    return growth[0], growth[1], growth[2], growth[3], growth[4]


@kernel
def _visit_damper(batch: Batch, element: int, place: int, lane: int, added: float, rate: float) -> float:
    """The change of its p, which is that of its force with the sign turned."""
    damper = element - len(batch.members.strength)
    before = -batch.plastic[element, 0, lane]
    stroke = batch.active.start[place, 0] + added
    own = batch.influences.own[slot_of(batch, element, lane), 0, 0]
    in_table = lane * batch.dashpots.shape[1] + damper
    force = solve_damper(batch.dampers, in_table, batch.dashpots[lane, damper], stroke, before, own, rate)
    return float(before - force)
