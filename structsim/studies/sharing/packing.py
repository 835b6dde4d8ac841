"""A study as the archive that its dataset stores."""

import io
import json
import zipfile
from typing import Any

import numpy as np

from structsim.dataset.stored_study import StoredStudy
from structsim.errors import InputError
from structsim.studies.inputs import record_files
from structsim.studies.sharing.encoding import Encoder
from structsim.studies.sharing.files import StudyFiles
from structsim.studies.study import Study
from structsim.studies.variants import Variants

SETTINGS_ENTRY = "study.json"
ARRAY_ENTRY = "arrays/{}.npy"
FILES_FOLDER = "files/"
_COMPRESSION = 1  # zlib's quickest level. Frames are so repetitive that it already shrinks them twentyfold


def packed(variants: Variants) -> StoredStudy:
    """Call it once the study has read its files. One that cannot be stored can still be run, so nothing is raised."""
    try:
        return StoredStudy(_archive(variants))
    except InputError as error:
        return StoredStudy(lacks=str(error).replace(str(variants.study.folder.path), "."))
    except UnicodeError:
        return StoredStudy(lacks="the name of one of its files is not valid text")
    except OSError as error:
        return StoredStudy(lacks=f"one of its files could not be read again ({error.strerror})")


def _archive(variants: Variants) -> bytes:
    files = StudyFiles(variants.study.folder, record_files(variants))
    encoder = Encoder(files)
    content = {
        "records": [record.model_dump() for record in files.records],
        "study": _keys(variants.study, encoder),
        "shared": encoder.shared,
    }
    entries = {SETTINGS_ENTRY: json.dumps(content, separators=(",", ":")).encode()}
    for number, array in enumerate(encoder.arrays):
        saved = io.BytesIO()
        np.save(saved, array, allow_pickle=False)
        entries[ARRAY_ENTRY.format(number)] = saved.getvalue()
    entries |= {FILES_FOLDER + name: copy for name, copy in files.copied.items()}

    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as zipped:
        for name, entry in entries.items():
            zipped.writestr(zipfile.ZipInfo(name), entry, zipfile.ZIP_DEFLATED, _COMPRESSION)  # with no time in it
    return archive.getvalue()


def _keys(study: Study, encoder: Encoder) -> dict[str, Any]:
    """Only those that were given, since some defaults, such as that of `runs`, follow other keys."""
    keys = study.given
    keys.pop("everyday", None)  # it has already filled in the others
    if study.vary:
        keys["vary"] = study.vary.model_dump()
    if study.sweep:
        keys["sweep"] = study.sweep.labelled
    return {key: (encoder.table if key in ("structure", "sweep") else encoder)(value) for key, value in keys.items()}
