"""The cheaper of two ways to lay rows on a circuit.

One tree can serve every row, which it takes as evidence. Or each row can be taken apart, so that
what it observes costs a look-up and only its small unobserved parts get trees. Costs are counted
in operations, each about one listed product.
"""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from pgmkit.circuit.circuit import Circuit
from pgmkit.circuit.kernels.arithmetic import Row
from pgmkit.circuit.kernels.part_trees import TOO_WIDE, Forest, Wanted, plan_parts
from pgmkit.circuit.kernels.parts import Mentions, Parts, find_parts
from pgmkit.circuit.kernels.program import (
    DENSE,
    LISTED,
    NOWHERE,
    SLICE,
    TABLE_RECORD,
    TREE_RECORD,
    Jobs,
    RowCodes,
)
from pgmkit.circuit.layout import (
    count_operations,
    lay_out_factors,
    make_program,
    place_tables,
    room_for_products,
    starts_of,
    with_listed_steps,
)
from pgmkit.circuit.likelihood import Likelihood, Membership
from pgmkit.circuit.plan import Goal, Plan
from pgmkit.circuit.schedule import LANE_COST
from pgmkit.circuit.sparsity import compile_for_reuse
from pgmkit.core.arrays import Bools, Codes, Floats, Scope
from pgmkit.core.memory import Budget, check_memory

PLANNING_PER_FACTOR = 150_000
_COMPILING_PER_TERM, _FINDING_PER_GAP, _PLANNING_PER_PART_TABLE = 15, 100, 600
_SAMPLED_ROWS, _MOST_RUNS_WORTH_SEARCH = 200, 200
_BYTES_PER_GAP, _BYTES_PER_PART_TABLE = 70, 300
_MOST_ENTRIES_TO_LIST = 2**26
_WORK, _ADVICE = "Summing out what these rows leave unobserved", " or use a sparser structure"


class _Apart(NamedTuple):
    """Rows taken apart, with trees that have their places but no lists yet."""

    parts: Parts
    forest: Forest
    set_up: float
    run: float


