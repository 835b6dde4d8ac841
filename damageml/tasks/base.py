"""What every task provides. The commands and the reports ask the task, and never what kind of detector they have."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from damageml.data.examples import Examples
from damageml.data.runs import Runs
from damageml.data.splits import Split, SplitRule, split_rows
from damageml.data.windows import Windows
from damageml.formatting import between, percent
from structsim.arrays import Array

if TYPE_CHECKING:
    from structsim.output.page import Page  # it loads matplotlib

UNKNOWN = "unknown"
HEALTHY = "healthy"
QUIET = "quiet"  # in place of a prediction, in a timeline

Metrics = dict[str, Any]  # as in metrics.json
Verdict = dict[str, Any]  # JSON data, with at least a "prediction"
TextTable = list[tuple[str, ...]]  # under a header row


class Merit(NamedTuple):
    """How well a choice of sensors does. More is better."""

    accuracy: float
    tie_break: float


class Task(ABC):
    """A task holds no state. Each one's docstring says what it needs of a detector."""

    name: str  # detectors whose tasks have one name can be compared
    supervised = True  # whether `fit` needs targets
    ranks_sensors = False  # whether it has a `merit`
    follows_label = False  # whether `train`'s label decides what is learnt
    names_states = False  # whether a prediction is one of a few states, and not a number
    summary_keys: tuple[str, ...] = ("accuracy", "interval")  # the metrics that `compare` gives
    main_score = "accuracy"  # the metric that "interval" and "by_group" are of, and that `compare` pairs

    # Learning

    @abstractmethod
    def targets(self, runs: Runs) -> Array:
        """What is to be learnt, for each row."""

    def labelled(self, examples: Examples) -> Array:
        """The usable rows that have a target."""
        return examples.usable

    def split(self, examples: Examples, rule: SplitRule, healthy: str | None) -> Split:
        return split_rows(examples.runs, self.labelled(examples), rule)

    def locations(self, runs: Runs) -> tuple[str, ...]:
        """The places that the targets' columns stand for, if they stand for any."""
        return ()

    # Scoring

    @abstractmethod
    def score(self, detector: Any, examples: Examples, rows: Array, healthy: str | None) -> Metrics: ...

    def unknown_scenarios(self, detector: Any, scenarios: Array) -> list[str]:
        """Those that the detector cannot get right, since it has no name for them."""
        return []

    def merit(self, detector: Any, windows: Windows) -> Merit:
        raise NotImplementedError(f"the task {self.name} does not rank sensors")

    # Showing scores

    @abstractmethod
    def headlines(self, metrics: Metrics) -> list[str]:
        """A few sentences, without their full stops."""

    @abstractmethod
    def table(self, metrics: Metrics) -> TextTable:
        """The scores by scenario or by location."""

    def summary(self, metrics: Metrics) -> dict[str, str]:
        """The `summary_keys` as cells of a table, by heading."""
        return {"accuracy": percent(metrics["accuracy"]), "95% interval": between(metrics["interval"])}

    # Weighing verdicts

    def healthy_label(self, detector: Any) -> Any:
        """The prediction that means that nothing is wrong, or None if there is none."""
        return None

    def rules_out(self, detector: Any, verdict: Verdict) -> str:
        """What a healthy verdict excludes, for a detector that does not say so itself."""
        return "only the damage that it was trained on"

    def is_sure(self, verdict: Verdict, rival: Any) -> bool:
        """Whether a verdict clearly excludes another prediction."""
        return True

    def contradicts(self, verdict: Verdict, predictions: Sequence[Any]) -> bool:
        """Whether the verdict on a recording goes against all the predictions for its parts."""
        return self.names_states and verdict["prediction"] not in predictions

    # Showing verdicts

    def detail(self, verdict: Verdict) -> str:
        """A few words to go beside the prediction."""
        return ""

    def explain(self, page: "Page", detector: Any, verdict: Verdict) -> None:
        """Add the reasons for a verdict to its report."""
        page.text(f"The verdict rests on {verdict['windows']:,} windows.")

    def scenarios_to_compare(self, verdict: Verdict, trained: Sequence[str]) -> Sequence[str]:
        """One or two training scenarios, whose spectra are drawn beside the recording's."""
        return trained[:1]


def agreement(verdict: Verdict) -> str:
    return f"{percent(verdict['agreement'])} of its {verdict['windows']:,} windows"


def as_unknown(verdict: Verdict, reason: str) -> Verdict:
    """A copy that claims nothing. Its figures stay."""
    return {key: value for key, value in verdict.items() if key != "rules_out"} | {
        "prediction": UNKNOWN,
        "reason": reason,
    }


def explain_strangeness(page: "Page", verdict: Verdict) -> None:
    """Give the measure by which a recording is unlike the training data, if it is."""
    if verdict.get("strangeness", 0) > 1 and "dead" not in verdict:
        page.text(f"Its strangeness is {verdict['strangeness']:.1f}, where up to 1 is usual.")
