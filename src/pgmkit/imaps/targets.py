"""Read the *target* that a graph is checked against: another graph, a distribution, or assertions.

The checks ask a target only whether an independence statement holds in it. A graph answers by
separation, a distribution from its numbers, and assertions by whether the statement can be derived
from them. Assertions are pgmpy's, or a list of (x, y, given).
"""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any

from pgmkit.adapters.from_pgmpy import has_tables, is_a
from pgmkit.core.graph import Graph, make_graph
from pgmkit.core.labels import Label, find_disjoint_sets, is_collection, position
from pgmkit.errors import InvalidDataError, InvalidModelError, UnknownVariableError
from pgmkit.imaps.numeric import Distribution
from pgmkit.imaps.semigraphoid import Semigraphoid
from pgmkit.structure.equivalence_classes import read_member
from pgmkit.structure.separation import Statement

Target = Graph | Distribution | Semigraphoid


def read_target(
    target: Any,
    positive: bool,
    rtol: float,
    max_cells: int,
    max_memory: float | None,
    *,
    nodes: Graph | None = None,
    variables: Any = None,
) -> Target:
    """Assertions are about ``nodes``; or else about the variables they name, and ``variables``."""
    if are_assertions(target):
        written = read_assertions(target)
        nodes = variables_of(written, variables) if nodes is None else nodes
        premises = number_assertions(written, nodes)
        return Semigraphoid(nodes, premises, positive, max_cells, max_memory)
    if positive:
        raise InvalidDataError("positive applies only where the target is a list of assertions.")
    if has_tables(target):
        return Distribution(target, rtol, max_cells, max_memory)
    return read_member(target)


def structure_of(target: Target) -> Graph:
    """A graph that is known to be an I-map of the target."""
    return target if isinstance(target, Graph) else target.graph


Sides = tuple[Any, ...]  # x, y and given, as they were written


def are_assertions(source: Any) -> bool:
    return (
        isinstance(source, list | tuple | set | frozenset | Iterator)
        or is_a(source, "Independencies")
        or is_a(source, "IndependenceAssertion")
    )


def read_assertions(source: Any) -> list[Sides]:
    if not are_assertions(source):
        advice = " For those of a graph, call pk.independencies." if is_a(source, "Graph") else ""
        raise InvalidModelError(
            "Expected pgmpy Independencies or a list of (x, y, given), "
            f"not this {type(source).__name__}.{advice}"
        )
    if is_a(source, "Independencies"):
        source = source.get_assertions()
    elif is_a(source, "IndependenceAssertion"):
        source = [source]
    return [read_sides(assertion) for assertion in source]


def read_sides(assertion: Any) -> Sides:
    if is_a(assertion, "IndependenceAssertion"):
        return tuple(map(list, assertion.get_assertion()))
    # A pair is not read as an assertion, because a list of edges would say the very opposite.
    if not (isinstance(assertion, tuple | list) and len(assertion) == 3):
        raise InvalidModelError(
            f"Each assertion in a list must be (x, y, given), not {assertion!r}. "
            "Write () where nothing is given. Pass edges as nx.DiGraph(edges) or nx.Graph(edges)."
        )
    if any(isinstance(side, Mapping) for side in assertion):
        raise InvalidDataError(
            f"{assertion!r} must list variables, not their states: it is about all their states."
        )
    return tuple(list(side) if isinstance(side, Iterator) else side for side in assertion)


def variables_of(assertions: Iterable[Sides], others: Any = ()) -> Graph:
    """The variables, numbered, as a graph with no edges.

    A tuple is a collection of variables, unless some collection holds that very tuple.
    """
    sides = [side for assertion in assertions for side in assertion if side is not None]
    if others is not None:
        sides.append(_names(others))
    held = dict.fromkeys((name for s in sides if is_collection(s) for name in _names(s)), 0)
    names: list[Label] = []
    for side in sides:
        names += _names(side) if position(held, side) is None else [side]
    return make_graph(dict.fromkeys(names, ()), directed=False)


def number_assertions(assertions: Iterable[Sides], nodes: Graph) -> list[Statement]:
    statements = []
    for sides in assertions:
        try:
            statements.append(find_disjoint_sets(nodes.index, *sides))
        except (InvalidDataError, UnknownVariableError) as error:
            raise type(error)(f"In the assertion {sides!r}: {error}") from None
    return statements


def _names(side: Any) -> list[Label]:
    names = list(side) if is_collection(side) else [side]
    for name in names:
        if name is None or not isinstance(name, Hashable):
            raise InvalidDataError(f"{name!r} cannot name a variable, but {side!r} holds it.")
    return names
