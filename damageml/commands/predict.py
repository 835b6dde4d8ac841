"""Verdicts on recordings: a dataset's runs, or measured files of any length."""

from pathlib import Path
from typing import Any, NamedTuple

from damageml.commands.outputs import check_outputs
from damageml.commands.tables import judge_table
from damageml.data.quiet import Loudness
from damageml.data.sources import SignalStream, each_source, files_read, opened_source
from damageml.data.streams import spans, streams_for
from damageml.detectors.base import Detector
from damageml.detectors.history import RecordingHistory, judged_parts, latest_verdict
from damageml.persistence.format import loaded
from damageml.tasks.base import QUIET, Verdict
from damageml.tasks.covariates import stored_covariates
from structsim.dataset.format import OK
from structsim.errors import InputError
from structsim.output.report_files import ReportFiles
from structsim.readers.measured.reading import Options
from structsim.settings import Number, Positive, checked, listed

EVERY = 60.0  # s between the verdicts of a timeline
_LONGEST_SPAN = 1e9  # windows: more than any recording has, and still a small integer


class _JudgedSpan(NamedTuple):
    start: float  # s
    end: float  # s
    verdict: Verdict
    loudness: list[Loudness]


@checked
def predict(
    detector: Any,
    data: Any,
    *,
    every: Positive = EVERY,
    simulated: bool = False,
    covariates: dict[str, Number] | None = None,
    report: Path | None = None,
    figures: Path | None = None,
    figure_format: str = "pdf",
    force: bool = False,
    **options: Any,
) -> list[Verdict]:
    """Give a verdict on the latest state of each run of a dataset, or of each measured file or event.

    A higher sampling rate than the detector's is resampled, and offsets make no difference.

    Args:
        detector: A fitted `Detector`, or its folder.
        data: A dataset, a measured file, an event's folder, or a list of them.
        every: The seconds between the verdicts of a "timeline", which a recording of twice that length or more gets.
        simulated: The files come from a simulation, so a detector from simulation needs no baseline to judge them.
        covariates: Conditions such as the temperature, by name. By default they are those that a dataset stores.
        report: An HTML page to write, which explains the verdicts.
        figures: A folder for each of the report's figures, with its numbers as CSV.
        figure_format: Of those figures: "pdf", "svg" or "png".
        force: Replace those outputs, if they exist.
        **options: Those of `structsim.import_measured`, such as `rate` in Hz and `units`.

    Returns:
        A dictionary for each recording. Its "prediction" is "healthy", "unknown" or what was found. If it is None, the
            "status" says why.

    Example:
        ```python
        (verdict,) = damageml.predict("detector", "today.csv", units="g")
        print(verdict["prediction"])
        ```
    """
    detector = loaded(detector)
    if detector.judges_tables:
        if report or figures:
            raise InputError("there is no report on a table of features; use --json")
        return [verdict for path in listed(data) for verdict in judge_table(detector.given(**covariates or {}), path)]
    reading = Options(**options)
    files = each_source(listed(data), detector.inputs_, reading)
    if report:
        check_outputs([report], force=force, detector=detector, sources=files, reading=reading)
    inputs = files_read(files, reading) if figures else ()
    report_files = ReportFiles(report, figures, figure_format, force=force, inputs=inputs)

    def of_file(file: Any) -> list[Verdict]:
        name = str(getattr(file, "path", file))
        with opened_source(file, reading) as source:
            measured = source.is_measured and not simulated

            def of_run(stream: SignalStream) -> Verdict:
                stored = stored_covariates(detector, source.dataset, stream.run)
                informed = detector.given(**stored | (covariates or {}))
                verdict = _verdict(informed, stream, every, reading.start or 0.0, measured=measured)
                return {"file": name, "run": stream.run, **verdict}

            verdicts: list[Verdict] = detector.each(of_run, streams_for(detector.inputs_, source))
        return verdicts

    results = [verdict for file in files for verdict in of_file(file)]
    if report_files:
        from damageml.reports.verdict import verdict_report  # it loads matplotlib

        report_files.write(verdict_report(detector, results, options))
    return results


def _verdict(detector: Detector, stream: SignalStream, every: float, start: float, *, measured: bool) -> Verdict:
    """With a "status", and a prediction of None where that is not ok. Times count from the file's first sample."""
    if stream.status != OK:
        return {"status": stream.status, "prediction": None}
    window = detector.inputs_.window
    window_seconds = window / stream.rate
    windows_in_span = max(round(min(every / window_seconds, _LONGEST_SPAN)), 1)
    history = RecordingHistory(detector, window_seconds)
    judged: list[_JudgedSpan] = []
    drops_remainder = detector.shortest == window
    for first, windows in spans(stream, window, windows_in_span, detector.shortest):
        parts = judged_parts(detector, windows, history.windows)
        history.add(parts, len(windows))
        begins = start + first / stream.rate
        if drops_remainder and not judged and len(windows) < windows_in_span:  # it is all, so no timeline is needed
            return {"status": OK, **detector.as_stated(history.verdict(begins), measured=measured)}
        ends = begins + len(windows) * windows.shape[2] / stream.rate
        judged.append(_JudgedSpan(begins, ends, latest_verdict(detector, parts), [part.loudness for part in parts]))
    if not judged:
        return {"status": f"shorter than a window of {detector.shortest / stream.rate:.4g} s", "prediction": None}
    verdict = {"status": OK, **detector.as_stated(history.verdict(judged[0].start), measured=measured)}
    if len(judged) > 1:
        verdict["timeline"] = [_entry(detector, span, history.loudest, measured=measured) for span in judged]
    return verdict


def _entry(detector: Detector, span: _JudgedSpan, loudest: float, *, measured: bool) -> Verdict:
    """Only the whole recording shows which spans of its timeline are quiet."""
    times = {"start": span.start, "end": span.end}
    if all(loudness.is_quiet_beside(loudest) for loudness in span.loudness):
        return times | {"prediction": QUIET}
    return times | detector.as_stated(span.verdict, measured=measured)
