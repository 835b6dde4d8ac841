"""The four-storey laboratory frame of the Conformer paper. docs/structures.md lists what is assumed."""

from structsim.model.builder import Builder
from structsim.model.damage import Damage
from structsim.model.damping import Damping
from structsim.model.places import Places, Shaker
from structsim.model.sections import STEEL, Section
from structsim.model.structure import Structure
from structsim.settings import checked

_LENGTH = 0.320  # m; of a plate, along x
_WIDTH = 0.260  # m
_THICKNESS = 0.016  # m
_CLEAR = 0.152  # m; the height of a column between two plates
_INSET = 0.020  # m; of the columns from the plate's edges
_COLUMN = Section(round=0.016)

# Places by their sign toward the east and toward the north. An edge's sensor reads along it.
_CORNERS = {"south-west": (-1, -1), "south-east": (1, -1), "north-east": (1, 1), "north-west": (-1, 1)}
_EDGES = {"south": (0, -1, "x"), "east": (1, 0, "y"), "north": (0, 1, "x"), "west": (-1, 0, "y")}


@checked
def lab(damping: Damping = 0.01) -> Structure:
    """The Conformer paper's laboratory frame, of four rigid steel plates on round columns.

    It has the damage patterns dp0 to dp5, 16 sensors, and a shaker on floor 1.

    Args:
        damping: One ratio for every mode, or `Rayleigh` damping.
    """
    builder = Builder("lab")
    mass = STEEL.density * _LENGTH * _WIDTH * _THICKNESS
    along_x, along_y, along_z = (mass * side**2 / 12 for side in (_LENGTH, _WIDTH, _THICKNESS))
    inertia = (along_y + along_z, along_x + along_z, along_x + along_y)

    for level in range(1, 5):
        base = (level - 1) * (_CLEAR + _THICKNESS)
        for corner, (east, north) in _CORNERS.items():
            x = east * (_LENGTH / 2 - _INSET)
            y = north * (_WIDTH / 2 - _INSET)
            foot = builder.node(f"storey-{level}/{corner}/foot", x, y, base)
            head = builder.node(f"storey-{level}/{corner}/head", x, y, base + _CLEAR)
            builder.beam(f"storey-{level}/{corner}", foot, head, _COLUMN)
            builder.location(f"storey-{level}/{corner}", f"storey-{level}/{corner}")
    builder.support([f"storey-1/{corner}/foot" for corner in _CORNERS])

    for level in range(1, 5):
        plate = builder.node(f"plate-{level}", 0, 0, level * (_CLEAR + _THICKNESS) - _THICKNESS / 2)
        heads = [f"storey-{level}/{corner}/head" for corner in _CORNERS]
        feet = [f"storey-{level + 1}/{corner}/foot" for corner in _CORNERS] if level < 4 else []
        builder.rigid(plate, heads + feet)
        builder.mass(plate, mass, inertia=inertia)
        builder.floor(level, plate)
        for edge, (east, north, direction) in _EDGES.items():
            point = east * _LENGTH / 2, north * _WIDTH / 2
            builder.sensors(Places(floors=level, directions=direction, point=point, tag=edge))

    builder.shaker("shaker", Shaker(at=Places(floors=1, directions=[(-_LENGTH, _WIDTH)])))
    builder.pattern("dp0")
    for level in range(1, 5):
        builder.pattern(f"dp{level}", Damage(members=f"storey-{level}/south-east", section=Section(round=0.014)))
    builder.pattern("dp5", "dp1", Damage(members="storey-2/south-east", section=Section(round=0.012)))
    return builder.build(damping)
