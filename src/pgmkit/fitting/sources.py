"""The data of a fit: independent rows, or sequences. All that differs between the two is here."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import xlogy

from pgmkit.adapters.partitions import Partitions
from pgmkit.adapters.to_pgmpy import build_dynamic_network, build_model
from pgmkit.core.arrays import Floats, Scope
from pgmkit.core.labels import Label
from pgmkit.core.memory import Budget
from pgmkit.core.model import Model
from pgmkit.core.rows import Rows, stack_rows
from pgmkit.core.tables import Tables
from pgmkit.errors import ImpossibleEvidenceError, PgmkitError
from pgmkit.fitting import in_time
from pgmkit.fitting.counting import observe, table_shapes
from pgmkit.fitting.data import Data, EncodedRows, Reading, read_data
from pgmkit.fitting.expectation import Expectation, row_planner
from pgmkit.fitting.problem import MOST_CELLS_KEPT, only_given
from pgmkit.fitting.space import ParameterSpace
from pgmkit.fitting.structure import Structure
from pgmkit.fitting.ties import paired_states
from pgmkit.inference.clashes import impossible
from pgmkit.inference.evidence import evidence_of
from pgmkit.sequences.likelihood import SequenceLikelihood

# Most of these are the steps that L-BFGS remembers.
_COPIES_FOR_EM, _COPIES_FOR_LBFGS = 60, 90
_MOST_CELLS_COUNTED = 10**6  # past this, no data could fill the table, and its zeros do not matter


class RowSource:
    """Reads a frame, and with it the last of the states. Only distinct rows leave their partitions.

    ``size`` is the weight of the rows that observe something. ``rows`` are the distinct ones, or
    None if they are too many to keep, and ``conditions`` are those rows' given nodes.
    """

    def __init__(
        self,
        frame: Any,
        reading: Reading,
        structure: Structure,
        ties: list[int],
        given: frozenset[int],
    ) -> None:
        self.frame, self.reading, self.structure, self.given = frame, reading, structure, given
        data = self._read()
        # Tied nodes must list their states in one order.
        self.states = paired_states(structure.scopes, ties, data.states)
        if self.states != data.states:
            self.reading = reading._replace(states=self.states)
            data = self._read()
        copies = _COPIES_FOR_EM if structure.directed else _COPIES_FOR_LBFGS
        table_shapes(structure.scopes, self.states, reading.limit, copies)
        cards = [len(self.states[node]) for node in structure.nodes]
        self.tables = Tables(cards, structure.in_numbers(structure.scopes), ties)
        self.hidden, self.copies = data.hidden, list[Scope]()
        self._gather(data.pieces)

    def model(self, entries: Floats) -> Model:
        nodes, states = tuple(self.structure.nodes), tuple(self.states.values())
        arrays = tuple(self.tables.by_factor(entries))
        return Model(nodes, states, self.tables.scopes, arrays, self.structure.directed)

    def network(self, model: Model) -> Any:
        network = build_model(model)
        if self.hidden:
            in_order = [node for node in network if node in self.hidden]
            network.latents = set(in_order) if model.directed else in_order
        return network

    def deviance(self, log_likelihood: float) -> float | None:
        """The saturated model gives each distinct row its share of the rows with its conditions."""
        if not self._is_complete:
            return None
        within, across = (
            xlogy(part.weights, part.weights / self.size).sum()
            for part in (self.rows, self.conditions)
        )
        return max(0.0, 2 * float(within - across - log_likelihood))

    def free_cells(self, space: ParameterSpace, budget: Budget) -> int:
        """The saturated model's parameters: for each set of conditions, its cells less one."""
        is_seen, sets = self.observed.gaps < self.observed.rows, len(self.conditions.weights)
        seen = set(np.flatnonzero(is_seen).tolist()) - self.given
        cells = sets * math.prod(self.tables.cards[v] for v in seen)
        if is_seen.all() and not space.support.all() and cells <= _MOST_CELLS_COUNTED:
            # With a 1 for each entry that may occur, a row's mass is its number of possible cells.
            likelihood = row_planner(replace(space, directed=False), budget).lay(*self.conditions)
            cells = round(np.exp(likelihood.scores(space.support.astype(float)).log_masses).sum())
        return cells - sets

    def ruled_out(self, space: ParameterSpace, entries: Floats, budget: Budget) -> PgmkitError:
        """The error for the first row that has no mass, where it is known that there is one."""
        row = Expectation(self.partitions, space, budget).impossible_row(entries)
        assert row is not None
        where = f"Row {row[0]} is ruled out by zeros in the model or the prior. "
        return impossible(self.model(entries), evidence_of(row[1]), budget, where)

    def _read(self) -> Data:
        return read_data(self.frame, self.reading)

    def _gather(self, partitions: Partitions) -> None:
        self.partitions = partitions.transformed(partial(_informative_rows, self.given))
        self.observed = observed = observe(self.partitions, self.tables)
        self.size = observed.weight
        self._is_complete = not (
            observed.gaps % max(observed.rows, 1)
        ).any()  # but for hidden nodes
        is_kept = self._is_complete or observed.rows * len(self.states) <= MOST_CELLS_KEPT
        self.rows: Any = self._distinct(lambda rows: rows.distinct().rows) if is_kept else None
        self.conditions: Any = self._distinct(partial(only_given, given=self.given))

    def _distinct(self, function: Callable[[Rows], Rows]) -> Rows:
        """Here, the distinct rows that a function leaves of all the partitions."""
        parts = list(self.partitions.collect(lambda partition: function(partition.rows)))
        return parts[0] if len(parts) == 1 else stack_rows(parts).distinct().rows


