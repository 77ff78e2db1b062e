"""The rows or sequences that counts cannot stand for, as the samplers see them.

This is the one place where sampling meets the engine, and the only one that tells the two apart.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from pgmkit.circuit.rows import Likelihood
from pgmkit.core.arrays import Codes
from pgmkit.core.cached import cached
from pgmkit.core.memory import Budget
from pgmkit.core.rows import Rows, stack_rows
from pgmkit.fitting.counting import Observed, observe, state_layout
from pgmkit.fitting.expectation import Differentiable, Expectation, in_one_partition, row_planner
from pgmkit.fitting.in_time import observe_steps
from pgmkit.fitting.space import ParameterSpace
from pgmkit.sequences.likelihood import SequenceLikelihood
from pgmkit.sequences.long_frames import Sequences, stack_sequences

AnyLikelihood = Likelihood | SequenceLikelihood
_PASSES_OF_A_SEARCH = 1_000  # forty starts of EM, of 25 passes each


class OpenRows:
    """``total_weight`` is that of these rows and the counted ones together."""

    def __init__(
        self, space: ParameterSpace, rows: Any, total_weight: float, budget: Budget
    ) -> None:
        self.space, self.total_weight, self.budget = space, total_weight, budget
        self.rows, self.observed = self._prepare(rows)
        self.weights = self.rows.weights
        by_state = state_layout(space.tables).split(self.observed.state_counts)
        seen = np.array([counts.sum() for counts in by_state])
        # By variable: whether an open row observes it, and the share of all rows that are open
        # and do not.
        self.is_seen = seen > 0
        self.share_empty = (self.observed.weight - seen) / (total_weight or 1)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.space, self.rows, self.total_weight, self.budget)

    def _prepare(self, rows: Any) -> tuple[Any, Observed]:
        # Sorted, so that the draws do not depend on the order in which the rows came.
        rows = rows.take(np.lexsort(rows.codes.T))
        return rows, observe(in_one_partition(rows), self.space.tables)

    def with_row(self, codes: Codes) -> OpenRows:
        rows = stack_rows([self.rows, Rows(codes, np.ones(1))])
        return OpenRows(self.space, rows, self.total_weight + 1, self.budget)

    @cached
    def expectation(self) -> Differentiable:
        return Expectation(in_one_partition(self.rows), self.space, self.budget)

    def likelihood(self, chains: int, runs: int) -> AnyLikelihood:
        """It takes entries as (chain, entry), and is planned to be run so many times."""
        planner = row_planner(self.space, self.budget)
        return planner.lay(self.rows.codes, self.weights, runs, chains)


class OpenSequences(OpenRows):
    """``weights`` are by sequence, but ``observed`` and ``total_weight`` count steps."""

    def _prepare(self, rows: Any) -> tuple[Any, Observed]:
        return rows, observe_steps(rows, self.space.tables)

    def with_row(self, codes: Codes) -> OpenRows:
        """A row of both slices is a sequence of two steps."""
        rows = stack_sequences(
            [self.rows, Sequences(codes.reshape(2, -1), np.array([2]), np.ones(1))]
        )
        return OpenSequences(self.space, rows, self.total_weight + 2, self.budget)

    @cached
    def expectation(self) -> Differentiable:
        return self.likelihood(1, _PASSES_OF_A_SEARCH)

    def likelihood(self, chains: int, runs: int) -> AnyLikelihood:
        planner, names = row_planner(self.space, self.budget), self.rows.codes.shape[1]
        return SequenceLikelihood(planner, names, self.rows, runs, chains)
