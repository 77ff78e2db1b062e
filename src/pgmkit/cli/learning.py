"""The command that learns a first model from a table alone.

With no model to name the states, each different value of a column becomes one. That suits answers
and classes, but not measurements or the rows' own names, so such columns are named and left out.
"""

import re
import unicodedata
from argparse import Namespace

import pandas as pd

import pgmkit as pk
from pgmkit.cli.arguments import UsageError
from pgmkit.cli.cases import FITTING_OPTIONS, written
from pgmkit.cli.cells import Cases
from pgmkit.cli.csv_files import UNNAMED
from pgmkit.cli.inputs import Outcome, keywords
from pgmkit.core.labels import listing
from pgmkit.core.states import in_natural_order
from pgmkit.core.suspect_states import alike_texts, missing_marks
from pgmkit.errors import warn

_MOST_VALUES = 20  # of a column of numbers that is taken for a scale or a code


def learn(arguments: Namespace) -> Outcome:
    cases, columns, left_out = Cases(arguments, {}), {}, dict[str, list[str]]()
    chosen = [cases.named(name, "columns") for name in arguments.columns]
    for name in chosen or cases.texts.columns.drop(cases.column("weights"), errors="ignore"):
        cells = _values(cases, name)
        if reason := _why_no_node(cases, name, cells, is_chosen=bool(chosen)):
            left_out.setdefault(reason, []).append(name)
        else:
            _warn_of_slips(cases, name, list(cells.unique()))
            columns[name] = cells.astype(pd.CategoricalDtype(in_natural_order(set(cells))))
    for reason, names in left_out.items():
        warn(f"Left out {listing(names, len(names))}: {reason}")
    if not columns:
        raise UsageError(f"{arguments.data}: No column is left to learn from.")
    frame = pd.DataFrame(columns, cases.texts.index)
    weights = cases.weights(frame.notna().any(axis=1))
    options = keywords(arguments, f"{FITTING_OPTIONS} score max_parents")
    result = pk.learn_structure(frame, weights=weights, **options)
    outcome, edges = written(result, arguments), list(result.network.edges)
    arrows = "".join(f"{parent} -> {child}\n" for parent, child in edges)
    return Outcome(arrows + outcome.text, outcome.data | {"edges": edges}, outcome.yes)


def _values(cases: Cases, name: str) -> pd.Series:
    """The filled cells, with one spelling for each accent, and for each number but such as 007."""
    cells = cases.filled(name)
    values = {text: unicodedata.normalize("NFC", text.strip()) for text in cells.unique()}
    numbers = cases.numbers(name, values)
    if None not in numbers.values() and not any(re.match(r"0\d", v) for v in values.values()):
        values = {text: f"{number:.15g}" for text, number in numbers.items()}
    return cells.map(values)


def _why_no_node(cases: Cases, name: str, cells: pd.Series, *, is_chosen: bool) -> str | None:
    values, advice = cells.unique(), "To take values as they are, list the nodes after --columns."
    if not len(values):
        return "no cell is filled."
    if is_chosen:
        return None
    if UNNAMED.fullmatch(name):
        return "the header has no name there. Pass --header if it is on another line."
    if sum(n is not None for n in cases.numbers(name, values).values()) > _MOST_VALUES:
        return f"over {_MOST_VALUES} different numbers. Measurements need binning first. {advice}"
    if len(values) > max(_MOST_VALUES, len(cells) / 2) or len(values) == len(cells) > 5:
        return f"the values hardly repeat, like the names of rows. {advice}"
    return None


def _warn_of_slips(cases: Cases, name: str, values: list[str]) -> None:
    words = [text for text, number in cases.numbers(name, values).items() if number is None]
    is_among_numbers = len(words) == 1 and len(values) > 2
    for mark in missing_marks(values) or (words if is_among_numbers else []):
        warn(f"{mark!r} becomes a state of {name!r}. {cases.advice_on_missing(name, str(mark))}")
    if alike := alike_texts(values):
        warn(f"{name!r} gets the states {listing(alike)}. Spell them alike if they are one.")
    if name in values:
        warn(f"{name!r} has its own name as a state. Is the header missing, or there twice?")
