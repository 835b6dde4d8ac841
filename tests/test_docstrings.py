"""The docstrings of the public names, from which the manual's reference is made."""

import inspect
import re
import textwrap
from functools import cached_property

import matplotlib
import pytest

import damageml
import structsim as ss
from structsim.excitation import kinds
from structsim.settings import Settings

NAMESPACES = ss, ss.structures, ss.laws, damageml
PUBLIC = {
    f"{namespace.__name__}.{name}": getattr(namespace, name)
    for namespace in NAMESPACES
    for name in namespace.__all__
    if inspect.isclass(getattr(namespace, name)) or inspect.isfunction(getattr(namespace, name))
}
MEMBERS = {
    f"{name}.{member}": value
    for name, public in PUBLIC.items()
    if inspect.isclass(public)
    for member, value in vars(public).items()
    if not member.startswith(("_", "model_"))  # pydantic adds the second kind
    and (inspect.isfunction(value) or isinstance(value, property | cached_property | classmethod))
}
DOCSTRINGS = {name: inspect.cleandoc(value.__doc__ or "") for name, value in (PUBLIC | MEMBERS).items()}
# An example that needs the reader's own files does not start with an import.
EXAMPLES = {
    name: textwrap.dedent(code)
    for name, docstring in DOCSTRINGS.items()
    for code in re.findall(r"```python\n( *import .*?) *```", docstring, re.DOTALL)
}


def described(docstring):
    """The names that its sections of arguments and attributes explain."""
    sections = re.findall(r"^(?:Args|Attributes):\n((?:    .*\n?)+)", inspect.cleandoc(docstring or ""), re.MULTILINE)
    return set(re.findall(r"^    \**(\w+):", "".join(sections), re.MULTILINE))


def test_every_public_name_has_a_docstring():
    assert [name for name in PUBLIC if not DOCSTRINGS[name]] == []


def test_every_key_of_a_setting_has_its_meaning():
    unexplained = [
        f"{name}.{key}"
        for name, public in PUBLIC.items()
        if inspect.isclass(public) and issubclass(public, Settings)
        for key in public.model_fields
        if not any(key in described(base.__doc__) for base in public.__mro__)
    ]
    assert unexplained == []


def test_a_list_of_arguments_is_that_of_the_signature():
    functions = {name: value for name, value in (PUBLIC | MEMBERS).items() if inspect.isfunction(value)}
    differences = {
        name: described(function.__doc__) ^ (set(inspect.signature(function).parameters) - {"self"})
        for name, function in functions.items()
        if "Args:" in DOCSTRINGS[name]
    }
    assert {name: names for name, names in differences.items() if names} == {}


@pytest.mark.parametrize("name", EXAMPLES)
def test_an_example_runs(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    monkeypatch.setattr(kinds, "KINDS", dict(kinds.KINDS))  # an example registers a load
    exec(EXAMPLES[name], {"__name__": "example"})
    printed = capsys.readouterr().out
    assert bool(printed) == ("print(" in EXAMPLES[name])
    assert not re.search(r"\bnan\b", printed)
