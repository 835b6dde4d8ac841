"""The elements that each lane iterates on: the dampers, and the members that yield or soon may.

A member that yields before it is listed costs the whole batch a second solve. So members are listed a step ahead.
"""

from structsim.kernels import kernel
from structsim.kernels.nonlinear.dampers import commit_damper, expected_force
from structsim.kernels.nonlinear.forces import deformations
from structsim.kernels.nonlinear.sections import commit_fibres, locked_stress, repeat_flow
from structsim.kernels.nonlinear.state import NEARLY, Batch, Scheme, history_of
from structsim.kernels.simd import LANES

_OUTLOOK = 1.5  # steps for which a stress is taken to go on rising; over one, since it may rise faster


@kernel
def outlook(scheme: Scheme) -> float:
    """How many times its last rise a stress is expected to add."""
    return _OUTLOOK if scheme.rate else 0.0


@kernel
def may_soon_yield(batch: Batch, scheme: Scheme, member: int, lane: int, stress: float) -> bool:
    """For a member whose worst fibre has this trial stress."""
    strength = batch.members.strength[member, lane]
    rise = batch.steel.stress[member, lane] - batch.steel.last_stress[member, lane]
    return bool(stress > strength or stress + outlook(scheme) * rise > NEARLY * strength)


@kernel
def enlist(batch: Batch, element: int, lane: int) -> None:
    """Add an element to the lane's list."""
    active = batch.active
    active.elements[lane, active.length[lane]] = element
    active.length[lane] += 1
    active.lanes[element] |= 1 << lane
    batch.steel.touched[element] = True


@kernel
def begin_step(batch: Batch, scheme: Scheme, step: int) -> None:
    """Guess that each listed element goes on as in the last step, and list the dampers. None works in a static one."""
    active = batch.active
    members = len(batch.members.strength)
    dampers = batch.dashpots.shape[1]
    for lane in range(LANES):
        if step >= batch.clock.stop[lane]:
            active.length[lane] = 0
        elif scheme.rate:
            for member in active.elements[lane, : active.length[lane]]:
                repeat_flow(batch.members, history_of(batch, member, lane), member, lane, batch.plastic)
            for damper in range(dampers):
                if batch.dampers.coefficient[lane * dampers + damper]:
                    batch.plastic[members + damper, 0, lane] = -expected_force(batch.dashpots[lane, damper])
                    enlist(batch, members + damper, lane)


@kernel
def commit_members(batch: Batch, scheme: Scheme, step: int, lane: int) -> None:
    """Make the step's plastic strains the start of the next, and leave on the list only members that may go on."""
    active = batch.active
    clock = batch.clock
    # The share of the late steps that have passed without the plastic strain that this one adds.
    missed = min(max((step - clock.late[lane]) / (clock.end[lane] - clock.late[lane]), 0.0), 1.0)
    listed = active.elements[lane, : active.length[lane]]
    active.length[lane] = 0
    for place, member in enumerate(listed):
        if member >= len(batch.members.strength):
            continue
        history = history_of(batch, member, lane)
        stays = place >= active.solved[lane]
        if not stays:
            stress = commit_fibres(batch.members, history, member, lane, missed, step < clock.end[lane])
            stays = may_soon_yield(batch, scheme, member, lane, stress)
        if stays:
            enlist(batch, member, lane)
        else:
            active.lanes[member] &= ~(1 << lane)
            locked = locked_stress(batch.members, history, member, lane)
            batch.steel.limit[member, lane] = NEARLY * batch.members.strength[member, lane] - locked
    active.solved[lane] = 0


@kernel
def commit_dampers(batch: Batch, rate: float, step: int, lane: int) -> None:
    """Make the step's strokes and forces the start of the next."""
    members = len(batch.members.strength)
    dampers = batch.dashpots.shape[1]
    recording = batch.clock.begin[lane] <= step < batch.clock.end[lane]
    for damper in range(dampers):
        stroke = deformations(batch, members + damper, lane)[0]
        force = -batch.plastic[members + damper, 0, lane]
        working = rate * batch.dampers.coefficient[lane * dampers + damper] > 0
        commit_damper(batch.dashpots[lane, damper], stroke, force, rate, recording and working)
