"""The structure of a model that only OpenSees can run. Its stored matrices give its modes, sensors and loads."""

import dataclasses

import numpy as np
from scipy import sparse

from structsim.arrays import read_only
from structsim.commands.script import Script
from structsim.model.assembly import Assembly, MemberSum
from structsim.model.frame import Floor
from structsim.model.structure import Structure
from structsim.structures.converted.file import ModelFile
from structsim.structures.converted.naming import naming


def scripted_structure(model: ModelFile) -> Structure:
    """Its members are the elements whose stiffness can be scaled."""
    stored = model.opensees
    assert stored
    names = naming(model, list(stored.stiffness))
    numbers = {str(tag): number for number, tag in enumerate(model.nodes)}
    size = len(stored.dofs)
    parts = [entries.matrix((size, size)) for entries in (*stored.stiffness.values(), stored.other_stiffness)]
    assembly = Assembly(
        nodes=tuple(numbers),
        coordinates=read_only(np.array(list(model.nodes.values()))),
        floors={number: Floor(tuple(numbers[node] for node in nodes)) for number, nodes in names.floors.items()},
        members=tuple(map(str, stored.stiffness)),
        dofs=np.array(stored.dofs),
        motion=sparse.csr_array(stored.motion.matrix((6 * len(numbers), size))),
        mass=sparse.csr_array(stored.mass.matrix((size, size))),
        stiffness=MemberSum(
            size=size,
            count=len(stored.stiffness),
            member=np.repeat(np.arange(len(parts)), [part.nnz for part in parts]),
            row=np.concatenate([part.row for part in parts]),
            column=np.concatenate([part.col for part in parts]),
            value=np.concatenate([part.data for part in parts]),
        ),
    )
    script = Script(
        commands=model.commands,
        coordinates=model.coordinates,
        constraints=(stored.handler, *stored.penalties),
        node_dofs=stored.node_dofs,
        element_nodes=model.elements,
        mass=assembly.mass,
        support_mass=stored.support_mass.matrix((size, 3)).toarray(),
        fixed_stiffness=tuple(str(tag) for tag in model.elements if tag not in stored.stiffness),
        ratios=stored.ratios,
    )
    damping = stored.ratios[0] if stored.ratios else 0.0
    structure = Structure.healthy(model.script, assembly, None, damping, groups=names.groups, locations=names.locations)
    factors = read_only(np.divide(stored.ratios, stored.ratios[0])) if stored.ratios else None
    return dataclasses.replace(structure, script=script, damping_factors=factors)
