"""The steps that a fit is made of, whether it searches for modes or starts from known ones."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from structsim.identification.likelihood import Evaluation, Parameters, knot_weights
from structsim.identification.peaks import Peak
from structsim.identification.quality import misfit
from structsim.identification.scoring import Fit, FitStage, maximise
from structsim.identification.sources import fewest_sources, most_sources, rescaled, with_missing_source
from structsim.identification.spectra import COARSE, END_EFFECTS, FINE, SCAN, Bands, BandWidths, Fourier, average

_SPANS_AN_OCTAVE = (
    1.4  # between the noise's knots; the load's has two for each. A load that they miss biases frequencies
)
_SPAN_RANGE = (2, 9)  # enough to bend, and few enough to be fast
_ROUGH_GAIN = 8.0  # in log-likelihood; a step that gains less ends a fit that is only a start for the next
_ROUGH_ROUNDS = 5  # at most, of a few steps each
_FINE_GAIN = 1.0  # the same for a final fit. Spread over hundreds of parameters, it is a small part of their errors
_FINE_ROUNDS = 6
_OWN_COLOUR_GAIN = 2.0  # for each parameter of the colours: four times what chance gives
_LATE_SOURCES = 2  # the most that one fine fit adds; only weak ones can have been dropped
_RESCALINGS = 6  # at most; each gains about a third as much as the one before
_SETTLED_GAIN = 500.0  # below it, scoring gains more for its time
_VALLEY = 0.25  # the quantile of a spectrum that is first taken for noise


class Fitter:
    """Fits models to one recording, between two frequencies."""

    def __init__(self, fourier: Fourier, low: float = 0.0, high: float = np.inf) -> None:
        self.fourier = fourier
        self._own_colours = False  # until a fine fit shows that the sources differ in colour
        self._misfit = 1.0  # of the last fine fit. Chance gains grow with it, and so do the tolerances
        self.limits = (max(low, fourier.limits[0]), min(high, fourier.limits[1]))
        octaves = np.log2(self.limits[1] / self.limits[0])
        spans = int(np.clip(round(_SPANS_AN_OCTAVE * octaves), *_SPAN_RANGE))
        self.knots = np.geomspace(*self.limits, 2 * spans + 1)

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
        reach = np.log(self.knots[2] / self.knots[0])
        noise = []
        for knot in self.knots[::2]:
            distances = np.abs(np.log(bands.centres / knot))
            noise.append(np.quantile(levels[distances <= distances.min() + reach], _VALLEY, axis=0))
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

    def rough(self, model: Evaluation, rounds: int = _ROUGH_ROUNDS, *, anchored: bool = False) -> Fit:
        """A quick fit. While the sources share one colour, those that are not needed are dropped after each round."""
        stage = FitStage(_ROUGH_GAIN * self._misfit, rounds, self._own_colours, anchored)
        if self._own_colours and len(model.parameters.forces) <= most_sources(model):
            return self._maximise(model, stage)
        fit = self._maximise(self.evaluate(fewest_sources(model), model.bands), stage._replace(rounds=1))
        if fit.converged or rounds == 1:
            return fit
        return self.rough(self.evaluate(rescaled(fit.model), model.bands), rounds - 1, anchored=anchored)

    def fine(self, rough: Fit) -> Fit:
        """The final fit, on bands that suit the modes as they now are. Each source takes its own colour."""
        parameters = rough.parameters if self._own_colours else fewest_sources(rough.model)
        start = self.evaluate(parameters, self.bands(parameters, FINE))
        self._misfit = max(misfit(start).ratio, 1)
        stage = FitStage(_FINE_GAIN * self._misfit, _FINE_ROUNDS, own_colours=True)
        fit = self._maximise(start, stage)
        for _ in range(_LATE_SOURCES):
            larger = with_missing_source(fit.model, self._misfit)
            if larger is None:
                break
            fit = self._maximise(self.evaluate(larger, start.bands), stage)
        if start.cost - fit.model.cost > _OWN_COLOUR_GAIN * parameters.colours.size * self._misfit:
            self._own_colours = len(parameters.colours) > 1
        return fit

    def _maximise(self, model: Evaluation, stage: FitStage) -> Fit:
        return maximise(model, self.knots, self.fourier.rate, stage)
