"""The arrays that the kernels share. An axis called lane holds the runs of a batch side by side.
They have one geometry, but each may have its own moduli, strengths, masses, damping and dampers.

A member's five basic deformations e and forces s = e - p are scaled to stresses, so that its elastic stiffness is
the identity; p is their plastic part. Strains are multiplied by the modulus, and so are in Pa too.
A damper is an element with one deformation, its stroke, and p = -force.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from structsim.arrays import Array
from structsim.kernels import kernel
from structsim.kernels.block_sparse import BlockSparseRows
from structsim.kernels.simd import LANES

BASIC = 5  # stretch; then, for the strong and the weak plane, a linear and a uniform moment
PAIRS = 3  # of deformations that share their DOFs: the stretch and the twist, and the two of each plane
SECTIONS = 3  # a member's two ends and its middle
ENDS = (0, SECTIONS - 1)
RESULTANTS = 3  # of a section: its axial stress, and its strong and weak bending stresses
RESULTANT_OF = (0, 1, 1, 2, 2)  # the one that each basic force acts on
SWAYS = 2  # of a column: one in each of its planes
COLUMN_GAUGES = 1 + SWAYS  # its stretch, and then its sways
TOLERANCE = 1e-5  # of a yield stress, or of the largest damper force
NEARLY = 0.99  # of the yield stress: a member that is expected to come this near is listed


class ElementTable(NamedTuple):
    """The members, then the dampers."""

    width: Array  # how many basic deformations it has: 1 or BASIC
    starts: Array  # (element, PAIRS + 1): each pair's first entry, and then the end of the last
    dofs: Array  # by entry, times LANES
    rows: Array  # (entry, 2): e = modulus rows^T u. Torsion stays elastic, and so is not a basic deformation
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
    """Where each part of a batch's stacked vector x starts. The first four are a value for each DOF."""

    u: int  # between steps, the guess for the next
    w: int  # 2 u / dt + v
    z: int  # 4 u / dt^2 + 4 v / dt + a
    last: int  # the u of the last finished step
    loads: int  # each input, then a 1 for gravity
    shears: int  # for each column, the two P-delta shears expected in the next step
    end: int


class Scheme(NamedTuple):
    """One step's linear algebra."""

    outer_forces: BlockSparseRows  # from x to all forces but the elements': loads, inertia, damping and P-delta
    full_damping: BlockSparseRows  # -C under as many empty rows, where C is full and is not in those; else nothing
    factor: BlockSparseRows  # the substitution L^-T
    gauges: BlockSparseRows  # from x to the columns' gauges, and then the outputs
    rate: float  # 2 / dt, or zero for a static analysis
    viscosity: Array  # by lane: b, where the damping has a part b K
    rounds: int  # how often a step's forces are balanced; each round removes what the last one's rounding left


class NodalForces(NamedTuple):
    """The elements' forces, each (dof, lane). K is the members' elastic stiffness."""

    of_u: Array  # K u
    of_w: Array  # K w
    of_last: Array  # K u, after the last finished step
    held: Array  # the pseudo-forces, volume rows p; zero between uses


class ColumnTable(NamedTuple):
    """The members that have P-delta, whether they are beams or trusses."""

    member: Array
    stiffness: Array  # A / L: from an axial stress to N / L
    standing: Array  # (column, lane): the axial stress that the factored matrix already allows for
    gauges: Array  # (column x COLUMN_GAUGES, lane): the stretch is that of a member with its full modulus
    shears: Array  # (column, 2, lane): in the last step


_BY_FIBRE = np.float64, (SECTIONS, LANES)
_BY_RESULTANT = np.float64, (SECTIONS, RESULTANTS)
# What yielding has left in one member of one run. It lies together, in whole cache lines, since it is read together.
HISTORY = np.dtype(
    [
        ("fibres", *_BY_FIBRE),  # plastic strains, as of the last finished step
        ("sections", *_BY_RESULTANT),  # plastic section deformations
        ("settled", *_BY_RESULTANT),  # those that `fibres` add up to
        ("flow", *_BY_RESULTANT),  # what that step added to them, where the fibres yielded
        ("strains", *_BY_RESULTANT),  # whole section deformations, while it is listed
        ("peak_stress", np.float64),  # this and the next are zero until it yields
        ("peak_strain", np.float64),
        ("yielding", np.int64),  # the fibres for which the next two were found; zero if they were not
        ("flexibility", np.float64, (SECTIONS, RESULTANTS, RESULTANTS)),  # T
        ("restraint", np.float64, (BASIC, BASIC)),  # A
        ("spare", np.float64, (5,)),
        ("late_lag", *_BY_FIBRE),  # what the mean of `fibres` over the run's late steps lacks of them
    ],
    align=True,
)
History: TypeAlias = Any
Basic = tuple[float, float, float, float, float]


class Steel(NamedTuple):
    """The members' stresses, and what yielding has left in them."""

    touched: Array  # by element: whether it has been listed in any lane
    limit: Array  # (member, lane): the stress of s under which no fibre is near yield
    stress: Array  # (member, lane): the largest stress of s, in this step
    last_stress: Array  # (member, lane): the same, in the last step
    peak: Array  # (member, lane): the same, so far
    histories: Array  # of HISTORY, in the order of first listing. The first stays blank
    entry: Array  # (member, lane): which of them is the member's
    entries: Array  # its one value counts those in use, without the first


class Active(NamedTuple):
    """The elements that each lane iterates on."""

    length: Array  # by lane: how many are listed
    solved: Array  # by lane: how many of those have been solved in this step
    elements: Array  # (lane, place)
    lanes: Array  # by element: a bit for each lane that lists it
    waiting: Array  # whether the lane's elements are out of equilibrium
    start: Array  # (place, BASIC): e when a lane's sweeps began
    trail: Array  # (place, row, BASIC): how p has moved, in sweeps that converge slowly
    change: Array  # (chunk, LANES): what a lane's sweeps have added to its y


class Influences(NamedTuple):
    """Y = L^-1 modulus rows for the elements seen so far, each as a list of chunks of LANES DOFs."""

    first_slot: Array  # by lane: an element's slot is its number after this. Lanes of one structure share theirs
    known: Array  # by slot
    own: Array  # (slot, BASIC, BASIC): H = volume Y^T Y / modulus, what a unit of p adds to its own e
    spans: Array  # (slot, 2): its range in the two pools, where each chunk has an entry for each deformation
    chunks: Array  # the pool of the chunks' numbers, at their first entries
    values: Array  # the pool of their values, (entry, LANES)
    used: Array  # its one value counts the entries in use
    scratch: Array  # (dof, lane); zero between uses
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
    forces: NodalForces
    correction: Array  # (dof, lane) in float32: unbalanced forces f, then y = L^-1 f, then L^-T y. Scratch follows it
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


@kernel
def history_of(batch: Batch, member: int, lane: int) -> History:
    """Blank for a member that the lane has never listed."""
    return batch.steel.histories[batch.steel.entry[member, lane]]