class SequenceSource(RowSource):
    """The same for a long frame. ``rows`` are the distinct sequences, and ``size`` counts steps."""

    def __init__(self, *arguments: Any, sequence: Label, time: Label) -> None:
        self.sequence, self.time = sequence, time
        super().__init__(*arguments)

    def network(self, model: Model) -> Any:
        return build_dynamic_network(model, self.hidden)

    def deviance(self, log_likelihood: float) -> None:
        return None

    def free_cells(self, space: ParameterSpace, budget: Budget) -> int:
        """For each path of the given nodes, the cells of the longest sequence's table less one.

        No data could fill more than 2**53 cells, so the count stops there.
        """
        seen = set(np.flatnonzero(self.rows.codes.max(axis=0) >= 0).tolist()) - self.given
        each_step = math.prod(self.tables.cards[name] for name in seen)
        cells = min(each_step ** int(min(self.rows.lengths.max(), 53)), 2**53)
        return (cells - 1) * (len(self.conditions.lengths) if self.given else 1)

    def ruled_out(self, space: ParameterSpace, entries: Floats, budget: Budget) -> PgmkitError:
        _, timeline, sequences = in_time.read_steps(
            self.frame, self.reading, self.sequence, self.time
        )
        likelihood = SequenceLikelihood(row_planner(space, budget), len(self.copies), sequences)
        is_counted = sequences.weights.repeat(sequences.lengths) > 0
        step = int((likelihood.impossible_steps(entries) & is_counted).argmax())
        return ImpossibleEvidenceError(
            f"{timeline.name(step)} is ruled out by zeros in the model or the prior, given the "
            "steps before it. Correct the row, or give those entries small values."
        )

    def _read(self) -> Data:
        return in_time.read_sequences(self.frame, self.reading, self.sequence, self.time)

    def _gather(self, partitions: Partitions) -> None:
        (sequences,), self.copies = partitions.pieces, in_time.copies_of(self.tables)
        self.observed = in_time.observe_steps(sequences, self.tables)
        counted = [name for name in range(len(self.copies)) if name not in self.given]
        is_seen = (sequences.codes[:, counted] >= 0).any(axis=1)
        self.size = float(sequences.weights.repeat(sequences.lengths) @ is_seen)
        self.rows, self.conditions = sequences.distinct(), only_given(sequences, self.given)
        self.partitions = Partitions([self.rows])


def _informative_rows(given: frozenset[int], partition: EncodedRows) -> EncodedRows:
    """Without the rows that observe nothing but what is given, whose likelihood is always 1."""
    is_informative = np.zeros(len(partition.index), bool)
    for variable, column in enumerate(partition.rows.codes.T):
        if variable not in given:
            is_informative |= column >= 0
    if is_informative.all():
        return partition
    return EncodedRows(partition.rows.take(is_informative), partition.index[is_informative])
