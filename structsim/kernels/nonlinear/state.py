"""The arrays that the kernels share. An axis called lane holds the runs of a batch side by side.
They have one geometry, but each may have its own moduli, strengths, masses, damping and dampers.

A member's five basic deformations e and forces s = e - p are scaled to stresses, so that its elastic stiffness is
the identity; p is their plastic part. Strains are multiplied by the modulus, and so are in Pa too.
A damper is an element with one deformation, its stroke, and p = -force.
"""

from typing import NamedTuple

from structsim.arrays import Array
from structsim.kernels.block_sparse import BlockSparseRows

BASIC = 5  # stretch; then, for the strong and the weak plane, a linear and a uniform moment
SECTIONS = 3  # a member's two ends and its middle
ENDS = (0, SECTIONS - 1)
RESULTANTS = 3  # of a section: its axial stress, and its strong and weak bending stresses
RESULTANT_OF = (0, 1, 1, 2, 2)  # the one that each basic force acts on
SWAYS = 2  # of a column: one in each of its planes
COLUMN_GAUGES = 1 + SWAYS  # its stretch, and then its sways
TOLERANCE = 1e-5  # of a yield stress, or of the largest damper force


class ElementTable(NamedTuple):
    """The members, then the dampers."""

    width: Array  # how many basic deformations it has: 1 or BASIC
    reach: Array  # how many DOFs it touches
    dofs: Array  # (element, touched)
    rows: Array  # (element, touched, BASIC): e = modulus rows^T u
    modulus: Array  # (element, lane): a share of the material's; 1 for a damper
    volume: Array  # A L / E, so that the nodal forces are volume rows s; 1 for a damper


class MemberTable(NamedTuple):
    """The steel and the fibres of the beams and trusses."""

    strength: Array  # (member, lane): the yield stress, or infinity
    hardening: Array  # (member, lane): the slope after yield, as a share of the modulus; it may be zero
    moments: Array  # (member, section, 4): what the four bending forces add to a section's two bending stresses
    weights: Array  # (member, section): the share of its length over which a section's plastic deformation spreads
    shape: Array  # which fibres it has
    fibres: Array  # (shape, 3, fibre): share of the area, and distances from the strong and weak axes in radii
    corners: Array  # (shape, corner, 2): the outermost fibres of one quadrant, then zeros


class DamperTable(NamedTuple):
    """Maxwell dampers: a spring in series with a dashpot, whose force is coefficient |v|^exponent.

    Each array has the first lane's dampers, then the second's, and so on.
    """

    stiffness: Array
    coefficient: Array
    exponent: Array


class Parts(NamedTuple):
    """Where each part of a batch's stacked vector x starts. The first five are a value for each DOF."""

    u: int
    w: int  # 2 u / dt + v
    z: int  # 4 u / dt^2 + 4 v / dt + a
    y: int  # the forward solution
    held: int  # the pseudo-forces, volume rows p
    loads: int  # each input, then a 1 for gravity
    shears: int  # for each column, the two P-delta shears expected in the next step
    columns: int  # for each column, its stretch and two sways
    outputs: int
    end: int


class Scheme(NamedTuple):
    """One step's linear algebra, on the stacked vector."""

    forward: BlockSparseRows  # y = L^-1 (loads + pseudo-forces + inertia and damping)
    backward: BlockSparseRows  # u = L^-T y
    gauges: BlockSparseRows  # the columns' deformations, and the outputs
    rate: float  # 2 / dt, or zero for a static analysis
    carry: Array  # by lane: the share of w that stiffness-proportional damping adds to u


class ColumnTable(NamedTuple):
    """The members that have P-delta, whether they are beams or trusses."""

    member: Array
    stiffness: Array  # A / L: from an axial stress to N / L
    standing: Array  # (column, lane): the axial stress that the factored matrix already allows for
    shears: Array  # (column, 2, lane): in the last step


class Steel(NamedTuple):
    """What yielding has left in the members."""

    touched: Array  # whether it has been active in any lane
    limit: Array  # (member, lane): the stress of s under which no fibre can yield
    stress: Array  # (member, lane): the largest stress of s, in this step
    peak: Array  # (member, lane): the same, so far
    fibres: Array  # (lane, member, section, fibre): plastic strains, as of the last finished step
    sections: Array  # (lane, member, section, 3): plastic section deformations
    strains: Array  # (lane, member, section, 3): whole section deformations, while it is active
    late_fibres: Array  # as fibres: the mean over the run's late steps
    extremes: Array  # (lane, member, 2): the largest stress and strain of a member that has yielded


class Active(NamedTuple):
    """The elements that each lane iterates on in this step."""

    length: Array  # by lane: how many are listed
    elements: Array  # (lane, place)
    stamp: Array  # (lane, element): the last step in which it was listed
    waiting: Array  # whether the lane has elements that have not been solved yet
    start: Array  # (place, BASIC): e when a lane's sweeps began
    trail: Array  # (place, row, BASIC): how p has moved, in sweeps that converge slowly
    change: Array  # (chunk, lane, LANES): what the sweeps have added to y
    changed: Array  # by chunk


class Influences(NamedTuple):
    """The columns of Y = L^-1 modulus rows for the elements seen so far, each as a list of chunks of LANES DOFs."""

    first_slot: Array  # by lane: an element's slot is its number after this. Lanes of one structure share theirs
    known: Array  # by slot
    own: Array  # (slot, BASIC, BASIC): H = volume Y^T Y / modulus, what a unit of p adds to its own e
    spans: Array  # (slot, BASIC, 2): a column's range in the two pools
    chunks: Array  # the pool of the chunks' numbers
    values: Array  # the pool of their values, (entry, LANES)
    used: Array  # its one value counts the entries in use
    scratch: Array  # a second stacked vector, as far as y; zero between uses
    reached: Array  # by its row: whether it may not be zero


class Clock(NamedTuple):
    """By lane, in steps."""

    begin: Array  # of the recording
    late: Array  # from here to the end, means are taken for the residuals
    end: Array  # of the recording
    stop: Array  # of the analysis; a lane that fails stops early
    failed: Array  # whether it stopped because it did not converge


class Batch(NamedTuple):
    """All that the kernels know of up to LANES runs."""

    x: Array  # (row, lane): the stacked vector
    parts: Parts
    elements: ElementTable
    members: MemberTable
    dampers: DamperTable
    columns: ColumnTable
    plastic: Array  # (element, BASIC, lane): p
    steel: Steel
    dashpots: Array  # (lane, damper, field), with the fields that the dampers module names
    active: Active
    influences: Influences
    clock: Clock
    late_u: Array  # (dof, lane): the mean over the run's late steps
    work: Array  # (row, BASIC): scratch
