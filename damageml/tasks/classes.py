"""Which scenario is it?"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.special import logsumexp

from damageml.data.examples import Examples
from damageml.data.healthy import called_healthy
from damageml.data.labels import SCENARIO
from damageml.data.runs import Runs
from damageml.data.splits import Split, SplitRule
from damageml.data.windows import Windows
from damageml.formatting import between, percent
from damageml.tasks.base import UNKNOWN, Merit, Metrics, Task, TextTable, Verdict, agreement, explain_strangeness
from damageml.tasks.curves import binned_shares, confidence_bins, roc_curve
from damageml.tasks.intervals import by_group, interval, interval_of_mask
from structsim.arrays import Array
from structsim.errors import InputError
from structsim.labels import quantity_of

if TYPE_CHECKING:
    from structsim.output.page import Page

_MOST_CURVES = 20  # of the classes' ROC curves: as many as a figure has colours
_WORST_MARGINS = 0.05  # the quantile that settles ties between sensors: the windows nearest to an error
_SURE_ODDS = 10  # from which a verdict on a part of a recording excludes the state of another part
_RULED_OUT = 0.05  # the probability under which a scenario counts as excluded
_NAMED = 6  # scenarios in a sentence
_LISTED = 12  # scenarios in a verdict's table of probabilities


class ClassAnswers(NamedTuple):
    """What a detector says of some runs' windows."""

    windows: Array  # the label of each
    log_probabilities: Array | None  # (window, class), in the order of the detector's `classes_`
    runs: dict[int, Any]  # by row, the label of each run
    unknown: dict[int, bool]  # by row, whether the run's verdict is "unknown"


