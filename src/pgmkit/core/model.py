"""The snapshot of a model: labels, integer scopes and validated float64 tables."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from pgmkit.core.arrays import Bools, Floats, Scope
from pgmkit.core.cached import WithoutCaches, cached
from pgmkit.core.graph import Graph, join_scopes, make_graph, reverse, sort_dag
from pgmkit.core.labels import Label, find_node, listing
from pgmkit.core.states import StateIndex
from pgmkit.errors import InvalidModelError

# What pgmpy's check_model allows: numpy.allclose with atol=0.01 and the default rtol.
ROW_TOLERANCE = 0.01 + 1e-5


@dataclass(frozen=True, eq=False)
class Model(WithoutCaches):
    """A product of tables. The axes of ``tables[i]`` follow ``scopes[i]``.

    In a directed model table ``i`` is the CPD of node ``i``, and its scope is the parents in
    their declared order and then the node. Every node is in at least one scope.

    ``appearance`` has, for the nodes that have either, a display name under "label" and an (x, y)
    under "pos", with y upwards. ``estimated_zeros`` has, for the tables that have any, which zeros
    a fit estimated. Any other zero is part of the model.
    """

    nodes: tuple[Label, ...]
    states: tuple[tuple[Label, ...], ...]
    scopes: tuple[Scope, ...]
    tables: tuple[Floats, ...]
    directed: bool
    appearance: Mapping[Label, Mapping[str, Any]] = field(default_factory=dict)
    estimated_zeros: Mapping[int, Bools] = field(default_factory=dict)

    @cached
    def index(self) -> dict[Label, int]:
        return {label: node for node, label in enumerate(self.nodes)}

    @cached
    def state_index(self) -> list[StateIndex]:
        return list(map(StateIndex, self.nodes, self.states))

    @cached
    def cards(self) -> tuple[int, ...]:
        return tuple(map(len, self.states))

    @cached
    def parents(self) -> list[Scope]:
        """Meaningful in a directed model only."""
        return [scope[:-1] for scope in self.scopes]

    @cached
    def is_two_slice(self) -> bool:
        """Whether every node is (name, 0) or (name, 1), and some node is the former."""
        slices = {node[1:] if isinstance(node, tuple) else None for node in self.nodes}
        return (0,) in slices and slices <= {(0,), (1,)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Pickles of pgmkit 0.1 also hold what was cached, in the forms of that release.
        vars(self).update({field.name: state.get(field.name, {}) for field in fields(self)})

    def labels(self, nodes: Iterable[int]) -> list[Label]:
        return [self.nodes[node] for node in nodes]

    def parents_first(self) -> Sequence[int]:
        """The nodes of a directed model in an order that its arrows follow."""
        return sort_dag(self.nodes, self.parents, reverse(self.parents))

    def edges_of(self, graph: Graph) -> list[tuple[int, int]]:
        """The edges of a graph on the same labels, in this model's numbers."""
        return [(self.index[a], self.index[b]) for a, b in map(graph.labels, graph.edges())]

    def graph(self) -> Graph:
        """The graph that the scopes imply. It numbers the nodes in its own order."""
        links = (
            reverse(self.parents) if self.directed else join_scopes(len(self.nodes), self.scopes)
        )
        successors = dict(zip(self.nodes, map(self.labels, links), strict=True))
        return make_graph(successors, directed=self.directed)


def make_model(
    states: Mapping[Label, Iterable[Label]],
    factors: Iterable[tuple[Sequence[Label], Any]],
    *,
    directed: bool,
    rescale: bool = True,
) -> Model:
    """Validate and copy labelled tables. The keys of ``states`` are the nodes, in order.

    A CPD's scope ends in its node. With ``rescale=False`` rows that nearly sum to 1 are checked
    but keep their bits, as files need. An undirected model's unused node gets a table of ones.
    """
    nodes = tuple(states)
    index = {label: node for node, label in enumerate(nodes)}
    names = tuple(checked_states(label, states[label]) for label in nodes)
    scopes: list[Scope] = []
    tables: list[Floats] = []
    for labels, values in factors:
        scope = tuple([find_node(index, label) for label in labels])
        table = checked_table(labels, [names[node] for node in scope], values, directed, rescale)
        scopes.append(scope)
        tables.append(table)
    if directed:
        by_node = _one_cpd_each(nodes, scopes)
        scopes, tables = [scopes[i] for i in by_node], [tables[i] for i in by_node]
        parents = [scope[:-1] for scope in scopes]
        sort_dag(nodes, parents, reverse(parents))
    else:
        for node in sorted(set(range(len(nodes))).difference(*scopes)):
            scopes.append((node,))
            tables.append(np.ones(len(names[node])))
    return Model(nodes, names, tuple(scopes), tuple(tables), directed)


