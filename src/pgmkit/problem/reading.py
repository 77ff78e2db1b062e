"""From a user's frame to a dataset: to learn from, or to be answered by a model that is known."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from pgmkit.adapters.frames import Column, Frame, is_dask, row_name
from pgmkit.adapters.from_pgmpy import is_a
from pgmkit.adapters.partitions import Partitions, partitions_of
from pgmkit.core.arrays import EMPTY, Bools, Floats
from pgmkit.core.labels import Label, listing, suggestion, unknown_variable
from pgmkit.core.memory import check_memory
from pgmkit.core.rows import Cases, blank_codes
from pgmkit.core.states import StateIndex, is_missing
from pgmkit.errors import InvalidDataError, UnknownVariableError, warn
from pgmkit.problem.constants import carry_constants, with_constants
from pgmkit.problem.dataset import Dataset, Part, informative
from pgmkit.problem.found_states import Values, values_in, with_found_states
from pgmkit.problem.patterns import fit_regressions, read_patterns
from pgmkit.problem.specification import Specification
from pgmkit.problem.timeline import RowLabels, Timeline, read_timeline

Gaps = Literal["keep", "drop", "refuse"]  # what becomes of a row with an empty cell

# At the peak, which is when equal rows are found.
_COPIES_OF_A_CODE, _BYTES_PER_ROW = 5, 80
_LARGE_WEIGHT = 500
_SMALLEST_BLOCK = 2**20  # bytes; below this, the time would go on making blocks


class _Columns(NamedTuple):
    columns: dict[Label, Column]
    weights: Floats
    is_dropped: Bools
    origin: RowLabels | Timeline


def read_data(
    model: Specification, frame: Any, weights: Any, limit: float, gaps: Gaps = "keep"
) -> tuple[Specification, Dataset]:
    """The specification comes back with all its states, and the names that proved to be hidden."""
    frame = in_memory_if_needed(model, frame)
    # Rows without gaps are only counted, so they need not be held together.
    is_whole = gaps == "keep" or model.is_in_time
    frames = partitions_of(frame, weights, None if is_whole else rows_per_block(model, limit))
    columns = frames.transformed(partial(_read_columns, model, weights, gaps, limit))
    values, present, dropped = zip(*columns.collect(partial(_summed_up, model)), strict=True)
    hidden = tuple(name for name in model.names if name not in present[0])
    model = with_found_states(replace(model, hidden=hidden), values)
    dataset = Dataset(columns.transformed(partial(_encode_kept, model)), sum(dropped))
    if model.is_in_time:
        cases = dataset.whole.cases
        model = with_constants(model, cases) if model.constants is None else model
        carry_constants(model, cases)
    if weights is not None and not model.is_survey and any(dataset.collect(_looks_like_a_survey)):
        warn(
            "The weights are large, on rows that repeat, as a survey's are. They were taken for "
            "counts of cases. If they are not, errors will be far too small and edges false: pass "
            "weights=pk.Survey(column) to fit_network or learn_structure."
        )
    if model.given:
        list(dataset.parts.collect(partial(check_given, model)))
    if model.forms:
        model, part = fit_regressions(model, Frame(frame), dataset.whole, limit)
        dataset = Dataset(Partitions([part]))
    return model, dataset


def in_memory_if_needed(model: Specification, frame: Any) -> Any:
    """A sequence, a formula's transforms and a survey's clusters may span Dask's partitions."""
    is_needed = model.is_in_time or model.forms or model.is_survey
    return frame.compute() if is_needed and is_dask(frame) else frame


