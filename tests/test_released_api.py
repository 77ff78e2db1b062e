"""A program that follows a release's manual keeps working: its public signatures still hold."""

import dataclasses
import importlib
import inspect
import re
from pathlib import Path

import pytest

import pgmkit as pk

LINES = sorted(
    {
        line
        for listing in (Path(__file__).parent / "stored").glob("*/*api.txt")
        for line in listing.read_text(encoding="utf-8").splitlines()
        if re.search(r":(\w+)", line)[1] in [*pk.__all__, "Estimator", "Inference", "Score"]
    }
)
# The changelog has the upgrade step for each of these.
CHANGED = {
    "independencies": ["graph", "target"],
    "fit_network": ["keep_zeros"],
    "learn_structure": ["prior"],
    "query": ["new_case"],
}


def assert_still_accepts(now, then, changed):
    """Old parameters keep their names, places and defaults, and new ones are optional."""
    places = list(now)
    for place, (name, old) in enumerate(then.items()):
        if name in changed:
            continue
        assert now[name].default == old.default or old.default is old.empty
        if old.kind != old.KEYWORD_ONLY:
            assert (now[name].kind, places.index(name)) == (old.kind, place)
    assert all(now[name].default is not now[name].empty for name in now.keys() - then.keys())


@pytest.mark.parametrize("line", LINES, ids=lambda line: line.partition("(")[0])
def test_a_released_name(line):
    path, _, parameters = line.partition("(")
    name, _, member = path.partition(":")[2].partition(".")
    found = getattr(pk if name in pk.__all__ else importlib.import_module("pgmkit.plugins"), name)
    if member:
        if dataclasses.is_dataclass(found) and member in found.__dataclass_fields__:
            return
        found = getattr(found, member)
    if parameters:
        then = inspect.signature(eval(f"lambda {parameters[:-1]}: None"))
        now = inspect.signature(found).parameters
        assert_still_accepts(now, then.parameters, CHANGED.get(member or name, ()))


@pytest.mark.parametrize("path", ["pgmkit.display.graphs", "pgmkit.bayes.sampling"])
def test_an_old_path_that_no_pickle_names_is_gone(path):
    with pytest.raises(ImportError):
        importlib.import_module(path)


def test_a_pickle_from_a_later_release_is_refused():
    state = pk.beta_posterior([1]).__getstate__()
    assert state["version"] == 4
    with pytest.raises(pk.FormatError, match="Upgrade pgmkit"):
        object.__new__(pk.BetaPosterior).__setstate__(state | {"version": 5})
