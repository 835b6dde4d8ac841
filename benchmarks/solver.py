"""ss.newmark on the benchmark frame: one force in, accelerations out, one core, set-up included."""

import dynaresp
import numpy as np
import scipy.linalg
from scipy import signal
from threadpoolctl import threadpool_limits

import structsim as ss
from benchmarks.timing import best
from structsim.arrays import Array
from structsim.output.terminal import print_table
from structsim.solvers.opensees.library import load_opensees

DT, ROOF = 0.001, 9
SLOW_STEPS = 10_000  # the stepping peers' cost a step does not depend on the length


def modal_lfilter(M: Array, C: Array, K: Array, force: Array, outputs: int) -> Array:
    """Average-acceleration Newmark is the bilinear transform of each mode, here written out to spare the peer time."""
    squares, shapes = scipy.linalg.eigh(K, M)
    c, k = np.einsum("im,im->m", shapes, C @ shapes) * DT / 2, squares * DT**2 / 4
    modal = np.empty((len(k), len(force)))
    for mode, share in enumerate(shapes[ROOF]):
        poles = [1 + c[mode] + k[mode], 2 * k[mode] - 2, 1 - c[mode] + k[mode]]
        modal[mode] = signal.lfilter([share, -2 * share, share], poles, force)
    return shapes[:outputs] @ modal


def spring_chain(size: int, force: Array) -> None:
    """OpenSees at its quickest: a tridiagonal system factored once, in one call, with nothing recorded."""
    ops = load_opensees()
    ops.wipe()
    ops.model("basic", "-ndm", 1, "-ndf", 1)
    ops.uniaxialMaterial("Elastic", 1, 1e8)
    ops.node(0, 0.0)
    ops.fix(0, 1)
    for node in range(1, size + 1):
        ops.node(node, 0.0, "-mass", 2500.0)
        ops.element("zeroLength", node, node - 1, node, "-mat", 1, "-dir", 1)
    ops.rayleigh(0.5, 0.0, 0.0, 0.0)
    ops.timeSeries("Path", 1, "-dt", DT, "-values", *force)
    ops.pattern("Plain", 1, 1)
    ops.load(size, 1.0)
    ops.constraints("Plain")
    ops.numberer("Plain")
    ops.system("BandSPD")
    ops.algorithm("Linear", "-factorOnce")
    ops.integrator("Newmark", 0.5, 0.25)
    ops.analysis("Transient")
    ops.analyze(len(force), DT)


def dyna_resp(M: Array, C: Array, K: Array, outputs: int) -> None:
    spec = dynaresp.SimulationSpec(
        system=dynaresp.MDOFSystem(M, C, K),
        load=dynaresp.loads.WhiteNoise(position=ROOF, rms=10),
        sensors=tuple(dynaresp.sensors.Accelerometer(position=dof) for dof in range(outputs)),
        time=np.arange(SLOW_STEPS) * DT,
        positions=np.arange(len(M)),
    )
    dynaresp.run_simulation(spec, seed=1)


def compare(dofs: int, outputs: int, steps: int) -> tuple[object, ...]:
    M, C, K = (matrix.toarray() for matrix in ss.structures.asce(dofs).matrices())
    force = np.random.default_rng(1).standard_normal(steps)
    force[0] = 0.0
    full = np.zeros((dofs, steps))
    full[ROOF] = force
    rows = range(outputs)
    same = ss.newmark(M, C, K, force, DT, inputs=[ROOF], outputs=rows, substeps=1).acceleration
    assert np.allclose(same, modal_lfilter(M, C, K, force, outputs), atol=1e-6 * same.std())

    ours = best(lambda: ss.newmark(M, C, K, force, DT, inputs=[ROOF], outputs=rows).acceleration, 20) / steps
    dense = best(lambda: ss.newmark(M, C, K, full, DT, outputs=rows).acceleration, 20) / steps
    peers = (
        best(lambda: modal_lfilter(M, C, K, force, outputs), 10) / steps,
        best(lambda: spring_chain(dofs, force[:SLOW_STEPS]), 3) / SLOW_STEPS,
        best(lambda: dyna_resp(M, C, K, outputs), 3) / SLOW_STEPS,
    )
    return (
        dofs,
        f"{steps:,}",
        f"{ours * 1e9:.1f}",
        f"{dense * 1e9:.1f}",
        *(f"{p * 1e9:,.0f} ({p / ours:.1f}x)" for p in peers),
    )


def main() -> None:
    with threadpool_limits(1):
        rows = [compare(*size, steps) for size in ((12, 12), (120, 16)) for steps in (40_000, 200_000, 800_000)]
    print("ns a step")
    print_table(
        [("DOF", "steps", "ours", "with a (dof, time) force", "modal lfilter", "OpenSeesPy", "DynaResp"), *rows]
    )
