"""Study files, and the bundled ones."""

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


def bundled_names() -> list[str]:
    return sorted(path.stem for path in _BUNDLED.glob("*.toml"))


def bundled_path(name: str) -> Path:
    if name not in bundled_names():
        raise unknown("study", name, bundled_names())
    return _BUNDLED / f"{name}.toml"


def load_study(study: PathLike, overrides: Iterable[str] = ()) -> "Study":
    """Read a study file, or a bundled study by name. Each override is "dotted.key=value", with a value as in TOML."""
    from structsim.settings import note_input, relative_to
    from structsim.studies.study import Study

    path = Path(study)
    folder = path.parent.absolute()  # for a bundled name, the working folder
    if not path.is_file():
        if str(study) not in bundled_names():
            raise InputError(f"{study} is neither a file nor a bundled study ({', '.join(bundled_names())})")
        path = bundled_path(str(study))
    note_input(path)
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
                settings = _overridden(settings, override)
        with relative_to(folder):
            return Study(**settings)


def _overridden(settings: dict[str, Any], override: str) -> Any:
    from structsim.studies.keys import replaced, split_key

    key, equals, text = override.partition("=")
    if not equals:
        raise InputError("write it as key=value, such as recording.noise=0.1")
    first, *rest = split_key(key)
    dotted = ".".join(rest)
    if first in ("vary", "sweep") and rest and dotted in settings.get(first, ()):  # the file has it as one quoted key
        rest = [dotted]
    return replaced(settings, (first, *rest), toml_value(text))
