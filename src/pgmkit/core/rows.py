"""Rows of data, once they have crossed the boundary."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pgmkit.core.arrays import Codes, Floats, Ints


class Rows(NamedTuple):
    """Scoring, counting, fitting and sampling all take this."""

    codes: Codes  # (row, node), each column contiguous; EMPTY where a cell is unobserved
    weights: Floats  # how many times each row counts

    def take(self, which: np.ndarray | slice) -> Rows:
        if isinstance(which, slice):
            return Rows(self.codes[which], self.weights[which])
        places = np.flatnonzero(which) if which.dtype == bool else which
        return Rows(self.codes.T.take(places, axis=1).T, self.weights[places])

    def distinct(self) -> Distinct:
        """Each row once, in the order of first appearance, with the weight of all its copies."""
        from pandas import factorize  # slow to import

        keys, bound = np.zeros(len(self.codes), np.int64), 1
        for column, highest in zip(
            self.codes.T, self.codes.max(axis=0, initial=0).tolist(), strict=True
        ):
            if bound * (highest + 2) >= 2**62:
                keys, seen = factorize(keys)
                bound = len(seen)
                if bound == len(keys):
                    break
            keys *= highest + 2  # codes run from -1, so this keeps different rows apart
            keys += column
            bound *= highest + 2
        copies, seen = factorize(keys)
        if len(seen) == len(copies):
            return Distinct(self, copies, copies)
        firsts = np.empty(len(seen), np.int64)
        firsts[copies[::-1]] = np.arange(len(copies))[::-1]
        weights = np.bincount(copies, self.weights, len(seen)).astype(float)
        return Distinct(Rows(self.take(firsts).codes, weights), firsts, copies)


class Distinct(NamedTuple):
    rows: Rows
    firsts: Ints  # where each distinct row first appears
    copies: Ints  # which distinct row each original one is


def blank_codes(rows: int, cards: Sequence[int]) -> Codes:
    """All unobserved, in the narrowest type that holds every state's number."""
    return np.full(
        (rows, len(cards)), -1, np.min_scalar_type(-max(cards, default=0) - 1), order="F"
    )


def stack_rows(parts: Sequence[Rows]) -> Rows:
    codes = np.concatenate([part.codes.T for part in parts], axis=1).T
    return Rows(codes, np.concatenate([part.weights for part in parts]))
