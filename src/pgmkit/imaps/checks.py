"""Check whether a graph is an I-map or a P-map of a target.

A graph is an I-map if the target has every independence that the graph asserts, and a P-map if it
has no others. The target is a distribution, a graph without tables, or assertions.

A graph asserts exponentially many independencies, but a few imply the rest. For a DAG it is enough
that each node is independent of the earlier nodes given its parents. For an undirected graph it is
enough that each node is independent of the rest given its neighbours, if the target is positive or
is a graph. With zeros that is not enough, and more statements have to be tried.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import filterfalse, product
from typing import Any

from pgmkit.core.graph import Graph, with_edges
from pgmkit.core.labels import Label
from pgmkit.core.versioned import Versioned
from pgmkit.elimination.orders import cardinality_order, eliminate, find_chordless_cycle
from pgmkit.errors import InvalidModelError
from pgmkit.imaps.numeric import MAX_CELLS, RTOL, Distribution
from pgmkit.imaps.semigraphoid import Semigraphoid
from pgmkit.imaps.targets import (
    Target,
    are_assertions,
    number_assertions,
    read_assertions,
    read_target,
    structure_of,
    variables_of,
)
from pgmkit.structure.equivalence import on_nodes_of
from pgmkit.structure.equivalence_classes import read_member
from pgmkit.structure.separation import (
    Statement,
    as_assertion,
    find_trail,
    local_statements,
)

_FEW = 10  # variables, whose joint table has about a thousand cells if they are binary


@dataclass(frozen=True, repr=False)
class Check(Versioned):
    """The outcome of a check, which is true if the property holds.

    Otherwise ``counterexample`` is an independence that holds only in the "graph", the "target" or
    the "assertions" that took the graph's place, as ``holds_in`` says; or, for a property of single
    entries, an assignment. ``trail`` is the active trail where a graph denies it, and ``reason``
    says all this in words.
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
    positive: bool = False,
    rtol: float = RTOL,
    max_cells: int = MAX_CELLS,
    max_memory: float | None = None,
) -> Check:
    """Whether the target has every independence that the graph asserts.

    Parameters
    ----------
    graph : graph or assertions
        Any pgmpy or networkx graph; or assertions, each of which is checked against the target.
    target : graph, model, DiscreteFactor or assertions
        A distribution; a graph without tables, which stands for its separations; or pgmpy
        Independencies or a list of (x, y, given), which stand for all that ``entails`` derives.
    positive : bool
        For a target of assertions: assume a positive distribution, and so the rule of intersection.
    rtol : float
        The share of the larger by which two probabilities may differ and count as equal.
    max_cells : int
        The most cells in the marginals of all subsets, where those are needed. For assertions,
        the most statements about pairs; the default allows 16 variables.
    max_memory : float, optional
        In bytes; by default, half of what the process may use.

    Returns
    -------
    Check
        True, or false with an independence that the target lacks.

    Raises
    ------
    InvalidModelError
        If either is of none of these kinds, or their nodes differ.
    UnknownVariableError
        If an assertion names a variable that the graph or the distribution lacks.
    InvalidDataError
        If a side of an assertion is empty, or its sets overlap.
    TooLargeError
        If the tests would pass ``max_cells`` or ``max_memory``.

    Notes
    -----
    Cost: one test a node. Only a graph that is undirected and not chordal, against a distribution
    with zeros whose structure does not settle it, takes exponentially many, within ``max_cells``.
    A target of assertions costs what ``entails`` does.
    Reference: Koller and Friedman (2009), theorems 3.1, 3.2 and 4.4.

    Examples
    --------
    >>> import networkx as nx
    >>> import pgmkit as pk
    >>> student = nx.DiGraph([("D", "G"), ("I", "G"), ("I", "S"), ("G", "L")])
    >>> pk.check_imap(nx.Graph(student.edges), nx.DiGraph(student.edges))
    No: (D ⟂ I | G) holds in the graph, but in the target the trail D - G - I is active.
    >>> pk.check_imap([("D", "I", ()), ("D", "S", "G")], student)
    No: (D ⟂ S | G) is asserted, but in the target the trail D - G - I - S is active.
    """
    options = positive, rtol, max_cells, max_memory
    if not are_assertions(graph):
        goal = read_target(target, *options, nodes=(snapshot := read_member(graph)))
        return imap_check(read_candidate(snapshot, goal), goal)
    written = read_assertions(graph)
    goal = read_target(target, *options, variables=variables_of(written).nodes)
    return _check_assertions(number_assertions(written, structure_of(goal)), goal)


def check_pmap(
    graph: Any,
    target: Any,
    *,
    positive: bool = False,
    rtol: float = RTOL,
    max_cells: int = MAX_CELLS,
    max_memory: float | None = None,
) -> Check:
    """Whether the graph and the target have just the same independencies.

    Parameters
    ----------
    graph : networkx.Graph or networkx.DiGraph
        Any pgmpy or networkx graph.
    target : graph, model, DiscreteFactor or assertions
        A distribution; a graph without tables, which stands for its separations; or pgmpy
        Independencies or a list of (x, y, given), which stand for all that ``entails`` derives.
    positive : bool
        For a target of assertions: assume a positive distribution, and so the rule of intersection.
    rtol : float
        The share of the larger by which two probabilities may differ and count as equal.
    max_cells : int
        The most cells in the marginals of all subsets, where those are needed. For assertions,
        the most statements about pairs; the default allows 16 variables.
    max_memory : float, optional
        In bytes; by default, half of what the process may use.

    Returns
    -------
    Check
        True, or false with an independence that only one of them has.

    Raises
    ------
    InvalidModelError
        If either is of none of these kinds, or their nodes differ.
    UnknownVariableError
        If an assertion names a variable that the graph or the distribution lacks.
    InvalidDataError
        If a side of an assertion is empty, or its sets overlap.
    TooLargeError
        If the tests would pass ``max_cells`` or ``max_memory``.

    Notes
    -----
    Cost: quadratic between graphs. Against a distribution, unless structure alone says no, every
    pair is tested given every set, within ``max_cells``. A target of assertions costs what
    ``entails`` does. Reference: Koller and Friedman (2009), section 3.4.2.

    Examples
    --------
    >>> import networkx as nx
    >>> import pgmkit as pk
    >>> student = nx.DiGraph([("D", "G"), ("I", "G"), ("I", "S"), ("G", "L")])
    >>> pk.check_pmap(pk.moralize(student), student)
    No: (D ⟂ I) holds in the target, but in the graph the trail D - I is active.
    """
    if are_assertions(graph):
        raise InvalidModelError("check_pmap takes assertions only as its target, after a graph.")
    snapshot = read_member(graph)
    goal = read_target(target, positive, rtol, max_cells, max_memory, nodes=snapshot)
    return pmap_check(read_candidate(snapshot, goal), goal)


