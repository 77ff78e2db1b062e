"""Eliminating nodes from an undirected graph, and the chordal graphs that result.

To eliminate a node is to join its remaining neighbours and remove it. The edges added on the
way, the fill, make the graph chordal. An order that adds none is called perfect.

In a chordal graph each node forms a clique with the neighbours that go after it in a perfect order.
The maximal ones of those cliques form a forest, in which the cliques that hold any one node are
connected.
"""

import math
from collections import deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from pgmkit.core.arrays import Scope
from pgmkit.core.graph import check_graph_size

Neighbors = Sequence[set[int]]


@dataclass(frozen=True)
class Elimination:
    """An order, and for each node the neighbours that it still has when its turn comes."""

    order: list[int]
    later: Sequence[Collection[int]]

    def tree(self) -> list[int]:
        """Each node's parent in the elimination tree: its next neighbour to go, or -1."""
        turn = positions_in(self.order).__getitem__
        return [min(later, key=turn, default=-1) for later in self.later]

    def table_size(self, cards: Sequence[int]) -> int:
        cliques = clique_forest(self).cliques()
        return sum(math.prod(map(cards.__getitem__, clique)) for clique in cliques)

    def width(self) -> int:
        return max(map(len, self.later), default=0)

    def chordal_graph(self) -> list[set[int]]:
        neighbors = [set(later) for later in self.later]
        for node, later in enumerate(self.later):
            for other in later:
                neighbors[other].add(node)
        return neighbors


def positions_in(order: Sequence[int]) -> list[int]:
    positions = [0] * len(order)
    for turn, node in enumerate(order):
        positions[node] = turn
    return positions


def eliminate(neighbors: Neighbors, order: Sequence[int]) -> Elimination:
    """Follow an order, in time linear in the chordal graph (Rose, Tarjan and Lueker, 1976)."""
    turn = positions_in(order)
    later = [
        {other for other in others if turn[other] > turn[node]}
        for node, others in enumerate(neighbors)
    ]
    edges = 0
    for node in order:
        if later[node]:
            edges += len(later[node])
            check_edge_count(edges + math.comb(len(later[node]), 2))
            # Only the next neighbour to go needs to know: it passes the rest on in its turn.
            heir = min(later[node], key=turn.__getitem__)
            later[heir] |= later[node]
            later[heir].remove(heir)
    return Elimination(list(order), later)


def check_edge_count(edges: int) -> None:
    check_graph_size(edges, "The triangulated graph", "Use a sparser graph or a better order.")


def cardinality_order(neighbors: Neighbors) -> list[int]:
    """An order that is perfect if any is: maximum cardinality search, reversed.

    Of equal nodes the search takes the one that has waited longest. Tarjan and Yannakakis (1984).
    """
    seen_neighbors = [0] * len(neighbors)
    queues = [deque(range(len(neighbors)))]
    visited: list[int] = []
    while queues:
        if not queues[-1]:
            queues.pop()
            continue
        node = queues[-1].popleft()
        if seen_neighbors[node] != len(queues) - 1:
            continue
        seen_neighbors[node] = -1
        visited.append(node)
        for other in sorted(neighbors[node]):
            if seen_neighbors[other] >= 0:
                seen_neighbors[other] += 1
                if seen_neighbors[other] == len(queues):
                    queues.append(deque())
                queues[seen_neighbors[other]].append(other)
    return visited[::-1]


def find_chordless_cycle(neighbors: Neighbors) -> list[int] | None:
    """Linear time (Tarjan and Yannakakis, 1985).

    The nodes that the search visited before its first failure induce a chordal graph, so the
    failing node lies on a chordless cycle through them.
    """
    order = cardinality_order(neighbors)
    turn = positions_in(order)
    for node in reversed(order):
        later = {other for other in neighbors[node] if turn[other] > turn[node]}
        heir = min(later, key=turn.__getitem__, default=node)
        if later - neighbors[heir] - {heir}:
            outside = set(order[turn[node] + 1 :]) - later
            return [node, *_detour(neighbors, later, outside, turn)]
    return None


def _detour(
    neighbors: Neighbors, ends: set[int], outside: set[int], turn: Sequence[int]
) -> list[int]:
    """A shortest path through ``outside`` between two ``ends`` that are not adjacent."""
    while True:
        component = [outside.pop()]
        touched: set[int] = set()
        for node in component:
            touched |= neighbors[node] & ends
            component += neighbors[node] & outside
            outside -= neighbors[node]
        # The order is perfect here, so the ends are a clique if the first is joined to the rest.
        start = min(touched, key=turn.__getitem__, default=component[0])
        apart = touched - neighbors[start] - {start}
        if apart:
            break
    import networkx as nx

    allowed = {*component, start, min(apart)}
    graph = nx.Graph({node: sorted(neighbors[node] & allowed) for node in sorted(allowed)})
    return nx.shortest_path(graph, min(apart), start)


def drop_redundant_fill(neighbors: Neighbors, elimination: Elimination) -> Elimination:
    """Thin the fill until none of it can go, which makes the triangulation minimal.

    An edge can go exactly when the common neighbours of its ends are a clique, and fill from
    which no one edge can go is minimal (Rose, Tarjan and Lueker, 1976).
    """
    chordal = elimination.chordal_graph()
    # An edge within a separator lies in two maximal cliques, so for now it has to stay.
    needed = [set(others) for others in neighbors]
    for later, parent in zip(elimination.later, elimination.tree(), strict=True):
        if parent >= 0 and len(later) <= len(elimination.later[parent]):
            for node in later:
                needed[node].update(later)
    pending = dict.fromkeys(
        (min(node, other), max(node, other))
        for node in elimination.order
        for other in sorted(elimination.later[node])
        if other not in needed[node]
    )
    while pending:
        (a, b), _ = pending.popitem()
        common = chordal[a] & chordal[b]
        if all(len(common - chordal[node]) == 1 for node in common):
            chordal[a].remove(b)
            chordal[b].remove(a)
            for end in (a, b):
                for node in sorted(common - neighbors[end]):
                    pending[min(end, node), max(end, node)] = None
    return eliminate(chordal, cardinality_order(chordal))


@dataclass(frozen=True)
class CliqueForest:
    """Each maximal clique is a separator, shared with its parent, and a residual of new nodes."""

    separators: list[Scope]
    residuals: list[list[int]]
    parents: list[int]  # -1 at a root
    home: list[int]  # for each node, the clique whose residual holds it

    def cliques(self) -> list[Scope]:
        return [(*old, *new) for old, new in zip(self.separators, self.residuals, strict=True)]


def clique_forest(elimination: Elimination) -> CliqueForest:
    """Linear time (Blair and Peyton, 1993, section 4)."""
    forest = CliqueForest([], [], [], [-1] * len(elimination.order))
    tree = elimination.tree()
    for node in reversed(elimination.order):
        later = elimination.later[node]
        above = forest.home[tree[node]] if later else -1
        if later and len(later) == len(forest.separators[above]) + len(forest.residuals[above]):
            forest.residuals[above].append(node)
            forest.home[node] = above
        else:
            forest.home[node] = len(forest.parents)
            forest.separators.append(tuple(sorted(later)))
            forest.residuals.append([node])
            forest.parents.append(above)
    return forest
