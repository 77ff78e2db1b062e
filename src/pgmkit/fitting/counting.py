"""Tables of counts: their shapes, their filling, and their rearranging by name."""

import math
from collections.abc import Sequence

import numpy as np

from pgmkit.core.arrays import Floats, Scope
from pgmkit.core.labels import listing
from pgmkit.core.memory import check_memory
from pgmkit.core.rows import Rows
from pgmkit.fitting.structure import Family, States


def table_shapes(
    families: Sequence[Family], states: States, limit: float, copies: int
) -> list[tuple[int, ...]]:
    """The shape of each table, once it is known that so many copies of them fit in memory."""
    shapes = [tuple(len(states[node]) for node in family) for family in families]
    sizes = list(map(math.prod, shapes))
    largest = sizes.index(max(sizes))
    *others, last = families[largest]
    advice = f", or give {last!r} fewer parents or states: with ({listing(others)}) its table is"
    check_memory(8 * copies * sum(sizes), limit, "Counting", f"{advice} {shapes[largest]!s:.200}")
    return shapes


def count_scopes(rows: Rows, scopes: Sequence[Scope], cards: Sequence[int]) -> list[Floats]:
    """For each scope, the weight in each cell of the rows that observe all of it."""
    has_gaps = rows.codes.min(axis=0, initial=0) < 0
    weights = None if (rows.weights == 1).all() else rows.weights
    counts = []
    for scope in scopes:
        shape = [cards[node] for node in scope]
        size = math.prod(shape)
        # The narrowest type that holds a cell's number is several times as fast as int64.
        cell = np.zeros(len(rows.codes), np.min_scalar_type(-size - 1))
        for node in scope:
            cell *= cards[node]
            cell += rows.codes[:, node]
        for node in scope:
            if has_gaps[node]:
                cell[rows.codes[:, node] < 0] = size
        counts.append(np.bincount(cell, weights, size + 1)[:size].reshape(shape).astype(float))
    return counts


def rearrange(
    table: np.ndarray, family: Family, states: States, to: Family, new: States
) -> np.ndarray:
    """The same entries by name, on other axes or among more states, whose entries are zero."""
    table = table.transpose([family.index(node) for node in to])
    if all(states[node] == new[node] for node in to):
        return table
    result = np.zeros([len(new[node]) for node in to], dtype=table.dtype)
    result[np.ix_(*(new_codes(states[node], new[node]) for node in to))] = table
    return result


def new_codes(old: Sequence[object], new: Sequence[object]) -> list[int]:
    at = {state: code for code, state in enumerate(new)}
    return [at[state] for state in old]
