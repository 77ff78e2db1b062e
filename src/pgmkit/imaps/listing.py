"""List the independencies that a graph asserts, or that a distribution has.

The local and pairwise lists have a statement for each node or pair. The global list and that of a
distribution go through every conditioning set, so their steps are counted first, and too many are
refused before the work begins.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

from pgmkit.adapters.from_pgmpy import is_a, read_graph
from pgmkit.adapters.to_pgmpy import build_independencies
from pgmkit.core.arguments import whole_number
from pgmkit.core.graph import Graph, with_edges
from pgmkit.core.labels import suggestion
from pgmkit.errors import InvalidDataError, InvalidModelError, TooLargeError
from pgmkit.imaps.numeric import MAX_CELLS, RTOL, Distribution
from pgmkit.structure.equivalence_classes import read_member
from pgmkit.structure.separation import (
    as_assertion,
    global_statements,
    local_statements,
    pairwise_statements,
)

if TYPE_CHECKING:
    from pgmpy.independencies import Independencies

MAX_STEPS = 50_000_000
_KINDS = ("local", "pairwise", "blanket", "global", "distribution")
_GIVEN_ANY_SET = ("global", "distribution")
_STEPS_PER_ASSERTION = 30


def independencies(
    graph: Any,
    kind: str = "local",
    *,
    max_given: int | None = None,
    max_steps: int = MAX_STEPS,
    rtol: float = RTOL,
    max_cells: int = MAX_CELLS,
    max_memory: float | None = None,
) -> Independencies:
    """The independencies that a graph asserts, or that a distribution has, as pgmpy assertions.

    - "local": each node against its non-descendants given its parents; in an undirected graph,
      against the rest given its neighbours.
    - "pairwise": each non-adjacent pair, given the parents of the one that comes later; in an
      undirected graph, given all other nodes.
    - "blanket": each node against the rest, given its Markov blanket.
    - "global": for each node and each set of at most ``max_given`` others, all the nodes that the
      set separates from it.
    - "distribution": the same from the numbers, which is I(P). A node may be independent of two
      sets and not of their union, and then each largest set has its own assertion.

    Parameters
    ----------
    graph : graph, model or DiscreteFactor
        Any pgmpy or networkx graph; for "distribution", a model with its tables or a joint table.
    kind : {"local", "pairwise", "blanket", "global", "distribution"}
        Which list to make.
    max_given : int, optional
        For "global" and "distribution", the most nodes in a conditioning set.
    max_steps : int
        The most node visits to spend.
    rtol : float
        For "distribution", the share of the larger by which two equal probabilities may differ.
    max_cells : int
        For "distribution", the most cells in the marginals of all subsets.
    max_memory : float, optional
        For "distribution", in bytes; by default, half of what the process may use.

    Returns
    -------
    pgmpy.independencies.Independencies
        The assertions, in an order that depends on the graph alone.

    Raises
    ------
    InvalidModelError
        If the graph is not a DAG or an undirected graph, or "distribution" finds no tables.
    InvalidDataError
        If ``kind`` is unknown, or ``max_given`` does not apply to it.
    TooLargeError
        If the list would pass ``max_steps``, ``max_cells`` or ``max_memory``.

    Notes
    -----
    Cost: quadratic for "local" and "blanket", up to cubic for "pairwise", and exponential for the
    others. Past a limit it raises TooLargeError at once. Reference: Koller and Friedman (2009),
    sections 3.2.3, 3.3 and 4.3.

    Examples
    --------
    >>> import networkx as nx
    >>> import pgmkit as pk
    >>> four_cycle = nx.cycle_graph("ABCD")
    >>> print(pk.independencies(four_cycle, "pairwise"))
    (A ⟂ C | B, D)
    (B ⟂ D | A, C)
    >>> xor = pk.markov_network([(["a", "b", "c"], [[[1, 0], [0, 1]], [[0, 1], [1, 0]]])])
    >>> pk.independencies(xor, "distribution").get_assertions()
    [(a ⟂ b), (a ⟂ c), (b ⟂ a), (b ⟂ c), (c ⟂ a), (c ⟂ b)]
    """
    if kind not in _KINDS:
        listed = ", ".join(map(repr, _KINDS[:-1]))
        raise InvalidDataError(
            f"kind must be {listed} or {_KINDS[-1]!r}, not {kind!r}.{suggestion(kind, _KINDS)}"
        )
    if max_given is not None and kind not in _GIVEN_ANY_SET:
        raise InvalidDataError(f"max_given bounds the global independencies, not the {kind} ones.")
    if kind == "distribution":
        numbers = Distribution(graph, rtol, max_cells, max_memory)
        numbers.prepare_to_enumerate("Listing the independencies of a distribution")
        snapshot = numbers.graph
    elif is_a(graph, "DiscreteFactor"):
        raise InvalidModelError("A joint table has no graph. Ask for the kind 'distribution'.")
    else:
        # The local and pairwise lists differ between the DAGs of one class.
        snapshot = read_graph(graph) if kind in ("local", "pairwise") else read_member(graph)
    if kind == "blanket":  # which is a node's neighbours in the moral graph
        snapshot = with_edges(snapshot, snapshot.moral(), directed=False)
    largest = len(snapshot) if max_given is None else whole_number(max_given, "max_given")
    sizes = range(min(largest, len(snapshot) - 2) + 1)
    steps = _count_steps(snapshot, kind, sizes)
    if steps > whole_number(max_steps, "max_steps"):
        advice = "Bound the conditioning sets with max_given, or raise"
        raise TooLargeError(
            f"Listing the {kind} independencies of {len(snapshot):,} nodes takes at least "
            f"{steps:.1e} steps, but the limit is {max_steps:.1e}. "
            f"{advice if kind in _GIVEN_ANY_SET else 'Raise'} max_steps."
        )
    if kind == "distribution":
        statements = numbers.statements(sizes)
    elif kind == "global":
        statements = global_statements(snapshot, sizes)
    else:
        statements = (pairwise_statements if kind == "pairwise" else local_statements)(snapshot)
    return build_independencies(as_assertion(snapshot, statement) for statement in statements)


def _count_steps(graph: Graph, kind: str, sizes: range) -> int:
    nodes, edges = len(graph), sum(1 for _ in graph.edges())
    if kind == "pairwise":
        given = max(map(len, graph.parents), default=0) if graph.directed else nodes
        return (math.comb(nodes, 2) - edges) * (given + _STEPS_PER_ASSERTION)
    # Sixty sizes already pass any limit, and summing more would itself be slow.
    sets = sum(math.comb(nodes - 1, size) for size in sizes[:60]) if kind in _GIVEN_ANY_SET else 1
    return min(nodes * sets * (nodes + edges + _STEPS_PER_ASSERTION), 10**300)