class Classification(Task):
    """It needs only a detector's `predict` and `verdict`, whose predictions are the scenarios' names."""

    name = "classes"
    ranks_sensors = True
    follows_label = True
    names_states = True
    summary_keys = ("accuracy", "interval", "balanced_accuracy", "run_accuracy")

    def targets(self, runs: Runs) -> Array:
        return runs.scenario.astype(str)

    def split(self, examples: Examples, rule: SplitRule, healthy: str | None) -> Split:
        runs = examples.runs
        lost = set(runs.scenario) - set(runs.scenario[examples.usable])
        if lost and not runs.label:  # a class from the response may have no signals, as collapse has none
            raise InputError(f"{runs.path}: scenario {min(lost)!r} has no finished run as long as a window")
        return super().split(examples, rule, healthy)

    def answers(self, detector: Any, examples: Examples, rows: Array) -> ClassAnswers:
        labels = []
        verdicts = {}
        for row in rows.tolist():
            X = examples.fetch(*examples.index(np.array([row])))
            labels.append(detector.predict(X))
            verdicts[row] = detector.verdict(X)["prediction"]
        unknown = {row: said == UNKNOWN for row, said in verdicts.items()}
        return ClassAnswers(np.concatenate(labels), None, verdicts, unknown)

    def score(self, detector: Any, examples: Examples, rows: Array, healthy: str | None) -> Metrics:
        """A scenario that the detector does not know is scored too: all its windows count as wrong."""
        answers = self.answers(detector, examples, rows)
        scenarios = examples.runs.scenario[rows]
        run_labels = [answers.runs[row] for row in rows.tolist()]
        every_label = [*scenarios, *getattr(detector, "classes_", ()), *np.unique(answers.windows), *run_labels]
        names = list(dict.fromkeys(map(str, every_label)))
        truth = _places(scenarios, names)
        called = _places(answers.windows.tolist(), names)

        run_of_window = np.repeat(np.arange(len(rows)), examples.runs.length[rows] // examples.window)
        votes = np.zeros((len(rows), len(names)), int)
        np.add.at(votes, (run_of_window, called), 1)
        metrics = class_scores(names, truth, votes, _places(run_labels, names), examples.runs.group[rows])
        is_right = called == truth[run_of_window]
        metrics |= _calibration(answers.log_probabilities, is_right, examples.runs.group[rows][run_of_window])
        if answers.log_probabilities is not None:
            metrics["roc"] = _class_curves(detector.classes_, answers.log_probabilities, scenarios[run_of_window])
        metrics["learnt"] = quantity_of(examples.runs.dataset, examples.runs.label or SCENARIO).label
        is_unknown = np.array([answers.unknown[row] for row in rows.tolist()])
        metrics[UNKNOWN] = {name: float(is_unknown[scenarios == name].mean()) for name in dict.fromkeys(scenarios)}
        return metrics

    def unknown_scenarios(self, detector: Any, scenarios: Array) -> list[str]:
        known = map(str, getattr(detector, "classes_", scenarios))
        return sorted(set(scenarios) - set(known))

    def merit(self, detector: Any, windows: Windows) -> Merit:
        return Merit(float(np.mean(detector.predict(windows.read()) == windows.y)), 0.0)

    def headlines(self, metrics: Metrics) -> list[str]:
        size = f" of {metrics['window']:,} samples" if "window" in metrics else ""
        by_window = f"{percent(metrics['accuracy'])} (95% interval {between(metrics['interval'])})"
        by_run = f"{percent(metrics['run_accuracy'])} (95% interval {between(metrics['run_interval'])})"
        return [
            f"Accuracy on {metrics['windows']:,} windows{size}: {by_window}",
            f"Accuracy on {metrics['runs']:,} runs: {by_run}",
        ]

    def table(self, metrics: Metrics) -> TextTable:
        rows: TextTable = [("scenario", "precision", "recall", "F1", "windows", "runs called unknown")]
        for name, own in metrics["classes"].items():
            ratios = (percent(own[key]) for key in ("precision", "recall", "f1"))
            rows.append((name, *ratios, f"{own['support']:,}", percent(metrics[UNKNOWN].get(name))))
        return rows

    def summary(self, metrics: Metrics) -> dict[str, str]:
        return super().summary(metrics) | {"by run": percent(metrics["run_accuracy"])}

    def healthy_label(self, detector: Any) -> Any:
        labels = np.asarray(getattr(detector, "classes_", ())).tolist()
        named = detector.inputs_.healthy
        return next((label for label in labels if str(label) == named), named or called_healthy(labels))


class CalibratedClassification(Classification):
    """For a `Classifier`, which also gives scores, probabilities and a strangeness."""

    def answers(self, detector: Any, examples: Examples, rows: Array) -> ClassAnswers:
        found: ClassAnswers = detector.answers(examples.windows(rows, self.targets(examples.runs)))
        return found

    def merit(self, detector: Any, windows: Windows) -> Merit:
        scores = detector.scores(windows.read())
        is_true_class = detector.classes_ == windows.y[:, None]
        margins = scores[is_true_class] - np.where(is_true_class, -np.inf, scores).max(axis=1)
        return Merit(float((margins > 0).mean()), float(np.quantile(margins, _WORST_MARGINS)))

    def rules_out(self, detector: Any, verdict: Verdict) -> str:
        chances = verdict["probabilities"]
        rivals = [name for name in chances if name != str(verdict["prediction"])]
        losses = detector.inputs_.losses or {}
        excluded = [_with_loss(name, losses.get(name)) for name in rivals if chances[name] < _RULED_OUT]
        possible = [name for name in rivals if chances[name] >= _RULED_OUT]
        if not excluded:
            return f"nothing, since {_some_of(possible)} may still be so"
        return f"{_some_of(excluded)}, but not {_some_of([*possible, 'a lesser damage'])} or one of another kind"

    def is_sure(self, verdict: Verdict, rival: Any) -> bool:
        if UNKNOWN in (verdict["prediction"], rival):
            return True
        return bool(verdict["probability"] >= _SURE_ODDS * verdict["probabilities"][str(rival)])

    def detail(self, verdict: Verdict) -> str:
        if verdict["prediction"] == UNKNOWN:
            return f"nearest is {verdict['nearest']}"
        return f"probability {percent(verdict['probability'])}"

    def explain(self, page: "Page", detector: Any, verdict: Verdict) -> None:
        explain_strangeness(page, verdict)
        if verdict["prediction"] != UNKNOWN:
            page.text(
                f"{agreement(verdict)} point to {verdict['nearest']}. It is like the training data: its strangeness is "
                f"{verdict['strangeness']:.2f}, and past 1 the verdict would be unknown."
            )
        chances = verdict["probabilities"]
        likeliest = sorted(chances, key=lambda name: -chances[name])[:_LISTED]
        page.table(((name, percent(chances[name])) for name in likeliest), ("scenario", "probability"))

    def scenarios_to_compare(self, verdict: Verdict, trained: Sequence[str]) -> Sequence[str]:
        """The likeliest, and its closest rival."""
        return sorted(trained, key=lambda name: -verdict["probabilities"].get(name, 0))[:2]


def class_scores(classes: Sequence[str], truth: Array, votes: Array, verdicts: Array, groups: Array) -> Metrics:
    """Scores by window and by run. For each run: its true class, its windows' votes by class, and its verdict."""
    confusion = np.zeros((len(classes), len(classes)), int)
    np.add.at(confusion, truth, votes)
    hits = np.diagonal(confusion)
    support = confusion.sum(axis=1)
    called = confusion.sum(axis=0)
    by_class = {
        name: {
            "precision": _ratio(hits[place], called[place]),
            "recall": _ratio(hits[place], support[place]),
            "f1": _ratio(2 * hits[place], support[place] + called[place]),
            "support": int(support[place]),
        }
        for place, name in enumerate(classes)
    }
    present = support > 0
    run_hits = votes[np.arange(len(truth)), truth]
    return {
        "accuracy": float(hits.sum() / support.sum()),
        "interval": interval(run_hits, votes.sum(axis=1), groups),
        "by_group": by_group(run_hits, votes.sum(axis=1), groups),
        "balanced_accuracy": float((hits[present] / support[present]).mean()),
        "run_accuracy": float((verdicts == truth).mean()),
        "run_interval": interval_of_mask(verdicts == truth, groups),
        "windows": int(support.sum()),
        "runs": len(truth),
        "classes": by_class,
        "confusion": confusion.tolist(),
    }


def _with_loss(scenario: str, loss: float | None) -> str:
    return f"{scenario} (a loss of {100 * loss:.3g}%)" if loss else scenario


def _some_of(names: list[str]) -> str:
    if len(names) > _NAMED:
        return f"{', '.join(names[: _NAMED - 1])} and {len(names) - _NAMED + 1} more"
    return ", ".join(names)


def _places(labels: Sequence[Any] | Array, names: list[str]) -> Array:
    place = {name: number for number, name in enumerate(names)}
    return np.array([place[str(label)] for label in labels])


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _calibration(log_probabilities: Array | None, right: Array, groups: Array) -> Metrics:
    """The accuracy in bins of confidence, and its mean gap from that confidence."""
    if log_probabilities is None:
        return {"calibration_error": None}
    confidence = np.exp(log_probabilities.max(axis=1))
    bins = confidence_bins(confidence)
    return {
        "calibration_error": float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right)),
        "reliability": binned_shares(bins, confidence, right, groups, ("stated", "right")),
    }


def _class_curves(classes: Array, log_probabilities: Array, truth: Array) -> Metrics:
    """Each class against the rest, by its log odds. Probabilities would round to 1, and tie."""
    curves = {}
    for place, name in enumerate(map(str, classes[:_MOST_CURVES])):
        odds = log_probabilities[:, place] - logsumexp(np.delete(log_probabilities, place, axis=1), axis=1)
        if curve := roc_curve(truth.astype(str) == name, odds):
            curves[name] = curve
    return curves
