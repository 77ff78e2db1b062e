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
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from scipy.special import gammaln

from pgmkit.adapters.frames import Frame
from pgmkit.core.arguments import one_of, positive
from pgmkit.core.labels import Label, in_canonical_order
from pgmkit.core.memory import Budget
from pgmkit.core.rows import Rows
from pgmkit.errors import InvalidDataError
from pgmkit.fitting.inputs import read_weighted
from pgmkit.problem.specification import Specification
from pgmkit.problem.survey import Survey

BDEU_SAMPLE_SIZE = 10  # pgmpy's default
_CELLS_PER_ROW = 8  # up to this, a whole table takes little more room than the rows do


def nodes_of(frame: Any, weights: Any) -> list[Label]:
    """The columns, but for those of the weights, in an order that does not depend on theirs."""
    columns, design = (
        Frame(frame),
        vars(weights).values() if isinstance(weights, Survey) else [weights],
    )
    names = set(columns.names).difference(filter(columns.has, [*design, "_weight"]))
    if not names:
        raise InvalidDataError("The data have no columns to make nodes of.")
    return in_canonical_order(names)


def read_rows(
    model: Specification, frame: Any, weights: Any, budget: Budget
) -> tuple[Specification, Any]:
    """The rows are distinct, and sorted so that their order changes nothing."""
    model, dataset, _, sample = read_weighted(model, frame, weights, budget.memory)
    return model, (sample.cases if sample else dataset.pooled()).canonical()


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

    def term(self, counts: np.ndarray, cells: int, merged: int) -> float:
        """For a table of so many ``cells``, each the sum of ``merged`` cells of the family's."""
        counts = np.sort(counts[counts > 0])  # so that the order of states breaks no tie
        if self.name in ("bic", "aic"):
            return (counts * np.log(counts)).sum() - self.penalty * cells
        prior = merged if self.name == "k2" else self.sample_size / cells
        return (gammaln(counts + prior) - gammaln(prior)).sum()


def family_scores(
    rows: Rows, cards: Sequence[int], criterion: Criterion, boost: float = 1
) -> Callable:
    """The score of a numbered node with its parents, as a function that remembers its terms.

    Each row counts ``boost`` times its weight.
    """

    @cache
    def term(nodes: frozenset[int], merged: int) -> float:
        cells, bound = np.zeros(len(rows.weights), np.intp), 1
        for node in nodes:
            cells *= cards[node]
            cells += rows.codes[:, node]
            bound *= cards[node]
            if bound > _CELLS_PER_ROW * len(cells):  # then number only those that occur
                cells, bound = np.unique(cells, return_inverse=True)[1], len(cells)
        size = math.prod(cards[node] for node in nodes)
        return criterion.term(boost * np.bincount(cells, rows.weights), size, merged)

    return lambda node, parents: (
        term(frozenset((node, *parents)), 1) - term(frozenset(parents), cards[node])
    )
