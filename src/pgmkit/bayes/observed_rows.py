"""A network's rows, as the likelihood of a PyMC model.

The *parameters* are the entries of the tables that PyTensor computes, end to end. The other tables
stay as the model has them. Two things need no mechanism of their own, because the row's number is
one more variable, which every row observes. A table for each row is a factor with that variable in
front. And the log density of whatever else a row saw, by the state of a node, is a factor on that
variable and the node, which is given in logs.

A row's log probability is the log of its mass. In a Markov network the log of a normaliser is taken
away: the mass of the same row with only its given nodes observed, under the potentials alone.

With a timeline the rows are the steps of sequences, and the model has both slices. Weights and log
probabilities then belong to sequences, and all else is still by row.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import numpy as np

from pgmkit.adapters.pymc_rows import add_observed_rows
from pgmkit.circuit.decoding import draw_states
from pgmkit.circuit.rows import Likelihood, RowPlanner
from pgmkit.core.arrays import EMPTY, Bools, Codes, Floats, Ints, Scope
from pgmkit.core.cached import cached
from pgmkit.core.dimensions import as_coordinates, row_dimensions
from pgmkit.core.memory import Budget, check_memory
from pgmkit.core.model import Model
from pgmkit.core.rows import Rows
from pgmkit.core.tables import Tables
from pgmkit.errors import ImpossibleEvidenceError, InvalidModelError
from pgmkit.inference.pruning import needed_tables
from pgmkit.sequences.likelihood import SequenceLikelihood
from pgmkit.sequences.long_frames import Timeline
from pgmkit.sequences.two_slices import one_step

_RUNS = 10_000  # gradients, in a short run of NUTS
_ROW_TOLERANCE = 1e-5  # as in PyMC's own Categorical
_BYTES_PER_CELL, _BYTES_PER_ROW = 40, 300  # for the planner's and PyMC's copies

Completer = Callable[[Sequence[Floats], np.random.Generator], Codes]


class Term(NamedTuple):
    """The log masses of the rows, or of their normalisers."""

    sign: int
    likelihood: Likelihood | SequenceLikelihood  # of the distinct rows of some weight
    copies: Ints | slice  # which of those each row is


@dataclass(frozen=True, eq=False)
class ObservedRows:
    """What the operations of ``adapters.pytensor_ops`` call. It pickles without its plans."""

    model: Model
    scopes: Sequence[Scope]  # of the model's factors, and then of the log likelihoods
    varying: Mapping[int, int]  # from each factor that has an expression, to the first with it
    rows: Rows
    budget: Budget
    columns: Scope = ()  # the nodes that PyMC is shown
    given: Scope = ()
    timeline: Timeline | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @property
    def row_model(self) -> Model:
        """The nodes that a row has."""
        return one_step(self.model) if self.timeline else self.model

    @cached
    def weights(self) -> Floats:
        return (self.timeline.spread(*self.rows) if self.timeline else self.rows).weights

    @cached
    def tables(self) -> Tables:
        """The rows' numbers have one to spare, for the steps that a sequence skips."""
        ties = [self.varying.get(factor, factor) for factor in range(len(self.scopes))]
        return Tables((*self.model.cards, len(self.rows.codes) + 1), self.scopes, ties)

    @cached
    def codes(self) -> Codes:
        """With the rows' numbers as the last column."""
        count = len(self.rows.codes)
        return np.vstack([self.rows.codes.T, np.arange(count, dtype=np.int32)]).T

    @cached
    def _fixed_entries(self) -> Floats:
        """NaN where a parameter goes. A spare line is uniform, or a log likelihood of 0."""
        entries = np.full(self.tables.size, np.nan)
        for factor, table in enumerate(self.tables.by_factor(entries)):
            if factor not in self.varying:
                table[...] = self.model.tables[factor]
            elif self.scopes[factor][0] == len(self.model.nodes):
                table[-1] = 0 if factor in self._in_logs else 1 / table.shape[-1]
        return entries

    @cached
    def is_parameter(self) -> Bools:
        return np.isnan(self._fixed_entries)

    @property
    def _in_logs(self) -> range:
        return range(len(self.model.scopes), len(self.scopes))

    @cached
    def _row_starts(self) -> Ints:
        """Where each row of the model's tables starts, and then where the log likelihoods do."""
        end = self.tables.positions[self._in_logs[0]].flat[0] if self._in_logs else self.tables.size
        return np.append(self.tables.row_starts[self.tables.row_starts < end], end)

    def entries(self, parameters: Floats) -> Floats | None:
        """None if some table is not one. A log likelihood of NaN makes only its row impossible."""
        entries, starts = self._fixed_entries.copy(), self._row_starts
        entries[self.is_parameter] = parameters
        plain = entries[: starts[-1]]
        if not entries.max() < np.inf:
            for logs in self.tables.by_factor(entries)[self._in_logs.start :]:
                logs[~(logs < np.inf).all(axis=1)] = -np.inf
        if self.model.directed:
            is_bounded = np.abs(np.add.reduceat(plain, starts[:-1]) - 1).max() <= _ROW_TOLERANCE
        else:
            is_bounded = plain.max() < np.inf
        return entries if is_bounded and plain.min() >= 0 else None

    def _own_factors(self, nodes: Iterable[int]) -> list[int]:
        """The model's factors that bear on these nodes, less the tables of the given ones."""
        model, start = self.model, -1 if self.model.directed else 0
        # Any node of a sequence may bear on a later step.
        needed = needed_tables(model, range(len(model.nodes)) if self.timeline else nodes)
        return [at for at in needed if not set(model.scopes[at][start:]).issubset(self.given)]

    @cached
    def _factors(self) -> list[int]:
        seen = np.flatnonzero(self.rows.codes.max(axis=0) >= 0).tolist()
        seen += [self.scopes[factor][-1] for factor in self._in_logs]
        return [*self._own_factors(seen), *self._in_logs]

    def _conditions(self) -> tuple[Codes, list[int]]:
        """The rows with only their given nodes and their numbers, and the factors of such rows."""
        is_kept = [node in self.given for node in range(self.rows.codes.shape[1])]
        return np.where([*is_kept, True], self.codes, EMPTY), self._own_factors(())

    def _term(
        self, sign: int, codes: Codes, factors: list[int], weights: Floats, chains: int = 0
    ) -> Term:
        """For sums; or for draws, from so many ``chains`` of entries at once."""
        planner = RowPlanner(
            self.tables,
            self.budget,
            differentiated=() if chains else self.varying,
            support=self._fixed_entries != 0,
            among=factors,
            cpds=range(self._in_logs.start if self.model.directed and not chains else 0),
            in_logs=self._in_logs,
        )
        use = (1, chains) if chains else (_RUNS, 1)
        if self.timeline:
            steps = self.timeline.spread(codes, weights[self.timeline.sequences])
            steps.codes[steps.codes[:, -1] == EMPTY, -1] = len(codes)
            steps = steps.take(np.flatnonzero(weights))
            return Term(
                sign, SequenceLikelihood(planner, codes.shape[1] - 1, steps, *use), slice(None)
            )
        rows = Rows(codes, weights).take(weights > 0)  # a copy
        if chains or any(len(self.model.nodes) in self.scopes[factor] for factor in factors):
            return Term(sign, planner.lay(*rows, *use), slice(None))
        rows.codes[:, -1] = 0  # no factor reads the numbers, so they tell no rows apart
        distinct = rows.distinct()
        return Term(sign, planner.lay(*distinct.rows, *use), distinct.copies)

    def _terms(self, weights: Floats) -> list[Term]:
        if not weights.any():
            return []
        terms = [self._term(1, self.codes, self._factors, weights)]
        return (
            terms if self.model.directed else [*terms, self._term(-1, *self._conditions(), weights)]
        )

    @cached
    def terms(self) -> list[Term]:
        return self._terms(self.weights)

    def planned(self) -> "ObservedRows":
        """Choose the routes now, so that a structure that is too wide is refused at once."""
        for term in self.terms:
            term.likelihood.cost  # noqa: B018
        return self

    def row_logs(self, parameters: Floats) -> tuple[Floats]:
        entries, weights = self.entries(parameters), self.weights
        logs: Floats | float = -np.inf if entries is None else 0
        for sign, likelihood, copies in self.terms:
            if entries is not None:
                with np.errstate(invalid="ignore"):  # a normaliser of zero
                    logs = logs + sign * likelihood.scores(entries).log_masses[copies]
        weighted = weights.astype(float)
        weighted[weights > 0] *= np.where(np.isfinite(logs), logs, -np.inf)
        return (weighted,)

    def total_and_gradient(
        self, parameters: Floats, terms: list[Term] | None = None
    ) -> tuple[float, Floats]:
        entries, total, gradient = self.entries(parameters), 0.0, np.zeros(len(parameters))
        for sign, likelihood, _ in terms or self.terms:
            if entries is None or (found := likelihood.gradient(entries)).log_mass == -np.inf:
                return -np.inf, gradient
            total += sign * found.log_mass
            gradient += sign * found.values[self.is_parameter]
        return total, gradient

    def scaled_gradient(self, parameters: Floats, multipliers: Floats) -> tuple[Floats]:
        """The gradient of the sum of ``multipliers * row_logs``."""
        if (multipliers == multipliers[0]).all():
            return (multipliers[0] * self.total_and_gradient(parameters)[1],)
        gradient = np.zeros(len(parameters))
        for sign in (1, -1):  # the engine takes only weights above zero
            if terms := self._terms(np.maximum(sign * multipliers * self.weights, 0)):
                gradient += sign * self.total_and_gradient(parameters, terms)[1]
        return (gradient,)

    def completer(self, chains: int, predicts: bool = False) -> Completer:
        """A function from so many vectors of parameters to codes (chain, row, variable).

        It fills each row's gaps by an exact joint draw. If it ``predicts``, it draws new rows, from
        the tables and the given nodes alone. The engine draws the nodes that the evidence bears on.
        In a Bayesian network the rest follow their parents, however wide the structure is there.
        """
        codes, factors = self._conditions() if predicts else (self.codes, self._factors)
        likelihood = self._term(1, codes, factors, np.ones(len(self.weights)), chains).likelihood

        def complete(parameters: Sequence[Floats], rng: np.random.Generator) -> Codes:
            each = list(map(self.entries, parameters))
            if any(entries is None for entries in each):
                raise InvalidModelError(
                    "No rows can be drawn from these values: some CPD row is not a distribution, "
                    "or some potential is negative or not finite."
                )
            entries, filled = np.array(each), np.tile(codes, (chains, 1))
            if factors:
                if (lost := np.flatnonzero(likelihood.scores(entries).log_masses == -np.inf)).size:
                    raise ImpossibleEvidenceError(
                        f"The row or sequence at position {lost[0] % len(self.weights)} has "
                        "probability zero under one of the draws, so it cannot be completed. Drop "
                        "it, if its weight is 0."
                    )
                filled = likelihood.complete(entries, rng)
            if self.timeline:
                return filled.reshape(chains, -1, filled.shape[1])[:, self.timeline.steps]
            chain, tables = np.arange(chains).repeat(len(codes)), self.tables.by_factor(entries)
            for node in self.model.parents_first() if self.model.directed else ():
                if filled[0, node] == EMPTY:
                    table, parents = tables[node], filled.T[list(self.scopes[node][:-1])]
                    lines = np.ravel_multi_index((chain, *parents), table.shape[:-1])
                    weights = table.reshape(-1, table.shape[-1]).T
                    filled[:, node] = draw_states(weights, lines, rng.random(len(lines)))
            return filled.reshape(chains, *codes.shape)

        return complete

    @cached
    def _predictor(self) -> Completer:
        return self.completer(1, predicts=True)

    def predict(self, parameters: Floats, seed: Floats) -> tuple[Ints]:
        (codes,) = self._predictor([parameters], np.random.default_rng(int(seed)))
        return (codes[:, list(self.columns)].astype(np.int64),)


