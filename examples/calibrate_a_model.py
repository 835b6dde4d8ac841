"""Calibrate a rough model on recordings from three floors. A simulation stands in for the building."""

import structsim as ss

sensors = [ss.Places(floors=[1, 3, 5])]
building = ss.structures.shear(masses=120e3, stiffnesses=[320e6, 300e6, 260e6, 200e6, 140e6], damping=0.015)
recording = ss.Recording(rate=50, duration=600, noise=0.02)
run = ss.simulate(building, ss.WhiteNoise(at=ss.Places(floors=[1, 2, 3, 4, 5])), sensors=sensors, recording=recording)

rough = ss.Study(structure={"kind": "shear", "masses": 120e3, "stiffnesses": 400e6, "storeys": 5}, sensors=sensors)
calibration = ss.calibrate(rough, ss.identify(run.acceleration, recording.rate))

print(calibration.verdict)
for estimate in calibration.estimates.values():
    print(f"{estimate.label}: {estimate.value:.3g} ± {estimate.spread:.1%}")
print("true:      ", building.modes().frequencies.round(3))
print("calibrated:", calibration.study.healthy.modes().frequencies.round(3))
