"""The edges as dot must be given them, and what they will cost it.

dot draws a graph in layers. An edge that spans several has a *bend* in each layer between, which
costs as much as a node.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import NamedTuple

import networkx as nx

from pgmkit.adapters.graphviz import Arrow, Attributes, Request, run_layouts
from pgmkit.display.diagrams.geometry import Edge, Edges
from pgmkit.errors import TooLargeError

MAX_BENDS = 20_000  # in one component

# Left alone, dot's searches run for many minutes on large graphs. Its limits count steps.
_RANKING = {"nslimit1": 10}
_FULL_EFFORT_WORK = 1_500
_MOST_ROUTED_WORK = 30_000  # more than one component within the limits can have


class Layering(NamedTuple):
    arrows: list[Arrow]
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
    downward = _as_arrows(size, edges, from_middle)
    most_bends = len(edges) * (size - 2)
    if not edges.extras and most_bends <= min(MAX_BENDS, _FULL_EFFORT_WORK):
        return Layering(downward, size + len(edges))
    # The first and cheapest of dot's phases gives each node its layer.
    request = Request("dot", {**_RANKING, "phase": 1}, [{}] * size, downward)
    [(ranks, _)] = run_layouts([request], "rank")
    layer = list(map(int, ranks))
    arrows: list[Arrow] = []
    bends = Counter[int]()  # of the edges down from each node
    for edge in edges:
        a, b = sorted(edge, key=layer.__getitem__)
        span = layer[b] - layer[a]
        # Fixed lengths keep these layers. dot lets an unconstrained edge wander, so only those
        # within a layer are left so.
        arrows.append((a, b, {"minlen": span} if span else {"constraint": "false"}))
        bends[a] += max(span - 1, 0)
    components = nx.connected_components(graph_of(size, edges))
    if (most := max(sum(bends[node] for node in nodes) for nodes in components)) > MAX_BENDS:
        raise TooLargeError(
            f"This picture's edges need {most:,} bends, but the limit is {MAX_BENDS:,}. "
            f"Draw a part of the graph, pass pos, or raise {__name__}.MAX_BENDS."
        )
    return Layering(arrows, size + len(edges) + bends.total())


def graph_of(size: int, edges: Iterable[Edge], kind: type = nx.Graph) -> nx.Graph:
    graph = nx.empty_graph(size, kind)
    graph.add_edges_from(edges)
    return graph


def _as_arrows(size: int, edges: Edges, from_middle: bool) -> list[Arrow]:
    """The arcs and the links, with no cycle, which dot might break by turning an arc round."""
    dag, links = graph_of(size, edges.arcs, nx.DiGraph), graph_of(size, edges.links)
    found: list[int] = []
    for start in map(min, nx.connected_components(links)):
        found += nx.bfs_tree(links, _root(links, start, from_middle, dag.out_degree))
    rank = {node: i for i, node in enumerate(found)}
    turn = {node: i for i, node in enumerate(nx.lexicographical_topological_sort(dag, rank.get))}
    return [(a, b, {}) if turn[a] < turn[b] else (b, a, {}) for a, b in [*edges.arcs, *edges.links]]


def _root(links: nx.Graph, start: int, from_middle: bool, children: Callable[[int], int]) -> int:
    *_, end = nx.shortest_path_length(links, start)
    *_, other_end = nx.shortest_path_length(links, end)
    if not from_middle:
        return min(end, other_end)
    path = nx.shortest_path(links, end, other_end)
    # Of two middles, the one with children goes first, and so stays beside their other parents.
    return max(path[(len(path) - 1) // 2 : len(path) // 2 + 1], key=children)
