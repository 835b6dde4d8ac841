"""Study files, the bundled ones, and datasets as studies."""

import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from structsim.errors import InputError, unknown, within
from structsim.output.files import PathLike
from structsim.output.terminal import toml_value

if TYPE_CHECKING:
    from structsim.studies.study import Study

_BUNDLED = Path(__file__).with_name("bundled")
_SIZE_LIMIT = 10_000_000  # bytes
_HDF5 = b"\x89HDF\r\n\x1a\n"  # how a dataset begins
_BASED_ON = "based_on"  # the key by which a study file starts from a dataset's study


def bundled_names() -> list[str]:
    return sorted(path.stem for path in _BUNDLED.glob("*.toml"))


def bundled_path(name: str) -> Path:
    if name not in bundled_names():
        raise unknown("study", name, bundled_names())
    return _BUNDLED / f"{name}.toml"


def load_study(study: PathLike, overrides: Iterable[str] = (), *, records: PathLike | None = None) -> "Study":
    """Read a study file, a bundled study, or the study that a dataset holds. None of them can run code.

    Args:
        study: The path of a TOML file or of a dataset, or a bundled study's name.
        overrides: Each is "dotted.key=value", with a value as in TOML. Paths count from the folder of `study`.
        records: For a dataset, a folder in which to look for the earthquake records that it names. They are also
            looked for beside it, and are known by their hashes, whatever they are called.

    Returns:
        The checked study, for `generate`.

    Example:
        ```python
        import structsim as ss

        study = ss.load_study("asce", ["runs=5", "recording.noise=0.1"])
        print(study.healthy.modes(3).frequencies)
        ```
    """
    return _loaded(study, list(overrides), Path(records) if records else None, structure_only=False)


def load_structures(study: PathLike, overrides: Iterable[str] = ()) -> "Study":
    """For a command that runs no load. A dataset's study then comes without its loads, and needs no records."""
    return _loaded(study, list(overrides), None, structure_only=True)


def editable_text(study: PathLike, loaded: "Study") -> tuple[str, Path]:
    """A study as TOML that has its own [structure] and [vary] tables, and the folder that its paths count from."""
    import tomlkit

    path = _file_of(study)
    text = tomlkit.dumps({_BASED_ON: path.name}) if _is_dataset(path) else path.read_text(encoding="utf-8-sig")
    keys = tomllib.loads(text)
    if _BASED_ON in keys:
        tables = {"structure": {}, "vary": loaded.vary.model_dump(mode="json") if loaded.vary else {}}
        text += "\n" + tomlkit.dumps({key: table for key, table in tables.items() if key not in keys})
    return text, Path(study).parent.absolute()


def _file_of(study: PathLike) -> Path:
    if Path(study).is_file():
        return Path(study)
    if str(study) not in bundled_names():
        raise InputError(f"{study} is neither a file nor a bundled study ({', '.join(bundled_names())})")
    return bundled_path(str(study))


def _is_dataset(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_HDF5)) == _HDF5


def _loaded(study: PathLike, overrides: list[str], records: Path | None, *, structure_only: bool) -> "Study":
    from structsim.settings import Folder, note_input, path_from, relative_to
    from structsim.studies.study import Study

    path = _file_of(study)
    folder = Path(study).parent.absolute()  # for a bundled name, the working folder
    note_input(path)
    if _is_dataset(path):
        return _of_dataset(study, path, {}, overrides, records, structure_only=structure_only)
    with within(study):
        keys = _read_toml(path)
        if _BASED_ON not in keys:
            if records:
                raise InputError("it names its own records; a folder of records goes with a dataset")
            with relative_to(Folder(folder)):
                return Study(**_overridden(keys, overrides))
        dataset = path_from(folder, Path(str(keys.pop(_BASED_ON))))
        if not (dataset.is_file() and _is_dataset(dataset)):
            raise InputError(f"{_BASED_ON}: there is no dataset at {dataset}")
    return _of_dataset(study, dataset, keys, overrides, records, structure_only=structure_only)


def _read_toml(path: Path) -> dict[str, Any]:
    if path.stat().st_size > _SIZE_LIMIT:
        raise InputError(f"it is too large for a study file; the limit is {_SIZE_LIMIT // 10**6} MB")
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError("it is neither a dataset nor UTF-8 text; save a study file as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"it is not valid TOML: {error}") from None


def _of_dataset(
    study: PathLike,
    dataset: Path,
    changes: dict[str, Any],
    overrides: list[str],
    records: Path | None,
    *,
    structure_only: bool,
) -> "Study":
    """A dataset's study, under the keys of a study file that is based on it, and then under the overrides."""
    from structsim.studies.sharing.changes import laid_over, with_users_files
    from structsim.studies.sharing.reading import DatasetStudy

    stored = DatasetStudy(dataset, records, structure_only=structure_only)
    if not (changes or overrides):
        return stored.unchanged()
    with within(study):
        keys = _overridden(laid_over(stored.keys, changes), overrides)
        written = [changes, *(toml_value(override.partition("=")[2]) for override in overrides)]
        return stored.changed(keys, with_users_files(stored.folder, written, Path(study).parent.absolute()))


def _overridden(settings: dict[str, Any], overrides: Iterable[str]) -> dict[str, Any]:
    from structsim.studies.keys import replaced, split_key

    for override in overrides:
        with within(f"--set {override}"):
            key, equals, text = override.partition("=")
            if not equals:
                raise InputError("write it as key=value, such as recording.noise=0.1")
            first, *rest = split_key(key)
            dotted = ".".join(rest)
            if first in ("vary", "sweep") and rest and dotted in settings.get(first, ()):  # it is one quoted key there
                rest = [dotted]
            settings = replaced(settings, (first, *rest), toml_value(text))
    return settings
