"""Artificial motions, and earthquakes in studies."""

from pathlib import Path

import numpy as np
import pytest
import xarray
from scipy import integrate, signal

import damageml
import structsim as ss
from structsim.excitation import synthetic
from structsim.excitation.motions.hilbert import hilbert_spectrum, intrinsic_modes
from tests.support import oscillator

PERIODS = np.geomspace(0.2, 6, 40)
REAL = ["RSN6_IMPVALL.I_I-ELC180-hor1.AT2", "NIS090.AT2", "TCU052-N.AT2", "RSN1044_DirRot2.AT2", "ILA004-N.AT2"]


def mean_frequency(accelerations, dt):
    return np.sqrt(np.mean(np.diff(accelerations) ** 2) / np.mean(accelerations**2)) / (2 * np.pi * dt)


@pytest.mark.parametrize("name", [*synthetic.NAMES, *REAL])
def test_an_ensemble_resembles_its_parent(request, name):
    parent = ss.read_record(request.getfixturevalue("reference") / "records" / name if name in REAL else name)
    motions, dt = ss.hht_motions(parent, 200, seed=1).acceleration, parent.dt
    ratio = np.median(ss.response_spectrum(motions, dt, PERIODS), axis=0) / parent.spectrum(PERIODS)
    assert np.abs(ratio - 1).max() < 0.2

    ours, theirs = np.cumsum(motions**2, axis=1).mean(axis=0), np.cumsum(parent.acceleration**2)
    assert ours[-1] / theirs[-1] == pytest.approx(1, abs=0.15)
    assert np.abs(ours / ours[-1] - theirs / theirs[-1]).max() < 0.15
    for part in np.split(np.arange(len(ours)), np.searchsorted(theirs / theirs[-1], [0.02, 0.35, 0.7, 0.98]))[1:-1]:
        assert mean_frequency(motions[:, part], dt) == pytest.approx(
            mean_frequency(parent.acceleration[part], dt), rel=0.35
        )

    for integral in (
        lambda x: integrate.cumulative_trapezoid(x, dx=dt, initial=0),
        lambda x: np.cumsum(x, axis=1) * dt,
    ):
        for history in (integral(motions), integral(integral(motions))):
            assert (np.abs(history[:, -1]) < 0.02 * np.abs(history).max(axis=1)).all()

    pairs = np.corrcoef(motions)[np.triu_indices(200, 1)]
    assert abs(pairs.mean()) < 0.01
    assert np.abs(pairs).max() < 0.9


def test_frequency_follows_a_chirp():
    time = np.arange(3000) * 0.01
    chirp = signal.chirp(time, 8, 30, 1, method="logarithmic") * signal.windows.tukey(3000)
    bands = np.geomspace(0.5, 16, 41)
    power = hilbert_spectrum(intrinsic_modes(chirp), 0.01, bands)
    assert power[:, 1000:2000].sum(axis=0).mean() == pytest.approx(0.5, rel=0.1)
    motions = ss.hht_motions(ss.Record(chirp, 0.01), 32).acceleration
    for at in (600, 1500, 2400):
        expected = 8 ** (1 - at / 3000)
        assert bands[power[:, at].argmax()] == pytest.approx(expected, rel=0.1)
        frequency, density = signal.periodogram(motions[:, at - 100 : at + 100], 100, "hann", nfft=2000)
        assert frequency[density.mean(axis=0).argmax()] == pytest.approx(expected, rel=0.1)


def test_motion_k_depends_only_on_the_seed_and_the_parents_shape():
    parent = ss.read_record("synthetic-near-fault")
    many = ss.hht_motions(parent, 40, seed=3).acceleration
    np.testing.assert_array_equal(ss.hht_motions(parent, 17, seed=3).acceleration, many[:17])
    weak = ss.hht_motions(ss.Record(parent.acceleration * 2.0**-20, parent.dt), 2, seed=3)
    np.testing.assert_allclose(weak.acceleration * 2.0**20, many[:2])
    assert np.abs(ss.hht_motions(parent, 1, seed=4).acceleration - many).max(axis=1).min() > 1


def test_the_pulse_can_be_kept():
    parent = ss.read_record("synthetic-near-fault")
    kept, lost = (ss.hht_motions(parent, 32, keep_pulse=keep) for keep in (True, False))
    assert min(np.corrcoef(motion.velocity, parent.velocity)[0, 1] for motion in kept) > 0.75
    assert abs(np.mean([np.corrcoef(motion.velocity, parent.velocity)[0, 1] for motion in lost])) < 0.3
    assert np.median([motion.pgv for motion in kept]) == pytest.approx(parent.pgv, rel=0.15)
    assert all(abs(motion.displacement[-1]) < 1e-6 for motion in kept)


def test_the_synthetic_records_are_of_their_kinds():
    ordinary, near, far = map(ss.read_record, synthetic.NAMES)
    assert ordinary.pgv / ordinary.pga < 0.15 < 0.2 < near.pgv / near.pga
    assert PERIODS[ordinary.spectrum(PERIODS).argmax()] < 0.7 < 2.5 < PERIODS[far.spectrum(PERIODS).argmax()]
    assert far.significant_duration() > 3 * ordinary.significant_duration()


