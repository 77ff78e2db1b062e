"""From the rows of a DataFrame to a table of counts for each node."""

import math
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from pgmkit.adapters.frames import EMPTY, columns_of, encode_column, factorize, is_blank, row_name
from pgmkit.core.labels import Label, in_canonical_order, listing, suggestion
from pgmkit.core.memory import check_memory
from pgmkit.errors import InvalidDataError, UnknownVariableError

States = Mapping[Label, tuple[Label, ...]]
Families = Mapping[Label, tuple[Label, ...]]  # for each node, its parents and then itself


def find_columns(frame: Any, nodes: Collection[Label]) -> dict[Label, pd.Series]:
    columns = columns_of(frame)
    missing = [node for node in nodes if node not in columns]
    if missing:
        hint = suggestion(missing[0], (name for name in columns if name not in nodes))
        raise UnknownVariableError(f"The data have no column for {listing(missing)}.{hint}")
    return {node: columns[node] for node in nodes}


def categories(column: pd.Series) -> tuple[Label, ...] | None:
    """The states that a categorical column declares."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return None
    return tuple(value for value in factorize(column)[1] if not is_blank(value))


def merged(node: Label, *seen: Iterable[Label]) -> tuple[Label, ...]:
    """The values seen, sorted. One value must not be there both as text and as a number."""
    states = {state for some in seen for state in some}
    ordered = tuple(in_canonical_order(states))
    for text in ordered:
        if isinstance(text, str) and (number := _as_parsed(text)) is not None and number in states:
            twin = ordered[ordered.index(number)]
            raise InvalidDataError(
                f"{node!r} has both the text {text!r} and the value {twin!r}, as when pandas "
                "guesses a type for each chunk of a file. Read it with dtype=str; or, if the two "
                "do differ, declare them with states=."
            )
    return ordered


def _as_parsed(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return {"true": True, "false": False}.get(text.lower())


def encode_rows(
    columns: Mapping[Label, pd.Series],
    states: States,
    undeclared: Collection[Label],
    drop_incomplete: bool,
) -> tuple[dict[Label, np.ndarray], States, int]:
    """The state numbers of the complete rows, the states, and how many rows were dropped.

    A node in ``undeclared`` gains as states the new values in its complete rows.
    """
    codes, values, gaps = {}, {}, []
    for node, column in columns.items():
        if node in undeclared:
            codes[node], values[node] = factorize(column)
            blanks = [code for code, value in enumerate(values[node]) if is_blank(value)]
            if blanks:
                codes[node] = np.where(np.isin(codes[node], blanks), EMPTY, codes[node])
            codes[node] = codes[node].astype(np.min_scalar_type(-len(values[node]) - 1))
        else:
            codes[node] = encode_column(column, states[node])
        if len(column) and codes[node].min() == EMPTY:
            if not drop_incomplete:
                raise InvalidDataError(
                    f"Row {row_name(column, int(codes[node].argmin()))}, column {node!r} is empty. "
                    "Pass drop_incomplete=True to leave such rows out."
                )
            gaps.append(node)
    dropped = 0
    if gaps:
        complete = np.logical_and.reduce([codes[node] != EMPTY for node in gaps])
        codes = {node: own[complete] for node, own in codes.items()}
        dropped = int(np.count_nonzero(~complete))
    grown = dict(states)
    for node, own in values.items():
        seen = np.flatnonzero(np.bincount(codes[node])) if gaps else range(len(own))
        grown[node] = merged(node, states[node], (own[code] for code in seen))
        at = {state: code for code, state in enumerate(grown[node])}
        lookup = np.array([at.get(value, 0) for value in own], np.min_scalar_type(-len(at) - 1))
        codes[node] = lookup.take(codes[node])
    return codes, grown, dropped


def table_shapes(families: Families, states: States, limit: float) -> dict[Label, tuple[int, ...]]:
    """The shape of each node's table, once it is known that they all fit in memory."""
    for node, own in states.items():
        if not own:
            raise InvalidDataError(
                f"No complete row has a value of {node!r}, so its states are unknown. "
                "Declare them with states=."
            )
    shapes = {node: tuple(len(states[n]) for n in family) for node, family in families.items()}
    largest = max(shapes, key=lambda node: math.prod(shapes[node]))
    # Counts and pseudo-counts, and a working copy of each.
    needed = 4 * 8 * sum(map(math.prod, shapes.values()))
    advice = f", or give {largest!r} fewer parents or states: its table is {shapes[largest]}"
    check_memory(needed, limit, "Counting", advice)
    return shapes


def count_family(codes: list[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    size = math.prod(shape)
    # The narrowest type that holds a cell's number is several times as fast as int64.
    cell = codes[0].astype(np.min_scalar_type(-size - 1))
    for column, length in zip(codes[1:], shape[1:], strict=True):
        cell *= length
        cell += column
    return np.bincount(cell, minlength=size).reshape(shape)


def rearrange(
    table: np.ndarray, family: tuple[Label, ...], states: States, to: tuple[Label, ...], new: States
) -> np.ndarray:
    """The same entries by name, on other axes or among more states, whose entries are zero."""
    table = table.transpose([family.index(node) for node in to])
    if all(states[node] == new[node] for node in to):
        return table
    places = [{state: code for code, state in enumerate(new[node])} for node in to]
    result = np.zeros([len(at) for at in places], dtype=table.dtype)
    moved = [[at[state] for state in states[node]] for node, at in zip(to, places, strict=True)]
    result[np.ix_(*moved)] = table
    return result
