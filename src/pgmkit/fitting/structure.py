"""What is to be fitted: the scopes of the tables, and what is known of the nodes' states."""

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from itertools import islice
from numbers import Integral
from typing import Any, NamedTuple

from pgmkit.adapters.from_pgmpy import has_tables, is_a, read_factor, read_graph, read_model
from pgmkit.core.arrays import Scope
from pgmkit.core.graph import Graph
from pgmkit.core.labels import (
    Label,
    find_node,
    find_nodes,
    in_canonical_order,
    is_collection,
    listing,
)
from pgmkit.core.model import Model, checked_states
from pgmkit.errors import InvalidModelError, TooLargeError

States = Mapping[Label, tuple[Label, ...]]
Family = tuple[Label, ...]  # a node's parents and then itself, or the scope of a potential

_MOST_CLIQUES = 100_000
_MOST_HIDDEN_STATES = 1_000_000
_STATES_OF_A_LATENT = 0, 1  # as pgmpy's own EM assumes


class Structure(NamedTuple):
    nodes: list[Label]
    scopes: list[Family]  # if directed, one for each node and in their order
    directed: bool
    states: dict[Label, tuple[Label, ...]]  # of the nodes that have tables
    tables: dict[int, Any]  # by scope, the labelled tables that came with it
    latents: list[Label]
    listed_parents: dict[Label, Family]  # in the order of the user's edges

    def name(self, factor: int) -> Label:
        """What a user calls a table: by its node, or a potential by its scope."""
        return self.scopes[factor][-1] if self.directed else self.scopes[factor]

    def in_numbers(self, scopes: Iterable[Family]) -> list[Scope]:
        index = {node: at for at, node in enumerate(self.nodes)}
        return [tuple(index[node] for node in scope) for scope in scopes]

    def find_scope(self, key: Any) -> list[int]:
        """The potentials on these nodes, in whatever order."""
        nodes = set(find_nodes({node: at for at, node in enumerate(self.nodes)}, key))
        wanted = {self.nodes[node] for node in nodes}
        found = [at for at, scope in enumerate(self.scopes) if set(scope) == wanted]
        if not found:
            raise InvalidModelError(
                f"No potential has the scope {key!r}. The scopes are {listing(self.scopes)}."
            )
        return found


def read_structure(source: Any) -> Structure:
    """From a DAG, an undirected graph, a list of scopes, or a model."""
    if isinstance(source, Model) and source.directed:
        scopes = [tuple(source.labels(scope)) for scope in source.scopes]
        return _with_tables(source, scopes, [])
    if isinstance(source, set | frozenset):
        source = in_canonical_order(source)
    if isinstance(source, list | tuple) or is_a(source, "EdgeView"):
        scopes = [_read_scope(scope) for scope in source]
        nodes = list(dict.fromkeys(node for scope in scopes for node in scope))
        if not nodes:
            raise InvalidModelError("The list of scopes is empty.")
        return Structure(nodes, scopes, False, {}, {}, [], {})
    graph = read_graph(source)
    if not graph.nodes:
        raise InvalidModelError("The graph has no nodes.")
    latents = in_canonical_order(getattr(source, "latents", None) or ())
    if graph.directed:
        return _read_dag(source, graph, latents)
    if has_tables(source):
        model = read_model(source)
        return _with_tables(model, [tuple(model.labels(s)) for s in model.scopes], latents)
    return Structure(list(graph.nodes), _maximal_cliques(graph), False, {}, {}, latents, {})


def declared_states(
    structure: Structure, from_prior: States, states: Any, hidden: Any
) -> tuple[dict[Label, tuple[Label, ...]], list[Label]]:
    """The states that are known before the data are read, and the nodes that ``hidden`` names."""
    if not (states is None or isinstance(states, Mapping)):
        raise InvalidModelError(f"states must be a dict by node, not {type(states).__name__}.")
    index = {node: at for at, node in enumerate(structure.nodes)}
    declared = {**from_prior, **structure.states}
    for node, given in (states or {}).items():
        find_node(index, node)
        declared[node] = checked_states(node, given)
    if not isinstance(hidden, Mapping):
        hidden = dict.fromkeys(structure.nodes[at] for at in find_nodes(index, hidden))
    for node, given in hidden.items():
        find_node(index, node)
        if given is not None:
            declared[node] = names = _hidden_states(node, given, known := declared.get(node))
            if node in (states or {}) and set(names) != set(known or ()):
                raise InvalidModelError(f"hidden and states disagree on the states of {node!r}.")
        elif node not in declared:
            raise InvalidModelError(
                f"The hidden node {node!r} has no known states. Pass hidden={{{node!r}: 2}}, with "
                "their number or their names."
            )
    return declared, list(hidden)