def observe_rows(
    name: str,
    model: Model,
    expressions: Mapping[int, Any],
    rows: Rows,
    columns: Scope,
    budget: Budget,
    row_labels: Sequence[Any] | None = None,
    given: Scope = (),
    measured: Sequence[int] = (),
    timeline: Timeline | None = None,
) -> Any:
    """Add the rows to the open PyMC model, showing it the nodes in ``columns``.

    ``expressions`` replace some of the model's tables, and may have an axis of rows in front.
    Those past the model's tables are the log likelihoods (row, state) of the ``measured`` nodes.
    """
    held = _BYTES_PER_CELL * rows.codes.size + _BYTES_PER_ROW * len(rows.codes)
    check_memory(held, budget.memory, f"A likelihood of {len(rows.codes):,} rows")
    scopes = [*model.scopes, *zip(measured)]
    firsts: dict[tuple[int, bool], int] = {}  # one expression is one table, however many read it
    varying = {}
    for factor, expression in sorted(expressions.items()):
        varying[factor] = firsts.setdefault((id(expression), factor < len(model.scopes)), factor)
        if expression.ndim > len(scopes[factor]):
            scopes[factor] = (len(model.nodes), *scopes[factor])
    likelihood = ObservedRows(model, scopes, varying, rows, budget, columns, given, timeline)
    row, node = row_dimensions(name)
    coords = {
        row: list(range(len(rows.codes))) if row_labels is None else row_labels,
        node: as_coordinates(likelihood.row_model.labels(columns)),
    }
    if timeline:  # ArviZ's own name for the axis of a log likelihood that is not by row
        coords[f"{name}_dim_0"] = as_coordinates(timeline.labels.tolist())
    cards = (*model.cards, len(rows.codes))
    shaped = [(expressions[at], [cards[v] for v in scopes[at]]) for at in firsts.values()]
    codes = rows.codes[:, list(columns)].astype(np.int64, order="C")
    return add_observed_rows(name, shaped, likelihood.planned(), codes, coords)
