"""The command that learns a first model from a table alone.

With no model to name the states, each different value of a column becomes one. That suits answers
and classes, but not measurements or the rows' own names, so such columns are named and left out.
"""

import re
from argparse import Namespace

import pandas as pd

import pgmkit as pk
from pgmkit.cli.arguments import UsageError
from pgmkit.cli.cases import FITTING_OPTIONS, written
from pgmkit.cli.cells import Cases, is_number, tidied
from pgmkit.cli.csv_files import UNNAMED
from pgmkit.cli.inputs import Outcome, keywords
from pgmkit.core.labels import listing
from pgmkit.core.states import in_natural_order
from pgmkit.core.suspect_states import alike_texts, missing_marks
from pgmkit.errors import warn

_MOST_VALUES = 20  # of a column of numbers that is taken for a scale or a code
_SIGNED_EXPONENT = re.compile("[eE][+-]")  # as programs print numbers, and codes do not have


def learn(arguments: Namespace) -> Outcome:
    cases, columns, left_out = Cases(arguments, {}), {}, dict[str, list[str]]()
    chosen = [cases.named(name, "columns") for name in arguments.columns]
    for name in chosen or cases.texts.columns.drop(cases.column("weights"), errors="ignore"):
        cells = cases.filled(name).map(tidied)
        if reason := _why_no_node(cases, name, cells, is_chosen=bool(chosen)):
            left_out.setdefault(reason, []).append(name)
        else:
            cells = cells.map(_state_names(cases, name, list(cells.unique())))
            columns[name] = cells.astype(pd.CategoricalDtype(in_natural_order(set(cells))))
    frame = pd.DataFrame(columns, cases.texts.index)
    if not chosen:
        _check_header(frame)
    cases.check_for_counts(frame, is_decided=bool(chosen))
    for name in frame:
        _warn_of_slips(cases, name, list(frame[name].cat.categories))
    for reason, names in left_out.items():
        warn(f"Left out {listing(names, len(names))}: {reason}")
    if not columns:
        raise UsageError(f"{arguments.data}: No column is left to learn from.")
    weights = cases.weights(frame.notna().any(axis=1))
    options = keywords(arguments, f"{FITTING_OPTIONS} score max_parents")
    result = pk.learn_structure(frame, weights=weights, **options)
    outcome, edges = written(result, arguments), list(result.network.edges)
    arrows = "".join(f"{parent} -> {child}\n" for parent, child in edges)
    return Outcome(arrows + outcome.text, outcome.data | {"edges": edges}, outcome.yes)


def _state_names(cases: Cases, name: str, texts: list[str]) -> dict[str, str]:
    """The texts as they are written, unless they are all plain numbers such as 2,5 and 1.00.

    Those get one spelling each. 007, 3.10 and 12E3 may be codes, which it would change or merge.
    """
    as_written = {text: text for text in texts}
    if not all(map(is_number, texts)):
        return as_written
    names = {}
    for text, number in cases.numbers(name, texts).items():
        plain = re.sub(r"[.,]0+$", "", text).replace(",", ".")
        if number is None or not (f"{number:.15g}" == plain or _SIGNED_EXPONENT.search(text)):
            return as_written
        names[text] = f"{number:.15g}"
    return names


def _check_header(frame: pd.DataFrame) -> None:
    """One node may have itself as a state, as "smoker" has beside "non-smoker", but not most."""
    echoes = [name for name in frame if name in set(frame[name])]
    if len(echoes) > max(1, len(frame.columns) / 2):
        raise UsageError(
            f"The columns {listing(echoes)} hold their own names. Is the header missing, or there "
            "twice? Give the file one header; or if the values are meant, list the nodes after "
            "--columns."
        )


def _why_no_node(cases: Cases, name: str, cells: pd.Series, *, is_chosen: bool) -> str | None:
    values, advice = cells.unique(), "To take values as they are, list the nodes after --columns."
    if not len(values):
        return "no cell is filled."
    if is_chosen:
        return None
    if UNNAMED.fullmatch(name):
        return "the header has no name there. Pass --header if it is on another line."
    if sum(map(is_number, values)) > _MOST_VALUES:
        return f"over {_MOST_VALUES} different numbers. Measurements need binning first. {advice}"
    if len(values) > max(_MOST_VALUES, len(cells) / 2) or len(values) == len(cells) > 5:
        return f"the values hardly repeat, like the names of rows. {advice}"
    is_sparse = 2 * len(cells) < cases.filled_rows
    if is_sparse and 2 * sum(cells.value_counts() == 1) >= len(values):
        return f"few cells are filled, and those hardly repeat, like comments. {advice}"
    if len(values) == 1:
        return f"the value never varies. {advice}"
    return None


def _warn_of_slips(cases: Cases, name: str, values: list[str]) -> None:
    words = [text for text in values if not is_number(text)]
    is_among_numbers = len(words) == 1 and len(values) > 2
    for mark in missing_marks(values) or (words if is_among_numbers else []):
        warn(f"{mark!r} becomes a state of {name!r}. {cases.advice_on_missing(name, str(mark))}")
    if alike := alike_texts(values):
        warn(f"{name!r} gets the states {listing(alike)}. Spell them alike if they are one.")
    if name in values and len(values) > 2:
        warn(f"{name!r} has its own name as a state. Is the header missing, or there twice?")
