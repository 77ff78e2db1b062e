"""Whether a graph is an I-map or a P-map of a target.

A graph is an I-map if the target has every independence that the graph asserts, and a P-map if it
has no others. The target is a distribution, or a graph without tables standing for its separations.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

from pgmkit.adapters.from_pgmpy import has_tables, read_graph
from pgmkit.core.graph import Graph, with_edges
from pgmkit.core.labels import Label
from pgmkit.core.versioned import Versioned
from pgmkit.elimination.orders import cardinality_order, eliminate, find_chordless_cycle
from pgmkit.imaps.numeric import MAX_CELLS, RTOL, Distribution
from pgmkit.structure.assertions import Statement, as_assertion, local_statements, subsets
from pgmkit.structure.equivalence import on_nodes_of
from pgmkit.structure.separation import connected_to, find_trail

Target = Graph | Distribution

_FEW = 10  # variables whose joint table is surely small


@dataclass(frozen=True, repr=False)
class Check(Versioned):
    """The outcome of a check, which is true if the property holds.

    Otherwise ``counterexample`` is an independence that holds only in the "graph" or only in the
    "target", as ``holds_in`` says; or, for a property of single entries, an assignment. ``trail``
    is the active trail where a graph denies it, and ``reason`` says all this in words.
    """

    counterexample: Any = None
    holds_in: str | None = None
    trail: tuple[Label, ...] | None = None
    reason: str = ""

    def __bool__(self) -> bool:
        return self.counterexample is None

    def __repr__(self) -> str:
        return "Yes." if self else f"No: {self.reason}."


def check_imap(
    graph: Any,
    target: Any,
    *,
    rtol: float = RTOL,
    max_cells: int = MAX_CELLS,
    max_memory: float | None = None,
) -> Check:
    """Whether the target has every independence that the graph asserts.

    Parameters
    ----------
    graph : networkx.Graph or networkx.DiGraph
        Any pgmpy or networkx graph.
    target : graph, model or DiscreteFactor
        A distribution, or a graph without tables, which stands for its separations.
    rtol : float
        The share of the larger by which two probabilities may differ and count as equal.
    max_cells : int
        The most cells in the marginals of all subsets, where those are needed.
    max_memory : float, optional
        In bytes; half of the machine's memory by default.

    Returns
    -------
    Check
        True, or false with an independence that the target lacks.

    Raises
    ------
    InvalidModelError
        If either is not a graph or a distribution, or their nodes differ.
    TooLargeError
        If the tests would pass ``max_cells`` or ``max_memory``.

    Notes
    -----
    Cost: one test a node. Only a graph that is undirected and not chordal, against a distribution
    with zeros whose structure does not settle it, takes exponentially many, within ``max_cells``.
    Reference: Koller and Friedman (2009), theorems 3.1, 3.2 and 4.4.

    Examples
    --------
    >>> import networkx as nx
    >>> import pgmkit as pk
    >>> student = nx.DiGraph([("D", "G"), ("I", "G"), ("I", "S"), ("G", "L")])
    >>> pk.check_imap(nx.Graph(student.edges), nx.DiGraph(student.edges))
    No: (D ⟂ I | G) holds in the graph, but in the target the trail D - G - I is active.
    """
    goal = read_target(target, rtol, max_cells, max_memory)
    return imap_check(read_candidate(graph, goal), goal)


def check_pmap(
    graph: Any,
    target: Any,
    *,
    rtol: float = RTOL,
    max_cells: int = MAX_CELLS,
    max_memory: float | None = None,
) -> Check:
    """Whether the graph and the target have just the same independencies.

    Parameters
    ----------
    graph : networkx.Graph or networkx.DiGraph
        Any pgmpy or networkx graph.
    target : graph, model or DiscreteFactor
        A distribution, or a graph without tables, which stands for its separations.
    rtol : float
        The share of the larger by which two probabilities may differ and count as equal.
    max_cells : int
        The most cells in the marginals of all subsets, where those are needed.
    max_memory : float, optional
        In bytes; half of the machine's memory by default.

    Returns
    -------
    Check
        True, or false with an independence that only one of them has.

    Raises
    ------
    InvalidModelError
        If either is not a graph or a distribution, or their nodes differ.
    TooLargeError
        If the tests would pass ``max_cells`` or ``max_memory``.

    Notes
    -----
    Cost: quadratic between graphs. Against a distribution, unless structure alone says no, every
    pair is tested given every set, within ``max_cells``. Reference: Koller and Friedman (2009),
    section 3.4.2.

    Examples
    --------
    >>> import networkx as nx
    >>> import pgmkit as pk
    >>> student = nx.DiGraph([("D", "G"), ("I", "G"), ("I", "S"), ("G", "L")])
    >>> pk.check_pmap(pk.moralize(student), student)
    No: (D ⟂ I) holds in the target, but in the graph the trail D - I is active.
    """
    goal = read_target(target, rtol, max_cells, max_memory)
    return pmap_check(read_candidate(graph, goal), goal)


def read_target(target: Any, rtol: float, max_cells: int, max_memory: float | None) -> Target:
    if has_tables(target):
        return Distribution(target, rtol, max_cells, max_memory)
    return read_graph(target)


def structure_of(target: Target) -> Graph:
    return target if isinstance(target, Graph) else target.graph


def read_candidate(graph: Any, target: Target) -> Graph:
    return on_nodes_of(structure_of(target), read_graph(graph), ("the target", "the graph"))


def holds(target: Target, statement: Statement) -> bool:
    if isinstance(target, Graph):
        return find_trail(target, *statement) is None
    return target.holds(statement)


def imap_check(graph: Graph, target: Target) -> Check:
    if graph.parents == structure_of(target).parents:
        return Check()  # undirected edges are listed from both ends, so the kinds agree too
    check = check_all(graph, target, _basis(graph))
    # Local statements imply the rest for a DAG, and wherever the intersection property holds.
    if not check or graph.directed or isinstance(target, Graph) or target.positive:
        return check
    if imap_check(graph, target.graph):
        return Check()
    oriented = perfect_orientation(graph)
    if oriented is not None:
        return imap_check(oriented, target)
    target.prepare_to_enumerate("With zeros in the distribution, checking an undirected graph")
    return check_all(graph, target, _connected_set_statements(graph))


def pmap_check(graph: Graph, target: Target) -> Check:
    check = imap_check(graph, target)
    if not check:
        return check
    structure = structure_of(target)
    extra = next((s for s in _basis(structure) if not holds(graph, s)), None)
    if extra is not None:
        return _denied(_narrowed(extra, graph), graph, "target")
    if isinstance(target, Distribution):
        # Sets are separated when their pairs are, so the pairs are all that can be missing.
        target.prepare_to_enumerate("Checking for a P-map")
        for given in subsets(range(len(graph)), range(len(graph) - 1)):
            for x in set(range(len(graph))) - given:
                for y in sorted(connected_to(graph, {x}, given) - given):
                    if x < y and target.holds(({x}, {y}, given)):
                        return _denied(({x}, {y}, given), graph, "target")
    return Check()


def check_all(graph: Graph, target: Target, statements: Iterable[Statement]) -> Check:
    """The first of the graph's statements that the target denies."""
    for statement in statements:
        if isinstance(target, Distribution):
            # A pair that fails is cheap to find, even where the whole statement's table is not.
            xs, ys, given = target.reduced(statement)
            pairs = (({x}, {y}, statement[2]) for x, y in product(sorted(xs), sorted(ys)))
            suspects = [*(pairs if len(xs | ys | given) > _FEW else ()), statement]
        else:
            suspects = [statement]
        for suspect in suspects:
            if not holds(target, suspect):
                return _denied(_narrowed(suspect, target), target, "graph")
    return Check()


