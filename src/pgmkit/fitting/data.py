"""From a user's frame to encoded rows, and to the states that were not declared."""

from collections.abc import Collection, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pgmkit.adapters.frames import Column, Frame, row_name
from pgmkit.adapters.from_pgmpy import is_a
from pgmkit.adapters.partitions import Partitions, partitions_of
from pgmkit.core.arrays import EMPTY, Bools, Floats
from pgmkit.core.labels import Label, listing, suggestion
from pgmkit.core.memory import check_memory
from pgmkit.core.rows import Rows, blank_codes
from pgmkit.core.states import StateIndex, in_natural_order, is_missing, text_twins
from pgmkit.core.suspect_states import warn_of_second_header, warn_of_suspect_states
from pgmkit.errors import InvalidDataError, UnknownVariableError, warn
from pgmkit.fitting.structure import States

# At the peak, which is when equal rows are found.
_COPIES_OF_A_CODE, _BYTES_PER_ROW = 5, 80
_SMALLEST_BLOCK = 2**20  # bytes; below this, the time would go on making blocks


class Reading(NamedTuple):
    """How to read the rows."""

    nodes: Sequence[Label]
    states: States  # as far as they are known
    growing: Collection[Label] | None  # the nodes that take new values as states; None at first
    limit: float  # bytes
    hidden: Collection[Label] = ()
    weights: Any = None
    usual_weights: Label = None  # a column that gives them, if it is there and they are None
    gaps: str = "keep"  # or "drop" their rows, or "refuse" them

    @property
    def bytes_per_row(self) -> int:
        codes = blank_codes(1, [len(self.states.get(node, ())) for node in self.nodes])
        return _COPIES_OF_A_CODE * codes.nbytes + _BYTES_PER_ROW

    @property
    def block_rows(self) -> int:
        return 1 + int(min(max(self.limit, _SMALLEST_BLOCK), 2**62) / self.bytes_per_row)


class EncodedRows(NamedTuple):
    rows: Rows  # all of a weight above zero
    index: pd.Index


class Data(NamedTuple):
    pieces: Partitions  # of EncodedRows
    states: dict[Label, tuple[Label, ...]]
    undeclared: frozenset[Label]
    hidden: frozenset[Label]
    dropped: float


class _Columns(NamedTuple):
    columns: dict[Label, Column]
    weights: Floats
    is_kept: Bools
    names: list[Label]


class _Survey(NamedTuple):
    names: list[Label]
    categories: dict[Label, tuple[Label, ...]]
    held: dict[Label, list[Label]]  # by the rows that are kept
    held_by_dropped: dict[Label, list[Label]]
    first_row: dict[Label, str | None]  # see warn_of_second_header
    rows: int
    dropped: float
    has_weight: bool


def read_data(frame: Any, reading: Reading) -> Data:
    # Rows without gaps are only counted, so they need not be held together.
    block_rows = None if reading.gaps == "keep" else reading.block_rows
    frames = partitions_of(frame, reading.weights, block_rows)
    columns = frames.transformed(partial(_read_columns, reading))
    surveys = list(columns.collect(partial(_survey, reading)))
    names = set(surveys[0].names)
    hidden = frozenset(node for node in reading.nodes if node not in names)
    states, undeclared = {}, set()
    for node in reading.nodes:
        known = reading.states.get(node, ())
        if not _may_grow(reading, node):
            states[node] = known
        elif reading.growing is None and all(node in s.categories for s in surveys):
            # In the order of first appearance, which is how Dask joins partitions' categories.
            states[node] = tuple(dict.fromkeys(c for s in surveys for c in s.categories[node]))
        else:
            undeclared.add(node)
            states[node] = merged(node, known, *(s.held.get(node, ()) for s in surveys))
            if len(states[node]) > len(known):
                warn_of_suspect_states(node, states[node], sum(s.rows for s in surveys))
        if not states[node]:
            if not any(survey.has_weight for survey in surveys):
                raise InvalidDataError(
                    "There are no rows, or all of their weights are zero, so the states of "
                    f"{node!r} are unknown. Pass some rows, or declare the states with states=."
                )
            raise InvalidDataError(
                f"No {'row' if reading.gaps == 'keep' else 'complete row'} has a value of "
                f"{node!r}, so its states are unknown. Declare them with states=."
            )
    warn_of_second_header(surveys[0].first_row, states)
    _warn_of_lost_values(surveys, reading)
    _warn_of_later_slices(surveys[0].names, reading.nodes)
    partitions = columns.transformed(partial(_encode, reading.nodes, states, undeclared))
    return Data(partitions, states, frozenset(undeclared), hidden, sum(s.dropped for s in surveys))


def merged(node: Label, *seen: Iterable[Label]) -> tuple[Label, ...]:
    """The values seen, in order. One value must not be there both as text and as a number."""
    ordered = in_natural_order({state for some in seen for state in some})
    if twins := text_twins(ordered):
        raise InvalidDataError(
            f"{node!r} has both the text {twins[0]!r} and the value {twins[1]!r}, as when pandas "
            "guesses a type for each chunk of a file. Read it with dtype=str; or, if the two "
            "do differ, declare them with states=."
        )
    return ordered


def _may_grow(reading: Reading, node: Label) -> bool:
    return node not in reading.states if reading.growing is None else node in reading.growing


