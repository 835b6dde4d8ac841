"""Excitation, sensors and `simulate`."""

import numpy as np
import pytest
from scipy import signal

import structsim as ss
from structsim.model.places import locate
from structsim.solvers.simulation import Simulation
from tests.support import oscillator

ALL = ("acceleration", "velocity", "displacement", "drift", "excitation")


@pytest.mark.parametrize("dofs", [12, 120])
@pytest.mark.parametrize("at", ["roof", "ground", {"nodes": "41", "directions": ["y"]}])
def test_a_recording_follows_the_continuous_frequency_response(dofs, at):
    frame = ss.structures.asce(dofs, damping=0.03).damaged("dp5")
    noise = ss.WhiteNoise(at=at, directions="y" if at == "ground" else None)
    run = ss.simulate(frame, noise, recording=ss.Recording(duration=12, store=ALL), seed=1)
    M, C, K = (matrix.toarray() for matrix in frame.matrices())
    sensors = locate(frame.assembly, frame.sensors)
    pattern = noise.resolved(frame).loading(frame).pattern[:, 0]
    if at == "ground":
        np.testing.assert_allclose(pattern, -M @ [direction == "y" for _, direction in frame.dofs])

    s = 2j * np.pi * np.fft.rfftfreq(run.samples, 1 / 250)
    receptance = np.array([sensors.rows @ np.linalg.solve(M * x**2 + C * x + K, pattern) for x in s]).T
    through = sensors.vectors[:, 1:2] * (at == "ground")
    load = np.fft.rfft(run.excitation[0])
    for name, gain in (
        ("displacement", receptance),
        ("velocity", s * receptance),
        ("acceleration", s**2 * receptance + through),
    ):
        settled = np.s_[:, 2000:2800]  # the transform takes the load as periodic
        found, expected = getattr(run, name)[settled], np.fft.irfft(gain * load)[settled]
        assert np.linalg.norm(found - expected) < 5e-4 * np.linalg.norm(expected), name


def test_white_noise_gives_the_closed_form_variance():
    recording = ss.Recording(rate=100, duration=20_000, store=ALL[:3])
    run = ss.simulate(oscillator(5), ss.WhiteNoise(psd=0.3), recording=recording)
    omega, zeta = 10 * np.pi, 0.05
    assert run.displacement.var() == pytest.approx(0.3 / (8 * zeta * omega**3), rel=0.02)
    assert run.velocity.var() == pytest.approx(0.3 / (8 * zeta * omega), rel=0.03)
    assert run.acceleration.var() == pytest.approx(0.3 * omega * (1 + 4 * zeta**2) / (8 * zeta), rel=0.02)


def test_the_noise_has_the_spectrum_asked_for():
    noise = ss.WhiteNoise(at={"nodes": "mass"}, psd=7, high_pass=10, low_pass=60)
    run = ss.simulate(oscillator(5), noise, recording=ss.Recording(duration=4000, store="excitation"))
    frequency, density = signal.welch(run.excitation[0], 250, nperseg=250)
    np.testing.assert_allclose(density[[30, 10, 60]], [7, 3.5, 3.5], rtol=0.06)
    assert density[(frequency > 1) & (frequency < 4)].max() < 1e-3


def test_recordings_are_stationary_from_the_first_sample():
    study = ss.Study(structure=oscillator(2, 0.01), recording={"rate": 50, "duration": 20})
    simulation = Simulation(study.healthy, study.excitation, None, study.recording)
    power = np.mean([simulation.run(seed).acceleration[0] ** 2 for seed in range(1500)], axis=0)
    np.testing.assert_allclose(power[[0, 1, 10, -1]], power.mean(), rtol=0.12)
    from_rest = ss.simulate(oscillator(2, 0.01), ss.WhiteNoise(stationary=False), recording=study.recording)
    assert from_rest.acceleration[0, 0] ** 2 < 1e-3 * power.mean()


