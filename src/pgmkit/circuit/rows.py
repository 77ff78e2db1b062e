"""Many rows with gaps, and the choice between three routes through them.

- ``"plain"``: all the rows on one tree, in NumPy. It needs no compiler, and serves most jobs.
- ``"listed"``: the same tree as a list of products, run by the kernels.
- ``"parts"``: each row taken apart into what it leaves unobserved, run by the kernels.

They agree to rounding. The choice follows from estimates of what the whole job will cost, in
nanoseconds, and is logged at debug level.
"""

import logging
import math
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

import numpy as np

from pgmkit.circuit.listing import COST_PER_PRODUCT, Listing, cost_of_listing
from pgmkit.circuit.one_tree import Leaves, RowsOnOneTree
from pgmkit.circuit.parts import ADVICE, WORK, RowsInParts
from pgmkit.circuit.plan import COST_PER_STEP, Plan
from pgmkit.circuit.questions import Gradient, Question, RowLikelihood, Scores
from pgmkit.core.arrays import Bools, Codes, Floats, Scope
from pgmkit.core.cached import cached
from pgmkit.core.jit import WORTH_LOADING, have_earned_kernels
from pgmkit.core.memory import Budget, check_memory
from pgmkit.core.tables import Tables
from pgmkit.errors import TooLargeError

Route = Literal["plain", "listed", "parts", "dense"]  # the last is for sequences
Purpose = Literal["sums", "draws", "completions"]

_log = logging.getLogger(__name__)

# Nanoseconds, as in plan.py. A group of look-ups has Python around it, and works on each entry.
_COST_PER_GROUP, _COST_PER_LOOKED_UP_ENTRY, _COST_PER_GROUP_ENTRY = 150_000, 0.6, 12
# Taking rows apart: the Python for each factor, each row's part in it, and writing each product.
_APART_PER_FACTOR, _APART_PER_CELL, _APART_PER_PRODUCT = 1_000_000, 100, 10
_AROUND_A_KERNEL = 40_000  # the Python around one pass
# A listed row takes logs, and its evidence is copied into the lanes and out again.
_LISTED_PER_ROW, _LISTED_PER_EVIDENCE = 50, 5
# Rows share their parts, and this is a cautious guess at the share of products that remain.
_UNSHARED = 0.6
# A table with zeros may leave as little as this share of a tree's products, as in water.
_SPARSEST = 0.02
# By judgement: the most effort of a search for a smaller tree, as ``search_order`` counts it, and
# the multiplications below which no tree is enough smaller to matter.
_MOST_RUNS_WORTH_SEARCH, _WORK_WORTH_SEARCH = 200, 10_000
_TOO_WIDE = 2**60  # entries, which no memory holds


class Cost(NamedTuple):
    set_up: float
    each_run: float


def cheapest_route(costs: dict[Route, Cost], runs: float, may_use_history: bool = False) -> Route:
    """The route of least total cost, where those by the kernels must also repay loading them."""
    totals = {route: cost.set_up + runs * cost.each_run for route, cost in costs.items()}
    route = min(totals, key=totals.__getitem__)
    saving = totals.get("plain", math.inf) - totals[route]
    if saving < WORTH_LOADING and not (may_use_history and have_earned_kernels(saving)):
        route = "plain"
    _log.debug("Route %s, of these costs in ns: %s", route, totals)
    return route


