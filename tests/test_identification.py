"""Modal analysis, against signals made here from known modes."""

import dataclasses
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import fft, signal

import structsim as ss
from structsim.identification.fitter import Fitter
from structsim.identification.information import information
from structsim.identification.matching import mac
from structsim.identification.peaks import Peak
from structsim.identification.spectra import FINE, Bands, adjoint, transform

RATE = 50.0
# A uniform shear building of four floors, in closed form.
ANGLES = np.pi * (2 * np.arange(4) + 1) / 9
FREQUENCIES = 2 * np.sin(ANGLES / 2) / np.sin(ANGLES[0] / 2)
SHAPES = np.sin(np.outer(np.arange(1, 5), ANGLES)) / 1.5


def noisy(signals, rng, share=0.05):
    return signals + share * signals.std(axis=1).max() * rng.standard_normal(signals.shape)


def shaken(forces, frequencies=FREQUENCIES, damping=0.02, shapes=SHAPES):
    """Accelerations under modal forces. The second half is returned, so that its two ends do not match."""
    s = 2j * np.pi * fft.rfftfreq(forces.shape[1], 1 / RATE)
    omega = 2 * np.pi * np.asarray(frequencies)[:, None]
    modal = fft.irfft(fft.rfft(forces) * s**2 / (s**2 + 2 * damping * omega * s + omega**2))
    return (shapes @ modal)[:, forces.shape[1] // 2 :]


def ambient(seed, seconds=60, frequencies=FREQUENCIES, shapes=SHAPES, noise=0.05, damping=0.02):
    rng = np.random.default_rng(seed)
    forces = rng.standard_normal((len(frequencies), int(2 * seconds * RATE)))
    return noisy(shaken(signal.lfilter([1], [1, -0.5], forces), frequencies, damping, shapes), rng, noise)


def earthquake(seed):
    """The four floors and then the ground, whose own spectrum peaks at 3.5 Hz."""
    rng = np.random.default_rng(seed)
    time = np.maximum(np.arange(4000) / RATE - 40, 0)
    ground = signal.lfilter(*signal.iirpeak(3.5, 4, RATE), rng.standard_normal(4000))
    ground = (ground + 0.1 * rng.standard_normal(4000)) * time**2 * np.exp(-time / 4)
    floors = ground[2000:] - shaken(np.outer(SHAPES.sum(axis=0), ground))
    return noisy(np.vstack([floors, ground[2000:]]), rng, 0.01)


def test_standard_errors_hold_and_are_near_the_bound():
    runs = [ss.identify(ambient(seed), RATE) for seed in range(20)]
    assert all(len(modes) == 4 for modes in runs)
    scores = []
    for modes in runs:
        shapes = SHAPES * np.sign((SHAPES * modes.shapes).sum(axis=0))
        truth = np.concatenate([FREQUENCIES, np.full(4, 0.02), shapes.T.ravel()])
        scores.append((modes.vector - truth) / np.sqrt(np.diagonal(modes.covariance)))
    for kind in np.split(np.array(scores), [4, 8], axis=1):
        assert (np.abs(kind) < 2).mean() >= 0.88
        assert 0.75 < kind.std() < 1.3
    # An isolated mode without noise cannot be known better than this.
    bound = np.sqrt(0.02 * FREQUENCIES / (2 * np.pi * 60))
    assert np.mean([modes.frequency_errors for modes in runs], axis=0) == pytest.approx(bound, rel=0.3)
    assert np.mean([modes.misfit for modes in runs]) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize(
    ("rows", "seconds", "noise"),
    [([3], 120, 0.05), ([0, 3], 60, 0.05), ([0, 1, 2, 3], 60, 0), ([0, 1, 2, 3], 1800, 0.05)],
)
def test_few_sensors_no_noise_and_long_recordings(rows, seconds, noise):
    modes = ss.identify(ambient(1, seconds, noise=noise)[rows], RATE)
    assert (np.abs(modes.frequencies - FREQUENCIES) < 4 * modes.frequency_errors).all()
    assert modes.frequencies == pytest.approx(FREQUENCIES, rel=0.02)


def test_modes_closer_than_their_width_are_separated():
    frequencies = np.array([2, 6, 6.05, 11])
    modes = ss.identify(ambient(2, 200, frequencies), RATE)
    assert modes.frequencies == pytest.approx(frequencies, rel=0.01)
    assert (mac(SHAPES, modes.shapes).max(axis=1) > 0.9).all()


def test_harmonics_are_not_modes():
    time = np.arange(3000) / RATE
    machine = np.outer(SHAPES[:, 1], np.sin(2 * np.pi * 6.513 * time))
    hum = np.outer([1, -0.3, 0.2, 0.6], np.cos(2 * np.pi * 16.7 * time))
    modes = ss.identify(ambient(3) + 20 * machine + hum, RATE)
    assert modes.harmonics == pytest.approx([6.513, 16.7], abs=0.003)
    assert modes.frequencies == pytest.approx(FREQUENCIES, rel=0.015)


def test_noise_and_a_pure_tone_have_no_modes():
    assert not len(ss.identify(np.random.default_rng(0).standard_normal((3, 3000)), RATE))
    tone = ss.identify(np.sin(np.arange(3000)), RATE)
    assert not len(tone)
    assert tone.harmonics == pytest.approx([RATE / (2 * np.pi)], rel=1e-4)


def test_a_free_decay_gives_its_own_frequency_and_damping():
    phase = 2 * np.pi * 3 * np.arange(2000) / RATE
    decay = np.exp(-0.015 * phase) * np.sin(phase * np.sqrt(1 - 0.015**2))
    modes = ss.identify(noisy(decay[None], np.random.default_rng(0)), RATE)
    assert modes.frequencies == pytest.approx([3], rel=1e-3)
    assert modes.damping == pytest.approx([0.015], rel=0.05)


def test_dead_channels_and_copies_change_nothing():
    signals = ambient(4)
    plain = ss.identify(signals, RATE)
    modes = ss.identify(np.vstack([signals, np.full(3000, 9.81), -2 * signals[1]]), RATE)
    assert modes.frequencies == pytest.approx(plain.frequencies, rel=1e-6)
    assert modes.dead == (4,)
    assert np.isnan(modes.shapes[4]).all()
    assert modes.shapes[5] == pytest.approx(-2 * modes.shapes[1])


@settings(max_examples=5)
@given(st.integers(-150, 150), st.floats(0.01, 1e4))
def test_units_of_signal_and_time_do_not_matter(exponent, speed):
    signals = ambient(5, 20)[[0, 3]]
    plain = ss.identify(signals, RATE)
    modes = ss.identify(signals * 10.0**exponent, RATE * speed)
    assert modes.frequencies / speed == pytest.approx(plain.frequencies, rel=1e-3)
    assert modes.shapes == pytest.approx(plain.shapes, abs=0.01)


def test_a_late_clock_is_measured():
    signals = ambient(6)
    signals[2] = fft.irfft(fft.rfft(signals[2]) * np.exp(-2j * np.pi * fft.rfftfreq(3000, 1 / RATE) * 0.004))
    modes = ss.identify(signals, RATE)
    assert modes.delays[2] - modes.delays[0] == pytest.approx(0.004, abs=5e-4)
    assert np.diagonal(mac(SHAPES, modes.shapes)).min() > 0.99


def test_with_inputs_a_peak_of_the_load_is_no_mode():
    modes = ss.identify(earthquake(0), RATE, inputs=[4])
    assert modes.frequencies == pytest.approx(FREQUENCIES, rel=0.005)
    assert modes.damping == pytest.approx(0.02, rel=0.2)
    assert modes.inputs == (4,)
    assert np.isnan(modes.shapes[4]).all()


@pytest.mark.parametrize("shift", [0.86, 1.15])
@pytest.mark.parametrize("rows", [[0, 1, 2, 3], [1, 3]])
def test_refit_starts_far_off_and_keeps_order_and_signs(shift, rows):
    order = [2, 0, 3, 1]
    shapes = -SHAPES[rows][:, order]
    modes = ss.refit(ambient(7, 120)[rows], RATE, shift * FREQUENCIES[order], 0.01, shapes + 0.03)
    assert (np.abs(modes.frequencies - FREQUENCIES[order]) < 3.5 * modes.frequency_errors).all()
    assert modes.shapes == pytest.approx(shapes / np.linalg.norm(shapes, axis=0), abs=0.12)
    assert modes.misfit_score < 4


def test_refit_gives_an_absent_mode_wide_errors_and_lists_a_stranger():
    signals = ambient(8, frequencies=FREQUENCIES[:3], shapes=SHAPES[:, :3])
    known = [0, 1, 3]
    modes = ss.refit(signals, RATE, FREQUENCIES[known], 0.02, SHAPES[:, known])
    assert modes.seen.tolist() == [True, True, False]
    assert modes.frequencies == pytest.approx(FREQUENCIES[known], rel=0.015)
    assert modes.frequency_errors[2] > 0.1 * FREQUENCIES[3]
    assert np.abs(modes.other_frequencies / FREQUENCIES[2] - 1).min() < 0.01


def test_the_misfit_points_at_a_sensor_with_an_echo():
    signals = ambient(9, 60)
    signals[1] += 3 * np.roll(signals[1], 200)
    modes = ss.refit(signals, RATE, FREQUENCIES, 0.02, SHAPES)
    assert modes.misfit_score > 4
    assert modes.channel_misfit.argmax() == 1


@pytest.fixture
def rough_model():
    """A model with every kind of parameter, away from its optimum."""
    rng = np.random.default_rng(0)
    fitter = Fitter(transform(earthquake(1), RATE, 4), 1)
    peaks = [Peak(frequency, 0.03, 0.01, shape) for frequency, shape in zip(FREQUENCIES[:2], SHAPES.T, strict=False)]
    start = fitter.with_peaks(fitter.without_modes(), peaks)
    parameters = start.with_vector(start.vector + 0.003 * rng.standard_normal(len(start.vector)))
    return fitter, parameters, fitter.bands(parameters, FINE)


@pytest.mark.parametrize("channels", [1, 16, 17, 35])
def test_the_cost_is_that_of_a_complex_gaussian_at_any_width(channels):
    """Rows of 16 fill a vector, so the kernels take another path for each further one."""
    rng = np.random.default_rng(channels)
    fitter = Fitter(transform(rng.normal(size=(channels, 1000)), RATE))
    peaks = [Peak(frequency, 0.03, 0.01, rng.normal(size=channels)) for frequency in np.linspace(2, 15, 18)]
    parameters = fitter.with_peaks(fitter.without_modes(), peaks)
    parameters = replace(parameters, forces=rng.normal(size=(18, 18)), delays=rng.normal(0, 1e-3, channels))
    model = fitter.evaluate(parameters, fitter.bands(parameters, FINE))

    roots = (
        parameters.shapes @ (model.responses[..., None] * parameters.forces.T) * np.sqrt(model.colours[:, None, None])
    )
    covariances = (roots @ adjoint(roots)).mean(axis=1) + model.noise[:, :, None] * np.eye(channels)
    advance = model.advance[:, :, None]
    observed = advance * model.bands.matrices[:, :channels, :channels] * adjoint(advance)
    traces = np.trace(np.linalg.solve(covariances, observed), axis1=1, axis2=2).real
    assert model.cost == pytest.approx(model.bands.counts @ (np.linalg.slogdet(covariances).logabsdet + traces))

    step = 1e-7 * rng.normal(size=len(parameters.vector)) * np.maximum(np.abs(parameters.vector), 1e-3)
    up, down = (fitter.evaluate(parameters.with_vector(parameters.vector + own), model.bands) for own in (step, -step))
    assert model.gradient.vector @ step == pytest.approx((up.cost - down.cost) / 2, rel=1e-3)


def test_the_gradient_matches_finite_differences(rough_model):
    fitter, parameters, bands = rough_model
    steps = 1e-7 * np.eye(len(parameters.vector))
    up, down = (
        np.array([fitter.evaluate(parameters.with_vector(vector), bands).cost for vector in vectors])
        for vectors in (parameters.vector + steps, parameters.vector - steps)
    )
    gradient = fitter.evaluate(parameters, bands).gradient.vector
    assert gradient == pytest.approx((up - down) / 2e-7, rel=1e-3, abs=0.05)


def test_the_information_matches_the_textbook_formula(rough_model):
    fitter, parameters, fine = rough_model
    bands = Bands(fine.counts, np.tile(fine.centres[:, None], 2), fine.matrices, fine.floor, narrow=False)

    def moments(vector):
        model = fitter.evaluate(parameters.with_vector(vector), bands)
        late = model.advance.conj()[:, :, None]
        mean = late * model.transfer.reshape(len(late), -1, 4).swapaxes(1, 2) @ bands.regressor_root
        return np.concatenate([late * (model.root @ adjoint(model.root)) * adjoint(late), mean], axis=2)

    steps = 1e-7 * np.eye(len(parameters.vector))
    slopes = np.array([moments(parameters.vector + step) - moments(parameters.vector - step) for step in steps]) / 2e-7
    whitener = np.linalg.inv(np.linalg.cholesky(moments(parameters.vector)[:, :, :4]))
    parts = [whitener @ slopes[..., :4] @ adjoint(whitener), np.sqrt(2) * whitener @ slopes[..., 4:]]
    rows = (np.concatenate(parts, axis=3) * np.sqrt(bands.counts)[:, None, None]).reshape(len(steps), -1)
    expected = (rows @ adjoint(rows)).real
    scale = np.sqrt(np.outer(np.diagonal(expected), np.diagonal(expected)))
    assert np.abs((information(fitter.evaluate(parameters, bands)) - expected) / scale).max() < 1e-3


@pytest.mark.parametrize(
    ("signals", "rate", "inputs", "message"),
    [
        (np.ones((500, 3)), 50, None, "transpose"),
        (np.ones((2, 3, 500)), 50, None, "one recording"),
        (np.ones((2, 50)), 50, None, "at least 128"),
        (np.ones((2, 500)), 50, None, "no channel moves"),
        (np.full((2, 500), np.nan), 50, None, "not finite"),
        (np.eye(2, 500), 0, None, "rate must be"),
        (np.eye(2, 500), 50, [2], "from 0 to 1"),
        (np.eye(2, 500), 50, ["ground"], "numbers of rows"),
        (np.eye(2, 500), 50, [0, 1], "no channel moves"),
        (np.eye(2, 500, -1), 50, [0], "every input is constant"),
    ],
)
def test_bad_recordings_are_refused(signals, rate, inputs, message):
    with pytest.raises(ss.InputError, match=message):
        ss.identify(signals, rate, inputs)


@pytest.mark.parametrize(
    ("frequencies", "damping", "shapes", "message"),
    [([24], 0.02, SHAPES[:, :1], "leave out"), ([2], 2, SHAPES[:, :1], "2% is 0.02"), ([2], 0.02, SHAPES, "shaped")],
)
def test_bad_starting_modes_are_refused(frequencies, damping, shapes, message):
    with pytest.raises(ss.InputError, match=message):
        ss.refit(ambient(0), RATE, frequencies, damping, shapes)


@pytest.mark.parametrize("rows", [[0, 1, 2, 3], [3]])
def test_tracks_hold_through_a_halving_and_a_lost_channel(rows):
    factors = np.array([1, 1.02, 0.5, 0.8, 0.99])
    recordings = []
    for seed, factor in enumerate(factors):
        own = rows[1:] if seed == 3 and len(rows) > 1 else rows
        modes = ss.identify(ambient(seed, 200, factor * FREQUENCIES)[own], RATE)
        recordings.append(ss.IdentifiedRecording(str(seed), modes, tuple(f"floor-{row}" for row in own)))
    tracks = ss.track_modes(recordings)
    assert tracks.frequencies == pytest.approx(np.outer(factors, FREQUENCIES), rel=0.02)
    assert len(tracks.table()) == 20
    assert len(ss.plot_tracks(tracks).axes[0].containers) == 4


def test_tracks_follow_shapes_where_modes_cross():
    crossing = [np.array([2, 6, 6.6, 11]), np.array([2, 6.6, 6, 11]), np.array([2, 6, 6.6, 11])]
    tracks = ss.track_modes([ss.identify(ambient(seed, 60, own), RATE) for seed, own in enumerate(crossing)])
    assert tracks.frequencies == pytest.approx(np.array(crossing), rel=0.02)


def test_a_peak_in_one_recording_of_four_is_no_track():
    usual = ss.identify(ambient(0, 60), RATE)
    with_a_peak = dataclasses.replace(
        usual,
        frequencies=np.append(0.5, usual.frequencies),
        shapes=np.column_stack([[0.5, -0.5, -0.5, -0.5], usual.shapes]),
        shares=np.append(0.01, usual.shares),
        seen=np.append(True, usual.seen),
    )
    tracks = ss.track_modes([usual, usual, with_a_peak, usual])
    assert tracks.numbers.tolist() == [[0, 1, 2, 3], [0, 1, 2, 3], [1, 2, 3, 4], [0, 1, 2, 3]]


def test_the_command_reads_measured_files_and_datasets(cli, tmp_path):
    (tmp_path / "quakes").mkdir()
    for seed in range(2):
        columns = pd.DataFrame(earthquake(seed).T, columns=["f1", "f2", "f3", "f4", "ground"])
        columns.to_csv(tmp_path / "quakes" / f"{seed}.csv", index=False)
    reading = "--rate", RATE, "--units", "m/s2"
    outputs = "--json", "--report", "modes.html", "--table", "modes.csv"
    facts = json.loads(cli("structsim", "identify", "quakes", "--inputs", "gr*", *reading, *outputs).out)
    assert facts["tracks"] == [[0, 0], [1, 1], [2, 2], [3, 3]]
    assert facts["recordings"][1]["frequencies"] == pytest.approx(FREQUENCIES, rel=0.005)
    assert pd.read_csv("modes.csv")["frequency"].to_numpy() == pytest.approx(np.tile(FREQUENCIES, 2), rel=0.005)
    assert (tmp_path / "modes.html").read_text(encoding="utf-8").count("<figure>") == 5
    assert "exists" in cli("structsim", "identify", "quakes", *reading, *outputs, status=2).err

    cli("structsim", "import", "quakes", "-o", "quakes.h5", *reading)
    printed = cli("structsim", "identify", "quakes.h5", "--inputs", "ground", "--runs", 1).out
    assert float(printed.splitlines()[1].split()[1]) == pytest.approx(2, rel=0.005)
    assert "Inputs: ground." in printed
    assert (
        "unknown channel 'base'" in cli("structsim", "identify", "quakes.h5", "--inputs", "ground,base", status=2).err
    )
    assert "does not apply" in cli("structsim", "identify", "quakes.h5", *reading, status=2).err


def test_a_recordings_name_stays_text_in_the_table(cli, tmp_path):
    (tmp_path / "quakes").mkdir()
    columns = pd.DataFrame(earthquake(0).T, columns=["f1", "f2", "f3", "f4", "ground"])
    columns.to_csv(tmp_path / "quakes" / "=1+1.csv", index=False)
    cli("structsim", "identify", "quakes", "--rate", RATE, "--units", "m/s2", "--table", "modes.csv")
    assert all(name.startswith("'=1+1") for name in pd.read_csv("modes.csv")["recording"])


def test_the_benchmark_frame_under_everyday_conditions(tmp_path):
    study = ss.load_study("asce-everyday", ["runs={healthy=1, brace=1}"])
    with ss.open_dataset(ss.generate(study, tmp_path / "everyday.h5").path) as data:
        for recording, truth in zip(ss.identify_files(data.path), data["frequencies"], strict=True):
            assert recording.modes.frequencies == pytest.approx(truth, rel=0.01)


def test_painter_street_softens_in_its_main_shock(reference):
    folder = reference / "measured" / "painter-street"
    events = [folder / "nc73667866_ce89324p.zip", folder / "nc73827571_ce89324p.zip"]
    recordings = ss.identify_files(events, "chan-3,chan-17,chan-20", channels="chan-[3479],chan-17,chan-20")
    before, during = ss.track_modes(recordings).frequencies[:, 0]
    assert 4 < before < 4.6
    assert 1.8 < during < 2.7