def read_evidence(
    model: Specification,
    frame: Frame,
    asked: Collection[Label],
    limit: float,
    coerce: bool = False,
    completes: bool = False,
) -> Part:
    """The names ``asked``, or all if it ``completes``, are to be answered for in every row.

    With ``coerce``, a cell that is no state is empty, and its row is marked as unreadable.
    """
    origin, weights = _origin(model, frame, limit), np.ones(len(frame))
    check_columns(model, frame, asked)
    is_readable = np.ones(len(frame), bool) if coerce else None
    columns = _columns_of(model, frame)
    cases = origin.spread(_encode(model, columns, len(frame), is_readable), weights)
    carry_constants(model, cases)
    part, asked = Part(cases, origin, is_readable), model.names if completes else asked
    check_given(model, part, in_every_case=bool(asked))
    return read_patterns(model, frame, part, asked) if model.forms else part


def check_columns(model: Specification, frame: Frame, asked: Collection[Label]) -> None:
    """A node without a column, beside a column without a node, is likely to have been renamed."""
    excused = {*asked, *model.hidden, *model.latents}
    missing = [name for name in model.names if not frame.has(name) and name not in excused]
    known = {*model.names, model.sequence, model.time, model.weights}
    known.update(*(regression.covariates for regression in model.regressions))
    if missing and (unused := [name for name in frame.names if name not in known]):
        raise UnknownVariableError(
            f"{unknown_variable(unused[0], model.names)} The data have no column for "
            f"{listing(missing)}. Rename the column if it is that node. If not, drop "
            f"{listing(unused)}, or give the node an empty column."
        )


def check_given(model: Specification, part: Part, in_every_case: bool = False) -> None:
    """Unless each is to be answered, a case that observes nothing needs no conditions either."""
    for column in model.condition_columns:
        cases, name = part.cases, model.names[column]
        is_empty = cases.codes[:, column] == EMPTY
        if is_empty.any() and not in_every_case:
            is_empty &= informative(model, cases).weights.repeat(cases.lengths) > 0
        if is_empty.any():
            raise InvalidDataError(
                f"Given nodes must be filled in every row, but {name!r} is not. "
                f"{part.origin.name(int(is_empty.argmax()))} has no value of it. Fill it in, with "
                "a row for each skipped time, or drop such cases."
            )


def rows_per_block(model: Specification, limit: float, more_bytes: int = 0) -> int:
    room = min(max(limit, _SMALLEST_BLOCK), 2**62)
    return 1 + int(room / (_bytes_per_row(model) + more_bytes))


def _bytes_per_row(model: Specification) -> int:
    codes = blank_codes(1, [len(model.states.get(name, ())) for name in model.names])
    return _COPIES_OF_A_CODE * codes.nbytes + _BYTES_PER_ROW


def _columns_of(model: Specification, frame: Frame) -> dict[Label, Column]:
    """A numeric node's column says only which cells are filled."""
    columns = {name: frame.column(name) for name in model.names if frame.has(name)}
    for name in columns.keys() & model.numeric.keys():
        codes = np.where(np.isnan(columns[name].numbers()), EMPTY, 0)
        columns[name] = Column(name, codes, list(model.states[name]), False, frame.index)
    return columns


def _origin(
    model: Specification, frame: Frame, limit: float, columns: Mapping[Label, Column] | None = None
) -> RowLabels | Timeline:
    """Given the ``columns`` that will be learnt from, it is checked that the times count steps."""
    if model.is_in_time:
        seen = [
            column.codes >= 0 for name, column in (columns or {}).items() if name not in model.given
        ]
        is_observing = np.any(seen, axis=0) if seen else np.ones(len(frame), bool)
        is_continuous = any(form.is_in_continuous_time for form in model.forms.values())
        checked = None if columns is None else is_observing
        return read_timeline(frame, model.sequence, model.time, limit, checked, is_continuous)
    return RowLabels(frame.index)


