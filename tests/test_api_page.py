"""docs/api.md against the packages. `test_package.py` runs its examples."""

import annotationlib
import importlib
import inspect
import pkgutil
import re
from pathlib import Path

import pytest

PACKAGES = "simulator", "simulator.plugins", "feedback_plugins"
PAGE = (Path(__file__).parents[1] / "docs/api.md").read_text("utf-8")
ROWS = [line for line in PAGE.splitlines() if line.startswith("| `")]
HOMES = {name: package for package in PACKAGES for name in importlib.import_module(package).__all__}
#: The name and the arguments of each call in a table's first column.
SIGNATURES = {name: given for row in ROWS for name, given in re.findall(r"`([\w.]+)\((.*?)\)`", row.split("|")[1])}


def public(name):
    home = HOMES.get(name.partition(".")[0])
    return pkgutil.resolve_name(f"{home}:{name}" if home else name)


def test_every_public_name_is_on_the_page_and_every_function_has_its_signature():
    assert HOMES.keys() - set(re.findall(r"`(\w+)[`(]", "\n".join(ROWS))) == set()
    assert {name for name in HOMES if inspect.isroutine(public(name))} - SIGNATURES.keys() == set()


@pytest.mark.parametrize("name", SIGNATURES)
def test_a_signature_on_the_page_is_the_real_one(name):
    """The page writes `...` for a default that would say nothing to a reader."""
    elided = re.findall(r"(\w+)=\.\.\.", SIGNATURES[name])
    signature = inspect.signature(public(name), annotation_format=annotationlib.Format.STRING)
    parameters = [
        each.replace(annotation=each.empty, default=... if each.name in elided else each.default)
        for each in signature.parameters.values()
        if each.name != "self"
    ]
    assert str(inspect.Signature(parameters)).replace("Ellipsis", "...") == f"({SIGNATURES[name]})"
