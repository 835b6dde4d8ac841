"""The coordinates of modes, and the statistics that rest on them, against sampling and finite differences."""

import numpy as np
import pytest
import scipy.linalg
from hypothesis import given, settings
from hypothesis import strategies as st

from damageml.detectors.modal.baseline import Sample, learn_baseline
from damageml.detectors.modal.chart import Chart, ModeSet
from damageml.detectors.modal.equations import ModalEquations

FREQUENCIES = np.array([2.0, 5.0, 5.02, 9.0])
SHAPES = np.linalg.qr(np.random.default_rng(0).normal(size=(5, 4))).Q
CHART = Chart.around(ModeSet(FREQUENCIES, SHAPES))


def unit(shapes):
    return shapes / np.linalg.norm(shapes, axis=0)


def changed(seed, size=0.02):
    """The modes after a small change of stiffness, which mixes the two close ones thoroughly."""
    change = np.random.default_rng(seed).normal(size=(4, 4))
    squares, mixtures = scipy.linalg.eigh(np.diag(FREQUENCIES**2) + size * 25 * (change + change.T) / 4)
    return ModeSet(np.sqrt(squares), SHAPES @ mixtures)


def coordinates(modes):
    return CHART.coordinates(CHART.paired(modes))


@given(st.integers(0, 1000), st.permutations(range(4)), st.lists(st.sampled_from([-1, 1]), min_size=4, max_size=4))
@settings(max_examples=20, deadline=None)
def test_coordinates_ignore_order_and_sign_and_give_the_modes_back(seed, order, signs):
    modes = changed(seed)
    point = coordinates(modes)
    shuffled = ModeSet(modes.frequencies[order], modes.shapes[:, order] * signs)
    np.testing.assert_allclose(coordinates(shuffled), point, atol=1e-10)
    again = CHART.modes_at(point)
    np.testing.assert_allclose(again.frequencies, modes.frequencies)
    np.testing.assert_allclose(np.abs((again.shapes * modes.shapes).sum(axis=0)), 1)


def test_coordinates_are_linear_in_a_change_that_mixes_close_modes():
    assert abs(changed(6).shapes[:, 1] @ SHAPES[:, 1]) < 0.9
    whole, half = (coordinates(changed(6, size)).reshape(4, 5)[1:3] for size in (0.02, 0.01))
    np.testing.assert_allclose(whole, 2 * half, atol=2e-4)


def test_gain_slopes_are_the_finite_differences():
    modes = changed(2)
    point = coordinates(modes)
    for channel, slopes in enumerate(CHART.gain_slopes(point).T):
        gains = 1 + 1e-6 * np.eye(5)[:, [channel]]
        moved = coordinates(ModeSet(modes.frequencies, unit(gains * modes.shapes)))
        np.testing.assert_allclose((moved - point) / 1e-6, slopes, atol=1e-5)


@pytest.mark.parametrize("seen", [[0, 1, 2, 3], [1, 3]])
def test_the_equations_have_errors_of_unit_variance(seen):
    rng = np.random.default_rng(0)
    truth = changed(3)
    covariance = np.diag(np.tile([0.002**2] + [0.01**2] * 5, 4))
    errors = []
    for _ in range(200):
        frequencies = truth.frequencies * np.exp(rng.normal(0, 0.002, 4))
        fitted = ModeSet(frequencies, unit(truth.shapes + rng.normal(0, 0.01, (5, 4))), covariance)
        equations = CHART.equations(CHART.paired(fitted.only(np.array(seen))))
        errors.append(equations.less(coordinates(truth)).values)
    assert np.mean(np.square(errors)) == pytest.approx(1, abs=0.1)


def test_a_stray_peak_displaces_no_mode():
    stray = ModeSet(np.array([0.7, 2.0, 5.0]), SHAPES[:, [3, 0, 1]])
    assert CHART.paired(stray).modes.frequencies.tolist() == [2.0, 5.0]


def test_a_baseline_learns_scatter_without_the_errors_of_measurement():
    rng = np.random.default_rng(0)
    direction = unit(rng.normal(size=30))
    values = 0.1 * rng.normal(size=(300, 1)) * direction + 0.01 * rng.normal(size=(300, 30))
    fits = [ModalEquations(np.eye(30) / 0.01, row / 0.01) for row in values]
    sample = Sample.of_fits(fits, np.ones(30), np.zeros((300, 0)), np.arange(300))
    scatter = learn_baseline(sample, np.zeros((30, 30))).baseline.scatter
    assert np.sqrt(direction @ scatter @ direction) == pytest.approx(0.1, rel=0.1)
    assert np.median(np.linalg.eigvalsh(scatter)) < 0.3 * 0.01**2
