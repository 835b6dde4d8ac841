"""Validated settings: the objects behind a study file's keys, and their error messages."""

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, ParamSpec, Self, TypeVar

import numpy as np
import pydantic
from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag

from structsim.errors import InputError, unknown

P = ParamSpec("P")
R = TypeVar("R")
S = TypeVar("S")


def _no_flag(value: Any) -> Any:
    if isinstance(value, bool | np.bool_):
        raise ValueError("should be a number")
    return value


def lowered(value: Any) -> Any:
    """Let a keyword have any letter case."""
    return value.lower() if isinstance(value, str) else value


def listed(value: Any) -> Any:
    """Let one item stand for a list of one."""
    return value if isinstance(value, list | tuple | range | np.ndarray) else [value]


class Folder(NamedTuple):
    """Where the paths in settings lead."""

    path: Path  # that they count from
    elsewhere: Mapping[str, Path] = {}  # the paths that lead to other places, as they are written
    sealed: bool = False  # whether no others may lead out of it, as in a study that came in a dataset

    def path_of(self, written: Path) -> Path:
        return self.elsewhere.get(written.as_posix()) or path_from(self.path, written)

    def allows(self, path: Path) -> bool:
        inside = path.is_relative_to(self.path) and ".." not in path.relative_to(self.path).parts
        return not self.sealed or inside or path in self.elsewhere.values()


_WORKING_FOLDER = Folder(Path())
_FOLDER = ContextVar("folder", default=_WORKING_FOLDER)


@contextmanager
def relative_to(folder: Folder) -> Iterator[None]:
    """Take the paths in settings as relative to a folder, such as a study file's."""
    token = _FOLDER.set(folder)
    try:
        yield
    finally:
        _FOLDER.reset(token)


def current_folder() -> Folder:
    """Where the paths in settings count from now, whatever becomes of the working folder."""
    folder = _FOLDER.get()
    return folder._replace(path=folder.path.absolute())


def path_from(folder: Path, path: Path) -> Path:
    """Where a path leads that counts from a folder, or from the user's own if it starts with ~."""
    if path.parts[:1] == ("~",):
        return Path.home().joinpath(*path.parts[1:])
    return folder / path


def in_folder(path: Path) -> Path:
    """Where a path in the settings leads. Every reader finds its file through this, which notes it as an input."""
    folder = _FOLDER.get()
    found = folder.path_of(path)
    if not folder.allows(found):
        raise InputError(f"a study from a dataset reads only the files that it holds, and {path} is not one of them")
    note_input(found)
    return found


def files_at(path: Path) -> list[Path]:
    """The file at a path, or those in the folder there. It is for a reader to say what is wrong with a path."""
    with suppress(OSError):
        return list(filter(Path.is_file, path.iterdir() if path.is_dir() else [path]))
    return []


# A structure or a record does not remember its file, and a program may read it long before it makes the study.
# So the inputs are kept for the whole process, each with the time of its last change.
_INPUTS: dict[Path, int] = {}


def note_input(path: Path) -> None:
    """Remember a file that is read as part of a study, or all the files in such a folder."""
    for file in files_at(path):
        _INPUTS[file.absolute()] = file.stat().st_mtime_ns


def was_input(path: Path) -> bool:
    """Whether a file was read as part of a study, whatever has become of it."""
    return path in _INPUTS


def noted_inputs() -> Iterator[Path]:
    """The inputs that are still as they were read. No dataset or exported script may take their place."""
    for file, changed in _INPUTS.copy().items():
        with suppress(OSError):
            if file.stat().st_mtime_ns == changed:
                yield file


def _form(value: Any) -> str:
    """Which side of a PlainOr a value is meant for."""
    if isinstance(value, list | tuple) and value:
        value = value[0]
    return "<table>" if isinstance(value, dict | pydantic.BaseModel) else "<plain>"


