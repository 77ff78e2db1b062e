"""Reading assertions: pgmpy's, or a list of (x, y, given)."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any

from pgmkit.adapters.from_pgmpy import is_a
from pgmkit.core.graph import Graph, make_graph
from pgmkit.core.labels import Label, find_disjoint_sets, is_collection, position
from pgmkit.errors import InvalidDataError, InvalidModelError, UnknownVariableError
from pgmkit.structure.statements import Statement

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
            "Write () where nothing is given, and pass edges as a networkx graph."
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
