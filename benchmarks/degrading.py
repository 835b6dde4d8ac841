"""Concrete, hinged and braced frames beside OpenSeesPy and xara: speed, agreement and collapse.

python -m benchmarks.degrading [speed] [agreement] [collapse] [points]
XARA_PYTHON names the interpreter of an environment that has xara. Without it, only OpenSeesPy runs.
"""

import sys
import time
from itertools import product

import numpy as np
from scipy.linalg import eigh

import structsim as ss
from benchmarks.peers import PEERS, run_peer
from benchmarks.planar_frames import (
    braced_frame,
    column_ends,
    concrete_frame,
    hinged_frame,
    planar_commands,
    steel_frames,
)
from structsim.excitation.base import Timeline
from structsim.model.drift import storey_drifts
from structsim.output.terminal import print_table
from structsim.solvers.interface import Readout
from structsim.solvers.newton.analysis import Analysis

DT = 0.01  # s
COLLAPSE = 0.1  # the drift at which an incremental analysis counts a collapse
TAP = np.pad(1e-3 * np.hanning(50), (0, 450))  # m/s2: a faint pulse, and the free vibration after it
QUICKEST = list(PEERS)[-1]


def earthquake(structure, pga):
    return ss.Recorded(records="synthetic-near-fault", pga=pga).resolved(structure)


def ground(structure, number, pga, seconds, quiet=0.0, dt=DT):
    """The first seconds of a record at every step, and then some without load."""
    steps = round(seconds / dt)
    history = earthquake(structure, pga).draw(np.random.default_rng(0), Timeline(dt, 0, steps, 0, 1, 0), number)
    return np.pad(history[0], (0, round(quiet / dt)))


def in_peer(name, structure, grounds, *, tapped=0, dt=DT):
    """`tapped` counts the last steps, in which the sum of the drifts is kept."""
    job = {
        "commands": planar_commands(structure),
        "columns": column_ends(structure),
        "grounds": [own.tolist() for own in grounds],
        "dt": dt,
        "collapse": COLLAPSE,
        "tapped": tapped,
    }
    return run_peer(name, job)


def in_ours(structure, grounds, dt=DT):
    """As the peers' results. Its time includes the set-up, which the runs share, and the members' results."""
    began = time.process_time()
    loading = earthquake(structure, 1.0).loading(structure)
    loaded = Analysis(structure)
    loaded.carry_weight()
    readout = loaded.readout([Readout.of_displacement(storey_drifts(structure.assembly).points, loading)])
    runs = []
    for own in grounds:
        analysis = loaded.copy()
        drifts = np.abs(analysis.apply(loading.pattern, own[:, None], dt, readout) - loaded.read(readout))
        status = "ok" if len(drifts) == len(own) else "diverged"
        runs.append(
            {
                "status": "collapsed" if drifts.max() > COLLAPSE else status,
                "peak": drifts.max(),
                "steps": len(drifts),
                "retried": analysis.results()["retried_steps"],
                "analysis": analysis,
            }
        )
    seconds = (time.process_time() - began) / len(grounds)
    return [run | {"seconds": seconds} for run in runs]


def per_step(runs):
    return sum(run["seconds"] for run in runs) / sum(run["steps"] for run in runs)


def speed():
    """Sixteen runs of ours through the strong part of one record, and one of each peer."""
    rows = [("frame", "step, s", "peak drift", "ours, us a step", *PEERS)]
    frames = {"concrete, 8 storeys": concrete_frame(), "hinges, 9 storeys": hinged_frame()}
    for (name, structure), dt in product(frames.items(), (DT, DT / 4)):
        strong = ground(structure, 0, 5.0, 12, dt=dt)
        in_ours(structure, [strong[:10]], dt)  # this may compile
        ours = in_ours(structure, [strong] * 16, dt)
        row = [name, dt, f"{ours[0]['peak']:.1%}", f"{per_step(ours) * 1e6:.1f}"]
        for peer in PEERS:
            theirs = per_step(in_peer(peer, structure, [strong], dt=dt))
            row.append(f"{theirs * 1e6:.0f} ({theirs / per_step(ours):.1f}x)")
        rows.append(row)
    print_table(rows)


