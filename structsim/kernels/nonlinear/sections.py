"""Fibre sections of bilinear steel with kinematic hardening. A section's fibres lie side by side in a vector."""

from structsim.arrays import Array
from structsim.kernels import kernel
from structsim.kernels.nonlinear.state import BASIC, ENDS, RESULTANT_OF, RESULTANTS, SECTIONS, History, MemberTable
from structsim.kernels.simd import (
    LANES,
    Vector,
    fma,
    lanes_above,
    largest,
    load,
    size,
    splat,
    store,
    total,
    where_above,
)

Triple = tuple[float, float, float]  # a section's axial, strong and weak parts
# A fully plastic section has no stiffness to invert. Only Newton's tangent gets this slope, so no result holds it.
_LEAST_HARDENING = 1e-5


@kernel
def section_stresses(members: MemberTable, member: int, section: int, s: Array) -> Triple:
    """b s: the axial and two bending stresses that equilibrium asks of a section."""
    b = members.moments[member, section]
    return s[0], b[0] * s[1] + b[1] * s[2], b[2] * s[3] + b[3] * s[4]


@kernel
def interpolation(members: MemberTable, member: int, section: int) -> tuple[float, float, float, float, float]:
    """The only entry in each column of b."""
    moments = members.moments[member, section]
    return 1.0, moments[0], moments[1], moments[2], moments[3]


@kernel
def section_deformation(members: MemberTable, member: int, section: int, s: Array, plastic: Array) -> Triple:
    """d = b s + the section's plastic deformation"""
    elastic = section_stresses(members, member, section, s)
    return elastic[0] + plastic[0], elastic[1] + plastic[1], elastic[2] + plastic[2]


@kernel
def _layout(members: MemberTable, member: int) -> tuple[Vector, Vector, Vector]:
    """Each fibre's share of the area, and its distances z and y from the strong and the weak axis."""
    first = members.shape[member] * 3 * LANES
    return load(members.fibres, first), load(members.fibres, first + LANES), load(members.fibres, first + 2 * LANES)


@kernel
def _fibre_strains(members: MemberTable, member: int, d: Triple) -> Vector:
    """Plane sections stay plane."""
    _, z, y = _layout(members, member)
    return fma(splat(d[2]), y, fma(splat(d[1]), z, splat(d[0])))


@kernel
def _overstress(members: MemberTable, member: int, lane: int, strain: Vector, plastic: Vector) -> Vector:
    """A fibre's elastic trial stress, counted from the middle of its elastic band."""
    return strain - plastic * splat(1 / (1 - members.hardening[member, lane]))


@kernel
def _flow(members: MemberTable, member: int, lane: int, stress: Vector) -> Vector:
    """The plastic strain that a step adds under this overstress, by return mapping."""
    highest = splat(members.strength[member, lane])
    lowest = splat(-members.strength[member, lane])
    capped = where_above(stress, highest, highest, stress)
    returned = where_above(lowest, capped, lowest, capped)
    return (stress - returned) * splat(1 - members.hardening[member, lane])


@kernel
def demand(members: MemberTable, member: int, lane: int, d: Triple, plastic: Array) -> float:
    """The largest trial stress. `plastic` holds the fibres' strains from the last step."""
    stress = _overstress(members, member, lane, _fibre_strains(members, member, d), load(plastic, 0))
    return float(largest(size(stress)))


@kernel
def _resultants(members: MemberTable, member: int, strains: Vector) -> Triple:
    """The sum and the two first moments of the fibres' strains."""
    area, z, y = _layout(members, member)
    weighted = area * strains
    return total(weighted), total(weighted * z), total(weighted * y)


@kernel
def plastic_deformation(
    members: MemberTable, history: History, member: int, lane: int, section: int, d: Triple
) -> tuple[Triple, int]:
    """The plastic part of a section deformation d, and a bit for each fibre that yields."""
    before = load(history.fibres[section], 0)
    stress = _overstress(members, member, lane, _fibre_strains(members, member, d), before)
    yielding = lanes_above(size(stress), splat(members.strength[member, lane]))
    if not yielding:
        settled = history.settled[section]
        return (settled[0], settled[1], settled[2]), yielding
    return _resultants(members, member, before + _flow(members, member, lane, stress)), yielding


