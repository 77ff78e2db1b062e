"""From Bayesian networks to Markov networks, and back with the same distribution.

Going back takes a chordal graph. Put its nodes in an order, and give each the earlier nodes that
it is joined to as parents; eliminating the nodes in reverse adds just the edges that this needs.
Each family then lies in one clique, whose calibrated belief holds the family's table.
"""

from __future__ import annotations

import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from pgmkit.adapters.from_pgmpy import has_tables, read_dag, read_graph, read_model
from pgmkit.adapters.to_pgmpy import build_bare_network, build_model
from pgmkit.circuit.plan import Goal, Plan
from pgmkit.core.graph import with_edges
from pgmkit.core.labels import find_order
from pgmkit.core.memory import Budget, memory_limit
from pgmkit.core.model import Model
from pgmkit.elimination.orders import eliminate
from pgmkit.errors import InvalidModelError
from pgmkit.inference.evidence import NO_MASS
from pgmkit.structure.clique_trees import Chordal, CliqueTree, make_chordal

if TYPE_CHECKING:
    from pgmpy.models import DiscreteBayesianNetwork, DiscreteMarkovNetwork


def moralize(bn: Any) -> DiscreteMarkovNetwork:
    """Join each node's parents and drop the arrows. CPDs, if there are any, become the factors.

    >>> pk.moralize(student).has_edge("D", "I")
    True

    Cost: linear in the result. Reference: Koller and Friedman (2009), section 4.5.1.
    """
    graph = read_dag(bn)
    if has_tables(bn):
        return build_model(replace(read_model(bn), directed=False))
    return build_bare_network(with_edges(graph, graph.moral(), directed=False))


def to_bayesian_network(
    source: Any, *, order: Any = None, max_memory: float | None = None
) -> DiscreteBayesianNetwork:
    """A Bayesian network with the source's distribution, and CPDs whenever the source has tables.

    The source is a Markov network, an undirected graph, a JunctionTree or a CliqueTree. ``order``
    puts parents before children; without one the result is a minimal I-map with small tables.
    A CPD row whose parents' states have probability zero is uniform.

    >>> bn = pk.to_bayesian_network(four_cycle, order=["A", "B", "D", "C"])
    >>> bn.get_parents("C"), bn.get_cpds("A").values.round(6)
    (['B', 'D'], array([0.819448, 0.180552]))

    Cost: that of ``clique_tree``, and two passes over the new tables, within ``max_memory``
    bytes. Reference: Koller and Friedman (2009), sections 4.5.2 and 4.5.3.
    """
    chordal = _in_order(source, order)
    if chordal.model is not None:
        return build_model(_factorise(chordal, chordal.model, memory_limit(max_memory)))
    dag = with_edges(chordal.moral, chordal.elimination.later, directed=True)
    return build_bare_network(dag, reversed(chordal.elimination.order))


def to_bayesian_snapshot(model: Model, max_memory: float | None) -> Model:
    """The same for a snapshot, so that a file can be converted without importing pgmpy."""
    return _factorise(make_chordal(model), model, memory_limit(max_memory))


def _in_order(source: Any, order: Any) -> Chordal:
    if isinstance(source, CliqueTree):
        chordal = source._chordal
        if order is None:
            return chordal
        backwards = find_order(chordal.moral.index, order, "order")[::-1]
        filled = chordal.elimination.chordal_graph()
        return replace(chordal, elimination=eliminate(filled, backwards))
    graph = read_graph(source)
    if graph.directed:
        raise InvalidModelError(
            "The source is already directed. To give it another order, convert pk.moralize(source)."
        )
    if order is not None:
        order = graph.labels(find_order(graph.index, order, "order")[::-1])
    return make_chordal(source, order)


def _factorise(chordal: Chordal, model: Model, limit: float) -> Model:
    order = chordal.elimination.order[::-1]
    turn = {node: i for i, node in enumerate(order)}
    families = [
        (*sorted(map(turn.__getitem__, chordal.elimination.later[node])), turn[node])
        for node in order
    ]
    old = [model.index[label] for label in chordal.moral.labels(order)]
    goal = Goal(reported=tuple(tuple(old[node] for node in family) for family in families))
    plan = Plan(model.cards, model.scopes, goal, order=old[::-1])
    # The new tables are held once more, as pgmpy's.
    plan.memory += 8 * sum(math.prod(model.cards[node] for node in s) for s in goal.reported)
    mass, beliefs, _ = (
        plan.compile(Budget(limit), " or choose another order").bind(model.tables).run_row()
    )
    if mass == -math.inf:
        raise InvalidModelError(NO_MASS)
    tables, start = [], 0
    for family in families:
        shape = [model.cards[old[node]] for node in family]
        table = beliefs[start : start + math.prod(shape)].reshape(shape)
        table[~table.any(axis=-1)] = 1 / shape[-1]
        tables.append(table)
        start += table.size
    states = tuple(model.states[node] for node in old)
    return Model(tuple(model.labels(old)), states, tuple(families), tuple(tables), directed=True)
