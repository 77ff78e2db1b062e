"""The CPDs of a network by name, and where each lies among the flat entries.

A *family* is a node's parents and then the node: the axes of its CPD. Tied nodes have one table
between them, and the first of them is its *owner*.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from pgmkit.core.arrays import Floats
from pgmkit.core.cached import cached
from pgmkit.core.dimensions import Dimensions, name_dimensions
from pgmkit.core.labels import Label
from pgmkit.core.model import Model
from pgmkit.core.tables import Tables
from pgmkit.fitting.counting import rearrange
from pgmkit.fitting.structure import Family, States


class Families:
    """``ties`` is by node, as ``Tables`` takes it."""

    def __init__(
        self, parents: Mapping[Label, Family], states: States, ties: Sequence[int] | None
    ) -> None:
        self.parents, self.states, self.nodes = parents, states, tuple(parents)
        self.scopes = [(*above, node) for node, above in parents.items()]
        index = {node: at for at, node in enumerate(parents)}
        numbered = [tuple(index[node] for node in scope) for scope in self.scopes]
        self.tables = Tables([len(states[node]) for node in parents], numbered, ties)
        self.owners = [self.nodes[factors[0]] for factors in self.tables.factors_of]

    @cached
    def names(self) -> Dimensions:
        return name_dimensions(self.states, self.parents)

    def entry_name(self, position: int) -> str:
        """Such as "P(G=0 | I=1, D=0)"."""
        table = np.searchsorted(self.tables.starts, position, "right") - 1
        return self.names.entries(self.owners[table])[position - self.tables.starts[table]]

    def tied_scopes(self) -> set[frozenset[Family]]:
        groups = (factors for factors in self.tables.factors_of if len(factors) > 1)
        return {frozenset(self.scopes[factor] for factor in factors) for factors in groups}

    def by_node(self, entries: np.ndarray) -> dict[Label, np.ndarray]:
        return dict(zip(self.nodes, self.tables.by_factor(entries), strict=True))

    def network(self, entries: Floats) -> Model:
        states = tuple(self.states[node] for node in self.nodes)
        cpds = tuple(self.tables.by_factor(entries))
        return Model(self.nodes, states, self.tables.scopes, cpds, directed=True)

    def rearranged(self, table: np.ndarray, node: Label, old: Families) -> np.ndarray:
        """The node's table, from one on the axes and among the states that ``old`` gives it."""
        before, after = ((*families.parents[node], node) for families in (old, self))
        return rearrange(table, before, old.states, after, self.states)
