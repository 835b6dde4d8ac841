"""The balance of energy in a nonlinear run. Each term is summed by its own definition, step by step."""

import numpy as np

from structsim.kernels.nonlinear import dampers
from structsim.kernels.nonlinear.state import BASIC
from structsim.kernels.simd import LANES
from structsim.model import gravity, members
from structsim.model.damping import Rayleigh
from structsim.model.integration import lobatto
from structsim.solvers.nonlinear.batch import fibre_stresses, take_steps
from structsim.solvers.simulation import Draw, Simulation


def energies(simulation: Simulation) -> dict[str, float]:
    """In joules, from rest to the end of the recording. The others should add up to "input"."""
    solver, structure = simulation.solver, simulation.structure
    model, frame, assembly, p_delta = solver.model, structure.frame, structure.assembly, structure.p_delta
    run = solver.schedule(simulation.load(Draw(0)))
    batch, _, _ = solver.start([run])
    steel, rate, place = model.tables.members, solver.dynamic.rate, np.argsort(model.order)

    damping = structure.damping_matrix()
    if isinstance(structure.damping, Rayleigh):
        damping = damping - structure.rayleigh[1] * p_delta.stiffness
    shape, count = members.geometry(frame), len(frame.members)
    twist = members.stiffness_roots(frame, shape)[:, 1] * np.sqrt(structure.moduli)[:, None]
    volume = batch.elements.volume[:count] / np.where(structure.moduli, structure.moduli, 1)
    elastic_rest = volume[:, None] * (lobatto(3).weights - steel.weights)  # what short hinges leave of the beam
    share, z, y = steel.fibres[steel.shape].transpose(1, 0, 2)
    volume = volume[:, None, None] * steel.weights[:, :, None] * share[:, None]
    hardening = (steel.hardening / (1 - steel.hardening))[:, None, None]
    axial = model.tables.rows[BASIC * p_delta.members]

    def state() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        x = batch.x[batch.parts.last :, 0][: structure.size]
        stress = structure.moduli[p_delta.members] * (axial @ x) - batch.plastic[p_delta.members, 0, 0]
        shears = np.repeat(batch.columns.stiffness * stress, 2) * (p_delta.sway @ x[place])
        return x[place], batch.steel.histories["fibres"][batch.steel.entry[:, 0]], p_delta.sway.T @ shears

    def stored(u: np.ndarray, plastic: np.ndarray) -> float:
        stress = fibre_stresses(model, u[model.order], plastic, np.ones(count, bool))
        turns = np.einsum("mk,mk->m", twist, (assembly.motion @ u).reshape(-1, 6)[shape.ends].reshape(-1, 12))
        resultants = np.einsum("msf,imf->ims", stress, [share, share * z, share * y])
        in_fibres = (volume * (stress**2 + hardening * plastic**2)).sum()
        return float(in_fibres + (elastic_rest * resultants**2).sum() + turns @ turns) / 2

    totals = dict.fromkeys(("input", "viscous", "plastic", "gravity"), 0.0)
    weight, strength = assembly.motion.T @ gravity.weights(frame).ravel() * frame.gravity, steel.strength[:, None, None]
    u, plastic, shears = state()
    at_rest, loads = stored(u, plastic), run.loads(0, run.recorded.stop)
    for step in range(1, loads.shape[1]):
        take_steps(model, batch, solver.dynamic, step, np.repeat(loads[None, :, step, None], LANES, axis=2))
        before, (u, plastic, shears) = (u, plastic, shears), state()
        moved, flowed = u - before[0], batch.steel.touched[:count]
        totals["input"] += moved @ simulation.loading.pattern @ loads[:, step - 1 : step + 1].mean(axis=1)
        totals["viscous"] += moved @ (damping @ moved) / solver.dt
        totals["plastic"] += (volume[flowed] * strength[flowed] * np.abs(plastic[flowed] - before[1][flowed])).sum()
        totals["gravity"] += moved @ ((shears + before[2]) / 2 - weight)
    velocity = batch.x[batch.parts.w :, 0][place] - rate * u
    return totals | {
        "kinetic": velocity @ (assembly.mass @ velocity) / 2,
        "strain": stored(u, plastic) - at_rest,
        "dampers": batch.dashpots[0, :, dampers.ENERGY].sum(),
    }
