"""Take the matrices of a live OpenSeesPy model, save them, and generate a dataset from the file."""

import structsim as ss

ops = ss.load_opensees()  # as `import openseespy.opensees as ops`, but it needs no BLAS on the system
ops.wipe()
ops.model("basic", "-ndm", 2, "-ndf", 3)
ops.geomTransf("Linear", 1)
ops.node(1, 0.0, 0.0)
ops.fix(1, 1, 1, 1)
for tag in (2, 3, 4):
    ops.node(tag, 0.0, 3.0 * (tag - 1), "-mass", 1000.0, 1000.0, 0.0)
    ops.element("elasticBeamColumn", tag, tag - 1, tag, 1e-2, 206e9, 2e-4, 1)

print(ss.structures.from_opensees(ops, "mast.npz").modes(3).frequencies.round(2), "Hz")

study = ss.Study(
    structure={"kind": "matrices", "file": "mast.npz", "damping": 0.01, "floors": {1: 2, 2: 3, 3: 4}},
    sensors=ss.Places(nodes=[3, 4], directions="x"),
    scenarios={"healthy": [], "softer": ss.Damage(members="all", loss=0.1)},
    runs=5,
)
print(ss.generate(study, "mast.h5"))
