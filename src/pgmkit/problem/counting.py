"""Counting cases. Counts are one flat array, laid out as the entries of a ``Tables`` are."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pgmkit.core.arrays import Floats, Ints, Scope
from pgmkit.core.rows import Cases, Rows
from pgmkit.core.tables import Tables
from pgmkit.problem.dataset import Dataset, observing_steps
from pgmkit.problem.specification import Specification

# A pass for each cell is then quicker than bincount, which first widens every code to 64 bits.
_FEW_CELLS, _MANY_ROWS = 16, 10_000


class Observed(NamedTuple):
    """What some steps observe. Each field is a sum over them, so the fields of partitions add.

    A name counts as well observed in one slice as in the other.
    """

    counts: Floats  # by entry, the weight of the steps that observe all of a factor that reads it
    state_counts: Floats  # the weight of each state of each variable, end to end
    gaps: Ints  # by variable, how many steps leave it empty
    steps: int
    weight: float
    observing_weight: float  # of the steps that observe more than what is given
    fractions: float  # how far the cases' weights are from whole numbers, in all


def observe(model: Specification, dataset: Dataset) -> Observed:
    parts = dataset.collect(partial(_observe, model))
    return Observed(*map(sum, zip(*parts, strict=True)))  # type: ignore[arg-type]


def _observe(model: Specification, cases: Cases) -> Observed:
    names = len(model.names)
    steps = Rows(cases.codes[:, :names], cases.weights.repeat(cases.lengths))
    by_state = count_scopes(steps, list(zip(range(names))), model.tables.cards)
    return Observed(
        count_entries(model, cases),
        np.concatenate(by_state * model.slices),
        np.tile(np.count_nonzero(steps.codes < 0, axis=0), model.slices),
        len(steps.weights),
        float(steps.weights.sum()),
        float(steps.weights[observing_steps(model, cases)].sum()),
        np.abs(cases.weights - cases.weights.round()).sum(),
    )


def state_layout(tables: Tables) -> Tables:
    """A table for each variable, with an entry for each of its states."""
    return Tables(tables.cards, [(variable,) for variable in range(len(tables.cards))])


def count_entries(model: Specification, cases: Cases) -> Floats:
    """For each entry, the weight of the steps that observe it. Tied factors add up."""
    tables, counts = model.tables, np.zeros(model.tables.size)
    for rows, *_, factors in cases.windows(len(model.names)):
        by_scope = count_scopes(rows, tables.scopes[factors], tables.cards)
        for table, more in zip(tables.by_factor(counts)[factors], by_scope, strict=True):
            table += more
    return counts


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
        found: Any
        if weights is None and size <= _FEW_CELLS and len(cell) >= _MANY_ROWS:
            found = [np.count_nonzero(cell == at) for at in range(size)]
        else:
            found = np.bincount(cell, weights, size + 1)[:size]
        counts.append(np.array(found, float).reshape(shape))
    return counts
