"""A frame's weight, and the stiffness that carrying it takes from the columns (P-delta)."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from structsim.arrays import Array, Sparse
from structsim.linalg.cholesky import Cholesky
from structsim.model import members
from structsim.model.assembly import Assembly, end_rows, node_masses
from structsim.model.frame import Frame
from structsim.units import G


def weights(frame: Frame) -> Array:
    """(node, 6) forces. A rigid floor's own node cannot carry weight, so its nodes share it evenly."""
    down = np.tile([0, 0, -G, 0, 0, 0], len(frame.nodes))
    forces = (node_masses(frame, members.geometry(frame)) @ down).reshape(-1, 6)
    for body in (body for body in frame.rigid if body.in_plane and frame.fixed[body.leader, 2]):
        forces[list(body.followers), 2] += forces[body.leader, 2] / len(body.followers)
        forces[body.leader] = 0.0
    return forces


def columns(frame: Frame, shape: members.Geometry) -> Array:
    """The members that have P-delta: beam-columns within 45 degrees of the vertical."""
    return (np.abs(shape.axes[:, 0, 2]) > np.sqrt(0.5)) & np.array([not member.truss for member in frame.members])


class Leaning(NamedTuple):
    """P-delta: N / L acts against the sideways motion of each column's ends."""

    members: Array
    tension: Array  # N / L, for the axial force of the first-order solution
    sway: Sparse  # (2 column + side, dof)

    @property
    def stiffness(self) -> Sparse:
        return sparse.csr_array(self.sway.T @ sparse.diags_array(np.repeat(self.tension, 2)) @ self.sway)


def leaning(frame: Frame, assembly: Assembly, moduli: Array, elastic: Cholesky) -> Leaning:
    shape = members.geometry(frame)
    motion = (assembly.motion @ elastic.solve(assembly.motion.T @ weights(frame).ravel())).reshape(-1, 6)
    stretch = np.einsum("mk,mk->m", shape.axes[:, 0], motion[shape.ends[:, 1], :3] - motion[shape.ends[:, 0], :3])
    rigidity = moduli * [member.material.modulus * member.section.properties.area for member in frame.members]
    tension, chosen = rigidity * stretch / shape.length, np.flatnonzero(columns(frame, shape))
    across = np.pad(shape.axes[chosen, 1:], ((0, 0), (0, 0), (0, 3)))
    sway = end_rows(np.concatenate([-across, across], axis=2), shape.ends[chosen], assembly.motion)
    return Leaning(chosen, (tension / shape.length)[chosen], sway)
