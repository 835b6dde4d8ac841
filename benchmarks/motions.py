"""Artificial motions beside a plain sum of cosines, and response spectra beside eqsig."""

import csv
import os
import sys
import tempfile
from pathlib import Path

import eqsig
import numpy as np
from threadpoolctl import threadpool_limits

import structsim as ss
from benchmarks.timing import BIN, best, command
from structsim.excitation import synthetic
from structsim.output.terminal import print_table

PERIODS = np.geomspace(0.01, 10, 100)
TOP = 25.0  # Hz; the peer sums no higher, although ours goes to the Nyquist frequency


def cosine_sum(record: ss.Record) -> None:
    """One motion, at the widest spacing that does not repeat. The spectrum is given, so no decomposition is counted."""
    rng, time = np.random.default_rng(0), record.time
    omega = 2 * np.pi * np.arange(1, int(TOP * record.duration)) / record.duration
    amplitude, motion = np.ones(len(time)), np.zeros(len(time))
    for frequency, phase in zip(omega, rng.uniform(0, 2 * np.pi, len(omega)), strict=True):
        motion += amplitude * np.cos(frequency * time + phase)


def speeds(record: ss.Record) -> tuple[object, ...]:
    ours, peer = best(lambda: ss.hht_motions(record, 1000), 3), 1000 * best(lambda: cosine_sum(record), 2)
    spectrum = best(lambda: record.spectrum(PERIODS), 30)
    other = best(lambda: eqsig.sdof.pseudo_response_spectra(record.acceleration, record.dt, PERIODS, 0.05), 3)
    motions = f"{ours:.2f}", f"{peer:.0f} ({peer / ours:.0f}x)"
    return (
        record.name,
        len(record.time),
        *motions,
        f"{spectrum * 1e3:.2f}",
        f"{other * 1e3:.0f} ({other / spectrum:.0f}x)",
    )


def fidelity(record: ss.Record) -> tuple[object, ...]:
    motions, periods = ss.hht_motions(record, 200, seed=1).acceleration, np.geomspace(0.2, 6, 60)
    ratio = np.median(ss.response_spectrum(motions, record.dt, periods), axis=0) / record.spectrum(periods)
    ours, theirs = np.cumsum(motions**2, axis=1).mean(axis=0), np.cumsum(record.acceleration**2)
    lag = np.abs(ours / ours[-1] - theirs / theirs[-1]).max()
    return record.name, *(f"{value:.2f}" for value in (ratio.min(), ratio.max(), ours[-1] / theirs[-1], lag))


def real_records() -> list[ss.Record]:
    if "STRUCTSIM_REFERENCE_DATA" not in os.environ:
        return []
    folder, records = Path(os.environ["STRUCTSIM_REFERENCE_DATA"], "records"), []
    with (folder / "INDEX.tsv").open() as index:
        for row in csv.DictReader(index, delimiter="\t"):
            if row["pga_m_s2"] != "n/a":
                bare = {"units": row["units"].split()[0], "dt": float(row["dt_s"])} if "text" in row["format"] else {}
                records.append(
                    ss.read_record(folder / row["file"], column=3 if "4-col" in row["format"] else None, **bare)
                )
    return records


def main() -> None:
    parents, real = [ss.read_record(name) for name in synthetic.NAMES], real_records()
    long = ss.Record(np.tile(parents[2].resampled(0.005).acceleration, 3), 0.005, "300 s at 200 Hz")
    with threadpool_limits(1):
        rows = [speeds(record) for record in (*parents, *real[:2], *real[7:8], long)]
    print_table([("parent", "samples", "1,000 motions, s", "cosine sum, s", "spectrum, ms", "eqsig, ms"), *rows])
    print()
    print_table([("parent", "lowest Sa ratio", "highest", "energy", "build-up"), *map(fidelity, parents + real)])
    with tempfile.TemporaryDirectory() as name:
        long.save(source := Path(name, "long.AT2"))
        out = Path(name, "motions.h5")
        costs = {
            "hht_motions, 1,000 of 300 s": (
                sys.executable,
                "-c",
                f"import structsim; structsim.hht_motions('{source}', 1000)",
            ),
            "structsim motions, the same": (BIN / "structsim", "motions", source, "-n", 1000, "-o", out),
            "structsim motions, 100 of 40 s": (BIN / "structsim", "motions", "synthetic-ordinary", "-o", out),
            "structsim record, 300 s": (BIN / "structsim", "record", source),
        }
        for what, words in costs.items():
            print("{}: {:.2f} s, {:.0f} MB".format(what, *command(*words, output=out, repeats=1)))
