"""A frame's weight, and the stiffness that carrying it takes from the columns (P-delta)."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from structsim.arrays import Array, Sparse
from structsim.model import members
from structsim.model.assembly import Assembly, end_rows, node_masses, upward
from structsim.model.frame import Frame
from structsim.model.spans import fixed_end_forces, support_loads
from structsim.units import G

STEPS = 5  # in which laws are loaded. Concrete cracks under its weight, and what it remembers depends on the path
_STEEP = np.sqrt(0.5)  # the cosine of 45 degrees. Flatter members are beams and braces, which carry little weight


def weights(frame: Frame) -> Array:
    """(node, 6) forces, without the loads along members.

    A rigid floor's own node cannot carry weight, so its nodes share it evenly.
    """
    up = upward(frame)
    acceleration = np.zeros((len(frame.nodes), 6))
    if frame.loads is None or frame.loads.masses_weigh:
        acceleration[:, up] = -G
    forces = (node_masses(frame, members.geometry(frame)) @ acceleration.ravel()).reshape(-1, 6)
    if frame.loads:
        forces[:, up] -= frame.loads.at_nodes
    for body in frame.rigid:
        if body.in_plane and frame.fixed[body.leader, up]:
            forces[list(body.followers), up] += forces[body.leader, up] / len(body.followers)
            forces[body.leader] = 0.0
    if frame.loads and frame.loads.on_nodes is not None:
        forces += frame.loads.on_nodes
    return forces


def gravity_forces(frame: Frame, assembly: Assembly, fixed_ends: Array | None = None) -> Array:
    """On the DOFs. `fixed_ends` are the basic forces that go with the loads on spans, if not `fixed_end_forces`."""
    forces = weights(frame)
    if frame.loads:
        shape = members.geometry(frame)
        basic = fixed_end_forces(frame, shape) if fixed_ends is None else fixed_ends
        on_ends = -np.einsum("mi,mij->mj", basic, members.deformations(shape)).reshape(-1, 2, 6)
        on_ends[:, :, :3] += support_loads(frame, shape) @ shape.axes
        np.add.at(forces, shape.ends, on_ends)
    return assembly.motion.T @ forces.ravel()


def columns(frame: Frame, shape: members.Geometry) -> Array:
    """Which members have P-delta: by default, under gravity, those within 45 degrees of the vertical."""
    steep = (np.abs(shape.axes[:, 0, upward(frame)]) > _STEEP) & ~shape.links & frame.gravity
    chosen = zip(frame.members, steep.tolist(), strict=True)
    return np.array([usual if member.p_delta is None else member.p_delta for member, usual in chosen])


class PDelta(NamedTuple):
    """N / L acts against the sideways motion of each column's ends."""

    members: Array
    tension: Array  # N / L, for the axial force of the first-order solution
    sway: Sparse  # (2 column + side, dof)

    @property
    def stiffness(self) -> Sparse:
        return sparse.csr_array(self.sway.T @ sparse.diags_array(np.repeat(self.tension, 2)) @ self.sway)


def column_p_delta(frame: Frame, assembly: Assembly, moduli: Array, displacements: Array) -> PDelta:
    """For the displacements under its weight, to first order."""
    shape = members.geometry(frame)
    motion = (assembly.motion @ displacements).reshape(-1, 6)[:, :3]
    stretch = np.einsum("mk,mk->m", shape.axes[:, 0], motion[shape.ends[:, 1]] - motion[shape.ends[:, 0]])
    rigidity = moduli * [member.material.modulus * member.section.properties.area for member in frame.members]
    force = rigidity * stretch / shape.length
    own_laws = np.array([bool(member.section.laws or member.stations) for member in frame.members])
    if own_laws.any():  # bending may then add to the axial force
        on_ends = (assembly.motion @ displacements).reshape(-1, 6)[shape.ends].reshape(-1, 12)
        axial = members.basic_stiffness(frame, shape)[:, members.STRETCH, None] @ members.deformations(shape)
        force[own_laws] = (moduli * np.einsum("mk,mk->m", axial[:, 0], on_ends))[own_laws]

    chosen = np.flatnonzero(columns(frame, shape))
    across = np.pad(shape.axes[chosen, 1:], ((0, 0), (0, 0), (0, 3)))
    sway = end_rows(np.concatenate([-across, across], axis=2), shape.ends[chosen], assembly.motion)
    return PDelta(chosen, (force / shape.length)[chosen], sway)
