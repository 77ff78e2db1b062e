"""Search for an elimination order with small tables.

Nodes whose neighbours are already a clique go first, which never does harm. The rest are ordered by
the greedy rules, and then, if the tables are large enough to be worth it, by simulated annealing
from several starts.

Effort is counted in steps of the annealer, each about as costly as one table entry is to inference,
and never in seconds, so that the result does not depend on the machine. The number of steps allowed
shrinks with the best total table size found, so the search does not cost more than it can save. The
constants below trade time against table size, and none affects an answer. The table sizes that they
reach are in docs/benchmarks.md.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from pgmkit.elimination.annealing import Cooling, anneal
from pgmkit.elimination.greedy import least_fill_first, peel_simplicial, smallest_table_first
from pgmkit.elimination.orders import Elimination, Neighbors, eliminate

_MOST_STEPS = 700_000_000
_STEPS_PER_NODE_AND_RESTART = 150_000  # a few thousand sweeps, past which restarts do better
_MOST_RESTARTS = 40
_MIN_FILL_STEPS_PER_NODE = 30_000
_MOST_MIN_FILL_PAIRS = 10_000_000
# Without state counts the width is what matters, so wide cliques are made to look dear.
_CARD_FOR_WIDTH = 4
# No search mends a table of this many entries, if both greedy rules meet one.
_BEYOND_REPAIR = 2**200


class HopelessError(Exception):
    """The search gave up, and ``entries`` is the size of the table that made it."""

    def __init__(self, entries: int) -> None:
        super().__init__(entries)
        self.entries = entries


def search_order(
    neighbors: Neighbors,
    cards: Sequence[int] | None,
    *,
    runs: float,
    effort: float = 1,
    seed: int = 0,
    stages: Sequence[int] | None = None,
    must_fit: float = math.inf,
    give_up: float = math.inf,
    least_annealing: float = 0,
) -> list[int]:
    """An order with small tables, or with a small width if there are no ``cards``.

    ``runs`` is the number of steps that one table entry is worth. Tables that pass ``must_fit``
    entries are worth the most steps. A caller that only wants an easy answer can ``give_up`` where
    the quickest rule meets a table that large. Stages go in rising order. A search that is worth
    fewer steps than ``least_annealing`` stops after the greedy rules.
    """
    stages = stages or [0] * len(neighbors)
    remaining = [set(others) for others in neighbors]
    peeled = peel_simplicial(remaining, stages)
    core = [node for node in range(len(neighbors)) if node not in peeled]
    if all(len(remaining[node]) == len(core) - 1 for node in core):  # a clique, or nothing
        return [*peeled, *sorted(core, key=stages.__getitem__)]
    number = {node: i for i, node in enumerate(core)}
    graph = [{number[other] for other in remaining[node]} for node in core]
    core_cards = [cards[node] if cards else _CARD_FOR_WIDTH for node in core]
    core_stages = [stages[node] for node in core]
    # A clique that a peeled node already covers is free, so a stand-in for that node stays.
    covered = {
        tuple(sorted(number[other] for other in others))
        for others in peeled.values()
        if len(others) > 2 and all(other in number for other in others)
    }
    for clique in sorted(covered):
        for node in clique:
            graph[node].add(len(graph))
        graph.append(set(clique))
        core_cards.append(1)
        core_stages.append(-1)
    search = _OrderSearch(
        graph, core_cards, core_stages, by_width=cards is None, must_fit=must_fit, give_up=give_up
    )
    search.run(
        runs * effort, _MOST_STEPS * effort, round(_MOST_RESTARTS * effort), seed, least_annealing
    )
    return [*peeled, *(core[node] for node in search.best.order if node < len(core))]


class _OrderSearch:
    def __init__(
        self,
        graph: Neighbors,
        cards: list[int],
        stages: list[int],
        by_width: bool,
        must_fit: float,
        give_up: float,
    ) -> None:
        self.graph, self.cards, self.stages, self.by_width = graph, cards, stages, by_width
        self.must_fit = must_fit
        beyond_repair = _BEYOND_REPAIR if must_fit < math.inf else math.inf
        first = smallest_table_first(graph, cards, stages, min(give_up, beyond_repair))
        if isinstance(first, int) and give_up == math.inf:
            ties, most = [0.0] * len(graph), round(math.log2(_BEYOND_REPAIR))
            first = least_fill_first(graph, [1] * len(graph), stages, ties, most) or first
        if isinstance(first, int):
            raise HopelessError(first)
        self.best, self.size = first, first.table_size(cards)

    def offer(self, candidate: Elimination) -> None:
        size = candidate.table_size(self.cards)
        wider = candidate.width() - self.best.width() if self.by_width else 0
        if (wider, size) < (0, self.size):
            self.best, self.size = candidate, size

    def run(
        self, runs: float, most_steps: float, most_restarts: int, seed: int, least_steps: float
    ) -> None:
        count, must_fit = len(self.graph), min(self.must_fit, 10**30)

        def budget() -> float:
            return min(most_steps, self.size * runs) if self.size < must_fit else most_steps

        if budget() < min(_MIN_FILL_STEPS_PER_NODE * count, _MOST_STEPS):
            return
        rng = np.random.default_rng(seed)
        starts = self._greedy_starts(rng)
        for _ in range(2):
            next(starts)
        if self.size > 10**250 or budget() < max(least_steps, 2_000 * count):
            return  # past what a float holds, or too few sweeps to matter
        spent = 0
        for restart in range(most_restarts):
            steps = int(min(_STEPS_PER_NODE_AND_RESTART * count, budget() / 6))
            spent += steps + _MIN_FILL_STEPS_PER_NODE * count // 10
            if restart % 3 == 2:
                start, coolings = self.best, [Cooling(20.0, 0.02, False, steps)]
            else:
                start = next(starts) if restart % 3 else self.best
                coolings = [
                    Cooling(0.75, 0.25, True, steps * 4 // 5),
                    Cooling(1.0, 0.01, False, steps // 5),
                ]
            order = anneal(self.graph, self.cards, self.stages, start, coolings, rng)
            self.offer(eliminate(self.graph, order))
            if spent >= budget():
                break

    def _greedy_starts(self, rng: np.random.Generator) -> Iterator[Elimination]:
        """Min-fill and weighted min-fill by turns, with fresh ties, while they are affordable."""
        pairs = sum(len(later) ** 2 for later in self.best.later) + 200 * len(self.graph)
        for turn in range(_MOST_MIN_FILL_PAIRS // pairs):
            weights = self.cards if turn % 2 else [1] * len(self.graph)
            ties = rng.random(len(self.graph)).tolist()
            start = least_fill_first(self.graph, weights, self.stages, ties)
            assert start is not None
            self.offer(start)
            yield start
        while True:
            yield self.best
