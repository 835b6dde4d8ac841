"""A 20,000-DOF frame: build it and find 50 modes, beside OpenSeesPy. Then shake it."""

import sys
import time
from itertools import product

import numpy as np

import structsim as ss
from benchmarks.timing import best, command
from structsim.output.terminal import print_table
from structsim.solvers.opensees.library import load_opensees

COLUMN, BEAM = ss.Section(box=(0.6, 0.025)), ss.Section(h=(0.6, 0.25, 0.012, 0.02))
BAY, STOREY, NODE_MASS, MODES = 6.0, 3.5, 20e3, 50
SHAPES = (10, 10, 28), (6, 5, 80), (17, 16, 11)  # bays in x and y, and storeys
MATERIAL = ss.Material(density=0)


def build(across: int, deep: int, storeys: int) -> ss.Structure:
    bays, mass = {"x": [BAY] * across, "y": [BAY] * deep}, NODE_MASS * across * deep
    return ss.structures.frame(bays, [STOREY] * storeys, COLUMN, BEAM, mass, material=MATERIAL, rigid_floors=False)


def in_opensees(across: int, deep: int, storeys: int, system: str, numberer: str) -> np.ndarray:
    ops = load_opensees()
    ops.wipe()
    ops.model("basic", "-ndm", 3, "-ndf", 6)
    ops.geomTransf("Linear", 1, 1.0, 0.0, 0.0)
    ops.geomTransf("Linear", 2, 0.0, 0.0, 1.0)
    tags = {at: tag for tag, at in enumerate(product(range(storeys + 1), range(deep + 1), range(across + 1)), 1)}
    count = 0
    for (level, j, i), tag in tags.items():
        mass = NODE_MASS * (0.5 if i in (0, across) else 1) * (0.5 if j in (0, deep) else 1)
        ops.node(tag, BAY * i, BAY * j, STOREY * level, "-mass", mass, mass, mass, 0.0, 0.0, 0.0)
        for other, section, turn in (
            ((level - 1, j, i), COLUMN, 1),
            ((level, j - 1, i), BEAM, 2),
            ((level, j, i - 1), BEAM, 2),
        ):
            if level and other in tags:
                area, strong, weak, torsion = section.properties
                elastic = area, MATERIAL.modulus, MATERIAL.shear_modulus, torsion, strong, weak
                ops.element("elasticBeamColumn", count := count + 1, tags[other], tag, *elastic, turn)
    ops.fixZ(0.0, *[1] * 6)
    ops.constraints("Plain")
    ops.numberer(numberer)
    ops.system(system)
    return np.sqrt(ops.eigen(MODES)) / (2 * np.pi)


def main() -> None:
    rows = []
    for shape in SHAPES:
        frame, peers = build(*shape), {}
        ours = best(lambda shape=shape: build(*shape).modes(MODES), 3)
        for options in (("Mumps", "Plain"), ("BandSPD", "RCM"), ("UmfPack", "AMD"))[: 3 if shape == SHAPES[0] else 2]:
            start = time.perf_counter()
            theirs = in_opensees(*shape, *options)
            peers[options[0]] = time.perf_counter() - start
            assert np.allclose(frame.modes(MODES).frequencies, theirs, rtol=1e-6)
        name = min(peers, key=peers.__getitem__)
        shaken = best(lambda frame=frame: ss.simulate(frame, recording={"rate": 50, "duration": 120}), 1)
        rows.append(
            (
                shape,
                frame.size,
                f"{ours:.2f}",
                f"{peers[name]:.1f}, {name} ({peers[name] / ours:.1f}x)",
                f"{shaken:.1f}",
            )
        )
    print_table([("bays, storeys", "DOF", "build and 50 modes, s", "OpenSeesPy at its best, s", "first run, s"), *rows])
    code = f"from benchmarks.large_frame import build; build(*{SHAPES[0]}).modes({MODES})"
    print("a whole process: {:.1f} s, {:.0f} MB".format(*command(sys.executable, "-c", code, repeats=1)))
