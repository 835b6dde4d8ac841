"""The one verb: a study and measurements in, a calibration out."""

from collections.abc import Iterable, Sequence
from itertools import compress
from os import PathLike as OsPath
from pathlib import Path
from typing import Any

import numpy as np

from structsim.calibration.comparison import Comparison
from structsim.calibration.damping import fit_damping
from structsim.calibration.fitting import Posterior
from structsim.calibration.fitting import fit as fit_parameters
from structsim.calibration.measured import MeasuredModes
from structsim.calibration.parameters import DEFAULT_KEYS, Family, is_damping
from structsim.calibration.prediction import Predictor
from structsim.calibration.recordings import Selection, healthy_recordings, pooled
from structsim.calibration.result import Calibration
from structsim.calibration.uncertainty import drawn_covariance
from structsim.calibration.writing import StudyFile
from structsim.errors import InputError, unknown
from structsim.identification.results import IdentifiedModes
from structsim.identification.tracking import IdentifiedRecording
from structsim.model.conditions import FloorMasses
from structsim.model.places import Located
from structsim.output.files import PathLike
from structsim.readers.measured import reading
from structsim.readers.measured.options import Options
from structsim.settings import listed
from structsim.solvers.probes import Probes
from structsim.studies.inputs import input_files
from structsim.studies.keys import MASS_FACTORS
from structsim.studies.loading import editable_text, load_study
from structsim.studies.study import Study
from structsim.studies.variants import Variants

Recorded = PathLike | IdentifiedModes | IdentifiedRecording
# A close match, beyond measurement error.
_CLOSE_FREQUENCY = 0.01
_CLOSE_MAC = 0.98
_MENDED = 0.75  # of the mismatch, that may remain; further parameters always take off a little


def calibrate(
    study: Study | PathLike,
    data: MeasuredModes | Recorded | Sequence[Recorded],
    fit: str | Sequence[str] | None = None,
    *,
    inputs: str | Sequence[str] | None = None,
    scenario: str | None = None,
    runs: int | None = None,
    vary: bool = True,
    progress: bool = False,
    **options: Any,
) -> Calibration:
    """Fit a study's undamaged structure to measured modes.

    Args:
        study: A `Study`, a study file or a bundled study's name. Only the last two can be saved as a file.
        data: Datasets, measured files or folders; results of `identify`, with a row for each of the study's sensors;
            results of `identify_files`; or modes from a table, as `MeasuredModes.of` makes them.
        fit: "stiffness_factors" for each location and the members in none, "stiffness_factors.NAME" for one part,
            "stiffness" for all together, "mass_factors", "damping", or a key such as "structure.masses". The default is
            "stiffness_factors" and "damping", joined by "mass_factors" if only that gives a close match.
        inputs: The channels that measure the load, by name or pattern. The default is the study's sensors on the
            ground.
        scenario: The runs to use. The default is the healthy ones.
        runs: Use only this many recordings.
        vary: False leaves the uncertainty out of the calibrated study's `vary`.
        progress: Whether to show a progress bar.
        **options: As for `import_measured`: rate, units, map, variable, channels, start, end and inventory.

    Example:
        ```python
        import structsim as ss

        measured = ss.MeasuredModes.of([1.9, 4.9, 7.7], damping=0.015)  # Hz
        calibration = ss.calibrate("shear", measured, fit=["stiffness", "damping"])
        print(calibration.verdict)
        calibration.save("fitted.toml")
        ```
    """
    if runs is not None and runs < 1:
        raise InputError(f"runs must be at least 1, not {runs}")
    keys = list(DEFAULT_KEYS if fit is None else listed(fit))
    if not keys:
        raise InputError("fit names no key")
    loaded = study if isinstance(study, Study) else load_study(study)
    family = Family(loaded, keys)
    sensors = Probes(loaded.healthy, loaded.sensors).channels
    how_to_read = Options(**options)
    paths = [Path(item) for item in listed(data) if isinstance(item, str | OsPath)]

    on_ground = list(compress(sensors.names, sensors.on_ground))
    patterns = Options(channels=tuple(listed(inputs or ()))).channels or ()
    selection = Selection(scenario, runs, patterns, on_ground)
    recordings = healthy_recordings(paths, selection, how_to_read, progress=progress)
    if isinstance(data, MeasuredModes):
        measured = data
        _check_channels(measured.channels, sensors)
    else:
        recordings += [_named(item, sensors) for item in listed(data) if not isinstance(item, str | OsPath)]
        measured = pooled(recordings[:runs], _on_structure(sensors))

    predictor = Predictor(family, measured)
    posterior = fit_parameters(predictor, measured)
    improved = _with_masses(predictor, posterior) if fit is None else None
    if improved:
        predictor, posterior = improved
    after = posterior.comparison
    study_files = frozenset(file.resolve() for file in input_files(Variants(loaded)))
    return Calibration(
        family=predictor.family,
        after=after,
        before=after.at(predictor(np.zeros(len(predictor.family)))),
        covariance=posterior.covariance,
        drawn_covariance=drawn_covariance(predictor, posterior) if vary else None,
        damping=fit_damping(loaded, after) if any(map(is_damping, keys)) else None,
        model_error=posterior.error,
        masses_added=improved is not None,
        unused_channels=_unused_channels(recordings, sensors),
        source=None if isinstance(study, Study) else StudyFile(*editable_text(study, loaded), study_files),
        inputs=(*study_files, *reading.input_files(paths, how_to_read)),
    )