def test_the_motions_command(cli):
    names = "synthetic-near-fault", "synthetic-ordinary"
    cli("structsim", "motions", *names, "-n", 3, "-o", "m.h5", "--seed", 2, "--report", "m.html")
    expected = ss.hht_motions(names[0], 3, seed=2).acceleration
    with xarray.open_dataset("m.h5") as stored:
        assert (stored.acceleration.dims, stored.parent.values[-1]) == (("motion", "time"), names[1])
        np.testing.assert_array_equal(stored.acceleration[:3, :3000], expected)
        assert np.isnan(stored.acceleration[0, 3000:]).all()
    assert Path("m.html").read_text().count("<figure>") == 6
    assert "--force" in cli("structsim", "motions", *names, "-o", "m.h5", status=2).err
    for form in ("at2", "csv"):
        cli("structsim", "motions", names[0], "-n", 3, "-o", form, "--seed", 2, "--format", form)
        np.testing.assert_allclose(ss.read_record(f"{form}/{names[0]}-2.{form}").acceleration, expected[2], rtol=1e-6)


@pytest.mark.parametrize(("rate", "dt"), [(100, 0.01), (250, 0.02), (128, 0.01), (50, 0.004)])
def test_an_oscillator_under_a_record(rate, dt):
    record = ss.read_record("synthetic-ordinary").resampled(dt)
    recording = ss.Recording(rate=rate, store=["acceleration", "displacement"])
    run = ss.simulate(oscillator(1), ss.Recorded(records=record), recording=recording)
    omega, fine = 2 * np.pi, np.arange(80_000) / 2000
    ground = np.interp(fine, record.time, record.acceleration)
    for found, numerator in ((run.displacement, [-1]), (run.acceleration, [0.1 * omega, omega**2])):
        exact = np.interp(run.time, fine, signal.lsim((numerator, [1, 0.1 * omega, omega**2]), ground, fine)[1])
        assert np.linalg.norm(found[0] - exact) < 1e-3 * np.linalg.norm(exact)


def test_a_short_duration_takes_the_strongest_part():
    values = np.sin(np.arange(6000) * 0.2) * np.where((np.arange(6000) // 1000) == 3, 2.0, 0.1)
    recording = ss.Recording(rate=100, duration=10, store="excitation")
    run = ss.simulate(oscillator(1), ss.Recorded(records=ss.Record(values, 0.01), pga=4), recording=recording)
    assert run.results["pga"] == pytest.approx(4)
    assert np.abs(run.excitation[0, 60:].reshape(-1, 47)).max(axis=1).min() > 3.9


def test_a_study_of_artificial_motions(tmp_path):
    study = ss.load_study("earthquakes", ["runs=6", "recording.store=['acceleration', 'excitation']"])
    path = ss.generate(study, tmp_path / "a.h5", workers=3).path
    with ss.open_dataset(path) as data, ss.open_dataset(ss.generate(study, tmp_path / "b.h5", workers=1).path) as other:
        np.testing.assert_array_equal(data.acceleration, other.acceleration)
        assert data["parent"].tolist() == list(synthetic.NAMES) * 6
        assert (len(set(data.group)), len(set(data["pga"])), data.units("excitation")) == (18, 18, "m/s2")
        assert 0.5 <= data["pga"].min() < data["pga"].max() <= 3
        np.testing.assert_allclose(np.abs(data["excitation"]).max(axis=(1, 2)), data["pga"], rtol=0.12)
        train, test = (set(data["parent"][rows]) for rows in damageml.split(data, hold_out="parent"))
    assert (len(train), len(test), train & test) == (2, 1, set())


def test_records_from_a_folder_in_pairs_and_in_groups(cli):
    Path("study/records").mkdir(parents=True)
    for name, record in zip("ab", map(ss.read_record, synthetic.NAMES), strict=False):
        record.save(f"study/records/{name}.AT2")
    np.savetxt("study/records/c.txt", ss.read_record("synthetic-ordinary", channel=2).acceleration[:1000])
    Path("study/records/a.VT2").write_text("velocity")
    Path("study/s.toml").write_text(
        'runs = 6\nstructure.kind = "asce"\nscenarios = { healthy = [], dp1 = "dp1" }\nrecording.rate = 100\n'
        '[excitation]\nkind = "record"\nrecords = "records"\nunits = "m/s2"\ndt = 0.01\n'
    )
    cli("structsim", "generate", "study/s.toml", "-o", "a.h5")
    with ss.open_dataset("a.h5") as data:
        assert (data.length[:3].tolist(), len(set(data.group))) == ([4000, 3000, 1000], 3)
        assert np.isnan(data.acceleration[2, :, 1000:]).all()
        train, test = (set(data["parent"][rows]) for rows in damageml.split(data))
        assert not train & test
    pair = "--set", "excitation.records=[['records/a.AT2', 'records/c.txt']]", "--set", "recording.store=excitation"
    cli("structsim", "generate", "study/s.toml", "-o", "b.h5", *pair)
    with ss.open_dataset("b.h5") as data:
        assert (data["input"].tolist(), data["parent"][0]) == (["ground/x", "ground/y"], "a.AT2 + c.txt")
        assert np.abs(data["excitation"][0, 1, 1100:]).max() == 0
    ss.read_record("synthetic-long-period").save("study/records/b.AT2", force=True)
    assert "another study" in cli("structsim", "generate", "study/s.toml", "-o", "a.h5", status=2).err


def test_one_stations_components_are_one_parent(tmp_path):
    names = [
        "Kobe, 1995, Akashi, 000",
        "Kobe, 1995, Akashi, 090",
        "Kobe, 1995, Akashi, UP",
        "Kobe, 1995, Takatori, 000",
    ]
    for k, (name, file) in enumerate(zip(names, ["a000", "a090", "a-UP", "t000"], strict=True)):
        ss.Record(np.random.default_rng(k).normal(size=99), 0.01, name).save(tmp_path / f"{file}.AT2")
    quakes = ss.Recorded(records=tmp_path)
    assert [quakes.source(k).parent for k in range(quakes.sources)] == ["a000.AT2", "a000.AT2", "t000.AT2"]