def perfect_orientation(graph: Graph) -> Graph | None:
    """A DAG with an undirected graph's separations, which exists if that is chordal."""
    neighbors = graph.skeleton()
    if find_chordless_cycle(neighbors) is not None:
        return None
    later = eliminate(neighbors, cardinality_order(neighbors)).later
    return with_edges(graph, later, directed=True)


def _basis(graph: Graph) -> Iterator[Statement]:
    """A statement a node: given its parents or neighbours, against all earlier or other nodes."""
    if not graph.directed:
        yield from local_statements(graph)
        return
    earlier: set[int] = set()
    for node in graph.order:
        if rest := earlier.difference(graph.parents[node]):
            yield {node}, rest, set(graph.parents[node])
        earlier.add(node)


def _connected_set_statements(graph: Graph) -> Iterator[Statement]:
    """Each connected set against the rest, given its border. These imply every separation."""
    everything = set(range(len(graph)))
    for inside in subsets(everything, range(2, len(graph))):
        reached = connected_to(graph, {min(inside)}, everything - inside)
        if inside <= reached != everything:
            yield inside, everything - reached, reached - inside


def _narrowed(statement: Statement, denier: Target) -> Statement:
    """A failing statement about one pair if there is one, as that is the easiest to check."""
    xs, ys, given = statement
    if isinstance(denier, Graph):
        trail = find_trail(denier, *statement) or []
        return {trail[0]}, {trail[-1]}, given
    pairs = (({x}, {y}, given) for x, y in product(sorted(xs), sorted(ys)))
    return next((pair for pair in pairs if not denier.holds(pair)), statement)


def _denied(statement: Statement, denier: Target, holds_in: str) -> Check:
    nodes = structure_of(denier)
    if min(statement[1]) < min(statement[0]):
        statement = statement[1], statement[0], statement[2]
    assertion = as_assertion(nodes, statement)
    other = "target" if holds_in == "graph" else "graph"
    opening = f"{assertion} holds in the {holds_in}, but in the {other}"
    if isinstance(denier, Distribution):
        return Check(assertion, holds_in, None, f"{opening} {denier.violation(statement)}")
    trail = tuple(nodes.labels(find_trail(denier, *statement) or ()))
    reason = f"{opening} the trail {' - '.join(map(str, trail))} is active"
    return Check(assertion, holds_in, trail, reason)
