"""The step that a nonlinear run chooses, and batches whose runs have different structures."""

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, sparse

import structsim as ss
from structsim.kernels.block_sparse import HEIGHT, BlockSparseRows, row_product, substitute, substitute_transposed
from structsim.kernels.simd import LANES, store
from structsim.solvers import step_choice
from structsim.solvers.nonlinear import solver
from structsim.solvers.nonlinear.factor import single_factor
from structsim.studies.plan import Plan

FRAME = {
    "kind": "frame",
    "bays": [6],
    "storeys": [4, 3.5],
    "columns": {"box": [0.25, 0.01]},
    "beams": {"h": [0.3, 0.15, 0.008, 0.012]},
    "floor_mass": 30e3,
    "material": {"yield_stress": 235e6},
    "gravity": True,
    "damping": {"ratio": 0.03, "modes": [1, 2]},
    "dampers": {"coefficient": 2e4, "exponent": 0.5, "stiffness": 1e7},
}
QUAKE = {"kind": "record", "records": "synthetic-near-fault", "pga": 6.0}
RECORDING = {"rate": 50, "duration": 3}
STOREYS = {"masses": [200e3] * 2, "stiffnesses": 1e8, "strengths": 1e6}
BEARING = {"kind": "bouc-wen", "stiffness": 2.5e7, "strength": 6e5, "hardening": 0.1}


def study(**changes):
    return ss.Study(**{"structure": FRAME, "excitation": QUAKE, "recording": RECORDING} | changes)


def relative_rms(found, reference):
    return (np.linalg.norm(found - reference, axis=1) / np.linalg.norm(reference, axis=1)).max()


@pytest.mark.parametrize(
    ("structure", "error"),
    [
        (FRAME, None),
        (FRAME, 0.001),
        ({"kind": "shear", **STOREYS}, None),
        ({"kind": "shear", **STOREYS, "isolator": {"mass": 200e3, "law": BEARING}}, 0.02),
    ],
)
def test_the_chosen_step_keeps_its_error(structure, error):
    arguments = study(structure=structure).healthy, QUAKE, None, RECORDING
    run = ss.simulate(*arguments, step=error and {"error": error})
    exact = ss.simulate(*arguments, step=run.results["time_step"] / 8)
    allowed = error or 0.005
    assert run.results["yielded"].any()
    assert allowed / 50 < run.results["step_error"] <= allowed
    assert relative_rms(run.acceleration, exact.acceleration) < allowed
    np.testing.assert_allclose(run.results["peak_drift"], exact.results["peak_drift"], rtol=allowed)
    assert not run.warnings


def test_the_chosen_step_follows_an_ode_solver():
    mass, stiffness, ratio = 1e3, 1e6, 0.01
    building = ss.structures.shear(masses=[mass], stiffnesses=stiffness, strengths=1e5, damping=ratio)
    recording = {"rate": 200, "duration": 2, "store": ["displacement", "excitation"]}
    run = ss.simulate(building, QUAKE, recording=recording)
    omega = np.sqrt(stiffness / mass)

    def rates(state, time):
        ground = np.interp(time, run.time, run.excitation[0])
        return state[1], -ground - 2 * ratio * omega * state[1] - omega**2 * state[0]

    exact = integrate.odeint(rates, [0, 0], run.time, hmax=1e-3, rtol=1e-8, atol=1e-12)[:, 0]
    assert relative_rms(run.displacement, exact[None]) < 0.01  # the recorded load is itself a little dulled


def test_the_logger_and_its_faults_do_not_choose_the_step():
    frame = study().healthy
    clean = ss.simulate(frame, QUAKE, recording=RECORDING)
    noisy = ss.simulate(frame, QUAKE, recording=RECORDING | {"noise": 2.0})
    fast = ss.simulate(frame, QUAKE, recording=RECORDING | {"rate": 400})
    assert noisy.results["step_error"] == clean.results["step_error"]
    assert fast.results["time_step"] == pytest.approx(1 / 800)  # two steps a sample, which is the least


def test_an_error_that_cannot_be_reached_is_a_warning(monkeypatch):
    monkeypatch.setattr(step_choice, "difference", lambda found, reference: 1.0)
    run = ss.simulate(study().healthy, QUAKE, recording=RECORDING | {"duration": 1})
    assert run.warnings == (step_choice.UNCONVERGED,)
    assert 1 / 96 < run.results["time_step"] * 50 <= 1 / 48


def test_a_residual_drift_whose_worst_point_changes_sides_is_no_error():
    def run(residual):
        results = {"peak_drift": np.array([0.02]), "residual_drift": np.array([residual])}
        return ss.Response("ok", 50, 1, (), results=results)

    assert step_choice.difference(run(0.001), run(-0.0011)) == pytest.approx(0.005)


def test_a_collapse_is_confirmed_at_a_second_step():
    run = ss.simulate(study().healthy, QUAKE | {"pga": 90.0}, recording=RECORDING)
    assert run.status_kind == "collapsed"
    assert run.results["time_step"] >= 0.005


def test_stages_choose_their_step_by_the_damage_that_they_leave():
    stages = [{"excitation": QUAKE, "duration": 3, "record": False}, {"excitation": {"kind": "wind"}, "duration": 4}]
    options = {"stages": stages, "recording": {"rate": 50}}
    building = ss.structures.shear(**STOREYS)
    run = ss.simulate(building, **options)
    exact = ss.simulate(building, **options, step=run.results["time_step"] / 8)
    np.testing.assert_allclose(run.results["peak_drift"], exact.results["peak_drift"], rtol=0.005)