def unnamed_nodes(structure: Structure, states: Any, hidden: Any) -> set[Label]:
    """The hidden nodes whose states the user only counted, so that 0, 1, ... mean nothing."""
    counts = hidden if isinstance(hidden, Mapping) else {}
    named = [node for node, given in counts.items() if is_collection(given)]
    return {*structure.latents, *counts}.difference(named, states or (), structure.states)


def with_latents(states: States, latents: Collection[Label]) -> dict[Label, tuple[Label, ...]]:
    return {**dict.fromkeys(latents, _STATES_OF_A_LATENT), **states}


def _hidden_states(node: Label, given: Any, known: tuple[Label, ...] | None) -> tuple[Label, ...]:
    if is_collection(given):
        names = checked_states(node, given)
    elif (
        isinstance(given, Integral) and given is not True and 1 <= int(given) <= _MOST_HIDDEN_STATES
    ):
        names = known if known and len(known) == given else tuple(range(given))
    else:
        raise InvalidModelError(
            f"hidden must give {node!r} a number of states from 1 to {_MOST_HIDDEN_STATES:,}, or "
            f"their names, not {given!r}."
        )
    return names


def _read_scope(scope: Any) -> Family:
    if isinstance(scope, set | frozenset):
        scope = in_canonical_order(scope)
    nodes = tuple(scope) if is_collection(scope) else (scope,)
    if not nodes or not all(isinstance(node, Hashable) for node in nodes):
        raise InvalidModelError(f"A scope is a list of nodes, not {scope!r:.80}.")
    if len(set(nodes)) < len(nodes):
        raise InvalidModelError(f"The scope {scope!r} names a node more than once.")
    return nodes


def _with_tables(model: Model, scopes: Sequence[Family], latents: list[Label]) -> Structure:
    states = dict(zip(model.nodes, model.states, strict=True))
    tables = {
        at: (scope, [states[node] for node in scope], table)
        for at, (scope, table) in enumerate(zip(scopes, model.tables, strict=True))
    }
    return Structure(list(model.nodes), list(scopes), model.directed, states, tables, latents, {})


def _read_dag(source: Any, graph: Graph, latents: list[Label]) -> Structure:
    """Each node's parents are in its CPD's order if it has one, and else sorted."""
    scopes = [(*graph.labels(graph.parents[at]), node) for at, node in enumerate(graph.nodes)]
    listed = (
        {n: tuple(source.predecessors(n)) for n in graph.nodes} if is_a(source, "Graph") else {}
    )
    states, tables = {}, {}
    # A model that is about to be fitted may lack some CPDs, or have gained edges since.
    for (node, *above), names, values in map(read_factor, getattr(source, "cpds", ())):
        if node in graph.index:
            at, states[node] = graph.index[node], checked_states(node, names[0])
            if set(above) == set(scopes[at][:-1]):
                scopes[at], listed[node] = (*above, node), tuple(above)
                tables[at] = (node, *above), names, values
    return Structure(list(graph.nodes), scopes, True, states, tables, latents, listed)


def _maximal_cliques(graph: Graph) -> list[Family]:
    import networkx as nx

    numbered = nx.Graph(dict(enumerate(graph.parents)))
    cliques = sorted(map(sorted, islice(nx.find_cliques(numbered), _MOST_CLIQUES + 1)))
    if len(cliques) > _MOST_CLIQUES:
        raise TooLargeError(
            f"The graph has over {_MOST_CLIQUES:,} maximal cliques. Pass a list of smaller scopes, "
            "such as its edges."
        )
    return [tuple(graph.labels(clique)) for clique in cliques]
