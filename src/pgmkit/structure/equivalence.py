"""I-equivalence: whether two DAGs assert the same independencies.

They do exactly when they share a skeleton and their immoralities, the colliders whose two parents
are not adjacent (Verma and Pearl, 1990). Other colliders, the shielded ones, do not count.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING, Any

from pgmkit.adapters.from_pgmpy import read_dag
from pgmkit.core.bulk import collector_paused
from pgmkit.core.graph import Graph, with_edges
from pgmkit.core.labels import Label, in_canonical_order, listing
from pgmkit.core.versioned import Versioned
from pgmkit.errors import InvalidModelError, TooLargeError
from pgmkit.structure.equivalence_classes import read_member
from pgmkit.structure.separation import as_assertion, find_separator, find_trail

if TYPE_CHECKING:
    from pgmpy.independencies import IndependenceAssertion

Collider = tuple[frozenset[Label], Label]

MAX_COLLIDERS = 5_000_000


@dataclass(frozen=True, repr=False)
class StructureComparison(Versioned):
    """How two DAGs differ. True if they are I-equivalent.

    The ``witness`` holds only in the DAG that ``holds_in`` names, "a" or "b"; ``trail`` is an
    active trail that denies it in the other. Edges are those of the skeletons.
    """

    edges_only_in_a: frozenset[frozenset[Label]]
    edges_only_in_b: frozenset[frozenset[Label]]
    immoralities_only_in_a: frozenset[Collider]
    immoralities_only_in_b: frozenset[Collider]
    witness: IndependenceAssertion | None = None
    holds_in: str | None = None
    trail: tuple[Label, ...] | None = None

    @property
    def equivalent(self) -> bool:
        return self.witness is None

    def __bool__(self) -> bool:
        return self.equivalent

    def __repr__(self) -> str:
        if self.trail is None:
            return "I-equivalent: the same skeleton and the same immoralities."
        lines = ["Not I-equivalent."]
        for side, edges, colliders in (
            ("a", self.edges_only_in_a, self.immoralities_only_in_a),
            ("b", self.edges_only_in_b, self.immoralities_only_in_b),
        ):
            for pair in in_canonical_order(edges):
                lines.append("Edge only in {}: {} - {}".format(side, *in_canonical_order(pair)))
            for parents, child in in_canonical_order(colliders):
                left, right = in_canonical_order(parents)
                lines.append(f"Immorality only in {side}: {left} -> {child} <- {right}")
        other = "b" if self.holds_in == "a" else "a"
        lines.append(
            f"{self.witness} holds in {self.holds_in}, "
            f"but in {other} the trail {' - '.join(map(str, self.trail))} is active."
        )
        return "\n".join(lines)


def v_structures(dag: Any) -> frozenset[Collider]:
    """Every collider, shielded or not, as (its two parents, the child).

    Parameters
    ----------
    dag : networkx.DiGraph
        A pgmpy or networkx DAG.

    Returns
    -------
    frozenset
        Pairs of a frozenset of two parents and their child.

    Raises
    ------
    InvalidModelError
        If the graph is undirected or has a cycle.
    TooLargeError
        If there are more than 5 million colliders to list.

    Notes
    -----
    Cost: the number of colliders. Reference: Koller and Friedman (2009), section 3.3.1.

    Examples
    --------
    >>> import networkx as nx
    >>> import pgmkit as pk
    >>> student = nx.DiGraph([("D", "G"), ("I", "G"), ("I", "S"), ("G", "L")])
    >>> pk.v_structures(student) == {(frozenset({"D", "I"}), "G")}
    True
    """
    graph = read_dag(dag)
    return _labelled(graph, _colliders(graph, shielded=True))


def immoralities(dag: Any) -> frozenset[Collider]:
    """The colliders whose parents are not adjacent, as (the two parents, the child).

    Parameters
    ----------
    dag : networkx.DiGraph
        A pgmpy or networkx DAG, or the ``cpdag`` of one.

    Returns
    -------
    frozenset
        Pairs of a frozenset of two parents and their child.

    Raises
    ------
    InvalidModelError
        If the graph is undirected or has a cycle.
    TooLargeError
        If there are more than 5 million colliders to list.

    Notes
    -----
    Cost: the number of colliders. Reference: Koller and Friedman (2009), definition 3.11.

    Examples
    --------
    >>> import networkx as nx
    >>> import pgmkit as pk
    >>> student = nx.DiGraph([("D", "G"), ("I", "G"), ("I", "S"), ("G", "L")])
    >>> pk.immoralities(student) == {(frozenset({"D", "I"}), "G")}
    True
    """
    graph = read_dag(read_member(dag))
    return _labelled(graph, _colliders(graph, shielded=False))


@collector_paused()
def is_i_equivalent(a: Any, b: Any) -> bool:
    """Whether two DAGs on the same nodes assert the same independencies.

    Parameters
    ----------
    a, b : networkx.DiGraph
        Two DAGs on the same nodes. Either may be a ``cpdag``.

    Returns
    -------
    bool
        True if they share a skeleton and their immoralities.

    Raises
    ------
    InvalidModelError
        If either is not a DAG, or their nodes differ.

    Notes
    -----
    Cost: linear in a sparse graph. Reference: Koller and Friedman (2009), theorem 3.8.

    Examples
    --------
    >>> import networkx as nx
    >>> import pgmkit as pk
    >>> pk.is_i_equivalent(nx.DiGraph(["xy", "yz"]), nx.DiGraph(["zy", "yx"]))
    True
    """
    first, second = _read_pair(a, b)
    skeleton = first.skeleton()
    return skeleton == second.skeleton() and all(
        one == other or _immoral_parents(one, skeleton) == _immoral_parents(other, skeleton)
        for one, other in zip(first.parents, second.parents, strict=True)
    )


def compare_structures(a: Any, b: Any) -> StructureComparison:
    """The edges and immoralities in which two DAGs differ, and an independence that shows it.

    Parameters
    ----------
    a, b : networkx.DiGraph
        Two DAGs on the same nodes. Either may be a ``cpdag``.

    Returns
    -------
    StructureComparison
        True if the DAGs are I-equivalent, and otherwise false with a witness.

    Raises
    ------
    InvalidModelError
        If either is not a DAG, or their nodes differ.
    TooLargeError
        If there are more than 5 million colliders to list.

    Notes
    -----
    Cost: the edges and the colliders. Reference: Verma and Pearl, "Equivalence and synthesis of
    causal models" (1990).

    Examples
    --------
    >>> import networkx as nx
    >>> import pgmkit as pk
    >>> pk.compare_structures(nx.DiGraph(["xy", "yz"]), nx.DiGraph(["xy", "zy"]))
    Not I-equivalent.
    Immorality only in b: x -> y <- z
    (x ⟂ z) holds in b, but in a the trail x - y - z is active.
    """
    graphs = _read_pair(a, b)
    edges = [{(min(edge), max(edge)) for edge in graph.edges()} for graph in graphs]
    colliders = [_colliders(graph, shielded=False) for graph in graphs]
    only_edges = [edges[side] - edges[1 - side] for side in (0, 1)]
    only_colliders = [colliders[side] - colliders[1 - side] for side in (0, 1)]
    # Nodes that one DAG joins cannot be separated there. Failing that, a set that separates an
    # immorality's parents leaves out its child, which in the other DAG then joins them.
    pairs = [(1 - side, min(found)) for side, found in enumerate(only_edges) if found]
    pairs += [(side, min(found)[:2]) for side, found in enumerate(only_colliders) if found]
    witness = holds_in = trail = None
    if pairs:
        side, (x, y) = pairs[0]
        statement = {x}, {y}, find_separator(graphs[side], {x}, {y}) or set()
        witness, holds_in = as_assertion(graphs[side], statement), "ab"[side]
        trail = tuple(graphs[0].labels(find_trail(graphs[1 - side], *statement) or ()))
    in_a, in_b = ({frozenset(graphs[0].labels(edge)) for edge in found} for found in only_edges)
    return StructureComparison(
        frozenset(in_a),
        frozenset(in_b),
        _labelled(graphs[0], only_colliders[0]),
        _labelled(graphs[0], only_colliders[1]),
        witness,
        holds_in,
        trail,
    )


def on_nodes_of(graph: Graph, other: Graph, names: tuple[str, str]) -> Graph:
    """``other`` numbered as ``graph`` is. They must have the same nodes."""
    if graph.nodes == other.nodes:
        return other
    faults = [
        f"only {name} has {listing(extra)}"
        for name, one, rest in ((names[0], graph, other), (names[1], other, graph))
        if (extra := [label for label in one.nodes if label not in rest.index])
    ]
    if faults:
        raise InvalidModelError(f"Both must have the same nodes, but {' and '.join(faults)}.")
    # Labels with no order of their own are numbered as they arrived.
    parents = (
        [graph.index[label] for label in other.labels(other.parents[other.index[node]])]
        for node in graph.nodes
    )
    return with_edges(graph, parents, directed=other.directed)


def _read_pair(a: Any, b: Any) -> tuple[Graph, Graph]:
    first = read_dag(read_member(a))
    return first, on_nodes_of(first, read_dag(read_member(b)), ("the first", "the second"))


def _immoral_parents(parents: Sequence[int], skeleton: list[set[int]]) -> set[int]:
    """With the skeleton these determine a node's immoralities, without listing every pair."""
    family = set(parents)
    return {parent for parent in parents if len(family & skeleton[parent]) < len(family) - 1}


def _colliders(graph: Graph, *, shielded: bool) -> set[tuple[int, int, int]]:
    skeleton = graph.skeleton()
    families = [
        parents if shielded else sorted(_immoral_parents(parents, skeleton))
        for parents in graph.parents
    ]
    count = sum(math.comb(len(parents), 2) for parents in families)
    if count > MAX_COLLIDERS:
        raise TooLargeError(
            f"The graph has {count:,} colliders, but the fixed limit on listing them is "
            f"{MAX_COLLIDERS:,}. is_i_equivalent and cpdag do not need the list."
        )
    return {
        (left, right, child)
        for child, parents in enumerate(families)
        for left, right in combinations(parents, 2)
        if shielded or left not in skeleton[right]
    }


def _labelled(graph: Graph, colliders: set[tuple[int, int, int]]) -> frozenset[Collider]:
    nodes = graph.nodes
    return frozenset((frozenset((nodes[a], nodes[b])), nodes[child]) for a, b, child in colliders)
