"""A network's rows, planned and packed for a PyMC model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pgmkit.adapters.pymc_rows import PackedRows, add_observed_rows, all_entries
from pgmkit.circuit.layout import taken_apart
from pgmkit.circuit.rows import RowPlanner
from pgmkit.core.arrays import Floats, Ints, Scope
from pgmkit.core.dimensions import as_coordinates, row_dimensions
from pgmkit.core.memory import Budget, check_memory
from pgmkit.core.model import Model, checked_table
from pgmkit.core.rows import Rows, blank_codes
from pgmkit.fitting.em import CPDRows
from pgmkit.inference.draws import draw_codes
from pgmkit.inference.evidence import Evidence
from pgmkit.inference.pruning import needed_tables
from pgmkit.inference.solver import Solver

_RUNS = 10_000
_BYTES_PER_CELL, _BYTES_PER_ROW = 40, 300  # for the planner's, the packed and PyMC's copies


def observe_rows(
    name: str,
    model: Model,
    expressions: Mapping[int, Any],
    rows: Rows,
    columns: Scope,
    budget: Budget,
    row_labels: Sequence[Any] | None = None,
) -> Any:
    """``expressions`` replace some of the model's tables, and ``columns`` are the nodes to show."""
    held = _BYTES_PER_CELL * rows.codes.size + _BYTES_PER_ROW * len(rows.codes)
    check_memory(held, budget.memory, f"A likelihood of {len(rows.codes):,} rows")
    packed = pack_rows(model, list(expressions), rows, budget)
    labels = list(range(len(rows.codes))) if row_labels is None else row_labels
    coords = dict(
        zip(row_dimensions(name), [labels, as_coordinates(model.labels(columns))], strict=True)
    )
    codes = rows.codes[:, list(columns)].astype(np.int64, order="C")
    draw = partial(_draw_rows, model, budget, len(codes), columns)
    return add_observed_rows(
        name, all_entries(model.tables, expressions), packed, codes, coords, draw
    )


def pack_rows(model: Model, varying: Sequence[int], rows: Rows, budget: Budget) -> PackedRows:
    """The tables that do not vary declare their zeros."""
    distinct, free = rows.distinct(), set(varying)
    support = [(table > 0) | (at in free) for at, table in enumerate(model.tables)]
    seen = np.flatnonzero(rows.codes.max(axis=0) >= 0).tolist()
    planner = RowPlanner(
        model.cards,
        model.scopes,
        budget,
        differentiated=free,
        support=support,
        among=needed_tables(model, seen),
    )
    likelihood = planner.lay(*distinct.rows, runs=_RUNS)
    if model.directed:
        cpd_rows = CPDRows([list(table.shape) for table in model.tables])
        return PackedRows(
            likelihood.pack(cpd_rows.starts + cpd_rows.lengths), distinct.copies, rows.weights, None
        )
    no_rows = np.zeros(0, np.int64)
    partition = planner.lay(blank_codes(1, model.cards), np.ones(1), runs=_RUNS).pack(no_rows)
    return PackedRows(likelihood.pack(no_rows), distinct.copies, rows.weights, partition)


def _draw_rows(
    model: Model, budget: Budget, count: int, columns: Scope, entries: Floats, seed: int
) -> Ints:
    tables = [
        checked_table(
            model.labels(scope), [model.states[node] for node in scope], table, model.directed
        )
        for scope, table in zip(
            model.scopes, taken_apart(entries, [t.shape for t in model.tables]), strict=True
        )
    ]
    solver = Solver(replace(model, tables=tuple(tables)), budget)
    codes = draw_codes(solver, count, Evidence({}, []), np.random.default_rng(seed))
    return np.stack([codes[node] for node in columns], axis=1).astype(np.int64, order="C")
