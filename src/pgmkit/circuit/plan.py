"""A plan: how to compute something from factors of given scopes, and what that will cost."""

import math
from collections.abc import Sequence
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np

from pgmkit.circuit.circuit import Circuit
from pgmkit.circuit.joins import JoinTree, plan_joins
from pgmkit.circuit.kernels import program as kinds
from pgmkit.circuit.kernels.program import NOWHERE, TABLE_RECORD, TREE_RECORD
from pgmkit.circuit.layout import lay_out_factors, make_program, place_tables
from pgmkit.core.arrays import Scope
from pgmkit.core.graph import join_scopes
from pgmkit.core.memory import Budget, check_memory
from pgmkit.elimination.search import HopelessError, search_order
from pgmkit.errors import TooLargeError

ADVICE = ", observe more variables or ask about fewer"


class Goal(NamedTuple):
    """What is asked of the factors' product, besides its mass, and what the rows will hold."""

    keep: Scope = ()  # the answer is these variables' joint distribution
    reported: tuple[Scope, ...] = ()  # or the beliefs on these scopes, given all but their last
    differentiated: frozenset[int] = frozenset()  # the factors whose gradient is wanted
    maximised: frozenset[int] = frozenset()
    decoded: bool = False  # whether assignments will be read off the upward pass
    probed: Scope = ()  # variables that a row may observe; it may observe the reported too
    sliced: frozenset[int] = frozenset()  # variables that every row observes


