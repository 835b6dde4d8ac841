"""No command replaces one of its own inputs, even with --force."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from damageml.detectors.base import Detector
from damageml.persistence.folder import TRAINING_FILES
from structsim.output.files import check_output, check_writable


def check_outputs(outputs: Iterable[Path], *, force: bool, detector: Detector, sources: Iterable[Any]) -> None:
    """Refuse, before any work, outputs that exist or are inputs.

    The inputs are the files of the folder that the detector was loaded from, and the sources: paths and open datasets.
    A source that is no file, such as a channel map that is given as a dict, is passed over.
    """
    inputs = [getattr(source, "path", source) for source in sources]
    if detector.folder_ is not None:
        inputs += [detector.folder_ / name for name in TRAINING_FILES]
    files = tuple(source for source in inputs if isinstance(source, str | os.PathLike))
    for output in outputs:
        check_output(output, force=force, inputs=files)
        check_writable(output)
