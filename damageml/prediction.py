"""Verdicts on recordings: a dataset's runs, or measured files of any length."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from damageml.channels import mix, mixing
from damageml.detectors.base import Arrays, Detector, added
from damageml.evaluation import expected_channels, loaded
from damageml.examples import cut
from damageml.resampling import resampled
from structsim.arrays import Array
from structsim.dataset.format import OK
from structsim.dataset.measured.reading import READERS, Measurement, Options
from structsim.dataset.reader import Dataset, opened
from structsim.errors import InputError, within
from structsim.settings import Positive, checked

EVERY = 60.0  # s between the verdicts of a timeline


class Recording(NamedTuple):
    run: int
    status: str
    rate: float
    blocks: Iterator[Array]  # of the detector's channels, at its rate


def recordings(detector: Detector, data: Any, options: Options) -> Iterator[Recording]:
    """Each must be read before the next is asked for."""
    if not isinstance(data, Dataset | str | Path):
        raise InputError(
            f"data should be a dataset or a file, not {type(data).__name__}; for arrays, use the detector's verdict"
        )
    with ExitStack() as stack:
        if not isinstance(data, Dataset) and Path(data).suffix.lower() in (*READERS, ".xls"):
            measurement = Measurement(Path(data), options)
            name, names, units, rate = Path(data), measurement.channels, measurement.units, measurement.rate
            sources = iter([(0, OK, measurement.blocks())])
        else:
            dataset = stack.enter_context(opened(data))
            if "acceleration" not in dataset:
                raise InputError(f"{dataset.path} stores no accelerations; add them to recording.store in its study")
            name, names, units, rate = dataset.path, dataset.channels, dataset.units("acceleration"), dataset.rate
            sources = ((run, status, map(dataset.signal, [run])) for run, status in enumerate(dataset.status))
        channels, wanted = (
            expected_channels(detector, {one: [one] for one in names}, units, name),
            detector.inputs_.rate or rate,
        )
        with within(name):
            try:
                rows = mixing(names, channels)
            except InputError as error:
                raise InputError(f"{error}. Tie the file's columns to the detector's channels with --map") from None
            resampled(iter(()), rate, wanted)
        for run, status, blocks in sources:
            yield Recording(run, status, wanted, resampled((mix(block, rows) for block in blocks), rate, wanted))


def spans(recording: Recording, window: int, count: int) -> Iterator[Array]:
    """A recording's windows, `count` at a time. The last span takes any that are left, so that none is short."""
    held, size = None, window * count
    for block in recording.blocks:
        held = block if held is None else np.hstack([held, block])
        while held.shape[1] >= 2 * size:
            yield cut(held[:, :size], window)
            held = held[:, size:]
    if held is not None and held.shape[1] >= window:
        yield cut(held, window)


@checked
def predict(detector: Any, data: Any, *, every: Positive = EVERY, **options: Any) -> list[dict[str, Any]]:
    """A verdict on each run of a dataset, or on a measured file. One that cannot be judged says why.

    A recording that is at least twice `every` seconds long also has a "timeline" of verdicts about that far apart.
    The options are those of `structsim.import_measured`. A higher rate is resampled, and offsets make no difference.
    """
    detector, results = loaded(detector), []
    window = detector.inputs_.window
    for recording in recordings(detector, data, Options(**options)):
        total: Arrays = {}
        timeline, seconds = [], window / recording.rate
        for windows in (
            spans(recording, window, max(round(min(every / seconds, 1e9)), 1)) if recording.status == OK else ()
        ):
            evidence, start = detector.evidence(windows), int(total.get("windows", 0)) * seconds
            timeline.append({"start": start, "end": start + len(windows) * seconds, **detector.conclude(evidence)})
            total = added(total, evidence)
        if total:
            verdict = {
                "status": OK,
                **detector.conclude(total),
                **({"timeline": timeline} if len(timeline) > 1 else {}),
            }
        else:
            short = f"shorter than a window of {seconds:.4g} s"
            verdict = {"status": short if recording.status == OK else recording.status, "prediction": None}
        results.append({"run": recording.run, **verdict})
    return results


def changes(timeline: list[dict[str, Any]]) -> list[tuple[float, float, Any]]:
    """The start, the end and the prediction of each stretch that has one verdict."""
    stretches: list[tuple[float, float, Any]] = []
    for span in timeline:
        start = stretches.pop()[0] if stretches and stretches[-1][2] == span["prediction"] else span["start"]
        stretches.append((start, span["end"], span["prediction"]))
    return stretches
