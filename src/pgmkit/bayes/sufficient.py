"""What a posterior keeps of its rows: counts, and the rows that counts cannot stand for.

If each observed node of a row has all its parents observed, the rest of the row sums to one, and
the row just adds to the counts of those families. Any other row is *open*, and is kept as it is.
A sequence is open if one of its steps is, and is then kept whole.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pgmkit.core.arrays import Bools
from pgmkit.core.rows import Cases, stack
from pgmkit.problem.counting import count_entries
from pgmkit.problem.dataset import Dataset
from pgmkit.problem.space import ParameterSpace
from pgmkit.problem.specification import Specification


class SufficientStatistics(NamedTuple):
    counts: np.ndarray  # by entry; integers, unless some weight made them fractions
    open_cases: Cases  # distinct
    weight: float  # of all the steps


def sufficient_statistics(space: ParameterSpace, dataset: Dataset) -> SufficientStatistics:
    return pooled(dataset.collect(partial(_of_partition, space)))


def pooled(parts: Iterable[SufficientStatistics]) -> SufficientStatistics:
    """Those of all the parts' cases. Only one part's counts are held at a time."""
    counts, open_cases, weight = np.zeros(1), list[Any](), 0.0
    for part in parts:
        counts, weight = counts + part.counts, weight + part.weight
        open_cases.append(part.open_cases)
    if not (counts % 1).any() and counts.max() <= 2**53:
        counts = counts.astype(np.int64)
    return SufficientStatistics(counts, stack(open_cases).distinct().cases, weight)


def _of_partition(space: ParameterSpace, cases: Cases) -> SufficientStatistics:
    model = space.specification
    is_open = _is_open(model, cases)
    counts = count_entries(model, cases.take(~is_open) if is_open.any() else cases)
    open_cases = cases.take(is_open).distinct().cases
    if model.given:  # the open cases' likelihood leaves these tables out
        counts += space.is_given * count_entries(model, open_cases)
    return SufficientStatistics(counts, open_cases, float((cases.weights * cases.lengths).sum()))


def _is_open(model: Specification, cases: Cases) -> Bools:
    is_open = np.zeros(len(cases.weights), bool)
    for (codes, _), _, owners, factors in cases.windows(len(model.names)):
        has_gaps = codes.min(axis=0, initial=0) < 0
        for *parents, node in model.scopes[factors]:
            for parent in filter(has_gaps.__getitem__, parents):
                is_open[owners[(codes[:, parent] < 0) & (codes[:, node] >= 0)]] = True
    return is_open
