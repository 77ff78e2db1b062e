"""The set of tables that a fit may choose from, and its prior on them, all in integers."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import xlogy

from pgmkit.core.arrays import Bools, Floats, Scope
from pgmkit.core.cached import cached
from pgmkit.core.labels import Label
from pgmkit.core.tables import Tables


def entries_of(tables: Tables, factors: Collection[int]) -> Bools:
    """Whether each entry is read by one of the factors."""
    is_read = np.zeros(tables.size, bool)
    views = tables.by_factor(is_read)
    for factor in factors:
        views[factor][...] = True
    return is_read


@dataclass(frozen=True, eq=False)
class ParameterSpace:
    """What is known of the entries before any row is seen. Each array has a value an entry."""

    tables: Tables
    supplied: Floats  # by the user's model; NaN where it has no table
    is_free: Bools  # False in a table that stays as supplied
    support: Bools  # False where an entry must be zero
    pseudo_counts: Floats
    directed: bool = True  # if so, a factor is the CPD of the last variable in its scope
    states: Sequence[Sequence[Label]] = ()  # by variable; without them, no names are matched
    numbered: Collection[int] = ()  # hidden variables that were given a number of states, no names
    given: Collection[int] = ()  # the variables that are conditioned on
    copies: Sequence[Scope] = ()  # variables that are one node, such as its two slices

    @classmethod
    def of_dirichlet(cls, tables: Tables, alpha: Floats) -> ParameterSpace:
        """CPDs that are all free, with these pseudo-counts, of which a zero forbids its entry."""
        return cls(
            tables, np.full(tables.size, np.nan), np.ones(tables.size, bool), alpha > 0, alpha
        )

    @cached
    def counted_factors(self) -> list[int]:
        """All but the CPDs of given nodes, and the potentials that have no other node."""
        return [
            factor
            for factor, scope in enumerate(self.tables.scopes)
            if not set(scope[-1:] if self.directed else scope).issubset(self.given)
        ]

    @cached
    def is_given(self) -> Bools:
        """Whether an entry is in a table that no counted factor reads."""
        return ~entries_of(self.tables, self.counted_factors)

    @cached
    def is_movable(self) -> Bools:
        return self.support & self.is_free

    @property
    def cpd_parameters(self) -> int:
        """In each row that may move, the possible entries less one."""
        masks = self.tables.split(self.is_movable)
        return sum(int(mask.sum() - mask.any(axis=-1).sum()) for mask in masks)

    @cached
    def uniform(self) -> Floats:
        """Each row spread evenly over its support."""
        return self.support / np.maximum(self.tables.row_totals(self.support.astype(float)), 1)

    def normalised(self, counts: Floats) -> Floats:
        """Each row's counts over their total. A row with none is uniform; a fixed table stays."""
        counts = np.where(self.is_movable, counts, 0)
        totals = self.tables.row_totals(counts)
        entries = np.divide(counts, totals, out=self.uniform.copy(), where=totals > 0)
        return np.where(self.is_free, entries, self.supplied)

    def log_prior(self, entries: Floats) -> float:
        """The prior's term in the objective of CPDs: pseudo-counts weigh as counts do."""
        return xlogy(self.pseudo_counts, entries).sum() if self.pseudo_counts.any() else 0.0
