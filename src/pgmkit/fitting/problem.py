"""A model with its rows, in integers: what a fit keeps, so that it can give errors later."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from pgmkit.core.arrays import Bools, Floats
from pgmkit.core.cached import cached
from pgmkit.core.memory import Budget
from pgmkit.core.model import Model
from pgmkit.core.rows import Rows
from pgmkit.core.tables import Tables
from pgmkit.core.versioned import Versioned
from pgmkit.errors import TooLargeError
from pgmkit.fitting.ascent import Stopping
from pgmkit.fitting.em import EM
from pgmkit.fitting.expectation import Expectation, in_one_partition
from pgmkit.fitting.information import Precision, gains_of, measure_precision, wilson_interval
from pgmkit.fitting.markov import Potentials
from pgmkit.fitting.space import ParameterSpace
from pgmkit.fitting.starts import MAX_ITERATIONS, TOLERANCE
from pgmkit.sequences.long_frames import Sequences

MOST_CELLS_KEPT = 2**28


def only_given(rows: Any, given: frozenset[int]) -> Any:
    """The distinct rows, or sequences, that are left when all but the given nodes are emptied."""
    if isinstance(rows, Sequences):
        is_given = np.isin(np.arange(rows.codes.shape[1]), list(given))
        return rows._replace(codes=np.where(is_given, rows.codes, -1)).distinct() if given else None
    if not given:
        return Rows(
            np.full_like(rows.codes[:1], -1), rows.weights.sum(keepdims=True)[: len(rows.codes)]
        )
    codes = np.full_like(rows.codes, -1)
    codes[:, list(given)] = rows.codes[:, list(given)]
    return Rows(codes, rows.weights).distinct().rows


def method_for(
    space: ParameterSpace, data: Expectation, conditions: Rows, pseudo_rows: float, budget: Budget
) -> EM | Potentials:
    """``conditions`` are the rows as ``only_given`` leaves them."""
    if space.directed:
        return EM(space, data)
    normaliser = Expectation(in_one_partition(conditions), space, budget, "for its log Z")
    return Potentials(space, data, normaliser, conditions.weights.sum(), pseudo_rows)


@dataclass(frozen=True, eq=False)
class SolvedProblem(Versioned):
    """The fields are those of ``ParameterSpace``, with the fitted model and the data."""

    model: Model
    ties: list[int]
    is_free: Bools
    support: Bools
    pseudo_counts: Floats
    pseudo_rows: float
    given: frozenset[int]
    counts: Floats  # of the rows that observe all of a table
    rows: (
        Rows | Sequences | None
    )  # distinct; None if the counts stand for them, or they were too many
    has_closed_form: bool
    budget: Budget

    @cached
    def space(self) -> ParameterSpace:
        tables = Tables(self.model.cards, self.model.scopes, self.ties)
        entries = tables.join([self.model.tables[first] for first, *_ in tables.factors_of])
        known = self.is_free, self.support, self.pseudo_counts, self.model.directed
        return ParameterSpace(tables, entries, *known, given=self.given)

    @cached
    def of_the_data(self) -> Precision:
        """Without the prior, which would curve a ridge that the data leave flat."""
        space = replace(self.space, pseudo_counts=np.zeros_like(self.pseudo_counts))
        if self.has_closed_form:
            return self._of_counts(space, space.normalised(self.counts))
        method, entries = self._method(space, 0), space.supplied
        if self.pseudo_counts.any():
            assert self.rows is not None
            stopping = Stopping(TOLERANCE, MAX_ITERATIONS, self.rows.weights.sum(), lambda: None)
            entries = method.maximise(entries, stopping).entries
        found = measure_precision(space, entries, method.slopes, method.cost, self.budget)
        if isinstance(method, Potentials):
            # Overlapping potentials have flat directions whatever the data.
            return found._replace(is_singular=found.rank < method.rank_at(entries, self.budget))
        return found

    @cached
    def of_the_fit(self) -> Precision:
        space = self.space
        if not self.pseudo_counts.any():
            return self.of_the_data
        if self.has_closed_form:
            return self._of_counts(space, space.supplied)
        method = self._method(space, self.pseudo_rows)
        return measure_precision(space, space.supplied, method.slopes, method.cost, self.budget)

    def intervals(self, prob: float) -> pd.DataFrame:
        """The numbers of a summary, with a line for each entry of each factor."""
        space, z = self.space, ndtri((1 + prob) / 2)
        estimates, (errors, on_boundary, trials, *_) = space.supplied, self.of_the_fit
        is_unknown = np.isnan(self.of_the_data.errors)
        if self.given and space.directed:
            aside = self._of_counts(replace(space, is_free=space.is_given), estimates)
            errors, trials = errors + aside.errors, np.minimum(trials, aside.trials)
            on_boundary = on_boundary | aside.on_boundary
        lower, upper = wilson_interval(
            estimates, np.where(is_unknown, np.nan, trials), z, space.directed
        )
        numbers = {"estimate": estimates, "se": np.where(is_unknown, np.nan, errors)}
        numbers |= {"lower": lower, "upper": upper, "on_boundary": on_boundary}
        return pd.DataFrame(numbers).take(np.concatenate(space.tables.positions, axis=None))

    def _of_counts(self, space: ParameterSpace, entries: Floats) -> Precision:
        counts = self.counts + space.pseudo_counts
        slopes = gains_of(counts, entries), space.tables.row_totals(counts)
        return measure_precision(space, entries, lambda _: slopes, None, self.budget)

    def _method(self, space: ParameterSpace, pseudo_rows: float) -> EM | Potentials:
        if self.rows is None:
            raise TooLargeError(
                f"Errors need the rows, and a fit keeps them only up to {MOST_CELLS_KEPT:,} cells. "
                "Fit a sample of them, or pass each distinct row once with its count in weights."
            )
        data = Expectation(
            in_one_partition(self.rows), space, self.budget, starts=1 + space.cpd_parameters // 25
        )
        return method_for(space, data, only_given(self.rows, self.given), pseudo_rows, self.budget)
