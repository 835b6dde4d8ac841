"""The IASC-ASCE benchmark frame, phase I (Johnson, Lam, Katafygiotis and Beck, 2004)."""

from itertools import product
from typing import Literal, NamedTuple

from structsim.model.builder import Builder
from structsim.model.damage import Damage
from structsim.model.damping import Damping
from structsim.model.frame import Release
from structsim.model.places import Places, Shaker
from structsim.model.sections import Material, Section
from structsim.model.structure import Structure
from structsim.settings import Word, checked

_BAY = 1.25  # m
_STOREY = 0.9  # m
_STEEL = Material(modulus=2.0e11, poisson=0.3, density=7800)
_COLUMN = Section(area=1.133e-3, strong=1.97e-6, weak=0.664e-6, torsion=8.01e-9)
_BEAM = Section(area=1.430e-3, strong=1.22e-6, weak=0.249e-6, torsion=3.82e-8)
_BRACE = Section(area=0.141e-3)
_SLABS = {1: 800.0, 2: 600.0, 3: 600.0, 4: 400.0}  # kg; four on each floor
_HEAVY_SLAB = 550.0  # kg; the roof's south-west one, where the mass is asymmetric
_GRID = [(i, j) for j in range(3) for i in range(3)]


class _Face(NamedTuple):
    corners: tuple[tuple[int, int], tuple[int, int]]  # on the grid
    middle: tuple[int, int]
    direction: str  # along the face


# North is +y, and east is +x.
_FACES = {
    "south": _Face(((0, 0), (2, 0)), (1, 0), "x"),
    "east": _Face(((2, 0), (2, 2)), (2, 1), "y"),
    "north": _Face(((0, 2), (2, 2)), (1, 2), "x"),
    "west": _Face(((0, 0), (0, 2)), (0, 1), "y"),
}

# The benchmark draws forces of standard deviation 150 / sqrt(dt) N: 150^2 N2/Hz on each side of the spectrum.
_NOISE = {"psd": 2 * 150.0**2, "low_pass": 100.0}


def _node(i: int, j: int, level: int) -> str:
    """The benchmark's own node number."""
    return str(1 + i + 3 * j + 9 * level)


@checked
def asce(
    dofs: Literal[12, 120] = 12, mass: Word[Literal["symmetric", "asymmetric"]] = "asymmetric", damping: Damping = 0.01
) -> Structure:
    """The four-storey braced frame of the IASC-ASCE benchmark.

    It has the damage patterns dp0 to dp6, 16 sensors, and the shakers "roof" and "floors".

    Args:
        dofs: At 12 the floors only sway and twist. At 120 each floor node also moves in z and turns about x and y.
        mass: "asymmetric" makes one of the roof's four slabs heavier, and "symmetric" does not.
        damping: One ratio for every mode, or `Rayleigh` damping.

    Example:
        ```python
        import structsim as ss

        print(ss.structures.asce().damaged("dp2").modes(3).frequencies)
        ```
    """
    builder = Builder("asce", material=_STEEL)
    for level, (i, j) in product(range(5), _GRID):
        builder.node(_node(i, j, level), _BAY * i, _BAY * j, _STOREY * level)
    builder.support([_node(i, j, 0) for i, j in _GRID])

    for level, slab in _SLABS.items():
        _add_members(builder, level)
        nodes = [_node(i, j, level) for i, j in _GRID]
        centre = builder.floor(level, nodes, rigid=True)
        if dofs == 12:
            builder.support(nodes, ("z", "rx", "ry"))
        for x, y in product((-_BAY / 2, _BAY / 2), repeat=2):
            heavy = mass == "asymmetric" and level == 4 and x < 0 and y < 0
            slab_mass = _HEAVY_SLAB if heavy else slab
            builder.mass(centre, slab_mass, inertia=(0, 0, slab_mass * _BAY**2 / 6), offset=(x, y, 0))
        for name, face in _FACES.items():
            i, j = face.middle
            builder.sensors(Places(floors=level, directions=face.direction, point=(_BAY * i, _BAY * j), tag=name))

    builder.shaker("roof", Shaker(at=Places(floors=4, directions=[(-1, 1)]), **_NOISE))
    builder.shaker("floors", Shaker(at=Places(floors=list(_SLABS), directions="y"), **_NOISE))
    _add_patterns(builder)
    return builder.build(damping)


def _add_patterns(builder: Builder) -> None:
    builder.pattern("dp0")
    builder.pattern("dp1", Damage(members="storey-1/braces", loss=1))
    builder.pattern("dp2", "dp1", Damage(members="storey-3/braces", loss=1))
    builder.pattern("dp3", Damage(members="storey-1/braces/east/1", loss=1))
    builder.pattern("dp4", "dp3", Damage(members="storey-3/braces/south/2", loss=1))
    builder.pattern(
        "dp5", "dp4", Damage(members="storey-1/beams/11-14", release=Release(start=("torsion", "strong", "weak")))
    )
    builder.pattern("dp6", Damage(members="storey-1/braces/east/1", loss=1 / 3))


def _add_members(builder: Builder, level: int) -> None:
    """A storey's columns, the beams on top of them, and two braces that meet at the middle of each face."""
    storey = f"storey-{level}"
    for i, j in _GRID:
        below = _node(i, j, level - 1)
        node = _node(i, j, level)
        builder.beam(f"{storey}/columns/{below}-{node}", below, node, _COLUMN)
        for spot in ((i + 1, j), (i, j + 1)):
            if spot in _GRID:
                neighbour = _node(*spot, level)
                builder.beam(f"{storey}/beams/{node}-{neighbour}", node, neighbour, _BEAM)
    for name, face in _FACES.items():
        top = _node(*face.middle, level)
        for number, corner in enumerate(face.corners, start=1):
            builder.truss(f"{storey}/braces/{name}/{number}", _node(*corner, level - 1), top, _BRACE)
        builder.location(f"{storey}/{name}", f"{storey}/braces/{name}")
    for kind in ("columns", "beams", "braces"):
        builder.group(kind, f"{storey}/{kind}")
