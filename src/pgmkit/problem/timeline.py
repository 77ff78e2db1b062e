"""Where a frame's rows lie among the steps. A long frame has a row for each step, in any order."""

from __future__ import annotations

import math
from datetime import date, timedelta
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pgmkit.adapters.frames import Column, Frame, row_name
from pgmkit.adapters.to_pandas import plain_index
from pgmkit.core.arrays import EMPTY, Bools, Codes, Floats, Ints
from pgmkit.core.labels import Label, suggestion
from pgmkit.core.memory import check_memory
from pgmkit.core.rows import Rows
from pgmkit.errors import InvalidDataError, UnknownVariableError, warn
from pgmkit.problem.found_states import merged
from pgmkit.sequences.cases import Sequences

_MOST_SKIPPED = 3 / 4  # of the steps; past this, the times are taken to be in another unit
_BYTES_PER_STEP = 100  # beside its codes: the arrays that put the steps in order


class RowLabels(NamedTuple):
    """What a ``Timeline`` is to sequences, for rows: each is a case of one step."""

    rows: pd.Index
    steps: slice = slice(None)

    @property
    def labels(self) -> pd.Index:
        return self.rows

    def by_case(self, weights: Floats) -> Floats:
        return weights

    def spread(self, codes: Codes, weights: Floats) -> Rows:
        return Rows(codes, weights)

    def name(self, step: int) -> str:
        return f"Row {row_name(self.rows, step)}"


class Timeline(NamedTuple):
    """Where a frame's rows lie among the steps."""

    rows: pd.Index
    steps: Ints  # by row
    sequences: Ints  # by row
    lengths: Ints
    times: np.ndarray  # by step
    labels: pd.Index  # of the sequences

    @property
    def first_times(self) -> np.ndarray:
        return self.times[np.cumsum(self.lengths) - self.lengths]

    def by_case(self, weights: Floats) -> Floats:
        """A weight belongs to a sequence, so its rows must agree."""
        by_sequence = np.zeros(len(self.lengths))
        by_sequence[self.sequences] = weights
        if (differs := by_sequence[self.sequences] != weights).any():
            raise InvalidDataError(
                f"The sequence {row_name(self.labels, self.sequences[differs.argmax()])} has "
                "rows of different weights. A weight belongs to a sequence: repeat it on each row."
            )
        return by_sequence

    def spread(self, codes: Codes, weights: Floats) -> Sequences:
        """From the frame's own rows."""
        by_step = np.full((int(self.lengths.sum()), codes.shape[1]), EMPTY, codes.dtype, order="F")
        by_step[self.steps] = codes
        return Sequences(by_step, self.lengths, self.by_case(weights))

    def name(self, step: int) -> str:
        """A step as a message names it."""
        at, time = int(np.searchsorted(np.cumsum(self.lengths), step, "right")), self.times[step]
        if self.labels.name is None:
            return f"Time {time}"
        return f"Sequence {row_name(self.labels, at)}, time {time}"