Word = Annotated[R, BeforeValidator(lowered)]  # one of a few keywords, in any letter case
InputPath = Annotated[Path, AfterValidator(in_folder)]
Number = Annotated[float, BeforeValidator(_no_flag), Field(allow_inf_nan=False)]
Positive = Annotated[Number, Field(gt=0)]
NonNegative = Annotated[Number, Field(ge=0)]
Whole = Annotated[int, BeforeValidator(_no_flag), Field(ge=0)]
Count = Annotated[Whole, Field(ge=1)]
if TYPE_CHECKING:
    OneOrMore = tuple[R, ...] | Any  # callers give an item or any sequence, and it becomes a tuple
else:
    OneOrMore = Annotated[tuple[R, ...], BeforeValidator(listed), Field(min_length=1)]
# A plain value or a table. Choosing by form keeps the other form's complaints out of the message.
PlainOr = Annotated[Annotated[R, Tag("<plain>")] | Annotated[S, Tag("<table>")], Discriminator(_form)]


class SettingError(InputError):
    """A bad value, with the dotted key that holds it."""

    def __init__(self, message: str, key: str = "") -> None:
        super().__init__(f"{key}: {message}" if key else message)
        self.message = message
        self.key = key


_UNKNOWN_KEY = "extra_forbidden", "unexpected_keyword_argument"  # pydantic's names for it
_QUOTED = 60  # characters of a bad value that a message shows


def explain(error: pydantic.ValidationError, names: list[str] | None = None) -> SettingError:
    """The first of pydantic's findings as one line. `names` are the keys, in positional order."""
    # A misspelt key is also a missing one, and the misspelling is the cause.
    found = min(error.errors(), key=lambda item: item["type"] not in _UNKNOWN_KEY)
    place = [part for part in found["loc"] if part not in ("<plain>", "<table>", "<word>")]
    if names and place and isinstance(place[0], int) and place[0] < len(names):
        place[0] = names[place[0]]
    cause = found.get("ctx", {}).get("error")
    if isinstance(cause, SettingError):
        message = cause.message
        if cause.key:
            place.append(cause.key)
    elif cause is not None:
        message = str(cause)
    elif found["type"] in _UNKNOWN_KEY:
        message = str(unknown("key", place.pop(), names or [])) if len(place) == 1 else "unknown key"
    elif found["type"].startswith("missing"):
        message = "is missing; add it"
    else:
        message = f"{found['msg'].removeprefix('Input ')}, not {str(found['input'])[:_QUOTED]!r}"
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place)
    return SettingError(message, key.removeprefix("."))


class Settings(pydantic.BaseModel):
    """Immutable settings that refuse unknown keys and raise InputError."""

    model_config = pydantic.ConfigDict(
        frozen=True, extra="forbid", arbitrary_types_allowed=True, defer_build=True, ser_json_inf_nan="strings"
    )

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except pydantic.ValidationError as error:
            raise explain(error, list(type(self).model_fields)) from None

    @property
    def given(self) -> dict[str, Any]:
        """The keys that were set, in the order of their fields."""
        return {key: getattr(self, key) for key in type(self).model_fields if key in self.model_fields_set}

    def changed(self, key: str, value: Any) -> Self:
        """A checked copy with one key set."""
        return type(self)(**self.given | {key: value})

    def one_of(self, *keys: str, required: bool = True) -> str | None:
        """The key that is set among some that exclude each other."""
        given = [key for key in keys if getattr(self, key) is not None]
        if len(given) > 1:
            raise InputError(f"give only one of {' and '.join(given)}")
        if required and not given:
            raise InputError(f"give one of {', '.join(keys)}")
        return given[0] if given else None


def checked(function: Callable[P, R]) -> Callable[P, R]:
    """Check a function's arguments against its annotations, and raise InputError."""

    @functools.cache
    def validated() -> Callable[..., R]:
        return pydantic.validate_call(config=pydantic.ConfigDict(arbitrary_types_allowed=True))(function)

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return validated()(*args, **kwargs)
        except pydantic.ValidationError as error:
            raise explain(error, list(inspect.signature(function).parameters)) from None

    return call
