"""From a graph, a list of scopes or a model, to a specification with no keywords yet."""

from collections import Counter
from collections.abc import Collection, Hashable, Set
from itertools import islice
from typing import Any

from pgmkit.adapters.from_pgmpy import (
    has_tables,
    is_a,
    plain_node,
    read_appearance,
    read_cpds,
    read_estimated_zeros,
    read_graph,
    read_latents,
    read_model,
)
from pgmkit.core.arrays import Scope
from pgmkit.core.graph import Graph
from pgmkit.core.labels import Label, in_canonical_order, is_collection
from pgmkit.core.model import Model, checked_states
from pgmkit.errors import InvalidModelError, TooLargeError
from pgmkit.problem.specification import Family, Specification, SuppliedTable

_MOST_CLIQUES = 100_000


def read_structure(source: Any) -> Specification:
    if isinstance(source, Model) or is_a(source, "DiscreteFactor"):
        return specification_of(read_model(source))
    if isinstance(source, set | frozenset):
        source = in_canonical_order(source)
    if isinstance(source, list | tuple) or is_a(source, "EdgeView"):
        return _read_scopes(source)
    graph = read_graph(source)
    if not graph.nodes:
        raise InvalidModelError("The graph has no nodes.")
    if graph.directed:
        return _read_dag(source, graph)
    if has_tables(source):
        return specification_of(read_model(source), read_latents(source))
    cliques = _maximal_cliques(graph)
    return Specification(tuple(graph.nodes), cliques, False, {}, latents=read_latents(source))


def specification_of(model: Model, latents: Collection[Label] = ()) -> Specification:
    supplied = {
        at: SuppliedTable(
            scope,
            [model.states[node] for node in scope],
            model.tables[at],
            model.estimated_zeros.get(at),
        )
        for at, scope in enumerate(model.scopes)
    }
    return Specification(
        model.nodes,
        model.scopes,
        model.directed,
        dict(zip(model.nodes, model.states, strict=True)),
        supplied=supplied,
        appearance=model.appearance,
        latents=latents,
    )


def _read_scopes(source: Any) -> Specification:
    index: dict[Label, int] = {}
    scopes = [
        tuple(index.setdefault(node, len(index)) for node in _read_scope(scope)) for scope in source
    ]
    if not scopes:
        raise InvalidModelError("The list of scopes is empty.")
    # An undirected graph's edges, and sets, cannot be meant as arrows.
    is_unordered = is_a(source, "EdgeView") or any(isinstance(scope, Set) for scope in source)
    if not is_unordered and all(len(scope) == 2 for scope in scopes):
        [(child, parents)] = Counter(child for _, child in set(scopes)).most_common(1)
        if parents > 1:
            raise InvalidModelError(
                f"Read as arrows, these pairs give {list(index)[child]!r} several parents. Read as "
                "the scopes of a Markov network, they are another model. Pass nx.DiGraph(pairs) "
                "for the first, or write each scope as a set, [set(pair) for pair in pairs]."
            )
    return Specification(tuple(index), tuple(scopes), False, {})


def _read_scope(scope: Any) -> Family:
    if isinstance(scope, set | frozenset):
        scope = in_canonical_order(scope)
    nodes = tuple(scope) if is_collection(scope) else (scope,)
    if not nodes or not all(isinstance(node, Hashable) for node in nodes):
        raise InvalidModelError(f"A scope is a list of nodes, not {scope!r:.80}.")
    if len(set(nodes)) < len(nodes):
        raise InvalidModelError(f"The scope {scope!r} names a node more than once.")
    return nodes


def _read_dag(source: Any, graph: Graph) -> Specification:
    """Each node's parents are in its CPD's order if it has one, and else sorted."""
    import networkx as nx

    scopes, listed = [(*parents, at) for at, parents in enumerate(graph.parents)], {}
    for node in source:  # whose arrows may be marks on undirected edges
        at = graph.index[plain_node(node)]
        neighbours = (graph.index[plain_node(other)] for other in nx.all_neighbors(source, node))
        listed[at] = tuple(other for other in neighbours if other in graph.parents[at])
    states, supplied = {}, {}
    # A model that is about to be fitted may lack some CPDs, or have gained edges since.
    for (nodes, names, values), cpd in zip(
        read_cpds(source), getattr(source, "cpds", ()), strict=True
    ):
        at, *parents = scope = tuple(graph.index.get(node, -1) for node in nodes)
        if at >= 0:
            states[nodes[0]] = checked_states(nodes[0], names[0])
            if set(parents) == set(graph.parents[at]):
                scopes[at], listed[at] = (*parents, at), scope[1:]
                supplied[at] = SuppliedTable(scope, names, values, read_estimated_zeros(cpd))
    return Specification(
        tuple(graph.nodes),
        tuple(scopes),
        True,
        states,
        supplied=supplied,
        listed_parents=listed,
        appearance=read_appearance(source),
        latents=read_latents(source),
    )


def _maximal_cliques(graph: Graph) -> tuple[Scope, ...]:
    import networkx as nx

    numbered = nx.Graph(dict(enumerate(graph.parents)))
    cliques = sorted(map(sorted, islice(nx.find_cliques(numbered), _MOST_CLIQUES + 1)))
    if len(cliques) > _MOST_CLIQUES:
        raise TooLargeError(
            f"The graph has over {_MOST_CLIQUES:,} maximal cliques. Pass a list of smaller scopes, "
            "such as its edges."
        )
    return tuple(map(tuple, cliques))
