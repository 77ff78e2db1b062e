"""From Bayesian networks to Markov networks, and back with the same distribution.

Going back takes a chordal graph. Put its nodes in an order, and give each the earlier nodes that
it is joined to as parents; eliminating the nodes in reverse adds just the edges that this needs.
Each family then lies in one clique, whose calibrated belief holds the family's table.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from pgmkit.adapters.from_pgmpy import has_tables, read_dag, read_graph, read_model
from pgmkit.adapters.to_pgmpy import build_bare_network, build_model
from pgmkit.circuit.passes import propagate
from pgmkit.circuit.plan import Goal, Plan
from pgmkit.circuit.potentials import Potential, from_table
from pgmkit.core.arrays import Floats, Scope
from pgmkit.core.graph import closure, make_graph, with_edges
from pgmkit.core.labels import find_nodes
from pgmkit.core.memory import memory_limit
from pgmkit.core.model import Model
from pgmkit.elimination.orders import eliminate, positions_in
from pgmkit.errors import InvalidDataError, InvalidModelError
from pgmkit.inference.evidence import NO_MASS
from pgmkit.structure.clique_trees import Chordal, CliqueTree, make_chordal, read_order
from pgmkit.structure.equivalence_classes import read_member

if TYPE_CHECKING:
    from pgmpy.models import DiscreteBayesianNetwork, DiscreteMarkovNetwork


def moralize(bn: Any, *, ancestors_of: Any = None) -> DiscreteMarkovNetwork:
    """Join each node's parents and drop the arrows. CPDs, if there are any, become the factors.

    Parameters
    ----------
    bn : networkx.DiGraph
        A pgmpy or networkx DAG, with or without tables.
    ancestors_of : node or collection of nodes, optional
        Keep only these nodes and their ancestors, whose factors give their marginal distribution.
        If these are the nodes of x, y and given, then given separates x from y in the result just
        when it d-separates them in ``bn``.

    Returns
    -------
    pgmpy.models.DiscreteMarkovNetwork
        The moral graph, with a factor for each CPD.

    Raises
    ------
    InvalidModelError
        If the graph is undirected or has a cycle, or its tables are invalid.
    UnknownVariableError
        If a name is not a node.
    TooLargeError
        If the moral graph would have too many edges.

    Notes
    -----
    Cost: linear in the network and the result. Reference: Koller and Friedman (2009),
    section 4.5.1 and proposition 4.10.

    Examples
    --------
    >>> import networkx as nx
    >>> import pgmkit as pk
    >>> student = nx.DiGraph([("D", "G"), ("I", "G"), ("I", "S"), ("G", "L")])
    >>> pk.moralize(student).has_edge("D", "I")
    True
    >>> list(pk.moralize(student, ancestors_of=["D", "S"]).edges)
    [('I', 'S')]
    """
    graph = read_dag(read_member(bn) if ancestors_of is None else bn)
    if ancestors_of is not None:
        kept = closure(graph.parents, find_nodes(graph.index, ancestors_of))
        children = {
            graph.nodes[node]: graph.labels(kept.intersection(graph.children[node]))
            for node in sorted(kept)
        }
        graph = make_graph(children, directed=True)
    if not has_tables(bn):
        return build_bare_network(with_edges(graph, graph.moral(), directed=False))
    model = read_model(bn)
    cpds = zip(model.nodes, model.scopes, model.tables, strict=True)
    factors = {family: table for label, family, table in cpds if label in graph.index}
    return build_model(_of_families(model, factors, directed=False))


def to_bayesian_network(
    source: Any, *, order: Any = None, root: Any = None, max_memory: float | None = None
) -> DiscreteBayesianNetwork:
    """A Bayesian network with the source's distribution, and CPDs whenever the source has tables.

    A CPD row whose parents' states have probability zero is uniform.

    Parameters
    ----------
    source : Markov network, undirected graph, Triangulation, JunctionTree or CliqueTree
        What to convert.
    order : sequence of nodes, optional
        Every node once, parents before children. Without one the result is a minimal I-map with
        small tables.
    root : int or set of nodes, optional
        In place of ``order``, the clique to start from: its position in the source's clique tree,
        or nodes that it holds. ``CliqueTree.ordering`` shows the order and parents that follow.
    max_memory : float, optional
        In bytes; by default, half of what the process may use.

    Returns
    -------
    pgmpy.models.DiscreteBayesianNetwork
        A network with no immoralities, which is an I-map of the source.

    Raises
    ------
    InvalidModelError
        If the source is directed, or its tables are invalid or give every state weight zero.
    UnknownVariableError
        If a name is not a node.
    InvalidDataError
        If the order does not list each node once, ``root`` names no clique, or both are given.
    TooLargeError
        If the tables would pass ``max_memory``, or the edges are too many.

    Notes
    -----
    Cost: that of ``clique_tree``, and two passes over the new tables. Reference: Koller and
    Friedman (2009), sections 4.5.2 and 4.5.3.

    Examples
    --------
    >>> import pgmkit as pk
    >>> edges = [("A", "B"), ("B", "C"), ("C", "D"), ("D", "A")]
    >>> four_cycle = pk.markov_network([(edge, [[2, 1], [1, 2]]) for edge in edges])
    >>> bn = pk.to_bayesian_network(four_cycle, order=["A", "B", "D", "C"])
    >>> bn.get_parents("C"), bn.get_cpds("C").get_values()[0].round(3).tolist()
    (['B', 'D'], [0.8, 0.5, 0.5, 0.2])
    """
    if order is not None and root is not None:
        raise InvalidDataError("A root decides the order, so pass order or root, and not both.")
    chordal = _in_order(source, order)
    if root is not None:
        filled, nodes = chordal.elimination.chordal_graph(), list(chordal.first_cliques(root))
        chordal = replace(chordal, elimination=eliminate(filled, nodes[::-1]))
    if chordal.model is not None:
        return build_model(_factorise(chordal, chordal.model, memory_limit(max_memory)))
    dag = with_edges(chordal.moral, chordal.elimination.later, directed=True)
    return build_bare_network(dag, reversed(chordal.elimination.order))


def to_bayesian_snapshot(model: Model, max_memory: float | None) -> Model:
    """The same for a snapshot, so that a file can be converted without importing pgmpy."""
    return _factorise(make_chordal(model), model, memory_limit(max_memory))


def _of_families(model: Model, tables: dict[Scope, Floats], *, directed: bool) -> Model:
    """Some of the model's nodes, renumbered. Each has a table, whose scope ends in that node."""
    new = {family[-1]: at for at, family in enumerate(tables)}
    return Model(
        tuple(model.labels(new)),
        tuple(model.states[node] for node in new),
        tuple(tuple(new[node] for node in family) for family in tables),
        tuple(tables.values()),
        directed,
        model.appearance,
    )


