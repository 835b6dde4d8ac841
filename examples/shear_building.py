"""A shear building from storey masses and stiffnesses, with its peak drifts under an earthquake."""

import structsim as ss

building = ss.structures.shear(masses=120e3, stiffnesses=[320e6, 300e6, 260e6, 200e6, 140e6], heights=3.2)
earthquake = ss.Recorded(records="synthetic-ordinary", pga=2.0)

for name, state in {"healthy": building, "soft": building.damaged(members="storey-1", loss=0.3)}.items():
    run = ss.simulate(state, earthquake, recording=ss.Recording(rate=100, store="drift"))
    print(name, state.modes(3).frequencies.round(2), "Hz; peak drifts, %:", (100 * abs(run.drift).max(axis=1)).round(2))
