"""An incremental analysis of the SAC 9-storey frame: its time and its accuracy; matched motions; and intervals."""

import os
import tempfile
from pathlib import Path

import numpy as np

import structsim as ss
from benchmarks.timing import BIN, command
from structsim.output.terminal import print_table

PARENTS = "synthetic-ordinary", "synthetic-near-fault"  # 40 and 30 s
REAL_PARENTS = "RSN6_IMPVALL.I_I-ELC180-hor1.AT2", "RSN1044_DirRot2.AT2", "NIS090.AT2", "RSN1633_MANJIL_ABBAR--L.AT2"
STUDY = """
step = 0.01
structure = {{ kind = "sac", storeys = 9, gravity = true }}
excitation = {{ kind = "record", records = "records" }}
recording = {{ rate = 50, store = [] }}
damage_state = {{ limits = {{ slight = 0.007, moderate = 0.025, severe = 0.05 }} }}
sweep = {{ "excitation.sa" = {levels} }}
"""
TARGETS = (  # each with a first period, in s
    (ss.ASCE7(sds=1.0, sd1=0.6, tl=8), 2.3),
    (ss.Eurocode8(ag=0.2, units="g", ground="C", type=2), 1.0),
    (ss.GB50011(alpha_max=0.9, tg=0.45), 0.5),
)


def write_study(folder: Path, records: int, intensities: int) -> Path:
    """Whole records in a folder, scaled from elastic response to collapse."""
    for parent in PARENTS:
        ss.write_motions(ss.read_record(parent), records // len(PARENTS), folder / "records", format="at2")
    study = folder / "study.toml"
    study.write_text(STUDY.format(levels=np.geomspace(0.5, 32, intensities).round(2).tolist()))
    return study


def analysis(records: int = 44, intensities: int = 15) -> None:
    with tempfile.TemporaryDirectory() as name:
        study = write_study(Path(name), records, intensities)
        data = Path(name, "data.h5")
        runs = command(BIN / "structsim", "generate", study, "-o", data, repeats=2, output=data)
        fit = command(BIN / "structsim", "fragility", data, repeats=1)
        print(f"{records} records at {intensities} intensities, on two cores: {runs.seconds:.0f} s", end="")
        print(f", {runs.megabytes:.0f} MB; the curves, {fit.seconds:.1f} s")
        print(ss.fragility(data))


def accuracy(records: int = 8, intensities: int = 6) -> None:
    """How far the peak drifts move with a finer step, more integration points, and no hardening."""
    variants = {"as timed": [], "a quarter of the step": ["step=0.0025"], "five points": ["structure.points=5"]}
    variants["no hardening"] = ["structure.hardening=0"]
    drifts = {}
    with tempfile.TemporaryDirectory() as name:
        study = write_study(Path(name), records, intensities)
        for number, (variant, overrides) in enumerate(variants.items()):
            data = ss.generate(ss.load_study(study, overrides), Path(name, f"{number}.h5")).path
            drifts[variant] = ss.fragility(data).runs["demand"]
    own = drifts.pop("as timed")
    rows = [("against", "median change", "largest under 5% drift", "collapses", "collapses as timed", "diverged")]
    for variant, other in drifts.items():
        change = (other / own - 1).abs()[np.isfinite(other) & np.isfinite(own)]
        counts = np.isinf(other).sum(), np.isinf(own).sum(), len(own) - len(other)
        rows.append((variant, f"{change.median():.1%}", f"{change[own < 0.05].max():.1%}", *counts))
    print_table(rows)


def matching(motions: int = 10) -> None:
    """Each motion's largest miss, at 1,000 periods from 0.2 to 2 times the first."""
    parents = [*PARENTS, "synthetic-long-period"]
    if reference := os.environ.get("STRUCTSIM_REFERENCE_DATA"):
        parents += [Path(reference, "records", name) for name in REAL_PARENTS]
    rows = [("median and largest miss", *(target.kind for target, _ in TARGETS))]
    for parent in map(ss.read_record, parents):
        cells = []
        for target, period in TARGETS:
            periods = period * np.geomspace(0.2, 2, 1000)
            matched = ss.hht_motions(parent, motions, target=target, period=period)
            misses = np.abs(ss.response_spectrum(matched.acceleration, matched.dt, periods) / target(periods) - 1)
            cells.append(f"{np.median(misses.max(axis=1)):.1%}, {misses.max():.1%}")
        rows.append((parent.name, *cells))
    print_table(rows)


def coverage(trials: int = 2000) -> None:
    """How often 90% intervals hold the truth, for lognormal capacities with a median of 1 and a dispersion of 0.4."""
    rng = np.random.default_rng(0)
    levels = np.geomspace(0.25, 4, 15)
    designs = {f"incremental, {records} records": (records, levels, True) for records in (5, 11, 22, 44)}
    designs["incremental, 22 records, stopped under the median"] = 22, levels[:7], True
    designs["five stripes of 22 different records"] = 22, levels[::3], False
    rows = [("design", "median", "dispersion", "median, if runs counted as independent")]
    for design, (records, stripes, recur) in designs.items():
        intensity = np.tile(stripes, records)
        motion = np.arange(len(intensity)) // (len(stripes) if recur else 1)
        held = []
        for _ in range(trials):
            reached = intensity > rng.lognormal(0, 0.4, len(intensity))[motion]
            curve = ss.fit_fragility(intensity, reached, motion)
            if np.isfinite(curve.dispersion):
                naive = ss.fit_fragility(intensity, reached)
                intervals = curve.median_interval, curve.dispersion_interval, naive.median_interval
                held.append([low < true < high for (low, high), true in zip(intervals, (1, 0.4, 1), strict=True)])
        rows.append((design, *(f"{share:.0%}" for share in np.mean(held, axis=0))))
    print_table(rows)


def main() -> None:
    analysis()
    accuracy()
    matching()
    coverage()
