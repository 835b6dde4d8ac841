"""The page that describes a training."""

from damageml.data.examples import Examples
from damageml.data.runs import Runs
from damageml.data.splits import PARENT, Split
from damageml.detectors.base import Detector
from damageml.reports.checks import Robustness, robustness_table, robustness_warnings, sensitivity
from damageml.reports.figures.losses import plot_loss_examples
from damageml.reports.figures.scores import plot_confusion, plot_detection, plot_predictions, plot_reliability, plot_roc
from damageml.reports.figures.training import plot_conditions, plot_learning_curve, plot_split, plot_training_spectra
from damageml.tasks.base import Metrics
from structsim.output.page import Page
from structsim.output.words import counted
from structsim.sensors.noise import SensorNoise

_BARS = "The bars are 95% intervals."


def training_report(detector: Detector, metrics: Metrics, examples: Examples, sides: Split) -> Page:
    runs = examples.runs
    page = Page(f"Damage detector for {runs.path.name}")
    for line in [*detector.task.headlines(metrics), *metrics["caveats"]]:
        page.text(line + ".")
    if "robustness" in metrics:
        for line in robustness_warnings(metrics["robustness"]):
            page.warning(line + ".")
    page.table(
        [
            ("Detector", ": ".join(dict.fromkeys([detector.name, detector.method_name]))),
            ("Window", f"{examples.window} samples at {runs.rate:g} Hz ({examples.window / runs.rate:.3g} s)"),
            ("Channels", ", ".join(examples.channels)),
            ("Added noise", _noise_text(examples.added)),
        ]
    )

    page.heading("Scores on the test runs")
    header, *rows = detector.task.table(metrics)
    page.table(rows, header)
    _draw_scores(page, metrics)

    if metrics.get("robustness"):
        _describe_robustness(page, metrics["robustness"])

    page.heading("Spectra by scenario")
    caption = "The mean over some training runs of each scenario, as the detector sees them."
    page.draw(plot_training_spectra, detector, caption=caption)

    if metrics["conditions"]:
        page.heading("Conditions")
        caption = "What the training and the test runs had. The scores say nothing of conditions beyond the test's."
        page.draw(plot_conditions, metrics, caption=caption)

    page.heading("How the data was split")
    _describe_split(page, metrics["split"], runs, sides)
    caption = "The side that each run is on. Of a large scenario, evenly spaced runs are shown."
    page.draw(plot_split, metrics, caption=caption)
    return page


def _draw_scores(page: Page, metrics: Metrics) -> None:
    """Each figure that the task's scores have the numbers for."""
    if "confusion" in metrics:
        caption = "Test windows by their true and predicted class, shaded by their share of the row."
        page.draw(plot_confusion, metrics, caption=caption)
    if metrics.get("roc"):
        of_alarm = "Damaged against healthy windows, as the alarm level falls. The dot is at the detector's own level."
        of_classes = "Each class against the rest, as the probability that is asked of it falls."
        page.draw(plot_roc, metrics, caption=of_classes if "confusion" in metrics else of_alarm)
    if metrics.get("reliability"):
        points = 100 * metrics["calibration_error"]
        caption = f"Stated probabilities differ from the accuracy by {points:.1f} points on average. {_BARS}"
        page.draw(plot_reliability, metrics, caption=caption)
    if len(metrics.get("detection_curve", {}).get("severity", ())) > 1:
        caption = f"The probability of detection against severity. {_BARS}"
        if metrics["smallest_found"]:
            caption += " The dotted line is the loss from which nine in ten are found, with 95% confidence."
        page.draw(plot_detection, metrics, caption=caption)
    if metrics.get("true_and_predicted"):
        page.draw(plot_predictions, metrics, caption="The test windows. On the line, the prediction is right.")
    if metrics.get("examples"):
        caption = "The losses found in three test runs, in percent. The true places are framed."
        page.draw(plot_loss_examples, metrics, caption=caption)
    if "learning_curve" in metrics:
        caption = "The losses in each epoch. The weights of the epoch with the least validation loss are kept."
        page.draw(plot_learning_curve, metrics, caption=caption)


def _describe_robustness(page: Page, test: Robustness) -> None:
    page.heading("Robustness")
    page.text(
        f"The detector judged {counted(test['recordings'], test['state'] + ' test recording')} of "
        f"{test['seconds']:.3g} s again after each change below, none of which is damage. So few can show a weakness, "
        "but cannot prove that there is none."
    )
    header, *rows = robustness_table(test)
    page.table(rows, header)
    for line in sensitivity(test):
        page.text(f"{line}. Those recordings were resampled to find that.")


def _noise_text(added: SensorNoise) -> str:
    if added.snr is not None:
        return f"{added.snr:g} dB"
    return f"{added.noise:.0%} of the largest RMS" if added.noise else "none"


def _describe_split(page: Page, split: Metrics, runs: Runs, sides: Split) -> None:
    page.text(f"{split['rule']} The detector saw no test run. The split's seed is {split['seed']}.")
    if split["unusable"]:
        page.text(
            f"{split['unusable']} runs were left out, because they failed, have no target or are shorter than a window."
        )
    if split["hold_out"] == PARENT:
        parents = runs["parent"]
        page.table((side.title(), ", ".join(sorted(set(parents[rows])))) for side, rows in sides._asdict().items())
    scenarios = split["train"] | split["test"]
    counts = ((name, split["train"].get(name, 0), split["test"].get(name, 0)) for name in scenarios)
    page.table(counts, ("scenario", "training runs", "test runs"))
