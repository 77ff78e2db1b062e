"""Rows on one tree. They go through the same plan together, a batch at a time.

A variable that every row observes is cut out of the plan, and so is a leaf of a Bayesian network,
which sums to 1 where it is unobserved: their factors are looked up (``lookups.py``). A variable
that only some rows observe stays in the plan, with a probe that holds each row's evidence.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np

from pgmkit.circuit.decoding import Completions, decode
from pgmkit.circuit.listing import Listing, list_products
from pgmkit.circuit.lookups import Lookups, SlicedFactor
from pgmkit.circuit.passes import Propagated, beliefs, propagate, upward
from pgmkit.circuit.plan import Goal, Plan
from pgmkit.circuit.potentials import Potential, bounds_of
from pgmkit.circuit.questions import Gradient, Question, Scores
from pgmkit.core.arrays import Bools, Codes, Floats, Ints, Scope
from pgmkit.core.threads import in_order

T = TypeVar("T")

# A batch has enough rows to hide Python, and few enough that a step's tables stay in the cache.
# Timed on alarm and hepar2, predict_proba gains little past this many entries. The rows are not a
# power of two, which would put the lines of a table all in one set of the cache.
_ENTRIES_PER_BATCH, _MOST_ROWS_PER_BATCH = 2**23, 8000
_BYTES_PER_ENTRY = 64  # a row holds its tables, their messages, and the copies that one step makes
# Below this many nanoseconds a step is mostly Python, which threads only slow down.
_STEP_WORTH_A_THREAD = 50_000
# Up to this many draws a row, drawing each costs less than splitting the row's count.
_FEW_DRAWS_PER_ROW = 4


class Batch(NamedTuple):
    span: slice
    codes: Codes
    lookups: list[Lookups]


class Leaves:
    """The leaves of the tree: probes, factors that no row changes, and groups of look-ups.

    ``always`` and ``ever`` say of each variable whether all the rows observe it, and any.
    """

    def __init__(self, question: Question, always: Bools, ever: Bools) -> None:
        self.question, self.always, self.ever, tables = question, always, ever, question.tables
        mentions = Counter(v for factor in question.factors for v in tables.scopes[factor])
        childless = {tables.scopes[f][-1] for f in question.factors if f in question.cpds}
        sliced = {
            v for v, count in mentions.items() if always[v] or (count == 1 and v in childless)
        }
        sliced.difference_update(question.reported)
        self.probed = tuple(
            v for v in sorted(mentions.keys() - sliced - {*question.reported}) if ever[v]
        )
        self.read = sorted({*sliced, *self.probed, *question.reported})  # the columns that matter
        self.constant: list[int] = []
        self.groups: dict[Scope, list[SlicedFactor]] = defaultdict(list)
        wanted = set()
        for factor in question.factors:
            scope = tables.scopes[factor]
            observed = tuple([v for v in scope if v in sliced])
            if not observed:
                self.constant.append(factor)
                continue
            rest = tuple(sorted(set(scope) - sliced))
            positions = tables.positions[factor].transpose(list(map(scope.index, observed + rest)))
            positions = positions.reshape(*positions.shape[: len(observed)], -1)
            self.groups[rest].append(SlicedFactor(observed, positions, factor in question.in_logs))
            if factor in question.differentiated:
                wanted.add(rest)
        self.scopes = [*(tables.scopes[factor] for factor in self.constant), *self.groups]
        is_wanted = [factor in question.differentiated for factor in self.constant]
        is_wanted += [scope in wanted for scope in self.groups]
        self.goal = Goal(
            reported=tuple(zip(question.reported)),
            differentiated=frozenset(np.flatnonzero(is_wanted).tolist()),
            probed=self.probed,
        )
        self.first_constant = len(question.reported) + len(self.probed)
        self.first_group = self.first_constant + len(self.constant)

    def among(self, factors: Sequence[int]) -> "Leaves":
        """Of these factors alone, with nothing reported."""
        return Leaves(self.question._replace(factors=factors, reported=()), self.always, self.ever)

    def upward_goal(self, **fields: Any) -> Goal:
        """A goal on the same leaves that wants no derivative."""
        return Goal(probed=(*self.question.reported, *self.probed), **fields)

    def listing(self, plan: Plan) -> Listing | None:
        tables, support = self.question.tables, self.question.support
        masks = {
            leaf: np.ones(plan.sizes[leaf], bool)
            if support is None
            else support[tables.positions[f]]
            for leaf, f in enumerate(self.constant, self.first_constant)
        }
        return list_products(plan, masks, self.question.budget.memory)

    def bytes_per_row(self, plan: Plan) -> int:
        assert plan.tree is not None
        varies = [not self.first_constant <= i < self.first_group for i in range(plan.leaf_count)]
        for x, y, _ in plan.tree.steps:
            varies.append(varies[x] or varies[y])
        entries = sum(size for size, by_row in zip(plan.sizes, varies, strict=True) if by_row)
        return _BYTES_PER_ENTRY * max(entries, 1)

    def rows_per_batch(self, plan: Plan, max_memory: float) -> int:
        room = min(_BYTES_PER_ENTRY * _ENTRIES_PER_BATCH, max_memory - plan.memory)
        return int(max(1, min(_MOST_ROWS_PER_BATCH, room // self.bytes_per_row(plan))))

    def batches(self, codes: Codes, size: int) -> list[Batch]:
        spans = [slice(first, first + size) for first in range(0, len(codes), size)]
        return [
            Batch(
                span, codes[span], [Lookups(group, codes[span]) for group in self.groups.values()]
            )
            for span in spans
        ]

    def constants(self, entries: Floats) -> list[Potential]:
        tables = [entries[self.question.tables.positions[factor]] for factor in self.constant]
        bounds = bounds_of(self.question.tables.join(tables))
        return [Potential(table[..., None], 0.0, *bounds) for table in tables]

    def potentials(
        self, entries: Floats, constants: list[Potential], batch: Batch
    ) -> list[Potential]:
        probes = []
        for variable in (*self.question.reported, *self.probed):
            column = batch.codes[:, variable]
            states = np.arange(self.question.tables.cards[variable], dtype=column.dtype)
            is_allowed = (column == states[:, None]) | (column < 0)
            # Booleans are an eighth the size, and become floats only where they are used.
            probes.append(Potential(is_allowed, 0.0, 1.0, 1.0))
        return [*probes, *constants, *(lookups.potential(entries) for lookups in batch.lookups)]

    def slopes(
        self,
        entries: Floats,
        batch: Batch,
        leaves: Sequence[Potential],
        passed: Propagated,
    ) -> Iterator[tuple[Ints, Floats]]:
        """Positions among the entries, and what to add to the gradient there."""
        derivatives = passed.derivatives
        for leaf, factor in enumerate(self.constant, self.first_constant):
            if leaf in derivatives:
                yield self.question.tables.positions[factor], derivatives[leaf].numbers()
        for leaf, lookups in enumerate(batch.lookups, self.first_group):
            if leaf in derivatives:
                slopes = lookups.slopes(entries, leaves[leaf], derivatives[leaf])
                yield lookups.positions, slopes

    def add_counts(self, counts: Floats, batch: Batch, cases: Completions) -> None:
        """Count the entries that the completed cases pick."""
        tables, columns = self.question.tables, cases.codes.T
        weights = np.ones(len(cases.rows)) if cases.counts is None else cases.counts.astype(float)
        for factor in self.constant:
            picked = tables.positions[factor][tuple(columns[v] for v in tables.scopes[factor])]
            np.add.at(counts, np.broadcast_to(picked, weights.shape), weights)
        for scope, lookups in zip(self.groups, batch.lookups, strict=True):
            shape = [len(batch.codes), *(tables.cards[v] for v in scope)]
            cells = np.ravel_multi_index((cases.rows, *(columns[v] for v in scope)), shape)
            by_row = np.bincount(cells, weights, math.prod(shape)).reshape(shape[0], -1)
            by_line = lookups.sum_by_line(by_row.astype(float))
            np.add.at(counts, lookups.positions.ravel(), by_line.ravel())


class RowsOnOneTree:
    """A ``RowLikelihood``, for the methods that the plan's goal allows.

    With a ``listing`` of the plan, the kernels run every batch whose numbers stay in their range.
    """

    def __init__(
        self, leaves: Leaves, plan: Plan, listing: Listing | None, codes: Codes, weights: Floats
    ) -> None:
        self.leaves, self.plan, self.listing = leaves, plan, listing
        self.codes, self.weights, self.size = codes, weights, leaves.question.tables.size
        budget = leaves.question.budget
        size = leaves.rows_per_batch(plan, budget.memory)
        self.batches = leaves.batches(codes, size)
        self.work = len(codes) * (len(listing.products) if listing else plan.work)
        each_step = plan.cost(size, 0) / len(plan.steps)
        is_heavy = listing is not None or each_step > _STEP_WORTH_A_THREAD
        room = budget.memory / (plan.memory + _BYTES_PER_ENTRY * _ENTRIES_PER_BATCH)
        self.threads = int(max(1, min(budget.threads, room))) if is_heavy else 1

    def gradient(self, entries: Floats) -> Gradient:
        def run(batch: Batch, leaves: list[Potential]) -> tuple[float, list[tuple[Ints, Floats]]]:
            weights = self.weights[batch.span]
            passed = self._propagate(leaves, weights)
            slopes = list(self.leaves.slopes(entries, batch, leaves, passed))
            return float((weights * passed.log_masses).sum()), slopes

        total, gradient = 0.0, np.zeros(self.size)
        with np.errstate(over="ignore"):
            for log_mass, slopes in self._each_batch(entries, run, self.threads):
                total += log_mass
                for positions, values in slopes:
                    np.add.at(gradient, positions.ravel(), values.ravel())
        return Gradient(total, gradient)

    def scores(self, entries: Floats) -> Scores:
        ends = np.cumsum([0, *self.plan.sizes[: len(self.plan.goal.reported)]])
        log_masses, answers = np.empty(len(self.codes)), np.empty((ends[-1], len(self.codes)))

        def run(batch: Batch, leaves: list[Potential]) -> None:
            passed = self._propagate(leaves, np.ones(len(batch.codes)))
            log_masses[batch.span] = passed.log_masses
            found = beliefs(self.plan, leaves, passed.derivatives)
            for (first, end), shares in zip(pairwise(ends), found, strict=True):
                answers[first:end, batch.span] = shares

        list(self._each_batch(entries, run, self.threads))
        return Scores(log_masses, answers.T)

    def complete(self, entries: Floats, rng: np.random.Generator | None) -> Codes:
        completed = self.codes.copy(order="F")

        def run(batch: Batch, leaves: list[Potential]) -> None:
            cases = Completions(completed[batch.span], np.arange(len(batch.codes)))
            decode(self.plan, upward(self.plan, leaves, rng is None), cases, rng)

        list(self._each_batch(entries, run))
        return completed

    def draw_counts(self, entries: Floats, rng: np.random.Generator) -> Floats:
        counts = np.zeros(self.size)

        def run(batch: Batch, leaves: list[Potential]) -> None:
            rows, draws = np.arange(len(batch.codes)), self.weights[batch.span].astype(np.int64)
            cases = Completions(batch.codes, rows, draws).take(rows)
            if draws.sum() <= _FEW_DRAWS_PER_ROW * len(rows):
                cases = Completions(batch.codes, rows).take(rows.repeat(draws))
            cases = decode(self.plan, upward(self.plan, leaves), cases, rng)
            self.leaves.add_counts(counts, batch, cases)

        list(self._each_batch(entries, run))
        return counts

    def _propagate(self, leaves: list[Potential], weights: Floats) -> Propagated:
        listed = self.listing.propagate(leaves, weights) if self.listing else None
        return listed or propagate(self.plan, leaves, weights)

    def _each_batch(
        self, entries: Floats, run: Callable[[Batch, list[Potential]], T], threads: int = 1
    ) -> Iterator[T]:
        """The batches do not depend on the number of threads, so neither does a sum over them."""
        constants = self.leaves.constants(entries)

        def run_batch(batch: Batch) -> T:
            return run(batch, self.leaves.potentials(entries, constants, batch))

        return in_order(run_batch, self.batches, threads)
