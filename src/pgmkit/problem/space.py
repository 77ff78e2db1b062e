"""The set of tables that a fit may choose from, and its prior on them, all in integers."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from pgmkit.core.arrays import Bools, Floats
from pgmkit.core.cached import WithoutCaches, cached
from pgmkit.core.tables import Tables
from pgmkit.problem.regression import BoundRegression, Patterns, Regression
from pgmkit.problem.specification import Specification


@dataclass(frozen=True, eq=False)
class ParameterSpace(WithoutCaches):
    """What is known of the entries before any row is seen. Each array has a value an entry."""

    specification: Specification
    supplied: Floats  # by the user's model; NaN where it has no table
    is_free: Bools  # False in a table that stays as supplied
    support: Bools  # False where an entry must be zero
    pseudo_counts: Floats
    is_reached: Bools | bool = True  # False where no case has the given states that an entry is for

    @classmethod
    def at(cls, model: Specification, entries: Floats) -> ParameterSpace:
        """The space of these tables alone."""
        return cls(
            model, entries, np.zeros(len(entries), bool), entries > 0, np.zeros(len(entries))
        )

    @property
    def tables(self) -> Tables:
        return self.specification.tables

    @property
    def directed(self) -> bool:
        return self.specification.directed

    def bound(self, regression: Regression, patterns: Patterns) -> BoundRegression:
        support = self.support[self.tables.positions[regression.factors[0]]]
        return BoundRegression(regression, patterns, support)

    @cached
    def is_given(self) -> Bools:
        """Whether an entry is in a table that no counted factor reads."""
        return ~self.specification.entries_of(self.specification.counted_factors)

    @cached
    def is_movable(self) -> Bools:
        """Whether an entry is itself a parameter, as that of a node with a form is not."""
        return (
            self.support & self.is_free & ~self.specification.entries_of(self.specification.forms)
        )

    @property
    def cpd_parameters(self) -> int:
        """In each row that may move, the possible entries less one; and the coefficients."""
        possible = np.add.reduceat(
            self.is_movable & self.is_reached, self.tables.row_starts, dtype=int
        )
        return int(np.maximum(possible - 1, 0).sum()) + self.coefficients

    @property
    def coefficients(self) -> int:
        count, is_reached = 0, self.support & self.is_reached
        for regression in self.specification.regressions:
            positions = self.tables.positions[regression.factors[0]]
            count += regression.count_parameters(self.support[positions], is_reached[positions])
        return count

    @cached
    def uniform(self) -> Floats:
        """Each row spread evenly over its support."""
        return self.support / np.maximum(self.tables.row_totals(self.support.astype(float)), 1)

    @property
    def loosest(self) -> Floats:
        """Entries that allow whatever any in the space would."""
        return self.uniform if self.directed else self.support.astype(float)

    @cached
    def _without_counts(self) -> Floats:
        """The model's own numbers where it has them, and otherwise uniform rows."""
        shares = np.nan_to_num(self.supplied) * self.support
        totals = self.tables.row_totals(shares)
        return np.divide(shares, totals, out=self.uniform.copy(), where=totals > 0)

    def normalised(self, counts: Floats) -> Floats:
        """Each row's counts over their total. A fixed table stays, and so does a row with none."""
        counts = np.where(self.is_movable, counts, 0)
        totals = self.tables.row_totals(counts)
        entries = np.divide(counts, totals, out=self._without_counts.copy(), where=totals > 0)
        return np.where(self.is_free, entries, self.supplied)

    def log_prior(self, entries: Floats) -> float:
        """The prior's term in the objective of CPDs: pseudo-counts weigh as counts do."""
        return xlogy(self.pseudo_counts, entries).sum() if self.pseudo_counts.any() else 0.0
