"""A sensor's gain multiplies its entry in every shape. It is allowed for whether or not training had any."""

import numpy as np

from damageml.detectors.modal.baseline import Expectation
from damageml.detectors.modal.chart import Chart
from damageml.detectors.modal.equations import ModalEquations
from structsim.arrays import Array

_GAIN_SPREAD = 0.1  # of its logarithm. Several modes tell gains from damage, so a wide allowance costs little


def gain_scatter(chart: Chart, coordinates: Array) -> Array:
    """The covariance that unknown gains give to a point."""
    slopes = _GAIN_SPREAD * chart.gain_slopes(coordinates)
    return slopes @ slopes.T


def with_gains(chart: Chart, expected: Expectation, equations: ModalEquations) -> Expectation:
    """Gains multiply the shapes as they are, so their effect is taken at the point that was observed."""
    point, _ = equations.solved(expected.mean, np.diag(chart.ranges**-2.0))
    return Expectation(expected.mean, expected.scatter + gain_scatter(chart, point))
