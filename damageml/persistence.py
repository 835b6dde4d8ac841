"""A detector as a folder: settings in JSON, and arrays in safetensors. Loading one runs no code from it."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from damageml.detectors import registry
from damageml.detectors.base import Detector, Inputs
from damageml.detectors.classifier import Classifier
from structsim.errors import InputError, within
from structsim.output.files import check_output, replacing, write_text
from structsim.settings import checked

FORMAT, VERSION = "damageml detector", 2
FILES = SETTINGS, ARRAYS = "detector.json", "detector.safetensors"


@checked
def save(detector: Detector, folder: Path, *, force: bool = False) -> None:
    """Write a fitted detector. Other files in the folder stay as they are."""
    detector.check_fitted()
    for name in FILES:
        check_output(folder / name, force=force)
    arrays = {**detector.arrays(), "groups": detector.groups_}
    arrays |= {"spectra": detector.spectra_} if hasattr(detector, "spectra_") else {}
    content = safetensors.numpy.save({name: np.asarray(array, order="C") for name, array in arrays.items()})
    settings = {
        "format": FORMAT,
        "format_version": VERSION,
        "detector": detector.name,
        "parameters": {
            key: value for key, value in detector.get_params(deep=False).items() if key not in detector.transient
        },
        "classes": getattr(detector, "classes_", None),
        "inputs": detector.inputs_.model_dump(),
        "arrays_sha256": hashlib.sha256(content).hexdigest(),
    }
    text = json.dumps(settings, indent=2, default=lambda value: value.tolist()) + "\n"
    with replacing(folder / ARRAYS) as scratch:
        scratch.write_bytes(content)
        write_text(folder / SETTINGS, text)


@checked
def load(folder: Path, *, module: Any = None, device: str | None = None) -> Detector:
    """Read a detector that `save` or `train` wrote. One that was your own network needs its `module` again."""
    given = {key: value for key, value in {"module": module, "device": device}.items() if value is not None}
    if not (folder / SETTINGS).is_file():
        raise InputError(f"{folder} holds no {SETTINGS}; name a folder that `damageml train` wrote")
    with within(folder):
        try:
            return _restore(json.loads((folder / SETTINGS).read_bytes()), (folder / ARRAYS).read_bytes(), given)
        except InputError:
            raise
        except (
            ValueError,
            LookupError,
            TypeError,
            AttributeError,
            RecursionError,
            safetensors.SafetensorError,
        ) as error:
            raise InputError(f"the detector is damaged ({type(error).__name__}: {error}); train it again") from None


def _restore(settings: dict, content: bytes, given: dict[str, Any]) -> Detector:
    if settings["format"] != FORMAT:
        raise InputError(f"{SETTINGS} does not describe a damageml detector")
    if (version := settings["format_version"]) > VERSION:
        raise InputError(f"it has format version {version}, and this release reads up to {VERSION}; upgrade structsim")
    if hashlib.sha256(content).hexdigest() != settings["arrays_sha256"]:
        raise InputError(f"{ARRAYS} is damaged, or belongs to another detector; train it again")
    arrays = safetensors.numpy.load(content)
    detector = registry.detector(settings["detector"])
    stored = {key: tuple(value) if isinstance(value, list) else value for key, value in settings["parameters"].items()}
    if stored.keys() & set(detector.transient):
        raise InputError(f"{SETTINGS} sets what only a caller may")
    detector = registry.detector(settings["detector"], **stored, **given)
    detector.check_parameters()
    if isinstance(detector, Classifier):
        detector.classes_ = np.array(settings["classes"])
    detector.inputs_, detector.groups_ = Inputs(**settings["inputs"]), arrays.pop("groups")
    if "spectra" in arrays:
        detector.spectra_ = arrays.pop("spectra")
    detector.restore(arrays)
    return detector
