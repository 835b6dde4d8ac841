"""Maximising the likelihood, by Fisher scoring with Levenberg and Marquardt's damping."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy.linalg
from scipy.linalg import blas

from structsim.arrays import Array
from structsim.identification.ambiguities import stiffen
from structsim.identification.information import information
from structsim.identification.likelihood import Evaluation, Parameters

# The priors are wide. They hold what a recording leaves open, and give way to whatever it does say.
FREQUENCY_SPREAD = 0.15  # of a logarithm, about its starting value
_ANCHORED_SPREAD = 3e-4  # the same, while frequencies are held at their peaks
DAMPING_SPREAD = 1.5  # of a logarithm, about its starting value
_SHAPE_SPREAD = 1.0  # about the starting shape of unit length; it fixes the scale, which the forces could take over
_DELAY_SPREAD = 0.5  # samples
_LEVEL_SPREAD = 10.0  # of the logarithm of a spectrum at a knot, about its starting value
_COMMON_BEND = 1.0  # second difference, from knot to knot, of the mean logarithm of all sources' or sensors' spectra
_OWN_SLOPE = 0.6  # first difference of what each one adds to that mean
_SHARED_SLOPE = 0.02  # the same, while the sources share one colour

_RIDGE = 1e-9  # of the diagonal; it settles directions that change nothing, such as a rotation of the sources
_FIRST_DAMPING = 1e-3  # of the diagonal
_LEAST_DAMPING = 1e-5
_MOST_DAMPING = 1e3  # beyond it, no step lowers the cost
_DAMPING_FACTOR = 10  # up after a failed step, and down after a good one
_STEPS_A_ROUND = 5  # after the first; together they take about as long as the information
_STALE_GAIN = 300  # tolerances. A round that gained more has moved too far for its information to judge the end
_LONGEST_LOG_STEP = 2.0  # in a spectrum's logarithm. Scoring overshoots where the model is far too low
_LONGEST_DAMPING_STEP = 0.7  # in its logarithm
_LONGEST_FREQUENCY_STEP = 2.0  # half-widths of the mode's peak, beyond which the gradient says nothing
_DAMPING_RANGE = (1e-5, 1.0)


class FitStage(NamedTuple):
    """How freely and how closely to fit."""

    tolerance: float  # in log-likelihood
    rounds: int  # at most
    own_colours: bool  # otherwise all sources share one
    anchored: bool = False  # frequencies stay put. While a mode is missing, others would leave their peaks to mimic it


@dataclass(frozen=True, eq=False)
class Fit:
    """A model, fitted."""

    model: Evaluation
    knots: Array  # Hz
    curvature: Array  # of the cost with its priors, near the fitted parameters
    converged: bool

    @property
    def parameters(self) -> Parameters:
        return self.model.parameters


class _Prior:
    """A Gaussian prior on the parameters."""

    def __init__(self, start: Parameters, rate: float, stage: FitStage) -> None:
        spreads = {
            "log_frequencies": _ANCHORED_SPREAD if stage.anchored else FREQUENCY_SPREAD,
            "log_damping": DAMPING_SPREAD,
            "shapes": _SHAPE_SPREAD,
            "colours": _LEVEL_SPREAD,
            "noise": _LEVEL_SPREAD,
        }
        diagonal = np.zeros(len(start.vector))
        for name, spread in spreads.items():
            diagonal[start.slices[name]] = spread**-2
        self._pull = diagonal * start.vector
        self._offset = self._pull @ start.vector / 2
        diagonal[start.slices["delays"]] = (rate / _DELAY_SPREAD) ** 2
        self._diagonal = diagonal
        self._blocks = []
        for name, slope in (("colours", _OWN_SLOPE if stage.own_colours else _SHARED_SLOPE), ("noise", _OWN_SLOPE)):
            spectra, knots = getattr(start, name).shape
            self._blocks.append((start.slices[name], _smoothness(spectra, knots, slope)))

    def _precision_times(self, vector: Array) -> Array:
        product = self._diagonal * vector
        for part, block in self._blocks:
            product[part] += block @ vector[part]
        return product

    def cost(self, parameters: Parameters) -> float:
        vector = parameters.vector
        return float(vector @ (self._precision_times(vector) / 2 - self._pull) + self._offset)

    def gradient(self, parameters: Parameters) -> Array:
        return self._precision_times(parameters.vector) - self._pull

    def add_curvature(self, curvature: Array) -> None:
        curvature[np.diag_indices_from(curvature)] += self._diagonal
        for part, block in self._blocks:
            curvature[part, part] += block


def _smoothness(spectra: int, knots: int, own_slope: float) -> Array:
    """The precision of several spectra's logarithms: their mean bends little, and each runs nearly parallel to it."""
    slopes = np.diff(np.eye(knots), axis=0) / own_slope
    bends = np.diff(np.eye(knots), 2, axis=0) / _COMMON_BEND
    mean = np.ones((spectra, spectra)) / max(spectra, 1)
    return np.kron(mean / max(spectra, 1), bends.T @ bends) + np.kron(np.eye(spectra) - mean, slopes.T @ slopes)


