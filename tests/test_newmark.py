"""ss.newmark against closed forms and other solvers."""

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, sparse

import structsim as ss
from structsim.solvers import direct


def error(ours, exact):
    return np.linalg.norm(ours - exact) / np.linalg.norm(exact)


def exact_motion(M, C, K, force, dt, u0=None, v0=None):
    """The matrix exponential, for a force that is linear between samples."""
    n, inverse = len(M), np.linalg.inv(M)
    A = np.block([[np.zeros((n, n)), np.eye(n)], [-inverse @ K, -inverse @ C]])
    B = np.vstack([np.zeros((n, n)), inverse])
    system = A, B, np.vstack([np.eye(2 * n), A[n:]]), np.vstack([np.zeros((2 * n, n)), inverse])
    start = None if u0 is None else np.concatenate([u0, v0])
    return np.split(signal.lsim(system, force.T, np.arange(force.shape[1]) * dt, start)[1].T, 3)


def random_system(rng, n, classical):
    M, K, C = ((a := rng.normal(size=(n, n))) @ a.T + n * np.eye(n) for _ in range(3))
    K *= 400
    return M, 0.3 * M + 1e-3 * K if classical else 0.5 * C, K


@pytest.fixture(params=["folded", "sparse"])
def either_direct(request, monkeypatch):
    if request.param == "sparse":
        monkeypatch.setattr(direct, "FOLD_LIMIT", 0)


@given(st.integers(0, 10**6), st.integers(2, 20), st.integers(2, 70), st.booleans(), st.booleans())
def test_any_system_matches_the_matrix_exponential(seed, n, samples, classical, as_sparse):
    rng = np.random.default_rng(seed)
    matrices, force, (u0, v0) = random_system(rng, n, classical), rng.normal(size=(n, samples)), rng.normal(size=(2, n))
    given_as = map(sparse.coo_array if as_sparse else np.array, matrices)
    history = ss.newmark(*given_as, force, 0.02, u0=u0 / 400, v0=v0 / 20)
    assert history.method == ("modal" if classical else "direct")
    ours = history.displacement, history.velocity, history.acceleration
    assert max(map(error, ours, exact_motion(*matrices, force, 0.02, u0 / 400, v0 / 20))) < 1e-6


def test_the_sparse_path_chooses_enough_substeps(monkeypatch):
    monkeypatch.setattr(direct, "FOLD_LIMIT", 0)
    M, C, K = (matrix.toarray() for matrix in ss.structures.asce().matrices())
    C[0, 0] += 2e4
    force = np.zeros((12, 1500))
    force[9] = np.random.default_rng(0).normal(size=1500)
    assert error(ss.newmark(M, C, K, force, 0.004).acceleration, exact_motion(M, C, K, force, 0.004)[2]) < 1e-3


@pytest.mark.parametrize("zeta", [0, 0.05, 0.9])
def test_step_response_of_an_oscillator(zeta):
    history = ss.newmark(2, 2 * zeta * 2 * 10, 200, np.full(500, 6.0), 0.01)
    t, damped = history.time, 10 * np.sqrt(1 - zeta**2)
    expected = 0.03 * (1 - np.exp(-10 * zeta * t) * (np.cos(damped * t) + 10 * zeta / damped * np.sin(damped * t)))
    np.testing.assert_allclose(history.displacement[0], expected, atol=1e-8)


def test_a_free_body_accelerates():
    history = ss.newmark(
        np.diag([1.0, 3.0]), None, 50 * np.array([[1, -1], [-1, 1]]), np.full(200, 8.0), 0.01, inputs=0
    )
    np.testing.assert_allclose([0.25, 0.75] @ history.displacement, history.time**2, atol=1e-7)


@pytest.mark.parametrize("classical", [True, False])
@pytest.mark.parametrize(("beta", "gamma", "order"), [(1 / 4, 0.5, 2), (1 / 6, 0.5, 2), (0, 0.5, 2), (0.3025, 0.6, 1)])
def test_order_of_convergence(either_direct, classical, beta, gamma, order):
    rng = np.random.default_rng(1)
    matrices, force = random_system(rng, 3, classical), rng.normal(size=(3, 60))
    exact, counts = exact_motion(*matrices, force, 0.01)[0], [16, 32, 64]
    runs = [ss.newmark(*matrices, force, 0.01, beta=beta, gamma=gamma, substeps=count) for count in counts]
    slope = np.polyfit(np.log(counts), np.log([error(run.displacement, exact) for run in runs]), 1)[0]
    assert slope == pytest.approx(-order, abs=0.05)


def test_one_substep_reproduces_chopras_table():
    """Dynamics of Structures, example 5.3: average acceleration, a half-sine pulse and a step of 0.1 s."""
    force = np.where(np.arange(11) <= 6, 10 * np.sin(np.pi * np.arange(11) / 6), 0)
    history = ss.newmark(0.2533, 0.1592, 10, force, 0.1, substeps=1)
    table = [0, 0.0437, 0.2326, 0.6121, 1.0825, 1.4309, 1.4231, 0.9622, 0.1908, -0.6044, -1.1442]
    np.testing.assert_allclose(history.displacement[0], table, atol=2e-4)


