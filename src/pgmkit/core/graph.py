"""The snapshot of a graph: labels outside, integers inside."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from pgmkit.core.bulk import collector_paused
from pgmkit.core.labels import L, Label, in_canonical_order
from pgmkit.core.memory import format_bytes, memory_limit
from pgmkit.errors import InvalidModelError, TooLargeError

Adjacency = Sequence[Sequence[int]]
Links = Mapping[Label, Collection[Label]]

MAX_EDGES = 20_000_000
# The peak of triangulate, which holds an edge in several sets and lists and then in networkx.
_BYTES_PER_EDGE = 500


@dataclass(frozen=True)
class Graph:
    """A DAG or an undirected graph.

    Nodes are numbered in canonical order and each list is sorted, so no result can depend on the
    order in which the user added nodes or edges. In an undirected graph ``parents`` and
    ``children`` both hold the neighbours.
    """

    nodes: Sequence[Label]
    index: Mapping[Label, int]
    parents: Adjacency
    children: Adjacency
    directed: bool
    order: Sequence[int]  # topological, if directed

    def __len__(self) -> int:
        return len(self.nodes)

    def labels(self, nodes: Iterable[int]) -> list[Label]:
        return [self.nodes[node] for node in nodes]

    def edges(self) -> Iterator[tuple[int, int]]:
        """Each edge once: from parent to child, or from the lower number to the higher."""
        for child, parents in enumerate(self.parents):
            yield from ((parent, child) for parent in parents if self.directed or parent < child)

    def skeleton(self) -> list[set[int]]:
        return [{*above, *below} for above, below in zip(self.parents, self.children, strict=True)]

    def moral(self) -> list[set[int]]:
        """The neighbours in the moral graph; an undirected graph is its own."""
        if not self.directed:
            return self.skeleton()
        return join_scopes(len(self), ((*above, node) for node, above in enumerate(self.parents)))


@collector_paused()
def make_graph(successors: Mapping[Label, Iterable[Label]], *, directed: bool) -> Graph:
    """Validate a mapping from every node to its children, or to its neighbours."""
    nodes = in_canonical_order(successors)
    index = {label: node for node, label in enumerate(nodes)}
    parents: list[list[int]] = [[] for _ in nodes]
    for node, label in enumerate(nodes):
        for successor in successors[label]:
            parents[index[successor]].append(node)
    if directed:
        children = reverse(parents)
        return Graph(nodes, index, parents, children, True, sort_dag(nodes, parents, children))
    for node, neighbors in enumerate(parents):
        if node in neighbors:
            raise InvalidModelError(f"{nodes[node]!r} has an edge to itself.")
    return Graph(nodes, index, parents, parents, False, range(len(nodes)))


def with_edges(graph: Graph, parents: Iterable[Iterable[int]], *, directed: bool) -> Graph:
    """The same nodes with other parents, or other neighbours."""
    above = [sorted(nodes) for nodes in parents]
    below = reverse(above) if directed else above
    order = sort_dag(graph.nodes, above, below) if directed else range(len(graph))
    return Graph(graph.nodes, graph.index, above, below, directed, order)


def reverse(adjacency: Adjacency) -> list[list[int]]:
    reversed_: list[list[int]] = [[] for _ in adjacency]
    for node, others in enumerate(adjacency):
        for other in others:
            reversed_[other].append(node)
    return reversed_


def join_scopes(size: int, scopes: Iterable[Sequence[int]]) -> list[set[int]]:
    """The undirected graph in which each scope is a clique."""
    scopes = [scope for scope in scopes if len(scope) > 1]
    check_joined_size(size, scopes, "Joining the variables of each family or table")
    neighbors: list[set[int]] = [set() for _ in range(size)]
    for scope in scopes:
        for node in scope:
            neighbors[node].update(scope)
    for node, others in enumerate(neighbors):
        others.discard(node)
    return neighbors


def check_joined_size(size: int, scopes: Sequence[Sequence[int]], work: str) -> None:
    """Count the edges one node at a time, unless even scopes that share none would fit."""
    pairs = [math.comb(len(scope), 2) for scope in scopes]
    if sum(pairs) <= _edge_limit():
        return
    check_graph_size(max(pairs), work)
    memberships: list[list[int]] = [[] for _ in range(size)]
    for at, scope in enumerate(scopes):
        for node in scope:
            memberships[node].append(at)
    ends = 0
    for shared, count in Counter(map(tuple, filter(None, memberships))).items():
        ends += count * (len(set().union(*(scopes[at] for at in shared))) - 1)
        check_graph_size(ends // 2, work)


def check_graph_size(edges: int, work: str, advice: str = "Use a sparser graph.") -> None:
    """Refuse a graph that is to be built with at least this many edges."""
    if edges > (limit := _edge_limit()):
        raise TooLargeError(
            f"{work} needs at least {edges:,} edges ({format_bytes(edges * _BYTES_PER_EDGE)}), "
            f"but the limit on this machine is {limit:,}. {advice}"
        )


@cache
def _edge_limit() -> int:
    return min(MAX_EDGES, int(memory_limit(None)) // _BYTES_PER_EDGE)


def sort_dag(nodes: Sequence[Label], parents: Adjacency, children: Adjacency) -> list[int]:
    """A topological order (Kahn, 1962), or an error that spells out a cycle."""
    waiting = list(map(len, parents))
    order = [node for node, count in enumerate(waiting) if not count]
    for node in order:
        for child in children[node]:
            waiting[child] -= 1
            if not waiting[child]:
                order.append(child)
    if len(order) == len(nodes):
        return order
    # Every node left over has a parent left over, so walking up must repeat one.
    node = next(node for node, count in enumerate(waiting) if count)
    walk: dict[int, int] = {}
    while node not in walk:
        walk[node] = len(walk)
        node = next(parent for parent in parents[node] if waiting[parent])
    cycle = [repr(nodes[step]) for step in [node, *reversed(list(walk)[walk[node] :])]]
    if len(cycle) > 20:
        cycle[15:-2] = ["..."]
    raise InvalidModelError(f"The graph has a cycle: {' -> '.join(cycle)}.")


def is_acyclic(parents: Links, children: Links) -> bool:
    # Graphs are mostly built parents first, which is quicker to confirm than to discover.
    earlier: set[Label] = set()
    for label, above in parents.items():
        if not earlier.issuperset(above):
            break
        earlier.add(label)
    else:
        return True
    waiting = dict(zip(parents, map(len, parents.values()), strict=True))
    done = [label for label, count in waiting.items() if not count]
    for label in done:
        for child in children[label]:
            if waiting[child] == 1:
                done.append(child)
            else:
                waiting[child] -= 1
    return len(done) == len(waiting)


def closure(links: Any, start: Iterable[L]) -> set[L]:
    """The start nodes and all that their links lead to: with parents as links, the ancestors."""
    found = set(start)
    stack = list(found)
    while stack:
        for other in links[stack.pop()]:
            if other not in found:
                found.add(other)
                stack.append(other)
    return found
