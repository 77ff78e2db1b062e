"""Two-slice models, whose nodes are (name, 0) for the first step and (name, 1) for any later one.

In numbers, a model of n names has 2n variables: slice 0 and then slice 1, each in the names' order.
Factor i is the CPD of variable i.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from pgmkit.adapters.from_pgmpy import has_tables, read_graph, read_model
from pgmkit.adapters.to_pgmpy import build_bare_network, build_model
from pgmkit.core.arguments import whole_number
from pgmkit.core.arrays import Scope
from pgmkit.core.graph import Graph, make_graph
from pgmkit.core.labels import Label, listing
from pgmkit.core.memory import check_memory, memory_limit
from pgmkit.core.model import Model
from pgmkit.errors import InvalidModelError

Node = tuple[Label, int]

_BYTES_PER_UNROLLED_NODE = 3_000  # a rough allowance for pgmpy's graph and CPD objects


class TwoSlices(NamedTuple):
    """A two-slice graph with both copies of every node."""

    names: list[Label]
    scopes: list[Scope]  # by variable: its parents, and then itself
    ties: list[int]  # as ``Tables`` takes them
    sources: list[Node]  # by variable: the user's node that gave its parents, in their order

    @property
    def nodes(self) -> list[Node]:
        return [(name, time_slice) for time_slice in (0, 1) for name in self.names]


def read_slices(
    parents: Mapping[Any, Sequence[Any]], with_tables: Collection[Label] = ()
) -> TwoSlices:
    """From each node's parents. A copy that is left out takes the other's parents within a slice.

    So does a copy with neither parents nor a table, which a graph has merely as someone's parent,
    if the node has no parent in the previous slice.
    """
    odd = [node for node in parents if not _is_in_a_slice(node)]
    if odd or not parents:
        raise InvalidModelError(
            "With time=, the model must have two slices: every node is (name, 0) for the first "
            f"step, or (name, 1) for the later ones. These are not: {listing(odd)}."
        )
    names = list(dict.fromkeys(name for name, _ in parents))
    number = {(name, s): s * len(names) + at for s in (0, 1) for at, name in enumerate(names)}
    scopes, ties, sources = list[Scope](), list[int](), list[Node]()
    for name, time_slice in number:
        node, other = (name, time_slice), (name, 1 - time_slice)
        if time_slice == 0 and (later := [p for p in parents.get(node, ()) if p[1] == 1]):
            raise InvalidModelError(f"The edge from {later[0]!r} to {node!r} goes back in time.")
        looks_back = any(parent[1] == 0 for parent in parents.get((name, 1), ()))
        is_stated = node in with_tables or parents.get(node) or (node in parents and looks_back)
        source = node if is_stated or other not in parents else other
        above = parents[source]
        if source != node:
            above = [(parent, time_slice) for parent, of in above if of == source[1]]
        scope = tuple(number[member] for member in (*above, node))
        tie = len(scopes)
        if time_slice == 1 and not looks_back:
            first = scopes[tie - len(names)]
            if {v + len(names) for v in first} == set(scope):
                tie -= len(names)
        scopes.append(scope)
        ties.append(tie)
        sources.append(source)
    # Tied factors pair their axes in order, so both copies list their parents alike.
    scopes = [
        scope if tie == at else tuple(v + len(names) for v in scopes[tie])
        for at, (scope, tie) in enumerate(zip(scopes, ties, strict=True))
    ]
    slices = TwoSlices(names, scopes, ties, sources)
    _graph_of(slices.nodes, scopes)  # the copied edges may have closed a cycle
    return slices


def with_both_slices(model: Model) -> tuple[TwoSlices, Model]:
    """The model on all 2n variables. Where it gives both copies a table, each keeps its own."""
    if not model.directed:
        raise InvalidModelError("With time=, the model must be a Bayesian network of two slices.")
    parents = dict(zip(model.nodes, map(model.labels, model.parents), strict=True))
    slices = read_slices(parents, model.index)
    states = [model.states[model.index[slices.sources[at]]] for at in range(len(slices.names))] * 2
    nodes, tables = slices.nodes, []
    for node, source, scope in zip(nodes, slices.sources, slices.scopes, strict=True):
        given = model.scopes[model.index[source]]
        if len(given) != len(scope):
            raise InvalidModelError(
                f"There is no table for {node!r}. The first step needs one of its own, since "
                f"{source!r} has a parent in the previous slice."
            )
        table = model.tables[model.index[source]]
        shift = 0 if source == node else source[1] - node[1]
        members = [model.index[name, s + shift] for name, s in (nodes[v] for v in scope)]
        table = table.transpose([given.index(member) for member in members])
        for axis, (member, variable) in enumerate(zip(members, scope, strict=True)):
            found, wanted = model.states[member], states[variable]
            if set(found) != set(wanted):
                raise InvalidModelError(
                    f"The two slices disagree on the states of {nodes[variable]!r}: "
                    f"{listing(wanted)} in one, and {listing(found)} in the other."
                )
            table = table.take([found.index(state) for state in wanted], axis)
        tables.append(table)
    return slices, Model(tuple(nodes), tuple(states), tuple(slices.scopes), tuple(tables), True)


def one_step(model: Model) -> Model:
    """The nodes of a model with both slices, under their bare names and without tables."""
    names = tuple(dict.fromkeys(name for name, _ in list[Any](model.nodes)))
    return Model(names, model.states[: len(names)], (), (), True)


def unroll(model: Any, steps: int) -> Any:
    """A two-slice model as a plain network, with a copy of each node for each step.

    Parameters
    ----------
    model : DynamicBayesianNetwork, or a DAG or Bayesian network on (name, 0) and (name, 1)
    steps : int

    Returns
    -------
    DiscreteBayesianNetwork
        On the nodes (name, step), from step 0, and with CPDs if the model has them.

    Examples
    --------
    >>> import pgmkit as pk
    >>> tables = {("rain", 0): [0.5, 0.5], ("rain", 1): [[0.9, 0.1], [0.3, 0.7]]}
    >>> weather = pk.bayesian_network(tables, parents={("rain", 1): [("rain", 0)]})
    >>> engine = pk.CliqueTreeInference(pk.unroll(weather, 3))
    >>> engine.query([("rain", 2)], {("rain", 0): 1}).values.round(2)
    array([0.48, 0.52])

    Cost: linear in the steps. Fitting and inference need no unrolling: pass them ``time=``, which
    is much quicker. Reference: Koller and Friedman (2009), section 6.2.2.
    """
    steps, both = whole_number(steps, "steps", 1), None
    if has_tables(model):
        slices, both = with_both_slices(read_model(model))
    else:
        graph = read_graph(model)
        if not graph.directed:
            raise InvalidModelError("Only a directed model of two slices can be unrolled.")
        slices = read_slices(dict(zip(graph.nodes, map(graph.labels, graph.parents), strict=True)))
    count, entries = len(slices.names), sum(table.size for table in both.tables) if both else 0
    needed = steps * (count * _BYTES_PER_UNROLLED_NODE + 8 * entries)
    check_memory(
        needed, memory_limit(None), f"Unrolling {steps:,} steps", " or pass time= in its place"
    )
    nodes = tuple((name, step) for step in range(steps) for name in slices.names)
    scopes = slices.scopes[:count] + [
        tuple(v + step * count for v in scope)
        for step in range(steps - 1)
        for scope in slices.scopes[count:]
    ]
    if both is None:
        return build_bare_network(_graph_of(nodes, scopes))
    tables = both.tables[:count] + both.tables[count:] * (steps - 1)
    return build_model(Model(nodes, both.states[:count] * steps, tuple(scopes), tables, True))


def _graph_of(nodes: Sequence[Label], scopes: Sequence[Scope]) -> Graph:
    children = {node: list[Label]() for node in nodes}
    for *parents, node in scopes:
        for parent in parents:
            children[nodes[parent]].append(nodes[node])
    return make_graph(children, directed=True)


def _is_in_a_slice(node: Any) -> bool:
    return isinstance(node, tuple) and len(node) == 2 and node[1] in (0, 1)
