"""Sequences, once they have crossed the boundary."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pgmkit.core.arrays import Bools, Codes, Floats, Ints, starts_of
from pgmkit.core.rows import Distinct, Rows, Window, take_rows


class Sequences(NamedTuple):
    """``Cases`` whose steps lie end to end. Nothing is padded."""

    codes: Codes  # EMPTY all through a skipped step
    lengths: Ints
    weights: Floats

    @property
    def starts(self) -> Ints:
        return starts_of(self.lengths)

    @property
    def lasts(self) -> Ints:
        return np.cumsum(self.lengths) - 1

    def as_rows(self, names: int) -> tuple[Codes, Bools]:
        """A row for each step, and which steps are first ones.

        A row has the ``names`` of the step before, which for a first step are its own, and then all
        of its own columns.
        """
        is_first = np.zeros(len(self.codes), bool)
        is_first[self.starts] = True
        before = np.roll(self.codes.T[:names], 1, axis=1)
        before[:, self.starts] = self.codes.T[:names, self.starts]
        return np.vstack([before, self.codes.T]).T, is_first

    def windows(self, names: int) -> list[Window]:
        """A first step reads the tables of slice 0, and each later step those of slice 1."""
        (codes, is_first), owners = self.as_rows(names), np.arange(len(self.lengths))
        rows = Rows(codes, self.weights.repeat(self.lengths))
        return [
            Window(rows.take(is_first), is_first, owners, slice(names)),
            Window(
                rows.take(~is_first),
                ~is_first,
                owners.repeat(self.lengths - 1),
                slice(names, 2 * names),
            ),
        ]

    def steps(self, which: Any) -> Any:
        lengths, starts = self.lengths[which], self.starts[which]
        if isinstance(which, slice) and len(starts):
            return slice(starts[0], starts[-1] + lengths[-1])
        return np.arange(lengths.sum()) + (starts - starts_of(lengths)).repeat(lengths)

    def take(self, which: Any) -> Sequences:
        return Sequences(
            take_rows(self.codes, self.steps(which)), self.lengths[which], self.weights[which]
        )

    def distinct(self) -> Distinct:
        if len(self.lengths) == 1:
            return Distinct(self, np.arange(1), np.arange(1))
        cells, width = self.codes.tobytes(), self.codes.shape[1] * self.codes.itemsize
        bounds = zip(self.starts.tolist(), np.cumsum(self.lengths).tolist(), strict=True)
        keys = np.array([cells[width * start : width * end] for start, end in bounds], object)
        copies, seen = pd.factorize(keys, sort=True)
        firsts = np.unique(copies, return_index=True)[1]
        weights = np.bincount(copies, self.weights, len(seen)).astype(float)
        return Distinct(self.take(firsts)._replace(weights=weights), firsts, copies)

    def canonical(self) -> Sequences:
        return self.distinct().cases
