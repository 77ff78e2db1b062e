"""The tables of some factors, kept end to end in one flat array of *entries*.

A factor is a scope of variables. It reads a table, which it need not own: tied factors read the
same one. Fitting, sampling and PyMC all work on the flat array, and this class knows where
everything in it lies.
"""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from pgmkit.core.arrays import Floats, Ints, Scope, starts_of
from pgmkit.core.cached import cached


class Tables:
    """The layout of the entries. It holds no numbers itself.

    Factors that have equal ``ties`` read one table, with their axes paired in order. By default
    each has its own. Tables are numbered in the order of their first factors.
    """

    def __init__(
        self, cards: Sequence[int], scopes: Sequence[Scope], ties: Sequence[int] | None = None
    ) -> None:
        self.cards, self.scopes = tuple(cards), tuple(scopes)
        groups: dict[int, list[int]] = {}
        for factor, tie in enumerate(range(len(scopes)) if ties is None else ties):
            groups.setdefault(tie, []).append(factor)
        self.factors_of = list(groups.values())  # by table
        self.table_of = [0] * len(scopes)  # by factor
        for table, factors in enumerate(self.factors_of):
            for factor in factors:
                self.table_of[factor] = table
        self.shapes = [tuple(cards[v] for v in scopes[group[0]]) for group in self.factors_of]
        *self.starts, self.size = accumulate(map(math.prod, self.shapes), initial=0)
        self.spans = list(map(slice, self.starts, [*self.starts[1:], self.size]))

    def join(self, arrays: Sequence[np.ndarray]) -> np.ndarray:
        """The flat array, from an array for each table."""
        return np.concatenate(arrays, axis=None) if len(arrays) else np.empty(0)

    def split(self, entries: np.ndarray) -> list[np.ndarray]:
        """A view of each table. The entries are on the last axis, and other axes stay in front."""
        return [
            entries[..., span].reshape((*entries.shape[:-1], *shape))
            for span, shape in zip(self.spans, self.shapes, strict=True)
        ]

    def by_factor(self, entries: np.ndarray) -> list[np.ndarray]:
        """The same views, one for each factor."""
        tables = self.split(entries)
        return [tables[table] for table in self.table_of]

    @cached
    def positions(self) -> list[Ints]:
        """For each factor, an array in its shape that says where each of its entries lies."""
        return self.by_factor(np.arange(self.size))

    @cached
    def row_lengths(self) -> Ints:
        """A row runs along a table's last axis, so that a row of a CPD sums to 1."""
        return np.repeat([s[-1] for s in self.shapes], [math.prod(s[:-1]) for s in self.shapes])

    @cached
    def row_starts(self) -> Ints:
        return starts_of(self.row_lengths)

    def row_totals(self, entries: Floats) -> Floats:
        """For each entry, the sum of its row."""
        return np.add.reduceat(entries, self.row_starts, axis=-1).repeat(self.row_lengths, axis=-1)

    def stacked(self, copies: int) -> Tables:
        """The layout of an array (copy, entry), flattened, such as the entries of several chains.

        The copy's number is one more variable: the last of the model, and the first of each scope.
        The result is for the engine, which reads only cards, scopes, positions and size.
        """
        stacked, number = copy.copy(self), len(self.cards)
        stacked.cards, stacked.size = (*self.cards, copies), copies * self.size
        stacked.scopes = tuple((number, *scope) for scope in self.scopes)
        stacked.positions = self.by_factor(np.arange(stacked.size).reshape(copies, self.size))
        return stacked
