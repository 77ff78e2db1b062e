"""Rows of data, once they have crossed the boundary, and what they share with sequences."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from pgmkit.core.arrays import Codes, Floats, Ints


class Cases(Protocol):
    """Independent cases, each of one *step* or more: rows, or sequences."""

    @property
    def codes(self) -> Codes:
        """(step, column), each column contiguous; EMPTY where a cell is unobserved."""

    @property
    def weights(self) -> Floats:
        """How many times each case counts."""

    @property
    def lengths(self) -> Ints:
        """How many steps each case has."""

    def steps(self, which: Any) -> Any:
        """The lines of ``codes`` that hold these cases."""

    def take(self, which: Any) -> Self: ...

    def distinct(self) -> Distinct:
        """Each case once, with the weight of all its copies."""

    def canonical(self) -> Self:
        """The distinct cases, in an order that their cells decide."""

    def windows(self, names: int) -> list[Window]:
        """The steps as rows of the model's variables, by the factors that they read."""

    def _replace(self, *, codes: Codes = ..., weights: Floats = ...) -> Self: ...


class Rows(NamedTuple):
    """``Cases`` of one step each."""

    codes: Codes
    weights: Floats

    @property
    def lengths(self) -> Ints:
        return np.broadcast_to(1, len(self.weights))

    def steps(self, which: Any) -> Any:
        return which

    def take(self, which: np.ndarray | slice) -> Rows:
        return Rows(take_rows(self.codes, which), self.weights[which])

    def distinct(self) -> Distinct:
        """In the order of first appearance."""
        firsts, copies = distinct_rows(self.codes)
        if len(firsts) == len(copies):
            return Distinct(self, firsts, copies)
        weights = np.bincount(copies, self.weights, len(firsts)).astype(float)
        return Distinct(Rows(self.take(firsts).codes, weights), firsts, copies)

    def canonical(self) -> Rows:
        rows = self.distinct().cases
        return rows.take(np.lexsort(rows.codes.T))

    def windows(self, names: int) -> list[Window]:
        return [Window(self, slice(None), np.arange(len(self.weights)), slice(None))]


class Distinct(NamedTuple):
    cases: Any
    firsts: Ints  # where each distinct case first appears
    copies: Ints  # which distinct case each original one is


class Window(NamedTuple):
    rows: Rows
    steps: Any  # which steps those are
    owners: Ints  # the case that each row is a step of
    factors: slice


def take_rows(table: np.ndarray, which: np.ndarray | slice) -> np.ndarray:
    """As ``table[which]``, but several times as fast, and each column stays contiguous if it is."""
    if isinstance(which, slice):
        return table[which]
    places = np.flatnonzero(which) if which.dtype == bool else which
    return table.take(places, axis=0) if table.flags.c_contiguous else table.T.take(places, 1).T


def distinct_rows(codes: Codes) -> tuple[Ints, Ints]:
    """Where each distinct row first appears, and which of those each row is."""
    from pandas import factorize  # slow to import

    keys, bound = np.zeros(len(codes), np.int64), 1
    highests = codes.max(axis=0, initial=-1)
    for at in np.flatnonzero(highests >= 0):
        column, highest = codes[:, at], int(highests[at])
        if bound * (highest + 2) >= 2**62:
            keys, seen = factorize(keys)
            bound = len(seen)
            if bound == len(keys):
                break
        keys *= highest + 2  # codes run from -1, so this keeps different rows apart
        keys += column
        bound *= highest + 2
    if bound == 1:
        return keys[:1], keys
    copies, seen = factorize(keys, size_hint=min(bound, len(keys)))
    # Rows are numbered as they appear, and the last number often appears early.
    newest = np.maximum.accumulate(copies[: copies.argmax() + 1])
    return newest.searchsorted(np.arange(len(seen))), copies


def blank_codes(rows: int, cards: Sequence[int]) -> Codes:
    """All unobserved, in the narrowest type that holds every state's number."""
    return np.full(
        (rows, len(cards)), -1, np.min_scalar_type(-max(cards, default=0) - 1), order="F"
    )


def stack(parts: Sequence[Any]) -> Any:
    """Cases of one kind, end to end."""
    codes, *others = zip(*parts, strict=True)
    joined = np.concatenate([part.T for part in codes], axis=1).T
    return type(parts[0])(joined, *map(np.concatenate, others))
