"""The benchmarks' 2D frames, and each as the 2D model that a user of OpenSees would write.

The product's own translation is 3D, with penalty constraints, and so is slower than a peer need be.
"""

import numpy as np

import structsim as ss
from structsim.model import gravity, members
from structsim.model.assembly import node_masses
from structsim.model.patches import STRONG, in_layers, member_patches, point_count

IN_PLANE = [0, 2, 4]  # x, z and ry
TOLERANCE = 1e-6  # m, on the peers' corrections. It is loose, to spare them iterations
SYSTEM = "BandGeneral"  # on these frames, ProfileSPD and BandSPD are about as quick
DAMPING = {"ratio": 0.03, "modes": (1, 3)}
HINGE = {"kind": "imk-bilinear", "plastic_deformation": 0.025, "falling_deformation": 0.15, "energy_capacity": 1.0}


def layered(depth, width, bars):
    """28 fibres, each at its own level: 24 of Concrete01, and 4 of Steel02 with these areas."""
    core = ss.laws.ConcreteNoTension(strength=35e6, peak_strain=0.0025, crushing_strain=0.02)
    cover = ss.laws.ConcreteNoTension(strength=30e6)
    steel = ss.laws.SmoothSteel(yield_stress=420e6, modulus=200e9)
    levels = ((np.arange(24) + 0.5) / 24 - 0.5) * depth
    inside = depth / 2 - 0.05
    fibres = [ss.Fibre(law=core if abs(z) < inside else cover, area=depth * width / 24, z=z) for z in levels]
    fibres += [
        ss.Fibre(law=steel, area=area, z=z) for area, z in zip(bars, np.linspace(-inside, inside, 4), strict=True)
    ]
    return ss.Section(fibres=fibres)


def concrete_frame(storeys=8, bays=3):
    columns = layered(0.6, 0.6, [2e-3, 1e-3, 1e-3, 2e-3])
    beams = layered(0.6, 0.4, [1.5e-3, 2e-4, 2e-4, 1.5e-3])
    material = {"modulus": 30e9, "density": 2500}
    mass = 15e3 * bays
    return ss.structures.frame(
        [6] * bays, [3.2] * storeys, columns, beams, mass, material=material, gravity=True, damping=DAMPING
    )


def hinged_frame(storeys=9, bays=5):
    """Degrading hinges at both ends of every beam and column."""
    return ss.structures.frame(
        [9] * bays,
        [4] * storeys,
        columns={"h": (0.46, 0.42, 0.04, 0.06)},
        beams={"h": (0.84, 0.29, 0.014, 0.019)},
        floor_mass=90e3 * bays,
        material={"yield_stress": 345e6},
        hinges={"beams": HINGE, "columns": HINGE},
        rigid_floors=False,
        gravity=True,
        damping=DAMPING,
    )


def braced_frame(storeys=4, bays=2):
    return ss.structures.frame(
        [6] * bays,
        [3.5] * storeys,
        columns={"h": (0.3, 0.3, 0.011, 0.019), "points": 3},
        beams={"h": (0.4, 0.18, 0.009, 0.014), "points": 3},
        floor_mass=50e3 * bays,
        braces={"box": (0.12, 0.006), "bays": 1, "buckle": True},
        material={"yield_stress": 345e6},
        rigid_floors=False,
        gravity=True,
        damping=DAMPING,
    )


def steel_frames(points):
    """Five of plain steel. The first has weak beams, and the next two weak columns."""
    strong = {"h": (0.4, 0.4, 0.013, 0.021)}
    weak = {"h": (0.25, 0.25, 0.009, 0.014)}
    beams = {"h": (0.5, 0.2, 0.01, 0.016), "points": points}
    options = {"material": {"yield_stress": 345e6}, "gravity": True, "damping": {"ratio": 0.02, "modes": (1, 3)}}
    return [
        ss.structures.frame([6, 6], [3.5] * storeys, columns | {"points": points}, beams, 5e4, **options)
        for columns, storeys in ((strong, 4), (weak, 4), ({"box": (0.3, 0.012)}, 3), (weak, 1), (strong, 8))
    ]


