"""What a posterior keeps of its rows: counts, and the rows that counts cannot stand for.

If each observed node of a row has all its parents observed, the rest of the row sums to one, and
the row just adds to the counts of those families. Any other row is *open*, and is kept as it is.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from pgmkit.adapters.partitions import Partitions
from pgmkit.core.arrays import EMPTY, Scope
from pgmkit.core.rows import Rows, blank_codes, stack_rows
from pgmkit.fitting.counting import count_scopes, new_codes, rearrange
from pgmkit.fitting.data import Piece
from pgmkit.fitting.structure import Family, States


class Tally(NamedTuple):
    counts: list[np.ndarray]  # by node
    open_rows: Rows  # distinct
    weight: float  # of all the rows

    def laid_out(
        self, families: Sequence[Family], states: States, to: Sequence[Family], new: States
    ) -> "Tally":
        """The same by name, for nodes, parents and states in another order, or more states."""
        at = {family[-1]: i for i, family in enumerate(families)}
        counts, codes = [], blank_codes(len(self.open_rows.weights), [len(new[f[-1]]) for f in to])
        for column, family in enumerate(to):
            node = family[-1]
            counts.append(rearrange(self.counts[at[node]], families[at[node]], states, family, new))
            if len(codes):
                lookup = np.array([*new_codes(states[node], new[node]), EMPTY])
                codes[:, column] = lookup.take(self.open_rows.codes[:, at[node]])
        return Tally(counts, Rows(codes, self.open_rows.weights), self.weight)


def tally(pieces: Partitions, scopes: Sequence[Scope], cards: Sequence[int]) -> Tally:
    return total(pieces.collect(partial(_tally_piece, scopes, cards)))


def total(tallies: Iterable[Tally]) -> Tally:
    """Counts are integers unless some weight made them fractions."""
    counts: list[np.ndarray] = []
    open_rows, weight = [], 0.0
    for own in tallies:
        counts = list(map(np.add, counts, own.counts)) if counts else own.counts
        open_rows.append(own.open_rows)
        weight += own.weight
    if not any((own % 1).any() or own.max() > 2**53 for own in counts):
        counts = [own.astype(np.int64) for own in counts]
    return Tally(counts, stack_rows(open_rows).distinct().rows, weight)


def _tally_piece(scopes: Sequence[Scope], cards: Sequence[int], piece: Piece) -> Tally:
    rows, is_open = piece.rows, np.zeros(len(piece.rows.weights), bool)
    has_gaps = rows.codes.min(axis=0, initial=0) < 0
    for *parents, node in scopes:
        for parent in parents:
            if has_gaps[parent]:
                is_open |= (rows.codes[:, parent] < 0) & (rows.codes[:, node] >= 0)
    closed = rows.take(~is_open) if is_open.any() else rows
    counts = count_scopes(closed, scopes, cards)
    return Tally(counts, rows.take(is_open).distinct().rows, float(rows.weights.sum()))
