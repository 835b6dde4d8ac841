"""No command replaces one of its own inputs, even with --force."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from damageml.data.sources import files_read
from damageml.detectors.base import Detector
from damageml.persistence.folder import TRAINING_FILES
from structsim.output.files import check_output, check_writable
from structsim.readers.measured.reading import Options


def check_outputs(
    outputs: Iterable[Path], *, force: bool, detector: Detector, sources: Iterable[Any], reading: Options | None = None
) -> None:
    """Refuse, before any work, outputs that exist or are inputs.

    The inputs are the files of the folder that the detector was loaded from, and all that reading the sources opens.
    """
    inputs = list(files_read(sources, reading or Options()))
    if detector.folder_ is not None:
        inputs += [detector.folder_ / name for name in TRAINING_FILES]
    for output in outputs:
        check_output(output, force=force, inputs=inputs)
        check_writable(output)
