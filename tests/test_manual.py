"""The site that MkDocs builds from docs/."""

import html
import inspect
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import damageml
import damageml.cli
import structsim as ss
import structsim.cli
from structsim.settings import Settings

pytest.importorskip("mkdocs", reason="the extra `docs` is not installed")

ROOT = Path(__file__).parents[1]


def build(settings, site):
    words = [sys.executable, "-m", "mkdocs", "build", "--strict", "--config-file", settings, "--site-dir", site]
    return subprocess.run(words, capture_output=True, text=True, timeout=300)


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    done = build(ROOT / "mkdocs.yml", site)
    assert done.returncode == 0, done.stderr
    return {page.relative_to(site).as_posix(): page.read_text(encoding="utf-8") for page in site.rglob("*.html")}


def words_of(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", "", markup)).split())


def markup_of(pages, name):
    """From a public name's heading to the next heading."""
    (page,) = (text for text in pages.values() if f'id="{name}"' in text)
    return page.split(f'id="{name}"')[1].split("<h2")[1].split("<h3")[0]


def entry(pages, name):
    return words_of(markup_of(pages, name))


def public(module, path):
    for name in module.__all__:
        value = getattr(module, name)
        if inspect.ismodule(value):
            yield from public(value, f"{path}.{name}")
        else:
            yield f"{path}.{name}", value


PUBLIC = [*public(ss, "structsim"), *public(damageml, "damageml")]


def test_the_reference_has_every_public_name(pages):
    assert {"structsim.Study", "structsim.laws.Gap", "structsim.structures.sac", "damageml.train"} < dict(PUBLIC).keys()
    for name, _ in PUBLIC:
        assert name in entry(pages, name)


def test_every_public_class_and_function_has_a_docstring_of_its_own():
    def is_described(value):
        # A dataclass or a named tuple without one is given its signature.
        return value.__doc__ and not value.__doc__.startswith(f"{value.__name__}(")

    named = [(name, value) for name, value in PUBLIC if inspect.isclass(value) or inspect.isfunction(value)]
    assert [name for name, value in named if not is_described(value)] == []


def test_every_key_of_the_settings_has_its_meaning(pages):
    missing = []
    for name, value in PUBLIC:
        is_settings = inspect.isclass(value) and issubclass(value, Settings)
        for key in value.model_fields if is_settings else []:
            (item,) = (own for own in markup_of(pages, name).split("<li") if f"<b><code>{key}</code></b>" in own)
            meaning = item.partition("doc-md-description")[2].partition(">")[2].partition("</div>")[0]
            if not words_of(meaning):
                missing.append(f"{name}.{key}")
    assert missing == []


def test_settings_show_their_own_and_their_inherited_keys_with_defaults(pages):
    recording = entry(pages, "structsim.Recording")
    assert "rate (Number, default: 250.0 )" in recording
    assert re.search(r"snr \([^)]*default: None", recording)
    assert "structure (Any) " in entry(pages, "structsim.Study")


@pytest.mark.parametrize(("program", "option"), [(structsim, "--no-vary"), (damageml, "--hold-out")])
def test_the_reference_has_every_command(pages, program, option):
    page = pages[f"reference/{program.__name__}.html"]
    for command in program.cli.app.registered_commands:
        assert f'id="{program.__name__}-{command.name or command.callback.__name__}"' in page
    assert option in page


def test_links_out_of_the_docs_lead_to_pages_of_the_site(pages):
    assert 'href="repository/examples/shear_building.py.html"' in pages["structures.html"]
    source = (ROOT / "examples/shear_building.py").read_text(encoding="utf-8")
    assert " ".join(source.split()) in words_of(pages["repository/examples/shear_building.py.html"])
    assert 'href="../code.html"' in pages["repository/CONTRIBUTING.html"].split("<article")[1].split("</article")[0]


def test_no_page_loads_anything_from_elsewhere_or_needs_a_server(pages):
    for name, page in pages.items():
        if name != "404.html":  # which only a server shows
            loaded = re.findall(r'<(?:script|link|img)\b[^>]*?\b(?:src|href)="([^"]*)"', page)
            assert loaded
            assert [address for address in loaded if address.startswith(("http", "/"))] == []


def test_the_build_fails_for_a_stray_page_a_broken_link_and_a_name_without_a_page(tmp_path):
    (tmp_path / "docs").mkdir()
    shutil.copy(ROOT / "docs/reference/index.md", tmp_path / "docs")
    (tmp_path / "docs/stray.md").write_text("[a](index.md#no-anchor) [b](../examples/none.py)")
    hooks = [(ROOT / "manual" / name).as_posix() for name in ("repository.py", "python_reference.py")]
    settings = (
        f"INHERIT: {(ROOT / 'mkdocs.yml').as_posix()}\nnav: [index.md]\nhooks: {hooks}\nplugins: [autorefs]\nwatch: []"
    )
    (tmp_path / "mkdocs.yml").write_text(settings)
    done = build(tmp_path / "mkdocs.yml", tmp_path / "site")
    warnings = " ".join(part for part in re.split(r"(?m)^(?=[A-Z]+ +- )", done.stderr) if part.startswith("WARNING"))
    assert done.returncode == 1
    for cause in ("- stray.md", "#no-anchor", "../examples/none.py", "structsim.Study"):
        assert cause in warnings
