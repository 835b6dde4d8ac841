"""One earthquake on a building whose storeys yield, with and without a lead-rubber isolator."""

import structsim as ss

storeys = {"masses": [200e3] * 4, "stiffnesses": 4e8, "strengths": 2.5e6}
bearing = {"kind": "bouc-wen", "stiffness": 2.5e7, "strength": 6e5, "hardening": 0.1}
fixed = ss.structures.shear(**storeys)
isolated = ss.structures.shear(**storeys, isolator={"mass": 200e3, "law": bearing})

quake = ss.Recorded(records="synthetic-near-fault", pga=5.0)
for name, building in (("fixed", fixed), ("isolated", isolated)):
    recording = {"rate": 50, "duration": 15, "store": ["base_shear", "force", "deformation"], "members": "*"}
    run = ss.simulate(building, quake, recording=recording, step=0.005)
    drift = run.results["peak_drift"].max()
    shear = run.results["peak_base_shear"].max()
    print(f"{name}: drift {drift:.2%}, base shear {shear / 1e6:.2f} MN")
    print(f"  {run.actions[0]} deformed by up to {run.results['peak_deformation'][0]:.3f} m")