def _in_order(source: Any, order: Any) -> Chordal:
    if isinstance(source, CliqueTree) and order is None:
        return source._chordal
    graph = read_graph(source)
    if graph.directed:
        raise InvalidModelError(
            "The source is already directed. To give it another order, convert pk.moralize(source)."
        )
    if order is not None:
        order = graph.labels(read_order(graph.index, order, "order")[::-1])
    return make_chordal(source, order)


def _factorise(chordal: Chordal, model: Model, limit: float) -> Model:
    order, later = chordal.elimination.order[::-1], chordal.elimination.later
    turn, in_model = positions_in(order), [model.index[label] for label in chordal.moral.nodes]
    cliques = (sorted([*later[node], node], key=turn.__getitem__) for node in order)
    families = tuple(tuple(in_model[node] for node in clique) for clique in cliques)
    shapes = [[model.cards[node] for node in family] for family in families]
    eliminated = [in_model[node] for node in chordal.elimination.order]
    plan = Plan(model.cards, model.scopes, Goal(reported=families), order=eliminated)
    plan.memory += 8 * sum(map(math.prod, shapes))  # the new tables are held once more, as pgmpy's
    plan.within(limit, " or choose another order")
    probes = [from_table(np.ones(shape)) for shape in plan.shapes[: len(families)]]
    log_masses, _, joints = propagate(plan, [*probes, *map(from_table, model.tables)])
    if log_masses[0] == -math.inf:
        raise InvalidModelError(NO_MASS)
    tables = {}
    for probe, (family, shape) in enumerate(zip(families, shapes, strict=True)):
        # A probe of ones has its family's joint as its derivative. Each row is normalised alone,
        # so that parents' states too rare for a float still get their own distribution.
        joint = joints.pop(probe)
        rows = Potential(joint.values.reshape(-1, shape[-1]).T, 0.0, joint.least, joint.most)
        table = rows.normalised()[0].T.reshape(shape)
        table[~table.any(axis=-1)] = 1 / shape[-1]
        tables[family] = table
    return _of_families(model, tables, directed=True)
