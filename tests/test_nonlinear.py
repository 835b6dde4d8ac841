"""The nonlinear Newmark solver: against OpenSees, against the balance of energy, and in batches."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import integrate

import structsim as ss
from benchmarks.energy import energies
from structsim.kernels.maxwell import end_force
from structsim.kernels.nonlinear.dampers import ACCURACY
from structsim.laws import viscous_damper
from structsim.solvers.nonlinear import batch
from structsim.solvers.simulation import Simulation
from tests.support import BURST, STEEL, building, error

SHAPES = [{"box": (0.25, 0.01)}, {"h": (0.3, 0.25, 0.01, 0.014)}, {"pipe": (0.3, 0.01)}, {"rectangle": (0.16, 0.12)}]


def random_case(seed):
    """A small frame with some of everything, and a burst that takes it well past yield."""
    rng = np.random.default_rng(seed)
    space, braced, damped = seed % 2, seed % 3 == 0, seed % 4 < 2
    dampers = {"coefficient": rng.uniform(1e4, 6e4), "exponent": rng.uniform(0.3, 1.2), "stiffness": 1e7}
    frame = ss.structures.frame(
        {"x": rng.uniform(4, 6, rng.integers(1, 3)).tolist(), **({"y": [4.5]} if space else {})},
        rng.uniform(3, 4, rng.integers(2, 4)).tolist(),
        SHAPES[rng.integers(4)],
        {"h": (0.3, 0.15, 0.008, 0.012)},
        rng.uniform(1e4, 2e4) * (1 + space),
        material={"yield_stress": rng.uniform(150e6, 250e6), "hardening": rng.choice([0.005, 0.01, 0.05])},
        braces={"area": 3e-4} if braced else None,
        dampers=dampers if damped else None,
        gravity=seed % 5 > 0,
        rigid_floors=bool(rng.integers(2)),
        damping=0.02 if seed % 6 == 5 else {"ratio": 0.03, "modes": (1, 3)},
    )
    frame = frame.damaged(members="storey-2", loss=rng.uniform(0, 0.5))
    if seed % 3 == 1:
        frame = frame.damaged(members=frame.groups["storey-1/beams"][0], release="end")
    bursts = [ss.Record(np.convolve(rng.normal(size=150), np.hanning(9), "same") * np.hanning(150), 0.02) for _ in "xy"]
    shake = ss.Recorded(records=[bursts[: 1 + space]], pga=11.0 if space else 15.0)
    if seed % 7 == 6:
        shake = ss.ForceHistory(at={"floors": 2}, values=[1e5 * bursts[0].acceleration], dt=0.02, units="N")
    return frame, shake


@pytest.mark.parametrize("seed", range(12))
def test_a_random_frame_past_yield_agrees_with_opensees(seed):
    recording = {"rate": 50, "duration": 4, "store": ["acceleration", "displacement"]}
    ours, theirs = (
        ss.simulate(*random_case(seed), recording=recording, step=0.005, solver=name) for name in ("auto", "opensees")
    )
    assert ours.status == theirs.status == "ok"
    assert np.nanmax(theirs.results["ductility"]) > 3
    assert ours.results.keys() == theirs.results.keys()
    assert error(ours.acceleration, theirs.acceleration) < 0.005
    assert error(ours.displacement, theirs.displacement) < 0.001
    np.testing.assert_allclose(ours.results["peak_drift"], theirs.results["peak_drift"], rtol=0.005)
    np.testing.assert_allclose(ours.results["residual_drift"], theirs.results["residual_drift"], atol=1e-4)
    for name in ours.results.keys() - {"yielded", "retried_steps", "residual_drift"}:
        expected = theirs.results[name]
        np.testing.assert_allclose(ours.results[name], expected, atol=0.01 * np.nanmax(expected), err_msg=name)
    assert (ours.results["yielded"] == theirs.results["yielded"])[abs(theirs.results["ductility"] - 1) > 0.01].all()


@pytest.mark.parametrize("seed", range(12))
def test_the_work_of_the_load_is_all_accounted_for(seed):
    frame, shake = random_case(seed)
    found = energies(Simulation(frame, shake, None, ss.Recording(rate=50, duration=3), 0.0025))
    assert found["plastic"] > 0.1 * found["input"]
    assert sum(found.values()) - found["input"] == pytest.approx(found["input"], rel=0.003)


def mixed_batch():
    """Records of different lengths and strengths, one of which topples the frame."""
    frame = building(material=STEEL | {"hardening": 1e-3}, gravity=True, dampers={"coefficient": 1e4, "stiffness": 1e7})
    rng = np.random.default_rng(0)
    waves = [rng.normal(size=100 + 9 * k) * (300 if k == 3 else k) for k in range(1, 20)]
    return frame, [ss.Record(wave, 0.02) for wave in waves], {"recording": {"rate": 50}, "step": 0.005}


def test_a_run_does_not_depend_on_its_batch_mates_even_if_they_collapse():
    frame, records, options = mixed_batch()
    together = ss.simulate_batch(frame, ss.Recorded(records=records), seeds=range(19), **options)
    assert together[2].status.startswith("it collapsed")
    assert together[2].acceleration is None
    assert sum(run.status == "ok" and run.results["yielded"].any() for run in together) > 8
    for record, run in zip(records, together, strict=True):
        alone = ss.simulate(frame, ss.Recorded(records=record), **options)
        np.testing.assert_equal(
            (alone.status, alone.acceleration, alone.results), (run.status, run.acceleration, run.results)
        )


def test_a_full_pool_of_influences_changes_nothing(monkeypatch):
    frame, records, options = mixed_batch()
    usual = ss.simulate(frame, ss.Recorded(records=records[12]), **options)
    monkeypatch.setattr(batch, "_POOL", 20)
    np.testing.assert_equal(ss.simulate(frame, ss.Recorded(records=records[12]), **options).results, usual.results)


def test_a_frame_that_cannot_carry_its_weight_says_so():
    frame = building(material={"yield_stress": 2e6, "hardening": 1e-4}, gravity=True, braces=None)
    run = ss.simulate(frame, ss.Recorded(records="synthetic-ordinary"), recording={"rate": 50}, step=0.01)
    assert run.status.startswith(("it did not converge", "it collapsed"))


@pytest.mark.parametrize("damping", [0, 0.02, {"ratio": 0.02, "modes": (1, 3)}])
def test_while_elastic_it_is_the_linear_solver(damping):
    frame = building(material=STEEL, damping=damping)
    options = {"excitation": ss.Impact(at={"floors": 2}, contact=0.05), "recording": {"rate": 100, "duration": 3}}
    options |= {"sensors": {"floors": [1, 2]}, "step": 0.0005}
    ours, linear = ss.simulate(frame, **options), ss.simulate(frame.elastic(), **options)
    assert error(ours.acceleration, linear.acceleration) < 0.003


def cantilever_with_an_arm(stiffer):
    """The arm carries the mass, and is so many times stiffer than steel."""
    builder = ss.Builder(material=ss.Material(density=0, yield_stress=250e6), plane="xz")
    for name, x, z in (("base", 0, 0), ("tip", 0, 3), ("end", 1, 3.5)):
        builder.node(name, x, 0, z)
    builder.support("base")
    section = ss.Section(box=(0.25, 0.01))
    builder.beam("column", "base", "tip", section, web=(1, 0, 0))
    builder.beam("arm", "tip", "end", section, material=ss.Material(density=0, modulus=2e11 * stiffer))
    builder.mass("end", 5e3)
    builder.sensors(ss.Places(nodes="end"))
    return builder.build({"ratio": 0.02, "frequencies": (1, 5)}, gravity=True)


@pytest.mark.parametrize("stiffer", [1e6, 1e8])
def test_a_nearly_rigid_member_costs_no_accuracy(stiffer):
    """Its deformation is under the rounding of a step's correction. Its forces follow from equilibrium alone."""
    shake = ss.Recorded(records=BURST, pga=15.0)
    options = {"recording": {"rate": 50, "duration": 3}, "step": 0.01}
    rigid, stiff = (ss.simulate(cantilever_with_an_arm(factor), shake, **options) for factor in (stiffer, 1e4))
    assert rigid.results["ductility"][0] > 2
    assert error(rigid.acceleration, stiff.acceleration) < 2e-4
    np.testing.assert_allclose(rigid.results["peak_stress"], stiff.results["peak_stress"], rtol=1e-3)


