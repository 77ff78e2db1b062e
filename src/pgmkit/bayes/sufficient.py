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

from pgmkit.adapters.partitions import Partitions
from pgmkit.bayes.families import Families
from pgmkit.core.arrays import EMPTY, Bools, Scope
from pgmkit.core.rows import Rows, blank_codes, stack_rows
from pgmkit.core.tables import Tables
from pgmkit.fitting.counting import count_entries, new_codes
from pgmkit.fitting.data import EncodedRows
from pgmkit.fitting.in_time import count_steps
from pgmkit.sequences.long_frames import Sequences, stack_sequences


class SufficientStatistics(NamedTuple):
    counts: np.ndarray  # by entry; integers, unless some weight made them fractions
    open_rows: Rows | Sequences  # distinct
    weight: float  # of all the rows, or steps

    def rearranged(self, old: Families, new: Families) -> SufficientStatistics:
        """The same by name, for nodes, parents and states in another order, or more states."""
        by_node = old.by_node(self.counts)
        counts = new.tables.join([new.rearranged(by_node[n], n, old) for n in new.owners])
        count, width = self.open_rows.codes.shape  # sequences have the columns of slice 0 only
        codes = blank_codes(count, new.tables.cards[:width])
        columns = dict(zip(old.nodes, self.open_rows.codes.T, strict=False))
        for node, column in zip(new.nodes, codes.T, strict=False):
            lookup = np.array([*new_codes(old.states[node], new.states[node]), EMPTY])
            column[:] = lookup.take(columns[node])
        return SufficientStatistics(counts, self.open_rows._replace(codes=codes), self.weight)


Tally = SufficientStatistics  # its name in the pickles of pgmkit 0.2


def sufficient_statistics(partitions: Partitions, tables: Tables) -> SufficientStatistics:
    return pooled(partitions.collect(partial(_of_partition, tables)))


def pooled(parts: Iterable[SufficientStatistics]) -> SufficientStatistics:
    """Those of all the parts' rows. Only one part's counts are held at a time."""
    counts, open_rows, weight = np.zeros(1), list[Any](), 0.0
    for part in parts:
        counts, weight = counts + part.counts, weight + part.weight
        open_rows.append(part.open_rows)
    if not (counts % 1).any() and counts.max() <= 2**53:
        counts = counts.astype(np.int64)
    if isinstance(open_rows[0], Sequences):
        return SufficientStatistics(counts, stack_sequences(open_rows).distinct(), weight)
    return SufficientStatistics(counts, stack_rows(open_rows).distinct().rows, weight)


def _of_partition(tables: Tables, partition: EncodedRows | Sequences) -> SufficientStatistics:
    if isinstance(partition, Sequences):
        return _of_sequences(tables, partition)
    rows = partition.rows
    is_open = _is_open(rows, tables.scopes)
    counts = count_entries(rows.take(~is_open) if is_open.any() else rows, tables)
    open_rows = rows.take(is_open).distinct().rows
    return SufficientStatistics(counts, open_rows, float(rows.weights.sum()))


def _of_sequences(tables: Tables, sequences: Sequences) -> SufficientStatistics:
    (steps, is_first), names = sequences.as_rows(), sequences.codes.shape[1]
    as_first, as_later = (
        _is_open(steps, s) for s in (tables.scopes[:names], tables.scopes[names:])
    )
    is_open = np.logical_or.reduceat(np.where(is_first, as_first, as_later), sequences.starts)
    closed, kept = (sequences.take(np.flatnonzero(which)) for which in (~is_open, is_open))
    return SufficientStatistics(count_steps(closed, tables), kept, float(steps.weights.sum()))


def _is_open(rows: Rows, scopes: Iterable[Scope]) -> Bools:
    is_open, has_gaps = np.zeros(len(rows.weights), bool), rows.codes.min(axis=0, initial=0) < 0
    for *parents, node in scopes:
        for parent in parents:
            if has_gaps[parent]:
                is_open |= (rows.codes[:, parent] < 0) & (rows.codes[:, node] >= 0)
    return is_open
