"""Visit every member in every lane at once: add up their elastic forces, and find those that yield or soon may."""

from structsim.kernels import kernel
from structsim.kernels.nonlinear.forces import Pair, add_to_nodes, deformations, deformed_pair, plastic_pair
from structsim.kernels.nonlinear.lists import enlist, may_soon_yield, outlook
from structsim.kernels.nonlinear.sections import demand, section_deformation
from structsim.kernels.nonlinear.state import BASIC, ENDS, SECTIONS, TOLERANCE, Batch, Scheme, history_of
from structsim.kernels.simd import LANES, Vector, fma, lanes_above, larger_size, load, size, splat, stack_array, store

_SURELY = 1 + 10 * TOLERANCE  # a step is corrected only for a member that is past yield by more than the step's error


@kernel
def screen(batch: Batch, scheme: Scheme, step: int) -> None:
    """Find K u and each member's largest stress, and list the members that are near yield or past it."""
    steel = batch.steel
    for place in range(0, batch.forces.of_u.size, LANES):
        store(batch.forces.of_u, place, splat(0.0))
    running = 0
    for lane in range(LANES):
        running |= (step < batch.clock.stop[lane]) << lane
    ahead = splat(outlook(scheme))
    for member in range(len(batch.members.strength)):
        stress = size(_forces(batch, member, 0)[0])
        if batch.elements.width[member] > 1:
            stress = stress + _bending_stress(batch, member)
        place = member * LANES
        store(steel.stress, place, stress)
        expected = fma(ahead, stress - load(steel.last_stress, place), stress)
        limit = load(steel.limit, place)
        suspects = (lanes_above(stress, limit) | lanes_above(expected, limit)) & running & ~batch.active.lanes[member]
        lane = 0
        while suspects >> lane:
            if (suspects >> lane) & 1:
                _examine(batch, scheme, member, lane)
            lane += 1


@kernel
def _forces(batch: Batch, member: int, pair: int) -> Pair:
    """Two of s = e - p. On the way, their part of K u is added."""
    e = deformed_pair(batch.elements, member, pair, batch.x)
    add_to_nodes(batch.elements, member, pair, e, batch.forces.of_u)
    if not batch.steel.touched[member]:
        return e
    p = plastic_pair(batch.plastic, member, pair)
    return e[0] - p[0], e[1] - p[1]


@kernel
def _bending_stress(batch: Batch, member: int) -> Vector:
    """In the worst fibre. Moments are linear along a member, so it lies at an end."""
    members = batch.members
    strong = _forces(batch, member, 1)
    weak = _forces(batch, member, 2)
    stress = splat(0.0)
    corners = members.corners[members.shape[member]]
    for section in ENDS:
        b = members.moments[member, section]
        about_strong = size(fma(splat(b[0]), strong[0], splat(b[1]) * strong[1]))
        about_weak = size(fma(splat(b[2]), weak[0], splat(b[3]) * weak[1]))
        for corner in range(len(corners)):
            at_corner = fma(splat(corners[corner, 0]), about_strong, splat(corners[corner, 1]) * about_weak)
            stress = larger_size(stress, at_corner)
    return stress


@kernel
def _examine(batch: Batch, scheme: Scheme, member: int, lane: int) -> None:
    """Look at the member's fibres, and list it if they yield or soon may."""
    members = batch.members
    history = history_of(batch, member, lane)
    e = deformations(batch, member, lane)
    s = stack_array(1, BASIC)[0]
    for i in range(BASIC):
        s[i] = e[i] - batch.plastic[member, i, lane]
    stress = 0.0
    for section in range(SECTIONS):
        d = section_deformation(members, member, section, s, history.sections[section])
        stress = max(stress, demand(members, member, lane, d, history.fibres[section]))
    if stress > _SURELY * members.strength[member, lane]:
        batch.active.waiting[lane] = True
    if may_soon_yield(batch, scheme, member, lane, stress):
        if not batch.steel.entry[member, lane]:
            batch.steel.entries[0] += 1
            batch.steel.entry[member, lane] = batch.steel.entries[0]
        enlist(batch, member, lane)