@pytest.mark.parametrize("damping", [0, 0.02])
def test_rounding_does_not_build_up_in_a_long_free_vibration(damping):
    frame = building(material=STEEL, damping=damping)
    options = {"excitation": ss.Impact(at={"floors": 2}, contact=0.05), "sensors": {"floors": [2]}, "step": 0.002}
    motion = ss.simulate(frame, recording={"rate": 100, "duration": 600}, **options).acceleration
    early, late = motion[0, 1000:6000].std(), motion[0, -5000:].std()
    assert late == (pytest.approx(0, abs=1e-20) if damping else pytest.approx(early, rel=0.01))


def test_dampers_that_lock_under_faint_shaking_agree_with_the_newton_solver():
    """They then act as stiff springs side by side, between which the sweeps share the force only slowly."""
    frame = building(material=STEEL, damping=0, dampers={"coefficient": 4e3, "exponent": 0.35, "stiffness": 1e7})
    shake = ss.Recorded(records=BURST, pga=1e-5)
    recording = {"rate": 50, "duration": 5}
    with_forces = recording | {"store": ["acceleration", "force"], "members": "storey-1/columns"}
    ours, newton = (ss.simulate(frame, shake, recording=own, step=0.01) for own in (recording, with_forces))
    assert error(ours.acceleration, newton.acceleration) < 2e-4


def test_a_run_leaves_its_threads_arithmetic_as_it_was():
    ss.simulate(building(material=STEEL), ss.Recorded(records=BURST), recording={"rate": 50}, step=0.01)
    assert np.float64(1e-300) * 1e-20 > 0


