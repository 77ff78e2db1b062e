"""The rows that counts cannot stand for, as the samplers see them.

This is the one place where sampling meets the engine, and the only one that knows the data are
rows. Other data can be sampled by giving the members of ``OpenRows``.
"""

from __future__ import annotations

import numpy as np

from pgmkit.circuit.rows import Likelihood
from pgmkit.core.arrays import Codes
from pgmkit.core.cached import cached
from pgmkit.core.memory import Budget
from pgmkit.core.rows import Rows, stack_rows
from pgmkit.fitting.counting import observe, state_layout
from pgmkit.fitting.expectation import Expectation, in_one_partition, row_planner
from pgmkit.fitting.space import ParameterSpace


class OpenRows:
    """``total_weight`` is that of these rows and the counted ones together."""

    def __init__(
        self, space: ParameterSpace, rows: Rows, total_weight: float, budget: Budget
    ) -> None:
        # Sorted, so that the draws do not depend on the order in which the rows came.
        self.rows = rows.take(np.lexsort(rows.codes.T))
        self.space, self.total_weight, self.budget = space, total_weight, budget
        self.weights = self.rows.weights
        self.observed = observe(in_one_partition(self.rows), space.tables)
        by_state = state_layout(space.tables).split(self.observed.state_counts)
        seen = np.array([counts.sum() for counts in by_state])
        # By variable: whether an open row observes it, and the share of all rows that are open
        # and do not.
        self.is_seen = seen > 0
        self.share_empty = (self.observed.weight - seen) / (total_weight or 1)

    def with_row(self, codes: Codes) -> OpenRows:
        rows = stack_rows([self.rows, Rows(codes, np.ones(1))])
        return OpenRows(self.space, rows, self.total_weight + 1, self.budget)

    @cached
    def expectation(self) -> Expectation:
        return Expectation(in_one_partition(self.rows), self.space, self.budget)

    def likelihood(self, chains: int, runs: int) -> Likelihood:
        """It takes entries as (chain, entry), and is planned to be run so many times."""
        return row_planner(self.space, self.budget).lay(*self.rows, runs=runs, chains=chains)
