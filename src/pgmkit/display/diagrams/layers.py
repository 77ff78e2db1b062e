"""The edges as dot must be given them, and what they will cost it.

dot draws a graph in layers. An edge that spans several has a *bend* in each layer between, which
costs as much as a node.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import networkx as nx

from pgmkit.adapters import graphviz
from pgmkit.adapters.graphviz import Attributes
from pgmkit.display.diagrams.geometry import Edge, Edges
from pgmkit.errors import TooLargeError

MAX_BENDS = 20_000  # in one component

# Left alone, dot's searches run for many minutes on large graphs. Its limits count steps.
_RANKING = {"nslimit1": 10}
_FULL_EFFORT_WORK = 1_500
_MOST_ROUTED_WORK = 30_000  # more than one component within the limits can have


class Layering(NamedTuple):
    arrows: list[tuple[int, int, Attributes]]
    work: int  # nodes, edges and bends together

    def effort(self) -> Attributes:
        """dot's settings, which search less the larger the graph is."""
        fraction = _FULL_EFFORT_WORK / self.work
        return {
            **_RANKING,
            "mclimit": round(min(4, fraction), 3),
            "nslimit": round(min(50, 10 * fraction**2), 3),
            "splines": "spline" if self.work <= _MOST_ROUTED_WORK else "none",
        }


def make_layering(size: int, edges: Edges, *, from_middle: bool = True) -> Layering:
    """Links point away from the middle of their component, or else from one of its ends."""
    downward, others = _orient(size, edges, from_middle)
    most_bends = len(edges) * (size - 2)
    if not others and most_bends <= min(MAX_BENDS, _FULL_EFFORT_WORK):
        return Layering([(a, b, {}) for a, b in downward], size + len(edges))
    layer = graphviz.ranks(size, downward, _RANKING)
    arrows: list[tuple[int, int, Attributes]] = []
    home = _component_of(size, edges)
    bends = [0] * size  # by component
    for edge in [*downward, *others]:
        a, b = sorted(edge, key=layer.__getitem__)
        span = layer[b] - layer[a]
        # Fixed lengths keep these layers. dot lets an unconstrained edge wander, so only those
        # within a layer are left so.
        arrows.append((a, b, {"minlen": span} if span else {"constraint": "false"}))
        bends[home[a]] += max(span - 1, 0)
    if max(bends) > MAX_BENDS:
        raise TooLargeError(
            f"This picture's edges need {max(bends):,} bends, but the limit is {MAX_BENDS:,}. "
            f"Draw a part of the graph, pass pos, or raise {__name__}.MAX_BENDS."
        )
    return Layering(arrows, size + len(edges) + sum(bends))


def _orient(size: int, edges: Edges, from_middle: bool) -> tuple[list[Edge], list[Edge]]:
    """The edges that decide the layers, as arrows, and the others.

    The arrows hold no cycle, which dot might break by turning an arc round.
    """
    home = _component_of(size, [*edges.arcs, *edges.links])
    bridges = [(a, b) for a, b in edges.extras if home[a] != home[b]]
    dag, links = nx.empty_graph(size, nx.DiGraph), nx.empty_graph(size)
    dag.add_edges_from(edges.arcs)
    links.add_edges_from([*edges.links, *bridges])
    found: list[int] = []
    for start in map(min, nx.connected_components(links)):
        found += nx.bfs_tree(links, _root(links, start, from_middle, dag.out_degree))
    rank = {node: i for i, node in enumerate(found)}
    turn = {node: i for i, node in enumerate(nx.lexicographical_topological_sort(dag, rank.get))}
    downward: list[Edge] = []
    others: list[Edge] = []
    for a, b in edges:
        kind = downward if dag.has_edge(a, b) or links.has_edge(a, b) else others
        kind.append((a, b) if turn[a] < turn[b] else (b, a))
    return downward, others


def _component_of(size: int, edges: Iterable[Edge]) -> dict[int, int]:
    graph = nx.empty_graph(size)
    graph.add_edges_from(edges)
    return {node: i for i, nodes in enumerate(nx.connected_components(graph)) for node in nodes}


def _root(links: nx.Graph, start: int, from_middle: bool, children: Callable[[int], int]) -> int:
    *_, end = nx.shortest_path_length(links, start)
    *_, other_end = nx.shortest_path_length(links, end)
    if not from_middle:
        return min(end, other_end)
    path = nx.shortest_path(links, end, other_end)
    # Of two middles, the one with children goes first, and so stays beside their other parents.
    return max(path[(len(path) - 1) // 2 : len(path) // 2 + 1], key=children)