@pytest.mark.parametrize(("step", "message"), [("coarse", "step: should be 'fine'"), ({"error": 5}, "step.error")])
def test_a_bad_step_is_named(step, message):
    with pytest.raises(ss.InputError, match=message):
        study(step=step)


def test_a_file_of_fine_steps_is_extended_with_those(tmp_path):
    path = tmp_path / "a.h5"
    ss.generate(study(step="fine", scenarios={"a": []}), path)
    assert ss.generate(study(scenarios={"a": [], "b": []}), path).computed == 1
    with ss.open_dataset(path) as data:
        assert "time_step" not in data
        np.testing.assert_array_equal(*data["acceleration"])
    with pytest.raises(ss.InputError, match="step differs"):
        ss.generate(study(scenarios={"a": [], "b": []}, step={"error": 0.005}), path)


def test_a_file_holds_each_runs_step_and_refuses_another_error(tmp_path):
    path = tmp_path / "a.h5"
    ss.generate(study(), path)
    assert ss.generate(study(step={"error": 0.005}), path).computed == 0
    with ss.open_dataset(path) as data:
        assert data["time_step"][0] == ss.simulate(study().healthy, QUAKE, recording=RECORDING).step
        assert 0 < data["step_error"][0] <= 0.005
    for step in ("fine", {"error": 0.01}):
        with pytest.raises(ss.InputError, match="differs"):
            ss.generate(study(step=step), path)


SCENARIOS = {
    "healthy": [],
    "soft": [{"members": "*", "loss": 0.4}],
    "weak": [{"members": "*", "strength_loss": 0.3}],
    "undamped": [{"dampers": "*", "loss": 1}],
    "random": [{"members": "*", "loss": {"uniform": [0.1, 0.5]}}],
}
WIDE = {"uniform": [0.8, 1.2]}


@pytest.mark.parametrize("step", [0.01, None])
def test_runs_of_different_structures_share_a_batch_and_keep_their_bits(step, monkeypatch):
    vary = {"member_stiffness": WIDE, "floor_mass": WIDE, "damping": {"uniform": [0.01, 0.05]}}
    plan = Plan(study(scenarios=SCENARIOS, runs=1, vary=vary, step=step))
    alone = [plan.cases.compute([run])[0] for run in plan.runs]
    sizes = []
    start = solver.NonlinearSolver.start
    monkeypatch.setattr(
        solver.NonlinearSolver, "start", lambda self, runs: sizes.append(len(runs)) or start(self, runs)
    )
    together = plan.cases.compute(plan.runs)
    assert max(sizes) == len(SCENARIOS)
    assert len(sizes) <= (1 if step else 5)
    assert all(status.ok and values["yielded"].any() for status, values in together)
    np.testing.assert_equal(together, alone)


@pytest.mark.parametrize(
    ("runs", "workers", "sizes"), [(2, 1, [16, 16]), (2, 4, [8] * 4), (12, 2, [12] * 16), (17, 1, [16] * 17)]
)
def test_scenarios_with_few_runs_fill_batches(runs, workers, sizes):
    scenarios = {f"loss {k}": [{"members": "*", "loss": 0.01 * k}] for k in range(1, 17)}
    plan = Plan(study(scenarios=scenarios, runs=runs, step=0.01))
    tasks = list(plan.tasks(range(len(plan.runs)), workers))
    assert [len(task) for task in tasks] == sizes
    assert sorted(row for task in tasks for row, _ in task) == list(range(len(plan.runs)))


@numba.njit
def product(matrix, x, out):
    for row in range(len(out)):
        store(out, row * LANES, row_product(matrix, row, x))


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.floats(0, 1))
def test_matrices_side_by_side_each_multiply_their_own_lane(seed, density):
    rng = np.random.default_rng(seed)
    height, width = 18, 10
    matrices = [rng.normal(size=(height, width)) * (rng.random((height, width)) < density**3) for _ in range(LANES)]
    x, out = rng.normal(size=(width, LANES)), np.empty((height, LANES))
    product(BlockSparseRows.side_by_side([BlockSparseRows.of(sparse.csr_array(one)) for one in matrices]), x, out)
    np.testing.assert_allclose(out, np.einsum("lij,jl->il", matrices, x), atol=1e-12)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), st.floats(0, 0.5), st.integers(1, 4 * HEIGHT))
def test_factors_side_by_side_each_solve_their_own_lane_to_the_bit(seed, density, size):
    rng = np.random.default_rng(seed)
    roots = rng.normal(size=(LANES, size, size)) * (rng.random((LANES, size, size)) < density)
    matrices = roots @ roots.transpose(0, 2, 1) + np.eye(size)
    factors = [single_factor(sparse.csr_array(one), 4 * HEIGHT)[0] for one in matrices]
    forces = rng.normal(size=(4 * HEIGHT, LANES)).astype(np.float32)

    def solved(factor):
        x = forces.copy()
        substitute_transposed(factor, 0, x)
        substitute(factor, x)
        return x[:size]

    together = solved(BlockSparseRows.side_by_side(factors))
    np.testing.assert_allclose(np.einsum("lij,jl->il", matrices, together), forces[:size], atol=1e-4)
    np.testing.assert_array_equal(together[:, 5], solved(factors[5])[:, 5])
