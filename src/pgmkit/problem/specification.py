"""All that is known of a model before any number is fitted."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pgmkit.adapters.to_pgmpy import build_dynamic_network, build_model
from pgmkit.core.arrays import Bools, Floats, Scope
from pgmkit.core.cached import WithoutCaches, cached
from pgmkit.core.dimensions import Dimensions, name_dimensions
from pgmkit.core.graph import reverse, sort_dag
from pgmkit.core.labels import Label, find_nodes, listing
from pgmkit.core.model import Model, checked_table
from pgmkit.core.states import StateIndex
from pgmkit.core.tables import Tables
from pgmkit.cpds.form import Form
from pgmkit.errors import InvalidModelError
from pgmkit.problem.regression import Regression

States = Mapping[Label, tuple[Label, ...]]
Family = tuple[Label, ...]  # a node's parents and then itself, or the scope of a potential


class SuppliedTable(NamedTuple):
    """A table of the user's model, with its axes and their states in its own order."""

    scope: Scope
    states: Sequence[Sequence[Label]]
    values: Floats
    estimated_zeros: Bools | None = None  # as in ``Model``

    def aligned(self, values: np.ndarray, scope: Scope, states: Any) -> np.ndarray | None:
        """An array of this table's shape on another order of axes and states, if they pair off."""
        axes = list(map(self.scope.index, scope))
        orders: Any = [
            StateIndex(None, wanted).order_of(self.states[axis])
            for wanted, axis in zip(states, axes, strict=True)
        ]
        return None if None in orders else values.transpose(axes)[np.ix_(*orders)]


