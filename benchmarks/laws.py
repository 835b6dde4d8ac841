"""Each law's trial in a loop over 16 runs, as the solver calls it: processor time for each fibre and run."""

import re
import time
from typing import Any

import numba
import numpy as np

from structsim import laws
from structsim.kernels.simd import LANES
from structsim.output.terminal import print_table

FIBRES = 8  # few enough for their states to stay in the first cache
STEPS = 500
DT = 0.01  # s
STROKE = 0.01  # m; stands for the yield strain of a law without one
DUCTILITY = 4.0  # the greatest amplitude, in yield strains

HINGE = {
    "stiffness": 1e7,
    "strength": 1e5,
    "plastic_deformation": 0.03,
    "falling_deformation": 0.15,
    "energy_capacity": 20,
}
LAWS = (
    laws.Bilinear(stiffness=200e9, strength=400e6),
    laws.SmoothSteel(yield_stress=400e6, isotropic_tension=0.02, isotropic_compression=0.02),
    laws.ConcreteNoTension(strength=30e6),
    laws.Concrete(strength=30e6),
    laws.Hysteretic(backbone=[(0.01, 1e5), (0.04, 1.2e5), (0.1, 3e4)], pinch_force=0.3, unloading_decay=0.3),
    laws.IMKBilinear(**HINGE),
    laws.IMKPinching(**HINGE),
    laws.BoucWen(stiffness=1e7, strength=1e5),
    laws.Gap(contact_stiffness=1e7, gap=0.01, strength=1e5),
    laws.Viscous(coefficient=1e6, exponent=0.4),
    laws.ViscousDamper(spring=1e8, coefficient=1e6, exponent=0.4),
)


# Each field of the state is named in the source, because a loop over the fields inside the loop over the runs keeps
# the compiler from vectorising well. A step writes to the other copy of the state, as a solver's trial does.
_SWEEP = """
def sweep(constants, fibres, history):
    for step in range(0, len(history), 2):
{there}{back}
"""
_STEP = """
        factor = history[{step}]
        for index in range(len(fibres)):
            fibre = fibres[index]
            for lane in range(LANES):
                strain = factor * fibre.amplitude[lane]
                stress, tangent, after = trial(constants, State({old}), strain, DT)
                {new} = after
                fibre.stress[lane] = stress
                fibre.tangent[lane] = tangent
"""


def compiled_sweep(law: laws.Law) -> Any:
    """A loop that takes every fibre of every run through a history."""
    rest = law.at_rest()
    first, second = ("".join(f"fibre.states[{copy}, {field}, lane], " for field in range(len(rest))) for copy in (0, 1))
    there = _STEP.format(step="step", old=first, new=second)
    back = _STEP.format(step="step + 1", old=second, new=first)
    names = {"trial": type(law).trial, "State": type(rest), "LANES": LANES, "DT": DT}
    exec(_SWEEP.format(there=there, back=back), names)
    return numba.njit(error_model="numpy", fastmath={"contract"}, _nrt=False)(names["sweep"])


def nanoseconds(sweep: Any, law: laws.Law, ductility: float) -> float:
    """The least time of a trial and its commit, over several histories with amplitudes up to `ductility`."""
    random = np.random.default_rng(0)
    history = np.sin(0.1 * np.arange(STEPS)) * np.linspace(0, 1, STEPS)
    size = law.yield_strain or STROKE
    largest = ductility * size
    rest = law.at_rest()
    # The compiler knows a record's shape, and so that its rows do not overlap. Otherwise it does not vectorise.
    rows = [(name, float, LANES) for name in ("amplitude", "stress", "tangent")]
    record = np.dtype([("states", float, (2, len(rest), LANES)), *rows])
    times = []
    for _ in range(5):
        fibres = np.zeros(FIBRES, record)
        fibres["states"] = np.array(rest)[:, None]
        fibres["amplitude"] = largest * random.uniform(-1, 1, (FIBRES, LANES))
        start = time.process_time()
        sweep(law.constants(), fibres, history)
        times.append(time.process_time() - start)
    return 1e9 * min(times) / (STEPS * FIBRES * LANES)


def main() -> None:
    rows = [["law", "elastic, ns", "yielding, ns", "vectorised"]]
    for law in LAWS:
        sweep = compiled_sweep(law)
        elastic = nanoseconds(sweep, law, 0.5)
        yielding = nanoseconds(sweep, law, DUCTILITY)
        code = sweep.inspect_llvm(sweep.signatures[0])
        has_vectors = re.search(r"<\d+ x double>", code)
        vectorised = has_vectors and "@llvm.pow" not in code  # the C library takes one number at a time
        rows.append([law.kind, f"{elastic:.1f}", f"{yielding:.1f}", "yes" if vectorised else "no"])
    print_table(rows)


if __name__ == "__main__":
    main()
