"""A factor graph as it is drawn: with a node for each variable and for each factor."""

from collections import defaultdict
from itertools import pairwise
from typing import Any

from pgmkit.adapters.from_pgmpy import read_graph
from pgmkit.core.graph import Graph, reverse
from pgmkit.core.labels import Label, in_canonical_order


def read_factor_graph(source: Any) -> tuple[Graph, range]:
    """The bipartite graph, and which of its nodes are the factors.

    A factor goes by its node in the source. One that has no node of its own, as when it repeats
    another, goes by ("factor", its place in ``source.factors``).
    """
    variables = read_graph(source)
    unclaimed: dict[frozenset[Label], list[Label]] = defaultdict(list)
    for node in source:
        if node not in variables.index:
            unclaimed[frozenset(source[node])].append(node)
    for scope, nodes in unclaimed.items():
        # A factor prints with its address, so only names can be sorted.
        if not any(hasattr(node, "variables") for node in nodes):
            unclaimed[scope] = in_canonical_order(nodes)
    scopes = [sorted(variables.index[v] for v in factor.variables) for factor in source.factors]
    order = sorted(range(len(scopes)), key=scopes.__getitem__)
    nodes = list(variables.nodes)
    for i in order:
        candidates = unclaimed[frozenset(source.factors[i].variables)]
        nodes.append(candidates.pop(0) if candidates else ("factor", i))
    members = [*([] for _ in variables.nodes), *(scopes[i] for i in order)]
    neighbors = [a + b for a, b in zip(members, reverse(members), strict=True)]
    index = {label: node for node, label in enumerate(nodes)}
    graph = Graph(nodes, index, neighbors, neighbors, False, range(len(nodes)))
    return graph, range(len(variables), len(nodes))


def through_factors(graph: Graph, factors: range, trail: list[int]) -> list[int]:
    """The trail, with a factor that they share put between each two variables."""
    steps = trail[:1]
    for a, b in pairwise(trail):
        shared = [node for node in graph.parents[a] if node in factors and b in graph.parents[node]]
        steps += [*shared[:1], b]
    return steps
