"""Impacts, sweeps and force histories; damping that is not classical; and structures too large for every mode."""

import numpy as np
import pytest
from scipy import signal, sparse
from scipy.sparse.linalg import splu

import damageml
import structsim as ss
from structsim.model.places import locate
from structsim.solvers import linear
from tests.support import oscillator

AT, MOTION = {"nodes": "mass"}, ["acceleration", "velocity", "displacement"]


def error(ours, exact):
    return (np.linalg.norm(ours - exact, axis=-1) / np.linalg.norm(exact, axis=-1)).max()


@pytest.mark.parametrize("contact", [1e-5, 0.0033, 0.04])
def test_an_impact_leaves_the_closed_form_vibration(contact):
    hit = ss.Impact(at=AT, peak=50, contact=contact, time=0.5004)
    run = ss.simulate(oscillator(10, 0), hit, recording={"duration": 3, "store": "displacement"})
    omega, ratio = 20 * np.pi, np.pi / contact / (20 * np.pi)
    amplitude = 50 / omega**2 * 2 * ratio * np.cos(omega * contact / 2) / (ratio**2 - 1)
    assert error(run.displacement[0, 200:], amplitude * np.sin(omega * (run.time[200:] - 0.5004 - contact / 2))) < 5e-4


@pytest.mark.parametrize(("scale", "method"), [("linear", "linear"), ("log", "logarithmic")])
def test_a_sweep_is_a_chirp(scale, method):
    sweep = ss.Sweep(at=AT, start=2, end=80, duration=30, amplitude=3, scale=scale)
    run = ss.simulate(oscillator(10), sweep, recording={"store": "excitation"})
    expected = 3 * signal.chirp(run.time, 2, 30, 80, method, phi=-90)
    assert run.samples == 7500
    np.testing.assert_allclose(run.excitation[0, 200:-200], expected[200:-200], atol=0.01)


def test_a_force_history_from_a_file_or_an_array_matches_newmark(tmp_path):
    time = np.arange(600) * 0.005
    forces = np.array([np.sin(9 * time), np.sin(23 * time)]) * np.sin(np.pi * time / 3) ** 2 * 1e3
    rows = (f"{t:.3f};{a / 1e3:.9f};{b:.6f}".replace(".", ",") for t, a, b in zip(time, *forces, strict=True))
    (tmp_path / "f.csv").write_text("\n".join(["Time (s);Jack (kN);Shaker (N)", *rows]))
    building = ss.structures.shear([2e3, 2e3, 1e3], [4e5, 3e5, 2e5])
    expected = ss.newmark(*building.matrices(), forces, 0.005, inputs=[0, 2]).displacement[:, ::2]
    for source in ({"file": tmp_path / "f.csv"}, {"values": forces, "dt": 0.005}):
        push = ss.ForceHistory(at={"floors": [1, 3]}, **source)
        assert (
            error(ss.simulate(building, push, recording={"rate": 100, "store": MOTION}).displacement, expected) < 2e-4
        )
    (tmp_path / "bare.csv").write_text("0,1.5\n0.1,2.5\n0.2,0.5")
    with pytest.raises(ss.InputError, match="does not state its units"):
        ss.ForceHistory(file=tmp_path / "bare.csv")


def test_identical_repeats_cannot_be_split(tmp_path):
    def data(noise):
        overrides = ["runs=3", "excitation={kind='impact'}", "recording.duration=4", f"recording.noise={noise}"]
        return ss.generate(ss.load_study("asce", overrides), tmp_path / f"{noise}.h5").path

    with pytest.raises(ss.InputError, match="differ in load or in noise"):
        damageml.split(data(1e-9))
    assert len(damageml.split(data(0.05)).test) == 4


