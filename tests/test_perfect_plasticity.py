"""Steel without hardening in the nonlinear solver, against closed forms and OpenSees."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import structsim as ss
from tests.support import BURST, building, error

MODULUS = 200e9
STRENGTH = 250e6
MASS = 2e4
SPAN = 3.0
DEPTH, WIDTH = 0.12, 0.08
RECORDING = {"rate": 200, "duration": 2, "store": ["acceleration", "displacement"]}


def steel(excess=0.0):
    return ss.Material(modulus=MODULUS, density=0, yield_stress=STRENGTH * (1 + excess), hardening=0)


def bars_in_series(*excesses):
    """A mass on a line of bars of 1 cm2, whose joints have no mass."""
    builder = ss.Builder()
    builder.support(builder.node(0, 0, 0, 0))
    for number, excess in enumerate(excesses, 1):
        builder.support(builder.node(number, SPAN * number / len(excesses), 0, 0), ["y", "z"])
        builder.truss(f"bar-{number}", number - 1, number, ss.Section(area=1e-4), material=steel(excess))
    builder.mass(len(excesses), MASS)
    builder.sensors(ss.Places(nodes=str(len(excesses))))
    return builder.build(0)


def upright_beam(base, top, excess=0.0):
    """Two members with a mass between them. The lower one is stronger by `excess`."""
    builder = ss.Builder(plane="xz")
    for name, height in (("base", 0), ("mass", SPAN / 2), ("top", SPAN)):
        builder.node(name, 0, 0, height)
    section = ss.Section(rectangle=(DEPTH, WIDTH))
    builder.beam("lower", "base", "mass", section, material=steel(excess), web=(1, 0, 0))
    builder.beam("upper", "mass", "top", section, material=steel(), web=(1, 0, 0))
    builder.support("base", base)
    if top:
        builder.support("top", top)
    builder.mass("mass", MASS)
    builder.sensors(ss.Places(nodes="mass"))
    return builder.build(0)


def under_sudden_load(structure, force, step=0.001):
    """The ground starts to accelerate steadily, which is a constant force on the mass."""
    push = ss.Record(np.full(380, -force / MASS), 0.005)
    run = ss.simulate(structure, ss.Recorded(records=push), recording=RECORDING, step=step)
    assert run.status == "ok"
    return run


@given(st.floats(0.55, 0.9))
def test_an_oscillator_under_a_sudden_load_reaches_the_ductility_of_the_energy_balance(share):
    """The load's work P u equals R (u - u_y / 2) at the peak, so the ductility is 1 / (2 (1 - P / R))."""
    run = under_sudden_load(bars_in_series(0), share * STRENGTH * 1e-4)
    assert run.results["ductility"][0] == pytest.approx(1 / (2 * (1 - share)), rel=0.002)
    assert run.results["peak_stress"][0] == pytest.approx(STRENGTH, rel=1e-9)


@pytest.mark.parametrize("excesses", [(2e-5, 0), (0, 2e-5), (1e-3, 0), (4e-5, 0, 8e-5)])
def test_only_the_weakest_of_bars_in_series_flows(excesses):
    """The oscillator's ductility is 10, and one bar takes all of its plastic stretch."""
    run = under_sudden_load(bars_in_series(*excesses), 0.95 * STRENGTH * 1e-4, step=0.005)
    expected = np.where(np.array(excesses) == 0, 1 + 9 * len(excesses), 1)
    np.testing.assert_allclose(run.results["ductility"], expected, rtol=0.005)


@pytest.mark.parametrize(
    ("base", "top", "excess", "moments_a_span"),
    [
        (["x", "z", "ry"], [], 0, 2),  # a cantilever, loaded at half its height
        (["x", "z"], ["x"], 0, 4),
        (["x", "z"], ["x"], 3e-5, 4),  # two hinges side by side, of which the weaker must take all the turn
        (["x", "z", "ry"], ["x"], 0, 6),
        (["x", "z", "ry"], ["x", "ry"], 0, 8),
    ],
)
def test_a_mechanism_carries_the_collapse_load_of_plastic_theory(base, top, excess, moments_a_span):
    # Four layers of fibres with the rectangle's inertia lie at 1/8 and 3/8 of the depth, times 4 / sqrt(15).
    plastic_moment = STRENGTH * WIDTH * DEPTH**2 / 4 * 4 / np.sqrt(15)
    collapse_load = moments_a_span * plastic_moment / SPAN
    run = under_sudden_load(upright_beam(base, top, excess), 1.1 * collapse_load, step=0.005)
    resistance = MASS * np.abs(run.acceleration[0, 200:300])
    np.testing.assert_allclose(resistance, collapse_load, rtol=5e-4)
    if excess:
        assert run.results["ductility"][1] > 10 * run.results["ductility"][0]


def test_a_frame_too_weak_for_its_weight_gives_no_result():
    frame = building(material={"yield_stress": 1.2e7, "hardening": 0}, gravity=True, braces=None)
    run = ss.simulate(frame, ss.Recorded(records=BURST), recording={"rate": 50}, step=0.01)
    assert run.status.startswith("it did not converge under gravity")


@pytest.mark.parametrize("gravity", [False, True])
def test_a_braced_space_frame_agrees_with_opensees_at_a_tiny_hardening(gravity):
    def run(hardening, solver):
        frame = building(material={"yield_stress": 150e6, "hardening": hardening}, gravity=gravity)
        shake = ss.Recorded(records=[(BURST, BURST)], pga=25.0)
        return ss.simulate(frame, shake, recording=RECORDING | {"rate": 50}, step=0.005, solver=solver)

    ours, theirs = run(0, "auto"), run(1e-7, "opensees")
    assert ours.status == theirs.status == "ok"
    assert np.count_nonzero(theirs.results["ductility"] > 3) > 4
    assert error(ours.displacement, theirs.displacement) < 0.002
    assert error(ours.acceleration, theirs.acceleration) < 0.005
