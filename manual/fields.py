"""A Griffe extension that shows a class of settings as it is called: with all its keys, their types and defaults.

pydantic gives the keys, inherited ones included. Each one's meaning is in the `Attributes:` of the nearest class that
describes it.
"""

from dataclasses import replace
from importlib import import_module
from typing import Any

import griffe
from pydantic.fields import FieldInfo

_SETTINGS = "structsim.settings.Settings"
_KEYS_SECTIONS = griffe.DocstringSectionAttributes, griffe.DocstringSectionParameters


class SettingsKeys(griffe.Extension):
    def on_function_instance(self, *, func: griffe.Function, **kwargs: Any) -> None:
        """The arguments of a checked function are keys of a study too."""
        for parameter in func.parameters:
            parameter.annotation = _without_checks(parameter.annotation)

    def on_package(self, *, pkg: griffe.Module, **kwargs: Any) -> None:
        classes = [own for own in _classes(pkg) if any(base.path == _SETTINGS for base in own.mro())]
        tables = [_keys(own) for own in classes]  # all are read before any docstring is changed
        for own, keys in zip(classes, tables, strict=True):
            _show(own, keys)


def _classes(module: griffe.Module) -> list[griffe.Class]:
    """Only structsim's are imported, since some of damageml's need PyTorch."""
    found = []
    for member in module.members.values():
        if isinstance(member, griffe.Module):
            found += _classes(member)
        elif isinstance(member, griffe.Class) and member.package.name == "structsim":
            found.append(member)
    return found


def _keys(settings: griffe.Class) -> list[griffe.DocstringParameter]:
    fields = getattr(import_module(settings.module.path), settings.name).model_fields
    meanings: dict[str, str] = {}
    for owner in [*reversed(settings.mro()), settings]:
        for section in owner.docstring.parsed if owner.docstring else []:
            if isinstance(section, _KEYS_SECTIONS):
                meanings |= {key.name: key.description for key in section.value}
    return [
        griffe.DocstringParameter(
            name,
            description=meanings.get(name, ""),
            annotation=_without_checks(settings[name].annotation),
            value=_default(field),
        )
        for name, field in fields.items()
    ]


def _default(field: FieldInfo) -> str | None:
    if field.is_required():
        return None
    default = field.get_default(call_default_factory=True)
    if hasattr(default, "given"):  # other settings, whose repr would list every key
        given = ", ".join(f"{key}={value!r}" for key, value in default.given.items())
        return f"{type(default).__name__}({given})"
    return repr(default)


def _without_checks(annotation: Any) -> Any:
    """`Annotated[Number, Field(ge=0)] | None` reads `Number | None`."""
    match annotation:
        case griffe.ExprSubscript(canonical_name="Annotated", slice=griffe.ExprTuple(elements=[plain, *_])):
            return _without_checks(plain)
        case griffe.ExprSubscript():
            return replace(annotation, slice=_without_checks(annotation.slice))
        case griffe.ExprTuple():
            return replace(annotation, elements=list(map(_without_checks, annotation.elements)))
        case griffe.ExprBinOp():
            return replace(annotation, left=_without_checks(annotation.left), right=_without_checks(annotation.right))
    return annotation


def _show(settings: griffe.Class, keys: list[griffe.DocstringParameter]) -> None:
    if not settings.docstring or not keys:
        return
    summary, *rest = (section for section in settings.docstring.parsed if not isinstance(section, _KEYS_SECTIONS))
    settings.docstring.parsed[:] = [summary, griffe.DocstringSectionParameters(keys, title="Keys:"), *rest]
    parameters = [griffe.Parameter(key.name, kind=griffe.ParameterKind.keyword_only, default=key.value) for key in keys]
    settings.set_member("__init__", griffe.Function("__init__", parameters=griffe.Parameters(*parameters)))