def exact_response(structure, excitation, sensors, run, matrices):
    """The sparse equations, solved at each frequency of a load that has died away within the run."""
    M, C, K = map(sparse.csc_array, matrices)
    loading, places = (
        excitation.resolved(structure).loading(structure),
        locate(structure.assembly, [ss.Places(**sensors)]),
    )
    loads, frequencies = (
        np.fft.rfft(run.excitation.astype(float)).T,
        2j * np.pi * np.fft.rfftfreq(run.samples, 1 / run.rate),
    )
    u = np.array(
        [
            places.rows @ splu(M * s**2 + C * s + K).solve(loading.pattern @ p)
            for s, p in zip(frequencies, loads, strict=True)
        ]
    ).T
    absolute = u * frequencies**2 + places.vectors @ loading.ground.T @ loads.T
    return [np.fft.irfft(x) for x in (absolute, u * frequencies, u)]


BURST = np.random.default_rng(0).normal(size=100) * np.hanning(100)
SHAKE = ss.Recorded(records=ss.Record(np.pad(BURST, 30), 0.01))


def with_a_damper(massless, ratio=1.0):
    M, C, K = (matrix.toarray() for matrix in ss.structures.shear(1e3, 4e6, storeys=6, damping=0.1).matrices())
    C[0, 0] += 6e4 * ratio
    M[3, 3] *= not massless
    C[3], C[:, 3] = (0, 0) if massless == "undamped" else (C[3], C[:, 3])
    return ss.structures.matrices(M, C, K, directions="x")


@pytest.mark.parametrize("massless", [False, "damped", "undamped"])
@pytest.mark.parametrize("ratio", [1, 30])
@pytest.mark.parametrize("excitation", [SHAKE, ss.Impact(at={"nodes": [4, 6]})], ids=["ground", "impact"])
def test_damping_that_is_not_classical(massless, ratio, excitation):
    structure, sensors = with_a_damper(massless, ratio), {"nodes": [1, 4, 6]}
    run = ss.simulate(structure, excitation, sensors, {"rate": 100, "duration": 16, "store": [*MOTION, "excitation"]})
    exact = exact_response(structure, excitation, sensors, run, structure.matrices())
    assert max(error(getattr(run, name), values) for name, values in zip(MOTION, exact, strict=True)) < 1e-3


@pytest.mark.parametrize("step", [None, 0.0025])
def test_complex_modes_agree_with_stepping_every_dof(monkeypatch, step):
    structure, recording = with_a_damper(False), {"rate": 100 if step else 400, "duration": 4, "store": MOTION}
    modal = ss.simulate(structure, SHAKE, recording=recording, step=step)
    monkeypatch.setattr(linear, "EVERY_MODE", 0)
    stepped = ss.simulate(structure, SHAKE, recording=recording, step=step)
    assert max(error(getattr(modal, name), getattr(stepped, name)) for name in MOTION) < (1e-5 if step else 2e-3)


@pytest.mark.parametrize("damping", [0.02, {"ratio": 0.03, "modes": (1, 6)}], ids=["modal", "rayleigh"])
@pytest.mark.parametrize(
    "excitation",
    [ss.WhiteNoise(stationary=False), ss.Impact(at={"nodes": "x2-y1-f3", "directions": [(1, 1, 1)]})],
    ids=["ground", "impact"],
)
def test_modes_left_out_cost_under_half_a_percent(monkeypatch, damping, excitation):
    sections = {"box": (0.4, 0.016)}, {"h": (0.5, 0.2, 0.01, 0.016)}
    frame = ss.structures.frame(
        {"x": [6, 5, 7, 6], "y": [5, 4, 6]}, [3.5] * 10, *sections, 2e5, rigid_floors=False, damping=damping
    )
    sensors = {"nodes": ["x2-y1-f3", "x5-y4-f10", "x1-y2-f1"], "directions": ["x", "y", "z"]}
    recording = {"rate": 50, "duration": 30, "store": [*MOTION, "drift"]}
    sizes, original = [], linear.transfer_function
    monkeypatch.setattr(
        linear, "transfer_function", lambda s, basis, p: sizes.append(len(basis.masses)) or original(s, basis, p)
    )
    reduced = ss.simulate(frame, excitation, sensors, recording)
    monkeypatch.setattr(linear, "EVERY_MODE", frame.size)
    complete = ss.simulate(frame, excitation, sensors, recording)
    assert sizes[0] < 600 < sizes[1] == 1200
    assert max(error(getattr(reduced, name), getattr(complete, name)) for name in recording["store"]) < 1e-3
