"""An ordinary OpenSeesPy script, in kip and inches: a reinforced concrete frame under gravity, and then shaken.

It knows nothing of structsim. `../opensees_model.py` converts it. Its arguments are the numbers of storeys and of bays.
"""

import math
import sys

import openseespy.opensees as ops

G = 386.089
HEIGHT = 144.0
SPAN = 240.0
BEAM_LOAD = 0.2  # kip/in
CONCRETE, STEEL = 1, 2
COLUMN, BEAM = 1, 2


def section(tag, depth, width, bar_area):
    ops.section("Fiber", tag)
    ops.patch("rect", CONCRETE, 12, 1, -depth / 2, -width / 2, depth / 2, width / 2)
    for y in (2.5 - depth / 2, depth / 2 - 2.5):
        ops.layer("straight", STEEL, 4, bar_area, y, 2.5 - width / 2, y, width / 2 - 2.5)
    ops.beamIntegration("Lobatto", tag, tag, 5)


def build(storeys, bays):
    """Node 203 is on floor 2 and column line 3. Column 203 stands under it, and beam 253 starts at it."""
    ops.wipe()
    ops.model("basic", "-ndm", 2, "-ndf", 3)
    ops.uniaxialMaterial("Concrete01", CONCRETE, -5.0, -0.0025, -3.0, -0.02)
    ops.uniaxialMaterial("Steel02", STEEL, 60.0, 29000.0, 0.01, 18.0, 0.925, 0.15)
    section(COLUMN, 24.0, 24.0, 1.27)
    section(BEAM, 24.0, 16.0, 0.79)
    ops.geomTransf("PDelta", COLUMN)
    ops.geomTransf("Linear", BEAM)
    ops.timeSeries("Linear", 1)
    ops.pattern("Plain", 1, 1)
    mass = BEAM_LOAD * SPAN * bays / (bays + 1) / G
    for floor in range(storeys + 1):
        for line in range(1, bays + 2):
            node = 100 * floor + line
            ops.node(node, SPAN * (line - 1), HEIGHT * floor)
            if floor == 0:
                ops.fix(node, 1, 1, 1)
                continue
            ops.mass(node, mass, mass, 0.0)
            ops.element("forceBeamColumn", node, node - 100, node, COLUMN, COLUMN)
            if line > 1:
                ops.element("forceBeamColumn", node + 49, node - 1, node, BEAM, BEAM)
                ops.eleLoad("-ele", node + 49, "-type", "-beamUniform", -BEAM_LOAD)

    ops.constraints("Plain")
    ops.numberer("RCM")
    ops.system("BandGeneral")
    ops.test("NormDispIncr", 1e-8, 50)
    ops.algorithm("KrylovNewton")
    ops.integrator("LoadControl", 0.1)
    ops.analysis("Static")
    ops.analyze(10)
    ops.loadConst("-time", 0.0)
    omega = math.sqrt(ops.eigen(1)[0])
    ops.rayleigh(0.03 * omega, 0.0, 0.03 / omega, 0.0)


def shake(accelerations, dt, node):
    """The node's displacement at each step, for ground accelerations in in/s2."""
    ops.timeSeries("Path", 2, "-dt", dt, "-values", *accelerations)
    ops.pattern("UniformExcitation", 2, 1, "-accel", 2)
    ops.wipeAnalysis()
    ops.constraints("Plain")
    ops.numberer("RCM")
    ops.system("BandGeneral")
    ops.test("NormDispIncr", 1e-8, 50)
    ops.algorithm("KrylovNewton")
    ops.integrator("Newmark", 0.5, 0.25)
    ops.analysis("Transient")
    at_rest = ops.nodeDisp(node, 1)
    displacements = [0.0]
    for _ in accelerations[1:]:
        if ops.analyze(1, dt):
            raise RuntimeError(f"no convergence at {ops.getTime():.2f} s")
        displacements.append(ops.nodeDisp(node, 1) - at_rest)
    return displacements


if __name__ == "__main__":
    storeys, bays = map(int, sys.argv[1:] or (2, 1))
    build(storeys, bays)
    roof = shake([0.3 * G * math.sin(step / 8) for step in range(200)], 0.01, 100 * storeys + 1)
    print(f"peak roof displacement: {max(map(abs, roof)):.2f} in")
