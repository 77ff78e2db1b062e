"""What is asked of many rows, and the forms of the answers."""

from collections.abc import Collection, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from pgmkit.core.arrays import Bools, Codes, Floats, Scope
from pgmkit.core.memory import Budget
from pgmkit.core.tables import Tables


class Question(NamedTuple):
    """The fields are as ``RowPlanner`` takes them."""

    tables: Tables
    budget: Budget
    factors: Sequence[int]
    reported: Scope
    differentiated: Collection[int]
    support: Bools | None
    cpds: Collection[int]
    in_logs: Collection[int]


class Gradient(NamedTuple):
    log_mass: float  # the weighted sum over the rows
    values: Floats  # its derivative for each entry, zeros included; meaningless if that is -inf


class Scores(NamedTuple):
    log_masses: Floats  # by row; beside beliefs, they need only be -inf in the right places
    beliefs: Floats  # (row, state of each reported variable); meaningless in a row with no mass


class RowLikelihood(Protocol):
    """Weighted rows with gaps, as a function of the tables' entries."""

    @property
    def work(self) -> float:
        """The multiplications of one upward pass over all the rows."""

    def gradient(self, entries: Floats) -> Gradient:
        """The rows' weights must be above zero."""

    def scores(self, entries: Floats) -> Scores: ...

    def complete(self, entries: Floats, rng: np.random.Generator | None) -> Codes:
        """The rows with their gaps filled by an exact joint draw, or without ``rng`` by the best.

        A row that has no mass is filled with states that mean nothing.
        """

    def draw_counts(self, entries: Floats, rng: np.random.Generator) -> Floats:
        """Complete a row once for each unit of its weight, and count the entries that it picks."""
