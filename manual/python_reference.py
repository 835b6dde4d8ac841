"""A MkDocs hook that fills the Python reference from the packages' own lists of public names.

A page takes the names that are defined under the `modules` of its front matter. The page with `all_names` links to
every name, so the build fails if no page takes one.
"""

import pkgutil
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import griffe
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import Files
from mkdocs.structure.pages import Page

from structsim.settings import Settings

ROOT = Path(__file__).parents[1]
PACKAGES = "structsim", "damageml"

_ENTRY = """\
[](){{ #{public} }}

::: {defined}
    options:
      heading: {public}
      toc_label: {name}
      inherited_members: {inherited}
"""


class PublicName(NamedTuple):
    namespace: str  # as a user imports it: structsim.laws
    name: str
    defined: str  # structsim.laws.bilinear.Bilinear

    @property
    def public(self) -> str:
        return f"{self.namespace}.{self.name}"


@cache
def public_names() -> list[PublicName]:
    return [name for package in PACKAGES for name in _names_in(package, package)]


def _names_in(namespace: str, module_name: str) -> Iterator[PublicName]:
    """Imports are read from the source, so that the manual builds without PyTorch."""
    module = import_module(module_name)
    source = Path(str(module.__file__))
    if source.with_suffix(".pyi").exists():
        source = source.with_suffix(".pyi")
    imports = griffe.visit(module_name, source, source.read_text(encoding="utf-8")).imports
    for name in sorted(module.__all__, key=str.lower):
        defined = imports.get(name) or f"{getattr(module, name).__module__}.{name}"
        if _is_module(defined):
            yield from _names_in(f"{namespace}.{name}", defined)
        else:
            yield PublicName(namespace, name, defined)


def _is_module(dotted: str) -> bool:
    *package, name = dotted.split(".")
    # A listing tells the case of the letters on every system.
    return any(path.stem == name for path in ROOT.joinpath(*package).glob("*"))


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    modules = tuple(f"{module}." for module in page.meta.get("modules", []))
    own = [name for name in public_names() if name.defined.startswith(modules)]
    index = _index() if page.meta.get("all_names") else []
    return "\n\n".join([markdown, *map(_entry, own), *index])


def _entry(name: PublicName) -> str:
    """The methods that settings inherit are for the solvers, and would be repeated under every load and law."""
    return _ENTRY.format(public=name.public, defined=name.defined, name=name.name, inherited=not is_settings(name))


def is_settings(name: PublicName) -> bool:
    if not name.defined.startswith("structsim."):
        return False
    value = pkgutil.resolve_name(name.public)
    return isinstance(value, type) and issubclass(value, Settings)


def _index() -> Iterator[str]:
    for namespace in sorted({name.namespace for name in public_names()}):
        yield f"### {namespace}"
        yield ", ".join(f"[`{name.name}`][{name.public}]" for name in public_names() if name.namespace == namespace)
