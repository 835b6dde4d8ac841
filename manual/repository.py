"""A MkDocs hook that brings into the site each file outside docs/ that a page links to, such as an example.

So one link works both in the repository and on the site, and git holds no copies.
"""

import posixpath
import re
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel
from mkdocs.structure.pages import Page

ROOT = Path(__file__).parents[1]
_DOCS = "docs/"
_OUTSIDE = "repository/"  # the site's folder for the other files
_LINK = re.compile(r"(?<=\]\()[^)#:\s]+(?=[)#])")  # the path of a link that has no scheme
_LANGUAGES = {".py": "python", ".pyi": "python", ".toml": "toml", ".cff": "yaml", ".yml": "yaml"}


def on_files(files: Files, config: MkDocsConfig) -> Files:
    unread = list(files.documentation_pages())
    while unread:
        file = unread.pop()
        for link in _LINK.findall(file.content_string):
            path = _target(link, file)
            if _on_site(path) not in files.src_uris and (ROOT / path).is_file():
                inclusion = InclusionLevel.NOT_IN_NAV
                added = File.generated(config, _on_site(path), content=_as_page(path), inclusion=inclusion)
                files.append(added)
                unread.append(added)
    return files


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    def moved(link: re.Match[str]) -> str:
        target = _on_site(_target(link[0], page.file))
        if target not in files.src_uris:
            return link[0]  # MkDocs then reports it as its author wrote it
        return posixpath.relpath(target, posixpath.dirname(page.file.src_uri) or ".")

    return _LINK.sub(moved, markdown)


def _target(link: str, file: File) -> str:
    """Where a page's link leads, from the repository's root."""
    source = file.src_uri.removeprefix(_OUTSIDE) if file.src_uri.startswith(_OUTSIDE) else _DOCS + file.src_uri
    return posixpath.normpath(posixpath.join(posixpath.dirname(source), link))


def _on_site(path: str) -> str:
    if path.startswith(_DOCS):
        return path.removeprefix(_DOCS)
    return f"{_OUTSIDE}{path.removesuffix('.md')}.md"


def _as_page(path: str) -> str:
    text = (ROOT / path).read_text(encoding="utf-8")
    if path.endswith(".md"):
        return text
    language = _LANGUAGES.get(Path(path).suffix, "text")
    return f"# {path}\n\n````{language}\n{text}````\n"  # a longer fence than any in a docstring
