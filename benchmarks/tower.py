"""The tower on one core, beside OpenSeesPy and xara: with light yielding, heavy yielding, and varied in every run.

python -m benchmarks.tower [SHARE], where a share such as 0.1 shortens every run.

A peer takes only a short stretch, from rest into the strongest shaking. Its steps get dearer as more members yield,
so the leads are lower bounds. Our times are those of `generate`, with its set-up, motions, modes and file.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import structsim as ss
from benchmarks.peers import PEERS, run_peer
from structsim.output.terminal import print_table
from structsim.solvers.limits import COLLAPSE_DRIFT
from structsim.solvers.opensees import translation
from structsim.solvers.simulation import Draw, Simulation
from structsim.units import G

STEP = 0.01  # s
RATE = 50  # Hz
PEER_STEPS = 40
WIDE = {"uniform": [0.95, 1.05]}


def record(name: str, synthetic: str) -> Path | str:
    folder = os.environ.get("STRUCTSIM_REFERENCE_DATA")
    return Path(folder, "records", name) if folder else synthetic


def near_fault(pga: float) -> ss.Artificial:
    return ss.Artificial(records=record("TCU052-N.AT2", "synthetic-near-fault"), pga=pga)


def tower_study(tower: ss.Structure, quake: ss.Artificial, seconds: float, runs: int, **more: object) -> ss.Study:
    recording = {"rate": RATE, "duration": seconds}
    return ss.Study(structure=tower, excitation=quake, recording=recording, step=STEP, runs=runs, **more)


def in_ours(study: ss.Study, **options: object) -> tuple[float, np.ndarray]:
    """The seconds a run, and how many members yield in each."""
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        outcome = ss.generate(study, Path(folder, "tower.h5"), **options)
        seconds = (time.perf_counter() - began) / outcome.runs
        assert not outcome.failures
        with ss.open_dataset(outcome.path) as data:
            return seconds, data["yielded"].sum(axis=1)


def peer_commands(name: str, tower: ss.Structure) -> list[tuple]:
    """xara has no Mumps, and its ViscousDamper gives no force. So it takes UmfPack, and the tower without dampers."""
    if name != "xara":
        return translation.commands(tower)
    commands = translation.commands(tower.damaged(dampers="*", loss=1))
    return [("system", "UmfPack") if command[0] == "system" else command for command in commands]


def in_peers(study: ss.Study, steps: int) -> dict[str, float]:
    """Each one's seconds a step, over the stretch of the first motion that has most energy."""
    tower = study.healthy
    ground = Simulation(tower, study.excitation, None, study.recording, STEP).load(Draw(0)).history[0]
    first = np.convolve(ground**2, np.ones(steps), "valid").argmax()
    roof = tower.assembly.floors[36].nodes[0] + 1
    job = {
        "columns": [(1, roof, float(np.ptp(tower.frame.coordinates[:, 2])))],
        "grounds": [ground[first : first + steps].tolist()],
        "dt": STEP,
        "collapse": COLLAPSE_DRIFT,
        "tapped": 0,
    }
    seconds = {}
    for name in PEERS:
        (run,) = run_peer(name, job | {"commands": peer_commands(name, tower)})
        assert run["status"] == "ok", name
        seconds[name] = run["seconds"] / run["steps"]
    return seconds


def main(share: float = 1.0) -> None:
    tower = ss.structures.tower()
    light, heavy = near_fault(0.3 * G), near_fault(0.6 * G)
    cases = {
        "light yielding": tower_study(tower, light, 40 * share, 16),
        "heavy yielding": tower_study(tower, heavy, 6 * share, 64),  # more, to share the set-up as long runs do
        "varied in every run": tower_study(tower, light, 40 * share, 16, vary={"stiffness": WIDE, "floor_mass": WIDE}),
    }
    in_ours(tower_study(tower, light, 0.1, 1), workers=1)  # this may compile
    rows = [("", "members yielded", "s a run", "over the first row", "ms a step", *PEERS)]
    plain = None
    peers = {}  # by the shaking, since their cost does not depend on whether the structure varies
    for name, study in cases.items():
        quake = study.excitation
        quake.prepare()
        seconds, yielded = in_ours(study, workers=1)
        per_step = seconds * STEP / study.recording.duration
        plain = plain or per_step
        if quake.pga not in peers:
            peers[quake.pga] = in_peers(study, max(round(PEER_STEPS * share), 1))
        leads = [f"{own * 1e3:.0f} ({own / per_step:,.0f}x)" for own in peers[quake.pga].values()]
        members = f"{yielded.min()} to {yielded.max()}"
        rows.append((name, members, f"{seconds:.2f}", f"{per_step / plain:.1f}", f"{per_step * 1e3:.3f}", *leads))
    print_table(rows)


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
