"""The compiled filters, noise and checksum against the libraries that they outrun."""

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, stats

from structsim.kernels.checksum import fletcher32
from structsim.kernels.filters import Fir, butterworth, three_sections
from structsim.kernels.gaussian import add_gaussian
from structsim.sensors.antialias import antialias_taps


@given(st.integers(1, 60), st.integers(0, 300))
def test_fir_is_a_convolution(taps, extra):
    x, weights = np.random.default_rng(taps).normal(size=(2, taps + extra)), np.hamming(taps)
    np.testing.assert_allclose(Fir(weights)(x), [np.convolve(row, weights, "valid") for row in x], atol=1e-12)


@given(st.floats(0.001, 0.45), st.booleans())
def test_butterworth_is_scipys(cutoff, high):
    x = np.random.default_rng(0).normal(size=(2, 500))
    expected = signal.sosfilt(signal.butter(6, cutoff, "high" if high else "low", fs=1, output="sos"), x)
    three_sections(butterworth(cutoff, high_pass=high), x)
    np.testing.assert_allclose(x, expected, atol=1e-9)


@pytest.mark.parametrize("stride", [2, 4, 7, 20])
def test_the_antialias_filter_meets_its_stated_bands(stride):
    frequency, gain = signal.freqz(antialias_taps(stride), worN=20_000, fs=stride)
    assert np.abs(np.abs(gain[frequency <= 0.4]) - 1).max() < 2e-4
    assert np.abs(gain[frequency >= 0.5]).max() < 1e-4


def test_gaussian_samples_are_the_box_muller_transform():
    samples = np.zeros((1, 60_001))
    add_gaussian(np.random.default_rng(1), samples, np.array([2.0]))
    bits = np.random.default_rng(1).bit_generator.random_raw(30_001)
    radius = 2 * np.sqrt(-2 * np.log(((bits >> 32) + 0.5) / 2**32))
    angle = 2 * np.pi * (bits & 0xFFFFFFFF) / 2**32
    expected = np.column_stack([radius * np.cos(angle), radius * np.sin(angle)]).ravel()[:-1]
    np.testing.assert_allclose(samples[0], expected, atol=1e-4)


def test_gaussian_samples_are_normal_and_independent():
    samples = np.zeros((4, 500_001), np.float32)
    add_gaussian(np.random.default_rng(2), samples, np.ones(4))
    assert stats.kstest(samples.ravel(), "norm").pvalue > 0.01
    assert np.mean(np.abs(samples) > 4) == pytest.approx(2 * stats.norm.sf(4), rel=0.3)
    shifted = np.vstack([samples[:, 1:], samples[:, :-1]])
    assert np.abs(np.corrcoef(np.vstack([shifted, shifted**2])) - np.eye(16)).max() < 0.006


@given(st.integers(1, 3000), st.sampled_from([0, 1, 0xFFFF, None]))
def test_the_checksum_is_hdf5s(size, fill):
    words = np.random.default_rng(size).integers(0, 1 << 16, size, np.uint16)
    words[:] = words if fill is None else fill
    with h5py.File("memory", "w", driver="core", backing_store=False) as file:
        stored = file.create_dataset("x", data=words, chunks=size, fletcher32=True)
        file.flush()
        assert fletcher32(words) == int.from_bytes(stored.id.read_direct_chunk((0,))[1][-4:], "little")
