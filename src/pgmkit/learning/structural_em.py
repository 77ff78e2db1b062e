"""Structural EM (Friedman, 1997): a search that needs complete rows, on rows with gaps.

The score of the observed rows is not a sum over families, so a search cannot climb it. But fill the
gaps by the present network's own posterior, and the expected score of the completed rows is such a
sum. A graph that raises it raises the observed score too, as in EM for tables. So each round
completes the rows, climbs on them, and fits the new graph. The expectation is in part a sample, so
the graph is kept only if the score of the observed rows, with the gaps summed out, did rise.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from pgmkit.adapters.pgmpy_search import Edges, Search
from pgmkit.circuit.rows import RowPlanner
from pgmkit.core.arrays import Floats, Scope
from pgmkit.core.memory import Budget, check_memory
from pgmkit.core.rows import Rows
from pgmkit.core.tables import Tables
from pgmkit.errors import TooLargeError
from pgmkit.fitting.ascent import Stopping
from pgmkit.fitting.counting import count_entries
from pgmkit.fitting.em import EM
from pgmkit.fitting.expectation import Expectation, in_one_partition
from pgmkit.fitting.space import ParameterSpace
from pgmkit.learning.scores import Criterion, FamilyScores

_DRAWS_PER_CASE, _FEWEST_DRAWS, _MOST_DRAWS = 5, 20_000, 500_000
_TOLERANCE, _MOST_PASSES = 1e-5, 20
_BYTES_PER_ENTRY = 480  # what fit_network asks for
_ALL_MOVES = 10**6
_LEAST_RISE = 1


class Candidate(NamedTuple):
    edges: Edges
    tables: Tables
    entries: Floats
    score: float  # of the observed rows


@dataclass
class StructuralEM:
    rows: Rows  # distinct
    cards: Sequence[int]
    criterion: Criterion
    search: Search
    budget: Budget
    rng: np.random.Generator
    advance: Callable[[], None]  # keeps a progress bar alive

    def learn(self, start: Edges) -> Edges:
        best, is_seen = self._fitted(start, self.rows), self.rows.codes >= 0
        if is_seen.all():
            return self._climbed(best, self.rows, 1, wander=True).edges
        pairs_seen = np.average(is_seen.mean(axis=1) ** 2, weights=self.rows.weights)
        best = max(
            best, self._climbed(best, self._completed(best), 1, False), key=lambda c: c.score
        )
        completed = self._completed(best)
        for boost, wander in (1 / pairs_seen, True), (1, False):
            while (
                found := self._climbed(best, completed, boost, wander)
            ).score > best.score + _LEAST_RISE:
                best, completed = found, self._completed(found)
        return best.edges

    def _climbed(self, best: Candidate, completed: Rows, boost: float, wander: bool) -> Candidate:
        """The end of a climb, fitted. If that is too wide, the climb is cut shorter."""
        scores = FamilyScores(
            Rows(completed.codes, completed.weights * boost), self.cards, self.criterion
        )

        def score(node: int, parents: Scope) -> float:
            self.advance()
            return scores.score(node, parents)

        moves = _ALL_MOVES
        while (
            moves and (edges := self.search.climb(score, best.edges, moves, wander)) != best.edges
        ):
            try:
                return self._fitted(edges, completed)
            except TooLargeError:
                moves = min(moves, len(edges ^ best.edges)) // 2
        return best

    def _fitted(self, edges: Edges, guess: Rows) -> Candidate:
        """The graph with its tables, by EM from the counts of ``guess``, and its score."""
        families = [
            (*sorted(parent for parent, child in edges if child == node), node)
            for node in range(len(self.cards))
        ]
        tables = Tables(self.cards, families)
        check_memory(tables.size * _BYTES_PER_ENTRY, self.budget.memory, "Fitting the tables")
        # One row's worth of pseudo-counts in each row of a CPD, so that no completion is ruled out.
        space = ParameterSpace.of_dirichlet(tables, 1 / tables.row_totals(np.ones(tables.size)))
        em = EM(space, Expectation(in_one_partition(self.rows), space, self.budget))
        entries, counts, log_likelihood, *_ = em.maximise(
            count_entries(guess, tables) + space.pseudo_counts,
            Stopping(_TOLERANCE, _MOST_PASSES, self.rows.weights.sum(), self.advance),
        )
        score = log_likelihood - xlogy(counts, entries).sum()
        for table in tables.split(counts):
            totals = table.sum(axis=-1, keepdims=True)
            score += self.criterion.of_family(
                table[table > 0], totals[totals > 0], table.size, table.shape[-1]
            )
        return Candidate(edges, tables, entries, score)

    def _completed(self, network: Candidate) -> Rows:
        """Each row's weight, shared among its completions as the network's posterior says."""
        codes, weights = self.rows
        total = weights.sum()
        draws = max(
            np.clip(_DRAWS_PER_CASE * total, _FEWEST_DRAWS, _MOST_DRAWS),
            _DRAWS_PER_CASE * len(codes),
        )
        wanted = np.ceil((weights * draws / total).round(6)).clip(1)
        ways = np.where(codes < 0, self.cards, 1).prod(axis=1, dtype=float)
        copies = np.minimum(ways, wanted).astype(int)
        origin = np.arange(len(codes)).repeat(copies)
        completions, is_listed = self.rows.take(origin).codes, (ways <= wanted)[origin]
        # The digits of a copy's number are the states of its gaps. Any run of as many numbers as a
        # row has completions gives each of them once.
        number = np.arange(len(origin))
        for column, card in zip(completions.T, self.cards, strict=True):
            gaps = np.flatnonzero(is_listed & (column < 0))
            number[gaps], column[gaps] = np.divmod(number[gaps], card)
        planner, shares = RowPlanner(network.tables, self.budget), np.ones(len(origin))
        if is_listed.any():
            listed = planner.lay(*Rows(completions, shares).take(is_listed))
            logs, peaks = listed.scores(network.entries).log_masses, np.full(len(codes), -math.inf)
            np.maximum.at(peaks, origin[is_listed], logs)
            shares[is_listed] = np.exp(logs - peaks[origin[is_listed]])
        completions = planner.lay(completions, np.ones(len(origin))).complete(
            network.entries, self.rng
        )
        return Rows(completions, shares * (weights / np.bincount(origin, shares))[origin])
