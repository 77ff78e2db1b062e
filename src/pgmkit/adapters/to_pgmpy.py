"""The way out: snapshots and arrays become pgmpy and networkx objects.

pgmpy is imported inside each function, as that takes seconds. Every object comes from its own
constructor. Edges and tables are then added without ``add_edge`` and ``add_cpds``: those search the
whole model on every call, for faults that a snapshot cannot have. A table with zeros that a fit
estimated gets one attribute of ours, ``estimated_zeros``.
"""

import inspect
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from pgmkit.core.arrays import Floats
from pgmkit.core.bulk import collector_paused
from pgmkit.core.graph import Graph, join_scopes
from pgmkit.core.labels import Label
from pgmkit.core.model import Model

Edges = Iterable[tuple[int, int]]


@collector_paused()
def build_model(model: Model, edges: Edges = ()) -> Any:
    """A Bayesian or Markov network with its tables. The latter may have extra ``edges``."""
    from pgmpy.models import DiscreteBayesianNetwork, DiscreteMarkovNetwork

    if model.directed:
        return _fill_with_cpds(DiscreteBayesianNetwork(), model.nodes, model)
    neighbors = join_scopes(len(model.nodes), [*model.scopes, *edges])
    links = ((a, b) for a, others in enumerate(neighbors) for b in sorted(others) if a < b)
    network = _fill(DiscreteMarkovNetwork(latents=[]), model.nodes, links)
    network.factors.extend(map(partial(build_factor, model), model.scopes, model.tables))
    return _annotated(network, network.factors, model)


def build_dynamic_network(model: Model, latents: Iterable[Label] = ()) -> Any:
    """A ``DynamicBayesianNetwork`` from a directed model on the nodes (name, 0) and (name, 1).

    It has exactly the model's nodes, edges and CPDs. pgmpy's ``add_edge`` would copy each edge
    within a slice to the other slice, and setting its ``latents`` would add nodes.
    """
    from pgmpy.models.DynamicBayesianNetwork import DynamicBayesianNetwork, DynamicNode

    pairs: Sequence[Any] = model.nodes
    network = _fill_with_cpds(DynamicBayesianNetwork(), [DynamicNode(*p) for p in pairs], model)
    for node in latents:
        network.nodes[node]["roles"] = {"latents"}
    return network


def build_bare_network(graph: Graph, order: Iterable[int] = ()) -> Any:
    """A Bayesian or Markov network without tables, its nodes in ``order`` if given."""
    from pgmpy.models import DiscreteBayesianNetwork, DiscreteMarkovNetwork

    network = DiscreteBayesianNetwork() if graph.directed else DiscreteMarkovNetwork(latents=[])
    network.add_nodes_from(graph.labels(order))
    return _fill(network, graph.nodes, graph.edges())


def build_graph(graph: Graph) -> Any:
    """A pgmpy DAG, or an undirected networkx graph."""
    if graph.directed:
        from pgmpy.base import DAG

        return _fill(DAG(), graph.nodes, graph.edges())
    import networkx as nx

    plain = nx.Graph()
    plain.add_nodes_from(graph.nodes)
    plain.add_edges_from(map(graph.labels, graph.edges()))
    return plain


def build_pdag(nodes: Sequence[Label], directed: Edges, undirected: Edges) -> Any:
    from pgmpy.base import PDAG

    arcs, links = list(directed), list(undirected)
    named_arcs, named_links = ([(nodes[a], nodes[b]) for a, b in kind] for kind in (arcs, links))
    if "edge_list" in inspect.signature(PDAG).parameters:  # pgmpy after 1.1
        marked = [(*arc, "->") for arc in named_arcs] + [(*link, "--") for link in named_links]
        pdag = PDAG(edge_list=marked)
    else:
        pdag = PDAG(directed_ebunch=named_arcs, undirected_ebunch=named_links)
    if pdag.is_multigraph():
        pdag.add_nodes_from(nodes)
        return pdag
    # This constructor adds the edges from a set, in an order that changes with the hash seed.
    pdag.clear()
    return _fill(pdag, nodes, [*arcs, *links, *((b, a) for a, b in links)])


def build_junction_tree(
    cliques: Sequence[tuple[Label, ...]], edges: Edges, factors: Iterable[Any]
) -> Any:
    from pgmpy.models import JunctionTree

    tree = _fill(JunctionTree(), cliques, edges)
    tree.factors.extend(factors)
    return tree


def build_factor(model: Model, scope: Sequence[int], table: Floats) -> Any:
    from pgmpy.factors.discrete import DiscreteFactor

    return DiscreteFactor(model.labels(scope), table.shape, table, _state_names(model, scope))


def build_assertion(x: Iterable[Label], y: Iterable[Label], given: Iterable[Label]) -> Any:
    from pgmpy.independencies import IndependenceAssertion

    # Lists, because the constructor takes a bare node 0 for a missing argument.
    return IndependenceAssertion(list(x), list(y), list(given))


def build_independencies(assertions: Iterable[Any]) -> Any:
    from pgmpy.independencies import Independencies

    return Independencies(*assertions)


def _fill_with_cpds(network: Any, nodes: Sequence[Label], model: Model) -> Any:
    _fill(network, nodes, ((parent, scope[-1]) for scope in model.scopes for parent in scope[:-1]))
    network.cpds.extend(map(partial(_build_cpd, model), model.scopes, model.tables))
    return _annotated(network, network.cpds, model)


def _annotated(network: Any, factors: Sequence[Any], model: Model) -> Any:
    for node in model.index.keys() & model.appearance.keys():
        network.nodes[node].update(model.appearance[node])
    for at, is_marked in model.estimated_zeros.items():
        scope = model.scopes[at]
        factors[at].estimated_zeros = {
            frozenset(
                (model.nodes[v], model.states[v][code]) for v, code in zip(scope, cell, strict=True)
            )
            for cell in np.argwhere(is_marked).tolist()
        }
    return network


def _build_cpd(model: Model, scope: Sequence[int], table: Floats) -> Any:
    from pgmpy.factors.discrete import TabularCPD

    *parents, node = scope
    return TabularCPD(
        model.nodes[node],
        table.shape[-1],
        table.reshape(-1, table.shape[-1]).T,
        evidence=model.labels(parents) or None,
        evidence_card=table.shape[:-1] or None,
        state_names=_state_names(model, [node, *parents]),
    )


def _state_names(model: Model, scope: Sequence[int]) -> dict[Label, list[Label]]:
    return {model.nodes[node]: list(model.states[node]) for node in scope}


def _fill(graph: Any, nodes: Sequence[Label], edges: Edges) -> Any:
    import networkx as nx

    pairs = ((nodes[a], nodes[b]) for a, b in edges)
    if graph.is_multigraph():  # pgmpy keeps marks on such edges, which only its own methods set
        graph.add_nodes_from(nodes)
        graph.add_edges_from(pairs)
        return graph
    base = nx.DiGraph if graph.is_directed() else nx.Graph
    base.add_nodes_from(graph, nodes)
    base.add_edges_from(graph, pairs, weight=None)
    return graph
