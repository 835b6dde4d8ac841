"""A detector as files: settings in JSON, and arrays in safetensors. Loading one runs no code from it."""

import hashlib
import json
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from damageml.data.inputs import Inputs
from damageml.detectors import registry
from damageml.detectors.base import Detector
from damageml.persistence.folder import ARRAYS, DETECTOR_FILES, SETTINGS, arrays_file, replace_files
from structsim.errors import InputError, within
from structsim.output.files import check_output
from structsim.settings import checked

FORMAT = "damageml detector"
VERSION = 3
_RENAMED_AFTER_2 = {"locator": "locator-2", "novelty": "novelty-2"}  # these names have stood for other methods since
_GROUPS = "groups"
_SPECTRA = "spectra"
# What settings or arrays of the wrong type or shape raise, as a detector is put together from them.
_SIGNS_OF_DAMAGE = (ValueError, LookupError, TypeError, AttributeError, RecursionError, BadZipFile, SafetensorError)


@checked
def save(detector: Detector, folder: Path, *, force: bool = False) -> None:
    """Write a fitted detector as JSON and safetensors, without pickle. Other files in the folder stay as they are.

    Args:
        detector: A fitted detector. Of your own estimator, take the `detector` that `train` returns.
        folder: Where detector.json and detector.safetensors go.
        force: Replace a detector that is there.
    """
    contents = file_contents(detector)
    for name in DETECTOR_FILES:
        check_output(folder / name, force=force)
    replace_files(folder, contents)


def check_savable(detector: Detector) -> None:
    """Refuse, before it is trained, a detector that would not load as itself."""
    registry.check_registered(type(detector))
    for name, value in detector.saved_parameters().items():
        if not _survives_json(value):
            raise InputError(
                f"the parameter {name} cannot be saved as JSON; give it as numbers, text, lists and tables with text "
                "keys, or list it in the detector's `transient`"
            )


def file_contents(detector: Detector) -> dict[str, bytes]:
    """A fitted detector's two files, by name."""
    detector.check_fitted()
    check_savable(detector)
    arrays = _array_bytes(detector)
    settings = {
        "format": FORMAT,
        "format_version": VERSION,
        "detector": detector.name,
        "parameters": detector.saved_parameters(),
        "classes": getattr(detector, "classes_", None),
        "inputs": detector.inputs_.model_dump(),
        "arrays_sha256": hashlib.sha256(arrays).hexdigest(),
    }
    text = json.dumps(settings, indent=2, default=lambda value: value.tolist()) + "\n"
    return {SETTINGS: text.encode(), ARRAYS: arrays}


def unsaved_contents(detector: Detector, reason: str) -> dict[str, bytes]:
    """In the place of a detector that cannot be saved, so that no earlier one is left beside its scores."""
    settings = {"format": FORMAT, "format_version": VERSION, "detector": detector.name, "unsaved": reason}
    return {SETTINGS: (json.dumps(settings, indent=2) + "\n").encode(), ARRAYS: safetensors.numpy.save({})}


def _array_bytes(detector: Detector) -> bytes:
    arrays = dict(detector.arrays())
    if _GROUPS in arrays or _SPECTRA in arrays:
        raise InputError(f"{detector.name} cannot be saved: the arrays {_GROUPS!r} and {_SPECTRA!r} are reserved")
    arrays[_GROUPS] = detector.groups_
    if detector.inputs_.spectra:
        arrays[_SPECTRA] = detector.spectra_
    arrays = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    for name, array in arrays.items():
        if array.dtype.kind not in "biuf":
            raise InputError(f"{detector.name} cannot be saved: its array {name!r} holds {array.dtype}, not numbers")
    return safetensors.numpy.save(arrays)


def _survives_json(value: Any) -> bool:
    if isinstance(value, np.ndarray | np.generic):
        return _survives_json(value.tolist())
    if isinstance(value, list | tuple):
        return all(map(_survives_json, value))
    if isinstance(value, dict):
        return all(isinstance(key, str) and _survives_json(item) for key, item in value.items())
    return value is None or isinstance(value, str | int | float)


@checked
def load(folder: Path, *, estimator: Any = None, module: Any = None, device: str | None = None) -> Detector:
    """Read a detector that `save` or `train` wrote. Nothing in the folder is run.

    One of your own subclass of `Detector` needs that class registered first.

    Args:
        folder: The folder that holds detector.json.
        estimator: Your scikit-learn estimator again, fitted or not, if it has functions or classes of your own.
        module: Your torch module again, if the detector is one. The saved weights go into a copy.
        device: Where a network runs, such as "cpu". By default it is CUDA or MPS, where there is one.
    """
    if not (folder / SETTINGS).is_file():
        raise InputError(f"{folder} holds no {SETTINGS}; name a folder that `damageml train` wrote")
    offered = {"estimator": estimator, "module": module, "device": device}
    given = {key: value for key, value in offered.items() if value is not None}
    with within(folder):
        try:
            settings = json.loads((folder / SETTINGS).read_bytes())
            detector = _restored(settings, arrays_file(folder).read_bytes(), given)
        except InputError:
            raise
        except _SIGNS_OF_DAMAGE as error:
            raise InputError(f"the detector is damaged ({type(error).__name__}: {error}); train it again") from None
    detector.folder_ = folder.absolute()
    return detector


def loaded(detector: Any) -> Detector:
    """A fitted detector, given as itself or as its folder."""
    fitted = detector if isinstance(detector, Detector) else load(detector)
    fitted.check_fitted()
    return fitted


def _restored(settings: dict[str, Any], content: bytes, given: dict[str, Any]) -> Detector:
    _check_header(settings, content)
    arrays = safetensors.numpy.load(content)
    name = settings["detector"]
    if settings["format_version"] <= 2:
        name = _RENAMED_AFTER_2.get(name, name)
    detector = _configured(name, settings["parameters"], given)
    if settings["classes"] is not None:
        detector.classes_ = np.array(settings["classes"])
    detector.inputs_ = Inputs(**settings["inputs"])
    detector.groups_ = arrays.pop(_GROUPS)
    if _SPECTRA in arrays:
        detector.spectra_ = arrays.pop(_SPECTRA)
    detector.restore(arrays)
    return detector


def _check_header(settings: dict[str, Any], content: bytes) -> None:
    if settings["format"] != FORMAT:
        raise InputError(f"{SETTINGS} does not describe a damageml detector")
    version = settings["format_version"]
    if version > VERSION:
        raise InputError(f"it has format version {version}, and this release reads up to {VERSION}; upgrade structsim")
    if "unsaved" in settings:
        raise InputError(f"it holds only scores: {settings['unsaved']}")
    if hashlib.sha256(content).hexdigest() != settings["arrays_sha256"]:
        raise InputError(f"{ARRAYS} is damaged, or belongs to another detector; train it again")


def _configured(name: str, stored: dict[str, Any], given: dict[str, Any]) -> Detector:
    """An unfitted detector, with the stored parameters and those that only the caller may give."""
    if not registry.is_known(name):
        raise InputError(f"unknown detector {name!r}; first import the module that registers it")
    if stored.keys() & set(registry.detector(name).transient):
        raise InputError(f"{SETTINGS} sets what only a caller may")
    parameters = {key: tuple(value) if isinstance(value, list) else value for key, value in stored.items()}
    detector = registry.detector(name, **parameters, **given)
    detector.check_parameters()
    return detector