def first_frequency(structure, analysis):
    stiffness = analysis.vibration_stiffness().whole.toarray()
    return eigh(structure.mass_matrix().toarray(), stiffness, eigvals_only=True)[-1] ** -0.5 / (2 * np.pi)


def free_frequency(swing):
    """From the times at which the free vibration after a tap turns."""
    speed = np.diff(swing[np.count_nonzero(TAP) :])
    before = np.flatnonzero((speed[:-1] < 0) & (speed[1:] >= 0))
    times = DT * (before + speed[before] / (speed[before] - speed[before + 1]))
    return (len(times) - 1) / (times[-1] - times[0])


def agreement():
    """The frequency afterwards is set against the peer's free vibration. Its own modes take the last tangents."""
    rows = [("frame", "record", "peak drift", "off by", "Hz before", "Hz after", "off by")]
    for name, structure in (
        ("concrete", concrete_frame(4, 2)),
        ("hinges", hinged_frame(4, 2)),
        ("braces", braced_frame()),
    ):
        grounds = [ground(structure, number, pga, 12, quiet=10) for number, pga in enumerate((4.0, 6.0, 8.0))]
        peers = in_peer("OpenSeesPy", structure, [np.append(own, TAP) for own in grounds], tapped=len(TAP))
        for number, (ours, theirs) in enumerate(zip(in_ours(structure, grounds), peers, strict=True)):
            after = first_frequency(structure, ours["analysis"])
            drift = f"{ours['peak']:.2%}", f"{ours['peak'] / theirs['peak'] - 1:+.3%}"
            before = structure.modes(1).frequencies[0]
            rows.append(
                (
                    name,
                    number,
                    *drift,
                    f"{before:.3f}",
                    f"{after:.3f}",
                    f"{after / free_frequency(theirs['swing']) - 1:+.3%}",
                )
            )
    print_table(rows)


def collapse_intensities(shake, structure, records):
    """By bisection on the peak acceleration, to 2%. Also every run's status. A run that diverges counts as fallen."""
    low = np.full(records, 4.0)
    high = np.full(records, 48.0)
    statuses = []
    while high[0] > 1.02 * low[0]:
        middle = np.sqrt(low * high)
        runs = shake(structure, [ground(structure, number, pga, 12) for number, pga in enumerate(middle)])
        stands = np.array([run["status"] == "ok" for run in runs])
        low = np.where(stands, middle, low)
        high = np.where(stands, high, middle)
        statuses += [run["status"] for run in runs]
    return np.sqrt(low * high), statuses


def collapse(records=5):
    rows = [("frame", "solver", "median collapse PGA, m/s2", "runs", "diverged short of collapse")]
    solvers = {"ours": in_ours, QUICKEST: lambda structure, grounds: in_peer(QUICKEST, structure, grounds)}
    for name, structure in (("concrete", concrete_frame(3, 1)), ("hinges", hinged_frame(3, 1))):
        for solver, shake in solvers.items():
            intensities, statuses = collapse_intensities(shake, structure, records)
            rows.append((name, solver, f"{np.median(intensities):.2f}", len(statuses), statuses.count("diverged")))
    print_table(rows)


def points():
    """The error in peak drift against ten points, in the runs that reach from 1% to 5%."""

    def peaks(count):
        shaken = [(frame, [ground(frame, 0, pga, 12) for pga in (3, 4, 5, 6, 8, 10)]) for frame in steel_frames(count)]
        return np.array([run["peak"] for frame, grounds in shaken for run in in_ours(frame, grounds)])

    finest = peaks(10)
    counted = (finest > 0.01) & (finest < 0.05)
    rows = [("points", "runs", "mean error", "largest")]
    for count in (None, 3, 5):
        errors = np.abs(peaks(count) / finest - 1)[counted]
        rows.append((count or "default", len(errors), f"{errors.mean():.1%}", f"{errors.max():.1%}"))
    print_table(rows)


def main(parts=("speed", "agreement", "collapse", "points")):
    for part in parts:
        {"speed": speed, "agreement": agreement, "collapse": collapse, "points": points}[part]()


if __name__ == "__main__":
    main(*filter(None, [sys.argv[1:]]))