@dataclass(frozen=True, eq=False)
class Specification(WithoutCaches):
    """A *name* is a column of the frame, or would be if it were not hidden.

    The *variables* are the names, once for each slice: with n names, variable n + i is name i at a
    later step. A *node* is a variable's label: its name, or in time (name, slice). In a directed
    model factor i is the CPD of variable i, and its scope is the parents and then the variable.
    """

    names: tuple[Label, ...]
    scopes: tuple[Scope, ...]
    directed: bool
    states: States  # by name, as far as they are known
    slices: int = 1
    ties: Sequence[int] | None = None  # as ``Tables`` takes them
    # What came with the model.
    supplied: Mapping[int, SuppliedTable] = field(default_factory=dict)  # by factor
    listed_parents: Mapping[int, Scope] = field(default_factory=dict)  # in the order of the edges
    appearance: Mapping[Label, Any] = field(default_factory=dict)  # as in ``Model``
    fixed: Collection[int] = ()  # the factors that stay as supplied
    keep_zeros: bool | None = None
    forms: Mapping[int, Form] = field(default_factory=dict)  # by factor
    regressions: Sequence[Regression] = ()  # one for each of their tables, once data are read
    is_survey: bool = False  # if so, the weights are no counts
    # These hold names.
    latents: Collection[Label] = ()  # hidden wherever they have no column
    hidden: Collection[Label] = ()
    numbered: Collection[Label] = ()  # their states were only counted, so 0, 1, ... mean nothing
    counted: Collection[Label] = ()  # the latents for which only states= gave a number
    undeclared: Collection[Label] = ()  # their states are the values seen so far
    given: Collection[Label] = ()
    constants: Collection[Label] | None = None  # given, and the same throughout each sequence
    # These name columns.
    sequence: Label = None
    time: Label = None
    weights: Label = None

    @property
    def is_in_time(self) -> bool:
        return self.slices > 1

    @cached
    def nodes(self) -> tuple[Label, ...]:
        if not self.is_in_time:
            return self.names
        return tuple((name, time_slice) for time_slice in (0, 1) for name in self.names)

    @cached
    def copies(self) -> dict[Label, Scope]:
        """The variables that each name stands for, and each node."""
        count = len(self.names)
        by_name = {n: tuple(range(at, len(self.nodes), count)) for at, n in enumerate(self.names)}
        return by_name | {node: (at,) for at, node in enumerate(self.nodes)}

    def find(self, argument: Any) -> list[int]:
        """The variables of a name or a node, or of a collection of them."""
        return [variable for copies in find_nodes(self.copies, argument) for variable in copies]

    def find_names(self, argument: Any) -> tuple[Label, ...]:
        """The same as names, in the order given."""
        return tuple(dict.fromkeys(map(self.name_of, self.find(argument))))

    def name_of(self, variable: int) -> Label:
        return self.names[variable % len(self.names)]

    def labels(self, variables: Any) -> Family:
        return tuple(self.nodes[variable] for variable in variables)

    def title(self, factor: int) -> Label:
        """What a user calls a table: by its node, or a potential by its scope."""
        return self.nodes[factor] if self.directed else self.labels(self.scopes[factor])

    def regression_of(self, factor: int) -> Regression | None:
        return next((own for own in self.regressions if factor in own.factors), None)

    @property
    def tie_of(self) -> Sequence[int]:
        """By factor. Those that share a table have the same."""
        return self.ties or range(len(self.scopes))

    @cached
    def parents(self) -> list[Scope]:
        return [scope[:-1] for scope in self.scopes]

    @cached
    def parents_first(self) -> list[int]:
        """The variables in an order that the arrows follow. A cycle is an error."""
        return sort_dag(self.nodes, self.parents, reverse(self.parents))

    @cached
    def node_states(self) -> tuple[tuple[Label, ...], ...]:
        return tuple(self.states[name] for name in self.names) * self.slices

    @cached
    def tables(self) -> Tables:
        return Tables(list(map(len, self.node_states)), self.scopes, self.ties)

    @cached
    def numeric(self) -> dict[Label, Form]:
        return {self.name_of(at): form for at, form in self.forms.items() if form.is_numeric}

    @cached
    def given_variables(self) -> frozenset[int]:
        return frozenset(variable for name in self.given for variable in self.copies[name])

    @cached
    def counted_factors(self) -> list[int]:
        """All but the CPDs of given nodes, and the potentials that have no other node."""
        return [
            factor
            for factor, scope in enumerate(self.scopes)
            if not self.given_variables.issuperset(scope[-1:] if self.directed else scope)
        ]

    @cached
    def condition_columns(self) -> list[int]:
        """The positions of the given names that some counted factor reads."""
        read = {v for factor in self.counted_factors for v in self.scopes[factor]}
        return sorted({v % len(self.names) for v in read & self.given_variables})

    def supplied_table(self, factor: int) -> Floats:
        """On the factor's axes and states. It is NaN if the model has none, or has other states."""
        nodes, states = (
            self.labels(self.scopes[factor]),
            [self.node_states[v] for v in self.scopes[factor]],
        )
        if factor >= len(self.names) and self.name_of(factor) in (self.constants or ()):
            return np.eye(len(states[0]))
        if factor in self.supplied:
            if (values := self._aligned(factor, self.supplied[factor].values)) is not None:
                return checked_table(nodes, states, values, self.directed)
            if factor in self.fixed:
                raise InvalidModelError(
                    f"A fixed table has other states of {listing(nodes)} than {listing(states)}."
                )
        return np.full(list(map(len, states)), np.nan)

    def binding_zeros(self, factor: int) -> Bools | None:
        """The zeros of a supplied table that are part of the model, if it has any."""
        _, _, values, estimated = self.supplied[factor]
        is_bound = values == 0
        if self.keep_zeros is None and estimated is not None:
            is_bound &= ~estimated
        if self.keep_zeros is False or not is_bound.any():
            return None
        if (aligned := self._aligned(factor, is_bound)) is None:
            raise InvalidModelError(
                f"The table of {self.title(factor)!r} has zeros, and other states than the fit. "
                "Give the model those states, or pass keep_zeros=False to let its zeros go."
            )
        return aligned

    def _aligned(self, factor: int, values: np.ndarray) -> np.ndarray | None:
        scope = self.scopes[factor]
        return self.supplied[factor].aligned(values, scope, [self.node_states[v] for v in scope])

    def complete_tables(self) -> list[Floats]:
        """The supplied table of each factor, where all are needed."""
        if bare := [node for at, node in enumerate(self.nodes) if at not in self.supplied]:
            raise InvalidModelError(
                f"There is no table for {listing(bare)}. The first step needs one of its own where "
                "the later ones have a parent in the previous slice."
            )
        return list(map(self.supplied_table, range(len(self.scopes))))

    def entries_of(self, factors: Collection[int]) -> Bools:
        """Whether each entry is read by one of the factors."""
        is_read = np.zeros(self.tables.size, bool)
        for factor in factors:
            is_read[self.tables.spans[self.tables.table_of[factor]]] = True
        return is_read

    def model(self, entries: Floats) -> Model:
        arrays = tuple(self.tables.by_factor(entries))
        return Model(
            self.nodes, self.node_states, self.scopes, arrays, self.directed, self.appearance
        )

    def network(self, entries: Floats, estimated_zeros: Bools | None = None) -> Any:
        """The pgmpy model that goes back, whose latents are the hidden nodes."""
        marks = [] if estimated_zeros is None else self.tables.by_factor(estimated_zeros)
        marked = {factor: zeros for factor, zeros in enumerate(marks) if zeros.any()}
        model = replace(self.model(entries), estimated_zeros=marked)
        hidden = self.labels(sorted(self.find(self.hidden)))
        network = build_dynamic_network(model, hidden) if self.is_in_time else build_model(model)
        if hidden and not self.is_in_time:
            network.latents = set(hidden) if self.directed else list(hidden)
        for leaf in sorted(self.find(list(self.numeric)), reverse=True):
            del network.cpds[leaf]
            network.remove_node(self.nodes[leaf])
        return network

    def entry_lines(self) -> pd.DataFrame:
        """The lines of a summary: variable, state, given, and the entry's position.

        They are named like "P(b=0 | a=1)", "P(s=1 | previous s=0)" or, in a potential,
        "φ(a=0, b=1)".
        """
        lines, titles = [], []
        factors = [factor for factor in self.listed_factors if factor not in self.forms]
        for factor in factors:
            variable, scope = self.title(factor), self.scopes[factor]
            cells = product(*(self.node_states[member] for member in scope))
            texts = product(*self.axis_texts(factor))
            if self.directed:
                lines += [(variable, cell[-1], cell[:-1]) for cell in cells]
                titles += [
                    f"P({own} | {', '.join(up)})" if up else f"P({own})" for *up, own in texts
                ]
            else:
                lines += [(variable, cell, ()) for cell in cells]
                titles += [f"φ({', '.join(text)})" for text in texts]
        positions = np.concatenate(
            [np.zeros(0, int), *(self.tables.positions[f] for f in factors)], axis=None
        )
        labels = pd.DataFrame(lines, titles, ["variable", "state", "given"], dtype=object)
        return labels.assign(position=positions)

    @cached
    def listed_factors(self) -> list[int]:
        """All but the later copy of a table that serves all steps."""
        count, table_of = len(self.names), self.tables.table_of
        return [
            factor
            for factor, table in enumerate(table_of)
            if not (self.is_in_time and factor >= count and table == table_of[factor - count])
        ]

    def axis_texts(self, factor: int) -> list[list[str]]:
        """For each axis of a table, a text such as "a=0" for each state."""
        count, scope, dimensions = len(self.names), self.scopes[factor], self._dimensions
        prefixes = ["previous " if v < count <= factor and self.is_in_time else "" for v in scope]
        # Where the later steps have another table that would read the same.
        if (
            self.is_in_time
            and factor + count in self.listed_factors
            and min(self.scopes[factor + count]) >= count
        ):
            prefixes[-1] = "first "
        names = [dimensions.of_table[self.name_of(variable)][0] for variable in scope]
        return [
            [f"{prefix}{name}={state}" for state in dimensions.shown[name]]
            for prefix, name in zip(prefixes, names, strict=True)
        ]

    @cached
    def _dimensions(self) -> Dimensions:
        return name_dimensions(self.states, dict.fromkeys(self.names, ()))

    def by_line(self, columns: Mapping[str, Any]) -> pd.DataFrame:
        """A summary, from arrays by entry."""
        lines = self.entry_lines()
        positions = lines.pop("position")
        return lines.assign(**{name: values[positions] for name, values in columns.items()})

    def entry_name(self, position: int) -> str:
        lines = self.entry_lines()
        return lines.index[lines["position"] == position][0]
