"""Where a frame's rows lie among the steps. A long frame has a row for each step, in any order."""

from __future__ import annotations

import math
from datetime import date, timedelta
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pgmkit.adapters.frames import Column, Frame, row_name
from pgmkit.adapters.to_pandas import plain_index
from pgmkit.core.arrays import EMPTY, Bools, Codes, Floats, Ints, starts_of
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

    def by_case(self, by_row: np.ndarray, what: str = "weights") -> np.ndarray:
        return by_row

    def spread(self, codes: Codes, weights: Floats) -> Rows:
        return Rows(codes, weights)

    def name(self, step: int) -> str:
        return f"Row {row_name(self.rows, step)}"


class Timeline(NamedTuple):
    """Where a frame's rows lie among the steps."""

    rows: pd.Index
    steps: Ints | slice  # by row; a slice if the rows are the steps, in their order
    sequences: Ints  # by row
    lengths: Ints
    times: np.ndarray  # by step
    labels: pd.Index  # of the sequences

    @property
    def first_times(self) -> np.ndarray:
        return self.times[starts_of(self.lengths)]

    def by_case(self, by_row: np.ndarray, what: str = "weights") -> np.ndarray:
        """A weight, cluster or stratum belongs to a sequence, so its rows must agree."""
        by_sequence = np.ones(len(self.lengths), by_row.dtype)
        if (by_row == 1).all():
            return by_sequence
        by_sequence[self.sequences] = by_row
        if (differs := by_sequence[self.sequences] != by_row).any():
            raise InvalidDataError(
                f"The sequence {row_name(self.labels, self.sequences[differs.argmax()])} has rows "
                f"of different {what}. A sequence is counted or sampled whole, so give all of its "
                "rows the same."
            )
        return by_sequence

    def spread(self, codes: Codes, weights: Floats) -> Sequences:
        """From the frame's own rows."""
        by_step = np.full((int(self.lengths.sum()), codes.shape[1]), EMPTY, codes.dtype, order="F")
        for column, by_row in zip(by_step.T, codes.T, strict=True):  # far quicker than all at once
            column[self.steps] = by_row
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
    times = _read_times(frame, time, is_continuous)
    sequences, labels = _read_sequences(frame, sequence)
    is_sorted = np.all(
        (sequences[1:] > sequences[:-1])
        | (sequences[1:] == sequences[:-1]) & (times[1:] >= times[:-1])
    )
    order: Any = slice(None) if is_sorted else np.lexsort((times, sequences))
    times, firsts = times[order], sequences[order].searchsorted(np.arange(len(labels)))
    # The steps from each row's predecessor, which for a first row is another sequence's last.
    gaps = np.ediff1d(times, to_begin=0)[: len(times)]  # an empty frame has no first row
    gaps = (gaps > 0).astype(np.int64) if is_continuous else gaps
    gaps[firsts] = 1
    if gaps.max(initial=0) > 1:
        if is_observing is not None:
            _check_that_times_count_steps(time, times, gaps, firsts, is_observing[order])
        total = gaps.sum(dtype=float)
        needed, work = (
            total * (_BYTES_PER_STEP + len(frame.names)),
            f"A frame of {total:,.0f} steps",
        )
        advice = ", or number the times 0, 1, 2, ... without wide gaps"
        check_memory(needed, max_memory, work, advice)
    timeline = Timeline(frame.index, order, sequences, np.add.reduceat(gaps, firsts), times, labels)
    if is_sorted and (gaps == 1).all():
        return timeline
    places, steps = gaps.cumsum() - 1, np.empty(len(frame), np.int64)
    steps[order] = places
    # A skipped step is a whole number of steps before the next row.
    by_step = times.repeat(gaps) + (np.arange(places[-1] + 1) - places.repeat(gaps))
    timeline = timeline._replace(steps=steps, times=by_step)
    if (rows := np.bincount(steps)).max() > 1:
        advice = "" if sequence is not None else " If there are several sequences, pass sequence=."
        raise InvalidDataError(
            f"{timeline.name(int(rows.argmax()))} has {rows.max()} rows. Keep one row a step, with "
            f"a column for each thing seen.{advice}"
        )
    return timeline


def _read_sequences(frame: Frame, name: Label) -> tuple[Ints, pd.Index]:
    """Each row's number among the labels."""
    if name is None:
        return np.zeros(len(frame), np.int8), pd.RangeIndex(min(1, len(frame)))
    column = filled_column(frame, name, "sequence")
    held = column.held()
    ordered: Any = sorted(held) if {*map(type, held)} == {int} else merged(name, held)  # type: ignore[type-var]
    number = {label: at for at, label in enumerate(ordered)}
    numbers = np.array([number.get(value, 0) for value in column.values], column.codes.dtype)
    return numbers.take(column.codes), plain_index(ordered).set_names([name])


def _check_that_times_count_steps(
    name: Label, times: Ints, gaps: Ints, firsts: Ints, is_observing: Bools
) -> None:
    """What follows a sequence's last observation is a forecast, and does not bear on a fit."""
    rows = np.arange(len(times))
    lasts = np.maximum.reduceat(np.where(is_observing, rows, -1), firsts)
    is_kept = rows <= lasts.repeat(np.diff(firsts, append=len(rows)))
    gaps = gaps * is_kept
    gaps[firsts] = 0
    skipped = (gaps - 1).clip(0).sum(dtype=float)
    if skipped > _MOST_SKIPPED * (total := skipped + is_kept.sum()):
        before, after = times[gaps.argmax() - 1 :][:2]
        raise InvalidDataError(
            f"{skipped / total:.0%} of the steps that {name!r} spans have no row: "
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


def _read_times(frame: Frame, name: Label, is_continuous: bool) -> np.ndarray:
    """Text that spells a number counts as one, since a file may have been read as text."""
    times = frame.finite_numbers(name)
    if times is None:
        column = filled_column(frame, name, "time")
        if is_continuous and any(isinstance(v, date | timedelta) for v in column.values[:1]):
            raise InvalidDataError(
                f"A rate needs a unit of time, and {name!r} holds dates or durations. Pass "
                "numbers: (dates - dates.min()).dt.days counts days."
            )
        if is_continuous:
            return column.numbers()
        times = np.array(list(map(_number, column.values)))[column.codes]
    if is_continuous:
        return times.astype(float)
    limit = np.int64(2**53)  # past which a float is not exact
    is_whole = (times > -limit) & (times < limit)
    if times.dtype.kind == "f":
        is_whole &= times == times.round()
    if not is_whole.all():
        row, column = int(is_whole.argmin()), frame.column(name)
        raise InvalidDataError(
            f"Row {row_name(column.index, row)} has the time {column.values[column.codes[row]]!r}, "
            "but times are whole numbers that count steps. Choose the length of a step, and divide "
            "by it and round: for dates, (dates - dates.min()).dt.days counts days. For "
            "visits at irregular times, fit_network takes cpds={node: pk.Rates(moves)}."
        )
    return times.astype(np.int64, copy=False)


def _number(value: Any) -> float:
    try:
        return math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan
