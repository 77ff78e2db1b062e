"""Structural EM (Friedman, 1997): a search that needs complete rows, on rows with gaps.

The score of the observed rows is not a sum over families, so a search cannot climb it. But fill the
gaps by the present network's own posterior, and the expected score of the completed rows is such a
sum. So each round completes the rows, searches on them, and fits the new graph.

The completed rows flatter the graph that completed them. If a share s of the rows see both ends of
an edge, the observed score gains s times what complete rows would give. A weak edge that the graph
lacks seems s times as strong, and so gains only s². One that it has gains in full. So the first
rounds weigh the completed rows by 1 / s, to add edges, and the last by s, to remove them. The graph
that is kept is the round's with the best score of the observed rows, with the gaps summed out.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from pgmkit.core.arrays import Floats, owners_of
from pgmkit.core.cached import cached
from pgmkit.core.memory import Budget, check_memory
from pgmkit.core.rows import Rows
from pgmkit.errors import TooLargeError, warn
from pgmkit.fitting.ascent import Stopping
from pgmkit.fitting.em import EM
from pgmkit.learning.scores import Criterion, FamilyScores, resolution, rounded
from pgmkit.learning.search import Constraints, Parents, Search
from pgmkit.problem.counting import count_entries
from pgmkit.problem.dataset import Dataset
from pgmkit.problem.problem import Problem
from pgmkit.problem.space import ParameterSpace
from pgmkit.problem.specification import Specification

# Where an edge is not needed, the noise of m draws a row adds under 1 / 2m to its gain for each
# parameter. With two that is a quarter of what AIC charges. A small table can afford more, and the
# weights of a large one may count more cases than could be drawn.
_DRAWS_PER_CASE, _FEWEST_CASES, _MOST_CASES = 2, 5000, 60_000
# EM starts at the counts of the completed rows, which are near its peak.
_TOLERANCE, _MOST_PASSES = 1e-5, 20
_POWERS = -1, -1, 0, 1  # of the share s, which weigh the rows in each round
_STEPS = 150_000  # of a search, or of all the rounds' searches together
_FEW_CELLS = 1000  # up to this, the joint table of all the columns is quick to fit
_BYTES_PER_ENTRY = 480  # what fit_network asks for


class Network(NamedTuple):
    graph: Parents
    score: float  # of the observed rows
    completed: Callable[[], Rows]


@dataclass
class StructuralEM:
    rows: Rows  # in canonical form
    declared: list[int]  # how many states each node of the result will have
    criterion: Criterion
    constraints: Constraints
    budget: Budget
    rng: np.random.Generator
    advance: Callable[[], None]  # keeps a progress bar alive

    @cached
    def cards(self) -> list[int]:
        """Only the states that some row holds count. Others would be charged for, to no gain."""
        return [max(1, highest + 1) for highest in self.rows.codes.max(axis=0).tolist()]

    @cached
    def share(self) -> float:
        """Of the rows that see both of two columns, on average."""
        return np.average((self.rows.codes >= 0).mean(axis=1) ** 2, weights=self.rows.weights)

    def learn(self, start: Parents) -> Parents:
        first = self._accepted(start, self.rows)
        if self.share == 1:
            return self._round(first, self.constraints, 1, _STEPS).graph
        # Filled without regard to its neighbours, a column no longer separates them, and a free
        # search would join them all. So the gaps are first filled by a tree.
        thin = self.constraints._replace(max_parents=min(1, self.constraints.max_parents))
        found = [first, *self._rounds(self._round(first, thin, 1, None))]
        if math.prod(self.cards) <= _FEW_CELLS:
            # A tree hides what only several parents show together. The full graph hides nothing.
            with suppress(TooLargeError):
                full = tuple(frozenset(range(node)) for node in range(len(start)))
                completed = self._fitted(full, self.rows).completed
                found += self._rounds(first._replace(completed=completed))
        return max(found, key=lambda network: network.score).graph

    def _rounds(self, network: Network) -> Iterator[Network]:
        for power in _POWERS:
            # A greater weight would let the noise of the draws pay for edges.
            weight = min(self.share**power, _DRAWS_PER_CASE * self.criterion.penalty)
            network = self._round(network, self.constraints, weight, _STEPS // len(_POWERS))
            yield network

    def _round(
        self, last: Network, constraints: Constraints, weight: float, steps: int | None
    ) -> Network:
        """If a search ends at a graph too wide to fit, ever shorter climbs take its place."""
        codes, weights = last.completed()
        rows = Rows(codes, rounded(weight * weights, resolution(weight * weights)))
        search = Search(FamilyScores(rows, self.cards, self.criterion), constraints, self.advance)
        graph = search.climb(last.graph) if steps is None else search.best(last.graph, steps)
        moves = sum(len(new ^ old) for new, old in zip(graph, last.graph, strict=True))
        while graph != last.graph:
            try:
                return self._accepted(graph, last.completed())
            except TooLargeError:
                warn(
                    "The search stopped short of a graph too wide to fit. Raise max_memory and "
                    "max_work to let it go on, or pass max_parents to keep it narrow."
                )
                moves //= 2
                graph = search.climb(last.graph, moves)
        return last

    def _accepted(self, graph: Parents, guess: Rows) -> Network:
        """Raises TooLargeError if the graph could not be fitted with all the declared states."""
        size = _specification(graph, self.declared).tables.size
        check_memory(size * _BYTES_PER_ENTRY, self.budget.memory, "Fitting the tables")
        if self.share == 1:  # there is nothing to fill, and no other graph to compare
            return Network(graph, math.nan, lambda: self.rows)
        if self.declared != self.cards:
            self._em(graph, self.declared)
        return self._fitted(graph, guess)

    def _em(self, graph: Parents, cards: Sequence[int]) -> EM:
        model = _specification(graph, cards)
        # Each row of a CPD gets pseudo-counts that sum to 1, so that no completion is ruled out.
        lengths = model.tables.row_lengths
        shares, everywhere = 1 / lengths.repeat(lengths), np.ones(model.tables.size, bool)
        space = ParameterSpace(model, shares, everywhere, everywhere, shares)
        return EM(space, Problem(space, self.budget, Dataset.of(self.rows)))

    def _fitted(self, graph: Parents, guess: Rows) -> Network:
        """By EM, from the counts of ``guess``.

        The score is that of the expected counts, plus the log-likelihood of the observed rows less
        that of those counts. For BIC and AIC this is the exact log-likelihood less the penalty. For
        BDeu and K2, whose exact value is out of reach with gaps, it is Cheeseman and Stutz's.
        """
        em = self._em(graph, self.cards)
        entries, counts, log_likelihood, *_ = em.maximise(
            count_entries(em.space.specification, guess) + em.space.pseudo_counts,
            Stopping(_TOLERANCE, _MOST_PASSES, self.rows.weights.sum(), self.advance),
        )
        score, term = log_likelihood - counts.dot(np.log(entries)), self.criterion.term
        for table in em.space.tables.split(counts):
            totals = table.sum(-1)
            score += term(table, table.size, 1) - term(totals, totals.size, table.shape[-1])
        return Network(graph, score, cache(lambda: self._completed(em.data, entries)))

    def _completed(self, problem: Problem, entries: Floats) -> Rows:
        """Each row's weight, shared among its completions as the posterior says.

        A row is due draws in proportion to its weight. If it has no more completions than that,
        they are all listed with their exact shares, so heavy rows and small gaps add no noise.
        """
        codes, weights = self.rows
        total = weights.sum()
        cases = np.clip(total, _FEWEST_CASES, max(_MOST_CASES, len(codes)))
        due = np.ceil(_DRAWS_PER_CASE * cases / total * weights)
        ways = np.where(codes < 0, self.cards, 1).prod(axis=1, dtype=float)
        copies = np.minimum(ways, due).astype(int)
        origins = owners_of(copies)
        (codes, weights), is_listed = self.rows.take(origins), (ways <= due)[origins]
        # The digits of a copy's number are the states of its gaps. Any run of as many numbers as a
        # row has completions gives each of them once.
        numbers = np.arange(len(origins))
        for column, card in zip(codes.T, self.cards, strict=True):
            gaps = is_listed & (column < 0)
            numbers[gaps], column[gaps] = np.divmod(numbers[gaps], card)
        codes = problem.completer(Rows(codes, weights), True)(entries, self.rng)
        logs, listed = np.zeros(len(codes)), Rows(codes, weights).take(is_listed)
        if is_listed.any():
            logs[is_listed] = problem.lay(listed).scores(entries).log_masses
        logs -= np.logaddexp.reduceat(logs, copies.cumsum() - copies)[origins]
        return Rows(np.asfortranarray(codes), weights * np.exp(logs))


def _specification(graph: Parents, cards: Sequence[int]) -> Specification:
    scopes = tuple((*sorted(parents), node) for node, parents in enumerate(graph))
    states: Any = {node: tuple(range(card)) for node, card in enumerate(cards)}
    return Specification(tuple(states), scopes, True, states)
