"""Structural EM (Friedman, 1997): a search that needs complete rows, on rows with gaps.

The score of the observed rows is not a sum over families, so a search cannot climb it. But fill the
gaps by the present network's own posterior, and the expected score of the completed rows is such a
sum. A graph that raises it raises the observed score too, as in EM for tables. So each round
completes the rows, climbs on them, and fits the new graph. The expectation is in part a sample, so
the graph is kept only if the score of the observed rows, with the gaps summed out, did rise.

A new edge gains less on the completed rows than it would on the observed ones, because the gaps
were filled as if it were absent. If a share s of the rows see both its ends, a weak dependence
seems s times as strong. The gain goes as the square of that, so it is s² of what complete rows
would give, while the observed score gains s. So the middle rounds weigh the completed rows by
1 / s, and the last ones, without that, remove what was added too boldly.
"""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pgmkit.adapters.pgmpy_search import Edges, Search
from pgmkit.core.arrays import Floats
from pgmkit.core.memory import Budget, check_memory
from pgmkit.core.rows import Rows
from pgmkit.errors import TooLargeError, warn
from pgmkit.fitting.ascent import Stopping
from pgmkit.fitting.em import EM
from pgmkit.learning.scores import Criterion, family_scores
from pgmkit.problem.counting import count_entries
from pgmkit.problem.dataset import Dataset
from pgmkit.problem.problem import Problem
from pgmkit.problem.space import ParameterSpace
from pgmkit.problem.specification import Specification

# Where an edge is not needed, the noise of m draws a row adds under 1 / 2m to its gain for each
# parameter. With five that is a tenth of what AIC charges. A small table can afford more. A large
# one makes do with three a row, and its weights may count more cases than could be drawn.
_DRAWS_PER_CASE, _FEWEST_CASES, _MOST_CASES = 5, 4000, 25_000
# EM starts at the counts of the completed rows, which are near its peak. It stops within about a
# unit of the score, so a smaller rise than that is no reason to change the graph.
_TOLERANCE, _MOST_PASSES, _LEAST_RISE = 1e-5, 20, 1
_FEW_COLUMNS = 15  # up to this, a whole climb takes a few tenths of a second
# Wandering makes about one more move for each edge in every round, and a move looks at every pair
# of columns. With a hundred columns it had not finished after seven minutes.
_MOST_TO_WANDER = 80
_BYTES_PER_ENTRY = 480  # what fit_network asks for


class Network(NamedTuple):
    edges: Edges
    score: float  # of the observed rows
    completed: Rows


