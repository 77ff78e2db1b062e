"""How well a fit's data determine its entries. It is worked out when it is first asked for."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri

from pgmkit.core.arrays import Floats
from pgmkit.core.cached import WithoutCaches, cached
from pgmkit.core.memory import Budget
from pgmkit.core.rows import Cases
from pgmkit.errors import TooLargeError
from pgmkit.fitting.ascent import Stopping
from pgmkit.fitting.em import EM
from pgmkit.fitting.information import Precision, gains_of, measure_precision, wilson_interval
from pgmkit.fitting.markov import Potentials
from pgmkit.fitting.starts import MAX_ITERATIONS, TOLERANCE
from pgmkit.problem.counting import count_entries
from pgmkit.problem.dataset import Dataset
from pgmkit.problem.problem import Problem
from pgmkit.problem.space import ParameterSpace

MOST_CELLS_KEPT = 2**28


def method_for(problem: Problem, weight: float, pseudo_rows: float) -> EM | Potentials:
    return (
        EM(problem.space, problem)
        if problem.space.directed
        else Potentials(problem, weight, pseudo_rows)
    )


@dataclass(frozen=True, eq=False)
class Peak(WithoutCaches):
    space: ParameterSpace
    entries: Floats
    pseudo_rows: float
    counts: Floats | None  # by entry, if they stand for the cases
    cases: Cases | None  # otherwise the distinct ones, unless they were too many
    budget: Budget

    @cached
    def of_the_data(self) -> Precision:
        """Without the prior, which would curve a ridge that the data leave flat."""
        space, entries = replace(self.space, pseudo_counts=0 * self.entries), self.entries
        if self.counts is not None:
            return self._of_counts(space, space.normalised(self.counts))
        method = self._method(space, 0)
        if self.space.pseudo_counts.any():
            assert self.cases is not None
            stopping = Stopping(TOLERANCE, MAX_ITERATIONS, self.cases.weights.sum(), lambda: None)
            entries = method.maximise(entries, stopping).entries
        found = measure_precision(space, entries, method.slopes, method.cost, self.budget)
        if isinstance(method, Potentials):
            # Overlapping potentials have flat directions whatever the data.
            return found._replace(is_singular=found.rank < method.rank_at(entries))
        return found

    @cached
    def of_the_fit(self) -> Precision:
        if not self.space.pseudo_counts.any():
            return self.of_the_data
        if self.counts is not None:
            return self._of_counts(self.space, self.entries)
        method = self._method(self.space, self.pseudo_rows)
        return measure_precision(self.space, self.entries, method.slopes, method.cost, self.budget)

    def intervals(self, prob: float) -> dict[str, np.ndarray]:
        """The numbers of a summary, by entry."""
        space, z = self.space, ndtri((1 + prob) / 2)
        estimates, (errors, on_boundary, trials, *_) = self.entries, self.of_the_fit
        is_unknown = np.isnan(self.of_the_data.errors)
        if space.is_given.any() and space.directed:
            aside = self._of_counts(replace(space, is_free=space.is_given), estimates)
            errors, trials = errors + aside.errors, np.minimum(trials, aside.trials)
            on_boundary = on_boundary | aside.on_boundary
        lower, upper = wilson_interval(
            estimates, np.where(is_unknown, np.nan, trials), z, space.directed
        )
        numbers = {"estimate": estimates, "se": np.where(is_unknown, np.nan, errors)}
        return numbers | {"lower": lower, "upper": upper, "on_boundary": on_boundary}

    def _of_counts(self, space: ParameterSpace, entries: Floats) -> Precision:
        counts = space.pseudo_counts + (
            count_entries(space.specification, self._kept) if self.counts is None else self.counts
        )
        slopes = gains_of(counts, entries), space.tables.row_totals(counts)
        return measure_precision(space, entries, lambda _: slopes, None, self.budget)

    @property
    def _kept(self) -> Cases:
        if self.cases is None:
            raise TooLargeError(
                f"Errors need the rows, and a fit keeps them only up to {MOST_CELLS_KEPT:,} cells. "
                "Fit a sample of them, or pass each distinct row once with its count in weights."
            )
        return self.cases

    def _method(self, space: ParameterSpace, pseudo_rows: float) -> EM | Potentials:
        problem = Problem(space, self.budget, Dataset.of(self._kept), 50 + 2 * space.cpd_parameters)
        return method_for(problem, self._kept.weights.sum(), pseudo_rows)