def test_white_noise_variance_matches_the_lyapunov_equation():
    M, C, K = (matrix.toarray() for matrix in ss.structures.asce(damping=0.05).matrices())
    dt, inverse = 1e-3, np.linalg.inv(M)
    A = np.block([[np.zeros((12, 12)), np.eye(12)], [-inverse @ K, -inverse @ C]])
    b = np.concatenate([np.zeros(12), inverse[9] + inverse[10]])
    expected = np.diagonal(scipy.linalg.solve_continuous_lyapunov(A, -np.outer(b, b)))
    force = np.random.default_rng(2).normal(size=2_000_000) / np.sqrt(dt)
    history = ss.newmark(M, C, K, force, dt, inputs=np.eye(12)[[9]].T + np.eye(12)[[10]].T)
    found = np.concatenate([history.displacement.var(axis=1), history.velocity.var(axis=1)])
    np.testing.assert_allclose(found, expected, rtol=0.04)


@pytest.mark.parametrize("turned", [False, True])
@pytest.mark.parametrize("classical", [True, False])
def test_massless_dofs_match_static_condensation(either_direct, classical, turned):
    rng = np.random.default_rng(4)
    K = random_system(rng, 5, True)[2]
    follow = -np.linalg.solve(K[3:, 3:], K[3:, :3])
    reduced, masses = K[:3, :3] + K[:3, 3:] @ follow, np.diag([1.0, 2, 3])
    damping = 0.4 * masses if classical else np.diag([3.0, 0, 0])
    force = rng.normal(size=(3, 200))
    turn = np.linalg.qr(rng.normal(size=(5, 5)))[0] if turned else np.eye(5)
    M, C, K = (turn @ matrix @ turn.T for matrix in (np.pad(masses, (0, 2)), np.pad(damping, (0, 2)), K))
    history = ss.newmark(M, C, K, force, 0.01, inputs=turn[:, :3], outputs=turn.T)
    ours = history.displacement, history.velocity, history.acceleration
    for found, exact in zip(ours, exact_motion(masses, damping, reduced, force, 0.01), strict=True):
        assert error(found, np.vstack([exact, follow @ exact])) < 1e-3


def test_a_force_on_a_massless_dof(either_direct):
    """Two springs in series, forced at their massless joint."""
    t = np.arange(2000) * 1e-3
    force, bend = np.sin(5 * t) ** 3, 25 * (6 * np.sin(5 * t) * np.cos(5 * t) ** 2 - 3 * np.sin(5 * t) ** 3)
    history = ss.newmark(np.diag([0, 1.0]), np.diag([0, 0.5]), [[400, -100], [-100, 100]], force, 1e-3, inputs=0)
    u, _, a = exact_motion(np.eye(1), 0.5 * np.eye(1), 75 * np.eye(1), force[None] / 4, 1e-3)
    assert error(history.displacement, np.vstack([force / 400 + u / 4, u])) < 1e-3
    assert error(history.acceleration[:, :-1], np.vstack([bend / 400 + a / 4, a])[:, :-1]) < 1e-3


def test_a_maxwell_damper(either_direct):
    force = np.random.default_rng(5).normal(size=300)
    history = ss.newmark(np.diag([2.0, 0]), np.diag([0, 8.0]), [[500, -200], [-200, 200]], force, 0.01, inputs=[0])
    A, B = np.array([[0, 0, 1.0], [25, -25, 0], [-250, 100, 0]]), np.array([[0], [0], [0.5]])
    states = signal.lsim((A, B, np.eye(3), np.zeros((3, 1))), force, history.time)[1].T
    rates = A @ states + B * force
    assert error(history.displacement, states[:2]) < 1e-3
    assert error(history.acceleration, np.array([rates[2], 25 * (rates[0] - rates[1])])) < 1e-3


def test_outputs_pick_rows_and_later_changes_to_the_force_do_not_count():
    rng = np.random.default_rng(6)
    matrices, force = random_system(rng, 6, True), np.asfortranarray(rng.normal(size=(6, 50)))
    force[:, :30] = force[2] = 0
    everything = ss.newmark(*matrices, force, 0.01).acceleration
    some = ss.newmark(*matrices, force, 0.01, outputs=[4, 1])
    force[:] = 0
    np.testing.assert_allclose(some.acceleration, everything[[4, 1]], atol=1e-12)
    assert not ss.newmark(*matrices, force, 0.01).acceleration.any()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"M": np.ones((2, 3))}, "M is not square"),
        ({"K": [[2, -1], [1, 2]]}, r"K is not symmetric: K\[0, 1\]"),
        ({"C": sparse.csr_array([[np.nan, 0], [0, 1]])}, "C is not finite"),
        ({"K": np.eye(3)}, "K and M disagree in size"),
        ({"M": np.diag([1, -1])}, "negative mass in row 1"),
        ({"M": [[1, 2], [2, 1]]}, "M is not positive semi-definite"),
        ({"M": np.diag([1, 0]), "K": np.diag([1, 0])}, "DOF 1 has no mass, damping or stiffness"),
        ({"force": np.ones((9, 2))}, "needs 2 rows"),
        ({"force": np.full((2, 9), np.inf)}, "force is not finite"),
        ({"force": np.ones((2, 9)) * 1j}, "real numbers"),
        ({"dt": 0}, "dt: should be greater than 0"),
        ({"outputs": [2]}, "outputs must be DOF numbers from 0 to 1"),
        ({"u0": [1]}, "u0 has 1 values"),
        ({"beta": 0, "substeps": 1, "dt": 3}, "unstable here under substeps=2"),
    ],
)
def test_bad_input_says_which(change, message):
    with pytest.raises(ss.InputError, match=message):
        ss.newmark(**{"M": np.eye(2), "C": None, "K": np.eye(2), "force": np.ones((2, 9)), "dt": 0.1, **change})