class RowPlanner:
    """Lays rows on factors of given scopes. ``support`` is as ``compile_for_reuse`` takes it.

    With ``among``, only those factors count, though the entries of all are passed.
    """

    def __init__(
        self,
        cards: Sequence[int],
        scopes: Sequence[Scope],
        budget: Budget,
        *,
        reported: Scope = (),
        differentiated: Collection[int] = frozenset(),
        support: Sequence[Bools] | None = None,
        among: Sequence[int] | None = None,
        in_lanes: bool = True,
    ) -> None:
        layout, among = (
            lay_out_factors(cards, scopes),
            range(len(scopes)) if among is None else among,
        )
        scopes = [scopes[at] for at in among]
        own = lay_out_factors(cards, scopes)
        own.factors["start"] = layout.factors["start"][among]
        self.layout = layout = own._replace(size=layout.size)
        self.cards, self.scopes, self.budget, self.reported = cards, scopes, budget, reported
        self.support = None if support is None else [support[at] for at in among]
        differentiated = [i for i, at in enumerate(among) if at in differentiated]
        self.differentiated, self.kind = frozenset(differentiated), None if in_lanes else Row
        counts = np.bincount(layout.axes, minlength=len(cards))
        owners = np.arange(len(scopes)).repeat(layout.factors["rank"])
        by_variable = owners[np.argsort(layout.axes, kind="stable")]
        self.mentions = Mentions(np.concatenate([[0], np.cumsum(counts)]), by_variable)
        self.is_used = counts > 0
        self.wanted = Wanted(np.full(len(cards), NOWHERE), np.zeros(len(scopes), bool))
        self.wanted.slots[list(reported)] = starts_of(layout.cards[list(reported)])
        self.wanted.differentiated[list(differentiated)] = True
        self.slots = sum(cards[variable] for variable in reported)
        self._last_shared: tuple[Goal, Circuit] | None = None

    def lay(self, codes: Codes, weights: Floats, runs: int = 1) -> Likelihood:
        """``codes`` has a column for each variable, and the result will be run ``runs`` times."""
        rows = np.ascontiguousarray(codes, np.int32)
        stride = max(1, len(rows) // (_SAMPLED_ROWS * runs))
        sample = self._take_apart(
            rows[::stride].copy() if stride > 1 else rows, weights[::stride].copy(), runs
        )
        cost_apart = math.inf if sample is None else stride * (sample.set_up + runs * sample.run)
        shared = self._shared_if_cheaper(codes, weights, rows, runs, cost_apart)
        if shared is not None:
            return shared
        apart = sample if stride == 1 else self._take_apart(rows, weights, runs)
        if apart is not None:
            return self._on_parts(apart, rows, weights)
        plan = self._plan(self._goal(codes), _MOST_RUNS_WORTH_SEARCH)
        check_memory(plan.memory, self.budget.memory, _WORK, _ADVICE)
        return self._on_one_tree(self._compile(plan), rows, weights)

    def _goal(self, codes: Codes) -> Goal:
        open_to_evidence = self.is_used & (self.wanted.slots == NOWHERE)
        always, ever = codes.min(axis=0, initial=0) >= 0, codes.max(axis=0, initial=-1) >= 0
        return Goal(
            reported=tuple(zip(self.reported)),
            differentiated=self.differentiated,
            probed=tuple(np.flatnonzero(open_to_evidence & ever & ~always).tolist()),
            sliced=frozenset(np.flatnonzero(open_to_evidence & always).tolist()),
        )

    def _plan(self, goal: Goal, runs: float) -> Plan:
        return Plan(self.cards, self.scopes, goal, runs=runs, max_memory=self.budget.memory)

    def _shared_if_cheaper(
        self, codes: Codes, weights: Floats, rows: RowCodes, runs: int, rival: float
    ) -> Likelihood | None:
        """Each stage is begun only if its own cost is below the rival's whole."""
        if rival == math.inf:
            return None
        goal, last = self._goal(codes), self._last_shared
        if last is None or last[0] != goal:
            if rival < 2 * PLANNING_PER_FACTOR * len(self.scopes):
                return None
            plan = Plan(self.cards, self.scopes, goal, runs=0, give_up=rival)
            worth = min(len(rows) * runs, rival / (_COMPILING_PER_TERM * min(plan.work, rival)))
            if plan.tree is None or worth < 0.1:
                return None
            plan = (
                self._plan(goal, min(worth, _MOST_RUNS_WORTH_SEARCH))
                if plan.work > 10_000
                else plan
            )
            if plan.memory > self.budget.memory or rival < LANE_COST * plan.work:
                return None
            self._last_shared = last = goal, self._compile(plan)
        likelihood = self._on_one_tree(last[1], rows, weights)
        return likelihood if runs * likelihood.schedule.cost < rival else None

    def _compile(self, plan: Plan) -> Circuit:
        circuit = compile_for_reuse(plan, self.budget, self.support)
        program = circuit.program._replace(layout=self.layout)
        return Circuit(
            program, circuit.slots, circuit.has_gradient, self.budget, self.budget.memory / 8
        )

    def _on_one_tree(self, circuit: Circuit, rows: RowCodes, weights: Floats) -> Likelihood:
        nothing = self.layout._replace(factors=self.layout.factors[:0], axes=self.layout.axes[:0])
        each = np.arange(len(rows) + 1)
        membership = Membership(each, each[:-1], nothing, np.full(len(self.cards), NOWHERE))
        return Likelihood(
            circuit, circuit.schedule_rows(weights, self.kind), rows, weights, membership
        )

    def _take_apart(self, rows: RowCodes, weights: Floats, runs: int) -> _Apart | None:
        """None if some part is too wide, or all of them are too many."""
        gaps = int(np.count_nonzero((rows < 0) & self.is_used))
        if _BYTES_PER_GAP * gaps > self.budget.memory / 2:
            return None
        layout, finding = self.layout, _FINDING_PER_GAP * gaps + rows.size
        # Counted for every run, so that a job large enough to compile has its set-up compiled too.
        work = runs * finding / 3
        parts = find_parts(layout, self.mentions, rows, weights, gaps, operations=work)
        forest = self._plan_parts(rows, parts, runs)
        if forest is None:
            return None
        trees, tables = forest.trees, forest.tables
        set_up = finding + len(rows) * len(layout.axes) + _PLANNING_PER_PART_TABLE * len(tables)
        if not len(trees):
            return _Apart(parts, forest, set_up, 0)
        place_tables(trees, tables)
        listed = room_for_products(tables)
        stored = 4 * layout.size + trees["entries"].max()
        stored += tables["size"][tables["kind"] == SLICE].sum()
        if 8 * stored + 12 * listed + _BYTES_PER_PART_TABLE * len(tables) > self.budget.memory:
            return None
        as_if_listed = tables.copy()
        as_if_listed["kind"][tables["kind"] == DENSE] = LISTED
        count_operations(trees, as_if_listed)
        run = float(trees["operations"][parts.shapes].sum(dtype=float))
        return _Apart(parts, forest, set_up + 3 * listed, run)

    def _plan_parts(self, rows: RowCodes, parts: Parts, runs: int) -> Forest | None:
        shapes = len(parts.seeds)
        blank = np.zeros(shapes, TREE_RECORD), np.zeros(0, TABLE_RECORD), np.zeros(0, np.int64)
        forest, planned = Forest(*blank, np.zeros(3, np.int64)), 0
        while planned < shapes:
            if _BYTES_PER_PART_TABLE * len(forest.tables) > self.budget.memory:
                return None
            more = max(len(forest.tables), 256)
            forest.tables.resize(len(forest.tables) + more, refcheck=False)
            forest.axes.resize(len(forest.axes) + 4 * more, refcheck=False)
            arguments = forest, self.layout, self.mentions, rows, parts.seeds, parts.examples
            planned = plan_parts(
                *arguments, self.wanted, operations=30 * more + 200 * shapes * runs
            )
            if planned == TOO_WIDE:
                return None
        _, tables, axes = forest.used
        forest.tables.resize(tables, refcheck=False)
        forest.axes.resize(axes, refcheck=False)
        return forest

    def _on_parts(self, apart: _Apart, rows: RowCodes, weights: Floats) -> Likelihood:
        parts, (trees, tables, axes, _) = apart.parts, apart.forest
        program = make_program(self.layout, trees, tables, axes)
        entries = int(trees["entries"].max(initial=0))
        if 0 < entries <= _MOST_ENTRIES_TO_LIST:
            program = with_listed_steps(program, np.ones(entries, bool))
        circuit = Circuit(
            program, self.slots, bool(self.differentiated), self.budget, self.budget.memory / 8
        )
        schedule = circuit.schedule(Jobs(parts.shapes, parts.rows, parts.weights), self.kind)
        membership = Membership(parts.firsts, parts.members, self.layout, self.wanted.slots)
        return Likelihood(circuit, schedule, rows, weights, membership)