def frame_with_a_leaning_column(as_truss):
    """A cantilever that holds up a heavy, pinned column, which is near to yield under its weight."""
    builder = ss.Builder(material=ss.Material(density=0, yield_stress=250e6), plane="xz")
    for name, x, z in (("base", 0, 0), ("tip", 0, 3), ("pin", 4, 0), ("head", 4, 3)):
        builder.node(name, x, 0, z)
    builder.support("base")
    builder.support("pin", ["x", "z"])
    builder.beam("cantilever", "base", "tip", ss.Section(box=(0.25, 0.01)), web=(1, 0, 0))
    builder.truss("link", "tip", "head", ss.Section(area=1e-2))
    add = builder.truss if as_truss else builder.beam
    add("leaning", "pin", "head", ss.Section(rectangle=(0.05, 0.05)))
    builder.mass("head", 6e4)
    builder.sensors(ss.Places(nodes="head"))
    return builder.build({"ratio": 0.02, "frequencies": (1, 5)}, gravity=True)


def test_a_truss_that_yields_has_the_p_delta_of_a_pinned_beam():
    shake = ss.Recorded(records=[(BURST, BURST)], directions=("x", "z"), pga=5.0)
    recording = {"rate": 50, "duration": 3, "store": ["displacement"]}
    truss, beam = (
        ss.simulate(frame_with_a_leaning_column(as_truss), shake, recording=recording, step=0.002)
        for as_truss in (True, False)
    )
    assert truss.results["ductility"][2] > 2
    assert error(truss.displacement, beam.displacement) < 1e-5


@given(st.floats(6, 11), st.floats(3, 6), st.floats(0.15, 2), st.floats(-1, 1), st.floats(-1, 1), st.floats(-1, 1))
@example(6.025, 3.38, 0.198, 0.268, -0.928, 0.439)  # in these two, the error of one long sub-step vanishes by chance
@example(6.19, 3.718, 1.5, 0.355, -0.942, 0.811)
@example(6, 3, 1.5, 0, 1, 0)  # the force starts and ends near zero
def test_a_dampers_step_matches_an_ode_solver(log_k, log_c, exponent, before, v0, v1):
    k, c = 10**log_k, 10**log_c
    force = np.sign(before) * c * abs(before) ** exponent

    def rate(t, f):
        # The law's slope is infinite at no force, where the ODE solver would crawl. So it is rounded there, over a
        # hundredth of the tolerance.
        dashpot = f / c * np.hypot(f / c, 1e-5) ** (1 / exponent - 1)
        return k * (v0 + (v1 - v0) * t / 0.01 - dashpot)

    exact = integrate.solve_ivp(rate, (0, 0.01), [force], "Radau", rtol=1e-7, atol=1e-7 * c).y[0, -1]
    assert end_force(k, c, exponent, force, v0, v1, 0.01, ACCURACY)[0] == pytest.approx(exact, abs=1e-3 * c)


@pytest.mark.parametrize("exponent", [1.4, 2])
@pytest.mark.parametrize("speed", [1e-76, 1e-20, 1e-9, 1])
def test_a_stiff_damper_that_comes_to_rest_lets_go_of_its_force(exponent, speed):
    force = 3e4 * speed**exponent
    negligible = 1e-3 * force + 1e-10 * (1e11 * speed * 0.01)  # the second is of what the spring alone would take
    law = viscous_damper.MaxwellConstants(1e11, 3e4, float(exponent))
    for before in (float(speed), 0.0):
        assert abs(end_force(*law, float(force), before, 0.0, 0.01, ACCURACY)[0]) <= negligible
        state = viscous_damper.MaxwellState(0.0, before, float(force))
        assert abs(viscous_damper.trial(law, state, before * 0.01 / 2, 0.01)[0]) <= negligible


def test_generate_verifies_runs_in_opensees(cli):
    Path("study.toml").write_text(
        """
        runs = 3
        step = 0.005
        excitation = { kind = "hht", records = "synthetic-near-fault", pga = 8 }
        recording = { rate = 50, duration = 4, noise = 0.2 }
        scenarios = { healthy = [], soft = [{ members = "storey-1", loss = 0.3 }] }
        [structure]
        kind = "frame"
        bays = [5]
        storeys = [3.5, 3]
        columns = { box = [0.25, 0.01] }
        beams = { h = [0.3, 0.15, 0.008, 0.012] }
        floor_mass = 3e4
        material = { yield_stress = 235e6 }
        damping = { ratio = 0.02, modes = [1, 2] }
        """
    )
    printed = cli("structsim", "generate", "study.toml", "-o", "data.h5", "--verify", 2).out
    with ss.open_dataset("data.h5") as data:
        checks = data.verification
    assert [check["scenario"] for check in checks] == ["healthy", "soft"]
    assert all(0 < check["acceleration"] < 0.005 and check["roof_displacement"] < 0.001 for check in checks)
    assert f"{checks[0]['acceleration']:.4%}" in printed
    cli("structsim", "generate", "study.toml", "-o", "data.h5", "--set", "runs=4")
    assert f"{checks[1]['acceleration']:.4%}" in cli("structsim", "info", "data.h5").out
    mixed = cli(
        "structsim", "generate", "study.toml", "-o", "data.h5", "--set=runs=5", "--set=solver=opensees", status=2
    )
    assert "solver differs" in mixed.err