@dataclass
class StructuralEM:
    model: Specification  # of any graph on the nodes
    rows: Rows  # distinct
    criterion: Criterion
    search: Search
    budget: Budget
    rng: np.random.Generator

    @property
    def cards(self) -> Sequence[int]:
        return self.model.tables.cards

    def learn(self, start: Edges) -> Edges:
        best, search = self._fitted(start, self.rows), self.search
        boost = 1 / np.average((self.rows.codes >= 0).mean(axis=1) ** 2, weights=self.rows.weights)
        if boost == 1:  # there are no gaps, and the climb needs no check
            return self._improved(best._replace(score=-math.inf), search, start).edges
        # Filled without regard to its neighbours, a column no longer separates them, and a free
        # climb would join them all. So the first round adds only the edges of a tree.
        plain = replace(search, wanders=False)
        best = self._improved(best, replace(plain, max_parents=min(1, search.max_parents)), start)
        best = self._settled(best, search if len(self.cards) <= _MOST_TO_WANDER else plain, boost)
        if len(self.cards) <= _FEW_COLUMNS:
            # The tree's arrows are arbitrary, and may have led to a low peak. So climb again from
            # the start, now that the gaps are well filled.
            best = self._improved(best, search, start, boost)
        return self._settled(best, plain, 1).edges

    def _settled(self, best: Network, search: Search, boost: float) -> Network:
        """Rounds from the best graph so far, until one finds no better."""
        while (found := self._improved(best, search, best.edges, boost)) is not best:
            best = found
        return best

    def _improved(self, best: Network, search: Search, start: Edges, boost: float = 1) -> Network:
        """One round. A climb that ends at a graph too wide to fit is made again, half as long."""
        score, moves = family_scores(best.completed, self.cards, self.criterion, boost), sys.maxsize
        while (edges := search.climb(score, start, moves)) != best.edges:
            try:
                found = self._fitted(edges, best.completed)
                return found if found.score > best.score + _LEAST_RISE else best
            except TooLargeError:
                moves = min(moves, len(edges ^ start)) // 2
                warn(
                    "The search stopped short of a graph too wide to fit. Raise max_memory and "
                    "max_work to let it go on, or pass max_parents to keep it narrow."
                )
        return best

    def _fitted(self, edges: Edges, guess: Rows) -> Network:
        """By EM, from the counts of ``guess``. May raise TooLargeError.

        The score is that of the expected counts, plus the log-likelihood of the observed rows less
        that of those counts. For BIC and AIC this is the exact log-likelihood less the penalty. For
        BDeu and K2, whose exact value is out of reach with gaps, it is Cheeseman and Stutz's.
        """
        families = [
            (*sorted(parent for parent, child in edges if child == node), node)
            for node in self.search.nodes
        ]
        model = replace(self.model, scopes=tuple(families))
        tables = model.tables
        check_memory(tables.size * _BYTES_PER_ENTRY, self.budget.memory, "Fitting the tables")
        # Each row of a CPD gets pseudo-counts that sum to 1, so that no completion is ruled out.
        shares, everywhere = (
            1 / tables.row_lengths.repeat(tables.row_lengths),
            np.ones(tables.size, bool),
        )
        space = ParameterSpace(model, shares, everywhere, everywhere, shares)
        em = EM(space, Problem(space, self.budget, Dataset.of(self.rows)))
        entries, counts, log_likelihood, *_ = em.maximise(
            count_entries(model, guess) + space.pseudo_counts,
            Stopping(_TOLERANCE, _MOST_PASSES, self.rows.weights.sum(), self.search.advance),
        )
        score, term = log_likelihood - counts.dot(np.log(entries)), self.criterion.term
        for table in tables.split(counts):
            totals = table.sum(-1)
            score += term(table, table.size, 1) - term(totals, totals.size, table.shape[-1])
        return Network(edges, score, self._completed(em.data, entries))

    def _completed(self, problem: Problem, entries: Floats) -> Rows:
        """Each row's weight, shared among its completions as the posterior says.

        A row is due draws in proportion to its weight. If it has no more completions than that,
        they are all listed with their exact shares, so heavy rows and small gaps add no noise.
        """
        codes, weights = self.rows
        total = weights.sum()
        cases = np.clip(total, _FEWEST_CASES, max(_MOST_CASES, len(codes) / 2))
        due = np.ceil(_DRAWS_PER_CASE * cases / total * weights)
        ways = np.where(codes < 0, self.cards, 1).prod(axis=1, dtype=float)
        copies = np.minimum(ways, due).astype(int)
        origins = np.arange(len(codes)).repeat(copies)
        (codes, weights), is_listed = self.rows.take(origins), (ways <= due)[origins]
        # The digits of a copy's number are the states of its gaps. Any run of as many numbers as a
        # row has completions gives each of them once.
        numbers = np.arange(len(origins))
        for column, card in zip(codes.T, self.cards, strict=True):
            gaps = is_listed & (column < 0)
            numbers[gaps], column[gaps] = np.divmod(numbers[gaps], card)
        codes = problem.completer(Rows(codes, weights), True)(entries, self.rng)
        logs = np.where(is_listed, problem.lay(Rows(codes, weights)).scores(entries).log_masses, 0)
        logs -= np.logaddexp.reduceat(logs, copies.cumsum() - copies)[origins]
        return Rows(np.asfortranarray(codes), weights * np.exp(logs))
