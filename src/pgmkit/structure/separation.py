"""Reading independence off a graph.

In an undirected graph Z separates X from Y when every path between them passes through Z. In a
DAG a trail may also meet head to head at a collider, and there the rule is reversed: a collider
blocks the trail unless it, or a descendant, is in Z. A trail that nothing blocks is active, and
X and Y are d-separated when no trail between them is.
"""

from collections.abc import Container, Iterable, Iterator
from itertools import combinations, count
from typing import Any

from pgmkit.adapters.from_pgmpy import view_dag
from pgmkit.adapters.to_pgmpy import build_assertion
from pgmkit.core.graph import Graph, closure
from pgmkit.core.labels import Label, find_disjoint_sets, find_nodes
from pgmkit.structure.equivalence_classes import read_member


def is_separated(graph: Any, x: Any, y: Any, given: Any = ()) -> bool:
    """Whether ``given`` separates ``x`` from ``y``; in a directed graph, d-separates them.

    Parameters
    ----------
    graph : networkx.Graph or networkx.DiGraph
        Any pgmpy or networkx graph.
    x, y : node or collection of nodes
        The two sides, which must not overlap.
    given : node or collection of nodes, optional
        The conditioning set, apart from both sides.

    Returns
    -------
    bool
        True if no trail between the sides is active.

    Raises
    ------
    InvalidModelError
        If the graph is not a DAG or an undirected graph.
    UnknownVariableError
        If a name is not a node.
    InvalidDataError
        If a side is empty, or the sets overlap.

    Notes
    -----
    Cost: linear in the graph. Reference: Koller and Friedman (2009), proposition 4.10.

    Examples
    --------
    >>> import networkx as nx
    >>> import pgmkit as pk
    >>> student = nx.DiGraph([("D", "G"), ("I", "G"), ("I", "S"), ("G", "L")])
    >>> pk.is_separated(student, "D", "I"), pk.is_separated(student, "D", "I", given="L")
    (True, False)
    """
    links = view_dag(graph)
    if links is None:
        return active_trail(graph, x, y, given) is None
    parents, children = links
    nodes = list(parents)
    sides = find_disjoint_sets(dict(zip(nodes, count())), x, y, given)
    xs, ys, zs = ({nodes[node] for node in side} for side in sides)
    # Search the moral graph of the ancestors, in which each family is a clique.
    unopened = closure(parents, xs | ys | zs)
    seen, frontier = xs | zs, list(xs)
    for node in frontier:
        for child in (node, *children[node]):
            if child in unopened:
                unopened.remove(child)
                family = {child, *parents[child]} - seen
                if not ys.isdisjoint(family):
                    return False
                seen |= family
                frontier += family
    return True


def active_trail(graph: Any, x: Any, y: Any, given: Any = ()) -> tuple[Label, ...] | None:
    """A shortest active trail from ``x`` to ``y``, or None if they are separated.

    Parameters
    ----------
    graph : networkx.Graph or networkx.DiGraph
        Any pgmpy or networkx graph.
    x, y : node or collection of nodes
        The two sides, which must not overlap.
    given : node or collection of nodes, optional
        The conditioning set, apart from both sides.

    Returns
    -------
    tuple or None
        The trail's nodes, from one of ``x`` to one of ``y``.

    Raises
    ------
    InvalidModelError
        If the graph is not a DAG or an undirected graph.
    UnknownVariableError
        If a name is not a node.
    InvalidDataError
        If a side is empty, or the sets overlap.

    Notes
    -----
    Cost: linear in the graph. Reference: Koller and Friedman (2009), algorithm 3.1.

    Examples
    --------
    >>> import networkx as nx
    >>> import pgmkit as pk
    >>> student = nx.DiGraph([("D", "G"), ("I", "G"), ("I", "S"), ("G", "L")])
    >>> pk.active_trail(student, "D", "S", given="L")
    ('D', 'G', 'I', 'S')
    """
    snapshot = read_member(graph)
    trail = find_trail(snapshot, *find_disjoint_sets(snapshot.index, x, y, given))
    return None if trail is None else tuple(snapshot.labels(trail))


def minimal_separator(graph: Any, x: Any, y: Any) -> frozenset[Label] | None:
    """A set that separates ``x`` from ``y`` while no part of it does; None if they are adjacent.

    Minimal does not mean smallest: of the minimal sets this is one close to ``x``.

    Parameters
    ----------
    graph : networkx.Graph or networkx.DiGraph
        Any pgmpy or networkx graph.
    x, y : node or collection of nodes
        The two sides, which must not overlap.

    Returns
    -------
    frozenset or None
        The separating nodes, of which there may be none.

    Raises
    ------
    InvalidModelError
        If the graph is not a DAG or an undirected graph.
    UnknownVariableError
        If a name is not a node.
    InvalidDataError
        If a side is empty, or the sets overlap.

    Notes
    -----
    Cost: linear in the graph. Reference: van der Zander and Liskiewicz, "Finding minimal
    d-separators in linear time and applications" (2020).

    Examples
    --------
    >>> import networkx as nx
    >>> import pgmkit as pk
    >>> student = nx.DiGraph([("D", "G"), ("I", "G"), ("I", "S"), ("G", "L")])
    >>> pk.minimal_separator(student, "L", "S")
    frozenset({'G'})
    """
    snapshot = read_member(graph)
    xs, ys, _ = find_disjoint_sets(snapshot.index, x, y, ())
    separator = find_separator(snapshot, xs, ys)
    return None if separator is None else frozenset(snapshot.labels(separator))