def _with_masses(predictor: Predictor, posterior: Posterior) -> tuple[Predictor, Posterior] | None:
    """The fit with the floors' masses free too, if stiffness alone leaves a poor match and that mends much of it."""
    study = predictor.family.study
    before = posterior.comparison
    if _mismatch(before) <= 1 or not FloorMasses(study.healthy).exist:
        return None
    wider = Predictor(Family(study, [*DEFAULT_KEYS, MASS_FACTORS]), before.measured)
    refitted = fit_parameters(wider, before.measured)
    after = refitted.comparison
    if len(after.pairs.model) < len(before.pairs.model) or _mismatch(after) > _MENDED * _mismatch(before):
        return None
    return wider, refitted


def _mismatch(comparison: Comparison) -> float:
    """The worst miss, over what a close match allows. A mode without a counterpart does not count."""
    return max(comparison.frequency_misses.max() / _CLOSE_FREQUENCY, comparison.shape_misses.max() / (1 - _CLOSE_MAC))


def _on_structure(sensors: Located) -> list[str]:
    return list(compress(sensors.names, ~sensors.on_ground))


def _check_channels(channels: Iterable[str], sensors: Located) -> None:
    for name in channels:
        if name not in _on_structure(sensors):
            raise unknown("sensor", name, _on_structure(sensors))


def _named(item: Any, sensors: Located) -> IdentifiedRecording:
    if isinstance(item, IdentifiedRecording):
        return item
    if not isinstance(item, IdentifiedModes):
        raise InputError(f"data should be files or identified modes, not {type(item).__name__}; see ss.identify")
    if len(item.shapes) != len(sensors.names):
        raise InputError(
            f"the modes have {len(item.shapes)} channels, and the study {len(sensors.names)} sensors; "
            "name the channels, with ss.IdentifiedRecording"
        )
    return IdentifiedRecording("recording", item, sensors.names)


def _unused_channels(recordings: Iterable[IdentifiedRecording], sensors: Located) -> tuple[str, ...]:
    """Those that are neither inputs nor sensors of the study."""
    unused: dict[str, None] = {}
    for recording in recordings:
        for row, name in enumerate(recording.channels):
            if row not in recording.modes.inputs and name not in sensors.names:
                unused[name] = None
    return tuple(unused)
