"""Verdicts on recordings: a dataset's runs, or measured files of any length."""

from pathlib import Path
from typing import Any

from damageml.commands.outputs import check_outputs
from damageml.data.sources import SignalStream, each_source, opened_source
from damageml.data.streams import spans, streams_for
from damageml.detectors.arrays import Arrays, added
from damageml.detectors.base import Detector
from damageml.persistence.format import loaded
from damageml.tasks.base import Verdict
from structsim.dataset.format import OK
from structsim.readers.measured.reading import Options
from structsim.settings import Positive, checked, listed

EVERY = 60.0  # s between the verdicts of a timeline
_LONGEST_SPAN = 1e9  # windows: more than any recording has, and still a small integer


@checked
def predict(
    detector: Any,
    data: Any,
    *,
    every: Positive = EVERY,
    report: Path | None = None,
    force: bool = False,
    **options: Any,
) -> list[Verdict]:
    """A verdict on each run of a dataset, on a measured file or event, or on a list of them.

    A recording that is at least twice `every` seconds long also has a "timeline" of verdicts about that far apart.
    report: an HTML page that explains the verdicts.
    The options are those of `structsim.import_measured`. A higher rate is resampled, and offsets make no difference.
    """
    detector = loaded(detector)
    reading = Options(**options)
    files = each_source(listed(data))
    if report:
        check_outputs([report], force=force, detector=detector, sources=files, reading=reading)
    results = []
    for file in files:
        name = str(getattr(file, "path", file))
        with opened_source(file, reading) as source:
            for stream in streams_for(detector.inputs_, source):
                results.append({"file": name, "run": stream.run, **_verdict(detector, stream, every)})
    if report:
        from damageml.reports.verdict import verdict_report  # it loads matplotlib

        verdict_report(detector, results, reading).save(report, force=force)
    return results


def _verdict(detector: Detector, stream: SignalStream, every: float) -> Verdict:
    """With a "status", and a prediction of None where that is not ok."""
    if stream.status != OK:
        return {"status": stream.status, "prediction": None}
    window_seconds = detector.inputs_.window / stream.rate
    windows_in_span = max(round(min(every / window_seconds, _LONGEST_SPAN)), 1)
    total: Arrays = {}
    timeline = []
    for windows in spans(stream, detector.inputs_.window, windows_in_span):
        evidence = detector.evidence(windows)
        start = int(total.get("windows", 0)) * window_seconds
        timeline.append({"start": start, "end": start + len(windows) * window_seconds, **detector.judge(evidence)})
        total = added(total, evidence)
    if not total:
        return {"status": f"shorter than a window of {window_seconds:.4g} s", "prediction": None}
    verdict = {"status": OK, **detector.judge(total)}
    if len(timeline) > 1:
        verdict["timeline"] = timeline
    return verdict
