"""The way in: pgmpy and networkx objects become validated snapshots.

Classes are recognised by name, because importing pgmpy takes seconds and a networkx graph or a
snapshot read from a file does not need it.

A ``DynamicBayesianNetwork`` wraps each of its nodes in an object. Here they become the tuples
``(name, slice)``, so that it reads as any other two-slice network does.
"""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import replace
from itertools import combinations
from operator import itemgetter
from typing import Any

import numpy as np

from pgmkit.core.arrays import Bools, Floats
from pgmkit.core.graph import Graph, Links, is_acyclic, join_scopes, make_graph
from pgmkit.core.labels import Label, in_canonical_order, listing
from pgmkit.core.model import Model, checked_states, make_model
from pgmkit.core.states import StateIndex
from pgmkit.errors import InvalidModelError

# A table's variables, the states of each, and its values.
Factor = tuple[list[Label], list[list[Label]], Floats]


class DynamicNode(tuple):
    """A tuple (name, slice) in all but one respect: it keeps the attributes of pgmpy's class."""

    node, time_slice = property(itemgetter(0)), property(itemgetter(1))


def is_a(source: Any, class_name: str) -> bool:
    return any(cls.__name__ == class_name for cls in type(source).__mro__)


def has_tables(source: Any) -> bool:
    """Whether this stands for a distribution, rather than for a graph alone."""
    source = _unwrapped(source)
    return (
        isinstance(source, Model)
        or is_a(source, "DiscreteFactor")
        or bool(getattr(source, "cpds", None) or getattr(source, "factors", None))
    )


def read_graph(source: Any) -> Graph:
    """The graph over the variables. Tables are not looked at."""
    if isinstance(source, Graph):
        return source
    if is_a(source, "CliqueTree"):
        return _graph_of_cliques(source.cliques)
    source = _unwrapped(source)
    if isinstance(source, Model):
        return source.graph()
    if not is_a(source, "Graph"):
        advice = _way_in(source)
        if isinstance(source, list | tuple | Set):
            advice = " For edges, pass nx.DiGraph(edges), or nx.Graph(edges) if undirected."
        raise InvalidModelError(f"Expected a pgmpy or networkx graph, not {_kind(source)}.{advice}")
    if is_a(source, "ClusterGraph"):
        return _graph_of_cliques(source.nodes)
    if is_a(source, "FactorGraph"):
        alone = ([node] for node in _variables_of_factor_graph(source))
        return _graph_of_cliques([*alone, *(factor.variables for factor in source.factors)])
    if is_a(source, "PDAG") and source.undirected_edges:
        raise InvalidModelError(
            "This PDAG has undirected edges, so it is neither a DAG nor an undirected graph. "
            "Pass one of the DAGs that it stands for, such as its to_dag()."
        )
    if _is_mixed(source):
        raise InvalidModelError(
            f"The edges of {_kind(source)} carry marks, such as bidirected arrows, so it is "
            "neither a DAG nor an undirected graph. Pass a DAG with the latent nodes in it."
        )
    if is_a(source, "DynamicBayesianNetwork"):
        children: dict = {
            DynamicNode(node): map(tuple, below) for node, below in source.adjacency()
        }
        return make_graph(children, directed=True)
    if hasattr(source, "get_children") and not source.is_directed():  # its arrows are marks
        return make_graph({node: source.get_children(node) for node in source}, directed=True)
    return make_graph(dict(source.adjacency()), directed=source.is_directed())


def read_pdag(source: Any) -> tuple[Graph, list[tuple[int, int]]]:
    """A snapshot of the arrows, and the undirected edges."""
    if source.is_directed():
        # pgmpy 1.1 holds an undirected edge as two arrows. Its add_edge skips directed_edges.
        arrows = {(a, b) for a, b in source.edges() if a == b or a not in source[b]}
    else:  # Later it is an undirected multigraph, with marks on the edges.
        arrows = set(source.directed_edges)
    graph = make_graph(
        {a: [b for b in source[a] if (a, b) in arrows] for a in source}, directed=True
    )
    others = (edge for edge in source.edges() if arrows.isdisjoint([edge, edge[::-1]]))
    ends = (sorted(map(graph.index.__getitem__, edge)) for edge in others)
    return graph, sorted({(a, b) for a, b in ends})


def view_dag(source: Any) -> tuple[Links, Links] | None:
    """A networkx DAG's own maps to parents and to children, which must not be changed.

    For work so light that a snapshot would cost more. None if the source is anything else, a
    graph with a cycle included, so that ``read_graph`` is left to name any fault.
    """
    if (
        not is_a(source, "DiGraph")
        or source.is_multigraph()  # whose edges may carry marks
        or not is_acyclic(source._pred, source._succ)
    ):
        return None
    return source._pred, source._succ


def read_dag(source: Any) -> Graph:
    graph = read_graph(source)
    if not graph.directed:
        raise InvalidModelError(f"Expected a directed graph, but {_kind(source)} is undirected.")
    return graph


