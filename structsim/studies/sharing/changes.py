"""What a user changes in a dataset's study."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from structsim.errors import within
from structsim.settings import Folder, files_at, path_from
from structsim.studies.keys import joined_key, replaced
from structsim.studies.study import texts_in
from structsim.studies.vary import is_distribution

# Their keys cannot be taken out one by one, and damping is a number or one of two kinds of table.
_REPLACED_WHOLE = ("vary",), ("sweep",), ("structure", "damping")


def laid_over(keys: dict[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A study's keys, with each value in a study file's tables set as --set would set it."""
    for path, value in _values(changes, ()):
        with within(joined_key(*path)):
            keys = replaced(keys, path, value)
    return keys


def _values(table: Mapping[str, Any], outer: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in table.items():
        path = *outer, key
        if path not in _REPLACED_WHOLE and _is_table_of_keys(value):
            yield from _values(value, path)
        else:
            yield path, value


def _is_table_of_keys(value: Any) -> bool:
    """A table with a kind, or a distribution, is one value."""
    return isinstance(value, dict) and "kind" not in value and not (value and is_distribution(value))


def with_users_files(sealed: Folder, written: Any, folder: Path) -> Folder:
    """A stored study's folder, opened to the files that the user's own settings name, counted from `folder`."""
    paths = {Path(text).as_posix(): path_from(folder, Path(text)) for text in texts_in(written)}
    named = {text: path for text, path in paths.items() if files_at(path) or not _is_held(sealed, text)}
    return sealed._replace(elsewhere={**sealed.elsewhere, **named})


def _is_held(sealed: Folder, text: str) -> bool:
    path = sealed.path_of(Path(text))
    return sealed.allows(path) and bool(files_at(path))
