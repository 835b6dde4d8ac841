"""The examples, and the Python in the README and the docs."""

import re
import runpy
from pathlib import Path

import matplotlib
import pytest

from structsim.solvers.opensees.library import load_opensees

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCKS = {
    f"{page.name}-{number}": code
    for page in PAGES
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL))
}


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")


@pytest.mark.parametrize("example", sorted(ROOT.glob("examples/*.py")), ids=lambda path: path.stem)
def test_an_example_runs_and_prints_numbers(example, capsys, request):
    if example.stem == "painter_street":
        request.getfixturevalue("reference")
    load_opensees()
    runpy.run_path(str(example))
    printed = capsys.readouterr().out
    assert re.search(r"\d\.\d", printed)
    assert "nan" not in printed


@pytest.mark.parametrize("name", BLOCKS)
def test_a_block_of_python_runs(name, capsys):
    exec(BLOCKS[name], {})
    assert bool(capsys.readouterr().out) == ("print(" in BLOCKS[name])


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        if target.startswith("https:") or (target.endswith(".png") and (page.parent / target).is_file()):
            continue
        text = (page.parent / (target or page.name)).read_text(encoding="utf-8").lower()
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in text


def test_the_readme_leads_to_every_page():
    listed = (ROOT / "README.md").read_text(encoding="utf-8").partition("## Manual")[2]
    pages = {*ROOT.glob("docs/*.md"), *ROOT.glob("docs/tutorials/*.md")} - {ROOT / "docs/index.md"}
    assert [page.name for page in pages if f"({page.relative_to(ROOT).as_posix()})" not in listed] == []