def read_candidate(graph: Any, target: Target) -> Graph:
    return on_nodes_of(structure_of(target), read_member(graph), ("the target", "the graph"))


def imap_check(graph: Graph, target: Target) -> Check:
    if graph.parents == structure_of(target).parents:
        return Check()  # undirected edges are listed from both ends, so the kinds agree too
    check = check_all(target, _basis(graph))
    # Local statements imply the rest for a DAG, and wherever the intersection property holds.
    if not check or graph.directed or isinstance(target, Graph) or target.positive:
        return check
    if imap_check(graph, target.graph):
        return Check()
    oriented = perfect_orientation(graph)
    if oriented is not None:
        return imap_check(oriented, target)
    if isinstance(target, Distribution):
        target.prepare_to_enumerate("With zeros in the distribution, checking an undirected graph")
    return check_all(target, _largest_separations(graph))


def pmap_check(graph: Graph, target: Target) -> Check:
    check = imap_check(graph, target)
    if not check:
        return check
    # Separation obeys every rule, so a graph that has the premises has all that they entail.
    basis = target.premises if isinstance(target, Semigraphoid) else _basis(structure_of(target))
    check = check_all(graph, basis, holds_in="target")
    if check and isinstance(target, Distribution):
        target.prepare_to_enumerate("Checking for a P-map")
        return check_all(graph, target.statements(range(len(graph))), holds_in="target")
    return check


def check_all(denier: Target, statements: Iterable[Statement], holds_in: str = "graph") -> Check:
    """The first of the graph's statements that the target denies, or the other way round."""
    for statement in statements:
        if failing := _failing_substatement(statement, denier):
            return _denied(failing, denier, holds_in)
    return Check()


def _check_assertions(statements: Iterable[Statement], target: Target) -> Check:
    """Every target obeys the rules, so one that has these has all that they entail."""
    for statement in statements:
        if failing := _failing_substatement(statement, target):
            assertion = as_assertion(structure_of(target), statement)
            trail, denial = _denial(failing, target)
            reason = f"{assertion} is asserted, but in the target {denial}"
            return Check(assertion, "assertions", trail, reason)
    return Check()


def _failing_substatement(statement: Statement, target: Target) -> Statement | None:
    """None if it holds. Else a failing pair if there is one, as that is the easiest to check."""
    xs, ys, given = statement
    if isinstance(target, Graph):
        trail = find_trail(target, *statement)
        return ({trail[0]}, {trail[-1]}, given) if trail else None

    def failing_pair(xs: set[int], ys: set[int]) -> Statement | None:
        pairs = (({x}, {y}, given) for x, y in product(sorted(xs), sorted(ys)))
        return next(filterfalse(target.holds, pairs), None)

    if isinstance(target, Distribution):
        # A pair that fails is cheap to find, even where the whole statement's table is not.
        left = target.reduced(statement)
        if sum(map(len, left)) > _FEW and (pair := failing_pair(*left[:2])):
            return pair
    return None if target.holds(statement) else failing_pair(xs, ys) or statement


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


def _largest_separations(graph: Graph) -> Iterator[Statement]:
    """Two sets with no edge between them, to which no node can be added, given all other nodes.

    Every separation in an undirected graph follows from one, by weak union and decomposition.
    """
    everything = frozenset(graph.order)
    sides = {everything}
    for node in everything:
        sides |= {side - {node, *graph.parents[node]} for side in sides}
    for side in sorted(filter(None, sides), key=sorted):
        other = set(everything - side).difference(*(graph.parents[node] for node in side))
        if other and min(side) < min(other):
            yield set(side), other, set(everything - side - other)


def _denied(statement: Statement, denier: Target, holds_in: str) -> Check:
    if min(statement[1]) < min(statement[0]):
        statement = statement[1], statement[0], statement[2]
    assertion = as_assertion(structure_of(denier), statement)
    other = "target" if holds_in == "graph" else "graph"
    trail, denial = _denial(statement, denier)
    reason = f"{assertion} holds in the {holds_in}, but in the {other} {denial}"
    return Check(assertion, holds_in, trail, reason)


def _denial(statement: Statement, denier: Target) -> tuple[tuple[Label, ...] | None, str]:
    """The active trail if there is one, and why the statement fails."""
    if isinstance(denier, Semigraphoid):
        return None, "it cannot be derived"
    if isinstance(denier, Distribution):
        return None, str(denier.violation(statement))
    trail = tuple(denier.labels(find_trail(denier, *statement) or ()))
    return trail, f"the trail {' - '.join(map(str, trail))} is active"