def read_model(source: Any, *, rescale: bool = True) -> Model:
    """A network, factor graph, junction tree or joint table, with its tables."""
    source = _unwrapped(source)
    if isinstance(source, Model):
        return source
    if is_a(source, "TabularCPD") and len(source.variables) > 1:
        raise InvalidModelError(
            f"The CPD of {source.variable!r} is conditional, so it is not a joint distribution."
        )
    if is_a(source, "DiscreteFactor"):
        return _read_factors(source.variables, [source])
    if not (is_a(source, "Graph") or is_a(source, "CliqueTree")):
        raise InvalidModelError(
            f"Expected a pgmpy model or joint table, not {_kind(source)}.{_way_in(source)}"
        )
    if not has_tables(source):
        raise InvalidModelError(f"This {type(source).__name__} has no tables, and they are needed.")
    if hasattr(source, "cpds"):
        return _annotated(_read_bayesian_network(source, rescale), source, source.cpds)
    if is_a(source, "FactorGraph"):
        return _read_factors(_variables_of_factor_graph(source), source.factors)
    if is_a(source, "ClusterGraph"):
        return _read_factors([node for clique in source for node in clique], source.factors)
    model = _read_factors(list(source), source.factors)
    neighbors = dict(source.adjacency())
    for scope in map(model.labels, model.scopes):
        for a, b in combinations(scope, 2):
            if b not in neighbors[a]:
                raise InvalidModelError(
                    f"A potential joins {a!r} and {b!r}, but the graph has no such edge."
                )
    return _annotated(model, source, source.factors)


def read_appearance(graph: Any) -> Mapping[Label, Mapping[str, Any]]:
    """The display names and positions among a graph's node attributes."""
    if isinstance(graph, Model):
        return graph.appearance
    return {
        plain_node(node): {key: known[key] for key in ("label", "pos") if key in known}
        for node, known in graph.nodes.items()
        if "label" in known or "pos" in known
    }


def read_latents(source: Any) -> list[Label]:
    return in_canonical_order(map(plain_node, getattr(source, "latents", None) or ()))


def read_estimated_zeros(factor: Any) -> Bools:
    """On the factor's own axes. The mark lists cells by name, so reordering leaves it true."""
    is_marked = np.zeros(factor.values.shape, bool)
    if marks := getattr(factor, "estimated_zeros", None):
        scope, states, values = read_factor(factor)
        for cell in np.argwhere(values == 0).tolist():
            named = zip(
                scope, (names[at] for names, at in zip(states, cell, strict=True)), strict=True
            )
            is_marked[tuple(cell)] = frozenset(named) in marks
    return is_marked


def plain_node(node: Any) -> Label:
    return tuple(node) if type(node).__name__ == "DynamicNode" else node


def read_factor(factor: Any) -> Factor:
    """A factor's variables, the states of each, and its values (not a copy)."""
    if not is_a(factor, "DiscreteFactor"):
        raise InvalidModelError(f"Expected a TabularCPD or DiscreteFactor, not {_kind(factor)}.")
    values = np.asarray(factor.values)
    names = factor.state_names
    states = [
        list(names[node] if node in names else range(card))
        for node, card in zip(factor.variables, factor.cardinality.tolist(), strict=True)
    ]
    for node, listed, length in zip(factor.variables, states, values.shape, strict=False):
        if len(listed) != length:
            raise InvalidModelError(
                f"A table names {len(listed)} states of {node!r}, but has entries for {length}."
            )
    return list(map(plain_node, factor.variables)), states, values


def _unwrapped(source: Any) -> Any:
    """The graph inside a ``Triangulation``, or the factors inside a ``CliqueTree``."""
    if is_a(source, "CliqueTree") and source._chordal.model:
        return replace(source._chordal.model, directed=False)
    return source.graph if is_a(source, "Triangulation") else source


def _annotated(model: Model, source: Any, factors: Sequence[Any]) -> Model:
    """With what the source knows beside its numbers."""
    zeros, declared = {}, dict(zip(model.nodes, model.states, strict=True))
    for at, factor in enumerate(factors):
        if getattr(factor, "estimated_zeros", None):
            scope, states, _ = read_factor(factor)
            at = model.index[scope[0]] if model.directed else at
            marks = _aligned(scope, states, read_estimated_zeros(factor), declared)
            zeros[at] = marks.transpose(list(map(scope.index, model.labels(model.scopes[at]))))
    return replace(model, appearance=read_appearance(source), estimated_zeros=zeros)


def _aligned(
    scope: list[Label], states: list[list[Label]], values: np.ndarray, declared: dict[Label, Any]
) -> np.ndarray:
    """A table, from its own states to those declared. It declares those of any new node."""
    for axis, (node, found) in enumerate(zip(scope, states, strict=True)):
        wanted = declared.setdefault(node, found)
        if found == list(wanted):
            continue
        order = StateIndex(node, checked_states(node, wanted)).order_of(found)
        if order is None:
            raise InvalidModelError(
                f"The tables disagree on the states of {node!r}: "
                f"{listing(wanted)} in one, and {listing(found)} in another."
            )
        values = values.take(order, axis=axis)
    return values


