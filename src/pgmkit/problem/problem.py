"""A model with its data: the likelihood, its gradient, each case's score, and completions.

This is the one place that lays cases on the engine. So it alone chooses between rows and sequences,
leaves out the tables of given nodes, and takes away a Markov network's normaliser.

The log-likelihood and its gradient are sums over cases. So each partition plans its own distinct
cases once, and then for any entries sends back one number and one array, which are added here.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from pgmkit.adapters.partitions import Partitions
from pgmkit.circuit.decoding import draw_given_parents
from pgmkit.circuit.questions import Gradient
from pgmkit.circuit.rows import Likelihood, RowPlanner
from pgmkit.core.arrays import EMPTY, Bools, Codes, Floats, Ints, Scope
from pgmkit.core.cached import WithoutCaches, cached
from pgmkit.core.graph import closure
from pgmkit.core.memory import Budget, check_memory
from pgmkit.core.rows import Cases
from pgmkit.core.tables import Tables
from pgmkit.errors import TooLargeError
from pgmkit.problem.dataset import Dataset, Part, counted, only_given, with_any_conditions
from pgmkit.problem.regression import BoundRegression, Patterns
from pgmkit.problem.space import ParameterSpace
from pgmkit.problem.specification import Specification
from pgmkit.sequences.likelihood import SequenceLikelihood

AnyLikelihood = Likelihood | SequenceLikelihood

PASSES_OF_A_START = 50  # that one ascent of EM takes, over which a plan's set-up is spread
CELLS_PER_BATCH = 8_000_000
_COST_PER_VARYING_ENTRY = 200  # nanoseconds, for a form's table, its pullback and an M-step
_BYTES_PER_CELL, _BYTES_PER_STEP = (
    6,
    140,
)  # for a distinct step's codes, and its place in the engine


class VaryingTable(NamedTuple):
    """A table that differs between steps, as with their covariates, or what they measured.

    That takes no new mechanism. Which *pattern* a step has is one more variable, which every step
    observes, and the table is a factor with that variable in front. The cases have a further column
    of codes for each such variable, and these tables' entries follow those of the specification.
    """

    scope: Scope  # without the pattern
    column: int  # among the further ones
    patterns: int
    tie: int  # tables with the same tie are one
    replaces: int | None  # the factor whose place it takes; None for a measurement's log density
    in_logs: bool = False


class _Batches(NamedTuple):
    likelihoods: list[AnyLikelihood]  # of a partition's distinct cases of some weight
    copies: Ints  # which of those each such case is


@dataclass(frozen=True, eq=False)
class Problem(WithoutCaches):
    """``runs`` is about how many passes over the dataset there will be."""

    space: ParameterSpace
    budget: Budget
    dataset: Dataset = Dataset(Partitions([]))  # noqa: RUF009
    runs: int = PASSES_OF_A_START
    patterns: Sequence[Patterns] = ()  # of the cases, for each of the specification's regressions
    by_row: Sequence[VaryingTable] = ()  # the tables whose entries a caller computes itself
    measures: bool = True  # whether the log densities of measurements count
    purpose: str = "for these gaps"  # ends the sentence "The structure is too wide ..."

    @property
    def specification(self) -> Specification:
        return self.space.specification

    @cached
    def regressions(self) -> list[BoundRegression]:
        return list(map(self.space.bound, self.specification.regressions, self.patterns))

    @cached
    def varying(self) -> Sequence[VaryingTable]:
        model, tables, columns = self.specification, list(self.by_row), dict[Any, int]()
        for tie, bound in enumerate(self.regressions):
            for factor in bound.regression.factors:
                column = columns.setdefault((tie, model.name_of(factor)), len(columns))
                where = model.scopes[factor], column, bound.shape[0], tie
                tables.append(VaryingTable(*where, factor, bound.form.is_numeric))
        return tables

    def entries(self, values: Floats) -> Floats:
        """What the other methods take: the plain entries, and then each regression's tables."""
        if not self.regressions:
            return values
        tables = [bound.table(values[bound.positions]) for bound in self.regressions]
        return np.concatenate([values[: self.space.tables.size], *tables], axis=None)

    def start(self, entries: Floats, rng: np.random.Generator | None = None) -> Floats:
        """Values from a start for the plain tables; with ``rng``, at random coefficients."""
        positions, totals = self.space.tables.positions, self.space.tables.row_totals
        coefficients = [
            bound.start(
                (entries / totals(entries).clip(1e-300))[positions[bound.regression.factors[0]]],
                rng,
            )
            for bound in self.regressions
        ]
        return np.concatenate([entries, *coefficients], axis=None)

    @cached
    def tables(self) -> Tables:
        """As the engine sees them: the specification's, and then the varying ones."""
        plain = self.space.tables
        if not self.varying:
            return plain
        patterns = dict(sorted((table.column, table.patterns) for table in self.varying))
        scopes = [(len(plain.cards) + table.column, *table.scope) for table in self.varying]
        ties = [*plain.table_of, *(len(plain.scopes) + table.tie for table in self.varying)]
        return Tables((*plain.cards, *patterns.values()), (*plain.scopes, *scopes), ties)

    @cached
    def conditions(self) -> Problem:
        """The cases with only their given nodes. In a Markov network their masses are the Z."""
        dataset = self.dataset.changed(partial(only_given, self.specification))
        return replace(self, dataset=dataset, measures=False, purpose="for its log Z")

    @cached
    def cost(self) -> float:
        """About the nanoseconds of ``masses``. The routes are chosen now, or else refused."""
        cost, work = np.sum(list(self._batches.collect(_cost_and_work)), axis=0).tolist()
        if work > self.budget.work:
            raise TooLargeError(
                f"The structure is too wide {self.purpose}: each iteration needs about {work:.1e} "
                f"multiplications, but the limit is {self.budget.work:.1e}. Raise max_work, or use "
                "a sparser structure."
            )
        return cost + _COST_PER_VARYING_ENTRY * sum(bound.size for bound in self.regressions)

    def masses(self, entries: Floats) -> Gradient:
        """The weighted sum of the cases' log masses, and its gradient."""
        self.cost  # noqa: B018 (what is too wide is refused first)
        return _added(self._batches.collect(partial(_masses, entries)), len(entries))

    def gradient(self, entries: Floats) -> Gradient:
        """The log-likelihood, and its gradient."""
        found = self.masses(entries)
        if self.space.directed or found.log_mass == -math.inf:
            return found
        log_z, slopes = self.conditions.masses(entries)
        return Gradient(found.log_mass - log_z, found.values - slopes)

    def scores(self, entries: Floats) -> Floats:
        """The log-likelihood of each case that has some weight."""
        logs = np.concatenate(list(self._batches.collect(partial(_log_masses, entries))))
        if self.space.directed or not self.measures:
            return logs
        is_possible = logs > -math.inf
        return np.subtract(logs, self.conditions.scores(entries), out=logs, where=is_possible)

    def is_impossible(self) -> bool:
        """Whether the space's zeros rule out some case."""
        if self.space.support.all() and not self.regressions:
            return False
        return self.masses(self._loosest).log_mass == -math.inf

    def first_impossible(self) -> tuple[str, Codes]:
        """The name and codes of the first step that they rule out, given that there is one."""
        found = self.dataset.parts.collect(partial(_first_impossible, self._bare, self._loosest))
        return next(filter(None, found))

    def impossible_steps(self, cases: Cases, entries: Floats) -> Bools:
        """Those by which a case has seen something of probability zero."""
        distinct, _, copies = cases.distinct()
        return self.lay(distinct).impossible_steps(entries)[distinct.steps(copies)]

    def lay(
        self, cases: Cases, runs: int = 1, chains: int = 1, reported: Scope = ()
    ) -> AnyLikelihood:
        """For sums and drawn counts, so many ``runs`` of them, from entries (chain, entry)."""
        return self._laid(
            self._planner(self._bearing_on(cases, reported), reported), cases, runs, chains
        )

    def completer(
        self, cases: Cases, is_drawn: bool, chains: int = 1
    ) -> Callable[[Floats, Any], Codes]:
        """A function of entries and a generator that fills the gaps, by draws or in the best way.

        The engine draws the nodes that the evidence bears on. In a Bayesian network the rest follow
        their parents, however wide the structure is there. A case with no mass gets any states.
        """
        factors = self._bearing_on(cases, ()) if is_drawn else tuple(self._factors)
        likelihood = self._laid(self._planner(factors, (), completes=True), cases, 1, chains)
        tables, left = self.tables, set(self._factors).difference(factors)
        cpds = {tables.scopes[factor][-1]: factor for factor in left}

        def complete(entries: Floats, rng: Any) -> Codes:
            filled = (
                likelihood.complete(entries, rng) if factors else np.tile(cases.codes, (chains, 1))
            )
            chain, arrays = np.arange(chains).repeat(len(cases.codes)), tables.by_factor(entries)
            for node in filter(cpds.__contains__, self.specification.parents_first if cpds else ()):
                cpd = arrays[cpds[node]].reshape(chains, *tables.positions[cpds[node]].shape)
                parents = [chain, *filled.T[list(tables.scopes[cpds[node]][:-1])]]
                filled[:, node] = draw_given_parents(cpd, parents, len(chain), rng)
            return filled[:, : len(self.specification.names)]

        return complete

    @property
    def _loosest(self) -> Floats:
        """Entries that are zero only where they must be."""
        return self.entries(self.start(self.space.loosest))

    @cached
    def _factors(self) -> list[int]:
        """Those that count."""
        counted, first = self.specification.counted_factors, len(self.space.tables.scopes)
        replaced = {table.replaces for table in self.varying}
        return [factor for factor in counted if factor not in replaced] + [
            factor
            for factor, table in enumerate(self.varying, first)
            if table.replaces is not None or self.measures
        ]

    def _bearing_on(self, cases: Cases, reported: Scope) -> tuple[int, ...]:
        """Of rows on a Bayesian network, only the ancestors of what is seen or asked for matter."""
        if self.specification.is_in_time or not self.space.directed:
            return tuple(self._factors)
        seen = cases.codes[:, : len(self.specification.names)].max(axis=0, initial=EMPTY) >= 0
        measured = [t.scope[-1] for t in self.varying if t.replaces is None and self.measures]
        needed = closure(
            self.specification.parents, [*np.flatnonzero(seen).tolist(), *reported, *measured]
        )
        return tuple(f for f in self._factors if self.tables.scopes[f][-1] in needed)

    @cached
    def _planner(self) -> Callable[..., RowPlanner]:
        """It keeps the last few, with their trees."""
        space, tables, first = self.space, self.tables, len(self.space.tables.scopes)
        varying = dict(enumerate(self.varying, first))
        free = [at for at, mask in enumerate(space.tables.by_factor(space.is_free)) if mask.any()]
        measured = {at for at, table in varying.items() if table.replaces is None}
        new_planner = partial(
            RowPlanner,
            tables,
            self.budget,
            differentiated=[*free, *varying],
            support=np.append(space.support, np.ones(tables.size - space.tables.size, bool)),
            in_logs=[at for at, table in varying.items() if table.in_logs],
        )
        is_directed = space.directed

        def planner(factors: tuple[int, ...], reported: Scope, completes: bool = False) -> Any:
            cpds = set(factors) - measured if is_directed and not completes else ()
            return new_planner(among=factors, reported=reported, cpds=cpds)

        return lru_cache(4)(planner)

    def _laid(self, planner: RowPlanner, cases: Any, runs: int, chains: int) -> AnyLikelihood:
        if self.specification.is_in_time:
            cases = with_any_conditions(self.specification, cases)
            return SequenceLikelihood(planner, len(self.specification.names), cases, runs, chains)
        return planner.lay(cases.codes, cases.weights, runs, chains)

    @property
    def _bare(self) -> Problem:
        """What is sent to a partition."""
        return replace(self, dataset=Problem.dataset)

    @cached
    def _batches(self) -> Partitions:
        return self.dataset.parts.transformed(partial(_lay_in_batches, self._bare))


