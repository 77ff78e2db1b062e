"""A network's rows, as the likelihood of a PyMC model.

The *parameters* are the entries of the tables that PyTensor computes, end to end. The other tables
stay as the model has them. A table for each row, and the log density of whatever else a row saw,
are varying tables of the problem, in which each row is a pattern of its own.

In time, weights and log probabilities belong to sequences, and all else is still by row.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pgmkit.adapters.partitions import Partitions
from pgmkit.adapters.pymc_rows import add_observed_rows
from pgmkit.core.arrays import Bools, Codes, Floats, Ints, Scope
from pgmkit.core.cached import WithoutCaches, cached
from pgmkit.core.dimensions import as_coordinates, row_dimensions
from pgmkit.core.labels import Label
from pgmkit.core.memory import Budget, check_memory
from pgmkit.errors import ImpossibleEvidenceError, InvalidModelError
from pgmkit.problem.dataset import Dataset, Part
from pgmkit.problem.problem import Problem, VaryingTable
from pgmkit.problem.space import ParameterSpace
from pgmkit.problem.specification import Specification
from pgmkit.problem.timeline import Timeline

GRADIENTS = 10_000  # in a short run of NUTS
_ROW_TOLERANCE = 1e-5  # as in PyMC's own Categorical
_BYTES_PER_CELL, _BYTES_PER_ROW = 40, 300  # for the planner's and PyMC's copies

Completer = Callable[[Sequence[Floats], np.random.Generator], Codes]


@dataclass(frozen=True, eq=False)
class ObservedRows(WithoutCaches):
    """What the operations of ``adapters.pytensor_ops`` call. It pickles without its plans."""

    problem: Problem
    columns: Scope  # the names that PyMC is shown

    @cached
    def part(self) -> Part:
        return self.problem.dataset.whole

    @cached
    def _fixed_entries(self) -> Floats:
        """NaN where a parameter goes. The last pattern is for the steps that a sequence skips."""
        problem, entries = self.problem, np.full(self.problem.tables.size, np.nan)
        entries[: problem.space.tables.size] = problem.space.supplied
        arrays = problem.tables.by_factor(entries)[len(problem.space.tables.scopes) :]
        for varying, table in zip(problem.varying, arrays, strict=True):
            table[-1] = 0 if varying.in_logs else 1 / table.shape[-1]
        return entries

    @cached
    def _is_parameter(self) -> Bools:
        return np.isnan(self._fixed_entries)

    @cached
    def _row_starts(self) -> Ints:
        """Where each row of the other tables starts, and then where the log densities do.

        Those are the last factors.
        """
        tables, densities = self.problem.tables, sum(own.in_logs for own in self.problem.varying)
        end = tables.positions[-densities].flat[0] if densities else tables.size
        return np.append(tables.row_starts[tables.row_starts < end], end)

    def entries(self, parameters: Floats) -> Floats | None:
        """None if some table is not one. A log likelihood of NaN makes only its row impossible."""
        entries, starts = self._fixed_entries.copy(), self._row_starts
        entries[self._is_parameter] = parameters
        if not entries.max() < np.inf:
            entries[self.problem.tables.row_totals(np.where(entries < np.inf, 0, 1)) > 0] = -np.inf
        if (plain := entries[: starts[-1]]).min() < 0:
            return None
        errors = np.abs(np.add.reduceat(plain, starts[:-1]) - 1)
        return None if self.problem.space.directed and errors.max() > _ROW_TOLERANCE else entries

    def row_logs(self, parameters: Floats) -> tuple[Floats]:
        entries, logs = self.entries(parameters), self.part.cases.weights.astype(float)
        logs[logs > 0] *= -np.inf if entries is None else self.problem.scores(entries)
        return (logs,)

    def total_and_gradient(
        self, parameters: Floats, problem: Problem | None = None
    ) -> tuple[float, Floats]:
        entries = self.entries(parameters)
        if (
            entries is not None
            and (found := (problem or self.problem).gradient(entries))[0] > -np.inf
        ):
            return found.log_mass, found.values[self._is_parameter]
        return -np.inf, np.zeros(len(parameters))

    def scaled_gradient(self, parameters: Floats, multipliers: Floats) -> tuple[Floats]:
        """The gradient of the sum of ``multipliers * row_logs``."""
        if (multipliers == multipliers[0]).all():
            return (multipliers[0] * self.total_and_gradient(parameters)[1],)
        gradient, cases = np.zeros(len(parameters)), self.part.cases
        for sign in (1, -1):  # the engine takes only weights above zero
            weighted = cases._replace(weights=np.maximum(sign * multipliers * cases.weights, 0))
            problem = replace(self.problem, dataset=Dataset.of(weighted))
            gradient += sign * self.total_and_gradient(parameters, problem)[1]
        return (gradient,)

    def completer(self, chains: int, predicts: bool = False) -> Completer:
        """A function from so many vectors of parameters to codes (chain, row, name).

        It fills each row's gaps by an exact joint draw. If it ``predicts``, it draws new rows, from
        the tables and the given nodes alone.
        """
        problem = self.problem.conditions if predicts else self.problem
        cases = problem.dataset.whole.cases._replace(weights=np.ones(len(self.part.cases.weights)))
        likelihood, draw = problem.lay(cases, chains=chains), problem.completer(cases, True, chains)

        def complete(parameters: Sequence[Floats], rng: np.random.Generator) -> Codes:
            each = list(map(self.entries, parameters))
            if any(entries is None for entries in each):
                raise InvalidModelError(
                    "No rows can be drawn from these values: some CPD row is not a distribution, "
                    "or some potential is negative or not finite."
                )
            entries = np.array(each)
            if (lost := np.flatnonzero(likelihood.scores(entries).log_masses == -np.inf)).size:
                raise ImpossibleEvidenceError(
                    f"The row or sequence at position {lost[0] % len(cases.weights)} has "
                    "probability zero under one of the draws, so it cannot be completed. Drop "
                    "it, if its weight is 0."
                )
            return draw(entries, rng).reshape(chains, len(cases.codes), -1)[
                :, self.part.origin.steps
            ]

        return complete

    @cached
    def _predictor(self) -> Completer:
        return self.completer(1, predicts=True)

    def predict(self, parameters: Floats, seed: Floats) -> tuple[Ints]:
        (codes,) = self._predictor([parameters], np.random.default_rng(int(seed)))
        return (codes[:, list(self.columns)].astype(np.int64),)


def observe_rows(
    name: str,
    model: Specification,
    tables: Sequence[Floats],
    expressions: Mapping[int, Any],
    part: Part,
    shown: Sequence[Label],
    budget: Budget,
    measured: Sequence[tuple[int, Any]] = (),
) -> Any:
    """Add the cases to the open PyMC model, which is ``shown`` these names.

    ``expressions`` replace some of the ``tables``, both by factor, and may have an axis of rows in
    front. ``measured`` pairs variables with log densities (row, state).
    """
    part = _in_order_of_rows(part)
    cases, origin, rows = part.cases, part.origin, len(part.origin.rows)
    held = _BYTES_PER_CELL * cases.codes.size + _BYTES_PER_ROW * rows
    check_memory(held, budget.memory, f"A likelihood of {rows:,} rows")
    # One expression is one table, however many read it.
    firsts, by_row = dict[int, int](), dict[tuple[int, bool], int]()
    ties, varying = list(range(len(model.scopes))), list[VaryingTable]()
    for factor, expression in sorted(expressions.items()):
        if expression.ndim == len(model.scopes[factor]):
            ties[factor] = firsts.setdefault(id(expression), factor)
    shaped = [(expressions[factor], tables[factor].shape) for factor in firsts.values()]
    wanted = [
        (model.scopes[f], f, e) for f, e in sorted(expressions.items()) if id(e) not in firsts
    ]
    for scope, replaced, expression in [*wanted, *(((v,), None, logs) for v, logs in measured)]:
        tie = by_row.setdefault((id(expression), replaced is None), len(varying))
        if tie == len(varying):
            shaped.append((expression, (rows, *(model.tables.cards[v] for v in scope))))
        varying.append(VaryingTable(scope, 0, rows + 1, tie, replaced, replaced is None))
    if varying:
        patterns = np.full(len(cases.codes), rows, np.int32)
        patterns[origin.steps] = np.arange(rows)
        part = part._replace(cases=cases._replace(codes=np.vstack([cases.codes.T, patterns]).T))

    model = replace(model, ties=ties, supplied={})
    is_free = model.entries_of(firsts.values())
    supplied = model.tables.join([tables[first] for first, *_ in model.tables.factors_of])
    space = ParameterSpace(
        model, np.where(is_free, np.nan, supplied), is_free, is_free | (supplied > 0), 0 * supplied
    )
    problem = Problem(space, budget, Dataset(Partitions([part])), GRADIENTS, by_row=varying)
    problem.cost, model.directed or problem.conditions.cost  # noqa: B018 (to refuse at once)

    row, node = row_dimensions(name)
    labels = as_coordinates(origin.rows.tolist()) if origin.rows.is_unique else list(range(rows))
    coords = {row: labels, node: as_coordinates(shown)}
    if model.is_in_time:  # ArviZ's own name for the axis of a log likelihood that is not by row
        coords[f"{name}_dim_0"] = as_coordinates(origin.labels.tolist())
    columns = tuple(map(model.names.index, shown))
    codes = cases.codes[origin.steps][:, list(columns)].astype(np.int64, order="C")
    return add_observed_rows(name, shaped, ObservedRows(problem, columns), codes, coords)


def _in_order_of_rows(part: Part) -> Part:
    """ArviZ labels the log likelihoods as the rows wherever they are as many."""
    origin = part.origin
    if not isinstance(origin, Timeline) or len(origin.labels) < len(origin.rows):
        return part
    order, places = origin.sequences, np.arange(len(origin.rows))
    return part._replace(
        cases=part.cases._replace(codes=part.cases.codes[order], weights=part.cases.weights[order]),
        origin=origin._replace(
            steps=places, sequences=places, times=origin.times[order], labels=origin.labels[order]
        ),
    )