def read_cpds(network: Any) -> list[Factor]:
    """A network's CPDs, each with its node first. A dynamic network's ``add_cpds`` only appends."""
    cpds = list(map(read_factor, getattr(network, "cpds", ())))
    if twice := [n for n, count in Counter(scope[0] for scope, *_ in cpds).items() if count > 1]:
        raise InvalidModelError(
            f"{twice[0]!r} has more than one table. Take the old one out with remove_cpds."
        )
    return cpds


def _with_copies(parents: dict[Any, Any], cpds: list[Any]) -> list[Factor]:
    """A dynamic network's CPDs, with those that pgmpy lets one leave out.

    A node with no parent in the previous slice has the same CPD at every step. The missing copy is
    the other, moved to its slice.
    """
    missing = parents.keys() - {scope[0] for scope, _, _ in cpds}
    for scope, states, values in list(cpds):
        name, time_slice = scope[0]
        moved = [(other, 1 - time_slice) for other, _ in scope]
        if moved[0] in missing and all(parent[1] == 1 for parent in parents.get((name, 1), ())):
            cpds.append((moved, states, values))
    return cpds


def _read_bayesian_network(network: Any, rescale: bool) -> Model:
    parents_of = {node: network.get_parents(node) for node in network}
    cpds = read_cpds(network)
    if is_a(network, "DynamicBayesianNetwork"):
        parents_of = {tuple(node): [*map(tuple, above)] for node, above in parents_of.items()}
        cpds = _with_copies(parents_of, cpds)
    declared = {scope[0]: states[0] for scope, states, _ in cpds}
    missing = [node for node in parents_of if node not in declared]
    if missing:
        raise InvalidModelError(f"There is no table for {listing(missing)}.")
    factors = []
    for scope, states, values in cpds:
        node, *parents = scope
        if node not in parents_of:
            raise InvalidModelError(f"There is a table for {node!r}, which is not in the graph.")
        in_graph = list(parents_of[node])
        if set(parents) != set(in_graph):
            raise InvalidModelError(
                f"The table of {node!r} has the parents ({listing(parents)}), "
                f"but the graph gives it ({listing(in_graph)})."
            )
        values = _aligned(scope, states, values, declared)
        factors.append(([*parents, node], values.transpose(*range(1, values.ndim), 0)))
    in_order = {node: declared[node] for node in parents_of}
    return make_model(in_order, factors, directed=True, rescale=rescale)


def _read_factors(nodes: Sequence[Label], factors: Iterable[Any]) -> Model:
    declared: dict[Label, list[Label]] = {}
    aligned = [
        (scope, _aligned(scope, states, values, declared))
        for scope, states, values in map(read_factor, factors)
    ]
    missing = [node for node in nodes if node not in declared]
    if missing:
        raise InvalidModelError(
            f"No potential mentions {listing(missing)}, so the states are unknown. "
            "Add a potential of ones."
        )
    return make_model({node: declared[node] for node in nodes}, aligned, directed=False)


def _is_mixed(graph: Any) -> bool:
    """Whether an edge is marked as anything but an arrow of a DAG, in one of pgmpy's three ways."""
    if graph.is_directed() and not graph.is_multigraph():
        return False
    return any(
        "marks" in data
        or data.get("type") == "bidirected"
        or (a in data and b in data and f"{data[a]}{data[b]}" not in ("->", ">-"))
        for a, b, data in graph.edges(data=True)
    )


def _variables_of_factor_graph(graph: Any) -> list[Label]:
    """Factor nodes are told by their edges, since pgmpy's own converter makes them strings."""
    unclaimed = Counter(frozenset(factor.variables) for factor in graph.factors)
    mentioned = set().union(*unclaimed)
    variables = []
    for node, neighbors in graph.adjacency():
        if node in mentioned or not (neighbors or is_a(node, "DiscreteFactor")):
            variables.append(node)
        elif unclaimed[frozenset(neighbors)]:
            unclaimed[frozenset(neighbors)] -= 1
        elif neighbors:
            raise InvalidModelError(
                f"No factor of this FactorGraph stands for the edges of {node!r}. "
                "Pass every factor to its add_factors."
            )
    return variables


def _graph_of_cliques(cliques: Iterable[Iterable[Label]]) -> Graph:
    index: dict[Label, int] = {}
    scopes = [[index.setdefault(node, len(index)) for node in clique] for clique in cliques]
    nodes, joined = list(index), join_scopes(len(index), scopes)
    neighbors = {
        node: [nodes[at] for at in others] for node, others in zip(nodes, joined, strict=True)
    }
    return make_graph(neighbors, directed=False)


def _kind(source: Any) -> str:
    return "None" if source is None else f"this {type(source).__name__}"


def _way_in(source: Any) -> str:
    """What to call for the things that people mistake for a model."""
    if is_a(source, "IBayesNet"):
        return " For a pyAgrum network, call its saveBIF(path) and then pk.load(path)."
    if is_a(source, "IMarkovRandomField"):
        return " For a pyAgrum field, pass its factors to pk.markov_network."
    if is_a(source, "NetworkPosterior"):
        return " Pass its mean_network()."
    if is_a(source, "NetworkFit"):
        return " Pass its .network."
    return " To read a file, call pk.load." if isinstance(source, str | os.PathLike) else ""