def batches_of(cases: Cases, cells: float) -> list[slice]:
    """Runs of cases that have about so many cells."""
    size = max(1, int(cells * len(cases.weights) / max(cases.codes.size, 1)))
    return [slice(first, first + size) for first in range(0, len(cases.weights), size)]


def _lay_in_batches(problem: Problem, part: Part) -> _Batches:
    (cases, _, copies), budget = counted(part.cases).distinct(), problem.budget
    spans, held = batches_of(cases, CELLS_PER_BATCH), part.cases.codes.nbytes + 2 * copies.nbytes
    held += _BYTES_PER_CELL * cases.codes.size + _BYTES_PER_STEP * len(cases.codes)
    # At least a fifth of the memory is left for the trees, whose batches are all held at once.
    check_memory(1.25 * held, budget.memory, f"Summing out the gaps of {len(cases.codes):,} rows")
    budget = budget._replace(memory=(budget.memory - held) / max(1, len(spans)))
    problem = replace(problem, budget=budget)
    return _Batches([problem.lay(cases.take(span), problem.runs) for span in spans], copies)


def _cost_and_work(batches: _Batches) -> tuple[float, float]:
    return sum(b.cost for b in batches.likelihoods), sum(b.work for b in batches.likelihoods)


def _masses(entries: Floats, batches: _Batches) -> Gradient:
    return _added((batch.gradient(entries) for batch in batches.likelihoods), len(entries))


def _added(gradients: Iterable[Gradient], size: int) -> Gradient:
    total, values = 0.0, np.zeros(size)
    for log_mass, slopes in gradients:
        total, values = total + log_mass, np.add(values, slopes, out=values)
    return Gradient(total, values)


def _log_masses(entries: Floats, batches: _Batches) -> Floats:
    logs = [batch.scores(entries).log_masses for batch in batches.likelihoods]
    return np.concatenate([np.empty(0), *logs])[batches.copies]


def _first_impossible(problem: Problem, entries: Floats, part: Part) -> tuple[str, Codes] | None:
    cases, has_weight = part.cases, part.cases.weights > 0
    if has_weight.any() and (found := problem.impossible_steps(counted(cases), entries)).any():
        step = int(np.flatnonzero(has_weight.repeat(cases.lengths))[found.argmax()])
        return part.origin.name(step), cases.codes[step, : len(problem.specification.names)]
    return None
