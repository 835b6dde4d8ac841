"""Calibration: a shear building that starts far off, the coverage of its intervals, and the frame at 12 and 120 DOF."""

import tempfile
import time
from pathlib import Path

import numpy as np

import structsim as ss
from structsim.identification.matching import mac
from structsim.output.terminal import print_table

STOREYS = np.array([320e6, 300e6, 260e6, 200e6, 140e6])
FLOORS = [1, 3, 5]
BUILDINGS = 8
TRIALS = 60


def shear_study(stiffnesses: np.ndarray, **keys: object) -> ss.Study:
    structure = {"kind": "shear", "masses": 120e3, "stiffnesses": stiffnesses.tolist()}
    return ss.Study(structure=structure, sensors=[{"floors": FLOORS}], **keys)


def shear_building(folder: Path) -> None:
    """Each storey starts 40% too stiff or too soft. The data are three runs with everyday loads and sensors."""
    truth = shear_study(STOREYS).healthy.modes().frequencies
    steady = {"stiffness": {"uniform": [1, 1]}, "floor_mass": {"uniform": [1, 1]}}
    misses = []
    for seed in range(BUILDINGS):
        building = shear_study(
            STOREYS, seed=seed, runs=3, everyday=True, vary=steady, recording={"rate": 50, "duration": 600}
        )
        ss.generate(building, folder / "shear.h5", workers=1, force=True)
        start = STOREYS * np.random.default_rng(seed).choice([0.6, 1.4], len(STOREYS))
        calibrated = ss.calibrate(shear_study(start), folder / "shear.h5").study
        misses.append(np.abs(calibrated.healthy.modes().frequencies / truth - 1).max())
    print(f"{BUILDINGS} shear buildings, worst frequency: median {np.median(misses):.2%}, most {max(misses):.2%}")


def coverage(shape_error: float, modes: int) -> tuple[float, float]:
    """How often a storey's true factor is in its interval, and the median spread. `shape_error` is not declared."""
    inside = []
    spreads = []
    for seed in range(TRIALS):
        rng = np.random.default_rng(seed)
        factors = rng.lognormal(0, 0.3, len(STOREYS))
        truth = shear_study(STOREYS * factors).healthy.modes(modes)
        shapes = truth.shapes[np.subtract(FLOORS, 1)]
        shapes = shapes / np.linalg.norm(shapes, axis=0) + rng.normal(0, np.hypot(0.01, shape_error), shapes.shape)
        shapes *= rng.normal(1, 0.03, (len(FLOORS), 1))
        by_name = {f"floor-{floor}/x": row for floor, row in zip(FLOORS, shapes, strict=True)}
        measured = ss.MeasuredModes.of(truth.frequencies * rng.normal(1, 0.002, modes), by_name)
        estimates = ss.calibrate(shear_study(STOREYS), measured, "stiffness_factors", vary=False).estimates
        for estimate, factor in zip(estimates.values(), factors, strict=True):
            low, high = estimate.interval
            inside.append(low <= factor <= high)
            spreads.append(estimate.spread)
    return float(np.mean(inside)), float(np.median(spreads))


def frame(folder: Path) -> None:
    data = folder / "frame.h5"
    detailed = ss.load_study("asce-everyday", ["structure.dofs=120", "runs={healthy=20,brace=1}", "seed=77"])
    ss.generate(detailed, data, workers=1)
    with ss.open_dataset(data) as dataset:
        frequencies = dataset["frequencies"][dataset.scenario == "healthy"].mean(axis=0)
    sensors = ss.Study(structure=detailed.structure, history=False, runs=1)
    ss.generate(sensors, folder / "nominal.h5", workers=1)
    with ss.open_dataset(folder / "nominal.h5") as dataset:
        shapes = dataset["mode_shapes"][0]

    began = time.process_time()
    calibration = ss.calibrate("asce-everyday", data)
    seconds = time.process_time() - began
    modes = calibration.after.pairs.measured
    misses = np.abs(calibration.frequencies / frequencies[modes] - 1)
    macs = np.diagonal(mac(shapes[:, modes], calibration.after.model_shapes))
    print(f"frame, {len(modes)} modes in {seconds:.0f} s of one core: frequencies within {misses.max():.2%}")
    print(f"  MAC: mean {macs.mean():.3f}, least {macs.min():.3f}, {np.count_nonzero(macs > 0.98)} over 0.98")


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        shear_building(Path(name))
        rows = [("modes", "undeclared error of a shape's entry", "truth in the 95% interval", "median spread")]
        for modes, shape_error in ((5, 0), (5, 0.04), (2, 0)):
            share, spread = coverage(shape_error, modes)
            rows.append((str(modes), f"{shape_error:.0%}", f"{share:.0%}", f"{spread:.1%}"))
        print_table(rows)
        frame(Path(name))
