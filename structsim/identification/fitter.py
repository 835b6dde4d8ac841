"""The steps that a fit is made of, whether it searches for modes or starts from known ones."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
import scipy.linalg

from structsim.arrays import Array
from structsim.identification.likelihood import Evaluation, Parameters, knot_weights
from structsim.identification.peaks import Peak
from structsim.identification.scoring import Fit, maximise
from structsim.identification.spectra import COARSE, END_EFFECTS, FINE, SCAN, Bands, BandWidths, Fourier, average, power

_KNOTS_AN_OCTAVE = 1.5  # of the smooth spectra. More would follow a rougher load, and begin to imitate a broad mode
_KNOT_RANGE = (3, 10)
_ROUGH_GAIN = 8.0  # in log-likelihood; a step that gains less ends a fit that is only a start for the next
_ROUGH_ROUNDS = 5
_FINE_GAIN = 1.0  # the same for a final fit. Spread over hundreds of parameters, it is a small part of their errors
_FINE_ROUNDS = 6
_OWN_COLOUR_GAIN = 2.0  # for each parameter of the colours: four times what chance gives
_NEW_SOURCE_GAIN = 2.0  # for each mode, and so for each parameter of a new source
_RESCALINGS = 6
_SETTLED_GAIN = 500.0


class Fitter:
    """Fits models to one recording, between two frequencies."""

    def __init__(self, fourier: Fourier, low: float = 0.0, high: float = np.inf) -> None:
        self.fourier = fourier
        self.own_colours = False  # until a fine fit shows that the sources differ in colour
        self.limits = (max(low, fourier.limits[0]), min(high, fourier.limits[1]))
        octaves = np.log2(self.limits[1] / self.limits[0])
        self.knots = np.geomspace(*self.limits, int(np.clip(1 + _KNOTS_AN_OCTAVE * octaves, *_KNOT_RANGE)))

    def bands(self, parameters: Parameters, widths: BandWidths) -> Bands:
        return average(self.fourier, self.limits, parameters.frequencies, parameters.damping, widths)

    @cached_property
    def scan_bands(self) -> Bands:
        return average(self.fourier, self.limits, np.zeros(0), np.zeros(0), SCAN)

    def evaluate(self, parameters: Parameters, bands: Bands) -> Evaluation:
        return Evaluation(parameters, bands, knot_weights(bands.centres, self.knots))

    def without_modes(self) -> Parameters:
        """A model of noise alone, at the level of the valleys between the peaks."""
        bands = self.scan_bands
        channels = bands.channels
        inputs = self.fourier.inputs.shape[1]
        levels = np.log(np.einsum("kcc->kc", bands.matrices[:, :channels, :channels]).real)
        reach = np.log(self.knots[1] / self.knots[0])
        noise = []
        for knot in self.knots:
            distances = np.abs(np.log(bands.centres / knot))
            noise.append(np.quantile(levels[distances <= distances.min() + reach], 0.25, axis=0))
        return Parameters(
            log_frequencies=np.zeros(0),
            log_damping=np.zeros(0),
            shapes=np.zeros((channels, 0)),
            forces=np.zeros((0, 0)),
            gains=np.zeros((0, END_EFFECTS + inputs)),
            direct=np.zeros((channels, inputs)),
            delays=np.zeros(channels),
            colours=np.zeros((0, len(self.knots))),
            noise=np.transpose(noise),
        )

    def with_peaks(self, parameters: Parameters, peaks: Sequence[Peak]) -> Parameters:
        """A model with more modes, each driven by a source of its own."""
        if not peaks:
            return parameters
        frequencies, damping, forces, shapes = (np.array(column) for column in zip(*peaks, strict=True))
        sources, modes = parameters.forces.shape
        colour = parameters.colours.mean(axis=0) if sources else np.zeros(len(self.knots))
        all_forces = np.zeros((sources + len(peaks), modes + len(peaks)))
        all_forces[:sources, :modes] = parameters.forces
        all_forces[sources:, modes:] = np.diag(np.sqrt(forces / np.exp(knot_weights(frequencies, self.knots) @ colour)))
        return replace(
            parameters,
            log_frequencies=np.append(parameters.log_frequencies, np.log(frequencies)),
            log_damping=np.append(parameters.log_damping, np.log(damping)),
            shapes=np.hstack([parameters.shapes, shapes.T]),
            forces=all_forces,
            gains=np.pad(parameters.gains, ((0, len(peaks)), (0, 0))),
            colours=np.vstack([parameters.colours, np.tile(colour, (len(peaks), 1))]),
        )

    def settled(self, parameters: Parameters, bands: Bands | None = None) -> Evaluation:
        """The model with its load and noise brought near the recording's, which is much cheaper than scoring."""
        model = self.evaluate(parameters, bands or self.bands(parameters, COARSE))
        for _ in range(_RESCALINGS):
            before = model.cost
            model = self.evaluate(rescaled(model), model.bands)
            if before - model.cost < _SETTLED_GAIN:
                break
        return model

    def rough(self, model: Evaluation) -> Fit:
        """A quick fit. While the sources share one colour, those that are not needed are dropped."""
        if self.own_colours:
            return self._maximise(model, own_colours=True, tolerance=_ROUGH_GAIN, rounds=_ROUGH_ROUNDS)
        for _ in range(_ROUGH_ROUNDS):
            model = self.evaluate(fewest_sources(model), model.bands)
            fit = self._maximise(model, own_colours=False, tolerance=_ROUGH_GAIN, rounds=1)
            if fit.converged:
                break
            model = self.evaluate(rescaled(fit.model), model.bands)
        return fit

    def fine(self, rough: Fit) -> Fit:
        """The final fit, on bands that suit the modes as they now are. Each source takes its own colour."""
        parameters = rough.parameters if self.own_colours else fewest_sources(rough.model)
        start = self.evaluate(parameters, self.bands(parameters, FINE))
        fit = self._maximise(start, own_colours=True, tolerance=_FINE_GAIN, rounds=_FINE_ROUNDS)
        for _ in parameters.log_frequencies:
            larger = with_missing_source(fit.model)
            if larger is None:
                break
            fit = self._maximise(
                self.evaluate(larger, start.bands), own_colours=True, tolerance=_FINE_GAIN, rounds=_FINE_ROUNDS
            )
        if start.cost - fit.model.cost > _OWN_COLOUR_GAIN * parameters.colours.size + _ROUGH_GAIN:
            self.own_colours = len(parameters.colours) > 1
        return fit

    def _maximise(self, model: Evaluation, *, own_colours: bool, tolerance: float, rounds: int) -> Fit:
        return maximise(
            model, self.knots, self.fourier.rate, own_colours=own_colours, tolerance=tolerance, rounds=rounds
        )


