"""Cases in partitions, and where each came from."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from pgmkit.adapters.partitions import Partitions
from pgmkit.core.arrays import EMPTY, Bools, Codes, Ints, starts_of
from pgmkit.core.rows import Cases, Rows, stack
from pgmkit.problem.regression import Patterns
from pgmkit.problem.specification import Specification
from pgmkit.problem.timeline import RowLabels, Timeline
from pgmkit.sequences.cases import Sequences

T = TypeVar("T")


class Part(NamedTuple):
    """Every row of a partition is here, in its place. One that is left out has no weight."""

    cases: Cases
    origin: RowLabels | Timeline
    is_readable: Bools | None = None  # by row, where a cell that is no state is not an error
    patterns: Sequence[Patterns] = ()  # by regression


class Dataset(NamedTuple):
    parts: Partitions
    dropped: float = 0  # the weight of the incomplete rows that were left out

    @classmethod
    def of(cls, cases: Cases) -> Dataset:
        return cls(Partitions([Part(cases, RowLabels(pd.RangeIndex(len(cases.codes))))]))

    @property
    def whole(self) -> Part:
        """The one part of a frame that is in memory."""
        (part,) = self.parts.collect(lambda part: part)
        return part

    def changed(self, change: Callable[[Cases], Cases]) -> Dataset:
        parts = self.parts.transformed(lambda part: part._replace(cases=change(part.cases)))
        return self._replace(parts=parts)

    def collect(self, function: Callable[[Cases], T]) -> Iterable[T]:
        """For each part, a function of the cases that have some weight."""
        return self.parts.collect(lambda part: function(counted(part.cases)))

    def pooled(self) -> Any:
        """The distinct cases of all the parts, here."""
        parts = list(self.collect(lambda cases: cases.distinct().cases))
        return parts[0] if len(parts) == 1 else stack(parts).distinct().cases


def counted(cases: Cases) -> Cases:
    return cases if cases.weights.all() else cases.take(cases.weights > 0)


def observing_steps(model: Specification, cases: Cases) -> Bools:
    """Those that observe something more than what is given."""
    is_observing = np.zeros(len(cases.codes), bool)
    for name, column in zip(model.names, cases.codes.T, strict=False):
        if name not in model.given:
            is_observing |= column >= 0
    return is_observing


def in_any_step(cases: Cases, by_step: Bools) -> Bools:
    """By case, whether any of its steps is marked."""
    if len(by_step) == len(cases.weights):
        return by_step
    return np.logical_or.reduceat(by_step, starts_of(cases.lengths))


def count_so_far(cases: Cases, by_step: Bools) -> Ints:
    """By step, how many of its case's steps are marked, up to and including itself."""
    counts = by_step.cumsum()
    return counts - (counts - by_step)[starts_of(cases.lengths)].repeat(cases.lengths)


def informative(model: Specification, cases: Cases) -> Cases:
    """With no weight on the cases that observe nothing, whose likelihood is always 1."""
    return cases._replace(weights=cases.weights * in_any_step(cases, observing_steps(model, cases)))


def only_given(model: Specification, cases: Cases) -> Cases:
    """The cases with every name emptied that is not given."""
    codes = cases.codes.copy(order="F")
    codes[:, [at for at, name in enumerate(model.names) if name not in model.given]] = EMPTY
    return cases._replace(codes=codes)


def with_any_conditions(model: Specification, cases: Cases) -> Cases:
    """With the first state in each gap of a given node, which has no table to be summed by.

    Only a case that observes nothing may have such a gap, and its likelihood is 1 under any state.
    """
    columns = model.condition_columns
    if cases.codes[:, columns].min(initial=0) >= 0:
        return cases
    codes = cases.codes.copy(order="F")
    codes[:, columns] = codes[:, columns].clip(0)
    return cases._replace(codes=codes)


def one_case(model: Specification, codes: Codes) -> Cases:
    """From a row of all the variables, which in time is a sequence of two steps."""
    if model.is_in_time:
        return Sequences(codes.reshape(2, -1), np.array([2]), np.ones(1))
    return Rows(codes, np.ones(1))