class RowPlanner:
    """Lays rows on factors. It keeps its trees, so that more rows like the last need no new plan.

    Parameters
    ----------
    reported : the variables whose beliefs are wanted.
    differentiated : the factors whose gradient is wanted.
    support : by entry, whether it may be above zero. The gradient elsewhere means nothing.
    among : the factors that count; by default, all.
    cpds : factors that sum to 1 over their last variable. A row may leave one out if it sees
        nothing of that variable or below it. That changes the gradient only by a constant in each
        row of the CPD, which no change that keeps the sum at 1 can notice.
    in_logs : factors whose entries are given as logs, and differentiated as such. Each must have a
        variable that every row observes.
    route : takes the place of the choice by cost.
    """

    def __init__(
        self,
        tables: Tables,
        budget: Budget,
        *,
        reported: Scope = (),
        differentiated: Collection[int] = (),
        support: Bools | None = None,
        among: Sequence[int] | None = None,
        cpds: Collection[int] = (),
        in_logs: Collection[int] = (),
        route: Route | None = None,
    ) -> None:
        factors = range(len(tables.scopes)) if among is None else among
        self.question = Question(
            tables, budget, factors, reported, set(differentiated), support, set(cpds), set(in_logs)
        )
        self.route = route
        self._trees: dict[Purpose, _SharedTree] = {}

    def lay(self, codes: Codes, weights: Floats, runs: int = 1, chains: int = 1) -> "Likelihood":
        """``codes`` has a column for each variable, and the result will be run ``runs`` times.

        With several ``chains`` the rows are repeated for each line of entries (chain, entry).
        """
        return Likelihood(self, codes, weights, runs, chains)

    def stacked(self, copies: int) -> "RowPlanner":
        question, planner = self.question, RowPlanner(self.question.tables, self.question.budget)
        support = None if question.support is None else np.tile(question.support, copies)
        planner.question = question._replace(
            tables=question.tables.stacked(copies), support=support
        )
        planner.route = self.route
        return planner

    def choose(
        self, codes: Codes, weights: Floats, runs: int, purpose: Purpose
    ) -> tuple[RowLikelihood, float]:
        """The rows on their cheapest route, and the cost of one run. May raise TooLargeError."""
        gaps = np.count_nonzero(codes < 0, axis=0) / max(len(codes), 1)
        tree, seen = self._trees.get(purpose), (gaps == 0, gaps < 1)
        if tree is None or not np.array_equal(tree.seen, seen):
            tree = self._trees[purpose] = _SharedTree(self.question, purpose, seen)
        refusal, is_one_off = None, purpose == "sums" and runs == 1
        # Estimates sharpen as a route is prepared, so the choice is made again after each stage.
        while True:
            costs = tree.costs(len(codes), gaps)
            if refusal is not None:
                del costs["parts"]
            if refusal is not None and not costs:
                if not tree.is_searched:
                    tree.search(len(codes) * runs)
                    continue
                check_memory(tree.plan.memory, self.question.budget.memory, WORK, ADVICE)
                raise refusal
            route = self.route if self.route in costs else cheapest_route(costs, runs, is_one_off)
            if route == "parts":
                try:
                    parts = RowsInParts(self.question, codes, weights, tree.order, tree.probed)
                except TooLargeError as error:
                    if self.route == "parts":
                        raise
                    refusal = error
                    continue
                return parts, _AROUND_A_KERNEL + 3 * COST_PER_PRODUCT * len(parts.products)
            if not tree.is_searched:
                tree.search(len(codes) * runs)
            elif route == "listed" and not tree.is_listed:
                tree.list_products()
            else:
                listing = tree.listing if route == "listed" else None
                rows = RowsOnOneTree(tree.leaves, tree.plan, listing, codes, weights)
                return rows, costs[route].each_run