def read_timeline(
    frame: Frame,
    sequence: Label,
    time: Label,
    max_memory: float,
    is_observing: Bools | None,
    is_continuous: bool,
) -> Timeline:
    """Sequences are in the natural order of their labels, and each starts at its own first time.

    A frame that is to be learnt from says which of its rows observe something. In continuous time
    each row is a step.
    """
    clock = filled_column(frame, time, "time")
    sequences, labels = np.zeros(len(frame), np.int64), pd.RangeIndex(min(1, len(frame)))
    if sequence is not None:
        column = filled_column(frame, sequence, "sequence")
        held = column.held()
        ordered: Any = sorted(held) if {*map(type, held)} == {int} else merged(sequence, held)  # type: ignore[type-var]
        number = {label: at for at, label in enumerate(ordered)}
        sequences = np.array([number.get(value, 0) for value in column.values], int)[column.codes]
        labels = plain_index(ordered).set_names([sequence])
    if is_continuous:
        if any(isinstance(value, date | timedelta) for value in clock.values[:1]):
            raise InvalidDataError(
                f"A rate needs a unit of time, and {time!r} holds dates or durations. Pass "
                "numbers: (dates - dates.min()).dt.days counts days."
            )
        times: np.ndarray = clock.numbers()
        order = np.lexsort((times, sequences))
        is_new = (np.diff(times[order], prepend=np.nan) != 0) | (
            np.diff(sequences[order], prepend=-1) != 0
        )
        steps, lengths = (
            (is_new.cumsum() - 1)[order.argsort()],
            np.bincount(sequences[order][is_new]),
        )
        by_step = times[order][is_new]
    else:
        times = _whole_times(clock)
        first, last = np.full(len(labels), 2**62), np.full(len(labels), -(2**62))
        np.minimum.at(first, sequences, times)
        np.maximum.at(last, sequences, times)
        if is_observing is not None:
            _check_that_times_count_steps(time, times, sequences, is_observing)
        lengths = last - first + 1
        total = lengths.sum(dtype=float)
        needed, work = (
            total * (_BYTES_PER_STEP + len(frame.names)),
            f"A frame of {total:,.0f} steps",
        )
        check_memory(
            needed, max_memory, work, ", or number the times 0, 1, 2, ... without wide gaps"
        )
        shifts = np.cumsum(lengths) - lengths - first
        steps, by_step = times + shifts[sequences], np.arange(int(total)) - shifts.repeat(lengths)
    timeline = Timeline(frame.index, steps, sequences, lengths, by_step, labels)
    if (rows := np.bincount(steps)).max(initial=0) > 1:
        advice = "" if sequence is not None else " If there are several sequences, pass sequence=."
        raise InvalidDataError(
            f"{timeline.name(int(rows.argmax()))} has {rows.max()} rows. Keep one row a step, with "
            f"a column for each thing seen.{advice}"
        )
    return timeline


def _check_that_times_count_steps(
    name: Label, times: Ints, sequences: Ints, is_observing: Bools
) -> None:
    """What follows a sequence's last observation is a forecast, and does not bear on a fit."""
    ends = np.full(sequences.max(initial=0) + 1, -(2**62))
    np.maximum.at(ends, sequences[is_observing], times[is_observing])
    order = np.lexsort((times, sequences))
    order = order[times[order] <= ends[sequences[order]]]
    gaps = np.where(np.diff(sequences[order]) == 0, np.diff(times[order]), 0)
    skipped = (gaps - 1).clip(0).sum(dtype=float)
    if skipped > _MOST_SKIPPED * (skipped + len(order)):
        before, after = times[order[gaps.argmax() :][:2]]
        raise InvalidDataError(
            f"{skipped / (skipped + len(order)):.0%} of the steps that {name!r} spans have no row: "
            f"its largest gap is from {before} to {after}. Renumber the times in their true unit, "
            "without wide gaps, or add the empty rows if those steps are real. For visits at "
            "irregular times, fit_network takes cpds={node: pk.Rates(moves)}."
        )
    if (unit := int(np.gcd.reduce(gaps))) > 1:
        warn(
            f"Every gap in {name!r} is a multiple of {unit:,}, and each number between counts as a "
            f"step at which nothing was seen. If a step is {unit:,} long, divide the times by it."
        )


def filled_column(frame: Frame, name: Label, keyword: str) -> Column:
    if not frame.has(name):
        hint = suggestion(name, frame.names) or " If it is in the index, call reset_index()."
        raise UnknownVariableError(f"The data have no column {name!r} for {keyword}=.{hint}")
    column = frame.column(name).without_blanks()
    if (is_empty := column.codes == EMPTY).any():
        raise InvalidDataError(
            f"Row {row_name(frame.index, int(is_empty.argmax()))} has no {keyword}: its {name!r} "
            "is empty. Fill it in, or drop the row."
        )
    return column


def _whole_times(column: Column) -> Ints:
    """Text that is a whole number counts as one, since a file may have been read as text."""
    times = np.array(
        [v if type(v) is int and abs(v) < 2**53 else _number(v) for v in column.values], float
    )
    is_odd = ~((times == times.round()) & (np.abs(times) < 2**53))[column.codes]
    if is_odd.any():
        row = int(is_odd.argmax())
        raise InvalidDataError(
            f"Row {row_name(column.index, row)} has the time {column.values[column.codes[row]]!r}, "
            "but times are whole numbers that count steps. Choose the length of a step, and divide "
            "by it and round: for dates, (dates - dates.min()).dt.days counts days. For "
            "visits at irregular times, fit_network takes cpds={node: pk.Rates(moves)}."
        )
    return times[column.codes].astype(np.int64)


def _number(value: Any) -> float:
    try:
        return math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan
