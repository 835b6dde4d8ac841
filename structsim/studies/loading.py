"""Study files, and the bundled ones."""

import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from structsim.errors import InputError, unknown, within
from structsim.files import PathLike

if TYPE_CHECKING:
    from structsim.studies.study import Study

_BUNDLED = Path(__file__).with_name("bundled")
_SIZE_LIMIT = 10_000_000  # bytes


def bundled_names() -> list[str]:
    return sorted(path.stem for path in _BUNDLED.glob("*.toml"))


def bundled_path(name: str) -> Path:
    if name not in bundled_names():
        raise unknown("study", name, bundled_names())
    return _BUNDLED / f"{name}.toml"


def load_study(study: PathLike, overrides: Iterable[str] = ()) -> "Study":
    """Read a study file, or a bundled study by name. Each override is "dotted.key=value", with a value as in TOML."""
    from structsim.settings import relative_to
    from structsim.studies.study import Study

    path = Path(study)
    folder = path.parent.absolute()  # for a bundled name, the working folder
    if not path.is_file():
        if str(study) not in bundled_names():
            raise InputError(f"{study} is neither a file nor a bundled study ({', '.join(bundled_names())})")
        path = bundled_path(str(study))
    with within(study):
        if path.stat().st_size > _SIZE_LIMIT:
            raise InputError(f"it is too large for a study file; the limit is {_SIZE_LIMIT // 10**6} MB")
        try:
            settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except UnicodeDecodeError:
            raise InputError("it is not UTF-8 text; save it as UTF-8") from None
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise InputError(f"it is not valid TOML: {error}") from None
        for override in overrides:
            with within(f"--set {override}"):
                _override(settings, override)
        with relative_to(folder):
            return Study(**settings)


def _override(settings: dict[str, Any], override: str) -> None:
    key, equals, text = override.partition("=")
    try:
        nested = tomllib.loads(f"{key} = 0")
    except tomllib.TOMLDecodeError:
        nested = {}
    if not (equals and nested):
        raise InputError("write it as key=value, such as recording.noise=0.1")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text.strip()  # a shell has usually taken the quotes off a word
    table: Any = settings
    while True:
        part, nested = next(iter(nested.items()))
        place: Any = part
        if isinstance(table, list) and part.isdecimal() and int(part) < len(table):
            place = int(part)
        elif not isinstance(table, dict):
            raise InputError(f"there is no table or list item to hold {part!r}; set the whole value instead")
        if not nested:
            table[place] = value
            return
        table = table[place] if isinstance(table, list) else table.setdefault(place, {})
