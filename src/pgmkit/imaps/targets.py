"""What a graph is held against: a graph's separations, a distribution, or assertions."""

from typing import Any

from pgmkit.adapters.from_pgmpy import has_tables, read_graph
from pgmkit.core.graph import Graph
from pgmkit.errors import InvalidDataError
from pgmkit.imaps.assertions import are_assertions, number_assertions, read_assertions, variables_of
from pgmkit.imaps.numeric import Distribution
from pgmkit.imaps.semigraphoid import Semigraphoid
from pgmkit.structure.separation import find_trail
from pgmkit.structure.statements import Statement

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
    return read_graph(target)


def structure_of(target: Target) -> Graph:
    """A graph that is known to be an I-map of the target."""
    return target if isinstance(target, Graph) else target.graph


def holds(target: Target, statement: Statement) -> bool:
    if isinstance(target, Graph):
        return find_trail(target, *statement) is None
    return target.holds(statement)