def _read_columns(
    model: Specification, weights: Any, gaps: Gaps, limit: float, frame: Frame
) -> _Columns:
    if len(frame) > rows_per_block(model, limit):
        needed, work = len(frame) * _bytes_per_row(model), f"Reading {len(frame):,} rows at once"
        check_memory(needed, limit, work, ", or pass a Dask frame of smaller partitions")
    columns = _columns_of(model, frame)
    origin = _origin(model, frame, limit, columns)
    _check_columns_to_learn_from(model, frame)
    if weights is None and model.weights is not None and frame.has(model.weights):
        weights = model.weights
    is_a_node = weights is None and "_weight" in columns
    weights = np.ones(len(frame)) if is_a_node else frame.weights(weights)
    is_dropped = np.zeros(len(frame), bool)
    for name, column in columns.items() if gaps != "keep" else ():
        if model.is_in_time and name in model.given:
            continue  # a constant is carried, and check_given refuses any other gap
        known = model.states.get(name, ())
        blanks = [code for code, v in enumerate(column.values) if is_missing(v) and v not in known]
        if blanks or column.codes.min(initial=0) == EMPTY:
            is_dropped |= np.isin(column.codes, [EMPTY, *blanks]) & (weights > 0)
            if gaps == "refuse" and is_dropped.any():
                raise InvalidDataError(
                    f"Row {row_name(frame.index, int(is_dropped.argmax()))}, column {name!r} is "
                    "empty. Call network_posterior with marginalize=True to sum out empty cells, "
                    "or with drop_incomplete=True to leave such rows out."
                )
    return _Columns(columns, weights, is_dropped, origin)


def _check_columns_to_learn_from(model: Specification, frame: Frame) -> None:
    for name in filter(frame.has, model.hidden):
        raise InvalidDataError(
            f"{name!r} is hidden, but the data have a column for it. Drop the column, or do not "
            "hide the node: its empty cells are summed out anyway."
        )
    unused = set(frame.names).difference(model.names)
    for name in model.names:
        if frame.has(name) or name in model.hidden:
            continue
        # A number of states may stand for a hidden node, but not where a column is spelt like it.
        hint = suggestion(name, unused)
        if name not in model.latents or (hint and name in model.counted):
            raise UnknownVariableError(
                f"The data have no column for {name!r}.{hint} If it is never observed, name it in "
                "hidden=."
            )
    stems = {name[0] for name in list[Any](model.names) if is_a(name, "DynamicNode")}
    pairs = (name for name in frame.names if isinstance(name, tuple) and len(name) == 2)
    if later := [pair for pair in pairs if pair[0] in stems and pair[1] not in (0, 1)]:
        raise InvalidDataError(
            f"A dynamic network has slices 0 and 1 only, so the columns {listing(later)} would be "
            "lost. To use them, pass a long frame, with a row for each step, and time=. Otherwise "
            "drop them."
        )


def _looks_like_a_survey(cases: Cases) -> bool:
    """A table of counts lists each case once. Fractions are known to be no counts."""
    if not len(cases.weights) or cases.weights.mean() < _LARGE_WEIGHT or (cases.weights % 1).any():
        return False
    return 2 * len(cases.distinct().firsts) < len(cases.weights)


def _summed_up(model: Specification, part: _Columns) -> tuple[Values, set[Label], float]:
    is_kept = (part.weights > 0) & ~part.is_dropped
    values = values_in(model, part.columns, is_kept, part.is_dropped)
    return values, set(part.columns), part.weights[part.is_dropped].sum()


def _encode_kept(model: Specification, part: _Columns) -> Part:
    columns, weights = dict(part.columns), part.weights * ~part.is_dropped
    # Their states are the values of the rows that are kept, and of no others.
    for name in () if weights.all() else model.undeclared:
        columns[name] = columns[name]._replace(codes=np.where(weights, columns[name].codes, EMPTY))
    return Part(part.origin.spread(_encode(model, columns, len(weights)), weights), part.origin)


def _encode(
    model: Specification,
    columns: Mapping[Label, Column],
    rows: int,
    is_readable: Bools | None = None,
) -> Any:
    codes = blank_codes(rows, [len(model.states[name]) for name in model.names])
    for at, name in enumerate(model.names):
        if name in columns:
            states = StateIndex(name, model.states[name])
            codes[:, at] = columns[name].encode(states, is_readable)
            if name not in model.undeclared:
                columns[name].warn_of_states_read_as_empty(states)
    return codes
