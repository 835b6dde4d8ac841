"""The members that would buckle before they yield. Only a brace's law models that, so runs watch the rest."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from structsim.arrays import Array, Sparse
from structsim.errors import InputError
from structsim.laws.brace import Brace
from structsim.laws.hysteretic import Hysteretic
from structsim.model import members
from structsim.model.assembly import Assembly, end_rows
from structsim.model.frame import Frame, Member
from structsim.model.sections import Material

# Of the largest weight that one end's motion has in a member's strain. Less is what rounding leaves of a member that a
# rigid floor keeps from straining.
_ROUNDING = 1e-9


class SlenderMembers(NamedTuple):
    members: Array
    shortening: Sparse  # (member, dof): compressive strain, as a share of the strain at the Euler load


def slender_members(frame: Frame, assembly: Assembly) -> SlenderMembers:
    """The Euler load is pi^2 E I / L^2 about the weaker axis, as for pinned ends. Its strain does not depend on E.

    A section that is given by its area alone has no known Euler load.
    """
    shape = members.geometry(frame)
    gyration = np.array([_squared_gyration(member) for member in frame.members])
    euler_strain = np.pi**2 * gyration / shape.length**2
    yield_strain = np.array([_watched_until(member) for member in frame.members])
    slender = np.flatnonzero(euler_strain < yield_strain)

    scale = 1 / (shape.length * euler_strain)[slender]
    stretch = members.deformations(shape)[slender, :1]
    rows = sparse.csr_array(end_rows(-scale[:, None, None] * stretch, shape.ends[slender], assembly.motion))
    strained = abs(rows).sum(axis=1) > _ROUNDING * scale
    return SlenderMembers(slender[strained], rows[strained])


def _watched_until(member: Member) -> float:
    """The strain at which it yields. A truss whose law has its own curve in compression needs no watching."""
    if not member.laws:
        return (member.material.yield_stress or np.inf) / member.material.modulus
    if member.truss and isinstance(member.material.law, Brace | Hysteretic):
        return 0.0
    return min(law.yield_strain or np.inf for law in member.laws)


def buckling_material(member: Member, length: float) -> Material:
    """A truss's steel as the law of a brace that buckles over this effective length."""
    steel = member.material
    gyration = _squared_gyration(member)
    if not (steel.yield_stress and np.isfinite(gyration)):
        raise InputError("to buckle, it needs a material with a yield_stress, and a section with a shape or an inertia")
    keys: dict[str, Any] = {"hardening": steel.hardening} if "hardening" in steel.given else {}
    law = Brace(
        slenderness=length / np.sqrt(gyration),
        yield_stress=steel.yield_stress,
        modulus=steel.modulus,
        check_units=member.check_units,
        **keys,
    )
    return Material(law=law, poisson=steel.poisson, density=steel.density)


def _squared_gyration(member: Member) -> float:
    """I / A, for the least inertia that is given."""
    properties = member.section.properties
    inertias = [inertia for inertia in (properties.strong, properties.weak) if inertia]
    return min(inertias, default=np.inf) / properties.area
