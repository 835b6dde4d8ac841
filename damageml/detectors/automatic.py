"""The default detector: it judges the modes where they tell the scenarios apart, and otherwise the signals."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

from numpy.typing import ArrayLike

from damageml.data.inputs import TrainingOrigin
from damageml.data.windows import Windows
from damageml.detectors.arrays import Arrays, inside
from damageml.detectors.autoregressive import AutoregressiveChoice
from damageml.detectors.base import Cutter
from damageml.detectors.features import OrderParameter
from damageml.detectors.modal.classifier import ModalClassifier
from damageml.detectors.modal.detector import LONG_ENOUGH, whole_runs_for_modes
from damageml.detectors.modal.reference import NoModes
from damageml.detectors.modal.setup import InputChannels, InputsParameter
from damageml.tasks.base import Verdict
from damageml.tasks.classes import ClassAnswers
from structsim.arrays import Array

# Validation has the load and the sensors of training, which flatters the signals. So the modes may err this much more.
_ALLOWANCE = 0.03
# Samples. A real load never stays the same, and a few files are split into short pieces, so the modes are tried sooner.
_LONG_ENOUGH_MEASURED = 512


class _Parameters(OrderParameter, InputsParameter):
    pass


class Automatic(AutoregressiveChoice):
    """It takes the modal classifier if the recordings show their modes, unless an autoregression does clearly better.

    order: that of the autoregression. Giving one leaves the modes untried.
    inputs: for the modal classifier, the channels that measure the load.
    rate: the sampling rate in Hz, kept so that data of another rate can be refused.
    """

    name = "default"
    Checks = _Parameters
    modal_: ModalClassifier | None = None  # if it was chosen. It then does all the judging

    def __init__(self, order: int | None = None, rate: float | None = None, inputs: InputChannels = None) -> None:
        super().__init__(order, rate)
        self.inputs = inputs

    # Choosing

    def fit_runs(self, cut: Cutter, longest: int, origin: TrainingOrigin | None = None) -> Self:
        windows = cut(whole_runs_for_modes(cut, longest))
        return self._fit_better(windows, origin, lambda: AutoregressiveChoice.fit_runs(self, cut, longest, origin))

    def fit_windows(self, windows: Windows, origin: TrainingOrigin | None = None) -> Self:
        if self.is_choosing_window:  # `fit_runs` has tried the modes already
            return super().fit_windows(windows, origin)
        return self._fit_better(windows, origin, lambda: AutoregressiveChoice.fit_windows(self, windows, origin))

    def _fit_better(self, windows: Windows, origin: TrainingOrigin | None, fit_signals: Callable[[], Any]) -> Self:
        self.check_parameters()
        modal = self._modal_trial(windows, origin)
        if modal is None or modal.validation_error_ > 0:
            fit_signals()
            if modal is None or modal.validation_error_ > self.validation_error_ + _ALLOWANCE:
                return self
        self.begin(windows, origin)
        self.modal_ = modal
        for name in ("inputs_", "groups_", "classes_", "spectra_"):
            if hasattr(modal, name):
                setattr(self, name, getattr(modal, name))
        return self

    def _modal_trial(self, windows: Windows, origin: TrainingOrigin | None) -> ModalClassifier | None:
        is_measured = origin is not None and not origin.facts.get("simulated", True)
        if windows.length < (_LONG_ENOUGH_MEASURED if is_measured else LONG_ENOUGH) or self.order:
            return None
        try:
            return ModalClassifier(self.inputs, self.rate).fit_windows(windows, origin)
        except NoModes:
            return None

    # Whichever was chosen answers

    @property
    def method_name(self) -> str:
        return self.modal_.name if self.modal_ else super().method_name

    @property
    def fits_modes(self) -> bool:
        return self.modal_ is not None

    @property
    def shortest(self) -> int:
        return self.modal_.shortest if self.modal_ else super().shortest

    def chunks(self, X: ArrayLike) -> Iterator[Array]:
        return self.modal_.chunks(X) if self.modal_ else super().chunks(X)

    def scores(self, windows: Array) -> Array:
        return self.modal_.scores(windows) if self.modal_ else super().scores(windows)

    def predict_log_proba(self, X: ArrayLike) -> Array:
        return self.modal_.predict_log_proba(X) if self.modal_ else super().predict_log_proba(X)

    def _evidence(self, windows: Array) -> Arrays:
        return self.modal_._evidence(windows) if self.modal_ else super()._evidence(windows)

    def conclude(self, evidence: Arrays) -> Verdict:
        return self.modal_.conclude(evidence) if self.modal_ else super().conclude(evidence)

    def sensor_fault(self, evidence: Arrays) -> str | None:
        return self.modal_.sensor_fault(evidence) if self.modal_ else super().sensor_fault(evidence)

    def answers(self, windows: Windows) -> ClassAnswers:
        return self.modal_.answers(windows) if self.modal_ else super().answers(windows)

    def align_recordings(self, recordings: Sequence[Array], label: Any = "healthy") -> Self:
        if not self.modal_:
            return super().align_recordings(recordings, label)
        self.inputs_ = self.modal_.align_recordings(recordings, label).inputs_
        return self

    def arrays(self) -> Arrays:
        return self.modal_.arrays() if self.modal_ else super().arrays()

    def restore(self, arrays: Arrays) -> None:
        """The saved format does not name the method. Only the modal one has an observer."""
        if not inside("observer", arrays):
            super().restore(arrays)
            return
        self.modal_ = ModalClassifier(self.inputs, self.rate)
        self.modal_.inputs_ = self.inputs_
        self.modal_.groups_ = self.groups_
        self.modal_.classes_ = self.classes_
        self.modal_.restore(arrays)
