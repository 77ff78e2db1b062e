"""A fit's peak with its data, which give the covariance when it is first asked for.

A pickle holds the covariance, and none of the data.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from pgmkit.core.arrays import Bools, Floats
from pgmkit.core.cached import cached
from pgmkit.core.memory import check_memory
from pgmkit.core.rows import Cases
from pgmkit.errors import TooLargeError
from pgmkit.fitting.ascent import Stopping
from pgmkit.fitting.covariance import Covariance, each_of
from pgmkit.fitting.digest import digest_of
from pgmkit.fitting.em import EM
from pgmkit.fitting.information import gains_of, measure_covariance
from pgmkit.fitting.markov import Potentials
from pgmkit.fitting.starts import MAX_ITERATIONS, TOLERANCE
from pgmkit.problem.dataset import Dataset
from pgmkit.problem.problem import Problem
from pgmkit.problem.space import ParameterSpace
from pgmkit.problem.survey import Sample

MOST_CELLS_KEPT = 2**28


def method_for(problem: Problem, weight: float, pseudo_rows: float) -> EM | Potentials:
    if problem.space.directed:
        return EM(problem.space, problem)
    return Potentials(problem, weight, pseudo_rows)


@dataclass(frozen=True, eq=False)
class Peak:
    problem: Problem  # without its dataset
    values: Floats
    cases: Cases | None  # distinct; None if they were too many
    counts: Floats  # by entry, of the steps that observe all of its table
    is_closed: bool  # whether those stand for the cases
    pseudo_rows: float = 0
    sample: Sample | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {"_covariance": self._covariance, "digest": self.digest}

    @property
    def covariance(self) -> Covariance:
        if isinstance(self._covariance, str):
            raise TooLargeError(self._covariance)
        return self._covariance

    @cached
    def digest(self) -> float:
        return math.nan if self.cases is None else digest_of(self.problem, self.cases)

    @cached
    def _covariance(self) -> Covariance | str:
        """Or why there is none. What is undetermined is judged without the prior."""
        space = self.problem.space
        try:
            of_the_fit = self._measured(space, self.values)
            if not space.pseudo_counts.any():
                return of_the_fit
            of_the_data = self._without_the_prior()
        except TooLargeError as error:
            return str(error)
        return replace(
            of_the_fit,
            is_unknown=of_the_data.is_unknown,
            flat=of_the_data.flat,
            elsewhere=self.values + (of_the_data.elsewhere - of_the_data.values),
            is_singular=of_the_data.is_singular,
        )

    def _without_the_prior(self) -> Covariance:
        """A prior curves a ridge that the data leave flat, so that is sought at their own peak."""
        space = replace(self.problem.space, pseudo_counts=0 * self.counts)
        if self.is_closed:
            return self._measured(space, space.normalised(self.counts))
        stopping = Stopping(TOLERANCE, MAX_ITERATIONS, self._weighted.weights.sum(), lambda: None)
        return self._measured(space, self._method(space).maximise(self.values, stopping).entries)

    def _measured(self, space: ParameterSpace, values: Floats) -> Covariance:
        """The tables of given nodes are no parameters, but they have errors too."""
        model, budget, sample = space.specification, self.problem.budget, self.sample
        is_aside = space.is_given & ~model.entries_of(model.fixed) & space.directed
        whole = replace(space, is_free=space.is_free | is_aside)
        # No row of a survey's is multinomial, so there the given nodes are modelled like the rest.
        is_counted = (is_aside | self.is_closed) & (sample is None)
        if sample and space.directed:
            space = replace(whole, specification=replace(model, given=()))
        of_counts = self._slopes_of_counts(space, values, is_counted)
        if self.is_closed and sample is None:
            return measure_covariance(whole, values, lambda _: tuple(of_counts), 0, budget, True)
        method = self._method(space)
        found = measure_covariance(
            whole,
            values,
            slopes=lambda moved: tuple(of_counts + method.slopes(moved)),
            cost=method.cost,
            budget=budget,
            is_counted=is_counted,
            regressions=method.expectations(values),
            spread=partial(_spread, method.data, sample, values) if sample else None,
        )
        if isinstance(method, Potentials):
            # Overlapping potentials have flat directions whatever the data.
            found = replace(found, is_singular=found.rank < method.rank_at(values))
        return replace(found, degrees_of_freedom=sample.degrees_of_freedom) if sample else found

    def _slopes_of_counts(self, space: ParameterSpace, values: Floats, is_counted: Bools) -> Floats:
        """The gradient and the multipliers of the rows that their counts stand for."""
        counts, slopes = (
            (self.counts + space.pseudo_counts) * is_counted,
            np.zeros((2, len(values))),
        )
        slopes[0, : len(counts)] = gains_of(counts, values[: len(counts)])
        slopes[1, : len(counts)] = space.tables.row_totals(counts)
        return slopes

    @property
    def _weighted(self) -> Cases:
        if self.sample:
            return self.sample.cases
        if self.cases is None:
            raise TooLargeError(
                f"Errors need the rows, and a fit keeps them only up to {MOST_CELLS_KEPT:,} cells. "
                "Fit a sample of them, or pass each distinct row once with its count in weights."
            )
        return self.cases

    def _method(self, space: ParameterSpace) -> EM | Potentials:
        cases, runs = self._weighted, 50 + 2 * space.cpd_parameters
        problem = replace(self.problem, space=space, dataset=Dataset.of(cases), runs=runs)
        return method_for(
            problem, cases.weights.sum(), self.pseudo_rows * space.pseudo_counts.any()
        )


def _spread(
    problem: Problem, sample: Sample, values: Floats, directions: Any, steps: Floats
) -> Floats:
    """(cluster, direction): how far each cluster's part of the gradient is from what is usual."""
    needed = 24 * len(sample.strata) * len(steps)
    check_memory(needed, problem.budget.memory, "A survey's covariance", " in fit_network")
    here, deviations = problem.scores(problem.entries(values)), []
    for direction, step in zip(each_of(directions), steps, strict=True):
        there = problem.scores(problem.entries(values + step * direction))
        deviations.append(sample.deviations((there - here) / step))
    return np.transpose(deviations)
