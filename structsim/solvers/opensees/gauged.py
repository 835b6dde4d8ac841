"""Where in OpenSees each member's stresses and ductility are read."""

from itertools import count

import numpy as np

from structsim.arrays import Array
from structsim.laws import Law
from structsim.model import fibres, members
from structsim.model.patches import gauged_patch, member_patches
from structsim.model.sections import Section
from structsim.model.structure import Structure
from structsim.solvers.opensees.elements import ElementScript, link_laws
from structsim.solvers.opensees.gauges import GaugedFibres, GaugedLaws, GaugedMembers, GaugedTruss


def gauged_members(structure: Structure) -> GaugedMembers:
    frame = structure.frame
    assert frame
    elements = ElementScript(structure, count())
    shape = members.geometry(frame)
    trusses = []
    elastic = []
    sections = []
    laws = []
    for number in np.flatnonzero(structure.moduli).tolist():
        member = frame.members[number]
        if member.link:
            own = [elements.law(number, law) for law in link_laws(member.link, dashpots=False).values()]
            laws.append(GaugedLaws(number, ("basicDeformation",), [_yield_strain(law) for law in own]))
        elif member.truss:
            patches = member_patches(member)
            patch = patches[gauged_patch(patches)]
            yield_strain = _yield_strain(elements.law(number, patch.law))
            trusses.append(GaugedTruss(number, patch.fibres[0, 0], shape.length[number], yield_strain))
        elif member.has_fibres or member.stations:
            sections += _end_fibres(elements, number, [station.section for station in elements.stations(number)])
            for point, station in enumerate(elements.stations(number), start=1):
                strains = [_yield_strain(law) for law in elements.section_laws(number, station.section)]
                laws.append(GaugedLaws(number, ("section", str(point), "deformation"), strains))
        else:
            elastic.append(number)
    unit_stresses = np.array([_unit_stresses(frame.members[number].section) for number in elastic])
    return GaugedMembers(
        trusses=trusses,
        elastic=elastic,
        unit_stresses=unit_stresses.reshape(-1, 3, fibres.MOST),
        sections=sections,
        laws=[own for own in laws if np.isfinite(own.yield_strains).any()],
        has_stress=np.array([not (member.link or member.section.has_no_fibres) for member in frame.members]),
    )


def _yield_strain(law: Law | None) -> float:
    return (law.yield_strain if law else None) or np.inf


def _end_fibres(elements: ElementScript, number: int, sections: list[Section]) -> list[GaugedFibres]:
    """Those of a beam's first and last sections that have any."""
    points = [point for point, section in enumerate(sections) if not section.has_no_fibres]
    found = []
    for end, point in enumerate(points[:1] + points[-1:]):
        patches = elements.fibres(number, sections[point])
        gauged = gauged_patch(patches)
        starts = np.cumsum([0, *(len(patch.fibres) for patch in patches)]).tolist()
        chosen = range(starts[gauged], starts[gauged + 1])
        found.append(GaugedFibres(number, end, point + 1, starts[-1], chosen, _yield_strain(patches[gauged].law)))
    return found


def _unit_stresses(section: Section) -> Array:
    """(3, fibre). An elastic section is symmetric, so the moments' signs do not matter."""
    _, y, z = np.resize(fibres.fibres(section), (fibres.MOST, 3)).T
    area, strong, weak, _ = section.properties
    return np.array([np.full(len(y), 1 / area), z / (strong or np.inf), y / (weak or np.inf)])