def planar_commands(structure):
    """Up to a transient analysis that lacks only its load. Node k has the tag k + 1."""
    frame = structure.frame
    shape = members.geometry(frame)
    masses = node_masses(frame, shape).diagonal().reshape(-1, 6)
    script = [
        ("wipe",),
        ("model", "basic", "-ndm", 2, "-ndf", 3),
        ("geomTransf", "Linear", 1),
        ("geomTransf", "PDelta", 2),
    ]
    for node, (x, _, z) in enumerate(frame.coordinates.tolist()):
        script.append(("node", node + 1, x, z, "-mass", *masses[node, IN_PLANE].tolist()))
        if frame.fixed[node, IN_PLANE].any():
            script.append(("fix", node + 1, *frame.fixed[node, IN_PLANE].astype(int).tolist()))
    script += [("equalDOF", tie.leader + 1, tie.follower + 1, 1, 2) for tie in frame.ties or ()]
    for number, leans in enumerate(gravity.columns(frame, shape)):
        script += _element(number + 1, frame.members[number], 2 if leans else 1)

    weights = gravity.weights(frame)[:, 2].tolist()
    solution = [("constraints", "Plain"), ("numberer", "RCM"), ("system", SYSTEM), ("algorithm", "KrylovNewton")]
    a, b = map(float, structure.rayleigh)
    return [
        *script,
        ("timeSeries", "Linear", 1),
        ("pattern", "Plain", 1, 1),
        *(("load", node, 0.0, weight, 0.0) for node, weight in enumerate(weights, start=1)),
        *solution,
        ("test", "NormDispIncr", 1e-10, 50),
        ("integrator", "LoadControl", 1 / gravity.STEPS),
        ("analysis", "Static"),
        ("analyze", gravity.STEPS),
        ("loadConst", "-time", 0.0),
        ("wipeAnalysis",),
        *solution,
        ("test", "NormDispIncr", TOLERANCE, 50),
        ("integrator", "Newmark", 0.5, 0.25),
        ("analysis", "Transient"),
        ("rayleigh", a, 0.0, b, 0.0),
    ]


def _material(tag, law):
    name, arguments = law.twin()
    return "uniaxialMaterial", name, tag, *arguments


def _element(tag, member, transformation):
    ends = member.start + 1, member.end + 1
    area, strong, *_ = member.section.properties
    first = 10 * tag  # of its materials
    if member.link:
        return [_material(first, member.laws[0]), ("element", "zeroLength", tag, *ends, "-mat", first, "-dir", 3)]
    if member.truss:
        return [
            _material(first, member.material.as_law()),
            ("element", "Truss", tag, *ends, area, first, "-doRayleigh", 1),
        ]
    if not member.has_fibres:
        inertia = strong * member.stiffened[0]
        return [("element", "elasticBeamColumn", tag, *ends, area, member.material.modulus, inertia, transformation)]
    patches = [in_layers(patch, STRONG) for patch in member_patches(member)]
    script = [_material(first + place, patch.law) for place, patch in enumerate(patches)]
    script.append(("section", "Fiber", tag))
    for place, patch in enumerate(patches):
        script += [("fiber", z, 0.0, area, first + place) for area, _, z in patch.fibres.tolist()]
    script.append(("beamIntegration", "Lobatto", tag, tag, point_count(member)))
    return [*script, ("element", "forceBeamColumn", tag, *ends, transformation, tag)]


def column_ends(structure):
    """The tags of the joints at both ends of every storey's columns, with the height between them."""
    numbers = structure.assembly.node_numbers
    found = []
    for level, floor in structure.assembly.floors.items():
        for top in floor.nodes:
            foot = numbers[structure.assembly.nodes[top].replace(f"-f{level}", f"-f{level - 1}")]
            found.append((foot + 1, top + 1, float(np.ptp(structure.frame.coordinates[[foot, top], 2]))))
    return found
