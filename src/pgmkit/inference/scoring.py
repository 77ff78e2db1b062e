"""Answers for each row of a frame."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pgmkit.adapters.frames import Frame, row_name
from pgmkit.adapters.to_pandas import labelled_index
from pgmkit.circuit.layout import end_to_end
from pgmkit.circuit.likelihood import Scores
from pgmkit.circuit.rows import PLANNING_PER_FACTOR
from pgmkit.core.arguments import one_of
from pgmkit.core.arrays import EMPTY, Bools, Scope
from pgmkit.core.labels import find_node
from pgmkit.core.memory import check_memory
from pgmkit.core.model import Model
from pgmkit.core.progress import progress_bar
from pgmkit.core.rows import Distinct, Rows, blank_codes
from pgmkit.errors import InvalidModelError, TooLargeError
from pgmkit.inference.evidence import NO_MASS, Evidence, evidence_of, read_targets
from pgmkit.inference.pruning import conditioned
from pgmkit.inference.solver import Solver

_CELLS_PER_BATCH, _BYTES_PER_CELL = 8_000_000, 100
# A row's own plan leaves out more, so past this many times the cost of making one it may win.
_WORTH_A_PLAN_A_ROW = 3


class Encoded(NamedTuple):
    rows: Rows
    columns: Scope  # the nodes that have one
    is_readable: Bools


def encode_rows(model: Model, frame: Frame, *, coerce: bool = False) -> Encoded:
    """Every column must be a node. With ``coerce``, a row with an unknown state is only marked."""
    nodes = {find_node(model.index, name): name for name in frame.names}
    codes, is_readable = blank_codes(len(frame), model.cards), np.ones(len(frame), bool)
    for node, name in nodes.items():
        column, states = frame.column(name), model.state_index[node]
        if coerce:
            known = column.known(states)
            is_readable &= known
            column = column._replace(codes=np.where(known, column.codes, EMPTY))
        codes[:, node] = column.encode(states)
    return Encoded(Rows(codes, np.ones(len(frame))), tuple(sorted(nodes)), is_readable)


def log_likelihoods(solver: Solver, source: Any) -> pd.Series:
    frame = Frame(source)
    _check_room(solver, len(frame), 1)
    rows, columns, _ = encode_rows(solver.model, frame)
    distinct = _worth_merging(rows)
    log_masses = score_rows(solver, distinct.rows, columns, ()).log_masses
    if not solver.model.directed:
        if solver.log_partition == -math.inf:
            raise InvalidModelError(NO_MASS)
        log_masses -= solver.log_partition
    return pd.Series(log_masses[distinct.copies], frame.index, name="log_likelihood")


def predict_rows(solver: Solver, source: Any, variables: Any, errors: str) -> pd.DataFrame:
    model, coerce = solver.model, one_of(errors, "errors", "raise", "coerce") == "coerce"
    targets, frame = read_targets(model, variables, Evidence({}, [])), Frame(source)
    _check_room(solver, len(frame), sum(model.cards[node] for node in targets))
    rows, columns, is_readable = encode_rows(model, frame, coerce=coerce)
    distinct = _worth_merging(rows)
    log_masses, answers = score_rows(solver, distinct.rows, columns, targets)
    is_impossible = log_masses == -math.inf
    if is_impossible.any() and not coerce:
        row = int(distinct.firsts[is_impossible].min())
        raise solver.impossible(evidence_of(rows.codes[row]), f"Row {row_name(frame.index, row)}: ")
    answers[is_impossible] = math.nan
    if len(answers) < len(frame):
        answers = answers.take(distinct.copies, axis=0)
    answers[~is_readable] = math.nan
    names = [(model.nodes[node], state) for node in targets for state in model.states[node]]
    header = labelled_index(names, ["variable", "state"])
    return pd.DataFrame(answers, index=frame.index, columns=header, copy=False)


def score_rows(solver: Solver, rows: Rows, columns: Scope, targets: Scope) -> Scores:
    """Without targets, each row's log mass. With them, that only tells whether it is possible."""
    model, count = solver.model, len(rows.codes)
    planner = solver.row_planner(targets, columns)
    entries = end_to_end(model.tables)
    cells = min(_CELLS_PER_BATCH, solver.budget.memory / (2 * _BYTES_PER_CELL))
    size = max(1, int(cells / (len(model.nodes) + planner.slots / 8)))

    def score(batch: Rows) -> Scores:
        try:
            likelihood = planner.lay(batch.codes, batch.weights)
        except TooLargeError:
            return _one_by_one(solver, batch, targets, planner.slots)
        own_plans = len(batch.codes) * len(planner.scopes) * PLANNING_PER_FACTOR
        if likelihood.schedule.cost > _WORTH_A_PLAN_A_ROW * own_plans:
            return _one_by_one(solver, batch, targets, planner.slots)
        return likelihood.scores(entries)

    if 0 < count <= size:
        return score(rows)
    scores = Scores(np.empty(count), np.empty((count, planner.slots)))
    with progress_bar("Scoring", -(-count // size)) as advance:
        for first in range(0, count, size):
            batch = slice(first, first + size)
            scores.log_masses[batch], scores.beliefs[batch] = score(rows.take(batch))
            advance()
    return scores


def _one_by_one(solver: Solver, rows: Rows, targets: Scope, slots: int) -> Scores:
    scores = Scores(np.zeros(len(rows.codes)), np.empty((len(rows.codes), slots)))
    for row, evidence in enumerate(map(evidence_of, rows.codes)):
        if not targets:
            scores.log_masses[row] = solver.log_mass(conditioned(solver.model, evidence))
        elif (beliefs := solver.beliefs_if_possible(targets, evidence)) is None:
            scores.log_masses[row] = -math.inf
        else:
            scores.beliefs[row] = beliefs
    return scores


def _check_room(solver: Solver, rows: int, answers: int) -> None:
    """The answers are held for the distinct rows and for all; the rest finds the distinct."""
    needed = rows * (16 * answers + 2 * blank_codes(1, solver.model.cards).nbytes + 48)
    work = f"Scoring {rows:,} rows"
    check_memory(needed, solver.budget.memory, work, " or score fewer at a time")


def _worth_merging(rows: Rows) -> Distinct:
    """Where few rows repeat, copying the answers back out would cost more than it saves."""
    distinct, each = rows.distinct(), np.arange(len(rows.codes))
    return distinct if len(distinct.firsts) < 0.9 * len(each) else Distinct(rows, each, each)
