"""The scores of a family, which is a node with its parents, on complete rows with weights.

Write n for the count of a cell, and N for the number of rows. Each score is a term for the table of
the whole family, less a term of the same form for the table of the parents alone.

- The greatest log-likelihood is Σ n log n over the family's cells, less that over the parents'. The
  parameters are the family's cells less the parents'. AIC charges 1 for each, and BIC log(N) / 2.
- With a pseudo-count a in each cell, the log marginal likelihood is Σ log(Γ(n + a) / Γ(a)) over the
  family's cells, less that over the parents', whose a is as many times larger as the node has
  states. K2 gives a cell of the family 1, and BDeu spreads one sample size over all of them.

An empty cell adds nothing to either sum, so no table need be larger than the rows. And a family is
counted once, whichever of its nodes is the child.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from scipy.special import gammaln

from pgmkit.core.arguments import one_of, positive
from pgmkit.core.arrays import Floats, Ints
from pgmkit.core.cached import cached
from pgmkit.core.jit import WORTH_LOADING, Kernel
from pgmkit.core.rows import Rows
from pgmkit.errors import InvalidDataError

Nodes = frozenset[int]

BDEU_SAMPLE_SIZE = 10  # pgmpy's default
_CELLS_PER_ROW = 8  # up to this, a whole table takes little more room than the rows do
_MOST_COUNTS = 4_000_000  # that the kernel holds at once
# What a search costs without the kernel: terms for each pair of nodes, and nanoseconds for each.
_TERMS_PER_PAIR, _COST_OF_A_TERM, _COST_OF_A_ROW = 20, 20_000, 10


def resolution(weights: Floats) -> float:
    """A power of two, near a four-billionth of the total, and so far above rounding errors.

    Its multiples add up exactly. So values that are rounded to them tie if they are truly equal,
    in whatever order and by whichever code they were summed.
    """
    return np.spacing(1.01 * weights.sum()) * 2**20  # a total such as 1024 must not be on a border


def rounded(values: Any, unit: float) -> Any:
    return np.rint(values / unit) * unit


class Criterion:
    """One of the four scores, for rows whose weights sum to ``total``."""

    def __init__(self, name: str, total: float, sample_size: float) -> None:
        if total < 2:
            raise InvalidDataError(
                "A score needs at least two rows that observe something. Weights count rows, so "
                "multiply shares by the number of cases."
            )
        self.name = one_of(name, "score", "bic", "aic", "bdeu", "k2")
        self.sample_size = positive(sample_size, "equivalent_sample_size")
        self.penalty = math.log(total) / 2 if name == "bic" else 1

    def price_and_prior(self, cells: Any, merged: int) -> tuple[Any, Any]:
        """What a table of so many ``cells`` is charged, and each one's pseudo-count, if any.

        Each cell is the sum of ``merged`` cells of the family's table. ``cells`` may be an array,
        and the pseudo-count has its shape.
        """
        if self.name in ("bic", "aic"):
            return self.penalty * cells, 0 * cells
        if self.name == "k2":
            return 0, merged + 0 * cells
        return 0, self.sample_size / cells

    def term(self, counts: np.ndarray, cells: float, merged: int) -> float:
        counts, (price, prior) = counts[counts > 0], self.price_and_prior(cells, merged)
        terms = gammaln(counts + prior) - gammaln(prior) if prior else counts * np.log(counts)
        return terms.sum() - price


class FamilyScores:
    """The scores of numbered nodes with their parents. It remembers its terms."""

    def __init__(self, rows: Rows, cards: Sequence[int], criterion: Criterion) -> None:
        self.rows, self.cards, self.criterion = rows, cards, criterion
        self.unit = resolution(rows.weights)
        self._term = cache(self._count_term)
        self._extensions: dict[tuple[Nodes, int], Floats] = {}
        cost = _COST_OF_A_TERM + _COST_OF_A_ROW * len(rows.weights)
        self._uses_kernel = _TERMS_PER_PAIR * len(cards) ** 2 * cost > WORTH_LOADING

    def score(self, node: int, parents: Nodes) -> float:
        return self._term(parents | {node}, 1) - self._term(parents, self.cards[node])

    def changed(self, node: int, parents: Nodes) -> Floats:
        """For each other node, the score once that has joined the parents, or left them.

        In the place of ``node`` is the score as it stands. All are multiples of ``unit``, as the
        rows' weights must be.
        """
        # Only K2 heeds this, so under the other scores all children share their parents' terms.
        merged = self.cards[node] if self.criterion.name == "k2" else 1
        scores = self._extended(parents | {node}, 1) - self._extended(parents, merged)
        for other in parents | {node}:
            rest = parents - {other}
            scores[other] = self._recalled(rest | {node}, 1) - self._recalled(rest, merged)
        return scores

    def _recalled(self, nodes: Nodes, merged: int) -> float:
        for node in nodes:
            if (terms := self._extensions.get((nodes - {node}, merged))) is not None:
                return terms[node]
        return rounded(self._term(nodes, merged), self.unit)

    def _extended(self, nodes: Nodes, merged: int) -> Floats:
        """For each other node, the term of the table that has it too."""
        if (nodes, merged) not in self._extensions:
            self._extensions[nodes, merged] = rounded(self._extend(nodes, merged), self.unit)
        return self._extensions[nodes, merged]

    def _extend(self, nodes: Nodes, merged: int) -> Floats:
        if self._uses_kernel:
            cells, counts, size = self._count(nodes)
            if np.count_nonzero(counts) * sum(self.cards) <= _MOST_COUNTS:
                prices, priors = self.criterion.price_and_prior(size * np.array(self.cards), merged)
                return _terms(cells, counts, self.rows.weights, priors, *self._sparse) - prices
        return np.array([self._term(nodes | {node}, merged) for node in range(len(self.cards))])

    def _count_term(self, nodes: Nodes, merged: int) -> float:
        _, counts, size = self._count(nodes)
        return self.criterion.term(counts, size, merged)

    def _count(self, nodes: Nodes) -> tuple[Ints, Any, float]:
        """Each row's cell, the cells' counts, and the size of the whole table."""
        cells, bound, size = np.zeros(len(self.rows.weights), np.intp), 1, 1.0
        for node in nodes:
            cells *= self.cards[node]
            cells += self.rows.codes[:, node]
            bound, size = bound * self.cards[node], size * self.cards[node]
            if bound > _CELLS_PER_ROW * len(cells):  # then number only those that occur
                cells, bound = np.unique(cells, return_inverse=True)[1], len(cells)
        return cells, np.bincount(cells, self.rows.weights), size

    @cached
    def _sparse(self) -> tuple[Ints, Any, Any]:
        """With all states numbered end to end: each node's first, the rows' states, and their ends.

        First states are left out. They are the commonest, and their counts follow from the others'.
        The types are unsigned, which spares the kernel a check of each index.
        """
        codes, firsts = self.rows.codes, np.cumsum([0, *self.cards])
        held = np.add(codes, firsts[:-1], dtype=np.uint32, casting="unsafe")[codes > 0]
        return firsts, held, np.append(0, np.count_nonzero(codes, axis=1)).cumsum(dtype=np.uint64)


@Kernel
def _terms(
    cells: Ints, totals: Floats, weights: Floats, priors: Floats, firsts: Ints, held: Any, ends: Any
) -> Floats:
    """One pass over the rows counts all nodes' states, in a line for each cell that occurs."""
    lines, totals = np.cumsum(totals > 0) - 1, totals[totals > 0]
    table, terms = np.zeros((len(totals), firsts[-1])), np.zeros(len(priors))
    for row, weight in enumerate(weights):
        if weight:
            line = lines[cells[row]]
            for at in range(ends[row], ends[row + 1]):
                table[line, held[at]] += weight
    for line, total in enumerate(totals):
        for node, prior in enumerate(priors):
            rest = total
            for state in range(firsts[node + 1] - 1, firsts[node] - 1, -1):
                count = table[line, state] if state > firsts[node] else rest
                rest -= count
                if count and prior:
                    terms[node] += math.lgamma(count + prior) - math.lgamma(prior)
                elif count:
                    terms[node] += count * math.log(count)
    return terms
