"""The class of DAGs that are I-equivalent to one DAG.

An edge is compelled if it points the same way in all of them. The other edges form a chordal
graph, and the members of the class are its orientations without a cycle or an immorality
(Andersson, Madigan and Perlman, 1997).
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from pgmkit.adapters.from_pgmpy import is_a, read_dag, read_graph, read_pdag
from pgmkit.adapters.to_pgmpy import build_graph, build_pdag
from pgmkit.core.bulk import collector_paused
from pgmkit.core.graph import Adjacency, Graph, join_scopes, with_edges
from pgmkit.elimination.orders import cardinality_order, clique_forest, eliminate, positions_in
from pgmkit.errors import InvalidModelError
from pgmkit.structure.orientations import count_orientations

if TYPE_CHECKING:
    from pgmpy.base import DAG, PDAG


@collector_paused()
def cpdag(dag: Any) -> PDAG:
    """The class as one graph: compelled edges are directed, and the rest undirected.

    Parameters
    ----------
    dag : networkx.DiGraph
        A pgmpy or networkx DAG, or the ``cpdag`` of one.

    Returns
    -------
    pgmpy.base.PDAG
        The completed partially directed graph, with every node of ``dag``.

    Raises
    ------
    InvalidModelError
        If the graph is undirected or has a cycle.

    Notes
    -----
    Cost: linear in the graph. Reference: Chickering, "A transformational characterization of
    equivalent Bayesian network structures" (1995).

    Examples
    --------
    >>> import networkx as nx
    >>> import pgmkit as pk
    >>> student = nx.DiGraph([("D", "G"), ("I", "G"), ("I", "S"), ("G", "L")])
    >>> pk.cpdag(student).undirected_edges
    {('I', 'S')}
    """
    graph = read_dag(read_member(dag))
    compelled, reversible = _classify_edges(graph)
    return build_pdag(
        graph.nodes,
        ((parent, node) for node, parents in enumerate(compelled) for parent in parents),
        ((a, b) for a, others in enumerate(reversible) for b in others if a < b),
    )


def count_equivalent_dags(dag: Any) -> int:
    """The size of the class, the DAG itself included, without listing it.

    Parameters
    ----------
    dag : networkx.DiGraph
        A pgmpy or networkx DAG, or the ``cpdag`` of one.

    Returns
    -------
    int
        The exact count, however large.

    Raises
    ------
    InvalidModelError
        If the graph is undirected or has a cycle.

    Notes
    -----
    Cost: polynomial, and about linear where few separators of the clique tree are nested.
    Reference: Wienöbst, Bannach and Liśkiewicz, "Polynomial-time algorithms for counting and
    sampling Markov equivalent DAGs" (2021).

    Examples
    --------
    >>> import networkx as nx
    >>> import pgmkit as pk
    >>> student = nx.DiGraph([("D", "G"), ("I", "G"), ("I", "S"), ("G", "L")])
    >>> pk.count_equivalent_dags(student)
    2
    """
    graph = read_dag(read_member(dag))
    _, reversible = _classify_edges(graph)
    # These edges form no immorality, so taking children before parents adds no fill.
    elimination = eliminate(list(map(set, reversible)), graph.order[::-1])
    return count_orientations(clique_forest(elimination))


def equivalent_dags(dag: Any) -> Iterator[DAG]:
    """Every member of the class, once each and one at a time.

    Parameters
    ----------
    dag : networkx.DiGraph
        A pgmpy or networkx DAG, or the ``cpdag`` of one.

    Returns
    -------
    iterator of pgmpy.base.DAG
        Each is made when it is asked for.

    Raises
    ------
    InvalidModelError
        If the graph is undirected or has a cycle.

    Notes
    -----
    Cost: linear in the graph for each member. Reference: Wienöbst, Luttermann, Bannach and
    Liśkiewicz, "Efficient enumeration of Markov equivalent DAGs" (2023).

    Examples
    --------
    >>> import networkx as nx
    >>> import pgmkit as pk
    >>> student = nx.DiGraph([("D", "G"), ("I", "G"), ("I", "S"), ("G", "L")])
    >>> [member.has_edge("I", "S") for member in pk.equivalent_dags(student)]
    [True, False]
    """
    graph = read_dag(read_member(dag))
    compelled, reversible = _classify_edges(graph)

    orders = _search_orders(reversible)
    return (build_graph(_oriented(graph, compelled, reversible, order)) for order in orders)


def read_member(source: Any) -> Graph:
    """Any graph, and for a CPDAG one DAG of its class. For questions on which all those agree."""
    if not is_a(source, "PDAG"):
        return read_graph(source)
    arrows, links = read_pdag(source)
    neighbors = join_scopes(len(arrows), links)
    # In a CPDAG these edges form a chordal graph, and a perfect order gives them no immorality.
    order = cardinality_order(neighbors)[::-1]
    with suppress(InvalidModelError):  # a cycle, which no CPDAG would give
        member = _oriented(arrows, arrows.parents, neighbors, order)
        if not links or _classify_edges(member)[0] == arrows.parents:
            return member
    raise InvalidModelError(
        "This PDAG is not a CPDAG: its undirected edges are not just those that can turn within an "
        "equivalence class. Pass one of the DAGs that it stands for, such as its to_dag()."
    )


def _oriented(
    graph: Graph, compelled: Adjacency, reversible: Sequence[Iterable[int]], order: list[int]
) -> Graph:
    """With the compelled parents, and each other edge pointing to its later end in ``order``."""
    turn = positions_in(order)
    parents = (
        [*compelled[node], *(other for other in others if turn[other] < turn[node])]
        for node, others in enumerate(reversible)
    )
    return with_edges(graph, parents, directed=True)


def _classify_edges(graph: Graph) -> tuple[list[list[int]], list[list[int]]]:
    """Each node's compelled parents, and its neighbours along the other edges.

    By Chickering's (1995) rule, look at a node's latest parent in a topological order. If another
    parent is not adjacent to it, or one of its compelled parents is not a parent here, all edges
    into the node are compelled. Otherwise just those from its compelled parents are.
    """
    turn = positions_in(graph.order)
    parent_sets = list(map(set, graph.parents))
    compelled: list[list[int]] = [[] for _ in graph.nodes]
    reversible: list[list[int]] = [[] for _ in graph.nodes]
    for node in graph.order:
        parents = parent_sets[node]
        if not parents:
            continue
        latest = max(parents, key=turn.__getitem__)
        if len(parents - parent_sets[latest]) > 1 or not parents.issuperset(compelled[latest]):
            compelled[node] = list(graph.parents[node])
        else:
            compelled[node] = compelled[latest]
            for parent in parents.difference(compelled[latest]):
                reversible[node].append(parent)
                reversible[parent].append(node)
    return compelled, [sorted(others) for others in reversible]


def _search_orders(neighbors: list[list[int]]) -> Iterator[list[int]]:
    """One maximum cardinality search for each orientation of a chordal graph.

    Of the nodes tied for the next visit, only those connected to the first choice through other
    tied nodes lead to new orientations.
    """
    rank = [0] * len(neighbors)  # visited neighbours so far
    tied: list[dict[int, None]] = [{} for _ in range(len(neighbors) + 1)]
    tied[0] = dict.fromkeys(reversed(range(len(neighbors))))
    visited: dict[int, list[int] | None] = {}  # in order, each with its untried alternatives

    def shift_neighbors(node: int, change: int) -> None:
        for other in neighbors[node]:
            if other not in visited:
                del tied[rank[other]][other]
                rank[other] += change
                tied[rank[other]][other] = None

    top = 0
    while True:
        while len(visited) < len(neighbors):
            while not tied[top]:
                top -= 1
            node, _ = tied[top].popitem()
            visited[node] = None
            shift_neighbors(node, 1)
            top += 1
        yield list(visited)
        alternatives = None
        while not alternatives:
            if not visited:
                return
            node, alternatives = visited.popitem()
            shift_neighbors(node, -1)
            top = rank[node]
            tied[top][node] = None
            if alternatives is None:
                alternatives = _connected_within(neighbors, node, tied[top])[1:]
        node = alternatives.pop()
        del tied[top][node]
        visited[node] = alternatives
        shift_neighbors(node, 1)
        top += 1


def _connected_within(
    neighbors: list[list[int]], start: int, allowed: dict[int, None]
) -> list[int]:
    found, seen = [start], {start}
    for node in found:
        new = [other for other in neighbors[node] if other in allowed and other not in seen]
        seen.update(new)
        found += new
    return found
