"""Naming a scenario from a recording's modes."""

from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple, Self

import numpy as np
import scipy.fft
import scipy.special
from numpy.typing import ArrayLike

from damageml.data.healthy import called_healthy
from damageml.data.windows import Windows, evenly, most_fitted
from damageml.detectors.arrays import Arrays, added, inside, under
from damageml.detectors.base import Cutter
from damageml.detectors.classifier import Classifier, Validation
from damageml.detectors.modal.baseline import Expectation, ModalBaseline, Sample, learn_baseline
from damageml.detectors.modal.change import common_shift, weighted_surprise
from damageml.detectors.modal.chart import ModeSet
from damageml.detectors.modal.detector import checked_windows, equally_long, healthy_windows, whole_runs_for_modes
from damageml.detectors.modal.equations import ModalEquations
from damageml.detectors.modal.faults import ShapeMisfits, sensor_fault, shape_misfits
from damageml.detectors.modal.gains import gain_scatter, with_gains
from damageml.detectors.modal.observer import Observer
from damageml.detectors.modal.reference import NoModes, check_length
from damageml.detectors.modal.samples import (
    FEWEST_WINDOWS,
    Lessons,
    from_real_structure,
    from_recordings,
    from_true_modes,
)
from damageml.detectors.modal.setup import InputChannels, InputsParameter, SensorSetup
from damageml.detectors.threads import in_threads
from damageml.tasks.base import UNKNOWN, Verdict, as_unknown
from damageml.tasks.classes import ClassAnswers
from structsim.arrays import Array
from structsim.errors import unknown
from structsim.linalg.threads import one_thread

_FEWEST_TRUE = 3  # runs of a class, where their true modes are known
_VALIDATED = 40  # windows whose signals are fitted for validation, where the true modes do the teaching
_STRANGE = 5.0  # standard deviations above the usual misfit, from which a recording fits no scenario
_TAIL = 20.0  # degrees of freedom of the errors' overall size, so that one poor fit does not give a huge score
_MODEL_ERROR = 0.25  # of a damage's effect on the modes, between the model and the real structure
_PEAK_REACH = (0.03, 0.15)  # as shares of a frequency: of its peak, and of that peak's surroundings


class _Match(NamedTuple):
    """Of one window with each class."""

    scores: Array  # log-likelihoods
    surprises: Array  # how badly each class fits, as a standard normal value
    faults: Arrays  # the `ShapeMisfits`, against the reference class