def checked_states(node: Label, states: Iterable[Label]) -> tuple[Label, ...]:
    if isinstance(states, str | set | frozenset) or not isinstance(states, Iterable):
        raise InvalidModelError(f"The states of {node!r} must be a list, not {states!r}.")
    names = tuple(states)
    if not names:
        raise InvalidModelError(f"{node!r} has no states.")
    try:
        distinct = len(set(names))
    except TypeError:
        raise InvalidModelError(f"The states of {node!r} must be hashable: {names!r}.") from None
    if distinct < len(names):
        repeated = Counter(names).most_common(1)[0][0]
        raise InvalidModelError(f"{node!r} lists the state {repeated!r} more than once.")
    return names


def table_name(scope: Sequence[Label], directed: bool) -> str:
    return f"The table of {scope[-1]!r}" if directed else f"The potential on ({listing(scope)})"


def as_table(values: Any, scope: Sequence[Label], directed: bool) -> Floats:
    """A fresh float64 copy in C order."""
    try:
        if np.iscomplexobj(values):
            raise TypeError("it holds complex numbers")
        return np.array(values, dtype=np.float64, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise InvalidModelError(
            f"{table_name(scope, directed)} is not a rectangular array of numbers: {error}"
        ) from None


def checked_table(
    scope: Sequence[Label],
    states: Sequence[Sequence[Label]],
    values: Any,
    directed: bool,
    rescale: bool = True,
) -> Floats:
    if len(set(scope)) < len(scope):
        repeated = Counter(scope).most_common(1)[0][0]
        raise InvalidModelError(f"{table_name(scope, directed)} names {repeated!r} more than once.")
    table = as_table(values, scope, directed)
    shape = tuple(map(len, states))
    if table.shape != shape:
        raise InvalidModelError(
            f"{table_name(scope, directed)} has shape {table.shape}, but the states of "
            f"{listing(scope)} call for {shape}."
        )
    # NaN fails both comparisons. An infinite CPD entry is caught by its row's sum.
    if not (table.min() >= 0 and (directed or table.max() < np.inf)):
        at = tuple(np.argwhere(~(np.isfinite(table) & (table >= 0)))[0])
        raise InvalidModelError(
            f"{table_name(scope, directed)} holds {table[at]} at {_cell(scope, states, at)}; "
            "entries must be finite and not negative."
        )
    if directed:
        _check_rows(scope, states, table, rescale)
    return table


def _check_rows(
    scope: Sequence[Label], states: Sequence[Sequence[Label]], table: Floats, rescale: bool
) -> None:
    sums = table.sum(axis=-1, keepdims=True)
    errors = np.abs(sums - 1)
    worst = errors.max()
    if worst > ROW_TOLERANCE:
        at = np.unravel_index(errors.argmax(), errors.shape)
        row = f"its row for {_cell(scope, states, at[:-1])}" if len(scope) > 1 else "its row"
        raise InvalidModelError(
            f"{table_name(scope, True)} is not a distribution: {row} sums to {sums[at]:.6g}, not 1."
        )
    # Dividing by a sum that is 1 up to rounding would only disturb the user's last bits.
    if rescale and worst > 1e-15:
        table /= sums


def _cell(scope: Sequence[Label], states: Sequence[Sequence[Label]], at: Sequence[Any]) -> str:
    return ", ".join(f"{scope[axis]!r}={states[axis][code]!r}" for axis, code in enumerate(at))


def _one_cpd_each(nodes: Sequence[Label], scopes: Sequence[Scope]) -> list[int]:
    """For each node, the position of its CPD."""
    found: dict[int, int] = {}
    for position, scope in enumerate(scopes):
        if found.setdefault(scope[-1], position) != position:
            raise InvalidModelError(f"{nodes[scope[-1]]!r} has more than one table.")
    missing = [label for node, label in enumerate(nodes) if node not in found]
    if missing:
        raise InvalidModelError(f"There is no table for {listing(missing)}.")
    return [found[node] for node in range(len(nodes))]


def spread(table: np.ndarray, scope: Sequence[int], onto: Sequence[int]) -> np.ndarray:
    """A view of a table that broadcasts against one whose axes follow ``onto``."""
    axes = [scope.index(node) for node in onto if node in scope]
    return table.transpose(axes)[tuple(slice(None) if node in scope else None for node in onto)]