def rescaled(model: Evaluation) -> Parameters:
    """The sources and the noise, each multiplied by the power seen in its direction over the power expected there."""
    parameters = model.parameters
    counts = model.bands.counts

    def log_ratio(seen: Array, expected: Array) -> Array:
        at_knots = model.weights.T * counts
        return np.log((at_knots @ seen + 1) / (at_knots @ expected + 1))  # with one bin's worth of agreement

    diagonals = (np.einsum("kcc->kc", matrices).real * model.noise for matrices in (model.seen, model.precision))
    noise = log_ratio(*diagonals)
    forces = np.sqrt(model.colours)[:, :, None] * parameters.forces
    source_seen = forces @ (model.of_modes(model.seen) * model.response_products).real @ forces.swapaxes(1, 2)
    source_expected = forces @ model.force_precision @ forces.swapaxes(1, 2)
    colour = log_ratio(np.einsum("kss->k", source_seen), np.einsum("kss->k", source_expected))
    weights = counts * np.exp(-model.weights @ colour)  # the forces take up only what the new colour leaves
    agreement = np.eye(len(parameters.forces))
    ratios, directions = scipy.linalg.eigh(
        np.tensordot(weights, source_seen, 1) + agreement, np.tensordot(counts, source_expected, 1) + agreement
    )
    mixing = np.linalg.solve(directions.T, np.sqrt(ratios)[:, None] * directions.T)
    return replace(
        parameters,
        forces=mixing @ parameters.forces,
        colours=parameters.colours + colour,
        noise=parameters.noise + noise.T,
    )


def with_missing_source(model: Evaluation) -> Parameters | None:
    """The model with one more source, if the recording shows modal forces that its sources cannot give."""
    parameters = model.parameters
    if not 0 < len(parameters.forces) < parameters.forces.shape[1]:
        return None
    colour = parameters.colours.mean(axis=0)
    levels = np.exp(model.weights @ colour)
    expected = np.tensordot(model.bands.counts * levels, model.force_precision, 1)
    slope = np.tensordot(levels, model.by_force_covariance, 1)
    expected += np.diag(np.diagonal(expected)) * np.sqrt(np.finfo(float).eps)  # two modes may have become one
    slopes, directions = scipy.linalg.eigh(slope, expected)
    forces = directions[:, 0]
    curvature = model.bands.counts @ (levels * (model.force_precision @ forces @ forces)) ** 2
    if slopes[0] > 0 or slopes[0] ** 2 / curvature / 2 < _NEW_SOURCE_GAIN * len(forces):
        return None
    forces = forces * np.sqrt(-slopes[0] / curvature)
    return replace(
        parameters, forces=np.vstack([parameters.forces, forces]), colours=np.vstack([parameters.colours, colour])
    )


def fewest_sources(model: Evaluation) -> Parameters:
    """A model whose sources share one colour, with them recombined into as few as the recording shows."""
    parameters = model.parameters
    if not parameters.forces.size:
        return replace(parameters, forces=parameters.forces[:0], colours=parameters.colours[:0])
    colour = parameters.colours.mean(axis=0)
    forces = parameters.forces * np.exp((parameters.colours - colour).mean(axis=1, keepdims=True) / 2)
    sizes = np.linalg.norm(forces, axis=0) + np.finfo(float).tiny
    turn = np.linalg.svd(forces / sizes, full_matrices=False)[0]
    forces = turn.T @ forces
    modes = model.whitener @ parameters.shapes * model.responses.mean(axis=1)[:, None, :]
    shares = power(modes @ forces.T).sum(axis=1) * np.exp(model.weights @ colour)[:, None]
    evidence = model.bands.counts @ shares**2 / 2
    needed = evidence >= min(len(sizes), evidence.max())
    return replace(parameters, forces=forces[needed], colours=np.tile(colour, (needed.sum(), 1)))