@kernel
def plastic_flexibility(members: MemberTable, member: int, lane: int, d: Triple, plastic: Array, out: Array) -> None:
    """out[:3, :3] = the section's tangent flexibility at d, less the elastic one, which is the identity."""
    area, z, y = _layout(members, member)
    stress = _overstress(members, member, lane, _fibre_strains(members, member, d), load(plastic, 0))
    softening = area * splat(1 - max(members.hardening[member, lane], _LEAST_HARDENING))
    lost = where_above(size(stress), splat(members.strength[member, lane]), softening, splat(0.0))
    # The tangent stiffness is the identity, less what the yielding fibres have lost.
    k00 = 1 - total(lost)
    k11 = 1 - total(lost * z * z)
    k22 = 1 - total(lost * y * y)
    k01 = -total(lost * z)
    k02 = -total(lost * y)
    k12 = -total(lost * z * y)
    # Its inverse is its cofactors over its determinant.
    c00 = k11 * k22 - k12 * k12
    c01 = k02 * k12 - k01 * k22
    c02 = k01 * k12 - k02 * k11
    scale = 1 / (k00 * c00 + k01 * c01 + k02 * c02)
    out[0, 0] = c00 * scale - 1
    out[1, 1] = (k00 * k22 - k02 * k02) * scale - 1
    out[2, 2] = (k00 * k11 - k01 * k01) * scale - 1
    out[0, 1] = out[1, 0] = c01 * scale
    out[0, 2] = out[2, 0] = c02 * scale
    out[1, 2] = out[2, 1] = (k01 * k02 - k00 * k12) * scale


@kernel
def commit_fibres(members: MemberTable, history: History, member: int, lane: int, missed: float, gauged: bool) -> float:
    """Keep a solved member's new plastic strains, and return its largest trial stress.

    `missed` is the share of the run's late steps that are past.
    """
    strength = members.strength[member, lane]
    trial = 0.0
    for section in range(SECTIONS):
        d = history.strains[section]
        fibres = history.fibres[section]
        own_trial = demand(members, member, lane, (d[0], d[1], d[2]), fibres)
        trial = max(trial, own_trial)
        if own_trial <= strength:
            for i in range(RESULTANTS):
                history.flow[section, i] = 0.0
            continue
        strain = _fibre_strains(members, member, (d[0], d[1], d[2]))
        flow = _flow(members, member, lane, _overstress(members, member, lane, strain, load(fibres, 0)))
        plastic = load(fibres, 0) + flow
        store(fibres, 0, plastic)
        for i, resultant in enumerate(_resultants(members, member, plastic)):
            history.flow[section, i] = resultant - history.settled[section, i]
            history.settled[section, i] = resultant
        if missed:
            lag = history.late_lag[section]
            store(lag, 0, fma(flow, splat(missed), load(lag, 0)))
        if gauged and section in ENDS:  # a yielded member sets its records only while it flows
            history.peak_stress = max(history.peak_stress, largest(size(strain - plastic)))
            history.peak_strain = max(history.peak_strain, largest(size(strain)))
    return trial


@kernel
def locked_stress(members: MemberTable, history: History, member: int, lane: int) -> float:
    """The largest that yielding has left in a fibre. It adds to the stress of the member's forces."""
    locked = 0.0
    for section in range(SECTIONS):
        d = history.sections[section]  # without load
        locked = max(locked, demand(members, member, lane, (d[0], d[1], d[2]), history.fibres[section]))
    return locked


@kernel
def repeat_flow(members: MemberTable, history: History, member: int, lane: int, plastic: Array) -> None:
    """Add the last step's plastic deformations once more, to the sections and to p."""
    for section in range(SECTIONS):
        flow = history.flow[section]
        for i in range(RESULTANTS):
            history.sections[section, i] += flow[i]
        b = interpolation(members, member, section)
        for i in range(BASIC):
            plastic[member, i, lane] += members.weights[member, section] * b[i] * flow[RESULTANT_OF[i]]
