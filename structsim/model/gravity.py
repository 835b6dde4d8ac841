"""A frame's weight, and the stiffness that carrying it takes from the columns (P-delta)."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from structsim.arrays import Array, Sparse
from structsim.linalg.cholesky import Cholesky
from structsim.model import members
from structsim.model.assembly import Assembly, Z, end_rows, node_masses, upward_axis
from structsim.model.frame import Frame
from structsim.units import G

_STEEP = np.sqrt(0.5)  # the cosine of 45 degrees. Flatter members are beams and braces, which carry little weight


def _up(frame: Frame) -> int:
    return upward_axis(frame.coordinates, moves_in_z=not frame.fixed[:, Z].all())


def weights(frame: Frame) -> Array:
    """(node, 6) forces. A rigid floor's own node cannot carry weight, so its nodes share it evenly."""
    up = _up(frame)
    acceleration = np.zeros((len(frame.nodes), 6))
    acceleration[:, up] = -G
    forces = (node_masses(frame, members.geometry(frame)) @ acceleration.ravel()).reshape(-1, 6)
    for body in frame.rigid:
        if body.in_plane and frame.fixed[body.leader, up]:
            forces[list(body.followers), up] += forces[body.leader, up] / len(body.followers)
            forces[body.leader] = 0.0
    return forces


def sag(frame: Frame, assembly: Assembly, elastic: Cholesky) -> Array:
    """The DOFs' first-order displacements under the frame's weight."""
    return elastic.solve(assembly.motion.T @ weights(frame).ravel())


def columns(frame: Frame, shape: members.Geometry) -> Array:
    """Which members have P-delta: the beam-columns and trusses within 45 degrees of the vertical."""
    return np.abs(shape.axes[:, 0, _up(frame)]) > _STEEP


class PDelta(NamedTuple):
    """N / L acts against the sideways motion of each column's ends."""

    members: Array
    tension: Array  # N / L, for the axial force of the first-order solution
    sway: Sparse  # (2 column + side, dof)

    @property
    def stiffness(self) -> Sparse:
        return sparse.csr_array(self.sway.T @ sparse.diags_array(np.repeat(self.tension, 2)) @ self.sway)


def p_delta(frame: Frame, assembly: Assembly, moduli: Array, displacements: Array) -> PDelta:
    """For the displacements that `sag` gives."""
    shape = members.geometry(frame)
    motion = (assembly.motion @ displacements).reshape(-1, 6)[:, :3]
    stretch = np.einsum("mk,mk->m", shape.axes[:, 0], motion[shape.ends[:, 1]] - motion[shape.ends[:, 0]])
    rigidity = moduli * [member.material.modulus * member.section.properties.area for member in frame.members]
    force = rigidity * stretch / shape.length

    chosen = np.flatnonzero(columns(frame, shape))
    across = np.pad(shape.axes[chosen, 1:], ((0, 0), (0, 0), (0, 3)))
    sway = end_rows(np.concatenate([-across, across], axis=2), shape.ends[chosen], assembly.motion)
    return PDelta(chosen, (force / shape.length)[chosen], sway)