class ModalClassifier(Classifier):
    """Each scenario is a Gaussian in the coordinates of the modes, so the load and the sensors make no difference.

    inputs: the channels that measure the load, such as sensors on the ground, by name, pattern or row.
    """

    name = "modal"
    Checks = InputsParameter

    observer_: Observer
    means_: Array  # (class, coordinate)
    scatters_: Array  # (class, coordinate, coordinate)
    limit_: Array  # of the surprise

    def __init__(self, inputs: InputChannels = None, rate: float | None = None) -> None:
        self.inputs = inputs
        self.rate = rate

    # Learning

    def choose_window(self, cut: Cutter, longest: int) -> int:
        return whole_runs_for_modes(cut, longest)

    def _open_set_test(self, windows: Windows) -> None:
        """An autoregression would find every other load strange. The modes' own misfit serves instead."""

    def classify(self, windows: Windows) -> Validation:
        check_length(windows.length)
        self.observer_, rows, sample, fits = self._lessons(windows)
        chart = self.observer_.chart
        truth = windows.y[rows]
        fewest = _FEWEST_TRUE if sample.exact else FEWEST_WINDOWS
        if np.bincount(truth, minlength=len(self.classes_)).min() < fewest:
            raise NoModes(f"each scenario needs {fewest} windows that show its modes; give more, or longer ones")
        whole, held_out = self._states(sample, truth)
        self.means_, self.scatters_ = map(np.array, zip(*whole, strict=True))

        validated = np.arange(len(rows))
        if sample.exact:
            validated = _of_each_class(truth, _VALIDATED)
            unfitted = np.setdiff1d(validated, list(fits))
            modes = in_threads(self._look, windows[rows[unfitted]].one_by_one())
            fits |= {
                place: chart.equations(chart.paired(own)) for place, own in zip(unfitted.tolist(), modes, strict=True)
            }
        scores = []
        surprises = []
        for place in validated.tolist():
            expected = list(whole)
            expected[truth[place]] = held_out[place]
            own_scores, own_surprises, _ = self._compared(fits[place], expected)
            scores.append(own_scores)
            surprises.append(own_surprises[truth[place]])
        low, middle, high = np.quantile(np.maximum(surprises, 0), scipy.special.ndtr([-1, 0, 1]))
        self.limit_ = np.array(middle + _STRANGE * max((high - low) / 2, 1))
        return Validation(rows[validated], np.array(scores))

    def _lessons(self, windows: Windows) -> Lessons:
        """In one chart, around the healthy class's modes, or else the first class's."""
        setup = SensorSetup.of(self.inputs_, self.channel_names, self.inputs)
        reference = np.flatnonzero(windows.y == self._reference_class)
        no_covariates = np.zeros((len(windows), 0))
        checked = _share_of_each(len(self.classes_), _VALIDATED)  # the same windows then serve for validation
        lessons = from_true_modes(windows, reference, setup, no_covariates, checked)
        if lessons:
            return lessons
        if np.bincount(windows.y).min() < FEWEST_WINDOWS:
            raise NoModes(f"each scenario needs {FEWEST_WINDOWS} windows to learn its modes from")
        rows = _of_each_class(windows.y, max(most_fitted(windows.width), FEWEST_WINDOWS * len(self.classes_)))
        calm = np.flatnonzero(np.isin(rows, reference))
        lessons = from_recordings(windows[rows], calm, setup, no_covariates[rows])
        return lessons._replace(rows=rows[lessons.rows])

    @property
    def _reference_class(self) -> int:
        labels = self.classes_.tolist()
        healthy = self.inputs_.healthy or called_healthy(labels)
        return labels.index(healthy) if healthy in labels else 0

    def _states(self, sample: Sample, truth: Array) -> tuple[list[Expectation], dict[int, Expectation]]:
        """What to expect of each class; and of each window, by what its class shows without it.

        The reference class's scatter is added to every other's, since the conditions are common to all.
        """
        chart = self.observer_.chart
        gains = gain_scatter(chart, np.zeros(chart.size))
        is_lost = np.isnan(sample.values)
        sample = sample._replace(values=np.nan_to_num(sample.values))
        members = [np.flatnonzero(truth == label) for label in range(len(self.classes_))]
        learnt = [learn_baseline(sample.rows(rows), gains) for rows in members]
        common = learnt[self._reference_class].baseline.scatter

        def expected(baseline: ModalBaseline, label: int) -> Expectation:
            mean, scatter = baseline.at(np.zeros(0))
            scatter = scatter + np.diag(is_lost[members[label]].any(axis=0) * chart.ranges**2)
            return Expectation(mean, scatter if label == self._reference_class else scatter + common)

        held_out: dict[int, Expectation] = {}
        for label, own in enumerate(learnt):
            for rows, baseline in own.held_out:
                held_out |= dict.fromkeys(members[label][rows].tolist(), expected(baseline, label))
        return [expected(own.baseline, label) for label, own in enumerate(learnt)], held_out

    def align_recordings(self, recordings: Sequence[Array], label: Any = "healthy") -> Self:
        """Every class moves as the healthy one does, and widens with its distance from it."""
        labels = self.classes_.tolist()
        if label not in labels:
            raise unknown("healthy scenario", label, labels)
        healthy = labels.index(label)
        windows = healthy_windows(self, equally_long(recordings))
        with one_thread():
            observer, _, sample, _ = from_real_structure(self.observer_, windows)
            known = self.scatters_[healthy] + gain_scatter(observer.chart, sample.values.mean(axis=0))
            mean, scatter = learn_baseline(sample, known).baseline.at(np.zeros(0))
        changes = self.means_ - self.means_[healthy]
        model_errors = [np.diag(_MODEL_ERROR**2 * observer.chart.evened_squares(change)) for change in changes]
        self.observer_ = observer
        self.means_ = mean + changes
        self.scatters_ = self.scatters_ + scatter + np.array(model_errors)
        self.inputs_ = self.inputs_.model_copy(update={"healthy": str(label)})
        self.note_alignment(len(windows))
        return self

    # Judging

    @property
    def fits_modes(self) -> bool:
        return True

    @property
    def shortest(self) -> int:
        return self.observer_.shortest

    def chunks(self, X: ArrayLike) -> Iterator[Array]:
        return checked_windows(self, X)

    def _look(self, window: Array) -> ModeSet:
        """The fit starts from the class whose modes stand out most in the window."""
        chart = self.observer_.chart
        spectrum = scipy.fft.rfft(window[~self.observer_.setup.is_input])
        frequencies = scipy.fft.rfftfreq(window.shape[1], 1 / self.observer_.setup.rate)
        start = max(map(chart.modes_at, self.means_), key=lambda modes: _prominence(modes, spectrum, frequencies))
        return self.observer_.starting_from(start).look(window)

    def _compared(self, equations: ModalEquations, expected: Sequence[Expectation]) -> tuple[Array, Array, Array]:
        """For each class: the log-likelihood of some equations, their surprise, and their `common_shift`."""
        chart = self.observer_.chart
        gains = with_gains(chart, Expectation(np.zeros(chart.size), np.zeros((chart.size, chart.size))), equations)
        scores = []
        surprises = []
        shifts = []
        for mean, scatter in expected:
            departure, spread = equations.about_with_spread(mean, scatter + gains.scatter)
            squares = departure.values @ departure.values
            scores.append(-((_TAIL + equations.size) * np.log1p(squares / _TAIL) + spread) / 2)
            surprises.append(weighted_surprise(departure, chart.ranges))
            shifts.append(common_shift(departure, chart.frequency_coordinates))
        return np.array(scores) - max(scores), np.array(surprises), np.array(shifts)

    def _match(self, window: Array) -> _Match:
        chart = self.observer_.chart
        modes = self._look(window)
        expected = [Expectation(*state) for state in zip(self.means_, self.scatters_, strict=True)]
        scores, surprises, shifts = self._compared(chart.equations(chart.paired(modes)), expected)
        faults = shape_misfits(chart, chart.paired(modes, least_overlap=0))
        return _Match(scores, np.maximum(surprises, shifts), faults._asdict())

    def scores(self, windows: Array) -> Array:
        return np.array([match.scores for match in in_threads(self._match, windows)])

    def _evidence(self, windows: Array) -> Arrays:
        return reduce(added, map(self._evidence_of, in_threads(self._match, windows)))

    def _evidence_of(self, match: _Match) -> Arrays:
        own = {"surprises": match.surprises, "blank": np.array(int(not match.surprises.any()))}
        return self._class_evidence(np.zeros((1, 0, 0)), match.scores[None]) | own | under("shapes", match.faults)

    def _chances(self, evidence: Arrays, best: int) -> Array:
        """A score's size follows the load, so it cannot be held against that in training."""
        count = int(evidence["windows"])
        logs = self.calibration_.log_probabilities(evidence["scores"][None], count)
        return np.asarray(np.exp(self.margins_.limited(logs, count) if self.margins_ else logs)[0])

    def conclude(self, evidence: Arrays) -> Verdict:
        verdict = self._class_verdict(evidence)
        informative = int(evidence["windows"] - evidence["blank"])
        if not informative:
            return as_unknown(verdict, "it shows none of the structure's modes")
        surprise = evidence["surprises"][evidence["scores"].argmax()] / informative
        verdict["strangeness"] = max(float(surprise / self.limit_), 0.0)
        if verdict["strangeness"] > 1:
            return as_unknown(verdict, self.sensor_fault(evidence) or "its modes are those of none of the scenarios")
        return verdict

    def sensor_fault(self, evidence: Arrays) -> str | None:
        outputs = self.observer_.setup.outputs_among(self.channel_names)
        return sensor_fault(ShapeMisfits(**inside("shapes", evidence)), outputs)

    def answers(self, windows: Windows) -> ClassAnswers:
        assert windows.runs is not None
        by_run: dict[int, Arrays] = {}
        matches = in_threads(self._match, windows.one_by_one())
        for run, match in zip(windows.runs.tolist(), matches, strict=True):
            by_run[run] = added(by_run.get(run, {}), self._evidence_of(match))
        scores = [match.scores for match in matches]
        verdicts = {run: self.conclude(evidence) for run, evidence in by_run.items()}
        return ClassAnswers(
            windows=self.classes_[np.argmax(scores, axis=1)],
            log_probabilities=self._window_log_probabilities(np.array(scores)),
            runs={run: verdict["nearest"] for run, verdict in verdicts.items()},
            unknown={run: verdict["prediction"] == UNKNOWN for run, verdict in verdicts.items()},
        )

    # Saving

    def model_arrays(self) -> Arrays:
        own = {"means": self.means_, "scatters": self.scatters_, "limit": self.limit_}
        return under("observer", self.observer_.arrays()) | own

    def restore_model(self, arrays: Arrays) -> None:
        self.observer_ = Observer.restored(inside("observer", arrays))
        self.means_ = arrays["means"]
        self.scatters_ = arrays["scatters"]
        self.limit_ = arrays["limit"]


def _of_each_class(truth: Array, most: int) -> Array:
    """About `most` rows, with an even share for each class."""
    members = [np.flatnonzero(truth == label) for label in np.unique(truth)]
    share = _share_of_each(len(members), most)
    return np.sort(np.concatenate([rows[evenly(len(rows), share)] for rows in members]))


def _share_of_each(classes: int, most: int) -> int:
    return max(most // classes, _FEWEST_TRUE)


def _prominence(modes: ModeSet, spectrum: Array, frequencies: Array) -> float:
    """How far a spectrum, in the direction of each mode, stands above its surroundings at that mode's frequency."""
    powers = (modes.shapes.T @ spectrum.real) ** 2 + (modes.shapes.T @ spectrum.imag) ** 2
    squares = (frequencies / modes.frequencies[:, None] - 1) ** 2  # of the distances
    levels = []
    for reach in _PEAK_REACH:
        weights = 1 / (1 + (squares / reach**2) ** 2)
        levels.append(np.log(np.average(powers, axis=1, weights=weights) + np.finfo(float).tiny))
    peaks, surroundings = levels
    return float((peaks - surroundings).sum())
