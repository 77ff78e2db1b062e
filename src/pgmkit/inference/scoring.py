"""Answers for each row of a frame."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from pgmkit.adapters.frames import Columns, Frame, row_name
from pgmkit.adapters.to_pandas import decode_column, labelled_index, plain_index
from pgmkit.circuit.plan import PLANNING_PER_FACTOR
from pgmkit.circuit.questions import Scores
from pgmkit.circuit.rows import RowPlanner
from pgmkit.core.arguments import one_of
from pgmkit.core.arrays import Codes, Floats, Scope
from pgmkit.core.memory import check_memory
from pgmkit.core.model import Model
from pgmkit.core.progress import progress_bar
from pgmkit.core.rows import Rows, blank_codes
from pgmkit.errors import InvalidModelError, TooLargeError
from pgmkit.inference.evidence import NO_MASS, Evidence, evidence_of, read_targets
from pgmkit.inference.pruning import conditioned
from pgmkit.inference.solver import Solver

_CELLS_PER_BATCH, _BYTES_PER_CELL = 8_000_000, 100
_BYTES_PER_ROW = 24  # for its log mass, its marks, and one cell as it is being read
# A row's own plan leaves out more, so past this many times the cost of making one it may win.
_WORTH_A_PLAN_A_ROW = 3


def log_likelihoods(solver: Solver, source: Any) -> pd.Series:
    frame = Frame(source)
    log_masses = _score_frame(solver, frame, (), coerce=False)[0].log_masses
    if not solver.model.directed:
        if solver.log_partition == -math.inf:
            raise InvalidModelError(NO_MASS)
        log_masses -= solver.log_partition
    return pd.Series(log_masses, frame.index, name="log_likelihood")


def predict_rows(solver: Solver, source: Any, variables: Any, errors: str) -> pd.DataFrame:
    model, coerce = solver.model, one_of(errors, "errors", "raise", "coerce") == "coerce"
    targets, frame = read_targets(model, variables, Evidence({}, [])), Frame(source)
    (log_masses, answers), columns = _score_frame(solver, frame, targets, coerce=coerce)
    is_impossible = log_masses == -math.inf
    if is_impossible.any() and not coerce:
        row = int(is_impossible.argmax())
        evidence = evidence_of(columns.rows(slice(row, row + 1)).codes[0])
        raise solver.impossible(evidence, f"Row {row_name(frame.index, row)}: ")
    answers[is_impossible | ~columns.is_readable] = math.nan
    return frame_of_beliefs(model, targets, answers, frame.index)


def impute_rows(solver: Solver, source: Any, rng: np.random.Generator | None) -> pd.DataFrame:
    """Each row completed by an exact draw, or without ``rng`` in the likeliest way."""
    model, frame, limit = solver.model, Frame(source), solver.budget.memory
    held = len(frame) * (4 * blank_codes(1, model.cards).nbytes + _BYTES_PER_ROW)
    check_memory(held, limit, f"Imputing {len(frame):,} rows", " or impute fewer at a time")
    columns = Columns(model, frame)
    rows, entries = columns.rows(), solver.tables.join(model.tables)
    planner = RowPlanner(solver.tables, solver.budget._replace(memory=max(limit - held, limit / 8)))
    size = max(1, int(min(_CELLS_PER_BATCH, limit / _BYTES_PER_CELL) / len(model.nodes)))
    completed = rows.codes.copy(order="F")
    with progress_bar("Imputing", len(frame)) as advance:
        for first in range(0, len(frame), size):
            batch = slice(first, first + size)
            completed[batch] = planner.lay(*rows.take(batch)).complete(entries, rng)
            advance(size)
    # A row with no mass has no completion that keeps what it saw and that every table allows.
    is_impossible = ((rows.codes >= 0) & (rows.codes != completed)).any(axis=1)
    for scope, table in zip(model.scopes, model.tables, strict=True):
        is_impossible |= table[tuple(completed[:, node] for node in scope)] == 0
    if is_impossible.any():
        row = int(is_impossible.argmax())
        raise solver.impossible(evidence_of(rows.codes[row]), f"Row {row_name(frame.index, row)}: ")
    return frame_of_states(model, list(completed.T), frame.index, first=columns.codes)


def frame_of_beliefs(
    model: Model, targets: Scope, beliefs: Floats, index: pd.Index
) -> pd.DataFrame:
    names = [(model.nodes[node], state) for node in targets for state in model.states[node]]
    header = labelled_index(names, ["variable", "state"])
    return pd.DataFrame(beliefs, index=index, columns=header, copy=False)


def frame_of_states(
    model: Model, codes: Sequence[Codes], index: pd.Index, first: Iterable[int] = ()
) -> pd.DataFrame:
    """From each node's column of codes. The nodes in ``first`` lead, in that order."""
    order = dict.fromkeys([*first, *range(len(codes))])
    columns = {node: decode_column(codes[node], model.states[node]) for node in order}
    frame = pd.DataFrame(columns, copy=False).set_axis(index)
    return frame.set_axis(plain_index(model.labels(order)), axis="columns")