class _SharedTree:
    """One tree for rows that see the same variables always and ever, prepared only as needed."""

    def __init__(self, question: Question, purpose: Purpose, seen: tuple[Bools, Bools]) -> None:
        self.question, self.purpose, self.seen = question, purpose, seen
        self.leaves = leaves = Leaves(question, *seen)
        self.goal = leaves.goal if purpose == "sums" else leaves.upward_goal(decoded=True)
        self.plan = Plan(question.tables.cards, leaves.scopes, self.goal, runs=0, give_up=_TOO_WIDE)
        self.is_searched, self.is_listed = self.plan.work < _WORK_WORTH_SEARCH, False
        self.listing: Listing | None = None
        mentions = Counter(v for factor in question.factors for v in question.tables.scopes[factor])
        self.probed = tuple(mentions) if purpose == "completions" else question.reported
        # For the parts: leaves go first, and without a tree those in the fewest factors.
        late = self.plan.order if self.plan.tree else []
        self.order = [*sorted(mentions.keys() - late, key=lambda v: (mentions[v], v)), *late]

    def search(self, runs: int) -> None:
        effort, limit = min(runs, _MOST_RUNS_WORTH_SEARCH), self.question.budget.memory
        self.plan = Plan(
            self.plan.cards, self.plan.scopes, self.goal, runs=effort, max_memory=limit
        )
        self.is_searched = True

    def list_products(self) -> None:
        self.listing, self.is_listed = self.leaves.listing(self.plan), True

    def costs(self, rows: int, gaps: Floats) -> dict[Route, Cost]:
        """Of the routes that are open. ``gaps`` is the share of rows that lack each variable."""
        question, plan, cards = self.question, self.plan, self.question.tables.cards
        if plan.tree is None or plan.memory > question.budget.memory:
            return {"parts": Cost(0, 0)}
        batches = math.ceil(rows / self.leaves.rows_per_batch(plan, question.budget.memory))
        passes = 3 if plan.is_wanted[-1] else 2 if self.goal.decoded else 1

        def terms_apart(scope: Collection[int]) -> float:
            """The terms of a step, on average over rows whose gaps fall independently."""
            in_all = math.prod([1 + gaps[v] * (cards[v] - 1) for v in scope])
            return in_all - math.prod([1 - gaps[v] for v in scope])

        looking_up = apart = 0.0
        for scope, factors in self.leaves.groups.items():
            size = math.prod(cards[v] for v in scope)
            filled = sum(1 - gaps[factor.observed[-1]] for factor in factors)
            each_row = size * (_COST_PER_LOOKED_UP_ENTRY * filled + _COST_PER_GROUP_ENTRY)
            looking_up += min(passes, 2) * (batches * _COST_PER_GROUP + rows * each_row)
            apart += rows * filled * terms_apart(scope)
        for x, y, _ in plan.tree.steps:
            scope = tuple({*plan.tree.scopes[x], *plan.tree.scopes[y]})
            apart += rows * terms_apart([plan.variables[v] for v in scope])
        in_parts = _UNSHARED * apart * COST_PER_PRODUCT * passes * (15 if question.in_logs else 1)
        taking_apart = len(question.factors) * (_APART_PER_FACTOR + rows * _APART_PER_CELL)
        on_the_tree = plan.cost(rows, batches) * (4 if self.goal.decoded else 1)
        costs: dict[Route, Cost] = {
            "plain": Cost(0, looking_up + on_the_tree),
            "parts": Cost(taking_apart + _APART_PER_PRODUCT * apart, _AROUND_A_KERNEL + in_parts),
        }
        around = looking_up + batches * (_AROUND_A_KERNEL + COST_PER_STEP * plan.leaf_count)
        by_row = sum(plan.sizes[: plan.leaf_count]) - sum(
            plan.sizes[self.leaves.first_constant : self.leaves.first_group]
        )
        around += rows * (_LISTED_PER_ROW + _LISTED_PER_EVIDENCE * by_row)
        if self.listing:
            costs["listed"] = Cost(0, around + self.listing.cost(rows))
        elif self.purpose == "sums" and not self.is_listed:
            is_sparse = question.support is not None and not question.support.all()
            products = rows * plan.work * (_SPARSEST if is_sparse else 1)
            costs["listed"] = Cost(cost_of_listing(plan), around + passes * products / 4)
        return costs


def for_each_chain(codes: Codes, chains: int) -> Codes:
    """The rows once for each chain, with the chain's number as a last column."""
    numbers = np.arange(chains, dtype=np.min_scalar_type(-chains)).repeat(len(codes))
    return np.vstack([np.tile(codes.T, chains), numbers]).T


class Likelihood:
    """A ``RowLikelihood`` that chooses its route for each method when that is first needed."""

    def __init__(
        self, planner: RowPlanner, codes: Codes, weights: Floats, runs: int, chains: int
    ) -> None:
        self.codes, self.weights, self.runs = codes, weights, runs
        weights = np.ascontiguousarray(weights, float)
        self._planner, self._rows = planner, (codes, weights)
        if chains > 1:
            self._planner = planner.stacked(chains)
            self._rows = for_each_chain(codes, chains), np.tile(weights, chains)
        self._routes: dict[Purpose, tuple[RowLikelihood, float]] = {}

    @cached
    def cost(self) -> float:
        """About the nanoseconds of ``gradient`` or ``scores``. May raise TooLargeError."""
        return self._route("sums")[1]

    @property
    def work(self) -> float:
        return self._route("sums")[0].work

    def gradient(self, entries: Floats) -> Gradient:
        log_mass, values = self._route("sums")[0].gradient(entries.ravel())
        return Gradient(log_mass, values.reshape(entries.shape))

    def scores(self, entries: Floats) -> Scores:
        return self._route("sums")[0].scores(entries.ravel())

    def impossible_steps(self, entries: Floats) -> Bools:
        return self.scores(entries).log_masses == -math.inf

    def complete(self, entries: Floats, rng: np.random.Generator | None) -> Codes:
        rows = self._route("completions")[0]
        return rows.complete(entries.ravel(), rng)[:, : self.codes.shape[1]]

    def draw_counts(self, entries: Floats, rng: np.random.Generator) -> Floats:
        return self._route("draws")[0].draw_counts(entries.ravel(), rng).reshape(entries.shape)

    def _route(self, purpose: Purpose) -> tuple[RowLikelihood, float]:
        if purpose not in self._routes:
            route = self._routes[purpose] = self._planner.choose(*self._rows, self.runs, purpose)
            if purpose == "draws" and isinstance(route[0], RowsInParts):
                self._routes.setdefault("sums", route)  # the same list serves both
        return self._routes[purpose]
