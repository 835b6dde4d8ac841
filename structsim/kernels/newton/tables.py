"""The arrays that the kernels work on.

All that is not linear is a list of deformations, each with its force. In order, they are those of:

- springs: a link's direction, a truss or a damper, each with one law;
- sways: the sideways motion of a column's ends, on which its axial force acts (P-delta);
- beams: the stretch of a fibre beam, and the turns of its ends off its chord;
- stations: the axial strain and the curvatures at a beam's integration points, or the shear strains there.

The first three follow from the DOFs. Springs and beams come in blocks of LANES, side by side, so every offset below
points at LANES values for each quantity.
"""

from typing import NamedTuple

import numpy as np

from structsim.arrays import Array
from structsim.kernels.newton.factor import Triangle
from structsim.kernels.newton.sparse import Entries

# Rows of fibres, or one row of springs, that have one kind of law.
PATCH = np.dtype(
    [
        ("law", np.int64),  # its place in the table of functions
        ("count", np.int64),  # of rows
        ("constants", np.int64),
        ("states", np.int64),
        ("geometry", np.int64),  # the modulus at rest, and then FIBRE_FIELDS for each row
        ("fibres", np.int64),  # where its strains and stresses go
        ("stretches", np.float64),  # 1 for fibres, and 0 for the law of a moment, which takes no axial strain
    ]
)
FIBRE_FIELDS = 3  # the area, and the distance from the axis in the first and in the second plane of bending

STATION = np.dtype(
    [
        ("first_patch", np.int64),
        ("end_patch", np.int64),
        ("deformations", np.int64),
        ("flexibility", np.int64),
        ("influence", np.int64),  # in the geometry: the entry of b, or of B, for each of the beam's deformations
    ]
)

BEAM = np.dtype(
    [
        ("planes", np.int64),  # of bending: 1 or 2
        ("displacement_based", np.int64),
        ("first_station", np.int64),
        ("end_station", np.int64),
        ("deformations", np.int64),
        ("stiffness", np.int64),
    ]
)
MOST_BASIC = 5  # deformations of a beam: its stretch, and two turns in each plane


class Elements(NamedTuple):
    """All that is not linear."""

    springs: Array  # of PATCH
    beams: Array  # of BEAM
    stations: Array  # of STATION
    patches: Array  # of PATCH
    constants: Array
    geometry: Array
    # By deformation:
    length: Array  # of beam that a station stands for; 1 for the others
    at_rest: Array  # the stiffness before any load
    compliance: Array  # length / at_rest for a station: the weight of its unbalanced force
    span_force: Array  # what the loads along its beam add to a station's force
    end_flexibility: Array  # of a beam's end that is released or loose
    tension: Entries  # from a snapshot's values to N / L for each sway
    first_sway: int
    first_beam: int
    first_station: int


class Equations(NamedTuple):
    """How the DOFs are coupled."""

    deform: Entries  # from the DOFs to the deformations
    gather: Entries  # its transpose: from the forces to the DOFs
    mass: Entries
    damping: Entries  # the part that is in the factored matrix
    lagged_damping: Entries  # the part that would fill that matrix, and so acts as a force
    triangle: Triangle
    linear: Array  # (3, entry of the triangle): the linear stiffness, the damping and the mass
    scatter: Entries  # from the elements' stiffnesses to the entries of the triangle
    stiffness_rows: Array  # the force that each of those stiffnesses gives
    stiffness_columns: Array  # and the deformation that it takes
    diagonal: Array  # of the elastic stiffness matrix
    # Rayleigh's coefficients in s, by stiffness. They are empty where no damping follows the tangents.
    on_committed: Array
    on_current: Array


class Snapshot(NamedTuple):
    """All that an iteration changes, but for the laws' states. Every array is a part of `values`."""

    values: Array
    displacement: Array
    velocity: Array
    acceleration: Array
    force: Array
    factors: Array  # at GRAVITY and CONTROLLED
    deformation: Array
    stiffness: Array
    viscosity: Array  # by stiffness: the damping that follows the tangents, or empty
    tangent: Array  # the stiffness, and what that damping adds to it in a step. Without any, the two are one array
    flexibility: Array  # of the stations; in a displacement-based beam, their stiffness
    unbalance: Array  # by deformation: what equilibrium with its beam's ends asks of a station, less its force
    driving: Array  # by DOF: the load, less the forces of inertia, damping and the linear members
    resisting: Array  # by DOF: the elements' forces
    lagged: Array  # by DOF: the forces of the lagged damping, and of that which follows the tangents


GRAVITY = 0  # the share of its weight that the structure carries
CONTROLLED = 1  # the factor on the load under displacement control


class Work(NamedTuple):
    """The laws' states, the factored matrix, and scratch."""

    states: Array  # (2, value): the committed and the trial ones, which change places
    committed: Array  # one number: which is which
    strain: Array  # of the fibres that are gauged, and then scratch for the others
    stress: Array
    tangent: Array
    factor: Array
    factored: Array  # the elements' tangents in it
    factored_rate: Array  # one number: 2 / dt in it, or NaN if there is no factor yet
    compliance: Array  # by DOF: the weight of its residual force
    residual: Array
    correction: Array  # by DOF
    driving_change: Array  # that goes with the correction
    deformation_change: Array  # likewise
    force_change: Array
    deformation_rate: Array  # of those that follow from the DOFs
    spare: Array  # by DOF
    small: Array  # for one beam's or station's vectors


class Gauges(NamedTuple):
    """What is followed from step to step."""

    forces: Entries  # from a snapshot's values to the members' forces, which are the first readings
    stresses: Entries  # from those to the elastic members' stresses, which are the rest
    readings: Array
    peak_reading: Array
    late_reading: Array  # a sum over the steps that count towards residual values
    peak_strain: Array  # of the gauged fibres
    peak_stress: Array
    late_stress: Array
    peak_deformation: Array
    work: Array  # done on each deformation, for each unit of its length
    retried: Array  # one number: the steps that plain Newton iteration did not solve
    evaluations: Array  # one number: how often the laws were evaluated


class Steps(NamedTuple):
    """Some steps of one kind."""

    dt: float  # s; 0 for static steps
    tolerance: float  # on the residual forces, as a share of the forces' change in the step
    pattern: Entries  # from the inputs to forces on the DOFs
    changes: Array  # (step, input)
    gravity_change: float  # in each step
    control: Array  # by DOF: what displacement control prescribes; empty under load control
    controlled_load: Array  # by DOF: the load whose factor it finds
    control_changes: Array  # by step
    readout: Entries  # from a snapshot's values to the outputs
    outputs: Array  # (step, output)
    counted: bool  # whether the gauges follow these steps
    late_share: float  # of each step in the residual values