def _score_frame(
    solver: Solver, frame: Frame, targets: Scope, *, coerce: bool
) -> tuple[Scores, Columns]:
    """Equal rows are found among as many at a time as there is memory for."""
    model, count, limit = solver.model, len(frame), solver.budget.memory
    slots, code = sum(model.cards[n] for n in targets), blank_codes(1, model.cards).itemsize
    held = count * (8 * slots + code * len(frame.names) + _BYTES_PER_ROW)
    check_memory(held, limit, f"Scoring {count:,} rows", " or score fewer at a time")
    columns, spare = Columns(model, frame, coerce=coerce), max(limit - held, limit / 8) / 2
    size = max(1, int(spare / (16 * slots + 2 * code * len(model.nodes) + 64)))

    def score(span: slice) -> Scores:
        rows = columns.rows(span)
        distinct = rows.distinct()
        # Where few rows repeat, copying the answers back out would cost more than it saves.
        if len(distinct.firsts) >= 0.9 * len(rows.weights):
            return _score_rows(solver, rows, columns.nodes, targets, spare)
        scores = _score_rows(solver, distinct.rows, columns.nodes, targets, spare)
        return Scores(*(array.take(distinct.copies, axis=0) for array in scores))

    return _in_batches(score, count, size, slots), columns


def _in_batches(score: Callable[[slice], Scores], count: int, size: int, slots: int) -> Scores:
    if 0 < count <= size:
        return score(slice(None))
    scores = Scores(np.empty(count), np.empty((count, slots)))
    with progress_bar("Scoring", -(-count // size)) as advance:
        for first in range(0, count, size):
            batch = slice(first, first + size)
            scores.log_masses[batch], scores.beliefs[batch] = score(batch)
            advance()
    return scores


def _score_rows(solver: Solver, rows: Rows, columns: Scope, targets: Scope, spare: float) -> Scores:
    """Without targets, each row's log mass. With them, that only tells whether it is possible."""
    model = solver.model
    # A row's own plan reads the tables where they are.
    if 8 * sum(table.size for table in model.tables) > solver.budget.memory / 2:
        return _one_by_one(solver, rows, targets)
    planner, entries = solver.row_planner(targets, columns), solver.tables.join(model.tables)
    slots = sum(model.cards[node] for node in targets)
    cells = min(_CELLS_PER_BATCH, spare / _BYTES_PER_CELL)
    size = max(1, int(cells / (len(model.nodes) + slots / 8)))

    def score(span: slice) -> Scores:
        batch = rows.take(span)
        likelihood = planner.lay(batch.codes, batch.weights)
        single_plans = len(batch.codes) * len(planner.question.factors) * PLANNING_PER_FACTOR
        try:
            is_dearer = likelihood.cost > _WORTH_A_PLAN_A_ROW * single_plans
        except TooLargeError:
            is_dearer = True
        if is_dearer:
            return _one_by_one(solver, batch, targets)
        return likelihood.scores(entries)

    return _in_batches(score, len(rows.weights), size, slots)


def _one_by_one(solver: Solver, rows: Rows, targets: Scope) -> Scores:
    slots = sum(solver.model.cards[node] for node in targets)
    scores = Scores(np.zeros(len(rows.codes)), np.empty((len(rows.codes), slots)))
    for row, evidence in enumerate(map(evidence_of, rows.codes)):
        if not targets:
            scores.log_masses[row] = solver.log_mass(conditioned(solver.model, evidence))
        elif (beliefs := solver.beliefs_if_possible(targets, evidence)) is None:
            scores.log_masses[row] = -math.inf
        else:
            scores.beliefs[row] = beliefs
    return scores
