"""Lists of the independencies that a graph asserts."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from itertools import combinations
from typing import TYPE_CHECKING, Any

from pgmkit.adapters.from_pgmpy import read_graph
from pgmkit.adapters.to_pgmpy import build_assertion, build_independencies
from pgmkit.core.arguments import whole_number
from pgmkit.core.graph import Graph, closure
from pgmkit.core.labels import suggestion
from pgmkit.errors import InvalidDataError, TooLargeError
from pgmkit.structure.separation import connected_to

if TYPE_CHECKING:
    from pgmpy.independencies import Independencies

Statement = tuple[set[int], set[int], set[int]]

MAX_STEPS = 50_000_000
_KINDS = ("local", "pairwise", "global")
_STEPS_PER_ASSERTION = 30


def independencies(
    graph: Any, kind: str = "local", *, max_given: int | None = None, max_steps: int = MAX_STEPS
) -> Independencies:
    """The independencies that a graph asserts, as pgmpy assertions.

    - "local": each node against its non-descendants given its parents; in an undirected graph,
      against the rest given its neighbours.
    - "pairwise": each non-adjacent pair, given the parents of the one that comes later; in an
      undirected graph, given all other nodes.
    - "global": for each node and each set of at most ``max_given`` others, all the nodes that the
      set separates from it.

    Parameters
    ----------
    graph : networkx.Graph or networkx.DiGraph
        Any pgmpy or networkx graph.
    kind : {"local", "pairwise", "global"}
        Which list to make.
    max_given : int, optional
        For "global", the most nodes in a conditioning set.
    max_steps : int
        The most node visits to spend.

    Returns
    -------
    pgmpy.independencies.Independencies
        The assertions, in an order that depends on the graph alone.

    Raises
    ------
    InvalidModelError
        If the graph is not a DAG or an undirected graph.
    InvalidDataError
        If ``kind`` is unknown, or ``max_given`` does not apply to it.
    TooLargeError
        If the list would take more than ``max_steps``.

    Notes
    -----
    Cost: quadratic for "local", up to cubic for "pairwise" and exponential for "global". Past
    ``max_steps`` node visits it raises TooLargeError at once. Reference: Koller and Friedman
    (2009), sections 3.3 and 4.3.

    Examples
    --------
    >>> import networkx as nx
    >>> import pgmkit as pk
    >>> four_cycle = nx.cycle_graph("ABCD")
    >>> print(pk.independencies(four_cycle, "pairwise"))
    (A ⟂ C | B, D)
    (B ⟂ D | A, C)
    """
    if kind not in _KINDS:
        raise InvalidDataError(
            f"kind must be 'local', 'pairwise' or 'global', not {kind!r}.{suggestion(kind, _KINDS)}"
        )
    if max_given is not None and kind != "global":
        raise InvalidDataError(f"max_given bounds the global independencies, not the {kind} ones.")
    snapshot = read_graph(graph)
    largest = len(snapshot) if max_given is None else whole_number(max_given, "max_given")
    sizes = range(min(largest, len(snapshot) - 2) + 1)
    steps = _count_steps(snapshot, kind, sizes)
    if steps > whole_number(max_steps, "max_steps"):
        advice = "Bound the conditioning sets with max_given, or raise"
        raise TooLargeError(
            f"Listing the {kind} independencies of {len(snapshot):,} nodes takes at least "
            f"{steps:.1e} steps, but the limit is {max_steps:.1e}. "
            f"{advice if kind == 'global' else 'Raise'} max_steps."
        )
    if kind == "global":
        statements = _global_statements(snapshot, sizes)
    else:
        statements = (local_statements if kind == "local" else pairwise_statements)(snapshot)
    return build_independencies(as_assertion(snapshot, statement) for statement in statements)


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


def _global_statements(graph: Graph, sizes: range) -> Iterator[Statement]:
    everything = set(range(len(graph)))
    for node in graph.order:
        for given in subsets(everything - {node}, sizes):
            separated = everything - given - connected_to(graph, {node}, given)
            if separated:
                yield {node}, separated, given


def _count_steps(graph: Graph, kind: str, sizes: range) -> int:
    nodes, edges = len(graph), sum(1 for _ in graph.edges())
    if kind == "pairwise":
        given = max(map(len, graph.parents), default=0) if graph.directed else nodes
        return (math.comb(nodes, 2) - edges) * (given + _STEPS_PER_ASSERTION)
    # Sixty sizes already pass any limit, and summing more would itself be slow.
    sets = sum(math.comb(nodes - 1, size) for size in sizes[:60]) if kind == "global" else 1
    return min(nodes * sets * (nodes + edges + _STEPS_PER_ASSERTION), 10**300)
