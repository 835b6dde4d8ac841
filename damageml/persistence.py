"""A detector as a folder: settings in JSON, and arrays in safetensors. Loading one runs no code from it."""

import hashlib
import json
from pathlib import Path

import numpy as np
import safetensors.numpy

from damageml.detectors import registry
from damageml.detectors.base import Detector, Inputs
from structsim.errors import InputError, within
from structsim.files import check_output, replacing, write_text
from structsim.settings import checked

FORMAT, VERSION = "damageml detector", 1
FILES = SETTINGS, ARRAYS = "detector.json", "detector.safetensors"


@checked
def save(detector: Detector, folder: Path, *, force: bool = False) -> None:
    """Write a fitted detector. Other files in the folder stay as they are."""
    detector.check_fitted()
    for name in FILES:
        check_output(folder / name, force=force)
    arrays = {**detector.arrays(), "groups": detector.groups_}
    content = safetensors.numpy.save({name: np.ascontiguousarray(array) for name, array in arrays.items()})
    settings = {
        "format": FORMAT,
        "format_version": VERSION,
        "detector": detector.name,
        "parameters": detector.get_params(),
        "classes": detector.classes_,
        "inputs": detector.inputs_.model_dump(),
        "arrays_sha256": hashlib.sha256(content).hexdigest(),
    }
    text = json.dumps(settings, indent=2, default=lambda value: value.tolist()) + "\n"
    with replacing(folder / ARRAYS) as scratch:
        scratch.write_bytes(content)
        write_text(folder / SETTINGS, text)


@checked
def load(folder: Path) -> Detector:
    """Read a detector that `save` or `train` wrote."""
    if not (folder / SETTINGS).is_file():
        raise InputError(f"{folder} holds no {SETTINGS}; name a folder that `damageml train` wrote")
    with within(folder):
        try:
            return _restore(json.loads((folder / SETTINGS).read_bytes()), (folder / ARRAYS).read_bytes())
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, RecursionError, safetensors.SafetensorError) as error:
            raise InputError(f"the detector is damaged ({type(error).__name__}: {error}); train it again") from None


def _restore(settings: dict, content: bytes) -> Detector:
    if settings["format"] != FORMAT:
        raise InputError(f"{SETTINGS} does not describe a damageml detector")
    if (version := settings["format_version"]) > VERSION:
        raise InputError(f"it has format version {version}, and this release reads up to {VERSION}; upgrade structsim")
    if hashlib.sha256(content).hexdigest() != settings["arrays_sha256"]:
        raise InputError(f"{ARRAYS} is damaged, or belongs to another detector; train it again")
    arrays = safetensors.numpy.load(content)
    detector = registry.detector(settings["detector"], **settings["parameters"])
    detector.classes_, detector.inputs_ = np.array(settings["classes"]), Inputs(**settings["inputs"])
    detector.groups_ = arrays.pop("groups")
    detector.restore(arrays)
    return detector
