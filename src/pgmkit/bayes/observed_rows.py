"""A network's rows, as the likelihood of a PyMC model."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pgmkit.adapters.pymc_rows import add_observed_rows, all_entries
from pgmkit.circuit.rows import Likelihood, RowPlanner
from pgmkit.core.arrays import Floats, Ints, Scope
from pgmkit.core.cached import cached
from pgmkit.core.dimensions import as_coordinates, row_dimensions
from pgmkit.core.memory import Budget, check_memory
from pgmkit.core.model import Model, checked_table
from pgmkit.core.rows import Rows, blank_codes
from pgmkit.core.tables import Tables
from pgmkit.inference.draws import draw_codes
from pgmkit.inference.evidence import Evidence
from pgmkit.inference.pruning import needed_tables
from pgmkit.inference.solver import Solver

_RUNS = 10_000
_ROW_TOLERANCE = 1e-5  # as in PyMC's own Categorical
_BYTES_PER_CELL, _BYTES_PER_ROW = 40, 300  # for the planner's and PyMC's copies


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
    likelihood = pack_rows(model, list(expressions), rows, budget, columns)
    labels = list(range(len(rows.codes))) if row_labels is None else row_labels
    coords = dict(
        zip(row_dimensions(name), [labels, as_coordinates(model.labels(columns))], strict=True)
    )
    codes = rows.codes[:, list(columns)].astype(np.int64, order="C")
    entries = all_entries(model.tables, expressions)
    return add_observed_rows(name, entries, likelihood, codes, coords)


def pack_rows(
    model: Model, varying: Sequence[int], rows: Rows, budget: Budget, columns: Scope = ()
) -> "ObservedRows":
    likelihood = ObservedRows(model, varying, rows, budget, columns)
    likelihood.planned[0][1].cost  # noqa: B018 (a structure that is too wide is refused now)
    return likelihood


class ObservedRows:
    """What the operations of ``adapters.pytensor_ops`` call. It pickles without its plans."""

    def __init__(
        self, model: Model, varying: Sequence[int], rows: Rows, budget: Budget, columns: Scope
    ) -> None:
        self.model, self.varying, self.rows = model, varying, rows
        self.budget, self.columns = budget, columns
        self.tables = Tables(model.cards, model.scopes)
        self.size, self.shape = self.tables.size, (len(rows.codes), len(columns))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.model, self.varying, self.rows, self.budget, self.columns)

    def _plan(self, weights: Floats) -> list[tuple[int, Likelihood, Ints]]:
        """For each term: a sign, the distinct rows, and which of those each row is."""
        model, free = self.model, set(self.varying)
        seen = np.flatnonzero(self.rows.codes.max(axis=0) >= 0).tolist()
        planner = RowPlanner(
            self.tables,
            self.budget,
            differentiated=free,
            support=self.tables.join([(t > 0) | (at in free) for at, t in enumerate(model.tables)]),
            among=needed_tables(model, seen),
        )
        counted = Rows(self.rows.codes, weights).take(weights > 0)
        distinct = counted.distinct()
        terms = [(1, planner.lay(*distinct.rows, runs=_RUNS), distinct.copies)]
        if not model.directed:
            total = weights.sum(keepdims=True)
            partition = planner.lay(blank_codes(1, model.cards), total, runs=_RUNS)
            terms.append((-1, partition, np.zeros_like(distinct.copies)))
        return terms

    @cached
    def planned(self) -> list[tuple[int, Likelihood, Ints]]:
        return self._plan(self.rows.weights)

    def _are_tables(self, entries: Floats) -> bool:
        if not (entries.min() >= 0 and entries.max() < np.inf):
            return False
        totals = np.add.reduceat(entries, self.tables.row_starts)
        return not self.model.directed or np.abs(totals - 1).max() <= _ROW_TOLERANCE

    def row_logs(self, entries: Floats) -> tuple[Floats]:
        weights, logs = self.rows.weights, np.zeros(self.shape[0])
        logs[weights > 0] = -np.inf
        if self._are_tables(entries):
            with np.errstate(invalid="ignore"):
                found = sum(
                    sign * laid.scores(np.array(entries)).log_masses[copies]
                    for sign, laid, copies in self.planned
                )
            logs[weights > 0] = np.where(np.isfinite(found), found, -np.inf)
        return (weights * logs,)

    def total_and_gradient(self, entries: Floats, terms: Any = None) -> tuple[float, Floats]:
        total, gradient = 0.0, np.zeros(self.size)
        if not self._are_tables(entries):
            return -np.inf, gradient
        for sign, laid, _ in terms or self.planned:
            log_mass, slopes = laid.gradient(np.array(entries))
            if log_mass == -np.inf:
                return -np.inf, gradient
            total, gradient = total + sign * log_mass, gradient + sign * slopes
        return total, gradient

    def scaled_gradient(self, entries: Floats, multipliers: Floats) -> tuple[Floats]:
        if (multipliers == multipliers[0]).all():
            return (multipliers[0] * self.total_and_gradient(entries)[1],)
        gradient = np.zeros(self.size)
        for sign in (1, -1):  # the engine takes only weights above zero
            weights = np.maximum(sign * multipliers * self.rows.weights, 0)
            if weights.any():
                gradient += sign * self.total_and_gradient(entries, self._plan(weights))[1]
        return (gradient,)

    def predict(self, entries: Floats, seed: Floats) -> tuple[Ints]:
        model = self.model
        tables = [
            checked_table(
                model.labels(scope), [model.states[node] for node in scope], table, model.directed
            )
            for scope, table in zip(model.scopes, self.tables.split(entries), strict=True)
        ]
        solver = Solver(replace(model, tables=tuple(tables)), self.budget)
        codes = draw_codes(
            solver, self.shape[0], Evidence({}, []), np.random.default_rng(int(seed))
        )
        return (np.stack([codes[node] for node in self.columns], axis=1).astype(np.int64),)