class _QuasiNewton:
    """Steps from one damped curvature, corrected by the gradients met since: limited-memory BFGS."""

    def __init__(self, curvature: Array, damping: float) -> None:
        self._lower, _ = factorise(curvature, damping)
        self._history: list[tuple[Array, Array]] = []

    def learn(self, step: Array, change_of_gradient: Array) -> None:
        if step @ change_of_gradient > 0:
            self._history.append((step, change_of_gradient))

    def step(self, gradient: Array) -> Array:
        shares = []
        for step, change in reversed(self._history):
            shares.append(step @ gradient / (step @ change))
            gradient = gradient - shares[-1] * change
        # LAPACK's solve is made for many vectors, and takes three times as long over one.
        direction = blas.dtrsv(self._lower, blas.dtrsv(self._lower, gradient, lower=True), lower=True, trans=1)
        for (step, change), share in zip(self._history, reversed(shares), strict=True):
            direction += step * (share - change @ direction / (step @ change))
        return -direction


class _Climb:
    """The best model so far, with its cost and gradient under a prior."""

    def __init__(self, model: Evaluation, prior: _Prior) -> None:
        self._prior = prior
        self.model = model
        self.cost = model.cost + prior.cost(model.parameters)
        self.gradient = model.gradient.vector + prior.gradient(model.parameters)

    def advance(self, steps: _QuasiNewton, step: Array) -> bool:
        """Take a step, if it lowers the cost."""
        before = self.model.parameters
        try:
            trial = Evaluation(_stepped(before, step), self.model.bands, self.model.weights)
        except np.linalg.LinAlgError:  # the step went so far that rounding left a covariance singular
            return False
        cost = trial.cost + self._prior.cost(trial.parameters)
        if not cost < self.cost:
            return False
        gradient = trial.gradient.vector + self._prior.gradient(trial.parameters)
        steps.learn(trial.parameters.vector - before.vector, gradient - self.gradient)
        self.model = trial
        self.cost = cost
        self.gradient = gradient
        return True


def maximise(start: Evaluation, knots: Array, rate: float, stage: FitStage) -> Fit:
    """Climb from `start`, until a step promises less than the stage's tolerance.

    The information takes several times as long as a step, so each round works it out once for a few steps.
    """
    prior = _Prior(start.parameters, rate, stage)
    climb = _Climb(start, prior)
    damping = _FIRST_DAMPING
    for _ in range(stage.rounds):
        curvature = information(climb.model)
        prior.add_curvature(curvature)
        stiffened = stiffen(curvature, climb.model, stage.own_colours)
        first_cost = climb.cost
        while True:
            steps = _QuasiNewton(stiffened, damping)
            if climb.advance(steps, steps.step(climb.gradient)):
                break
            damping *= _DAMPING_FACTOR
            if damping > _MOST_DAMPING:
                return Fit(climb.model, knots, curvature, converged=True)
        damping = max(damping / _DAMPING_FACTOR, _LEAST_DAMPING)
        for _ in range(_STEPS_A_ROUND):
            step = steps.step(climb.gradient)
            if -climb.gradient @ step / 2 < stage.tolerance:
                if first_cost - climb.cost < _STALE_GAIN * stage.tolerance:
                    return Fit(climb.model, knots, curvature, converged=True)
                break
            if not (climb.advance(steps, step) or climb.advance(steps, step / 4)):
                break
    return Fit(climb.model, knots, curvature, converged=False)


def factorise(curvature: Array, damping: float = _RIDGE) -> tuple[Array, bool]:
    """Cholesky's factor of a curvature whose diagonal is raised by the share `damping`, as SciPy gives it."""
    diagonal = np.diagonal(curvature)
    damped = curvature.copy()
    np.fill_diagonal(damped, np.where(diagonal > 0, diagonal * (1 + damping), 1))
    return scipy.linalg.cho_factor(damped.T, lower=True, overwrite_a=True, check_finite=False)


def _stepped(parameters: Parameters, step: Array) -> Parameters:
    """The parameters after a step, of which no part goes further than its gradient can be trusted."""
    change = parameters.with_vector(step)
    reach = _LONGEST_FREQUENCY_STEP * np.clip(parameters.damping, 0.002, 0.1)
    log_damping = parameters.log_damping + np.clip(change.log_damping, -_LONGEST_DAMPING_STEP, _LONGEST_DAMPING_STEP)
    return replace(
        parameters.with_vector(parameters.vector + step),
        log_frequencies=parameters.log_frequencies + np.clip(change.log_frequencies, -reach, reach),
        log_damping=np.clip(log_damping, *np.log(_DAMPING_RANGE)),
        colours=parameters.colours + np.clip(change.colours, -_LONGEST_LOG_STEP, _LONGEST_LOG_STEP),
        noise=parameters.noise + np.clip(change.noise, -_LONGEST_LOG_STEP, _LONGEST_LOG_STEP),
    )