def markov_blanket(graph: Any, x: Any) -> frozenset[Label]:
    """The neighbours of ``x``; in a directed graph its parents, children and their other parents.

    Parameters
    ----------
    graph : networkx.Graph or networkx.DiGraph
        Any pgmpy or networkx graph.
    x : node or collection of nodes
        Whose blanket to find.

    Returns
    -------
    frozenset
        The nodes that separate ``x`` from all others.

    Raises
    ------
    InvalidModelError
        If the graph is not a DAG or an undirected graph.
    UnknownVariableError
        If a name is not a node.

    Notes
    -----
    Cost: linear in the graph. Reference: Koller and Friedman (2009), definition 4.11.

    Examples
    --------
    >>> import networkx as nx
    >>> import pgmkit as pk
    >>> student = nx.DiGraph([("D", "G"), ("I", "G"), ("I", "S"), ("G", "L")])
    >>> sorted(pk.markov_blanket(student, "I"))
    ['D', 'G', 'S']
    """
    snapshot = read_member(graph)
    xs = set(find_nodes(snapshot.index, x))
    # These are the nodes that stay connected to x when all the others are given.
    return frozenset(snapshot.labels(connected_to(snapshot, xs, set(snapshot.order) - xs) - xs))


def find_trail(graph: Graph, xs: set[int], ys: set[int], given: set[int]) -> list[int] | None:
    came_from = _walk(graph, xs, given, _openers(graph, given), ys)
    visit = next(reversed(came_from))
    if visit >> 1 not in ys:
        return None
    # A shortest active walk never meets a node twice, so it is a trail.
    trail = []
    while visit >= 0:
        trail.append(visit >> 1)
        visit = came_from[visit]
    return trail[::-1]


def connected_to(graph: Graph, xs: set[int], given: set[int]) -> set[int]:
    """Where active trails from ``xs`` end: ``xs`` itself included, and nodes of ``given``."""
    return {visit >> 1 for visit in _walk(graph, xs, given, _openers(graph, given))}


def find_separator(graph: Graph, xs: set[int], ys: set[int]) -> set[int] | None:
    ancestral = closure(graph.parents, xs | ys)
    separator = ancestral - xs - ys
    for start, goal in ((xs, ys), (ys, xs)):
        # Only ancestors open colliders, so the walk is one in the moral graph of the ancestors.
        reached = {visit >> 1 for visit in _walk(graph, start, separator, ancestral)}
        if reached & goal:
            return None
        separator &= reached
    return separator


def _openers(graph: Graph, given: set[int]) -> set[int]:
    return closure(graph.parents, given) if graph.directed else set()


def _walk(
    graph: Graph,
    start: Iterable[int],
    given: Container[int],
    open_colliders: Container[int],
    goal: Container[int] = (),
) -> dict[int, int]:
    """Breadth-first search along active trails, ending at the first node of ``goal``.

    A visit is 2 * node, plus 1 if it came down an arrow. Each maps to the visit before it.
    """
    came_from = {2 * node: -1 for node in sorted(start)}
    frontier = list(came_from)
    for visit in frontier:
        node = visit >> 1
        passes = node not in given
        goes_up = node in open_colliders if visit & 1 else passes
        for others, arrow in (
            (graph.parents[node] if goes_up else (), 0),
            (graph.children[node] if passes and graph.directed else (), 1),
        ):
            for other in others:
                following = 2 * other + arrow
                if following not in came_from:
                    came_from[following] = visit
                    if other in goal:
                        return came_from
                    frontier.append(following)
    return came_from


Statement = tuple[set[int], set[int], set[int]]


def as_assertion(graph: Graph, statement: Statement) -> Any:
    return build_assertion(*map(graph.labels, statement))


def local_statements(graph: Graph) -> Iterator[Statement]:
    everything = set(range(len(graph)))
    for node in graph.order:
        given = set(graph.parents[node])
        rest = everything - given - (closure(graph.children, [node]) if graph.directed else {node})
        if rest:
            yield {node}, rest, given


def pairwise_statements(graph: Graph) -> Iterator[Statement]:
    parents = list(map(set, graph.parents))
    for first, second in combinations(graph.order, 2):
        if first not in parents[second]:
            given = parents[second] if graph.directed else set(graph.order) - {first, second}
            yield {first}, {second}, given


def subsets(nodes: Iterable[int], sizes: Iterable[int]) -> Iterator[set[int]]:
    pool = sorted(nodes)
    return (set(subset) for size in sizes for subset in combinations(pool, size))


def global_statements(graph: Graph, sizes: range) -> Iterator[Statement]:
    everything = set(range(len(graph)))
    for node in graph.order:
        for given in subsets(everything - {node}, sizes):
            separated = everything - given - connected_to(graph, {node}, given)
            if separated:
                yield {node}, separated, given
