"""The search for a graph of high score, on complete rows and numbered nodes.

A climb by single edges is soon stuck, because an arrow that it turned the wrong way gets propped up
by others. So most of this search moves through orders of the nodes, as BOSS does (Andrews, Ramsey
and others, 2023). In an order, each node grows and shrinks its parents among the nodes before it,
and no cycle can arise. To move one node to its best place may then change many edges at once.

The first start is the result of a plain climb. Each later one is the best order so far, with one
node and its neighbours taken elsewhere. Only the nodes whose families this changes are moved again,
so a start costs a small part of what a random order would. A last climb leaves no single addition,
removal or reversal that would raise the score.
"""

import sys
from collections.abc import Callable, Iterator
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from pgmkit.core.arrays import Floats
from pgmkit.core.graph import closure
from pgmkit.learning.scores import FamilyScores, Nodes

Parents = tuple[Nodes, ...]  # of each node: a graph
Places = dict[int, float]  # of the nodes, in their order

_DESTINATIONS = 0, 1, 0.5, 0, 1  # how far along the order the starts take each node


class Constraints(NamedTuple):
    required: Parents
    forbidden: Parents
    max_parents: int


class _Choice(NamedTuple):
    score: float
    parents: Nodes
    considered: set[int]  # the choice stands until one of these passes the child


class Search:
    """A *step* is the score of one family. ``advance`` keeps a progress bar alive."""

    def __init__(
        self, scores: FamilyScores, constraints: Constraints, advance: Callable[[], None]
    ) -> None:
        self.scores, self.advance, self.steps = scores, advance, 0
        self.required, self.forbidden, self.max_parents = constraints
        self.nodes = range(len(scores.cards))
        self.least_gain = 8 * scores.unit  # more than rounding can give a move
        self._options = cache(self._score_options)

    def best(self, start: Parents, steps: int) -> Parents:
        """The best of the first start, and of those that so many more steps pay for."""
        graph, rng = self.climb(start), np.random.default_rng(0)
        order = sorted(self.nodes, key=lambda node: len(closure(graph, [node])))
        # Wherever a node goes, its required ancestors go before it.
        lineages = [sorted(closure(self.required, [node]), key=order.index) for node in self.nodes]
        score, order, graph = self._settled(order, graph, set(self.nodes))
        steps += self.steps
        for destination, node in product(_DESTINATIONS, self.nodes):
            self.steps += len(self.nodes)  # a start looks every family up
            if self.steps > steps:
                break
            near = [other for other in order if other in graph[node] or node in graph[other]]
            taken = [node, *rng.permutation(near).tolist()]
            upset = [other for other in order if other not in taken]
            at = int(destination * len(upset))
            upset[at:at] = taken
            upset = list(dict.fromkeys(first for other in upset for first in lineages[other]))
            found = self._settled(upset, graph, set())
            if found[0] >= score:  # an equal score may lead on to a higher one
                score, order, graph = found
        return self.climb(graph)

    def climb(self, graph: Parents, moves: int = sys.maxsize) -> Parents:
        """Where at most so many additions, removals and reversals lead, each the best there is."""
        while moves and (better := self._after_best_move(graph)):
            graph, moves = better, moves - 1
        return graph

    def _after_best_move(self, graph: Parents) -> Parents | None:
        gains = np.array([self._options(*family)[1] for family in enumerate(graph)])
        for child, parents in enumerate(graph):
            for parent in parents:  # to add the opposite arrow is to remove this one too
                gains[parent, child] += gains[child, parent]
        while gains.flat[move := gains.argmax()] > self.least_gain:
            (child, other), trial = divmod(int(move), len(graph)), list(graph)
            trial[child] ^= {other}
            trial[other] -= {child}
            if child not in closure(trial, trial[child]):
                return tuple(trial)
            gains.flat[move] = -np.inf
        return None

    def _settled(
        self, order: list[int], known: Parents, waiting: set[int]
    ) -> tuple[float, list[int], Parents]:
        """Move the waiting nodes to their best places, and then those whose families change."""
        places, graph = _places(order), list(known)
        changed = choices = {node: self._choose(node, places, known) for node in self.nodes}
        while True:
            for child, choice in changed.items():
                if choice.parents != graph[child]:
                    waiting |= {child, *choice.parents, *graph[child]}
                choices[child], graph[child] = choice, choice.parents
            if not waiting:
                return sum(choice.score for choice in choices.values()), list(places), tuple(graph)
            node, best, changed = waiting.pop(), self.least_gain, {}
            for move in self._moves(node, places.copy(), choices, known):
                if move[0] > best:
                    best, places[node], changed = move
            if changed:
                places = _places(sorted(places, key=places.__getitem__))

    def _moves(
        self, node: int, places: Places, choices: dict[int, _Choice], known: Parents
    ) -> Iterator[tuple[float, float, dict[int, _Choice]]]:
        """For each place where a choice may change: the gain, the place and the new choices."""
        order, home = list(places), int(places[node])
        for side, offset in (order[:home][::-1], -0.5), (order[home + 1 :], 0.5):
            gain, changed = 0.0, {node: choices[node]}
            for other in side:
                if other in changed[node].considered or node in choices[other].considered:
                    if other in self.required[node] or node in self.required[other]:
                        break
                    places[node] = places[other] + offset
                    for child, passed in (node, other), (other, node):
                        if passed in (old := changed.get(child, choices[child])).considered:
                            changed[child] = self._choose(child, places, known)
                            gain += changed[child].score - old.score
                    yield gain, places[node], changed.copy()

    def _choose(self, node: int, places: Places, known: Parents) -> _Choice:
        """Grow and shrink from what the order leaves of the known parents, and from none.

        The first keeps parents that tell only together, and the second finds better sets.
        """
        place, considered, ends = places[node], set(known[node]), {}
        kept = frozenset(other for other in known[node] if places[other] < place)
        for parents in kept, self.required[node]:
            while parents not in ends:
                ends[parents], _, improving = self._options(node, parents)
                for other in improving:
                    considered.add(other)
                    if places[other] < place:
                        parents ^= {other}
                        break
        best = max(ends, key=ends.__getitem__)
        return _Choice(ends[best], best, considered)

    def _score_options(self, node: int, parents: Nodes) -> tuple[float, Floats, list[int]]:
        """The score, its gain if a node joins the parents or leaves, and the gainers in order."""
        self.advance()
        self.steps += len(self.nodes)
        scores = self.scores.changed(node, parents)
        gains = scores - scores[node]
        gains[[node, *self.required[node], *self.forbidden[node]]] = -np.inf
        if len(parents) >= self.max_parents:
            gains[[other not in parents for other in self.nodes]] = -np.inf
        improving = np.argsort(-gains, kind="stable")[: np.count_nonzero(gains > self.least_gain)]
        return float(scores[node]), gains, improving.tolist()


def _places(order: list[int]) -> Places:
    return {node: at for at, node in enumerate(order)}
