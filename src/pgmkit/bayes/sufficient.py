"""What a posterior keeps of its rows: counts, and the rows that counts cannot stand for.

If each observed node of a row has all its parents observed, the rest of the row sums to one, and
the row just adds to the counts of those families. Any other row is *open*, and is kept as it is.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from pgmkit.adapters.partitions import Partitions
from pgmkit.bayes.families import Families
from pgmkit.core.arrays import EMPTY
from pgmkit.core.rows import Rows, blank_codes, stack_rows
from pgmkit.core.tables import Tables
from pgmkit.fitting.counting import count_entries, new_codes
from pgmkit.fitting.data import EncodedRows


class SufficientStatistics(NamedTuple):
    counts: np.ndarray  # by entry; integers, unless some weight made them fractions
    open_rows: Rows  # distinct
    weight: float  # of all the rows

    def rearranged(self, old: Families, new: Families) -> SufficientStatistics:
        """The same by name, for nodes, parents and states in another order, or more states."""
        by_node = old.by_node(self.counts)
        counts = new.tables.join([new.rearranged(by_node[n], n, old) for n in new.owners])
        codes = blank_codes(len(self.open_rows.weights), new.tables.cards)
        columns = dict(zip(old.parents, self.open_rows.codes.T, strict=True))
        for node, column in zip(new.parents, codes.T, strict=True):
            lookup = np.array([*new_codes(old.states[node], new.states[node]), EMPTY])
            column[:] = lookup.take(columns[node])
        return SufficientStatistics(counts, Rows(codes, self.open_rows.weights), self.weight)


Tally = SufficientStatistics  # its name in the pickles of pgmkit 0.2


def sufficient_statistics(partitions: Partitions, tables: Tables) -> SufficientStatistics:
    return pooled(partitions.collect(partial(_of_partition, tables)))


def pooled(parts: Iterable[SufficientStatistics]) -> SufficientStatistics:
    """Those of all the parts' rows. Only one part's counts are held at a time."""
    counts, open_rows, weight = np.zeros(1), [], 0.0
    for part in parts:
        counts, weight = counts + part.counts, weight + part.weight
        open_rows.append(part.open_rows)
    if not (counts % 1).any() and counts.max() <= 2**53:
        counts = counts.astype(np.int64)
    return SufficientStatistics(counts, stack_rows(open_rows).distinct().rows, weight)


def _of_partition(tables: Tables, partition: EncodedRows) -> SufficientStatistics:
    rows, is_open = partition.rows, np.zeros(len(partition.rows.weights), bool)
    has_gaps = rows.codes.min(axis=0, initial=0) < 0
    for *parents, node in tables.scopes:
        for parent in parents:
            if has_gaps[parent]:
                is_open |= (rows.codes[:, parent] < 0) & (rows.codes[:, node] >= 0)
    counts = count_entries(rows.take(~is_open) if is_open.any() else rows, tables)
    open_rows = rows.take(is_open).distinct().rows
    return SufficientStatistics(counts, open_rows, float(rows.weights.sum()))
