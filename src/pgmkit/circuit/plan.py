"""A plan: the steps that answer a question about factors of given scopes, and what they cost.

A plan is made from scopes alone, so it serves any tables and any rows. ``passes.py`` runs it.
"""

import math
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from pgmkit.circuit.contraction import Contraction
from pgmkit.circuit.joins import JoinTree, plan_joins
from pgmkit.core.arrays import Scope
from pgmkit.core.cached import cached
from pgmkit.core.graph import join_scopes
from pgmkit.core.memory import check_memory
from pgmkit.elimination.search import HopelessError, search_order
from pgmkit.errors import TooLargeError

ADVICE = ", observe more variables or ask about fewer"

# Costs are rough nanoseconds. They were set by hand, and the benchmark routes.py sets the estimates
# that follow from them beside the times.
PLANNING_PER_FACTOR = 150_000
COST_PER_STEP = 15_000  # the Python around one contraction
_COST_PER_TERM, _COST_PER_ENTRY = 0.3, 1.0

# A search of fewer steps than this would not repay compiling the annealer.
_LEAST_ANNEALING = 30_000_000


class Goal(NamedTuple):
    """What is asked of the factors' product, besides its mass."""

    keep: Scope = ()  # these variables' joint distribution
    reported: tuple[Scope, ...] = ()  # or the distribution of each of these scopes
    differentiated: frozenset[int] = frozenset()  # the factors whose gradient is wanted
    maximised: frozenset[int] = frozenset()
    decoded: bool = False  # whether assignments will be read off the upward pass
    probed: Scope = ()  # variables that may have evidence; the reported may too
    sliced: frozenset[int] = frozenset()  # variables that are fixed, and cut out of the tables


class Join(NamedTuple):
    """Table z is made from tables x and y."""

    x: int
    y: int
    z: int
    maximises: bool
    contraction: Contraction


