"""The log-likelihood of all the data and its gradient, wherever the rows are kept.

Both are sums over rows. So each partition plans its own distinct rows once, and then for any
entries sends back one number and one array, which are added here.
"""

from __future__ import annotations

import math
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from pgmkit.adapters.frames import row_name
from pgmkit.adapters.partitions import Partitions
from pgmkit.circuit.questions import Gradient
from pgmkit.circuit.rows import Likelihood, RowPlanner
from pgmkit.core.arrays import Codes, Floats
from pgmkit.core.memory import Budget, check_memory
from pgmkit.core.rows import Rows
from pgmkit.errors import TooLargeError
from pgmkit.fitting.data import EncodedRows
from pgmkit.fitting.space import ParameterSpace
from pgmkit.sequences.likelihood import SequenceLikelihood
from pgmkit.sequences.long_frames import Sequences

_RUNS = 50  # the passes that one start of EM takes, over which a plan's set-up is spread
_CELLS_PER_BATCH = 8_000_000
_BYTES_PER_CELL, _BYTES_PER_ROW = 6, 140  # for a distinct row's codes, and its place in the engine


class Differentiable(Protocol):
    """All that fitting needs of the data, be they rows or sequences."""

    @property
    def cost(self) -> float: ...

    def gradient(self, entries: Floats, at_zeros: bool = True) -> Gradient: ...


class _Batch(NamedTuple):
    likelihood: Likelihood | SequenceLikelihood
    labels: Any  # of rows, an index


def in_one_partition(rows: Rows | Sequences) -> Partitions:
    if isinstance(rows, Sequences):
        return Partitions([rows])
    return Partitions([EncodedRows(rows, pd.RangeIndex(len(rows.weights)))])


def row_planner(space: ParameterSpace, budget: Budget) -> RowPlanner:
    tables = space.tables
    free = {at for at, mask in enumerate(tables.by_factor(space.is_free)) if mask.any()}
    return RowPlanner(
        tables,
        budget,
        differentiated=free,
        support=space.support,
        among=space.counted_factors,
        cpds=space.counted_factors if space.directed else (),
    )


class Expectation:
    """The E-step, on partitions of encoded rows or of sequences, for about so many ``starts``.

    ``purpose`` ends the sentence "The structure is too wide ...".
    """

    def __init__(
        self,
        partitions: Partitions,
        space: ParameterSpace,
        budget: Budget,
        purpose: str = "for these gaps",
        starts: int = 1,
    ) -> None:
        self.batches = partitions.transformed(partial(_lay, space, budget, _RUNS * starts))
        self.cost, work = np.sum(list(self.batches.collect(_cost_and_work)), axis=0).tolist()
        if work > budget.work:
            raise TooLargeError(
                f"The structure is too wide {purpose}: each iteration needs about {work:.1e} "
                f"multiplications, but the limit is {budget.work:.1e}. Raise max_work, or use a "
                "sparser structure."
            )

    def gradient(self, entries: Floats, at_zeros: bool = True) -> Gradient:
        gradients = self.batches.collect(partial(_gradient, entries, at_zeros))
        return _added(list(gradients), len(entries))

    def impossible_row(self, entries: Floats) -> tuple[str, Codes] | None:
        """The name and the codes of the first row that has no mass."""
        found = self.batches.collect(partial(_impossible_row, entries))
        return next(filter(None, found), None)


def _lay(
    space: ParameterSpace, budget: Budget, runs: int, partition: EncodedRows | Sequences
) -> list[_Batch]:
    if isinstance(partition, Sequences):
        planner, names = row_planner(space, budget), partition.codes.shape[1]
        return [_Batch(SequenceLikelihood(planner, names, partition, runs), None)]
    (rows, firsts, _), variables = partition.rows.distinct(), len(space.tables.cards)
    size = max(1, _CELLS_PER_BATCH // variables)
    spans = [slice(first, first + size) for first in range(0, len(firsts), size)]
    held = partition.rows.codes.nbytes + partition.rows.weights.nbytes
    held += len(firsts) * (_BYTES_PER_CELL * variables + _BYTES_PER_ROW)
    # At least a fifth of the memory is left for the trees, whose batches are all held at once.
    check_memory(1.25 * held, budget.memory, f"Summing out the gaps of {len(firsts):,} rows")
    planner = row_planner(
        space, budget._replace(memory=(budget.memory - held) / max(1, len(spans)))
    )
    return [
        _Batch(planner.lay(*rows.take(span), runs=runs), partition.index[firsts[span]])
        for span in spans
    ]


def _cost_and_work(batches: list[_Batch]) -> tuple[float, float]:
    likelihoods = [batch.likelihood for batch in batches]
    return sum(rows.cost for rows in likelihoods), sum(rows.work for rows in likelihoods)


def _gradient(entries: Floats, at_zeros: bool, batches: list[_Batch]) -> Gradient:
    return _added(
        [likelihood.gradient(entries, at_zeros) for likelihood, _ in batches], len(entries)
    )


def _added(gradients: list[Gradient], size: int) -> Gradient:
    values = sum((gradient.values for gradient in gradients), np.zeros(size))
    return Gradient(sum(gradient.log_mass for gradient in gradients), values)


def _impossible_row(entries: Floats, batches: list[_Batch]) -> tuple[str, Codes] | None:
    for likelihood, index in batches:
        is_impossible = likelihood.scores(entries).log_masses == -math.inf
        if is_impossible.any():
            row = int(is_impossible.argmax())
            return row_name(index, row), likelihood.codes[row]
    return None
