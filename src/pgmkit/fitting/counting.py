"""Counting rows. Counts are one flat array, laid out as the entries of a ``Tables`` are."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from pgmkit.adapters.partitions import Partitions
from pgmkit.core.arrays import Floats, Ints, Scope
from pgmkit.core.labels import listing
from pgmkit.core.memory import check_memory
from pgmkit.core.rows import Rows
from pgmkit.core.tables import Tables
from pgmkit.fitting.data import EncodedRows
from pgmkit.fitting.structure import Family, States


class Observed(NamedTuple):
    """What some rows observe. Each field is a sum over rows, so the fields of partitions add."""

    counts: Floats  # by entry, the weight of the rows that observe all of a factor that reads it
    state_counts: Floats  # the weight of each state of each variable, end to end
    gaps: Ints  # by variable, how many rows leave it empty
    weight: float
    rows: int
    fractions: float  # how far the weights are from whole numbers, in all


def observe(partitions: Partitions, tables: Tables) -> Observed:
    parts = partitions.collect(partial(_observe, tables))
    return Observed(*map(sum, zip(*parts, strict=True)))  # type: ignore[arg-type]


def _observe(tables: Tables, partition: EncodedRows) -> Observed:
    codes, weights = partition.rows
    return Observed(
        count_entries(partition.rows, tables),
        count_entries(partition.rows, state_layout(tables)),
        np.count_nonzero(codes < 0, axis=0),
        float(weights.sum()),
        len(weights),
        np.abs(weights - weights.round()).sum(),
    )


def state_layout(tables: Tables) -> Tables:
    """A table for each variable, with an entry for each of its states."""
    return Tables(tables.cards, [(variable,) for variable in range(len(tables.cards))])


def count_entries(rows: Rows, tables: Tables) -> Floats:
    """For each entry, the weight of the rows that observe it. Tied factors add up."""
    counts = np.zeros(tables.size)
    by_scope = count_scopes(rows, tables.scopes, tables.cards)
    for table, more in zip(tables.by_factor(counts), by_scope, strict=True):
        table += more
    return counts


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