class Plan:
    """It never raises: a plan that is out of reach has no ``tree``, and a ``memory`` that says so.

    The tree's leaves are a probe for each reported scope, one for each probed variable, and then
    the factors. ``work`` is the multiplications of one row's upward pass, and ``memory`` the bytes
    of both passes.

    ``runs`` says how much a search for a smaller plan is worth, and ``max_memory`` when it is worth
    the most. ``give_up`` is as ``search_order`` takes it. An ``order`` replaces the search.
    """

    def __init__(
        self,
        cards: Sequence[int],
        scopes: Sequence[Scope],
        goal: Goal,
        *,
        runs: float = 1,
        max_memory: float = math.inf,
        give_up: float = math.inf,
        order: Sequence[int] | None = None,
    ) -> None:
        self.cards, self.scopes, self.goal = cards, scopes, goal
        # The tree numbers its variables afresh. One with a single state needs no axis.
        self.variables = sorted(v for v in set(chain(*scopes)) - goal.sliced if cards[v] > 1)
        self.tree_cards = [cards[variable] for variable in self.variables]
        number = {variable: i for i, variable in enumerate(self.variables)}

        def renumbered(scope: Sequence[int]) -> Scope:
            return tuple([number[variable] for variable in scope if variable in number])

        factors, keep = list(map(renumbered, scopes)), renumbered(goal.keep)
        probes = list(map(renumbered, (*goal.reported, *zip(goal.probed))))
        maximised = set(renumbered(sorted(goal.maximised)))
        self.first_factor = len(probes)
        self.tree: JoinTree | None = None
        try:
            eliminated = renumbered(order or ()) or search_order(
                join_scopes(len(number), [*factors, keep]),
                self.tree_cards,
                runs=runs,
                stages=[int(v in keep or v in maximised) for v in range(len(number))],
                must_fit=min(max_memory, 2**50) / 16 if max_memory < math.inf else math.inf,
                give_up=give_up,
                least_annealing=_LEAST_ANNEALING,
            )
        except (HopelessError, TooLargeError) as error:
            # A graph with too many edges to hold has a clique of thousands of nodes.
            self.work = error.entries if isinstance(error, HopelessError) else 2**1000
            self.memory = 8 * self.work
            return
        self.order = [self.variables[variable] for variable in eliminated]
        self.tree = plan_joins(self.tree_cards, eliminated, factors, probes, keep, maximised)
        self._measure(self.tree)

    def __repr__(self) -> str:
        return f"Plan({len(self.scopes)} factors, work={self.work:.3g}, memory={self.memory:.3g})"

    def within(self, max_memory: float, advice: str = ADVICE) -> "Plan":
        """Itself, or TooLargeError if it does not fit."""
        check_memory(self.memory, max_memory, "This exact computation", advice)
        return self

    def cost(self, rows: int = 1, batches: int = 1) -> float:
        """About the nanoseconds that ``passes.py`` takes."""
        if self.tree is None or self.work > 2**200:
            return math.inf
        passes = 3 if self.is_wanted[-1] else 1
        each_row = _COST_PER_TERM * self.work + _COST_PER_ENTRY * sum(self.sizes)
        return passes * (batches * COST_PER_STEP * len(self.tree.steps) + rows * each_row)

    @cached
    def steps(self) -> list[Join]:
        assert self.tree is not None
        return [
            Join(x, y, z, maximises, self._contraction(x, y, z))
            for z, (x, y, maximises) in enumerate(self.tree.steps, self.leaf_count)
        ]

    @cached
    def steps_back(self) -> list[tuple[Join, Contraction | None, Contraction | None]]:
        """From the root down, the steps above a wanted leaf, with the way to each operand."""

        def towards(table: int, z: int, other: int) -> Contraction | None:
            return self._contraction(z, other, table) if self.is_wanted[table] else None

        return [
            (step, towards(step.x, step.z, step.y), towards(step.y, step.z, step.x))
            for step in reversed(self.steps)
            if self.is_wanted[step.z]
        ]

    @cached
    def probe_products(self) -> list[Contraction]:
        """For each reported scope, the plain product of two tables on it."""
        return [self._contraction(probe, probe, probe) for probe in range(len(self.goal.reported))]

    def _contraction(self, *tables: int) -> Contraction:
        assert self.tree is not None
        return Contraction(self.tree_cards, *[self.tree.scopes[table] for table in tables])

    def _measure(self, tree: JoinTree) -> None:
        self.work, self.leaf_count = tree.work, len(tree.scopes) - len(tree.steps)
        self.root = len(tree.scopes) - 1
        self.shapes = [tuple([self.tree_cards[v] for v in scope]) for scope in tree.scopes]
        self.sizes = sizes = list(map(math.prod, self.shapes))
        self.is_wanted = [
            leaf < len(self.goal.reported) or leaf - self.first_factor in self.goal.differentiated
            for leaf in range(self.leaf_count)
        ]
        for x, y, _ in tree.steps:
            self.is_wanted.append(self.is_wanted[x] or self.is_wanted[y])
        self.holds_tables = self.is_wanted[-1] or self.goal.decoded
        held = peak = 0
        for z, (x, y, _) in enumerate(tree.steps, self.leaf_count):
            # A step may copy its operands into another order, and in logs it holds two results.
            # On the way down it also makes a message for each operand.
            operands = sizes[x] + sizes[y]
            peak = max(peak, held + operands * (2 if self.holds_tables else 1) + 2 * sizes[z])
            held += sizes[z]
            if not self.holds_tables:
                held -= sum(sizes[table] for table in (x, y) if table >= self.leaf_count)
        stored = sum(math.prod([self.cards[v] for v in scope]) for scope in self.scopes)
        wanted = sum(sizes[leaf] for leaf in range(self.leaf_count) if self.is_wanted[leaf])
        self.memory = 8 * (peak + stored + 3 * wanted)
