"""Verdicts on recordings: a dataset's runs, or measured files of any length."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from damageml.commands.outputs import check_outputs
from damageml.data.streams import recordings, spans
from damageml.detectors.base import Arrays, Detector, added
from damageml.persistence.format import loaded
from structsim.dataset.format import OK
from structsim.readers.measured.reading import Options
from structsim.settings import Positive, checked, listed

EVERY = 60.0  # s between the verdicts of a timeline


@checked
def predict(
    detector: Any,
    data: Any,
    *,
    every: Positive = EVERY,
    report: Path | None = None,
    force: bool = False,
    **options: Any,
) -> list[dict[str, Any]]:
    """A verdict on each run of a dataset, or on a measured file, or on a list of them. One that has none says why.

    A recording that is at least twice `every` seconds long also has a "timeline" of verdicts about that far apart.
    report: an HTML page that explains the verdicts.
    The options are those of `structsim.import_measured`. A higher rate is resampled, and offsets make no difference.
    """
    detector, settings, sources = loaded(detector), Options(**options), listed(data)
    if report:
        check_outputs([report], force=force, detector=detector, sources=[*sources, settings.map])
    results = [result for source in sources for result in _verdicts(detector, source, every, settings)]
    if report:
        from damageml.reports.verdict import verdict_report  # it loads matplotlib

        verdict_report(detector, results, settings).save(report, force=force)
    return results


def _verdicts(detector: Detector, data: Any, every: float, options: Options) -> Iterator[dict[str, Any]]:
    window = detector.inputs_.window
    for recording in recordings(detector, data, options):
        total: Arrays = {}
        timeline, seconds = [], window / recording.rate
        for windows in (
            spans(recording, window, max(round(min(every / seconds, 1e9)), 1)) if recording.status == OK else ()
        ):
            evidence, start = detector.evidence(windows), int(total.get("windows", 0)) * seconds
            timeline.append({"start": start, "end": start + len(windows) * seconds, **detector.judge(evidence)})
            total = added(total, evidence)
        if total:
            verdict = {
                "status": OK,
                **detector.judge(total),
                **({"timeline": timeline} if len(timeline) > 1 else {}),
            }
        else:
            short = f"shorter than a window of {seconds:.4g} s"
            verdict = {"status": short if recording.status == OK else recording.status, "prediction": None}
        yield {"file": str(getattr(data, "path", data)), "run": recording.run, **verdict}