@pytest.mark.parametrize("mode", [139, 300, 960, 1040])
def test_a_mode_above_the_band_does_not_fold_into_it(mode):
    noise, recording = ss.WhiteNoise(at={"nodes": "mass"}), ss.Recording(duration=1000)
    run = ss.simulate(oscillator(mode, 0.002), noise, recording=recording)
    frequency, density = signal.welch(run.acceleration[0], 250, nperseg=250)
    expected = (frequency**2 / (mode**2 - frequency**2)) ** 2
    np.testing.assert_allclose(density[15:100], expected[15:100], rtol=0.12)
    assert (density[100:] < 1.12 * expected[100:]).all()


def test_an_explicit_step_has_newmarks_period_error():
    recording = ss.Recording(duration=2000)
    for step, expected in ((None, 50), (1e-4, 50), (0.004, 250 / np.pi * np.arctan(np.pi * 50 / 250))):
        run = ss.simulate(oscillator(50, 0.002), recording=recording, step=step)
        frequency, density = signal.welch(run.acceleration[0], 250, nperseg=5000)
        assert frequency[density.argmax()] == pytest.approx(expected, abs=0.11)


def test_sensor_noise_as_a_share_and_as_an_snr():
    frame = ss.structures.asce()
    clean, share, snr = (
        ss.simulate(frame, recording=ss.Recording(duration=200, **noise), seed=4).acceleration
        for noise in ({}, {"noise": 0.2}, {"snr": 10})
    )
    np.testing.assert_allclose((share - clean).std(axis=1), 0.2 * clean.std(axis=1).max(), rtol=0.015)
    np.testing.assert_allclose(10 * np.log10(clean.var(axis=1) / (snr - clean).var(axis=1)), 10, atol=0.1)
    assert np.abs(np.corrcoef(share - clean) - np.eye(16)).max() < 0.02


def test_a_seed_gives_two_structures_the_same_force_and_inputs_are_independent():
    frame, recording = ss.structures.asce(), ss.Recording(store="excitation")
    first, second = (
        ss.simulate(state, ss.WhiteNoise(at="floors"), recording=recording, seed=5).excitation
        for state in (frame, frame.damaged("dp2"))
    )
    np.testing.assert_allclose(first, second, atol=1e-2)
    assert np.abs(np.corrcoef(first) - np.eye(4)).max() < 0.05


def test_drift_is_the_difference_of_floor_displacements():
    sensors = ss.Places(floors=[1, 2, 3, 4], directions=["x", "y"])
    run = ss.simulate(ss.structures.asce(), sensors=sensors, recording=ss.Recording(duration=2, store=ALL))
    floors = run.displacement.reshape(4, 2, -1)
    np.testing.assert_allclose(run.drift, np.diff(floors, axis=0, prepend=0).reshape(8, -1) / 0.9, atol=1e-9)
    assert run.storeys[:3] == ("storey-1/x", "storey-1/y", "storey-2/x")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sensors": {"floors": 9}}, "sensors: unknown floor 9; choose from 1, 2, 3, 4"),
        ({"sensors": [{"floors": 1}, {"floors": [1]}]}, "floor-1/x is listed twice"),
        ({"sensors": {"floors": 1, "directions": "up"}}, "unknown direction 'up'"),
        ({"sensors": {"floors": 1, "directions": "z", "point": (0.3, 0.3)}}, "not rigid in that direction"),
        ({"sensors": {"floors": 1, "point": (1250, 0)}}, "far outside the structure"),
        ({"excitation": ss.WhiteNoise(at="attic")}, "unknown place 'attic'"),
        ({"excitation": ss.WhiteNoise(at="ground", directions="z")}, "ground/z would do nothing"),
        ({"excitation": ss.WhiteNoise(high_pass=200)}, "must be under low_pass"),
        ({"recording": {"duration": 1e8}}, "too long"),
        ({"recording": {"noise": 20}}, "recording.noise: should be less than"),
        ({"recording": {"noise": 0.1, "snr": 3}}, "only one of noise and snr"),
        ({"structure": ss.structures.asce(damping=0)}, "too little damping"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(ss.InputError, match=message):
        ss.simulate(**{"structure": ss.structures.asce(), **options})
