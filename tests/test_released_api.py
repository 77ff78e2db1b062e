"""A program written against a release keeps working: each line of its api.txt still holds."""

import dataclasses
import importlib
import inspect
from pathlib import Path

import pytest

import pgmkit as pk

LINES = sorted(
    {
        line
        for listing in (Path(__file__).parent / "stored").glob("*/api.txt")
        for line in listing.read_text(encoding="utf-8").splitlines()
    }
)


def assert_still_accepts(now, then):
    """Old parameters keep their names, places and defaults, and new ones are optional."""
    places = list(now)
    for place, (name, old) in enumerate(then.items()):
        assert now[name].default == old.default or old.default is old.empty
        if old.kind != old.KEYWORD_ONLY:
            assert (now[name].kind, places.index(name)) == (old.kind, place)
    assert all(now[name].default is not now[name].empty for name in now.keys() - then.keys())


@pytest.mark.parametrize("line", LINES, ids=lambda line: line.partition("(")[0])
def test_a_released_name(line):
    path, _, parameters = line.partition("(")
    module, _, names = path.partition(":")
    name, _, member = names.partition(".")
    found = getattr(importlib.import_module(module), name)
    assert getattr(pk, name, found) is found
    if member:
        if dataclasses.is_dataclass(found) and member in found.__dataclass_fields__:
            return
        found = getattr(found, member)
    if parameters:
        then = inspect.signature(eval(f"lambda {parameters[:-1]}: None"))
        assert_still_accepts(inspect.signature(found).parameters, then.parameters)


def test_an_old_path_is_the_module_itself():
    import pgmkit.display.graphs

    from pgmkit.display.diagrams import graphs

    assert pgmkit.display.graphs is graphs
    with pytest.raises(ImportError):
        importlib.import_module("pgmkit.bayes.never_there")


def test_a_pickle_from_a_later_release_is_refused():
    state = pk.beta_posterior([1]).__getstate__()
    assert state["version"] == 3
    with pytest.raises(pk.FormatError, match="Upgrade pgmkit"):
        object.__new__(pk.BetaPosterior).__setstate__(state | {"version": 4})