class Plan:
    """It never raises: a plan that is out of reach just states a ``memory`` that says so.

    ``memory`` is in bytes, and ``work`` is the multiplications of one upward pass. ``runs`` says
    how much a search for a smaller plan is worth, and ``max_memory`` when it is worth the most.
    ``give_up`` is as ``search_order`` takes it. An ``order`` of elimination replaces the search.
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
        free = (
            [tuple([v for v in scope if v not in goal.sliced]) for scope in scopes]
            if goal.sliced
            else scopes
        )
        self.variables = sorted(set(chain(*free)))
        number = {variable: i for i, variable in enumerate(self.variables)}.__getitem__
        own_cards = [cards[variable] for variable in self.variables]
        factors = [tuple(map(number, scope)) for scope in free]
        probes = [tuple(map(number, scope)) for scope in (*goal.reported, *zip(goal.probed))]
        keep, maximised = tuple(map(number, goal.keep)), set(map(number, goal.maximised))
        self.tree: JoinTree | None = None
        if order is not None:
            steps = [number(variable) for variable in order if variable not in goal.sliced]
        else:
            stages = [int(v in keep or v in maximised) for v in range(len(own_cards))]
            try:
                neighbors = join_scopes(len(own_cards), [*factors, keep])
                must_fit = min(max_memory, 2**50) / 16 if max_memory < math.inf else math.inf
                steps = search_order(
                    neighbors,
                    own_cards,
                    runs=runs,
                    stages=stages,
                    must_fit=must_fit,
                    give_up=give_up,
                )
            except (HopelessError, TooLargeError) as error:
                # A graph with too many edges to hold has a clique of thousands of nodes.
                self.work = error.entries if isinstance(error, HopelessError) else 2**1000
                self.memory = 8 * self.work
                return
        self.order = [self.variables[variable] for variable in steps]
        self.tree = plan_joins(own_cards, steps, factors, probes, keep, maximised)
        self.work = self.tree.work
        self._measure(self.tree, own_cards, len(probes))

    def compile(self, budget: Budget, advice: str = ADVICE) -> Circuit:
        """The plan as the kernels read it. Raises TooLargeError if it does not fit."""
        check_memory(self.memory, budget.memory, "This exact computation", advice)
        tree, goal = self.tree, self.goal
        assert tree is not None
        probes, leaves = len(goal.reported) + len(goal.probed), len(tree.scopes) - len(tree.steps)
        factors = slice(probes, probes + len(self.scopes))
        tables = np.zeros(len(tree.scopes), TABLE_RECORD)
        tables["kind"], tables["slot"] = kinds.ONE, NOWHERE
        tables["kind"][:probes] = kinds.PROBE
        tables["kind"][factors] = np.where(self._varies[factors], kinds.SLICE, kinds.FACTOR)
        tables["factor"][factors] = np.arange(len(self.scopes))
        left, right, maximises = zip(*tree.steps, strict=True)
        tables["kind"][leaves:] = np.where(maximises, kinds.MAXIMISED, kinds.DENSE)
        tables["left"][leaves:], tables["right"][leaves:] = left, right
        tables["terms"][leaves:] = tree.terms
        tables["rank"] = ranks = list(map(len, tree.scopes))
        tables["first_axis"] = list(accumulate(ranks[:-1], initial=0))
        tables["size"], tables["varies"], tables["wanted"] = self._sizes, self._varies, self._wanted
        reported = len(goal.reported)
        tables["slot"][:reported] = list(accumulate(self._sizes[:reported], initial=0))[:-1]
        if goal.keep:
            tables["slot"][-1] = 0
        trees = np.array([(0, len(tables), self._entries, self._entries, 0)], TREE_RECORD)
        if self._recycled_starts is None:
            place_tables(trees, tables)
        else:
            tables["start"] = self._recycled_starts
        axes = np.array(self.variables, np.int64)[np.fromiter(chain(*tree.scopes), np.int64)]
        program = make_program(lay_out_factors(self.cards, self.scopes), trees, tables, axes)
        return Circuit(program, self._slots, bool(goal.differentiated), budget)

    def _measure(self, tree: JoinTree, cards: list[int], probes: int) -> None:
        goal, ones = self.goal, len(tree.scopes) - len(tree.steps) - probes - len(self.scopes)
        sizes = [math.prod(map(cards.__getitem__, scope)) for scope in tree.scopes]
        is_slice = [not goal.sliced.isdisjoint(scope) for scope in self.scopes]
        varies = [True] * probes + is_slice + [False] * ones
        wanted = [probe < len(goal.reported) for probe in range(probes)]
        wanted += [factor in goal.differentiated for factor in range(len(self.scopes))]
        wanted += [False] * ones
        leaves, extra = len(wanted), 0
        for a, b, _ in tree.steps:
            wanted.append(wanted[a] or wanted[b])
            varies.append(varies[a] or varies[b] or wanted[-1])
        self._sizes, self._varies, self._wanted = sizes, varies, wanted
        self._slots = sum(sizes[: len(goal.reported)]) or (sizes[-1] if goal.keep else 0)
        self._recycled_starts, self._entries = None, sum(sizes)
        if wanted[-1]:
            messages = [size * is_wanted for size, is_wanted in zip(sizes, wanted, strict=True)]
            extra, messages[:leaves] = sum(messages[:leaves]), [0] * leaves
            extra += max(messages[a] + messages[b] for a, b, _ in tree.steps)
        elif not goal.decoded:
            self._recycled_starts, self._entries = _recycle(tree, sizes, varies)
        elif not goal.maximised:
            # Drawing from a step lists its choices, and chains the draws by its entries.
            steps = zip(tree.terms, sizes[leaves:], strict=True)
            extra = max(terms // size + size // 2 for terms, size in steps)
        stored = sum(math.prod(map(self.cards.__getitem__, scope)) for scope in self.scopes)
        gathered = sum(sizes[probes + i] for i, sliced in enumerate(is_slice) if sliced)
        # The factors are held as numbers and perhaps as logarithms, and a gradient is summed.
        copies = 4 if goal.differentiated else 2
        self.memory = 8 * (self._entries + extra + copies * stored + gathered + 2 * self._slots)


def _recycle(tree: JoinTree, sizes: list[int], varies: list[bool]) -> tuple[list[int], int]:
    """Each table's start, and the total, where a table that has been read gives way to another.

    One that is made once and read for every row keeps a place to itself.
    """
    leaves = len(sizes) - len(tree.steps)
    lasting = {
        operand
        for result, (a, b, _) in enumerate(tree.steps, leaves)
        for operand in (a, b)
        if varies[result] and not varies[operand]
    }
    *starts, end = accumulate(sizes[:leaves], initial=0)
    vacant: dict[int, list[int]] = {}
    for result, (a, b, _) in enumerate(tree.steps, leaves):
        if vacant.get(sizes[result]) and result not in lasting:
            starts.append(vacant[sizes[result]].pop())
        else:
            starts.append(end)
            end += sizes[result]
        for operand in (a, b):
            if operand not in lasting:
                vacant.setdefault(sizes[operand], []).append(starts[operand])
    return starts, end
