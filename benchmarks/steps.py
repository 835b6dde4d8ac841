"""The steps that nonlinear runs choose, and their errors against a much shorter step. Nothing is timed.

python -m benchmarks.steps [STRUCTURE...]; the tower takes minutes, and runs only when named.
"""

import sys
from itertools import product
from unittest import mock

import structsim as ss
from benchmarks.planar_frames import concrete_frame, hinged_frame
from structsim.output.terminal import print_table
from structsim.solvers import step_choice

FINER = 4  # times, in the reference run
STOREYS = {"masses": [200e3] * 4, "stiffnesses": 4e8, "strengths": 2.5e6}
BEARING = {"kind": "bouc-wen", "stiffness": 2.5e7, "strength": 6e5, "hardening": 0.1}
RECORDINGS = {
    "accelerations at 250 Hz": {"rate": 250},
    "accelerations at 50 Hz": {"rate": 50},
    "drifts alone": {"rate": 50, "store": [], "measure": ["drift"]},
}
QUAKES = {"synthetic-near-fault": 6.0, "synthetic-ordinary": 4.0}  # with their peaks, in m/s2


def steel_frame():
    sections = {"columns": {"box": (0.3, 0.012)}, "beams": {"h": (0.4, 0.2, 0.008, 0.013)}}
    steel = {"material": {"yield_stress": 275e6}, "gravity": True, "damping": {"ratio": 0.03, "modes": (1, 3)}}
    return ss.structures.frame(bays=[6, 6], storeys=[4, 3.5, 3.5], floor_mass=50e3, **sections, **steel)


STRUCTURES = {  # with the seconds that each is shaken for
    "steel": (steel_frame, 8),
    "concrete": (lambda: concrete_frame(4, 2), 8),
    "hinges": (lambda: hinged_frame(4, 2), 8),
    "shear": (lambda: ss.structures.shear(**STOREYS), 8),
    "isolated": (lambda: ss.structures.shear(**STOREYS, isolator={"mass": 200e3, "law": BEARING}), 8),
    "tower": (ss.structures.tower, 1.5),
}


def trial(structure, quake, recording):
    """The steps a sample of all tries together, the estimated error, and the true one."""
    with mock.patch.object(step_choice, "_judged", wraps=step_choice._judged) as judged:
        run = ss.simulate(structure, quake, recording=recording)
    steps = sum(1 / (call.args[-1].step * run.rate) for call in judged.call_args_list)
    reference = ss.simulate(structure, quake, recording=recording, step=run.step / FINER)
    return round(steps), run.results["step_error"], step_choice.difference(run, reference)


def main(names=("steel", "concrete", "hinges", "shear", "isolated")):
    rows = [("structure", "recording", "steps a sample", "estimated error", "error")]
    for name, (stored, recording) in product(names, RECORDINGS.items()):
        build, seconds = STRUCTURES[name]
        quakes = [ss.Recorded(records=record, pga=pga) for record, pga in QUAKES.items()]
        if name == "tower":
            quakes = quakes[:1]  # its steps are dear
        trials = [trial(build(), quake, recording | {"duration": seconds}) for quake in quakes]
        steps, estimated, true = zip(*trials, strict=True)
        rows.append((name, stored, ", ".join(map(str, steps)), f"{max(estimated):.2%}", f"{max(true):.2%}"))
    print_table(rows)


if __name__ == "__main__":
    main(*filter(None, [sys.argv[1:]]))
