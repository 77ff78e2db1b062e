"""The log-likelihood of all the data and its gradient, wherever the rows are kept."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from pgmkit.adapters.frames import row_name
from pgmkit.adapters.partitions import Partitions
from pgmkit.circuit.layout import end_to_end, taken_apart
from pgmkit.circuit.likelihood import Gradient, Likelihood
from pgmkit.circuit.rows import RowPlanner
from pgmkit.core.arrays import Bools, Codes, Floats, Scope
from pgmkit.core.memory import Budget, check_memory
from pgmkit.errors import TooLargeError
from pgmkit.fitting.counting import count_scopes
from pgmkit.fitting.data import Piece

RUNS = 50  # that a plan can expect
_CELLS_PER_BATCH = 8_000_000
_BYTES_PER_CELL, _BYTES_PER_ROW = 6, 140  # for a distinct row's codes, and its place in a schedule


class Tables(NamedTuple):
    """The tables of a fit, in integers. The arrays hold all their entries end to end."""

    cards: Sequence[int]
    scopes: Sequence[Scope]
    given: Floats  # by the model; NaN where it has no table
    is_free: Bools
    support: Bools
    pseudo_counts: Floats

    @property
    def shapes(self) -> list[list[int]]:
        return [[self.cards[node] for node in scope] for scope in self.scopes]

    def apart(self, entries: np.ndarray) -> list[np.ndarray]:
        return taken_apart(entries, self.shapes)

    def planner(self, budget: Budget, *, in_lanes: bool = True) -> RowPlanner:
        free = {at for at, mask in enumerate(self.apart(self.is_free)) if mask.any()}
        support = self.apart(self.support)
        return RowPlanner(
            self.cards, self.scopes, budget, differentiated=free, support=support, in_lanes=in_lanes
        )


class Census(NamedTuple):
    weight: float
    counts: Floats  # of the rows that observe all of an entry's scope
    is_seen: Bools  # by node, in some row
    has_gaps: Bools


class Batch(NamedTuple):
    likelihood: Likelihood
    index: pd.Index


def take_census(pieces: Partitions, tables: Tables) -> Census:
    weights, counts, seen, gaps = zip(*pieces.collect(partial(_census, tables)), strict=True)
    return Census(sum(weights), np.sum(counts, axis=0), np.any(seen, axis=0), np.any(gaps, axis=0))


def _census(tables: Tables, piece: Piece) -> Census:
    codes, weights = piece.rows
    counts = end_to_end(count_scopes(piece.rows, tables.scopes, tables.cards))
    seen, gaps = codes.max(axis=0, initial=-1) >= 0, codes.min(axis=0, initial=0) < 0
    return Census(float(weights.sum()), counts, seen, gaps)


class Expectation:
    """Expected counts add, so each piece keeps its own rows and sends back a gradient."""

    def __init__(self, pieces: Partitions, tables: Tables, budget: Budget) -> None:
        self.batches, self.size = (
            pieces.transformed(partial(_lay, tables, budget)),
            len(tables.given),
        )
        self.cost = sum(self.batches.collect(_cost))
        check_work(self.cost, budget, "for these gaps")

    def gradient(self, entries: Floats) -> Gradient:
        total, values = 0.0, np.zeros(self.size)
        for own in self.batches.collect(partial(_gradient, entries)):
            total, values = total + own.log_mass, values + own.values
        return Gradient(total, values)

    def impossible_row(self, entries: Floats) -> tuple[str, Codes] | None:
        """The name and the codes of the first row that has no mass."""
        return next(filter(None, self.batches.collect(partial(_impossible_row, entries))), None)


def check_work(cost: float, budget: Budget, reason: str) -> None:
    if cost > budget.work:
        raise TooLargeError(
            f"The structure is too wide {reason}: each iteration needs about {cost:.1e} "
            f"multiplications, but the limit is {budget.work:.1e}. Raise max_work, or use a "
            "sparser structure."
        )


def _lay(tables: Tables, budget: Budget, piece: Piece) -> list[Batch]:
    rows, firsts, _ = piece.rows.distinct()
    size = max(1, _CELLS_PER_BATCH // len(tables.cards))
    spans = [slice(first, first + size) for first in range(0, len(firsts), size)]
    held = piece.rows.codes.nbytes + piece.rows.weights.nbytes
    held += len(firsts) * (_BYTES_PER_CELL * len(tables.cards) + _BYTES_PER_ROW)
    # At least a fifth of the memory is left for the trees, whose batches are all held at once.
    check_memory(1.25 * held, budget.memory, f"Summing out the gaps of {len(firsts):,} rows")
    planner = tables.planner(budget._replace(memory=(budget.memory - held) / max(1, len(spans))))
    return [Batch(planner.lay(*rows.take(s), runs=RUNS), piece.index[firsts[s]]) for s in spans]


def _cost(batches: list[Batch]) -> float:
    return sum(batch.likelihood.schedule.cost for batch in batches)


def _gradient(entries: Floats, batches: list[Batch]) -> Gradient:
    parts = [batch.likelihood.gradient(entries) for batch in batches]
    return Gradient(
        sum(p.log_mass for p in parts), sum((p.values for p in parts), np.zeros(len(entries)))
    )


def _impossible_row(entries: Floats, batches: list[Batch]) -> tuple[str, Codes] | None:
    for likelihood, index in batches:
        is_impossible = likelihood.scores(entries).log_masses == -math.inf
        if is_impossible.any():
            row = int(is_impossible.argmax())
            return row_name(index, row), likelihood.codes[row]
    return None