def _read_columns(reading: Reading, frame: Frame) -> _Columns:
    if len(frame) > reading.block_rows:
        needed, work = len(frame) * reading.bytes_per_row, f"Reading {len(frame):,} rows at once"
        check_memory(needed, reading.limit, work, ", or pass a Dask frame of smaller partitions")
    for node in reading.hidden:
        if frame.has(node):
            raise InvalidDataError(
                f"{node!r} is hidden, but the data have a column for it. Drop the column, or do "
                "not hide the node: its empty cells are summed out anyway."
            )
    missing = [node for node in reading.nodes if not frame.has(node) and node not in reading.hidden]
    if missing:
        hint = suggestion(missing[0], set(frame.names).difference(reading.nodes))
        hint = hint or " If it is never observed, name it in hidden=."
        raise UnknownVariableError(f"The data have no column for {listing(missing)}.{hint}")
    columns = {node: frame.column(node) for node in reading.nodes if frame.has(node)}
    named = reading.weights
    if named is None and reading.usual_weights is not None and frame.has(reading.usual_weights):
        named = reading.usual_weights
    weights = (
        np.ones(len(frame)) if named is None and "_weight" in columns else frame.weights(named)
    )
    is_kept = weights > 0
    for node, column in columns.items() if reading.gaps != "keep" else ():
        known = reading.states.get(node, ())
        blanks = [code for code, v in enumerate(column.values) if is_missing(v) and v not in known]
        if blanks or column.codes.min(initial=0) == EMPTY:
            is_gap = np.isin(column.codes, [EMPTY, *blanks]) & is_kept
            if reading.gaps == "refuse" and is_gap.any():
                raise InvalidDataError(
                    f"Row {row_name(frame.index, int(is_gap.argmax()))}, column {node!r} is empty. "
                    "Call network_posterior with marginalize=True to sum out empty cells, or with "
                    "drop_incomplete=True to leave such rows out."
                )
            is_kept &= ~is_gap
    return _Columns(columns, weights, is_kept, frame.names)


def _survey(reading: Reading, partition: _Columns) -> _Survey:
    is_dropped = ~partition.is_kept & (partition.weights > 0)
    dropped, has_weight = partition.weights[is_dropped].sum(), bool(partition.weights.any())
    survey = _Survey(partition.names, {}, {}, {}, {}, len(partition.weights), dropped, has_weight)
    kept, drops = slice(None) if partition.is_kept.all() else partition.is_kept, is_dropped.any()
    for node, column in partition.columns.items():
        grows = _may_grow(reading, node)
        if column.is_declared and grows:
            survey.categories[node] = tuple(v for v in column.values if not is_missing(v))
        elif grows and reading.growing is None:
            survey.first_row[node] = column.lone_first_text()
        if drops or grows:
            survey.held[node] = column.held(kept)
        if drops:
            survey.held_by_dropped[node] = column.held(is_dropped)
    return survey


def _encode(
    nodes: Sequence[Label], states: States, undeclared: Collection[Label], partition: _Columns
) -> EncodedRows:
    kept = slice(None) if partition.is_kept.all() else np.flatnonzero(partition.is_kept)
    weights, index = partition.weights[kept], pd.RangeIndex(len(partition.weights))
    codes = blank_codes(len(weights), [len(states[node]) for node in nodes])
    for at, node in enumerate(nodes):
        if node not in partition.columns:
            continue
        column, state_index = partition.columns[node], StateIndex(node, states[node])
        index = column.index
        if node in undeclared:  # its states are the values of the kept rows, and of no others
            codes[:, at] = column.take(kept).encode(state_index)
        else:
            codes[:, at] = column.encode(state_index)[kept]
            column.warn_of_states_read_as_empty(state_index)
    return EncodedRows(Rows(codes, weights), index[kept])


def _warn_of_lost_values(surveys: Sequence[_Survey], reading: Reading) -> None:
    lost: dict[Label, set[Label]] = {}
    for node in reading.nodes:
        dropped = {value for s in surveys for value in s.held_by_dropped.get(node, ())}
        kept = [value for s in surveys for value in s.held.get(node, ())]
        if dropped and not _may_grow(reading, node):
            # A value is not lost if its state is kept, as when two numbers share an interval.
            index, values = StateIndex(node, reading.states[node]), list(dropped)
            codes = set(index.locate(kept))
            kept = [v for v, at in zip(values, index.locate(values), strict=True) if at in codes]
        earlier = () if reading.growing is None else reading.states[node]
        if only_dropped := dropped.difference(earlier, kept):
            lost[node] = only_dropped
    if lost:
        worst = sorted(lost, key=lambda node: -len(lost[node]))
        named = [f"{listing(in_natural_order(lost[node]))} of {node!r}" for node in worst[:3]]
        more = f"; and values of {len(worst) - 3:,} more nodes" if len(worst) > 3 else ""
        warn(
            f"drop_incomplete left out every row that has {'; '.join(named)}{more}. "
            "Pass marginalize=True, or call pk.fit_network, to use all the rows."
        )


def _warn_of_later_slices(names: Collection[Label], nodes: Sequence[Any]) -> None:
    stems = {node.node for node in nodes if is_a(node, "DynamicNode")}
    pairs: Iterable[Any] = (name for name in names if isinstance(name, tuple) and len(name) == 2)
    if later := [pair for pair in pairs if pair[0] in stems and pair[1] not in (0, 1)]:
        warn(
            f"A dynamic network has slices 0 and 1 only, so the columns {listing(later)} are "
            "ignored. To use them, make a row of each pair of neighbouring slices."
        )
