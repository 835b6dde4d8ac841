"""Convert an OpenSeesPy script, and shake its frame with and without a damaged column."""

from pathlib import Path

import structsim as ss

script = Path(__file__).parent / "scripts" / "opensees_frame.py"
converted = ss.convert(script, "frame.json", units="kip-in", force=True)
print(*converted.notes, sep="\n")
print(f"fast solver: {converted.fast}; peak displacement off by {converted.check.peak_difference:.3%}")

study = ss.Study(
    structure={"kind": "model", "file": "frame.json"},
    excitation={"kind": "record", "pga": 3.0},
    recording={"rate": 50, "duration": 8},
    scenarios={"healthy": [], "column": ss.Damage(members="101", loss=0.5)},
    runs=1,
)
with ss.open_dataset(ss.generate(study, "frame.h5").path) as data:
    print("peak drifts:", data["peak_drift"].round(4).tolist())
