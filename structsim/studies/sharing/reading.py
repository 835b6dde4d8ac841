"""A dataset as a study."""

from pathlib import Path
from typing import Any

from structsim.dataset.reader import Dataset
from structsim.dataset.stored_study import read_study
from structsim.errors import InputError, within
from structsim.settings import Folder, note_input, relative_to
from structsim.studies.identity import digests, structure_digest
from structsim.studies.sharing.earlier import earlier_study
from structsim.studies.sharing.unpacking import Archive, as_damage
from structsim.studies.study import Study
from structsim.studies.variants import Variants

Keys = dict[str, Any]
_OF_RUNS = "excitation", "stages", "vary", "sweep"  # keys that bear on no scenario's structure, and may need records


class DatasetStudy:
    """The keys of a dataset's study. They can read only the files that it holds or names as records."""

    def __init__(self, path: Path, records: Path | None, *, structure_only: bool) -> None:
        note_input(path)
        self._path = path
        self._archive: Archive | None = None
        self._structure_only = structure_only
        without = _OF_RUNS if structure_only else ()
        with Dataset(path) as data, within(path), as_damage():
            if not data.study:
                raise InputError("it holds measured runs, and so has no study")
            self._digests = data.digests
            stored = read_study(path)
            if stored is None:
                self.keys, self.folder = earlier_study(data, records, without=without)
                return
            if stored.lacks:
                raise InputError(f"its study could not be stored, since {stored.lacks}")
            self._archive = Archive(stored.archive, path, records)
            self.keys = self._archive.keys(without=without)
            self.folder = self._archive.folder

    def unchanged(self) -> Study:
        """The study that made the file, checked by the file's digests."""
        with within(self._path), as_damage():
            study = self.changed(self.keys, self.folder)
            if self._archive:  # an earlier release's is already checked
                self._check(study)
            return study

    def changed(self, keys: Keys, folder: Folder) -> Study:
        """The study of these keys, which come from `keys`."""
        with relative_to(folder), as_damage():
            return Study(**self._archive.with_records(keys, folder) if self._archive else keys)

    def _check(self, study: Study) -> None:
        found = {"structure": structure_digest(study.healthy)} if self._structure_only else digests(Variants(study))
        for name, digest in found.items():
            if self._digests.get(name) != digest:
                raise InputError(
                    f"its stored study does not give the {name} that the file was made with. Either it was edited, "
                    "or this release builds that otherwise; the attribute `versions` names the one that made it"
                )
