"""Parametric studies: variants beside an OpenSeesPy loop, the cost of variation, and growth with the number of runs."""

import tempfile
import time
from pathlib import Path

import numpy as np

import structsim as ss
from benchmarks.timing import BIN, Cost, best, command
from structsim.output.terminal import print_table
from structsim.solvers.opensees import translation
from structsim.solvers.opensees.library import load_opensees

VARIANTS, PEER_VARIANTS = 10_000, 200
_MODULUS = {"elasticBeamColumn": (6, 7), "Elastic": (3,)}  # the places of E and G in a command


def opensees_loop(frame: ss.Structure, factors: np.ndarray) -> np.ndarray:
    """Each variant is built and solved, from commands that are prepared beforehand."""
    script = translation.commands(frame.with_damping({"ratio": 0.01, "frequencies": (5, 50)}))
    script = [words for words in script if words[0] not in ("test", "algorithm", "integrator", "analysis", "rayleigh")]
    ops, found = load_opensees(), []
    calls = [
        (getattr(ops, words[0]), list(words[1:]), _MODULUS.get(words[1] if len(words) > 1 else "", ()))
        for words in script
    ]
    for factor in factors:
        for call, arguments, places in calls:
            call(*([factor * x if k + 1 in places else x for k, x in enumerate(arguments)] if places else arguments))
        found.append(ops.eigen(12))
    return np.sqrt(found) / (2 * np.pi)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        data = Path(name, "data.h5")

        def generate(study: str, *settings: str, cores: int = 1, repeats: int = 2) -> Cost:
            words = BIN / "structsim", "generate", study, "-o", data, *(f"--set={item}" for item in settings)
            return command(*words, cores=cores, output=data, repeats=repeats)

        frame, factors = ss.structures.asce(120), np.linspace(0.9, 1.1, PEER_VARIANTS)
        np.testing.assert_allclose(
            opensees_loop(frame, np.array([1.21]))[0], 1.1 * frame.modes().frequencies, rtol=1e-4
        )
        peer = best(lambda: opensees_loop(frame, factors), 1) * VARIANTS / PEER_VARIANTS
        vary = {"member_stiffness": {"uniform": [0.9, 1.1]}}
        began = time.perf_counter()
        ss.generate(ss.Study(structure=frame, vary=vary, history=False, runs=VARIANTS), data, workers=1)
        ours = time.perf_counter() - began
        print(f"{VARIANTS:,} variants, one core: {ours:.2f} s; OpenSeesPy {peer:.1f} s ({peer / ours:.1f}x)")

        short = "recording.duration=1", "scenarios={healthy=[]}", "structure.dofs=12"
        plain = (
            "vary={}",
            "excitation={kind='white-noise', at='roof'}",
            "recording={rate=250, duration=40, noise=0.1}",
            "scenarios={healthy=[], brace='dp3'}",
        )
        costs = {
            "asce-field, 2,100 runs": generate("asce-field", "runs=300"),
            "the same without variation": generate("asce-field", "runs=300", "vary={}"),
            "asce-field, two cores": generate("asce-field", "runs=300", cores=2),
            "asce-everyday, 2,000 runs": generate("asce-everyday", "runs=1000"),
            "the same frame, plain": generate("asce-everyday", "runs=1000", *plain),
            "10,000 varied runs of 1 s": generate("asce-field", *short, "runs=10000", repeats=1),
            "100,000": generate("asce-field", *short, "runs=100000", repeats=1),
        }
    print_table([("", "s", "MB"), *((what, f"{s:.2f}", f"{mb:.0f}") for what, (s, mb) in costs.items())])
